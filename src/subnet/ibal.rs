//! Just enough of Windows' access layer (IBAL) to count the references on a multicast handle, and
//! to close. It follows the open WinOFED 3.2. That WinOF 5.10 counts alike is a hypothesis.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mgm_hw_model::{Gid, Lid, Qpn};

use super::node::Awaited;
use super::query::{Asker, Query, QueryError};
use super::settings::Patience;
use super::{
    HostId, JoinHandle, JoinState, Method, Record, Request, Stack, Subnet, Task, Terms, What,
};
use crate::driver::{Call, Verb};
use crate::host::CallError;
use crate::report::Finding;
use crate::report::rules::subnet as rules;
use crate::text::Errno;

const LEAVE_PATIENCE: Patience = Patience { timeout: Duration::from_millis(500), resends: 0 };
const TIMEOUT_PER_DESCENDANT: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HandleId {
    group: Gid,
    qpn: Qpn,
    serial: u64,
}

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
}

impl Subnet<'_> {
    /// `ib_join_mcast`, as a full member that may create the group.
    pub fn ibal_join(&mut self, host: HostId, qpn: Qpn, group: Gid) {
        let node = &mut self.nodes[host];
        if node.ibal.closing.is_some() {
            return node.returned(Err(Errno::EBUSY.into()));
        }
        if node.ibal.live(qpn, group).is_some() {
            return node.returned(Err(Errno::EEXIST.into()));
        }
        node.ibal.serial += 1;
        let id = HandleId { group, qpn, serial: node.ibal.serial };
        let references = 1 + u32::from(node.settings.join_handle == JoinHandle::Returned);
        node.ibal.handles.insert(id, Handle { references, ..Handle::default() });
        node.begin(Awaited::IbalJoin(id));
        self.ibal_ask(host, id, Method::Join(Terms::CREATE), Stack::Windows.patience());
    }

    /// `ib_leave_mcast`, which succeeds at once.
    pub fn ibal_leave(&mut self, host: HostId, qpn: Qpn, group: Gid) {
        let live = self.nodes[host].ibal.live(qpn, group);
        self.nodes[host].returned(live.map(drop).ok_or(Errno::ENOENT.into()));
        if let Some(id) = live {
            self.ibal_destroy(host, id);
        }
    }

    /// `ib_close_al`, which destroys every handle and blocks until all are freed.
    pub fn ibal_close(&mut self, host: HostId) {
        let (since, node) = (self.now(), &mut self.nodes[host]);
        node.begin(Awaited::IbalClose);
        if node.ibal.closing.is_some() {
            return;
        }
        let handles: Vec<HandleId> = node.ibal.handles.keys().copied().collect();
        let qps: BTreeSet<Qpn> = handles.iter().map(|id| id.qpn).collect();
        let descendants = (["CA", "PD"].len() + qps.len() + handles.len()) as u32;
        let unit = node.settings.destroy_timeout;
        let budget = (unit + TIMEOUT_PER_DESCENDANT * descendants).min(10 * unit);
        // It waits for a fifth of its budget, then once more for ten times the timeout.
        let wait = budget / 5 + 10 * unit;
        node.ibal.closing = Some(Closing { since, deadline: since + wait });
        self.agenda.after(wait, Task::IbalTimeout(host));
        handles.into_iter().for_each(|id| self.ibal_destroy(host, id));
        self.ibal_finish_close(host);
    }

    pub(super) fn ibal_concluded(
        &mut self,
        host: HostId,
        id: HandleId,
        request: Request,
        result: Result<Record, QueryError>,
    ) {
        let Some(handle) = self.nodes[host].ibal.handles.get_mut(&id) else { return };
        handle.is_asking = false;
        match (request.method, result) {
            (Method::Leave, _) => {}
            (Method::Join(_), Ok(_)) if handle.is_destroyed => {
                self.ibal_ask(host, id, Method::Leave, LEAVE_PATIENCE);
            }
            (Method::Join(_), Ok(record)) => {
                let result = self.ibal_attach(host, id, record.mlid);
                self.nodes[host].conclude(Awaited::IbalJoin(id), result);
            }
            (Method::Join(_), Err(error)) => {
                self.nodes[host].conclude(Awaited::IbalJoin(id), Err(Errno::from(error).into()));
                return self.ibal_free(host, id);
            }
        }
        self.ibal_release(host, id);
    }

    /// Destroys by force what a close still waits for. The call succeeds all the same.
    pub(super) fn ibal_timeout(&mut self, host: HostId) {
        let (now, ibal) = (self.now(), &self.nodes[host].ibal);
        let Some(closing) = ibal.closing.filter(|closing| closing.deadline == now) else { return };
        let (name, seconds) = (&self.topology.hosts[host].name, (now - closing.since).as_secs());
        for id in ibal.handles.keys().copied().collect::<Vec<_>>() {
            let HandleId { group, qpn, .. } = id;
            let message = format_args!(
                "on {name}, ib_close_al blocked for {seconds} s, since the handle of QP {qpn} for \
                 {group} still had a reference (a hypothesis for WinOF 5.10)"
            );
            let finding = Finding::new(&rules::CLOSE_TIMED_OUT, message);
            self.findings.push(finding.with_gid(group).with_qpn(qpn));
            self.ibal_free(host, id);
        }
    }

    fn ibal_attach(&mut self, host: HostId, id: HandleId, lid: Lid) -> Result<(), CallError> {
        let HandleId { group, qpn, .. } = id;
        let result = self.consumer_call(host, Call { verb: Verb::Attach, qpn, group, lid });
        let handle = self.nodes[host].ibal.handles.entry(id).or_default();
        if result.is_ok() {
            handle.attached = Some(lid);
            self.nodes[host].ibal.joined.insert(id);
        } else {
            // A join that fails gives its caller no handle, so only the request holds it.
            (handle.is_destroyed, handle.references) = (true, 1);
            self.ibal_ask(host, id, Method::Leave, LEAVE_PATIENCE);
        }
        result
    }

    fn ibal_ask(&mut self, host: HostId, id: HandleId, method: Method, patience: Patience) {
        let handle = self.nodes[host].ibal.handles.entry(id).or_default();
        (handle.is_asking, handle.references) = (true, handle.references + 1);
        let request = Request { method, group: id.group, state: JoinState::FULL };
        self.touch(host, id.group);
        self.ask(Box::new(Query { host, asker: Asker::Ibal(id), request, patience }));
    }

    fn ibal_destroy(&mut self, host: HostId, id: HandleId) {
        self.nodes[host].ibal.joined.remove(&id);
        let handle = self.nodes[host].ibal.handles.entry(id).or_default();
        if std::mem::replace(&mut handle.is_destroyed, true) {
            return;
        }
        if !handle.is_asking {
            self.ibal_ask(host, id, Method::Leave, LEAVE_PATIENCE);
        }
        self.ibal_release(host, id);
    }

    fn ibal_release(&mut self, host: HostId, id: HandleId) {
        let handle = self.nodes[host].ibal.handles.entry(id).or_default();
        handle.references -= 1;
        let references = handle.references;
        self.tell(host, What::HandleReleased { group: id.group, qpn: id.qpn, references });
        if references == 0 {
            self.ibal_free(host, id);
        }
    }

    /// Only now is the QP detached.
    fn ibal_free(&mut self, host: HostId, id: HandleId) {
        let HandleId { group, qpn, .. } = id;
        if let Some(lid) = self.nodes[host].ibal.handles.remove(&id).and_then(|it| it.attached) {
            // The timeline shows a detach that fails, and IBAL has nobody to tell.
            let _ = self.consumer_call(host, Call { verb: Verb::Detach, qpn, group, lid });
        }
        self.ibal_finish_close(host);
    }

    fn ibal_finish_close(&mut self, host: HostId) {
        let (now, node) = (self.now(), &mut self.nodes[host]);
        if node.ibal.handles.is_empty()
            && let Some(closing) = node.ibal.closing.take()
        {
            node.conclude(Awaited::IbalClose, Ok(()));
            self.tell(host, What::Closed { after: now - closing.since });
        }
    }
}
