/* See rcu.h. Readers share a lock, and a grace period is the wait to get it alone. */
#include "runtime.h"

static DEFINE_RWLOCK(readers);
static int depths[MGM_TASKS];
static struct rcu_head *to_free[MGM_TASKS];
static const struct workqueue_struct callbacks = { MGM_QUEUE };

void mgm_rcu_read(int change)
{
	int *depth = &depths[mgm_task()];

	if (*depth + change < 0) {
		mgm_report("lock-misuse", "rcu_read_unlock() has no rcu_read_lock() before it");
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
	return depths[mgm_task()];
}

void mgm_synchronize_rcu(void)
{
	might_sleep();
	write_lock_bh(&readers);
	write_unlock_bh(&readers);
}

static void call_back(struct work_struct *work)
{
	struct rcu_head *head = container_of(work, struct rcu_head, work);

	synchronize_rcu();
	MGM_IN_A_SOFTIRQ(head->func(head));
}

void mgm_call_rcu(struct rcu_head *head, void (*function)(struct rcu_head *))
{
	INIT_WORK(&head->work, call_back);
	head->func = function;
	queue_work(&callbacks, &head->work);
}

void mgm_rcu_barrier(void)
{
	flush_workqueue(&callbacks);
	mgm_finish_rcu();
}

void mgm_free_rcu(struct rcu_head *head, size_t offset)
{
	*head = (struct rcu_head){ .next = to_free[mgm_task()], .offset = offset };
	to_free[mgm_task()] = head;
}

void mgm_finish_rcu(void)
{
	struct rcu_head **first = &to_free[mgm_task()], *head;

	while ((head = *first)) {
		*first = head->next;
		synchronize_rcu();
		kvfree((char *)head - head->offset);
	}
}
