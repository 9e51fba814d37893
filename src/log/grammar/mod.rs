//! From a window of text to messages.

mod forms;
mod pattern;
mod refusal;
mod traces;

use std::io::{self, Read};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use memchr::memmem;

pub use self::pattern::Fields;
use self::pattern::Pattern;
use super::carrier::{self, Gap, Names, Prefixes, Stamp, Window};
use super::message::{Context, Line, Message};

/// A wording is looked for by this many of its first characters, so that a cut line still shows.
const ANCHOR: usize = 15;
/// How far from its anchor the rest of a garbled message is looked for.
const NEARBY: usize = 120;
/// More than the longest message, and than the longest prefix.
const LOOK_AHEAD: usize = 2 * pattern::MAX_BYTES;
const LOOK_BEHIND: usize = 512;

/// Who prints a wording, which decides what has to stand in front of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Speaker {
    /// After an interface's name.
    Interface,
    /// The same, for wordings that other drivers' lines resemble.
    AnyInterface,
    /// After a driver's name and a card's address.
    Card,
    /// After the name of a function of OpenSM.
    OpenSm,
    /// The 2006 trace, which may or may not name its card.
    Printk,
    /// The first value names the card.
    Trace,
    /// The same, for lines that are no part of a trace.
    Probe,
    /// After ftrace's prefix. The first value may name the card.
    Kprobe { names_card: bool },
    /// Unmistakable when whole, and too common to report when not.
    Tool,
    /// About the log itself, anywhere in a line.
    Logger,
    /// About the log itself, at the start of a line.
    Banner,
}

type Meaning = Box<dyn Fn(&Fields<'_>) -> Option<Message> + Send + Sync>;

struct Form {
    #[cfg(test)]
    wording: String,
    pattern: Pattern,
    speaker: Speaker,
    meaning: Meaning,
}

impl Form {
    fn anchor(&self) -> &[u8] {
        let first = self.pattern.texts().next().unwrap_or_default();
        &first[..first.len().min(ANCHOR)]
    }
}

struct Grammar {
    forms: Vec<Form>,
    anchors: AhoCorasick,
    /// For each form, all those that could match where its anchor does.
    rivals: Vec<Vec<usize>>,
}

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let forms = forms::all();
    let anchors = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::DFA))
        .prefilter(false)
        .build(forms.iter().map(Form::anchor))
        .expect("the anchors are few and short");
    let rivals_of = |form: &Form| {
        (0..forms.len()).filter(|&rival| form.anchor().starts_with(forms[rival].anchor())).collect()
    };
    Grammar { rivals: forms.iter().map(rivals_of).collect(), anchors, forms }
});

/// Calls `hear` with each message of a log, in order.
pub fn read(
    file: usize,
    input: impl Read,
    hear: impl FnMut(Message, &Context<'_>),
) -> io::Result<()> {
    let mut scanner =
        Scanner { file, hear, names: Names::default(), position: 0, floor: 0, heading: None };
    carrier::read(input, |window, ends| scanner.scan(window, ends))
}

struct Scanner<F> {
    file: usize,
    hear: F,
    names: Names,
    position: usize,
    /// The end of the last message.
    floor: usize,
    /// The host of a heading that no message has followed yet.
    heading: Option<String>,
}

/// What stands directly in front of a message.
struct Lead<'a> {
    stamp: Stamp<'a>,
    source: Option<&'a str>,
    is_mlx4: bool,
}

