//! Lines that match no wording of the table: a kernel's crash, the rows of a tool's listing, and
//! any other line of the InfiniBand stack. The next log will hold a message that we have never seen,
//! so such a line is counted and quoted, and is a warning if it reads like a failure.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexSet};

use super::message::{Crash, Message, Tone, Tool};
use crate::log::input::InterfaceNames;
use crate::text::parse_gid;

const MAX_QUOTED_CHARACTERS: usize = 160;

/// A logger's prefix, or else the start of a line.
const START: &str = r#"(?:^[>\s]*|\]:? |kernel: +|-;|"MESSAGE" ?: ?"|^[\w.\-/]+(?::\d+)?: ?|<\d>)"#;
const STACK: &str = r"(?:ib_mthca|mthca|<?mlx[45]_\w+>?|infiniband|ib_(?:core|ipoib|sa|mad|cm|umad|uverbs)|ipoib\w*|rdma_u?cm|RDMA CMA?|MCG WARNING|mckey|ib\d[\w.]*|ib[opsx]\d[\w.]*)";
const FAILURE: &str = r"fail|error|\berr\b|time ?out|timed out|timing out|can ?not|can't|could ?n[o']t|unable|abort|fatal|invalid|illegal|\bbad\b|stuck|\bhang|\bhung|\bdead|crash|panic|compromised|refus|reject|denied|\blost\b|overflow|overrun|corrupt|unexpected|exceed|exhaust|mismatch|out of |no (?:memory|space|room|response)|not (?:respond|found|cleared)|\bis full|\bleft attached|warning|\bbug\b|(?:ret|status|rc|returned|result)[ =:(]*-\d";
/// What a healthy boot, or IPoIB's debugging, says in the words of a failure.
const HARMLESS: &str = r"catastrophic error buffer at|, acceptable|status[ =]*0\b|error[ =:]*0\b|timeout[ =:]+\d+\s*$|interface timeout";
const INFINIBAND_CODE: &str = r"^(?:mthca_|mlx[45]i?_|ipoib_|ib_|rdma_|cma_|ucma_|mcast_work)";

#[derive(Clone, Copy)]
enum Shape {
    DebugfsCommand,
    AddressHeading,
    LinkHeading,
    LinkRow,
    AddressRow,
    DevMcastRow,
    Crash(Crash),
    Frame,
    Stack,
    OpenSm,
    NamedSource,
}

struct Patterns {
    /// All but the last of `each`, which nearly every line of a syslog would match.
    set: RegexSet,
    each: Vec<(Shape, Regex)>,
    failure: Regex,
    harmless: Regex,
    infiniband_code: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let regex =
        |pattern: &str| Regex::new(&format!("(?i-u){pattern}")).expect("the patterns are ours");
    let each = [
        (Shape::DebugfsCommand, r"(?:cat|==>) +(?:\S*/)?([\w.\-]+)_mcg\b".to_owned()),
        (Shape::AddressHeading, r"^[>\s]*\d+:\s+([\w.\-]+)\s*$".to_owned()),
        (Shape::LinkHeading, r"^[>\s]*\d+: ([\w.\-]+)(?:@\S+)?: <([\w,\-]+)> mtu".to_owned()),
        (Shape::LinkRow, r"link/infiniband(?: \S+ brd ([0-9a-f:]{59}))?".to_owned()),
        (Shape::AddressRow, r"^[>\s]*link\s+((?:[0-9a-f]{2}:){5}[0-9a-f:]{2,44})".to_owned()),
        (Shape::DevMcastRow, r"^[>\s]*\d+\s+([\w.\-]+)\s+\d+\s+\d+\s+([0-9a-f]{12,40})\s*$".to_owned()),
        (Shape::Crash(Crash::HungTask), r"(blocked for more than \d|soft lockup|detected stall)".to_owned()),
        (Shape::Crash(Crash::Warning), r"(WARNING: (?:CPU: \d|at \S+:\d|\S+:\d+ at )|Badness (?:in|at) )".to_owned()),
        (Shape::Crash(Crash::Oops), r"(Oops[:\[ ]|\bBUG: |kernel BUG at|Unable to handle kernel|general protection fault|Kernel panic)".to_owned()),
        (Shape::Crash(Crash::Unknown), r"(Call Trace:)".to_owned()),
        (Shape::Frame, r"(\? )?(?::(\w+):)?([\w.]+)\+0x[0-9a-f]+/0x[0-9a-f]+(?: \[(\w+))?".to_owned()),
        (Shape::Stack, format!(r"{START}({STACK}(?: [\w:.\-]+){{0,2}}: +\S.*)")),
        // The levels of its errors, and of what it also tells syslog.
        (Shape::OpenSm, r"\[[0-9a-f]+\] 0x(?:01|80) -> (\S+ +\S.*)".to_owned()),
        (Shape::NamedSource, format!(r"{START}(([\w.\-]{{1,15}}): +\S.*)")),
    ]
    .map(|(shape, pattern)| (shape, regex(&pattern)));
    let [rare @ .., _] = &each;
    Patterns {
        set: RegexSet::new(rare.iter().map(|(_, it)| it.as_str())).expect("each has compiled"),
        each: each.into(),
        failure: regex(FAILURE),
        harmless: regex(HARMLESS),
        infiniband_code: regex(INFINIBAND_CODE),
    }
});

