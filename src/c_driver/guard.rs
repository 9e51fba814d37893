//! Calling C so that control always comes back. The C half is `guard.c`.

use std::ffi::{CStr, c_int, c_void};
use std::sync::Once;

unsafe extern "C" {
    fn mgm_guard_install();
    fn mgm_guard_run(
        body: unsafe extern "C" fn(*mut c_void),
        argument: *mut c_void,
        in_host: *const c_int,
    ) -> c_int;
    /// Jumps back to the running [`guarded`]. No frame on the way may have a destructor.
    pub fn mgm_guard_escape() -> !;
    pub fn mgm_guard_copy(to: *mut u64, from: *const u64, words: usize);
}

/// How a call ended, if not by returning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abort {
    /// The host stopped it.
    Escaped,
    /// It used half a second of CPU time outside the host.
    Spun,
    Signal(c_int),
}

/// Runs `body`, catching fatal signals and endless loops.
///
/// # Safety
/// `body` may be left at any point, so it must hold nothing that has a destructor. `in_host` must
/// be valid throughout, and not zero while Rust code that cannot be left is running.
pub unsafe fn guarded<F: FnMut() -> c_int>(in_host: *const c_int, body: F) -> Result<c_int, Abort> {
    unsafe extern "C" fn call<F: FnMut() -> c_int>(frame: *mut c_void) {
        // SAFETY: this is the pointer made below, and nothing else uses it meanwhile.
        let (body, result) = unsafe { &mut *frame.cast::<(F, c_int)>() };
        *result = body();
    }

    static INSTALL: Once = Once::new();
    // SAFETY: the handlers pass on any signal that comes outside a guarded call.
    INSTALL.call_once(|| unsafe { mgm_guard_install() });

    let mut frame = (body, 0);
    // SAFETY: `call` gets the type that it expects, and the caller vouches for the rest.
    match unsafe { mgm_guard_run(call::<F>, (&raw mut frame).cast(), in_host) } {
        0 => Ok(frame.1),
        -1 => Err(Abort::Escaped),
        libc::SIGVTALRM => Err(Abort::Spun),
        signal => Err(Abort::Signal(signal)),
    }
}

/// As in `Segmentation fault`.
pub fn signal_name(signal: c_int) -> String {
    // SAFETY: strsignal gives a string for any number, and it is copied at once.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned()
}
