//! Matching one wording against a window.

use std::ops::Range;

use mgm_hw_model::{Gid, Index, Lid, Qpn};

use crate::log::input::{Gap, Window, squeezed};
use crate::text::{Errno, parse_gid};

const MAX_FIELDS: usize = 9;
const FULL_GID: usize = 39;
/// The longest value, but for bytes, and the longest text that `%*` stands for.
const MAX_VALUE: usize = 64;
const MAX_SKIP: usize = 120;
/// The digits of the largest entry.
pub const MAX_BYTES: usize = 2 * 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mark {
    Decimal,
    Hex,
    Gid,
    Word,
    Bytes,
    List,
    Pci,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(Vec<u8>),
    Value(Mark),
    Dots,
    Skip,
}

/// A wording, ready to match.
#[derive(Clone, Debug)]
pub struct Pattern(Vec<Part>);

/// The values of a match, in the order of their marks. A getter fails if its type cannot hold one.
#[derive(Debug)]
pub struct Fields<'a> {
    pub window: &'a Window,
    values: [i128; MAX_FIELDS],
    spans: [Range<usize>; MAX_FIELDS],
    pub whole: Range<usize>,
    /// The furthest character that a failed match reached.
    pub reached: usize,
}

impl<'a> Fields<'a> {
    pub fn new(window: &'a Window) -> Self {
        Self { window, values: [0; MAX_FIELDS], spans: Default::default(), whole: 0..0, reached: 0 }
    }

    pub fn span(&self, field: usize) -> Range<usize> {
        self.spans[field].clone()
    }

    pub fn number<T: TryFrom<i128>>(&self, field: usize) -> Option<T> {
        self.values[field].try_into().ok()
    }

    pub fn gid(&self, field: usize) -> Gid {
        Gid::from_bits(self.values[field] as u128)
    }

    pub fn word(&self, field: usize) -> &'a str {
        self.window.str(self.span(field))
    }

    /// A word up to its first gap, for one that a `>` may follow.
    pub fn unbroken_word(&self, field: usize) -> &'a str {
        let span = self.span(field);
        self.window.str(span.start..self.window.word_end(span.start, span.len()))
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

    pub fn bytes(&self, field: usize) -> Option<Vec<u8>> {
        let digits = self.word(field);
        let pair = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
        (0..digits.len()).step_by(2).map(pair).collect()
    }
}

impl Pattern {
    pub fn new(wording: &str) -> Self {
        // mlx4 leaves out mthca's full stops.
        let mut pieces = wording.trim_end_matches('.').split('%');
        let mut parts = vec![Part::Text(squeezed(pieces.next().unwrap_or_default()))];
        for piece in pieces {
            let (mark, text) = piece.trim_start_matches(|c: char| c.is_ascii_digit()).split_at(1);
            parts.push(match mark {
                "d" => Part::Value(Mark::Decimal),
                "x" => Part::Value(Mark::Hex),
                "G" | "H" => Part::Value(Mark::Gid),
                "B" => Part::Value(Mark::Bytes),
                "L" => Part::Value(Mark::List),
                "P" => Part::Value(Mark::Pci),
                "." => Part::Dots,
                "*" => Part::Skip,
                _ => Part::Value(Mark::Word),
            });
            parts.extend(Some(squeezed(text)).filter(|text| !text.is_empty()).map(Part::Text));
        }
        let values = parts.iter().filter(|part| matches!(part, Part::Value(_)));
        assert!(values.count() <= MAX_FIELDS, "raise MAX_FIELDS for `{wording}`");
        Self(parts)
    }

    /// The runs of fixed text. A wording starts with one.
    pub fn texts(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_slice()),
            _ => None,
        })
    }

    pub fn has_gid(&self) -> bool {
        self.0.contains(&Part::Value(Mark::Gid))
    }

    /// Matches at `at`, and gives the end.
    pub fn matches(&self, at: usize, fields: &mut Fields<'_>) -> Option<usize> {
        fields.whole = at..match_parts(&self.0, at, 0, fields)?;
        Some(fields.whole.end)
    }

    /// Looks for a match that starts within `span`, and gives its end.
    pub fn find(&self, span: Range<usize>, fields: &mut Fields<'_>) -> Option<usize> {
        let text = &fields.window.text()[span.clone()];
        let first = self.texts().next()?;
        let starts = memchr::memchr_iter(first[0], text);
        starts
            .filter(|&at| text[at..].starts_with(first))
            .find_map(|at| self.matches(span.start + at, fields))
    }
}

fn match_parts(parts: &[Part], at: usize, field: usize, found: &mut Fields<'_>) -> Option<usize> {
    let Some((part, rest)) = parts.split_first() else { return Some(at) };
    let window = found.window;
    let text = &window.text()[at..];
    found.reached = found.reached.max(at);
    let mark = match part {
        Part::Text(fixed) if text.starts_with(fixed) => {
            return match_parts(rest, at + fixed.len(), field, found);
        }
        Part::Text(_) => return None,
        Part::Dots => {
            let dots = text.iter().take(MAX_VALUE).take_while(|&&byte| byte == b'.').count();
            return match_parts(rest, at + dots, field, found);
        }
        Part::Skip => {
            let words = (at..at + text.len().min(MAX_SKIP)).filter(|&to| {
                to == at || window.gap(to) != Gap::None || window.text()[to - 1] == b'('
            });
            return words.into_iter().find_map(|to| match_parts(rest, to, field, found));
        }
        &Part::Value(mark) => mark,
    };

    let mut accept = |end: usize, value: i128| {
        (found.values[field], found.spans[field]) = (value, at..end);
        match_parts(rest, end, field + 1, found)
    };
    if let Some(length) = fixed_width(mark, text) {
        let is_whole = !rest.is_empty() || ends_cleanly(window, at + length);
        let gid = parse_gid(window.str(at..at + length)).unwrap_or_default();
        return is_whole.then(|| accept(at + length, gid.to_bits() as i128))?;
    }
    let longest = run_end(mark, window, at);
    let value = |end: usize| value_of(mark, window.str(at..end));
    if rest.is_empty() {
        let end = last_value_end(window, at..longest, |end| value(end).is_some())?;
        return accept(end, value(end)?);
    }
    // The run may have taken in the start of what follows it.
    let mut ends = (at..=longest).rev().take(MAX_VALUE);
    ends.find_map(|end| accept(end, value(end)?))
}

