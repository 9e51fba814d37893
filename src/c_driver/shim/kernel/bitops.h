/* Bits, fields and bitmaps. */
#ifndef MGM_BITOPS_H
#define MGM_BITOPS_H

#include "atomic.h"
#include "bytes.h"
#include "memory.h"

#define BIT(bit) (1UL << (bit))
#define BIT_ULL(bit) (1ULL << (bit))
#define BIT_WORD(bit) ((bit) / BITS_PER_LONG)
#define BIT_MASK(bit) BIT((bit) % BITS_PER_LONG)
#define GENMASK(high, low) ((2UL << (high)) - BIT(low))
#define GENMASK_ULL(high, low) ((2ULL << (high)) - BIT_ULL(low))

#define FIELD_MAX(mask) ((mask) >> __builtin_ctzll(mask))
#define FIELD_FIT(mask, value) ((u64)(value) <= FIELD_MAX(mask))
#define FIELD_GET(mask, word) ((typeof(mask))(((word) & (mask)) >> __builtin_ctzll(mask)))
#define FIELD_PREP(mask, value) (((typeof(mask))(value) << __builtin_ctzll(mask)) & (mask))
#define FIELD_PREP_CONST FIELD_PREP
#define FIELD_MODIFY(mask, word, value) ((void)(*(word) = (*(word) & ~(mask)) | FIELD_PREP(mask, value)))
/* As in be32_get_bits(). */
#define SHIM_FIELD_FUNCTIONS(name, type, convert) \
	static inline type name##_get_bits(type word, type mask) { return FIELD_GET(mask, convert(word)); } \
	static inline type name##_encode_bits(type value, type mask) { return convert(FIELD_PREP(mask, value)); } \
	static inline type name##_replace_bits(type word, type value, type mask) \
	{ return (word & ~convert(mask)) | name##_encode_bits(value, mask); } \
	static inline void name##p_replace_bits(type *word, type value, type mask) \
	{ *word = name##_replace_bits(*word, value, mask); }
SHIM_FIELD_FUNCTIONS(u8, u8, )
SHIM_FIELD_FUNCTIONS(u16, u16, )
SHIM_FIELD_FUNCTIONS(u32, u32, )
SHIM_FIELD_FUNCTIONS(u64, u64, )
SHIM_FIELD_FUNCTIONS(be16, u16, cpu_to_be16)
SHIM_FIELD_FUNCTIONS(be32, u32, cpu_to_be32)
SHIM_FIELD_FUNCTIONS(be64, u64, cpu_to_be64)
SHIM_FIELD_FUNCTIONS(le32, u32, cpu_to_le32)

#define ffs(word) __builtin_ffs(word)
#define __ffs(word) ((unsigned long)__builtin_ctzl(word))
#define __ffs64 __ffs
#define ffz(word) __ffs(~(unsigned long)(word))
#define __fls(word) ((unsigned long)ilog2(word))
static inline int fls64(u64 word) { return shim_log2(word) + 1; }
static inline int fls(u32 word) { return fls64(word); }
#define fls_long fls64
static inline int get_count_order(unsigned int count) { return count ? order_base_2(count) : -1; }
#define hweight8(word) hweight64((u8)(word))
#define hweight16(word) hweight64((u16)(word))
#define hweight32(word) hweight64((u32)(word))
#define hweight64(word) ((unsigned int)__builtin_popcountll(word))
#define hweight_long hweight64
static inline u32 rol32(u32 word, unsigned int by) { return word << by % 32 | word >> -by % 32; }
static inline u64 rol64(u64 word, unsigned int by) { return word << by % 64 | word >> -by % 64; }
#define ror32(word, by) rol32(word, -(by))
#define ror64(word, by) rol64(word, -(by))

/* In place of an order, for the forms with two underscores, which are not atomic. */
enum { SHIM_PLAIN = -1 };
enum shim_bit_change { SHIM_CLEAR, SHIM_SET, SHIM_FLIP };

/* Both return what the bit was. */
bool shim_test_bit(long bit, const volatile unsigned long *map, int order);
bool shim_change_bit(long bit, volatile unsigned long *map, int change, int order);

#define SHIM_CHANGE_BIT(...) SHIM_TRACED(shim_change_bit(__VA_ARGS__))
#define test_bit(bit, map) SHIM_TRACED(shim_test_bit(bit, map, 0))
#define test_bit_acquire(bit, map) SHIM_TRACED(shim_test_bit(bit, map, SHIM_ACQUIRES))
#define set_bit(bit, map) ((void)SHIM_CHANGE_BIT(bit, map, SHIM_SET, 0))
#define clear_bit(bit, map) ((void)SHIM_CHANGE_BIT(bit, map, SHIM_CLEAR, 0))
#define change_bit(bit, map) ((void)SHIM_CHANGE_BIT(bit, map, SHIM_FLIP, 0))
#define assign_bit(bit, map, value) ((void)SHIM_CHANGE_BIT(bit, map, !!(value), 0))
#define clear_bit_unlock(bit, map) ((void)SHIM_CHANGE_BIT(bit, map, SHIM_CLEAR, SHIM_RELEASES))
#define test_and_set_bit(bit, map) SHIM_CHANGE_BIT(bit, map, SHIM_SET, SHIM_ORDERED)
#define test_and_set_bit_lock(bit, map) SHIM_CHANGE_BIT(bit, map, SHIM_SET, SHIM_ACQUIRES)
#define test_and_clear_bit(bit, map) SHIM_CHANGE_BIT(bit, map, SHIM_CLEAR, SHIM_ORDERED)
#define test_and_change_bit(bit, map) SHIM_CHANGE_BIT(bit, map, SHIM_FLIP, SHIM_ORDERED)
#define __test_and_set_bit(bit, map) SHIM_CHANGE_BIT(bit, map, SHIM_SET, SHIM_PLAIN)
#define __test_and_clear_bit(bit, map) SHIM_CHANGE_BIT(bit, map, SHIM_CLEAR, SHIM_PLAIN)
#define __set_bit(bit, map) ((void)__test_and_set_bit(bit, map))
#define __clear_bit(bit, map) ((void)__test_and_clear_bit(bit, map))
#define __change_bit(bit, map) ((void)SHIM_CHANGE_BIT(bit, map, SHIM_FLIP, SHIM_PLAIN))
#define __assign_bit(bit, map, value) ((void)SHIM_CHANGE_BIT(bit, map, !!(value), SHIM_PLAIN))

#define BITS_TO_LONGS(bits) DIV_ROUND_UP(bits, BITS_PER_LONG)
#define BITS_TO_BYTES(bits) DIV_ROUND_UP(bits, BITS_PER_BYTE)
#define DECLARE_BITMAP(name, bits) unsigned long name[BITS_TO_LONGS(bits)]
#define bitmap_size(bits) (BITS_TO_LONGS(bits) * sizeof(long))

/* These two give `size` if there is no such bit. */
unsigned long shim_find_bit(const unsigned long *map, unsigned long size, unsigned long from, bool value);
unsigned long shim_find_last_bit(const unsigned long *map, unsigned long size);
unsigned long shim_find_zero_area(const unsigned long *map, unsigned long size, unsigned long from,
				 unsigned int count, unsigned long align_mask);
unsigned int shim_count_bits(const unsigned long *map, unsigned int size);
void shim_put_bits(unsigned long *map, unsigned int from, unsigned int count, bool value);

#define find_next_bit(map, size, from) SHIM_TRACED(shim_find_bit(map, size, from, true))
#define find_next_zero_bit(map, size, from) SHIM_TRACED(shim_find_bit(map, size, from, false))
#define find_first_bit(map, size) find_next_bit(map, size, 0)
#define find_first_zero_bit(map, size) find_next_zero_bit(map, size, 0)
#define find_last_bit(map, size) SHIM_TRACED(shim_find_last_bit(map, size))
#define bitmap_find_next_zero_area(...) SHIM_TRACED(shim_find_zero_area(__VA_ARGS__))
#define for_each_set_bit_from(bit, map, size) for (; ((bit) = find_next_bit(map, size, bit)) < (size); (bit)++)
#define for_each_set_bit(bit, map, size) for ((bit) = 0; ((bit) = find_next_bit(map, size, bit)) < (size); (bit)++)
#define for_each_clear_bit(bit, map, size) for ((bit) = 0; ((bit) = find_next_zero_bit(map, size, bit)) < (size); (bit)++)

#define bitmap_set(map, from, count) SHIM_TRACED(shim_put_bits(map, from, count, true))
#define bitmap_clear(map, from, count) SHIM_TRACED(shim_put_bits(map, from, count, false))
#define bitmap_zero(map, bits) ((void)memset(map, 0, bitmap_size(bits)))
#define bitmap_fill(map, bits) ((void)memset(map, 0xff, bitmap_size(bits)))
#define bitmap_copy(to, from, bits) ((void)memcpy(to, from, bitmap_size(bits)))
#define bitmap_weight(map, bits) SHIM_TRACED(shim_count_bits(map, bits))
#define SHIM_LACKS_BIT(find, map, bits) ({ unsigned int shim_bits = (bits); find(map, shim_bits) == shim_bits; })
#define bitmap_empty(...) SHIM_LACKS_BIT(find_first_bit, __VA_ARGS__)
#define bitmap_full(...) SHIM_LACKS_BIT(find_first_zero_bit, __VA_ARGS__)
#define bitmap_alloc(bits, flags) ((unsigned long *)kmalloc(bitmap_size(bits), flags))
#define bitmap_zalloc(bits, flags) bitmap_alloc(bits, (flags) | __GFP_ZERO)
#define bitmap_free(map) kfree(map)
DEFINE_FREE(bitmap, unsigned long *, bitmap_free(_T))

#endif
