//! The three views of a membership, and the rules that compare them once nothing is under way.

use std::fmt;

use mgm_hw_model::{Gid, Qpn};

use super::stack::Node;
use crate::report::rules::subnet as rules;
use crate::report::{Finding, Rule};
use crate::subnet::record::JoinState;
use crate::text::Listed;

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

/// A rule that the views break.
pub type Lapse = (&'static Rule, Finding);

/// A host's views of a group, given its port's record at the SA.
pub fn views(node: &Node<'_>, group: Gid, sa: JoinState) -> Views {
    let through_ibal = node.ibal.attached(group).next().map(|_| JoinState::FULL);
    let host = node.core.held(group) | through_ibal.unwrap_or_default();
    Views { host, sa, card: node.machine.table_members(group).collect() }
}

/// How the views differ, or `None` while the host is still changing them.
pub fn compare(node: &Node<'_>, group: Gid, sa: JoinState) -> Option<Vec<Lapse>> {
    if node.core.is_busy(group) || node.ibal.is_busy(group) || node.ipoib.is_flushing() {
        return None;
    }
    let (name, views) = (&node.machine.name, views(node, group, sa));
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
