/* See memory.h. */
#include "runtime.h"

/* The live blocks that kmalloc did not give. While there are none, the host need not be asked. */
static size_t other_blocks;

static bool is_cache(unsigned long source)
{
	return source > SHIM_PAGES + BITS_PER_LONG;
}

static unsigned long set_source(const void *memory, unsigned long source)
{
	unsigned long old = other_blocks || source ? shim_exchange_source(memory, source) : SHIM_KMALLOC;

	other_blocks += !!source - !!old;
	return old;
}

static unsigned long source_of(const void *memory)
{
	unsigned long source = set_source(memory, SHIM_KMALLOC);

	set_source(memory, source);
	return source;
}

bool is_vmalloc_addr(const void *memory)
{
	return source_of(memory) == SHIM_VMALLOC || source_of(memory) == SHIM_KVMALLOC;
}

static const char *name_of(unsigned long source)
{
	static const char *const names[] = { "kmalloc()", "vmalloc()", "kvmalloc()", "alloc_percpu()" };

	return source < SHIM_PAGES ? names[source] : is_cache(source) ? "a kmem_cache" : "the page allocator";
}

void *shim_allocate_from(unsigned long source, size_t size, gfp_t flags)
{
	size_t most = source == SHIM_VMALLOC ? SIZE_MAX - 1 : source == SHIM_KVMALLOC ? INT_MAX : KMALLOC_MAX_SIZE;
	void *memory;

	shim_point();
	might_sleep_if(gfpflags_allow_blocking(flags));
	if (size > most || (!size && source == SHIM_VMALLOC)) {
		if (!(flags & __GFP_NOWARN))
			shim_report("driver-warning", "%s never gives the %zu bytes that are asked for", name_of(source), size);
		return NULL;
	}
	if (!size)
		return ZERO_SIZE_PTR;
	for (int tries = flags & __GFP_NOFAIL ? 8 : 1; tries--;)
		if ((memory = mgm_host->alloc(mgm_host, size, MGM_PLACE)))
			break;
	/* kvmalloc turns to vmalloc only for more than a page. */
	if (memory && source && (source != SHIM_KVMALLOC || size > PAGE_SIZE))
		set_source(memory, source);
	return memory && flags & __GFP_ZERO ? __builtin_memset(memory, 0, size) : memory;
}

static bool takes_back(unsigned long allocator, unsigned long source)
{
	bool is_slab = source == SHIM_KMALLOC || is_cache(source);

	return allocator == source || (allocator == SHIM_KMALLOC && is_slab) ||
	       (allocator == SHIM_KVMALLOC && (is_slab || source == SHIM_VMALLOC));
}

static void report_wrong_free(unsigned long allocator, unsigned long source, const void *memory)
{
	if (!shim_block_size(memory))
		shim_report("memory-misuse", "memory that is not allocated is freed");
	else if (name_of(allocator) != name_of(source))
		shim_report("memory-misuse", "memory from %s is freed as if it came from %s", name_of(source), name_of(allocator));
	else
		shim_report("memory-misuse", is_cache(source) ? "an object is freed to another cache than its own" :
							       "pages are freed with another order than they have");
}

void shim_free_from(unsigned long allocator, const void *memory)
{
	unsigned long source;

	/* In a softirq, a kernel leaves the unmapping for later. */
	if (allocator == SHIM_VMALLOC || (allocator == SHIM_KVMALLOC && !ZERO_OR_NULL_PTR(memory)))
		might_sleep_if(!in_interrupt());
	if (ZERO_OR_NULL_PTR(memory))
		return;
	shim_before_free();
	source = set_source(memory, SHIM_KMALLOC);
	if (!takes_back(allocator, source))
		report_wrong_free(allocator, source, memory);
	if (is_cache(source)) {
		struct kmem_cache *cache = (void *)source;

		cache->objects--;
		if (cache->constructor) {
			void *freed = (void *)memory;

			shim_access(freed, cache->size, true);
			shim_before_atomic(&cache->spare, sizeof cache->spare, SHIM_WRITES | SHIM_RELEASES);
			memory = cache->spare;
			cache->spare = freed;
		}
	}
	mgm_host->free(mgm_host, (void *)memory, MGM_PLACE);
}

void *shim_duplicate(const void *from, size_t size, gfp_t flags)
{
	void *copy = kmalloc(size, flags);

	return copy ? memcpy(copy, from, size) : NULL;
}

void *shim_reallocate(const void *old, size_t size, gfp_t flags)
{
	void *moved = kmalloc(size, flags);

	if (moved) {
		memcpy(moved, old, min(size, shim_block_size(old)));
		kfree(old);
	}
	return moved;
}

struct kmem_cache *shim_new_cache(size_t size, size_t alignment, unsigned int flags, void (*constructor)(void *))
{
	struct kmem_cache cache = { .size = ALIGN(size, alignment ?: 1), .constructor = constructor };

	if (flags)
		shim_unmodelled("these flags of kmem_cache_create");
	return kmemdup(&cache, sizeof cache, GFP_KERNEL);
}

void *shim_allocate_object(struct kmem_cache *cache, gfp_t flags)
{
	void *object = SHIM_ALLOCATE((unsigned long)cache, cache->size, flags), *spare;

	cache->objects += !!object;
	if (!object || !cache->constructor)
		return object;
	if (SHIM_WARN(flags & __GFP_ZERO, "a cache with a constructor is asked for zeroed memory", 0))
		return object;
	shim_before_atomic(&cache->spare, sizeof cache->spare, SHIM_READS | SHIM_ACQUIRES);
	spare = no_free_ptr(cache->spare);
	if (!spare) {
		cache->constructor(object);
		return object;
	}
	set_source(spare, set_source(object, SHIM_KMALLOC));
	mgm_host->free(mgm_host, object, MGM_PLACE);
	return spare;
}

void shim_destroy_cache(struct kmem_cache *cache)
{
	might_sleep();
	if (!cache)
		return;
	shim_finish_rcu();
	if (cache->objects)
		shim_report("memory-leak", "a cache that still has objects is destroyed");
	kfree(cache->spare);
	kfree(cache);
}
