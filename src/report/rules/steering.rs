//! Rules for a ConnectX alone: on promiscuous QPs, the loopback bit and member counts.

rules! {
    PROMISC_INEFFECTIVE: Error "promisc-ineffective",
    "A change of promiscuous mode returned 0, but did not reach every entry.",
    "A promiscuous QP must be in the default entry of its port and type, and in each Ethernet \
     entry of them. When the mode ends, it must leave all but those that it attached to.";

    FAILED_PROMISC_TOOK_EFFECT: Error "failed-promisc-took-effect",
    "A change of promiscuous mode returned an error, but changed who receives.",
    "For example, the QP was added to one entry, the next was full, and the first was not put \
     back. This is accepted only if the card then failed every command.";

    PROMISC_REFUSED: Error "promisc-refused",
    "A change of promiscuous mode failed without cause.",
    "Without a fault, the mode can always end, and it can start unless an entry would overflow.";

    PROMISC_LOST: Error "promisc-lost",
    "A promiscuous QP began to miss frames, through a call that did not end its mode.",
    "The card gives a frame to the default entry only if no other matches. So each entry of the \
     port and type must hold the promiscuous QPs too.";

    PROMISC_GAP: Warning "promisc-gap",
    "A new entry was reachable before it held the promiscuous QPs.",
    "They miss the address's frames until a later write of the same call adds them.";

    UNATTACHED_ENTRY: Error "unattached-entry",
    "An Ethernet entry stays in its chain, though no QP is attached to it.",
    "It holds only promiscuous QPs, so it delivers correctly for now. But it takes a place, and \
     no detach will remove it.";

    REPEAT_REFUSED: Warning "repeat-refused",
    "A member of a full group attached again, and got an error.",
    "It needs no slot, and it still receives. The driver tested for fullness before membership.";

    WRONG_LOOPBACK: Error "wrong-loopback",
    "A member's loopback bit is not what its attach asked for.",
    "Bit 30 of a slot keeps a QP's own packets from it. In an Ethernet entry, it is judged only \
     for QPs that were never promiscuous.";

    COUNT_OVER_CAPACITY: Error "count-over-capacity",
    "An entry counts more members than it has slots.",
    "What a card does then is unknown; the model stops at the last slot. In a dump, check \
     --entry-size.";

    BAD_DEFAULT_ENTRY: Error "bad-default-entry",
    "A default entry has a link, a GID, or a protocol other than Ethernet.",
    "Linux writes none of these there, and no source says what a card would make of them.";
}
