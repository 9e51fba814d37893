//! Queuing, cancelling and flushing jobs, and waits for a wake-up.
//!
//! With one caller a job runs late: when that caller waits or sleeps, or when a later call begins.
//! With two, the schedule can start it at any point.

use std::ops::Range;

use super::jobs::{Job, Selection};
use super::locks::Claim;
use super::state::State;
use super::task::{Listener, Wait};
use crate::driver::{Activity, Bus, Purpose};
use crate::report::Origin;
use crate::report::rules::conduct;

impl State {
    /// The jobs that are running.
    pub(super) fn started(&self) -> impl Iterator<Item = &Job> {
        self.tasks.iter().filter(|task| task.is_alive).filter_map(|task| task.job.as_ref())
    }

    pub fn is_pending(&self, jobs: Selection) -> bool {
        self.pending.iter().any(|job| jobs.has(job))
    }

    /// Gives whether it was pending.
    pub fn queue(&mut self, bus: &Bus, job: Job, delay: u64, retimes: bool) -> bool {
        self.admit_jobs();
        // Even a job that was pending sees what came before this.
        self.races.release(self.running, job.address, true);
        let due = self.now(bus).saturating_add(delay);
        let Some(pending) = self.pending.iter_mut().find(|it| it.address == job.address) else {
            self.pending.push(Job { due, queued_by: Some(self.running.number()), ..job });
            return false;
        };
        if retimes && !pending.is_flushed {
            *pending = Job { due, queued_by: pending.queued_by, ..job };
        }
        true
    }

    /// Takes a job off its queue, and gives whether it was there.
    pub fn unqueue(&mut self, address: usize) -> bool {
        let count = self.pending.len();
        self.pending.retain(|job| job.address != address);
        self.pending.len() < count
    }

    /// A cancel may find its job started. No schedule tries that for a lone caller, so the job
    /// starts here whenever that could do harm: under a lock if the cancel `waits`, and in init or
    /// cleanup if it does not.
    pub fn start_before_cancel(&mut self, bus: &mut Bus, address: usize, waits: bool, at: Origin) {
        let holds_lock = self.locks.held_by(self.running).next().is_some();
        if waits && holds_lock && !self.is_pair {
            self.start_unasked(bus, |job| job.address == address, at);
        } else if !waits {
            self.start_in_housekeeping(bus, |job| job.address == address, at);
        }
    }

    /// Init and cleanup must stop a job before they free what it uses.
    pub fn start_before_free(&mut self, bus: &mut Bus, origin: Origin) {
        self.start_in_housekeeping(bus, |_| true, origin);
    }

    fn start_in_housekeeping(&mut self, bus: &mut Bus, which: impl Fn(&Job) -> bool, at: Origin) {
        if bus.caller.purpose == Purpose::Housekeeping && self.running.caller().is_some() {
            self.start_unasked(bus, which, at);
        }
    }

    fn start_unasked(&mut self, bus: &mut Bus, which: impl Fn(&Job) -> bool, origin: Origin) {
        let now = self.now(bus);
        for job in self.pending.iter_mut().filter(|job| which(job) && job.could_start(now)) {
            job.is_released = true;
            self.unawaited.retain(|it| it.address != job.address);
            self.unawaited.push(*job);
        }
        self.give_way_to_jobs(bus, origin);
    }

    /// Waits for those of the jobs that are running or due, and gives whether there were any.
    pub fn flush(&mut self, bus: &mut Bus, jobs: Selection, hurries: bool, origin: Origin) -> bool {
        let need = |hold: &Claim| Some((hold.origin, self.uses.by_jobs(jobs, hold)?));
        if let Some((held, needed)) = self.locks.held_by(self.running).find_map(need) {
            let message = format_args!(
                "the wait for work or a timer at {origin} holds the lock taken at {held}, \
                 which that takes at {needed}"
            );
            bus.stop_at(origin, &conduct::DEADLOCK, message);
            return false;
        }
        let (now, mut is_busy) = (self.now(bus), false);
        for job in self.pending.iter_mut().filter(|it| jobs.has(it) && (hurries || it.due <= now)) {
            (job.due, job.is_released, job.is_flushed, is_busy) = (now, true, true, true);
        }
        let started = self.tasks.iter_mut().filter(|it| it.is_alive).flat_map(|it| &mut it.job);
        for job in started.filter(|job| jobs.has(job)) {
            (job.is_flushed, is_busy) = (true, true);
        }
        self.wait(bus, Wait::Jobs(jobs), origin);
        is_busy
    }

    /// What the jobs did is now in the running task's past.
    pub fn end_flush(&mut self, jobs: Selection) {
        self.unawaited.retain(|job| !jobs.has(job));
        if self.turns.is_some() {
            self.races.acquire(self.running, jobs.address(), true);
        }
    }

    /// A job that is pending must not lie in memory that goes away.
    pub(super) fn check_for_jobs_in(&self, bus: &mut Bus, bytes: &Range<usize>, origin: Origin) {
        if let Some(job) = self.pending.iter().find(|job| bytes.contains(&job.address)) {
            let queued = job.origin;
            let message = format_args!("{origin} frees the work or timer that {queued} has queued");
            bus.stop_at(origin, &conduct::MEMORY_MISUSE, message);
        }
    }

    /// The driver is gone.
    pub fn report_jobs_left(&self, bus: &mut Bus) {
        if let Some(&Job { origin, .. }) = self.pending.iter().chain(&self.unawaited).next() {
            let message = format_args!(
                "work or a timer outlives the driver's cleanup, after it was queued at {origin}"
            );
            bus.stop_at(origin, &conduct::MEMORY_MISUSE, message);
        }
    }

    /// A caller that sleeps or spins may be polling for what a job does.
    pub fn let_due_jobs_run(&mut self, bus: &mut Bus, origin: Origin) {
        if self.running.caller().is_some() {
            let now = self.now(bus);
            self.pending.iter_mut().for_each(|job| job.is_released |= job.due <= now);
            self.give_way_to_jobs(bus, origin);
        }
    }

    /// Whether a fault strikes a wait. No signal reaches a job.
    pub fn wait_fails(&self, bus: &mut Bus, origin: Origin) -> bool {
        self.running.caller().is_some() && bus.faults.attempt(Activity::Wait, origin).is_some()
    }

    pub fn listen(&mut self, queue: usize, is_interruptible: bool) {
        self.task().listener = Some(Listener { queue, is_interruptible });
    }

    pub fn stop_listening(&mut self, queue: usize) {
        self.task().listener = None;
        if self.turns.is_some() {
            self.races.acquire(self.running, queue, false);
        }
    }

    pub fn sleep_until(&mut self, bus: &mut Bus, deadline: Option<u64>, origin: Origin) {
        self.wait(bus, Wait::Wakeup { deadline }, origin);
    }

    pub fn wake(&mut self, queue: usize, only_interruptible: bool) {
        let is_woken =
            |it: &mut Listener| it.queue == queue && (it.is_interruptible || !only_interruptible);
        self.tasks.iter_mut().for_each(|task| _ = task.listener.take_if(is_woken));
        if self.turns.is_some() {
            self.races.release(self.running, queue, false);
        }
    }
}
