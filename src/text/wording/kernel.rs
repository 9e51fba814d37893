//! What the kernel and its loggers print about the log itself, and about links.

use super::Wording;

pub const BOOT: Wording = Wording("Linux version %d.%d");
pub const JOURNAL_REBOOT: [Wording; 2] = [Wording("-- Reboot --"), Wording("-- Boot %B --")];

pub const MESSAGES_DROPPED: Wording = Wording("messages dropped");
/// From printk, its rate limits, journald, rsyslog and ftrace.
pub const OTHER_LOSSES: [Wording; 6] = [
    Wording("callbacks suppressed"),
    Wording("messages suppressed"),
    Wording("Missed %d kernel messages"),
    Wording("buffer overrun, some messages lost"),
    Wording("messages lost due to rate-limiting"),
    Wording("[LOST %*EVENTS]"),
];

/// Follows the interface's name. IPoIB turns the carrier on once it is in the broadcast group.
pub const LINK_READY: Wording = Wording("link becomes ready");
/// The same from systemd-networkd and from NetworkManager, since later kernels say nothing.
pub const GAINED_CARRIER: Wording = Wording("Gained carrier");
pub const LINK_CONNECTED: Wording = Wording("device (%s): carrier: link connected");

/// Follows the interface's new name.
pub const RENAMED: Wording = Wording("renamed from %s");
/// From systemd. The closing bracket is left out, since it reads as a quote mark.
pub const HOST_NAMED: [Wording; 2] =
    [Wording("Hostname set to <%s"), Wording("Set hostname to <%s")];
