//! Taking an MGID apart: who made it, for which address and partition, and what it is for.

use std::fmt::{self, Display, Formatter};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use mgm_hw_model::{Gid, PKey};

use crate::subnet::mgid::{self, IPV4_SIGNATURE, IPV6_SIGNATURE, MAC_SIGNATURE};

const RDMA_CM_IPV4: u16 = 0x4001;
const RDMA_CM_IPV6: u16 = 0x6001;
const SA_SIGNATURE: u16 = 0xa01b;
const FULL_MEMBER: u16 = 0x8000;

/// What a group is for, which decides how much a failure to join it matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Role {
    Broadcast,
    /// Every host listens.
    AllHosts,
    /// Hosts send, and only routers listen.
    Routers,
    Other,
    /// No group can have this GID.
    Invalid,
}

/// A GID, taken apart. It prints as a phrase.
#[derive(Clone, Copy, Debug)]
pub struct Mgid(pub Gid);

impl Mgid {
    fn signature(self) -> Option<u16> {
        (self.0.to_bytes()[0] == 0xff).then(|| mgid::signature(self.0))
    }

    fn low_bits(self) -> u128 {
        self.0.to_bits() & ((1 << 80) - 1)
    }

    /// Who makes MGIDs with this signature.
    pub fn maker(self) -> Option<&'static str> {
        Some(match self.signature()? {
            IPV4_SIGNATURE => "IPoIB, IPv4",
            IPV6_SIGNATURE => "IPoIB, IPv6",
            RDMA_CM_IPV4 => "RDMA CM, IPv4",
            RDMA_CM_IPV6 => "RDMA CM, IPv6",
            MAC_SIGNATURE => "Windows IPoIB, a MAC",
            SA_SIGNATURE => "the SA",
            _ => return None,
        })
    }

    pub fn scope(self) -> Option<&'static str> {
        self.signature()?;
        Some(match self.0.to_bytes()[1] & 0xf {
            2 => "link-local",
            5 => "site-local",
            8 => "organisation-local",
            0xe => "global",
            _ => "unassigned",
        })
    }

    pub fn pkey(self) -> Option<PKey> {
        let has_one = self.maker().is_some() && self.signature() != Some(SA_SIGNATURE);
        has_one.then(|| PKey::new((self.0.to_bits() >> 80) as u16))
    }

    /// The address that maps to it. An IPv6 address loses its scope on the way, and gets ff02.
    pub fn address(self) -> Option<IpAddr> {
        if let Some(address) = self.roce_address() {
            return Some(address.into());
        }
        match (self.signature()?, self.low_bits()) {
            (IPV4_SIGNATURE | RDMA_CM_IPV4, 0xffff_ffff) => Some(Ipv4Addr::BROADCAST.into()),
            (IPV4_SIGNATURE | RDMA_CM_IPV4, low @ ..0x1000_0000) => {
                Some(Ipv4Addr::from_bits(0xe000_0000 | low as u32).into())
            }
            (IPV6_SIGNATURE | RDMA_CM_IPV6, low) => {
                Some(Ipv6Addr::from_bits(0xff02 << 112 | low).into())
            }
            _ => None,
        }
    }

    /// RoCE maps an IPv4 group as IPv6 maps any address, with ff0e in front unless it is version 2.
    pub fn roce_address(self) -> Option<Ipv4Addr> {
        let (front, address) =
            (self.0.to_bits() >> 32, Ipv4Addr::from_bits(self.0.to_bits() as u32));
        ([0xffff, 0xff0e << 80 | 0xffff].contains(&front) && address.is_multicast())
            .then_some(address)
    }

    fn well_known(self) -> Option<(&'static str, Role)> {
        Some(match (self.signature()?, self.low_bits()) {
            (IPV4_SIGNATURE, 0xffff_ffff) => ("broadcast", Role::Broadcast),
            (IPV4_SIGNATURE, 1) => ("all hosts", Role::AllHosts),
            (IPV6_SIGNATURE, 1) => ("all nodes", Role::AllHosts),
            (IPV4_SIGNATURE | IPV6_SIGNATURE, 2) => ("all routers", Role::Routers),
            (IPV4_SIGNATURE, 0x16) => ("IGMPv3 reports", Role::Routers),
            (IPV6_SIGNATURE, 0x16) => ("MLDv2 reports", Role::Routers),
            (IPV4_SIGNATURE | IPV6_SIGNATURE, 0xfb) => ("mDNS", Role::Other),
            (IPV4_SIGNATURE, 0xfc) | (IPV6_SIGNATURE, 0x1_0003) => ("LLMNR", Role::Other),
            (IPV4_SIGNATURE, 0xfff_fffa) | (IPV6_SIGNATURE, 0xc) => ("SSDP", Role::Other),
            (IPV4_SIGNATURE, 0xfff_ffff) => ("not the broadcast group", Role::Other),
            (IPV6_SIGNATURE, 0x1_0002) => ("DHCPv6 servers", Role::Routers),
            (IPV6_SIGNATURE, low) if low >> 24 == 0x1ff => ("solicited node", Role::Other),
            _ => return None,
        })
    }

    pub fn purpose(self) -> Option<&'static str> {
        self.well_known().map(|(purpose, _)| purpose)
    }

    pub fn role(self) -> Role {
        let has_no_partition = self.pkey().is_some_and(|pkey| pkey.get() & !FULL_MEMBER == 0);
        if !self.0.is_multicast() || has_no_partition {
            return Role::Invalid;
        }
        self.well_known().map_or(Role::Other, |(_, role)| role)
    }
}

impl Display for Mgid {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(address) = self.roce_address() {
            return write!(f, "{address}, an IPv4 group as RoCE maps it");
        }
        let Some(signature) = self.signature() else { return f.write_str("not a multicast GID") };
        let parts = [
            self.address().filter(|_| self.role() != Role::Broadcast).map(|it| it.to_string()),
            self.purpose().map(str::to_owned),
            match signature {
                IPV4_SIGNATURE if self.address().is_none() => Some("no IPv4 address maps to it"),
                IPV4_SIGNATURE | IPV6_SIGNATURE => None,
                RDMA_CM_IPV4 | RDMA_CM_IPV6 => Some("RDMA CM"),
                MAC_SIGNATURE => Some("a multicast MAC under Windows IPoIB"),
                SA_SIGNATURE => Some("assigned by the SA"),
                _ => Some("an application's own group"),
            }
            .map(str::to_owned),
            self.pkey().map(|pkey| Partition(pkey).to_string()),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

pub struct Partition(pub PKey);

impl Display for Partition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.0.get() & !FULL_MEMBER, self.0.get() & FULL_MEMBER != 0) {
            (0, _) => write!(f, "P_Key {}, which names no partition", self.0),
            (0x7fff, true) => f.write_str("default partition"),
            (0x7fff, false) => f.write_str("default partition, limited member"),
            (_, true) => write!(f, "partition {}", self.0),
            (_, false) => write!(f, "partition {}, limited member", self.0),
        }
    }
}
