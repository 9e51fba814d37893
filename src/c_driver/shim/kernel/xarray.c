/* See xarray.h. An item whose entry is NULL reserves its index. */
#include "runtime.h"

/* A kernel allocates a node for each run of this many indices, and that can fail. */
enum { NODE_SPAN = 64 };

/* The position of the first item at or above an index. */
static size_t position_of(const struct xarray *xa, unsigned long index)
{
	size_t low = 0, high = xa->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (xa->items[middle].index < index)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct mgm_item *item_at(const struct xarray *xa, unsigned long index)
{
	size_t at = position_of(xa, index);

	return at < xa->count && xa->items[at].index == index ? &xa->items[at] : NULL;
}

static void begin_change(struct xarray *xa, gfp_t flags, int locking)
{
	/* The kernel drops the array's own lock in order to sleep. */
	if (!lockdep_is_held(&xa->xa_lock))
		might_sleep_if(gfpflags_allow_blocking(flags));
	if (locking == MGM_LOCKS_ITSELF)
		xa_lock(xa);
	/* Readers need no lock, and see all that came before the store. */
	mgm_before_atomic(&xa->items, sizeof xa->items, MGM_WRITES | MGM_RELEASES);
	mgm_access(&xa->room, sizeof xa->room, true);
}

static void end_change(struct xarray *xa, int locking)
{
	if (locking == MGM_LOCKS_ITSELF)
		xa_unlock(xa);
}

static int add_item(struct xarray *xa, unsigned long index, void *entry)
{
	size_t at = position_of(xa, round_down(index, NODE_SPAN));

	if (at == xa->count || xa->items[at].index / NODE_SPAN != index / NODE_SPAN) {
		void *node = mgm_host->alloc(mgm_host, 1, MGM_PLACE);

		if (!node)
			return -ENOMEM;
		kfree(xa->node);
		xa->node = node;
	}
	if (xa->count == xa->room) {
		xa->room = 2 * xa->room + 8;
		xa->items = __builtin_memcpy(mgm_own_memory(xa->room * sizeof *xa->items), xa->items ?: (void *)xa,
					     xa->count * sizeof *xa->items);
	}
	at = position_of(xa, index);
	__builtin_memmove(&xa->items[at + 1], &xa->items[at], (xa->count++ - at) * sizeof *xa->items);
	xa->items[at] = (struct mgm_item){ index, entry };
	return 0;
}

static void remove_item(struct xarray *xa, struct mgm_item *item)
{
	__builtin_memmove(item, item + 1, (&xa->items[--xa->count] - item) * sizeof *item);
	if (!xa->count)
		kfree(no_free_ptr(xa->node));
}

void *mgm_xa_find(struct xarray *xa, unsigned long *index, unsigned long last)
{
	mgm_before_atomic(&xa->items, sizeof xa->items, MGM_READS | MGM_ACQUIRES);
	for (size_t at = position_of(xa, *index); at < xa->count && xa->items[at].index <= last; at++) {
		if (xa->items[at].entry) {
			*index = xa->items[at].index;
			return xa->items[at].entry;
		}
	}
	return NULL;
}

void *mgm_xa_load(struct xarray *xa, unsigned long index)
{
	return mgm_xa_find(xa, &index, index);
}

void *mgm_xa_store(struct xarray *xa, unsigned long index, void *const *expected, void *entry, gfp_t flags, int locking)
{
	struct mgm_item *item;
	void *old;

	begin_change(xa, flags, locking);
	item = item_at(xa, index);
	old = item ? item->entry : NULL;
	if (!expected || *expected == old) {
		if (item && entry)
			item->entry = entry;
		else if (item)
			remove_item(xa, item);
		else if (entry && add_item(xa, index, entry))
			old = MGM_XA_ERROR(-ENOMEM);
	}
	end_change(xa, locking);
	return old;
}

int mgm_xa_insert(struct xarray *xa, unsigned long index, void *entry, gfp_t flags, int locking)
{
	int error;

	begin_change(xa, flags, locking);
	error = item_at(xa, index) ? -EBUSY : add_item(xa, index, entry);
	end_change(xa, locking);
	return error;
}

static unsigned long first_free(const struct xarray *xa, unsigned long index)
{
	for (size_t at = position_of(xa, index); at < xa->count && xa->items[at].index == index; at++)
		index++;
	return index;
}

int mgm_xa_alloc(struct xarray *xa, u32 *index, void *entry, struct xa_limit limit, u32 *next, gfp_t flags, int locking)
{
	u32 least = max_t(u32, limit.min, xa->flags == XA_FLAGS_ALLOC1);
	unsigned long found;
	bool went_round;
	int error;

	if (MGM_WARN(!xa->flags, "an index is allocated from an array without XA_FLAGS_ALLOC", 0))
		return -EINVAL;
	begin_change(xa, flags, locking);
	found = first_free(xa, next ? max(*next, least) : least);
	went_round = next && found > limit.max;
	if (went_round)
		found = first_free(xa, least);
	error = found > limit.max ? -EBUSY : add_item(xa, found, entry);
	if (!error)
		*index = found;
	if (!error && next)
		*next = found + 1;
	end_change(xa, locking);
	return error ?: went_round;
}

int mgm_take_number(struct xarray *xa, void *entry, u32 least, u32 most, u32 *next, gfp_t flags, int locking)
{
	u32 index;
	int error = mgm_xa_alloc(xa, &index, entry, XA_LIMIT(least, min_t(u32, most, INT_MAX)), next, flags, locking);

	return error == -EBUSY ? -ENOSPC : error < 0 ? error : (int)index;
}

void mgm_xa_destroy(struct xarray *xa)
{
	begin_change(xa, GFP_ATOMIC, MGM_LOCKS_ITSELF);
	xa->count = 0;
	kfree(no_free_ptr(xa->node));
	end_change(xa, MGM_LOCKS_ITSELF);
}
