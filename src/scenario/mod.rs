//! The statements for one host: the text that logs, checker findings and fuzz inputs all turn into.
//!
//! `statement` and `definition` hold the values, which `parse` reads and `print` writes.
//! `interpret` says what each statement does, and `run` does them in turn on one card.

mod definition;
mod interpret;
mod parse;
mod print;
mod run;
mod spelling;
mod statement;

pub use self::definition::HostScenario;
pub use self::interpret::{Step, Target, execute, report_unmet};
pub use self::parse::{HostParser, HostReader, STATEMENTS};
pub use self::run::Runner;
pub use self::spelling::{MODELS, Parsed, name, number, option};
pub use self::statement::{Send, Statement};
