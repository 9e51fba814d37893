//! The state of a driver's tasks, locks and clock, and its transitions: a call begins or ends, a
//! lock is taken or released, time passes. One that breaks a rule of locking reports a finding.

use std::fmt::Display;
use std::ops::Range;

use super::jobs::Job;
use super::lock_uses::LockUses;
use super::locks::{Claim, Locks};
use super::races::{Access, Races};
use super::task::{TASKS, Task, TaskId, Wait};
use super::turns::Turns;
use crate::driver::{Actor, Bus, Interleaving, Purpose};
use crate::report::rules::conduct;
use crate::report::{Finding, Origin};
use crate::text::Errno;

const COMMAND_MICROSECONDS: u64 = 20;

/// Where an access was made: the shim knows the line, and the compiler's hooks only the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Line(Origin),
    Code(usize),
}

/// What became of a wish for a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acquisition {
    Taken,
    Refused,
    /// Another task must run first.
    Wait,
}

#[derive(Debug, Default)]
pub struct State {
    pub locks: Locks,
    pub running: TaskId,
    pub(super) tasks: [Task; TASKS],
    /// There are turns only while two callers run, or one beside jobs.
    pub(super) turns: Option<Turns>,
    pub(super) is_pair: bool,
    /// Oldest first.
    pub(super) pending: Vec<Job>,
    /// Whether any job has been pending since the call began.
    pub(super) has_jobs: bool,
    pub(super) jobs_started: usize,
    pub(super) jobs_in_vain: u32,
    /// The jobs that ran though nobody waited for them, then or since.
    pub(super) unawaited: Vec<Job>,
    pub(super) uses: LockUses,
    pub(super) races: Races<Site>,
    /// The first race since the call began.
    pub race: Option<[(Actor, Access<Site>); 2]>,
    /// Each live block that kmalloc did not give, and the shim's word for its allocator.
    sources: Vec<[usize; 2]>,
    microseconds: u64,
    /// The time at which the last call ended.
    ended_at: u64,
    looks_at_clock: u32,
    has_seen_clock: bool,
}

/// What of a [`State`] outlasts a call.
pub struct Lasting {
    signals: Vec<usize>,
    pending: Vec<Job>,
    sources: Vec<[usize; 2]>,
    microseconds: u64,
    ended_at: u64,
    has_seen_clock: bool,
}

impl Lasting {
    /// As words of the driver's memory. The time is none of a driver that has never asked for it.
    pub fn words(&self) -> Vec<u64> {
        let time = self.has_seen_clock.then_some(self.microseconds);
        let addresses = self.signals.iter().chain(self.sources.as_flattened());
        let jobs = self.pending.iter().flat_map(|job| job.words(self.ended_at));
        let lengths = [self.signals.len(), self.sources.len()].map(|it| it as u64);
        addresses.map(|&it| it as u64).chain(jobs).chain(time).chain(lengths).collect()
    }
}

impl State {
    pub fn reset(&mut self) {
        self.locks.clear();
        self.pending.clear();
        self.unawaited.clear();
        self.sources.clear();
        self.forget_tasks();
        (self.race, self.microseconds, self.has_seen_clock) = Default::default();
    }

    pub fn lasting(&self) -> Lasting {
        let Self { microseconds, ended_at, has_seen_clock, .. } = *self;
        let (pending, sources) = (self.pending.clone(), self.sources.clone());
        let signals = self.locks.signals.clone();
        Lasting { signals, pending, sources, microseconds, ended_at, has_seen_clock }
    }

    pub fn restore(&mut self, saved: &Lasting) {
        self.reset();
        self.locks.signals.clone_from(&saved.signals);
        self.pending.clone_from(&saved.pending);
        self.sources.clone_from(&saved.sources);
        Lasting { microseconds: self.microseconds, ended_at: self.ended_at, .. } = *saved;
        self.has_seen_clock = saved.has_seen_clock;
    }

