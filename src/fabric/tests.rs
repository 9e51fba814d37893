//! The test plays the SM. Attributes are spelled out as bytes, apart from the agents' layouts.

use mgm_hw_model::Lid;
use mgm_hw_model::layout::Packet;
use mgm_hw_model::unstable::management::{Data, Header, PERMISSIVE_LID, Smp};

use super::cabling::Fabric;
use super::ids::{HostId, Link, SwitchId, TrunkId};
use super::managed::{Delivery, ManagedFabric};
use super::multicast::Loss;

const NEAR: HostId = HostId(0);
const FAR: HostId = HostId(1);
const GROUP: Lid = Lid::new(0xc021);

/// `NEAR` - x - y - z - `FAR`. The trunks from x leave by port 2, 2; those back by 2, 1.
fn chain() -> ManagedFabric {
    let trunks = [[0, 1], [1, 2]].map(|ends| ends.map(SwitchId));
    let cables = Fabric::new(3, [0, 2].map(SwitchId).into_iter(), &trunks);
    let mut fabric = ManagedFabric::new(cables, &["x", "y", "z"]);
    for host in [NEAR, FAR] {
        fabric.set_port_on(host, true);
    }
    fabric
}

fn smp_of(delivery: &Delivery) -> Smp {
    Smp::of_packet(&Packet::parse(&delivery.wire).unwrap()).unwrap()
}

/// A Get, or with bytes a Set, that leaves each switch by the next port of `route`.
fn directed(route: &[u8], attribute: u16, modifier: u32, bytes: &[(usize, u8)]) -> Vec<u8> {
    let mut data: Data = [0; _];
    bytes.iter().for_each(|&(at, byte)| data[at] = byte);
    let method = if bytes.is_empty() { Header::GET } else { Header::SET };
    let mut smp = Smp::new(Header::new(Header::DIRECTED, method, attribute), data);
    (smp.header.hop_pointer, smp.header.hop_count) = (1, 1 + route.len() as u8);
    smp.header.modifier = modifier.into();
    smp.initial_path[2..][..route.len()].copy_from_slice(route);
    smp.to_wire(PERMISSIVE_LID, PERMISSIVE_LID)
}

impl ManagedFabric {
    fn ask(&mut self, route: &[u8], attribute: u16, modifier: u32, set: &[(usize, u8)]) -> Smp {
        let answer = self.unicast(NEAR, &directed(route, attribute, modifier, set)).unwrap();
        assert!(answer.host == NEAR && answer.is_from_switch);
        smp_of(&answer)
    }

    fn activate(&mut self) {
        for (route, port) in [&[][..], &[2], &[2, 2]].into_iter().flat_map(|it| [(it, 1), (it, 2)])
        {
            for state in [3, 4] {
                self.ask(route, 0x15, port, &[(32, state)]);
            }
        }
    }
}

#[test]
fn a_directed_route_goes_through_a_chain_and_back() {
    let mut fabric = chain();
    assert_eq!(fabric.ask(&[2, 2], 0x10, 0, &[]).data[..2], *b"z\0");
    let info = fabric.ask(&[2], 0x11, 0, &[]);
    assert_eq!((info.header.status.get(), info.header.hop_pointer), (0x8000, 1));
    assert_eq!([info.data[2], info.data[3], info.data[36]], [2, 2, 1]);

    let passing = fabric.unicast(NEAR, &directed(&[2, 2, 1], 0x11, 0, &[])).unwrap();
    assert!(passing.host == FAR && !passing.is_from_switch);
    let smp = smp_of(&passing);
    assert_eq!((smp.header.hop_pointer, &smp.return_path[1..4]), (4, &[1, 1, 2][..]));

    for dead_end in [&[3][..], &[0], &[2, 2, 9]] {
        assert!(fabric.unicast(NEAR, &directed(dead_end, 0x11, 0, &[])).is_none());
    }
}

#[test]
fn each_hop_is_named_until_the_sm_has_done_all() {
    let mut fabric = chain();
    let fate = |fabric: &ManagedFabric| fabric.multicast(NEAR, GROUP)[1];
    assert_eq!(fate(&fabric), Err(Loss::PortDown(NEAR)));
    assert_eq!(fabric.ask(&[], 0x15, 1, &[(32, 4)]).header.status, 0x801c);
    fabric.activate();
    assert_eq!(fate(&fabric), Err(Loss::NotForwarded(FAR, GROUP)));
    assert_eq!(fabric.ask(&[2, 2], 0x1b, 1, &[(3, 0b1110)]).data[..4], [0, 0, 0, 0b110]);
    assert_eq!(fate(&fabric), Err(Loss::NoEntry(SwitchId(0), GROUP)));
    fabric.ask(&[], 0x1b, 1, &[(3, 0b110)]);
    assert_eq!(fate(&fabric), Err(Loss::NoRoute([SwitchId(0), SwitchId(2)], GROUP)));
    fabric.ask(&[2], 0x1b, 1, &[(3, 0b110)]);
    assert_eq!(fate(&fabric), Ok(()));

    let trunk = TrunkId(1);
    fabric.set_cut(Link::Trunk(trunk), true);
    assert_eq!(fate(&fabric), Err(Loss::Cut(Link::Trunk(trunk))));
    fabric.set_cut(Link::Trunk(trunk), false);
    assert_eq!(fate(&fabric), Err(Loss::TrunkInactive(trunk)));
    fabric.activate();
    assert_eq!(fate(&fabric), Ok(()));
}

#[test]
fn a_link_that_goes_is_noted_and_trapped() {
    let mut fabric = chain();
    assert!(fabric.set_port_on(FAR, false).is_empty());
    // x has LID 2, and its SM has LID 1 behind port 1.
    fabric.ask(&[], 0x15, 0, &[(17, 2), (19, 1)]);
    fabric.ask(&[], 0x19, 0, &[(1, 1)]);
    assert_eq!(fabric.ask(&[], 0x12, 0, &[(7, 2), (11, 0x04)]).data[11], 0);

    let traps = fabric.set_cut(Link::Trunk(TrunkId(0)), true);
    let [trap] = &traps[..] else { panic!("{} traps", traps.len()) };
    assert_eq!((trap.host, smp_of(trap).header.method), (NEAR, 0x05));
    assert_eq!(smp_of(trap).data[4..8], [0, 128, 0, 2]);
    assert_eq!(fabric.ask(&[], 0x12, 0, &[]).data[11], 0x04);

    let by_lid = Smp::new(Header::new(Header::LID_ROUTED, Header::GET, 0x10), [0; _]);
    let answer = fabric.unicast(NEAR, &by_lid.to_wire(Lid::new(1), Lid::new(2))).unwrap();
    assert_eq!(smp_of(&answer).data[0], b'x');
}

#[test]
fn a_packet_in_a_routing_loop_ends() {
    let mut fabric = chain();
    for (route, port) in [(&[][..], 2), (&[2], 1)] {
        fabric.ask(route, 0x12, 0, &[(7, 9)]);
        fabric.ask(route, 0x19, 0, &[(9, port)]);
    }
    let smp = Smp::new(Header::new(Header::LID_ROUTED, Header::GET, 0x10), [0; _]);
    assert!(fabric.unicast(NEAR, &smp.to_wire(Lid::new(1), Lid::new(9))).is_none());
}
