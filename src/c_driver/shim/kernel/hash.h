/* Hash functions and CRCs, which give the kernel's values; hash tables; and repeatable randomness. */
#ifndef MGM_HASH_H
#define MGM_HASH_H

#include "bitops.h"
#include "list.h"
#include "rcu.h"

#define GOLDEN_RATIO_32 0x61c88647U
#define GOLDEN_RATIO_64 0x61c8864680b583ebULL
#define __hash_32(value) ((u32)(value) * GOLDEN_RATIO_32)
#define hash_32(value, bits) (__hash_32(value) >> (32 - (bits)))
#define hash_64(value, bits) ((u32)((u64)(value) * GOLDEN_RATIO_64 >> (64 - (bits))))
#define hash_long hash_64
#define hash_ptr(pointer, bits) hash_long((unsigned long)(pointer), bits)
#define hash_min(value, bits) (sizeof(value) <= 4 ? hash_32(value, bits) : hash_long(value, bits))

/* Bob Jenkins's lookup3, over bytes that are read as native words. */
u32 shim_lookup3(const void *key, size_t length, u32 seed);
#define jhash shim_lookup3
#define jhash2(words, count, seed) shim_lookup3(words, 4 * (count), seed)
u32 shim_lookup3_words(u32 a, u32 b, u32 c, int count, u32 seed);
#define jhash_1word(a, seed) shim_lookup3_words(a, 0, 0, 1, seed)
#define jhash_2words(a, b, seed) shim_lookup3_words(a, b, 0, 2, seed)
#define jhash_3words(a, b, c, seed) shim_lookup3_words(a, b, c, 3, seed)
#define jhash_size(bits) (1U << (bits))
#define jhash_mask(bits) (jhash_size(bits) - 1)
#define ipv6_addr_hash(address) ({ const u32 *shim_words = (const void *)(address); shim_words[0] ^ shim_words[1] ^ shim_words[2] ^ shim_words[3]; })

/* The first takes each byte's low bit first, and the second its high bit. Neither inverts. */
u32 shim_crc_reflected(u32 polynomial, u32 crc, const void *bytes, size_t length);
u32 shim_crc(int bits, u32 polynomial, u32 crc, const void *bytes, size_t length);
#define crc32_le(...) shim_crc_reflected(0xedb88320, __VA_ARGS__)
#define crc32 crc32_le
#define crc32c(...) shim_crc_reflected(0x82f63b78, __VA_ARGS__)
#define crc32_be(...) shim_crc(32, 0x04c11db7, __VA_ARGS__)
#define crc16(crc, ...) ((u16)shim_crc_reflected(0xa001, (u16)(crc), __VA_ARGS__))
#define crc_ccitt(crc, ...) ((u16)shim_crc_reflected(0x8408, (u16)(crc), __VA_ARGS__))
#define crc_itu_t(...) ((u16)shim_crc(16, 0x1021, __VA_ARGS__))
#define crc_t10dif(...) ((u16)shim_crc(16, 0x8bb7, 0, __VA_ARGS__))
#define ether_crc_le(length, bytes) crc32_le(~0, bytes, length)

/* The same numbers after each init. */
u32 get_random_u32(void);
void get_random_bytes(void *to, size_t length);
#define get_random_u8() ((u8)get_random_u32())
#define get_random_u16() ((u16)get_random_u32())
#define get_random_u64() ((u64)get_random_u32() << 32 | get_random_u32())
#define get_random_u32_below(limit) (get_random_u32() % (limit))
#define prandom_u32 get_random_u32

#define DECLARE_HASHTABLE(name, bits) struct hlist_head name[1 << (bits)]
#define DEFINE_HASHTABLE(name, bits) DECLARE_HASHTABLE(name, bits) = {}
#define HASH_SIZE ARRAY_SIZE
#define HASH_BITS(table) ilog2(HASH_SIZE(table))
#define SHIM_BUCKET(table, key) (&(table)[hash_min(key, HASH_BITS(table))])
#define SHIM_BUCKETS(table, at, item) for ((at) = 0, (item) = NULL; !(item) && (at) < HASH_SIZE(table); (at)++)
#define hash_init(table) ((void)memset(table, 0, sizeof(table)))
#define hash_empty(table) (!memchr_inv(table, 0, sizeof(table)))
#define hash_hashed(node) (!hlist_unhashed(node))
#define hash_add(table, node, key) hlist_add_head(node, SHIM_BUCKET(table, key))
#define hash_add_rcu(table, node, key) hlist_add_head_rcu(node, SHIM_BUCKET(table, key))
#define hash_del hlist_del_init
#define hash_del_rcu hlist_del_init_rcu
#define hash_for_each(table, at, item, field) SHIM_BUCKETS(table, at, item) hlist_for_each_entry(item, &(table)[at], field)
#define hash_for_each_safe(table, at, next, item, field) \
	SHIM_BUCKETS(table, at, item) hlist_for_each_entry_safe(item, next, &(table)[at], field)
#define hash_for_each_possible(table, item, field, key) hlist_for_each_entry(item, SHIM_BUCKET(table, key), field)
#define hash_for_each_possible_rcu(table, item, field, key, ...) hlist_for_each_entry_rcu(item, SHIM_BUCKET(table, key), field)
#define hash_for_each_possible_safe(table, item, next, field, key) \
	hlist_for_each_entry_safe(item, next, SHIM_BUCKET(table, key), field)

#endif
