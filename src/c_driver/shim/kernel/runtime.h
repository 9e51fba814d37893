/*
 * What the shim's own files share: those of the kernel, and each driver's surroundings. Every
 * static variable is put back before each init.
 */
#ifndef MGM_RUNTIME_H
#define MGM_RUNTIME_H

#include "mgm_driver.h"

#ifndef SHIM_UNTRACED
#define SHIM_UNTRACED
#endif
#include "kernel.h"

enum { MGM_CALLERS = 2 };

/*
 * A driver's state is its heap, mgm_own_memory() and every static variable, but for those marked
 * so. They are for what the driver cannot see, such as a line for a finding to name.
 */
#define MGM_SCRATCH __attribute__((section("mgm_scratch"), aligned(8)))

extern const struct mgm_bus *mgm_host;

/* The last place that each task noted. With this line, its `file` is a return address. */
enum { MGM_LINE_AT_ADDRESS = -1 };
extern struct mgm_source_line { const char *file; int line; } mgm_places[SHIM_TASKS];
#define mgm_place mgm_places[shim_task()]
#define MGM_PLACE mgm_place.file, mgm_place.line

/* Zeroed memory that is not the driver's: no fault fails it, and it lasts until the next init. */
void *mgm_own_memory(size_t size);

/* For a driver's surroundings: */

/* The machine that the driver runs on. */
enum { MGM_CARDS = 2 };
extern struct mgm_machine {
	int has_one_port, is_sriov_host, card_of_caller[MGM_CALLERS];
	/* The commands from now on go to this card. */
	void (*use_card)(const struct mgm_bus *, int card);
	/* That card has been reset, and its table is gone. */
	void (*reset_card)(const struct mgm_bus *);
} mgm_machine;
/* The card that this call is for. The second is probed last and removed first. */
#define mgm_card_called() (mgm_machine.card_of_caller[shim_caller()])

/* Comes first in init. */
void shim_start(const struct mgm_bus *bus, const char *module);
/* Surround each entry into the driver. The second passes on its result. */
#define MGM_ENTER() shim_call_begins(__builtin_frame_address(0))
int mgm_leave(int result);
/* Comes first in each function that the driver calls, for findings to name its line. */
#define MGM_CALLED(wrappers) shim_at_caller(__builtin_return_address(0), wrappers)
/* Comes last in the first card's cleanup. */
void mgm_finish(void);

/* This caller's copy of a GID. Reading past its end faults. */
void *mgm_callers_gid(const u8 *bytes);
/* The object for a QP, which lasts from call to call. `set_up` gets it zeroed, when it is new. */
void *mgm_qp_object(u32 qpn, size_t size, void (*set_up)(void *object, u32 qpn));

/* A mailbox, whose start is the driver's own struct for one. */
enum { MGM_MAILBOX_BYTES = 4096 };
struct mgm_mailbox { u64 drivers_struct[8]; void *buffer; struct mgm_source_line allocated_at; };
/* Gives NULL if there is no memory. */
struct mgm_mailbox *mgm_allocate_mailbox(gfp_t flags);
/* Both report what is not a mailbox in use. */
void *mgm_mailbox_buffer(const void *mailbox);
void mgm_free_mailbox(void *mailbox);
void mgm_report_leaked_mailbox(void);
/* What Linux makes of a command's result. */
int mgm_command_errno(int result);

#endif
