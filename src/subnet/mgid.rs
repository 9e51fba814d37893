//! From IP addresses and multicast MACs to MGIDs. The layouts are those of Linux's `ip_ib_mc_map`,
//! `ipv6_ib_mc_map` and `cma_set_mgid`, and of WinOFED's `ipoib_port_join_mcast`.

use std::net::{IpAddr, Ipv4Addr};

use mgm_hw_model::{Gid, PKey};

/// Bytes 2 and 3 of an MGID, which say who made it.
pub const IPV4_SIGNATURE: u16 = 0x401b;
pub const IPV6_SIGNATURE: u16 = 0x601b;
pub const MAC_SIGNATURE: u16 = 0x1405;

/// The low 80 bits of an MGID, which hold the address.
const ADDRESS_BITS: u128 = (1 << 80) - 1;

/// IPoIB's group for an IP multicast address or 255.255.255.255. Other addresses have none.
pub fn of_ip(address: IpAddr, pkey: PKey) -> Option<Gid> {
    match address {
        IpAddr::V4(Ipv4Addr::BROADCAST) => Some(broadcast(pkey)),
        _ if !address.is_multicast() => None,
        IpAddr::V4(v4) => Some(compose(IPV4_SIGNATURE, pkey, (v4.to_bits() & 0x0fff_ffff).into())),
        IpAddr::V6(v6) => Some(compose(IPV6_SIGNATURE, pkey, v6.to_bits() & ADDRESS_BITS)),
    }
}

/// The group that every IPoIB interface of a partition joins first.
pub fn broadcast(pkey: PKey) -> Gid {
    compose(IPV4_SIGNATURE, pkey, u32::MAX.into())
}

/// The group that Windows IPoIB joins for a multicast MAC. A unicast MAC has none.
pub fn of_mac(mac: [u8; 6], pkey: PKey) -> Option<Gid> {
    let number = |bytes: &[u8]| bytes.iter().fold(0, |high, &low| high << 8 | u128::from(low));
    match mac {
        [0xff, 0xff, 0xff, 0xff, 0xff, 0xff] => Some(broadcast(pkey)),
        [0x01, x, 0x5e, a, b, c] => Some(compose(IPV4_SIGNATURE, pkey, number(&[x, a, b, c]))),
        [first, ..] => (first & 1 == 1).then(|| compose(MAC_SIGNATURE, pkey, number(&mac))),
    }
}

/// The group that RDMA CM's UDP port space uses where IPoIB uses `group`: byte 3 becomes 1.
pub fn for_rdma_cm(group: Gid) -> Gid {
    let mut bytes = group.to_bytes();
    bytes[3] = 0x01;
    Gid::from_bytes(bytes)
}

pub fn signature(group: Gid) -> u16 {
    (group.to_bits() >> 96) as u16
}

/// The partition that bytes 4 and 5 name, if the signature is IPoIB's.
pub fn ipoib_partition(group: Gid) -> Option<PKey> {
    let pkey = PKey::new((group.to_bits() >> 80) as u16);
    matches!(signature(group), IPV4_SIGNATURE | IPV6_SIGNATURE).then_some(pkey)
}

/// A transient group of link-local scope. The P_Key always goes in as a full member's.
fn compose(signature: u16, pkey: PKey, address: u128) -> Gid {
    let prefix = 0xff12 << 32 | u128::from(signature) << 16 | u128::from(pkey.get() | 0x8000);
    Gid::from_bits(prefix << 80 | address)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mapped(address: &str, pkey: u16) -> Option<String> {
        of_ip(address.parse().unwrap(), PKey::new(pkey)).map(|group| group.to_string())
    }

    #[test]
    fn ip_addresses_map_as_in_linux() {
        for (address, pkey, group) in [
            ("255.255.255.255", 0xffff, "ff12:401b:ffff::ffff:ffff"),
            ("224.0.0.1", 0xffff, "ff12:401b:ffff::1"),
            ("239.255.0.1", 0xffff, "ff12:401b:ffff::fff:1"),
            ("224.0.0.2", 0x0001, "ff12:401b:8001::2"),
            ("ff02::1", 0xffff, "ff12:601b:ffff::1"),
            ("ff05::1", 0xffff, "ff12:601b:ffff::1"),
            ("ff02::1:ff75:36d1", 0xffff, "ff12:601b:ffff::1:ff75:36d1"),
        ] {
            assert_eq!(mapped(address, pkey).as_deref(), Some(group), "{address}");
        }
        assert_eq!([mapped("10.0.0.1", 0xffff), mapped("fe80::1", 0xffff)], [None, None]);
    }

    #[test]
    fn rdma_cm_gives_the_group_of_the_2006_trace() {
        let group = of_ip([224, 10, 10, 10].into(), PKey::DEFAULT).unwrap();
        assert_eq!(for_rdma_cm(group).to_string(), "ff12:4001:ffff::a:a0a");
    }

    #[test]
    fn macs_map_as_in_windows() {
        let mapped = |mac| of_mac(mac, PKey::DEFAULT).map(|group| group.to_string());
        assert_eq!(mapped([1, 0, 0x5e, 10, 10, 10]).unwrap(), "ff12:401b:ffff::a:a0a");
        assert_eq!(mapped([1, 0x0f, 0x5e, 0xff, 0, 1]).unwrap(), "ff12:401b:ffff::fff:1");
        assert_eq!(mapped([0x33, 0x33, 0, 0, 0, 1]).unwrap(), "ff12:1405:ffff::3333:0:1");
        assert_eq!(mapped([2, 0, 0, 0, 0, 1]), None);
    }
}
