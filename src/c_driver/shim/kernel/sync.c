/* Passes mgm_sync.h's functions, and the compiler's notice of each access, on to the host. */
#include "runtime.h"

enum { KEPT_CALLS = 16 };

struct lock_at { const void *address; int kind, count; };
typedef const struct mgm_bus *host;

/* As `Link` in scheduler.rs. The host fills in all but `places`. */
__attribute__((visibility("default"))) MGM_SCRATCH struct {
	struct mgm_source_line *places;
	host host;
	int has_two_callers, caller;
	void (*init_lock)(host, const void *);
	int (*acquire)(host, struct lock_at, int how);
	void (*release)(host, struct lock_at, int how);
	bool (*is_held)(host, const void *, bool by_anyone);
	int (*depth)(host, int section, int new_depth);
	void (*may_sleep)(host);
	u64 (*clock)(host, u64 delay);
	void (*point)(host);
	void (*atomic)(host, const volatile void *, size_t, int how, void *code);
	void (*access)(host, const volatile void *, size_t, bool writes, void *code);
	void (*ignore_races)(host, int change);
	void (*command)(host, bool writes_table);
	void (*call_begins)(host, const void *frame);
	void (*call_returns)(host);
	void (*report)(host, const char *rule, const char *message);
} mgm_link = { .places = mgm_places };

#define ASK(function, ...) mgm_link.function(mgm_link.host, ##__VA_ARGS__)
#define LOCK_AT(lock) ((struct lock_at){ lock, (lock)->kind, (lock)->count })

/* The return addresses of each caller's calls in progress. A deep one overwrites the oldest. */
static MGM_SCRATCH struct { unsigned int depth; void *returns_to[KEPT_CALLS]; } calls[MGM_CALLERS];

int mgm_caller(void) { return mgm_link.caller; }
int mgm_acquire(struct mgm_lock *lock, int how) { return ASK(acquire, LOCK_AT(lock), how); }
void mgm_release(struct mgm_lock *lock, int how) { ASK(release, LOCK_AT(lock), how); }
bool mgm_holds(const struct mgm_lock *lock) { return ASK(is_held, lock, false); }
bool mgm_is_locked(const struct mgm_lock *lock) { return ASK(point), ASK(is_held, lock, true); }
int mgm_depth(int section) { return ASK(depth, section, -1); }
void mgm_set_depth(int section, int depth) { ASK(depth, section, depth); }
void mgm_may_sleep(void) { ASK(may_sleep); }
u64 mgm_microseconds(void) { return ASK(clock, 0); }
void mgm_ignore_races(int change) { ASK(ignore_races, change); }
void mgm_call_returns(void) { ASK(call_returns); }
void mgm_report_here(const char *rule, const char *message) { ASK(report, rule, message); }
void mgm_before_atomic(const volatile void *at, size_t size, int how) { ASK(atomic, at, size, how, NULL); }

void mgm_before_allocation(void)
{
	if (mgm_link.has_two_callers)
		ASK(point);
}

void mgm_init_lock(struct mgm_lock *lock, int kind, int count)
{
	mgm_access(lock, sizeof *lock, true);
	ASK(init_lock, lock);
	*lock = (struct mgm_lock){ kind, count };
}

void mgm_delay(u64 microseconds, bool sleeps)
{
	might_sleep_if(sleeps);
	ASK(clock, microseconds);
	ASK(point);
}

void mgm_access(const volatile void *address, size_t size, bool writes)
{
	if (mgm_link.has_two_callers && size)
		ASK(access, address, size, writes, NULL);
}

void mgm_before_command(int command, const void *mailbox, size_t size)
{
	ASK(command, command == MGM_WRITE_COMMAND);
	mgm_access(mailbox, size, command == MGM_READ_COMMAND);
}

void mgm_call_begins(const void *frame)
{
	calls[mgm_link.caller].depth = 0;
	ASK(call_begins, frame);
}

void mgm_at_caller(void *return_address, unsigned int wrappers)
{
	unsigned int depth = calls[mgm_link.caller].depth;

	/* The outermost call returns to us. */
	wrappers = min(wrappers, depth ? depth - 1 : 0);
	if (wrappers)
		return_address = calls[mgm_link.caller].returns_to[(depth - wrappers) % KEPT_CALLS];
	mgm_at(return_address, MGM_LINE_AT_ADDRESS);
}

/* What -fsanitize=thread calls. The sanitizer's own library is never linked. */
void __tsan_init(void) {}
void __tsan_func_exit(void) { calls[mgm_link.caller].depth--; }

void __tsan_func_entry(void *return_address)
{
	typeof(*calls) *own = &calls[mgm_link.caller];

	own->returns_to[own->depth++ % KEPT_CALLS] = return_address;
}

#define NOTE(address, size, writes) \
	if (unlikely(mgm_link.has_two_callers)) \
		ASK(access, address, size, writes, __builtin_return_address(0))
#define HOOKS(size) \
	void __tsan_read##size(void *at) { NOTE(at, size, false); } \
	void __tsan_write##size(void *at) { NOTE(at, size, true); } \
	void __tsan_unaligned_read##size(void *at) { NOTE(at, size, false); } \
	void __tsan_unaligned_write##size(void *at) { NOTE(at, size, true); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __tsan_read_range(void *at, size_t size) { NOTE(at, size, false); }
void __tsan_write_range(void *at, size_t size) { NOTE(at, size, true); }
void *__tsan_memcpy(void *to, const void *from, size_t size) { return memmove(to, from, size); }
void *__tsan_memmove(void *to, const void *from, size_t size) { return memmove(to, from, size); }
void *__tsan_memset(void *at, int byte, size_t size) { return memset(at, byte, size); }
