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
