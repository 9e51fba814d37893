/* Read-copy-update, and the lists that it protects. */
#ifndef MGM_RCU_H
#define MGM_RCU_H

#include "list.h"
#include "work.h"

struct rcu_head { struct work_struct work; void (*func)(struct rcu_head *); struct rcu_head *next; size_t offset; };

void shim_rcu_read(int change);
bool rcu_read_lock_held(void);
void shim_synchronize_rcu(void);
/* The function runs as deferred work does, in a softirq. */
void shim_call_rcu(struct rcu_head *head, void (*function)(struct rcu_head *));
void shim_rcu_barrier(void);
/* Frees the block that starts `offset` bytes before the head, as soon as the running task ends. */
void shim_free_rcu(struct rcu_head *head, size_t offset);
void shim_finish_rcu(void);

#define rcu_read_lock() SHIM_TRACED(shim_rcu_read(1))
#define rcu_read_unlock() SHIM_TRACED(shim_rcu_read(-1))
#define rcu_read_lock_bh() (local_bh_disable(), rcu_read_lock())
#define rcu_read_unlock_bh() (rcu_read_unlock(), local_bh_enable())
#define synchronize_rcu() SHIM_TRACED(shim_synchronize_rcu())
#define synchronize_rcu_expedited synchronize_rcu
#define rcu_barrier() SHIM_TRACED(shim_rcu_barrier())
#define call_rcu(head, function) SHIM_TRACED(shim_call_rcu(head, function))
#define kfree_rcu(pointer, field) ({ \
	__auto_type shim_doomed = (pointer); \
	if (shim_doomed) \
		SHIM_TRACED(shim_free_rcu(&shim_doomed->field, offsetof(typeof(*shim_doomed), field))); })
#define kvfree_rcu kfree_rcu
#define kfree_rcu_mightsleep(pointer) (synchronize_rcu(), kvfree(pointer))
DEFINE_LOCK_GUARD_0(rcu, rcu_read_lock(), rcu_read_unlock())

#define SHIM_RCU_CHECK(condition) ((void)SHIM_WARN(!(condition), "an RCU pointer is read without its protection", 0))
#define rcu_dereference_raw(pointer) SHIM_LOAD(pointer, SHIM_ACQUIRES)
#define rcu_dereference_check(pointer, condition) (SHIM_RCU_CHECK((condition) || rcu_read_lock_held()), rcu_dereference_raw(pointer))
#define rcu_dereference(pointer) rcu_dereference_check(pointer, false)
#define rcu_dereference_bh rcu_dereference
#define rcu_dereference_protected(pointer, condition) (SHIM_RCU_CHECK(condition), (pointer))
#define rcu_access_pointer READ_ONCE
#define rcu_assign_pointer(pointer, value) SHIM_STORE(pointer, value, SHIM_RELEASES)
#define RCU_INIT_POINTER WRITE_ONCE
#define rcu_replace_pointer(pointer, value, condition) ({ \
	__auto_type shim_replaced = rcu_dereference_protected(pointer, condition); \
	rcu_assign_pointer(pointer, value); \
	shim_replaced; })

/* Barriers order the readers and the writer of such a list, and the readers' loads of links are exempt. */
#define SHIM_FOLLOW(link) (smp_rmb(), data_race(link))
#define list_add_rcu(item, list) (smp_wmb(), list_add(item, list))
#define list_add_tail_rcu(item, list) (smp_wmb(), list_add_tail(item, list))
#define list_del_rcu(item) SHIM_TRACED(shim_list_del(item, SHIM_KEEP_NEXT))
#define list_for_each_entry_rcu(item, list, field, ...) \
	for ((item) = list_entry(SHIM_FOLLOW((list)->next), typeof(*(item)), field); !list_entry_is_head(item, list, field); \
	     (item) = list_entry(SHIM_FOLLOW((item)->field.next), typeof(*(item)), field))
#define hlist_add_head_rcu(item, list) (smp_wmb(), hlist_add_head(item, list))
#define hlist_del_rcu(item) SHIM_TRACED(shim_hlist_del(item, SHIM_KEEP_NEXT))
#define hlist_del_init_rcu(item) (hlist_unhashed(item) ? (void)0 : (void)(hlist_del_rcu(item), (item)->pprev = NULL))
#define hlist_for_each_entry_rcu(item, list, field, ...) SHIM_HLIST_EACH(item, list, field, SHIM_FOLLOW)

#endif
