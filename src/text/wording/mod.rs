//! The wordings of the log lines that mgm itself writes. `log/parse/table/` reads them too.

pub mod ipoib;
pub mod mthca;

use std::fmt;

use mgm_hw_model::Gid;

use super::{GidHalves, GidInFull};

/// A line's fixed text, with a printk-like mark for each value:
/// `%d` signed decimal, `%x` or `%06x` hex, `%s` a word, `%G` a GID in full, `%H` a GID in halves.
/// Lines that are only read can also have `%B` hex bytes, `%L` a list of bytes, `%P` a PCI address,
/// `%w` a name, `%.` a run of dots, `%*` any short text and `%$` the end of the line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wording(pub &'static str);

impl AsRef<str> for Wording {
    fn as_ref(&self) -> &str {
        self.0
    }
}

/// A value for one mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Number(i64),
    Gid(Gid),
    Text(&'a str),
}

impl Wording {
    /// The line with its marks filled in, in order.
    pub fn with<'a, const N: usize>(self, values: [Value<'a>; N]) -> Filled<'a, N> {
        debug_assert_eq!(self.0.matches('%').count(), N, "{}", self.0);
        Filled { wording: self, values }
    }
}

/// A wording and its values, ready to print.
pub struct Filled<'a, const N: usize> {
    wording: Wording,
    values: [Value<'a>; N],
}

impl<const N: usize> fmt::Display for Filled<'_, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pieces = self.wording.0.split('%');
        f.write_str(pieces.next().unwrap_or_default())?;
        for (piece, value) in pieces.zip(self.values) {
            let (width, rest) =
                piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
            let (mark, text) = rest.split_at(1);
            let width = width.parse().unwrap_or(0);
            match (mark, value) {
                // As in C, -1 prints as ffffffff.
                ("x", Value::Number(number @ ..0)) => write!(f, "{:0width$x}", number as u32),
                ("x", Value::Number(number)) => write!(f, "{number:0width$x}"),
                (_, Value::Number(number)) => write!(f, "{number}"),
                ("H", Value::Gid(gid)) => GidHalves(gid).fmt(f),
                (_, Value::Gid(gid)) => GidInFull(gid).fmt(f),
                (_, Value::Text(word)) => f.write_str(word),
            }?;
            f.write_str(text)?;
        }
        Ok(())
    }
}

/// Lets a domain value stand for a numeric mark.
macro_rules! numbers {
    ($($source:ty),*) => {
        $(impl From<$source> for Value<'_> {
            fn from(value: $source) -> Self {
                Self::Number(value.get().into())
            }
        })*
    };
}

numbers!(mgm_hw_model::Qpn, mgm_hw_model::Index, mgm_hw_model::Lid, super::Errno);

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl From<Gid> for Value<'_> {
    fn from(gid: Gid) -> Self {
        Self::Gid(gid)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}
