/* Arithmetic. */
#ifndef MGM_MATH_H
#define MGM_MATH_H

#include "compiler.h"

#define min_t(type, a, b) ({ type mgm_a = (a), mgm_b = (b); mgm_b < mgm_a ? mgm_b : mgm_a; })
#define max_t(type, a, b) ({ type mgm_c = (a), mgm_d = (b); mgm_d > mgm_c ? mgm_d : mgm_c; })
#define min(a, b) min_t(typeof((a) + (b)), a, b)
#define max(a, b) max_t(typeof((a) + (b)), a, b)
#define umin(a, b) min_t(u64, a, b)
#define umax(a, b) max_t(u64, a, b)
#define min3(a, b, c) min(min(a, b), c)
#define max3(a, b, c) max(max(a, b), c)
#define min_not_zero(a, b) ({ __auto_type mgm_e = (a); __auto_type mgm_f = (b); min(mgm_e ?: mgm_f, mgm_f ?: mgm_e); })
#define MIN(a, b) ((b) < (a) ? (b) : (a))
#define MAX(a, b) ((b) > (a) ? (b) : (a))
#define clamp(value, low, high) min(max(value, low), high)
#define clamp_t(type, value, low, high) min_t(type, max_t(type, value, low), high)
#define clamp_val(value, low, high) clamp_t(typeof(value), value, low, high)
#define in_range(value, start, length) ((u64)(value) - (u64)(start) < (u64)(length))
#define swap(a, b) ({ typeof(a) mgm_first = (a); (a) = (b); (b) = mgm_first; (void)0; })
#define abs(number) ({ long long mgm_signed = (number); (typeof(+(number)))(mgm_signed < 0 ? -mgm_signed : mgm_signed); })
#define abs_diff(a, b) (max(a, b) - min(a, b))

#define DIV_ROUND_UP(number, divisor) (((number) + (divisor) - 1) / (divisor))
#define DIV_ROUND_UP_ULL(number, divisor) DIV_ROUND_UP((u64)(number), divisor)
#define DIV_ROUND_CLOSEST(number, divisor) (((number) + ((number) < 0 ? -1 : 1) * ((divisor) / 2)) / (divisor))
#define roundup(number, to) (DIV_ROUND_UP(number, to) * (to))
#define rounddown(number, to) ((number) / (to) * (to))
/* These mask, so `to` must be a power of two. */
#define round_down(number, to) ((number) & -(typeof(number))(to))
#define round_up(number, to) round_down((number) + ((typeof(number))(to) - 1), to)
#define ALIGN round_up
#define ALIGN_DOWN round_down
#define PTR_ALIGN(pointer, to) ((typeof(pointer))ALIGN((unsigned long)(pointer), to))
#define IS_ALIGNED(number, to) (round_down(number, to) == (number))

#define upper_32_bits(number) ((u32)((u64)(number) >> 32))
#define lower_32_bits(number) ((u32)(number))
#define upper_16_bits(number) ((u16)((number) >> 16))
#define lower_16_bits(number) ((u16)(number))
#define div_u64(number, divisor) ((u64)(number) / (u32)(divisor))
#define div_s64(number, divisor) ((s64)(number) / (s32)(divisor))
#define div64_u64(number, divisor) ((u64)(number) / (u64)(divisor))
#define do_div(number, divisor) ({ u32 mgm_by = (divisor), mgm_rest = (number) % mgm_by; (number) /= mgm_by; mgm_rest; })
#define reciprocal_scale(value, range) upper_32_bits((u64)(u32)(value) * (u32)(range))
#define array_index_nospec(index, size) ({ __auto_type mgm_index = (index); (size_t)mgm_index < (size_t)(size) ? mgm_index : 0; })

/* They are constant for a constant, so that they can size an array. */
#define ilog2(number) (63 - __builtin_clzll((u64)(number) | 1))
#define order_base_2(number) ((number) > 1 ? ilog2((number) - 1) + 1 : 0)
#define roundup_pow_of_two(number) (1UL << order_base_2(number))
#define rounddown_pow_of_two(number) (1UL << ilog2(number))
#define is_power_of_2(number) (__builtin_popcountl(number) == 1)

#define check_add_overflow __builtin_add_overflow
#define check_sub_overflow __builtin_sub_overflow
#define check_mul_overflow __builtin_mul_overflow
#define check_shl_overflow(number, shift, result) ((shift) >= 64 || check_mul_overflow(number, 1ULL << (shift), result))
/* A size that overflows becomes one that no allocation grants. */
static inline size_t size_add(size_t a, size_t b) { return check_add_overflow(a, b, &a) ? SIZE_MAX : a; }
static inline size_t size_mul(size_t a, size_t b) { return check_mul_overflow(a, b, &a) ? SIZE_MAX : a; }
#define array_size size_mul
#define array3_size(a, b, c) size_mul(size_mul(a, b), c)
#define flex_array_size(pointer, field, count) size_mul(sizeof(*(pointer)->field), count)
#define struct_size(pointer, field, count) size_add(sizeof(*(pointer)), flex_array_size(pointer, field, count))

#endif
