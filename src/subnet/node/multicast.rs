//! A host's multicast core, which makes one membership at the SA serve all its consumers.
//! The behaviour is that of Linux's `core/multicast.c`. It never attaches a QP.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};

use mgm_hw_model::Gid;

use super::machine::{Machine, Timer};
use crate::subnet::query::{Asker, Query, QueryError};
use crate::subnet::record::{JoinState, Method, Record, Refusal, Request, Terms};
use crate::subnet::timeline::{Consumer, What};
use crate::text::Errno;
use crate::text::wording::ipoib::LEAVE_GIVEN_UP;

/// One consumer's join. Within a group, they sort in the order in which they were asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MemberId {
    group: Gid,
    serial: u64,
}

#[derive(Clone, Copy)]
struct Member {
    consumer: Consumer,
    state: JoinState,
    terms: Terms,
}

#[derive(Default)]
struct Group {
    /// The SA's last answer, less the join states that were left or voided since.
    cached: Option<Record>,
    /// How many members hold each join state.
    counts: [u32; 4],
    /// The worker is queued, or waits for the SA. So there is one request at a time.
    is_busy: bool,
    has_error: bool,
    /// Whom the last join was sent for.
    asked_for: u64,
    leave_retries: u16,
    /// Join states that an error voided, which the SA may still hold. Linux forgets them.
    voided: JoinState,
}

impl Group {
    fn count(&mut self, state: JoinState, change: i32) {
        for (count, (_, bit)) in self.counts.iter_mut().zip(JoinState::NAMES) {
            *count = count.saturating_add_signed(if state.contains(bit) { change } else { 0 });
        }
    }

    fn held(&self) -> JoinState {
        let held = self.counts.iter().zip(JoinState::NAMES).filter(|(count, _)| **count > 0);
        held.fold(JoinState::NONE, |all, (_, (_, bit))| all | bit)
    }

    /// Takes join states out of the cache, and gives those that it had.
    fn uncache(&mut self, state: JoinState) -> JoinState {
        let Some(record) = &mut self.cached else { return JoinState::NONE };
        let had = record.state & state;
        record.state = record.state - state;
        had
    }
}

/// The result of a join, for the consumer that asked.
pub type Callback = (Consumer, Result<Record, Errno>);

/// What the worker does next.
enum Work {
    Complete(Consumer, Result<Record, Errno>),
    Ask(Method, JoinState),
    Rest,
}

#[derive(Default)]
pub struct Core {
    groups: BTreeMap<Gid, Group>,
    pending: BTreeMap<MemberId, Member>,
    active: BTreeMap<MemberId, Member>,
    serial: u64,
}

impl Core {
    /// The join states that its consumers believe they hold.
    pub fn held(&self, group: Gid) -> JoinState {
        self.groups.get(&group).map(Group::held).unwrap_or_default()
    }

    pub fn cached(&self, group: Gid) -> Option<Record> {
        self.groups.get(&group)?.cached
    }

    pub fn is_busy(&self, group: Gid) -> bool {
        self.groups.get(&group).is_some_and(|group| group.is_busy)
    }

    /// `ib_sa_join_multicast`. The result always comes later, to the consumer.
    pub fn join(
        &mut self,
        machine: &mut Machine<'_>,
        consumer: Consumer,
        group: Gid,
        (state, terms): (JoinState, Terms),
    ) -> MemberId {
        let leave_retries = machine.settings.leave_budget();
        self.serial += 1;
        let id = MemberId { group, serial: self.serial };
        self.pending.insert(id, Member { consumer, state, terms });
        self.groups.entry(group).or_insert_with(|| Group { leave_retries, ..Group::default() });
        self.wake_worker(machine, group);
        id
    }

    /// `ib_sa_free_multicast`. It does not wait for the SA, and has no result.
    pub fn leave(&mut self, machine: &mut Machine<'_>, id: MemberId) {
        self.pending.remove(&id);
        if let Some(member) = self.active.remove(&id)
            && let Some(group) = self.groups.get_mut(&id.group)
        {
            group.count(member.state, -1);
        }
        self.wake_worker(machine, id.group);
    }

    /// Takes every membership as lost.
    pub fn void_memberships(&mut self, machine: &mut Machine<'_>) {
        self.groups.values_mut().for_each(|group| group.has_error = true);
        for group in self.groups.keys().copied().collect::<Vec<_>>() {
            self.wake_worker(machine, group);
        }
    }

    /// Runs a group's worker up to its next callback. With none left, it asks the SA or rests.
    pub fn work(&mut self, machine: &mut Machine<'_>, group: Gid) -> Option<Callback> {
        match self.next_work(group, machine.settings.thorough_leave) {
            Work::Complete(consumer, result) => return Some((consumer, result)),
            Work::Ask(method, state) => ask(machine, Request { method, group, state }),
            Work::Rest => {}
        }
        None
    }

