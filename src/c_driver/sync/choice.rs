//! Which task runs next. A change of `running` here is carried out by `switching.rs`.

use super::state::State;
use super::task::{TASKS, Task, TaskId, Wait};
use super::turns::Decision;
use crate::driver::{Actor, Bus};
use crate::report::Origin;
use crate::report::rules::conduct;

/// How many of the pending jobs a schedule can choose from at one point.
const MAX_JOBS_OFFERED: usize = 3;
/// So many jobs in a row are run for callers that wait, before it is clear that none will wake them.
const MAX_JOBS_IN_VAIN: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Candidate {
    Task(TaskId),
    /// By its position among the pending ones.
    Job(usize),
}

impl State {
    /// Lets the schedule preempt the running task.
    pub fn reach_point(&mut self, bus: &mut Bus, origin: Origin) {
        // The other caller comes first, so a driver without jobs has one number for each point.
        let other = if self.running == TaskId::FIRST { TaskId::SECOND } else { TaskId::FIRST };
        let (mut others, mut count) = ([None; TASKS + MAX_JOBS_OFFERED], 1);
        others[0] = self.can_run(other).then_some(Candidate::Task(other));
        if self.has_jobs {
            let now = self.now(bus);
            let tasks = TaskId::all().filter(|&it| it != other && it != self.running);
            let jobs = self.startable(now).filter(|&at| self.pending[at].could_start(now));
            let jobs = jobs.take(MAX_JOBS_OFFERED).map(Candidate::Job);
            for candidate in tasks.filter(|&it| self.can_run(it)).map(Candidate::Task).chain(jobs) {
                others[count] = Some(candidate);
                count += 1;
            }
        }
        let Some(turns) = &mut self.turns else { return };
        match turns.reach_point(&others[..count]) {
            Decision::SwitchTo(candidate) => self.turn_to(bus, candidate, origin),
            Decision::Stuck => {
                let who = if self.has_jobs { "all tasks" } else { "both calls" };
                let message = format_args!("{who} poll without end, one of them at {origin}");
                bus.stop_at(origin, &conduct::DEADLOCK, message);
            }
            Decision::GoOn if turns.polls_without_end() && self.have_calls_returned() => {
                report_lasting_job(bus, origin);
            }
            Decision::GoOn => {}
        }
    }

    /// Makes the running task wait, unless what it waits for is there already.
    pub(super) fn wait(&mut self, bus: &mut Bus, wait: Wait, origin: Origin) {
        self.task().wait = Some((wait, origin));
        match self.can_run(self.running) {
            true => self.task().wait = None,
            false => self.run_another(bus, origin),
        }
    }

    /// Lets the jobs run that have started or are released, before the running caller goes on.
    pub(super) fn give_way_to_jobs(&mut self, bus: &mut Bus, origin: Origin) {
        if let Some(candidate) = self.next_job(bus).filter(|_| self.running.caller().is_some()) {
            self.turn_to(bus, candidate, origin);
        }
    }

    /// The running task waits or has ended.
    pub(super) fn run_another(&mut self, bus: &mut Bus, origin: Origin) {
        let caller = || TaskId::CALLERS.into_iter().find(|&it| self.can_run(it));
        let ready = self.next_job(bus).or_else(|| caller().map(Candidate::Task));
        match ready.or_else(|| self.pass_time(bus)) {
            Some(candidate) => self.turn_to(bus, candidate, origin),
            None => self.report_standstill(bus),
        }
    }

    fn next_job(&self, bus: &Bus) -> Option<Candidate> {
        let started = TaskId::FOR_JOBS.into_iter().find(|&it| self.can_run(it));
        let released = || self.startable(self.now(bus)).find(|&at| self.pending[at].is_released);
        started.map(Candidate::Task).or_else(|| released().map(Candidate::Job))
    }

    /// Every task waits, so the clock goes on to the first job or timeout.
    fn pass_time(&mut self, bus: &Bus) -> Option<Candidate> {
        self.jobs_in_vain += 1;
        let jobs = self.startable(self.now(bus)).filter(|_| self.jobs_in_vain <= MAX_JOBS_IN_VAIN);
        let jobs = jobs.map(|at| (self.pending[at].due, Candidate::Job(at)));
        let timeouts = TaskId::all().filter_map(|id| match self.tasks[id].wait? {
            (Wait::Wakeup { deadline }, _) => Some((deadline?, Candidate::Task(id))),
            _ => None,
        });
        let (time, candidate) = jobs.chain(timeouts).min_by_key(|it| it.0)?;
        self.delay(time.saturating_sub(self.now(bus)));
        Some(candidate)
    }

