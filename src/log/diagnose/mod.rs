//! Stage 4: from facts to findings, each with its layer and a next step, and to the verdict.

mod calls;
mod hosts;
mod joins;
mod reading;
mod sa;
mod verdict;

pub use self::reading::Reading;
