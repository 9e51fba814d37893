//! Rules that need a whole driver stack, whose QPs and commands only `mgm serve` sees.

rules! {
    DESTROYED_MEMBER: Error "destroyed-member",
    "A QP is destroyed while an entry, or a default entry, still holds it.",
    "It takes a slot for good, and whichever QP next gets its number receives what it never asked \
     for. A card sees only that a QP is reset. That ends an Ethernet QP, but an InfiniBand one may \
     come back, so it counts once its completion queue goes too, and is a warning if that never \
     happens.";

    STRAY_WRITE: Error "stray-write",
    "An overflow entry that is in no chain is written with members, and is not then linked.",
    "The driver believes that a freed entry is still in use. The live entry misses the change, and \
     whichever group next gets the index is damaged. A call in which a command failed is exempt.";

    PROTOCOL_CHANGED: Error "protocol-changed",
    "A write changes the protocol of a group that has members.",
    "The protocol is part of an entry's key. The members get nothing more, and no detach finds them.";
}
