//! Lines of the InfiniBand stack that match no wording. The next log will hold a message that we
//! have never seen, so such a line is counted and quoted, and is a warning if it reads like a failure.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;
use rustc_hash::FxHashSet;

use super::message::{Message, Tone};
use crate::log::input::{after_blanks, is_in_name, literal, unbroken};

const MAX_QUOTED_CHARACTERS: usize = 160;
/// How the names start that the stack prints in front of its lines, besides those of interfaces.
#[rustfmt::skip]
pub const STACK: [&str; 18] = [
    "ib_mthca", "ib_core", "ib_ipoib", "ib_sa", "ib_mad", "ib_cm", "ib_umad", "ib_uverbs", "mthca",
    "mlx4_", "mlx5_", "infiniband", "ipoib", "rdma_cm", "rdma_ucm", "rdma cm", "mcg warning", "mckey:",
];
/// Words by which any program's line is about multicast, verbs or an IPoIB interface.
pub const MENTIONS: [&str; 6] =
    [" mcast", "_mcast", "attach qp", " ibv_", "librdmacm", "watchdog: ib"];
/// Words by which a line is a person's, or source code.
const NOT_LOGGED: [&str; 9] =
    [" i ", " we ", " you ", " my ", " is ", " when ", "subject:", "?", ";"];
/// The levels of OpenSM's errors, and of what it also tells syslog.
pub const OPENSM_LEVELS: [&str; 2] = ["] 0x01 ->", "] 0x80 ->"];
const FAILURE: &str = r"fail|error|\berr\b|time ?out|timed out|timing out|can ?not|can't|could ?n[o']t|unable|abort|fatal|invalid|illegal|\bbad\b|stuck|\bhang|\bhung|\bdead|crash|panic|compromised|refus|reject|denied|\blost\b|overflow|overrun|corrupt|unexpected|exceed|exhaust|mismatch|out of |no (?:memory|space|room|response)|not (?:respond|found|cleared)|\bis full|\bleft attached|warning|\bbug\b|(?:ret|status|rc|returned|result)[ =:(]*-\d";
/// What a healthy boot, or IPoIB's debugging, says in the words of a failure.
const HARMLESS: &str = r"catastrophic error buffer at|, acceptable|status[ =]*0\b|error[ =:]*0\b|timeout[ =:]+\d+\s*$|interface timeout";

/// Whether the kernel or udev gives such a name to an IPoIB interface, as in `ib0` or `ibp3s0`.
pub fn is_usual_interface(name: &str) -> bool {
    let [b'i' | b'I', b'b' | b'B', rest @ ..] = name.as_bytes() else { return false };
    let is_bus = rest.first().is_some_and(|letter| b"opsxOPSX".contains(letter));
    rest.get(usize::from(is_bus)).is_some_and(u8::is_ascii_digit)
}

/// Where the first line of the stack starts within `span`. `own_names` are IPoIB's interfaces too.
pub fn start_in(text: &str, span: Range<usize>, own_names: &FxHashSet<String>) -> Option<usize> {
    let bytes = text.as_bytes();
    let is_ours = |line: &str| {
        let name = line.strip_prefix('<').unwrap_or(line);
        let word = &name[..name.bytes().take(16).take_while(|&it| is_in_name(it)).count()];
        let starts =
            |it: &&str| name.get(..it.len()).is_some_and(|own| own.eq_ignore_ascii_case(it));
        (is_usual_interface(word)
            || STACK.iter().any(starts)
            || own_names.contains(&*unbroken(word)))
            && has_label(line)
    };
    span.clone().find_map(|at| {
        if bytes[at] == b']' {
            let level = OPENSM_LEVELS.iter().find_map(|level| literal(text, at, level).ok());
            return Some(after_blanks(text, level?));
        }
        let starts_word = at == span.start || b" \n\"=,:".contains(&bytes[at - 1]);
        // Most words are ruled out by their first letter.
        let may_be_ours = b"imrIMR<".contains(&bytes[at]) || !own_names.is_empty();
        let rest = text.get(at..).filter(|_| starts_word && may_be_ours)?;
        // Another program may name an interface in the middle of its sentence.
        let before = text[span.start..at].trim_end();
        let is_first = || {
            !before.ends_with(char::is_alphanumeric)
                || text[..at].ends_with('\n')
                || !before.contains(' ')
        };
        // A wrap may have cut a record's first words.
        let joined = || rest.chars().take(80).filter(|&it| it != '\n').collect::<String>();
        let is_cut = at == 0 && rest.bytes().take(40).any(|it| it == b'\n');
        ((is_ours(rest) || is_cut && is_ours(&joined())) && is_first()).then_some(at)
    })
}

/// Whether one of a line's first three words ends in a colon.
fn has_label(text: &str) -> bool {
    let in_word = |byte: &u8| is_in_name(*byte) || b":<> ".contains(byte);
    let length = text.as_bytes().iter().take(80).take_while(|byte| in_word(byte)).count();
    text[..length].split(' ').take(3).any(|word| word.ends_with(':'))
}

/// Where an unknown line ends that begins at `start`. A mailer may have wrapped it, so it takes in
/// the lines after it, up to a blank one or one that names its own source.
pub fn end_of(text: &str, start: usize) -> usize {
    let from = start + text[start..].bytes().take(40).position(|it| it == b':').unwrap_or(0);
    let near = &text.as_bytes()[from..text.len().min(from + 2 * MAX_QUOTED_CHARACTERS)];
    let ends = |&at: &usize| text[at + 1..].starts_with('\n') || has_label(&text[at + 1..]);
    let end = memchr::memchr_iter(b'\n', near).map(|at| from + at).find(ends);
    let end = end.unwrap_or(from + near.len());
    (end..text.len()).find(|&at| text.is_char_boundary(at)).unwrap_or(text.len())
}

pub fn message(text: &str) -> Option<Message> {
    static WORDS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [FAILURE, HARMLESS].map(|it| Regex::new(&format!("(?i-u){it}")).expect("they are ours"))
    });
    // A format string is source code.
    if text.contains("\\n\"") {
        return None;
    }
    let [failure, harmless] = &*WORDS;
    // A line break may have cut a word, or stand between two.
    let spellings = [text.replace('\n', " "), text.replace('\n', "")];
    let has = |words: &Regex| spellings.iter().any(|it| words.is_match(it.as_bytes()));
    let tone = match has(failure) && !has(harmless) {
        true if spellings[1].to_lowercase().contains("aborting") => Tone::Abort,
        true => Tone::Failure,
        false => Tone::Neutral,
    };
    Some(Message::Unread(tone, quotation(text)))
}

/// The failure that a program's line tells, if it is about the stack.
pub fn mention(line: &str) -> Option<Message> {
    let words = format!(" {} ", line.to_lowercase());
    let has = |list: &[&str]| list.iter().any(|it| words.contains(it));
    let message = (has(&MENTIONS) && !has(&NOT_LOGGED)).then(|| message(line))?;
    message.filter(|it| matches!(it, Message::Unread(Tone::Failure, _)))
}

/// The start of a text, on one line.
pub fn quotation(text: &str) -> String {
    text.trim_end().chars().take(MAX_QUOTED_CHARACTERS).collect::<String>().replace('\n', " ")
}
