//! What OpenSM logs when it refuses a multicast request.

use super::Wording;

/// Every error of the MCMemberRecord code. The text after it varies with the release.
pub const ERROR: Wording = Wording("ERR 1B%x:");

// Parts of that text.
/// Those that show where the GID ends come first, since a line break may have cut it.
pub const GROUP: [Wording; 9] = [
    Wording("MGID: %G from port"),
    Wording("MGID: %G port"),
    Wording("MGID: %G for PortGID"),
    Wording("MGID: %G,"),
    Wording("MGID %G,"),
    Wording("MGID %G - Port"),
    Wording("Broadcast group %G not found"),
    Wording("MGID: %G"),
    Wording("MGID %G"),
];
pub const PORT: Wording = Wording("port 0x%016x");
pub const MASK: [Wording; 2] = [Wording("component mask = 0x%x,"), Wording("(comp_mask 0x%x)")];

// The lines that come before an error at the verbose level, and give its reason.
pub const PORT_RATE: Wording = Wording("Port's RATE %x is less than %x");
pub const PORT_MTU: Wording = Wording("Port's MTU %x is less than %x");
pub const GROUP_RATE: Wording = Wording("Requested mcast group has RATE %x, which is not %*%x");
pub const GROUP_MTU: Wording = Wording("Requested mcast group has MTU %x, which is not %*%x");
/// The request itself, at the debug level. Its fields follow as `saquery` prints them.
pub const REQUEST_DUMP: Wording = Wording("0x08 -> MCMember Record dump:");
