//! The text of `xxd`, `hexdump -C` and the kernel's `print_hex_dump`, back to bytes.

use std::io::{BufRead, BufReader, Read};

use crate::text::{InputError, Located, check_characters, decoded};

const MAX_LINE_BYTES: u64 = 64 << 10;
/// Eight times Linux's default table. A larger one can be given as a raw image.
const MAX_BYTES: usize = 16 << 20;
/// A line with no offset counts as a row only if it has this many bytes.
const MIN_BARE_ROW: usize = 16;

/// A run of rows with no gap between them.
#[derive(Debug)]
pub struct HexRun {
    /// Its offset or address.
    pub start: u64,
    pub bytes: Vec<u8>,
    /// Its first line, for a mistake.
    pub line: u32,
    pub text: String,
}

impl HexRun {
    pub fn mistake(&self, message: impl ToString) -> Located {
        Located::new(self.line, &self.text, 0..self.text.len(), message)
    }
}

/// Reads every row, and ignores the text round them. `little_endian` reverses each group of bytes.
pub fn read(input: impl Read, little_endian: bool) -> Result<Vec<HexRun>, InputError> {
    let mut input = BufReader::new(decoded(input));
    let (mut runs, mut buffer) = (Vec::<HexRun>::new(), Vec::new());
    let (mut total, mut row_length, mut repeats) = (0usize, 0, false);
    // Whether the rows so far start with an offset. `None` before the first.
    let mut has_offsets = None;
    let mut follows_command = false;
    for line in 1..u32::MAX {
        buffer.clear();
        if input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut buffer)? == 0 {
            break;
        }
        let text = String::from_utf8_lossy(&buffer).replace('\u{a0}', " ");
        let text = text.trim_end();
        let mistake = |message| Located::new(line, text, 0..text.len(), message);
        check_characters(line, text.trim_start())?;
        let body = text.trim_start_matches(['>', ' ', '\t']);
        repeats |= body == "*";
        let Some((offset, groups)) = split_row(body, has_offsets) else {
            follows_command |= body.contains("xxd");
            continue;
        };
        has_offsets = Some(offset.is_some());
        let row = decode(groups, little_endian)
            .ok_or_else(|| mistake("this row is not all hex bytes"))?;

        let end = runs.last().map(|run| run.start.saturating_add(run.bytes.len() as u64));
        // Rows without offsets show where a dump ends only by a short one, or by the next command.
        let has_ended = std::mem::take(&mut follows_command) || row.len() > row_length;
        let start = offset.or(end.filter(|_| !has_ended)).unwrap_or(0);
        let gap = end.and_then(|end| start.checked_sub(end)).filter(|&gap| gap == 0 || repeats);
        total = total.saturating_add(row.len()).saturating_add(gap.unwrap_or(0) as usize);
        if total > MAX_BYTES {
            return Err(mistake("the dump holds over 16 MiB")
                .hint("give the raw image: xxd -r")
                .into());
        }
        match (runs.last_mut(), gap) {
            (Some(run), Some(gap)) => {
                let last_row = &run.bytes[run.bytes.len() - row_length..];
                let repeated = last_row.repeat((gap as usize).div_ceil(row_length));
                run.bytes.extend_from_slice(&repeated[..gap as usize]);
                run.bytes.extend(&row);
            }
            _ if row.is_empty() => {}
            _ => runs.push(HexRun { start, bytes: row.clone(), line, text: text.into() }),
        }
        (row_length, repeats) = (if row.is_empty() { row_length } else { row.len() }, false);
    }
    Ok(runs)
}

fn is_hex(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A row's offset, if it has one, and its groups of digits without the column of characters.
fn split_row(line: &str, has_offsets: Option<bool>) -> Option<(Option<u64>, &str)> {
    let number = |digits| u64::from_str_radix(digits, 16).ok();
    // A column of characters may hold what looks like an offset, so such rows are tried first.
    let bare = bare_row(line).filter(|_| has_offsets != Some(true));
    if bare.is_some() && has_offsets == Some(false) {
        return bare.map(|row| (None, row));
    }
    // hexdump -C, whose last line is an offset alone.
    match line.split_once("  ") {
        Some((offset, rest)) if offset.len() == 8 && is_hex(offset) => {
            return Some((number(offset), rest.split('|').next()?));
        }
        None if has_offsets == Some(true) && line.len() == 8 && is_hex(line) => {
            return Some((number(line), ""));
        }
        _ => {}
    }
    // xxd and print_hex_dump: any prefix, the offset or address, and a colon.
    for (colon, _) in line.match_indices(": ") {
        let digits = line[..colon].bytes().rev().take_while(u8::is_ascii_hexdigit).count();
        if digits >= 7 {
            let offset = &line[colon - if digits >= 16 { 16 } else { digits.min(8) }..colon];
            return Some((number(offset), line[colon + 1..].trim_start().split("  ").next()?));
        }
    }
    let is_plain = is_hex(line) && (has_offsets == Some(false) || line.len() >= 2 * MIN_BARE_ROW);
    Some((None, if is_plain { line } else { bare? }))
}

/// A row of print_hex_dump with no offset, between any prefix and any column of characters.
fn bare_row(line: &str) -> Option<&str> {
    let words: Vec<_> = line.split(' ').collect();
    let mut end = 0;
    words.chunk_by(|a, b| a.len() == b.len() && is_hex(a) && is_hex(b)).find_map(|groups| {
        let digits = groups[0].len();
        end += groups.len() * (digits + 1);
        [2, 4, 8, 16].contains(&digits).then_some(())?;
        let count = groups.len() - groups.len() % (2 * MIN_BARE_ROW / digits);
        (count > 0).then(|| &line[end - count * (digits + 1)..end - 1])
    })
}

fn decode(groups: &str, little_endian: bool) -> Option<Vec<u8>> {
    let mut row = Vec::new();
    for group in groups.split_whitespace() {
        (is_hex(group) && group.len() % 2 == 0).then_some(())?;
        let start = row.len();
        row.extend(
            (0..group.len()).step_by(2).flat_map(|at| u8::from_str_radix(&group[at..at + 2], 16)),
        );
        if little_endian {
            row[start..].reverse();
        }
    }
    Some(row)
}
