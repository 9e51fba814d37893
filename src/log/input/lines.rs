//! What is handled line by line, on the way into the window: patches, quotations, headings, mail
//! encodings and the numbering of /dev/kmsg.

use std::hash::BuildHasher;

use memchr::{memchr, memchr_iter};
use quoted_printable::ParseMode;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::headings::Headings;
use super::window::Window;

/// How many lines can lie between two records of /dev/kmsg.
const KMSG_DETAIL_LINES: u64 = 20;

/// A shorter line may be a fragment that only happens to repeat.
const SHORTEST_QUOTATION: usize = 40;
/// No mail thread is longer.
const LAST_LINE_OF_MAIL: u64 = 50_000;

const DASHES: [char; 4] = ['\u{2011}', '\u{2013}', '\u{2014}', '\u{2212}'];
/// The first byte of each of those in UTF-8.
const PUNCTUATION_LEAD: u8 = 0xe2;

#[derive(Debug, Default)]
pub struct Lines {
    hunk: Option<Hunk>,
    kmsg: Option<Kmsg>,
    headings: Headings,
    /// For the digest of each line, the depth at which it was first quoted.
    depths: FxHashMap<u64, usize>,
}

#[derive(Clone, Copy, Debug)]
struct Kmsg {
    /// The sequence number that the next record should have.
    next: u64,
    /// How many lines have gone by since one started with a header.
    lines: u64,
}

/// The rest of a hunk of a unified diff.
#[derive(Clone, Copy, Debug)]
struct Hunk {
    quote_depth: usize,
    old_lines: u64,
    new_lines: u64,
}

impl Lines {
    /// A gap in the sequence numbers shows only if no line is skipped.
    pub fn needs_every_line(&self) -> bool {
        self.kmsg.is_some()
    }

    pub fn push(&mut self, number: u64, line: &[u8], window: &mut Window) {
        let (quote_depth, body) = unquote(line);
        if self.is_in_patch(quote_depth, body)
            || number <= LAST_LINE_OF_MAIL && self.quotes_earlier_line(quote_depth, body)
        {
            return;
        }
        if let Some(host) = self.headings.host_from(body) {
            window.start_section(&host);
        }
        if let Some(kept) = cut_by_pager(line) {
            // A stray letter spoils the value, which may have lost digits.
            return window.push(number, 0, &[kept, b"x>\n"].concat());
        }
        if self.has_lost_records(body) {
            // A gap in the numbers means the same as the kernel's own marker.
            window.push(number, 0, b"messages dropped\n");
        }
        if is_quoted_printable(line)
            && let Ok(mut text) = quoted_printable::decode(line.trim_ascii_end(), ParseMode::Robust)
        {
            text.push(b'\n');
            return window.push(number, 0, &text);
        }
        if line.starts_with(b"&gt;") {
            return window.push(number, (line.len() - body.len()) as u64, body);
        }
        if memchr(PUNCTUATION_LEAD, line).is_some() {
            // Word processors and web pages curl the dashes and apostrophes.
            let text = String::from_utf8_lossy(line).replace(DASHES, "-").replace('\u{2019}', "'");
            return window.push(number, 0, text.as_bytes());
        }
        window.push(number, 0, line);
    }

    /// A reply repeats what it answers, one level deeper. That did not happen twice.
    fn quotes_earlier_line(&mut self, depth: usize, body: &[u8]) -> bool {
        let text = body.trim_ascii();
        text.len() >= SHORTEST_QUOTATION
            && *self.depths.entry(FxBuildHasher.hash_one(text)).or_insert(depth) < depth
    }

