//! Passing quickly over lines of syslog or dmesg that cannot matter.
//!
//! This is only a short cut: a line is skipped if reading it would give nothing. So it has to be a
//! whole record in plain ASCII, which its stamp and that of the next line show, and to hold none of
//! the phrases that the reader has asked for.

use rustc_hash::FxHashMap;

/// A sample of five bytes is taken at every fourth byte, so any eight bytes in a row hold one.
const SAMPLE: usize = 5;
const STRIDE: usize = 4;
const WINDOW: usize = SAMPLE + STRIDE - 1;
/// With fewer bytes, too many samples would have to stand for the phrase.
const SHORTEST_PHRASE: usize = WINDOW - 2;
/// The phrases set one place in 600, so that few lines meet one by chance.
const TABLE_BITS: u32 = 21;
const CHUNK: usize = 128;
const PART: usize = 4 * STRIDE;
/// How far beyond a chunk its tests look.
const MARGIN: usize = 24;
/// Words that fill a syslog. A window that avoids them is found less often, which only saves time.
const COMMON: &str = " kernel: command started starting stopping session port device status from \
    for with interface failed error request message return connection connected address service user ";

type Chunk = [u8; CHUNK + MARGIN];

/// Two bytes by which the stamps of a log's lines can be told: the first, and a mark further on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct StampShape {
    initial: u8,
    offset: usize,
    mark: u8,
}

impl StampShape {
    /// The mark is the first colon of a date, or the bracket after an uptime.
    pub fn of(line: &[u8]) -> Option<Self> {
        let start = &line[..line.len().min(MARGIN - 2)];
        let start = &start[..start.iter().position(u8::is_ascii_control).unwrap_or(start.len())];
        let is_mark = |&at: &usize| match (start[0], &start[at - 7..]) {
            (b'[', [b'.', _, _, _, _, _, b'0'..=b'9', b']', ..]) => true,
            (_, [_, _, _, _, b' ' | b'T', b'0'..=b'2', _, b':', _, _, b':', ..]) => {
                [9, 13].contains(&at) && start[0].is_ascii_alphanumeric()
                    || (start[0], at) == (b'[', 14)
            }
            _ => false,
        };
        (8..start.len()).find(is_mark).map(|offset| Self {
            initial: start[0],
            offset,
            mark: start[offset],
        })
    }
}

#[derive(Debug)]
pub struct Prefilter {
    /// Set at the hash of each sample that some phrase has.
    table: Box<[bool; 1 << TABLE_BITS]>,
    /// For each such hash, the phrases, each in two parts: up to the sample's end, and after it.
    phrases: FxHashMap<usize, Vec<[Box<[u8]>; 2]>>,
    word_start: [u8; 2],
    /// The one whose phrases it has too.
    base: Option<&'static Self>,
}

/// The hash of the first five of eight bytes. It lowers the letters in one step. Some other bytes
/// then look alike, which only costs time.
#[inline(always)]
fn hash(bytes: &[u8]) -> usize {
    const FACTOR: u64 = 0x9e_3779_b97f << (8 * (8 - SAMPLE));
    let word = u64::from_le_bytes(*bytes.first_chunk().expect("there is a margin"));
    ((word | 0x20_2020_2020).wrapping_mul(FACTOR) >> (u64::BITS - TABLE_BITS)) as usize
}

/// Whether `text` starts with `phrase`, apart from case and spaces.
fn starts_with<'a>(
    text: impl Iterator<Item = &'a u8>,
    phrase: impl Iterator<Item = &'a u8>,
) -> bool {
    let mut text = text.filter(|&&byte| byte != b' ');
    let mut phrase = phrase.filter(|&&byte| byte != b' ');
    phrase.all(|it| text.next().is_some_and(|own| own.eq_ignore_ascii_case(it)))
}

impl Prefilter {
    /// Keeps the lines in which a word starts with these two small letters.
    pub fn new(word_start: [u8; 2]) -> Self {
        let table = vec![false; 1 << TABLE_BITS].try_into().expect("it has that length");
        Self { table, phrases: FxHashMap::default(), word_start, base: None }
    }

    /// One that starts with these phrases, which take long to add.
    pub fn extended(&'static self) -> Self {
        let (table, phrases) = (self.table.clone(), FxHashMap::default());
        Self { table, phrases, word_start: self.word_start, base: Some(self) }
    }

