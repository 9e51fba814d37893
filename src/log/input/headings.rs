//! Lines that say whose output follows: a shell's prompt, or the banner of a tool that runs on many.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// The first group that takes part is the name.
const FORMS: [&str; 4] = [
    // `[root@n1 ~]# `, `me@n1:/tmp$ `, `n1 ~ # `
    r"(?:\(\S+\) )?\[?(?:[\w.\-]+@)?([\w.\-]+)(?:[: ][^ #$]*)? ?[#$](?: |$)",
    // `tail` of several files, and the `echo` of a loop over hosts.
    r"(?:==>|[-=#]{3,}) ([\w./\-]+):? (?:<==|[-=#]{3,})$",
    // Ansible.
    r"([\w.\-]+) \| \w+ \| rc=",
    // A prompt that names no host. A comment starts with `#` too.
    r"(?:\$ |# (?:ssh|cat|dmesg|journalctl)\b)()",
];
const NOT_HOSTS: [&str; 4] = ["snip", "cut", "begin", "end"];

#[derive(Debug, Default)]
pub(super) struct Headings {
    /// `clush -b` and `dshbak` put the hosts between two rules.
    follows_rule: bool,
    name_after_rule: Option<String>,
}

impl Headings {
    /// The host whose output follows this line, if it is a heading. The name may be empty.
    pub fn host_from(&mut self, line: &str) -> Option<String> {
        static ANY: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!("(?i-u)^(?:{})", FORMS.join("|"))).expect("the forms are ours")
        });
        let is_rule = (15..20).contains(&line.len()) && line.bytes().all(|byte| byte == b'-');
        let (first, count) = line.split_once(" (").unwrap_or((line, ""));
        let is_name = self.follows_rule && !is_rule && !first.contains(' ') && count.len() < 8;
        if line.is_empty() {
            return None;
        }
        let ruled = std::mem::replace(&mut self.name_after_rule, is_name.then(|| first.into()));
        self.follows_rule = is_rule;
        let host = ruled.filter(|_| is_rule).or_else(|| {
            let found = ANY.is_match(line.as_bytes()).then(|| ANY.captures(line.as_bytes()))??;
            let name = &line[found.iter().skip(1).flatten().next()?.range()];
            Some(elsewhere(line, name.is_empty()).unwrap_or(name).into())
        });
        // IPoIB's lists in debugfs are all of one host.
        host.map(|it| it.to_lowercase())
            .filter(|it| !it.ends_with("_mcg") && !NOT_HOSTS.contains(&&**it))
    }
}

/// The host that a command runs on. Where the prompt names none, a file that it shows stands for one.
fn elsewhere(line: &str, takes_file: bool) -> Option<&str> {
    let mut words =
        line.split(' ').skip_while(|&it| it != "ssh" && !(takes_file && it == "cat")).skip(1);
    let name = words.find(|word| word.starts_with(char::is_alphabetic) || word.contains('.'))?;
    name.rsplit('@').next().filter(|name| !name.starts_with("/proc/"))
}
