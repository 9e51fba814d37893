/* The kernel's allocator of numbers. It gives the lowest free one, and no table needs more than 2^16. */
#ifndef MGM_IDA_H
#define MGM_IDA_H

#include "mgm_bitops.h"

enum { MGM_IDA_NUMBERS = 1 << 16 };
struct ida { unsigned long *taken; };

static inline int ida_alloc_range(struct ida *ida, unsigned int least, unsigned int most, gfp_t flags)
{
	unsigned long end = min_t(unsigned long, most, MGM_IDA_NUMBERS - 1) + 1, number;

	if (!ida->taken && !(ida->taken = bitmap_zalloc(MGM_IDA_NUMBERS, flags)))
		return -ENOMEM;
	number = find_next_zero_bit(ida->taken, end, least);
	if (number == end)
		return -ENOSPC;
	set_bit(number, ida->taken);
	return number;
}

#define DEFINE_IDA(name) struct ida name
#define ida_init(ida) ((void)((ida)->taken = NULL))
#define ida_destroy(ida) (kfree((ida)->taken), ida_init(ida))
#define ida_alloc(ida, flags) ida_alloc_range(ida, 0, UINT_MAX, flags)
#define ida_alloc_min(ida, least, flags) ida_alloc_range(ida, least, UINT_MAX, flags)
#define ida_alloc_max(ida, most, flags) ida_alloc_range(ida, 0, most, flags)
#define ida_free(ida, number) ((void)WARN((unsigned int)(number) >= MGM_IDA_NUMBERS || !(ida)->taken || \
	!test_and_clear_bit(number, (ida)->taken), "ida_free of a number that is not allocated\n"))

#endif