    /// Whether another task could run.
    pub fn is_concurrent(&self) -> bool {
        self.turns.is_some()
    }

    pub fn task(&mut self) -> &mut Task {
        &mut self.tasks[self.running]
    }

    fn actor(&self) -> Actor {
        self.tasks[self.running].actor(self.running)
    }

    fn begin_turns(&mut self, switches: &[u32]) {
        self.turns = Some(Turns::new(switches));
        self.races.clear();
    }

    /// From here to the end of the call, jobs can run beside it.
    pub(super) fn admit_jobs(&mut self) {
        if self.turns.is_none() {
            self.begin_turns(&[]);
        }
        if !std::mem::replace(&mut self.has_jobs, true) {
            (self.jobs_started, self.jobs_in_vain) = (0, 0);
        }
    }

    /// The call or the pair is over.
    pub fn end_turns(&mut self, bus: &Bus) -> Interleaving {
        self.ended_at = self.now(bus);
        self.forget_tasks().unwrap_or_default().interleaving
    }

    fn forget_tasks(&mut self) -> Option<Turns> {
        for task in &mut self.tasks {
            (task.is_alive, task.wait) = (false, None);
        }
        self.uses.clear();
        (self.running, self.is_pair, self.has_jobs) = Default::default();
        self.turns.take()
    }

    pub(super) fn end_turn(&mut self, bus: &Bus, paused_at: Option<Origin>) {
        let (actor, commands) = (self.actor(), bus.caller.journal.records().len());
        self.turns.iter_mut().for_each(|turns| turns.end_turn(actor, commands, paused_at));
    }

    pub fn begin_pair(&mut self, switches: &[u32]) {
        self.begin_turns(switches);
        self.is_pair = true;
        self.tasks[TaskId::SECOND] = Task::starting(None);
        if !self.pending.is_empty() {
            self.admit_jobs();
        }
    }

    /// Gives how they took turns. A task that was stopped has had the last one.
    pub fn end_pair(&mut self, bus: &Bus) -> Interleaving {
        let was_stopped = bus.is_stopped();
        if was_stopped && self.task().is_alive {
            self.end_turn(bus, None);
        }
        Interleaving { was_stopped, ..self.end_turns(bus) }
    }

    /// A task enters the driver. Jobs that have waited long run before a lone attach or detach.
    #[inline]
    pub fn begin_call(&mut self, bus: &mut Bus, frame: usize) {
        let job = self.task().job;
        *self.task() = Task { is_alive: true, frame, job, ..Task::default() };
        if job.is_some() {
            return;
        }
        self.looks_at_clock = 0;
        self.unawaited.clear();
        if !self.is_pair && !self.pending.is_empty() {
            self.admit_jobs();
            if bus.caller.purpose != Purpose::Housekeeping {
                let now = self.now(bus);
                self.pending.iter_mut().for_each(|job| job.is_released = job.runs_before_call(now));
                self.give_way_to_jobs(bus, Origin::default());
            }
        }
    }

    /// A task leaves the driver. A lone caller then waits for the jobs that have started, and
    /// true says that [`State::end_turns`] is to follow.
    #[inline]
    pub fn end_call(&mut self, bus: &mut Bus) -> bool {
        let (who, task) = (self.actor().name(), &self.tasks[self.running]);
        if let Some(&Claim { origin, .. }) = self.locks.held_by(self.running).next() {
            let message = format_args!("{who} returns with the lock that it took at {origin}");
            bus.stop_at(origin, &conduct::LOCK_HELD_ON_RETURN, message);
        } else if let Some(section) = task.section() {
            let message = format!("{who} returns with {section} still off");
            bus.findings.push(Finding::new(&conduct::LOCK_MISUSE, message));
        }
        if !self.has_jobs || bus.is_stopped() {
            return false;
        }
        if let Some(job) = self.pending.iter().find(|job| task.could_have_on_stack(job.address)) {
            let queued = job.origin;
            let message =
                format_args!("{who} returns, and its variable is still queued by {queued}");
            bus.stop_at(queued, &conduct::MEMORY_MISUSE, message);
            return false;
        }
        let own = Some(self.running.number());
        self.pending.iter_mut().filter(|it| it.queued_by == own).for_each(|it| it.queued_by = None);
        let is_lone = !self.is_pair && self.running == TaskId::FIRST;
        if is_lone {
            self.wait(bus, Wait::OtherTasks, Origin::default());
        }
        is_lone
    }

