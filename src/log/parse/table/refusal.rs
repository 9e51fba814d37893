//! OpenSM's multicast errors. Releases order and word their parts differently, so each part is
//! looked for by itself.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use crate::log::parse::message::{RefusalReason, Sa};
use crate::log::parse::pattern::{Fields, Pattern};

/// More than the longest of them, without its spaces.
const MAX_LENGTH: usize = 320;
const GUID_DIGITS: usize = 16;
/// What errors 1B30 to 1B36 find to differ between the request and the group.
const MISMATCHES: [&str; 7] =
    ["Q_Key", "P_Key membership", "P_Key", "traffic class", "SL", "flow label", "hop limit"];

struct Parts {
    group: [Pattern; 9],
    port: Pattern,
    mask: [Pattern; 2],
    /// Text that only comes at the end of an error, or in the next record.
    end: AhoCorasick,
}

static PARTS: LazyLock<Parts> = LazyLock::new(|| {
    // Those that show where the GID ends come first, since a line break may have cut it.
    let group = [
        "MGID: %G from port",
        "MGID: %G port",
        "MGID: %G for PortGID",
        "MGID: %G,",
        "MGID %G,",
        "MGID %G - Port",
        "Broadcast group %G not found",
        "MGID: %G",
        "MGID %G",
    ];
    let ends = ["ib_sa_mad_status", "]0x", "err1b", "joiningmgid", "leavingmgid", "mgid.."];
    Parts {
        group: group.map(Pattern::new),
        port: Pattern::new("port 0x"),
        mask: ["component mask = 0x%x,", "(comp_mask 0x%x)"].map(Pattern::new),
        end: AhoCorasick::new(ends).expect("they are few and short"),
    }
});

pub fn read(head: &Fields<'_>) -> Option<Sa> {
    let code: u8 = head.number(0)?;
    if let Some(field) = code.checked_sub(0x30).and_then(|nth| MISMATCHES.get(usize::from(nth))) {
        return Some(Sa::Reason(RefusalReason::Mismatch(field)));
    }
    let (text, start) = (head.window.text(), head.span(0).end);
    let limit = text.len().min(start + MAX_LENGTH);
    let span = start..PARTS.end.find(&text[start..limit]).map_or(limit, |end| start + end.start());

    let mut found = Fields::new(head.window);
    let mut find = |patterns: &[Pattern]| {
        patterns.iter().find_map(|pattern| pattern.find(span.clone(), &mut found))?;
        Some((found.gid(0), found.number(0)))
    };
    let group = find(&PARTS.group).map(|(group, _)| group);
    let mask = find(&PARTS.mask).and_then(|(_, mask)| mask);
    let port = PARTS.port.find(span, &mut found).and_then(|at| {
        u64::from_str_radix(str::from_utf8(text.get(at..at + GUID_DIGITS)?).ok()?, 16).ok()
    });
    Some(Sa::Refused { code, group, port, mask })
}
