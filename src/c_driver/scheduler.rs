//! The callbacks by which the shim reports each lock operation, atomic operation and memory access
//! of a driver. Each is a transition of the state in `sync`, and may switch to another task. Waits,
//! work queues and timers have theirs in `waits.rs`.

use std::ffi::{c_char, c_int};

use super::callbacks::{Context, in_host, report_at};
use super::switching::{Host, Shared, follow, point, with_state};
use super::sync::{Access, Acquisition, Claim, Kind, Site, State, misuse, write_without_lock};
use super::waits::{self, Waits};
use crate::driver::{Bus, Origin};

// The flags of `mgm_sync.h`.
const SHARED: c_int = 1;
const TRY: c_int = 2;
const INTERRUPTIBLE: c_int = 4;
const WRITES: c_int = 2;
const ACQUIRES: c_int = 4;
const RELEASES: c_int = 8;

/// `struct shim_lock`, and its address.
#[repr(C)]
struct Lock {
    address: usize,
    kind: c_int,
    count: c_int,
}

/// `struct mgm_link`, which the shim exports as `mgm_link` for the host to fill in.
#[repr(C)]
pub struct Link {
    shared: Shared,
    init_lock: unsafe extern "C" fn(Host, usize),
    acquire: unsafe extern "C" fn(Host, Lock, c_int) -> c_int,
    release: unsafe extern "C" fn(Host, Lock, c_int),
    is_held: unsafe extern "C" fn(Host, usize, bool, c_int) -> bool,
    depth: unsafe extern "C" fn(Host, c_int, c_int) -> c_int,
    may_sleep: unsafe extern "C" fn(Host),
    clock: unsafe extern "C" fn(Host) -> u64,
    point: unsafe extern "C" fn(Host),
    atomic: unsafe extern "C" fn(Host, usize, usize, c_int, usize),
    access: unsafe extern "C" fn(Host, usize, usize, bool, usize),
    ignore_races: unsafe extern "C" fn(Host, c_int),
    command: unsafe extern "C" fn(Host, bool),
    call_begins: unsafe extern "C" fn(Host, usize),
    call_returns: unsafe extern "C" fn(Host),
    report: unsafe extern "C" fn(Host, *const c_char, *const c_char),
    exchange_source: unsafe extern "C" fn(Host, usize, usize) -> usize,
    block_size: unsafe extern "C" fn(Host, usize) -> usize,
    waits: Waits,
}

/// Gives the shim its way to the host.
///
/// # Safety
/// `link` must be the shim's, and `host` must point to the [`Context`] that will serve it.
pub unsafe fn connect(link: *mut Link, host: Host) {
    // SAFETY: the caller's promise.
    unsafe {
        (*link).shared.host = host;
        link.write(Link {
            shared: (&raw const (*link).shared).read(),
            init_lock,
            acquire,
            release,
            is_held,
            depth,
            may_sleep,
            clock,
            point,
            atomic,
            access,
            ignore_races,
            command,
            call_begins,
            call_returns,
            report,
            exchange_source,
            block_size,
            waits: waits::FUNCTIONS,
        });
    }
}

fn claim(state: &State, lock: &Lock, kind: Kind, how: c_int, origin: Origin) -> Claim {
    let Lock { address, count, .. } = *lock;
    Claim { address, kind, count, is_shared: how & SHARED != 0, task: state.running, origin }
}

unsafe extern "C" fn init_lock(host: Host, address: usize) {
    let initialise = |state: &mut State, bus: &mut Bus, origin| {
        if state.locks.forget_within(&(address..address + 1)) {
            misuse(bus, origin, "a lock that is held is initialised again or destroyed");
        }
    };
    // SAFETY: the shim calls this during a guarded call, with the pointer from `connect`.
    unsafe { with_state(host, initialise) }
}

unsafe extern "C" fn acquire(host: Host, lock: Lock, how: c_int) -> c_int {
    let waits = how & TRY == 0;
    let begin = |state: &mut State, bus: &mut Bus, origin| {
        let wish = match Kind::of(lock.kind) {
            Some(kind) => claim(state, &lock, kind, how, origin),
            None => {
                misuse(bus, origin, "a lock that is not initialised is taken");
                Claim { count: 1, ..claim(state, &lock, Kind::Mutex, how, origin) }
            }
        };
        (!waits || state.begin_wait(bus, &wish, how & INTERRUPTIBLE != 0)).then_some(wish)
    };
    // SAFETY: as in `init_lock`.
    unsafe {
        point(host);
        let Some(wish) = with_state(host, begin) else { return 1 };
        loop {
            match in_host(host, |context, bus| context.sync.acquire(bus, wish, waits)) {
                Acquisition::Taken => return 0,
                Acquisition::Refused => return 1,
                Acquisition::Wait => follow(host),
            }
        }
    }
}