    fn can_run(&self, id: TaskId) -> bool {
        let task = &self.tasks[id];
        task.is_alive
            && task.wait.is_none_or(|(wait, _)| match wait {
                Wait::Lock => self.locks.waiting[id].is_none_or(|it| self.locks.is_available(&it)),
                Wait::Wakeup { .. } => task.listener.is_none(),
                Wait::Jobs(jobs) => !self
                    .pending
                    .iter()
                    .chain(self.started())
                    .any(|it| it.is_flushed && jobs.has(it)),
                Wait::OtherTasks => {
                    TaskId::all().all(|other| other == id || !self.tasks[other].is_alive)
                        && !self.pending.iter().any(|job| job.is_released)
                }
            })
    }

    /// They are used in turn, since a job would seem to come after the last one of its task.
    fn free_task(&self) -> Option<TaskId> {
        let in_turn = TaskId::FOR_JOBS.into_iter().cycle().skip(self.jobs_started % TASKS);
        in_turn.take(TASKS).find(|&id| id != self.running && !self.tasks[id].is_alive)
    }

    /// The positions of the pending jobs that no other job holds up.
    fn startable(&self, now: u64) -> impl Iterator<Item = usize> {
        let count = if self.free_task().is_some() { self.pending.len() } else { 0 };
        (0..count).filter(move |&at| {
            let job = &self.pending[at];
            let earlier = self.pending[..if job.is_ordered { at } else { 0 }].iter();
            let earlier = earlier.filter(|it| it.due <= job.due.max(now));
            !self.started().chain(earlier).any(|other| other.holds_up(job))
        })
    }

    fn turn_to(&mut self, bus: &mut Bus, candidate: Candidate, origin: Origin) {
        let next = match candidate {
            Candidate::Task(id) => id,
            Candidate::Job(position) => self.start_job(bus, position),
        };
        let Task { is_alive, wait, .. } = *self.task();
        if next != self.running && is_alive && !matches!(wait, Some((Wait::OtherTasks, _))) {
            self.end_turn(bus, Some(origin));
        }
        if next.caller().is_some() {
            self.jobs_in_vain = 0;
        }
        self.running = next;
        self.task().wait = None;
    }

    fn start_job(&mut self, bus: &Bus, position: usize) -> TaskId {
        let id = self.free_task().expect("no job can start without one");
        let job = self.pending.remove(position);
        self.delay(job.due.saturating_sub(self.now(bus)));
        self.jobs_started += 1;
        self.tasks[id] = Task::starting(Some(job));
        self.races.acquire(id, job.address, false);
        if job.is_ordered {
            self.races.acquire(id, job.queue, false);
        }
        id
    }

    fn report_standstill(&self, bus: &mut Bus) {
        let in_order =
            [self.running].into_iter().chain(TaskId::all().filter(|&it| it != self.running));
        let mut waiting = in_order.filter_map(|id| match self.tasks[id].wait? {
            (Wait::OtherTasks, _) => None,
            (wait, origin) => Some((id, wait, origin)),
        });
        let Some((id, wait, origin)) = waiting.next() else { return };
        let actor = self.tasks[id].actor(id);
        let wish = self.locks.waiting[id].filter(|_| matches!(wait, Wait::Lock));
        let holder = wish.and_then(|wish| self.locks.holders(wish.address).next());
        let is_own = holder.is_some_and(|it| it.task == id);
        let lacks_task = !self.pending.is_empty() && self.free_task().is_none();
        let (rule, message) = match waiting.next() {
            _ if lacks_task => {
                let most = TaskId::FOR_JOBS.len();
                (
                    &conduct::UNMODELLED,
                    format!(
                        "the shim cannot model {most} work items that wait at once, as at {origin}"
                    ),
                )
            }
            Some((other, _, place)) if !is_own || holder.is_some_and(|it| it.is_shared) => {
                let what = match (wait, holder) {
                    (Wait::Lock, Some(holder)) => format!("a lock, taken at {}", holder.origin),
                    (Wait::Lock, None) => "a lock".to_owned(),
                    (Wait::Jobs(_), _) => "work or a timer to end".to_owned(),
                    _ => "a wake-up".to_owned(),
                };
                let [one, other] = Actor::names([actor, self.tasks[other].actor(other)]);
                let waits = format!("{one} waits at {origin} for {what}");
                (&conduct::DEADLOCK, format!("{waits}, while {other} waits for it at {place}"))
            }
            _ if is_own => {
                let waits = format!("{} waits for a lock that it already holds", actor.name());
                (&conduct::DRIVER_HANG, format!("{waits} at {origin}"))
            }
            _ if self.have_calls_returned() && !matches!(wait, Wait::Jobs(_)) => {
                return report_lasting_job(bus, origin);
            }
            _ => {
                let waits = format!("{} waits at {origin}", actor.name());
                (&conduct::DRIVER_HANG, format!("{waits}, and nobody wakes it"))
            }
        };
        bus.stop_at(origin, rule, message);
    }
}

/// Between calls no task runs, so a job cannot wait for the next one.
fn report_lasting_job(bus: &mut Bus, origin: Origin) {
    let message =
        format_args!("the shim cannot model work that waits for a later call, as at {origin}");
    bus.stop_at(origin, &conduct::UNMODELLED, message);
}
