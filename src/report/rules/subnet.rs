//! Rules that compare a host's belief, the SA's record and the card's table.

rules! {
    SA_FORGOT_PORT: Warning "sa-forgot-port",
    "A host believes it is in a group, but the SA has no such record.",
    "Switches forward by the SA's records, so the host receives nothing however right its table \
     is. A sweep that missed the port, or the end of the group's last full member, removes a \
     record without a word. Only a port event such as client reregister makes the host ask again.";

    SA_KEPT_PORT: Warning "sa-kept-port",
    "A host believes it left a group, but the SA still has its record.",
    "The host forgets a membership before the SA has agreed, so nobody notices a leave that \
     fails. The group keeps its MLID, and the switches keep sending its packets to the port.";

    JOINED_NOT_ATTACHED: Warning "joined-not-attached",
    "A consumer joined a group and attached its QP, but the table lacks that QP.",
    "The packets reach the port and the card drops them. Something else detached the QP, or the \
     driver lost it.";

    ATTACHED_NOT_JOINED: Warning "attached-not-joined",
    "A QP is in the table, but its host holds no membership that receives.",
    "An attach tells only the card. Without a join no switch sends the group to the port, and \
     the QP gets nothing but its own host's packets.";

    CLOSE_TIMED_OUT: Warning "close-timed-out",
    "`ib_close_al` waited for a multicast handle until its timeout.",
    "In the open WinOFED 3.2, a join that returns its handle takes a reference that the leave \
     does not release. That this is why WinOF 5.10 hangs is a hypothesis: its code is not public.";

    PACKET_LOST: Note "packet-lost",
    "A packet was not sent, or did not reach a host that waits for it.",
    "The message names the hop that lost it. A host waits for a packet if its table has the \
     group, or if the SA lists it as a receiver.";

    SIMULATION_STOPPED: Error "simulation-stopped",
    "The subnet was not simulated to the end of the scenario.",
    "A run has a limit on its work, so that no scenario goes on without bound. The statements \
     after that point were not run, and their `expect`s were not checked.";
}
