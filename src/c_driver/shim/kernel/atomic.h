/* Marked accesses, barriers, atomics and reference counts. */
#ifndef MGM_ATOMIC_H
#define MGM_ATOMIC_H

#include "locks.h"

enum { SHIM_ORDERED = SHIM_ACQUIRES | SHIM_RELEASES };
enum shim_operation { SHIM_ADD, SHIM_AND, SHIM_OR, SHIM_XOR, SHIM_EXCHANGE };

/* `order` is SHIM_ACQUIRES, SHIM_RELEASES, both or neither. Those that return a value return the old one. */
void shim_load(const volatile void *address, size_t size, void *value, int order);
void shim_store(volatile void *address, size_t size, const void *value, int order);
u64 shim_update(volatile void *address, size_t size, int operation, u64 operand, int order);
u64 shim_compare_exchange(volatile void *address, size_t size, u64 expected, u64 value, int order);
void shim_fence(int order);

#define SHIM_LOAD(place, order) ({ \
	SHIM_VALUE_TYPE(place) shim_loaded; \
	SHIM_TRACED(shim_load(&(place), sizeof shim_loaded, &shim_loaded, order)); \
	shim_loaded; })
#define SHIM_STORE(place, value, order) ({ \
	SHIM_VALUE_TYPE(place) shim_stored = (value); \
	SHIM_TRACED(shim_store(&(place), sizeof shim_stored, &shim_stored, order)); })
#define SHIM_UPDATE(place, operation, operand, order) \
	((SHIM_VALUE_TYPE(place))SHIM_TRACED(shim_update(&(place), sizeof(place), operation, (u64)(operand), order)))
#define SHIM_CMPXCHG(place, expected, value, order) \
	((SHIM_VALUE_TYPE(place))SHIM_TRACED(shim_compare_exchange(&(place), sizeof(place), (u64)(expected), (u64)(value), order)))
#define SHIM_TRY_CMPXCHG(place, expected, value, order) ({ \
	__auto_type shim_seen = (expected); \
	__auto_type shim_hoped = *shim_seen; \
	(*shim_seen = SHIM_CMPXCHG(place, shim_hoped, value, order)) == shim_hoped; })

#define READ_ONCE(place) SHIM_LOAD(place, 0)
#define WRITE_ONCE(place, value) SHIM_STORE(place, value, 0)
#define smp_load_acquire(pointer) SHIM_LOAD(*(pointer), SHIM_ACQUIRES)
#define smp_store_release(pointer, value) SHIM_STORE(*(pointer), value, SHIM_RELEASES)
#define smp_store_mb(place, value) (WRITE_ONCE(place, value), smp_mb())
#define xchg(pointer, value) SHIM_UPDATE(*(pointer), SHIM_EXCHANGE, value, SHIM_ORDERED)
#define cmpxchg(pointer, expected, value) SHIM_CMPXCHG(*(pointer), expected, value, SHIM_ORDERED)
#define cmpxchg64 cmpxchg
#define try_cmpxchg(pointer, expected, value) SHIM_TRY_CMPXCHG(*(pointer), expected, value, SHIM_ORDERED)
#define data_race(expression) ({ \
	shim_ignore_races(1); \
	__auto_type shim_raced = (expression); \
	shim_ignore_races(-1); \
	shim_raced; })

#define mb() SHIM_TRACED(shim_fence(SHIM_ORDERED))
#define rmb() SHIM_TRACED(shim_fence(SHIM_ACQUIRES))
#define wmb() SHIM_TRACED(shim_fence(SHIM_RELEASES))
#define smp_mb mb
#define smp_rmb rmb
#define smp_wmb wmb
#define dma_rmb rmb
#define dma_wmb wmb
#define smp_mb__before_atomic mb
#define smp_mb__after_atomic mb

typedef struct { int counter; } atomic_t;
typedef struct { long counter; } atomic_long_t;
typedef struct { s64 counter; } atomic64_t;

