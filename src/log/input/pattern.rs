//! Matching a wording, forward, against text that a mailer may have wrapped.
//!
//! Case and blanks do not count in fixed text. A line break may stand for a space or for nothing,
//! so a value can go on after one, while a space ends it.

use std::borrow::Cow;
use std::ops::Range;

use mgm_hw_model::{Gid, Index, Lid, Qpn};

use crate::text::{Errno, parse_gid};

const MAX_FIELDS: usize = 9;
/// The longest value, but for bytes, and the longest text that `%*` stands for.
const MAX_VALUE: usize = 100;
const MAX_SKIP: usize = 120;
/// How many line breaks are tried as the end of a number or a name.
const MAX_BREAKS: usize = 6;
/// Room for the digits of the largest entry, with line breaks among them.
const MAX_BYTES: usize = 12 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Mark {
    #[default]
    Decimal,
    Hex,
    Gid,
    Word,
    Name,
    Bytes,
    List,
    Pci,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(String),
    Value(Mark),
    Dots,
    Skip,
    LineEnd,
}

/// A wording, ready to match. [`Wording`](crate::text::wording::Wording) lists its marks.
#[derive(Clone, Debug)]
pub struct Pattern(Vec<Part>);

/// The values of a match, in the order of their marks. A getter fails if its type cannot hold one.
#[derive(Clone, Debug, Default)]
pub struct Fields<'a> {
    /// All of the text that the match lies in.
    pub text: &'a str,
    pub whole: Range<usize>,
    values: [(Mark, u32, u32); MAX_FIELDS],
}

impl<'a> Fields<'a> {
    pub fn without_values(text: &'a str, whole: Range<usize>) -> Self {
        Self { text, whole, ..Self::default() }
    }

    pub fn span(&self, field: usize) -> Range<usize> {
        self.values[field].1 as usize..self.values[field].2 as usize
    }

    /// In lower case.
    pub fn word(&self, field: usize) -> Cow<'a, str> {
        unbroken(&self.text[self.span(field)])
    }

    pub fn number<T: TryFrom<i128>>(&self, field: usize) -> Option<T> {
        let radix = if self.values[field].0 == Mark::Hex { 16 } else { 10 };
        i128::from_str_radix(&self.word(field), radix).ok()?.try_into().ok()
    }

    pub fn gid(&self, field: usize) -> Gid {
        parse_gid(&self.word(field)).unwrap_or_default()
    }

    pub fn qpn(&self, field: usize) -> Option<Qpn> {
        self.number::<u32>(field)?.try_into().ok()
    }

    pub fn index(&self, field: usize) -> Option<Index> {
        self.number(field).map(Index::new)
    }

    pub fn lid(&self, field: usize) -> Option<Lid> {
        self.number(field).map(Lid::new)
    }

    /// 0, or a negative errno.
    pub fn result(&self, field: usize) -> Option<Result<(), Errno>> {
        match self.number(field)? {
            0 => Some(Ok(())),
            errno @ -4095..0 => Some(Err(Errno::new(errno))),
            _ => None,
        }
    }

    pub fn errno(&self, field: usize) -> Option<Errno> {
        self.result(field)?.err()
    }

    pub fn list(&self, field: usize) -> Option<Vec<u8>> {
        let byte = |item: &str| u8::from_str_radix(item.strip_prefix("0x")?, 16).ok();
        self.word(field).split(',').map(byte).collect()
    }

    /// The bytes of a list of little-endian 64-bit words.
    pub fn long_words(&self, field: usize) -> Option<Vec<u8>> {
        let word = |item: &str| u64::from_str_radix(item.strip_prefix("0x")?, 16).ok();
        let words: Option<Vec<_>> = self.word(field).split(',').map(word).collect();
        Some(words?.into_iter().flat_map(u64::to_le_bytes).collect())
    }

    pub fn bytes(&self, field: usize) -> Option<Vec<u8>> {
        let digits = self.word(field);
        let pair = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
        (0..digits.len()).step_by(2).map(pair).collect()
    }
}

