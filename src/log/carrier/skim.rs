//! Reading a file in blocks, and skipping the stretches that cannot concern us.

use std::io::{self, Read};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::{memchr, memchr_iter, memrchr};

use super::Window;
use super::lines::Lines;
use super::window::characters;
use crate::text::decoded;

const BLOCK: usize = 128 << 10;
/// A mail's line breaks can cut any hint in two, so a file is read in full up to here.
const READ_IN_FULL: usize = 4 << 20;
/// How much is read on each side of a hint.
const BEFORE_HINT: usize = 512;
const AFTER_HINT: usize = 1536;
/// The most that goes into the window at once, and how full it gets before it is scanned.
const PIECE: usize = 4 << 10;
const BATCH: usize = 64 << 10;

/// Each line that matters holds one of these, or lies next to a line that does.
pub const HINTS: &[&str] = &[
    "mgid",
    "multicast",
    "mcast",
    "mgm-trace",
    " mgm",
    "mthca",
    "mlx4",
    "join compl",
    "err 1b",
    "change event",
    "active event",
    ": event ",
    "modify qp",
    "is not active",
    "max retry",
    "becomes ready",
    "gained carrier",
    "link connected",
    "renamed from",
    "name set to",
    "set hostname",
    "address_create",
    "broadcast group",
    "00:ff:ff:ff",
    "queuelen",
    "hca_id",
    "portgid",
    "linux version",
    "-- reboot",
    "-- boot",
    "messages ",
    "kernel messages",
    "ks suppressed",
    "[lost ",
];

static HINT_FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let builder = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(HINTS);
    builder.expect("the hints are few and short")
});

/// Passes a file through a window. `scan` is told whether the window's text ends there; it has to
/// drop what it is done with.
pub fn read(input: impl Read, scan: impl FnMut(&mut Window, bool)) -> io::Result<()> {
    let mut input = decoded(input);
    let mut feed =
        Feed { scan, window: Window::default(), lines: Lines::default(), line: 1, column: 0 };
    let (mut block, mut lowered) = (Vec::with_capacity(2 * BLOCK), Vec::new());
    let mut wanted_until = READ_IN_FULL;
    loop {
        let is_last = input.by_ref().take(BLOCK as u64).read_to_end(&mut block)? < BLOCK;
        // What is held back is the context of a hint at the start of the next block.
        let end = if is_last { block.len() } else { line_start(&block, block.len() - BEFORE_HINT) };
        lowered.clear();
        lowered.extend(block.iter().map(u8::to_ascii_lowercase));

        let mut done = 0;
        while done < end {
            if feed.lines.needs_every_line() {
                wanted_until = wanted_until.max(end + AFTER_HINT);
            }
            let wanted = line_end(&block, wanted_until.max(done)).min(end);
            if wanted_until > done {
                feed.take(&block[done..wanted]);
                done = wanted;
            }
            // Hints in the first half of what was just taken have their context already.
            let from = wanted_until.saturating_sub(AFTER_HINT / 2).min(block.len());
            let from = from.max(done.saturating_sub(AFTER_HINT / 2));
            let hint = HINT_FINDER.find(&lowered[from..]).map(|found| from + found.end());
            let context = hint.map(|at| line_start(&block, at.saturating_sub(BEFORE_HINT)));
            let resume = context.unwrap_or(end).clamp(done, end);
            feed.skip(&block[done..resume]);
            done = resume;
            wanted_until = wanted_until.max(hint.map_or(0, |at| at + AFTER_HINT));
        }
        if is_last {
            (feed.scan)(&mut feed.window, true);
            return Ok(());
        }
        block.drain(..end);
        wanted_until = wanted_until.saturating_sub(end);
    }
}

/// The start of the line that `at` is in, unless that is far away.
fn line_start(block: &[u8], at: usize) -> usize {
    let from = at.saturating_sub(PIECE);
    match memrchr(b'\n', &block[from..at]) {
        Some(newline) => from + newline + 1,
        None if from == 0 => 0,
        None => at,
    }
}

/// The end of the line that `at` is in, unless that is far away.
fn line_end(block: &[u8], at: usize) -> usize {
    let (at, limit) = (at.min(block.len()), block.len().min(at + PIECE));
    memchr(b'\n', &block[at..limit]).map_or(limit, |newline| at + newline + 1)
}

/// The window, and the place in the file that it has reached.
struct Feed<F> {
    scan: F,
    window: Window,
    lines: Lines,
    line: u64,
    column: u64,
}

impl<F: FnMut(&mut Window, bool)> Feed<F> {
    fn take(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(line_end(bytes, 0));
            match self.column {
                0 => self.lines.push(self.line, piece, &mut self.window),
                column => self.window.push(self.line, column, piece),
            }
            match piece.last() {
                Some(b'\n') => (self.line, self.column) = (self.line + 1, 0),
                _ => self.column += characters(piece),
            }
            if self.window.size() >= BATCH && self.window.text().len() >= BATCH {
                (self.scan)(&mut self.window, false);
            } else if self.window.size() >= 64 * BATCH {
                // Mostly blanks: no message is spread over so much.
                (self.scan)(&mut self.window, true);
            }
            bytes = rest;
        }
    }

    fn skip(&mut self, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        (self.scan)(&mut self.window, true);
        self.lines = Lines::default();
        self.line += memchr_iter(b'\n', bytes).count() as u64;
        self.column = match memrchr(b'\n', bytes) {
            Some(newline) => characters(&bytes[newline + 1..]),
            None => self.column + characters(bytes),
        };
    }
}
