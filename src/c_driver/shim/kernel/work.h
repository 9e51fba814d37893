/* Work queues and timers. What is due runs as late as it may: at a flush, or when the next call begins. */
#ifndef MGM_WORK_H
#define MGM_WORK_H

#include "memory.h"
#include "time.h"

struct work_struct { void (*func)(struct work_struct *); struct work_struct *next; unsigned long due; bool is_pending, is_timer; };
struct delayed_work { struct work_struct work; };
struct timer_list { struct work_struct work; unsigned long expires; };
struct workqueue_struct { char unused; };

/* These three return whether it was pending. */
bool mgm_queue_work(struct work_struct *work, unsigned long due, bool moves);
bool mgm_cancel_work(struct work_struct *work);
/* NULL stands for all work that is due. */
bool mgm_flush_work(struct work_struct *work);
void mgm_run_due_work(void);
void mgm_report_pending_work(void);

enum { WQ_UNBOUND = 1, WQ_MEM_RECLAIM = 2, WQ_HIGHPRI = 4, WQ_FREEZABLE = 8 };
#define system_wq ((struct workqueue_struct *)NULL)
#define system_unbound_wq system_wq
#define ib_wq system_wq
#define alloc_workqueue(...) ((struct workqueue_struct *)kmalloc(sizeof(struct workqueue_struct), GFP_KERNEL))
#define alloc_ordered_workqueue alloc_workqueue
#define create_singlethread_workqueue alloc_workqueue
#define flush_workqueue(queue) ((void)(queue), (void)flush_work(NULL))
#define destroy_workqueue(queue) (flush_workqueue(queue), kfree(queue))

#define DECLARE_WORK(name, function) struct work_struct name = { function }
#define INIT_WORK(it, function) ((void)(*(it) = (struct work_struct){ function }))
#define INIT_DELAYED_WORK(it, function) INIT_WORK(&(it)->work, function)
#define to_delayed_work(it) container_of(it, struct delayed_work, work)
#define work_pending(it) data_race((it)->is_pending)
#define schedule_work(it) (!MGM_TRACED(mgm_queue_work(it, jiffies, false)))
#define schedule_delayed_work(it, delay) (!MGM_TRACED(mgm_queue_work(&(it)->work, jiffies + (delay), false)))
#define queue_work(queue, it) ((void)(queue), schedule_work(it))
#define queue_delayed_work(queue, it, delay) ((void)(queue), schedule_delayed_work(it, delay))
#define mod_delayed_work(queue, it, delay) MGM_TRACED(mgm_queue_work(&(it)->work, jiffies + (delay), true))
#define flush_work(it) MGM_TRACED(mgm_flush_work(it))
#define flush_delayed_work(it) flush_work(&(it)->work)
#define cancel_work_sync(it) (might_sleep(), mgm_cancel_work(it))
#define cancel_delayed_work(it) mgm_cancel_work(&(it)->work)
#define cancel_delayed_work_sync(it) cancel_work_sync(&(it)->work)

#define timer_setup(it, function, flags) ((void)(*(it) = (struct timer_list){ { (void *)(function), .is_timer = true } }))
#define from_timer(holder, timer, field) container_of(timer, typeof(*holder), field)
#define mod_timer(it, when) MGM_TRACED(mgm_queue_work(&(it)->work, (it)->expires = (when), true))
#define add_timer(it) ((void)mod_timer(it, (it)->expires))
#define timer_pending(it) work_pending(&(it)->work)
#define del_timer cancel_delayed_work
#define del_timer_sync del_timer
#define timer_delete_sync del_timer
#define timer_shutdown_sync del_timer

#endif
