/* Assertions, which become findings. */
#ifndef MGM_BUG_H
#define MGM_BUG_H

#include "printk.h"

/* Reports a broken rule at the noted place. It returns only if the driver may go on. */
__attribute__((cold)) void shim_report(const char *rule, const char *format, ...);

#define SHIM_BUG(what) ({ SHIM_TRACED(shim_report("driver-bug", "%s", what)); __builtin_trap(); })
#define BUG() SHIM_BUG("BUG()")
#define BUG_ON(condition) ({ if (condition) SHIM_BUG("BUG_ON(" #condition ")"); })
#define panic(...) SHIM_BUG("panic()")
/* For what compiles, but cannot be run as a kernel would run it. It stops the call. */
__attribute__((cold, noreturn)) void shim_unmodelled(const char *function);
#define SHIM_UNMODELLED(type, name) (SHIM_TRACED(shim_unmodelled(#name)), (type)0)

#define SHIM_WARN(condition, what, also) ({ \
	bool shim_warns = (condition); \
	if (shim_warns) \
		(void)(also), SHIM_TRACED(shim_report("driver-warning", "%s", what)); \
	shim_warns; })
#define WARN_ON(condition) SHIM_WARN(condition, "WARN_ON(" #condition ")", 0)
#define WARN(condition, ...) SHIM_WARN(condition, "WARN(" #condition ")", printk(__VA_ARGS__))
#define WARN_ON_ONCE WARN_ON
#define WARN_ONCE WARN
#define WARN_RATELIMIT WARN
#define dev_WARN(device, ...) WARN(true, __VA_ARGS__)
#define dev_WARN_ONCE(device, condition, ...) WARN(condition, __VA_ARGS__)
#define dump_stack() ((void)printk("Call Trace:\n"))

#endif
