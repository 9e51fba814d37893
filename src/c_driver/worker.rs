//! Running a whole job in a child process, for what the guard cannot catch: a driver that ends the
//! process, sleeps for ever, or wrecks the heap.
//!
//! Each thread of the worker notes its calls in memory that the parent shares. If the worker dies,
//! the parent runs the job again, and the fatal call then ends in a finding instead of being made.
//! Jobs repeat exactly, so the report has its reproducer like any other.
//!
//! A worker may also be killed, paused or starved from outside. The job then starts again, and no
//! call is blamed. A starved worker looks stuck, so a call is stuck only if it is so twice.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;
use std::{fmt, thread};

use super::guard::{mgm_guard_ignore_spins, signal_name};
use crate::report::rules::conduct;
use crate::report::{Finding, Rule};

const MAX_DEATHS: usize = 8;
/// How often the job starts again after a death that is laid at no call.
const MAX_RESTARTS: usize = 3;
const MAX_THREADS: usize = 1024;
const POLL: Duration = Duration::from_millis(2);
/// About five seconds. Counting polls, not time, keeps a suspended job from looking hung.
const POLLS_TO_HANG: u32 = 2500;
const POLLS_PER_MEMORY_CHECK: u32 = 16;
/// What Rust exits with after a panic.
const PANICKED: u8 = 101;

/// One thread's notes, in a cache line of their own.
#[repr(align(128))]
struct ThreadNotes {
    is_taken: AtomicBool,
    /// The digest of the latest call.
    call: AtomicU64,
    /// Goes up on entering and on leaving a call, so it is odd inside one.
    crossings: AtomicU64,
}

struct Notes {
    threads: [ThreadNotes; MAX_THREADS],
    finished: AtomicBool,
}

impl Notes {
    /// Those of the threads that have made a call. A thread takes the first notes that are free.
    fn used(&self) -> impl Iterator<Item = &ThreadNotes> {
        let is_used =
            |it: &&ThreadNotes| it.is_taken.load(Relaxed) || it.crossings.load(Relaxed) > 0;
        self.threads.iter().take_while(is_used)
    }
}

/// How a worker died. It prints as the end of a sentence about what was running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Death {
    Exited(i32),
    Signalled(i32),
    Stuck,
}

impl Death {
    /// Whether only the worker's own code ends it so.
    fn is_own_doing(self) -> bool {
        use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
        matches!(
            self,
            Self::Exited(_)
                | Self::Signalled(SIGABRT | SIGBUS | SIGFPE | SIGILL | SIGSEGV | SIGSYS | SIGTRAP)
        )
    }

    pub fn rule(self) -> &'static Rule {
        if self == Self::Stuck { &conduct::DRIVER_HANG } else { &conduct::DRIVER_CRASH }
    }
}

impl fmt::Display for Death {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(status) => write!(f, "ends the process, with status {status}"),
            Self::Signalled(signal) => {
                write!(f, "kills the process, at once or soon after: {}", signal_name(signal))
            }
            Self::Stuck => f.write_str("does not return"),
        }
    }
}

struct Worker {
    notes: &'static Notes,
    /// The calls that killed earlier workers.
    fatal_calls: Vec<(u64, Death)>,
}

static WORKER: OnceLock<Worker> = OnceLock::new();

