/* See managed.h. */
#include "runtime.h"

struct shim_managed { struct shim_managed *older; void (*release)(void *), *data; };

static int add(struct device *device, void (*release)(void *), void *data, gfp_t flags)
{
	struct shim_managed *item = kmalloc(sizeof *item, flags);

	if (!item)
		return -ENOMEM;
	*item = (struct shim_managed){ device->shim_managed, release, data };
	device->shim_managed = item;
	return 0;
}

static void release(struct shim_managed **link)
{
	struct shim_managed *item = *link;

	*link = item->older;
	if (item->release)
		item->release(item->data);
	else
		kfree(item->data);
	kfree(item);
}

int shim_manage(struct device *device, void (*release)(void *), void *data)
{
	return add(device, release, data, GFP_KERNEL);
}

void *shim_allocate_managed(struct device *device, size_t size, gfp_t flags)
{
	void *memory = kmalloc(size, flags);

	if (ZERO_OR_NULL_PTR(memory) || !add(device, NULL, memory, flags))
		return memory;
	kfree(memory);
	return NULL;
}

void shim_free_managed(struct device *device, const void *memory)
{
	struct shim_managed **link = &device->shim_managed;

	if (ZERO_OR_NULL_PTR(memory))
		return;
	while (*link && ((*link)->release || (*link)->data != memory))
		link = &(*link)->older;
	if (*link)
		release(link);
	else
		shim_report("memory-misuse", "devm_kfree() is given memory that the device does not own");
}

void shim_release_managed(struct device *device)
{
	while (device->shim_managed)
		release(&device->shim_managed);
}