impl Pattern {
    pub fn new(wording: &str) -> Self {
        let text = |text: &str| {
            Some(Part::Text(text.trim().to_lowercase())).filter(|_| !text.trim().is_empty())
        };
        let mut pieces = wording.split('%');
        let mut parts = Vec::from_iter(pieces.next().and_then(text));
        for piece in pieces {
            let (mark, rest) = piece.trim_start_matches(|c: char| c.is_ascii_digit()).split_at(1);
            parts.push(match mark {
                "d" => Part::Value(Mark::Decimal),
                "x" => Part::Value(Mark::Hex),
                "G" | "H" => Part::Value(Mark::Gid),
                "w" => Part::Value(Mark::Name),
                "B" => Part::Value(Mark::Bytes),
                "L" => Part::Value(Mark::List),
                "P" => Part::Value(Mark::Pci),
                "." => Part::Dots,
                "*" => Part::Skip,
                "$" => Part::LineEnd,
                _ => Part::Value(Mark::Word),
            });
            parts.extend(text(rest));
        }
        let values = parts.iter().filter(|part| matches!(part, Part::Value(_)));
        assert!(values.count() <= MAX_FIELDS, "raise MAX_FIELDS for `{wording}`");
        Self(parts)
    }

    /// The fixed text that it starts with, in lower case. It is empty if a value comes first.
    pub fn start(&self) -> &str {
        if let Some(Part::Text(text)) = self.0.first() { text } else { "" }
    }

    pub fn longest_text(&self) -> &str {
        let texts = self.0.iter().map(|part| if let Part::Text(it) = part { &**it } else { "" });
        texts.max_by_key(|text| text.len()).unwrap_or_default()
    }

    pub fn has_gid(&self) -> bool {
        self.0.contains(&Part::Value(Mark::Gid))
    }

    #[inline]
    pub fn matches<'a>(&self, text: &'a str, at: usize) -> Option<Fields<'a>> {
        let (own, first) = (text.as_bytes().get(at).copied(), self.start().bytes().next());
        if own.zip(first).is_some_and(|(own, first)| own > b' ' && own | 0x20 != first | 0x20) {
            return None;
        }
        let after_start = literal(text, at, self.start()).ok()?;
        let rest = &self.0[usize::from(!self.start().is_empty())..];
        let mut fields = Fields::without_values(text, at..at);
        fields.whole.end = match_parts(rest, after_start, 0, &mut fields)?;
        Some(fields)
    }

    /// The first match that starts within `span`.
    pub fn find<'a>(&self, text: &'a str, span: Range<usize>) -> Option<Fields<'a>> {
        let first = *self.start().as_bytes().first()?;
        let starts = span.filter(|&at| text.as_bytes()[at].to_ascii_lowercase() == first);
        starts.into_iter().find_map(|at| self.matches(text, at))
    }
}

#[inline]
pub fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'%')
}

/// A value in lower case, without its blanks and line breaks.
pub fn unbroken(text: &str) -> Cow<'_, str> {
    if text.bytes().fold(true, |is_plain, it| is_plain & (it > b' ') & !it.is_ascii_uppercase()) {
        return text.into();
    }
    let bytes = text.bytes().filter(|&byte| byte > b' ').map(|byte| byte.to_ascii_lowercase());
    String::from_utf8(bytes.collect()).expect("only ASCII bytes have changed").into()
}

/// The first position from `at` on that holds no blank and no line break.
pub fn after_blanks(text: &str, at: usize) -> usize {
    at + text.as_bytes()[at..].iter().take_while(|byte| matches!(byte, b' ' | b'\n')).count()
}

/// Matches lower-case text, and gives its end. Otherwise gives how many of its bytes matched, and
/// where those end.
#[inline]
pub fn literal(text: &str, mut at: usize, wanted: &str) -> Result<usize, (usize, usize)> {
    let bytes = text.as_bytes();
    for (nth, wanted) in wanted.bytes().enumerate().filter(|&(_, byte)| byte != b' ') {
        let next = after_blanks(text, at);
        if bytes.get(next).is_some_and(|byte| byte.to_ascii_lowercase() == wanted) {
            at = next + 1;
        // At a line break, these two were taken for a mail's own marks.
        } else if !(matches!(wanted, b'=' | b'>') && bytes[at..next].contains(&b'\n')) {
            return Err((nth, at));
        }
    }
    Ok(at)
}

