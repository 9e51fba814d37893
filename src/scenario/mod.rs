//! Scenarios: the text that logs, checker findings and fuzz inputs all turn into.

mod parse;
mod print;
mod run;
mod subnet;

use std::io::Read;
use std::str::FromStr;

use mgm_hw_model::{Fault, Geometry, Gid, Lid, Model, PKey, Port, QKey, QpState, Qpn, Transport};

pub use self::run::{Runner, Step};
pub use self::subnet::{Action, SubnetRunner};
use crate::driver::{Call, Driver, Mthca};
use crate::report::{Finding, Findings};
use crate::subnet::{AnyDriver, HostId, Name, Topology};
use crate::text::{Errno, InputError, Pins};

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
    pub(crate) geometry: Geometry,
    pub(crate) pins: Pins,
    /// With one, it takes a [`SubnetRunner`] and not a [`Runner`].
    pub(crate) topology: Option<Topology>,
    /// Each statement with the number of its line.
    pub(crate) statements: Vec<(u32, Statement)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    Qp(Qpn, Box<QpChange>),
    Destroy(Qpn),
    Call(Call),
    Send(Box<Send>),
    FailCommand(u32, Fault),
    FailAllocation(u32),
    Audit,
    /// The chain of one group, or all chains.
    Show(Option<Gid>),
    ExpectResult(Result<(), Errno>),
    /// Sorted.
    ExpectReceived(Vec<Qpn>),
    /// `on HOST`, with the host's name and the statement that follows it.
    On(HostId, Box<(Name, Statement)>),
    /// Any other statement that needs a topology.
    Subnet(Box<Action>),
}

impl Statement {
    /// The host that it is for, and the statement without its `on HOST`.
    pub fn target(&self) -> (HostId, &Self) {
        match self {
            Self::On(host, named) => (*host, &named.1),
            _ => (HostId::default(), self),
        }
    }
}

/// The options of a `qp` statement. Those left out stay as they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QpChange {
    pub transport: Option<Transport>,
    pub state: Option<QpState>,
    pub port: Option<Port>,
    pub pkey: Option<PKey>,
    pub qkey: Option<QKey>,
    pub receives: Option<u32>,
    pub buffer_size: Option<u32>,
}

/// A `send` statement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Send {
    pub group: Gid,
    pub sender: Option<Qpn>,
    pub lid: Option<Lid>,
    pub qkey: Option<QKey>,
    pub pkey: Option<PKey>,
    pub port: Option<Port>,
}

const MODELS: &[(&str, Model)] =
    &[("tavor", Model::Tavor), ("arbel", Model::Arbel), ("sinai", Model::Sinai)];
const TRANSPORTS: &[(&str, Transport)] =
    &[("ud", Transport::Ud), ("uc", Transport::Uc), ("rc", Transport::Rc)];
const STATES: &[(&str, QpState)] = &[
    ("reset", QpState::Reset),
    ("init", QpState::Init),
    ("rtr", QpState::Rtr),
    ("rts", QpState::Rts),
    ("sqd", QpState::Sqd),
    ("sqe", QpState::Sqe),
    ("err", QpState::Error),
    ("error", QpState::Error),
];

impl Scenario {
    /// Reads a scenario file, as any editor saves it.
    pub fn read(input: impl Read) -> Result<Self, InputError> {
        parse::scenario(input)
    }

    /// Runs it on a driver, and gives what the judge and its `expect` statements found.
    ///
    /// With a topology, the first host gets this driver and every other host the reference one.
    pub fn run(&self, driver: impl Driver) -> Vec<Finding> {
        let Some(topology) = &self.topology else {
            return Runner::new(self.model, driver, Findings::default()).run(self).to_vec();
        };
        let others = std::iter::repeat_with(|| Box::new(Mthca::default()) as AnyDriver<'_>);
        let drivers = [Box::new(driver) as AnyDriver<'_>].into_iter().chain(others);
        SubnetRunner::new(self, topology, drivers, Findings::default(), false).run(self).to_vec()
    }

    /// A scenario on a Tavor, with lines numbered as it will print.
    pub(crate) fn new(
        geometry: Geometry,
        pins: Pins,
        statements: impl IntoIterator<Item = Statement>,
    ) -> Self {
        let first_line = 2 + pins.iter().len() as u32;
        let statements = (first_line..).zip(statements).collect();
        Self { model: Model::Tavor, geometry, pins, topology: None, statements }
    }

    pub(crate) fn statements(&self) -> impl Iterator<Item = &Statement> + Clone {
        self.statements.iter().map(|(_, statement)| statement)
    }
}

/// Scenarios are equal if they say the same, on whichever lines.
impl PartialEq for Scenario {
    fn eq(&self, other: &Self) -> bool {
        (self.model, self.geometry, &self.pins) == (other.model, other.geometry, &other.pins)
            && self.topology == other.topology
            && self.statements().eq(other.statements())
    }
}

impl FromStr for Scenario {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        Self::read(text.as_bytes())
    }
}
