//! Cutting plain lines into records. A record starts with a line, or wherever a stamp does, since
//! mailers and archives move the line breaks.

use std::borrow::Cow;
use std::ops::Range;

use super::headings::Heading;
use super::pattern::after_blanks;
use super::prefilter::Prefilter;
use super::prefix::{self, Prefix};
use super::time::ForeignTime;
use crate::text::Located;

/// A longer line is read as several records.
const LONGEST_RECORD: usize = 4 << 10;
/// More than a record and the longest message that starts in it.
const LOOK_AHEAD: usize = 32 << 10;
const BATCH: usize = 8 * LOOK_AHEAD;
/// How many bytes of its line an excerpt keeps on each side.
const EXCERPT_MARGIN: usize = 1000;

/// Takes a log's records, in order.
pub trait Sink {
    /// Gives how much of the record's text it has read, if that is more than its first line.
    fn take(&mut self, record: &Record<'_>) -> usize;

    /// Tells the lines that cannot matter to it.
    fn prefilter(&self) -> Option<&Prefilter>;
}

/// Where a line, or a piece of a very long one, is in its file.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    pub line: u64,
    /// How many characters the file has in front of it, less any that were put there.
    pub column: i64,
    /// How many times a mail quotes it.
    pub depth: u32,
}

pub struct Record<'a> {
    /// What follows the prefix, with the lines after it up to the next stamp: they may be its rest.
    pub text: &'a str,
    /// Where the text's first line ends.
    pub length: usize,
    pub prefix: &'a Prefix,
    pub line: u64,
    /// How many times a mail quotes it.
    pub depth: u32,
    /// Whether nothing stands between it and the start of its line, or its stamp.
    pub is_whole: bool,
    /// Whether the numbers of /dev/kmsg jump here.
    pub follows_gap: bool,
    records: &'a Records,
    start: usize,
}

/// A value as the file has it.
#[derive(Clone, Debug)]
pub struct Excerpt {
    pub line: u64,
    /// In characters, from 1.
    pub column: u64,
    /// The line, with the value marked.
    pub located: Located,
}

impl Record<'_> {
    /// The line of a position in the text.
    pub fn line_at(&self, at: usize) -> u64 {
        if at < self.length { self.line } else { self.records.place(self.start + at).1.line }
    }

    /// The host of a message that starts at `start`. A collector may have put its name in front of
    /// the first one. In front of a program's words, which may stand anywhere in their line, only
    /// pdsh's own form counts.
    pub fn host_of(&self, start: usize, is_first: bool, is_kernels: bool) -> Cow<'_, str> {
        if !self.prefix.host.is_empty() {
            return (&self.prefix.host).into();
        }
        let may_lead =
            is_first && self.is_whole && self.prefix.uptime.is_none() && start < self.length;
        let lead = self.text.get(..start).filter(|lead| may_lead && !lead.is_empty());
        let named =
            lead.and_then(|lead| match lead.split_once(": ").filter(|it| !it.0.contains(' ')) {
                _ if is_kernels => prefix::host_in(lead),
                Some((_, "")) => prefix::host_in(lead),
                name => {
                    prefix::host_in(name?.0).filter(|it| it.contains(|c: char| c.is_ascii_digit()))
                }
            });
        named.map_or(Cow::Borrowed(&self.records.heading.host), Cow::Owned)
    }

    /// Lines that differ in this were picked out by different commands, so their order means nothing.
    pub fn selection(&self) -> u32 {
        self.records.heading.selection
    }

    /// The date in front of a message that starts at `start`, if it was not read as a stamp.
    pub fn foreign_time(&self, start: usize) -> Option<ForeignTime> {
        let lead = self.text.get(..start.min(self.length)).filter(|_| !self.prefix.is_stamped());
        ForeignTime::find(lead?)
    }

    pub fn excerpt(&self, span: Range<usize>) -> Excerpt {
        let (text, start) = (&self.records.text, self.start + span.start);
        let (line_start, place) = self.records.place(start);
        let column = (place.column + text[line_start..start].chars().count() as i64).max(0);
        let [from, to] =
            [start.saturating_sub(EXCERPT_MARGIN).max(line_start), start + EXCERPT_MARGIN];
        let [before, rest] = [from..start, start..to.min(text.len())]
            .map(|part| String::from_utf8_lossy(&text.as_bytes()[part]));
        let before = format!("{before:>0$}", (column as usize).min(EXCERPT_MARGIN));
        let shown = format!("{before}{}", rest.lines().next().unwrap_or_default());
        let marked = before.len()..before.len() + span.len().max(1);
        let located = Located::new(place.line.try_into().unwrap_or(u32::MAX), &shown, marked, "");
        Excerpt { line: place.line, column: column as u64 + 1, located }
    }
}

