/* Work queues, timers and tasklets. The host decides when each runs, as a task beside the calls. */
#ifndef MGM_WORK_H
#define MGM_WORK_H

#include "locks.h"
#include "memory.h"
#include "time.h"

/* Neither zeroed nor poisoned memory has these values, so they tell what was initialised. */
enum { SHIM_WORK = 1, SHIM_TIMER, SHIM_TASKLET, SHIM_QUEUE, SHIM_ORDERED_QUEUE };

struct work_struct;
typedef void (*work_func_t)(struct work_struct *);
struct work_struct { work_func_t func; long kind; };
struct delayed_work { struct work_struct work; };
struct timer_list { struct work_struct work; void (*function)(struct timer_list *); unsigned long expires; };
struct tasklet_struct { struct work_struct work; void (*callback)(struct tasklet_struct *); };
struct workqueue_struct { long kind; };

void shim_init_work(struct work_struct *work, work_func_t function, int kind);
/* These four check what they are given, and then do as those of mgm_sync.h. */
bool shim_queue_work(const struct workqueue_struct *queue, struct work_struct *work, unsigned long delay, int how);
bool shim_cancel_work(struct work_struct *work, int how);
bool shim_flush_work(struct work_struct *work, int how);
bool shim_flush_queue(const struct workqueue_struct *queue);
struct workqueue_struct *shim_new_queue(int kind, unsigned int flags);
void shim_drain_queue(const struct workqueue_struct *queue);
void shim_destroy_queue(struct workqueue_struct *queue);
bool shim_set_timer(struct timer_list *timer, unsigned long expires);

/* These change nothing that a driver can see. Any other flag is not modelled. */
enum { WQ_UNBOUND = 0, WQ_PERCPU = 0, WQ_MEM_RECLAIM = 0, WQ_HIGHPRI = 0, WQ_FREEZABLE = 0, WQ_CPU_INTENSIVE = 0, WQ_SYSFS = 0 };
extern struct workqueue_struct shim_system_queue;
#define system_wq (&shim_system_queue)
#define system_percpu_wq system_wq
#define system_highpri_wq system_wq
#define system_long_wq system_wq
#define system_unbound_wq system_wq
#define system_dfl_wq system_wq
#define system_power_efficient_wq system_wq
#define ib_wq system_wq
#define alloc_workqueue(name, flags, ...) SHIM_TRACED(shim_new_queue(SHIM_QUEUE, flags))
#define alloc_ordered_workqueue(name, flags, ...) SHIM_TRACED(shim_new_queue(SHIM_ORDERED_QUEUE, flags))
#define create_workqueue(name) alloc_workqueue(name, 0)
#define create_singlethread_workqueue(name) alloc_ordered_workqueue(name, 0)
#define flush_workqueue(queue) ((void)SHIM_TRACED(shim_flush_queue(queue)))
#define flush_scheduled_work() flush_workqueue(system_wq)
#define drain_workqueue(queue) SHIM_TRACED(shim_drain_queue(queue))
#define destroy_workqueue(queue) SHIM_TRACED(shim_destroy_queue(queue))

#define DECLARE_WORK(name, function) struct work_struct name = { function, SHIM_WORK }
#define DECLARE_DELAYED_WORK(name, function) struct delayed_work name = { { function, SHIM_WORK } }
#define INIT_WORK(it, function) SHIM_TRACED(shim_init_work(it, function, SHIM_WORK))
#define INIT_DELAYED_WORK(it, function) INIT_WORK(&(it)->work, function)
#define INIT_DEFERRABLE_WORK INIT_DELAYED_WORK
#define INIT_WORK_ONSTACK INIT_WORK
#define destroy_work_on_stack(it) INIT_WORK(it, NULL)
#define to_delayed_work(it) container_of(it, struct delayed_work, work)
#define work_pending(it) SHIM_TRACED((shim_point(), shim_is_pending((const struct work_struct *){ it }, 0)))
#define delayed_work_pending(it) work_pending(&(it)->work)
static inline bool shim_was_idle(bool was_pending) { return !was_pending; }
#define queue_work(queue, it) shim_was_idle(SHIM_TRACED(shim_queue_work(queue, it, 0, 0)))
#define queue_delayed_work(queue, it, delay) shim_was_idle(SHIM_TRACED(shim_queue_work(queue, &(it)->work, delay, 0)))
#define mod_delayed_work(queue, it, delay) SHIM_TRACED(shim_queue_work(queue, &(it)->work, delay, SHIM_RETIMES))
#define schedule_work(it) queue_work(system_wq, it)
#define schedule_delayed_work(it, delay) queue_delayed_work(system_wq, it, delay)
#define flush_work(it) (might_sleep(), shim_flush_work(it, 0))
#define flush_delayed_work(it) (might_sleep(), shim_flush_work(&(it)->work, SHIM_RETIMES))
#define cancel_work(it) SHIM_TRACED(shim_cancel_work(it, 0))
#define cancel_work_sync(it) (might_sleep(), shim_cancel_work(it, SHIM_WAITS))
#define cancel_delayed_work(it) cancel_work(&(it)->work)
#define cancel_delayed_work_sync(it) cancel_work_sync(&(it)->work)

#define SHIM_IN_A_SOFTIRQ(call) \
	(shim_set_depth(SHIM_IN_SOFTIRQ, 1), local_bh_disable(), call, local_bh_enable(), shim_set_depth(SHIM_IN_SOFTIRQ, 0))

enum { TIMER_DEFERRABLE = 0, TIMER_PINNED = 0 };
#define DEFINE_TIMER(name, callback) struct timer_list name = { { NULL, SHIM_TIMER }, callback }
#define timer_setup(it, callback, flags) ({ \
	struct timer_list *shim_timer = (it); \
	if (flags) \
		SHIM_UNMODELLED(void, these flags of timer_setup); \
	SHIM_TRACED(shim_init_work(&shim_timer->work, NULL, SHIM_TIMER)); \
	(void)(shim_timer->function = (callback)); })
#define timer_container_of(holder, timer, field) container_of(timer, typeof(*holder), field)
#define from_timer timer_container_of
#define mod_timer(it, when) SHIM_TRACED(shim_set_timer(it, when))
#define add_timer(it) ((void)(SHIM_WARN(timer_pending(it), "add_timer() of a pending timer", 0) || mod_timer(it, (it)->expires)))
#define timer_pending delayed_work_pending
#define timer_delete cancel_delayed_work
#define timer_delete_sync(it) SHIM_TRACED(shim_cancel_work(&(it)->work, SHIM_WAITS))
#define del_timer timer_delete
#define del_timer_sync timer_delete_sync
/* A timer without its function is never armed again. */
#define timer_shutdown_sync(it) ({ int shim_was_pending = timer_delete_sync(it); WRITE_ONCE((it)->function, NULL); shim_was_pending; })

#define DECLARE_TASKLET(name, function) struct tasklet_struct name = { { NULL, SHIM_TASKLET }, function }
#define tasklet_setup(it, function) (SHIM_TRACED(shim_init_work(&(it)->work, NULL, SHIM_TASKLET)), (void)((it)->callback = (function)))
#define from_tasklet timer_container_of
#define tasklet_schedule(it) ((void)SHIM_TRACED(shim_queue_work(NULL, &(it)->work, 0, 0)))
#define tasklet_kill(it) ((void)flush_work(&(it)->work))

#endif
