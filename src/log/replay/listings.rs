//! What `ip maddr`, `ip link` and `/proc/net/dev_mcast` say of a host's interfaces.

use std::collections::BTreeMap;

use mgm_hw_model::Gid;

use super::evidence::Evidence;
use crate::log::parse::{Line, Mgid, Role, Tool};

/// An IPoIB address has 20 bytes, and an Ethernet one 6.
const DIGITS_OF_IPOIB_ADDRESS: usize = 40;

/// One interface's multicast addresses, as the latest listing has them.
#[derive(Debug, Default)]
pub struct Addresses {
    pub groups: Vec<Gid>,
    /// Those that have IPoIB's form, and a GID that no group can have.
    pub invalid: (Vec<Gid>, Evidence),
    /// Those that do not have IPoIB's form.
    pub foreign: (Vec<String>, Evidence),
    has_long_address: bool,
}

#[derive(Debug, Default)]
pub struct Listings {
    addresses: BTreeMap<String, Addresses>,
    /// The interface of the latest heading, and whether no row has followed that yet.
    heading: (String, bool),
    /// The latest interface of `ip link`, and whether it has a carrier.
    link: (String, Option<bool>),
    /// The interface and the line of the last row that named its own.
    last_named_row: (String, Line),
}

/// What a row means for an interface's joins.
pub enum News {
    Nothing,
    Listed,
    Carrier(String, bool),
}

impl Listings {
    /// Those of the IPoIB interfaces, by name.
    pub fn addresses(&self) -> impl Iterator<Item = (&str, &Addresses)> {
        let all = self.addresses.iter().map(|(name, addresses)| (name.as_str(), addresses));
        all.filter(|(name, addresses)| is_ipoib(name, addresses))
    }

    /// The interface that a row is of, and whether the row is the first of a new listing.
    pub fn next_row(&mut self) -> (String, bool) {
        (self.heading.0.clone(), std::mem::take(&mut self.heading.1))
    }

    fn list_of(&mut self, name: Option<String>, line: Line) -> (String, &mut Addresses) {
        let (name, is_first) = name.map_or_else(|| self.next_row(), |name| (name, false));
        let (last, at) = std::mem::replace(&mut self.last_named_row, (name.clone(), line));
        let follows_on = last == name && at.file == line.file && line.number <= at.number + 1;
        let addresses = self.addresses.entry(name.clone()).or_default();
        if is_first || !follows_on && name != self.heading.0 {
            *addresses = Addresses::default();
        }
        (name, addresses)
    }

    pub fn apply(&mut self, tool: Tool, line: Line) -> News {
        match tool {
            Tool::Listing(name) => self.heading = (name, true),
            Tool::Link { name, carrier } => self.link = (name, carrier),
            Tool::Broadcast(group) => {
                let (name, carrier) = std::mem::take(&mut self.link);
                if let Some(group) = group.filter(|&group| Mgid(group).role() == Role::Invalid) {
                    self.addresses.entry(name.clone()).or_default().add(group, line);
                }
                return carrier.map_or(News::Listed, |carrier| News::Carrier(name, carrier));
            }
            Tool::LinkAddress(name, group) => {
                self.list_of(name, line).1.add(group, line);
                return News::Listed;
            }
            Tool::ForeignAddress(name, address) => {
                let (name, addresses) = self.list_of(name, line);
                addresses.has_long_address |=
                    address.replace(':', "").len() == DIGITS_OF_IPOIB_ADDRESS;
                addresses.foreign.0.push(address);
                addresses.foreign.1.add(line);
                if is_ipoib(&name, addresses) {
                    return News::Listed;
                }
            }
            Tool::Device | Tool::MaxGroups(_) | Tool::MaxQpsPerGroup(_) => {}
        }
        News::Nothing
    }
}

fn is_ipoib(name: &str, addresses: &Addresses) -> bool {
    addresses.has_long_address || name.starts_with("ib")
}

impl Addresses {
    fn add(&mut self, group: Gid, line: Line) {
        self.has_long_address = true;
        if Mgid(group).role() == Role::Invalid {
            self.invalid.0.push(group);
            self.invalid.1.add(line);
        } else {
            self.groups.push(group);
        }
    }
}
