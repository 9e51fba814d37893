//! What tools list of a host: `ip maddr`, `ip link`, /proc/net/dev_mcast, `ibv_devinfo` and `mlxmcg`.

use std::collections::BTreeMap;

use mgm_hw_model::{Geometry, Gid, Index};

use super::options::Shape;
use crate::dump::ListedEntry;
use crate::log::diagnosis::{Evidence, Line};
use crate::log::mgid::{Mgid, Role};
use crate::log::parse::Tool;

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
    is_ipoib: bool,
}

/// What `ibv_devinfo` says of a device.
#[derive(Debug, Default)]
pub struct DeviceInfo {
    pub name: String,
    pub groups: Option<u32>,
    pub qps_per_group: Option<u32>,
}

/// One dump of `mlxmcg`.
#[derive(Debug, Default)]
pub struct ListedTable {
    pub geometry: Option<Geometry>,
    pub entries: BTreeMap<Index, ListedEntry>,
}

#[derive(Debug, Default)]
pub struct Listings {
    addresses: BTreeMap<String, Addresses>,
    pub devices: Vec<DeviceInfo>,
    pub tables: Vec<ListedTable>,
    /// Whether any of the ports that were listed is active.
    pub has_active_port: Option<bool>,
    has_ipoib_address: bool,
    /// The interface of the latest heading, and whether no row has followed that yet.
    heading: (String, bool),
    /// The latest interface of `ip link`, and whether it has a carrier.
    link: (String, Option<bool>),
    /// The interface of the last row that named its own.
    last_named: String,
}

/// What a row means for the rest of its host.
pub enum News {
    Nothing,
    Listed,
    Carrier(String, bool),
    Shape(Shape),
}

impl Listings {
    pub fn is_empty(&self) -> bool {
        !self.has_ipoib_address && self.devices.is_empty() && self.tables.is_empty()
    }

    /// Those of the IPoIB interfaces, by name.
    pub fn addresses(&self) -> impl Iterator<Item = (&str, &Addresses)> {
        self.addresses.iter().filter(|it| it.1.is_ipoib).map(|(name, it)| (name.as_str(), it))
    }

    /// The interface that a row is of, and whether the row is the first of a new listing.
    pub fn next_row(&mut self) -> (String, bool) {
        (self.heading.0.clone(), std::mem::take(&mut self.heading.1))
    }

    /// The list that a row adds to. Without a heading, a new one starts with another interface, or
    /// with the first group of the last.
    fn list_of(&mut self, name: Option<String>, group: Option<Gid>) -> (bool, &mut Addresses) {
        let follows_other = name
            .as_ref()
            .is_some_and(|name| *name != std::mem::replace(&mut self.last_named, name.clone()));
        let (name, is_first) = name.map_or_else(|| self.next_row(), |name| (name, follows_other));
        let is_usual = name.starts_with("ib");
        let addresses = self.addresses.entry(name).or_default();
        if is_first || group.is_some() && addresses.groups.first() == group.as_ref() {
            *addresses = Addresses::default();
        }
        (is_usual, addresses)
    }

    pub fn apply(&mut self, tool: Tool, source: &str, line: Line) -> News {
        match tool {
            Tool::Listing(name) => self.heading = (name, true),
            Tool::Link { name, carrier } => self.link = (name, carrier),
            Tool::Broadcast(group) => {
                let (name, carrier) = std::mem::take(&mut self.link);
                if let Some(group) = group.filter(|&group| Mgid(group).role() == Role::Invalid) {
                    self.addresses.entry(name.clone()).or_default().add(group, line);
                    self.has_ipoib_address = true;
                }
                return carrier.map_or(News::Listed, |carrier| News::Carrier(name, carrier));
            }
            Tool::LinkAddress(name, group) => {
                self.list_of(name, Some(group)).1.add(group, line);
                self.has_ipoib_address = true;
                return News::Listed;
            }
            Tool::ForeignAddress(name, address) => {
                let (is_usual, addresses) = self.list_of(name, None);
                addresses.is_ipoib |=
                    is_usual || address.replace(':', "").len() == DIGITS_OF_IPOIB_ADDRESS;
                addresses.foreign.0.push(address);
                addresses.foreign.1.add(line);
                if addresses.is_ipoib {
                    self.has_ipoib_address = true;
                    return News::Listed;
                }
            }
            Tool::Port(is_active) => {
                self.has_active_port = self.has_active_port.max(Some(is_active))
            }
            Tool::Device => return self.set_limit(source, |_| None, 0),
            Tool::MaxGroups(count) => return self.set_limit("", |it| Some(&mut it.groups), count),
            Tool::MaxQpsPerGroup(count) => {
                return self.set_limit("", |it| Some(&mut it.qps_per_group), count);
            }
            Tool::TableSize(geometry) => {
                self.tables
                    .push(ListedTable { geometry: Some(geometry), ..ListedTable::default() });
                return News::Listed;
            }
            Tool::TableEntry(entry) => {
                self.tables.extend(self.tables.is_empty().then(ListedTable::default));
                self.tables.last_mut().map(|table| table.entries.insert(entry.index, entry));
                return News::Listed;
            }
        }
        News::Nothing
    }

    /// A limit that the last device has already is the next device's.
    fn set_limit(
        &mut self,
        name: &str,
        limit: fn(&mut DeviceInfo) -> Option<&mut Option<u32>>,
        count: u32,
    ) -> News {
        if self.devices.last_mut().and_then(limit).is_none_or(|it| it.is_some()) {
            self.devices.push(DeviceInfo { name: name.into(), ..DeviceInfo::default() });
        }
        self.devices.last_mut().and_then(limit).into_iter().for_each(|it| *it = Some(count));
        self.devices.last().and_then(DeviceInfo::shape).map_or(News::Listed, News::Shape)
    }
}

impl Addresses {
    fn add(&mut self, group: Gid, line: Line) {
        self.is_ipoib = true;
        if Mgid(group).role() == Role::Invalid {
            self.invalid.0.push(group);
            self.invalid.1.add(line);
        } else {
            self.groups.push(group);
        }
    }
}

impl DeviceInfo {
    /// The table that the limits imply, if the device is one that we model.
    pub fn shape(&self) -> Option<Shape> {
        let shape = Shape {
            entries: Some(self.groups?),
            ..Shape::with_slots(self.qps_per_group? as usize)?
        };
        let is_ours = self.name.is_empty() || self.name.starts_with("mthca");
        Some(shape).filter(|shape| is_ours && shape.geometry().is_ok())
    }
}
