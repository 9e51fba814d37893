//! Hearing of AddressSanitizer's report before it ends the process.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use libloading::os::unix::Library;

/// What becomes of the process after a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterReport {
    /// The sanitizer ends it, and libFuzzer saves the input.
    Die,
    /// It ends at once with status 1, and nothing more is saved.
    Exit,
}

static LISTENER: OnceLock<fn(&str) -> AfterReport> = OnceLock::new();

unsafe extern "C" fn pass_on(report: *const c_char) {
    // SAFETY: the sanitizer passes a terminated string.
    let report = unsafe { CStr::from_ptr(report) }.to_string_lossy();
    if LISTENER.get().is_some_and(|listener| listener(&report) == AfterReport::Exit) {
        // SAFETY: _exit has no preconditions.
        unsafe { libc::_exit(1) }
    }
}

/// Calls `listener` with each report once it is printed. Without the sanitizer this does nothing.
pub fn on_sanitizer_report(listener: fn(&str) -> AfterReport) {
    type Register = unsafe extern "C" fn(unsafe extern "C" fn(*const c_char));
    LISTENER.get_or_init(|| listener);
    // SAFETY: the function has this type in the sanitizer's public header.
    unsafe {
        if let Ok(register) = Library::this().get::<Register>(b"__asan_set_error_report_callback") {
            register(pass_on);
        }
    }
}
