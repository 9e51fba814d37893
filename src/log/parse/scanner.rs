//! Finding the rows' wordings in a record, from its start to its end.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::io;
use std::sync::LazyLock;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::message::{Context, Message, Tone};
use super::row::{Printer, Row};
use super::scan::{Scan, UNMISTAKABLE};
use super::{rows, unknown};
use crate::log::diagnosis::Line;
use crate::log::input::{Fields, Prefilter, Record, Sink, Source, after_blanks, unbroken};

/// How many interfaces with names of the user's choice are watched for unknown lines.
const MAX_OWN_NAMES: usize = 256;
/// A file with more messages than this is no mail, in which one could be a quotation.
const MAX_QUOTABLE: usize = 50_000;

struct Grammar {
    rows: Vec<Row>,
    /// For each [`slot`], the rows whose fixed text can start so.
    by_start: Vec<Vec<usize>>,
    listings: Vec<usize>,
}

/// A number for two characters, in either case.
fn slot(first: u8, second: u8) -> usize {
    usize::from(first | 0x20) % 128 * 32 + usize::from(second) % 32
}

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let (rows, mut by_start, mut listings) = (rows::all(), vec![Vec::new(); 128 * 32], Vec::new());
    for (number, row) in rows.iter().enumerate() {
        match *unbroken(row.pattern.start()).as_bytes() {
            _ if row.printer == Printer::Listing => listings.push(number),
            [first, second, ..] => by_start[slot(first, second)].push(number),
            [first] => (0..32).for_each(|second| by_start[slot(first, second)].push(number)),
            [] => panic!("only a listing's row can start with a value"),
        }
    }
    Grammar { rows, by_start, listings }
});

/// Turns logs into messages, one log after another.
#[derive(Debug, Default)]
pub struct Parser {
    /// Once it has more phrases than [`PREFILTER`].
    prefilter: Option<Prefilter>,
    /// The interfaces that have shown themselves to be IPoIB's, though their names do not.
    own_names: FxHashSet<String>,
    /// For the digest of each message of this file, the depth at which it was first quoted.
    depths: FxHashMap<u64, u32>,
}

static PREFILTER: LazyLock<Prefilter> = LazyLock::new(|| {
    // The usual names of interfaces, and those of many modules, start with these letters.
    let mut prefilter = Prefilter::new(*b"ib");
    let rows = GRAMMAR.rows.iter().filter(|row| row.printer != Printer::Listing);
    let phrases = rows.map(|row| row.pattern.longest_text());
    let others = unknown::STACK.into_iter().chain(unknown::OPENSM_LEVELS).chain(rows::IN_FRAMES);
    let all = phrases.chain(others).chain(unknown::MENTIONS.map(str::trim));
    BTreeSet::from_iter(all).into_iter().for_each(|it| prefilter.add(it));
    prefilter
});

impl Parser {
    /// Calls `deliver` with each message of a log, in order. Gives the first line that is no text.
    pub fn read(
        &mut self,
        file: usize,
        source: Source<'_>,
        deliver: impl FnMut(Message, &Context<'_>),
    ) -> io::Result<Option<u64>> {
        self.depths.clear();
        source.read(&mut Scanner { parser: self, file, deliver })
    }
}

struct Scanner<'p, F> {
    parser: &'p mut Parser,
    file: usize,
    deliver: F,
}

/// A message, and who printed it if a row says so.
struct Found<'a> {
    message: Message,
    printer: Option<Printer>,
    fields: Fields<'a>,
}

