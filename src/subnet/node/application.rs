//! An application that joins a group and then attaches its QP, as users of RDMA CM do.

use std::collections::BTreeMap;
use std::time::Duration;

use mgm_hw_model::{Gid, Lid, Qpn};

use super::machine::{Awaited, Machine, Timer};
use super::multicast::{Core, MemberId};
use crate::driver::{Request, Verb};
use crate::host::CallError;
use crate::subnet::record::{JoinState, Record, Terms};
use crate::subnet::timeline::Consumer;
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

    pub fn join(&mut self, machine: &mut Machine<'_>, core: &mut Core, join: Join) {
        let key = (join.group, join.qpn);
        if self.0.contains_key(&key) {
            return machine.returned(Err(Errno::EEXIST.into()));
        }
        self.0.insert(key, Membership { join, member: None, attached: None });
        machine.begin(Awaited::Join(join.group, join.qpn));
        self.ask(machine, core, join.qpn, join.group);
    }

    /// Detaches the QP, and leaves even if that fails.
    pub fn leave(&mut self, machine: &mut Machine<'_>, core: &mut Core, qpn: Qpn, group: Gid) {
        let result = self.release(machine, core, qpn, group);
        self.0.remove(&(group, qpn));
        machine.returned(result);
    }

    pub fn ask(&mut self, machine: &mut Machine<'_>, core: &mut Core, qpn: Qpn, group: Gid) {
        let idle = self.membership(qpn, group).filter(|it| it.member.is_none());
        let Some(&mut Membership { join, .. }) = idle else { return };
        let id = core.join(machine, Consumer::Application(qpn), group, (join.state, join.terms));
        if let Some(membership) = self.membership(qpn, group) {
            membership.member = Some(id);
        }
    }

    pub fn completed(
        &mut self,
        machine: &mut Machine<'_>,
        core: &mut Core,
        qpn: Qpn,
        group: Gid,
        result: Result<Record, Errno>,
    ) {
        let Some(&mut Membership { join, .. }) = self.membership(qpn, group) else { return };
        let was_voided = result == Err(Errno::ENETRESET);
        let result = match result {
            Ok(record) if join.state.receives() => self.attach(machine, join, record.mlid),
            other => other.map(drop).map_err(CallError::from),
        };
        machine.conclude(Awaited::Join(group, qpn), result);
        // An application that ignores the loss of its membership keeps its QP attached.
        if result.is_ok() || (was_voided && !join.rejoins) {
            return;
        }
        // The timeline shows a detach that fails, and the application can do nothing about it.
        let _ = self.release(machine, core, qpn, group);
        if join.rejoins {
            let delay = if was_voided { Duration::ZERO } else { RETRY_DELAY };
            machine.after(delay, Timer::Rejoin(qpn, group));
        } else {
            self.0.remove(&(group, qpn));
        }
    }

    fn attach(&mut self, machine: &mut Machine<'_>, join: Join, lid: Lid) -> Result<(), CallError> {
        let Join { qpn, group, .. } = join;
        machine.consumer_call(Request::with_lid(Verb::Attach, qpn, group, lid))?;
        if let Some(membership) = self.membership(qpn, group) {
            membership.attached = Some(lid);
        }
        Ok(())
    }

    fn release(
        &mut self,
        machine: &mut Machine<'_>,
        core: &mut Core,
        qpn: Qpn,
        group: Gid,
    ) -> Result<(), CallError> {
        let membership = self.membership(qpn, group).ok_or(Errno::ENOENT)?;
        let (member, attached) = (membership.member.take(), membership.attached.take());
        let detach = attached.map(|lid| Request::with_lid(Verb::Detach, qpn, group, lid));
        let result = detach.map_or(Ok(()), |call| machine.consumer_call(call));
        if let Some(member) = member {
            core.leave(machine, member);
        }
        result
    }

    fn membership(&mut self, qpn: Qpn, group: Gid) -> Option<&mut Membership> {
        self.0.get_mut(&(group, qpn))
    }
}
