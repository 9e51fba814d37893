/* Mutexes, semaphores, spinlocks, and the sections in which a caller may not sleep. */
#ifndef MGM_LOCKS_H
#define MGM_LOCKS_H

#include "bug.h"
#include "cleanup.h"
#include "errors.h"
#include "mgm_sync.h"

struct mutex { struct shim_lock lock; };
struct semaphore { struct shim_lock lock; };
struct rw_semaphore { struct shim_lock lock; };
typedef struct spinlock { struct shim_lock lock; } spinlock_t, raw_spinlock_t;
typedef struct { struct shim_lock lock; } rwlock_t;

#define __MUTEX_INITIALIZER(name) { { SHIM_MUTEX, 1 } }
#define __SEMAPHORE_INITIALIZER(name, count) { { SHIM_SEMAPHORE, count } }
#define __RWSEM_INITIALIZER(name) { { SHIM_RW_SEMAPHORE, 1 } }
#define __SPIN_LOCK_UNLOCKED(name) { { SHIM_SPINLOCK, 1 } }
#define __RW_LOCK_UNLOCKED(name) { { SHIM_RW_SPINLOCK, 1 } }
#define DEFINE_MUTEX(name) struct mutex name = __MUTEX_INITIALIZER(name)
/* The count came in Linux 6.4. */
#define DEFINE_SEMAPHORE(name, ...) struct semaphore name = __SEMAPHORE_INITIALIZER(name, SHIM_SECOND(unused, ##__VA_ARGS__, 1, unused))
#define DECLARE_MUTEX(name) DEFINE_SEMAPHORE(name, 1)
#define DECLARE_RWSEM(name) struct rw_semaphore name = __RWSEM_INITIALIZER(name)
#define DEFINE_SPINLOCK(name) spinlock_t name = __SPIN_LOCK_UNLOCKED(name)
#define DEFINE_RAW_SPINLOCK DEFINE_SPINLOCK
#define DEFINE_RWLOCK(name) rwlock_t name = __RW_LOCK_UNLOCKED(name)

/* A lock of another type is a compile error, as it is in a kernel. */
#define SHIM_LOCK_IN(type, it) (&(type *){ it }->lock)
#define SHIM_INIT(type, it, kind, count) SHIM_TRACED(shim_init_lock(SHIM_LOCK_IN(type, it), kind, count))
#define SHIM_TAKE(type, it, how) SHIM_TRACED(shim_acquire(SHIM_LOCK_IN(type, it), how))
static inline int shim_error_if(bool has_failed, int error) { return has_failed ? error : 0; }
#define SHIM_TAKE_UNLESS_SIGNALLED(type, it, how) shim_error_if(SHIM_TAKE(type, it, (how) | SHIM_INTERRUPTIBLE), -EINTR)
#define SHIM_RELEASE(type, it, how) SHIM_TRACED(shim_release(SHIM_LOCK_IN(type, it), how))
#define SHIM_IS_LOCKED(type, it) SHIM_TRACED(shim_is_locked(SHIM_LOCK_IN(const type, it)))

#define mutex_init(it) SHIM_INIT(struct mutex, it, SHIM_MUTEX, 1)
#define mutex_destroy(it) SHIM_INIT(struct mutex, it, SHIM_NO_LOCK, 0)
#define mutex_lock(it) ((void)SHIM_TAKE(struct mutex, it, 0))
#define mutex_lock_interruptible(it) SHIM_TAKE_UNLESS_SIGNALLED(struct mutex, it, 0)
#define mutex_lock_killable mutex_lock_interruptible
#define mutex_lock_nested(it, subclass) mutex_lock(it)
#define mutex_lock_nest_lock(it, outer) mutex_lock(it)
#define mutex_lock_interruptible_nested(it, subclass) mutex_lock_interruptible(it)
#define mutex_trylock(it) (!SHIM_TAKE(struct mutex, it, SHIM_TRY))
#define mutex_unlock(it) SHIM_RELEASE(struct mutex, it, 0)
#define mutex_is_locked(it) SHIM_IS_LOCKED(struct mutex, it)

