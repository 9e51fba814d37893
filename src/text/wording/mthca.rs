//! What mthca prints about the table, and the printks of the 2006 trace.

use super::Wording;

/// The kernel's prefix for the emulated card.
pub const PREFIX: &str = "ib_mthca 0000:04:00.0: ";

pub const HASH_FAILED: Wording = Wording("MGID_HASH failed (%d)");
/// In the walk, and for the read of a new AMGM entry.
pub const READ_FAILED: Wording = Wording("READ_MGM failed (%d)");
pub const ZERO_GID_IN_AMGM: Wording = Wording("Found zero MGID in AMGM.");
pub const NO_AMGM_ENTRIES: Wording = Wording("No AMGM entries left");
pub const GROUP_FULL: Wording = Wording("MGM at index %x is full.");
pub const ALREADY_MEMBER: Wording = Wording("QP %06x already a member of MGM");
/// An attach's first write.
pub const WRITE_FAILED: Wording = Wording("WRITE_MGM failed %d");
/// An attach's read of the chain's tail.
pub const TAIL_READ_FAILED: Wording = Wording("READ_MGM failed %d");
/// A detach's reads after the walk.
pub const READ_RETURNED: Wording = Wording("READ_MGM returned %d");
/// An attach's write of the tail, and each write of a detach.
pub const WRITE_RETURNED: Wording = Wording("WRITE_MGM returned %d");
pub const GROUP_NOT_FOUND: Wording = Wording("MGID %G not found");
pub const QP_NOT_FOUND: Wording = Wording("QP %06x not found in MGM");

/// In each trace line, the word is `attach` or `detach`, and the source line means nothing.
pub const TRACE_CALL: Wording = Wording("mthca_multicast_%s qp_num %x gid %H lid %x");
pub const TRACE_FOUND: Wording =
    Wording("mthca_multicast_%s line %d - found mgm, hash %x, prev %x, index %x");
pub const TRACE_GID: Wording = Wording("mthca_multicast_%s line %d - updated mgm gid: mgm gid %H");
/// For a detach: the slot that the QP left, and the word that is in it now.
pub const TRACE_SLOT: Wording =
    Wording("mthca_multicast_%s line %d - writing mgm: mgm->qp[%d] %x (BE)");
/// Our own addition, so that a trace states its table.
pub const TRACE_TABLE: Wording = Wording("mthca_init_mcg_table entries %d heads %d entry_size %d");
