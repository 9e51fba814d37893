/* See atomic.h. Callers take turns, so whatever follows shim_before_atomic() is one step. */
#include "runtime.h"

static u64 value_at(const volatile void *address, size_t size)
{
	return size == 1 ? *(u8 *)address : size == 2 ? *(u16 *)address : size == 4 ? *(u32 *)address : *(u64 *)address;
}

static void set_value(volatile void *address, size_t size, u64 value)
{
	if (size == 1)
		*(u8 *)address = value;
	else if (size == 2)
		*(u16 *)address = value;
	else if (size == 4)
		*(u32 *)address = value;
	else
		*(u64 *)address = value;
}

void shim_load(const volatile void *address, size_t size, void *value, int order)
{
	shim_before_atomic(address, size, SHIM_READS | order);
	__builtin_memcpy(value, (const void *)address, size);
}

void shim_store(volatile void *address, size_t size, const void *value, int order)
{
	shim_before_atomic(address, size, SHIM_WRITES | order);
	__builtin_memcpy((void *)address, value, size);
}

u64 shim_update(volatile void *address, size_t size, int operation, u64 operand, int order)
{
	u64 old;

	shim_before_atomic(address, size, SHIM_READS | SHIM_WRITES | order);
	old = value_at(address, size);
	set_value(address, size, (u64[]){ [SHIM_ADD] = old + operand, [SHIM_AND] = old & operand, [SHIM_OR] = old | operand,
					  [SHIM_XOR] = old ^ operand, [SHIM_EXCHANGE] = operand }[operation]);
	return old;
}

u64 shim_compare_exchange(volatile void *address, size_t size, u64 expected, u64 value, int order)
{
	u64 old;

	shim_before_atomic(address, size, SHIM_READS | SHIM_WRITES | order);
	old = value_at(address, size);
	if (old == (expected & GENMASK_ULL(BITS_PER_BYTE * size - 1, 0)))
		set_value(address, size, value);
	return old;
}

/* Every barrier pairs with every other. That may hide a race, but never invents one. */
void shim_fence(int order)
{
	static char barriers;

	shim_before_atomic(&barriers, 1, SHIM_READS | SHIM_WRITES | order);
}

int shim_count_references(refcount_t *count, int change)
{
	int old = SHIM_UPDATE(count->refs.counter, SHIM_ADD, change, change < 0 ? SHIM_ORDERED : 0);

	if (old <= 0 || old + change < 0)
		shim_report("memory-misuse", "a reference count of %d is %s", old, change < 0 ? "lowered too far" : "raised");
	return old + change;
}