/// The lines that have not been passed on yet.
#[derive(Debug, Default)]
pub(super) struct Records {
    text: String,
    /// Each piece's start in the text.
    places: Vec<(usize, Place)>,
    /// How much of the text has been passed on.
    done: usize,
    /// The last one, such as a shell's prompt.
    pub heading: Heading,
    /// The prefix of the last record, if its line goes on.
    unfinished: Option<Prefix>,
    /// The host and the number of the last record of /dev/kmsg.
    last_numbered: Option<(String, u64)>,
}

impl Records {
    pub fn push(&mut self, place: Place, piece: &str, ends_line: bool, sink: &mut impl Sink) {
        // Two breaks already make a blank line.
        if !(piece.is_empty() && self.text.ends_with("\n\n")) {
            self.places.push((self.text.len(), place));
            self.text.push_str(piece);
            self.text.extend(ends_line.then_some('\n'));
        }
        if self.text.len() >= self.done + BATCH {
            self.pass_on(self.text.len() - LOOK_AHEAD, sink);
            let first = self.places.partition_point(|it| it.0 <= self.done).saturating_sub(1);
            let dropped = self.places[first].0;
            self.text.drain(..dropped);
            self.places.drain(..first);
            self.places.iter_mut().for_each(|it| it.0 -= dropped);
            self.done -= dropped;
        }
    }

    /// Passes on all that is left. Whatever comes next is no part of it.
    pub fn flush(&mut self, sink: &mut impl Sink) {
        self.pass_on(self.text.len(), sink);
        self.text.clear();
        self.places.clear();
        (self.done, self.unfinished) = (0, None);
    }

    fn place(&self, at: usize) -> (usize, Place) {
        self.places[self.places.partition_point(|it| it.0 <= at).saturating_sub(1)]
    }

    /// Passes on the records that start before `limit`.
    fn pass_on(&mut self, limit: usize, sink: &mut impl Sink) {
        let mut next_start = 0;
        loop {
            let at = after_blanks(&self.text, self.done);
            if at >= limit {
                return;
            }
            let starts_line =
                self.text[..at].bytes().rfind(|&it| it != b' ').is_none_or(|it| it == b'\n');
            let earlier = self.unfinished.take().filter(|_| !starts_line);
            let mut prefix = Prefix::default();
            let mut start = prefix.read(&self.text, at);
            let mut bounds = |start: usize| {
                if next_start <= start {
                    next_start = prefix::next_start(&self.text, start + usize::from(start == at));
                }
                (self.line_end(start, next_start), next_start)
            };
            let (mut end, mut text_end) = bounds(start);
            // What stands in front of a line's first stamp may name a host.
            if starts_line
                && end == text_end
                && !prefix.is_stamped()
                && let Some(host) =
                    prefix::host_in(&self.text[start..after_blanks(&self.text, end)])
            {
                let mut named = Prefix { host, ..Prefix::default() };
                let after = named.read(&self.text, end);
                if named.is_stamped() {
                    (prefix, start) = (named, after);
                    (end, text_end) = bounds(start);
                }
            }
            let is_whole = starts_line || prefix.is_stamped();
            match earlier {
                Some(earlier) if !is_whole => prefix = earlier,
                Some(earlier) if prefix.host.is_empty() => prefix.host = earlier.host,
                _ => {}
            }
            let follows_gap = is_whole && self.follows_gap(&prefix);
            let (text, Place { line, depth, .. }) =
                (self.text[start..text_end].trim_end(), self.place(at).1);
            let length = text.len().min(end - start);
            let record = Record {
                text,
                length,
                prefix: &prefix,
                line,
                depth,
                is_whole,
                follows_gap,
                records: self,
                start,
            };
            self.done = end.max(start + sink.take(&record));
            self.unfinished = Some(prefix);
        }
    }

    /// Where the line ends that goes on at `start`, or where a word ends if it is too long.
    fn line_end(&self, start: usize, limit: usize) -> usize {
        let near = &self.text.as_bytes()[start..limit.min(start + LONGEST_RECORD)];
        let cut = || memchr::memrchr(b' ', near).filter(|_| near.len() == LONGEST_RECORD);
        let end = start + memchr::memchr(b'\n', near).or_else(cut).unwrap_or(near.len());
        (end..=limit).find(|&at| self.text.is_char_boundary(at)).unwrap_or(limit)
    }

    fn follows_gap(&mut self, prefix: &Prefix) -> bool {
        let Some(number) = prefix.sequence else { return false };
        let last = self.last_numbered.replace((prefix.host.clone(), number));
        last.is_some_and(|(host, last)| host == prefix.host && number > last + 1)
    }
}
