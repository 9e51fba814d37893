//! A host's port: its state, what the SM writes to it, and the events that it raises.

use super::settings::Stack;

/// An asynchronous event of a port, with its number in Linux.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortEvent {
    PortActive = 9,
    PortError = 10,
    LidChange = 11,
    PkeyChange = 12,
    SmChange = 13,
    ClientReregister = 17,
}

impl PortEvent {
    pub const NAMES: [(&str, Self); 6] = [
        ("port-active", Self::PortActive),
        ("port-error", Self::PortError),
        ("lid-change", Self::LidChange),
        ("pkey-change", Self::PkeyChange),
        ("sm-change", Self::SmChange),
        ("client-reregister", Self::ClientReregister),
    ];

    /// Whether the multicast core takes every membership as lost. No P_Key ever moves here, so a
    /// P_Key change is never such an event.
    pub(super) fn voids_memberships(self, stack: Stack) -> bool {
        match self {
            Self::PortError | Self::LidChange | Self::ClientReregister => true,
            Self::SmChange => stack == Stack::Linux2_6_24,
            Self::PortActive | Self::PkeyChange => false,
        }
    }

    pub(super) fn flushes_ipoib(self, stack: Stack) -> bool {
        self == Self::PortActive || self.voids_memberships(stack)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PortState {
    Down,
    /// The link is up, and waits for the SM.
    Init,
    #[default]
    Active,
}

/// What the SM writes to a port that it has found again.
#[derive(Clone, Copy, Debug)]
pub enum PortSet {
    /// The first PortInfo, which makes the port active.
    Activate {
        reregisters: bool,
    },
    /// A later PortInfo, which changes nothing.
    PortInfo,
    PkeyTable,
}
