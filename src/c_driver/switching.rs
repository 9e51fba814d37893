//! Running tasks in turns, as coroutines of one thread.
//!
//! No reference into the host's state lives across a switch: the state decides inside [`in_host`]
//! which task runs, and [`follow`] switches to it outside.

use std::cell::Cell;
use std::ffi::{c_char, c_int};

use super::abi::MgmBus;
use super::callbacks::{Context, in_host, origin};
use super::sync::{State, TASKS, TaskId};
use crate::driver::{Bus, CallerId, Origin};
use crate::text::Errno;

pub type Host = *const MgmBus;

/// `struct mgm_source_line`: the driver's line that last called the shim.
#[repr(C)]
struct Place {
    file: *const c_char,
    line: c_int,
}

/// The start of the shim's `mgm_link`. The shim fills in the first two.
#[repr(C)]
pub struct Shared {
    places: *const [Place; TASKS],
    run_job: unsafe extern "C" fn(usize),
    pub host: Host,
    pub is_concurrent: c_int,
    task: c_int,
}

/// What makes each caller's call. Its lifetime is that of [`run_both`].
type MakeCall = *const dyn Fn(CallerId) -> c_int;

thread_local! {
    // `makecontext` passes no pointers, so a coroutine finds its work here.
    static HOST: Cell<Host> = const { Cell::new(std::ptr::null()) };
    static MAKE_CALL: Cell<Option<MakeCall>> = const { Cell::new(None) };
}

/// # Safety
/// As for [`in_host`], and the driver must be on the shim. The same holds for every function below.
#[inline(always)]
pub unsafe fn shared(host: Host) -> *mut Shared {
    // SAFETY: the caller's promise.
    unsafe { (*host.cast::<Context>()).link.cast() }
}

/// Runs `work` on the state, with the line that the driver is at.
#[inline(always)]
pub unsafe fn with_state<T: Copy>(
    host: Host,
    work: impl FnOnce(&mut State, &mut Bus, Origin) -> T,
) -> T {
    // SAFETY: the caller's promise, and the shim keeps `places` valid.
    unsafe {
        let shared = shared(host);
        let place = &(*(*shared).places)[((*shared).task as usize).min(TASKS - 1)];
        let origin = origin(host, place.file, place.line);
        in_host(host, |context, bus| work(&mut context.sync, bus, origin))
    }
}

/// As [`with_state`], for `work` that may give the turn to another task.
#[inline(always)]
pub unsafe fn in_turn<T: Copy>(
    host: Host,
    work: impl FnOnce(&mut State, &mut Bus, Origin) -> T,
) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        let result = with_state(host, work);
        follow(host);
        result
    }
}

/// Switches to the task that the state has chosen. This one goes on when its next turn comes.
#[inline(always)]
pub unsafe fn follow(host: Host) {
    // SAFETY: the caller's promise.
    unsafe {
        let (sync, shared) = (&(*host.cast::<Context>()).sync, shared(host));
        (*shared).is_concurrent = sync.is_concurrent().into();
        if sync.running.number() != (*shared).task as usize {
            switch(host);
        }
    }
}

#[inline(never)]
unsafe fn switch(host: Host) {
    // SAFETY: the caller's promise. A new task is not running, and `run_task` never returns.
    unsafe {
        let shared = shared(host);
        let own = TaskId::all().nth((*shared).task as usize).unwrap_or_default();
        let (from, to, next) = in_host(host, |Context { sync, stacks, .. }, _| {
            if std::mem::take(&mut sync.task().is_new) {
                stacks.rewind(sync.running, run_task);
            }
            (stacks.context(own), stacks.context(sync.running), sync.running)
        });
        (*shared).task = next.number() as c_int;
        HOST.set(host);
        libc::swapcontext(from, to);
    }
}

/// Lets the schedule preempt the running task.
#[inline]
pub unsafe extern "C" fn point(host: Host) {
    // SAFETY: the caller's promise.
    unsafe {
        if (*shared(host)).is_concurrent != 0 {
            reach_point(host);
        }
    }
}

#[inline(never)]
unsafe fn reach_point(host: Host) {
    // SAFETY: the caller's promise.
    unsafe { in_turn(host, State::reach_point) };
}

/// Makes both calls, in the turns that the context's state has been given.
pub unsafe fn run_both(host: Host, make_call: &dyn Fn(CallerId) -> c_int) {
    // SAFETY: the caller's promise. The first caller ends last, so `make_call` outlives its use.
    unsafe {
        MAKE_CALL.set(Some(std::mem::transmute::<&dyn Fn(_) -> _, MakeCall>(make_call)));
        follow(host);
        end_task(host, make_call(CallerId::First));
        (*shared(host)).is_concurrent = 0;
    }
}

/// The second caller, or a job.
extern "C" fn run_task() {
    let host = HOST.get();
    // SAFETY: the first caller is still in its guarded call, and for a pair in `run_both`.
    unsafe {
        let result = match in_host(host, |context, _| context.sync.task().job) {
            Some(job) => {
                ((*shared(host)).run_job)(job.address);
                0
            }
            None => (*MAKE_CALL.get().expect("`run_both` has set it"))(CallerId::Second),
        };
        end_task(host, result);
    }
}

unsafe fn end_task(host: Host, result: c_int) {
    let result = if result == 0 { Ok(()) } else { Err(Errno::new(result)) };
    // SAFETY: the caller's promise.
    unsafe {
        in_host(host, |context, bus| context.sync.end_task(bus, result));
        follow(host);
    }
}
