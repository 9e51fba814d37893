/* The pool of mailboxes. See runtime.h. */
#include "runtime.h"

enum { PER_SHELF = 8, MOST = 1024 };

/* A free mailbox is all zero. More shelves are added for a driver that holds many at once. */
static struct shelf { struct mgm_mailbox boxes[PER_SHELF]; struct shelf *next; } pool;
static MGM_SCRATCH unsigned int turn;

#define FOR_EACH_SHELF(shelf) for (struct shelf *shelf = &pool; shelf; shelf = shelf->next)

void mgm_report_leaked_mailbox(void)
{
	FOR_EACH_SHELF(shelf) {
		for (struct mgm_mailbox *box = shelf->boxes; box < shelf->boxes + PER_SHELF; box++) {
			if (box->buffer) {
				mgm_place = box->allocated_at;
				shim_report("memory-leak", "a mailbox is never freed after its allocation");
			}
		}
	}
}

/* They are used in turn, so that a stale pointer stays recognisable. */
static struct mgm_mailbox *unused_mailbox(void)
{
	struct shelf *shelf = &pool;

	for (unsigned int tried = 0; tried < MOST; tried++) {
		if (tried && tried % PER_SHELF == 0)
			shelf = shelf->next ?: (shelf->next = mgm_own_memory(sizeof *shelf));
		if (!shelf->boxes[++turn % PER_SHELF].buffer)
			return &shelf->boxes[turn % PER_SHELF];
	}
	mgm_report_leaked_mailbox();
	return NULL;
}

static bool is_mailbox(const void *address)
{
	FOR_EACH_SHELF(shelf) {
		size_t offset = (uintptr_t)address - (uintptr_t)shelf->boxes;

		if (offset < sizeof shelf->boxes)
			return offset % sizeof *shelf->boxes == 0;
	}
	return false;
}

struct mgm_mailbox *mgm_allocate_mailbox(gfp_t flags)
{
	void *buffer = kmalloc(MGM_MAILBOX_BYTES, flags);
	struct mgm_mailbox *box = buffer ? unused_mailbox() : NULL;

	if (box)
		*box = (struct mgm_mailbox){ .buffer = buffer, .allocated_at = mgm_place };
	return box;
}

void *mgm_mailbox_buffer(const void *mailbox)
{
	const struct mgm_mailbox *box = mailbox;

	if (IS_ERR(box))
		shim_report("memory-misuse", "an ERR_PTR is used as a mailbox");
	if (!is_mailbox(box))
		shim_report("memory-misuse", "something that is not a mailbox is used as one");
	if (!box->buffer)
		shim_report("memory-misuse", "a mailbox that was freed is used again");
	return box->buffer;
}

void mgm_free_mailbox(void *mailbox)
{
	if (mailbox) {
		kfree(mgm_mailbox_buffer(mailbox));
		*(struct mgm_mailbox *)mailbox = (struct mgm_mailbox){};
	}
}