    fn is_in_patch(&mut self, quote_depth: usize, body: &[u8]) -> bool {
        if let Some(header) = body.strip_prefix(b"@@ -") {
            self.hunk = Hunk::parse(quote_depth, header);
            return true;
        }
        let Some(hunk) = self.hunk.take().filter(|hunk| hunk.quote_depth == quote_depth) else {
            return false;
        };
        let (old, new) = match body.first() {
            Some(b'-') => (1, 0),
            Some(b'+') => (0, 1),
            Some(b' ' | b'\t' | b'\r' | b'\n') | None => (1, 1),
            Some(_) => return false,
        };
        let old_lines = hunk.old_lines.saturating_sub(old);
        let new_lines = hunk.new_lines.saturating_sub(new);
        self.hunk =
            (old_lines > 0 || new_lines > 0).then_some(Hunk { old_lines, new_lines, ..hunk });
        true
    }

    fn has_lost_records(&mut self, body: &[u8]) -> bool {
        // In a rewrapped log, only the `-;` that ends each header is left to count.
        let is_header_end = |&at: &usize| at == 0 || body[at - 1] == b'-';
        let headers = || memchr_iter(b';', body).filter(is_header_end).count() as u64;
        let Some(sequence) = kmsg_sequence(body) else {
            self.kmsg = self.kmsg.filter(|kmsg| kmsg.lines < KMSG_DETAIL_LINES).map(|kmsg| Kmsg {
                next: kmsg.next.saturating_add(headers()),
                lines: kmsg.lines + 1,
            });
            return false;
        };
        let own = u64::from(body.contains(&b';'));
        let next = sequence.saturating_add(headers().max(own));
        self.kmsg.replace(Kmsg { next, lines: 0 }).is_some_and(|kmsg| sequence > kmsg.next)
    }
}

impl Hunk {
    /// From `12,7 +12,9 @@`. A count that is left out is 1.
    fn parse(quote_depth: usize, header: &[u8]) -> Option<Self> {
        let mut ranges = header.split(|&byte| byte == b' ');
        let mut count = || match ranges.next()?.split(|&byte| byte == b',').nth(1) {
            Some(count) => decimal(count),
            None => Some(1),
        };
        Some(Self { quote_depth, old_lines: count()?, new_lines: count()? })
    }
}

/// How many times a line is quoted, as a mail or as its web page does it, and what follows.
fn unquote(mut line: &[u8]) -> (usize, &[u8]) {
    let mut depth = 0;
    while let Some(rest) = line.strip_prefix(b">").or_else(|| line.strip_prefix(b"&gt;")) {
        (depth, line) = (depth + 1, rest.strip_prefix(b" ").unwrap_or(rest));
    }
    (depth, line)
}

/// `journalctl` ends a line that is too long for the screen with `>`. Only a cut number matters.
fn cut_by_pager(line: &[u8]) -> Option<&[u8]> {
    let kept = line.trim_ascii_end().strip_suffix(b">")?;
    let is_bracket = kept.iter().any(|byte| matches!(byte, b'<' | b'>'));
    (kept.last()?.is_ascii_digit() && !is_bracket).then_some(kept)
}

/// The second number of `6,339,5140900,-;text`.
fn kmsg_sequence(line: &[u8]) -> Option<u64> {
    line.first().filter(|byte| byte.is_ascii_digit())?;
    let mut fields = line.splitn(4, |&byte| byte == b',');
    let [_, sequence, _] =
        [decimal(fields.next()?)?, decimal(fields.next()?)?, decimal(fields.next()?)?];
    Some(sequence)
}

/// A pasted mail has lost its headers, so the escapes that no log holds have to tell.
fn is_quoted_printable(line: &[u8]) -> bool {
    memchr_iter(b'=', line).any(|at| {
        let escape = line[at + 1..].trim_ascii_end();
        escape.starts_with(b"3D") || escape.starts_with(b"C2=A0") || matches!(escape, b"20" | b"09")
    })
}

pub(super) fn decimal(digits: &[u8]) -> Option<u64> {
    let digit = |byte: u8| byte.is_ascii_digit().then(|| u64::from(byte - b'0'));
    digits.first()?;
    digits.iter().try_fold(0u64, |value, &byte| value.checked_mul(10)?.checked_add(digit(byte)?))
}
