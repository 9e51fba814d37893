//! Validating a driver. This has no rules of its own: it generates scenarios, and keeps a shortest
//! one for each rule that the judge reports.
//!
//! `cases` makes the scenarios of each stage that `work` says is owed, as jobs that `session` spreads
//! over a `pool` of threads. A job runs each through a `probe` on a `subject`, which is a driver in
//! its host, and asks `standing` whether the baseline has the same defect. At the end `conclude`
//! has each reproducer shrunk and explained, for the `report`.

mod cases;
mod causes;
mod checkpoints;
mod comparison;
mod conclude;
mod counterexample;
mod explain;
mod explored;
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
mod standing;
mod steps;
mod subject;
mod target;
mod tester;
pub mod triage;
mod trial;
mod work;

pub use self::cases::SPARE_STATES;
pub use self::causes::{Cause, CauseStanding, rules_of};
pub use self::counterexample::{Counterexample, Standing};
pub use self::report::{CheckReport, Outcome};
pub use self::run::Drivers;
pub use self::settings::{Check, Depth};
pub use self::steps::MAX_STEPS;
