//! Lines that say whose output follows: a shell's prompt, or the banner of a tool that runs on many.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// The first group that takes part is the name.
const FORMS: [&str; 7] = [
    // `[root@n1 ~]# `, `me@n1:/tmp$ `, `n1 ~ # `
    r"(?:\(\S+\) )?\[?(?:[\w.\-]+@)?([\w.\-]+)(?:[: ][^ #$]*)? ?[#$](?: |$)",
    // zsh and fish.
    r"[\w.\-]+@([\w.\-]+)[: ][^ ]* ?[%>](?: |$)",
    // `tail` of several files, and the `echo` of a loop over hosts.
    r"(?:==>|[-=#*]{3,}) ([\w./\-]+):? (?:<==|[-=#*]{3,})$",
    r"(?:[-=*]{2,}|#+|(?:host|node|server):) ([a-z][\w.\-]*\d[\w.\-]*):?$",
    // Ansible and pssh.
    r"([\w.\-]+) \| \w+ \| rc=",
    r"\[\d+\] [\d:]+ \[(?:success|failure)\] (?:\S+@)?([\w.\-]+)",
    // A prompt that names no host. A comment starts with `#` too.
    r"(?:\$ |# (?:ssh|cat|grep|dmesg|journalctl)\b)()",
];
const NOT_HOSTS: [&str; 4] = ["snip", "cut", "begin", "end"];
/// The commands that print a file, and those that print the kernel's own log.
const READERS: [&str; 8] = ["cat", "zcat", "tail", "head", "less", "grep", "egrep", "zgrep"];
const LOG_TOOLS: [&str; 2] = ["dmesg", "journalctl"];
/// The commands whose output need not reach to the end of its log.
const FILTERS: [&str; 7] = ["grep", "egrep", "zgrep", "head", "awk", "sed", "sort"];
/// The letters of those options of ssh that take a value.
const SSH_VALUES: &str = "BbcDEeFIiJLlmOoPpQRSWw";

#[derive(Clone, Debug, Default)]
pub(super) struct Heading {
    /// It may be empty.
    pub host: String,
    /// Counts the commands so far that picked lines out of a log.
    pub selection: u32,
}

#[derive(Debug, Default)]
pub(super) struct Headings {
    /// `clush -b`, `dshbak` and `more` put the name between two rules.
    follows_rule: bool,
    name_after_rule: Option<String>,
    follows_text: bool,
    /// The last name that stood alone on its line, without its digits.
    lone_name: String,
    last_filter: String,
    selection: u32,
}

impl Headings {
    pub fn read(&mut self, line: &str) -> Option<Heading> {
        static ANY: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!("(?i-u)^(?:{})", FORMS.join("|"))).expect("the forms are ours")
        });
        let is_rule =
            (14..20).contains(&line.len()) && line.bytes().all(|byte| b"-:".contains(&byte));
        let (first, count) = line.split_once(" (").unwrap_or((line, ""));
        let is_name = self.follows_rule && !is_rule && !first.contains(' ') && count.len() < 8;
        if line.is_empty() {
            return None;
        }
        let follows_text = std::mem::replace(&mut self.follows_text, true);
        let ruled = std::mem::replace(&mut self.name_after_rule, is_name.then(|| first.into()));
        self.follows_rule = is_rule;
        let named = ruled.filter(|_| is_rule).or_else(|| self.lone_name(line, follows_text));
        let host = named.or_else(|| {
            let found = ANY.is_match(line.as_bytes()).then(|| ANY.captures(line.as_bytes()))??;
            let name = found.iter().skip(1).flatten().next()?.range();
            let command = &line[if name.is_empty() { 2 } else { found.get(0)?.end() }..];
            if command.split(' ').any(|it| FILTERS.contains(&it)) && self.last_filter != line {
                (self.last_filter, self.selection) = (line.into(), self.selection + 1);
            }
            Some(elsewhere(command).unwrap_or_else(|| line[name].into()))
        });
        // IPoIB's lists in debugfs are all of one host.
        let host = host?.to_lowercase();
        (!host.ends_with("_mcg") && !NOT_HOSTS.contains(&&*host)).then(|| {
            self.follows_text = false;
            Heading { host, selection: self.selection }
        })
    }

    /// A name such as `n01`, as a loop echoes it. After text it could be the end of a wrapped line,
    /// so there it counts only as the second of its kind.
    fn lone_name(&mut self, line: &str, follows_text: bool) -> Option<String> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i-u)^[a-z\-]*[g-z][a-z\-]*\d[a-z\d.\-]*:?$").expect("it is ours")
        });
        let name = NAME.is_match(line.as_bytes()).then(|| line.trim_end_matches(':'))?;
        let letters = name.replace(char::is_numeric, "").to_lowercase();
        if ["ib", "mlx", "mthca", "ipv", "x"].iter().any(|it| letters.starts_with(it)) {
            return None;
        }
        let is_second = std::mem::replace(&mut self.lone_name, letters.clone()) == letters;
        (is_second || !follows_text).then(|| name.into())
    }
}

/// What stands for the host, if a command shows the lines of one that need not be the prompt's: the
/// target of ssh, whatever else starts `dmesg`, or a file that is not the system's own.
fn elsewhere(command: &str) -> Option<String> {
    let words = || command.split_whitespace().map(|it| it.trim_matches(['\'', '"']));
    let mut arguments = words().skip_while(|&it| it != "ssh").skip(1);
    while let Some(word) = arguments.next() {
        match word.strip_prefix('-') {
            Some(letters)
                if letters.find(|it| SSH_VALUES.contains(it)) == letters.len().checked_sub(1) =>
            {
                arguments.next();
            }
            Some(_) => {}
            None => return word.rsplit('@').next().map(str::to_owned),
        }
    }
    let last =
        command.rsplit([';', '&']).find(|it| it.trim().len() > 1)?.split(['|', '>']).next()?;
    let words = last.split_whitespace().map(|it| it.trim_matches(['\'', '"']));
    let words = Vec::from_iter(words.skip_while(|it| ["sudo", "time", "do"].contains(it)));
    match (&words[..], words.iter().position(|it| LOG_TOOLS.contains(it))) {
        ([reader, .., file], _) if READERS.contains(reader) => {
            let is_the_systems =
                ["/proc/", "/sys/", "/dev/", "/var/log/"].iter().any(|it| file.starts_with(it));
            (!is_the_systems).then(|| (*file).into())
        }
        (_, Some(tool @ 1..)) if words[0] != "watch" => Some(words[..tool].join(" ")),
        _ => None,
    }
}
