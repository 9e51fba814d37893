/* What both bare drivers stand on: locks that do nothing, the C library's heap, and the hash. */
#include "kernel/runtime.h"

#define EXPORTED __attribute__((visibility("default")))
enum { ENTRIES = 8192, HEADS = ENTRIES / 2 };

static void *allocate(const struct mgm_bus *bus, size_t size, const char *file, int line) { return __builtin_malloc(size); }
static void release(const struct mgm_bus *bus, void *block, const char *file, int line) { __builtin_free(block); }
static const struct mgm_bus host = { .alloc = allocate, .free = release };
static struct pci_dev pci_device;
static u64 commands;

void shim_init_lock(struct shim_lock *lock, int kind, int count) {}
int shim_acquire(struct shim_lock *lock, int how) { return 0; }
void shim_release(struct shim_lock *lock, int how) {}
int shim_depth(int section) { return 0; }
void shim_set_depth(int section, int depth) {}
void shim_may_sleep(void) {}
void shim_before_atomic(const volatile void *address, unsigned long size, int how) {}
void shim_access(const volatile void *address, unsigned long size, bool writes) {}
int shim_caller(void) { return 0; }
int shim_task(void) { return 0; }
void shim_point(void) {}
void shim_before_free(void) {}
unsigned long shim_exchange_source(const void *block, unsigned long source) { return 0; }
size_t shim_block_size(const void *block) { return 0; }
void shim_ignore_races(int change) {}
void shim_at_caller(void *return_address, unsigned int wrappers) {}
void shim_report_here(const char *rule, const char *message) { __builtin_trap(); }

static u64 mix(u64 value)
{
	return (value ^ value >> 32) * 0x9e3779b97f4a7c15;
}

/* The model's stand-in hash. The benchmark checks that the two make the same number of commands. */
static u16 stand_in(const void *gid)
{
	u64 halves[2];

	memcpy(halves, gid, sizeof halves);
	return (mix(mix(mix(be64_to_cpu(halves[0])) ^ be64_to_cpu(halves[1]))) >> 48) % HEADS;
}
