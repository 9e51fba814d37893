//! A scenario as a value.

use mgm_hw_model::{Geometry, Model};

use super::statement::Statement;
use crate::driver::{Machine, PlannedFault};
use crate::subnet::Topology;
use crate::text::Pins;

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
#[derive(Clone, Debug, Default)]
pub struct Scenario {
    pub(crate) model: Model,
    pub(crate) machine: Machine,
    pub(crate) geometry: Geometry,
    pub(crate) pins: Pins,
    /// The faults that strike the driver's init.
    pub(crate) init_faults: Vec<PlannedFault>,
    /// With one, it takes a `SubnetRunner` and not a `Runner`.
    pub(crate) topology: Option<Topology>,
    /// Each statement with the number of its line.
    pub(crate) statements: Vec<(u32, Statement)>,
}

impl Scenario {
    /// A scenario on the plainest card of the table's family, with lines numbered as it will print.
    pub(crate) fn new(
        geometry: Geometry,
        pins: Pins,
        statements: impl IntoIterator<Item = Statement>,
    ) -> Self {
        let first_line = 2 + pins.keyed().len() as u32;
        let statements = (first_line..).zip(statements).collect();
        Self {
            model: geometry.family().default_model(),
            geometry,
            pins,
            statements,
            ..Self::default()
        }
    }

    /// The same on another machine, without the calls that it does not take.
    pub(crate) fn on_machine(mut self, machine: Machine) -> Self {
        self.statements.retain(|it| !matches!(it.1, Statement::Call(call) if !machine.takes(call)));
        Self { machine, ..self }
    }

    /// Whether both have the same machine, table, pins and faults in init.
    pub(crate) fn starts_like(&self, other: &Self) -> bool {
        (self.model, self.machine, self.geometry) == (other.model, other.machine, other.geometry)
            && (&self.init_faults, &self.pins) == (&other.init_faults, &other.pins)
    }

    pub(crate) fn statements(&self) -> impl Iterator<Item = &Statement> + Clone {
        self.statements.iter().map(|(_, statement)| statement)
    }
}

/// Scenarios are equal if they say the same, on whichever lines.
impl PartialEq for Scenario {
    fn eq(&self, other: &Self) -> bool {
        self.starts_like(other)
            && self.topology == other.topology
            && self.statements().eq(other.statements())
    }
}
