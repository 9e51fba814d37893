/* Judges a driver's locking from one thread: which lock covers each command, and what is left held. */
#include "runtime.h"

enum { MAX_HELD = 8, REMEMBERED = 8 };

/* The locks that are held, oldest first. */
static struct holding {
	const struct mgm_lock *lock;
	struct mgm_source_line place;
	/* Differs for each acquisition, and is never 0. */
	unsigned int serial;
	bool spins;
} held[MAX_HELD];
static size_t held_count;
static unsigned int spinlocks_held;
static int depths[MGM_SECTIONS];
static u64 now;
static unsigned int acquisitions, acquisitions_before_call;
static const void *callers_frame;
/* The acquisitions under which this call first touched the table, and last read its bucket's head. */
static unsigned int first_access, head_read;

/* The lock that last covered a bucket. One lock for each bucket would do, so it is not global. */
static struct { u32 bucket; const struct mgm_lock *lock; } covers[REMEMBERED];
/* The acquisition under which an entry was last read. */
static struct { u32 index; unsigned int serial; } reads[REMEMBERED];

static struct holding *holding_of(const struct mgm_lock *lock)
{
	for (struct holding *holding = held; holding < held + held_count; holding++)
		if (holding->lock == lock)
			return holding;
	return NULL;
}

bool mgm_holds(const struct mgm_lock *lock) { return holding_of(lock); }
bool mgm_is_locked(const struct mgm_lock *lock) { return holding_of(lock); }
int mgm_depth(int section) { return depths[section]; }
void mgm_set_depth(int section, int depth) { depths[section] = depth; }
u64 mgm_microseconds(void) { return now += 10; }
int mgm_caller(void) { return 0; }

/* With one caller, nothing can come between two steps. */
void mgm_before_atomic(const volatile void *address, unsigned long size, int how) {}
void mgm_access(const volatile void *address, unsigned long size, bool writes) {}
void mgm_ignore_races(int change) {}
void mgm_before_allocation(void) {}

static bool is_in_section(void)
{
	return depths[MGM_PREEMPTION_OFF] || depths[MGM_SOFTIRQS_OFF] || depths[MGM_INTERRUPTS_OFF];
}

void mgm_may_sleep(void)
{
	if (spinlocks_held || is_in_section())
		mgm_report("lock-misuse", "a spinlock is held over something that sleeps");
}

void mgm_delay(u64 microseconds, bool sleeps)
{
	might_sleep_if(sleeps);
	now += microseconds;
}

void mgm_init_lock(struct mgm_lock *lock, int kind, int count)
{
	for (int i = 0; i < REMEMBERED; i++) {
		if (covers[i].lock != lock)
			continue;
		if (kind)
			mgm_report("lock-misuse", "a lock that other calls may hold is initialised again");
		covers[i].lock = NULL;
	}
	*lock = (struct mgm_lock){ kind, count };
}

int mgm_acquire(struct mgm_lock *lock, int how)
{
	bool spins = lock->kind >= MGM_SPINLOCK;

	if (how & MGM_TRY && holding_of(lock))
		return 1;
	if (!lock->kind) {
		mgm_report("lock-misuse", "a lock that is not initialised is taken");
		*lock = (struct mgm_lock){ MGM_MUTEX, 1 };
	}
	if (holding_of(lock) || held_count == MAX_HELD)
		mgm_report("driver-hang", "the call waits for a lock that it already holds");
	if (spins)
		spinlocks_held++;
	else
		mgm_may_sleep();
	held[held_count++] = (struct holding){ lock, mgm_place, ++acquisitions, spins };
	return 0;
}

void mgm_release(struct mgm_lock *lock, int how)
{
	struct holding *holding = holding_of(lock);

	if (!holding) {
		mgm_report("lock-misuse", "a lock that is not held is released");
		return;
	}
	spinlocks_held -= holding->spins;
	if (holding != &held[--held_count])
		memmove(holding, holding + 1, (&held[held_count] - holding) * sizeof *holding);
}

void mgm_call_begins(const void *frame)
{
	callers_frame = frame;
}

/* Whether it keeps other calls out: it admits one holder, and is not on this call's stack. */
static bool excludes(const struct mgm_lock *lock)
{
	uintptr_t address = (uintptr_t)lock;

	return lock->count == 1 &&
	       (address > (uintptr_t)callers_frame || address < (uintptr_t)__builtin_frame_address(0));
}

void mgm_before_access(u32 bucket, u32 index, bool writes)
{
	typeof(*covers) *cover = &covers[bucket % REMEMBERED];
	typeof(*reads) *read = &reads[index % REMEMBERED];
	bool is_known = cover->lock && cover->bucket == bucket;
	const struct holding *holding = is_known ? holding_of(cover->lock) : held_count ? held : NULL;

	if (!holding || !excludes(holding->lock)) {
		mgm_report("command-without-lock", "%s runs without the table's lock",
			   writes ? "WRITE_MGM" : "READ_MGM");
		return;
	}
	cover->bucket = bucket;
	cover->lock = holding->lock;
	first_access = first_access ?: holding->serial;

	if (!writes) {
		read->index = index;
		read->serial = holding->serial;
		head_read = index == bucket ? holding->serial : head_read;
	} else if (first_access != holding->serial && read->index == index &&
		   read->serial > acquisitions_before_call) {
		/* Another call may have changed the entry since, or the chain that led to it. */
		if (read->serial != holding->serial)
			mgm_report("command-without-lock", "the lock was dropped between a read and the write");
		else if (head_read != holding->serial)
			mgm_report("command-without-lock", "the lock was dropped between the walk and the write");
	}
}

void mgm_before_command(int command, const void *mailbox, unsigned long size)
{
	mgm_delay(20, true);
}

void mgm_call_returns(void)
{
	acquisitions_before_call = acquisitions;
	first_access = 0;
	if (held_count) {
		mgm_place = held[0].place;
		mgm_report("lock-held-on-return", "the call returns with the lock that it took");
	}
	if (is_in_section())
		mgm_report("lock-held-on-return", "the call returns with interrupts, softirqs or preemption off");
}
