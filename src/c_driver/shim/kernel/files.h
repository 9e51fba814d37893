/* debugfs, sysfs and seq_file. Nobody reads their files here, so coverage lists a `show` as never run. */
#ifndef MGM_FILES_H
#define MGM_FILES_H

#include "memory.h"
#include "printk.h"

#define S_IRUSR 0400
#define S_IWUSR 0200
#define S_IRUGO 0444
#define SEQ_START_TOKEN ((void *)1)

struct dentry { char unused; };
struct inode { void *i_private; };
struct file { void *private_data; };
struct seq_file { void *private; };
struct file_operations {
	struct module *owner;
	int (*open)(struct inode *, struct file *), (*release)(struct inode *, struct file *);
	ssize_t (*read)(struct file *, char *, size_t, loff_t *);
	ssize_t (*write)(struct file *, const char *, size_t, loff_t *);
	loff_t (*llseek)(struct file *, loff_t, int);
};
struct seq_operations {
	void *(*start)(struct seq_file *, loff_t *), *(*next)(struct seq_file *, void *, loff_t *);
	void (*stop)(struct seq_file *, void *);
	int (*show)(struct seq_file *, void *);
};
struct attribute { const char *name; umode_t mode; };
struct attribute_group { const char *name; struct attribute **attrs; };
struct device_attribute {
	struct attribute attr;
	ssize_t (*show)(struct device *, struct device_attribute *, char *);
	ssize_t (*store)(struct device *, struct device_attribute *, const char *, size_t);
};

/* Takes any arguments, and gives an entry that is no error. */
struct dentry *shim_make_file(const void *first, ...);
int shim_open_file(struct inode *inode, struct file *file);
ssize_t seq_read(struct file *file, char *to, size_t size, loff_t *position);
loff_t seq_lseek(struct file *file, loff_t offset, int from);

#define debugfs_create_dir shim_make_file
#define debugfs_create_file shim_make_file
#define debugfs_create_file_unsafe shim_make_file
#define debugfs_create_bool shim_make_file
#define debugfs_create_u8 shim_make_file
#define debugfs_create_u16 shim_make_file
#define debugfs_create_u32 shim_make_file
#define debugfs_create_u64 shim_make_file
#define debugfs_create_x32 shim_make_file
#define debugfs_create_x64 shim_make_file
#define debugfs_create_ulong shim_make_file
#define debugfs_create_size_t shim_make_file
#define debugfs_create_atomic_t shim_make_file
#define debugfs_create_devm_seqfile shim_make_file
#define debugfs_lookup shim_make_file
#define debugfs_remove(entry) ((void)(entry))
#define debugfs_remove_recursive debugfs_remove
#define debugfs_lookup_and_remove(...) ((void)shim_make_file(__VA_ARGS__))
#define debugfs_initialized() true
#define device_create_file(...) (!shim_make_file(__VA_ARGS__))
#define device_remove_file(...) ((void)shim_make_file(__VA_ARGS__))
#define simple_open shim_open_file
#define single_release shim_open_file
#define seq_release shim_open_file
#define default_llseek seq_lseek
#define noop_llseek seq_lseek
/* Only a reader of the file would call these. */
int shim_read_file(const char *function, ...);
#define single_open(...) SHIM_TRACED(shim_read_file("single_open", __VA_ARGS__))
#define seq_open(...) SHIM_TRACED(shim_read_file("seq_open", __VA_ARGS__))
#define simple_read_from_buffer(...) SHIM_TRACED(shim_read_file("simple_read_from_buffer", __VA_ARGS__))
#define seq_printf(...) SHIM_TRACED(shim_read_file("seq_printf", __VA_ARGS__))
#define seq_puts(...) SHIM_TRACED(shim_read_file("seq_puts", __VA_ARGS__))
#define seq_putc(...) SHIM_TRACED(shim_read_file("seq_putc", __VA_ARGS__))
#define seq_write(...) SHIM_TRACED(shim_read_file("seq_write", __VA_ARGS__))
#define seq_hex_dump(...) SHIM_TRACED(shim_read_file("seq_hex_dump", __VA_ARGS__))
#define sysfs_emit(text, ...) scnprintf(text, PAGE_SIZE, __VA_ARGS__)
#define sysfs_emit_at(text, at, ...) scnprintf((text) + (at), PAGE_SIZE - (at), __VA_ARGS__)

#define DEFINE_SHOW_ATTRIBUTE(name) \
	static int name##_open(struct inode *inode, struct file *file) { return single_open(file, name##_show, inode->i_private); } \
	static const struct file_operations name##_fops = { .open = name##_open }
#define DEVICE_ATTR(name, mode, show, store) struct device_attribute dev_attr_##name = { { #name, mode }, show, store }
#define DEVICE_ATTR_RO(name) DEVICE_ATTR(name, 0444, name##_show, NULL)
#define DEVICE_ATTR_RW(name) DEVICE_ATTR(name, 0644, name##_show, name##_store)
#define DEVICE_ATTR_WO(name) DEVICE_ATTR(name, 0200, NULL, name##_store)

#endif
