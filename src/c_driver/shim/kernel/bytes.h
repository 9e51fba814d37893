/* Byte order, runs of bytes, and strings. */
#ifndef MGM_BYTES_H
#define MGM_BYTES_H

#include "errors.h"
#include "math.h"

#define swab16(value) __builtin_bswap16(value)
#define swab32(value) __builtin_bswap32(value)
#define swab64(value) ((u64)__builtin_bswap64(value))
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define __LITTLE_ENDIAN_BITFIELD
#define SHIM_BIG(bits, value) swab##bits(value)
#define SHIM_LITTLE(bits, value) ((u##bits)(value))
#else
#define __BIG_ENDIAN_BITFIELD
#define SHIM_BIG(bits, value) ((u##bits)(value))
#define SHIM_LITTLE(bits, value) swab##bits(value)
#endif
#define cpu_to_be16(value) SHIM_BIG(16, value)
#define cpu_to_be32(value) SHIM_BIG(32, value)
#define cpu_to_be64(value) SHIM_BIG(64, value)
#define cpu_to_le16(value) SHIM_LITTLE(16, value)
#define cpu_to_le32(value) SHIM_LITTLE(32, value)
#define cpu_to_le64(value) SHIM_LITTLE(64, value)
#define be16_to_cpu cpu_to_be16
#define be32_to_cpu cpu_to_be32
#define be64_to_cpu cpu_to_be64
#define le16_to_cpu cpu_to_le16
#define le32_to_cpu cpu_to_le32
#define le64_to_cpu cpu_to_le64
#define __cpu_to_be32 cpu_to_be32
#define __be32_to_cpu cpu_to_be32
#define __constant_cpu_to_be32 cpu_to_be32
#define htons cpu_to_be16
#define ntohs cpu_to_be16
#define htonl cpu_to_be32
#define ntohl cpu_to_be32
#define be16_to_cpup(pointer) be16_to_cpu(*(const u16 *)(pointer))
#define be32_to_cpup(pointer) be32_to_cpu(*(const u32 *)(pointer))
#define be64_to_cpup(pointer) be64_to_cpu(*(const u64 *)(pointer))
#define be32_to_cpus(pointer) ({ u32 *shim_word = (pointer); (void)(*shim_word = be32_to_cpu(*shim_word)); })
#define cpu_to_be32s be32_to_cpus
#define be32_add_cpu(pointer, value) ({ u32 *shim_word = (pointer); (void)(*shim_word = cpu_to_be32(be32_to_cpu(*shim_word) + (value))); })

#define SHIM_UNALIGNED(type, place) (((struct __packed { type value; } *)(place))->value)
#define get_unaligned(place) SHIM_UNALIGNED(typeof(*(place)), place)
#define put_unaligned(value, place) ((void)(get_unaligned(place) = (value)))
#define __get_unaligned_cpu32(place) SHIM_UNALIGNED(u32, place)
#define get_unaligned_be16(place) be16_to_cpu(SHIM_UNALIGNED(u16, place))
#define get_unaligned_be32(place) be32_to_cpu(SHIM_UNALIGNED(u32, place))
#define get_unaligned_be64(place) be64_to_cpu(SHIM_UNALIGNED(u64, place))
#define get_unaligned_le16(place) le16_to_cpu(SHIM_UNALIGNED(u16, place))
#define get_unaligned_le32(place) le32_to_cpu(SHIM_UNALIGNED(u32, place))
#define get_unaligned_le64(place) le64_to_cpu(SHIM_UNALIGNED(u64, place))
#define put_unaligned_be16(value, place) put_unaligned(cpu_to_be16(value), (u16 *)(place))
#define put_unaligned_be32(value, place) put_unaligned(cpu_to_be32(value), (u32 *)(place))
#define put_unaligned_be64(value, place) put_unaligned(cpu_to_be64(value), (u64 *)(place))
#define put_unaligned_le16(value, place) put_unaligned(cpu_to_le16(value), (u16 *)(place))
#define put_unaligned_le32(value, place) put_unaligned(cpu_to_le32(value), (u32 *)(place))
#define put_unaligned_le64(value, place) put_unaligned(cpu_to_le64(value), (u64 *)(place))
static inline u32 get_unaligned_be24(const void *place) { return get_unaligned_be16(place) << 8 | ((const u8 *)place)[2]; }

