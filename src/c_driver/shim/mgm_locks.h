/* Mutexes, semaphores and spinlocks. One thread runs, so they only keep the books: see locks.c. */
#ifndef MGM_LOCKS_H
#define MGM_LOCKS_H

#include "mgm_kernel.h"

struct mgm_lock {
	/* How many holders it admits, which is 0 until it is initialised. */
	int capacity;
	bool spins;
};

struct mutex { struct mgm_lock lock; };
struct semaphore { struct mgm_lock lock; };
struct rw_semaphore { struct mgm_lock lock; };
typedef struct { struct mgm_lock lock; } spinlock_t;

void mgm_init_lock(struct mgm_lock *lock, int capacity, bool spins);
/* Returns 0, as an uninterrupted wait does. */
int mgm_acquire(struct mgm_lock *lock);
void mgm_release(struct mgm_lock *lock);
bool mgm_is_held(const struct mgm_lock *lock);

#define DEFINE_MUTEX(name) struct mutex name = { { 1, false } }
#define DECLARE_MUTEX(name) struct semaphore name = { { 1, false } }
#define DEFINE_SEMAPHORE(name, count) struct semaphore name = { { count, false } }
#define DECLARE_RWSEM(name) struct rw_semaphore name = { { 1, false } }
#define DEFINE_SPINLOCK(name) spinlock_t name = { { 1, true } }
#define sema_init(it, count) MGM_TRACED(mgm_init_lock(&(it)->lock, count, false))
#define mutex_init(it) sema_init(it, 1)
#define init_MUTEX mutex_init
#define init_rwsem mutex_init
#define mutex_destroy(it) sema_init(it, 0)
#define spin_lock_init(it) MGM_TRACED(mgm_init_lock(&(it)->lock, 1, true))

#define mutex_lock(it) MGM_TRACED(mgm_acquire(&(it)->lock))
#define mutex_unlock(it) MGM_TRACED(mgm_release(&(it)->lock))
#define mutex_is_locked(it) mgm_is_held(&(it)->lock)
#define mutex_trylock(it) (!mutex_is_locked(it) && !mutex_lock(it))
#define mutex_lock_interruptible mutex_lock
#define mutex_lock_killable mutex_lock
#define down mutex_lock
#define down_interruptible mutex_lock
#define down_trylock(it) (!mutex_trylock(it))
#define up mutex_unlock
#define down_write mutex_lock
#define up_write mutex_unlock
#define spin_lock mutex_lock
#define spin_lock_bh mutex_lock
#define spin_lock_irq mutex_lock
#define spin_lock_irqsave(it, flags) ((flags) = 0, mutex_lock(it))
#define spin_unlock mutex_unlock
#define spin_unlock_bh mutex_unlock
#define spin_unlock_irq mutex_unlock
#define spin_unlock_irqrestore(it, flags) ((void)(flags), mutex_unlock(it))
#define lockdep_assert_held(it) ((void)WARN_ON(!mutex_is_locked(it)))

/* guard(mutex)(&lock) and scoped_guard(mutex, &lock). */
static inline void mgm_end_scope(struct mgm_lock **lock) { mgm_release(*lock); }
#define MGM_SCOPED(name, it) \
	struct mgm_lock *name __attribute__((cleanup(mgm_end_scope))) = (mutex_lock(it), &(it)->lock)
#define MGM_PASTE(a, b) a##b
#define MGM_NUMBERED(name, number) MGM_PASTE(name, number)
#define MGM_GUARD(it) MGM_SCOPED(MGM_NUMBERED(mgm_guard_, __COUNTER__), it)
#define guard(kind) MGM_GUARD
#define scoped_guard(kind, it) \
	for (MGM_SCOPED(mgm_scope, it), *mgm_once = mgm_scope; mgm_once; mgm_once = NULL)

#endif