impl<F: FnMut(Message, &Context<'_>)> Scanner<F> {
    fn scan(&mut self, window: &mut Window, ends: bool) {
        let length = window.text().len();
        let limit = if ends { length } else { length.saturating_sub(LOOK_AHEAD) };
        while self.position < limit {
            let found = GRAMMAR.anchors.find(&window.text()[self.position..]);
            match found.filter(|found| self.position + found.start() < limit) {
                Some(found) => {
                    let at = self.position + found.start();
                    self.heading = window.take_heading(at).or(self.heading.take());
                    let end = self.read_at(window, at, &GRAMMAR.rivals[found.pattern()]);
                    self.floor = end.unwrap_or(self.floor);
                    self.position = end.unwrap_or(at + 1);
                }
                None => self.position = limit,
            }
        }
        if ends {
            window.clear();
            (self.position, self.floor) = (0, 0);
        } else {
            let moved = window.drop_before(self.position.saturating_sub(LOOK_BEHIND));
            (self.position, self.floor) = (self.position - moved, self.floor.saturating_sub(moved));
        }
    }

    /// Reads the message that starts at `at`, if one does, and gives its end.
    fn read_at(&mut self, window: &Window, at: usize, rivals: &[usize]) -> Option<usize> {
        let forms = || rivals.iter().map(|&form| &GRAMMAR.forms[form]);
        let mut fields = Fields::new(window);
        for form in forms() {
            let Some(end) = form.pattern.matches(at, &mut fields) else { continue };
            let Some(message) = (form.meaning)(&fields) else { continue };
            let lead = self.lead(form, window, at);
            if !is_record(form, &lead, window, end) {
                return None;
            }
            let named = matches!(
                form.speaker,
                Speaker::Trace | Speaker::Probe | Speaker::Kprobe { names_card: true }
            );
            let source = if named { Some(fields.word(0)) } else { lead.source };
            self.announce(message, form, Lead { source, ..lead }, &fields);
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
            matches!(form.speaker, Speaker::Printk | Speaker::Trace | Speaker::Kprobe { .. });
        let located = window.excerpt(at..at + 1).located;
        let (_, first, rest) = located.split();
        let excerpt = first.chars().chain(rest.chars()).take(NEARBY).collect();
        self.announce(Message::Garbled { may_change_table, excerpt }, form, lead, &fields);
        Some(at + form.anchor().len())
    }

    fn lead<'a>(&self, form: &Form, window: &'a Window, at: usize) -> Lead<'a> {
        let mut stamp = Stamp::before(window, self.floor, at);
        let (driver, source) = match form.speaker {
            Speaker::Interface | Speaker::AnyInterface => ("", stamp.take_interface(&self.names)),
            Speaker::OpenSm => ("", stamp.take_function().then_some("")),
            _ => stamp.take_card().map_or(("", None), |(driver, card)| (driver, Some(card))),
        };

        Lead { stamp, source, is_mlx4: driver.starts_with("mlx4") }
    }

    fn announce(&mut self, message: Message, form: &Form, lead: Lead<'_>, fields: &Fields<'_>) {
        let Lead { mut stamp, source, is_mlx4 } = lead;
        let source = source.unwrap_or_default();
        if form.speaker == Speaker::Interface {
            self.names.remember(source.as_bytes());
        }
        let task = matches!(form.speaker, Speaker::Kprobe { .. }).then(|| stamp.task()).flatten();
        let Prefixes { host, likely_host, uptime, clock } = stamp.take_prefixes();
        let line = Line { file: self.file, number: fields.window.line(stamp.start) };
        if let Some(host) = likely_host.or(self.heading.take()) {
            let context =
                Context { line, host: &host, source, is_mlx4, uptime, clock, task, fields };
            (self.hear)(Message::Heading, &context);
        }
        (self.hear)(message, &Context { line, host, source, is_mlx4, uptime, clock, task, fields });
    }
}

/// Tells a log's record from the same words in prose or in source code.
fn is_record(form: &Form, lead: &Lead<'_>, window: &Window, end: usize) -> bool {
    let after = &window.text()[end..];
    if after.strip_prefix(b".").unwrap_or(after).starts_with(b"\\n\"") {
        return false;
    }
    let ends_line = window.gap(end + usize::from(after.starts_with(b"."))) == Gap::Break;
    match (form.speaker, lead.source) {
        (Speaker::Interface, Some(name)) => {
            ends_line || form.pattern.has_gid() || name.contains(|c: char| c.is_ascii_digit())
        }
        (Speaker::Interface | Speaker::Card, None) => lead.stamp.is_at_record_start() && ends_line,
        (Speaker::AnyInterface, None) => false,
        (Speaker::OpenSm, None) | (Speaker::Banner, _) => lead.stamp.is_at_record_start(),
        _ => true,
    }
}

/// Whether text that failed to match was meant as this form all the same.
fn is_garbled(form: &Form, lead: &Lead<'_>, window: &Window, at: usize) -> bool {
    let nearby = &window.text()[at..window.text().len().min(at + NEARBY)];
    let mut texts = form.pattern.texts();
    match (form.speaker, lead.source) {
        (Speaker::Trace, _) => true,
        (Speaker::Kprobe { .. }, _) => lead.stamp.task().is_some(),
        // Stack traces and prose name the functions too.
        (Speaker::Printk, _) => texts.next().is_some_and(|first| nearby.starts_with(first)),
        (Speaker::Interface | Speaker::Card | Speaker::OpenSm, Some(_)) => {
            let first = form.pattern.texts().next().unwrap_or_default();
            let same =
                first.iter().zip(nearby).take_while(|(wanted, found)| wanted == found).count();
            // Other messages start as ours do: `Failed to initialize queue pair table`.
            let is_ours = 2 * same > first.len() || window.gap(at + same) == Gap::Break;
            let longest = texts.max_by_key(|text| text.len()).unwrap_or_default();
            let is_named = form.speaker != Speaker::Interface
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

    /// In a long file, a line is read only if it holds a hint or lies next to one that does.
    #[test]
    fn every_wording_holds_a_hint_or_has_a_neighbour_that_does() {
        let beside_a_hint =
            ["port's ", "requested mcast", "mlid..", "mtu..", "rate..", "saquery", "0x08 ->"];
        for Form { wording, speaker, .. } in forms::all() {
            let prefix = match speaker {
                Speaker::Card => "ib_mthca 0000:04:00.0: ",
                _ if wording.starts_with("profile") => "ib_mthca 0000:04:00.0: ",
                _ => "ib0: ",
            };
            let line = format!("{prefix}{wording}").to_lowercase();
            let mut hints = carrier::HINTS.iter().chain(&beside_a_hint);
            assert!(hints.any(|hint| line.contains(hint)), "{line}");
        }
    }
}
