/* See work.h. */
#include "runtime.h"

struct workqueue_struct shim_system_queue = { SHIM_QUEUE };

static void check_work(const struct work_struct *work)
{
	if (work->kind < SHIM_WORK || work->kind > SHIM_TASKLET)
		shim_report("memory-misuse", "work or a timer that is freed or not initialised is used");
}

static void check_queue(const struct workqueue_struct *queue)
{
	if (!queue || (queue->kind != SHIM_QUEUE && queue->kind != SHIM_ORDERED_QUEUE))
		shim_report("memory-misuse", "a work queue that does not exist is used");
}

void shim_init_work(struct work_struct *work, work_func_t function, int kind)
{
	if (shim_is_pending(work, 0))
		shim_report("memory-misuse", "work or a timer that is pending is initialised again");
	shim_access(work, sizeof *work, true);
	*work = (struct work_struct){ function, kind };
}

bool shim_queue_work(const struct workqueue_struct *queue, struct work_struct *work, unsigned long delay, int how)
{
	check_work(work);
	if (work->kind == SHIM_WORK)
		check_queue(queue);
	how |= work->kind != SHIM_WORK ? SHIM_IS_TIMER : queue->kind == SHIM_ORDERED_QUEUE ? SHIM_IS_ORDERED : 0;
	return shim_queue_job(work, queue, SHIM_MICROSECONDS(delay), how);
}

bool shim_set_timer(struct timer_list *timer, unsigned long expires)
{
	check_work(&timer->work);
	timer->expires = expires;
	return timer->function && shim_queue_work(NULL, &timer->work, max_t(long, expires - jiffies, 0), SHIM_RETIMES);
}

bool shim_cancel_work(struct work_struct *work, int how)
{
	/* A kernel takes a zeroed timer for one that is not pending. */
	if (work->kind)
		check_work(work);
	else
		(void)SHIM_WARN(true, "work or a timer that is not initialised is cancelled", 0);
	return shim_cancel_job(work, how);
}

bool shim_flush_work(struct work_struct *work, int how)
{
	check_work(work);
	return shim_flush_jobs(work, how);
}

void shim_run_job(void *job)
{
	struct work_struct *work = job;
	struct timer_list *timer = job;
	struct tasklet_struct *tasklet = job;

	shim_call_begins(__builtin_frame_address(0));
	check_work(work);
	if (work->kind == SHIM_TIMER)
		SHIM_IN_A_SOFTIRQ(timer->function(timer));
	else if (work->kind == SHIM_TASKLET)
		SHIM_IN_A_SOFTIRQ(tasklet->callback(tasklet));
	else
		work->func(work);
	mgm_leave(0);
}

struct workqueue_struct *shim_new_queue(int kind, unsigned int flags)
{
	if (flags)
		shim_unmodelled("these flags of alloc_workqueue");
	return kmemdup(&(struct workqueue_struct){ kind }, sizeof(struct workqueue_struct), GFP_KERNEL);
}

bool shim_flush_queue(const struct workqueue_struct *queue)
{
	might_sleep();
	check_queue(queue);
	return shim_flush_jobs(queue, SHIM_WHOLE_QUEUE);
}

void shim_drain_queue(const struct workqueue_struct *queue)
{
	enum { MAX_FLUSHES = 1000 };

	for (int flushes = 0; shim_flush_queue(queue); flushes++)
		if (flushes == MAX_FLUSHES)
			shim_report("driver-hang", "work queues itself again without end, while its queue is drained");
}

void shim_destroy_queue(struct workqueue_struct *queue)
{
	drain_workqueue(queue);
	if (shim_is_pending(queue, SHIM_WHOLE_QUEUE))
		shim_report("memory-misuse", "a queue that delayed work is still to run on is destroyed");
	kfree(queue);
}
