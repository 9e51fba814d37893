//! A stretch of a log without its white space, quote marks, colours and stray bytes.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;

use crate::text::Located;

const ESCAPE: u8 = 0x1b;
/// How many bytes of its line an excerpt keeps on each side.
const EXCERPT_MARGIN: usize = 1000;
/// What was removed in front of a character.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    None,
    /// Blanks within a line, which end a word.
    Space,
    /// A line end or a quote mark, which may have cut a word in two.
    Break,
}

const SPACE: u8 = 1;
const BREAK: u8 = 2;

/// It has no branches, so that counting with it vectorises.
const fn is_kept(byte: u8) -> bool {
    byte.is_ascii_graphic() & (byte != b'=') & !is_quote_mark(byte)
}

const fn is_quote_mark(byte: u8) -> bool {
    (byte == b'>') | (byte == b'|')
}

/// For each byte, what it becomes, or else 0 and the gap that it leaves.
static CLASSES: [(u8, u8); 256] = {
    let mut classes = [(0, 0); 256];
    let mut byte = 0;
    while byte < classes.len() {
        classes[byte] = match byte as u8 {
            // Quoted-printable ends a broken line with `=`, and 0xa0 ends a no-break space.
            b' ' | b'\t' | b'=' | 0xa0 => (0, SPACE),
            b'\n' | b'\r' => (0, BREAK),
            mark if is_quote_mark(mark) => (0, BREAK),
            kept if is_kept(kept) => (kept.to_ascii_lowercase(), 0),
            _ => (0, 0),
        };
        byte += 1;
    }
    classes
};

/// Fixed text as a [`Window`] would hold it.
pub fn squeezed(text: &str) -> Vec<u8> {
    text.bytes().map(|byte| CLASSES[usize::from(byte)].0).filter(|&kept| kept != 0).collect()
}

/// How many characters of a window these bytes of a line make.
pub fn squeezed_length(raw: &[u8]) -> usize {
    kept_offsets(raw).count()
}

/// A line, or a part of a very long one.
#[derive(Clone, Copy, Debug)]
struct Piece {
    line: u64,
    /// How many characters of the line come before it.
    column: u64,
    start: usize,
    raw_start: usize,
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

/// Lower-case ASCII, with the way back to each character's line and column.
#[derive(Debug, Default)]
pub struct Window {
    text: Vec<u8>,
    gaps: Vec<u8>,
    pending_gap: u8,
    pieces: Vec<Piece>,
    /// The piece that was last looked up. It or the next is nearly always the one asked for.
    recent_piece: Cell<usize>,
    raw: Vec<u8>,
    /// Where the text under each heading starts, and the heading's host.
    sections: VecDeque<(usize, String)>,
}

impl Window {
    #[inline]
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn str(&self, span: Range<usize>) -> &str {
        str::from_utf8(&self.text[span]).expect("only ASCII is kept")
    }

    /// The gap in front of a character. There is a break at each end of the window.
    #[inline]
    pub fn gap(&self, at: usize) -> Gap {
        match self.gaps.get(at) {
            Some(0) if at > 0 => Gap::None,
            Some(&SPACE) if at > 0 => Gap::Space,
            _ => Gap::Break,
        }
    }

    /// Where the word that goes on at `at` ends.
    pub fn word_end(&self, at: usize, limit: usize) -> usize {
        let limit = self.text.len().min(at + limit);
        (at + 1..limit).find(|&end| self.gap(end) != Gap::None).unwrap_or(limit)
    }

    #[inline]
    fn piece_at(&self, at: usize) -> usize {
        let recent = self.recent_piece.get();
        let piece = match self.pieces.get(recent..) {
            Some([this, next, after, ..]) if (this.start..after.start).contains(&at) => {
                recent + usize::from(next.start <= at)
            }
            _ => self.pieces.partition_point(|piece| piece.start <= at).saturating_sub(1),
        };
        self.recent_piece.set(piece);
        piece
    }

    fn raw_of(&self, piece: usize) -> &[u8] {
        let end = self.pieces.get(piece + 1).map_or(self.raw.len(), |next| next.raw_start);
        &self.raw[self.pieces[piece].raw_start..end]
    }

    #[inline]
    pub fn line(&self, at: usize) -> u64 {
        self.pieces[self.piece_at(at)].line
    }

    /// The line that holds a character: where its text lies, and its bytes as the file has them.
    pub fn line_at(&self, at: usize) -> (Range<usize>, &[u8]) {
        let piece = self.piece_at(at);
        let end = self.pieces.get(piece + 1).map_or(self.text.len(), |next| next.start);
        (self.pieces[piece].start..end, self.raw_of(piece))
    }

    /// The bytes that the file has for a part of one line's text.
    pub fn raw(&self, part: Range<usize>) -> &[u8] {
        let (line, raw) = self.line_at(part.start);
        if part == line {
            return raw;
        }
        let rest = &raw[offset_of_kept(raw, part.start - line.start)..];
        &rest[..offset_of_kept(rest, part.len())]
    }

    /// Notes that what is added next comes from this host.
    pub(super) fn start_section(&mut self, host: &[u8]) {
        self.sections.push_back((self.text.len(), String::from_utf8_lossy(host).to_lowercase()));
    }

    /// Takes the headings in front of `at`, and gives the host of the last.
    pub fn take_heading(&mut self, at: usize) -> Option<String> {
        let count = self.sections.iter().take_while(|section| section.0 <= at).count();
        self.sections.drain(..count).next_back().map(|(_, host)| host)
    }

