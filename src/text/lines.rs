//! Reading a typed file line by line.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{InputError, Located, Words};

/// Far above the longest useful line, an `expect` that lists 1016 QPs.
const MAX_LINE_BYTES: u64 = 64 << 10;
const MAX_LINES: u32 = 10_000_000;

/// Turns UTF-16 or UTF-8 behind a byte-order mark into plain UTF-8. Other bytes pass as they are.
pub fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// Refuses a line that holds what only a wrongly saved file does.
pub fn check_characters(number: u32, line: &str) -> Result<(), Located> {
    let refuse = |message, hint| Err(Located::new(number, line, 0..1, message).hint(hint));
    if memchr::memchr2(0, b'\r', line.as_bytes()).is_none() {
        return Ok(());
    }
    if line.contains('\0') {
        let message = "this line has zero bytes, as UTF-16 has without its byte-order mark";
        return refuse(message, "save the file as UTF-8");
    }
    refuse("lines end in a bare carriage return", "save the file with LF or CRLF")
}

/// Calls `visit` with the words of each line that has any.
pub fn for_each_line(
    input: impl Read,
    mut visit: impl FnMut(Words<'_>) -> Result<(), Located>,
) -> Result<(), InputError> {
    let mut input = BufReader::new(decoded(input));
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        if input.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_end();
        let refuse =
            |message, hint| Err(Located::new(number, text, 0..1, message).hint(hint).into());
        if bytes.len() as u64 > MAX_LINE_BYTES {
            return refuse("this line is over 64 KiB long", "write one statement a line");
        }
        if number > MAX_LINES {
            return refuse("the file has over 10 million lines", "split it");
        }
        check_characters(number, text)?;
        if !text.is_empty() && !text.trim_start().starts_with('#') {
            visit(Words::new(number, text))?;
        }
    }
    Ok(())
}
