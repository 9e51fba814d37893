//! What each lock, atomic operation and delay of a driver comes to, and the rules on them.

use std::fmt::Display;
use std::ops::Range;

use super::locks::{Claim, Locks};
use super::races::{Access, Races};
use super::turns::{Decision, Turns};
use crate::driver::{Activity, Bus, CallerId, Interleaving, Purpose};
use crate::report::rules::conduct;
use crate::report::{Finding, Origin, Rule};
use crate::text::Errno;

/// `enum mgm_section`, in words.
const SECTIONS: [&str; 3] = ["preemption", "softirqs", "interrupts"];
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
    /// The other caller must run first.
    Wait,
}

/// What belongs to one caller.
#[derive(Clone, Copy, Debug, Default)]
pub struct Task {
    pub depths: [i32; SECTIONS.len()],
    /// Its variables lie below this address.
    pub frame: usize,
    /// Whether it has done anything in this call that could keep the other caller out.
    has_excluded: bool,
    pub ignores_races: i32,
}

#[derive(Debug, Default)]
pub struct State {
    pub locks: Locks,
    tasks: [Task; 2],
    /// There are turns only while two callers run.
    pub turns: Option<Turns>,
    races: Races<Site>,
    /// The first race of the running pair.
    pub race: Option<[Access<Site>; 2]>,
    microseconds: u64,
    looks_at_clock: u32,
    has_seen_clock: bool,
}

/// What of a [`State`] outlasts a call.
pub struct Lasting {
    signals: Vec<usize>,
    microseconds: u64,
    has_seen_clock: bool,
}

impl Lasting {
    /// As words of the driver's memory. The time is none of a driver that has never asked for it.
    pub fn words(&self) -> Vec<u64> {
        let time = self.has_seen_clock.then_some(self.microseconds);
        self.signals.iter().map(|&address| address as u64).chain(time).collect()
    }
}

impl State {
    pub fn reset(&mut self) {
        self.locks.clear();
        (self.tasks, self.turns, self.microseconds, self.has_seen_clock) = Default::default();
    }

    pub fn lasting(&self) -> Lasting {
        let Self { microseconds, has_seen_clock, .. } = *self;
        Lasting { signals: self.locks.signals.clone(), microseconds, has_seen_clock }
    }

    pub fn restore(&mut self, saved: &Lasting) {
        self.reset();
        self.locks.signals.clone_from(&saved.signals);
        (self.microseconds, self.has_seen_clock) = (saved.microseconds, saved.has_seen_clock);
    }

    pub fn begin_pair(&mut self, switches: &[u32]) {
        self.turns = Some(Turns::new(switches));
        self.races.clear();
        self.race = None;
    }

    /// Gives how they took turns. A caller that was stopped has had the last one.
    pub fn end_pair(&mut self, commands: usize) -> Interleaving {
        let mut turns = self.turns.take().unwrap_or_default();
        if turns.has_returned != [true; 2] {
            turns.end_turn(commands, None);
        }
        turns.interleaving
    }

    pub fn caller(&self) -> CallerId {
        self.turns.as_ref().map_or(CallerId::First, |turns| turns.running)
    }

    pub fn task(&mut self) -> &mut Task {
        let caller = self.caller();
        &mut self.tasks[caller]
    }

    pub fn begin_call(&mut self, frame: usize) {
        *self.task() = Task { frame, ..Task::default() };
        self.looks_at_clock = 0;
    }

    pub fn end_call(&mut self, bus: &mut Bus) {
        if let Some(&Claim { origin, .. }) = self.locks.held_by(self.caller()).next() {
            let message = format_args!("the call returns with the lock that it took at {origin}");
            bus.stop_at(origin, &conduct::LOCK_HELD_ON_RETURN, message);
        } else if let Some(section) = self.section() {
            let message = format!("the call returns with {section} still off");
            bus.findings.push(Finding::new(&conduct::LOCK_MISUSE, message));
        }
    }

    /// One of two callers has returned, and the other will run alone.
    pub fn end_caller(&mut self, bus: &mut Bus, result: Result<(), Errno>) {
        let caller = self.caller();
        if let Some(turns) = &mut self.turns {
            turns.has_returned[caller] = true;
            turns.interleaving.results[caller] = Some(result);
        }
        if let Some(wish) = self.locks.waiting[caller.other()].filter(|_| !self.other_can_run()) {
            self.report_endless_wait(bus, &wish);
        }
    }

