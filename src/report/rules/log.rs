//! Rules on what logs show.

rules! {
    DIVERGENCE: Error "divergence",
    "A logged value contradicts the model, or an earlier line.",
    "Only a table's first divergence is reported, since later ones usually follow from it.";

    READ_DIFFERS: Error "read-differs",
    "READ_MGM returned other bytes than the entry was last given.",
    "No driver can cause this: the card, its memory or the path to it is at fault. A difference \
     in reserved words alone is a warning, since no source says that they read back.";

    BAD_HASH: Error "bad-hash",
    "MGID_HASH gave two buckets for one GID, or a bucket that is no head.",
    "The hash is unknown, but it depends on the GID alone, and drivers use it unmasked.";

    UNSEEN_STATE: Note "unseen-state",
    "The table held something before the log began.",
    "That is usual after `dmesg -c`, and the model takes it from the log. With `--from-reset` it \
     is a divergence.";

    LINES_LOST: Note "lines-lost",
    "The log lacks some lines.",
    "A marker says so, or a call's lines are incomplete. Lost lines are not the card's fault, so \
     what they could have changed counts as unknown again.";

    CALL_UNFINISHED: Warning "call-unfinished",
        "A traced call begins, and the log does not show its end.",
        "That is what a driver that hangs looks like, and also a log that was cut short. The table \
         cannot be called right until every call has ended.";
    OUT_OF_ORDER: Warning "out-of-order",
        "A host's time goes back within one log.",
        "The log may be newest first, or the clock may have been set. A success is a recovery only \
         if its time is later than the failure's.";
    UNPARSED_LINE: Warning "unparsed-line",
    "A line starts as a known message does, and then does not parse.",
    "Nothing is guessed from it. It may be cut short, damaged, or in a wording that is new to us.";

    COMMAND_FAILED: Error "command-failed",
    "The firmware failed a table command, or did not answer it.",
    "A command that timed out (EBUSY) may still have run. In a traced call this is a warning, and \
     the table that it left is judged instead.";

    GROUP_FULL: Error "group-full",
    "An attach was refused because the group's entry has no free slot.",
    "An entry takes 56 QPs, and took 8 until Linux 2.6.23. In a traced call this is a warning.";

    TABLE_FULL: Error "table-full",
    "An attach was refused because no AMGM entry is free.",
    "A group whose bucket is taken needs one. In a traced call this is a warning.";

    NOT_A_MEMBER: Error "not-a-member",
    "A detach named a group or a QP that the table does not hold.",
    "The caller detached twice, or an earlier failure lost the member. In a traced call this is \
     a warning.";

    ATTACH_FAILED: Error "attach-failed",
    "The local attach failed, and the log does not say why.",
    "IPoIB then prints `multicast join failed`, though the SA had accepted the join. In a traced \
     call this is a warning.";

    DETACH_FAILED: Error "detach-failed",
    "The local detach failed, and the log does not say why.",
    "The QP's number may stay in the table. In a traced call this is a warning.";

    CARD_FAILED: Warning "card-failed",
    "The card failed in a way that is not about multicast.",
    "Its probe failed, it met a catastrophic error, or other firmware commands fail.";

    BROADCAST_JOIN_FAILED: Error "broadcast-join-failed",
    "An interface could not join its broadcast group.",
    "IPoIB takes its Q_Key and MTU from that group and cannot create it, so the interface has no \
     carrier until the join succeeds.";

    JOIN_FAILED: Error "join-failed",
    "An interface could not join a group.",
    "It gets none of that group's packets. This is a warning if the log cannot tell whether the \
     join was a send-only one, or ends before the next try.";

    SEND_ONLY_REFUSED: Note "send-only-refused",
    "The SA refused a send-only join.",
    "Older kernels cannot create a group by sending to it, so this means that nobody listens. For \
     the groups of routers, on a subnet that has none, it is routine.";

    RECOVERED: Note "recovered",
    "A join or an attach failed, and a later one succeeded.",
    "That is routine while a port comes up or a subnet manager takes over.";

    RETRY_STORM: Warning "retry-storm",
    "A failing join is retried without a pause.",
    "IPoIB should wait 2 to 16 seconds between tries. Eight tries in a second load the SA for \
     nothing.";

    INVALID_MGID: Error "invalid-mgid",
    "IPoIB uses a GID that cannot be one of its groups.",
    "It does not start with ff, or carries P_Key 0. The fault is in whatever built the link \
     address, such as a bonding driver or a backport, and not in the SA or the table.";

    LEAVE_GIVEN_UP: Warning "leave-given-up",
    "The multicast core gave up leaving a group.",
    "The port may still be joined at the SA, so switches go on forwarding the group to it.";

    SA_REFUSED: Error "sa-refused",
    "The subnet manager refused a request.",
    "A missing group that only a sender asks for is a note or a warning, and so is a refused leave.";

    SA_LOST_JOINS: Warning "sa-lost-joins",
    "OpenSM exited, restarted, handed over or dropped a port.",
    "Its SA then forgets the joins, and switches stop forwarding while each card's table stays \
     right. OpenSM's log does not tell who has joined again.";

    UNKNOWN_FAILURE: Warning "unknown-failure",
    "A line of the InfiniBand stack is not known, and reads like a failure.",
    "It has a word such as `failed` or `timeout`. Nothing is guessed from it, but the log cannot \
     be called healthy.";

    KERNEL_TRACE: Warning "kernel-trace",
    "An oops, a BUG, a WARN or a hung task has InfiniBand code in its stack trace.",
    "The finding names the innermost such frame. It need not be a multicast fault.";

    JOIN_STARVED: Warning "join-starved",
    "A group was queued and never joined, while another's join was retried.",
    "IPoIB joins one group at a time, and some kernels let a failing one hold up the rest.";

    NO_ADDRESS_HANDLE: Error "no-address-handle",
    "A program joined a group, and could not make an address handle for it.",
    "It needs one to send. The failure is on this host, in the driver or the verbs library.";

    PROGRAM_FAILED: Error "program-failed",
        "mckey gave up, for a reason other than the SA's answer.",
        "Most often its address is on no RDMA device, so that it never asks to join.";
    DIFFERENT_GROUPS: Warning "different-groups",
        "One mckey receives in one group, and another sends to a different one.",
        "Each join works, and the sender reports success, but the receiver waits for ever.";
    RATE_MISMATCH: Error "rate-mismatch",
    "ibdiagnet found a port whose rate is below its group's.",
    "The SA refuses that port's join. A group that is slower than all its members is a note.";

    ROUTING_FAILED: Error "routing-failed",
    "OpenSM could not route a group through the switches.",
    "The joins succeed and each card's table is right, but packets do not arrive.";

    ENTRY_NOT_TRACKED: Error "entry-not-tracked",
    "mlx4 has lost track of an Ethernet entry.",
    "It keeps a list of their indices for promiscuous QPs, and the list no longer fits the table.";

    SIZE_LIMIT: Note "size-limit",
    "IPoIB drops multicast packets above a size.",
    "Connected mode allows a larger MTU for unicast alone. Smaller multicast packets still pass.";
}
