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

enum shim_removal { SHIM_POISON, SHIM_KEEP_NEXT, SHIM_MAKE_EMPTY };

/* They check the links, as CONFIG_DEBUG_LIST does. */
void shim_list_init(struct list_head *list);
void shim_list_add(struct list_head *item, struct list_head *list, bool at_tail);
void shim_list_del(struct list_head *item, int removal);
void shim_list_replace(struct list_head *old, struct list_head *item);
void shim_list_move(struct list_head *item, struct list_head *list, bool at_tail);
void shim_list_splice(struct list_head *from, struct list_head *list, bool at_tail, bool empties);
size_t shim_list_count(const struct list_head *list);
void shim_hlist_add(struct hlist_node *item, struct hlist_node **link);
void shim_hlist_del(struct hlist_node *item, int removal);

#define LIST_HEAD_INIT(name) { &(name), &(name) }
#define LIST_HEAD(name) struct list_head name = LIST_HEAD_INIT(name)
#define INIT_LIST_HEAD(list) SHIM_TRACED(shim_list_init(list))
#define list_add(item, list) SHIM_TRACED(shim_list_add(item, list, false))
#define list_add_tail(item, list) SHIM_TRACED(shim_list_add(item, list, true))
#define list_del(item) SHIM_TRACED(shim_list_del(item, SHIM_POISON))
#define list_del_init(item) SHIM_TRACED(shim_list_del(item, SHIM_MAKE_EMPTY))
#define list_replace(old, item) SHIM_TRACED(shim_list_replace(old, item))
#define list_move(item, list) SHIM_TRACED(shim_list_move(item, list, false))
#define list_move_tail(item, list) SHIM_TRACED(shim_list_move(item, list, true))
#define list_splice(from, list) SHIM_TRACED(shim_list_splice(from, list, false, false))
#define list_splice_tail(from, list) SHIM_TRACED(shim_list_splice(from, list, true, false))
#define list_splice_init(from, list) SHIM_TRACED(shim_list_splice(from, list, false, true))
#define list_splice_tail_init(from, list) SHIM_TRACED(shim_list_splice(from, list, true, true))
#define list_count_nodes(list) SHIM_TRACED(shim_list_count(list))
/* The kernel marks this read, so it needs no lock. */
#define list_empty(list) ({ const struct list_head *shim_list = (list); data_race(shim_list->next) == shim_list; })
#define list_empty_careful list_empty
#define list_is_singular(list) ({ const struct list_head *shim_head = (list); !list_empty(shim_head) && shim_head->next == shim_head->prev; })
#define list_is_first(item, list) ((item)->prev == (list))
#define list_is_last(item, list) ((item)->next == (list))
#define list_is_head(item, list) ((item) == (list))

#define list_entry container_of
#define list_first_entry(list, type, field) list_entry((list)->next, type, field)
#define list_last_entry(list, type, field) list_entry((list)->prev, type, field)
#define list_first_entry_or_null(list, type, field) ({ \
	struct list_head *shim_head = (list), *shim_first = data_race(shim_head->next); \
	shim_first == shim_head ? NULL : list_entry(shim_first, type, field); })
#define list_next_entry(item, field) list_first_entry(&(item)->field, typeof(*(item)), field)
#define list_prev_entry(item, field) list_last_entry(&(item)->field, typeof(*(item)), field)
#define list_entry_is_head(item, list, field) (&(item)->field == (list))

#define SHIM_STEP(node, way, item, field) list_entry((node)->way, typeof(*(item)), field)
#define SHIM_EACH(item, start, way, list, field) \
	for ((item) = SHIM_STEP(start, way, item, field); !list_entry_is_head(item, list, field); \
	     (item) = SHIM_STEP(&(item)->field, way, item, field))
#define SHIM_EACH_SAFE(item, following, way, list, field) \
	for ((item) = SHIM_STEP(list, way, item, field); \
	     (following) = SHIM_STEP(&(item)->field, way, item, field), !list_entry_is_head(item, list, field); \
	     (item) = (following))
#define list_for_each_entry(item, list, field) SHIM_EACH(item, list, next, list, field)
#define list_for_each_entry_reverse(item, list, field) SHIM_EACH(item, list, prev, list, field)
#define list_for_each_entry_continue(item, list, field) SHIM_EACH(item, &(item)->field, next, list, field)
#define list_for_each_entry_continue_reverse(item, list, field) SHIM_EACH(item, &(item)->field, prev, list, field)
#define list_for_each_entry_from(item, list, field) SHIM_EACH(item, (item)->field.prev, next, list, field)
#define list_for_each_entry_safe(item, following, list, field) SHIM_EACH_SAFE(item, following, next, list, field)
#define list_for_each_entry_safe_reverse(item, following, list, field) SHIM_EACH_SAFE(item, following, prev, list, field)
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
#define hlist_add_head(item, list) SHIM_TRACED(shim_hlist_add(item, &(list)->first))
#define hlist_add_before(item, other) SHIM_TRACED(shim_hlist_add(item, (other)->pprev))
#define hlist_add_behind(item, other) SHIM_TRACED(shim_hlist_add(item, &(other)->next))
#define hlist_del(item) SHIM_TRACED(shim_hlist_del(item, SHIM_POISON))
#define hlist_del_init(item) SHIM_TRACED(shim_hlist_del(item, SHIM_MAKE_EMPTY))
#define hlist_entry container_of
#define hlist_entry_safe(node, type, field) ({ void *shim_node = (node); shim_node ? hlist_entry(shim_node, type, field) : NULL; })
#define SHIM_HLIST_EACH(item, list, field, read) \
	for ((item) = hlist_entry_safe(read((list)->first), typeof(*(item)), field); item; \
	     (item) = hlist_entry_safe(read((item)->field.next), typeof(*(item)), field))
#define hlist_for_each(node, list) for ((node) = (list)->first; node; (node) = (node)->next)
#define hlist_for_each_entry(item, list, field) SHIM_HLIST_EACH(item, list, field, )
#define hlist_for_each_entry_safe(item, following, list, field) \
	for ((following) = (list)->first; \
	     ((item) = hlist_entry_safe(following, typeof(*(item)), field)) && ((following) = (item)->field.next, true);)

#endif
