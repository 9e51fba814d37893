//! Scenario files, which add a subnet to the language of one host: a topology, `on HOST`, and the
//! statements for the SM, the SA and the hosts' stacks.

mod act;
mod action;
mod definition;
mod parse;
mod parse_action;
mod print;
mod runner;
mod seed;
mod topology;
mod values;

pub use self::action::Action;
pub use self::definition::{Deed, Scenario, SubnetScenario, SubnetStatement};
pub use self::runner::{Progress, SubnetRunner};
pub use self::seed::encode;
pub use self::topology::Declarations;
