//! What a ConnectX does differently. As elsewhere, words and bytes are laid out by hand.

use mgm_hw_model::layout::Packet;
use mgm_hw_model::{
    Card, DropReason, Gid, Index, Key, Mac, Model, Port, QpAttributes, Qpn, ReceiveQueues,
    Reception,
};

use crate::bench::*;

const TOGGLE: u32 = 1 << 21;
const VARIANT: u32 = 1 << 12;
const ETHERNET: u32 = 1 << 30;
const MAC: Mac = Mac::from_bytes([1, 0, 0x5e, 0, 0, 1]);
/// [`MAC`] at port 2.
const MAC_KEY: Gid = Gid::from_bits(0x0000_0000_0002_0000_0000_0100_5e00_0001);

struct AnyQueue;

impl ReceiveQueues for AnyQueue {
    fn deliver(&mut self, _: Qpn, _: &Packet<'_>) -> Result<(), DropReason> {
        Ok(())
    }
}

fn command(bench: &mut Bench, control: u32, index: u32, mailbox: &[u8]) -> u8 {
    let toggle = !bench.word(0x18) & TOGGLE;
    bench.fill(mailbox).command(control | toggle, index)
}

fn powered_on() -> Bench {
    Bench { card: Card::new(Model::ConnectX), ..Bench::powered_on() }
}

/// 16 entries of 64 bytes, 4 of them heads.
fn initialised() -> Bench {
    let mut bench = powered_on();
    assert_eq!(command(&mut bench, INIT_HCA, 0, &init_hca(6, 2, 4)), 0);
    (0x404..0x408).for_each(|qpn| bench.card.set_qp(Qpn::new(qpn), QpAttributes::default()));
    bench
}

fn counted(count_word: u32, gid: Gid, slots: &[u32]) -> Vec<u8> {
    patched(entry(0, gid, slots), 4, &count_word.to_be_bytes())
}

fn numbers(reception: &Reception) -> Vec<u32> {
    reception.received().into_iter().map(Qpn::get).collect()
}

#[test]
fn a_command_that_does_not_flip_the_toggle_is_ignored() {
    let mut bench = initialised();
    let stale = bench.word(0x18) & TOGGLE;
    bench.fill(&counted(1, GROUP, &[0x406])).command(WRITE_MGM | stale, 1);
    assert_eq!(command(&mut bench, READ_MGM, 1, &[0xee; 64]), 0);
    assert_eq!(bench.mailbox()[..64], [0; 64]);
}

#[test]
fn init_hca_takes_the_log_of_the_heads_and_refuses_device_managed_steering() {
    let mut bench = initialised();
    assert_eq!([15, 16].map(|index| command(&mut bench, READ_MGM, index, &[])), [0, 0x0a]);
    assert!((0..200).all(|number| bench.card.bucket(group(number)).get() < 4));
    assert!((0..200).any(|number| bench.card.bucket(group(number)).get() == 3));
    let managed = patched(init_hca(6, 2, 4), 0x17, &[1 << 6]);
    assert_eq!(command(&mut powered_on(), INIT_HCA, 0, &managed), 0x03);
}

#[test]
fn query_dev_cap_offers_both_kinds_of_ethernet_steering() {
    let mut bench = powered_on();
    assert_eq!(command(&mut bench, QUERY_DEV_LIM, 0, &[]), 0);
    assert_eq!(bench.mailbox()[0x40..0x44], [0, 0, 6, 0]);
    assert_eq!(bench.mailbox()[0x76] & 0x80, 0);
}

#[test]
fn the_two_hashes_differ_and_an_infinihost_has_only_one() {
    let mut bench = initialised();
    let mut buckets = |variant| -> Vec<_> {
        let hash = |number| {
            assert_eq!(command(&mut bench, MGID_HASH | variant, 0, &group(number).to_bytes()), 0);
            bench.word(0x10) & 0xffff
        };
        (0..32).map(hash).collect()
    };
    assert_ne!(buckets(0), buckets(VARIANT));
    assert_eq!(Bench::initialised().command(MGID_HASH | VARIANT, 0), 0x02);
}

#[test]
fn the_count_names_the_members_and_bit_30_blocks_a_senders_own_copy() {
    let mut bench = initialised();
    bench.card.hash_mut().pin(GROUP, Index::new(1));
    let slots = [1 << 30 | 0x404, 1 << 30 | 0x405, 0x406];
    assert_eq!(command(&mut bench, WRITE_MGM, 1, &counted(2, GROUP, &slots)), 0);
    let mut reception = Reception::default();
    bench.card.receive(Port::FIRST, &datagram(), &mut AnyQueue, &mut reception);
    assert_eq!(numbers(&reception), [0x404, 0x405]);
    bench.card.loop_back(Port::FIRST, &datagram(), &mut AnyQueue, &mut reception);
    assert_eq!(numbers(&reception), [0x405]);

    assert_eq!(command(&mut bench, WRITE_MGM, 1, &counted(ETHERNET | 2, GROUP, &slots)), 0);
    bench.card.receive(Port::FIRST, &datagram(), &mut AnyQueue, &mut reception);
    assert!(matches!(reception.dropped(), Some(DropReason::NoGroup(_))));
}

#[test]
fn a_frame_goes_to_its_entry_or_else_to_the_default_entry_of_its_port() {
    let (mut bench, port) = (initialised(), Port::new(2));
    let receivers = |bench: &Bench, port| {
        let mut reception = Reception::default();
        bench.card.steer_frame(MAC, port, None, &mut reception);
        numbers(&reception)
    };
    let promiscuous = counted(ETHERNET | 1, Gid::ZERO, &[0x407]);
    assert_eq!(command(&mut bench, WRITE_MGM | VARIANT, 2 << 16, &promiscuous), 0);
    assert_eq!(command(&mut bench, WRITE_MGM | VARIANT, 3 << 16, &promiscuous), 0x03);
    assert_eq!((receivers(&bench, port), receivers(&bench, Port::FIRST)), (vec![0x407], vec![]));

    bench.card.hash_mut().pin(Key::ethernet(MAC, port), Index::new(2));
    assert_eq!(command(&mut bench, WRITE_MGM, 2, &counted(ETHERNET | 1, MAC_KEY, &[0x406])), 0);
    assert_eq!(receivers(&bench, port), [0x406]);
}