    /// Keeps the lines that hold this phrase too. A short one has to start a word, and one of under
    /// five bytes is not looked for.
    pub fn add(&mut self, phrase: &str) {
        let phrase = format!("{}{phrase}", if phrase.len() < SHORTEST_PHRASE { " " } else { "" });
        let phrase = phrase.as_bytes();
        // A space may be doubled in a line, so a window is also best without one.
        let is_common = |sample: &&[u8]| memchr::memmem::find(COMMON.as_bytes(), sample).is_some();
        let cost = |it: &[u8]| (it.windows(SAMPLE).filter(is_common).count(), it.contains(&b' '));
        let windows = phrase.windows(WINDOW).map(cost);
        let first_end = match windows.zip(SAMPLE..).min() {
            Some((_, end)) => end,
            None if phrase.len() >= SHORTEST_PHRASE => SAMPLE - 1,
            None => return,
        };
        for end in first_end..first_end + STRIDE {
            // Where the sample reaches beyond the phrase, any character may stand.
            let is_within = (SAMPLE..=phrase.len()).contains(&end);
            for other in (b' '..=b'~').take(if is_within { 1 } else { usize::MAX }) {
                let padded = [&[other], phrase, &[other; 8]].concat();
                let key = hash(&padded[end + 1 - SAMPLE..]);
                let parts = [&padded[1..=end], phrase.get(end..).unwrap_or_default()];
                self.table[key] = true;
                self.phrases.entry(key).or_default().push(parts.map(Box::from));
            }
        }
    }

    #[inline(never)]
    fn has_phrase_at(&self, text: &[u8], at: usize) -> bool {
        let (before, after) = text.split_at(at + SAMPLE);
        let is_here = |[start, rest]: &[Box<[u8]>; 2]| {
            starts_with(after.iter(), rest.iter())
                && starts_with(before.iter().rev(), start.iter().rev())
        };
        self.phrases.get(&hash(&text[at..])).is_some_and(|it| it.iter().any(is_here))
            || self.base.is_some_and(|base| base.has_phrase_at(text, at))
    }

    /// How many bytes of whole lines can be skipped at the start of `text`, whose first line has a
    /// stamp of that shape, and how many lines that is.
    pub(super) fn skippable(&self, text: &[u8], shape: StampShape) -> (usize, u64) {
        let (mut done, mut lines) = (0, 0);
        let stop = loop {
            let Some(chunk) = text[done..].first_chunk() else { break done };
            let (irregular, line_ends) = self.first_irregular(chunk, shape);
            match self.first_phrase(text, done, chunk).min(irregular) {
                CHUNK => (done, lines) = (done + CHUNK, lines + u64::from(line_ends)),
                at => break done + at,
            }
        };
        let length = memchr::memrchr(b'\n', &text[..stop]).map_or(0, |newline| newline + 1);
        (length, lines + memchr::memchr_iter(b'\n', &text[done..stop]).count() as u64)
    }

    /// Where the chunk at `start` has a phrase, or else its end.
    #[inline(always)]
    fn first_phrase(&self, text: &[u8], start: usize, chunk: &Chunk) -> usize {
        for part in 0..CHUNK / PART {
            let may_hold = |nth: usize| self.table[hash(&chunk[part * PART + nth * STRIDE..])];
            // One branch serves four samples.
            if may_hold(0) | may_hold(1) | may_hold(2) | may_hold(3) {
                for nth in 0..PART / STRIDE {
                    if may_hold(nth) && self.has_phrase_at(text, start + part * PART + nth * STRIDE)
                    {
                        return part * PART + nth * STRIDE;
                    }
                }
            }
        }
        CHUNK
    }

    /// Where a chunk has a byte that is not plain, a line end with no stamp like the first after it,
    /// or the start of a word that is asked for. Otherwise its end. Its line ends are counted on the way.
    #[inline(always)]
    fn first_irregular(&self, chunk: &Chunk, shape: StampShape) -> (usize, u8) {
        // A plain loop with no branch in it, which vectorises whatever the inliner thinks.
        let (mut has_one, mut line_ends) = (false, 0);
        for at in 0..CHUNK {
            line_ends += u8::from(chunk[at] == b'\n');
            has_one |= self.is_irregular(chunk, at, shape);
        }
        let find = || (0..CHUNK).find(|&at| self.is_irregular(chunk, at, shape));
        (has_one.then(find).flatten().unwrap_or(CHUNK), line_ends)
    }

    #[inline(always)]
    fn is_irregular(&self, chunk: &Chunk, at: usize, shape: StampShape) -> bool {
        let (offset, [first, second]) = (shape.offset.min(MARGIN - 2), self.word_start);
        let (byte, next) = (chunk[at], chunk[at + 1]);
        let has_stamp = (next == shape.initial) & (chunk[at + 1 + offset] == shape.mark);
        let ends_line = (byte == b'\n') & has_stamp | (byte == b'\r');
        let starts_word =
            (byte == b' ') & (next | 0x20 == first) & (chunk[at + 2] | 0x20 == second);
        (byte.cast_signed() < b' '.cast_signed()) & !ends_line | starts_word
    }
}
