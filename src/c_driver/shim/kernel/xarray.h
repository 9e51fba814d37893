/* Maps from numbers to pointers: the XArray, and the IDA, IDR and radix tree that are built on it. */
#ifndef MGM_XARRAY_H
#define MGM_XARRAY_H

#include "locks.h"
#include "memory.h"

struct xarray {
	spinlock_t xa_lock;
	unsigned int flags;
	/* Sorted by index. It is allocated while there are any, so a map that is dropped with some leaks. */
	struct shim_item { unsigned long index; void *entry; } *items;
	size_t count, room;
};
struct xa_limit { u32 max, min; };
struct ida { struct xarray xa; };
struct idr { struct xarray xa; unsigned int base; u32 next; };
struct radix_tree_root { struct xarray xa; gfp_t flags; };

/* How a change takes the array's lock. In the last two, its caller holds that lock, or any. */
enum shim_locking { SHIM_LOCKS, SHIM_LOCKS_IRQ, SHIM_LOCKS_BH, SHIM_LOCKS_IRQSAVE, SHIM_HOLDS_XA_LOCK, SHIM_HOLDS_A_LOCK };
/* To store the first reserves an index, and to store the second frees it. */
#define XA_ZERO_ENTRY ((void *)0x406)
#define SHIM_XA_NOTHING ((void *)0x402)

void *shim_xa_load(struct xarray *xa, unsigned long index);
/* The first entry from `*index` up to `last`, or NULL. */
void *shim_xa_find(struct xarray *xa, unsigned long *index, unsigned long last);
/* Stores `entry`, if the old one is `*expected` or that is NULL. Gives the old one, or an error. */
void *shim_xa_store(struct xarray *xa, unsigned long index, void *const *expected, void *entry, gfp_t flags, int locking);
int shim_xa_insert(struct xarray *xa, unsigned long index, void *entry, gfp_t flags, int locking);
/* Takes the lowest free index, or with `next` the first from there on, going round. */
int shim_xa_alloc(struct xarray *xa, u32 *index, void *entry, struct xa_limit limit, u32 *next, gfp_t flags, int locking);
/* As that, for those that return the index, or -ENOSPC. */
int shim_take_number(struct xarray *xa, void *entry, u32 least, u32 most, u32 *next, gfp_t flags, int locking);
void shim_xa_destroy(struct xarray *xa);

enum { XA_FLAGS_LOCK_IRQ = SHIM_LOCKS_IRQ, XA_FLAGS_LOCK_BH = SHIM_LOCKS_BH, SHIM_XA_LOCKING = 3, XA_FLAGS_ALLOC = 4, XA_FLAGS_ALLOC1 = 12 };
#define XARRAY_INIT(name, options) { __SPIN_LOCK_UNLOCKED(name), options }
#define DEFINE_XARRAY_FLAGS(name, options) struct xarray name = XARRAY_INIT(name, options)
#define DEFINE_XARRAY(name) DEFINE_XARRAY_FLAGS(name, 0)
#define DEFINE_XARRAY_ALLOC(name) DEFINE_XARRAY_FLAGS(name, XA_FLAGS_ALLOC)
#define DEFINE_XARRAY_ALLOC1(name) DEFINE_XARRAY_FLAGS(name, XA_FLAGS_ALLOC1)
#define xa_init_flags(xa, options) ((void)(*(xa) = (struct xarray)XARRAY_INIT(xa, options)))
#define xa_init(xa) xa_init_flags(xa, 0)
#define xa_destroy(xa) SHIM_TRACED(shim_xa_destroy(xa))
#define xa_empty(xa) (!(xa)->count)
#define XA_LIMIT(least, most) ((struct xa_limit){ .max = (most), .min = (least) })
#define xa_limit_16b XA_LIMIT(0, U16_MAX)
#define xa_limit_31b XA_LIMIT(0, INT_MAX)
#define xa_limit_32b XA_LIMIT(0, U32_MAX)
#define XA_PRESENT 8

#define xa_mk_value(number) ((void *)((unsigned long)(number) * 2 + 1))
#define xa_to_value(entry) ((unsigned long)(entry) / 2)
#define xa_is_value(entry) ((unsigned long)(entry) % 2 == 1)
/* An error is no ERR_PTR, so IS_ERR() and PTR_ERR() mislead here, as they do in a kernel. */
#define SHIM_XA_ERROR(error) ((void *)(4L * (error) + 2))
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

