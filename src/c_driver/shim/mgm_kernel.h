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
#define might_sleep() ((void)0)
#define cond_resched() ((void)0)
#define msleep(time) ((void)(time))
#define mdelay msleep
#define udelay msleep
#define usleep_range(least, most) ((void)(least), (void)(most))
#define dump_stack() ((void)0)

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
int strcmp(const char *, const char *);

static inline void *memchr_inv(const void *start, int byte, size_t length)
{
	for (const u8 *at = start; length--; at++)
		if (*at != (u8)byte)
			return (void *)at;
	return NULL;
}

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

/* Logging. Every level is on. */
#define KERN_EMERG ""
#define KERN_ALERT ""
#define KERN_CRIT ""
#define KERN_ERR ""
#define KERN_WARNING ""
#define KERN_NOTICE ""
#define KERN_INFO ""
#define KERN_DEBUG ""
#define KERN_CONT "\001"
int printk(const char *format, ...);
int mgm_snprintf(char *text, size_t size, const char *format, ...);
int scnprintf(char *text, size_t size, const char *format, ...);
#define snprintf mgm_snprintf
#define sprintf(text, ...) mgm_snprintf(text, INT_MAX, __VA_ARGS__)
#define printk_ratelimit() 1
#define printk_ratelimited printk
#define printk_once printk
#define pr_emerg printk
#define pr_alert printk
#define pr_crit printk
#define pr_err printk
#define pr_warn printk
#define pr_warning printk
#define pr_notice printk
#define pr_info printk
#define pr_debug printk
#define pr_devel printk
#define pr_err_once printk
#define pr_warn_once printk
#define pr_info_once printk
#define pr_err_ratelimited printk
#define pr_warn_ratelimited printk
#define pr_info_ratelimited printk
#define pr_debug_ratelimited printk
#define pr_cont(...) printk(KERN_CONT __VA_ARGS__)

enum { DUMP_PREFIX_NONE, DUMP_PREFIX_ADDRESS, DUMP_PREFIX_OFFSET };
void print_hex_dump(const char *level, const char *prefix, int prefix_type, int row_size,
		    int group_size, const void *bytes, size_t length, bool ascii);
#define print_hex_dump_debug(...) print_hex_dump("", __VA_ARGS__)
#define print_hex_dump_bytes(prefix, type, bytes, length) \
	print_hex_dump("", prefix, type, 16, 1, bytes, length, true)

struct device { char unused; };
struct pci_dev { struct device dev; };
#define dev_name(device) ((void)(device), "0000:04:00.0")
#define pci_name dev_name
#define dev_err(device, format, ...) printk("ib_mthca %s: " format, dev_name(device), ##__VA_ARGS__)
#define dev_printk(level, ...) dev_err(__VA_ARGS__)
#define dev_emerg dev_err
#define dev_alert dev_err
#define dev_crit dev_err
#define dev_warn dev_err
#define dev_notice dev_err
#define dev_info dev_err
#define dev_dbg dev_err
#define dev_err_once dev_err
#define dev_warn_once dev_err
#define dev_info_once dev_err
#define dev_err_ratelimited dev_err
#define dev_warn_ratelimited dev_err
#define dev_info_ratelimited dev_err
#define dev_dbg_ratelimited dev_err

/* Memory. It comes poisoned unless it is asked for zeroed. */
#define PAGE_SHIFT 12
#define PAGE_SIZE (1UL << PAGE_SHIFT)
#define GFP_KERNEL 0U
#define GFP_ATOMIC 0U
#define GFP_NOIO 0U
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
#define vmalloc(size) kmalloc(size, 0)
#define vzalloc(size) kzalloc(size, 0)
#define kvmalloc kmalloc
#define kvzalloc kzalloc
#define kvcalloc kcalloc
#define kvmalloc_array kmalloc_array
#define vfree kfree
#define kvfree kfree
#define get_zeroed_page(flags) ((unsigned long)kzalloc(PAGE_SIZE, flags))
#define free_page(address) kfree((void *)(address))
#define clear_page(page) memset(page, 0, PAGE_SIZE)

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