    /// Whether the line that ends in front of `at` looks cut at a fixed width: it is as long as
    /// the line before it and the line after it, or the one after that is the last.
    pub fn is_folded_at(&self, at: usize) -> bool {
        let next = self.piece_at(at);
        let width = |piece: usize| self.raw_of(piece).len();
        next >= 2
            && width(next - 1) == width(next - 2)
            && (width(next) == width(next - 1) || next + 1 == self.pieces.len())
    }

    pub fn excerpt(&self, span: Range<usize>) -> Excerpt {
        let position = self.piece_at(span.start);
        let (piece, raw) = (self.pieces[position], self.raw_of(position));
        let mut offsets = kept_offsets(raw).skip(span.start - piece.start).take(span.len().max(1));
        let start = offsets.next().unwrap_or(raw.len());
        let end = raw.len().min(offsets.last().unwrap_or(start) + 1);

        let before = String::from_utf8_lossy(&raw[start.saturating_sub(EXCERPT_MARGIN)..start]);
        let rest = String::from_utf8_lossy(&raw[start..raw.len().min(end + EXCERPT_MARGIN)]);
        let text = format!("{before}{}", rest.trim_end());
        let shown_line = piece.line.try_into().unwrap_or(u32::MAX);
        Excerpt {
            line: piece.line,
            column: piece.column + characters(&raw[..start]) + 1,
            located: Located::new(shown_line, &text, before.len()..before.len() + end - start, ""),
        }
    }

    /// Adds a line with its end, or a part of one that has `column` characters before it.
    pub(super) fn push(&mut self, line: u64, column: u64, bytes: &[u8]) {
        let (start, raw_start) = (self.text.len(), self.raw.len());
        copy_without_colours(bytes, &mut self.raw);
        let raw = &self.raw[raw_start..];
        self.text.resize(start + raw.len(), 0);
        self.gaps.resize(start + raw.len(), 0);

        // No branches: each byte is stored, and the next one replaces it unless it is kept.
        let (text, gaps) = (&mut self.text[start..], &mut self.gaps[start..]);
        let (mut length, mut pending) = (0, self.pending_gap);
        for &byte in raw {
            let (kept, gap) = CLASSES[usize::from(byte)];
            (text[length], gaps[length]) = (kept, pending);
            length += usize::from(kept != 0);
            pending = (pending | gap) & u8::from(kept != 0).wrapping_sub(1);
        }
        self.pending_gap = pending;
        self.text.truncate(start + length);
        self.gaps.truncate(start + length);
        match length {
            0 => self.raw.truncate(raw_start),
            _ => self.pieces.push(Piece { line, column, start, raw_start }),
        }
    }

    /// How many bytes of the file it holds.
    pub(super) fn size(&self) -> usize {
        self.raw.len()
    }

    /// Drops whole lines in front of `at`, and says by how much the rest has moved.
    pub fn drop_before(&mut self, at: usize) -> usize {
        let first = self.piece_at(at);
        let Some(&Piece { start, raw_start, .. }) = self.pieces.get(first) else { return 0 };
        self.move_sections_back(start);
        self.pieces.drain(..first);
        self.text.drain(..start);
        self.gaps.drain(..start);
        self.raw.drain(..raw_start);
        for piece in &mut self.pieces {
            piece.start -= start;
            piece.raw_start -= raw_start;
        }
        start
    }

    /// Of the headings that are passed, only the last still matters.
    fn move_sections_back(&mut self, by: usize) {
        if let Some(host) = self.take_heading(by) {
            self.sections.push_front((by, host));
        }
        self.sections.iter_mut().for_each(|section| section.0 -= by);
    }

    pub fn clear(&mut self) {
        self.move_sections_back(self.text.len());
        self.text.clear();
        self.gaps.clear();
        self.pieces.clear();
        self.raw.clear();
    }
}

/// Where in a line each of the window's characters came from.
fn kept_offsets(raw: &[u8]) -> impl Iterator<Item = usize> {
    (0..raw.len()).filter(|&offset| is_kept(raw[offset]))
}

/// The `nth` of the [`kept_offsets`], or the line's end.
fn offset_of_kept(raw: &[u8], mut nth: usize) -> usize {
    let mut start = 0;
    for run in raw.as_chunks::<128>().0 {
        let kept: u8 = run.iter().map(|&byte| u8::from(is_kept(byte))).sum();
        let Some(left) = nth.checked_sub(kept.into()) else { break };
        (start, nth) = (start + run.len(), left);
    }
    kept_offsets(&raw[start..]).nth(nth).map_or(raw.len(), |offset| start + offset)
}

pub(super) fn characters(utf8: &[u8]) -> u64 {
    utf8.iter().filter(|&&byte| byte & 0xc0 != 0x80).count() as u64
}

/// Leaves out the terminal's control sequences, as in `ESC [ 3 1 m`.
fn copy_without_colours(mut bytes: &[u8], to: &mut Vec<u8>) {
    while let Some(escape) = memchr::memchr(ESCAPE, bytes) {
        to.extend_from_slice(&bytes[..escape]);
        bytes = &bytes[escape + 1..];
        if let [b'[' | b'(', rest @ ..] = bytes {
            let parameters = rest.iter().take_while(|byte| matches!(byte, b'0'..=b'?')).count();
            let has_final = rest.get(parameters).is_some_and(u8::is_ascii_alphabetic);
            bytes = &rest[parameters + usize::from(has_final)..];
        }
    }
    to.extend_from_slice(bytes);
}
