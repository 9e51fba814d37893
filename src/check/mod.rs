//! The model checker. It has no rules of its own: it generates scenarios, called cases, runs them on
//! a driver, and keeps a shortest counterexample for each rule that the judge reports.
//!
//! `work` lists the stages that a check owes, and `cases` generates the cases of each. The `explorer`
//! spreads them as jobs over a `pool` of threads. There an `executor` runs each case, and a
//! `collector` keeps the plainest that fail, asking `standing` whether the baseline has the same
//! defect. At the end `conclude` has them shrunk and explained, for the `report`.

mod before_after;
mod cases;
mod causes;
mod checkpoints;
mod collector;
mod comparison;
mod conclude;
mod counterexample;
mod execution;
mod executor;
mod explain;
mod explored;
mod explorer;
mod faults;
pub mod fuzz;
mod impact;
mod names;
mod pool;
mod rename;
mod report;
mod run;
mod schedules;
mod settings;
mod shrink;
mod sides;
mod standing;
mod steps;
mod target;
pub mod triage;
mod work;

pub use self::cases::SPARE_STATES;
pub use self::causes::{Cause, CauseStanding, rules_of};
pub use self::counterexample::{Counterexample, Standing};
pub use self::explorer::SearchedBaseline;
pub use self::report::{CheckReport, Outcome};
pub use self::run::Drivers;
pub use self::settings::{Check, Depth};
pub use self::steps::MAX_STEPS;
pub use self::work::Complete;
