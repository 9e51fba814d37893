/* The general kernel facilities that a table driver uses, in user space. */
#ifndef MGM_KERNEL_H
#define MGM_KERNEL_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define __KERNEL__ 1

typedef uint8_t u8, __u8;
typedef uint16_t u16, __u16, __be16, __le16;
typedef uint32_t u32, __u32, __be32, __le32;
typedef unsigned long long u64, __u64, __be64, __le64, dma_addr_t;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef long long s64;
typedef unsigned int gfp_t, uint;
typedef long ssize_t;

enum { MGM_ERRNO_LIMIT = 4095 };
#define EPERM 1
#define ENOENT 2
#define ESRCH 3
#define EINTR 4
#define EIO 5
#define ENXIO 6
#define E2BIG 7
#define EBADF 9
#define EAGAIN 11
#define ENOMEM 12
#define EACCES 13
#define EFAULT 14
#define EBUSY 16
#define EEXIST 17
#define ENODEV 19
#define EINVAL 22
#define ENFILE 23
#define ENOSPC 28
#define EMLINK 31
#define ERANGE 34
#define EDEADLK 35
#define ENOSYS 38
#define ELOOP 40
#define ENODATA 61
#define EPROTO 71
#define EBADMSG 74
#define EOVERFLOW 75
#define EOPNOTSUPP 95
#define EADDRNOTAVAIL 99
#define ENOBUFS 105
#define ETIMEDOUT 110
#define EALREADY 114
#define EUCLEAN 117
#define ERESTARTSYS 512
#define ENOTSUPP 524

#define ERR_PTR(error) ((void *)(long)(error))
#define ERR_CAST(pointer) ((void *)(pointer))
#define PTR_ERR(pointer) ((long)(pointer))
static inline bool IS_ERR(const void *p) { return (unsigned long)p >= -(unsigned long)MGM_ERRNO_LIMIT; }
static inline bool IS_ERR_OR_NULL(const void *p) { return !p || IS_ERR(p); }
static inline int PTR_ERR_OR_ZERO(const void *p) { return IS_ERR(p) ? (int)PTR_ERR(p) : 0; }

/* Annotations. */
#define __init
#define __exit
#define __devinit
#define __devexit
#define __iomem
#define __user
#define __force
#define __cold
#define __read_mostly
#define __must_check
#define __must_hold(lock)
#define __acquires(lock)
#define __releases(lock)
#define __printf(format, first)
#define __maybe_unused __attribute__((unused))
#define __always_unused __attribute__((unused))
#define __packed __attribute__((packed))
#define __aligned(bytes) __attribute__((aligned(bytes)))
#define noinline __attribute__((__noinline__))
#define fallthrough __attribute__((__fallthrough__))
#ifndef __always_inline
#define __always_inline inline
#endif
#define MGM_NO_DECLARATION struct mgm_nothing
#define EXPORT_SYMBOL(name) MGM_NO_DECLARATION
#define EXPORT_SYMBOL_GPL(name) MGM_NO_DECLARATION
#define MODULE_LICENSE(text) MGM_NO_DECLARATION
#define MODULE_PARM_DESC(name, text) MGM_NO_DECLARATION
#define module_param(...) MGM_NO_DECLARATION
#define module_param_named(...) MGM_NO_DECLARATION

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define READ_ONCE(place) (*(const volatile typeof(place) *)&(place))
#define WRITE_ONCE(place, value) (*(volatile typeof(place) *)&(place) = (value))
#define barrier() __asm__ volatile("" ::: "memory")
#define mb barrier
#define rmb barrier
#define wmb barrier
#define cpu_relax barrier
void mgm_may_sleep(void);
#define might_sleep() MGM_TRACED(mgm_may_sleep())
#define cond_resched might_sleep
#define msleep(time) ((void)(time), might_sleep())
#define usleep_range(least, most) ((void)(least), msleep(most))
#define mdelay(time) ((void)(time))
#define udelay mdelay
#define dump_stack() ((void)0)

/* No time passes, so that a run repeats. */
#define jiffies 0UL
#define HZ 250
#define current (&(struct { char comm[16]; int pid; }){ "mgm", 1 })
#define task_pid_nr(task) ((task)->pid)

#define INT_MAX __INT_MAX__
#define UINT_MAX (~0U)
#define U16_MAX UINT16_MAX
#define U32_MAX UINT32_MAX
#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define sizeof_field(type, field) sizeof(((type *)0)->field)
#define container_of(pointer, type, field) ((type *)((char *)(pointer) - offsetof(type, field)))
#define DIV_ROUND_UP(number, divisor) (((number) + (divisor) - 1) / (divisor))
#define ALIGN(number, to) (DIV_ROUND_UP(number, to) * (to))
#define min_t(type, a, b) ({ type mgm_a = (a), mgm_b = (b); mgm_b < mgm_a ? mgm_b : mgm_a; })
#define max_t(type, a, b) ({ type mgm_c = (a), mgm_d = (b); mgm_d > mgm_c ? mgm_d : mgm_c; })
#define min(a, b) min_t(typeof((a) + (b)), a, b)
#define max(a, b) max_t(typeof((a) + (b)), a, b)
#define clamp(value, low, high) min(max(value, low), high)
#define swap(a, b) ({ typeof(a) mgm_first = (a); (a) = (b); (b) = mgm_first; (void)0; })
#define static_assert(condition, ...) _Static_assert(condition, #condition)
#define BUILD_BUG_ON(condition) ((void)sizeof(char[(condition) ? -1 : 1]))

