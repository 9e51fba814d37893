/* Logging. Every level is on. */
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
int mgm_snprintf(char *text, size_t size, const char *format, ...);
int scnprintf(char *text, size_t size, const char *format, ...);
#define snprintf mgm_snprintf
#define sprintf(text, ...) mgm_snprintf(text, INT_MAX, __VA_ARGS__)
#define printk_ratelimit() 1
#define printk_ratelimited printk
#define printk_once printk
#define trace_printk(...) ((void)0)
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

#endif