/// A line as the kernel printed it, without what mailers and serial lines do to its characters.
pub fn as_printed(line: &[u8]) -> Cow<'_, [u8]> {
    // A fold vectorises.
    if line.trim_ascii_end().iter().fold(true, |all, byte| all & (b' '..=b'~').contains(byte)) {
        return line.into();
    }
    let plain = |character| match character {
        '\t' | '\u{a0}' => Some(' '),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some('-'),
        '\u{2018}' | '\u{2019}' => Some('\''),
        '\0' | '\u{feff}' | char::REPLACEMENT_CHARACTER => None,
        other => Some(other),
    };
    String::from_utf8_lossy(line).chars().filter_map(plain).collect::<String>().into_bytes().into()
}

/// The messages of a line, each with the offset at which its own text starts.
pub fn read(line: &[u8], interfaces: &InterfaceNames) -> Vec<(usize, Message)> {
    let mut messages: Vec<(usize, Message)> = Vec::new();
    let rare = PATTERNS.set.is_match(line).then(|| PATTERNS.set.matches(line));
    let last = names_an_interface(line, interfaces).then_some(PATTERNS.set.len());
    for number in rare.into_iter().flatten().chain(last) {
        let (shape, regex) = &PATTERNS.each[number];
        // A crash's first line may name a frame too. Otherwise the first shape that fits is it.
        let may_follow = matches!((shape, &messages[..]), (Shape::Frame, [(_, Message::Crash(_))]));
        if messages.is_empty() || may_follow {
            let mut found = regex.captures_iter(line);
            messages.extend(found.find_map(|found| {
                let start = found.get(1).or(found.get(0))?.start();
                let text = |group| {
                    Some(String::from_utf8_lossy(found.get(group)?.as_bytes()).into_owned())
                };
                Some((start, message(*shape, text, interfaces)?))
            }));
        }
    }
    messages
}

fn names_an_interface(line: &[u8], interfaces: &InterfaceNames) -> bool {
    let ends_name = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"_.-".contains(byte);
    let mut colons = memchr::memchr_iter(b':', line).filter(|at| line.get(at + 1) == Some(&b' '));
    colons.any(|at| line[..at].rsplit(ends_name).next().is_some_and(|it| interfaces.contains(it)))
}

/// `text` gives what a group of the shape's pattern matched.
fn message(
    shape: Shape,
    text: impl Fn(usize) -> Option<String>,
    interfaces: &InterfaceNames,
) -> Option<Message> {
    let tool = match shape {
        Shape::DebugfsCommand | Shape::AddressHeading => Tool::Listing(text(1)?),
        Shape::LinkHeading => {
            let flags = text(2)?;
            let has = |flag| flags.split(',').any(|it| it == flag);
            Tool::Link {
                name: text(1)?,
                carrier: has("UP").then(|| !has("NO-CARRIER") && has("LOWER_UP")),
            }
        }
        Shape::LinkRow => Tool::Broadcast(text(1).and_then(|address| parse_gid(&address))),
        Shape::AddressRow => Tool::ForeignAddress(None, text(1)?),
        Shape::DevMcastRow => match (text(1)?, text(2)?) {
            (name, address) if address.to_lowercase().starts_with("00ffffff") => {
                Tool::LinkAddress(Some(name), parse_gid(&address)?)
            }
            (name, address) => Tool::ForeignAddress(Some(name), address),
        },
        Shape::Crash(crash) => return Some(Message::Crash(crash)),
        Shape::Frame => {
            // The kernel marks with `?` an address that may be left over from an earlier call.
            let (module, function) = (text(2).or(text(4)), text(3).filter(|_| text(1).is_none())?);
            let is_ours =
                PATTERNS.infiniband_code.is_match(module.as_ref().unwrap_or(&function).as_bytes());
            let module = module.map(|name| format!(" [{name}]")).unwrap_or_default();
            return is_ours.then(|| Message::Frame(function + &module));
        }
        Shape::NamedSource if !interfaces.contains(text(2)?.as_bytes()) => return None,
        Shape::Stack | Shape::OpenSm | Shape::NamedSource => return unread(&text(1)?),
    };
    Some(Message::Tool(tool))
}

fn unread(text: &str) -> Option<Message> {
    // A format string is source code.
    if text.contains("\\n\"") {
        return None;
    }
    let is_failure =
        PATTERNS.failure.is_match(text.as_bytes()) && !PATTERNS.harmless.is_match(text.as_bytes());
    let tone = match is_failure {
        true if text.to_lowercase().contains("aborting") => Tone::Abort,
        true => Tone::Failure,
        false => Tone::Neutral,
    };
    Some(Message::Unread(tone, text.trim_end().chars().take(MAX_QUOTED_CHARACTERS).collect()))
}