/* Notes the caller's place for the shim function that it is about to call. */
void mgm_at(const char *file, int line);
#define MGM_TRACED(call) (mgm_at(__FILE__, __LINE__), call)

/* Reports a broken rule at the noted place. It returns only if the driver may go on. */
__attribute__((cold)) void mgm_report(const char *rule, const char *format, ...);

#define MGM_BUG(what) ({ MGM_TRACED(mgm_report("driver-bug", "%s", what)); __builtin_trap(); })
#define BUG() MGM_BUG("BUG()")
#define BUG_ON(condition) ({ if (condition) MGM_BUG("BUG_ON(" #condition ")"); })
#define panic(...) MGM_BUG("panic()")
#define MGM_WARN(holds, what, also) ({ \
	bool mgm_holds = (holds); \
	if (mgm_holds) \
		(void)(also), MGM_TRACED(mgm_report("driver-warning", "%s", what)); \
	mgm_holds; })
#define WARN_ON(condition) MGM_WARN(condition, "WARN_ON(" #condition ")", 0)
#define WARN(condition, ...) MGM_WARN(condition, "WARN(" #condition ")", printk(__VA_ARGS__))
#define WARN_ON_ONCE WARN_ON
#define WARN_ONCE WARN

/* Memory. It comes poisoned unless it is asked for zeroed. */
#define PAGE_SHIFT 12
#define PAGE_SIZE (1UL << PAGE_SHIFT)
#define MGM_GFP_SLEEPS 2U
#define GFP_KERNEL MGM_GFP_SLEEPS
#define GFP_NOIO MGM_GFP_SLEEPS
#define GFP_ATOMIC 0U
#define GFP_NOWAIT 0U
#define __GFP_NOWARN 0U
#define __GFP_ZERO 1U
void *mgm_allocate(size_t count, size_t size, gfp_t flags);
void mgm_free(const void *memory);
#define kmalloc_array(count, size, flags) MGM_TRACED(mgm_allocate(count, size, flags))
#define kcalloc(count, size, flags) kmalloc_array(count, size, (flags) | __GFP_ZERO)
#define kmalloc(size, flags) kmalloc_array(1, size, flags)
#define kzalloc(size, flags) kcalloc(1, size, flags)
#define kmemdup(from, size, flags) ({ \
	void *mgm_copy = kmalloc(size, flags); \
	mgm_copy ? memcpy(mgm_copy, from, size) : NULL; })
#define kfree(memory) MGM_TRACED(mgm_free(memory))
#define vmalloc(size) kmalloc(size, GFP_KERNEL)
#define vzalloc(size) kzalloc(size, GFP_KERNEL)
#define kvmalloc kmalloc
#define kvzalloc kzalloc
#define kvcalloc kcalloc
#define kvmalloc_array kmalloc_array
#define vfree kfree
#define kvfree kfree
#define get_zeroed_page(flags) ((unsigned long)kzalloc(PAGE_SIZE, flags))
#define free_page(address) kfree((void *)(address))
#define clear_page(page) memset(page, 0, PAGE_SIZE)

/* `void *block __free(kfree) = ...` frees at the end of the scope. */
#define DEFINE_FREE(name, type, action) \
	static inline void mgm_free_##name(void *variable) { type _T = *(type *)variable; action; }
#define __free(name) __attribute__((cleanup(mgm_free_##name)))
#define no_free_ptr(pointer) ({ typeof(pointer) mgm_kept = (pointer); (pointer) = NULL; mgm_kept; })
#define return_ptr(pointer) return no_free_ptr(pointer)
DEFINE_FREE(kfree, void *, if (!IS_ERR_OR_NULL(_T)) kfree(_T))
DEFINE_FREE(kvfree, void *, if (!IS_ERR_OR_NULL(_T)) kfree(_T))

/* One thread runs at a time, so these are plain integers. */
typedef struct { int counter; } atomic_t;
#define ATOMIC_INIT(value) { value }
#define atomic_read(atom) ((atom)->counter)
#define atomic_set(atom, value) ((atom)->counter = (value))
#define atomic_add(value, atom) ((atom)->counter += (value))
#define atomic_sub(value, atom) ((atom)->counter -= (value))
#define atomic_inc(atom) (++(atom)->counter)
#define atomic_dec(atom) (--(atom)->counter)
#define atomic_inc_return atomic_inc
#define atomic_dec_return atomic_dec
#define atomic_dec_and_test(atom) (atomic_dec(atom) == 0)

#endif
