/*
 * What the kernel's locks, atomics, waits and clock are built on. The host keeps the books, so that
 * it can run tasks in turns: one or two callers, and the work and timers beside them. Each function
 * marked "may switch" can let another task run first.
 * Call them through SHIM_TRACED, so that a finding names the driver's line.
 */
#ifndef MGM_SYNC_H
#define MGM_SYNC_H

/* Zeroed memory is a lock that is not initialised. */
enum shim_lock_kind { SHIM_NO_LOCK, SHIM_MUTEX, SHIM_SEMAPHORE, SHIM_RW_SEMAPHORE, SHIM_SPINLOCK, SHIM_RW_SPINLOCK };

struct shim_lock {
	int kind;
	/* How many holders a semaphore admits at first. It is 1 for the other kinds. */
	int count;
};

/* How a lock is taken or released: any of these, or 0. */
enum { SHIM_SHARED = 1, SHIM_TRY = 2, SHIM_INTERRUPTIBLE = 4 };

/* SHIM_NO_LOCK destroys it. */
void shim_init_lock(struct shim_lock *lock, int kind, int count);
/* Returns 0, or 1 if a try found it taken or the wait was interrupted. May switch. */
int shim_acquire(struct shim_lock *lock, int how);
void shim_release(struct shim_lock *lock, int how);
/* Whether any task holds it. May switch. */
_Bool shim_is_locked(const struct shim_lock *lock);
/* Whether this task holds it, shared or not, as lockdep would know. */
_Bool shim_holds(const struct shim_lock *lock, int how);

/* Stretches of code that may not sleep. A call that returns inside one is a finding. */
enum shim_section { SHIM_PREEMPTION_OFF, SHIM_SOFTIRQS_OFF, SHIM_INTERRUPTS_OFF, SHIM_IN_SOFTIRQ };

/* How deep this task is in such a section. Interrupts do not nest: their depth is 0 or 1. */
int shim_depth(int section);
void shim_set_depth(int section, int depth);
/* A finding if this task holds a spinlock or is in a section. */
void shim_may_sleep(void);

/* Virtual time. Commands, timeouts and delays advance it, and so does each look at it. */
unsigned long long shim_microseconds(void);
/* A busy wait or a sleep, in which the work that is due runs. May switch. */
void shim_delay(unsigned long long microseconds, _Bool sleeps);

/* Whether a fault strikes here, as a signal or a timeout would. */
_Bool shim_wait_fails(void);
/* From now on, a wake-up on the queue counts for this task. With `is_over`, it has done waiting. */
void shim_listen(const void *queue, _Bool is_interruptible, _Bool is_over);
/* Sleeps until that wake-up, and gives the microseconds that are left. All ones is for ever. May switch. */
unsigned long long shim_sleep(unsigned long long microseconds);
void shim_wake(const void *queue, _Bool only_interruptible);
/* Only lets another task run, if the schedule says so. */
void shim_point(void);

/* What is to be done with a job, which is a work item or a timer: any of these, or 0. */
enum {
	SHIM_IS_TIMER = 1,
	/* Its queue runs one job at a time, in their order. */
	SHIM_IS_ORDERED = 2,
	/* A job that is pending gets the new delay. In a flush, its delay ends. */
	SHIM_RETIMES = 4,
	/* A cancel waits for it, if it is running. */
	SHIM_WAITS = 8,
	/* The address is a queue's, and stands for all its jobs. */
	SHIM_WHOLE_QUEUE = 16,
};
/* These return whether the job was pending, or in a flush running. All but the last may switch. */
_Bool shim_queue_job(void *job, const void *queue, unsigned long long microseconds, int how);
_Bool shim_cancel_job(const void *job, int how);
_Bool shim_flush_jobs(const void *address, int how);
_Bool shim_is_pending(const void *address, int how);
/* The host calls this on a stack of its own, when a job's turn comes. */
void shim_run_job(void *job);
/* Reports a job that could still run, though the driver is gone. */
void shim_report_pending_work(void);

/* Notes where a block came from, unless that is kmalloc. Gives what was noted before, or 0. */
unsigned long shim_exchange_source(const void *block, unsigned long source);
/* Gives 0 for what is no block. */
unsigned long shim_block_size(const void *block);
/* Comes first in each free. May switch. */
void shim_before_free(void);

/* Which task runs. The first two are the callers. */
enum { SHIM_TASKS = 6 };
int shim_task(void);

/* What an atomic access does: any of these. READ_ONCE is SHIM_READS alone. */
enum { SHIM_READS = 1, SHIM_WRITES = 2, SHIM_ACQUIRES = 4, SHIM_RELEASES = 8 };

/* Comes before each atomic or marked access, which the shim makes itself. May switch. */
void shim_before_atomic(const volatile void *address, unsigned long size, int how);
/* A plain access that the shim makes for the driver, as in memcpy or __set_bit, for the race detector. */
void shim_access(const volatile void *address, unsigned long size, _Bool writes);
/* The race detector skips what lies between +1 and -1, as in data_race(). */
void shim_ignore_races(int change);
/* For an inline function whose accesses the race detector must not see. The shim's .c files are never watched. */
#define SHIM_UNWATCHED __attribute__((no_sanitize_thread))

/* For each driver's surroundings, not for the kernel's API: */

/* Which of the two callers runs, 0 or 1. Whatever belongs to one call needs a copy for each. */
int shim_caller(void);

enum shim_command { SHIM_HASH_COMMAND, SHIM_READ_COMMAND, SHIM_WRITE_COMMAND };

/* Comes first in each firmware command, with the part of the mailbox that the card will use. May switch. */
void shim_before_command(int command, const void *mailbox, unsigned long size);
/* These two surround init, cleanup and jobs too. Whatever the driver has on its stack lies below `frame`. */
void shim_call_begins(const void *frame);
void shim_call_returns(void);
/* Notes the driver's line by a return address, or that of a call so many wrappers further out. */
void shim_at_caller(void *return_address, unsigned int wrappers);
/* Reports a broken rule at the noted line. */
void shim_report_here(const char *rule, const char *message);

#endif
