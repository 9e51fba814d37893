//! Finding the table's wordings in a window of text.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use memchr::memmem;

use super::form::{ANCHOR, Form, Printer};
use super::message::{Line, Message, MessageContext, Module, Tone};
use super::pattern::{self, Fields};
use super::{table, unlisted};
use crate::log::input::{
    self, Gap, InterfaceNames, Keywords, Prefix, PrefixReader, Window, squeezed_length,
};

/// How far from its anchor the rest of a garbled message is looked for.
const NEARBY: usize = 120;
/// More than the longest message, and than the longest prefix.
const LOOK_AHEAD: usize = 2 * pattern::MAX_BYTES;
const LOOK_BEHIND: usize = 512;
/// A longer line has lost its line ends, so other records may lie between its messages.
const LONGEST_RECORD: usize = 400;

struct Grammar {
    forms: Vec<Form>,
    keywords: Keywords,
    anchors: AhoCorasick,
    /// For each form, all those that could match where its anchor does.
    candidates: Vec<Vec<usize>>,
}

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let forms = table::all();
    let anchors = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::DFA))
        .prefilter(false)
        .build(forms.iter().map(Form::anchor))
        .expect("the anchors are few and short");
    let candidates_of = |form: &Form| {
        (0..forms.len()).filter(|&other| form.anchor().starts_with(forms[other].anchor())).collect()
    };
    let keywords = Keywords::new(table::KEYWORDS.split('|'));
    Grammar { candidates: forms.iter().map(candidates_of).collect(), keywords, anchors, forms }
});

/// Turns logs into messages, one log after another.
#[derive(Debug, Default)]
pub struct Parser {
    /// The host of the last heading, whose lines are those that name no host of their own.
    heading: String,
}

impl Parser {
    /// Calls `deliver` with each message of a log, in order.
    pub fn read(
        &mut self,
        file: usize,
        input: impl Read,
        deliver: impl FnMut(Message, &MessageContext<'_>),
    ) -> io::Result<()> {
        let (names, position, floor, examined, next_heading) = Default::default();
        let heading = &mut self.heading;
        let mut scanner =
            Scanner { file, deliver, names, position, floor, examined, heading, next_heading };
        input::read(input, &GRAMMAR.keywords, |window, ends| scanner.scan(window, ends))
    }
}

struct Scanner<'p, F> {
    file: usize,
    deliver: F,
    names: InterfaceNames,
    position: usize,
    /// The end of the last message.
    floor: usize,
    /// How far the text that is in no message has been looked at.
    examined: usize,
    heading: &'p mut String,
    /// A heading that no message has followed yet.
    next_heading: Option<String>,
}

/// What stands directly in front of a message.
struct Lead<'a> {
    reader: PrefixReader<'a>,
    source: Option<&'a str>,
    module: Module,
}

