//! What loggers and shells put in front of a message: when it was printed, and on which host.

use std::sync::LazyLock;
use std::time::Duration;

use super::pattern::{Pattern, after_blanks, is_in_name};
use super::time::{Cursor, Time};

/// No host has been up for so long, so such a count of seconds runs from 1970.
const EARLIEST_EPOCH: Duration = Duration::from_secs(1_000_000_000);
/// Words in front of a message that name no host.
const NOT_HOSTS: &str = "addrconf debug dmesg err error fwd infiniband info ipv6 kern kernel log \
    message netdev_change netdev_up note notice oops re subject warn warning";
const DRIVERS: [&str; 5] = ["ib_", "ipoib", "mlx4_", "mlx5_", "mthca"];

struct Forms {
    /// A host and the program that logs. The last two need syslog's own date in front of them.
    hosts: [Pattern; 8],
    /// Levels, callers and programs, which tell nothing.
    fillers: [Pattern; 10],
}

static FORMS: LazyLock<Forms> = LazyLock::new(|| Forms {
    hosts: [
        "%s kernel:",
        "%w %w[%d]:",
        "%w kern.%w kernel:",
        "%w kernel - - -",
        "%w kernel - -",
        "%w %w %d - -",
        "%w %w:",
        "%w [%d.%d]",
    ]
    .map(Pattern::new),
    fillers: [
        "<%d>",
        "kernel:",
        "kern :%w :",
        "[T%d]",
        "[C%d]",
        "[+%d.%d]",
        "%w[%d]:",
        "IPv6:",
        "ADDRCONF(%w):",
        "message repeated %d times: [",
    ]
    .map(Pattern::new),
});

/// What a record's prefix tells.
#[derive(Clone, Debug, Default, Hash)]
pub struct Prefix {
    /// In lower case. Empty if it names none.
    pub host: String,
    pub time: Option<Time>,
    /// The kernel's own clock.
    pub uptime: Option<Duration>,
    /// The record's number in /dev/kmsg.
    pub(super) sequence: Option<u64>,
}

enum Stamp {
    /// The flag says that the kernel's words follow at once, as in `dmesg -T`.
    Time(Time, bool),
    Uptime(Duration, Option<u64>),
}

impl Prefix {
    pub fn is_stamped(&self) -> bool {
        self.time.is_some() || self.uptime.is_some()
    }

    /// Takes in the prefix at `at`, and gives its end. A second stamp of one kind is the next
    /// record's.
    pub(super) fn read(&mut self, text: &str, at: usize) -> usize {
        let mut cursor = Cursor { text, at };
        // A journal's entry may have no time.
        let undated =
            FORMS.hosts[0].matches(text, at).filter(|it| !text[it.whole.clone()].contains('\n'));
        if let Some(found) = undated.filter(|it| could_be_host(&it.word(0))) {
            (self.host, cursor.at) = (found.word(0).trim_end_matches(':').into(), found.whole.end);
        }
        loop {
            cursor.at = after_blanks(text, cursor.at);
            let start = cursor.at;
            match cursor.attempt(stamp) {
                Some(Stamp::Time(time, is_dmesg)) if self.time.is_none() => {
                    self.time = Some(time);
                    cursor.at = self.read_host(text, cursor.at, !is_dmesg);
                }
                Some(Stamp::Uptime(uptime, sequence)) if self.uptime.is_none() => {
                    (self.uptime, self.sequence) = (Some(uptime), sequence);
                    if self.time.is_none() {
                        cursor.at = self.read_host(text, cursor.at, false);
                    }
                }
                Some(_) => return start,
                None => match FORMS.fillers.iter().find_map(|form| form.matches(text, start)) {
                    Some(filler) => cursor.at = filler.whole.end,
                    None => return start,
                },
            }
        }
    }

    fn read_host(&mut self, text: &str, at: usize, is_syslog: bool) -> usize {
        let (tagged, others) = FORMS.hosts.split_at(6);
        let whole = tagged.iter().find_map(|form| form.matches(text, at));
        let end = whole.as_ref().map(|found| found.whole.end);
        let bare = || others.iter().filter(|_| is_syslog).find_map(|form| form.matches(text, at));
        let Some(found) = whole.or_else(bare) else { return at };
        let host = found.word(0);
        if end.is_none() && !could_be_host(&host) {
            return at;
        }
        // A name that pdsh or grep put in front says more than `localhost`.
        if self.host.is_empty() || !host.starts_with("localhost") {
            self.host = host.into();
        }
        end.unwrap_or(found.span(0).end)
    }
}

