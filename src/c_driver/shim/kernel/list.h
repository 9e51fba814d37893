/* Circular doubly linked lists, and the singly headed lists of hash tables. */
#ifndef MGM_LIST_H
#define MGM_LIST_H

#include "atomic.h"

struct list_head { struct list_head *next, *prev; };
struct hlist_node { struct hlist_node *next, **pprev; };
struct hlist_head { struct hlist_node *first; };

/* What a removed item points to. */
#define LIST_POISON1 ((void *)0x100)
#define LIST_POISON2 ((void *)0x122)

enum mgm_removal { MGM_POISON, MGM_KEEP_NEXT, MGM_MAKE_EMPTY };

/* They check the links, as CONFIG_DEBUG_LIST does. */
void mgm_list_init(struct list_head *list);
void mgm_list_add(struct list_head *item, struct list_head *list, bool at_tail);
void mgm_list_del(struct list_head *item, int removal);
void mgm_list_replace(struct list_head *old, struct list_head *item);
void mgm_list_move(struct list_head *item, struct list_head *list, bool at_tail);
void mgm_list_splice(struct list_head *from, struct list_head *list, bool at_tail, bool empties);
size_t mgm_list_count(const struct list_head *list);
void mgm_hlist_add(struct hlist_node *item, struct hlist_node **link);
void mgm_hlist_del(struct hlist_node *item, int removal);

#define LIST_HEAD_INIT(name) { &(name), &(name) }
#define LIST_HEAD(name) struct list_head name = LIST_HEAD_INIT(name)
#define INIT_LIST_HEAD(list) MGM_TRACED(mgm_list_init(list))
#define list_add(item, list) MGM_TRACED(mgm_list_add(item, list, false))
#define list_add_tail(item, list) MGM_TRACED(mgm_list_add(item, list, true))
#define list_del(item) MGM_TRACED(mgm_list_del(item, MGM_POISON))
#define list_del_init(item) MGM_TRACED(mgm_list_del(item, MGM_MAKE_EMPTY))
#define list_replace(old, item) MGM_TRACED(mgm_list_replace(old, item))
#define list_move(item, list) MGM_TRACED(mgm_list_move(item, list, false))
#define list_move_tail(item, list) MGM_TRACED(mgm_list_move(item, list, true))
#define list_splice(from, list) MGM_TRACED(mgm_list_splice(from, list, false, false))
#define list_splice_tail(from, list) MGM_TRACED(mgm_list_splice(from, list, true, false))
#define list_splice_init(from, list) MGM_TRACED(mgm_list_splice(from, list, false, true))
#define list_splice_tail_init(from, list) MGM_TRACED(mgm_list_splice(from, list, true, true))
#define list_count_nodes(list) MGM_TRACED(mgm_list_count(list))
/* The kernel marks this read, so it needs no lock. */
#define list_empty(list) ({ const struct list_head *mgm_list = (list); data_race(mgm_list->next) == mgm_list; })
#define list_empty_careful list_empty
#define list_is_singular(list) ({ const struct list_head *mgm_head = (list); !list_empty(mgm_head) && mgm_head->next == mgm_head->prev; })
#define list_is_first(item, list) ((item)->prev == (list))
#define list_is_last(item, list) ((item)->next == (list))
#define list_is_head(item, list) ((item) == (list))

#define list_entry container_of
#define list_first_entry(list, type, field) list_entry((list)->next, type, field)
#define list_last_entry(list, type, field) list_entry((list)->prev, type, field)
#define list_first_entry_or_null(list, type, field) ({ \
	struct list_head *mgm_head = (list), *mgm_first = data_race(mgm_head->next); \
	mgm_first == mgm_head ? NULL : list_entry(mgm_first, type, field); })
#define list_next_entry(item, field) list_first_entry(&(item)->field, typeof(*(item)), field)
#define list_prev_entry(item, field) list_last_entry(&(item)->field, typeof(*(item)), field)
#define list_entry_is_head(item, list, field) (&(item)->field == (list))

#define MGM_STEP(node, way, item, field) list_entry((node)->way, typeof(*(item)), field)
#define MGM_EACH(item, start, way, list, field) \
	for ((item) = MGM_STEP(start, way, item, field); !list_entry_is_head(item, list, field); \
	     (item) = MGM_STEP(&(item)->field, way, item, field))
#define MGM_EACH_SAFE(item, following, way, list, field) \
	for ((item) = MGM_STEP(list, way, item, field); \
	     (following) = MGM_STEP(&(item)->field, way, item, field), !list_entry_is_head(item, list, field); \
	     (item) = (following))
#define list_for_each_entry(item, list, field) MGM_EACH(item, list, next, list, field)
#define list_for_each_entry_reverse(item, list, field) MGM_EACH(item, list, prev, list, field)
#define list_for_each_entry_continue(item, list, field) MGM_EACH(item, &(item)->field, next, list, field)
#define list_for_each_entry_continue_reverse(item, list, field) MGM_EACH(item, &(item)->field, prev, list, field)
#define list_for_each_entry_from(item, list, field) MGM_EACH(item, (item)->field.prev, next, list, field)
#define list_for_each_entry_safe(item, following, list, field) MGM_EACH_SAFE(item, following, next, list, field)
#define list_for_each_entry_safe_reverse(item, following, list, field) MGM_EACH_SAFE(item, following, prev, list, field)
#define list_for_each(node, list) for ((node) = (list)->next; (node) != (list); (node) = (node)->next)
#define list_for_each_prev(node, list) for ((node) = (list)->prev; (node) != (list); (node) = (node)->prev)
#define list_for_each_safe(node, following, list) \
	for ((node) = (list)->next; (following) = (node)->next, (node) != (list); (node) = (following))

#define HLIST_HEAD_INIT { NULL }
#define HLIST_HEAD(name) struct hlist_head name = HLIST_HEAD_INIT
#define INIT_HLIST_HEAD(list) ((void)((list)->first = NULL))
#define INIT_HLIST_NODE(item) ((void)(*(item) = (struct hlist_node){}))
#define hlist_empty(list) (!data_race((list)->first))
#define hlist_unhashed(item) (!(item)->pprev)
#define hlist_add_head(item, list) MGM_TRACED(mgm_hlist_add(item, &(list)->first))
#define hlist_add_before(item, other) MGM_TRACED(mgm_hlist_add(item, (other)->pprev))
#define hlist_add_behind(item, other) MGM_TRACED(mgm_hlist_add(item, &(other)->next))
#define hlist_del(item) MGM_TRACED(mgm_hlist_del(item, MGM_POISON))
#define hlist_del_init(item) MGM_TRACED(mgm_hlist_del(item, MGM_MAKE_EMPTY))
#define hlist_entry container_of
#define hlist_entry_safe(node, type, field) ({ void *mgm_node = (node); mgm_node ? hlist_entry(mgm_node, type, field) : NULL; })
#define MGM_HLIST_EACH(item, list, field, read) \
	for ((item) = hlist_entry_safe(read((list)->first), typeof(*(item)), field); item; \
	     (item) = hlist_entry_safe(read((item)->field.next), typeof(*(item)), field))
#define hlist_for_each(node, list) for ((node) = (list)->first; node; (node) = (node)->next)
#define hlist_for_each_entry(item, list, field) MGM_HLIST_EACH(item, list, field, )
#define hlist_for_each_entry_safe(item, following, list, field) \
	for ((following) = (list)->first; \
	     ((item) = hlist_entry_safe(following, typeof(*(item)), field)) && ((following) = (item)->field.next, true);)

#endif
