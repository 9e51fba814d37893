/* Judges a driver's locking from one thread: which lock covers each command, and what is left held. */
#include "runtime.h"

enum { MAX_HELD = 8, REMEMBERED = 8 };

/* The locks that are held, oldest first. */
static struct holding {
	const struct mgm_lock *lock;
	struct mgm_place place;
	/* Differs for each acquisition, and is never 0. */
	unsigned int serial;
	bool spins;
} held[MAX_HELD];
static size_t held_count;
unsigned int mgm_spinlocks_held;
static unsigned int acquisitions, acquisitions_before_call;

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

bool mgm_is_held(const struct mgm_lock *lock)
{
	return holding_of(lock);
}

int mgm_acquire(struct mgm_lock *lock)
{
	if (!lock->capacity) {
		mgm_report("lock-misuse", "a lock that is not initialised is taken");
		lock->capacity = 1;
	}
	if (holding_of(lock) || held_count == MAX_HELD)
		mgm_report("driver-hang", "the call waits for a lock that it already holds");
	if (lock->spins)
		mgm_spinlocks_held++;
	else
		mgm_locks_before_command();
	held[held_count++] = (struct holding){ lock, mgm_place, ++acquisitions, lock->spins };
	return 0;
}

void mgm_release(struct mgm_lock *lock)
{
	struct holding *holding = holding_of(lock);

	if (!holding) {
		mgm_report("lock-misuse", "a lock that is not held is released");
		return;
	}
	mgm_spinlocks_held -= holding->spins;
	if (holding != &held[--held_count])
		memmove(holding, holding + 1, (&held[held_count] - holding) * sizeof *holding);
}

void mgm_locks_before_access(u32 bucket, u32 index, bool writes)
{
	typeof(*covers) *cover = &covers[bucket % REMEMBERED];
	typeof(*reads) *read = &reads[index % REMEMBERED];
	const struct holding *holding = held;

	mgm_locks_before_command();
	if (cover->lock && cover->bucket == bucket)
		holding = holding_of(cover->lock);
	if (!held_count || !holding || holding->lock->capacity != 1) {
		mgm_report("command-without-lock", "%s runs without the table's lock",
			   writes ? "WRITE_MGM" : "READ_MGM");
		return;
	}
	cover->bucket = bucket;
	cover->lock = holding->lock;

	if (!writes) {
		read->index = index;
		read->serial = holding->serial;
	} else if (read->serial != holding->serial && read->index == index &&
		   read->serial > acquisitions_before_call) {
		mgm_report("command-without-lock", "the lock was dropped between a read and the write");
	}
}

void mgm_locks_after_call(void)
{
	acquisitions_before_call = acquisitions;
	if (held_count) {
		mgm_place = held[0].place;
		mgm_report("lock-held-on-return", "the call returns with the lock that it took");
	}
}
