//! What stands in front of a wording in its record, and whether that makes it a log's own line.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use super::row::{Printer, Row};
use crate::log::input::{Pattern, Record, after_blanks, is_in_name, literal};

/// So much of a wording's start is unmistakable, even if the line is cut or stuck to a word.
pub const UNMISTAKABLE: usize = 17;
/// The kernel's limit on an interface's name.
const MAX_NAME: usize = 15;
const MAIL_HEADERS: [&str; 3] = ["subject", "re", "fwd"];

/// A name and a colon, as in `ib0:`, or a driver with its card.
pub struct Label<'a> {
    /// It ends where the text after it starts.
    span: Range<usize>,
    pub name: Cow<'a, str>,
    /// Whether the card is mlx4's, if it names one.
    pub card: Option<bool>,
}

/// How far a record has been read.
pub struct Scan<'a> {
    pub record: &'a Record<'a>,
    /// The end of the last message.
    pub floor: usize,
    label: Option<Label<'a>>,
}

impl<'a> Scan<'a> {
    pub fn new(record: &'a Record<'a>) -> Self {
        Self { record, floor: 0, label: None }
    }

    /// Moves on from a place where no message starts, over a label if one does.
    pub fn step(&mut self, at: usize) -> usize {
        let bytes = self.record.text.as_bytes();
        let starts_word = is_in_name(bytes[at]) && (at == self.floor || !is_in_name(bytes[at - 1]));
        let Some(new) = starts_word.then(|| self.label_at(at)).flatten() else { return at + 1 };
        let end = new.span.end;
        match &mut self.label {
            // Some vendors' builds print the function after the interface.
            Some(old) if old.span.end == at && new.name.starts_with("ipoib_") => old.span.end = end,
            label => *label = Some(new),
        }
        end
    }

    fn label_at(&self, at: usize) -> Option<Label<'a>> {
        static FORMS: LazyLock<[Pattern; 3]> =
            LazyLock::new(|| ["ib_mthca %P:", "mlx4_core %P:", "%w:"].map(Pattern::new));
        let Record { text, prefix, is_whole, .. } = *self.record;
        // Most words have no colon near them.
        memchr::memchr(b':', &text.as_bytes()[at..text.len().min(at + 48)])?;
        let mut forms = FORMS.iter().zip([Some(false), Some(true), None]);
        let (found, card) = forms.find_map(|(form, card)| Some((form.matches(text, at)?, card)))?;
        let (name, end) = (found.word(0), after_blanks(text, found.whole.end));
        // A word at the end of a line starts the next line's name only if it can be nothing else.
        let is_usual = name.starts_with("ib") || name.starts_with("mlx");
        let may_be_cut = card.is_some() || at == 0 && is_whole && (is_usual || prefix.is_stamped());
        let is_label = end > found.whole.end || end == text.len();
        let is_name = may_be_cut || !text[found.span(0)].contains('\n');
        (is_label && is_name).then_some(Label { span: at..end, name, card })
    }

    pub fn follows_label(&self, at: usize) -> bool {
        self.label.as_ref().is_some_and(|label| label.span.end == at)
    }

    /// Whether only a logger's prefix stands in front, or a host's name.
    pub fn is_at_start(&self, at: usize) -> bool {
        let is_first = at == 0 || self.label.as_ref().is_some_and(|label| label.span == (0..at));
        self.record.is_whole && is_first || self.record.text.as_bytes()[..at].ends_with(b"\n")
    }

    /// The label in front of `at`, if it is of a kind that this printer has there.
    pub fn source(&self, at: usize, printer: Printer) -> Option<&Label<'a>> {
        self.label.as_ref().filter(|label| label.span.end == at).filter(|label| match printer {
            Printer::Interface | Printer::AnyInterface => {
                label.card.is_none()
                    && label.name.len() <= MAX_NAME
                    && !MAIL_HEADERS.contains(&&*label.name)
            }
            Printer::OpenSm => true,
            _ => label.card.is_some(),
        })
    }

    /// Where a message at `at` starts, with its source.
    pub fn start_of(&self, at: usize, printer: Option<Printer>) -> usize {
        printer.and_then(|it| self.source(at, it)).map_or(at, |label| label.span.start)
    }

    /// Whether a source stands in front that no sentence would have there.
    fn has_sure_source(&self, at: usize, printer: Printer) -> bool {
        let has_digit = |label: &Label<'_>| label.name.contains(|c: char| c.is_ascii_digit());
        self.source(at, printer).is_some_and(|it| printer != Printer::Interface || has_digit(it))
    }

    /// Whether a person's words lead up to the first message of a line, as in `I never see "ib0: ...`.
    pub fn is_in_sentence(&self, printer: Printer, at: usize) -> bool {
        let lead = self.record.text[..self.start_of(at, Some(printer))]
            .trim_end_matches([' ', '"', '\'', '`']);
        let words =
            lead.rsplit(' ').take_while(|it| it.chars().all(|it| it.is_alphabetic() || it == '\''));
        self.floor == 0 && !self.record.prefix.is_stamped() && words.count() >= 2
    }

    /// Tells a log's record from the same words in prose or in source code.
    pub fn is_record(&self, row: &Row, Range { start, end }: Range<usize>) -> bool {
        let after = self.record.text[end..].trim_start_matches('.');
        let ends_line = after.is_empty() || after.starts_with('\n');
        let is_alone = self.is_at_start(start) && !self.follows_label(start) && ends_line;
        let is_code = after.starts_with("\\n\"");
        match (row.printer, self.source(start, row.printer)) {
            _ if is_code => false,
            (Printer::Interface, Some(_)) => {
                ends_line || row.pattern.has_gid() || self.has_sure_source(start, row.printer)
            }
            (Printer::Interface | Printer::Card, None) => is_alone,
            (Printer::AnyInterface, None) => false,
            (Printer::OpenSm, None) | (Printer::Banner, _) => self.is_at_start(start),
            _ => true,
        }
    }

    /// If text that failed to match was meant as this row all the same, gives the end of its start.
    pub fn garbled_end(&self, row: &Row, at: usize) -> Option<usize> {
        let (text, start) = (self.record.text, row.pattern.start());
        let (matched, end) =
            literal(text, at, start).map_or_else(|it| it, |end| (start.len(), end));
        let (rest, is_long) = (&text[after_blanks(text, end)..], matched >= UNMISTAKABLE);
        let near = at..text.len().min(at + 120);
        let has_longest = || Pattern::new(row.pattern.longest_text()).find(text, near).is_some();
        let is_ours = match row.printer {
            Printer::Trace { .. } => {
                let is_first = self.is_at_start(at) || self.follows_label(at);
                matched == start.len() || is_first && matched > 1 && rest.is_empty()
            }
            Printer::Interface | Printer::Card | Printer::OpenSm
                if self.has_sure_source(at, row.printer) =>
            {
                let is_cut = is_long && (rest.is_empty() || text[end..].starts_with('\n'));
                is_cut || matched == start.len() && (is_long || has_longest())
            }
            _ => false,
        };
        // A format string is source code.
        (is_ours && !rest.starts_with(['%', '"', '\\'])).then_some(end)
    }
}
