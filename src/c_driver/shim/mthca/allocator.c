/*
 * Stands in when no mthca_allocator.c lies beside the driver. It gives the numbers that Linux's
 * gives: the lowest free one, with a generation count in whatever bits `mask` allows above it.
 */
#include "kernel/runtime.h"
#include "mthca_dev.h"

/* The lines here are ours, so a finding keeps the driver's. */
#undef SHIM_TRACED
#define SHIM_TRACED(call) (call)

int mthca_alloc_init(struct mthca_alloc *alloc, u32 count, u32 mask, u32 reserved)
{
	MGM_CALLED(0);
	if (!is_power_of_2(count))
		return -EINVAL;
	*alloc = (struct mthca_alloc){ .max = count, .mask = mask, .table = bitmap_zalloc(count, GFP_KERNEL) };
	spin_lock_init(&alloc->lock);
	if (alloc->table)
		bitmap_set(alloc->table, 0, reserved);
	return alloc->table ? 0 : -ENOMEM;
}

void mthca_alloc_cleanup(struct mthca_alloc *alloc)
{
	MGM_CALLED(0);
	bitmap_free(alloc->table);
}

static void next_generation(struct mthca_alloc *alloc)
{
	alloc->top += alloc->max;
	alloc->top &= alloc->mask;
}

u32 mthca_alloc(struct mthca_alloc *alloc)
{
	MGM_CALLED(0);
	guard(spinlock_irqsave)(&alloc->lock);
	u32 lowest = find_first_zero_bit(alloc->table, alloc->max);

	if (lowest == alloc->max) {
		next_generation(alloc);
		return -1;
	}
	__set_bit(lowest, alloc->table);
	return alloc->top | lowest;
}

void mthca_free(struct mthca_alloc *alloc, u32 number)
{
	MGM_CALLED(0);
	guard(spinlock_irqsave)(&alloc->lock);
	__clear_bit(number % alloc->max, alloc->table);
	next_generation(alloc);
}
