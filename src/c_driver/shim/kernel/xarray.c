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

static struct shim_item *item_at(const struct xarray *xa, unsigned long index)
{
	size_t at = position_of(xa, index);

	return at < xa->count && xa->items[at].index == index ? &xa->items[at] : NULL;
}

static bool needs_node(const struct xarray *xa, unsigned long index)
{
	size_t at = position_of(xa, round_down(index, NODE_SPAN));

	return at == xa->count || xa->items[at].index / NODE_SPAN != index / NODE_SPAN;
}

/* Both pass on whether interrupts were off. */
static bool lock(struct xarray *xa, int locking)
{
	bool were_off = irqs_disabled();

	if (locking == SHIM_LOCKS_BH)
		local_bh_disable();
	if (locking == SHIM_LOCKS_IRQ || locking == SHIM_LOCKS_IRQSAVE)
		local_irq_disable();
	if (locking < SHIM_HOLDS_XA_LOCK)
		xa_lock(xa);
	return were_off;
}

static void unlock(struct xarray *xa, int locking, bool were_off)
{
	if (locking < SHIM_HOLDS_XA_LOCK)
		xa_unlock(xa);
	if (locking == SHIM_LOCKS_BH)
		local_bh_enable();
	if (locking == SHIM_LOCKS_IRQ || locking == SHIM_LOCKS_IRQSAVE)
		local_irq_restore(locking == SHIM_LOCKS_IRQSAVE && were_off);
}

static bool begin_change(struct xarray *xa, unsigned long index, gfp_t flags, int locking)
{
	bool is_held = lockdep_is_held(&xa->xa_lock), were_off;

	if (locking != SHIM_HOLDS_XA_LOCK) {
		might_sleep_if(gfpflags_allow_blocking(flags));
	} else if (!SHIM_WARN(!is_held, "an array is changed without its xa_lock", 0) &&
		   gfpflags_allow_blocking(flags) && needs_node(xa, index)) {
		/* The kernel drops the lock in order to sleep, in the way that the array's flags name. */
		unlock(xa, xa->flags & SHIM_XA_LOCKING, false);
		might_sleep();
		lock(xa, xa->flags & SHIM_XA_LOCKING);
	}
	were_off = lock(xa, locking);
	/* Readers need no lock, and see all that came before the store. */
	shim_before_atomic(&xa->items, sizeof xa->items, SHIM_WRITES | SHIM_RELEASES);
	shim_access(&xa->room, sizeof xa->room, true);
	return were_off;
}

/* The room behind the items stays zero, so that equal arrays have equal bytes. */
static int add_item(struct xarray *xa, unsigned long index, void *entry)
{
	size_t at = position_of(xa, index), room = xa->count < xa->room ? 0 : 2 * xa->room ?: 16;

	if (room || needs_node(xa, index)) {
		struct shim_item *block = mgm_host->alloc(mgm_host, room * sizeof *block ?: 1, MGM_PLACE);

		if (!block)
			return -ENOMEM;
		if (room) {
			__builtin_memset(block, 0, room * sizeof *block);
			__builtin_memcpy(block, xa->items ?: block, xa->count * sizeof *block);
			swap(xa->items, block);
			xa->room = room;
		}
		mgm_host->free(mgm_host, block, MGM_PLACE);
	}
	__builtin_memmove(&xa->items[at + 1], &xa->items[at], (xa->count++ - at) * sizeof *xa->items);
	xa->items[at] = (struct shim_item){ index, entry };
	return 0;
}

static void remove_all(struct xarray *xa)
{
	mgm_host->free(mgm_host, no_free_ptr(xa->items), MGM_PLACE);
	xa->count = xa->room = 0;
}

static void remove_item(struct xarray *xa, struct shim_item *item)
{
	__builtin_memmove(item, item + 1, (&xa->items[--xa->count] - item) * sizeof *item);
	xa->items[xa->count] = (struct shim_item){};
	if (!xa->count)
		remove_all(xa);
}

void *shim_xa_find(struct xarray *xa, unsigned long *index, unsigned long last)
{
	shim_before_atomic(&xa->items, sizeof xa->items, SHIM_READS | SHIM_ACQUIRES);
	for (size_t at = position_of(xa, *index); at < xa->count && xa->items[at].index <= last; at++) {
		if (xa->items[at].entry) {
			*index = xa->items[at].index;
			return xa->items[at].entry;
		}
	}
	return NULL;
}

