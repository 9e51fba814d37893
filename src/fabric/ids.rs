//! The numbers of hosts, switches, links and ports.

use std::ops::{Index, IndexMut};

/// Defines a number that indexes any list of the things that it numbers.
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
    /// A switch.
    SwitchId;
    /// A link between two switches.
    TrunkId;
    /// A port of a switch. Port 0 is the switch itself, and those with cables count from 1.
    SwitchPort;
}

/// A cable, which can be cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Host(HostId),
    Trunk(TrunkId),
}
