//! The functions behind the shim's `sync.c`, and the running of two callers in turns.
//!
//! Both callers are coroutines of one thread. No reference into the host's state lives across a
//! switch: each function decides inside [`in_host`], and switches outside it.

use std::cell::Cell;
use std::ffi::{c_char, c_int};

use super::abi::MgmBus;
use super::callbacks::{Context, in_host, origin, report_at};
use super::sync::{Access, Acquisition, Claim, Kind, Site, State, misuse};
use crate::driver::{Bus, CallerId, Origin};
use crate::text::Errno;

// The flags of `mgm_sync.h`.
const SHARED: c_int = 1;
const TRY: c_int = 2;
const INTERRUPTIBLE: c_int = 4;
const WRITES: c_int = 2;
const ACQUIRES: c_int = 4;
const RELEASES: c_int = 8;

type Host = *const MgmBus;

/// `struct mgm_source_line`: the driver's line that last called the shim.
#[repr(C)]
#[derive(Clone, Copy)]
struct Place {
    file: *const c_char,
    line: c_int,
}

/// `struct mgm_lock`, and its address.
#[repr(C)]
struct Lock {
    address: usize,
    kind: c_int,
    count: c_int,
}

/// `struct mgm_link`, which the shim exports as `mgm_link` for the host to fill in.
#[repr(C)]
pub struct Link {
    places: *const [Place; 2],
    host: Host,
    has_two_callers: c_int,
    caller: c_int,
    init_lock: unsafe extern "C" fn(Host, usize),
    acquire: unsafe extern "C" fn(Host, Lock, c_int) -> c_int,
    release: unsafe extern "C" fn(Host, Lock, c_int),
    is_held: unsafe extern "C" fn(Host, usize, bool) -> bool,
    depth: unsafe extern "C" fn(Host, c_int, c_int) -> c_int,
    may_sleep: unsafe extern "C" fn(Host),
    clock: unsafe extern "C" fn(Host, u64) -> u64,
    point: unsafe extern "C" fn(Host),
    atomic: unsafe extern "C" fn(Host, usize, usize, c_int, usize),
    access: unsafe extern "C" fn(Host, usize, usize, bool, usize),
    ignore_races: unsafe extern "C" fn(Host, c_int),
    command: unsafe extern "C" fn(Host, bool),
    call_begins: unsafe extern "C" fn(Host, usize),
    call_returns: unsafe extern "C" fn(Host),
    report: unsafe extern "C" fn(Host, *const c_char, *const c_char),
}

/// Gives the shim its way to the host.
///
/// # Safety
/// `link` must be the shim's, and `host` must point to the [`Context`] that will serve it.
pub unsafe fn connect(link: *mut Link, host: Host) {
    // SAFETY: the caller's promise.
    unsafe {
        link.write(Link {
            places: (&raw const (*link).places).read(),
            host,
            has_two_callers: 0,
            caller: 0,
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
        });
    }
}

/// # Safety
/// As for [`in_host`]. The same holds for every function below.
unsafe fn link_of(host: Host) -> *mut Link {
    // SAFETY: the caller's promise.
    unsafe { (*host.cast::<Context>()).link.cast() }
}

/// Runs `work` on the state, with the line that the driver is at.
#[inline(always)]
unsafe fn with_state<T: Copy>(
    host: Host,
    work: impl FnOnce(&mut State, &mut Bus, Origin) -> T,
) -> T {
    // SAFETY: the caller's promise, and the shim keeps `places` valid.
    unsafe {
        let link = link_of(host);
        let place = (*(*link).places)[(*link).caller as usize & 1];
        let origin = origin(host, place.file, place.line);
        in_host(host, |context, bus| work(&mut context.sync, bus, origin))
    }
}

/// Ends the running caller's turn. It goes on from here when its next turn comes.
unsafe fn switch(host: Host, paused_at: Option<Origin>) {
    let end_turn = |context: &mut Context, bus: &mut Bus| {
        let (turns, stacks) = context.sync.turns.as_mut().zip(context.stacks.as_mut())?;
        let from = stacks.context(Some(turns.running));
        turns.end_turn(bus.caller.journal.records().len(), paused_at);
        let next = Some(turns.running).filter(|&next| !turns.has_returned[next]);
        Some((from, stacks.context(next), turns.running))
    };
    // SAFETY: the caller's promise. Both contexts belong to the running pair.
    unsafe {
        if let Some((from, to, caller)) = in_host(host, end_turn) {
            (*link_of(host)).caller = caller as c_int;
            libc::swapcontext(from, to);
        }
    }
}

