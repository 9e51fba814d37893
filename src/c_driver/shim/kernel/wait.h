/* Wait queues and completions. A signal or an early timeout is a fault, as `fail wait` plans it. */
#ifndef MGM_WAIT_H
#define MGM_WAIT_H

#include "atomic.h"
#include "time.h"

/* `mark` tells a queue that was initialised. */
enum { SHIM_WAIT_QUEUE = 1 };
typedef struct wait_queue_head { int mark; } wait_queue_head_t;
struct completion { atomic_t done; wait_queue_head_t wait; };

struct shim_wait { wait_queue_head_t *queue; long ticks; bool is_interruptible; };
/* Comes before each look at the condition. */
void shim_prepare_wait(struct shim_wait *wait);
/* Sleeps once, and says whether to look again. If not, `ticks` is the wait's result. */
bool shim_wait_again(struct shim_wait *wait, bool is_met);
void shim_wake_up(wait_queue_head_t *queue, bool only_interruptible);
void shim_complete(struct completion *completion, bool all);
bool shim_take_completion(struct completion *completion);

#define DECLARE_WAIT_QUEUE_HEAD(name) wait_queue_head_t name = { SHIM_WAIT_QUEUE }
#define init_waitqueue_head(queue) ((void)(*(queue) = (wait_queue_head_t){ SHIM_WAIT_QUEUE }))
#define wake_up(queue) SHIM_TRACED(shim_wake_up(queue, false))
#define wake_up_all wake_up
#define wake_up_interruptible(queue) SHIM_TRACED(shim_wake_up(queue, true))
#define wake_up_interruptible_all wake_up_interruptible

/* Gives the jiffies that are left, at least 1, or 0 if the condition never held, or -ERESTARTSYS. */
#define SHIM_WAIT(queue, condition, timeout, is_interruptible) ({ \
	struct shim_wait shim_wait = { &(queue), timeout, is_interruptible }; \
	bool shim_is_met; \
	do { \
		SHIM_TRACED(shim_prepare_wait(&shim_wait)); \
		shim_is_met = data_race(!!(condition)); \
	} while (SHIM_TRACED(shim_wait_again(&shim_wait, shim_is_met))); \
	shim_wait.ticks; })
#define wait_event_timeout(queue, condition, ticks) SHIM_WAIT(queue, condition, ticks, false)
#define wait_event_interruptible_timeout(queue, condition, ticks) SHIM_WAIT(queue, condition, ticks, true)
#define wait_event(queue, condition) ((void)wait_event_timeout(queue, condition, MAX_SCHEDULE_TIMEOUT))
#define wait_event_interruptible(queue, condition) ((int)min(wait_event_interruptible_timeout(queue, condition, MAX_SCHEDULE_TIMEOUT), 0L))
#define wait_event_killable wait_event_interruptible

#define DECLARE_COMPLETION(name) struct completion name = { .wait = { SHIM_WAIT_QUEUE } }
#define DECLARE_COMPLETION_ONSTACK DECLARE_COMPLETION
#define init_completion(it) ((void)(*(it) = (struct completion){ .wait = { SHIM_WAIT_QUEUE } }))
#define reinit_completion(it) atomic_set(&(it)->done, 0)
#define complete(it) SHIM_TRACED(shim_complete(it, false))
#define complete_all(it) SHIM_TRACED(shim_complete(it, true))
#define completion_done(it) (atomic_read_acquire(&(it)->done) != 0)
#define try_wait_for_completion(it) SHIM_TRACED(shim_take_completion(it))
#define wait_for_completion_timeout(it, ticks) ((unsigned long)wait_event_timeout((it)->wait, try_wait_for_completion(it), ticks))
#define wait_for_completion_interruptible_timeout(it, ticks) wait_event_interruptible_timeout((it)->wait, try_wait_for_completion(it), ticks)
#define wait_for_completion_killable_timeout wait_for_completion_interruptible_timeout
#define wait_for_completion(it) wait_event((it)->wait, try_wait_for_completion(it))
#define wait_for_completion_interruptible(it) wait_event_interruptible((it)->wait, try_wait_for_completion(it))
#define wait_for_completion_killable wait_for_completion_interruptible

#endif
