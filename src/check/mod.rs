//! Validating a driver. This has no rules of its own: it generates scenarios, and keeps a shortest
//! one for each rule that the judge reports.
//!
//! `cases` makes the scenarios, as jobs that `session` spreads over a `pool` of threads. A job runs
//! each through a `probe` on a `subject`, which is a driver in its host, and asks a `comparison`
//! whether the baseline has the same defect. At the end `shrink` and `explain` make the `report`.

mod cases;
mod comparison;
mod counterexample;
mod explain;
mod faults;
pub mod fuzz;
mod harm;
mod names;
mod pool;
mod probe;
mod rename;
mod report;
mod run;
mod schedules;
mod session;
mod settings;
mod shrink;
mod steps;
mod subject;
mod target;
mod tester;
pub mod triage;

pub use self::counterexample::{Counterexample, Standing};
pub use self::report::{Cause, CheckReport};
pub use self::run::Drivers;
pub use self::settings::Check;
