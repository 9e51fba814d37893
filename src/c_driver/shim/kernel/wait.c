/* See wait.h and time.h. */
#include "runtime.h"

/* When a kernel would report a hung task. */
static const u64 PATIENCE = 120 * USEC_PER_SEC;

struct task_struct *mgm_current(void)
{
	static struct task_struct tasks[MGM_CALLERS] = { { "mgm", 1, 1 }, { "mgm", 2, 2 } };

	return &tasks[mgm_caller()];
}

/* Each sleep gives the other caller a turn. They double, so that a wait in vain ends soon. */
bool mgm_await_wakeup(wait_queue_head_t *queue, unsigned int seen, u64 deadline)
{
	for (u64 pause = USEC_PER_MSEC; READ_ONCE(queue->wakeups) == seen; pause *= 2) {
		u64 now = mgm_microseconds();

		if (now >= deadline)
			return false;
		if (pause > PATIENCE)
			mgm_report("driver-hang", "the call waits for a wake-up that never comes");
		fsleep(min(pause, deadline - now));
	}
	return true;
}

void mgm_complete(struct completion *completion, bool all)
{
	if (all)
		atomic_set_release(&completion->done, INT_MAX);
	else
		(void)atomic_add_unless(&completion->done, 1, INT_MAX);
	wake_up(&completion->wait);
}

bool mgm_take_completion(struct completion *completion)
{
	return atomic_read_acquire(&completion->done) == INT_MAX || atomic_dec_if_positive(&completion->done) >= 0;
}
