/* Marked accesses, barriers, atomics and reference counts. */
#ifndef MGM_ATOMIC_H
#define MGM_ATOMIC_H

#include "locks.h"

enum { MGM_ORDERED = MGM_ACQUIRES | MGM_RELEASES };
enum mgm_operation { MGM_ADD, MGM_AND, MGM_OR, MGM_XOR, MGM_EXCHANGE };

/* `order` is MGM_ACQUIRES, MGM_RELEASES, both or neither. Those that return a value return the old one. */
void mgm_load(const volatile void *address, size_t size, void *value, int order);
void mgm_store(volatile void *address, size_t size, const void *value, int order);
u64 mgm_update(volatile void *address, size_t size, int operation, u64 operand, int order);
u64 mgm_compare_exchange(volatile void *address, size_t size, u64 expected, u64 value, int order);
void mgm_fence(int order);

#define MGM_LOAD(place, order) ({ \
	MGM_VALUE_TYPE(place) mgm_loaded; \
	MGM_TRACED(mgm_load(&(place), sizeof mgm_loaded, &mgm_loaded, order)); \
	mgm_loaded; })
#define MGM_STORE(place, value, order) ({ \
	MGM_VALUE_TYPE(place) mgm_stored = (value); \
	MGM_TRACED(mgm_store(&(place), sizeof mgm_stored, &mgm_stored, order)); })
#define MGM_UPDATE(place, operation, operand, order) \
	((MGM_VALUE_TYPE(place))MGM_TRACED(mgm_update(&(place), sizeof(place), operation, (u64)(operand), order)))
#define MGM_CMPXCHG(place, expected, value, order) \
	((MGM_VALUE_TYPE(place))MGM_TRACED(mgm_compare_exchange(&(place), sizeof(place), (u64)(expected), (u64)(value), order)))
#define MGM_TRY_CMPXCHG(place, expected, value, order) ({ \
	__auto_type mgm_seen = (expected); \
	__auto_type mgm_hoped = *mgm_seen; \
	(*mgm_seen = MGM_CMPXCHG(place, mgm_hoped, value, order)) == mgm_hoped; })

#define READ_ONCE(place) MGM_LOAD(place, 0)
#define WRITE_ONCE(place, value) MGM_STORE(place, value, 0)
#define smp_load_acquire(pointer) MGM_LOAD(*(pointer), MGM_ACQUIRES)
#define smp_store_release(pointer, value) MGM_STORE(*(pointer), value, MGM_RELEASES)
#define smp_store_mb(place, value) (WRITE_ONCE(place, value), smp_mb())
#define xchg(pointer, value) MGM_UPDATE(*(pointer), MGM_EXCHANGE, value, MGM_ORDERED)
#define cmpxchg(pointer, expected, value) MGM_CMPXCHG(*(pointer), expected, value, MGM_ORDERED)
#define cmpxchg64 cmpxchg
#define try_cmpxchg(pointer, expected, value) MGM_TRY_CMPXCHG(*(pointer), expected, value, MGM_ORDERED)
#define data_race(expression) ({ \
	mgm_ignore_races(1); \
	__auto_type mgm_raced = (expression); \
	mgm_ignore_races(-1); \
	mgm_raced; })

