/*
 * Sends MCMemberRecord requests to the SA from the port that ibsim-run gives it.
 *
 * Each request on standard input is a whole MAD, into which this puts the port's GID. Each reply
 * on standard output is a whole MAD too, and all zeros if none came.
 */
#include <stdio.h>
#include <string.h>

#include <infiniband/umad.h>

enum { MAD_SIZE = 256, PORT_GID = 56 + 16, SA_CLASS = 3, SA_VERSION = 2, TIMEOUT_MS = 5000 };

int main(void)
{
	umad_port_t port;

	if (umad_init() < 0 || umad_get_port(NULL, 0, &port) < 0)
		return 1;
	int fd = umad_open_port(NULL, 0);
	int agent = umad_register(fd, SA_CLASS, SA_VERSION, 0, NULL);
	if (fd < 0 || agent < 0)
		return 1;

	void *umad = umad_alloc(1, umad_size() + MAD_SIZE);
	unsigned char *mad = umad_get_mad(umad);
	while (fread(mad, MAD_SIZE, 1, stdin) == 1) {
		int length = MAD_SIZE;

		memcpy(mad + PORT_GID, &port.gid_prefix, 8);
		memcpy(mad + PORT_GID + 8, &port.port_guid, 8);
		umad_set_addr(umad, port.sm_lid, 1, 0, 0x80010000);
		if (umad_send(fd, agent, umad, MAD_SIZE, TIMEOUT_MS, 0) < 0 ||
		    umad_recv(fd, umad, &length, TIMEOUT_MS) < 0 || umad_status(umad))
			memset(mad, 0, MAD_SIZE);
		fwrite(mad, MAD_SIZE, 1, stdout);
		fflush(stdout);
	}
	return 0;
}
