/* Work queues, timers and tasklets. The host decides when each runs, as a task beside the calls. */
#ifndef MGM_WORK_H
#define MGM_WORK_H

#include "locks.h"
#include "memory.h"
#include "time.h"

/* Neither zeroed nor poisoned memory has these values, so they tell what was initialised. */
enum { MGM_WORK = 1, MGM_TIMER, MGM_TASKLET, MGM_QUEUE, MGM_ORDERED_QUEUE };

struct work_struct;
typedef void (*work_func_t)(struct work_struct *);
struct work_struct { work_func_t func; long kind; };
struct delayed_work { struct work_struct work; };
struct timer_list { struct work_struct work; void (*function)(struct timer_list *); unsigned long expires; };
struct tasklet_struct { struct work_struct work; void (*callback)(struct tasklet_struct *); };
struct workqueue_struct { long kind; };

void mgm_init_work(struct work_struct *work, work_func_t function, int kind);
/* These four check what they are given, and then do as those of mgm_sync.h. */
bool mgm_queue_work(const struct workqueue_struct *queue, struct work_struct *work, unsigned long delay, int how);
bool mgm_cancel_work(struct work_struct *work, int how);
bool mgm_flush_work(struct work_struct *work, int how);
bool mgm_flush_queue(const struct workqueue_struct *queue);
struct workqueue_struct *mgm_new_queue(int kind, unsigned int flags);
void mgm_drain_queue(const struct workqueue_struct *queue);
void mgm_destroy_queue(struct workqueue_struct *queue);
bool mgm_set_timer(struct timer_list *timer, unsigned long expires);

/* These change nothing that a driver can see. Any other flag is not modelled. */
enum { WQ_UNBOUND = 0, WQ_PERCPU = 0, WQ_MEM_RECLAIM = 0, WQ_HIGHPRI = 0, WQ_FREEZABLE = 0, WQ_CPU_INTENSIVE = 0, WQ_SYSFS = 0 };
extern struct workqueue_struct mgm_system_queue;
#define system_wq (&mgm_system_queue)
#define system_percpu_wq system_wq
#define system_highpri_wq system_wq
#define system_long_wq system_wq
#define system_unbound_wq system_wq
#define system_dfl_wq system_wq
#define system_power_efficient_wq system_wq
#define ib_wq system_wq
#define alloc_workqueue(name, flags, ...) MGM_TRACED(mgm_new_queue(MGM_QUEUE, flags))
#define alloc_ordered_workqueue(name, flags, ...) MGM_TRACED(mgm_new_queue(MGM_ORDERED_QUEUE, flags))
#define create_workqueue(name) alloc_workqueue(name, 0)
#define create_singlethread_workqueue(name) alloc_ordered_workqueue(name, 0)
#define flush_workqueue(queue) ((void)MGM_TRACED(mgm_flush_queue(queue)))
#define flush_scheduled_work() flush_workqueue(system_wq)
#define drain_workqueue(queue) MGM_TRACED(mgm_drain_queue(queue))
#define destroy_workqueue(queue) MGM_TRACED(mgm_destroy_queue(queue))

#define DECLARE_WORK(name, function) struct work_struct name = { function, MGM_WORK }
#define DECLARE_DELAYED_WORK(name, function) struct delayed_work name = { { function, MGM_WORK } }
#define INIT_WORK(it, function) MGM_TRACED(mgm_init_work(it, function, MGM_WORK))
#define INIT_DELAYED_WORK(it, function) INIT_WORK(&(it)->work, function)
#define INIT_DEFERRABLE_WORK INIT_DELAYED_WORK
#define INIT_WORK_ONSTACK INIT_WORK
#define destroy_work_on_stack(it) INIT_WORK(it, NULL)
#define to_delayed_work(it) container_of(it, struct delayed_work, work)
#define work_pending(it) MGM_TRACED((mgm_point(), mgm_is_pending((const struct work_struct *){ it }, 0)))
#define delayed_work_pending(it) work_pending(&(it)->work)
static inline bool mgm_was_idle(bool was_pending) { return !was_pending; }
#define queue_work(queue, it) mgm_was_idle(MGM_TRACED(mgm_queue_work(queue, it, 0, 0)))
#define queue_delayed_work(queue, it, delay) mgm_was_idle(MGM_TRACED(mgm_queue_work(queue, &(it)->work, delay, 0)))
#define mod_delayed_work(queue, it, delay) MGM_TRACED(mgm_queue_work(queue, &(it)->work, delay, MGM_RETIMES))
#define schedule_work(it) queue_work(system_wq, it)
#define schedule_delayed_work(it, delay) queue_delayed_work(system_wq, it, delay)
#define flush_work(it) (might_sleep(), mgm_flush_work(it, 0))
#define flush_delayed_work(it) (might_sleep(), mgm_flush_work(&(it)->work, MGM_RETIMES))
#define cancel_work(it) MGM_TRACED(mgm_cancel_work(it, 0))
#define cancel_work_sync(it) (might_sleep(), mgm_cancel_work(it, MGM_WAITS))
#define cancel_delayed_work(it) cancel_work(&(it)->work)
#define cancel_delayed_work_sync(it) cancel_work_sync(&(it)->work)

#define MGM_IN_A_SOFTIRQ(call) \
	(mgm_set_depth(MGM_IN_SOFTIRQ, 1), local_bh_disable(), call, local_bh_enable(), mgm_set_depth(MGM_IN_SOFTIRQ, 0))

enum { TIMER_DEFERRABLE = 0, TIMER_PINNED = 0 };
#define DEFINE_TIMER(name, callback) struct timer_list name = { { NULL, MGM_TIMER }, callback }
#define timer_setup(it, callback, flags) ({ \
	struct timer_list *mgm_timer = (it); \
	if (flags) \
		MGM_UNMODELLED(void, these flags of timer_setup); \
	MGM_TRACED(mgm_init_work(&mgm_timer->work, NULL, MGM_TIMER)); \
	(void)(mgm_timer->function = (callback)); })
#define timer_container_of(holder, timer, field) container_of(timer, typeof(*holder), field)
#define from_timer timer_container_of
#define mod_timer(it, when) MGM_TRACED(mgm_set_timer(it, when))
#define add_timer(it) ((void)(MGM_WARN(timer_pending(it), "add_timer() of a pending timer", 0) || mod_timer(it, (it)->expires)))
#define timer_pending delayed_work_pending
#define timer_delete cancel_delayed_work
#define timer_delete_sync(it) MGM_TRACED(mgm_cancel_work(&(it)->work, MGM_WAITS))
#define del_timer timer_delete
#define del_timer_sync timer_delete_sync
/* A timer without its function is never armed again. */
#define timer_shutdown_sync(it) ({ int mgm_was_pending = timer_delete_sync(it); WRITE_ONCE((it)->function, NULL); mgm_was_pending; })

#define DECLARE_TASKLET(name, function) struct tasklet_struct name = { { NULL, MGM_TASKLET }, function }
#define tasklet_setup(it, function) (MGM_TRACED(mgm_init_work(&(it)->work, NULL, MGM_TASKLET)), (void)((it)->callback = (function)))
#define from_tasklet timer_container_of
#define tasklet_schedule(it) ((void)MGM_TRACED(mgm_queue_work(NULL, &(it)->work, 0, 0)))
#define tasklet_kill(it) ((void)flush_work(&(it)->work))

#endif
