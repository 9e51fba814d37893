/* See work.h. */
#include "runtime.h"

struct workqueue_struct mgm_system_queue = { MGM_QUEUE };

static void check_work(const struct work_struct *work)
{
	if (work->kind < MGM_WORK || work->kind > MGM_TASKLET)
		mgm_report("memory-misuse", "work or a timer that is freed or not initialised is used");
}

static void check_queue(const struct workqueue_struct *queue)
{
	if (!queue || (queue->kind != MGM_QUEUE && queue->kind != MGM_ORDERED_QUEUE))
		mgm_report("memory-misuse", "a work queue that does not exist is used");
}

void mgm_init_work(struct work_struct *work, work_func_t function, int kind)
{
	if (mgm_is_pending(work, 0))
		mgm_report("memory-misuse", "work or a timer that is pending is initialised again");
	mgm_access(work, sizeof *work, true);
	*work = (struct work_struct){ function, kind };
}

bool mgm_queue_work(const struct workqueue_struct *queue, struct work_struct *work, unsigned long delay, int how)
{
	check_work(work);
	if (work->kind == MGM_WORK)
		check_queue(queue);
	how |= work->kind != MGM_WORK ? MGM_IS_TIMER : queue->kind == MGM_ORDERED_QUEUE ? MGM_IS_ORDERED : 0;
	return mgm_queue_job(work, queue, MGM_MICROSECONDS(delay), how);
}

bool mgm_set_timer(struct timer_list *timer, unsigned long expires)
{
	check_work(&timer->work);
	timer->expires = expires;
	return timer->function && mgm_queue_work(NULL, &timer->work, max_t(long, expires - jiffies, 0), MGM_RETIMES);
}

bool mgm_cancel_work(struct work_struct *work, int how)
{
	/* A kernel takes a zeroed timer for one that is not pending. */
	if (work->kind)
		check_work(work);
	else
		(void)MGM_WARN(true, "work or a timer that is not initialised is cancelled", 0);
	return mgm_cancel_job(work, how);
}

bool mgm_flush_work(struct work_struct *work, int how)
{
	check_work(work);
	return mgm_flush_jobs(work, how);
}

void mgm_run_job(void *job)
{
	struct work_struct *work = job;
	struct timer_list *timer = job;
	struct tasklet_struct *tasklet = job;

	mgm_call_begins(__builtin_frame_address(0));
	check_work(work);
	if (work->kind == MGM_TIMER)
		MGM_IN_A_SOFTIRQ(timer->function(timer));
	else if (work->kind == MGM_TASKLET)
		MGM_IN_A_SOFTIRQ(tasklet->callback(tasklet));
	else
		work->func(work);
	mgm_leave(0);
}

struct workqueue_struct *mgm_new_queue(int kind, unsigned int flags)
{
	if (flags)
		mgm_unmodelled("these flags of alloc_workqueue");
	return kmemdup(&(struct workqueue_struct){ kind }, sizeof(struct workqueue_struct), GFP_KERNEL);
}

bool mgm_flush_queue(const struct workqueue_struct *queue)
{
	might_sleep();
	check_queue(queue);
	return mgm_flush_jobs(queue, MGM_WHOLE_QUEUE);
}

void mgm_drain_queue(const struct workqueue_struct *queue)
{
	enum { MAX_FLUSHES = 1000 };

	for (int flushes = 0; mgm_flush_queue(queue); flushes++)
		if (flushes == MAX_FLUSHES)
			mgm_report("driver-hang", "work queues itself again without end, while its queue is drained");
}

void mgm_destroy_queue(struct workqueue_struct *queue)
{
	drain_workqueue(queue);
	if (mgm_is_pending(queue, MGM_WHOLE_QUEUE))
		mgm_report("memory-misuse", "a queue that delayed work is still to run on is destroyed");
	kfree(queue);
}