/// The length of a value in one of the spellings that have a fixed length. No gap inside it counts.
fn fixed_width(mark: Mark, text: &[u8]) -> Option<usize> {
    // Any other character than `x` stands for itself.
    let shapes: &[&[u8]] = match mark {
        Mark::Gid => &[
            b"xxxx:xxxx:xxxx:xxxx:xxxx:xxxx:xxxx:xxxx" as &[u8; FULL_GID],
            b"xxxxxxxxxxxxxxxx:xxxxxxxxxxxxxxxx",
            b"0Xxxxxxxxxxxxxxxxx:0Xxxxxxxxxxxxxxxxx",
            b"xx:xx:xx:xx:xx:xx:xx:xx:xx:xx:xx:xx:xx:xx:xx:xx",
        ],
        Mark::Pci => &[b"xxxx:xx:xx.x"],
        _ => return None,
    };
    let fits = |(&wanted, byte): (&u8, &u8)| match wanted {
        b'x' => byte.is_ascii_hexdigit(),
        _ => *byte == wanted.to_ascii_lowercase(),
    };
    let is_there = |shape: &&&[u8]| shape.len() <= text.len() && shape.iter().zip(text).all(fits);
    shapes.iter().find(is_there).map(|shape| shape.len())
}

/// The end of the characters that could belong to a value. A space ends it; a break may not.
fn run_end(mark: Mark, window: &Window, start: usize) -> usize {
    let text = &window.text()[start..];
    let is_long = matches!(mark, Mark::Bytes | Mark::List);
    let limit = if is_long { MAX_BYTES } else { MAX_VALUE };
    let belongs = |&(offset, &byte): &(usize, &u8)| {
        let may_go_on = offset == 0 || is_long || text[offset - 1] == b'-';
        (may_go_on || window.gap(start + offset) != Gap::Space)
            && match mark {
                Mark::Decimal => byte.is_ascii_digit() || (offset == 0 && byte == b'-'),
                Mark::Hex | Mark::Bytes => byte.is_ascii_hexdigit(),
                Mark::List => byte.is_ascii_hexdigit() || matches!(byte, b'x' | b','),
                Mark::Gid => byte.is_ascii_hexdigit() || byte == b':',
                Mark::Word => byte.is_ascii_alphanumeric() || b"_.:-()/@".contains(&byte),
                Mark::Pci => false,
            }
    };
    start + text.iter().enumerate().take(limit).take_while(belongs).count()
}

fn value_of(mark: Mark, text: &str) -> Option<i128> {
    match mark {
        Mark::Decimal => text.parse().ok(),
        Mark::Hex => u64::from_str_radix(text, 16).ok().map(i128::from),
        Mark::Gid => {
            // With its other groups padded, a short group means that the line was cut.
            let is_padded = text.split(':').any(|group| group.len() == 4 && group.starts_with('0'));
            parse_gid(text)
                .filter(|_| !is_padded || text.contains("::"))
                .map(|gid| gid.to_bits() as i128)
        }
        Mark::Word => (!text.is_empty()).then_some(0),
        Mark::Bytes | Mark::List => Some(0),
        Mark::Pci => None,
    }
}

/// No text follows a wording's last value to show where it ends. It ends with its line, unless it
/// is incomplete there, or the next line holds nothing but the rest of it, or lines are folded.
fn last_value_end(
    window: &Window,
    run: Range<usize>,
    is_value: impl Fn(usize) -> bool,
) -> Option<usize> {
    let breaks = (run.start + 1..run.end).filter(|&at| window.gap(at) == Gap::Break);
    let mut ends = breaks.chain([run.end]).filter(|&end| is_value(end));
    let mut end = ends.next()?;
    for further in ends {
        let goes_on = match window.gap(further) {
            // No record starts with a comma, but the rest of a /dev/kmsg header does.
            Gap::Break if window.text().get(further) == Some(&b',') => false,
            Gap::Break => !is_start_of_stamp(window, end),
            Gap::Space => window.is_folded_at(end) && !is_start_of_stamp(window, end),
            Gap::None => false,
        };
        if !goes_on {
            break;
        }
        end = further;
    }
    ends_cleanly(window, end).then_some(end)
}

/// The stamps that start with hex digits, and so could pass for the rest of a number.
fn is_start_of_stamp(window: &Window, at: usize) -> bool {
    matches!(
        window.text()[at..],
        [b'd', b'e', b'c', b'0'..=b'9', ..]
            | [b'f', b'e', b'b', b'0'..=b'9', ..]
            | [b'a', b'p', b'r', ..]
            | [b'a', b'u', b'g', ..]
            | [b'1' | b'2', _, _, _, b'-', b'0' | b'1', _, b'-', ..]
    )
}

/// A stray character stuck to a value spoils it. A whole word is the next record's first.
fn ends_cleanly(window: &Window, end: usize) -> bool {
    window.gap(end) != Gap::None
        || !window.text()[end].is_ascii_alphanumeric()
        || window.word_end(end, 3) - end == 3
}