#define sema_init(it, count) SHIM_INIT(struct semaphore, it, SHIM_SEMAPHORE, count)
#define init_MUTEX(it) sema_init(it, 1)
#define down(it) ((void)SHIM_TAKE(struct semaphore, it, 0))
#define down_interruptible(it) SHIM_TAKE_UNLESS_SIGNALLED(struct semaphore, it, 0)
#define down_killable down_interruptible
/* Unlike every other trylock, it returns 0 on success. */
#define down_trylock(it) SHIM_TAKE(struct semaphore, it, SHIM_TRY)
#define down_timeout(it, timeout) ((void)(timeout), shim_error_if(down_interruptible(it), -ETIME))
#define up(it) SHIM_RELEASE(struct semaphore, it, 0)

#define init_rwsem(it) SHIM_INIT(struct rw_semaphore, it, SHIM_RW_SEMAPHORE, 1)
#define down_read(it) ((void)SHIM_TAKE(struct rw_semaphore, it, SHIM_SHARED))
#define down_read_nested(it, subclass) down_read(it)
#define down_read_interruptible(it) SHIM_TAKE_UNLESS_SIGNALLED(struct rw_semaphore, it, SHIM_SHARED)
#define down_read_killable down_read_interruptible
#define down_read_trylock(it) (!SHIM_TAKE(struct rw_semaphore, it, SHIM_SHARED | SHIM_TRY))
#define up_read(it) SHIM_RELEASE(struct rw_semaphore, it, SHIM_SHARED)
#define down_write(it) ((void)SHIM_TAKE(struct rw_semaphore, it, 0))
#define down_write_nested(it, subclass) down_write(it)
#define down_write_killable(it) SHIM_TAKE_UNLESS_SIGNALLED(struct rw_semaphore, it, 0)
#define down_write_trylock(it) (!SHIM_TAKE(struct rw_semaphore, it, SHIM_TRY))
#define up_write(it) SHIM_RELEASE(struct rw_semaphore, it, 0)
#define rwsem_is_locked(it) SHIM_IS_LOCKED(struct rw_semaphore, it)

/* Enters a section, or leaves it with -1. */
void shim_nest(int section, int change);
/* Returns whether they were off before. */
bool shim_set_interrupts_off(bool are_off);

#define preempt_disable() SHIM_TRACED(shim_nest(SHIM_PREEMPTION_OFF, 1))
#define preempt_enable() SHIM_TRACED(shim_nest(SHIM_PREEMPTION_OFF, -1))
#define local_bh_disable() SHIM_TRACED(shim_nest(SHIM_SOFTIRQS_OFF, 1))
#define local_bh_enable() SHIM_TRACED(shim_nest(SHIM_SOFTIRQS_OFF, -1))
#define local_irq_disable() ((void)SHIM_TRACED(shim_set_interrupts_off(true)))
#define local_irq_enable() ((void)SHIM_TRACED(shim_set_interrupts_off(false)))
#define local_irq_save(flags) ((void)((flags) = SHIM_TRACED(shim_set_interrupts_off(true))))
#define local_irq_restore(flags) ((void)SHIM_TRACED(shim_set_interrupts_off(flags)))
#define irqs_disabled() shim_depth(SHIM_INTERRUPTS_OFF)
#define in_softirq() shim_depth(SHIM_SOFTIRQS_OFF)
#define in_interrupt() in_softirq()
#define in_hardirq() 0
#define in_irq() 0
#define in_serving_softirq() shim_depth(SHIM_IN_SOFTIRQ)
#define in_task() (!in_serving_softirq())
#define might_sleep() SHIM_TRACED(shim_may_sleep())
#define might_sleep_if(condition) ((condition) ? might_sleep() : (void)0)