fn stamp(cursor: &mut Cursor<'_>) -> Option<Stamp> {
    let seconds = |it: &mut Cursor<'_>| {
        let (whole, (), micros) = (it.number(1, 10)?, it.take(".")?, it.number(6, 6)?);
        Some(Duration::new(whole, 1000 * micros as u32))
    };
    let epoch = |since| Time::of_epoch(since).filter(|_| since >= EARLIEST_EPOCH);
    if cursor.take("[").is_some() {
        let Some(since) = cursor.attempt(seconds) else {
            return Some(Stamp::Time(cursor.time()?, true)).filter(|_| cursor.take("]").is_some());
        };
        // `dmesg -d` adds the time since the line before.
        cursor.attempt(|it| Some((it.take("<")?, seconds(it)?, it.take(">")?)));
        cursor.take("]")?;
        return Some(epoch(since).map_or(Stamp::Uptime(since, None), |it| Stamp::Time(it, true)));
    }
    // RFC 5424 starts with its level and its version.
    cursor.attempt(|it| Some((it.take("<")?, it.number(1, 3)?, it.take(">1")?)));
    let start = cursor.at;
    let time = cursor.attempt(Cursor::time).or_else(|| cursor.attempt(|it| epoch(seconds(it)?)));
    // Only dmesg puts a comma before the fraction.
    let time = time.map(|time| Stamp::Time(time, cursor.text[start..cursor.at].contains(',')));
    time.or_else(|| kmsg_header(cursor))
}

/// `6,339,5140900,-;`
fn kmsg_header(cursor: &mut Cursor<'_>) -> Option<Stamp> {
    // A digit before a line break is more likely the end of the record before.
    let level = cursor.text[cursor.at..].bytes().take(3).take_while(u8::is_ascii_digit).count();
    cursor.number(1, level)?;
    let mut field = || cursor.take(",").and_then(|()| cursor.number(1, 18));
    let (sequence, micros) = (field()?, field()?);
    let flags = cursor.text[cursor.at..].bytes().take(32).position(|byte| byte == b';')?;
    cursor.at += flags + 1;
    Some(Stamp::Uptime(Duration::from_micros(micros), Some(sequence)))
}

/// Where the next record starts that has a stamp, from `from` on.
pub(super) fn next_start(text: &str, from: usize) -> usize {
    let bytes = text.as_bytes();
    let starts_here = |&at: &usize| {
        let starts_word = || at == 0 || matches!(bytes[at - 1], b' ' | b'\n' | b':');
        let is_stamp = || stamp(&mut Cursor { text, at }).is_some();
        match bytes[at] {
            b'[' | b'<' => is_stamp(),
            b'0'..=b'9' => starts_word() && is_stamp(),
            // The name of a month or a weekday has three letters, unless a wrap has cut it.
            _ => {
                let is_short = || {
                    bytes[at..].iter().take(4).any(|&it| it == b'\n')
                        || bytes.get(at + 3) == Some(&b' ')
                };
                starts_word() && is_short() && is_stamp()
            }
        }
    };
    (from..text.len()).find(starts_here).unwrap_or(text.len())
}

fn could_be_host(word: &str) -> bool {
    let is_address = word.parse::<std::net::Ipv4Addr>().is_ok();
    (is_address || word.starts_with(|c: char| c.is_ascii_alphabetic() || "./".contains(c)))
        && !DRIVERS.iter().any(|driver| word.starts_with(driver))
        && !NOT_HOSTS.split(' ').any(|other| other == word)
}

/// The host that is named by what stands in front of a log's own line, as pdsh, grep or any other
/// collector puts it there. Two hosts that are taken for one can hide a failure, so a name counts
/// even in a form that is not known.
pub(super) fn host_in(lead: &str) -> Option<String> {
    // `srun -l` and mpirun's `--tag-output` number the tasks. `grep -n` leaves no space.
    let task = lead.split_once("]<stdout>:").or_else(|| lead.split_once(": "));
    let task = task.map(|it| it.0.trim_start_matches([' ', '[']));
    if let Some(task) = task.filter(|it| it.split(',').all(|it| it.parse::<u32>().is_ok())) {
        return Some(format!("task {task}"));
    }
    let lead = lead.trim().to_lowercase();
    let is_set_off = lead.ends_with([':', '|', ']', ',', ';', '>', '"', '-', '=']);
    let words = lead.split(|c: char| !c.is_ascii() || !is_in_name(c as u8) && c != '/');
    let words: Vec<_> = words.filter(|word| could_be_host(word)).collect();
    let is_no_prose = |word: &&str| word.contains(|c: char| !c.is_ascii_alphabetic());
    let names: Vec<_> = words.iter().copied().filter(is_no_prose).collect();
    let logged = lead.split_once(" kernel:").and_then(|it| it.0.rsplit(' ').next());
    if let Some(host) = logged.filter(|it| could_be_host(it)) {
        return Some(host.into());
    }
    match (&words[..], lead.split_whitespace().count()) {
        (_, 7..) => None,
        (_, count) if !names.is_empty() && (is_set_off || count == 1) => Some(names.join(" ")),
        ([only], _) if is_set_off => Some((*only).into()),
        _ => None,
    }
}
