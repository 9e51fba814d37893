//! Running a whole job in a child process, for what the guard cannot catch: a driver that exits,
//! sleeps for ever, or wrecks the heap.
//!
//! The worker notes each call in a page that the parent shares. If it dies, the parent runs the job
//! again, and that call then ends in a finding instead of being made. Jobs repeat exactly, so the
//! report has its reproducer like any other.

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use super::guard::signal_name;
use crate::report::Rule;
use crate::report::rules::conduct;

const MAX_DEATHS: usize = 8;
const POLL: Duration = Duration::from_millis(2);
/// About five seconds. Counting polls, not time, keeps a suspended job from looking hung.
const POLLS_TO_HANG: u32 = 2500;

#[derive(Default)]
struct Notes {
    /// The digest of the latest call.
    call: AtomicU64,
    /// Goes up on entering and on leaving a call, so it is odd inside one.
    crossings: AtomicU64,
    finished: AtomicBool,
}

#[derive(Clone)]
struct Death {
    call: u64,
    rule: &'static Rule,
    message: String,
}

/// Set in a worker only.
static WORKER: OnceLock<(&Notes, Vec<Death>)> = OnceLock::new();

/// Notes a call, unless it killed an earlier worker: then this gives the finding.
pub(super) fn enter_call(digest: impl FnOnce() -> u64) -> Option<(&'static Rule, &'static str)> {
    let (notes, deaths) = WORKER.get()?;
    let call = digest();
    let death = deaths.iter().find(|death| death.call == call);
    if death.is_none() {
        notes.call.store(call, Relaxed);
        notes.crossings.store(notes.crossings.load(Relaxed) | 1, Relaxed);
    }
    death.map(|death| (death.rule, death.message.as_str()))
}

pub(super) fn leave_call() {
    if let Some((notes, _)) = WORKER.get() {
        notes.crossings.store(notes.crossings.load(Relaxed) + 1, Relaxed);
    }
}

/// How a supervised job ended.
pub enum Supervised {
    /// With this exit status, and this standard output.
    Finished(u8, File),
    /// Worker after worker died, the last in this way.
    KeptDying(String),
}

/// Runs `job` in a child process until one survives it. The job is told whether an earlier one
/// died, and where to write its results; it returns its exit status. What a driver prints goes to standard error.
///
/// The process must have one thread, since it forks.
pub fn supervise(job: impl Fn(bool, &'static File) -> u8) -> io::Result<Supervised> {
    let mut deaths: Vec<Death> = Vec::new();
    loop {
        let (notes, mut output) = (shared_notes()?, tempfile::tempfile()?);
        // SAFETY: with one thread, the child has a sound copy of everything.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let has_died = !deaths.is_empty();
            WORKER.get_or_init(|| (notes, deaths));
            // SAFETY: these only change the child's own settings and descriptors.
            unsafe {
                #[cfg(target_os = "linux")]
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                libc::dup2(io::stderr().as_raw_fd(), io::stdout().as_raw_fd());
            }
            let status = job(has_died, Box::leak(Box::new(output)));
            notes.finished.store(true, Relaxed);
            // SAFETY: the parent runs the destructors that both have copies of.
            unsafe {
                libc::fflush(std::ptr::null_mut());
                libc::_exit(status.into())
            }
        }
        if child < 0 {
            return Err(io::Error::last_os_error());
        }

        let (rule, message) = match wait(child, notes)? {
            Some(status) if libc::WIFEXITED(status) && notes.finished.load(Relaxed) => {
                output.rewind()?;
                return Ok(Supervised::Finished(libc::WEXITSTATUS(status) as u8, output));
            }
            Some(status) if libc::WIFEXITED(status) => {
                let status = libc::WEXITSTATUS(status);
                (
                    &conduct::DRIVER_CRASH,
                    format!("the driver ended the process, with status {status}"),
                )
            }
            Some(status) => {
                let signal = signal_name(libc::WTERMSIG(status));
                (
                    &conduct::DRIVER_CRASH,
                    format!("the process died in or after this call: {signal}"),
                )
            }
            None => (&conduct::DRIVER_HANG, "the call does not return".to_owned()),
        };
        let call = notes.call.load(Relaxed);
        if deaths.len() == MAX_DEATHS || deaths.iter().any(|death| death.call == call) {
            return Ok(Supervised::KeptDying(message));
        }
        deaths.push(Death { call, rule, message });
    }
}

fn shared_notes() -> io::Result<&'static Notes> {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping is aligned, zeroed, which is a valid `Notes`, and never unmapped.
    unsafe {
        match libc::mmap(std::ptr::null_mut(), size_of::<Notes>(), access, flags, -1, 0) {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            page => Ok(&*page.cast()),
        }
    }
}

/// The child's wait status, or `None` if it stayed in one call and was killed.
fn wait(child: libc::pid_t, notes: &Notes) -> io::Result<Option<libc::c_int>> {
    let (mut status, mut crossings, mut polls) = (0, 0, 0);
    loop {
        // SAFETY: the child is ours, and has not been reaped.
        match unsafe { libc::waitpid(child, &mut status, libc::WNOHANG) } {
            0 => std::thread::sleep(POLL),
            -1 => return Err(io::Error::last_os_error()),
            _ => return Ok((polls < POLLS_TO_HANG).then_some(status)),
        }
        let earlier = std::mem::replace(&mut crossings, notes.crossings.load(Relaxed));
        polls = if earlier == crossings && crossings % 2 == 1 { polls + 1 } else { 0 };
        if polls == POLLS_TO_HANG {
            // SAFETY: as above.
            unsafe { libc::kill(child, libc::SIGKILL) };
        }
    }
}
