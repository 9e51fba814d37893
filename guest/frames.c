/*
 * Usage: frames [MAC]...
 *
 * Sends real frames to each Ethernet port that is up, and compares what arrives with what the kernel
 * believes that the port has joined. It tries every address of any interface, and those given. The
 * frames come from the other port, or from the port itself if the card has one, which then needs
 * `ethtool -K eth0 loopback on`. It prints each difference, and exits with 1 if there is one, and with
 * 3 if no port could be tried.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/ether.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The driver changes the table some time after a command, so a difference must last TRIES * PAUSE_MS. */
enum { EXPERIMENTAL = 0x88b5, MAX_ADDRESSES = 1024, TRIES = 40, PAUSE_MS = 50 };

struct probe {
	struct ether_header header;
	unsigned int attempt, address;
} __attribute__((packed));

static struct {
	struct ether_addr mac;
	bool is_joined;
	int copies;
} addresses[MAX_ADDRESSES];
static int address_count;

static void note(const struct ether_addr *mac, bool is_joined)
{
	int at = 0;

	while (at < address_count && memcmp(&addresses[at].mac, mac, ETH_ALEN))
		at++;
	if (at == MAX_ADDRESSES)
		errx(2, "there can be %d addresses", MAX_ADDRESSES);
	if (at == address_count)
		memset(&addresses[address_count++], 0, sizeof(addresses[0]));
	addresses[at].mac = *mac;
	addresses[at].is_joined |= is_joined;
}

/* The first word of a file of an interface in sysfs, or an empty one. */
static const char *attribute(const char *interface, const char *name)
{
	static char word[80];
	char path[80];

	snprintf(path, sizeof(path), "/sys/class/net/%s/%s", interface, name);
	FILE *file = fopen(path, "r");

	if (!file || fscanf(file, "%79s", word) != 1)
		word[0] = 0;
	if (file)
		fclose(file);
	return word;
}

static unsigned int number(const char *interface, const char *name)
{
	int value = 0;

	sscanf(attribute(interface, name), "%i", &value);
	return value;
}

static void note_groups(unsigned int port)
{
	FILE *groups = fopen("/proc/net/dev_mcast", "r");
	char digits[80];
	unsigned int index;
	struct ether_addr mac;

	if (!groups)
		err(2, "cannot list the groups");
	while (fscanf(groups, "%u %*s %*d %*d %79s", &index, digits) == 2) {
		for (int i = 0; i < ETH_ALEN; i++)
			sscanf(digits + 2 * i, "%2hhx", &mac.ether_addr_octet[i]);
		if (strlen(digits) == 2 * ETH_ALEN)
			note(&mac, index == port);
	}
	fclose(groups);
}

/* A port has its own address, and those of the VLANs and macvlans that are up on it. */
static void note_stations(unsigned int port)
{
	struct if_nameindex *all = if_nameindex();

	for (struct if_nameindex *it = all; it && it->if_name; it++) {
		bool is_joined = number(it->if_name, "iflink") == port && number(it->if_name, "flags") & IFF_UP;

		if (number(it->if_name, "type") == ARPHRD_ETHER)
			note(ether_aton(attribute(it->if_name, "address")), is_joined);
	}
	if_freenameindex(all);
}

static void note_addresses(unsigned int port, char **others)
{
	address_count = 0;
	note(ether_aton("ff:ff:ff:ff:ff:ff"), true);
	note_groups(port);
	note_stations(port);
	for (; *others; others++) {
		if (!ether_aton(*others))
			errx(2, "%s is not a MAC", *others);
		note(ether_aton(*others), false);
	}
}

/* A socket for all protocols sees a frame before a macvlan takes it. */
static int open_socket(const char *interface, int protocol)
{
	struct sockaddr_ll where = { AF_PACKET, htons(protocol), if_nametoindex(interface), 0, 0, 0, { 0 } };
	int opened = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK, 0), room = 1 << 22;

	if (opened < 0 || bind(opened, (struct sockaddr *)&where, sizeof(where)))
		err(2, "cannot use %s", interface);
	setsockopt(opened, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room));
	return opened;
}

/* The broadcast goes last, and shows that the others have had their time. */
static void count_copies(int sender, int receiver, unsigned int attempt)
{
	struct probe probe = { .header = { .ether_shost = { 2 }, .ether_type = htons(EXPERIMENTAL) } };
	struct pollfd wait = { receiver, POLLIN, 0 };

	for (int at = address_count - 1; at >= 0; at--) {
		memcpy(probe.header.ether_dhost, &addresses[at].mac, ETH_ALEN);
		probe.attempt = attempt;
		probe.address = at;
		send(sender, &probe, sizeof(probe), 0);
	}
	while (poll(&wait, 1, addresses[0].copies ? 0 : PAUSE_MS) > 0) {
		struct sockaddr_ll from;
		socklen_t size = sizeof(from);

		if (recvfrom(receiver, &probe, sizeof(probe), 0, (struct sockaddr *)&from, &size) == sizeof(probe) &&
		    from.sll_pkttype != PACKET_OUTGOING && probe.header.ether_type == htons(EXPERIMENTAL) &&
		    probe.attempt == attempt && probe.address < (unsigned int)address_count)
			addresses[probe.address].copies++;
	}
}

static int count_differences(const char *port, bool prints)
{
	unsigned int flags = number(port, "flags");
	int differences = 0;

	for (int at = 0; at < address_count; at++) {
		const unsigned char *mac = addresses[at].mac.ether_addr_octet;
		bool is_group = mac[0] & 1;
		int copies = addresses[at].copies;
		int expected = addresses[at].is_joined || flags & IFF_PROMISC || (is_group && flags & IFF_ALLMULTI);
		const char *what = copies < expected ? "misses" : expected ? "gets twice" : "gets unasked";

		differences += copies != expected;
		if (copies != expected && prints)
			printf("%s %s the %s frames for %02x:%02x:%02x:%02x:%02x:%02x\n", port, what,
			       is_group ? "multicast" : "unicast", mac[0], mac[1], mac[2], mac[3], mac[4], mac[5]);
	}
	return differences;
}

static bool is_right(const char *port, const char *source, char **others)
{
	int sender = open_socket(source, 0), receiver = open_socket(port, ETH_P_ALL);

	for (int attempt = 1; attempt <= TRIES; attempt++) {
		note_addresses(if_nametoindex(port), others);
		count_copies(sender, receiver, getpid() * TRIES + attempt);
		if (!count_differences(port, attempt == TRIES))
			return true;
		usleep(PAUSE_MS * 1000);
	}
	return false;
}

int main(int count, char **arguments)
{
	const char *ports[] = { "eth0", if_nametoindex("eth1") ? "eth1" : "eth0" };
	bool is_all_right = true;

	(void)count;
	if (!(number(ports[0], "flags") & number(ports[1], "flags") & IFF_UP))
		return 3;
	for (int i = 0; i < (strcmp(ports[0], ports[1]) ? 2 : 1); i++)
		is_all_right &= is_right(ports[i], ports[1 - i], arguments + 1);
	return !is_all_right;
}
