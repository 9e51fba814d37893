//! OpenSM's multicast errors. Releases order and word their parts differently, so each part is
//! looked for by itself.

use std::sync::LazyLock;

use crate::log::input::{Fields, Pattern};
use crate::log::parse::message::Sa;

/// More than the longest of them.
const MAX_LENGTH: usize = 400;
const GUID_DIGITS: usize = 16;
/// What errors 1B30 to 1B36 find to differ between the request and the group.
const MISMATCHES: [&str; 7] =
    ["Q_Key", "P_Key membership", "P_Key", "traffic class", "SL", "flow label", "hop limit"];

struct Parts {
    group: [Pattern; 9],
    port: Pattern,
    mask: [Pattern; 2],
    /// Text that only comes at the end of an error, or in the next record.
    end: [Pattern; 6],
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
        end: ends.map(Pattern::new),
    }
});

pub fn read(head: &Fields<'_>) -> Option<Sa> {
    let code: u8 = head.number(0)?;
    if let Some(field) = code.checked_sub(0x30).and_then(|nth| MISMATCHES.get(usize::from(nth))) {
        return Some(Sa::Reason(format!("the request's {field} does not fit the group's")));
    }
    let (text, start) = (head.text, head.whole.end);
    let limit = text.len().min(start + MAX_LENGTH);
    let ends = PARTS.end.iter().filter_map(|end| end.find(text, start..limit));
    let span = start..ends.map(|end| end.whole.start).min().unwrap_or(limit);
    let find = |patterns: &[Pattern]| patterns.iter().find_map(|it| it.find(text, span.clone()));
    let (group, mask) =
        (find(&PARTS.group).map(|f| f.gid(0)), find(&PARTS.mask).and_then(|f| f.number(0)));
    let port = PARTS.port.find(text, span).and_then(|found| {
        let digits = text[found.whole.end..].chars().filter(|&it| it != '\n').take(GUID_DIGITS);
        u64::from_str_radix(&digits.collect::<String>(), 16).ok()
    });
    Some(Sa::Refused { code, group, port, mask })
}
