//! Rules that compare a call's result with what the table delivers before, during and after it.

rules! {
    ATTACH_INEFFECTIVE: Error "attach-ineffective",
    "An attach returned 0, but the QP does not receive.",
    "The card's walk from the GID's bucket does not reach a valid slot with this QP.";

    DETACH_INEFFECTIVE: Error "detach-ineffective",
    "A detach returned 0, but the QP still receives.",
    "The QP can now be destroyed, and whoever gets its number next inherits the group.";

    FAILED_ATTACH_TOOK_EFFECT: Error "failed-attach-took-effect",
    "An attach returned an error, but the QP receives.",
    "The caller will never detach it, so its number stays in the table after it is destroyed.";

    FAILED_DETACH_TOOK_EFFECT: Error "failed-detach-took-effect",
    "A detach returned an error, but the QP no longer receives.",
    "The verbs layer still counts the QP as attached and no retry can succeed, so it can never \
     be destroyed.";

    MEMBER_LOST: Error "member-lost",
    "A QP stopped receiving through a call that should not have removed it.",
    "Its slot or entry was overwritten, or the chain in front of it was cut.";

    STRANGER_ADDED: Error "stranger-added",
    "A QP began to receive a group that no call attached it to.",
    "Stale slots or a stale link became reachable, or a slot holds a wrong QP number.";

    TRANSIENT_LOSS: Error "transient-loss",
    "Between two commands of one call, an unconcerned member would miss a packet.",
    "Traffic goes on while a driver edits the table, so each single write must leave every other \
     member reachable.";

    LINK_BEFORE_WRITE: Warning "link-before-write",
    "An entry was linked into a chain before it was written.",
    "For a moment the card can read whatever the entry last held, and if the second write fails \
     that stays so.";

    ATTACH_REFUSED: Error "attach-refused",
    "An attach failed without cause.",
    "Without a fault, an attach must succeed unless the group is full, or its bucket is taken \
     and every AMGM entry is in use. That includes a repeated attach.";

    ATTACH_DECLINED: Note "attach-declined",
    "An attach failed, for a GID that the driver says it refuses on purpose.",
    "For example, a driver may turn down the reserved scopes, such as ff00::. It says so in \
     `refuses`.";

    DETACH_REFUSED: Error "detach-refused",
    "A member's detach failed without cause.",
    "Without a fault, a QP that receives a group can always leave it. So can one whose card \
     has been reset after a timeout.";

    QP_STUCK: Error "qp-stuck",
    "A program's detach failed, so its QP can never be destroyed.",
    "The kernel forgets the GID and LID before it asks the driver, and the verbs go on counting the \
     attach. One GID attached with two LIDs is enough, since the table holds the QP once. The kernel \
     warns when the program ends.";

    LEAKED_INDEX: Error "leaked-index",
    "An attach found no AMGM entry, though some are in no chain.",
    "An earlier call took an index from the allocator and never gave it back. A leak shows only \
     when the AMGM runs out; the `audit` statement fills it to that end.";
}