#define spin_lock_init(it) SHIM_INIT(spinlock_t, it, SHIM_SPINLOCK, 1)
#define spin_lock(it) ((void)SHIM_TAKE(spinlock_t, it, 0))
#define spin_lock_nested(it, subclass) spin_lock(it)
#define spin_lock_bh(it) (local_bh_disable(), spin_lock(it))
#define spin_lock_irq(it) (local_irq_disable(), spin_lock(it))
#define spin_lock_irqsave(it, flags) (local_irq_save(flags), spin_lock(it))
#define spin_lock_irqsave_nested(it, flags, subclass) spin_lock_irqsave(it, flags)
#define spin_trylock(it) (!SHIM_TAKE(spinlock_t, it, SHIM_TRY))
#define spin_trylock_bh(it) (local_bh_disable(), spin_trylock(it) || (local_bh_enable(), false))
#define spin_trylock_irq(it) (local_irq_disable(), spin_trylock(it) || (local_irq_enable(), false))
#define spin_trylock_irqsave(it, flags) (local_irq_save(flags), spin_trylock(it) || (local_irq_restore(flags), false))
#define spin_unlock(it) SHIM_RELEASE(spinlock_t, it, 0)
#define spin_unlock_bh(it) (spin_unlock(it), local_bh_enable())
#define spin_unlock_irq(it) (spin_unlock(it), local_irq_enable())
#define spin_unlock_irqrestore(it, flags) (spin_unlock(it), local_irq_restore(flags))
#define spin_is_locked(it) SHIM_IS_LOCKED(spinlock_t, it)
#define assert_spin_locked(it) BUG_ON(!spin_is_locked(it))

#define raw_spin_lock_init spin_lock_init
#define raw_spin_lock spin_lock
#define raw_spin_lock_irq spin_lock_irq
#define raw_spin_lock_irqsave spin_lock_irqsave
#define raw_spin_unlock spin_unlock
#define raw_spin_unlock_irq spin_unlock_irq
#define raw_spin_unlock_irqrestore spin_unlock_irqrestore

#define rwlock_init(it) SHIM_INIT(rwlock_t, it, SHIM_RW_SPINLOCK, 1)
#define read_lock(it) ((void)SHIM_TAKE(rwlock_t, it, SHIM_SHARED))
#define read_lock_bh(it) (local_bh_disable(), read_lock(it))
#define read_lock_irq(it) (local_irq_disable(), read_lock(it))
#define read_lock_irqsave(it, flags) (local_irq_save(flags), read_lock(it))
#define read_trylock(it) (!SHIM_TAKE(rwlock_t, it, SHIM_SHARED | SHIM_TRY))
#define read_unlock(it) SHIM_RELEASE(rwlock_t, it, SHIM_SHARED)
#define read_unlock_bh(it) (read_unlock(it), local_bh_enable())
#define read_unlock_irq(it) (read_unlock(it), local_irq_enable())
#define read_unlock_irqrestore(it, flags) (read_unlock(it), local_irq_restore(flags))
#define write_lock(it) ((void)SHIM_TAKE(rwlock_t, it, 0))
#define write_lock_bh(it) (local_bh_disable(), write_lock(it))
#define write_lock_irq(it) (local_irq_disable(), write_lock(it))
#define write_lock_irqsave(it, flags) (local_irq_save(flags), write_lock(it))
#define write_trylock(it) (!SHIM_TAKE(rwlock_t, it, SHIM_TRY))
#define write_unlock(it) SHIM_RELEASE(rwlock_t, it, 0)
#define write_unlock_bh(it) (write_unlock(it), local_bh_enable())
#define write_unlock_irq(it) (write_unlock(it), local_irq_enable())
#define write_unlock_irqrestore(it, flags) (write_unlock(it), local_irq_restore(flags))

