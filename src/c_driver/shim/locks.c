/* Judges a driver's locking from one thread: which lock covers each command, and what is left held. */
#include "runtime.h"

enum { MAX_HELD = 8, REMEMBERED = 8 };

/* The locks that are held, oldest first. */
static struct holding {
	const struct mgm_lock *lock;
	struct mgm_place place;
	/* Differs for each acquisition, and is never 0. */
	unsigned long serial;
} held[MAX_HELD];
static int held_count;
static unsigned long acquisitions;

/* The lock that last covered a bucket. One lock for each bucket would do, so it is not global. */
static struct { u32 bucket; const struct mgm_lock *lock; } covers[REMEMBERED];
/* The acquisition under which this call last read an entry. */
static struct { u32 index; unsigned long serial; } reads[REMEMBERED];

static struct holding *holding_of(const struct mgm_lock *lock)
{
	for (int i = 0; i < held_count; i++)
		if (held[i].lock == lock)
			return &held[i];
	return NULL;
}

bool mgm_is_held(const struct mgm_lock *lock)
{
	return holding_of(lock);
}

void mgm_locks_before_command(void)
{
	for (int i = 0; i < held_count; i++)
		if (held[i].lock->spins)
			mgm_report("lock-misuse", "a spinlock is held over something that sleeps");
}

int mgm_acquire(struct mgm_lock *lock)
{
	if (!lock->capacity) {
		mgm_report("lock-misuse", "a lock that is not initialised is taken");
		lock->capacity = 1;
	}
	if (holding_of(lock) || held_count == MAX_HELD)
		mgm_report("driver-hang", "the call waits for a lock that it already holds");
	if (!lock->spins)
		mgm_locks_before_command();
	held[held_count++] = (struct holding){ lock, mgm_place, ++acquisitions };
	return 0;
}

void mgm_release(struct mgm_lock *lock)
{
	struct holding *holding = holding_of(lock);

	if (holding)
		memmove(holding, holding + 1, (&held[--held_count] - holding) * sizeof *holding);
	else
		mgm_report("lock-misuse", "a lock that is not held is released");
}

void mgm_locks_before_access(u32 bucket, u32 index, bool writes)
{
	const char *command = writes ? "WRITE_MGM" : "READ_MGM";
	typeof(*covers) *cover = &covers[bucket % REMEMBERED];
	typeof(*reads) *read = &reads[index % REMEMBERED];
	const struct holding *holding = held;

	mgm_locks_before_command();
	if (cover->lock && cover->bucket == bucket)
		holding = holding_of(cover->lock);
	if (!held_count || !holding || holding->lock->capacity != 1) {
		mgm_report("command-without-lock", "%s runs without the table's lock", command);
		return;
	}
	cover->bucket = bucket;
	cover->lock = holding->lock;

	if (!writes) {
		read->index = index;
		read->serial = holding->serial;
	} else if (read->serial && read->index == index && read->serial != holding->serial) {
		mgm_report("command-without-lock", "the lock was dropped between a read and the write");
	}
}

void mgm_locks_after_call(void)
{
	memset(reads, 0, sizeof reads);
	if (held_count) {
		mgm_place = held[0].place;
		mgm_report("lock-held-on-return", "the call returns with the lock that it took");
	}
}
