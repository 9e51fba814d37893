//! Rules on how a driver behaves, whatever it writes.

rules! {
    RUNAWAY_WALK: Error "runaway-walk",
    "A call issued commands without end.",
    "The host stopped it at its budget, which is four commands for each entry of the table and \
     256 more, or 1024 writes, or 16,384 commands that fail. In a kernel it would spin with the \
     table's mutex held.";

    DRIVER_HANG: Error "driver-hang",
    "A call never returned.",
    "It spun in its own code, or waited for a lock that it already held.";

    DRIVER_CRASH: Error "driver-crash",
    "The driver crashed or panicked.",
    "This covers fatal signals, an array index out of bounds, and a write past an allocation.";

    DRIVER_BUG: Error "driver-bug",
    "The driver hit `BUG` or `BUG_ON`.",
    "In a kernel, this kills the calling task with the table's mutex held.";

    DRIVER_WARNING: Warning "driver-warning",
    "The driver hit `WARN` or `WARN_ON`.",
    "The call goes on, as it does in a kernel.";

    UNMODELLED: Error "unmodelled",
    "The driver used a part of the kernel that the shim cannot model.",
    "This says nothing against the driver. The call is stopped, and there is no verdict: the exit \
     status is 2.";

    INIT_FAILED: Error "init-failed",
    "The driver refused to start on a legal table.",
    "Its init function returned an error, though no fault was injected.";

    COMMAND_REJECTED: Error "command-rejected",
    "The firmware rejected a command, with no fault injected.",
    "The driver named an index that the table does not have. What a real card does with one is \
     unknown.";

    MEMORY_LEAK: Error "memory-leak",
    "A mailbox or other allocation was never freed.",
    "It is judged when the driver is cleaned up, so a driver may keep a mailbox between calls.";

    MEMORY_MISUSE: Error "memory-misuse",
    "A mailbox or other allocation was freed twice, or used after it was freed.",
    "In a kernel it may belong to another command by then. This also covers a free to the wrong \
     allocator, and work or a timer that outlives its memory or the driver.";

    COMMAND_WITHOUT_LOCK: Error "command-without-lock",
    "A call wrote the table without keeping other calls out.",
    "Each edit is a walk, a read and then a write. This is reported when a call writes with no \
     lock of its own, or when another call's write gets between its read and its write and the \
     outcome is wrong. Judged for drivers on the kernel shim only.";

    LOCK_HELD_ON_RETURN: Error "lock-held-on-return",
    "A call returned with a lock still held.",
    "The next call would wait for ever. Judged for drivers on the kernel shim only.";

    LOCK_MISUSE: Error "lock-misuse",
    "A lock was used uninitialised, reset while held, released when free, or spun over a sleep.",
    "Commands, GFP_KERNEL allocations and `kvfree` sleep, so only a mutex or a semaphore can cover \
     them. A spinlock that a timer takes must be taken with `_bh` elsewhere. \
     Judged for drivers on the kernel shim only.";

    DEADLOCK: Error "deadlock",
    "Two calls that run together, or a call and its work, wait for each other.",
    "For example, attach takes lock A and then B, while detach takes B and then A. Or a call \
     waits for a work item under a lock that the item takes. Judged for drivers on the kernel shim only.";

    DATA_RACE: Error "data-race",
    "Two calls, work items or timers touch the same memory, and no lock or atomic operation orders them.",
    "For example, both add to a counter after they have unlocked. At least one access is a write. \
     A read and a write may meet if either is marked, as with READ_ONCE. Judged for drivers on \
     the kernel shim only.";

    NO_VALID_ORDER: Error "no-valid-order",
    "Two calls that ran together gave an outcome that neither order of them would give.",
    "For example, both attaches return 0 and only one QP receives, or one is refused only because \
     the other held a lock.";

    POSITIVE_ERRNO: Warning "positive-errno",
    "A call returned a positive number.",
    "The kernel's callers take it for a failure, but a system call hands it to user space as a \
     success. Judged for drivers on the kernel shim only.";

    SINGLE_QP_GROUPS: Error "single-qp-groups",
    "The driver declares that a group takes only one QP.",
    "That may do for a boot loader, but verbs users expect more. Allow this rule to judge such a \
     driver within its limit.";
}
