/* Per-CPU counters, and sequence locks. A sum is the same on any number of processors, so there is one. */
#ifndef MGM_PERCPU_H
#define MGM_PERCPU_H

#include "atomic.h"
#include "memory.h"
#include "time.h"

#define NR_CPUS 1
#define nr_cpu_ids 1
#define num_online_cpus() 1
#define num_possible_cpus() 1
#define for_each_possible_cpu(cpu) for ((cpu) = 0; (cpu) < NR_CPUS; (cpu)++)
#define for_each_online_cpu for_each_possible_cpu
#define DEFINE_PER_CPU(type, name) typeof(type) name
#define alloc_percpu(type) ((typeof(type) *)SHIM_ALLOCATE(SHIM_PER_CPU, sizeof(type), GFP_KERNEL | __GFP_ZERO))
#define free_percpu(memory) SHIM_TRACED(shim_free_from(SHIM_PER_CPU, memory))
#define per_cpu(variable, cpu) (variable)
#define per_cpu_ptr(pointer, cpu) (pointer)
#define this_cpu_add(variable, count) ((void)SHIM_UPDATE(variable, SHIM_ADD, count, 0))
#define this_cpu_inc(variable) this_cpu_add(variable, 1)
#define this_cpu_dec(variable) this_cpu_add(variable, -1)
/* With these, the result would depend on which processor each call runs on. */
#define smp_processor_id() SHIM_UNMODELLED(int, smp_processor_id)
#define raw_smp_processor_id() SHIM_UNMODELLED(int, raw_smp_processor_id)
#define this_cpu_ptr(pointer) SHIM_UNMODELLED(typeof(&*(pointer)), this_cpu_ptr)
#define this_cpu_read(variable) SHIM_UNMODELLED(typeof(variable), this_cpu_read)
#define this_cpu_write(variable, value) SHIM_UNMODELLED(void, this_cpu_write)

/* A reader's accesses may meet a writer's, since it then reads again. */
typedef struct { unsigned int sequence; spinlock_t lock; } seqlock_t;
#define DEFINE_SEQLOCK(name) seqlock_t name = { 0, __SPIN_LOCK_UNLOCKED(name) }
#define seqlock_init(it) ((it)->sequence = 0, spin_lock_init(&(it)->lock))
#define SHIM_NEXT_SEQUENCE(it) ((void)SHIM_UPDATE((it)->sequence, SHIM_ADD, 1, SHIM_ORDERED))
#define write_seqlock(it) (spin_lock(&(it)->lock), SHIM_NEXT_SEQUENCE(it))
#define write_sequnlock(it) (SHIM_NEXT_SEQUENCE(it), spin_unlock(&(it)->lock))
#define write_seqlock_irqsave(it, flags) (local_irq_save(flags), write_seqlock(it))
#define write_sequnlock_irqrestore(it, flags) (write_sequnlock(it), local_irq_restore(flags))
#define read_seqbegin(it) (shim_ignore_races(1), smp_load_acquire(&(it)->sequence) & ~1U)
#define read_seqretry(it, start) (shim_ignore_races(-1), smp_load_acquire(&(it)->sequence) != (start))

#endif
