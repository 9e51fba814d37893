/*
 * The kernel's API, in user space. It is included in front of each of a driver's files. Its own names
 * start with `shim_`, since `mgm_` is a natural prefix for a driver's.
 */
#ifndef MGM_KERNEL_H
#define MGM_KERNEL_H

/* Notes the caller's place in the source, for a finding about what it does next. */
void shim_at(const char *file, int line);

/* The shim's own code notes no place, so that the driver's line stays. */
#define SHIM_TRACED(call) (call)

#include <stdint.h>

/* A driver is compiled without optimisation, and our small functions should still cost no call. */
#define inline inline __attribute__((__always_inline__))

#include "atomic.h"
#include "bitops.h"
#include "bug.h"
#include "bytes.h"
#include "cleanup.h"
#include "devices.h"
#include "files.h"
#include "hash.h"
#include "list.h"
#include "locks.h"
#include "managed.h"
#include "memory.h"
#include "module.h"
#include "ordering.h"
#include "percpu.h"
#include "printk.h"
#include "rcu.h"
#include "time.h"
#include "verbs.h"
#include "wait.h"
#include "work.h"
#include "xarray.h"

#undef inline

#ifndef SHIM_UNTRACED
#undef SHIM_TRACED
#define SHIM_TRACED(call) (shim_at(__FILE__, __LINE__), call)
#endif

#endif
