//! Reads bytes as the management packets of a hostile SM, for switches and for a card's agent.

use mgm_hw_model::layout::Packet;
use mgm_hw_model::unstable::Rig;
use mgm_hw_model::unstable::management::{Header, PERMISSIVE_LID, Smp};
use mgm_hw_model::{Lid, PciDevice};
use zerocopy::IntoBytes;

use super::cabling::Fabric;
use super::ids::{HostId, Link, SwitchId, TrunkId};
use super::managed::ManagedFabric;

const HOSTS: u8 = 3;
/// The bytes of one action: 16 that say what to do, and an attribute.
const ACTION_SIZE: usize = 16 + 64;
const MAD_IFC: u16 = 0x24;

/// Runs the bytes against a ring of three switches with a host on each, and gives how many packets
/// arrived. The last host is a card.
///
/// # Panics
/// If they do, or if a packet arrives garbled or over a link that is down.
pub fn fuzz_management(bytes: &[u8]) -> usize {
    let trunks = [[0, 1], [1, 2], [2, 0]].map(|ends| ends.map(SwitchId));
    let cables = Fabric::new(3, (0..HOSTS.into()).map(SwitchId), &trunks);
    let mut fabric = ManagedFabric::new(cables, &["x", "y", "z"]);
    (0..HOSTS.into()).for_each(|host| drop(fabric.set_port_on(HostId(host), true)));
    let mut card = Rig::bringing_up(PciDevice::new().on_subnet(0));
    card.link_up();

    let mut arrived = 0;
    for chunk in bytes.chunks(ACTION_SIZE).take(256) {
        let mut action = [0; ACTION_SIZE];
        action[..chunk.len()].copy_from_slice(chunk);
        let [kind, subject, lid, ..] = action;
        let (host, is_on) = (HostId((subject % HOSTS).into()), subject & 0x80 == 0);
        let (smp, lid) = (smp_of(&action), Lid::new((lid % 8).into()));
        let deliveries = match kind % 16 {
            0..8 => Vec::from_iter(fabric.unicast(host, &smp.to_wire(lid, PERMISSIVE_LID))),
            8 | 9 => Vec::from_iter(fabric.unicast(host, &smp.to_wire(Lid::new(1), lid))),
            10 => fabric.set_cut(Link::Trunk(TrunkId(host.0)), !is_on),
            11 => fabric.set_cut(Link::Host(host), !is_on),
            12 => {
                let fates =
                    fabric.multicast(host, Lid::new(Lid::FIRST_MULTICAST.get() + lid.get()));
                for (to, fate) in (0..).map(HostId).zip(fates) {
                    assert!(fate.is_err() || fabric.has_link(host) && fabric.has_link(to));
                }
                continue;
            }
            _ => {
                let mut command = card.prepare(MAD_IFC, 1, &[]);
                card.memory[Rig::INBOX as usize..][..size_of::<Smp>()]
                    .copy_from_slice(smp.as_bytes());
                command.op_modifier = 4;
                assert_eq!(card.post(&command).get(), 0, "MAD_IFC fails");
                continue;
            }
        };
        for delivery in deliveries {
            assert!(fabric.has_link(delivery.host), "a packet has crossed a link that is down");
            let packet = Packet::parse(&delivery.wire).expect("a switch sends whole packets");
            assert!(Smp::of_packet(&packet).is_some(), "an SMP has become something else");
            card.device.receive(&delivery.wire, &mut card.memory, &mut card.seen);
            arrived += 1;
        }
    }
    arrived
}

/// Most bytes give fields that are nearly legal, so that a fuzzer gets deep. Those from 0xf0 up
/// are taken as they are.
fn smp_of(action: &[u8; ACTION_SIZE]) -> Smp {
    let field =
        |at: usize, range: u8| if action[at] >= 0xf0 { action[at] } else { action[at] % range };
    let class = if matches!(action[0] % 16, 8 | 9) { Header::LID_ROUTED } else { Header::DIRECTED };
    let mut header =
        Header::new(class, field(3, 2).wrapping_add(1), 0x10 + u16::from(field(4, 12)));
    header.modifier = u32::from_be_bytes([field(5, 1), 0, field(6, 1), field(7, 4)]).into();
    header.status = (u16::from(field(8, 1)) << 8).into();
    (header.hop_pointer, header.hop_count) = (field(9, 1).wrapping_add(1), field(10, 5));
    let mut smp = Smp::new(header, [0; _]);
    smp.data.copy_from_slice(&action[16..]);
    for hop in 1..6 {
        smp.initial_path[hop] = field(10 + hop, 4);
    }
    smp
}

#[cfg(test)]
mod tests {
    #[test]
    fn random_managers_do_no_harm_and_get_answers() {
        let mut random = fastrand::Rng::with_seed(1);
        let input = |_| std::iter::repeat_with(|| random.u8(..)).take(8000).collect::<Vec<_>>();
        let arrived: usize = (0..200).map(input).map(|bytes| super::fuzz_management(&bytes)).sum();
        assert!(arrived > 500, "only {arrived} packets arrived");
    }
}
