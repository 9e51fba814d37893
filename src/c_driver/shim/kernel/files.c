/* See files.h. */
#include "runtime.h"

struct dentry *shim_make_file(const void *first, ...)
{
	static struct dentry entry;

	return &entry;
}

int shim_read_file(const char *function, ...)
{
	shim_unmodelled(function);
}

int shim_open_file(struct inode *inode, struct file *file) { return shim_read_file("simple_open"); }
ssize_t seq_read(struct file *file, char *to, size_t size, loff_t *position) { return shim_read_file("seq_read"); }
loff_t seq_lseek(struct file *file, loff_t offset, int from) { return shim_read_file("seq_lseek"); }
