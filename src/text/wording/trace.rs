//! Version 1 of the portable trace, which `include/mgm_trace.h` prints and docs/trace-format.md
//! specifies. The first word of a call's lines is `attach` or `detach`.

use super::Wording;

/// How each line starts, in any version.
pub const ANY: Wording = Wording("mgm-trace/%d");

pub const INIT: Wording = Wording("mgm-trace/1 init dev=%s entries=%d heads=%d entry-size=%d;");
pub const CALL: Wording =
    Wording("mgm-trace/1 %s dev=%s qpn=0x%x gid=%G lid=0x%x entries=%d heads=%d entry-size=%d;");
pub const RETURN: Wording = Wording("mgm-trace/1 end-%s dev=%s qpn=0x%x gid=%G err=%d;");
pub const HASH: Wording = Wording("mgm-trace/1 hash dev=%s gid=%G err=%d status=0x%x bucket=0x%x;");
/// The first word is `read` or `write`. `length` bytes follow, here and in `more` lines.
pub const ENTRY: Wording =
    Wording("mgm-trace/1 %s dev=%s index=0x%x err=%d status=0x%x length=%d data=%B;");
pub const MORE: Wording = Wording("mgm-trace/1 more dev=%s offset=%d data=%B;");
