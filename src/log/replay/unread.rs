//! How much of the logs was understood, and the lines of the InfiniBand stack that were not.

use super::evidence::Evidence;
use crate::log::parse::{Line, Tone};

const MAX_KINDS: usize = 200;

/// Lines that differ only in their numbers.
#[derive(Debug)]
pub struct UnreadLines {
    pub host: String,
    /// The first of them.
    pub text: String,
    pub tone: Tone,
    pub evidence: Evidence,
    likeness: String,
}

#[derive(Debug, Default)]
pub struct Understanding {
    pub understood: u64,
    pub unread: u64,
    /// Past [`MAX_KINDS`] of one tone, the last counts the rest.
    pub kinds: Vec<UnreadLines>,
}

impl Understanding {
    pub fn add_unread(&mut self, host: &str, tone: Tone, text: String, line: Line) {
        self.unread += 1;
        let has_digit = |word: &&str| word.contains(|it: char| it.is_ascii_digit());
        let likeness: String =
            text.split([' ', '=', ',']).filter(|word| !has_digit(word)).collect();
        let of_tone = || self.kinds.iter().enumerate().filter(|(_, kind)| kind.tone == tone);
        let same = of_tone()
            .find(|(_, kind)| kind.likeness == likeness)
            .or_else(|| of_tone().nth(MAX_KINDS - 1));
        match same.map(|(position, _)| position) {
            Some(position) => self.kinds[position].evidence.add(line),
            None => self.kinds.push(UnreadLines {
                host: host.into(),
                text,
                tone,
                evidence: line.into(),
                likeness,
            }),
        }
    }
}