    fn section(&mut self) -> Option<&'static str> {
        self.task().depths.iter().rposition(|&depth| depth > 0).map(|at| SECTIONS[at])
    }

    /// Whether the address is a variable of the running call, which the other cannot reach.
    fn is_on_stack(&mut self, address: usize) -> bool {
        // AddressSanitizer keeps `deepest` far from the stack, so the depth needs a bound too.
        const MAX_DEPTH: usize = 64 << 10;
        let (deepest, frame) = (0u8, self.task().frame);
        let end = (std::ptr::from_ref(&deepest) as usize).max(frame.saturating_sub(MAX_DEPTH));
        (end..frame).contains(&address)
    }

    fn other_can_run(&self) -> bool {
        self.turns.as_ref().is_some_and(|turns| {
            let other = turns.running.other();
            !turns.has_returned[other]
                && self.locks.waiting[other].is_none_or(|wish| self.locks.is_available(&wish))
        })
    }

    /// Whether the running caller is preempted here.
    pub fn is_preempted(&mut self, bus: &mut Bus, origin: Origin) -> bool {
        let other_can_run = self.other_can_run();
        let decision = self.turns.as_mut().map(|turns| turns.reach_point(other_can_run));
        if decision == Some(Decision::Stuck) {
            let message = format_args!("both calls poll without end, one of them at {origin}");
            bus.stop_at(origin, &conduct::DEADLOCK, message);
        }
        decision == Some(Decision::Switch)
    }

    pub fn may_sleep(&mut self, bus: &mut Bus, origin: Origin) {
        if self.locks.held_by(self.caller()).any(|claim| claim.kind.spins()) {
            misuse(bus, origin, "a spinlock is held over something that sleeps");
        } else if let Some(section) = self.section() {
            misuse(bus, origin, format_args!("something sleeps with {section} off"));
        }
    }

    /// What comes before the wait for a lock. False if a signal interrupts it.
    pub fn begin_wait(&mut self, bus: &mut Bus, wish: &Claim, is_interruptible: bool) -> bool {
        if !wish.kind.spins() {
            self.may_sleep(bus, wish.origin);
        }
        !is_interruptible || bus.faults.attempt(Activity::Wait, wish.origin).is_none()
    }

    pub fn acquire(&mut self, bus: &mut Bus, wish: Claim, waits: bool) -> Acquisition {
        self.locks.waiting[wish.caller] = None;
        if self.locks.is_available(&wish) {
            self.locks.take(wish);
            let excludes = !wish.is_shared && wish.count <= 1 && !self.is_on_stack(wish.address);
            self.task().has_excluded |= excludes;
            // A semaphore that admits both callers at once orders nothing.
            if self.turns.is_some() && wish.count <= 1 {
                self.races.acquire(wish.caller, wish.address, wish.is_shared);
            }
            return Acquisition::Taken;
        }
        if !waits {
            return Acquisition::Refused;
        }
        self.locks.waiting[wish.caller] = Some(wish);
        if !self.other_can_run() {
            self.report_endless_wait(bus, &wish);
        }
        Acquisition::Wait
    }

    /// The waiter's wish can never be met, since the other caller has returned or waits too.
    fn report_endless_wait(&self, bus: &mut Bus, wish: &Claim) {
        let (origin, holder) = (wish.origin, self.locks.holders(wish.address).next());
        let taken = holder.map(|it| format!(", taken at {}", it.origin)).unwrap_or_default();
        let (rule, message): (&Rule, _) = match (self.locks.waiting[wish.caller.other()], holder) {
            (Some(other), _)
                if holder.is_none_or(|it| it.caller != wish.caller || it.is_shared) =>
            {
                let other = other.origin;
                let waits = format!("one call waits at {origin} for a lock{taken}");
                (&conduct::DEADLOCK, format!("{waits}, while the other waits for it at {other}"))
            }
            (_, Some(_)) => {
                let message = "the call waits for a lock that it already holds";
                (&conduct::DRIVER_HANG, format!("{message} at {origin}"))
            }
            (_, None) => {
                (&conduct::DRIVER_HANG, format!("the call waits at {origin}, and nobody wakes it"))
            }
        };
        bus.stop_at(origin, rule, message);
    }

    pub fn release(&mut self, bus: &mut Bus, claim: &Claim) {
        if !self.locks.release(claim) {
            misuse(bus, claim.origin, "a lock that is not held is released");
        } else if self.turns.is_some() {
            self.races.release(claim.caller, claim.address, claim.is_shared);
        }
    }

    /// An operation that the processor makes indivisible. It may order other accesses too.
    pub fn atomic(&mut self, access: Access<Site>, acquires: bool, releases: bool) {
        let (caller, address) = (self.caller(), access.bytes.start);
        self.task().has_excluded |= access.writes && acquires;
        if self.turns.is_some() {
            if acquires {
                self.races.acquire(caller, address, false);
            }
            self.access(access);
            if releases {
                self.races.release(caller, address, false);
            }
        }
    }

    pub fn access(&mut self, access: Access<Site>) {
        let is_watched = self.turns.is_some() && self.race.is_none();
        if is_watched && self.task().ignores_races == 0 && !self.is_on_stack(access.bytes.start) {
            self.race = self.races.access(self.caller(), &access).map(|earlier| [earlier, access]);
        }
    }

    pub fn note_allocation(&mut self, bytes: &Range<usize>) {
        if self.turns.is_some() {
            self.races.forget(bytes);
        }
    }

    pub fn note_command(&mut self, bus: &mut Bus, origin: Origin, writes_table: bool) {
        self.microseconds += COMMAND_MICROSECONDS;
        self.turns.iter_mut().for_each(Turns::note_command);
        if writes_table && !self.task().has_excluded && bus.caller.purpose != Purpose::Housekeeping
        {
            let message = format!("WRITE_MGM runs without the table's lock at {origin}");
            bus.findings.push(Finding::new(&conduct::COMMAND_WITHOUT_LOCK, message).at(origin));
        }
    }

    /// Each look takes longer than the last, so that a loop which only watches the clock ends.
    pub fn look_at_clock(&mut self, bus: &Bus) -> u64 {
        self.looks_at_clock += 1;
        self.has_seen_clock = true;
        self.delay(1 << (self.looks_at_clock / 16).min(14));
        self.microseconds.wrapping_add(bus.microseconds_lost)
    }

    pub fn delay(&mut self, microseconds: u64) {
        self.microseconds = self.microseconds.wrapping_add(microseconds);
    }
}

/// The driver goes on after this, so that `--allow` lets a check look past it.
pub fn misuse(bus: &mut Bus, origin: Origin, what: impl Display) {
    let finding = Finding::new(&conduct::LOCK_MISUSE, format_args!("{what} at {origin}"));
    bus.findings.push(finding.at(origin));
}
