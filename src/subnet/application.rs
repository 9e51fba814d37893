//! An application that joins a group and then attaches its QP, as users of RDMA CM do.

use std::collections::BTreeMap;
use std::time::Duration;

use mgm_hw_model::{Gid, Lid, Qpn};

use super::multicast::{Consumer, MemberId};
use super::node::Awaited;
use super::{HostId, JoinState, Record, Subnet, Task, Terms};
use crate::driver::{Call, Verb};
use crate::host::CallError;
use crate::text::Errno;

const RETRY_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Join {
    pub qpn: Qpn,
    pub group: Gid,
    pub state: JoinState,
    pub terms: Terms,
    /// Whether the application joins again after any error, until it is told to leave.
    pub rejoins: bool,
}

struct Membership {
    join: Join,
    member: Option<MemberId>,
    /// The MLID that the QP was attached with.
    attached: Option<Lid>,
}

#[derive(Default)]
pub struct Applications(BTreeMap<(Gid, Qpn), Membership>);

impl Applications {
    /// The QPs that they believe are attached to a group.
    pub fn attached(&self, group: Gid) -> impl Iterator<Item = Qpn> {
        self.of_group(group).filter_map(|it| it.attached.map(|_| it.join.qpn))
    }

    pub fn count(&self, group: Gid) -> usize {
        self.of_group(group).count()
    }

    fn of_group(&self, group: Gid) -> impl Iterator<Item = &Membership> {
        self.0.range((group, Qpn::new(0))..=(group, Qpn::MULTICAST)).map(|(_, it)| it)
    }
}

impl Subnet<'_> {
    pub fn join(&mut self, host: HostId, join: Join) {
        let (node, key) = (&mut self.nodes[host], (join.group, join.qpn));
        if node.applications.0.contains_key(&key) {
            return node.returned(Err(Errno::EEXIST.into()));
        }
        node.applications.0.insert(key, Membership { join, member: None, attached: None });
        node.begin(Awaited::Join(join.group, join.qpn));
        self.application_ask(host, join.qpn, join.group);
    }

    /// Detaches the QP, and leaves even if that fails.
    pub fn leave(&mut self, host: HostId, qpn: Qpn, group: Gid) {
        let result = self.application_release(host, qpn, group);
        self.nodes[host].applications.0.remove(&(group, qpn));
        self.nodes[host].returned(result);
    }

    pub(super) fn application_ask(&mut self, host: HostId, qpn: Qpn, group: Gid) {
        let idle = self.membership(host, qpn, group).filter(|it| it.member.is_none());
        let Some(&mut Membership { join, .. }) = idle else { return };
        let id = self.core_join(host, Consumer::Application(qpn), group, (join.state, join.terms));
        if let Some(membership) = self.membership(host, qpn, group) {
            membership.member = Some(id);
        }
    }

    pub(super) fn application_completed(
        &mut self,
        host: HostId,
        qpn: Qpn,
        group: Gid,
        result: Result<Record, Errno>,
    ) {
        let Some(&mut Membership { join, .. }) = self.membership(host, qpn, group) else { return };
        let was_voided = result == Err(Errno::ENETRESET);
        let result = match result {
            Ok(record) if join.state.receives() => self.application_attach(host, join, record.mlid),
            other => other.map(drop).map_err(CallError::from),
        };
        self.nodes[host].conclude(Awaited::Join(group, qpn), result);
        // An application that ignores the loss of its membership keeps its QP attached.
        if result.is_ok() || (was_voided && !join.rejoins) {
            return;
        }
        // The timeline shows a detach that fails, and the application can do nothing about it.
        let _ = self.application_release(host, qpn, group);
        if join.rejoins {
            let delay = if was_voided { Duration::ZERO } else { RETRY_DELAY };
            self.agenda.after(delay, Task::Rejoin(host, qpn, group));
        } else {
            self.nodes[host].applications.0.remove(&(group, qpn));
        }
    }

    fn application_attach(&mut self, host: HostId, join: Join, lid: Lid) -> Result<(), CallError> {
        let Join { qpn, group, .. } = join;
        self.consumer_call(host, Call { verb: Verb::Attach, qpn, group, lid })?;
        if let Some(membership) = self.membership(host, qpn, group) {
            membership.attached = Some(lid);
        }
        Ok(())
    }

    fn application_release(&mut self, host: HostId, qpn: Qpn, group: Gid) -> Result<(), CallError> {
        let membership = self.membership(host, qpn, group).ok_or(Errno::ENOENT)?;
        let (member, attached) = (membership.member.take(), membership.attached.take());
        let detach = attached.map(|lid| Call { verb: Verb::Detach, qpn, group, lid });
        let result = detach.map_or(Ok(()), |call| self.consumer_call(host, call));
        if let Some(member) = member {
            self.core_leave(host, member);
        }
        result
    }

    fn membership(&mut self, host: HostId, qpn: Qpn, group: Gid) -> Option<&mut Membership> {
        self.nodes[host].applications.0.get_mut(&(group, qpn))
    }
}
