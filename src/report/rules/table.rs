//! Rules that need only the table's bytes. They cover reachable entries alone.

rules! {
    CHAIN_CYCLE: Error "chain-cycle",
    "A chain's links go round in a circle.",
    "Linux's walk has no length check, so the next lookup that misses in this bucket never ends, \
     and holds the table's mutex. What a card does with a packet is unknown.";

    LINK_OUT_OF_RANGE: Error "link-out-of-range",
    "A link names an index beyond the table.",
    "The link is an absolute index in bits 31:6 of the entry's first word. A wrong shift or a \
     missing byte swap gives such values.";

    LINK_INTO_HEADS: Error "link-into-heads",
    "A link names an entry of the hash area.",
    "Overflow entries come from the AMGM, which starts after the heads. A head that is used as \
     one is overwritten as soon as a group hashes to it.";

    SHARED_ENTRY: Error "shared-entry",
    "Two chains lead to the same entry.",
    "The index was handed out again while it was still linked. A removal from one chain now \
     damages the other.";

    ZERO_GID_IN_CHAIN: Error "zero-gid-in-chain",
    "A link leads to an entry whose GID is zero.",
    "A zero GID, or on a ConnectX a zero count, marks an entry as unused. \
     Linux refuses every new group of that bucket with \
     EINVAL, and no source says whether a card looks behind it.";

    GROUP_BEHIND_UNUSED_HEAD: Error "group-behind-unused-head",
    "A head with a zero GID still links to a group with members.",
    "No source says whether a card follows that link, so whether the group gets packets would \
     rest on a guess. Copy the successor into the head, or clear the link.";

    WRONG_BUCKET: Error "wrong-bucket",
    "A group is in a chain that its GID does not hash to.",
    "The card looks only in the chain that MGID_HASH names. In a dump this is judged for pinned \
     GIDs alone, because the firmware's hash is unknown.";

    DUPLICATE_GROUP: Error "duplicate-group",
    "One GID has two reachable entries.",
    "A lookup stops at the first, so the second one's members get nothing.";

    DUPLICATE_MEMBER: Error "duplicate-member",
    "One QP is in two slots of an entry.",
    "It probably gets every packet twice, the group fills early, and one detach leaves it attached.";

    SLOT_GAP: Error "slot-gap",
    "A valid slot lies behind an invalid one.",
    "No source says whether a card stops at the first invalid slot; the model does. Every known \
     driver keeps slots packed, and Linux cannot detach a QP that is behind a gap.";

    EMPTY_GROUP: Error "empty-group",
    "A reachable entry has a GID and no members.",
    "It is stranded: it takes a head or an AMGM entry, and no detach can remove it. An entry \
     that is empty only between two commands of one call is accepted.";

    RESERVED_BITS: Error "reserved-bits",
    "A reachable entry has a reserved bit set.",
    "No source says that the firmware ignores them, and they usually come from a mailbox that \
     was not cleared. In a dump this is a warning, since a card may set them itself.";

    NON_MULTICAST_ENTRY: Warning "non-multicast-entry",
    "A reachable entry's GID is not a multicast GID.",
    "No packet can match it. In a dump, this often means that the entry size is wrong.";
}