/* Each of these serves all three types. One that returns nothing orders nothing. */
#define ATOMIC_INIT(value) { value }
#define atomic_read(atom) READ_ONCE((atom)->counter)
#define atomic_read_acquire(atom) smp_load_acquire(&(atom)->counter)
#define atomic_set(atom, value) WRITE_ONCE((atom)->counter, value)
#define atomic_set_release(atom, value) smp_store_release(&(atom)->counter, value)
#define atomic_add(value, atom) ((void)SHIM_UPDATE((atom)->counter, SHIM_ADD, value, 0))
#define atomic_and(value, atom) ((void)SHIM_UPDATE((atom)->counter, SHIM_AND, value, 0))
#define atomic_or(value, atom) ((void)SHIM_UPDATE((atom)->counter, SHIM_OR, value, 0))
#define atomic_xor(value, atom) ((void)SHIM_UPDATE((atom)->counter, SHIM_XOR, value, 0))
#define atomic_andnot(value, atom) atomic_and(~(u64)(value), atom)
#define atomic_sub(value, atom) atomic_add(-(u64)(value), atom)
#define atomic_inc(atom) atomic_add(1, atom)
#define atomic_dec(atom) atomic_sub(1, atom)
#define atomic_fetch_add(value, atom) SHIM_UPDATE((atom)->counter, SHIM_ADD, value, SHIM_ORDERED)
#define atomic_fetch_and(value, atom) SHIM_UPDATE((atom)->counter, SHIM_AND, value, SHIM_ORDERED)
#define atomic_fetch_or(value, atom) SHIM_UPDATE((atom)->counter, SHIM_OR, value, SHIM_ORDERED)
#define atomic_fetch_sub(value, atom) atomic_fetch_add(-(u64)(value), atom)
#define atomic_fetch_inc(atom) atomic_fetch_add(1, atom)
#define atomic_fetch_dec(atom) atomic_fetch_sub(1, atom)
#define atomic_add_return(value, atom) ({ typeof((atom)->counter) shim_added = (value); atomic_fetch_add(shim_added, atom) + shim_added; })
#define atomic_sub_return(value, atom) atomic_add_return(-(u64)(value), atom)
#define atomic_inc_return(atom) atomic_add_return(1, atom)
#define atomic_dec_return(atom) atomic_sub_return(1, atom)
#define atomic_sub_and_test(value, atom) (atomic_sub_return(value, atom) == 0)
#define atomic_inc_and_test(atom) (atomic_inc_return(atom) == 0)
#define atomic_dec_and_test(atom) (atomic_dec_return(atom) == 0)
#define atomic_add_negative(value, atom) (atomic_add_return(value, atom) < 0)
#define atomic_xchg(atom, value) xchg(&(atom)->counter, value)
#define atomic_cmpxchg(atom, expected, value) cmpxchg(&(atom)->counter, expected, value)
#define atomic_try_cmpxchg(atom, expected, value) try_cmpxchg(&(atom)->counter, expected, value)
/* Adds if the condition on shim_old holds, and gives shim_old. */
#define SHIM_ADD_IF(atom, value, condition) ({ \
	__auto_type shim_atom = (atom); \
	__auto_type shim_old = atomic_read(shim_atom); \
	while ((condition) && !atomic_try_cmpxchg(shim_atom, &shim_old, shim_old + (value))) \
		; \
	shim_old; })
#define atomic_fetch_add_unless(atom, value, limit) SHIM_ADD_IF(atom, value, shim_old != (limit))
#define atomic_add_unless(atom, value, limit) ({ typeof((atom)->counter) shim_limit = (limit); atomic_fetch_add_unless(atom, value, shim_limit) != shim_limit; })
#define atomic_inc_not_zero(atom) atomic_add_unless(atom, 1, 0)
#define atomic_dec_if_positive(atom) (SHIM_ADD_IF(atom, -1, shim_old > 0) - 1)

