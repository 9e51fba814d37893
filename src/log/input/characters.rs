//! What terminals, serial lines and word processors do to a line's characters.

use std::borrow::Cow;

/// The line with only visible characters and spaces, and how many control characters it had.
pub(super) fn plain(bytes: &[u8]) -> (Cow<'_, str>, usize) {
    // A fold vectorises.
    if bytes.iter().fold(true, |all, byte| all & (b' '..=b'~').contains(byte)) {
        return (str::from_utf8(bytes).unwrap_or_default().into(), 0);
    }
    // Latin-1 has a no-break space of its own. Other stray bytes are noise on a serial line.
    let mut characters = bytes
        .utf8_chunks()
        .flat_map(|chunk| chunk.valid().chars().chain((chunk.invalid() == [0xa0]).then_some(' ')))
        .filter(|&character| character != '\0')
        .peekable();
    let (mut text, mut controls) = (String::new(), 0);
    while let Some(character) = characters.next() {
        match character {
            // A terminal's control sequence, as in `ESC [ 3 1 m`.
            '\x1b' if characters.next_if(|it| "[(".contains(*it)).is_some() => {
                while characters.next_if(|it| ('0'..='?').contains(it)).is_some() {}
                characters.next_if(char::is_ascii_alphabetic);
            }
            // A window's title, which ends with a bell.
            '\x1b' if characters.next_if_eq(&']').is_some() => {
                _ = characters.find(|it| ['\x07', '\\'].contains(it))
            }
            '\u{2010}'..='\u{2015}' | '\u{2212}' => text.push('-'),
            '\u{2018}' | '\u{2019}' => text.push('\''),
            '\u{201c}' | '\u{201d}' => text.push('"'),
            '\x07' | '\x08' | '\x1b' | '\u{200b}' | '\u{feff}' => {}
            _ if character.is_whitespace() => text.push(' '),
            _ if character.is_control() => controls += 1,
            _ => text.push(character),
        }
    }
    (text.into(), controls)
}
