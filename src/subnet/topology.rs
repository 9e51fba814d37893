//! What is cabled to what. It stays the same for a whole run.

use std::fmt;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use mgm_hw_model::Lid;
use mgm_hw_model::unstable::PortIdentity;

use super::Stack;

/// Defines a position in one of the topology's lists, which indexes any list in the same order.
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u16);

        impl<T> Index<$name> for Vec<T> {
            type Output = T;

            fn index(&self, id: $name) -> &T {
                &self[usize::from(id.0)]
            }
        }

        impl<T> IndexMut<$name> for Vec<T> {
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[usize::from(id.0)]
            }
        }
    )*};
}

ids! {
    /// A host, and its one cabled port. The default is the first host.
    HostId;
    SwitchId;
    /// A link between two switches.
    TrunkId;
}

impl HostId {
    /// LIDs follow the order of declaration, and each GUID is Mellanox's and ends with the LID.
    pub(super) fn identity(self) -> PortIdentity {
        let lid = self.0 + 1;
        PortIdentity::new(Lid::new(lid), 0x0002_c902 << 32 | u64::from(lid))
    }
}

/// The name of a host or a switch, in lower case.
pub type Name = Arc<str>;

/// Something that can be cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Host(HostId),
    Trunk(TrunkId),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPlan {
    pub name: Name,
    pub switch: SwitchId,
    pub stack: Stack,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Topology {
    pub switches: Vec<Name>,
    pub hosts: Vec<HostPlan>,
    pub trunks: Vec<[SwitchId; 2]>,
    /// Where the subnet manager (SM) and its administrator (SA) sit.
    pub manager: SwitchId,
}

impl Topology {
    pub const MAX_HOSTS: usize = 20_000;
    pub const MAX_SWITCHES: usize = 4_000;
    pub const MAX_TRUNKS: usize = 60_000;

    pub fn host_ids(&self) -> impl Iterator<Item = HostId> + use<> {
        (0..self.hosts.len() as u16).map(HostId)
    }

    /// A link by its two ends, as in `n - a`.
    pub fn ends(&self, link: Link) -> impl fmt::Display {
        let [near, far] = match link {
            Link::Host(host) => [&self.hosts[host].name, &self.switches[self.hosts[host].switch]],
            Link::Trunk(trunk) => self.trunks[trunk].map(|switch| &self.switches[switch]),
        };
        format!("{near} - {far}")
    }
}
