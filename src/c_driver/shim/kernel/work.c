/* See work.h. */
#include "runtime.h"

static struct work_struct *pending;
static struct mgm_source_line last_queued_at;

bool mgm_cancel_work(struct work_struct *work)
{
	for (struct work_struct **link = &pending; *link; link = &(*link)->next) {
		if (*link == work) {
			*link = work->next;
			work->is_pending = false;
			return true;
		}
	}
	return false;
}

bool mgm_queue_work(struct work_struct *work, unsigned long due, bool moves)
{
	bool was_pending = work->is_pending;
	struct work_struct **end = &pending;

	mgm_before_atomic(&pending, sizeof pending, MGM_WRITES | MGM_RELEASES);
	if (work->is_pending && !moves)
		return true;
	mgm_cancel_work(work);
	while (*end)
		end = &(*end)->next;
	*end = work;
	work->next = NULL, work->due = due, work->is_pending = true;
	last_queued_at = mgm_place;
	return was_pending;
}

static bool run(struct work_struct *work)
{
	bool is_timer = work->is_timer;

	mgm_before_atomic(&pending, sizeof pending, MGM_READS | MGM_ACQUIRES);
	if (!mgm_cancel_work(work))
		return false;
	mgm_nest(MGM_SOFTIRQS_OFF, is_timer);
	work->func(work);
	mgm_nest(MGM_SOFTIRQS_OFF, -is_timer);
	return true;
}

/* Work that queues itself again waits for the next time. */
void mgm_run_due_work(void)
{
	size_t left = 0;

	for (struct work_struct *work = pending; work; work = work->next)
		left++;
	while (left--) {
		struct work_struct *work = pending;

		while (work && time_before(jiffies, work->due))
			work = work->next;
		if (work)
			run(work);
	}
}

bool mgm_flush_work(struct work_struct *work)
{
	might_sleep();
	return work ? run(work) : (mgm_run_due_work(), true);
}

void mgm_report_pending_work(void)
{
	if (pending) {
		mgm_place = last_queued_at;
		mgm_report("memory-misuse", "work or a timer outlives the driver's cleanup, after it was queued");
	}
}
