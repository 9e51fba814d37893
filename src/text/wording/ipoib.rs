//! What IPoIB prints about multicast. Each line follows the interface's name and `: `.

use super::Wording;

pub const JOINING: Wording = Wording("joining MGID %G");
pub const JOIN_COMPLETION: Wording = Wording("join completion for %G (status %d)");
pub const JOIN_FAILED: Wording = Wording("multicast join failed for %G, status %d");
/// The group, the address of its handle, its MLID and its service level.
pub const JOINED: Wording = Wording("MGID %G AV %016x, LID 0x%04x, SL %d");
pub const LEAVING: Wording = Wording("leaving MGID %G");
pub const DELETING: Wording = Wording("deleting multicast group %G");
pub const SEND_ONLY_SETUP: Wording = Wording("setting up send only multicast group for %G");
pub const SEND_ONLY_COMPLETION: Wording = Wording("sendonly join completion for %G (status %d)");
pub const SEND_ONLY_FAILED: Wording = Wording("sendonly multicast join failed for %G, status %d");
pub const ATTACH_ERRNO: Wording = Wording("failed to attach to multicast group, ret = %d");
pub const ATTACH_FAILED: Wording = Wording("couldn't attach QP to multicast group %G");
pub const DETACH_FAILED: Wording = Wording("ib_detach_mcast failed (result = %d)");
pub const FLUSHING_GROUPS: Wording = Wording("flushing multicast list");
pub const PORT_EVENT: Wording = Wording("Port state change event");
pub const PKEY_EVENT: Wording = Wording("pkey change event on port:%d");
pub const NUMBERED_EVENT: Wording = Wording("Event %d on device %s port %d");
/// From OFED's multicast core, so without an interface's name.
pub const LEAVE_GIVEN_UP: Wording = Wording("reached max retry count. status=%d  .Giving up");

// The rest are only read.
/// As 2.6.24 words it, and as kernels of 2015 do.
pub const SEND_ONLY_JOINING: [Wording; 2] = [
    Wording("no multicast record for %G, starting join"),
    Wording("no multicast record for %G, starting sendonly join"),
];
pub const SUBSCRIBED: Wording = Wording("adding multicast entry for mgid %G");
pub const ALREADY_ATTACHED: Wording = Wording("multicast group %G already attached");
pub const JOIN_NOT_SENT: Wording = Wording("ib_sa_join_multicast failed, status %d");
pub const ALL_JOINED: Wording = Wording("successfully joined all multicast groups");
pub const PKEY_EVENT_RESPELLED: Wording = Wording("P_Key change event on port:%d");
pub const OLD_PORT_EVENT: Wording = Wording("Port active event");
/// Old kernels print this after [`DETACH_FAILED`], for the same failure.
pub const OLD_DETACH_FAILED: Wording = Wording("ipoib_mcast_detach failed (result = %d)");
pub const MODIFY_QP_FAILED: Wording = Wording("failed to modify QP to %s: %d");
pub const PORT_NOT_ACTIVE: Wording = Wording("port state is not ACTIVE (state = %d)");
/// The reason follows in several spellings, or not at all.
pub const NO_ADDRESS_HANDLE: Wording = Wording("ib_address_create failed");
pub const NO_MEMORY: [Wording; 2] = [
    Wording("failed to allocate broadcast group"),
    Wording("unable to allocate memory for multicast structure"),
];
pub const LEAVE_DURING_JOIN: Wording = Wording("ipoib_mcast_leave on an in-flight join");
/// Debug lines that change nothing.
pub const CHATTER: [Wording; 5] = [
    Wording("starting multicast thread"),
    Wording("stopping multicast thread"),
    Wording("restarting multicast task"),
    Wording("successfully started all multicast joins"),
    Wording("ignoring multicast entry for mgid %G"),
];
