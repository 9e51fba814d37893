/* Assertions, which become findings. */
#ifndef MGM_BUG_H
#define MGM_BUG_H

#include "printk.h"

/* Reports a broken rule at the noted place. It returns only if the driver may go on. */
__attribute__((cold)) void mgm_report(const char *rule, const char *format, ...);

#define MGM_BUG(what) ({ MGM_TRACED(mgm_report("driver-bug", "%s", what)); __builtin_trap(); })
#define BUG() MGM_BUG("BUG()")
#define BUG_ON(condition) ({ if (condition) MGM_BUG("BUG_ON(" #condition ")"); })
#define panic(...) MGM_BUG("panic()")
/* For what compiles, but cannot be run as a kernel would run it. It stops the call. */
__attribute__((cold, noreturn)) void mgm_unmodelled(const char *function);
#define MGM_UNMODELLED(type, name) (MGM_TRACED(mgm_unmodelled(#name)), (type)0)

#define MGM_WARN(condition, what, also) ({ \
	bool mgm_warns = (condition); \
	if (mgm_warns) \
		(void)(also), MGM_TRACED(mgm_report("driver-warning", "%s", what)); \
	mgm_warns; })
#define WARN_ON(condition) MGM_WARN(condition, "WARN_ON(" #condition ")", 0)
#define WARN(condition, ...) MGM_WARN(condition, "WARN(" #condition ")", printk(__VA_ARGS__))
#define WARN_ON_ONCE WARN_ON
#define WARN_ONCE WARN
#define WARN_RATELIMIT WARN
#define dev_WARN(device, ...) WARN(true, __VA_ARGS__)
#define dev_WARN_ONCE(device, condition, ...) WARN(condition, __VA_ARGS__)
#define dump_stack() ((void)printk("Call Trace:\n"))

#endif
