/* The clock, delays and the running task. Time is virtual, so that a run repeats. */
#ifndef MGM_TIME_H
#define MGM_TIME_H

#include "bug.h"
#include "math.h"
#include "mgm_sync.h"

#ifdef CONFIG_HZ
#define HZ CONFIG_HZ
#else
#define HZ 250
#endif
#define MSEC_PER_SEC 1000L
#define USEC_PER_MSEC 1000L
#define NSEC_PER_USEC 1000L
#define USEC_PER_SEC 1000000L
#define NSEC_PER_MSEC 1000000L
#define NSEC_PER_SEC 1000000000L

/* As in a kernel, the low 32 bits wrap after five minutes. */
#define INITIAL_JIFFIES ((unsigned long)(u32)(-300 * HZ))
#define jiffies ((unsigned long)(INITIAL_JIFFIES + shim_microseconds() * HZ / USEC_PER_SEC))
#define get_jiffies_64() ((u64)jiffies)
#define MAX_SCHEDULE_TIMEOUT LONG_MAX
#define usecs_to_jiffies(time) ((unsigned long)DIV_ROUND_UP((u64)(time) * HZ, USEC_PER_SEC))
#define MAX_JIFFY_OFFSET ((LONG_MAX >> 1) - 1)
/* A negative time means for ever. */
#define SHIM_JIFFIES(time) ((int)(time) < 0 ? MAX_JIFFY_OFFSET : usecs_to_jiffies((u64)(u32)(time) * USEC_PER_MSEC))
static inline unsigned long shim_jiffies(unsigned int time) { return SHIM_JIFFIES(time); }
#define msecs_to_jiffies(time) (__builtin_constant_p(time) ? SHIM_JIFFIES(time) : shim_jiffies(time))
#define secs_to_jiffies(time) ((unsigned long)(time) * HZ)
#define SHIM_MICROSECONDS(ticks) (min_t(u64, ticks, U32_MAX) * USEC_PER_SEC / HZ)
#define jiffies_to_usecs(ticks) ((unsigned int)SHIM_MICROSECONDS(ticks))
#define jiffies_to_msecs(ticks) ((unsigned int)((u64)(ticks) * MSEC_PER_SEC / HZ))
#define time_before(a, b) ((long)((a) - (b)) < 0)
#define time_after(a, b) time_before(b, a)
#define time_before_eq(a, b) (!time_after(a, b))
#define time_after_eq(a, b) (!time_before(a, b))
#define time_in_range(time, first, last) (time_after_eq(time, first) && time_before_eq(time, last))
#define time_is_before_jiffies(time) time_before(time, jiffies)
#define time_is_after_jiffies(time) time_after(time, jiffies)
#define time_is_before_eq_jiffies(time) time_before_eq(time, jiffies)
#define time_is_after_eq_jiffies(time) time_after_eq(time, jiffies)

typedef s64 ktime_t, time64_t;
#define ktime_get_ns() ((u64)shim_microseconds() * NSEC_PER_USEC)
#define ktime_get() ((ktime_t)ktime_get_ns())
#define ktime_get_real ktime_get
#define ktime_get_boottime ktime_get
#define ktime_get_seconds() (ktime_get() / NSEC_PER_SEC)
#define ktime_get_real_seconds ktime_get_seconds
#define local_clock ktime_get_ns
#define ktime_add(a, b) ((ktime_t)((a) + (b)))
#define ktime_sub(a, b) ((ktime_t)((a) - (b)))
#define ktime_add_ns ktime_add
#define ktime_add_us(time, more) ktime_add(time, (s64)(more) * NSEC_PER_USEC)
#define ktime_add_ms(time, more) ktime_add(time, ms_to_ktime(more))
#define ns_to_ktime(time) ((ktime_t)(time))
#define ms_to_ktime(time) ((ktime_t)(time) * NSEC_PER_MSEC)
#define ktime_to_ns(time) ((s64)(time))
#define ktime_to_us(time) ((s64)(time) / NSEC_PER_USEC)
#define ktime_to_ms(time) ((s64)(time) / NSEC_PER_MSEC)
#define ktime_us_delta(later, earlier) ktime_to_us(ktime_sub(later, earlier))
#define ktime_ms_delta(later, earlier) ktime_to_ms(ktime_sub(later, earlier))
static inline int ktime_compare(ktime_t a, ktime_t b) { return (a > b) - (a < b); }
#define ktime_before(a, b) (ktime_compare(a, b) < 0)
#define ktime_after(a, b) (ktime_compare(a, b) > 0)