impl<F: FnMut(Message, &Context<'_>)> Sink for Scanner<'_, F> {
    fn take(&mut self, record: &Record<'_>) -> usize {
        let mut scan = Scan::new(record);
        if record.follows_gap {
            let (message, fields) = (Message::LinesLost, Fields::default());
            self.deliver(&scan, Found { message, printer: None, fields });
        }
        // A line of the stack may have been wrapped before its wording starts.
        let ours = unknown::start_in(record.text, 0..record.length, &self.parser.own_names);
        let mut limit =
            ours.map_or(0, |start| unknown::end_of(record.text, start)).max(record.length);
        let mut at = 0;
        while at < limit || at < record.text.len() && scan.follows_label(at) {
            if let Some(found) = read_message(&scan, at, ours.is_some()) {
                self.read_unknown(&mut scan, at, found.printer);
                (at, limit) = (found.fields.whole.end.max(at + 1), record.length);
                self.deliver(&scan, found);
                scan.floor = at;
            } else if at < limit {
                at = scan.step(at);
            } else {
                break;
            }
        }
        self.read_unknown(&mut scan, limit, None);
        let line = &record.text[..record.length];
        if let Some(message) = (scan.floor == 0).then(|| unknown::mention(line)).flatten() {
            let fields = Fields::without_values(record.text, 0..record.length);
            self.deliver(&scan, Found { message, printer: None, fields });
        }
        limit.max(scan.floor)
    }

    fn prefilter(&self) -> Option<&Prefilter> {
        Some(self.parser.prefilter.as_ref().unwrap_or(&PREFILTER))
    }
}

/// The message that starts at `at`, if one does. `is_ours` says that the line is the stack's.
fn read_message<'a>(scan: &Scan<'a>, at: usize, is_ours: bool) -> Option<Found<'a>> {
    let (text, bytes) = (scan.record.text, scan.record.text.as_bytes());
    bytes[at].is_ascii_graphic().then_some(())?;
    let second = bytes.get(after_blanks(text, at + 1)).copied().unwrap_or_default();
    let is_in_word = at > scan.floor && bytes[at - 1..=at].iter().all(u8::is_ascii_alphanumeric);
    let rows = GRAMMAR.by_start[slot(bytes[at], second)].iter().map(|&it| &GRAMMAR.rows[it]);
    let mut rows = rows.filter(|row| !is_in_word || row.pattern.start().len() >= UNMISTAKABLE);
    let read = |row: &'static Row, text| {
        let fields = row.pattern.matches(text, at)?;
        Some((row, Found { message: (row.meaning)(&fields)?, printer: Some(row.printer), fields }))
    };
    let line_end = || text[at..].bytes().take(4096).position(|it| it == b'\n').map(|it| at + it);
    let listed = || {
        (!scan.record.prefix.is_stamped() && scan.is_at_start(at)).then_some(())?;
        let line = &text[..line_end().unwrap_or(text.len())];
        GRAMMAR.listings.iter().find_map(|&it| read(&GRAMMAR.rows[it], line))
    };
    if let Some((row, found)) = rows.clone().find_map(|row| read(row, text)).or_else(listed) {
        // A sentence may quote such a line. That is no event, but it leaves no room for an all-clear.
        let quoted = || {
            Message::Unread(Tone::Neutral, unknown::quotation(&text[found.fields.whole.clone()]))
        };
        let span = found.fields.whole.clone();
        let is_hearsay = found.message.is_success() && scan.is_in_sentence(row.printer, span.start);
        return match scan.is_record(row, span) && !is_hearsay {
            true => Some(found),
            false => (row.pattern.has_gid() && !is_ours)
                .then(quoted)
                .map(|message| Found { message, ..found }),
        };
    }
    let (row, end) = rows.find_map(|row| Some((row, scan.garbled_end(row, at)?)))?;
    let excerpt = unknown::quotation(&text[at..line_end().unwrap_or(text.len())]);
    let may_change_table = matches!(row.printer, Printer::Trace { .. });
    let message = Message::Garbled { may_change_table, excerpt };
    Some(Found {
        message,
        printer: Some(row.printer),
        fields: Fields::without_values(text, at..end),
    })
}

impl<F: FnMut(Message, &Context<'_>)> Scanner<'_, F> {
    /// Reports a line of the stack between the last message and `end`, unless it is only the names
    /// in front of the next message, which `next` prints.
    fn read_unknown(&mut self, scan: &mut Scan<'_>, end: usize, next: Option<Printer>) {
        let (text, end) = (scan.record.text, scan.start_of(end, next));
        let Some(start) = unknown::start_in(text, scan.floor..end, &self.parser.own_names) else {
            return;
        };
        let line = text[start.min(end)..end].trim_end();
        let says_more =
            line.split_whitespace().skip_while(|it| !it.ends_with(':')).nth(1).is_some();
        let is_line = says_more && (next.is_none() || !line.ends_with(':'))
            || next.is_none() && line.contains(' ') && !line.contains(':');
        if let Some(message) = unknown::message(line).filter(|_| is_line) {
            let fields = Fields::without_values(text, start..end);
            self.deliver(scan, Found { message, printer: None, fields });
            scan.floor = end;
        }
    }

    fn deliver(&mut self, scan: &Scan<'_>, Found { message, printer, fields }: Found<'_>) {
        let (record, at) = (scan.record, fields.whole.start);
        let label = printer.and_then(|printer| scan.source(at, printer));
        let source = match printer {
            Some(Printer::Probe | Printer::Trace { names_card: true }) => fields.word(0),
            _ => label.map(|label| label.name.clone()).unwrap_or_default(),
        };
        // A reply repeats what it answers, one level deeper. That did not happen twice.
        let Parser { depths, own_names, prefilter } = &mut *self.parser;
        if depths.len() < MAX_QUOTABLE {
            let digest = (record.prefix, &source, unbroken(&record.text[fields.whole.clone()]));
            if *depths.entry(FxBuildHasher.hash_one(digest)).or_insert(record.depth) < record.depth
            {
                return;
            }
        }
        let is_own_name = printer == Some(Printer::Interface)
            && label.is_some()
            && !unknown::is_usual_interface(&source);
        if is_own_name && own_names.len() < MAX_OWN_NAMES && own_names.insert(source.to_string()) {
            prefilter.get_or_insert_with(|| PREFILTER.extended()).add(&format!("{source}: "));
        }
        let start = scan.start_of(at, printer);
        let is_kernels =
            label.is_some() || printer.is_none() || matches!(message, Message::Printk(..));
        let host = &*record.host_of(start, scan.floor == 0, is_kernels);
        let line = Line { file: self.file, number: record.line_at(start) };
        let is_mlx4 = label.is_some_and(|label| label.card == Some(true));
        (self.deliver)(
            message,
            &Context { line, host, source: &source, is_mlx4, record, fields: &fields },
        );
    }
}
