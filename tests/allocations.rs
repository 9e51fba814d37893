//! Once its buffers have grown, a host allocates nothing for an attach, a detach or a packet.

// A global allocator cannot be written without it.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use mgm_emu::hw::Reception;
use mgm_emu::{Datagram, Driver, Geometry, Gid, Hardened, Host, Mthca, Qpn};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: both methods pass their arguments on to `System`. The default `realloc` and
// `alloc_zeroed` go through `alloc`, so they are counted too.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Fills a table of long chains, sends to each group and empties it. Gives the allocations made.
fn round(host: &mut Host<impl Driver>, reception: &mut Reception) -> u64 {
    let before = ALLOCATIONS.get();
    let groups = (0..48).map(|number| Gid::from_bits(0xff12 << 112 | number));
    let members = (0x406..0x40a).flat_map(|qpn| groups.clone().map(move |to| (Qpn::new(qpn), to)));
    members.clone().for_each(|(qpn, group)| host.attach(qpn, group).unwrap());
    for group in groups.clone() {
        host.send_into(&Datagram::to(group), reception);
        assert_eq!(reception.copies().len(), 4);
    }
    members.for_each(|(qpn, group)| host.detach(qpn, group).unwrap());
    ALLOCATIONS.get() - before
}

#[track_caller]
fn settles(driver: impl Driver, judged: bool) {
    let mut host = Host::new(driver, Geometry::new(64, 8, 256).unwrap());
    if !judged {
        host.stop_judging();
    }
    let mut reception = Reception::default();
    let [first, _, later @ ..] = [(); 5].map(|()| round(&mut host, &mut reception));
    assert!(first > 0, "the allocator counts");
    assert_eq!(later, [0; 3]);
}

#[test]
fn the_drivers_and_the_card_allocate_nothing() {
    settles(Mthca::default(), false);
    settles(Hardened::default(), false);
}

#[test]
fn the_judge_allocates_nothing() {
    settles(Mthca::default(), true);
}
