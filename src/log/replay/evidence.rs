//! The lines that a fact rests on.

use crate::log::parse::Line;

const MAX_LINES_KEPT: usize = 20;

/// Counts messages, and so orders them even if they all lie on one line.
pub type Tick = u64;

/// A fact, and the line that showed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known<T> {
    pub value: T,
    pub since: Line,
}

/// How often something was seen, and the first lines that show it.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub lines: Vec<Line>,
    pub count: u64,
}

impl Evidence {
    pub fn add(&mut self, line: Line) {
        self.count += 1;
        self.add_line(line);
    }

    /// Adds a line that tells of a time already counted.
    pub fn add_line(&mut self, line: Line) {
        if self.lines.len() < MAX_LINES_KEPT && self.lines.last() != Some(&line) {
            self.lines.push(line);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.lines.extend(&other.lines);
        self.lines.sort_unstable();
        self.lines.dedup();
        self.lines.truncate(MAX_LINES_KEPT);
    }
}

impl From<Line> for Evidence {
    fn from(line: Line) -> Self {
        Self { lines: vec![line], count: 1 }
    }
}
