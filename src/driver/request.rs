//! Any request to a driver, on a card of either family.

use std::fmt;

use mgm_hw_model::{FrameClass, Gid, Key, Lid, Loopback, Protocol, Qpn};

/// An attach or a detach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    /// Adds a QP to a group.
    Attach,
    /// Takes it out.
    Detach,
}

impl Verb {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Attach => "attach",
            Self::Detach => "detach",
        }
    }
}

/// What a driver can be asked. It prints as its statement in a scenario.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    /// Makes a QP receive an InfiniBand group or an Ethernet address.
    Attach {
        /// The QP.
        qpn: Qpn,
        /// The group or the address.
        key: Key,
        /// It matters to InfiniBand groups alone.
        lid: Lid,
        /// Whether the QP gets its own packets.
        loopback: Loopback,
    },
    /// Undoes an attach. A promiscuous QP still gets an address's frames afterwards.
    Detach {
        /// The QP.
        qpn: Qpn,
        /// The group or the address.
        key: Key,
        /// It matters to InfiniBand groups alone.
        lid: Lid,
    },
    /// Starts or ends a QP's promiscuous mode, in which it gets every frame of a class.
    Promisc {
        /// The QP.
        qpn: Qpn,
        /// The port, and whether it is about unicast or multicast frames.
        class: FrameClass,
        /// False to end it.
        on: bool,
    },
}

impl Request {
    /// An attach or a detach with the default LID, and loopback on.
    #[inline]
    pub fn new(verb: Verb, qpn: Qpn, key: impl Into<Key>) -> Self {
        Self::with_lid(verb, qpn, key, Lid::FIRST_MULTICAST)
    }

    /// The same with another LID.
    #[inline]
    pub fn with_lid(verb: Verb, qpn: Qpn, key: impl Into<Key>, lid: Lid) -> Self {
        let key = key.into();
        match verb {
            Verb::Attach => Self::Attach { qpn, key, lid, loopback: Loopback::On },
            Verb::Detach => Self::Detach { qpn, key, lid },
        }
    }

    /// The QP that it is about.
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
    pub(crate) fn on_group(self) -> Option<(Verb, Key)> {
        match self {
            Self::Attach { key, .. } => Some((Verb::Attach, key)),
            Self::Detach { key, .. } => Some((Verb::Detach, key)),
            Self::Promisc { .. } => None,
        }
    }

    /// The verb of a request for an InfiniBand group, with its GID and LID.
    pub(crate) fn with_pair(self) -> Option<(Verb, (Gid, Lid))> {
        let (Self::Attach { lid, .. } | Self::Detach { lid, .. }) = self else { return None };
        let (verb, key) = self.on_group().filter(|it| it.1.protocol() == Protocol::InfiniBand)?;
        Some((verb, (key.gid(), lid)))
    }

    /// Whether it may change what this QP gets of this group.
    pub(crate) fn concerns(self, qpn: Qpn, key: Key) -> bool {
        self.qpn() == qpn
            && match self {
                Self::Promisc { class, .. } => key.frame_class() == Some(class),
                _ => self.key() == Some(key),
            }
    }

    /// The first word of its statement.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Attach { .. } => Verb::Attach.name(),
            Self::Detach { .. } => Verb::Detach.name(),
            Self::Promisc { .. } => "promisc",
        }
    }

    /// The verb, GID and LID of a request that the kernel's verbs can make: one for an InfiniBand
    /// group, with loopback on. An InfiniHost takes no other.
    #[inline(always)]
    pub(crate) fn as_verb(self) -> Option<(Verb, Gid, Lid)> {
        let (verb, key, lid) = match self {
            Self::Attach { key, lid, loopback: Loopback::On, .. } => (Verb::Attach, key, lid),
            Self::Detach { key, lid, .. } => (Verb::Detach, key, lid),
            _ => return None,
        };
        (key.protocol() == Protocol::InfiniBand).then_some((verb, key.gid(), lid))
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        write!(f, " {} ", self.qpn())?;
        match *self {
            Self::Promisc { class, on, .. } => {
                write!(f, "{} {class}", if on { "on" } else { "off" })
            }
            Self::Attach { key, lid, .. } | Self::Detach { key, lid, .. } => {
                key.fmt(f)?;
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