    /// A job has ended, or one of two callers has, with this result.
    pub fn end_task(&mut self, bus: &mut Bus, result: Result<(), Errno>) {
        self.end_turn(bus, None);
        if let Some(job) = self.task().job {
            self.races.release(self.running, job.address, false);
            self.races.release(self.running, job.queue, false);
        } else if let Some((turns, caller)) = self.turns.as_mut().zip(self.running.caller()) {
            turns.interleaving.results[caller] = Some(result);
            // So that each schedule has every job run beside the calls, or after them.
            if turns.interleaving.results.iter().all(Option::is_some) {
                self.pending.iter_mut().for_each(|job| job.is_released = true);
            }
        }
        if self.running == TaskId::FIRST {
            self.wait(bus, Wait::OtherTasks, Origin::default());
        } else {
            self.task().is_alive = false;
            self.run_another(bus, Origin::default());
        }
    }

    pub(super) fn have_calls_returned(&self) -> bool {
        matches!(self.tasks[TaskId::FIRST].wait, Some((Wait::OtherTasks, _)))
            && !self.tasks[TaskId::SECOND].is_alive
    }

    #[inline(always)]
    pub fn can_sleep(&self) -> bool {
        !self.holds_spinlock() && self.tasks[self.running].section().is_none()
    }

    #[inline(always)]
    fn holds_spinlock(&self) -> bool {
        self.locks.held_by(self.running).any(|claim| claim.kind.spins())
    }

    #[inline]
    pub fn may_sleep(&mut self, bus: &mut Bus, origin: Origin) {
        if self.holds_spinlock() {
            misuse(bus, origin, "a spinlock is held over something that sleeps");
        } else if let Some(section) = self.task().section() {
            misuse(bus, origin, format_args!("something sleeps with {section} off"));
        }
    }

    /// What comes before the wait for a lock. False if a signal interrupts it.
    #[inline(always)]
    pub fn begin_wait(&mut self, bus: &mut Bus, wish: &Claim, is_interruptible: bool) -> bool {
        if !wish.kind.spins() {
            self.may_sleep(bus, wish.origin);
        }
        if self.has_jobs
            && let Some([holder, softirq]) = self.uses.note(*wish, &self.tasks[self.running])
        {
            let what =
                format_args!("a lock that a softirq takes at {softirq} is taken without _bh");
            misuse(bus, holder, what);
        }
        !is_interruptible || !self.wait_fails(bus, wish.origin)
    }

    #[inline(always)]
    pub fn acquire(&mut self, bus: &mut Bus, wish: Claim, waits: bool) -> Acquisition {
        self.locks.waiting[wish.task] = None;
        if self.locks.is_available(&wish) {
            self.locks.take(wish);
            let task = self.task();
            task.has_excluded |=
                !wish.is_shared && wish.count <= 1 && !task.has_on_stack(wish.address);
            // A semaphore that admits both callers at once orders nothing.
            if self.turns.is_some() && wish.count <= 1 {
                self.races.acquire(wish.task, wish.address, wish.is_shared);
            }
            return Acquisition::Taken;
        }
        if !waits {
            return Acquisition::Refused;
        }
        self.locks.waiting[wish.task] = Some(wish);
        self.wait(bus, Wait::Lock, wish.origin);
        Acquisition::Wait
    }

