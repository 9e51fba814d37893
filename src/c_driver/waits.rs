//! The callbacks by which the shim reports a driver's sleeps, wake-ups, work items and timers. Like
//! those in `scheduler.rs`, each may switch to another task.

use std::ffi::c_int;

use super::switching::{Host, in_turn, point, with_state};
use super::sync::{Job, Selection, State};

// The flags of `mgm_sync.h`.
const IS_TIMER: c_int = 1;
const IS_ORDERED: c_int = 2;
const RETIMES: c_int = 4;
const WAITS: c_int = 8;
const WHOLE_QUEUE: c_int = 16;

/// The last part of the shim's `mgm_link`.
#[repr(C)]
pub struct Waits {
    delay: unsafe extern "C" fn(Host, u64),
    wait_fails: unsafe extern "C" fn(Host) -> bool,
    listen: unsafe extern "C" fn(Host, usize, bool, bool),
    sleep: unsafe extern "C" fn(Host, u64) -> u64,
    wake: unsafe extern "C" fn(Host, usize, bool),
    queue: unsafe extern "C" fn(Host, usize, usize, u64, c_int) -> bool,
    cancel: unsafe extern "C" fn(Host, usize, c_int) -> bool,
    flush: unsafe extern "C" fn(Host, usize, c_int) -> bool,
    is_pending: unsafe extern "C" fn(Host, usize, c_int) -> bool,
    before_free: unsafe extern "C" fn(Host),
    report_jobs_left: unsafe extern "C" fn(Host),
}

pub const FUNCTIONS: Waits = Waits {
    delay,
    wait_fails,
    listen,
    sleep,
    wake,
    queue,
    cancel,
    flush,
    is_pending,
    before_free,
    report_jobs_left,
};

fn selection(address: usize, how: c_int) -> Selection {
    if how & WHOLE_QUEUE == 0 { Selection::One(address) } else { Selection::Queue(address) }
}

unsafe extern "C" fn delay(host: Host, microseconds: u64) {
    // SAFETY: the shim calls this during a guarded call, with the pointer that it was given.
    unsafe {
        with_state(host, |state, _, _| state.delay(microseconds.max(1)));
        point(host);
        in_turn(host, State::let_due_jobs_run);
    }
}

unsafe extern "C" fn wait_fails(host: Host) -> bool {
    // SAFETY: as in `delay`.
    unsafe { with_state(host, |state, bus, origin| state.wait_fails(bus, origin)) }
}

unsafe extern "C" fn listen(host: Host, queue: usize, is_interruptible: bool, is_over: bool) {
    let note = |state: &mut State| match is_over {
        true => state.stop_listening(queue),
        false => state.listen(queue, is_interruptible),
    };
    // SAFETY: as in `delay`.
    unsafe { with_state(host, |state, _, _| note(state)) }
}

unsafe extern "C" fn sleep(host: Host, microseconds: u64) -> u64 {
    // SAFETY: as in `delay`.
    unsafe {
        let now = || with_state(host, |state, bus, _| state.now(bus));
        let deadline = (microseconds != u64::MAX).then(|| now().saturating_add(microseconds));
        in_turn(host, |state, bus, origin| state.sleep_until(bus, deadline, origin));
        deadline.map_or(u64::MAX, |deadline| deadline.saturating_sub(now()))
    }
}

unsafe extern "C" fn wake(host: Host, queue: usize, only_interruptible: bool) {
    // SAFETY: as in `delay`.
    unsafe { with_state(host, |state, _, _| state.wake(queue, only_interruptible)) }
}

unsafe extern "C" fn queue(
    host: Host,
    address: usize,
    queue: usize,
    delay: u64,
    how: c_int,
) -> bool {
    let (is_timer, is_ordered) = (how & IS_TIMER != 0, how & IS_ORDERED != 0);
    let job = Job { address, queue, is_timer, is_ordered, ..Job::default() };
    // SAFETY: as in `delay`.
    unsafe {
        point(host);
        let was_pending = in_turn(host, |state, bus, origin| {
            state.queue(bus, Job { origin, ..job }, delay, how & RETIMES != 0)
        });
        point(host);
        was_pending
    }
}

unsafe extern "C" fn cancel(host: Host, address: usize, how: c_int) -> bool {
    let (waits, mut was_pending) = (how & WAITS != 0, false);
    // SAFETY: as in `delay`.
    unsafe {
        point(host);
        in_turn(host, |state, bus, origin| state.start_before_cancel(bus, address, waits, origin));
        // While the cancel waits for it, the job may queue itself again.
        loop {
            was_pending |= with_state(host, |state, _, _| state.unqueue(address));
            if !waits || !wait_for(host, Selection::One(address), false) {
                return was_pending;
            }
        }
    }
}

unsafe extern "C" fn flush(host: Host, address: usize, how: c_int) -> bool {
    // SAFETY: as in `delay`.
    unsafe {
        point(host);
        wait_for(host, selection(address, how), how & RETIMES != 0)
    }
}

unsafe fn wait_for(host: Host, jobs: Selection, hurries: bool) -> bool {
    // SAFETY: as in `delay`.
    unsafe {
        let was_busy = in_turn(host, |state, bus, origin| state.flush(bus, jobs, hurries, origin));
        with_state(host, |state, _, _| state.end_flush(jobs));
        was_busy
    }
}

unsafe extern "C" fn is_pending(host: Host, address: usize, how: c_int) -> bool {
    // SAFETY: as in `delay`.
    unsafe { with_state(host, |state, _, _| state.is_pending(selection(address, how))) }
}

unsafe extern "C" fn before_free(host: Host) {
    // SAFETY: as in `delay`.
    unsafe { in_turn(host, State::start_before_free) }
}

unsafe extern "C" fn report_jobs_left(host: Host) {
    // SAFETY: as in `delay`.
    unsafe { with_state(host, |state, bus, _| state.report_jobs_left(bus)) }
}
