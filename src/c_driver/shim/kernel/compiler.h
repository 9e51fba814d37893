/* Annotations, and what the preprocessor and the compiler work out. */
#ifndef MGM_COMPILER_H
#define MGM_COMPILER_H

#include "types.h"

#define __KERNEL__ 1

#define __init
#define __initdata
#define __initconst
#define __exit
#define __devinit
#define __devexit
#define __iomem
#define __user
#define __rcu
#define __percpu
#define __force
#define __bitwise
#define __cold
#define __read_mostly
#define __ro_after_init
#define __must_check
#define __deprecated
#define __nonstring
#define __randomize_layout
#define __no_kcsan SHIM_UNWATCHED
#define __must_hold(lock)
#define __acquires(lock)
#define __releases(lock)
#define __cond_acquires(lock)
#define __acquire(lock) ((void)0)
#define __release(lock) ((void)0)
#define __counted_by(field)
#define __printf(format, first)
#define __maybe_unused __attribute__((__unused__))
#define __always_unused __attribute__((__unused__))
#define __used __attribute__((__used__))
#define __pure __attribute__((__pure__))
#define __weak __attribute__((__weak__))
#define __noreturn __attribute__((__noreturn__))
#define __packed __attribute__((__packed__))
#define __aligned(bytes) __attribute__((__aligned__(bytes)))
#define __cleanup(function) __attribute__((__cleanup__(function)))
#define noinline __attribute__((__noinline__))
#define noinline_for_stack noinline
#define fallthrough __attribute__((__fallthrough__))
#define uninitialized_var(name) name
#ifndef __always_inline
#define __always_inline inline
#endif
#ifndef __attribute_const__
#define __attribute_const__
#endif

#define L1_CACHE_BYTES 64
#define SMP_CACHE_BYTES L1_CACHE_BYTES
#define cache_line_size() L1_CACHE_BYTES
#define ____cacheline_aligned __aligned(L1_CACHE_BYTES)
#define ____cacheline_aligned_in_smp ____cacheline_aligned
#define __cacheline_aligned ____cacheline_aligned
#define __cacheline_aligned_in_smp ____cacheline_aligned
#define prefetch(address) ((void)(address))
#define prefetchw(address) ((void)(address))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define unreachable() __builtin_trap()
#define barrier() __asm__ volatile("" ::: "memory")
#define _RET_IP_ 0UL

/* Stands where a macro must take a semicolon and declare nothing. */
#define SHIM_NO_DECLARATION struct shim_nothing

#define SHIM_TEXT(...) #__VA_ARGS__
#define __stringify(...) SHIM_TEXT(__VA_ARGS__)
#define SHIM_JOIN(a, b) a##b
#define __PASTE(a, b) SHIM_JOIN(a, b)
#define __UNIQUE_ID(name) __PASTE(shim_##name, __COUNTER__)

/* An option that is on is defined as 1, which makes its probe two arguments and moves the 1 up. */
#define SHIM_PROBE_1 unused, 1
#define SHIM_SECOND(first, second, ...) second
#define SHIM_PICK(...) SHIM_SECOND(__VA_ARGS__, 0, unused)
#define IS_BUILTIN(option) SHIM_PICK(SHIM_JOIN(SHIM_PROBE_, option))
#define IS_MODULE(option) IS_BUILTIN(option##_MODULE)
#define IS_ENABLED(option) (IS_BUILTIN(option) || IS_BUILTIN(option##_MODULE))
#define IS_REACHABLE IS_ENABLED

/* The type of an expression's value, without const or volatile. */
#define SHIM_VALUE_TYPE(expression) typeof((void)0, expression)
#define __same_type(a, b) __builtin_types_compatible_p(typeof(a), typeof(b))
#define typecheck(type, value) (1 + BUILD_BUG_ON_ZERO(!__same_type(type, value)))

#define static_assert(condition, ...) _Static_assert(condition, #condition)
#define BUILD_BUG_ON(condition) ((void)sizeof(char[(condition) ? -1 : 1]))
#define BUILD_BUG_ON_MSG(condition, text) BUILD_BUG_ON(condition)
#define BUILD_BUG_ON_ZERO(condition) ((int)sizeof(char[(condition) ? -1 : 1]) - 1)
#define BUILD_BUG_ON_NOT_POWER_OF_2(number) BUILD_BUG_ON(__builtin_popcountll(number) != 1)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define sizeof_field(type, field) sizeof(((type *)0)->field)
#define FIELD_SIZEOF sizeof_field
#define offsetofend(type, field) (offsetof(type, field) + sizeof_field(type, field))
#define container_of(pointer, type, field) ((type *)((char *)(pointer) - offsetof(type, field)))
#define container_of_const container_of
#define struct_group(name, ...) union { struct { __VA_ARGS__ }; struct { __VA_ARGS__ } name; }
#define DECLARE_FLEX_ARRAY(type, name) type name[0]

#endif