#define xa_load(xa, index) SHIM_TRACED(shim_xa_load(xa, index))
#define xa_find(xa, index, last, mark) ((mark) != XA_PRESENT ? SHIM_UNMODELLED(void *, a mark in xa_find) : SHIM_TRACED(shim_xa_find(xa, index, last)))
#define xa_for_each_range(xa, index, entry, first, last) \
	for ((index) = (first); ((entry) = xa_find(xa, &(index), last, XA_PRESENT)); (index)++)
#define xa_for_each_start(xa, index, entry, first) xa_for_each_range(xa, index, entry, first, ULONG_MAX - 1)
#define xa_for_each(xa, index, entry) xa_for_each_start(xa, index, entry, 0)
#define SHIM_XA_STORE(locking, xa, index, ...) SHIM_TRACED(shim_xa_store(xa, index, NULL, __VA_ARGS__, locking))
#define SHIM_XA_ERASE(...) SHIM_XA_STORE(__VA_ARGS__, SHIM_XA_NOTHING, GFP_ATOMIC)
#define SHIM_XA_CMPXCHG(locking, xa, index, old, ...) SHIM_TRACED(shim_xa_store(xa, index, &(void *){ old }, __VA_ARGS__, locking))
#define SHIM_XA_INSERT(locking, ...) SHIM_TRACED(shim_xa_insert(__VA_ARGS__, locking))
#define SHIM_XA_ALLOC(locking, xa, index, entry, limit, flags) SHIM_TRACED(shim_xa_alloc(xa, index, entry, limit, NULL, flags, locking))
#define xa_store(...) SHIM_XA_STORE(SHIM_LOCKS, __VA_ARGS__)
#define xa_store_bh(...) SHIM_XA_STORE(SHIM_LOCKS_BH, __VA_ARGS__)
#define xa_store_irq(...) SHIM_XA_STORE(SHIM_LOCKS_IRQ, __VA_ARGS__)
#define __xa_store(...) SHIM_XA_STORE(SHIM_HOLDS_XA_LOCK, __VA_ARGS__)
#define xa_erase(...) SHIM_XA_ERASE(SHIM_LOCKS, __VA_ARGS__)
#define xa_erase_bh(...) SHIM_XA_ERASE(SHIM_LOCKS_BH, __VA_ARGS__)
#define xa_erase_irq(...) SHIM_XA_ERASE(SHIM_LOCKS_IRQ, __VA_ARGS__)
#define __xa_erase(...) SHIM_XA_ERASE(SHIM_HOLDS_XA_LOCK, __VA_ARGS__)
#define xa_cmpxchg(...) SHIM_XA_CMPXCHG(SHIM_LOCKS, __VA_ARGS__)
#define xa_cmpxchg_bh(...) SHIM_XA_CMPXCHG(SHIM_LOCKS_BH, __VA_ARGS__)
#define xa_cmpxchg_irq(...) SHIM_XA_CMPXCHG(SHIM_LOCKS_IRQ, __VA_ARGS__)
#define __xa_cmpxchg(...) SHIM_XA_CMPXCHG(SHIM_HOLDS_XA_LOCK, __VA_ARGS__)
#define xa_insert(...) SHIM_XA_INSERT(SHIM_LOCKS, __VA_ARGS__)
#define xa_insert_bh(...) SHIM_XA_INSERT(SHIM_LOCKS_BH, __VA_ARGS__)
#define xa_insert_irq(...) SHIM_XA_INSERT(SHIM_LOCKS_IRQ, __VA_ARGS__)
#define __xa_insert(...) SHIM_XA_INSERT(SHIM_HOLDS_XA_LOCK, __VA_ARGS__)
#define xa_alloc(...) SHIM_XA_ALLOC(SHIM_LOCKS, __VA_ARGS__)
#define xa_alloc_bh(...) SHIM_XA_ALLOC(SHIM_LOCKS_BH, __VA_ARGS__)
#define xa_alloc_irq(...) SHIM_XA_ALLOC(SHIM_LOCKS_IRQ, __VA_ARGS__)
#define __xa_alloc(...) SHIM_XA_ALLOC(SHIM_HOLDS_XA_LOCK, __VA_ARGS__)
#define xa_reserve(xa, index, flags) xa_err(xa_cmpxchg(xa, index, NULL, XA_ZERO_ENTRY, flags))
#define xa_release(xa, index) ((void)xa_cmpxchg(xa, index, XA_ZERO_ENTRY, NULL, GFP_ATOMIC))
#define __xa_alloc_cyclic(...) SHIM_TRACED(shim_xa_alloc(__VA_ARGS__, SHIM_HOLDS_XA_LOCK))
/* It gives 1 when it goes round in Linux 6.12, and 0 in Linux 7. */
#define xa_alloc_cyclic(...) min(SHIM_TRACED(shim_xa_alloc(__VA_ARGS__, SHIM_LOCKS)), LINUX_VERSION_CODE < KERNEL_VERSION(6, 16, 0))

