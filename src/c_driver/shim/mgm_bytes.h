/* Byte order, and runs of bytes. */
#ifndef MGM_BYTES_H
#define MGM_BYTES_H

#include "mgm_kernel.h"

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define MGM_BIG(bits, value) __builtin_bswap##bits(value)
#define MGM_LITTLE(bits, value) ((u##bits)(value))
#else
#define MGM_BIG(bits, value) ((u##bits)(value))
#define MGM_LITTLE(bits, value) __builtin_bswap##bits(value)
#endif
#define cpu_to_be16(value) MGM_BIG(16, value)
#define cpu_to_be32(value) MGM_BIG(32, value)
#define cpu_to_be64(value) ((u64)MGM_BIG(64, value))
#define cpu_to_le16(value) MGM_LITTLE(16, value)
#define cpu_to_le32(value) MGM_LITTLE(32, value)
#define be16_to_cpu cpu_to_be16
#define be32_to_cpu cpu_to_be32
#define be64_to_cpu cpu_to_be64
#define le16_to_cpu cpu_to_le16
#define le32_to_cpu cpu_to_le32
#define be16_to_cpup(pointer) be16_to_cpu(*(const u16 *)(pointer))
#define be32_to_cpup(pointer) be32_to_cpu(*(const u32 *)(pointer))
#define be64_to_cpup(pointer) be64_to_cpu(*(const u64 *)(pointer))
#define htons cpu_to_be16
#define ntohs cpu_to_be16
#define htonl cpu_to_be32
#define ntohl cpu_to_be32
#define swab16 __builtin_bswap16
#define swab32 __builtin_bswap32

void *memcpy(void *, const void *, size_t);
void *memmove(void *, const void *, size_t);
void *memset(void *, int, size_t);
int memcmp(const void *, const void *, size_t);
size_t strlen(const char *);
size_t strnlen(const char *, size_t);
int strcmp(const char *, const char *);
int strncmp(const char *, const char *, size_t);
char *strcpy(char *, const char *);
char *strncpy(char *, const char *, size_t);

static inline void *memchr_inv(const void *start, int byte, size_t length)
{
	for (const u8 *at = start; length--; at++)
		if (*at != (u8)byte)
			return (void *)at;
	return NULL;
}

#define mem_is_zero(start, length) (!memchr_inv(start, 0, length))
#define memzero_explicit(start, length) ((void)memset(start, 0, length))

static inline ssize_t strscpy(char *to, const char *from, size_t size)
{
	size_t length = strnlen(from, size), kept = length < size ? length : size - 1;

	if (size)
		((char *)memcpy(to, from, kept))[kept] = 0;
	return length < size ? (ssize_t)length : -E2BIG;
}

#define MGM_LOAD(type, place) ({ type mgm_loaded; memcpy(&mgm_loaded, place, sizeof mgm_loaded); mgm_loaded; })
#define MGM_STORE(type, value, place) ((void)memcpy(place, &(type){ value }, sizeof(type)))
#define get_unaligned(place) MGM_LOAD(typeof((void)0, *(place)), place)
#define put_unaligned(value, place) MGM_STORE(typeof(*(place)), value, place)
#define get_unaligned_be16(place) be16_to_cpu(MGM_LOAD(u16, place))
#define get_unaligned_be32(place) be32_to_cpu(MGM_LOAD(u32, place))
#define get_unaligned_be64(place) be64_to_cpu(MGM_LOAD(u64, place))
#define put_unaligned_be16(value, place) MGM_STORE(u16, cpu_to_be16(value), place)
#define put_unaligned_be32(value, place) MGM_STORE(u32, cpu_to_be32(value), place)
#define put_unaligned_be64(value, place) MGM_STORE(u64, cpu_to_be64(value), place)

#endif
