//! A thread of the kernel: one of the two callers, or one that runs a job.

use std::ops::{Index, IndexMut};

use super::jobs::{Job, Selection};
use crate::driver::{Actor, CallerId};
use crate::report::Origin;

/// `SHIM_TASKS`.
pub const TASKS: usize = 6;
/// The first three of `enum shim_section`, in words.
const SECTIONS: [&str; 3] = ["preemption", "softirqs", "interrupts"];
const SOFTIRQS_OFF: usize = 1;
const INTERRUPTS_OFF: usize = 2;
const IN_SOFTIRQ: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TaskId(u8);

impl TaskId {
    pub const FIRST: Self = Self(0);
    pub const SECOND: Self = Self(1);
    pub const CALLERS: [Self; 2] = [Self::FIRST, Self::SECOND];
    pub const FOR_JOBS: [Self; TASKS - 2] = [Self(2), Self(3), Self(4), Self(5)];

    pub fn all() -> impl Iterator<Item = Self> {
        (0..TASKS as u8).map(Self)
    }

    pub fn number(self) -> usize {
        self.0.into()
    }

    pub fn caller(self) -> Option<CallerId> {
        CallerId::BOTH.get(self.number()).copied()
    }
}

impl<T> Index<TaskId> for [T; TASKS] {
    type Output = T;

    fn index(&self, task: TaskId) -> &T {
        &self[task.number()]
    }
}

impl<T> IndexMut<TaskId> for [T; TASKS] {
    fn index_mut(&mut self, task: TaskId) -> &mut T {
        &mut self[task.number()]
    }
}

/// What a task waits for.
#[derive(Clone, Copy, Debug)]
pub enum Wait {
    Lock,
    Wakeup {
        deadline: Option<u64>,
    },
    /// The end of those of these jobs that are being flushed.
    Jobs(Selection),
    /// The first caller has returned, and is the host's way back once nothing else runs.
    OtherTasks,
}

#[derive(Clone, Copy, Debug)]
pub struct Listener {
    pub queue: usize,
    pub is_interruptible: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Task {
    pub is_alive: bool,
    /// Whether it has yet to be given a stack.
    pub is_new: bool,
    /// It stays when the task ends, for a finding to describe.
    pub job: Option<Job>,
    pub wait: Option<(Wait, Origin)>,
    /// A wake-up clears it.
    pub listener: Option<Listener>,
    pub depths: [i32; IN_SOFTIRQ + 1],
    /// Its variables lie below this address.
    pub frame: usize,
    /// Whether it has done anything in this call that could keep the other caller out.
    pub has_excluded: bool,
    pub ignores_races: i32,
}

impl Task {
    pub fn starting(job: Option<Job>) -> Self {
        Self { is_alive: true, is_new: true, job, ..Self::default() }
    }

    pub fn actor(&self, id: TaskId) -> Actor {
        match id.caller() {
            Some(caller) => Actor::Caller(caller),
            None if self.job.is_some_and(|job| job.is_timer) => Actor::Timer,
            None => Actor::Work,
        }
    }

    /// What it has turned off.
    #[inline(always)]
    pub fn section(&self) -> Option<&'static str> {
        self.depths[..SECTIONS.len()].iter().rposition(|&depth| depth > 0).map(|at| SECTIONS[at])
    }

    pub fn is_in_softirq(&self) -> bool {
        self.depths[IN_SOFTIRQ] > 0
    }

    /// Whether a timer could interrupt it on its own processor.
    pub fn admits_softirqs(&self) -> bool {
        self.depths[SOFTIRQS_OFF] == 0 && self.depths[INTERRUPTS_OFF] == 0
    }

    /// Whether the address is one of its variables. It must be the running task.
    pub fn has_on_stack(&self, address: usize) -> bool {
        // AddressSanitizer keeps `deepest` far from the stack, so the depth needs a bound too.
        let deepest = 0u8;
        self.could_have_on_stack(address) && address >= std::ptr::from_ref(&deepest) as usize
    }

    /// As [`Task::has_on_stack`], for functions that have returned too.
    pub fn could_have_on_stack(&self, address: usize) -> bool {
        const MAX_DEPTH: usize = 64 << 10;
        (self.frame.saturating_sub(MAX_DEPTH)..self.frame).contains(&address)
    }
}
