/* Sorting, searching, and trees. A tree keeps the kernel's order, but is never rebalanced. */
#ifndef MGM_ORDERING_H
#define MGM_ORDERING_H

#include "compiler.h"

typedef int (*cmp_func_t)(const void *, const void *);
typedef void (*swap_func_t)(void *, void *, int size);
/* As in a kernel, equal items may change their order. */
void shim_sort(void *items, size_t count, size_t size, cmp_func_t compare, swap_func_t exchange);
void *bsearch(const void *key, const void *items, size_t count, size_t size, cmp_func_t compare);
#define sort(...) SHIM_TRACED(shim_sort(__VA_ARGS__))

struct rb_node { struct rb_node *parent, *rb_left, *rb_right; };
struct rb_root { struct rb_node *rb_node; };
void shim_tree_erase(struct rb_node *node, struct rb_root *root);
struct rb_node *shim_tree_end(const struct rb_node *node, bool last);
struct rb_node *shim_tree_step(const struct rb_node *node, bool forward);

#define RB_ROOT ((struct rb_root){})
#define RB_EMPTY_ROOT(root) (!(root)->rb_node)
#define RB_CLEAR_NODE(node) ((void)((node)->parent = (node)))
#define RB_EMPTY_NODE(node) ((node)->parent == (node))
#define rb_parent(node) ((node)->parent)
#define rb_entry container_of
#define rb_entry_safe(pointer, type, field) ({ struct rb_node *shim_node = (pointer); shim_node ? rb_entry(shim_node, type, field) : NULL; })
#define rb_link_node(node, above, link) ((void)(*(*(link) = (node)) = (struct rb_node){ above }))
#define rb_insert_color(node, root) ((void)(node), (void)(root))
#define rb_erase(node, root) SHIM_TRACED(shim_tree_erase(node, root))
#define rb_first(root) shim_tree_end((root)->rb_node, false)
#define rb_last(root) shim_tree_end((root)->rb_node, true)
#define rb_next(node) shim_tree_step(node, true)
#define rb_prev(node) shim_tree_step(node, false)

#endif
