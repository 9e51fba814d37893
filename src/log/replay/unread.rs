//! How much of the logs was understood, and the lines of the InfiniBand stack that were not.

use rustc_hash::FxHashMap;

use crate::log::diagnosis::{Evidence, Line};
use crate::log::parse::Tone;

const MAX_KINDS: usize = 200;

/// Lines that differ only in their numbers.
#[derive(Debug)]
pub struct UnreadLines {
    pub host: String,
    /// The first of them.
    pub text: String,
    pub tone: Tone,
    pub evidence: Evidence,
}

#[derive(Debug, Default)]
pub struct Understanding {
    pub understood: u64,
    pub unread: u64,
    /// Past [`MAX_KINDS`], one more of each tone counts the rest.
    pub kinds: Vec<UnreadLines>,
    positions: FxHashMap<(Tone, String), usize>,
}

impl Understanding {
    pub fn add_unread(&mut self, host: &str, tone: Tone, text: String, line: Line) {
        self.unread += 1;
        let has_digit = |word: &&str| word.contains(|it: char| it.is_ascii_digit());
        let mut key = (tone, text.split([' ', '=', ',']).filter(|word| !has_digit(word)).collect());
        let room = if tone == Tone::Neutral { MAX_KINDS } else { 2 * MAX_KINDS };
        if self.kinds.len() >= room && !self.positions.contains_key(&key) {
            key.1 = String::new();
        }
        let position = *self.positions.entry(key).or_insert(self.kinds.len());
        match self.kinds.get_mut(position) {
            Some(kind) => kind.evidence.add(line),
            None => self.kinds.push(UnreadLines {
                host: host.into(),
                text,
                tone,
                evidence: line.into(),
            }),
        }
    }
}
