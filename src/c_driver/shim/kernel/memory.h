/* Allocation. Memory comes poisoned unless it is asked for zeroed, and must go back to where it came from. */
#ifndef MGM_MEMORY_H
#define MGM_MEMORY_H

#include "bug.h"
#include "bytes.h"
#include "cleanup.h"

#define PAGE_SHIFT 12
#define PAGE_SIZE (1UL << PAGE_SHIFT)
#define PAGE_MASK (-PAGE_SIZE)
#define PAGE_ALIGN(size) ALIGN(size, PAGE_SIZE)
#define offset_in_page(address) ((unsigned long)(address) % PAGE_SIZE)
#define get_order(size) order_base_2(DIV_ROUND_UP(size, PAGE_SIZE))
#define MAX_PAGE_ORDER 10
#define KMALLOC_MAX_SIZE (PAGE_SIZE << MAX_PAGE_ORDER)
#define NUMA_NO_NODE (-1)

/* They lie above the kernel's own bits, which a flag from the user's tree would have. */
#define __GFP_ZERO (1U << 28)
#define __GFP_DIRECT_RECLAIM (1U << 29)
#define __GFP_NOFAIL (1U << 30)
#define __GFP_NOWARN (1U << 31)
#define __GFP_RECLAIM __GFP_DIRECT_RECLAIM
#define __GFP_NORETRY 0U
#define __GFP_RETRY_MAYFAIL 0U
#define GFP_KERNEL __GFP_DIRECT_RECLAIM
#define GFP_KERNEL_ACCOUNT GFP_KERNEL
#define GFP_NOIO GFP_KERNEL
#define GFP_NOFS GFP_KERNEL
#define GFP_USER GFP_KERNEL
#define GFP_ATOMIC 0U
#define GFP_NOWAIT __GFP_NOWARN
#define GFP_DMA 0U
#define gfpflags_allow_blocking(flags) (!!((flags) & __GFP_DIRECT_RECLAIM))

#define ZERO_SIZE_PTR ((void *)16)
#define ZERO_OR_NULL_PTR(pointer) ((unsigned long)(pointer) <= (unsigned long)ZERO_SIZE_PTR)

/* Where a block comes from. Pages add their order, and a cache is known by its address. */
enum { SHIM_KMALLOC, SHIM_VMALLOC, SHIM_KVMALLOC, SHIM_PER_CPU, SHIM_PAGES };

void *shim_allocate_from(unsigned long source, size_t size, gfp_t flags);
void shim_free_from(unsigned long source, const void *memory);
void *shim_duplicate(const void *from, size_t size, gfp_t flags);
/* The block always moves. */
void *shim_reallocate(const void *old, size_t size, gfp_t flags);
bool is_vmalloc_addr(const void *memory);

#define SHIM_ALLOCATE(source, size, flags) SHIM_TRACED(shim_allocate_from(source, size, flags))
#define kmalloc(size, flags) SHIM_ALLOCATE(SHIM_KMALLOC, size, flags)
#define kzalloc(size, flags) kmalloc(size, (flags) | __GFP_ZERO)
#define kmalloc_array(count, size, flags) kmalloc(size_mul(count, size), flags)
#define kcalloc(count, size, flags) kzalloc(size_mul(count, size), flags)
#define kmalloc_node(size, flags, node) kmalloc(size, flags)
#define kmalloc_array_node(count, size, flags, node) kmalloc_array(count, size, flags)
#define kzalloc_node(size, flags, node) kzalloc(size, flags)
#define kcalloc_node(count, size, flags, node) kcalloc(count, size, flags)
#define krealloc(old, size, flags) SHIM_TRACED(shim_reallocate(old, size, flags))
#define krealloc_array(old, count, size, flags) krealloc(old, size_mul(count, size), flags)
#define kmemdup(from, size, flags) SHIM_TRACED(shim_duplicate(from, size, flags))
#define kmemdup_array(from, count, size, flags) kmemdup(from, size_mul(count, size), flags)
#define kstrdup(text, flags) ({ const char *shim_text = (text); (char *)(shim_text ? kmemdup(shim_text, strlen(shim_text) + 1, flags) : NULL); })
#define kfree(memory) SHIM_TRACED(shim_free_from(SHIM_KMALLOC, memory))
#define kfree_sensitive kfree

#define vmalloc(size) SHIM_ALLOCATE(SHIM_VMALLOC, size, GFP_KERNEL)
#define vzalloc(size) SHIM_ALLOCATE(SHIM_VMALLOC, size, GFP_KERNEL | __GFP_ZERO)
#define vmalloc_array(count, size) vmalloc(size_mul(count, size))
#define vcalloc(count, size) vzalloc(size_mul(count, size))
#define vfree(memory) SHIM_TRACED(shim_free_from(SHIM_VMALLOC, memory))

