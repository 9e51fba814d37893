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
enum { MGM_KMALLOC, MGM_VMALLOC, MGM_KVMALLOC, MGM_PER_CPU, MGM_PAGES };

void *mgm_allocate_from(unsigned long source, size_t size, gfp_t flags);
void mgm_free_from(unsigned long source, const void *memory);
void *mgm_duplicate(const void *from, size_t size, gfp_t flags);
/* The block always moves. */
void *mgm_reallocate(const void *old, size_t size, gfp_t flags);
bool is_vmalloc_addr(const void *memory);

#define MGM_ALLOCATE(source, size, flags) MGM_TRACED(mgm_allocate_from(source, size, flags))
#define kmalloc(size, flags) MGM_ALLOCATE(MGM_KMALLOC, size, flags)
#define kzalloc(size, flags) kmalloc(size, (flags) | __GFP_ZERO)
#define kmalloc_array(count, size, flags) kmalloc(size_mul(count, size), flags)
#define kcalloc(count, size, flags) kzalloc(size_mul(count, size), flags)
#define kmalloc_node(size, flags, node) kmalloc(size, flags)
#define kmalloc_array_node(count, size, flags, node) kmalloc_array(count, size, flags)
#define kzalloc_node(size, flags, node) kzalloc(size, flags)
#define kcalloc_node(count, size, flags, node) kcalloc(count, size, flags)
#define krealloc(old, size, flags) MGM_TRACED(mgm_reallocate(old, size, flags))
#define krealloc_array(old, count, size, flags) krealloc(old, size_mul(count, size), flags)
#define kmemdup(from, size, flags) MGM_TRACED(mgm_duplicate(from, size, flags))
#define kmemdup_array(from, count, size, flags) kmemdup(from, size_mul(count, size), flags)
#define kstrdup(text, flags) ({ const char *mgm_text = (text); (char *)(mgm_text ? kmemdup(mgm_text, strlen(mgm_text) + 1, flags) : NULL); })
#define kfree(memory) MGM_TRACED(mgm_free_from(MGM_KMALLOC, memory))
#define kfree_sensitive kfree

#define vmalloc(size) MGM_ALLOCATE(MGM_VMALLOC, size, GFP_KERNEL)
#define vzalloc(size) MGM_ALLOCATE(MGM_VMALLOC, size, GFP_KERNEL | __GFP_ZERO)
#define vmalloc_array(count, size) vmalloc(size_mul(count, size))
#define vcalloc(count, size) vzalloc(size_mul(count, size))
#define vfree(memory) MGM_TRACED(mgm_free_from(MGM_VMALLOC, memory))

#define kvmalloc(size, flags) MGM_ALLOCATE(MGM_KVMALLOC, size, flags)
#define kvzalloc(size, flags) kvmalloc(size, (flags) | __GFP_ZERO)
#define kvzalloc_node(size, flags, node) kvzalloc(size, flags)
#define kvmalloc_array(count, size, flags) kvmalloc(size_mul(count, size), flags)
#define kvcalloc(count, size, flags) kvzalloc(size_mul(count, size), flags)
#define kvfree(memory) MGM_TRACED(mgm_free_from(MGM_KVMALLOC, memory))

/* `what` is a type or a value of it. The flags may be left out. */
#define MGM_FLAGS(...) MGM_SECOND(unused __VA_OPT__(,) __VA_ARGS__, GFP_KERNEL, unused)
#define MGM_OBJECTS(allocate, what, count, ...) ((typeof(what) *)allocate(size_mul(sizeof(what), count), MGM_FLAGS(__VA_ARGS__)))
#define MGM_FLEXIBLE(allocate, what, field, count, ...) \
	((typeof(what) *)allocate(struct_size_t(typeof(what), field, count), MGM_FLAGS(__VA_ARGS__)))
#define kmalloc_objs(...) MGM_OBJECTS(kmalloc, __VA_ARGS__)
#define kzalloc_objs(...) MGM_OBJECTS(kzalloc, __VA_ARGS__)
#define kvmalloc_objs(...) MGM_OBJECTS(kvmalloc, __VA_ARGS__)
#define kvzalloc_objs(...) MGM_OBJECTS(kvzalloc, __VA_ARGS__)
#define kmalloc_obj(what, ...) kmalloc_objs(what, 1, __VA_ARGS__)
#define kzalloc_obj(what, ...) kzalloc_objs(what, 1, __VA_ARGS__)
#define kvmalloc_obj(what, ...) kvmalloc_objs(what, 1, __VA_ARGS__)
#define kvzalloc_obj(what, ...) kvzalloc_objs(what, 1, __VA_ARGS__)
/* A `__counted_by` field is left for the driver to set, as it is by most compilers. */
#define kmalloc_flex(...) MGM_FLEXIBLE(kmalloc, __VA_ARGS__)
#define kzalloc_flex(...) MGM_FLEXIBLE(kzalloc, __VA_ARGS__)
#define kvmalloc_flex(...) MGM_FLEXIBLE(kvmalloc, __VA_ARGS__)
#define kvzalloc_flex(...) MGM_FLEXIBLE(kvzalloc, __VA_ARGS__)

#define __get_free_pages(flags, order) ({ \
	unsigned int mgm_order = (order); \
	(unsigned long)MGM_ALLOCATE(MGM_PAGES + mgm_order, PAGE_SIZE << mgm_order, flags); })
#define __get_free_page(flags) __get_free_pages(flags, 0)
#define get_zeroed_page(flags) __get_free_page((flags) | __GFP_ZERO)
#define free_pages(address, order) MGM_TRACED(mgm_free_from(MGM_PAGES + (order), (void *)(address)))
#define free_page(address) free_pages(address, 0)
#define clear_page(page) ((void)memset(page, 0, PAGE_SIZE))

/* A constructor runs once for each object, so the last to be freed comes back as it was left. */
struct kmem_cache { size_t size, objects; void (*constructor)(void *), *spare; };
struct kmem_cache *mgm_new_cache(size_t size, size_t alignment, unsigned int flags, void (*constructor)(void *));
void *mgm_allocate_object(struct kmem_cache *cache, gfp_t flags);
void mgm_destroy_cache(struct kmem_cache *cache);
/* These change nothing that a driver can see. Any other flag is not modelled. */
enum { SLAB_HWCACHE_ALIGN = 0, SLAB_ACCOUNT = 0, SLAB_RECLAIM_ACCOUNT = 0, SLAB_POISON = 0, SLAB_RED_ZONE = 0, SLAB_NO_MERGE = 0 };
#define kmem_cache_create(name, ...) MGM_TRACED(mgm_new_cache(__VA_ARGS__))
#define KMEM_CACHE(type, flags) kmem_cache_create(#type, sizeof(struct type), __alignof__(struct type), flags, NULL)
#define kmem_cache_destroy(cache) MGM_TRACED(mgm_destroy_cache(cache))
#define kmem_cache_alloc(cache, flags) MGM_TRACED(mgm_allocate_object(cache, flags))
#define kmem_cache_zalloc(cache, flags) kmem_cache_alloc(cache, (flags) | __GFP_ZERO)
#define kmem_cache_free(cache, memory) MGM_TRACED(mgm_free_from((unsigned long)(struct kmem_cache *){ cache }, memory))

DEFINE_FREE(kfree, void *, if (!IS_ERR_OR_NULL(_T)) kfree(_T))
DEFINE_FREE(kvfree, void *, if (!IS_ERR_OR_NULL(_T)) kvfree(_T))

#endif
