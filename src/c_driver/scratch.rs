//! One folder for all of a command's temporary files, which goes even if the command is interrupted.

use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::{fs, io, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

static FOLDER: Mutex<Option<PathBuf>> = Mutex::new(None);

/// From now on, the `tempfile` crate puts its files in the folder. Call [`remove`] at the end.
pub fn create() -> io::Result<()> {
    let mut folder = lock();
    if folder.is_none() {
        remove_on_signals()?;
        let path = tempfile::Builder::new().prefix("mgm-").tempdir()?.keep();
        // This fails only if a program that embeds us has chosen a folder already.
        let _ = tempfile::env::override_temp_dir(&path);
        *folder = Some(path);
    }
    Ok(())
}

/// If a signal has come, this does not return.
pub fn remove() {
    drop(remove_and_hold());
}

fn remove_and_hold() -> MutexGuard<'static, Option<PathBuf>> {
    let mut folder = lock();
    if let Some(path) = folder.take() {
        // A compiler or a worker may still be adding files.
        let _ = (0..100).find(|_| fs::remove_dir_all(&path).is_ok() || !path.exists());
    }
    folder
}

fn lock() -> MutexGuard<'static, Option<PathBuf>> {
    FOLDER.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remove_on_signals() -> io::Result<()> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&it| !is_ignored(it)))?;
    let (started, start) = mpsc::channel::<()>();
    thread::Builder::new().spawn(move || {
        drop(started);
        if let Some(signal) = signals.forever().next() {
            let _held = remove_and_hold();
            let _ = emulate_default_handler(signal);
        }
    })?;
    // A worker must not be forked while the thread is starting, and holds locks.
    let _ = start.recv();
    Ok(())
}

/// As `nohup` leaves SIGHUP.
fn is_ignored(signal: libc::c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: zeroes are a valid action, and this only reads the current one.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
