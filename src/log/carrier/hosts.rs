//! Host names that only a whole line can show: in a rarer logger's prefix, or in a heading.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// Matches any of the forms, in which `<host>` captures a name.
fn regex(forms: &[&str]) -> Regex {
    let pattern = forms.join("|").replace("<host>", r"([\w.\-]{1,80})");
    Regex::new(&format!("(?i-u){pattern}")).expect("the forms are ours")
}

/// The first group that took part in a match.
fn name_in<'a>(regex: &Regex, text: &'a [u8]) -> Option<&'a [u8]> {
    regex.captures(text)?.iter().skip(1).flatten().next().map(|name| name.as_bytes())
}

/// The host of a record, given its line and how much of that lies in front of the record.
/// `is_stamped` says that the record starts with the kernel's clock.
pub fn in_prefix(line: &[u8], record: usize, is_stamped: bool) -> Option<&[u8]> {
    static JSON: LazyLock<Regex> = LazyLock::new(|| regex(&[r#"^\{.*"_HOSTNAME" ?: ?"<host>""#]));
    static TAGGED: LazyLock<Regex> = LazyLock::new(|| {
        regex(&[
            // RFC 5424.
            r"^<\d+>1 \S+ <host> \S",
            // Syslog with a time zone, or from a daemon.
            r"\d:\d\d:\d\d\S* (?:[a-z]{3,4} |[+-]\d+ )?<host> (?:kernel:|[\w.\-]+\[\d+\]:)",
            // pdsh.
            r"^([a-z][\w.\-]*\d[\w.\-]*): $",
        ])
    });
    static BEFORE_STAMP: LazyLock<Regex> = LazyLock::new(|| {
        // Syslog with no tag, pdsh, and grep over several files.
        regex(&[r"\d:\d\d:\d\d\S* <host> $", r"^([a-z./][\w./\-]{0,80}):(?:\d+:)? ?$"])
    });
    let prefix = Some(line.get(..record)?).filter(|it| !it.is_empty())?;
    (name_in(&JSON, line).or_else(|| name_in(&TAGGED, prefix)))
        .or_else(|| is_stamped.then(|| name_in(&BEFORE_STAMP, prefix))?)
}

/// Finds the lines that say whose output follows.
#[derive(Debug, Default)]
pub struct Headings {
    /// `clush -b` and `dshbak` put the name between two rules.
    follows_rule: bool,
    name_after_rule: Option<Vec<u8>>,
}

impl Headings {
    pub fn host_from(&mut self, line: &[u8]) -> Option<Vec<u8>> {
        static PROMPT: LazyLock<Regex> =
            LazyLock::new(|| regex(&[r"^\[\w+@<host> [^\]]*\][#$] ", r"^\w+@<host>:[~/]\S*[#$] "]));
        static RULED: LazyLock<Regex> =
            LazyLock::new(|| regex(&[r"^([\w.\-\[\],]{1,80})(?: \(\d+\))?\s*$"]));

        let is_rule = line.len() < 20 && line.starts_with(b"---------------");
        let follows_rule = std::mem::replace(&mut self.follows_rule, is_rule);
        let ruled_name = self.name_after_rule.take();
        if is_rule {
            return ruled_name;
        }
        if follows_rule {
            self.name_after_rule = name_in(&RULED, line).map(<[u8]>::to_vec);
        }
        memchr::memchr(b'@', &line[..line.len().min(32)])?;
        name_in(&PROMPT, line).map(<[u8]>::to_vec)
    }
}
