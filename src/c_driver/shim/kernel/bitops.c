/* See bitops.h. */
#include "runtime.h"

enum { WORD_SHIFT = ilog2(BITS_PER_LONG) };

bool shim_test_bit(long bit, const volatile unsigned long *map, int order)
{
	return SHIM_LOAD(map[bit >> WORD_SHIFT], order) & BIT_MASK((unsigned long)bit);
}

bool shim_change_bit(long bit, volatile unsigned long *map, int change, int order)
{
	volatile unsigned long *word = &map[bit >> WORD_SHIFT];
	unsigned long mask = BIT_MASK((unsigned long)bit);
	bool was;

	if (order == SHIM_PLAIN)
		shim_access(word, sizeof *word, true);
	else
		shim_before_atomic(word, sizeof *word, SHIM_READS | SHIM_WRITES | order);
	was = *word & mask;
	if (change == SHIM_FLIP || change != was)
		*word ^= mask;
	return was;
}

/* A search counts as a marked read: without a lock, it is right if test_and_set_bit() follows. */
static void before_search(const unsigned long *map, unsigned long size)
{
	shim_before_atomic(map, bitmap_size(size), SHIM_READS);
}

static unsigned long scan(const unsigned long *map, unsigned long size, unsigned long bit, bool value)
{
	for (; bit < size; bit += BITS_PER_LONG - bit % BITS_PER_LONG) {
		unsigned long rest = (value ? map[BIT_WORD(bit)] : ~map[BIT_WORD(bit)]) >> bit % BITS_PER_LONG;

		if (rest)
			return min(bit + __ffs(rest), size);
	}
	return size;
}

unsigned long shim_find_bit(const unsigned long *map, unsigned long size, unsigned long from, bool value)
{
	before_search(map, size);
	return scan(map, size, from, value);
}

unsigned long shim_find_last_bit(const unsigned long *map, unsigned long size)
{
	before_search(map, size);
	for (unsigned long bit = size; bit--;)
		if (map[BIT_WORD(bit)] & BIT_MASK(bit))
			return bit;
	return size;
}

unsigned long shim_find_zero_area(const unsigned long *map, unsigned long size, unsigned long from,
				 unsigned int count, unsigned long align_mask)
{
	before_search(map, size);
	for (from = ALIGN(from, align_mask + 1); from + count <= size; from += align_mask + 1)
		if (scan(map, from + count, from, true) == from + count)
			return from;
	return from + count;
}

unsigned int shim_count_bits(const unsigned long *map, unsigned int size)
{
	unsigned int count = 0;

	before_search(map, size);
	for (unsigned long bit = 0; (bit = scan(map, size, bit, true)) < size; bit++)
		count++;
	return count;
}

void shim_put_bits(unsigned long *map, unsigned int from, unsigned int count, bool value)
{
	while (count) {
		unsigned int low = from % BITS_PER_LONG, step = min(count, BITS_PER_LONG - low);
		unsigned long *word = &map[BIT_WORD(from)], mask = GENMASK(low + step - 1, low);

		shim_access(word, sizeof *word, true);
		*word = value ? *word | mask : *word & ~mask;
		from += step;
		count -= step;
	}
}