fn claim(state: &State, lock: &Lock, kind: Kind, how: c_int, origin: Origin) -> Claim {
    let Lock { address, count, .. } = *lock;
    Claim { address, kind, count, is_shared: how & SHARED != 0, caller: state.caller(), origin }
}

unsafe extern "C" fn init_lock(host: Host, address: usize) {
    let initialise = |state: &mut State, bus: &mut Bus, origin| {
        if state.locks.initialise(address) {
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
                Acquisition::Wait => switch(host, Some(wish.origin)),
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

unsafe extern "C" fn is_held(host: Host, address: usize, by_anyone: bool) -> bool {
    let look = |Context { sync, .. }: &mut Context, _: &mut Bus| {
        sync.locks.holders(address).any(|claim| by_anyone || claim.caller == sync.caller())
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

unsafe extern "C" fn may_sleep(host: Host) {
    // SAFETY: as in `init_lock`.
    unsafe { with_state(host, State::may_sleep) }
}

unsafe extern "C" fn clock(host: Host, delay: u64) -> u64 {
    let look = |context: &mut Context, bus: &mut Bus| {
        context.sync.delay(delay);
        context.sync.look_at_clock(bus)
    };
    // SAFETY: as in `init_lock`.
    unsafe { in_host(host, look) }
}

unsafe extern "C" fn point(host: Host) {
    let decide = |state: &mut State, bus: &mut Bus, at| state.is_preempted(bus, at).then_some(at);
    // SAFETY: as in `init_lock`.
    unsafe {
        if (*link_of(host)).has_two_callers != 0
            && let Some(origin) = with_state(host, decide)
        {
            switch(host, Some(origin));
        }
    }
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
    let note = |state: &mut State, bus: &mut Bus, origin| {
        state.may_sleep(bus, origin);
        state.note_command(bus, origin, writes_table);
    };
    // SAFETY: as in `init_lock`.
    unsafe {
        point(host);
        with_state(host, note);
    }
}

unsafe extern "C" fn call_begins(host: Host, frame: usize) {
    // SAFETY: as in `init_lock`.
    unsafe { in_host(host, |context, _| context.sync.begin_call(frame)) }
}

unsafe extern "C" fn call_returns(host: Host) {
    // SAFETY: as in `init_lock`.
    unsafe { in_host(host, |context, bus| context.sync.end_call(bus)) }
}

unsafe extern "C" fn report(host: Host, rule: *const c_char, message: *const c_char) {
    // SAFETY: as in `init_lock`.
    unsafe { report_at(host, Some(with_state(host, |_, _, origin| origin)), rule, message) }
}

/// What makes each caller's call. Its lifetime is that of [`run_both`].
type MakeCall = *const dyn Fn(CallerId) -> c_int;

thread_local! {
    /// `makecontext` passes no pointers, so a coroutine finds its work here.
    static WORK: Cell<Option<(Host, MakeCall)>> = const { Cell::new(None) };
}

/// Makes both calls, in the turns that the context's state has been given.
///
/// # Safety
/// As for [`in_host`], and the context must have stacks and a link.
pub unsafe fn run_both(host: Host, make_call: &dyn Fn(CallerId) -> c_int) {
    let start = |context: &mut Context, _: &mut Bus| {
        let stacks = context.stacks.as_mut()?;
        // SAFETY: no caller runs yet, and `run_caller` ends by switching away for good.
        unsafe { stacks.rewind(run_caller) };
        Some((stacks.context(None), stacks.context(Some(CallerId::First))))
    };
    // SAFETY: the caller's promise. Only the coroutines use `make_call`, and they end with this.
    unsafe {
        WORK.set(Some((host, std::mem::transmute::<&dyn Fn(_) -> _, MakeCall>(make_call))));
        let link = link_of(host);
        ((*link).has_two_callers, (*link).caller) = (1, 0);
        if let Some((own, first)) = in_host(host, start) {
            libc::swapcontext(own, first);
        }
        ((*link).has_two_callers, (*link).caller) = (0, 0);
    }
}

extern "C" fn run_caller() {
    let (host, make_call) = WORK.get().expect("only `run_both` starts a caller");
    // SAFETY: `run_both` is still running, below a guard.
    unsafe {
        let result = (*make_call)(in_host(host, |context, _| context.sync.caller()));
        let result = if result == 0 { Ok(()) } else { Err(Errno::new(result)) };
        in_host(host, |context, bus| context.sync.end_caller(bus, result));
        switch(host, None);
    }
}
