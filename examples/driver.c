/*
 * A multicast driver on mgm's portable interface. Try: mgm check examples/driver.c --faults
 *
 * Its policy differs from Linux's wherever the card allows: a new group goes right behind the head,
 * AMGM entries are handed out in rotation, members stay sorted, and a freed head is zeroed whole.
 * Each call takes effect by one write, and a write that times out is read back.
 */
#include <stdbool.h>
#include <string.h>

#include "mgm_driver.h"

enum { EIO = 5, ENOMEM = 12, EBUSY = 16, EINVAL = 22 };
enum { NONE = 0, READ_BACK_TRIES = 8 };
#define VALID 0x80000000u

struct entry {
	uint8_t link[4], reserved[12], gid[16], slots[][4];
};

/* One call's buffers, and where its walk ended. */
struct edit {
	const struct mgm_bus *bus;
	struct entry *entry, *spare;
	uint32_t head, previous, index;
	bool found;
};

static uint8_t *in_use;
static uint32_t rotation;

static uint32_t get(const uint8_t *word)
{
	return (uint32_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
}

static void put(uint8_t *word, uint32_t value)
{
	for (int i = 0; i < 4; i++)
		word[i] = value >> (24 - 8 * i);
}

static uint32_t next(const struct entry *entry)
{
	return get(entry->link) >> 6;
}

static uint32_t capacity(const struct mgm_bus *bus)
{
	return (bus->entry_size - sizeof(struct entry)) / 4;
}

static uint32_t members(const struct edit *edit)
{
	uint32_t count = 0;

	while (count < capacity(edit->bus) && get(edit->entry->slots[count]) & VALID)
		count++;
	return count;
}

/* The first slot whose QP is not below this one. */
static uint32_t place_of(const struct edit *edit, uint32_t qpn, uint32_t count)
{
	uint32_t slot = 0;

	while (slot < count && get(edit->entry->slots[slot]) < (VALID | qpn))
		slot++;
	return slot;
}

static uint32_t take_index(const struct mgm_bus *bus)
{
	uint32_t overflow = bus->entries - bus->heads;

	for (uint32_t tries = 0; tries < overflow; tries++) {
		uint32_t index = bus->heads + rotation++ % overflow;

		if (!in_use[index]) {
			in_use[index] = true;
			return index;
		}
	}
	return NONE;
}

static int load(struct edit *edit, uint32_t index)
{
	return edit->bus->read_mgm(edit->bus, index, edit->entry, MGM_HERE) ? -EIO : 0;
}

/* Succeeds exactly if the write took effect. -EBUSY means that nobody can tell whether it did. */
static int commit(struct edit *edit, uint32_t index)
{
	const struct mgm_bus *bus = edit->bus;
	int result = bus->write_mgm(bus, index, edit->entry, MGM_HERE);

	for (int tries = 0; result == MGM_TIMEOUT && tries < READ_BACK_TRIES; tries++)
		if (!bus->read_mgm(bus, index, edit->spare, MGM_HERE))
			result = memcmp(edit->spare, edit->entry, bus->entry_size) != 0;
	return result == MGM_TIMEOUT ? -EBUSY : result ? -EIO : 0;
}

static int walk(struct edit *edit, const uint8_t *gid)
{
	uint16_t bucket;

	if (edit->bus->mgid_hash(edit->bus, gid, &bucket, MGM_HERE))
		return -EIO;
	for (edit->index = edit->head = bucket; !load(edit, edit->index); edit->index = next(edit->entry)) {
		edit->found = !memcmp(edit->entry->gid, gid, 16);
		if (edit->found || next(edit->entry) == NONE)
			return 0;
		edit->previous = edit->index;
	}
	return -EIO;
}

static void start_group(const struct edit *edit, struct entry *entry, uint32_t qpn, const uint8_t *gid)
{
	memset(entry, 0, edit->bus->entry_size);
	memcpy(entry->gid, gid, 16);
	put(entry->slots[0], VALID | qpn);
}

static int insert_behind_head(struct edit *edit, uint32_t qpn, const uint8_t *gid)
{
	uint32_t index = take_index(edit->bus);
	int error = index == NONE ? -ENOMEM : load(edit, edit->head);

	if (!error) {
		start_group(edit, edit->spare, qpn, gid);
		put(edit->spare->link, next(edit->entry) << 6);
		put(edit->entry->link, index << 6);
		error = edit->bus->write_mgm(edit->bus, index, edit->spare, MGM_HERE) ? -EIO : commit(edit, edit->head);
	}
	/* An entry that may be linked must never be handed out again. */
	if (error && error != -EBUSY)
		in_use[index] = false;
	return error;
}

static int add_member(struct edit *edit, uint32_t qpn, const uint8_t *gid)
{
	uint32_t count = members(edit), slot = place_of(edit, qpn, count);

	if (!edit->found && count)
		return insert_behind_head(edit, qpn, gid);
	if (!edit->found) {
		start_group(edit, edit->entry, qpn, gid);
		return commit(edit, edit->index);
	}
	if (slot < count && get(edit->entry->slots[slot]) == (VALID | qpn))
		return 0;
	if (count == capacity(edit->bus))
		return -ENOMEM;
	memmove(edit->entry->slots[slot + 1], edit->entry->slots[slot], 4 * (count - slot));
	put(edit->entry->slots[slot], VALID | qpn);
	return commit(edit, edit->index);
}

static int remove_entry(struct edit *edit)
{
	bool is_head = edit->index == edit->head;
	uint32_t successor = next(edit->entry);
	int error = 0;

	if (is_head && successor == NONE)
		memset(edit->entry, 0, edit->bus->entry_size);
	else
		error = load(edit, is_head ? successor : edit->previous);
	if (!is_head)
		put(edit->entry->link, successor << 6);
	if (!error)
		error = commit(edit, is_head ? edit->head : edit->previous);
	if (!error)
		in_use[is_head ? successor : edit->index] = false;
	return error;
}

static int remove_member(struct edit *edit, uint32_t qpn, const uint8_t *gid)
{
	uint32_t count = members(edit), slot = place_of(edit, qpn, count);

	(void)gid;
	if (!edit->found || slot == count || get(edit->entry->slots[slot]) != (VALID | qpn))
		return -EINVAL;
	if (count == 1)
		return remove_entry(edit);
	memmove(edit->entry->slots[slot], edit->entry->slots[slot + 1], 4 * (count - slot - 1));
	put(edit->entry->slots[count - 1], 0);
	return commit(edit, edit->index);
}

static int change(const struct mgm_bus *bus, uint32_t qpn, const uint8_t *gid,
		  int (*how)(struct edit *, uint32_t, const uint8_t *))
{
	struct edit edit = {
		.bus = bus,
		.entry = bus->alloc(bus, bus->entry_size, MGM_HERE),
		.spare = bus->alloc(bus, bus->entry_size, MGM_HERE),
	};
	int error = edit.entry && edit.spare ? walk(&edit, gid) : -ENOMEM;

	if (!error)
		error = how(&edit, qpn, gid);
	bus->free(bus, edit.spare, MGM_HERE);
	bus->free(bus, edit.entry, MGM_HERE);
	return error;
}

static int attach(const struct mgm_bus *bus, uint32_t qpn, const uint8_t *gid, uint16_t lid)
{
	(void)lid;
	return change(bus, qpn, gid, add_member);
}

static int detach(const struct mgm_bus *bus, uint32_t qpn, const uint8_t *gid, uint16_t lid)
{
	(void)lid;
	return change(bus, qpn, gid, remove_member);
}

static int init(const struct mgm_bus *bus)
{
	rotation = 0;
	in_use = bus->alloc(bus, bus->entries, MGM_HERE);
	if (!in_use)
		return -ENOMEM;
	memset(in_use, 0, bus->entries);
	return 0;
}

static void cleanup(const struct mgm_bus *bus)
{
	bus->free(bus, in_use, MGM_HERE);
}

const struct mgm_driver mgm_driver = {
	.abi_version = MGM_ABI_VERSION,
	.init = init,
	.attach = attach,
	.detach = detach,
	.cleanup = cleanup,
};
