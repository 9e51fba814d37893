//! The defects of the 2005 driver, each as a small edit of today's `mthca_mcg.c`.

/// Replaces the `nth` occurrence of `from`, counted from 0, or each one.
pub struct Edit {
    pub from: &'static str,
    pub nth: Option<usize>,
    pub to: &'static str,
}

pub const fn each(from: &'static str, to: &'static str) -> Edit {
    Edit { from, nth: None, to }
}

pub const fn nth(nth: usize, from: &'static str, to: &'static str) -> Edit {
    Edit { from, nth: Some(nth), to }
}

/// Panics if an edit finds nothing to change.
pub fn edited(source: &str, edits: &[Edit]) -> String {
    edits.iter().fold(source.to_owned(), |mut source, &Edit { from, nth, to }| {
        let found = source.match_indices(from).nth(nth.unwrap_or(0));
        let (at, _) = found.unwrap_or_else(|| panic!("the driver has no {from:?}"));
        match nth {
            Some(_) => source.replace_range(at..at + from.len(), to),
            None => source = source.replace(from, to),
        }
        source
    })
}

pub struct Defect {
    pub name: &'static str,
    /// It lies on an error path, so it shows only under faults and against a baseline.
    pub needs_faults: bool,
    /// A rule that it must be caught by.
    pub rule: &'static str,
    edits: &'static [Edit],
}

impl Defect {
    pub fn apply(&self, source: &str) -> String {
        edited(source, self.edits)
    }
}

const fn defect(name: &'static str, rule: &'static str, edits: &'static [Edit]) -> Defect {
    Defect { name, needs_faults: false, rule, edits }
}

const fn on_error_path(name: &'static str, rule: &'static str, edits: &'static [Edit]) -> Defect {
    Defect { name, needs_faults: true, rule, edits }
}

pub const DEFECTS: [Defect; 9] = [
    defect(
        "duplicate-slot",
        "duplicate-member",
        &[nth(0, "if (mgm->qp[i] ==", "if (0 && mgm->qp[i] ==")],
    ),
    defect("a-link-shift", "attach-ineffective", &[each(">> 6", ">> 5"), each("<< 6", "<< 5")]),
    defect(
        "b-index-from-heads",
        "attach-ineffective",
        &[
            each("dev->limits.num_mgms + ", ""),
            each("dev->limits.num_mgms);\n\tif (err)", "0);\n\tif (err)"),
            each("BUG_ON(", "(void)("),
        ],
    ),
    defect("c-no-removal", "empty-group", &[each("if (i != 1)", "")]),
    defect(
        "d-no-free-at-detach",
        "leaked-index",
        &[nth(2, "mthca_free(", "(void)("), nth(1, "mthca_free(", "(void)(")],
    ),
    on_error_path("d-no-free-on-failure", "leaked-index", &[nth(0, "mthca_free(", "(void)(")]),
    defect(
        "e-stale-members",
        "stranger-added",
        &[each("memset(mgm, 0, sizeof *mgm);", "mgm->next_gid_index = 0;")],
    ),
    on_error_path(
        "f-link-after-failure",
        "zero-gid-in-chain",
        &[each(
            "err = -EINVAL;\n\t\tgoto out;\n\t}\n\n\tif (!link)",
            "err = -EINVAL;\n\t}\n\n\tif (!link)",
        )],
    ),
    on_error_path(
        "g-mailbox-leak",
        "memory-leak",
        &[nth(0, "err);\n\t\tgoto out;", "err);\n\t\treturn err;")],
    ),
];
