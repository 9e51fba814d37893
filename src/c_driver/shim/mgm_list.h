/* Circular doubly linked lists. */
#ifndef MGM_LIST_H
#define MGM_LIST_H

#include "mgm_kernel.h"

struct list_head { struct list_head *next, *prev; };

#define LIST_HEAD_INIT(name) { &(name), &(name) }
#define LIST_HEAD(name) struct list_head name = LIST_HEAD_INIT(name)

static inline void mgm_join(struct list_head *left, struct list_head *right)
{
	left->next = right;
	right->prev = left;
}

static inline void INIT_LIST_HEAD(struct list_head *list) { mgm_join(list, list); }
static inline bool list_empty(const struct list_head *list) { return list == list->next; }

static inline void list_add(struct list_head *item, struct list_head *after)
{
	mgm_join(item, after->next);
	mgm_join(after, item);
}

static inline void list_del(struct list_head *item)
{
	mgm_join(item->prev, item->next);
	*item = (struct list_head){ NULL, NULL };
}

static inline void list_add_tail(struct list_head *item, struct list_head *list) { list_add(item, list->prev); }
static inline void list_del_init(struct list_head *item) { list_del(item), INIT_LIST_HEAD(item); }

#define list_entry container_of
#define list_first_entry(list, type, field) list_entry((list)->next, type, field)
#define MGM_AFTER(node, item, field) list_first_entry(node, typeof(*(item)), field)
#define list_for_each_entry(item, list, field) \
	for ((item) = MGM_AFTER(list, item, field); &(item)->field != (list); \
	     (item) = MGM_AFTER(&(item)->field, item, field))
#define list_for_each_entry_safe(item, following, list, field) \
	for ((item) = MGM_AFTER(list, item, field); \
	     &(item)->field != (list) && ((following) = MGM_AFTER(&(item)->field, item, field), true); \
	     (item) = (following))

#endif
