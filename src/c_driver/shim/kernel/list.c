/* See list.h. The race detector sees each link that changes, as a plain write. */
#include "runtime.h"

#define WRITE(place, value) (shim_access(&(place), sizeof(place), true), (place) = (value))

static void join(struct list_head *left, struct list_head *right)
{
	WRITE(left->next, right);
	WRITE(right->prev, left);
}

void shim_list_init(struct list_head *list)
{
	join(list, list);
}

void shim_list_add(struct list_head *item, struct list_head *list, bool at_tail)
{
	struct list_head *left = at_tail ? list->prev : list, *right = at_tail ? list : list->next;

	if (!left || !right || left->next != right || right->prev != left)
		shim_report("memory-misuse", "an item is added to a list that is corrupt or not initialised");
	if (item == left || item == right)
		shim_report("memory-misuse", "an item is added to a list twice");
	join(item, right);
	join(left, item);
}

void shim_list_del(struct list_head *item, int removal)
{
	if (item->prev == LIST_POISON2)
		shim_report("memory-misuse", "an item is removed from a list twice");
	if (!item->prev || !item->next || item->prev->next != item || item->next->prev != item)
		shim_report("memory-misuse", "an item is removed from a list that does not hold it");
	join(item->prev, item->next);
	WRITE(item->prev, removal == SHIM_MAKE_EMPTY ? item : LIST_POISON2);
	if (removal != SHIM_KEEP_NEXT)
		WRITE(item->next, removal == SHIM_MAKE_EMPTY ? item : LIST_POISON1);
}

void shim_list_replace(struct list_head *old, struct list_head *item)
{
	join(item, old->next);
	join(old->prev, item);
}

void shim_list_move(struct list_head *item, struct list_head *list, bool at_tail)
{
	list_del(item);
	shim_list_add(item, list, at_tail);
}

void shim_list_splice(struct list_head *from, struct list_head *list, bool at_tail, bool empties)
{
	struct list_head *left = at_tail ? list->prev : list;

	if (from->next == from)
		return;
	join(from->prev, left->next);
	join(left, from->next);
	if (empties)
		INIT_LIST_HEAD(from);
}

size_t shim_list_count(const struct list_head *list)
{
	size_t count = 0;

	for (const struct list_head *at = list; shim_access(&at->next, sizeof at, false), at->next != list; at = at->next)
		count++;
	return count;
}

void shim_hlist_add(struct hlist_node *item, struct hlist_node **link)
{
	WRITE(item->next, *link);
	WRITE(item->pprev, link);
	if (item->next)
		WRITE(item->next->pprev, &item->next);
	WRITE(*link, item);
}

void shim_hlist_del(struct hlist_node *item, int removal)
{
	if (removal == SHIM_MAKE_EMPTY && !item->pprev)
		return;
	if (item->pprev == LIST_POISON2)
		shim_report("memory-misuse", "an item is removed from a list twice");
	WRITE(*item->pprev, item->next);
	if (item->next)
		WRITE(item->next->pprev, item->pprev);
	WRITE(item->pprev, removal == SHIM_MAKE_EMPTY ? NULL : LIST_POISON2);
	if (removal != SHIM_KEEP_NEXT)
		WRITE(item->next, removal == SHIM_MAKE_EMPTY ? NULL : LIST_POISON1);
}
