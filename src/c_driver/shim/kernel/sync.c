/* Passes mgm_sync.h's functions, and the compiler's notice of each access, on to the host. */
#include "runtime.h"

enum { KEPT_CALLS = 16 };

struct lock_at { const void *address; int kind, count; };
typedef const struct mgm_bus *host;

/* As `Link` in scheduler.rs. The host fills in all but the first two. */
__attribute__((visibility("default"))) MGM_SCRATCH struct {
	struct mgm_source_line *places;
	void (*run_job)(void *);
	host host;
	int is_concurrent, task;
	void (*init_lock)(host, const void *);
	int (*acquire)(host, struct lock_at, int how);
	void (*release)(host, struct lock_at, int how);
	bool (*is_held)(host, const void *, bool by_anyone, int how);
	int (*depth)(host, int section, int new_depth);
	void (*may_sleep)(host);
	u64 (*clock)(host);
	void (*point)(host);
	void (*atomic)(host, const volatile void *, size_t, int how, void *code);
	void (*access)(host, const volatile void *, size_t, bool writes, void *code);
	void (*ignore_races)(host, int change);
	void (*command)(host, bool writes_table);
	void (*call_begins)(host, const void *frame);
	void (*call_returns)(host);
	void (*report)(host, const char *rule, const char *message);
	unsigned long (*exchange_source)(host, const void *, unsigned long);
	size_t (*block_size)(host, const void *);
	void (*delay)(host, u64);
	bool (*wait_fails)(host);
	void (*listen)(host, const void *, bool is_interruptible, bool is_over);
	u64 (*sleep)(host, u64);
	void (*wake)(host, const void *, bool only_interruptible);
	bool (*queue)(host, void *, const void *queue, u64 delay, int how);
	bool (*cancel)(host, const void *, int how);
	bool (*flush)(host, const void *, int how);
	bool (*is_pending)(host, const void *, int how);
	void (*before_free)(host);
	void (*report_jobs_left)(host);
} mgm_link = { mgm_places, shim_run_job };

#define ASK(function, ...) mgm_link.function(mgm_link.host, ##__VA_ARGS__)
#define LOCK_AT(lock) ((struct lock_at){ lock, (lock)->kind, (lock)->count })

/* The return addresses of each task's calls in progress. A deep one overwrites the oldest. */
static MGM_SCRATCH struct { unsigned int depth; void *returns_to[KEPT_CALLS]; } calls[SHIM_TASKS];

int shim_task(void) { return mgm_link.task; }
int shim_caller(void) { return mgm_link.task == 1; }
int shim_acquire(struct shim_lock *lock, int how) { return ASK(acquire, LOCK_AT(lock), how); }
void shim_release(struct shim_lock *lock, int how) { ASK(release, LOCK_AT(lock), how); }
bool shim_holds(const struct shim_lock *lock, int how) { return ASK(is_held, lock, false, how); }
bool shim_is_locked(const struct shim_lock *lock) { return ASK(point), ASK(is_held, lock, true, 0); }
int shim_depth(int section) { return ASK(depth, section, -1); }
void shim_set_depth(int section, int depth) { ASK(depth, section, depth); }
void shim_may_sleep(void) { ASK(may_sleep); }
u64 shim_microseconds(void) { return ASK(clock); }
void shim_ignore_races(int change) { ASK(ignore_races, change); }
void shim_call_returns(void) { ASK(call_returns); }
void shim_report_here(const char *rule, const char *message) { ASK(report, rule, message); }
void shim_before_atomic(const volatile void *at, size_t size, int how) { ASK(atomic, at, size, how, NULL); }
unsigned long shim_exchange_source(const void *block, unsigned long source) { return ASK(exchange_source, block, source); }
size_t shim_block_size(const void *block) { return ASK(block_size, block); }
bool shim_wait_fails(void) { return ASK(wait_fails); }
void shim_listen(const void *queue, bool is_interruptible, bool is_over) { ASK(listen, queue, is_interruptible, is_over); }
u64 shim_sleep(u64 microseconds) { return ASK(sleep, microseconds); }
void shim_wake(const void *queue, bool only_interruptible) { ASK(wake, queue, only_interruptible); }
bool shim_queue_job(void *job, const void *queue, u64 delay, int how) { return ASK(queue, job, queue, delay, how); }
bool shim_cancel_job(const void *job, int how) { return ASK(cancel, job, how); }
bool shim_flush_jobs(const void *address, int how) { return ASK(flush, address, how); }
bool shim_is_pending(const void *address, int how) { return ASK(is_pending, address, how); }
void shim_report_pending_work(void) { ASK(report_jobs_left); }

void shim_before_free(void)
{
	if (mgm_link.is_concurrent)
		ASK(before_free);
}

void shim_point(void)
{
	if (mgm_link.is_concurrent)
		ASK(point);
}

void shim_init_lock(struct shim_lock *lock, int kind, int count)
{
	shim_access(lock, sizeof *lock, true);
	ASK(init_lock, lock);
	*lock = (struct shim_lock){ kind, count };
}

void shim_delay(u64 microseconds, bool sleeps)
{
	might_sleep_if(sleeps);
	ASK(delay, microseconds);
}

void shim_access(const volatile void *address, size_t size, bool writes)
{
	if (mgm_link.is_concurrent && size)
		ASK(access, address, size, writes, NULL);
}

void shim_before_command(int command, const void *mailbox, size_t size)
{
	ASK(command, command == SHIM_WRITE_COMMAND);
	shim_access(mailbox, size, command == SHIM_READ_COMMAND);
}

void shim_call_begins(const void *frame)
{
	calls[mgm_link.task].depth = 0;
	ASK(call_begins, frame);
}

void shim_at_caller(void *return_address, unsigned int wrappers)
{
	unsigned int depth = calls[mgm_link.task].depth;

	/* The outermost call returns to us. */
	wrappers = min(wrappers, depth ? depth - 1 : 0);
	if (wrappers)
		return_address = calls[mgm_link.task].returns_to[(depth - wrappers) % KEPT_CALLS];
	shim_at(return_address, MGM_LINE_AT_ADDRESS);
}

/* What -fsanitize=thread calls. The sanitizer's own library is never linked. */
void __tsan_init(void) {}
void __tsan_func_exit(void) { calls[mgm_link.task].depth--; }

void __tsan_func_entry(void *return_address)
{
	typeof(*calls) *own = &calls[mgm_link.task];

	own->returns_to[own->depth++ % KEPT_CALLS] = return_address;
}

#define NOTE(address, size, writes) \
	if (unlikely(mgm_link.is_concurrent)) \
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
