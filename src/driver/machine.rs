//! The shapes of machine that a driver in the kernel's style can tell apart.

use std::fmt;

use mgm_hw_model::{Cast, Port};

use super::request::Request;

/// How a machine differs from the plainest: one card, with all its ports and no SR-IOV.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Machine {
    /// For a ConnectX. An InfiniHost's model says how many ports it has.
    pub has_one_port: bool,
    /// For a ConnectX: the driver runs the physical function of a card with virtual ones.
    pub is_sriov_host: bool,
    /// A card with a larger table beside the first, which the same loaded driver serves.
    pub has_second_card: bool,
}

impl Machine {
    pub const PLAIN: Self =
        Self { has_one_port: false, is_sriov_host: false, has_second_card: false };
    pub const ONE_PORT: Self = Self { has_one_port: true, ..Self::PLAIN };
    pub const SRIOV_HOST: Self = Self { is_sriov_host: true, ..Self::PLAIN };
    pub const TWO_CARDS: Self = Self { has_second_card: true, ..Self::PLAIN };

    /// Whether the card has the port that a call names.
    pub fn takes(self, request: Request) -> bool {
        let class = match request {
            Request::Promisc { class, .. } => Some(class),
            Request::Attach { key, .. } | Request::Detach { key, .. } => key.frame_class(),
        };
        !self.has_one_port || class.is_none_or(|class| class.port() == Port::FIRST)
    }

    /// Whether a call may return 0 and do nothing. Linux treats unicast promiscuous mode so on an
    /// SR-IOV host.
    pub fn may_ignore(self, request: Request) -> bool {
        self.is_sriov_host
            && matches!(request, Request::Promisc { class, on: true, .. } if class.cast() == Cast::Unicast)
    }

    /// Each difference from the plainest, as a scenario's option and in words.
    pub fn differences(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let all = [
            (self.has_one_port, "ports=1", "the card has one port"),
            (self.is_sriov_host, "sriov=on", "the machine is an SR-IOV host"),
            (self.has_second_card, "cards=2", "the machine has two cards"),
        ];
        all.into_iter().filter(|it| it.0).map(|(_, option, words)| (option, words))
    }
}

/// One of a machine's cards. It prints as its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum CardId {
    #[default]
    First,
    Second,
}

impl CardId {
    pub const BOTH: [Self; 2] = [Self::First, Self::Second];

    pub fn other(self) -> Self {
        match self {
            Self::First => Self::Second,
            Self::Second => Self::First,
        }
    }
}

impl fmt::Display for CardId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", *self as u8 + 1)
    }
}
