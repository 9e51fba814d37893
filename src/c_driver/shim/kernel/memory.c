/* See memory.h. */
#include "runtime.h"

void *mgm_allocate(size_t size, gfp_t flags)
{
	void *memory;

	mgm_before_allocation();
	might_sleep_if(gfpflags_allow_blocking(flags));
	if (!size)
		return ZERO_SIZE_PTR;
	if (size == SIZE_MAX)
		return NULL;
	for (int tries = flags & __GFP_NOFAIL ? 8 : 1; tries--;)
		if ((memory = mgm_host->alloc(mgm_host, size, MGM_PLACE)))
			break;
	return memory && flags & __GFP_ZERO ? __builtin_memset(memory, 0, size) : memory;
}

void *mgm_duplicate(const void *from, size_t size, gfp_t flags)
{
	void *copy = kmalloc(size, flags);

	return copy ? memcpy(copy, from, size) : NULL;
}

void mgm_free(const void *memory)
{
	if (!ZERO_OR_NULL_PTR(memory))
		mgm_host->free(mgm_host, (void *)memory, MGM_PLACE);
}

struct kmem_cache *mgm_new_cache(size_t size)
{
	return kmemdup(&(struct kmem_cache){ size }, sizeof(struct kmem_cache), GFP_KERNEL);
}
