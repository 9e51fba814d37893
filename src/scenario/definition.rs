//! A scenario for one host, as a value.

use mgm_hw_model::{Geometry, Model};

use super::statement::Statement;
use crate::driver::{Machine, PlannedFault};
use crate::text::Pins;

/// A scenario with no subnet, such as a counterexample: one host, its pinned GIDs, and what happens.
/// It prints as scenario text.
#[derive(Clone, Debug, Default)]
pub struct HostScenario {
    pub(crate) model: Model,
    pub(crate) machine: Machine,
    pub(crate) geometry: Geometry,
    pub(crate) pins: Pins,
    /// The faults that strike the driver's init.
    pub(crate) init_faults: Vec<PlannedFault>,
    /// Each statement with the number of its line.
    pub(crate) statements: Vec<(u32, Statement)>,
}

impl HostScenario {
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
impl PartialEq for HostScenario {
    fn eq(&self, other: &Self) -> bool {
        self.starts_like(other) && self.statements().eq(other.statements())
    }
}
