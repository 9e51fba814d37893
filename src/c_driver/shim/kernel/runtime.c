/* See runtime.h. */
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

enum { GID_BYTES = 16, QP_BUCKETS = 64 };

const struct mgm_bus *mgm_host;
const char *mgm_module;
struct mgm_source_line mgm_places[MGM_CALLERS];

struct block { struct block *next; max_align_t bytes[]; };
struct qp { struct qp *next; u32 qpn; max_align_t object[]; };

/* Set when the library is loaded, so they survive the resetting of static variables. */
static struct block **blocks;
static u8 *gid_pages;
static size_t page_size;

static struct qp *qps[QP_BUCKETS];

static void free_blocks(void)
{
	for (struct block *block; (block = *blocks); __builtin_free(block))
		*blocks = block->next;
}

/* Each caller has a page for its GID, and a closed one behind it. */
__attribute__((constructor)) static void on_load(void)
{
	blocks = __builtin_calloc(1, sizeof *blocks);
	page_size = sysconf(_SC_PAGESIZE);
	gid_pages = mmap(NULL, 2 * MGM_CALLERS * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int caller = 0; caller < MGM_CALLERS; caller++)
		mprotect(gid_pages + 2 * caller * page_size, page_size, PROT_READ | PROT_WRITE);
}

__attribute__((destructor)) static void on_unload(void)
{
	free_blocks();
	__builtin_free(blocks);
	munmap(gid_pages, 2 * MGM_CALLERS * page_size);
}

void *mgm_own_memory(size_t size)
{
	struct block *block = __builtin_calloc(1, sizeof *block + size);

	block->next = *blocks;
	*blocks = block;
	return block->bytes;
}

void mgm_at(const char *file, int line)
{
	mgm_place = (struct mgm_source_line){ file, line };
}

void mgm_start(const struct mgm_bus *bus, const char *module)
{
	mgm_host = bus;
	mgm_module = module;
	free_blocks();
	mgm_start_mailboxes();
}

int mgm_leave(int result)
{
	mgm_finish_rcu();
	if (result > 0)
		mgm_host->report(mgm_host, "positive-errno", "the call returns an error without its minus sign");
	mgm_call_returns();
	return result;
}

void mgm_finish(void)
{
	mgm_report_pending_work();
	mgm_report_leaked_mailbox();
}

void *mgm_callers_gid(const u8 *bytes)
{
	return __builtin_memcpy(gid_pages + (2 * mgm_caller() + 1) * page_size - GID_BYTES, bytes, GID_BYTES);
}

void *mgm_qp_object(u32 qpn, size_t size, bool *is_new)
{
	struct qp **link = &qps[qpn % QP_BUCKETS];

	while (*link && (*link)->qpn != qpn)
		link = &(*link)->next;
	*is_new = !*link;
	if (*is_new) {
		*link = mgm_own_memory(sizeof **link + size);
		(*link)->qpn = qpn;
	}
	return (*link)->object;
}

int mgm_command_errno(int result)
{
	enum { BAD_INDEX = 0x0a };

	/* The model's table commands have no other statuses to give. */
	return result == MGM_TIMEOUT ? -EBUSY : result == BAD_INDEX ? -EBADF : result ? -EIO : 0;
}