#define DEFINE_IDA(name) struct ida name = { XARRAY_INIT(name, XA_FLAGS_ALLOC) }
#define ida_init(it) xa_init_flags(&(it)->xa, XA_FLAGS_ALLOC)
#define ida_destroy(it) xa_destroy(&(it)->xa)
#define ida_is_empty(it) xa_empty(&(it)->xa)
#define ida_alloc_range(it, least, most, flags) \
	SHIM_TRACED(shim_take_number(&(it)->xa, xa_mk_value(0), least, most, NULL, flags, SHIM_LOCKS_IRQSAVE))
#define ida_alloc(it, flags) ida_alloc_range(it, 0, INT_MAX, flags)
#define ida_alloc_min(it, least, flags) ida_alloc_range(it, least, INT_MAX, flags)
#define ida_alloc_max(it, most, flags) ida_alloc_range(it, 0, most, flags)
#define ida_simple_get(it, least, end, flags) ida_alloc_range(it, least, (end) - 1, flags)
#define ida_free(it, number) ({ \
	int shim_number = (number); \
	(void)SHIM_WARN(shim_number >= 0 && !SHIM_XA_ERASE(SHIM_LOCKS_IRQSAVE, &(it)->xa, shim_number), \
		       "ida_free() of a number that is not allocated", 0); })
#define ida_simple_remove ida_free
#define ida_exists(it, number) (xa_load(&(it)->xa, number) != NULL)

#define DEFINE_IDR(name) struct idr name = { XARRAY_INIT(name, XA_FLAGS_ALLOC) }
#define idr_init_base(it, first) ((void)(*(it) = (struct idr){ XARRAY_INIT(it, XA_FLAGS_ALLOC), first }))
#define idr_init(it) idr_init_base(it, 0)
#define idr_destroy ida_destroy
#define idr_is_empty ida_is_empty
#define SHIM_IDR_ALLOC(it, entry, least, end, next, flags) ({ \
	int shim_least = (least); \
	SHIM_WARN(shim_least < 0, "idr_alloc() from a negative number", 0) ? -EINVAL : \
	SHIM_TRACED(shim_take_number(&(it)->xa, entry, max_t(int, shim_least, (it)->base), max_t(int, end, 0) - 1, next, flags, SHIM_HOLDS_A_LOCK)); })
#define idr_alloc(it, entry, least, end, flags) SHIM_IDR_ALLOC(it, entry, least, end, NULL, flags)
#define idr_alloc_cyclic(it, entry, least, end, flags) SHIM_IDR_ALLOC(it, entry, least, end, &(it)->next, flags)
#define idr_find(it, number) xa_load(&(it)->xa, number)
#define idr_remove(it, number) SHIM_XA_ERASE(SHIM_HOLDS_A_LOCK, &(it)->xa, number)
#define idr_preload(flags) (might_sleep_if(gfpflags_allow_blocking(flags)), preempt_disable())
#define idr_preload_end preempt_enable
#define idr_get_next(it, number) ({ \
	unsigned long shim_from = *(number); \
	void *shim_found = xa_find(&(it)->xa, &shim_from, INT_MAX, XA_PRESENT); \
	*(number) = shim_from; \
	shim_found; })
#define idr_for_each_entry(it, entry, number) for ((number) = 0; ((entry) = idr_get_next(it, &(number))); (number)++)

#define RADIX_TREE(name, gfp) struct radix_tree_root name = { XARRAY_INIT(name, 0), gfp }
#define INIT_RADIX_TREE(it, gfp) ((void)(*(it) = (struct radix_tree_root){ XARRAY_INIT(it, 0), gfp }))
#define radix_tree_insert(it, index, entry) ({ \
	int shim_error = SHIM_XA_INSERT(SHIM_HOLDS_A_LOCK, &(it)->xa, index, entry, (it)->flags); \
	shim_error == -EBUSY ? -EEXIST : shim_error; })
#define radix_tree_lookup idr_find
#define radix_tree_delete idr_remove
#define radix_tree_empty ida_is_empty

#endif
