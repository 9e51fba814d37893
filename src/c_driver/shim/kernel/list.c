/* See list.h. The race detector sees each link that changes, as a plain write. */
#include "runtime.h"

#define WRITE(place, value) (mgm_access(&(place), sizeof(place), true), (place) = (value))

static void join(struct list_head *left, struct list_head *right)
{
	WRITE(left->next, right);
	WRITE(right->prev, left);
}

void mgm_list_init(struct list_head *list)
{
	join(list, list);
}

void mgm_list_add(struct list_head *item, struct list_head *list, bool at_tail)
{
	struct list_head *left = at_tail ? list->prev : list, *right = at_tail ? list : list->next;

	if (!left || !right || left->next != right || right->prev != left)
		mgm_report("memory-misuse", "an item is added to a list that is corrupt or not initialised");
	if (item == left || item == right)
		mgm_report("memory-misuse", "an item is added to a list twice");
	join(item, right);
	join(left, item);
}

void mgm_list_del(struct list_head *item, int removal)
{
	if (item->prev == LIST_POISON2)
		mgm_report("memory-misuse", "an item is removed from a list twice");
	if (!item->prev || !item->next || item->prev->next != item || item->next->prev != item)
		mgm_report("memory-misuse", "an item is removed from a list that does not hold it");
	join(item->prev, item->next);
	WRITE(item->prev, removal == MGM_MAKE_EMPTY ? item : LIST_POISON2);
	if (removal != MGM_KEEP_NEXT)
		WRITE(item->next, removal == MGM_MAKE_EMPTY ? item : LIST_POISON1);
}

void mgm_list_replace(struct list_head *old, struct list_head *item)
{
	join(item, old->next);
	join(old->prev, item);
}

void mgm_list_move(struct list_head *item, struct list_head *list, bool at_tail)
{
	list_del(item);
	mgm_list_add(item, list, at_tail);
}

void mgm_list_splice(struct list_head *from, struct list_head *list, bool at_tail, bool empties)
{
	struct list_head *left = at_tail ? list->prev : list;

	if (from->next == from)
		return;
	join(from->prev, left->next);
	join(left, from->next);
	if (empties)
		INIT_LIST_HEAD(from);
}

size_t mgm_list_count(const struct list_head *list)
{
	size_t count = 0;

	for (const struct list_head *at = list; mgm_access(&at->next, sizeof at, false), at->next != list; at = at->next)
		count++;
	return count;
}

void mgm_hlist_add(struct hlist_node *item, struct hlist_node **link)
{
	WRITE(item->next, *link);
	WRITE(item->pprev, link);
	if (item->next)
		WRITE(item->next->pprev, &item->next);
	WRITE(*link, item);
}

void mgm_hlist_del(struct hlist_node *item, int removal)
{
	if (removal == MGM_MAKE_EMPTY && !item->pprev)
		return;
	if (item->pprev == LIST_POISON2)
		mgm_report("memory-misuse", "an item is removed from a list twice");
	WRITE(*item->pprev, item->next);
	if (item->next)
		WRITE(item->next->pprev, item->pprev);
	WRITE(item->pprev, removal == MGM_MAKE_EMPTY ? NULL : LIST_POISON2);
	if (removal != MGM_KEEP_NEXT)
		WRITE(item->next, removal == MGM_MAKE_EMPTY ? NULL : LIST_POISON1);
}
