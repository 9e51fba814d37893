//! Just enough of Windows' access layer (IBAL) to count the references on a multicast handle, and
//! to close. It follows the open WinOFED 3.2. That WinOF 5.10 counts alike is a hypothesis.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mgm_hw_model::{Gid, Lid, Qpn};

use super::machine::{Awaited, Machine, Output, Timer};
use crate::driver::{self, Verb};
use crate::host::CallError;
use crate::report::Finding;
use crate::report::rules::subnet as rules;
use crate::subnet::query::{Asker, HandleId, Query, QueryError};
use crate::subnet::record::{JoinState, Method, Record, Request, Terms};
use crate::subnet::settings::{JoinHandle, Stack, Timeouts};
use crate::subnet::timeline::What;
use crate::text::Errno;

const LEAVE_TIMEOUTS: Timeouts = Timeouts { timeout: Duration::from_millis(500), resends: 0 };
const TIMEOUT_PER_DESCENDANT: Duration = Duration::from_millis(10);

impl HandleId {
    fn first_of(group: Gid) -> Self {
        Self { group, qpn: Qpn::new(0), serial: 0 }
    }
}

#[derive(Default)]
struct Handle {
    /// One for the object until it is destroyed, one for a request in flight, and one if the
    /// caller had it returned.
    references: u32,
    is_destroyed: bool,
    is_asking: bool,
    /// The MLID that the QP was attached with.
    attached: Option<Lid>,
}

#[derive(Clone, Copy)]
struct Closing {
    since: Duration,
    deadline: Duration,
}

#[derive(Default)]
pub struct Ibal {
    /// Each pins its QP, which pins the PD, the CA and the AL instance.
    handles: BTreeMap<HandleId, Handle>,
    /// Those that are attached, and not yet destroyed.
    joined: BTreeSet<HandleId>,
    serial: u64,
    closing: Option<Closing>,
}

impl Ibal {
    /// The QPs that the caller believes are joined and attached to a group.
    pub fn attached(&self, group: Gid) -> impl Iterator<Item = Qpn> {
        let from = self.joined.range(HandleId::first_of(group)..);
        from.take_while(move |id| id.group == group).map(|id| id.qpn)
    }

    pub fn is_busy(&self, group: Gid) -> bool {
        self.of_group(group).any(|(_, handle)| handle.is_asking)
    }

    pub fn handle_count(&self, group: Gid) -> usize {
        self.of_group(group).count()
    }

    fn of_group(&self, group: Gid) -> impl Iterator<Item = (&HandleId, &Handle)> {
        let from = self.handles.range(HandleId::first_of(group)..);
        from.take_while(move |(id, _)| id.group == group)
    }

    /// A QP's handle that is not yet destroyed, which can only be its newest.
    fn live(&self, qpn: Qpn, group: Gid) -> Option<HandleId> {
        let [first, last] = [0, u64::MAX].map(|serial| HandleId { group, qpn, serial });
        let (&id, handle) = self.handles.range(first..=last).next_back()?;
        (!handle.is_destroyed).then_some(id)
    }

    /// `ib_join_mcast`, as a full member that may create the group.
    pub fn join(&mut self, machine: &mut Machine<'_>, qpn: Qpn, group: Gid) {
        if self.closing.is_some() {
            return machine.returned(Err(Errno::EBUSY.into()));
        }
        if self.live(qpn, group).is_some() {
            return machine.returned(Err(Errno::EEXIST.into()));
        }
        self.serial += 1;
        let id = HandleId { group, qpn, serial: self.serial };
        let references = 1 + u32::from(machine.settings.join_handle == JoinHandle::Returned);
        self.handles.insert(id, Handle { references, ..Handle::default() });
        machine.begin(Awaited::IbalJoin(id));
        self.ask(machine, id, Method::Join(Terms::CREATE), Stack::Windows.timeouts());
    }

    /// `ib_leave_mcast`, which succeeds at once.
    pub fn leave(&mut self, machine: &mut Machine<'_>, qpn: Qpn, group: Gid) {
        let live = self.live(qpn, group);
        machine.returned(live.map(drop).ok_or(Errno::ENOENT.into()));
        if let Some(id) = live {
            self.destroy(machine, id);
        }
    }

    /// `ib_close_al`, which destroys every handle and blocks until all are freed.
    pub fn close(&mut self, machine: &mut Machine<'_>) {
        let since = machine.now;
        machine.begin(Awaited::IbalClose);
        if self.closing.is_some() {
            return;
        }
        let handles: Vec<HandleId> = self.handles.keys().copied().collect();
        let qps: BTreeSet<Qpn> = handles.iter().map(|id| id.qpn).collect();
        let descendants = (["CA", "PD"].len() + qps.len() + handles.len()) as u32;
        let unit = machine.settings.destroy_timeout;
        let budget = (unit + TIMEOUT_PER_DESCENDANT * descendants).min(10 * unit);
        // It waits for a fifth of its budget, then once more for ten times the timeout.
        let wait = budget / 5 + 10 * unit;
        self.closing = Some(Closing { since, deadline: since + wait });
        machine.after(wait, Timer::IbalTimeout);
        handles.into_iter().for_each(|id| self.destroy(machine, id));
        self.finish_close(machine);
    }

