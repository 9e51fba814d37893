//! The part of the language that needs a topology.

mod action;
mod parse;
mod print;
mod run;
mod topology;
mod values;

pub use self::action::{Action, Expectation};
pub use self::parse::SubnetParser;
pub use self::run::act;
pub use self::topology::Declarations;
