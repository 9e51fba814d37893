/* See rcu.h. Readers share a lock, and a grace period is the wait to get it alone. */
#include "runtime.h"

static DEFINE_RWLOCK(readers);
static int depths[MGM_CALLERS];
static struct rcu_head *callbacks[MGM_CALLERS];

void mgm_rcu_read(int change)
{
	int *depth = &depths[mgm_caller()];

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
	return depths[mgm_caller()];
}

void mgm_synchronize_rcu(void)
{
	might_sleep();
	write_lock(&readers);
	write_unlock(&readers);
}

void mgm_call_rcu(struct rcu_head *head, void (*function)(struct rcu_head *), size_t offset)
{
	*head = (struct rcu_head){ callbacks[mgm_caller()], function, offset };
	callbacks[mgm_caller()] = head;
}

void mgm_finish_rcu(void)
{
	struct rcu_head **first = &callbacks[mgm_caller()], *head;

	while ((head = *first)) {
		*first = head->next;
		synchronize_rcu();
		local_bh_disable();
		if (head->function)
			head->function(head);
		else
			kfree((char *)head - head->offset);
		local_bh_enable();
	}
}
