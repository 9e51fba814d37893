/* Allocation. Memory comes poisoned unless it is asked for zeroed. */
#ifndef MGM_MEMORY_H
#define MGM_MEMORY_H

#include "bytes.h"
#include "cleanup.h"

#define PAGE_SHIFT 12
#define PAGE_SIZE (1UL << PAGE_SHIFT)
#define PAGE_MASK (-PAGE_SIZE)
#define PAGE_ALIGN(size) ALIGN(size, PAGE_SIZE)
#define offset_in_page(address) ((unsigned long)(address) % PAGE_SIZE)
#define get_order(size) order_base_2(DIV_ROUND_UP(size, PAGE_SIZE))
#define NUMA_NO_NODE (-1)

#define __GFP_ZERO 1U
#define __GFP_DIRECT_RECLAIM 2U
#define __GFP_NOFAIL 4U
#define __GFP_NOWARN 0U
#define __GFP_NORETRY 0U
#define __GFP_RETRY_MAYFAIL 0U
#define GFP_KERNEL __GFP_DIRECT_RECLAIM
#define GFP_KERNEL_ACCOUNT GFP_KERNEL
#define GFP_NOIO GFP_KERNEL
#define GFP_NOFS GFP_KERNEL
#define GFP_USER GFP_KERNEL
#define GFP_ATOMIC 0U
#define GFP_NOWAIT 0U
#define GFP_DMA 0U
#define gfpflags_allow_blocking(flags) (!!((flags) & __GFP_DIRECT_RECLAIM))

#define ZERO_SIZE_PTR ((void *)16)
#define ZERO_OR_NULL_PTR(pointer) ((unsigned long)(pointer) <= (unsigned long)ZERO_SIZE_PTR)

void *mgm_allocate(size_t size, gfp_t flags);
void *mgm_duplicate(const void *from, size_t size, gfp_t flags);
void mgm_free(const void *memory);

#define kmalloc(size, flags) MGM_TRACED(mgm_allocate(size, flags))
#define kzalloc(size, flags) kmalloc(size, (flags) | __GFP_ZERO)
#define kmalloc_array(count, size, flags) kmalloc(size_mul(count, size), flags)
#define kcalloc(count, size, flags) kzalloc(size_mul(count, size), flags)
#define kmalloc_node(size, flags, node) kmalloc(size, flags)
#define kmalloc_array_node(count, size, flags, node) kmalloc_array(count, size, flags)
#define kvzalloc_node(size, flags, node) kzalloc(size, flags)
#define kzalloc_node(size, flags, node) kzalloc(size, flags)
#define kcalloc_node(count, size, flags, node) kcalloc(count, size, flags)
/* `what` is a type or a value of it. The flags may be left out. */
#define MGM_FLAGS(...) MGM_SECOND(unused __VA_OPT__(,) __VA_ARGS__, GFP_KERNEL, unused)
#define MGM_OBJECTS(allocate, what, count, ...) ((typeof(what) *)allocate(size_mul(sizeof(what), count), MGM_FLAGS(__VA_ARGS__)))
#define kmalloc_objs(...) MGM_OBJECTS(kmalloc, __VA_ARGS__)
#define kzalloc_objs(...) MGM_OBJECTS(kzalloc, __VA_ARGS__)
#define kmalloc_obj(what, ...) kmalloc_objs(what, 1, __VA_ARGS__)
#define kzalloc_obj(what, ...) kzalloc_objs(what, 1, __VA_ARGS__)
#define kmemdup(from, size, flags) MGM_TRACED(mgm_duplicate(from, size, flags))
#define kmemdup_array(from, count, size, flags) kmemdup(from, size_mul(count, size), flags)
#define kstrdup(text, flags) ((char *)kmemdup(text, strlen(text) + 1, flags))
#define kfree(memory) MGM_TRACED(mgm_free(memory))
#define kfree_sensitive kfree
#define vmalloc(size) kmalloc(size, GFP_KERNEL)
#define vzalloc(size) kzalloc(size, GFP_KERNEL)
#define vmalloc_array(count, size) kmalloc_array(count, size, GFP_KERNEL)
#define vcalloc(count, size) kcalloc(count, size, GFP_KERNEL)
#define vfree kfree
#define kvmalloc kmalloc
#define kvzalloc kzalloc
#define kvcalloc kcalloc
#define kvmalloc_array kmalloc_array
#define kvfree kfree
#define __get_free_pages(flags, order) ((unsigned long)kmalloc(PAGE_SIZE << (order), flags))
#define __get_free_page(flags) __get_free_pages(flags, 0)
#define get_zeroed_page(flags) __get_free_page((flags) | __GFP_ZERO)
#define free_page(address) kfree((void *)(address))
#define free_pages(address, order) free_page(address)
#define clear_page(page) ((void)memset(page, 0, PAGE_SIZE))

struct kmem_cache { size_t size; };
struct kmem_cache *mgm_new_cache(size_t size);
#define kmem_cache_create(name, size, alignment, flags, constructor) MGM_TRACED(mgm_new_cache(size))
#define KMEM_CACHE(type, flags) MGM_TRACED(mgm_new_cache(sizeof(struct type)))
#define kmem_cache_destroy kfree
#define kmem_cache_alloc(cache, flags) kmalloc((cache)->size, flags)
#define kmem_cache_zalloc(cache, flags) kzalloc((cache)->size, flags)
#define kmem_cache_free(cache, memory) kfree(memory)

DEFINE_FREE(kfree, void *, if (!IS_ERR_OR_NULL(_T)) kfree(_T))
DEFINE_FREE(kvfree, void *, if (!IS_ERR_OR_NULL(_T)) kfree(_T))

#endif
