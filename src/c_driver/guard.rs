//! Calling C so that control always comes back, on any thread. The C half is `guard.c`.

use std::ffi::{CStr, c_int, c_void};

use super::traps::Traps;

const MAX_FRAMES: usize = 32;

/// The addresses of the calls in progress, the innermost first.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Backtrace {
    length: usize,
    frames: [usize; MAX_FRAMES],
}

impl Backtrace {
    pub fn frames(&self) -> &[usize] {
        &self.frames[..self.length]
    }
}

/// What the signal handlers need to know of a call.
#[repr(C)]
struct Watch {
    in_host: *const c_int,
    set_traps: unsafe extern "C" fn(*const c_void),
    remove_trap: unsafe extern "C" fn(*const c_void, usize) -> bool,
    traps: *const c_void,
}

unsafe extern "C" {
    fn mgm_guard_run(
        body: unsafe extern "C" fn(*mut c_void),
        argument: *mut c_void,
        watch: *const Watch,
    ) -> c_int;
    fn mgm_guard_last_place() -> *const Backtrace;
    /// Lets the calls of threads that have made none yet spin for ever.
    pub fn mgm_guard_ignore_spins();
    /// Jumps back to the running [`guarded`]. No frame on the way may have a destructor.
    pub fn mgm_guard_escape() -> !;
    pub fn mgm_guard_copy(to: *mut u64, from: *const u64, words: usize);
}

/// How a call ended, if not by returning.
#[derive(Clone, Debug)]
pub enum Abort {
    /// The host stopped it.
    Escaped,
    /// It used half a second of CPU time outside the host, and was then here.
    Spun(Box<Backtrace>),
    Signal(c_int, Box<Backtrace>),
}

/// Runs `body`, catching fatal signals and endless loops. It resumes after one of the `traps`.
///
/// # Safety
/// `body` may be left at any point, so it must hold nothing that has a destructor. `in_host` must
/// be valid throughout, and not zero while Rust code that cannot be left is running.
pub unsafe fn guarded<F: FnMut() -> c_int>(
    in_host: *const c_int,
    traps: &Traps,
    body: F,
) -> Result<c_int, Abort> {
    unsafe extern "C" fn call<F: FnMut() -> c_int>(frame: *mut c_void) {
        // SAFETY: this is the pointer made below, and nothing else uses it meanwhile.
        let (body, result) = unsafe { &mut *frame.cast::<(F, c_int)>() };
        *result = body();
    }
    unsafe extern "C" fn set_traps(traps: *const c_void) {
        // SAFETY: this is the pointer made below, and a signal has interrupted the library.
        unsafe { (*traps.cast::<Traps>()).set(|_| true) };
    }
    unsafe extern "C" fn remove_trap(traps: *const c_void, address: usize) -> bool {
        // SAFETY: as above.
        unsafe { (*traps.cast::<Traps>()).remove(address) }
    }

    let watch = Watch { in_host, set_traps, remove_trap, traps: std::ptr::from_ref(traps).cast() };
    let mut frame = (body, 0);
    // SAFETY: `call` gets the type that it expects, and the caller vouches for the rest.
    match unsafe { mgm_guard_run(call::<F>, (&raw mut frame).cast(), &watch) } {
        0 => Ok(frame.1),
        -1 => Err(Abort::Escaped),
        signal => {
            // SAFETY: this thread's backtrace stays as it is until its next call.
            let place = Box::new(unsafe { *mgm_guard_last_place() });
            Err(match signal {
                libc::SIGVTALRM => Abort::Spun(place),
                _ => Abort::Signal(signal, place),
            })
        }
    }
}

/// As in `Segmentation fault`.
pub fn signal_name(signal: c_int) -> String {
    // SAFETY: strsignal gives a string for any number, and it is copied at once.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned()
}
