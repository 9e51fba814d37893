/* What a device owns. It is released, newest first, once the driver's cleanup has returned. */
#ifndef MGM_MANAGED_H
#define MGM_MANAGED_H

#include "devices.h"
#include "locks.h"
#include "memory.h"

/* `release` may be NULL, and `data` is then a block to free. */
int shim_manage(struct device *device, void (*release)(void *), void *data);
void *shim_allocate_managed(struct device *device, size_t size, gfp_t flags);
void shim_free_managed(struct device *device, const void *memory);
void shim_release_managed(struct device *device);

#define devm_add_action(device, release, data) SHIM_TRACED(shim_manage(device, release, data))
#define devm_add_action_or_reset(device, release, data) ({ \
	void (*shim_action)(void *) = (release), *shim_data = (data); \
	int shim_error = devm_add_action(device, shim_action, shim_data); \
	if (shim_error) \
		shim_action(shim_data); \
	shim_error; })

#define devm_kmalloc(device, size, flags) SHIM_TRACED(shim_allocate_managed(device, size, flags))
#define devm_kzalloc(device, size, flags) devm_kmalloc(device, size, (flags) | __GFP_ZERO)
#define devm_kmalloc_array(device, count, size, flags) devm_kmalloc(device, size_mul(count, size), flags)
#define devm_kcalloc(device, count, size, flags) devm_kzalloc(device, size_mul(count, size), flags)
#define devm_bitmap_zalloc(device, bits, flags) devm_kcalloc(device, BITS_TO_LONGS(bits), sizeof(long), flags)
#define devm_kfree(device, memory) SHIM_TRACED(shim_free_managed(device, memory))

/* Only a kernel that debugs its mutexes has anything to undo, and so any way to fail. */
#define devm_mutex_init(device, it) ({ (void)(device); mutex_init(it); 0; })

#endif
