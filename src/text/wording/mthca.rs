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

// The rest are only read.
/// Until 2011, a firmware status was printed as it came. The word is the command's name.
pub const OLD_STATUS: Wording = Wording("%s returned status %02x");
/// A debug line, for any command.
pub const COMMAND_STATUS: Wording = Wording("Command %02x completed with status %02x");
/// Compiled out, unless a developer turns it on.
pub const HASH_IS: Wording = Wording("Hash for %G is %04x");
/// Commands that take a resource to or from the card. Their failures show that it is stuck.
pub const OTHER_COMMAND_FAILED: [Wording; 2] =
    [Wording("HW2SW_%s failed (%d)"), Wording("SW2HW_%s failed (%d)")];
pub const CATASTROPHE: Wording = Wording("Catastrophic error detected");
pub const TABLE_INIT_FAILED: Wording = Wording("Failed to initialize multicast group table");
/// Old kernels put the product's name in front of the address.
pub const PROBE: Wording = Wording("ib_mthca: Initializing %*%P");
pub const PROBE_FAILED: [Wording; 2] = [
    Wording("ib_mthca: probe of %P failed with error %d"),
    Wording("probe with driver ib_mthca failed with error %d"),
];
/// A resource's rank, its type, log2 of its count, its address and its size.
pub const PROFILE: Wording = Wording("profile[%d]--%d/%d @ 0x%x (size 0x%x)");
/// The first number is the count of protection domains, printed by mistake.
pub const MISPRINTED_LIMIT: Wording = Wording("Max QP/MCG: %d, reserved MGMs: %d");
