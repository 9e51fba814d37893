/* What both bare drivers stand on: locks that do nothing, the C library's heap, and the hash. */
#include "kernel/runtime.h"

#define EXPORTED __attribute__((visibility("default")))
enum { ENTRIES = 8192, HEADS = ENTRIES / 2 };

static void *allocate(const struct mgm_bus *bus, size_t size, const char *file, int line) { return __builtin_malloc(size); }
static void release(const struct mgm_bus *bus, void *block, const char *file, int line) { __builtin_free(block); }
static const struct mgm_bus host = { .alloc = allocate, .free = release };
static struct pci_dev pci_device;
static u64 commands;

void mgm_init_lock(struct mgm_lock *lock, int kind, int count) {}
int mgm_acquire(struct mgm_lock *lock, int how) { return 0; }
void mgm_release(struct mgm_lock *lock, int how) {}
int mgm_depth(int section) { return 0; }
void mgm_set_depth(int section, int depth) {}
void mgm_may_sleep(void) {}
void mgm_before_atomic(const volatile void *address, unsigned long size, int how) {}
void mgm_access(const volatile void *address, unsigned long size, bool writes) {}
int mgm_caller(void) { return 0; }
int mgm_task(void) { return 0; }
void mgm_point(void) {}
void mgm_before_free(void) {}
unsigned long mgm_exchange_source(const void *block, unsigned long source) { return 0; }
size_t mgm_block_size(const void *block) { return 0; }
void mgm_ignore_races(int change) {}
void mgm_at_caller(void *return_address, unsigned int wrappers) {}
void mgm_report_here(const char *rule, const char *message) { __builtin_trap(); }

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