void *shim_xa_load(struct xarray *xa, unsigned long index)
{
	return shim_xa_find(xa, &index, index);
}

/* A kernel keeps such values for itself. */
static bool is_internal(const void *entry)
{
	return SHIM_WARN(xa_is_err(entry) || ((unsigned long)entry % 4 == 2 && (unsigned long)entry < PAGE_SIZE),
			"an array is given an entry that is neither a pointer nor a value", 0);
}

void *shim_xa_store(struct xarray *xa, unsigned long index, void *const *expected, void *entry, gfp_t flags, int locking)
{
	bool keeps_index = entry && entry != SHIM_XA_NOTHING, were_off;
	struct shim_item *item;
	void *old;

	if (entry != SHIM_XA_NOTHING && entry != XA_ZERO_ENTRY && is_internal(entry))
		return SHIM_XA_ERROR(-EINVAL);
	/* In an array that allocates its indices, only an erase gives one back. */
	keeps_index |= !entry && !expected && xa->flags & XA_FLAGS_ALLOC;
	entry = entry == SHIM_XA_NOTHING || entry == XA_ZERO_ENTRY ? NULL : entry;
	were_off = begin_change(xa, index, flags, locking);
	item = item_at(xa, index);
	old = item ? item->entry : NULL;
	if (!expected || *expected == (item ? old ?: XA_ZERO_ENTRY : NULL)) {
		if (item && keeps_index)
			item->entry = entry;
		else if (item)
			remove_item(xa, item);
		else if (keeps_index && add_item(xa, index, entry))
			old = SHIM_XA_ERROR(-ENOMEM);
	}
	unlock(xa, locking, were_off);
	return old;
}

int shim_xa_insert(struct xarray *xa, unsigned long index, void *entry, gfp_t flags, int locking)
{
	bool were_off;
	int error;

	if (is_internal(entry))
		return -EINVAL;
	were_off = begin_change(xa, index, flags, locking);
	error = item_at(xa, index) ? -EBUSY : add_item(xa, index, entry);
	unlock(xa, locking, were_off);
	return error;
}

static unsigned long first_free(const struct xarray *xa, unsigned long index)
{
	for (size_t at = position_of(xa, index); at < xa->count && xa->items[at].index == index; at++)
		index++;
	return index;
}

int shim_xa_alloc(struct xarray *xa, u32 *index, void *entry, struct xa_limit limit, u32 *next, gfp_t flags, int locking)
{
	u32 least = max_t(u32, limit.min, (xa->flags & XA_FLAGS_ALLOC1) == XA_FLAGS_ALLOC1);
	bool went_round, were_off;
	unsigned long found;
	int error;

	if (is_internal(entry) ||
	    SHIM_WARN(!(xa->flags & XA_FLAGS_ALLOC), "an index is allocated from an array without XA_FLAGS_ALLOC", 0))
		return -EINVAL;
	were_off = begin_change(xa, least, flags, locking);
	found = first_free(xa, next ? max(*next, least) : least);
	went_round = next && found > limit.max;
	if (went_round)
		found = first_free(xa, least);
	error = found > limit.max ? -EBUSY : add_item(xa, found, entry);
	if (!error)
		*index = found;
	if (!error && next)
		*next = found + 1;
	unlock(xa, locking, were_off);
	return error ?: went_round;
}

int shim_take_number(struct xarray *xa, void *entry, u32 least, u32 most, u32 *next, gfp_t flags, int locking)
{
	u32 index;
	int error = shim_xa_alloc(xa, &index, entry, XA_LIMIT(least, min_t(u32, most, INT_MAX)), next, flags, locking);

	return error == -EBUSY ? -ENOSPC : error < 0 ? error : (int)index;
}

void shim_xa_destroy(struct xarray *xa)
{
	bool were_off = begin_change(xa, 0, GFP_ATOMIC, SHIM_LOCKS_IRQSAVE);

	remove_all(xa);
	unlock(xa, SHIM_LOCKS_IRQSAVE, were_off);
}