#define udelay(time) SHIM_TRACED(shim_delay(time, false))
#define ndelay(time) udelay(DIV_ROUND_UP(time, NSEC_PER_USEC))
#define mdelay(time) udelay((u64)(time) * USEC_PER_MSEC)
#define cpu_relax() udelay(1)
#define fsleep(time) SHIM_TRACED(shim_delay(time, true))
#define usleep_range(least, most) ((void)(most), fsleep(least))
#define msleep(time) fsleep((u64)(time) * USEC_PER_MSEC)
#define msleep_interruptible(time) ({ unsigned long shim_left = (time); signal_pending(current) ? shim_left : (msleep(shim_left), 0); })
#define ssleep(time) msleep((u64)(time) * MSEC_PER_SEC)
#define yield() fsleep(1)
#define cond_resched() ({ yield(); 0; })
#define need_resched() false
/* Gives the jiffies that are left. A task that has not set its state does not sleep. */
long shim_schedule(long ticks);
#define schedule_timeout(ticks) SHIM_TRACED(shim_schedule(ticks))
#define schedule() ((void)schedule_timeout(MAX_SCHEDULE_TIMEOUT))
#define schedule_timeout_interruptible(ticks) (set_current_state(TASK_INTERRUPTIBLE), schedule_timeout(ticks))
#define schedule_timeout_uninterruptible(ticks) (set_current_state(TASK_UNINTERRUPTIBLE), schedule_timeout(ticks))
#define schedule_timeout_killable schedule_timeout_interruptible

/* Gives 0 or -ETIMEDOUT. A timeout of 0 is none. The condition gets a last look after the deadline. */
#define SHIM_POLL(wait, read, value, condition, pause, timeout, pauses_first, ...) ({ \
	u64 shim_pause = (pause), shim_timeout = (timeout), shim_start = shim_microseconds(); \
	bool shim_is_late = false; \
	if (pauses_first) \
		wait(shim_pause); \
	while ((value) = read(__VA_ARGS__), !(condition) && !shim_is_late) { \
		shim_is_late = shim_timeout && shim_microseconds() - shim_start > shim_timeout; \
		wait(shim_pause); \
	} \
	(condition) ? 0 : -ETIMEDOUT; })
#define SHIM_SLEEP_IF_ANY(time) shim_delay(time, time)
#define read_poll_timeout(...) SHIM_TRACED(SHIM_POLL(SHIM_SLEEP_IF_ANY, __VA_ARGS__))
#define read_poll_timeout_atomic(...) SHIM_POLL(udelay, __VA_ARGS__)

#define TASK_COMM_LEN 16
enum { TASK_RUNNING, TASK_INTERRUPTIBLE, TASK_UNINTERRUPTIBLE, TASK_KILLABLE };
struct task_struct { char comm[TASK_COMM_LEN]; pid_t pid, tgid; int state; };
struct task_struct *shim_current(void);
#define current shim_current()
#define task_pid_nr(task) ((task)->pid)
void shim_set_state(int state);
#define set_current_state(state) shim_set_state(state)
#define __set_current_state set_current_state
#define signal_pending(task) ((void)(task), SHIM_TRACED(shim_wait_fails()))
#define fatal_signal_pending signal_pending

#endif
