/* Bits, fields and bitmaps. */
#ifndef MGM_BITOPS_H
#define MGM_BITOPS_H

#include "mgm_bytes.h"

#define BITS_PER_LONG (8 * __SIZEOF_LONG__)
#define BITS_TO_LONGS(bits) DIV_ROUND_UP(bits, BITS_PER_LONG)
#define DECLARE_BITMAP(name, bits) unsigned long name[BITS_TO_LONGS(bits)]
#define BIT(bit) (1UL << (bit))
#define BIT_ULL(bit) (1ULL << (bit))
#define GENMASK(high, low) ((2UL << (high)) - BIT(low))
#define GENMASK_ULL(high, low) ((2ULL << (high)) - BIT_ULL(low))
#define FIELD_GET(mask, word) (((word) & (mask)) >> __builtin_ctzll(mask))
#define FIELD_PREP(mask, value) (((typeof(mask))(value) << __builtin_ctzll(mask)) & (mask))
#define u32_get_bits(word, mask) FIELD_GET(mask, word)
#define u32_encode_bits(value, mask) ((u32)FIELD_PREP(mask, value))
#define be32_get_bits(word, mask) u32_get_bits(be32_to_cpu(word), mask)
#define be32_encode_bits(value, mask) cpu_to_be32(u32_encode_bits(value, mask))
#define be32_replace_bits(word, value, mask) (((word) & ~cpu_to_be32(mask)) | be32_encode_bits(value, mask))
#define be32p_replace_bits(place, value, mask) ((void)(*(place) = be32_replace_bits(*(place), value, mask)))

#define ffs __builtin_ffs
#define __ffs __builtin_ctzl
#define ffz(word) __ffs(~(word))
#define hweight32 __builtin_popcount
#define ilog2(number) (63 - __builtin_clzll(number))
static inline int fls(u32 word) { return word ? ilog2(word) + 1 : 0; }
static inline bool is_power_of_2(u64 number) { return __builtin_popcountll(number) == 1; }
static inline u64 roundup_pow_of_two(u64 number) { return number > 1 ? 2ULL << ilog2(number - 1) : 1; }
static inline int get_order(unsigned long size) { return fls((size - 1) >> PAGE_SHIFT); }

static inline bool test_bit(unsigned long bit, const unsigned long *map)
{
	return map[bit / BITS_PER_LONG] & BIT(bit % BITS_PER_LONG);
}

/* Returns what the bit was. */
static inline bool mgm_put_bit(unsigned long bit, unsigned long *map, bool value)
{
	bool was = test_bit(bit, map);

	if (was != value)
		map[bit / BITS_PER_LONG] ^= BIT(bit % BITS_PER_LONG);
	return was;
}

#define test_and_set_bit(bit, map) mgm_put_bit(bit, map, true)
#define test_and_clear_bit(bit, map) mgm_put_bit(bit, map, false)
#define set_bit test_and_set_bit
#define clear_bit test_and_clear_bit
#define __set_bit set_bit
#define __clear_bit clear_bit
#define __test_and_set_bit set_bit
#define __test_and_clear_bit clear_bit

/* The first bit from `bit` on that differs from `skipped`, a word of equal bits; or `size`. */
static inline unsigned long mgm_scan(const unsigned long *map, unsigned long size,
				     unsigned long bit, unsigned long skipped)
{
	for (; bit < size; bit += BITS_PER_LONG - bit % BITS_PER_LONG) {
		unsigned long rest = (map[bit / BITS_PER_LONG] ^ skipped) >> bit % BITS_PER_LONG;

		if (rest)
			return min(bit + __ffs(rest), size);
	}
	return size;
}

#define find_next_bit(map, size, from) mgm_scan(map, size, from, 0)
#define find_next_zero_bit(map, size, from) mgm_scan(map, size, from, ~0UL)
#define find_first_bit(map, size) find_next_bit(map, size, 0)
#define find_first_zero_bit(map, size) find_next_zero_bit(map, size, 0)
#define for_each_set_bit(bit, map, size) \
	for ((bit) = 0; ((bit) = find_next_bit(map, size, bit)) < (size); (bit)++)

static inline void mgm_put_bits(unsigned long *map, unsigned int bit, unsigned int count, bool value)
{
	while (count) {
		unsigned int step = bit % BITS_PER_LONG || count < BITS_PER_LONG ? 1 : BITS_PER_LONG;

		if (step == 1)
			mgm_put_bit(bit, map, value);
		else
			map[bit / BITS_PER_LONG] = value ? ~0UL : 0;
		bit += step;
		count -= step;
	}
}

#define bitmap_set(map, from, count) mgm_put_bits(map, from, count, true)
#define bitmap_clear(map, from, count) mgm_put_bits(map, from, count, false)
#define bitmap_zero(map, bits) memset(map, 0, BITS_TO_LONGS(bits) * sizeof(long))
#define bitmap_fill(map, bits) bitmap_set(map, 0, bits)
#define bitmap_empty(map, bits) (find_first_bit(map, bits) == (bits))
#define bitmap_full(map, bits) (find_first_zero_bit(map, bits) == (bits))
#define bitmap_alloc(bits, flags) \
	((unsigned long *)kmalloc_array(BITS_TO_LONGS(bits), sizeof(long), flags))
#define bitmap_zalloc(bits, flags) bitmap_alloc(bits, (flags) | __GFP_ZERO)
#define bitmap_free kfree
DEFINE_FREE(bitmap, void *, kfree(_T))

#endif
