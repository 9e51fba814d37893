/* The integer types and their limits. */
#ifndef MGM_TYPES_H
#define MGM_TYPES_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8, __u8, u_char;
typedef uint16_t u16, __u16, __be16, __le16, __sum16, ushort, umode_t;
typedef uint32_t u32, __u32, __be32, __le32, __wsum, uint, gfp_t;
typedef unsigned long long u64, __u64, __be64, __le64, dma_addr_t, phys_addr_t, resource_size_t;
typedef int8_t s8, __s8;
typedef int16_t s16, __s16;
typedef int32_t s32, __s32, pid_t;
typedef long long s64, __s64;
typedef unsigned long ulong;
typedef long ssize_t;

/* The C library's are `long`, and the kernel's are `long long`. */
#define uint64_t u64
#define int64_t s64
#define loff_t s64

#define SHRT_MAX __SHRT_MAX__
#define USHRT_MAX 0xffff
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX (~0U)
#define LONG_MAX __LONG_MAX__
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX (~0UL)
#define LLONG_MAX __LONG_LONG_MAX__
#define ULLONG_MAX (~0ULL)
#define U8_MAX ((u8)-1)
#define U16_MAX ((u16)-1)
#define U32_MAX ((u32)-1)
#define U64_MAX ((u64)-1)
#define S8_MAX INT8_MAX
#define S16_MAX INT16_MAX
#define S32_MAX INT32_MAX
#define S32_MIN INT32_MIN
#define S64_MAX LLONG_MAX

#define BITS_PER_BYTE 8
#define BITS_PER_LONG (BITS_PER_BYTE * __SIZEOF_LONG__)
#define BITS_PER_LONG_LONG 64
#define __BITS_PER_LONG (8 * __SIZEOF_LONG__)
#define __BITS_PER_LONG_LONG 64
#define BITS_PER_TYPE(type) (BITS_PER_BYTE * sizeof(type))

#define SZ_16 16
#define SZ_32 32
#define SZ_64 64
#define SZ_128 128
#define SZ_256 256
#define SZ_512 512
#define SZ_1K 1024
#define SZ_2K 2048
#define SZ_4K 4096
#define SZ_8K 8192
#define SZ_16K 16384
#define SZ_32K 32768
#define SZ_64K 65536
#define SZ_1M 1048576

#endif