fn match_parts(parts: &[Part], at: usize, field: usize, found: &mut Fields<'_>) -> Option<usize> {
    let Some((part, rest)) = parts.split_first() else { return Some(at) };
    let (text, bytes) = (found.text, found.text.as_bytes());
    let start = after_blanks(text, at);
    let mut go_on = |to: usize| match_parts(rest, to, field, found);
    let mark = match part {
        Part::Text(fixed) => return go_on(literal(text, at, fixed).ok()?),
        Part::LineEnd if start == text.len() || bytes[at..start].contains(&b'\n') => {
            return Some(at);
        }
        Part::LineEnd => return None,
        Part::Dots => {
            let dots = bytes[at..].iter().take(MAX_VALUE).take_while(|it| b".\n".contains(it));
            return go_on(at + dots.count());
        }
        Part::Skip => {
            let starts_word = |&to: &usize| {
                let is_within =
                    to > start && bytes[to - 1..=to].iter().all(u8::is_ascii_alphanumeric);
                bytes[to].is_ascii_graphic() && !is_within
            };
            return (start..text.len().min(start + MAX_SKIP)).filter(starts_word).find_map(go_on);
        }
        &Part::Value(mark) => mark,
    };
    let longest = run_end(mark, bytes, start);
    let is_value = |end: usize| is_value(mark, &text[start..end]);
    if rest.is_empty() {
        let end = last_value_end(bytes, start..longest, is_value)?;
        found.values[field] = (mark, start as u32, end as u32);
        return Some(end);
    }
    // The run may have taken in the start of what follows it.
    let is_whole_word = matches!(mark, Mark::Decimal | Mark::Hex | Mark::Name);
    let may_end = |&end: &usize| !is_whole_word || end == longest || bytes[end] == b'\n';
    let ends = (start..=longest).rev().take(MAX_VALUE).filter(may_end);
    ends.take(if is_whole_word { MAX_BREAKS } else { MAX_VALUE }).find_map(|end| {
        found.values[field] = (mark, start as u32, end as u32);
        match_parts(rest, end, field + 1, found).filter(|_| is_value(end))
    })
}

/// The end of the characters that could belong to a value.
fn run_end(mark: Mark, text: &[u8], start: usize) -> usize {
    let text = &text[start..];
    let limit = if matches!(mark, Mark::Bytes | Mark::List) { MAX_BYTES } else { MAX_VALUE };
    // OpenSM once printed a GID as `0x... : 0x...`.
    let is_in_halves = mark == Mark::Gid && matches!(text, [b'0', b'x' | b'X', ..]);
    let belongs = |&(offset, &byte): &(usize, &u8)| match mark {
        _ if byte == b'\n' => true,
        Mark::Decimal => byte.is_ascii_digit() || (offset == 0 && byte == b'-'),
        Mark::Hex | Mark::Bytes => byte.is_ascii_hexdigit(),
        Mark::List => byte.is_ascii_hexdigit() || matches!(byte, b'x' | b'X' | b','),
        Mark::Gid | Mark::Pci => {
            let is_between = is_in_halves && (offset < 22 && byte == b' ' || byte | 0x20 == b'x');
            byte.is_ascii_hexdigit() || matches!(byte, b':' | b'.') || is_between
        }
        Mark::Word => byte.is_ascii_alphanumeric() || b"_.:-()/@".contains(&byte),
        Mark::Name => is_in_name(byte),
    };
    let length = text.iter().enumerate().take(limit).take_while(belongs).count();
    start + text[..length].trim_ascii_end().len()
}

fn is_value(mark: Mark, text: &str) -> bool {
    match mark {
        Mark::Decimal => text.bytes().any(|byte| byte.is_ascii_digit()),
        Mark::Gid => {
            let text = unbroken(text);
            // With its other groups padded, a short group means that the line was cut.
            let is_padded = |group: &str| group.len() == 4 && group.starts_with('0');
            let is_cut = || !text.contains("::") && text.split(':').any(is_padded);
            (text.len() == 39 || !is_cut()) && parse_gid(&text).is_some()
        }
        Mark::Pci => text
            .rsplit_once('.')
            .is_some_and(|(bus, function)| bus.contains(':') && function.trim_start().len() == 1),
        Mark::Bytes | Mark::List => true,
        Mark::Hex | Mark::Word | Mark::Name => !text.is_empty(),
    }
}

/// No text follows a wording's last value to show where it ends. It ends with its line, unless it
/// is incomplete there, or the next line holds nothing but the rest of it.
fn last_value_end(
    text: &[u8],
    run: Range<usize>,
    is_value: impl Fn(usize) -> bool,
) -> Option<usize> {
    let ends_line = |&end: &usize| text.get(end).is_none_or(|&byte| byte == b'\n');
    // A sentence may end with the value.
    let before_stop = (!run.is_empty() && text[run.end - 1] == b'.').then(|| run.end - 1);
    let breaks = run.clone().filter(ends_line).chain(before_stop).chain([run.end]);
    let mut ends = breaks.filter(|&end| is_value(end));
    let first = ends.next()?;
    let end = ends.take_while(ends_line).last().filter(|_| ends_line(&first)).unwrap_or(first);
    // A stray letter spoils a value, while a whole word is the next record's first. A pager puts
    // `>` where it cuts a line.
    let stuck = text[end..].iter().take(3).take_while(|byte| byte.is_ascii_alphanumeric());
    (matches!(stuck.count(), 0 | 3) && text.get(end) != Some(&b'>')).then_some(end)
}
