//! The PCI device, driven through its registers. Offsets and words are spelled out as literals.

mod bus;
mod commands;
mod connectx;
mod datagrams;
mod events;
mod mistakes;

use mgm_hw_model::unstable::Rig;

const FIRST: u32 = Rig::QPS[0];
const SECOND: u32 = Rig::QPS[1];

/// Where the tests put their work requests and buffers.
const SEND: u32 = Rig::FREE;
const RECEIVE: u32 = Rig::FREE + 0x1000;
const TEXT: u32 = 0x8000;
const BUFFER: u32 = 0x9000;

/// The last word of an entry's 32 bytes holds its opcode; an error has these.
const SEND_ERROR: u32 = 0xff00_0000;
const RECEIVE_ERROR: u32 = 0xfe00_0000;

trait Conversation {
    fn cqe(&self, position: u32) -> [u32; 8];
    fn eqe(&self, position: u32) -> [u32; 8];
    fn state_of(&mut self, qpn: u32) -> u32;
    /// Posts the `nth` receive of a test, with a buffer of 256 bytes.
    fn expect_packet(&mut self, qpn: u32, nth: u32);
    /// Sends eight bytes from the first QP.
    fn send_to_group(&mut self);
    fn assert_refused(&self, cause: &str);
}

impl Conversation for Rig {
    fn cqe(&self, position: u32) -> [u32; 8] {
        self.get(Rig::CQ_RING + 32 * position)
    }

    fn eqe(&self, position: u32) -> [u32; 8] {
        self.get(Rig::EQ_RING + 32 * position)
    }

    fn state_of(&mut self, qpn: u32) -> u32 {
        assert_eq!(self.command(0x22, qpn, &[]).get(), 0);
        self.get::<1>(Rig::OUTBOX + 8)[0] >> 28
    }

    fn expect_packet(&mut self, qpn: u32, nth: u32) {
        self.post_receive(qpn, RECEIVE + 0x40 * nth, [256, Rig::PHYSICAL_KEY, BUFFER + 256 * nth]);
    }

    fn send_to_group(&mut self) {
        self.put(TEXT, &[0x0102_0304, 0x0506_0708]);
        self.put_send(SEND, Rig::TO_GROUP, 0xff_ffff, [8, Rig::PHYSICAL_KEY, 0, TEXT]);
        self.ring_send(FIRST, SEND);
    }

    #[track_caller]
    fn assert_refused(&self, cause: &str) {
        let refusals = &self.seen.refusals;
        assert!(refusals.last().is_some_and(|last| last.contains(cause)), "{cause}: {refusals:?}");
    }
}
