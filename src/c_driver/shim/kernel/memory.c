/* See memory.h. */
#include "runtime.h"

/* The live blocks that kmalloc did not give. While there are none, the host need not be asked. */
static size_t other_blocks;

static bool is_cache(unsigned long source)
{
	return source > MGM_PAGES + BITS_PER_LONG;
}

static unsigned long set_source(const void *memory, unsigned long source)
{
	unsigned long old = other_blocks || source ? mgm_exchange_source(memory, source) : MGM_KMALLOC;

	other_blocks += !!source - !!old;
	return old;
}

static unsigned long source_of(const void *memory)
{
	unsigned long source = set_source(memory, MGM_KMALLOC);

	set_source(memory, source);
	return source;
}

bool is_vmalloc_addr(const void *memory)
{
	return source_of(memory) == MGM_VMALLOC || source_of(memory) == MGM_KVMALLOC;
}

static const char *name_of(unsigned long source)
{
	static const char *const names[] = { "kmalloc()", "vmalloc()", "kvmalloc()", "alloc_percpu()" };

	return source < MGM_PAGES ? names[source] : is_cache(source) ? "a kmem_cache" : "the page allocator";
}

void *mgm_allocate_from(unsigned long source, size_t size, gfp_t flags)
{
	size_t most = source == MGM_VMALLOC ? SIZE_MAX - 1 : source == MGM_KVMALLOC ? INT_MAX : KMALLOC_MAX_SIZE;
	void *memory;

	mgm_point();
	might_sleep_if(gfpflags_allow_blocking(flags));
	if (size > most || (!size && source == MGM_VMALLOC)) {
		if (!(flags & __GFP_NOWARN))
			mgm_report("driver-warning", "%s never gives the %zu bytes that are asked for", name_of(source), size);
		return NULL;
	}
	if (!size)
		return ZERO_SIZE_PTR;
	for (int tries = flags & __GFP_NOFAIL ? 8 : 1; tries--;)
		if ((memory = mgm_host->alloc(mgm_host, size, MGM_PLACE)))
			break;
	/* kvmalloc turns to vmalloc only for more than a page. */
	if (memory && source && (source != MGM_KVMALLOC || size > PAGE_SIZE))
		set_source(memory, source);
	return memory && flags & __GFP_ZERO ? __builtin_memset(memory, 0, size) : memory;
}

static bool takes_back(unsigned long allocator, unsigned long source)
{
	bool is_slab = source == MGM_KMALLOC || is_cache(source);

	return allocator == source || (allocator == MGM_KMALLOC && is_slab) ||
	       (allocator == MGM_KVMALLOC && (is_slab || source == MGM_VMALLOC));
}

static void report_wrong_free(unsigned long allocator, unsigned long source, const void *memory)
{
	if (!mgm_block_size(memory))
		mgm_report("memory-misuse", "memory that is not allocated is freed");
	else if (name_of(allocator) != name_of(source))
		mgm_report("memory-misuse", "memory from %s is freed as if it came from %s", name_of(source), name_of(allocator));
	else
		mgm_report("memory-misuse", is_cache(source) ? "an object is freed to another cache than its own" :
							       "pages are freed with another order than they have");
}

void mgm_free_from(unsigned long allocator, const void *memory)
{
	unsigned long source;

	/* In a softirq, a kernel leaves the unmapping for later. */
	if (allocator == MGM_VMALLOC || (allocator == MGM_KVMALLOC && !ZERO_OR_NULL_PTR(memory)))
		might_sleep_if(!in_interrupt());
	if (ZERO_OR_NULL_PTR(memory))
		return;
	mgm_before_free();
	source = set_source(memory, MGM_KMALLOC);
	if (!takes_back(allocator, source))
		report_wrong_free(allocator, source, memory);
	if (is_cache(source)) {
		struct kmem_cache *cache = (void *)source;

		cache->objects--;
		if (cache->constructor) {
			void *freed = (void *)memory;

			mgm_access(freed, cache->size, true);
			mgm_before_atomic(&cache->spare, sizeof cache->spare, MGM_WRITES | MGM_RELEASES);
			memory = cache->spare;
			cache->spare = freed;
		}
	}
	mgm_host->free(mgm_host, (void *)memory, MGM_PLACE);
}

void *mgm_duplicate(const void *from, size_t size, gfp_t flags)
{
	void *copy = kmalloc(size, flags);

	return copy ? memcpy(copy, from, size) : NULL;
}

void *mgm_reallocate(const void *old, size_t size, gfp_t flags)
{
	void *moved = kmalloc(size, flags);

	if (moved) {
		memcpy(moved, old, min(size, mgm_block_size(old)));
		kfree(old);
	}
	return moved;
}

struct kmem_cache *mgm_new_cache(size_t size, size_t alignment, unsigned int flags, void (*constructor)(void *))
{
	struct kmem_cache cache = { .size = ALIGN(size, alignment ?: 1), .constructor = constructor };

	if (flags)
		mgm_unmodelled("these flags of kmem_cache_create");
	return kmemdup(&cache, sizeof cache, GFP_KERNEL);
}

void *mgm_allocate_object(struct kmem_cache *cache, gfp_t flags)
{
	void *object = MGM_ALLOCATE((unsigned long)cache, cache->size, flags), *spare;

	cache->objects += !!object;
	if (!object || !cache->constructor)
		return object;
	if (MGM_WARN(flags & __GFP_ZERO, "a cache with a constructor is asked for zeroed memory", 0))
		return object;
	mgm_before_atomic(&cache->spare, sizeof cache->spare, MGM_READS | MGM_ACQUIRES);
	spare = no_free_ptr(cache->spare);
	if (!spare) {
		cache->constructor(object);
		return object;
	}
	set_source(spare, set_source(object, MGM_KMALLOC));
	mgm_host->free(mgm_host, object, MGM_PLACE);
	return spare;
}

void mgm_destroy_cache(struct kmem_cache *cache)
{
	might_sleep();
	if (!cache)
		return;
	mgm_finish_rcu();
	if (cache->objects)
		mgm_report("memory-leak", "a cache that still has objects is destroyed");
	kfree(cache->spare);
	kfree(cache);
}
