//! The events of `scripts/kprobe-trace.sh`, as tracefs prints them. Each names its place in
//! brackets first.

use super::Wording;

pub const TABLE: Wording = Wording("mgm_table: entries=%d heads=%d entry_size=%d");
pub const INIT: Wording = Wording("mgm_init: %*card=%s log_entries=%d heads=%d log_entry_size=%d");
/// The first word is `attach` or `detach`.
pub const CALL: Wording = Wording("mgm_%s: %*card=%s qpn=0x%x gid={%L} lid=0x%x");
pub const RETURN: Wording = Wording("mgm_%s_done: %*result=%d");
pub const HASH: Wording = Wording("mgm_hash: %*card=%s result=%d gid={%L} hash=0x%x");
/// The first word is `read` or `write`.
pub const ENTRY: Wording = Wording(
    "mgm_%s: %*card=%s result=%d index=0x%x bytes0={%L} bytes64={%L} bytes128={%L} bytes192={%L}",
);
