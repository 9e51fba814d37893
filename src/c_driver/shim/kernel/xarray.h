/* Maps from numbers to pointers: the XArray, and the IDA, IDR and radix tree that are built on it. */
#ifndef MGM_XARRAY_H
#define MGM_XARRAY_H

#include "locks.h"
#include "memory.h"

struct xarray {
	spinlock_t xa_lock;
	unsigned int flags;
	/* Sorted by index. */
	struct mgm_item { unsigned long index; void *entry; } *items;
	size_t count, room;
	/* Allocated while there are items, so that a map which is dropped with some counts as a leak. */
	void *node;
};
struct xa_limit { u32 max, min; };
struct ida { struct xarray xa; };
struct idr { struct xarray xa; unsigned int base; u32 next; };
struct radix_tree_root { struct xarray xa; gfp_t flags; };

/* Who keeps other callers out during a change. */
enum mgm_locking { MGM_LOCKS_ITSELF, MGM_CALLER_LOCKS };

void *mgm_xa_load(struct xarray *xa, unsigned long index);
/* The first entry from `*index` up to `last`, or NULL. */
void *mgm_xa_find(struct xarray *xa, unsigned long *index, unsigned long last);
/* Stores `entry`, if the old one is `*expected` or that is NULL. Gives the old one, or an error. */
void *mgm_xa_store(struct xarray *xa, unsigned long index, void *const *expected, void *entry, gfp_t flags, int locking);
int mgm_xa_insert(struct xarray *xa, unsigned long index, void *entry, gfp_t flags, int locking);
/* Takes the lowest free index, or with `next` the first from there on, going round. */
int mgm_xa_alloc(struct xarray *xa, u32 *index, void *entry, struct xa_limit limit, u32 *next, gfp_t flags, int locking);
/* As that, for those that return the index, or -ENOSPC. */
int mgm_take_number(struct xarray *xa, void *entry, u32 least, u32 most, u32 *next, gfp_t flags, int locking);
void mgm_xa_destroy(struct xarray *xa);

enum { XA_FLAGS_LOCK_IRQ = 0, XA_FLAGS_LOCK_BH = 0, XA_FLAGS_ALLOC = 1, XA_FLAGS_ALLOC1 = 2 };
#define XARRAY_INIT(name, options) { __SPIN_LOCK_UNLOCKED(name), options }
#define DEFINE_XARRAY_FLAGS(name, options) struct xarray name = XARRAY_INIT(name, options)
#define DEFINE_XARRAY(name) DEFINE_XARRAY_FLAGS(name, 0)
#define DEFINE_XARRAY_ALLOC(name) DEFINE_XARRAY_FLAGS(name, XA_FLAGS_ALLOC)
#define DEFINE_XARRAY_ALLOC1(name) DEFINE_XARRAY_FLAGS(name, XA_FLAGS_ALLOC1)
#define xa_init_flags(xa, options) ((void)(*(xa) = (struct xarray)XARRAY_INIT(xa, options)))
#define xa_init(xa) xa_init_flags(xa, 0)
#define xa_destroy(xa) MGM_TRACED(mgm_xa_destroy(xa))
#define xa_empty(xa) (!(xa)->count)
#define XA_LIMIT(least, most) ((struct xa_limit){ .max = (most), .min = (least) })
#define xa_limit_16b XA_LIMIT(0, U16_MAX)
#define xa_limit_31b XA_LIMIT(0, INT_MAX)
#define xa_limit_32b XA_LIMIT(0, U32_MAX)
#define XA_PRESENT 0

#define xa_mk_value(number) ((void *)((unsigned long)(number) * 2 + 1))
#define xa_to_value(entry) ((unsigned long)(entry) / 2)
#define xa_is_value(entry) ((unsigned long)(entry) % 2 == 1)
/* An error is no ERR_PTR, so IS_ERR() and PTR_ERR() mislead here, as they do in a kernel. */
#define MGM_XA_ERROR(error) ((void *)(4L * (error) + 2))
static inline int xa_err(const void *entry)
{
	long number = (long)entry;

	return (number & 3) == 2 && number < 0 && number >> 2 >= -MAX_ERRNO ? number >> 2 : 0;
}
#define xa_is_err(entry) (xa_err(entry) != 0)

#define xa_lock(xa) spin_lock(&(xa)->xa_lock)
#define xa_lock_bh(xa) spin_lock_bh(&(xa)->xa_lock)
#define xa_lock_irq(xa) spin_lock_irq(&(xa)->xa_lock)
#define xa_lock_irqsave(xa, saved) spin_lock_irqsave(&(xa)->xa_lock, saved)
#define xa_unlock(xa) spin_unlock(&(xa)->xa_lock)
#define xa_unlock_bh(xa) spin_unlock_bh(&(xa)->xa_lock)
#define xa_unlock_irq(xa) spin_unlock_irq(&(xa)->xa_lock)
#define xa_unlock_irqrestore(xa, saved) spin_unlock_irqrestore(&(xa)->xa_lock, saved)

#define xa_load(xa, index) MGM_TRACED(mgm_xa_load(xa, index))
#define xa_find(xa, index, last, mark) MGM_TRACED(mgm_xa_find(xa, index, last))
#define xa_for_each_range(xa, index, entry, first, last) \
	for ((index) = (first); ((entry) = xa_find(xa, &(index), last, XA_PRESENT)); (index)++)
