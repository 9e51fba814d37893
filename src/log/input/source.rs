//! A log's bytes, unpacked and decoded, and cut into lines.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use memchr::memchr2;

use super::lines::Lines;
use super::prefilter::{Prefilter, StampShape};
use super::records::{Record, Sink};
use super::time::Time;
use crate::text::decoded;

const BLOCK: usize = 128 << 10;
const LAST_LINES: usize = 512;
/// A longer line is read in pieces.
const LONGEST_PIECE: usize = 1 << 20;
const GZIP: &[u8] = b"\x1f\x8b";
/// Files that hold logs and are not read: where their mark is, the mark, and what to do.
const CONTAINERS: [(usize, &[u8], &str); 10] = [
    (0, b"\xfd7zXZ", "it is compressed with xz; unpack it: xzcat"),
    (0, b"\x5d\0\0", "it is compressed with lzma; unpack it: xzcat"),
    (0, b"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it: zstdcat"),
    (4, b"1AY&SY", "it is compressed with bzip2; unpack it: bzcat"),
    (0, b"\x04\x22\x4d\x18", "it is compressed with lz4; unpack it: lz4cat"),
    (0, GZIP, "it is compressed twice; unpack it once: zcat"),
    (0, b"PK\x03\x04", "it is a zip archive; unpack it: unzip"),
    (0, b"7z\xbc\xaf", "it is a 7-Zip archive; unpack it: 7z x"),
    (257, b"ustar", "it is a tar archive; unpack it: tar xf"),
    (0, b"LPKSHHRH", "it is a binary journal; print it: journalctl --file"),
];

/// A log whose first block has been read.
pub struct Source<'a> {
    input: Box<dyn Read + 'a>,
    block: Vec<u8>,
    length: usize,
}

impl<'a> Source<'a> {
    pub fn open(mut input: impl Read + 'a) -> io::Result<Self> {
        let mut start = Vec::new();
        input.by_ref().take(GZIP.len() as u64).read_to_end(&mut start)?;
        let (is_gzip, input) = (start == GZIP, io::Cursor::new(start).chain(input));
        let input: Box<dyn Read> = match is_gzip {
            true => Box::new(decoded(MultiGzDecoder::new(input))),
            false => Box::new(decoded(input)),
        };
        let mut source = Self { input, block: Vec::new(), length: 0 };
        source.fill()?;
        let start = &source.block[..source.length];
        match CONTAINERS.iter().find(|(at, mark, _)| start.get(*at..at + mark.len()) == Some(mark))
        {
            Some((.., advice)) => Err(io::Error::other(format!("{advice} FILE"))),
            None => Ok(source),
        }
    }

    /// Adds a block, and says whether more may follow.
    fn fill(&mut self) -> io::Result<bool> {
        let wanted = self.length + BLOCK;
        self.block.resize(wanted.max(self.block.len()), 0);
        while self.length < wanted {
            match self.input.read(&mut self.block[self.length..wanted]) {
                Ok(0) => return Ok(false),
                Ok(count) => self.length += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// The first date in its first block, by which logs are put in order.
    pub fn start(&self) -> Option<Time> {
        struct First(Option<Time>);
        impl Sink for First {
            fn take(&mut self, record: &Record<'_>) -> usize {
                self.0 = self.0.or(record.prefix.time);
                0
            }

            fn prefilter(&self) -> Option<&Prefilter> {
                None
            }
        }
        let block = self.block[..self.length].to_vec();
        let (copy, mut first) =
            (Source { input: Box::new(io::empty()), length: block.len(), block }, First(None));
        // A mistake in it is reported when all of it is read.
        let _ = copy.read(&mut first);
        first.0
    }

    /// Passes each record to `sink`. Gives the first line that is no text, if there is one.
    pub fn read(mut self, sink: &mut impl Sink) -> io::Result<Option<u64>> {
        let (mut lines, mut number) = (Lines::default(), 1);
        // Lines are counted as `grep -n` counts them, unless that would make them all one.
        let counted = if self.block[..self.length].contains(&b'\n') { b'\n' } else { b'\r' };
        let mut last_shape = None;
        let (mut has_more, mut follows_return) = (self.length == BLOCK, false);
        loop {
            let mut rest = &self.block[..self.length];
            loop {
                // After another kind of line, or a colon, a stamp may be the rest of a wrapped prefix.
                let shape =
                    StampShape::of(rest).filter(|_| counted == b'\n' && !lines.is_within_line());
                if let Some(shape) = shape.filter(|_| shape == last_shape) {
                    lines.flush(sink);
                    let (length, count) =
                        sink.prefilter().map_or((0, 0), |it| it.skippable(rest, shape));
                    (rest, number) = (&rest[length..], number + count);
                }
                // The prefilter cannot see to the end of a block, so the last lines wait for the next.
                let end =
                    memchr2(b'\n', b'\r', rest).filter(|_| !has_more || rest.len() >= LAST_LINES);
                let Some(end) = end else { break };
                if end > 0 {
                    last_shape = shape.filter(|_| !rest[..end].trim_ascii_end().ends_with(b":"));
                }
                // What lies between a CR and its LF is no line.
                let is_empty = rest[..end].iter().all(|&byte| byte == 0);
                if !(std::mem::replace(&mut follows_return, rest[end] == b'\r') && is_empty) {
                    lines.push(number, &rest[..end], true, sink)?;
                }
                number += u64::from(rest[end] == counted || rest[end] == b'\n' && !is_empty);
                rest = &rest[end + 1..];
            }
            if !has_more {
                lines.push(number, rest, true, sink)?;
                lines.flush(sink);
                return Ok(lines.binary);
            }
            if rest.len() >= LONGEST_PIECE {
                let end =
                    memchr::memrchr(b' ', rest).filter(|&at| at > BLOCK).unwrap_or(rest.len() - 1);
                lines.push(number, &rest[..end], false, sink)?;
                rest = &rest[end..];
            }
            let kept = self.length - rest.len()..self.length;
            self.length = kept.len();
            self.block.copy_within(kept, 0);
            has_more = self.fill()?;
        }
    }
}