    #[inline(always)]
    pub fn release(&mut self, bus: &mut Bus, claim: &Claim) {
        if !self.locks.release(claim) {
            misuse(bus, claim.origin, "a lock that is not held is released");
        } else if self.turns.is_some() {
            self.races.release(claim.task, claim.address, claim.is_shared);
        }
    }

    /// An operation that the processor makes indivisible. It may order other accesses too.
    pub fn atomic(&mut self, access: Access<Site>, acquires: bool, releases: bool) {
        let (task, address) = (self.running, access.bytes.start);
        self.task().has_excluded |= access.writes && acquires;
        if self.turns.is_some() {
            if acquires {
                self.races.acquire(task, address, false);
            }
            self.access(access);
            if releases {
                self.races.release(task, address, false);
            }
        }
    }

    pub fn access(&mut self, access: Access<Site>) {
        let (is_watched, task) = (self.turns.is_some() && self.race.is_none(), self.task());
        if is_watched
            && task.ignores_races == 0
            && !task.has_on_stack(access.bytes.start)
            && let Some((other, earlier)) = self.races.access(self.running, &access)
        {
            self.race = Some([(self.tasks[other].actor(other), earlier), (self.actor(), access)]);
        }
    }

    pub fn note_allocation(&mut self, bytes: &Range<usize>) {
        if self.turns.is_some() {
            self.races.forget(bytes);
        }
    }

    /// To other tasks, a free is as a write to the whole block.
    #[inline]
    pub fn note_free(&mut self, bus: &mut Bus, bytes: Range<usize>, origin: Origin) {
        if self.locks.forget_within(&bytes) {
            misuse(bus, origin, "a lock that is held is freed");
        }
        if self.turns.is_some() {
            self.check_for_jobs_in(bus, &bytes, origin);
            self.access(Access {
                bytes,
                writes: true,
                is_marked: false,
                place: Site::Line(origin),
            });
        }
    }

    /// Notes which allocator a block is from, and gives the last such note. kmalloc's is 0.
    pub fn exchange_source(&mut self, block: usize, source: usize) -> usize {
        let position = self.sources.iter().rposition(|it| it[0] == block);
        let old = position.map_or(0, |position| self.sources.remove(position)[1]);
        self.sources.extend((source != 0).then_some([block, source]));
        old
    }

    /// Counts a command. False if it writes the table without a lock. A job may write under a lock
    /// that a caller holds for it, so only its outcome is judged.
    #[inline]
    pub fn admit_command(&mut self, bus: &Bus, writes_table: bool) -> bool {
        self.microseconds += COMMAND_MICROSECONDS;
        self.turns.iter_mut().for_each(Turns::note_command);
        let is_locked = self.task().has_excluded || self.task().job.is_some();
        !writes_table || is_locked || bus.caller.purpose == Purpose::Housekeeping
    }

    pub fn now(&self, bus: &Bus) -> u64 {
        self.microseconds.wrapping_add(bus.microseconds_lost)
    }

    /// Each look takes longer than the last, so that a loop which only watches the clock ends.
    pub fn look_at_clock(&mut self, bus: &Bus) -> u64 {
        self.looks_at_clock += 1;
        self.has_seen_clock = true;
        self.delay(1 << (self.looks_at_clock / 16).min(14));
        self.now(bus)
    }

    pub fn delay(&mut self, microseconds: u64) {
        self.microseconds = self.microseconds.wrapping_add(microseconds);
    }
}

#[cold]
pub fn write_without_lock(bus: &mut Bus, origin: Origin) {
    let message = format!("WRITE_MGM runs without the table's lock at {origin}");
    bus.findings.push(Finding::new(&conduct::COMMAND_WITHOUT_LOCK, message).at(origin));
}

/// The driver goes on after this, so that `--allow` lets a check look past it.
#[cold]
pub fn misuse(bus: &mut Bus, origin: Origin, what: impl Display) {
    let finding = Finding::new(&conduct::LOCK_MISUSE, format_args!("{what} at {origin}"));
    bus.findings.push(finding.at(origin));
}
