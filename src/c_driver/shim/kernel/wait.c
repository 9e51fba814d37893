/* See wait.h and time.h. */
#include "runtime.h"

static MGM_SCRATCH struct task_struct tasks[SHIM_TASKS];

struct task_struct *shim_current(void)
{
	struct task_struct *task = &tasks[shim_task()];

	task->pid = task->tgid = 1 + shim_task();
	__builtin_strcpy(task->comm, shim_task() < MGM_CALLERS ? "mgm" : "kworker");
	return task;
}

void shim_set_state(int state)
{
	tasks[shim_task()].state = state;
}

long shim_schedule(long ticks)
{
	int state = current->state;

	shim_set_state(TASK_RUNNING);
	if (state == TASK_RUNNING || (state != TASK_UNINTERRUPTIBLE && signal_pending(current)))
		return yield(), ticks;
	/* Only wake_up_process() could end it, which the shim lacks. */
	if (ticks == MAX_SCHEDULE_TIMEOUT)
		shim_unmodelled("an endless schedule");
	fsleep(SHIM_MICROSECONDS(ticks));
	return 0;
}

static void check_queue(const wait_queue_head_t *queue)
{
	if (queue->mark != SHIM_WAIT_QUEUE)
		shim_report("memory-misuse", "a wait queue or a completion that is gone or not initialised is used");
}

void shim_prepare_wait(struct shim_wait *wait)
{
	might_sleep();
	check_queue(wait->queue);
	shim_listen(wait->queue, wait->is_interruptible, false);
}

bool shim_wait_again(struct shim_wait *wait, bool is_met)
{
	bool is_timed = wait->ticks != MAX_SCHEDULE_TIMEOUT;

	if (is_met) {
		wait->ticks = max(wait->ticks, 1L);
	} else if (wait->ticks && (is_timed || wait->is_interruptible) && shim_wait_fails()) {
		wait->ticks = wait->is_interruptible ? -ERESTARTSYS : 0;
	} else if (wait->ticks) {
		u64 left = shim_sleep(is_timed ? SHIM_MICROSECONDS(wait->ticks) : U64_MAX);

		if (is_timed)
			wait->ticks = left * HZ / USEC_PER_SEC;
		return true;
	}
	shim_listen(wait->queue, false, true);
	return false;
}

void shim_wake_up(wait_queue_head_t *queue, bool only_interruptible)
{
	check_queue(queue);
	shim_wake(queue, only_interruptible);
	shim_point();
}

/* It is one step, so the waiter may free the completion as soon as it wakes. */
void shim_complete(struct completion *completion, bool all)
{
	int *done = &completion->done.counter;

	shim_before_atomic(done, sizeof *done, SHIM_READS | SHIM_WRITES | SHIM_RELEASES);
	check_queue(&completion->wait);
	*done = all || *done == INT_MAX ? INT_MAX : *done + 1;
	shim_wake(&completion->wait, false);
}

bool shim_take_completion(struct completion *completion)
{
	return atomic_read_acquire(&completion->done) == INT_MAX || atomic_dec_if_positive(&completion->done) >= 0;
}