    /// Takes the end of a request. Unless that is sent again, the worker is to go on, and the
    /// result is `Continue` with the callback that comes first.
    pub fn concluded(
        &mut self,
        machine: &mut Machine<'_>,
        request: Request,
        result: Result<Record, QueryError>,
    ) -> ControlFlow<(), Option<Callback>> {
        let Some(group) = self.groups.get_mut(&request.group) else { return Break(()) };
        match (request.method, result) {
            (Method::Join(_), Ok(record)) => {
                (group.cached, group.voided) = (Some(record), JoinState::NONE);
            }
            (Method::Join(_), Err(error)) => {
                // If its owner has gone, nobody hears of it, and the next in line asks again.
                let id = MemberId { group: request.group, serial: group.asked_for };
                let owner = self.pending.remove(&id);
                return Continue(owner.map(|member| (member.consumer, Err(error.into()))));
            }
            (Method::Leave, Ok(_) | Err(QueryError::Refused(Refusal::NotJoined)))
                if machine.settings.thorough_leave =>
            {
                group.leave_retries = machine.settings.leave_budget();
            }
            (Method::Leave, Ok(_)) => {}
            (Method::Leave, Err(_)) if group.leave_retries > 0 => {
                group.leave_retries -= 1;
                ask(machine, request);
                return Break(());
            }
            (Method::Leave, Err(error)) => {
                if machine.settings.leave_retries.is_some() {
                    machine.log(LEAVE_GIVEN_UP.with([Errno::from(error).into()]));
                }
                machine.tell(What::LeaveAbandoned(request.group));
            }
        }
        Continue(None)
    }

    fn wake_worker(&mut self, machine: &mut Machine<'_>, mgid: Gid) {
        machine.mark_changed(mgid);
        if let Some(group) = self.groups.get_mut(&mgid)
            && !std::mem::replace(&mut group.is_busy, true)
        {
            machine.soon(Timer::CoreWorker(mgid));
        }
    }

    /// An error comes first, then joins in their order, then a leave of what nobody holds.
    fn next_work(&mut self, mgid: Gid, is_thorough: bool) -> Work {
        const ALL: JoinState = JoinState::from_bits(0xf);
        let Some(group) = self.groups.get_mut(&mgid) else { return Work::Rest };
        if group.has_error {
            if let Some((id, member)) = first_of(&self.active, mgid) {
                self.active.remove(&id);
                group.count(member.state, -1);
                return Work::Complete(member.consumer, Err(Errno::ENETRESET));
            }
            let voided = group.uncache(ALL);
            group.voided = if is_thorough { group.voided | voided } else { JoinState::NONE };
            group.has_error = false;
        }
        if let Some((id, member)) = first_of(&self.pending, mgid) {
            let Some(record) = group.cached.filter(|it| it.state.contains(member.state)) else {
                group.asked_for = id.serial;
                return Work::Ask(Method::Join(member.terms), member.state);
            };
            self.pending.remove(&id);
            if !satisfies(record, member.terms) {
                return Work::Complete(member.consumer, Err(Errno::EINVAL));
            }
            group.count(member.state, 1);
            self.active.insert(id, member);
            return Work::Complete(member.consumer, Ok(record));
        }
        // The cache forgets before the SA has agreed, so a leave that fails leaves no trace.
        let unheld = group.uncache(ALL - group.held());
        if !unheld.is_empty() {
            return Work::Ask(Method::Leave, unheld);
        }
        // One at a time, since the SA refuses a whole leave if it lacks any of its join states.
        if let Some(&(_, bit)) = JoinState::NAMES.iter().find(|it| group.voided.contains(it.1)) {
            group.voided = group.voided - bit;
            return Work::Ask(Method::Leave, bit);
        }
        group.is_busy = false;
        if group.held().is_empty() {
            self.groups.remove(&mgid);
        }
        Work::Rest
    }
}

fn first_of(members: &BTreeMap<MemberId, Member>, group: Gid) -> Option<(MemberId, Member)> {
    let (&id, &member) = members.range(MemberId { group, serial: 0 }..).next()?;
    (id.group == group).then_some((id, member))
}

fn satisfies(record: Record, terms: Terms) -> bool {
    terms.pkey == record.pkey
        && terms.qkey.is_none_or(|qkey| qkey == record.qkey)
        && terms.mlid.is_none_or(|mlid| mlid == record.mlid)
        && terms.mtu.is_none_or(|mtu| mtu == record.mtu)
}

fn ask(machine: &mut Machine<'_>, request: Request) {
    let timeouts = machine.settings.stack.timeouts();
    machine.ask(Box::new(Query { asker: Asker::Core, request, timeouts }));
}
