/* The memory that the shim keeps beside its static variables. See runtime.h. */
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

enum { GID_BYTES = 16, QP_BUCKETS = 64, ALIGNMENT = 16, REGION_BYTES = 32 << 20 };

/* The object follows, and then a copy of it as it was new, for the host to tell if it has changed. */
struct qp { u32 qpn; struct qp *next; };
enum { QP_HEADER_BYTES = 16 };
static_assert(sizeof(struct qp) == QP_HEADER_BYTES);

extern char __start_mgm_scratch[], __stop_mgm_scratch[];

/* As `ShimStorage` in storage.rs. The host saves what is in use, and puts it back. */
__attribute__((visibility("default"))) MGM_SCRATCH struct {
	u8 *mapping, *own, *qps, *end;
	size_t own_bytes, qp_bytes, qp_object_bytes;
	char *scratch, *scratch_end;
} mgm_storage = { .scratch = __start_mgm_scratch, .scratch_end = __stop_mgm_scratch };

/* As `ShimMachine` in machine.rs. The host fills it in before each call. */
__attribute__((visibility("default"))) MGM_SCRATCH struct mgm_machine mgm_machine;

static MGM_SCRATCH size_t page_size;
static MGM_SCRATCH struct qp *qps[QP_BUCKETS];

/* Each caller has a page for its GID, and a closed one behind it. */
__attribute__((constructor)) static void on_load(void)
{
	size_t gid_bytes = 2 * MGM_CALLERS * (page_size = sysconf(_SC_PAGESIZE));

	mgm_storage.mapping = mmap(NULL, gid_bytes + 2 * REGION_BYTES, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (mgm_storage.mapping == MAP_FAILED)
		return;
	for (int caller = 0; caller < MGM_CALLERS; caller++)
		mprotect(mgm_storage.mapping + (2 * caller + 1) * page_size, page_size, PROT_NONE);
	mgm_storage.own = mgm_storage.mapping + gid_bytes;
	mgm_storage.qps = mgm_storage.own + REGION_BYTES;
	mgm_storage.end = mgm_storage.qps + REGION_BYTES;
}

static void *take(u8 *region, size_t *used, size_t size)
{
	size = round_up(size, ALIGNMENT);
	if (size > REGION_BYTES - *used)
		shim_report("memory-leak", "the kernel's own structures outgrow %d MiB", REGION_BYTES >> 20);
	*used += size;
	return __builtin_memset(region + *used - size, 0, size);
}

void *mgm_own_memory(size_t size)
{
	return take(mgm_storage.own, &mgm_storage.own_bytes, size);
}

void *mgm_callers_gid(const u8 *bytes)
{
	return __builtin_memcpy(mgm_storage.mapping + (2 * shim_caller() + 1) * page_size - GID_BYTES, bytes, GID_BYTES);
}

void *mgm_qp_object(u32 qpn, size_t size, void (*set_up)(void *object, u32 qpn))
{
	/* A QPN has 24 bits, and each card has QPs of its own. */
	u32 name = qpn | mgm_card_called() << 24;
	struct qp **link = &qps[qpn % QP_BUCKETS];

	while (*link && (*link)->qpn != name)
		link = &(*link)->next;
	if (!*link) {
		mgm_storage.qp_object_bytes = size = round_up(size, ALIGNMENT);
		*link = take(mgm_storage.qps, &mgm_storage.qp_bytes, QP_HEADER_BYTES + 2 * size);
		(*link)->qpn = name;
		set_up(*link + 1, qpn);
		__builtin_memcpy((u8 *)(*link + 1) + size, *link + 1, size);
	}
	return *link + 1;
}