#define xa_for_each_start(xa, index, entry, first) xa_for_each_range(xa, index, entry, first, ULONG_MAX - 1)
#define xa_for_each(xa, index, entry) xa_for_each_start(xa, index, entry, 0)
#define xa_store(xa, index, ...) MGM_TRACED(mgm_xa_store(xa, index, NULL, __VA_ARGS__, MGM_LOCKS_ITSELF))
#define __xa_store(xa, index, ...) MGM_TRACED(mgm_xa_store(xa, index, NULL, __VA_ARGS__, MGM_CALLER_LOCKS))
#define xa_erase(xa, index) xa_store(xa, index, NULL, GFP_ATOMIC)
#define __xa_erase(xa, index) __xa_store(xa, index, NULL, GFP_ATOMIC)
#define xa_cmpxchg(xa, index, old, ...) MGM_TRACED(mgm_xa_store(xa, index, &(void *){ old }, __VA_ARGS__, MGM_LOCKS_ITSELF))
#define __xa_cmpxchg(xa, index, old, ...) MGM_TRACED(mgm_xa_store(xa, index, &(void *){ old }, __VA_ARGS__, MGM_CALLER_LOCKS))
#define xa_insert(...) MGM_TRACED(mgm_xa_insert(__VA_ARGS__, MGM_LOCKS_ITSELF))
#define __xa_insert(...) MGM_TRACED(mgm_xa_insert(__VA_ARGS__, MGM_CALLER_LOCKS))
#define xa_reserve(xa, index, flags) (xa_insert(xa, index, NULL, flags) == -ENOMEM ? -ENOMEM : 0)
#define xa_release(xa, index) ((void)xa_cmpxchg(xa, index, NULL, NULL, GFP_ATOMIC))
#define xa_alloc_cyclic(...) MGM_TRACED(mgm_xa_alloc(__VA_ARGS__, MGM_LOCKS_ITSELF))
#define xa_alloc(xa, index, entry, limit, flags) xa_alloc_cyclic(xa, index, entry, limit, NULL, flags)
#define __xa_alloc(xa, index, entry, limit, flags) MGM_TRACED(mgm_xa_alloc(xa, index, entry, limit, NULL, flags, MGM_CALLER_LOCKS))
#define xa_store_irq xa_store
#define xa_store_bh xa_store
#define xa_erase_irq xa_erase
#define xa_erase_bh xa_erase
#define xa_insert_irq xa_insert
#define xa_cmpxchg_irq xa_cmpxchg
#define xa_alloc_irq xa_alloc

#define DEFINE_IDA(name) struct ida name = { XARRAY_INIT(name, XA_FLAGS_ALLOC) }
#define ida_init(it) xa_init_flags(&(it)->xa, XA_FLAGS_ALLOC)
#define ida_destroy(it) xa_destroy(&(it)->xa)
#define ida_is_empty(it) xa_empty(&(it)->xa)
#define ida_alloc_range(it, least, most, flags) \
	MGM_TRACED(mgm_take_number(&(it)->xa, xa_mk_value(0), least, most, NULL, flags, MGM_LOCKS_ITSELF))
#define ida_alloc(it, flags) ida_alloc_range(it, 0, INT_MAX, flags)
#define ida_alloc_min(it, least, flags) ida_alloc_range(it, least, INT_MAX, flags)
#define ida_alloc_max(it, most, flags) ida_alloc_range(it, 0, most, flags)
#define ida_simple_get(it, least, end, flags) ida_alloc_range(it, least, (end) - 1, flags)
#define ida_free(it, number) ({ \
	int mgm_number = (number); \
	(void)MGM_WARN(mgm_number >= 0 && !xa_erase(&(it)->xa, mgm_number), "ida_free() of a number that is not allocated", 0); })
#define ida_simple_remove ida_free
#define ida_exists(it, number) (xa_load(&(it)->xa, number) != NULL)

#define DEFINE_IDR(name) struct idr name = { XARRAY_INIT(name, XA_FLAGS_ALLOC) }
#define idr_init_base(it, first) ((void)(*(it) = (struct idr){ XARRAY_INIT(it, XA_FLAGS_ALLOC), first }))
#define idr_init(it) idr_init_base(it, 0)
#define idr_destroy ida_destroy
#define idr_is_empty ida_is_empty
#define MGM_IDR_ALLOC(it, entry, least, end, next, flags) \
	MGM_TRACED(mgm_take_number(&(it)->xa, entry, max_t(int, least, (it)->base), max_t(int, end, 0) - 1, next, flags, MGM_CALLER_LOCKS))
#define idr_alloc(it, entry, least, end, flags) MGM_IDR_ALLOC(it, entry, least, end, NULL, flags)
#define idr_alloc_cyclic(it, entry, least, end, flags) MGM_IDR_ALLOC(it, entry, least, end, &(it)->next, flags)
#define idr_find(it, number) xa_load(&(it)->xa, number)
#define idr_remove(it, number) __xa_erase(&(it)->xa, number)
#define idr_preload(flags) (might_sleep_if(gfpflags_allow_blocking(flags)), preempt_disable())
#define idr_preload_end preempt_enable
#define idr_get_next(it, number) ({ \
	unsigned long mgm_from = *(number); \
	void *mgm_found = xa_find(&(it)->xa, &mgm_from, INT_MAX, XA_PRESENT); \
	*(number) = mgm_from; \
	mgm_found; })
#define idr_for_each_entry(it, entry, number) for ((number) = 0; ((entry) = idr_get_next(it, &(number))); (number)++)

#define RADIX_TREE(name, gfp) struct radix_tree_root name = { XARRAY_INIT(name, 0), gfp }
#define INIT_RADIX_TREE(it, gfp) ((void)(*(it) = (struct radix_tree_root){ XARRAY_INIT(it, 0), gfp }))
#define radix_tree_insert(it, index, entry) ({ \
	int mgm_error = __xa_insert(&(it)->xa, index, entry, (it)->flags); \
	mgm_error == -EBUSY ? -EEXIST : mgm_error; })
#define radix_tree_lookup idr_find
#define radix_tree_delete idr_remove
#define radix_tree_empty ida_is_empty

#endif
