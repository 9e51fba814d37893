/* See ordering.h. */
#include "runtime.h"

static void exchange_bytes(void *a, void *b, int size)
{
	shim_access(a, size, true);
	shim_access(b, size, true);
	while (size--)
		swap(((u8 *)a)[size], ((u8 *)b)[size]);
}

/* A Shell sort. An item passes its equals too, so that code which needs a stable sort fails. */
void shim_sort(void *items, size_t count, size_t size, cmp_func_t compare, swap_func_t exchange)
{
	for (size_t gap = count / 2; gap; gap /= 2) {
		for (size_t next = gap; next < count; next++) {
			for (size_t at = next; at >= gap; at -= gap) {
				void *later = items + at * size, *earlier = later - gap * size;
				int order = compare(earlier, later);

				if (order >= 0)
					(exchange ?: exchange_bytes)(earlier, later, size);
				if (order <= 0)
					break;
			}
		}
	}
}

static struct rb_node *child(const struct rb_node *node, bool right)
{
	return right ? node->rb_right : node->rb_left;
}

struct rb_node *shim_tree_end(const struct rb_node *node, bool last)
{
	while (node && child(node, last))
		node = child(node, last);
	return (struct rb_node *)node;
}

struct rb_node *shim_tree_step(const struct rb_node *node, bool forward)
{
	if (child(node, forward))
		return shim_tree_end(child(node, forward), !forward);
	while (node->parent && node == child(node->parent, forward))
		node = node->parent;
	return node->parent;
}

/* The left subtree goes under the right one's first node, and the right one takes the place. */
void shim_tree_erase(struct rb_node *node, struct rb_root *root)
{
	struct rb_node *parent = node->parent, *heir = node->rb_right ?: node->rb_left;
	struct rb_node **link = !parent ? &root->rb_node : parent->rb_left == node ? &parent->rb_left : &parent->rb_right;

	shim_access(root, sizeof *root, true);
	if (node->rb_left && node->rb_right) {
		node->rb_left->parent = shim_tree_end(heir, false);
		node->rb_left->parent->rb_left = node->rb_left;
	}
	if (heir)
		heir->parent = parent;
	*link = heir;
}