impl<F: FnMut(Message, &MessageContext<'_>)> Scanner<'_, F> {
    fn scan(&mut self, window: &mut Window, ends: bool) {
        let length = window.text().len();
        let limit = if ends { length } else { length.saturating_sub(LOOK_AHEAD) };
        while self.position < limit {
            let found = GRAMMAR.anchors.find(&window.text()[self.position..]);
            match found.filter(|found| self.position + found.start() < limit) {
                Some(found) => {
                    let at = self.position + found.start();
                    let line_start = window.line_at(at).0.start;
                    self.examine(window, line_start);
                    self.next_heading = window.take_heading(at).or(self.next_heading.take());
                    let end = self.read_at(window, at, &GRAMMAR.candidates[found.pattern()]);
                    self.examined = end.unwrap_or(self.examined);
                    self.floor = end.unwrap_or(self.floor);
                    self.position = end.unwrap_or(at + 1);
                }
                None => self.position = limit,
            }
        }
        if ends {
            self.examine(window, length);
            window.clear();
            (self.position, self.floor, self.examined) = (0, 0, 0);
        } else if self.position < length {
            let line_start = window.line_at(self.position).0.start;
            self.examine(window, line_start);
            let moved = window.drop_before(self.position.saturating_sub(LOOK_BEHIND));
            self.examined = self.examined.saturating_sub(moved);
            (self.position, self.floor) = (self.position - moved, self.floor.saturating_sub(moved));
        }
    }

    /// Passes on the lines up to `end` that hold no message. `end` starts a line, or ends the text.
    fn examine(&mut self, window: &mut Window, end: usize) {
        while self.examined < end {
            let (line, raw) = window.line_at(self.examined);
            let is_wanted = self.examined == line.start || raw.len() > LONGEST_RECORD;
            let part = std::mem::replace(&mut self.examined, line.end)..line.end;
            if is_wanted {
                self.next_heading = window.take_heading(part.start).or(self.next_heading.take());
                self.read_unlisted(window, part, |_| true);
            }
        }
    }

    fn read_unlisted(
        &mut self,
        window: &Window,
        part: Range<usize>,
        is_wanted: fn(&Message) -> bool,
    ) {
        let raw = unlisted::as_printed(window.raw(part.clone()));
        for (offset, message) in
            unlisted::read(&raw, &self.names).into_iter().filter(|it| is_wanted(&it.1))
        {
            let at = (part.start + squeezed_length(&raw[..offset])).min(part.end - 1);
            let reader = PrefixReader::before(window, part.start, at);
            let mut fields = Fields::new(window);
            fields.whole = at..part.end;
            self.deliver_from(
                message,
                Printer::Tool,
                Lead { reader, source: None, module: Module::Unknown },
                &fields,
            );
        }
    }

    /// Reads the message that starts at `at`, if one does, and gives its end.
    fn read_at(&mut self, window: &Window, at: usize, candidates: &[usize]) -> Option<usize> {
        let forms = || candidates.iter().map(|&form| &GRAMMAR.forms[form]);
        let mut fields = Fields::new(window);
        for form in forms() {
            let Some(end) = form.pattern.matches(at, &mut fields) else { continue };
            let Some(message) = (form.meaning)(&fields) else { continue };
            let lead = self.lead(form, window, at);
            if !is_record(form, &lead, window, end) {
                return None;
            }
            if self.examined < lead.reader.start && window.line_at(at).1.len() > LONGEST_RECORD {
                // What stands in front is mostly this message's own prefix.
                let is_trouble = |it: &Message| {
                    !matches!(it, Message::Unread(Tone::Neutral, _) | Message::Frame(_))
                };
                self.read_unlisted(window, self.examined..lead.reader.start, is_trouble);
            }
            let named = matches!(
                form.printer,
                Printer::Trace | Printer::Probe | Printer::Kprobe { names_card: true }
            );
            let source = if named { Some(fields.word(0)) } else { lead.source };
            self.deliver_from(message, form.printer, Lead { source, ..lead }, &fields);
            return Some(end);
        }

        // A format string is source code, not a garbled line.
        if matches!(window.text().get(fields.reached), Some(b'%' | b'"' | b'\\')) {
            return None;
        }
        let (form, lead) = forms().find_map(|form| {
            let lead = self.lead(form, window, at);
            is_garbled(form, &lead, window, at).then_some((form, lead))
        })?;
        let may_change_table =
            matches!(form.printer, Printer::Printk | Printer::Trace | Printer::Kprobe { .. });
        let located = window.excerpt(at..at + 1).located;
        let (_, first, rest) = located.split();
        let excerpt = first.chars().chain(rest.chars()).take(NEARBY).collect();
        self.deliver_from(
            Message::Garbled { may_change_table, excerpt },
            form.printer,
            lead,
            &fields,
        );
        Some(at + form.anchor().len())
    }

    fn lead<'a>(&self, form: &Form, window: &'a Window, at: usize) -> Lead<'a> {
        let mut reader = PrefixReader::before(window, self.floor, at);
        let (driver, source) = match form.printer {
            Printer::Interface | Printer::AnyInterface => ("", reader.take_interface(&self.names)),
            Printer::OpenSm => ("", reader.take_function().then_some("")),
            _ => reader.take_card().map_or(("", None), |(driver, card)| (driver, Some(card))),
        };

        let module = match driver {
            "" => Module::Unknown,
            "ib_mthca" => Module::Mthca,
            _ => Module::Mlx4,
        };
        Lead { reader, source, module }
    }

    fn deliver_from(
        &mut self,
        message: Message,
        printer: Printer,
        lead: Lead<'_>,
        fields: &Fields<'_>,
    ) {
        let Lead { mut reader, source, module } = lead;
        let source = source.unwrap_or_default();
        if printer == Printer::Interface {
            self.names.remember(source.as_bytes());
        }
        let task = matches!(printer, Printer::Kprobe { .. }).then(|| reader.task()).flatten();
        let Prefix { host, uptime, clock } = reader.take_prefix();
        let line = Line { file: self.file, number: fields.window.line(reader.start) };
        let heading = self.next_heading.take().map(|name| std::mem::replace(self.heading, name));
        let context = MessageContext {
            line,
            host: self.heading,
            source,
            module,
            uptime,
            clock,
            task,
            fields,
        };
        if heading.is_some_and(|previous| previous.is_empty()) {
            (self.deliver)(Message::FirstHeading, &context);
        }
        let host = if host.is_empty() { context.host } else { host };
        (self.deliver)(message, &MessageContext { host, ..context });
    }
}

