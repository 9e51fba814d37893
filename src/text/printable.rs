//! Small adapters for putting values into sentences.

use std::fmt::{self, Write};

/// Text from a user's file, with anything that a terminal would act on spelled out.
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| {
            let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            match character {
                '\t' => f.write_char(' '),
                _ if character.is_control() || reorders => character.escape_default().fmt(f),
                _ => f.write_char(character),
            }
        })
    }
}

/// A count and its noun, as in `1 entry` or `3 entries`.
pub struct Counted<N>(pub N, pub &'static str);

impl<N: fmt::Display> fmt::Display for Counted<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, noun) = (self.0.to_string(), self.1);
        match noun.strip_suffix("ry") {
            _ if count == "1" => write!(f, "1 {noun}"),
            Some(stem) => write!(f, "{count} {stem}ries"),
            None if noun.ends_with(['s', 'x', 'h']) => write!(f, "{count} {noun}es"),
            None => write!(f, "{count} {noun}s"),
        }
    }
}

/// Values with spaces between them, or `none`.
pub struct Listed<I>(pub I);

impl<I: IntoIterator<Item: fmt::Display> + Clone> fmt::Display for Listed<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut items = self.0.clone().into_iter();
        match items.next() {
            Some(first) => write!(f, "{first}")?,
            None => f.write_str("none")?,
        }
        items.try_for_each(|item| write!(f, " {item}"))
    }
}