#define kvmalloc(size, flags) SHIM_ALLOCATE(SHIM_KVMALLOC, size, flags)
#define kvzalloc(size, flags) kvmalloc(size, (flags) | __GFP_ZERO)
#define kvzalloc_node(size, flags, node) kvzalloc(size, flags)
#define kvmalloc_array(count, size, flags) kvmalloc(size_mul(count, size), flags)
#define kvcalloc(count, size, flags) kvzalloc(size_mul(count, size), flags)
#define kvfree(memory) SHIM_TRACED(shim_free_from(SHIM_KVMALLOC, memory))

/* `what` is a type or a value of it. The flags may be left out. */
#define SHIM_FLAGS(...) SHIM_SECOND(unused __VA_OPT__(,) __VA_ARGS__, GFP_KERNEL, unused)
#define SHIM_OBJECTS(allocate, what, count, ...) ((typeof(what) *)allocate(size_mul(sizeof(what), count), SHIM_FLAGS(__VA_ARGS__)))
#define SHIM_FLEXIBLE(allocate, what, field, count, ...) \
	((typeof(what) *)allocate(struct_size_t(typeof(what), field, count), SHIM_FLAGS(__VA_ARGS__)))
#define kmalloc_objs(...) SHIM_OBJECTS(kmalloc, __VA_ARGS__)
#define kzalloc_objs(...) SHIM_OBJECTS(kzalloc, __VA_ARGS__)
#define kvmalloc_objs(...) SHIM_OBJECTS(kvmalloc, __VA_ARGS__)
#define kvzalloc_objs(...) SHIM_OBJECTS(kvzalloc, __VA_ARGS__)
#define kmalloc_obj(what, ...) kmalloc_objs(what, 1, __VA_ARGS__)
#define kzalloc_obj(what, ...) kzalloc_objs(what, 1, __VA_ARGS__)
#define kvmalloc_obj(what, ...) kvmalloc_objs(what, 1, __VA_ARGS__)
#define kvzalloc_obj(what, ...) kvzalloc_objs(what, 1, __VA_ARGS__)
/* A `__counted_by` field is left for the driver to set, as it is by most compilers. */
#define kmalloc_flex(...) SHIM_FLEXIBLE(kmalloc, __VA_ARGS__)
#define kzalloc_flex(...) SHIM_FLEXIBLE(kzalloc, __VA_ARGS__)
#define kvmalloc_flex(...) SHIM_FLEXIBLE(kvmalloc, __VA_ARGS__)
#define kvzalloc_flex(...) SHIM_FLEXIBLE(kvzalloc, __VA_ARGS__)

#define __get_free_pages(flags, order) ({ \
	unsigned int shim_order = (order); \
	(unsigned long)SHIM_ALLOCATE(SHIM_PAGES + shim_order, PAGE_SIZE << shim_order, flags); })
#define __get_free_page(flags) __get_free_pages(flags, 0)
#define get_zeroed_page(flags) __get_free_page((flags) | __GFP_ZERO)
#define free_pages(address, order) SHIM_TRACED(shim_free_from(SHIM_PAGES + (order), (void *)(address)))
#define free_page(address) free_pages(address, 0)
#define clear_page(page) ((void)memset(page, 0, PAGE_SIZE))

/* A constructor runs once for each object, so the last to be freed comes back as it was left. */
struct kmem_cache { size_t size, objects; void (*constructor)(void *), *spare; };
struct kmem_cache *shim_new_cache(size_t size, size_t alignment, unsigned int flags, void (*constructor)(void *));
void *shim_allocate_object(struct kmem_cache *cache, gfp_t flags);
void shim_destroy_cache(struct kmem_cache *cache);
/* These change nothing that a driver can see. Any other flag is not modelled. */
enum { SLAB_HWCACHE_ALIGN = 0, SLAB_ACCOUNT = 0, SLAB_RECLAIM_ACCOUNT = 0, SLAB_POISON = 0, SLAB_RED_ZONE = 0, SLAB_NO_MERGE = 0 };
#define kmem_cache_create(name, ...) SHIM_TRACED(shim_new_cache(__VA_ARGS__))
#define KMEM_CACHE(type, flags) kmem_cache_create(#type, sizeof(struct type), __alignof__(struct type), flags, NULL)
#define kmem_cache_destroy(cache) SHIM_TRACED(shim_destroy_cache(cache))
#define kmem_cache_alloc(cache, flags) SHIM_TRACED(shim_allocate_object(cache, flags))
#define kmem_cache_zalloc(cache, flags) kmem_cache_alloc(cache, (flags) | __GFP_ZERO)
#define kmem_cache_free(cache, memory) SHIM_TRACED(shim_free_from((unsigned long)(struct kmem_cache *){ cache }, memory))

DEFINE_FREE(kfree, void *, if (!IS_ERR_OR_NULL(_T)) kfree(_T))
DEFINE_FREE(kvfree, void *, if (!IS_ERR_OR_NULL(_T)) kvfree(_T))

#endif
