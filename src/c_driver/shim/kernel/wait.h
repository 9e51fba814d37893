/* Wait queues and completions. */
#ifndef MGM_WAIT_H
#define MGM_WAIT_H

#include "atomic.h"
#include "time.h"

typedef struct wait_queue_head { unsigned int wakeups; } wait_queue_head_t;
struct completion { atomic_t done; wait_queue_head_t wait; };

/* Sleeps until the queue's count is no longer `seen`. Returns false if the deadline comes first. */
bool mgm_await_wakeup(wait_queue_head_t *queue, unsigned int seen, u64 deadline);
void mgm_complete(struct completion *completion, bool all);
bool mgm_take_completion(struct completion *completion);

#define DECLARE_WAIT_QUEUE_HEAD(name) wait_queue_head_t name = {}
#define init_waitqueue_head(queue) ((void)(*(queue) = (wait_queue_head_t){}))
#define wake_up(queue) ((void)MGM_UPDATE((queue)->wakeups, MGM_ADD, 1, MGM_ORDERED))
#define wake_up_all wake_up
#define wake_up_interruptible wake_up
#define wake_up_interruptible_all wake_up

/* Gives the jiffies that are left, at least 1, or 0 if the condition never held. */
#define wait_event_timeout(queue, condition, ticks) ({ \
	u64 mgm_deadline = mgm_microseconds() + MGM_MICROSECONDS(ticks); \
	unsigned int mgm_wakeups; \
	bool mgm_is_met, mgm_is_early = true; \
	might_sleep(); \
	while (mgm_wakeups = smp_load_acquire(&(queue).wakeups), !(mgm_is_met = (condition)) && mgm_is_early) \
		mgm_is_early = MGM_TRACED(mgm_await_wakeup(&(queue), mgm_wakeups, mgm_deadline)); \
	mgm_is_met ? max_t(long, (s64)(mgm_deadline - mgm_microseconds()) * HZ / USEC_PER_SEC, 1) : 0; })
#define wait_event_interruptible_timeout wait_event_timeout
#define wait_event(queue, condition) ((void)wait_event_timeout(queue, condition, MAX_SCHEDULE_TIMEOUT))
#define wait_event_interruptible(queue, condition) ({ wait_event(queue, condition); 0; })
#define wait_event_killable wait_event_interruptible

#define DECLARE_COMPLETION(name) struct completion name = {}
#define DECLARE_COMPLETION_ONSTACK DECLARE_COMPLETION
#define init_completion(it) ((void)(*(it) = (struct completion){}))
#define reinit_completion(it) atomic_set(&(it)->done, 0)
#define complete(it) MGM_TRACED(mgm_complete(it, false))
#define complete_all(it) MGM_TRACED(mgm_complete(it, true))
#define completion_done(it) (atomic_read_acquire(&(it)->done) != 0)
#define try_wait_for_completion(it) MGM_TRACED(mgm_take_completion(it))
#define wait_for_completion_timeout(it, ticks) wait_event_timeout((it)->wait, try_wait_for_completion(it), ticks)
#define wait_for_completion_interruptible_timeout wait_for_completion_timeout
#define wait_for_completion(it) wait_event((it)->wait, try_wait_for_completion(it))
#define wait_for_completion_interruptible(it) ({ wait_for_completion(it); 0; })
#define wait_for_completion_killable wait_for_completion_interruptible

#endif
