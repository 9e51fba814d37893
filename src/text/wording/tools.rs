//! What `saquery`, `ibv_devinfo -v`, `ip maddr` and IPoIB's debugfs files print.

use super::Wording;

pub const RECORD_GROUP: Wording = Wording("MGID..%.%G");
pub const RECORD_MLID: Wording = Wording("Mlid..%.0x%x");
pub const RECORD_MTU: Wording = Wording("Mtu..%.0x%x");
pub const RECORD_RATE: Wording = Wording("Rate..%.0x%x");
pub const RECORD_PORT: Wording = Wording("PortGid..%.%G");
/// The command itself, since its answer does not always name the group.
pub const MEMBERS_QUERY: Wording = Wording("saquery -m 0x%x");

pub const DEVICE: Wording = Wording("hca_id: %s");
pub const MAX_GROUPS: Wording = Wording("max_mcast_grp: %d");
pub const MAX_QPS_PER_GROUP: Wording = Wording("max_mcast_qp_attach: %d");

pub const LINK_ADDRESS: Wording = Wording("link 00:ff:ff:ff:%G");
pub const DEBUGFS_GROUP: Wording =
    Wording("GID: %G created: %d queuelen: %d complete: %s send_only: %s");
