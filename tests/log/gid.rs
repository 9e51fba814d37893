//! `mgm gid`.

use crate::common::mgm;

#[test]
fn addresses_map_to_mgids_and_mgids_are_explained() {
    for (arguments, gid, meaning) in [
        (
            "ff12:401b:ffff::16",
            "ff12:401b:ffff::16",
            "224.0.0.22, IGMPv3 reports, default partition",
        ),
        (
            "ff124001ffff0000:00000000000a0a0a",
            "ff12:4001:ffff::a:a0a",
            "224.10.10.10, RDMA CM, default partition",
        ),
        ("255.255.255.255", "ff12:401b:ffff::ffff:ffff", "broadcast, default partition"),
        ("224.0.0.2 --pkey 1", "ff12:401b:8001::2", "224.0.0.2, all routers, partition 0x8001"),
        ("ff05::1", "ff12:601b:ffff::1", "ff02::1, all nodes, default partition"),
        ("ff15::7 --ipv6", "ff12:601b:ffff::7", "ff02::7, default partition"),
        ("ff15::7", "ff15::7", "an application's own group"),
        ("01-00-5E-0A-0A-0A", "ff12:401b:ffff::a:a0a", "224.10.10.10, default partition"),
        ("fe80::1", "fe80::1", "not a multicast GID"),
    ] {
        let arguments: Vec<_> = ["gid", "--json"].into_iter().chain(arguments.split(' ')).collect();
        let report = mgm(&arguments).exits(0).json();
        assert_eq!((&report["gid"], &report["meaning"]), (&gid.into(), &meaning.into()));
    }
}

#[test]
fn what_has_no_mgid_is_refused() {
    mgm(&["gid", "10.0.0.1"]).exits(2).says("no multicast address");
    mgm(&["gid", "00:11:22:33:44:55"]).exits(2).says("no multicast MAC");
    mgm(&["gid", "ff12:401b"]).exits(2).says("no GID");
}
