/* See wait.h and time.h. */
#include "runtime.h"

static MGM_SCRATCH struct task_struct tasks[MGM_TASKS];

struct task_struct *mgm_current(void)
{
	struct task_struct *task = &tasks[mgm_task()];

	task->pid = task->tgid = 1 + mgm_task();
	__builtin_strcpy(task->comm, mgm_task() < MGM_CALLERS ? "mgm" : "kworker");
	return task;
}

void mgm_set_state(int state)
{
	tasks[mgm_task()].state = state;
}

long mgm_schedule(long ticks)
{
	int state = current->state;

	mgm_set_state(TASK_RUNNING);
	if (state == TASK_RUNNING || (state != TASK_UNINTERRUPTIBLE && signal_pending(current)))
		return yield(), ticks;
	/* Only wake_up_process() could end it, which the shim lacks. */
	if (ticks == MAX_SCHEDULE_TIMEOUT)
		mgm_unmodelled("an endless schedule");
	fsleep(MGM_MICROSECONDS(ticks));
	return 0;
}

static void check_queue(const wait_queue_head_t *queue)
{
	if (queue->mark != MGM_WAIT_QUEUE)
		mgm_report("memory-misuse", "a wait queue or a completion that is gone or not initialised is used");
}

void mgm_prepare_wait(struct mgm_wait *wait)
{
	might_sleep();
	check_queue(wait->queue);
	mgm_listen(wait->queue, wait->is_interruptible, false);
}

bool mgm_wait_again(struct mgm_wait *wait, bool is_met)
{
	bool is_timed = wait->ticks != MAX_SCHEDULE_TIMEOUT;

	if (is_met) {
		wait->ticks = max(wait->ticks, 1L);
	} else if (wait->ticks && (is_timed || wait->is_interruptible) && mgm_wait_fails()) {
		wait->ticks = wait->is_interruptible ? -ERESTARTSYS : 0;
	} else if (wait->ticks) {
		u64 left = mgm_sleep(is_timed ? MGM_MICROSECONDS(wait->ticks) : U64_MAX);

		if (is_timed)
			wait->ticks = left * HZ / USEC_PER_SEC;
		return true;
	}
	mgm_listen(wait->queue, false, true);
	return false;
}

void mgm_wake_up(wait_queue_head_t *queue, bool only_interruptible)
{
	check_queue(queue);
	mgm_wake(queue, only_interruptible);
	mgm_point();
}

/* It is one step, so the waiter may free the completion as soon as it wakes. */
void mgm_complete(struct completion *completion, bool all)
{
	int *done = &completion->done.counter;

	mgm_before_atomic(done, sizeof *done, MGM_READS | MGM_WRITES | MGM_RELEASES);
	check_queue(&completion->wait);
	*done = all || *done == INT_MAX ? INT_MAX : *done + 1;
	mgm_wake(&completion->wait, false);
}

bool mgm_take_completion(struct completion *completion)
{
	return atomic_read_acquire(&completion->done) == INT_MAX || atomic_dec_if_positive(&completion->done) >= 0;
}
