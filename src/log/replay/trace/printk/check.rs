//! Comparing one value of a printk with the model's.

use crate::log::diagnosis::{Known, Line};
use crate::log::replay::output::{Comparison, TraceField, TraceValue};

/// A logged value that cannot be right.
#[derive(Debug)]
pub struct Contradiction {
    pub comparison: Comparison,
    /// What the model's value rests on, and the line that showed it. Without a line it rests on the
    /// table's shape, which may only be assumed.
    pub fact: String,
    pub since: Option<Line>,
}

pub type Checked<T = ()> = Result<T, Box<Contradiction>>;

/// A comparison that has been made, and still needs its reason in case it has failed.
#[must_use]
pub struct Compared(Comparison);

impl Compared {
    pub fn because(self, since: impl Into<Option<Line>>, fact: impl ToString) -> Checked {
        if self.0.model == Some(self.0.logged) { Ok(()) } else { self.since(since, fact) }
    }

    /// The same for a value that was refused.
    pub fn since<T>(self, since: impl Into<Option<Line>>, fact: impl ToString) -> Checked<T> {
        let (comparison, fact, since) = (self.0, fact.to_string(), since.into());
        Err(Box::new(Contradiction { comparison, fact, since }))
    }
}

/// The checks on one line.
pub struct LineCheck {
    pub line: Line,
    pub comparisons: Vec<Comparison>,
}

impl LineCheck {
    pub fn known<T>(&self, value: T) -> Known<T> {
        Known { value, since: self.line }
    }

    /// Takes a value from the log, where the model cannot know it.
    pub fn take(&mut self, field: TraceField, logged: impl Into<TraceValue>) {
        self.comparisons.push(Comparison { field, logged: logged.into(), model: None });
    }

    /// The model's value may be a phrase that says what would have been allowed.
    pub fn expect(
        &mut self,
        field: TraceField,
        logged: impl Into<TraceValue>,
        model: impl Into<TraceValue>,
    ) -> Compared {
        let comparison = Comparison { field, logged: logged.into(), model: Some(model.into()) };
        self.comparisons.push(comparison);
        Compared(comparison)
    }
}
