//! Any request to a driver, on a card of either family.

use std::fmt;

use mgm_hw_model::{FrameClass, Key, Lid, Loopback, Qpn};

use super::call::{Call, Verb};

/// What a driver can be asked. An InfiniHost takes only those that are a [`Call`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    /// `lid` matters to InfiniBand groups alone.
    Attach {
        qpn: Qpn,
        key: Key,
        lid: Lid,
        loopback: Loopback,
    },
    Detach {
        qpn: Qpn,
        key: Key,
        lid: Lid,
    },
    /// Starts or ends a QP's promiscuous mode, in which it gets every frame of the class.
    Promisc {
        qpn: Qpn,
        class: FrameClass,
        on: bool,
    },
}

impl Request {
    /// An attach or a detach with the default LID, and loopback on.
    #[inline]
    pub fn new(verb: Verb, qpn: Qpn, key: impl Into<Key>) -> Self {
        Self::with_lid(verb, qpn, key.into(), Lid::FIRST_MULTICAST)
    }

    #[inline]
    pub fn with_lid(verb: Verb, qpn: Qpn, key: Key, lid: Lid) -> Self {
        match verb {
            Verb::Attach => Self::Attach { qpn, key, lid, loopback: Loopback::On },
            Verb::Detach => Self::Detach { qpn, key, lid },
        }
    }

    #[inline]
    pub fn qpn(self) -> Qpn {
        let (Self::Attach { qpn, .. } | Self::Detach { qpn, .. } | Self::Promisc { qpn, .. }) =
            self;
        qpn
    }

    /// The group of an attach or a detach.
    #[inline]
    pub fn key(self) -> Option<Key> {
        self.on_group().map(|(_, key)| key)
    }

    /// The verb and the group of an attach or a detach.
    #[inline]
    pub fn on_group(self) -> Option<(Verb, Key)> {
        match self {
            Self::Attach { key, .. } => Some((Verb::Attach, key)),
            Self::Detach { key, .. } => Some((Verb::Detach, key)),
            Self::Promisc { .. } => None,
        }
    }

    /// Whether it may change what this QP gets of this group.
    pub fn concerns(self, qpn: Qpn, key: Key) -> bool {
        self.qpn() == qpn
            && match self {
                Self::Promisc { class, .. } => key.frame_class() == Some(class),
                _ => self.key() == Some(key),
            }
    }

    /// The first word of its statement.
    pub fn name(self) -> &'static str {
        match self {
            Self::Attach { .. } => Verb::Attach.name(),
            Self::Detach { .. } => Verb::Detach.name(),
            Self::Promisc { .. } => "promisc",
        }
    }

    /// The same as a [`Call`], if it needs nothing that only a ConnectX has.
    #[inline]
    pub fn as_call(self) -> Option<Call> {
        let (verb, qpn, key, lid) = match self {
            Self::Attach { qpn, key, lid, loopback: Loopback::On } => (Verb::Attach, qpn, key, lid),
            Self::Detach { qpn, key, lid } => (Verb::Detach, qpn, key, lid),
            _ => return None,
        };
        (key == key.gid().into()).then_some(Call { verb, qpn, group: key.gid(), lid })
    }
}

impl From<Call> for Request {
    #[inline]
    fn from(call: Call) -> Self {
        Self::with_lid(call.verb, call.qpn, call.group.into(), call.lid)
    }
}

/// Prints as the scenario statement.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ", self.name(), self.qpn())?;
        match *self {
            Self::Promisc { class, on, .. } => {
                write!(f, "{} {class}", if on { "on" } else { "off" })
            }
            Self::Attach { key, lid, .. } | Self::Detach { key, lid, .. } => {
                write!(f, "{key}")?;
                if lid != Lid::FIRST_MULTICAST {
                    write!(f, " lid={lid}")?;
                }
                if let Self::Attach { loopback: Loopback::Off, .. } = self {
                    f.write_str(" loopback=off")?;
                }
                Ok(())
            }
        }
    }
}