/// A thread's hold on its notes.
struct Taken(&'static ThreadNotes);

impl Drop for Taken {
    fn drop(&mut self) {
        self.0.is_taken.store(false, Relaxed);
    }
}

thread_local! {
    static OWN_NOTES: Option<Taken> = WORKER.get().and_then(|worker| {
        worker.notes.threads.iter().find(|notes| !notes.is_taken.swap(true, Relaxed)).map(Taken)
    });
}

/// Notes a call, unless it killed an earlier worker. Outside a worker this does nothing.
pub(super) fn enter_call(digest: impl FnOnce() -> u64) -> Result<(), Death> {
    let Some(worker) = WORKER.get() else { return Ok(()) };
    let call = digest();
    if let Some(&(_, death)) = worker.fatal_calls.iter().find(|fatal| fatal.0 == call) {
        return Err(death);
    }
    with_own_notes(|notes| {
        notes.call.store(call, Relaxed);
        notes.crossings.store(notes.crossings.load(Relaxed) | 1, Relaxed);
    });
    Ok(())
}

/// Whether a call has killed an earlier worker. Each new one that does costs a whole process.
pub fn has_fatal_calls() -> bool {
    WORKER.get().is_some_and(|worker| !worker.fatal_calls.is_empty())
}

pub(super) fn leave_call() {
    with_own_notes(|notes| notes.crossings.store(notes.crossings.load(Relaxed) + 1, Relaxed));
}

fn with_own_notes(note: impl FnOnce(&ThreadNotes)) {
    OWN_NOTES.with(|taken| taken.as_ref().map(|taken| note(taken.0)));
}

/// For a job that runs under a debugger instead: a driver may spin for as long as it likes.
pub fn stop_watching_for_hangs() {
    // SAFETY: it only sets a flag.
    unsafe { mgm_guard_ignore_spins() }
}

/// How a supervised job ended.
pub enum Supervised {
    /// With this exit status, and this standard output.
    Finished(u8, File),
    /// No worker got to its end, because of this mistake of the driver's.
    Abandoned(Finding),
    /// No worker got to its end, and the driver is not shown to be at fault. This says what
    /// became of the last.
    Interrupted(String),
}

/// Runs `job` in a child process until one survives it, or holds over `max_gibibytes` of memory.
///
/// The job gets the file for its results, and returns its exit status. What a driver prints goes to
/// standard error. The job is also told whether an earlier worker died. It must then use one
/// thread, so that the next death can be laid at one call.
///
/// No other thread may be at work, since this forks.
pub fn supervise(
    max_gibibytes: Option<u64>,
    job: impl Fn(bool, &'static File) -> u8,
) -> io::Result<Supervised> {
    let (mut fatal_calls, mut suspects, mut has_died) = (Vec::new(), Vec::new(), false);
    loop {
        let (notes, mut results) = (shared_notes()?, tempfile::tempfile()?);
        // SAFETY: with no other thread at work, the child has a sound copy of everything.
        let child = match unsafe { libc::fork() } {
            -1 => return Err(io::Error::last_os_error()),
            0 => work(Worker { notes, fatal_calls }, || job(has_died, Box::leak(results.into()))),
            child => child,
        };
        let (death, culprit) = match wait(child, notes, max_gibibytes)? {
            Waited::Died(Death::Exited(status)) if notes.finished.load(Relaxed) => {
                results.rewind()?;
                return Ok(Supervised::Finished(status as u8, results));
            }
            Waited::Died(death) if !has_died && notes.used().count() > 1 => (death, None),
            Waited::Died(death) => {
                (death, notes.used().max_by_key(|notes| notes.crossings.load(Relaxed) % 2))
            }
            Waited::Stuck(thread) => (Death::Stuck, Some(thread)),
            Waited::Paused => (Death::Signalled(libc::SIGSTOP), None),
            Waited::Outgrew(gibibytes) => {
                let message = format_args!(
                    "the process grew past {gibibytes} GiB, so the driver seems to leak memory \
                     that it takes from the C library; there is no reproducer"
                );
                return Ok(Supervised::Abandoned(Finding::new(&conduct::MEMORY_LEAK, message)));
            }
        };
        let call = culprit.map(|notes| notes.call.load(Relaxed));
        let has_stuck_before =
            suspects.contains(&(call, death)) || fatal_calls.iter().any(|fatal| fatal.1 == death);
        if !(death.is_own_doing() || death == Death::Stuck && has_stuck_before) {
            if suspects.len() == MAX_RESTARTS {
                return Ok(Supervised::Interrupted(match death {
                    Death::Signalled(signal) => format!("got {}", signal_name(signal)),
                    _ => "stood still".to_owned(),
                }));
            }
            suspects.push((call, death));
            has_died = true;
            continue;
        }
        let is_new = call.is_some_and(|call| fatal_calls.iter().all(|fatal| fatal.0 != call));
        if has_died && !is_new || fatal_calls.len() == MAX_DEATHS {
            let message =
                format_args!("call after call {death}, so there is no reproducer to give");
            return Ok(Supervised::Abandoned(Finding::new(death.rule(), message)));
        }
        fatal_calls.extend(call.map(|call| (call, death)));
        has_died = true;
    }
}

/// The child's whole life.
fn work(worker: Worker, job: impl FnOnce() -> u8) -> ! {
    let notes = WORKER.get_or_init(|| worker).notes;
    // SAFETY: these only change the child's own settings and descriptors.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::dup2(io::stderr().as_raw_fd(), io::stdout().as_raw_fd());
    }
    let status = panic::catch_unwind(AssertUnwindSafe(job)).unwrap_or(PANICKED);
    notes.finished.store(true, Relaxed);
    // SAFETY: the parent runs the destructors that both have copies of.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status.into())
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

enum Waited {
    Died(Death),
    /// It was killed, since this thread stayed in one call.
    Stuck(&'static ThreadNotes),
    /// It was killed, since a signal had paused it for as long as a hang takes.
    Paused,
    /// It was killed, since it held over so many gibibytes.
    Outgrew(u64),
}

fn wait(
    child: libc::pid_t,
    notes: &'static Notes,
    max_gibibytes: Option<u64>,
) -> io::Result<Waited> {
    // For each thread: its crossings, and for how many polls it has stayed in that call.
    let mut watched = vec![(0, 0); MAX_THREADS];
    let (mut status, mut polls, mut verdict) = (0, 0_u32, None);
    let mut polls_paused = None;
    loop {
        let flags = libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED;
        // SAFETY: the child is ours, and has not been reaped.
        match unsafe { libc::waitpid(child, &mut status, flags) } {
            0 => thread::sleep(POLL),
            -1 => return Err(io::Error::last_os_error()),
            _ if libc::WIFSTOPPED(status) => polls_paused = Some(0),
            _ if libc::WIFCONTINUED(status) => polls_paused = None,
            _ => break,
        }
        polls_paused = polls_paused.map(|polls| polls + 1);
        verdict = verdict.or((polls_paused == Some(POLLS_TO_HANG)).then_some(Waited::Paused));
        let running = notes.used().filter(|_| polls_paused.is_none());
        for (thread, (crossings, polls)) in running.zip(&mut watched) {
            let earlier = std::mem::replace(crossings, thread.crossings.load(Relaxed));
            *polls = if earlier == *crossings && earlier % 2 == 1 { *polls + 1 } else { 0 };
            if *polls == POLLS_TO_HANG {
                verdict.get_or_insert(Waited::Stuck(thread));
            }
        }
        polls = (polls + 1) % POLLS_PER_MEMORY_CHECK;
        let is_exceeded =
            |&limit: &u64| polls == 0 && resident_kibibytes(child) > Some(limit << 20);
        verdict = verdict.or(max_gibibytes.filter(is_exceeded).map(Waited::Outgrew));
        if verdict.is_some() {
            // SAFETY: as above.
            unsafe { libc::kill(child, libc::SIGKILL) };
        }
    }
    Ok(verdict.unwrap_or(Waited::Died(match libc::WIFEXITED(status) {
        true => Death::Exited(libc::WEXITSTATUS(status)),
        false => Death::Signalled(libc::WTERMSIG(status)),
    })))
}

fn resident_kibibytes(process: libc::pid_t) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split("VmRSS:").nth(1)?.split_whitespace().next()?.parse().ok()
}
