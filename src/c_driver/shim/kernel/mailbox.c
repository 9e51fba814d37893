/* The pool of mailboxes. See runtime.h. */
#include "runtime.h"

enum { FEWEST = 8, MOST = 1024 };

/* Only the first `count` exist. A free one has no buffer. */
static struct mgm_mailbox *pool;
static unsigned int count = FEWEST, next;

/* It is too large for a static variable, which each init would have to put back. */
__attribute__((constructor)) static void on_load(void)
{
	pool = __builtin_malloc(MOST * sizeof *pool);
}

__attribute__((destructor)) static void on_unload(void)
{
	__builtin_free(pool);
}

void mgm_start_mailboxes(void)
{
	__builtin_memset(pool, 0, FEWEST * sizeof *pool);
}

void mgm_report_leaked_mailbox(void)
{
	for (struct mgm_mailbox *box = pool; box < pool + count; box++) {
		if (box->buffer) {
			mgm_place = box->allocated_at;
			mgm_report("memory-leak", "a mailbox is never freed after its allocation");
		}
	}
}

/* They are used in turn, so that a stale pointer stays recognisable. */
static struct mgm_mailbox *unused_mailbox(void)
{
	for (unsigned int tries = 0; tries < count; tries++) {
		next = next + 1 < count ? next + 1 : 0;
		if (!pool[next].buffer)
			return &pool[next];
	}
	if (count == MOST)
		mgm_report_leaked_mailbox();
	return &pool[count++];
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
		mgm_report("memory-misuse", "an ERR_PTR is used as a mailbox");
	if (box < pool || box >= pool + count || (mailbox - (void *)pool) % sizeof *box)
		mgm_report("memory-misuse", "something that is not a mailbox is used as one");
	if (!box->buffer)
		mgm_report("memory-misuse", "a mailbox that was freed is used again");
	return box->buffer;
}

void mgm_free_mailbox(void *mailbox)
{
	if (mailbox) {
		kfree(mgm_mailbox_buffer(mailbox));
		*(struct mgm_mailbox *)mailbox = (struct mgm_mailbox){};
	}
}