/* Lockdep's assertions are on. Its classes mean nothing here, since locks are judged by what happens. */
struct lock_class_key { char unused; };
#define SINGLE_DEPTH_NESTING 1
#define lockdep_register_key(key) ((void)(key))
#define lockdep_unregister_key(key) ((void)(key))
#define lockdep_set_class(it, key) ((void)(it), (void)(key))
#define lockdep_set_subclass lockdep_set_class
#define __mutex_init(it, name, key) mutex_init(it)
#define lockdep_is_held(it) (shim_holds(&(it)->lock, 0) || shim_holds(&(it)->lock, SHIM_SHARED))
#define lockdep_assert(condition) ((void)SHIM_WARN(!(condition), "lockdep_assert(" #condition ")", 0))
#define lockdep_assert_held(it) ((void)SHIM_WARN(!lockdep_is_held(it), "lockdep_assert_held(" #it ")", 0))
#define lockdep_assert_not_held(it) ((void)SHIM_WARN(lockdep_is_held(it), "lockdep_assert_not_held(" #it ")", 0))
#define lockdep_assert_held_once lockdep_assert_held
#define lockdep_assert_held_read(it) ((void)SHIM_WARN(!shim_holds(&(it)->lock, SHIM_SHARED), "lockdep_assert_held_read(" #it ")", 0))
#define lockdep_assert_held_write(it) ((void)SHIM_WARN(!shim_holds(&(it)->lock, 0), "lockdep_assert_held_write(" #it ")", 0))
#define rwsem_assert_held lockdep_assert_held
#define rwsem_assert_held_write lockdep_assert_held_write
#define lockdep_assert_irqs_enabled() lockdep_assert(!irqs_disabled())
#define lockdep_assert_irqs_disabled() lockdep_assert(irqs_disabled())

DEFINE_GUARD(mutex, struct mutex *, mutex_lock(_T), mutex_unlock(_T))
DEFINE_GUARD_COND(mutex, _try, mutex_trylock(_T))
DEFINE_GUARD_COND(mutex, _intr, !mutex_lock_interruptible(_T))
DEFINE_GUARD_COND(mutex, _kill, !mutex_lock_killable(_T))
DEFINE_GUARD(rwsem_read, struct rw_semaphore *, down_read(_T), up_read(_T))
DEFINE_GUARD_COND(rwsem_read, _try, down_read_trylock(_T))
DEFINE_GUARD_COND(rwsem_read, _intr, !down_read_interruptible(_T))
DEFINE_GUARD(rwsem_write, struct rw_semaphore *, down_write(_T), up_write(_T))
DEFINE_GUARD_COND(rwsem_write, _try, down_write_trylock(_T))

#define SHIM_SPINNING_GUARDS(name, type, prefix) \
	DEFINE_GUARD(name, type *, prefix##_lock(_T), prefix##_unlock(_T)) \
	DEFINE_GUARD(name##_bh, type *, prefix##_lock_bh(_T), prefix##_unlock_bh(_T)) \
	DEFINE_GUARD(name##_irq, type *, prefix##_lock_irq(_T), prefix##_unlock_irq(_T)) \
	DEFINE_LOCK_GUARD_1(name##_irqsave, type, prefix##_lock_irqsave(_T->lock, _T->flags), \
			    prefix##_unlock_irqrestore(_T->lock, _T->flags), unsigned long flags)
SHIM_SPINNING_GUARDS(spinlock, spinlock_t, spin)
SHIM_SPINNING_GUARDS(raw_spinlock, raw_spinlock_t, spin)
SHIM_SPINNING_GUARDS(read_lock, rwlock_t, read)
SHIM_SPINNING_GUARDS(write_lock, rwlock_t, write)
DEFINE_GUARD_COND(spinlock, _try, spin_trylock(_T))
DEFINE_GUARD_COND(spinlock_bh, _try, spin_trylock_bh(_T))
DEFINE_GUARD_COND(spinlock_irq, _try, spin_trylock_irq(_T))
DEFINE_LOCK_GUARD_1_COND(spinlock_irqsave, _try, spin_trylock_irqsave(_T->lock, _T->flags))
DEFINE_LOCK_GUARD_0(preempt, preempt_disable(), preempt_enable())
DEFINE_LOCK_GUARD_0(irq, local_irq_disable(), local_irq_enable())
DEFINE_LOCK_GUARD_0(irqsave, local_irq_save(_T->flags), local_irq_restore(_T->flags), unsigned long flags)

#endif
