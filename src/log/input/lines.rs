//! Making a line plain: without a terminal's colours, a mail's quoting and encoding, or a word
//! processor's punctuation. The lines of a patch are left out.

use std::borrow::Cow;
use std::io;

use quoted_printable::ParseMode;

use super::characters::plain;
use super::headings::Headings;
use super::journal::Journal;
use super::records::{Place, Records, Sink};

/// A pasted mail has lost its headers, so escapes that no log holds have to tell its encoding.
const ESCAPES: [&str; 3] = ["=3D", "=C2=A0", "=E2=80"];
/// A line with so many control characters is no text.
const MOST_CONTROLS: usize = 8;

#[derive(Debug, Default)]
pub(super) struct Lines {
    hunk: Option<Hunk>,
    headings: Headings,
    journal: Journal,
    records: Records,
    /// The place of the next piece, while a very long line goes on.
    unfinished: Option<Place>,
    /// The first line that is no text.
    pub binary: Option<u64>,
}

/// The rest of a hunk of a unified diff.
#[derive(Clone, Copy, Debug)]
struct Hunk {
    depth: u32,
    old_lines: u64,
    new_lines: u64,
}

impl Lines {
    pub fn push(
        &mut self,
        line: u64,
        bytes: &[u8],
        ends_line: bool,
        sink: &mut impl Sink,
    ) -> io::Result<()> {
        let (whole, controls) = plain(bytes);
        if controls >= MOST_CONTROLS {
            self.binary.get_or_insert(line);
        }
        let (place, mut body) = match self.unfinished.take() {
            Some(place) => (place, &*whole),
            None => {
                let (depth, quoted) = unquote(&whole);
                if self.is_in_patch(depth, quoted) {
                    return Ok(());
                }
                let body = quoted.trim_start();
                (Place { line, column: (whole.len() - body.len()) as i64, depth }, body)
            }
        };
        if ends_line {
            body = body.trim_end();
        } else {
            self.unfinished =
                Some(Place { column: place.column + body.chars().count() as i64, ..place });
        }
        let body = unescape(body);
        if let Some(heading) = self.headings.read(&body) {
            self.flush(sink);
            self.records.heading = heading;
        }
        let Self { journal, records, .. } = self;
        if !journal.push(place, &body, |place, text| records.push(place, text, true, sink))? {
            // Quoted-printable ends a line that it breaks with `=`.
            let body = body
                .strip_suffix('=')
                .filter(|it| ends_line && !it.ends_with("<="))
                .unwrap_or(&body);
            records.push(place, body, ends_line, sink);
        }
        Ok(())
    }

    /// Passes on all that is left. Whatever comes next is no part of it.
    pub fn flush(&mut self, sink: &mut impl Sink) {
        self.journal.end_entry(|place, text| self.records.push(place, text, true, sink));
        self.records.flush(sink);
        self.hunk = None;
    }

    pub fn is_within_line(&self) -> bool {
        self.unfinished.is_some()
    }

    fn is_in_patch(&mut self, depth: u32, body: &str) -> bool {
        if let Some(header) = body.strip_prefix("@@ -") {
            self.hunk = Hunk::parse(depth, header);
            return self.hunk.is_some();
        }
        let Some(hunk) = self.hunk.take().filter(|hunk| hunk.depth == depth) else { return false };
        let (old, new) = match body.bytes().next() {
            Some(b'-') => (1, 0),
            Some(b'+') => (0, 1),
            Some(b' ') | None => (1, 1),
            Some(_) => return false,
        };
        let old_lines = hunk.old_lines.saturating_sub(old);
        let new_lines = hunk.new_lines.saturating_sub(new);
        self.hunk =
            (old_lines > 0 || new_lines > 0).then_some(Hunk { old_lines, new_lines, depth });
        true
    }
}

impl Hunk {
    /// From `12,7 +12,9 @@`. A count that is left out is 1.
    fn parse(depth: u32, header: &str) -> Option<Self> {
        let mut ranges = header.split(' ');
        let mut count = || ranges.next()?.split(',').nth(1).map_or(Some(1), |it| it.parse().ok());
        Some(Self { depth, old_lines: count()?, new_lines: count()? })
    }
}

/// How many times a line is quoted, as a mail or as its web page does it, and what follows.
fn unquote(mut line: &str) -> (u32, &str) {
    let mut depth = 0;
    while let Some(rest) =
        [">", "|", "&gt;"].iter().find_map(|it| line.trim_start().strip_prefix(it))
    {
        (depth, line) = (depth + 1, rest.strip_prefix(' ').unwrap_or(rest));
    }
    (depth, line)
}

fn unescape(line: &str) -> Cow<'_, str> {
    if memchr::memchr2(b'=', b'&', line.as_bytes()).is_none() {
        return line.into();
    }
    if line.contains("&gt;") {
        return line.replace("&gt;", ">").replace("&lt;", "<").into();
    }
    let is_encoded =
        ESCAPES.iter().any(|it| line.contains(it)) || line == "=20" || line.ends_with(" =20");
    match is_encoded.then(|| quoted_printable::decode(line, ParseMode::Robust)) {
        Some(Ok(bytes)) => plain(&bytes).0.trim().to_owned().into(),
        _ => line.into(),
    }
}
