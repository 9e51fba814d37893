//! What mlx4 prints about its table, where that differs from mthca.

use super::Wording;

pub const COMMAND_FAILED: Wording = Wording("command 0x%x failed: fw status = 0x%x");
pub const COMMAND_TIMED_OUT: Wording = Wording("command 0x%x timed out");
/// Where mthca has `BUG_ON`.
pub const HEAD_IN_CHAIN: [Wording; 3] = [
    Wording("Got AMGM index %d < %d"),
    Wording("MGM entry %d had AMGM index %d < %d"),
    Wording("entry %d had next AMGM index %d < %d"),
];
pub const STEERING_TABLE_FULL: Wording = Wording("mcg table is full");
pub const ATTACH_FAILED: Wording = Wording("multicast attach op failed, err %d");