/* The C library's functions, behind a word to the race detector. Their addresses can still be taken. */
void *memcpy(void *, const void *, size_t), *shim_memcpy(void *, const void *, size_t);
void *memmove(void *, const void *, size_t), *shim_memmove(void *, const void *, size_t);
void *memset(void *, int, size_t), *shim_memset(void *, int, size_t);
int memcmp(const void *, const void *, size_t), shim_memcmp(const void *, const void *, size_t);
void *shim_memchr_inv(const void *start, int byte, size_t length);
void shim_memset32(u32 *words, u32 value, size_t count);
ssize_t shim_strscpy(char *to, const char *from, size_t size);

/* As FORTIFY_SOURCE does. A compound literal's commas make more arguments, and go unchecked. */
size_t shim_within(size_t length, size_t first_size, size_t second_size);
#define SHIM_BOUNDED(a, b, length) a, b, shim_within(length, __builtin_object_size(a, 0), __builtin_object_size(b, 0))
#define SHIM_BOUNDED_NOT(...) __VA_ARGS__
#define SHIM_BOUND(a, b, length, ...) SHIM_BOUNDED ## __VA_OPT__(_NOT)(a, b, length __VA_OPT__(,) __VA_ARGS__)

#define memcpy(...) SHIM_TRACED(shim_memcpy(SHIM_BOUND(__VA_ARGS__)))
#define memmove(...) SHIM_TRACED(shim_memmove(__VA_ARGS__))
#define memset(...) SHIM_TRACED(shim_memset(__VA_ARGS__))
#define memcmp(...) SHIM_TRACED(shim_memcmp(SHIM_BOUND(__VA_ARGS__)))
#define memchr_inv(...) SHIM_TRACED(shim_memchr_inv(__VA_ARGS__))
#define memset32(...) SHIM_TRACED(shim_memset32(__VA_ARGS__))
#define unsafe_memcpy(to, from, length, why) memcpy(to, from, length)
#define mem_is_zero(start, length) (!memchr_inv(start, 0, length))
#define memzero_explicit(start, length) ((void)memset(start, 0, length))
#define SHIM_SET_FROM(object, byte, offset) ((void)memset((u8 *)(object) + (offset), byte, sizeof(*(object)) - (offset)))
#define memset_startat(object, byte, field) SHIM_SET_FROM(object, byte, offsetof(typeof(*(object)), field))
#define memset_after(object, byte, field) SHIM_SET_FROM(object, byte, offsetofend(typeof(*(object)), field))
/* The size may be left out since Linux 6.9. */
#define strscpy(to, from, ...) SHIM_TRACED(shim_strscpy(to, from, SHIM_SECOND(unused, ##__VA_ARGS__, sizeof(to), unused)))

void *memchr(const void *, int, size_t);
size_t strlen(const char *);
size_t strnlen(const char *, size_t);
int strcmp(const char *, const char *);
int strncmp(const char *, const char *, size_t);
int strcasecmp(const char *, const char *);
int strncasecmp(const char *, const char *, size_t);
char *strcpy(char *, const char *);
char *strncpy(char *, const char *, size_t);
char *strcat(char *, const char *);
char *strchr(const char *, int);
char *strrchr(const char *, int);
char *strstr(const char *, const char *);
char *strsep(char **, const char *);
size_t strspn(const char *, const char *);
size_t strcspn(const char *, const char *);

#define str_yes_no(condition) ((condition) ? "yes" : "no")
#define str_on_off(condition) ((condition) ? "on" : "off")
#define str_true_false(condition) ((condition) ? "true" : "false")
#define str_read_write(condition) ((condition) ? "read" : "write")
#define str_write_read(condition) str_read_write(!(condition))
#define str_enable_disable(condition) ((condition) ? "enable" : "disable")
#define str_enabled_disabled(condition) ((condition) ? "enabled" : "disabled")
#define str_plural(count) ((count) == 1 ? "" : "s")

#endif
