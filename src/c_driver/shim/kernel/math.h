/* Arithmetic. */
#ifndef MGM_MATH_H
#define MGM_MATH_H

#include "compiler.h"

#define min_t(type, a, b) ({ type shim_a = (a), shim_b = (b); shim_b < shim_a ? shim_b : shim_a; })
#define max_t(type, a, b) ({ type shim_c = (a), shim_d = (b); shim_d > shim_c ? shim_d : shim_c; })
#define min(a, b) min_t(typeof((a) + (b)), a, b)
#define max(a, b) max_t(typeof((a) + (b)), a, b)
#define umin(a, b) min_t(u64, a, b)
#define umax(a, b) max_t(u64, a, b)
#define min3(a, b, c) min(min(a, b), c)
#define max3(a, b, c) max(max(a, b), c)
#define min_not_zero(a, b) ({ __auto_type shim_e = (a); __auto_type shim_f = (b); min(shim_e ?: shim_f, shim_f ?: shim_e); })
#define MIN(a, b) ((b) < (a) ? (b) : (a))
#define MAX(a, b) ((b) > (a) ? (b) : (a))
#define clamp(value, low, high) min(max(value, low), high)
#define clamp_t(type, value, low, high) min_t(type, max_t(type, value, low), high)
#define clamp_val(value, low, high) clamp_t(typeof(value), value, low, high)
#define in_range(value, start, length) \
	((sizeof(value) | sizeof(start) | sizeof(length)) < 8 ? (u32)((value) - (start)) < (u32)(length) : (u64)(value) - (u64)(start) < (u64)(length))
#define swap(a, b) ({ typeof(a) shim_first = (a); (a) = (b); (b) = shim_first; (void)0; })
/* An unsigned number is taken as the signed one of its width, so the difference of two can be given. */
#define SHIM_SIGNED(number) \
	typeof(_Generic(number, u8: (s8)0, u16: (s16)0, u32: 0, unsigned long: 0L, u64: 0LL, default: number))
#define abs(number) ({ SHIM_SIGNED(number) shim_signed = (number); shim_signed < 0 ? -shim_signed : shim_signed; })
#define abs_diff(a, b) ({ __auto_type shim_g = (a); __auto_type shim_h = (b); shim_g > shim_h ? shim_g - shim_h : shim_h - shim_g; })

#define DIV_ROUND_UP(number, divisor) (((number) + (divisor) - 1) / (divisor))
#define DIV_ROUND_UP_ULL(number, divisor) DIV_ROUND_UP((u64)(number), divisor)
#define DIV_ROUND_CLOSEST(number, divisor) ({ \
	__auto_type shim_number = (number); \
	__auto_type shim_divisor = (divisor); \
	((shim_number < 0) == (shim_divisor < 0) ? shim_number + shim_divisor / 2 : shim_number - shim_divisor / 2) / shim_divisor; })
#define roundup(number, to) ({ __auto_type shim_step = (to); DIV_ROUND_UP(number, shim_step) * shim_step; })
#define rounddown(number, to) ({ __auto_type shim_whole = (number); shim_whole - shim_whole % (to); })
/* These mask, so `to` must be a power of two. */
#define round_down(number, to) ((number) & -(typeof(number))(to))
#define round_up(number, to) round_down((number) + ((typeof(number))(to) - 1), to)
#define ALIGN round_up
#define ALIGN_DOWN round_down
#define PTR_ALIGN(pointer, to) ((typeof(pointer))ALIGN((unsigned long)(pointer), to))
#define IS_ALIGNED(number, to) (!((number) & ((typeof(number))(to) - 1)))

#define upper_32_bits(number) ((u32)((u64)(number) >> 32))
#define lower_32_bits(number) ((u32)(number))
#define upper_16_bits(number) ((u16)((number) >> 16))
#define lower_16_bits(number) ((u16)(number))
#define div_u64(number, divisor) ((u64)(number) / (u32)(divisor))
#define div_s64(number, divisor) ((s64)(number) / (s32)(divisor))
#define div64_u64(number, divisor) ((u64)(number) / (u64)(divisor))
#define do_div(number, divisor) ({ u32 shim_by = (divisor), shim_rest = (number) % shim_by; (number) /= shim_by; shim_rest; })
#define reciprocal_scale(value, range) upper_32_bits((u64)(u32)(value) * (u32)(range))
#define array_index_nospec(index, size) ({ __auto_type shim_index = (index); (size_t)shim_index < (size_t)(size) ? shim_index : 0; })

static inline int shim_log2(u64 number) { return number ? 63 - __builtin_clzll(number) : -1; }
static inline int shim_log2_up(u64 number) { return number > 1 ? shim_log2(number - 1) + 1 : 0; }
/* They are constant for a constant, so that they can size an array. */
#define ilog2(number) (__builtin_constant_p(number) ? 63 - __builtin_clzll((u64)(number) | 1) : shim_log2(number))
#define order_base_2(number) (__builtin_constant_p(number) ? ((number) > 1 ? ilog2((number) - 1) + 1 : 0) : shim_log2_up(number))
#define roundup_pow_of_two(number) (1UL << order_base_2(number))
#define rounddown_pow_of_two(number) (1UL << ilog2(number))
#define is_power_of_2(number) (__builtin_popcountl(number) == 1)

#define check_add_overflow __builtin_add_overflow
#define check_sub_overflow __builtin_sub_overflow
#define check_mul_overflow __builtin_mul_overflow
#define check_shl_overflow(number, shift, result) ({ \
	__auto_type shim_shifted = (number); \
	u64 shim_shift = (shift); \
	bool shim_is_wide = shim_shift >= BITS_PER_TYPE(*(result)); \
	check_mul_overflow(shim_shifted, 1ULL << (shim_is_wide ? 0 : shim_shift), result) || shim_is_wide || shim_shifted < 0; })
/* A size that overflows becomes one that no allocation grants. */
static inline size_t size_add(size_t a, size_t b) { return check_add_overflow(a, b, &a) ? SIZE_MAX : a; }
static inline size_t size_mul(size_t a, size_t b) { return check_mul_overflow(a, b, &a) ? SIZE_MAX : a; }
#define array_size size_mul
#define array3_size(a, b, c) size_mul(size_mul(a, b), c)
#define flex_array_size(pointer, field, count) size_mul(sizeof(*(pointer)->field), count)
#define struct_size(pointer, field, count) size_add(sizeof(*(pointer)), flex_array_size(pointer, field, count))
#define struct_size_t(type, field, count) struct_size((type *)NULL, field, count)

#endif