#define ATOMIC64_INIT ATOMIC_INIT
#define ATOMIC_LONG_INIT ATOMIC_INIT
#define atomic64_read atomic_read
#define atomic64_set atomic_set
#define atomic64_add atomic_add
#define atomic64_sub atomic_sub
#define atomic64_inc atomic_inc
#define atomic64_dec atomic_dec
#define atomic64_add_return atomic_add_return
#define atomic64_sub_return atomic_sub_return
#define atomic64_inc_return atomic_inc_return
#define atomic64_dec_return atomic_dec_return
#define atomic64_dec_and_test atomic_dec_and_test
#define atomic64_fetch_add atomic_fetch_add
#define atomic64_fetch_inc atomic_fetch_inc
#define atomic64_xchg atomic_xchg
#define atomic64_cmpxchg atomic_cmpxchg
#define atomic64_try_cmpxchg atomic_try_cmpxchg
#define atomic_long_read atomic_read
#define atomic_long_set atomic_set
#define atomic_long_add atomic_add
#define atomic_long_sub atomic_sub
#define atomic_long_inc atomic_inc
#define atomic_long_dec atomic_dec
#define atomic_long_add_return atomic_add_return
#define atomic_long_sub_return atomic_sub_return
#define atomic_long_inc_return atomic_inc_return
#define atomic_long_dec_return atomic_dec_return
#define atomic_long_dec_and_test atomic_dec_and_test
#define atomic_long_fetch_add atomic_fetch_add
#define atomic_long_fetch_inc atomic_fetch_inc
#define atomic_long_xchg atomic_xchg
#define atomic_long_cmpxchg atomic_cmpxchg
#define atomic_long_try_cmpxchg atomic_try_cmpxchg

typedef struct { atomic_t refs; } refcount_t;
struct kref { refcount_t refcount; };

/* Gives the new count. Adding to zero or going below it is a finding. */
int shim_count_references(refcount_t *count, int change);

#define REFCOUNT_INIT(value) { ATOMIC_INIT(value) }
#define refcount_set(count, value) atomic_set(&(count)->refs, value)
#define refcount_read(count) ((unsigned int)atomic_read(&(count)->refs))
#define refcount_add(value, count) ((void)SHIM_TRACED(shim_count_references(count, value)))
#define refcount_inc(count) refcount_add(1, count)
#define refcount_inc_not_zero(count) atomic_inc_not_zero(&(count)->refs)
#define refcount_sub_and_test(value, count) (SHIM_TRACED(shim_count_references(count, -(value))) == 0)
#define refcount_dec_and_test(count) refcount_sub_and_test(1, count)
#define refcount_dec(count) ((void)SHIM_WARN(refcount_dec_and_test(count), "refcount_dec() to zero", 0))
#define refcount_dec_if_one(count) (atomic_cmpxchg(&(count)->refs, 1, 0) == 1)
#define refcount_dec_not_one(count) atomic_add_unless(&(count)->refs, -1, 1)
#define SHIM_DEC_AND_LOCK(count, it, lock, unlock) \
	(!refcount_dec_not_one(count) && (lock(it), refcount_dec_and_test(count) || (unlock(it), false)))
#define refcount_dec_and_mutex_lock(count, it) SHIM_DEC_AND_LOCK(count, it, mutex_lock, mutex_unlock)
#define refcount_dec_and_lock(count, it) SHIM_DEC_AND_LOCK(count, it, spin_lock, spin_unlock)
#define KREF_INIT(value) { REFCOUNT_INIT(value) }
#define kref_init(it) refcount_set(&(it)->refcount, 1)
#define kref_read(it) refcount_read(&(it)->refcount)
#define kref_get(it) refcount_inc(&(it)->refcount)
#define kref_get_unless_zero(it) refcount_inc_not_zero(&(it)->refcount)
#define kref_put(it, release) ({ struct kref *shim_kref = (it); refcount_dec_and_test(&shim_kref->refcount) && ((release)(shim_kref), true); })

#endif
