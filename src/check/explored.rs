//! How much a check looked at, and the bounds of each search.

use std::fmt;

use crate::text::Counted;

const MAX_NAMED_TABLES: usize = 4;

/// What jobs count.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// Cases of every kind.
    pub cases: u64,
    /// Those that an error kept from running to their end.
    pub ended_early: u64,
    /// Those that failed after the baseline had already gone wrong in them.
    pub uncompared: u64,
    pub sequences: u64,
    pub faults: u64,
    pub directed: u64,
    pub random: u64,
    /// Pairs of calls that ran together, and their schedules.
    pub pairs: u64,
    pub schedules: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, job: Self) {
        self.cases += job.cases;
        self.ended_early += job.ended_early;
        self.uncompared += job.uncompared;
        self.sequences += job.sequences;
        self.faults += job.faults;
        self.directed += job.directed;
        self.random += job.random;
        self.pairs += job.pairs;
        self.schedules += job.schedules;
    }
}

/// How far the search of one tiny table got.
#[derive(Clone, Debug, Default)]
pub struct Searched {
    /// The card, and how the machine differs from the plainest.
    pub machine: String,
    pub table: &'static str,
    pub states: u64,
    /// Every sequence of up to this many calls was tried, or one that leads to an equal state.
    pub depth: u32,
    /// The same, but for states that were taken as equal since their tables were. It is larger
    /// only when the budget of states ran out.
    pub depth_by_table: u32,
    /// Faults struck each of this many first calls.
    pub fault_depth: u32,
    pub has_no_state_left: bool,
    /// Whether a new state was not followed, since the budget had run out.
    pub has_dropped_a_state: bool,
    /// Whether an error ended a sequence, so that what might follow it was not tried.
    pub has_errors: bool,
}

impl Searched {
    /// Whether every sequence of any length is covered.
    pub fn is_closed(&self) -> bool {
        self.has_no_state_left && !self.has_dropped_a_state && !self.has_errors
    }

    /// Its bounds in words, as in "6 calls (faults in the first 4)".
    pub fn bounds(&self) -> String {
        let calls = Counted(self.depth, "call");
        let depth = match (self.has_no_state_left, self.has_dropped_a_state) {
            _ if self.is_closed() => "closed".to_owned(),
            (true, false) => "any length up to an error".to_owned(),
            (true, true) => format!("{calls}, or any number by the table alone"),
            _ if self.depth == self.depth_by_table => calls.to_string(),
            _ => format!("{calls}, or {} by the table alone", self.depth_by_table),
        };
        match self.fault_depth {
            0 => depth,
            faulted if faulted >= self.depth_by_table => format!("{depth} (faults in any)"),
            faulted => format!("{depth} (faults in the first {faulted})"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Explored {
    pub counts: Counts,
    /// The longest sequences that were asked for and tried.
    pub depth: u32,
    pub tables: Vec<Searched>,
    /// Whether some state of the driver's memory could not be read.
    pub has_unread_memory: bool,
}

impl Explored {
    pub fn states(&self) -> u64 {
        self.tables.iter().map(|table| table.states).sum()
    }

    /// For each machine, the bounds of its tables.
    pub fn bounds(&self) -> Vec<String> {
        let of_machine = |tables: &[Searched]| {
            let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
            for searched in tables {
                let bounds = searched.bounds();
                match groups.iter_mut().find(|group| group.0 == bounds) {
                    Some(group) => group.1.push(searched.table),
                    None => groups.push((bounds, vec![searched.table])),
                }
            }
            let groups = groups.iter().map(|(bounds, names)| match names.len() {
                ..=MAX_NAMED_TABLES => format!("{bounds} on {}", names.join(", ")),
                many => format!("{bounds} on {many} tables"),
            });
            format!("{}: {}", tables[0].machine, groups.collect::<Vec<_>>().join("; "))
        };
        self.tables.chunk_by(|a, b| a.machine == b.machine).map(of_machine).collect()
    }
}

impl fmt::Display for Explored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { sequences, faults, directed, random, .. } = self.counts;
        let (tables, states) =
            (Counted(self.tables.len(), "tiny table"), Counted(self.states(), "state"));
        write!(f, "{} on {tables} ({states}", Counted(sequences, "sequence"))?;
        if faults > 0 {
            write!(f, ", {}", Counted(faults, "fault"))?;
        }
        write!(f, "), {} and {}", Counted(directed, "directed case"), Counted(random, "random run"))
    }
}
