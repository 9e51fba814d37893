//! The three views of a membership, and the rules that compare them once nothing is under way.

use std::fmt;

use mgm_hw_model::{Gid, Qpn};

use super::{HostId, JoinState, Subnet};
use crate::report::rules::subnet as rules;
use crate::report::{Finding, Rule};
use crate::text::Listed;

/// What the rules remember of one host and one group.
#[derive(Default)]
pub struct Watch {
    has_changed: bool,
    /// The rules that it broke when last compared, so that each lapse is reported once.
    broken: Vec<&'static Rule>,
}

/// One host's place in one group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Views {
    /// What the host's consumers believe they hold.
    pub host: JoinState,
    /// The port's record at the SA.
    pub sa: JoinState,
    /// The QPs in the card's table.
    pub card: Vec<Qpn>,
}

impl fmt::Display for Views {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "host: {}, SA: {}, card: {}", self.host, self.sa, Listed(&self.card))
    }
}

impl Subnet<'_> {
    pub fn views(&self, host: HostId, group: Gid) -> Views {
        let node = &self.nodes[host];
        let through_ibal = node.ibal.attached(group).next().map(|_| JoinState::FULL);
        Views {
            host: node.core.held(group) | through_ibal.unwrap_or_default(),
            sa: self.sa.record(host, group).map(|record| record.state).unwrap_or_default(),
            card: node.table_members(group).collect(),
        }
    }

    /// Every group that a host has had to do with.
    pub fn groups(&self, host: HostId) -> impl Iterator<Item = Gid> {
        self.nodes[host].watched.keys().copied()
    }

    /// The first thing, anywhere in the subnet, that keeps the views from agreeing.
    pub fn first_disagreement(&mut self) -> Option<String> {
        for host in self.topology.host_ids() {
            let name = &self.topology.hosts[host].name;
            self.spend(1);
            for group in self.groups(host).collect::<Vec<_>>() {
                if !self.nodes[host].port.is_settled() {
                    return Some(format!("the SM has yet to bring up {name}'s port"));
                }
                match self.compare(host, group).as_deref() {
                    None => return Some(format!("{name} is still joining or leaving {group}")),
                    Some([(_, finding), ..]) => return Some(finding.message().to_owned()),
                    Some([]) => {}
                }
            }
        }
        None
    }

    /// Notes that a view may have changed, or that a change has ended.
    pub(super) fn touch(&mut self, host: HostId, group: Gid) {
        self.spend(1);
        let watch = self.nodes[host].watched.entry(group).or_default();
        if !std::mem::replace(&mut watch.has_changed, true) {
            self.changed.push((host, group));
        }
    }

    pub(super) fn touch_all(&mut self, host: HostId) {
        for group in self.groups(host).collect::<Vec<_>>() {
            self.touch(host, group);
        }
    }

    /// Compares what was touched, at a cost that follows the changes and not the subnet's size.
    pub(super) fn judge_views(&mut self) {
        let mut changed = std::mem::take(&mut self.changed);
        changed.sort_unstable();
        for (host, group) in changed {
            let lapses = self.compare(host, group);
            let watch = self.nodes[host].watched.entry(group).or_default();
            watch.has_changed = false;
            let Some(lapses) = lapses else { continue };
            let broken = lapses.iter().map(|&(rule, _)| rule).collect();
            let known = std::mem::replace(&mut watch.broken, broken);
            for (_, finding) in lapses.into_iter().filter(|(rule, _)| !known.contains(rule)) {
                self.findings.push(finding);
            }
        }
    }

    /// How the views differ, or `None` while they are still changing.
    fn compare(&mut self, host: HostId, group: Gid) -> Option<Vec<(&'static Rule, Finding)>> {
        let node = &self.nodes[host];
        self.spend(1 + node.ibal.handle_count(group) + node.applications.count(group));
        let node = &self.nodes[host];
        let is_busy = node.core.is_busy(group) || node.ibal.is_busy(group);
        if is_busy || node.ipoib.is_flushing() || !node.port.is_settled() {
            return None;
        }
        let (name, views) = (&self.topology.hosts[host].name, self.views(host, group));
        let mut lapses = Vec::new();
        let mut report = |rule, qpn: Option<Qpn>, what: fmt::Arguments<'_>| {
            let finding = Finding::new(rule, format_args!("{what} ({views})")).with_gid(group);
            lapses.push((rule, qpn.into_iter().fold(finding, Finding::with_qpn)));
        };
        if !views.sa.contains(views.host) {
            let what = format_args!("{name} believes it is in {group}, but the SA has dropped it");
            report(&rules::SA_FORGOT_PORT, None, what);
        }
        if !views.host.contains(views.sa) {
            let what = format_args!("{name} believes it left {group}, but the SA still has it");
            report(&rules::SA_KEPT_PORT, None, what);
        }
        let believed = node.applications.attached(group).chain(node.ibal.attached(group));
        let mut believed = believed.chain(node.ipoib.attached(group));
        if let Some(qpn) = believed.find(|qpn| !views.card.contains(qpn)) {
            let what = format_args!("{name} joined {group} for QP {qpn}, which the table lacks");
            report(&rules::JOINED_NOT_ATTACHED, Some(qpn), what);
        }
        if let Some(&qpn) = views.card.first().filter(|_| !views.host.receives()) {
            let what = format_args!("{name} has QP {qpn} attached to {group} without a join");
            report(&rules::ATTACHED_NOT_JOINED, Some(qpn), what);
        }
        Some(lapses)
    }
}
