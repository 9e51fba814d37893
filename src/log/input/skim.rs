//! Reading a file in blocks. In a long file, only the lines round a keyword are read.

use std::collections::BTreeMap;
use std::io::{self, Read};

use aho_corasick::{AhoCorasick, MatchKind};
use flate2::read::MultiGzDecoder;
use memchr::{memchr, memchr_iter, memrchr};

use super::lines::Lines;
use super::window::{Window, characters};
use crate::text::decoded;

const BLOCK: usize = 128 << 10;
/// A mail's line breaks can cut any keyword in two, so a file is read in full up to here.
const READ_IN_FULL: usize = 4 << 20;
/// How much is read on each side of a keyword.
const BEFORE_KEYWORD: usize = 512;
const AFTER_KEYWORD: usize = 1024;
/// A keyword with this much behind it already asks for no more.
const ENOUGH_AFTER_KEYWORD: usize = 768;
/// The most that goes into the window at once, and how full it gets before it is scanned.
const PIECE: usize = 4 << 10;
const BATCH: usize = 64 << 10;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Lower-case words, of which each line that matters holds one, or lies next to a line that does.
#[derive(Debug)]
pub struct Keywords(AhoCorasick);

impl Keywords {
    pub fn new(words: impl IntoIterator<Item = &'static str>) -> Self {
        // The finder deals the words out to 16 filters in turn. A filter of similar words lets
        // little else through, which makes the search up to three times as fast.
        const FILTERS: usize = 16;
        let mut sorted: Vec<Vec<u8>> =
            words.into_iter().map(|word| word.bytes().map(folded).collect()).collect();
        sorted.sort();
        let mut turns: Vec<usize> = (0..sorted.len()).collect();
        turns.sort_by_key(|turn| turn % FILTERS);
        let words = turns.into_iter().zip(sorted).collect::<BTreeMap<_, _>>().into_values();
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(words);
        Self(finder.expect("the keywords are few and short"))
    }
}

/// Lowers a letter in one step. Some other bytes then look alike, so a little more may be read.
fn folded(byte: u8) -> u8 {
    byte | 0x20
}

fn unpacked<'a>(mut input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    input.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut start)?;
    let is_gzip = start == GZIP_MAGIC;
    let input = io::Cursor::new(start).chain(input);
    Ok(if is_gzip { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) })
}

/// Passes a file through a window. `scan` is told whether the window's text ends there, and has to
/// drop the text that it has finished with.
pub fn read(
    input: impl Read,
    keywords: &Keywords,
    scan: impl FnMut(&mut Window, bool),
) -> io::Result<()> {
    let mut input = decoded(unpacked(input)?);
    let mut feed =
        Feed { scan, window: Window::default(), lines: Lines::default(), line: 1, column: 0 };
    let (mut block, mut lowered) = (Vec::with_capacity(2 * BLOCK), Vec::new());
    let mut wanted_until = READ_IN_FULL;
    loop {
        let is_last = input.by_ref().take(BLOCK as u64).read_to_end(&mut block)? < BLOCK;
        // What is held back is the context of a keyword at the start of the next block.
        let end =
            if is_last { block.len() } else { line_start(&block, block.len() - BEFORE_KEYWORD) };
        lowered.clear();
        lowered.extend(block.iter().copied().map(folded));

        let mut done = 0;
        while done < end {
            if feed.lines.needs_every_line() {
                wanted_until = wanted_until.max(end + AFTER_KEYWORD);
            }
            let wanted = line_end(&block, wanted_until.max(done)).min(end);
            if wanted_until > done {
                feed.take(&block[done..wanted]);
                done = wanted;
            }
            let from = wanted_until.saturating_sub(ENOUGH_AFTER_KEYWORD).min(block.len());
            let from = from.max(done.saturating_sub(ENOUGH_AFTER_KEYWORD));
            let keyword = keywords.0.find(&lowered[from..]).map(|found| from + found.end());
            let context = keyword.map(|at| line_start(&block, at.saturating_sub(BEFORE_KEYWORD)));
            let resume = context.unwrap_or(end).clamp(done, end);
            feed.skip(&block[done..resume]);
            done = resume;
            wanted_until = wanted_until.max(keyword.map_or(0, |at| at + AFTER_KEYWORD));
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