unsafe extern "C" fn release(host: Host, lock: Lock, how: c_int) {
    let release = |state: &mut State, bus: &mut Bus, origin| {
        let kind = Kind::of(lock.kind).unwrap_or(Kind::Mutex);
        state.release(bus, &claim(state, &lock, kind, how, origin));
    };
    // SAFETY: as in `init_lock`.
    unsafe {
        point(host);
        with_state(host, release);
    }
}

unsafe extern "C" fn is_held(host: Host, address: usize, by_anyone: bool, how: c_int) -> bool {
    let look = |Context { sync, .. }: &mut Context, _: &mut Bus| {
        let own = (sync.running, how & SHARED != 0);
        sync.locks.holders(address).any(|claim| by_anyone || (claim.task, claim.is_shared) == own)
    };
    // SAFETY: as in `init_lock`.
    unsafe { in_host(host, look) }
}

/// Gives the depth, after setting it unless `new` is negative.
unsafe extern "C" fn depth(host: Host, section: c_int, new: c_int) -> c_int {
    let set = |context: &mut Context, _: &mut Bus| {
        let depth = context.sync.task().depths.get_mut(section as usize)?;
        *depth = if new < 0 { *depth } else { new };
        Some(*depth)
    };
    // SAFETY: as in `init_lock`.
    unsafe { in_host(host, set) }.unwrap_or(0)
}

#[inline]
unsafe extern "C" fn may_sleep(host: Host) {
    // SAFETY: as in `init_lock`.
    unsafe {
        // Nearly always it may, and the driver's line need not be looked up.
        if !in_host(host, |context, _| context.sync.can_sleep()) {
            with_state(host, State::may_sleep);
        }
    }
}

unsafe extern "C" fn clock(host: Host) -> u64 {
    // SAFETY: as in `init_lock`.
    unsafe { in_host(host, |context, bus| context.sync.look_at_clock(bus)) }
}

/// `code` is the return address into the driver, or 0 for the line of the shim's caller.
fn site(code: usize, origin: Origin) -> Site {
    code.checked_sub(1).map_or(Site::Line(origin), Site::Code)
}

unsafe extern "C" fn atomic(host: Host, address: usize, size: usize, how: c_int, code: usize) {
    let note = |state: &mut State, _: &mut Bus, origin| {
        let (bytes, place) = (address..address.saturating_add(size), site(code, origin));
        let access = Access { bytes, writes: how & WRITES != 0, is_marked: true, place };
        state.atomic(access, how & ACQUIRES != 0, how & RELEASES != 0);
    };
    // SAFETY: as in `init_lock`.
    unsafe {
        point(host);
        with_state(host, note);
    }
}

unsafe extern "C" fn access(host: Host, address: usize, size: usize, writes: bool, code: usize) {
    let note = |state: &mut State, _: &mut Bus, origin| {
        let (bytes, place) = (address..address.saturating_add(size), site(code, origin));
        state.access(Access { bytes, writes, is_marked: false, place });
    };
    // SAFETY: as in `init_lock`.
    unsafe { with_state(host, note) }
}

unsafe extern "C" fn ignore_races(host: Host, change: c_int) {
    // SAFETY: as in `init_lock`.
    unsafe { in_host(host, |context, _| context.sync.task().ignores_races += change) }
}

unsafe extern "C" fn command(host: Host, writes_table: bool) {
    // SAFETY: as in `init_lock`.
    unsafe {
        point(host);
        may_sleep(host);
        if !in_host(host, |context, bus| context.sync.admit_command(bus, writes_table)) {
            with_state(host, |_, bus, origin| write_without_lock(bus, origin));
        }
    }
}

unsafe extern "C" fn call_begins(host: Host, frame: usize) {
    // SAFETY: as in `init_lock`.
    unsafe {
        in_host(host, |context, bus| context.sync.begin_call(bus, frame));
        follow(host);
    }
}

unsafe extern "C" fn call_returns(host: Host) {
    let end_lone_call = |context: &mut Context, bus: &mut Bus| {
        context.sync.end_turns(bus);
        context.report_race(bus);
    };
    // SAFETY: as in `init_lock`.
    unsafe {
        if in_host(host, |context, bus| context.sync.end_call(bus)) {
            follow(host);
            in_host(host, end_lone_call);
            follow(host);
        }
    }
}

unsafe extern "C" fn report(host: Host, rule: *const c_char, message: *const c_char) {
    // SAFETY: as in `init_lock`.
    unsafe { report_at(host, Some(with_state(host, |_, _, origin| origin)), rule, message) }
}

unsafe extern "C" fn exchange_source(host: Host, block: usize, source: usize) -> usize {
    // SAFETY: as in `init_lock`.
    unsafe { in_host(host, |context, _| context.sync.exchange_source(block, source)) }
}

unsafe extern "C" fn block_size(host: Host, block: usize) -> usize {
    let find = |context: &mut Context, _: &mut Bus| {
        context.heap.live().find(|it| it.start == block).map_or(0, |it| it.len())
    };
    // SAFETY: as in `init_lock`.
    unsafe { in_host(host, find) }
}
