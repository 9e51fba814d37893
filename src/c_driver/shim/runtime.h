/* What the shim's own files share. Every static variable is reset before each init. */
#ifndef MGM_RUNTIME_H
#define MGM_RUNTIME_H

#include "mgm_driver.h"

struct mgm_place { const char *file; int line; };

/* Both are defined in printk.c. */
extern const struct mgm_bus *mgm_host;
extern struct mgm_place mgm_place;
#define MGM_PLACE mgm_place.file, mgm_place.line

/* Defined in locks.c. */
extern unsigned int mgm_spinlocks_held;

static inline void mgm_check_sleep(void)
{
	if (mgm_spinlocks_held)
		mgm_report("lock-misuse", "a spinlock is held over something that sleeps");
}

/* Whatever the driver has on its stack lies below `frame`. */
void mgm_locks_before_call(const void *frame);
void mgm_locks_before_access(u32 bucket, u32 index, bool writes);
void mgm_locks_after_call(void);

#endif