/// Tells a log's record from the same words in prose or in source code.
fn is_record(form: &Form, lead: &Lead<'_>, window: &Window, end: usize) -> bool {
    let after = &window.text()[end..];
    if after.strip_prefix(b".").unwrap_or(after).starts_with(b"\\n\"") {
        return false;
    }
    let ends_line = window.gap(end + usize::from(after.starts_with(b"."))) == Gap::Break;
    match (form.printer, lead.source) {
        (Printer::Interface, Some(name)) => {
            ends_line || form.pattern.has_gid() || name.contains(|c: char| c.is_ascii_digit())
        }
        (Printer::Interface | Printer::Card, None) => lead.reader.is_at_record_start() && ends_line,
        (Printer::AnyInterface, None) => false,
        (Printer::OpenSm, None) | (Printer::Banner, _) => lead.reader.is_at_record_start(),
        _ => true,
    }
}

/// Whether text that failed to match was meant as this form all the same.
fn is_garbled(form: &Form, lead: &Lead<'_>, window: &Window, at: usize) -> bool {
    let nearby = &window.text()[at..window.text().len().min(at + NEARBY)];
    let mut texts = form.pattern.texts();
    match (form.printer, lead.source) {
        (Printer::Trace, _) => true,
        (Printer::Kprobe { .. }, _) => lead.reader.task().is_some(),
        // Stack traces and prose name the functions too.
        (Printer::Printk, _) => texts.next().is_some_and(|first| nearby.starts_with(first)),
        (Printer::Interface | Printer::Card | Printer::OpenSm, Some(_)) => {
            let first = form.pattern.texts().next().unwrap_or_default();
            let same =
                first.iter().zip(nearby).take_while(|(wanted, found)| wanted == found).count();
            // Other messages start as ours do: `Failed to initialize queue pair table`.
            let is_ours = 2 * same > first.len() || window.gap(at + same) == Gap::Break;
            let longest = texts.max_by_key(|text| text.len()).unwrap_or_default();
            let is_named = form.printer != Printer::Interface
                || lead.source.is_some_and(|name| name.contains(|c: char| c.is_ascii_digit()));
            is_named
                && is_ours
                && (form.anchor().len() == ANCHOR || memmem::find(nearby, longest).is_some())
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In a long file, a line is read only if it holds a keyword or lies next to one that does.
    #[test]
    fn every_wording_holds_a_keyword_or_has_a_neighbour_that_does() {
        let beside_a_keyword =
            ["port's ", "requested mcast", "mlid..", "mtu..", "rate..", "saquery", "0x08 ->"];
        let mut lines = Vec::new();
        for Form { wording, printer, .. } in table::all() {
            let prefix = match printer {
                Printer::Card => "ib_mthca 0000:04:00.0: ",
                _ if wording.starts_with("profile") => "ib_mthca 0000:04:00.0: ",
                Printer::Interface => "ib0: ",
                Printer::OpenSm if wording.starts_with("ERR ") => "0x01 -> ",
                _ => "any: ",
            };
            lines.push(format!("{prefix}{wording}").to_lowercase());
        }
        let keywords = || table::KEYWORDS.split('|').chain(beside_a_keyword);
        lines.retain(|line| !keywords().any(|keyword| line.contains(keyword)));
        assert!(lines.is_empty(), "add a word of each line to KEYWORDS: {lines:#?}");
    }
}