    pub fn concluded(
        &mut self,
        machine: &mut Machine<'_>,
        id: HandleId,
        request: Request,
        result: Result<Record, QueryError>,
    ) {
        let Some(handle) = self.handles.get_mut(&id) else { return };
        handle.is_asking = false;
        match (request.method, result) {
            (Method::Leave, _) => {}
            (Method::Join(_), Ok(_)) if handle.is_destroyed => {
                self.ask(machine, id, Method::Leave, LEAVE_TIMEOUTS);
            }
            (Method::Join(_), Ok(record)) => {
                let result = self.attach(machine, id, record.mlid);
                machine.conclude(Awaited::IbalJoin(id), result);
            }
            (Method::Join(_), Err(error)) => {
                machine.conclude(Awaited::IbalJoin(id), Err(Errno::from(error).into()));
                return self.free(machine, id);
            }
        }
        self.release(machine, id);
    }

    /// Destroys by force what a close still waits for. The call succeeds all the same.
    pub fn timeout(&mut self, machine: &mut Machine<'_>) {
        let now = machine.now;
        let Some(closing) = self.closing.filter(|closing| closing.deadline == now) else { return };
        let (name, seconds) = (machine.name.clone(), (now - closing.since).as_secs());
        for id in self.handles.keys().copied().collect::<Vec<_>>() {
            let HandleId { group, qpn, .. } = id;
            let message = format_args!(
                "on {name}, ib_close_al blocked for {seconds} s, since the handle of QP {qpn} for \
                 {group} still had a reference (a hypothesis for WinOF 5.10)"
            );
            let finding = Finding::new(&rules::CLOSE_TIMED_OUT, message);
            machine.outbox.push(Output::Found(Box::new(finding.with_gid(group).with_qpn(qpn))));
            self.free(machine, id);
        }
    }

    fn attach(
        &mut self,
        machine: &mut Machine<'_>,
        id: HandleId,
        lid: Lid,
    ) -> Result<(), CallError> {
        let HandleId { group, qpn, .. } = id;
        let result =
            machine.consumer_call(driver::Request::with_lid(Verb::Attach, qpn, group, lid));
        let handle = self.handles.entry(id).or_default();
        if result.is_ok() {
            handle.attached = Some(lid);
            self.joined.insert(id);
        } else {
            // A join that fails gives its caller no handle, so only the request holds it.
            (handle.is_destroyed, handle.references) = (true, 1);
            self.ask(machine, id, Method::Leave, LEAVE_TIMEOUTS);
        }
        result
    }

    fn ask(&mut self, machine: &mut Machine<'_>, id: HandleId, method: Method, timeouts: Timeouts) {
        let handle = self.handles.entry(id).or_default();
        (handle.is_asking, handle.references) = (true, handle.references + 1);
        let request = Request { method, group: id.group, state: JoinState::FULL };
        machine.mark_changed(id.group);
        machine.ask(Box::new(Query { asker: Asker::Ibal(id), request, timeouts }));
    }

    fn destroy(&mut self, machine: &mut Machine<'_>, id: HandleId) {
        self.joined.remove(&id);
        let handle = self.handles.entry(id).or_default();
        if std::mem::replace(&mut handle.is_destroyed, true) {
            return;
        }
        if !handle.is_asking {
            self.ask(machine, id, Method::Leave, LEAVE_TIMEOUTS);
        }
        self.release(machine, id);
    }

    fn release(&mut self, machine: &mut Machine<'_>, id: HandleId) {
        let handle = self.handles.entry(id).or_default();
        handle.references -= 1;
        let references = handle.references;
        machine.tell(What::HandleReleased { group: id.group, qpn: id.qpn, references });
        if references == 0 {
            self.free(machine, id);
        }
    }

    /// Only now is the QP detached.
    fn free(&mut self, machine: &mut Machine<'_>, id: HandleId) {
        let HandleId { group, qpn, .. } = id;
        if let Some(lid) = self.handles.remove(&id).and_then(|it| it.attached) {
            // The timeline shows a detach that fails, and IBAL has nobody to tell.
            let _ = machine.consumer_call(driver::Request::with_lid(Verb::Detach, qpn, group, lid));
        }
        self.finish_close(machine);
    }

    fn finish_close(&mut self, machine: &mut Machine<'_>) {
        let now = machine.now;
        if self.handles.is_empty()
            && let Some(closing) = self.closing.take()
        {
            machine.conclude(Awaited::IbalClose, Ok(()));
            machine.tell(What::Closed { after: now - closing.since });
        }
    }
}
