/* See atomic.h. Callers take turns, so whatever follows mgm_before_atomic() is one step. */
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

void mgm_load(const volatile void *address, size_t size, void *value, int order)
{
	mgm_before_atomic(address, size, MGM_READS | order);
	__builtin_memcpy(value, (const void *)address, size);
}

void mgm_store(volatile void *address, size_t size, const void *value, int order)
{
	mgm_before_atomic(address, size, MGM_WRITES | order);
	__builtin_memcpy((void *)address, value, size);
}

u64 mgm_update(volatile void *address, size_t size, int operation, u64 operand, int order)
{
	u64 old;

	mgm_before_atomic(address, size, MGM_READS | MGM_WRITES | order);
	old = value_at(address, size);
	set_value(address, size, (u64[]){ [MGM_ADD] = old + operand, [MGM_AND] = old & operand, [MGM_OR] = old | operand,
					  [MGM_XOR] = old ^ operand, [MGM_EXCHANGE] = operand }[operation]);
	return old;
}

u64 mgm_compare_exchange(volatile void *address, size_t size, u64 expected, u64 value, int order)
{
	u64 old;

	mgm_before_atomic(address, size, MGM_READS | MGM_WRITES | order);
	old = value_at(address, size);
	if (old == (expected & GENMASK_ULL(BITS_PER_BYTE * size - 1, 0)))
		set_value(address, size, value);
	return old;
}

/* Every barrier pairs with every other. That may hide a race, but never invents one. */
void mgm_fence(int order)
{
	static char barriers;

	mgm_before_atomic(&barriers, 1, MGM_READS | MGM_WRITES | order);
}

int mgm_count_references(refcount_t *count, int change)
{
	int old = MGM_UPDATE(count->refs.counter, MGM_ADD, change, change < 0 ? MGM_ORDERED : 0);

	if (old <= 0 || old + change < 0)
		mgm_report("memory-misuse", "a reference count of %d is %s", old, change < 0 ? "lowered too far" : "raised");
	return old + change;
}
