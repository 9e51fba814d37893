//! Scenarios: the text that logs, checker findings and fuzz inputs all turn into.
//!
//! `statement` and `definition` hold the values, which `parse` reads and `print` writes.
//! `interpret` says what each statement does, on the one card of `run` or the subnet of
//! `simulation`. `subnet` has the part of the language that needs a topology.

mod definition;
mod interpret;
mod parse;
mod print;
mod run;
mod simulation;
mod spelling;
mod statement;
mod subnet;

pub use self::definition::Scenario;
pub use self::interpret::Step;
pub use self::run::Runner;
pub use self::simulation::{Progress, SubnetRunner};
pub use self::spelling::MODELS;
pub use self::statement::{Send, Statement};
pub use self::subnet::{Action, Declarations};
