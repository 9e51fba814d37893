//! A scenario file as a value.

use super::action::Action;
use crate::scenario::{HostScenario, Statement};
use crate::subnet::{HostId, Name, Topology};

/// A card or a subnet of them, the pinned GIDs, and what happens. It parses from and prints as
/// scenario text.
///
/// ```
/// use mgm_emu::{Mthca, Scenario};
///
/// let scenario: Scenario = "attach 0x406 ff12::1\nsend ff12::1\nexpect received none".parse()?;
/// let findings = scenario.run(Mthca::default());
/// assert_eq!(findings[0].rule(), "expect-failed");
/// # Ok::<(), mgm_emu::InputError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scenario {
    /// With a subnet, this describes the card of every host, and has no statements.
    pub(crate) host: HostScenario,
    pub(crate) subnet: Option<SubnetScenario>,
}

impl From<HostScenario> for Scenario {
    fn from(host: HostScenario) -> Self {
        Self { host, subnet: None }
    }
}

#[derive(Clone, Debug)]
pub struct SubnetScenario {
    pub topology: Topology,
    /// Each statement with the number of its line.
    pub statements: Vec<(u32, SubnetStatement)>,
}

/// They are equal if they say the same, on whichever lines.
impl PartialEq for SubnetScenario {
    fn eq(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| it.statements.iter().map(|(_, it)| it));
        self.topology == other.topology && ours.eq(theirs)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubnetStatement {
    /// The host after `on`.
    pub on: Option<(HostId, Name)>,
    pub deed: Deed,
}

impl SubnetStatement {
    /// Without `on`, it is for the first host.
    pub fn host(&self) -> HostId {
        self.on.as_ref().map_or(HostId::default(), |&(host, _)| host)
    }
}

/// A statement without its `on HOST`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Deed {
    Host(Statement),
    Subnet(Box<Action>),
}
