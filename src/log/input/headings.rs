//! Lines that say whose output follows: a shell prompt, the banner of `clush -b`, or a JSON record.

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
        static JSON: LazyLock<Regex> =
            LazyLock::new(|| regex(&[r#"^\{.*"_HOSTNAME" ?: ?"<host>""#]));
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
        if line.starts_with(b"{") {
            return name_in(&JSON, line).map(<[u8]>::to_vec);
        }
        memchr::memchr(b'@', &line[..line.len().min(32)])?;
        name_in(&PROMPT, line).map(<[u8]>::to_vec)
    }
}
