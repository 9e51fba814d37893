/* Logging. As in a kernel, a debug print evaluates nothing unless its file defines DEBUG. */
#ifndef MGM_PRINTK_H
#define MGM_PRINTK_H

#include "compiler.h"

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
int shim_snprintf(char *text, size_t size, const char *format, ...);
int scnprintf(char *text, size_t size, const char *format, ...);
#define snprintf shim_snprintf
#define sprintf(text, ...) shim_snprintf(text, INT_MAX, __VA_ARGS__)
/* Its arguments are evaluated, and nobody reads the trace buffer. */
#define trace_printk(...) ((void)shim_snprintf(NULL, 0, __VA_ARGS__))
#define no_printk(...) ((void)(0 && printk(__VA_ARGS__)))

/* DEBUG may be defined after this header, so each use looks whether it still spells its own name. */
#define SHIM_IF_DEBUG(print) ((void)(sizeof __stringify(DEBUG) != sizeof "DEBUG" && ((print), 0)))
#define SHIM_ONCE(print) ({ static bool shim_is_done; if (!data_race(shim_is_done)) { data_race(shim_is_done = true); print; } })

/* A limit lets ten prints through in five seconds. */
struct ratelimit_state { int interval, burst, printed; unsigned long begin; };
bool shim_within_limit(struct ratelimit_state *limit);
#define DEFAULT_RATELIMIT_INTERVAL (5 * HZ)
#define DEFAULT_RATELIMIT_BURST 10
#define RATELIMIT_STATE_INIT(name, interval, burst) { interval, burst }
#define DEFINE_RATELIMIT_STATE(name, interval, burst) struct ratelimit_state name = { interval, burst }
#define ratelimit_state_init(limit, interval, burst) ((void)(*(limit) = (struct ratelimit_state){ interval, burst }))
#define __ratelimit shim_within_limit
#define printk_ratelimit() ({ static DEFINE_RATELIMIT_STATE(shim_limit, DEFAULT_RATELIMIT_INTERVAL, DEFAULT_RATELIMIT_BURST); __ratelimit(&shim_limit); })
#define net_ratelimit printk_ratelimit
#define SHIM_LIMITED(print) ((void)(printk_ratelimit() && ((print), 0)))
#define printk_ratelimited(...) SHIM_LIMITED(printk(__VA_ARGS__))
#define printk_once(...) SHIM_ONCE(printk(__VA_ARGS__))

#define pr_emerg printk
#define pr_alert printk
#define pr_crit printk
#define pr_err printk
#define pr_warn printk
#define pr_warning printk
#define pr_notice printk
#define pr_info printk
#define pr_crit_once printk_once
#define pr_crit_ratelimited printk_ratelimited
#define pr_err_once printk_once
#define pr_err_ratelimited printk_ratelimited
#define pr_warn_once printk_once
#define pr_warn_ratelimited printk_ratelimited
#define pr_notice_once printk_once
#define pr_notice_ratelimited printk_ratelimited
#define pr_info_once printk_once
#define pr_info_ratelimited printk_ratelimited
#define pr_debug(...) SHIM_IF_DEBUG(printk(__VA_ARGS__))
#define pr_devel pr_debug
#define pr_debug_once pr_debug
#define pr_debug_ratelimited pr_debug
#define pr_cont(...) printk(KERN_CONT __VA_ARGS__)

enum { DUMP_PREFIX_NONE, DUMP_PREFIX_ADDRESS, DUMP_PREFIX_OFFSET };
void print_hex_dump(const char *level, const char *prefix, int prefix_type, int row_size,
		    int group_size, const void *bytes, size_t length, bool ascii);
#define print_hex_dump_debug(...) SHIM_IF_DEBUG(print_hex_dump("", __VA_ARGS__))
#define print_hex_dump_bytes(prefix, type, bytes, length) \
	print_hex_dump_debug(prefix, type, 16, 1, bytes, length, true)

struct device { void *driver_data; struct shim_managed *shim_managed; };
struct pci_dev { struct device dev; unsigned short vendor, device; unsigned int devfn, irq; u8 revision; };
extern const char *shim_module;
#define dev_name(device) ((void)(device), "0000:04:00.0")
#define pci_name dev_name
#define dev_err(device, format, ...) printk("%s %s: " format, shim_module, dev_name(device), ##__VA_ARGS__)
#define dev_printk(level, ...) dev_err(__VA_ARGS__)
#define dev_emerg dev_err
#define dev_alert dev_err
#define dev_crit dev_err
#define dev_warn dev_err
#define dev_notice dev_err
#define dev_info dev_err
#define dev_err_once(...) SHIM_ONCE(dev_err(__VA_ARGS__))
#define dev_err_ratelimited(...) SHIM_LIMITED(dev_err(__VA_ARGS__))
#define dev_crit_once dev_err_once
#define dev_crit_ratelimited dev_err_ratelimited
#define dev_warn_once dev_err_once
#define dev_warn_ratelimited dev_err_ratelimited
#define dev_notice_once dev_err_once
#define dev_notice_ratelimited dev_err_ratelimited
#define dev_info_once dev_err_once
#define dev_info_ratelimited dev_err_ratelimited
#define dev_err_probe(device, error, ...) (dev_err(device, __VA_ARGS__), (error))
#define dev_dbg(...) SHIM_IF_DEBUG(dev_err(__VA_ARGS__))
#define dev_vdbg(device, ...) no_printk(__VA_ARGS__)
#define dev_dbg_once dev_dbg
#define dev_dbg_ratelimited dev_dbg

#endif
