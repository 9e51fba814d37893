/* See rcu.h. Readers share a lock, and a grace period is the wait to get it alone. */
#include "runtime.h"

static DEFINE_RWLOCK(readers);
static int depths[SHIM_TASKS];
static struct rcu_head *to_free[SHIM_TASKS];
static const struct workqueue_struct callbacks = { SHIM_QUEUE };

void shim_rcu_read(int change)
{
	int *depth = &depths[shim_task()];

	if (*depth + change < 0) {
		shim_report("lock-misuse", "rcu_read_unlock() has no rcu_read_lock() before it");
		return;
	}
	if (!*depth)
		read_lock(&readers);
	*depth += change;
	if (!*depth)
		read_unlock(&readers);
}

bool rcu_read_lock_held(void)
{
	return depths[shim_task()];
}

void shim_synchronize_rcu(void)
{
	might_sleep();
	write_lock_bh(&readers);
	write_unlock_bh(&readers);
}

static void call_back(struct work_struct *work)
{
	struct rcu_head *head = container_of(work, struct rcu_head, work);

	synchronize_rcu();
	SHIM_IN_A_SOFTIRQ(head->func(head));
}

void shim_call_rcu(struct rcu_head *head, void (*function)(struct rcu_head *))
{
	INIT_WORK(&head->work, call_back);
	head->func = function;
	queue_work(&callbacks, &head->work);
}

void shim_rcu_barrier(void)
{
	flush_workqueue(&callbacks);
	shim_finish_rcu();
}

void shim_free_rcu(struct rcu_head *head, size_t offset)
{
	*head = (struct rcu_head){ .next = to_free[shim_task()], .offset = offset };
	to_free[shim_task()] = head;
}

void shim_finish_rcu(void)
{
	struct rcu_head **first = &to_free[shim_task()], *head;

	while ((head = *first)) {
		*first = head->next;
		synchronize_rcu();
		kvfree((char *)head - head->offset);
	}
}