#define mb() MGM_TRACED(mgm_fence(MGM_ORDERED))
#define rmb() MGM_TRACED(mgm_fence(MGM_ACQUIRES))
#define wmb() MGM_TRACED(mgm_fence(MGM_RELEASES))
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
#define atomic_add(value, atom) ((void)MGM_UPDATE((atom)->counter, MGM_ADD, value, 0))
#define atomic_and(value, atom) ((void)MGM_UPDATE((atom)->counter, MGM_AND, value, 0))
#define atomic_or(value, atom) ((void)MGM_UPDATE((atom)->counter, MGM_OR, value, 0))
#define atomic_xor(value, atom) ((void)MGM_UPDATE((atom)->counter, MGM_XOR, value, 0))
#define atomic_andnot(value, atom) atomic_and(~(u64)(value), atom)
#define atomic_sub(value, atom) atomic_add(-(u64)(value), atom)
#define atomic_inc(atom) atomic_add(1, atom)
#define atomic_dec(atom) atomic_sub(1, atom)
#define atomic_fetch_add(value, atom) MGM_UPDATE((atom)->counter, MGM_ADD, value, MGM_ORDERED)
#define atomic_fetch_and(value, atom) MGM_UPDATE((atom)->counter, MGM_AND, value, MGM_ORDERED)
#define atomic_fetch_or(value, atom) MGM_UPDATE((atom)->counter, MGM_OR, value, MGM_ORDERED)
#define atomic_fetch_sub(value, atom) atomic_fetch_add(-(u64)(value), atom)
#define atomic_fetch_inc(atom) atomic_fetch_add(1, atom)
#define atomic_fetch_dec(atom) atomic_fetch_sub(1, atom)
#define atomic_add_return(value, atom) ({ typeof((atom)->counter) mgm_added = (value); atomic_fetch_add(mgm_added, atom) + mgm_added; })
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
/* Adds if the condition on mgm_old holds, and gives mgm_old. */
#define MGM_ADD_IF(atom, value, condition) ({ \
	__auto_type mgm_atom = (atom); \
	__auto_type mgm_old = atomic_read(mgm_atom); \
	while ((condition) && !atomic_try_cmpxchg(mgm_atom, &mgm_old, mgm_old + (value))) \
		; \
	mgm_old; })
#define atomic_fetch_add_unless(atom, value, limit) MGM_ADD_IF(atom, value, mgm_old != (limit))
#define atomic_add_unless(atom, value, limit) ({ typeof((atom)->counter) mgm_limit = (limit); atomic_fetch_add_unless(atom, value, mgm_limit) != mgm_limit; })
#define atomic_inc_not_zero(atom) atomic_add_unless(atom, 1, 0)
#define atomic_dec_if_positive(atom) (MGM_ADD_IF(atom, -1, mgm_old > 0) - 1)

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
int mgm_count_references(refcount_t *count, int change);

#define REFCOUNT_INIT(value) { ATOMIC_INIT(value) }
#define refcount_set(count, value) atomic_set(&(count)->refs, value)
#define refcount_read(count) ((unsigned int)atomic_read(&(count)->refs))
#define refcount_add(value, count) ((void)MGM_TRACED(mgm_count_references(count, value)))
#define refcount_inc(count) refcount_add(1, count)
#define refcount_inc_not_zero(count) atomic_inc_not_zero(&(count)->refs)
#define refcount_sub_and_test(value, count) (MGM_TRACED(mgm_count_references(count, -(value))) == 0)
#define refcount_dec_and_test(count) refcount_sub_and_test(1, count)
#define refcount_dec(count) ((void)MGM_WARN(refcount_dec_and_test(count), "refcount_dec() to zero", 0))
#define refcount_dec_if_one(count) (atomic_cmpxchg(&(count)->refs, 1, 0) == 1)
#define refcount_dec_not_one(count) atomic_add_unless(&(count)->refs, -1, 1)
#define MGM_DEC_AND_LOCK(count, it, lock, unlock) \
	(!refcount_dec_not_one(count) && (lock(it), refcount_dec_and_test(count) || (unlock(it), false)))
#define refcount_dec_and_mutex_lock(count, it) MGM_DEC_AND_LOCK(count, it, mutex_lock, mutex_unlock)
#define refcount_dec_and_lock(count, it) MGM_DEC_AND_LOCK(count, it, spin_lock, spin_unlock)
#define KREF_INIT(value) { REFCOUNT_INIT(value) }
#define kref_init(it) refcount_set(&(it)->refcount, 1)
#define kref_read(it) refcount_read(&(it)->refcount)
#define kref_get(it) refcount_inc(&(it)->refcount)
#define kref_get_unless_zero(it) refcount_inc_not_zero(&(it)->refcount)
#define kref_put(it, release) ({ struct kref *mgm_kref = (it); refcount_dec_and_test(&mgm_kref->refcount) && ((release)(mgm_kref), true); })

#endif
