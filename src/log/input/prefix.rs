//! What stands in front of a message: who printed it, when, and on which host.
//!
//! It is read backwards from the message, since the start of its line may be anywhere.

use std::ops::Range;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::lines::decimal;
use super::window::{Gap, Window};

const DRIVERS: [&[u8]; 2] = [b"ib_mthca", b"mlx4_core"];
const MAIL_HEADERS: [&[u8]; 3] = [b"subject", b"re", b"fwd"];
/// The kernel's limit on an interface's name.
const MAX_NAME: usize = 15;
/// The longest host name, clock or header that is looked for.
const MAX_PART: usize = 80;

/// The interface names seen so far, which settle where a name starts if the gaps do not.
#[derive(Debug, Default)]
pub struct InterfaceNames(FxHashSet<Box<[u8]>>);

impl InterfaceNames {
    pub fn contains(&self, name: &[u8]) -> bool {
        self.0.contains(name)
    }

    pub fn remember(&mut self, name: &[u8]) {
        if !self.0.contains(name) {
            self.0.insert(name.into());
        }
    }
}

/// What a logger's prefix tells.
#[derive(Debug)]
pub struct Prefix<'a> {
    /// Empty if it names none.
    pub host: &'a str,
    pub uptime: Option<Duration>,
    pub clock: Option<WallClock>,
}

/// Syslog's time, which has no year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WallClock {
    /// The two characters in front of the time, which differ from day to day.
    day: [u8; 2],
    time: Duration,
}

impl WallClock {
    fn at_end_of(text: &[u8]) -> Option<Self> {
        let &[.., d1, d2 @ b'0'..=b'9', h1, h2, b':', m1, m2, b':', s1, s2] = text else {
            return None;
        };
        let seconds = (decimal(&[h1, h2])? * 60 + decimal(&[m1, m2])?) * 60 + decimal(&[s1, s2])?;
        Some(Self { day: [d1, d2], time: Duration::from_secs(seconds) })
    }

    /// How much earlier on the same day this is.
    pub fn before(self, other: Self) -> Option<Duration> {
        other.time.checked_sub(self.time).filter(|_| self.day == other.day)
    }
}

/// A reader that moves backwards, from a message to the start of its record.
#[derive(Clone, Copy, Debug)]
pub struct PrefixReader<'a> {
    window: &'a Window,
    /// The end of the message before.
    floor: usize,
    /// The first character that is known to belong to this record.
    pub start: usize,
}

impl<'a> PrefixReader<'a> {
    pub fn before(window: &'a Window, floor: usize, message: usize) -> Self {
        Self { window, floor: floor.min(message), start: message }
    }

    fn text(&self) -> &'a [u8] {
        &self.window.text()[self.floor..self.start]
    }

    fn take(&mut self, suffix: &[u8]) -> bool {
        let found = self.text().ends_with(suffix);
        self.start -= if found { suffix.len() } else { 0 };
        found
    }

    fn take_while(&mut self, mut wanted: impl FnMut(u8) -> bool) -> Range<usize> {
        let end = self.start;
        self.start -= self.text().iter().rev().take(MAX_PART).take_while(|&&it| wanted(it)).count();
        self.start..end
    }

    /// Goes back over a name, to the first gap or, with `across_breaks`, to the first space.
    fn take_name(&mut self, across_breaks: bool) -> Range<usize> {
        let end = self.start;
        while self.text().last().is_some_and(|&byte| is_in_name(byte))
            && end - self.start < MAX_PART
        {
            self.start -= 1;
            match self.window.gap(self.start) {
                Gap::Break if across_breaks => {}
                Gap::None => {}
                _ => break,
            }
        }
        self.start..end
    }

    fn follows_stamp(&self) -> bool {
        matches!(self.text(), [.., b']' | b';'] | [.., b']', b':'])
            || self.text().ends_with(b"kernel:")
    }

    /// Whether nothing stands here but a logger's own prefix.
    pub fn is_at_record_start(&self) -> bool {
        self.text().is_empty() || self.follows_stamp() || self.window.gap(self.start) == Gap::Break
    }

    /// Takes `ib_mthca 0000:04:00.0:`, and gives the driver's name and the address.
    pub fn take_card(&mut self) -> Option<(&'a str, &'a str)> {
        let mut probe = *self;
        probe.take(b":").then_some(())?;
        let end = probe.start;
        let run = probe.take_while(|byte| byte.is_ascii_hexdigit() || matches!(byte, b':' | b'.'));
        // Both drivers' names end in hex digits.
        run.clone().chain([end]).take(3).find_map(|address| {
            probe.start = address;
            DRIVERS.into_iter().find(|driver| probe.take(driver))?;
            self.start = probe.start;
            Some((self.window.str(probe.start..address), self.window.str(address..end)))
        })
    }

    /// Takes `ib0:`, and gives the name.
    pub fn take_interface(&mut self, known: &InterfaceNames) -> Option<&'a str> {
        // Some vendors' builds print the function after the interface.
        let mut function = *self;
        if function.take(b":")
            && self.window.text()[function.take_name(false)].starts_with(b"ipoib_mcast")
        {
            self.start = function.start;
        }
        let mut word = *self;
        (!word.follows_stamp() && word.take(b":")).then_some(())?;
        let (mut joined, end) = (word, word.start);
        let name = |start: usize| &self.window.text()[start..end];
        let is_known = |start: &usize| known.0.contains(name(*start));
        word.take_name(false);

        let start = if word.text().is_empty() || word.follows_stamp() {
            word.start
        } else if self.window.gap(word.start) == Gap::Break {
            // The break may have cut the name, or may be the end of another record.
            joined.take_name(true);
            let cuts = (joined.start.max(end.saturating_sub(MAX_NAME))..=word.start).rev();
            let mut starts =
                cuts.filter(|&at| at == joined.start || self.window.gap(at) != Gap::None);
            let is_whole = |at: &usize| Self { start: *at, ..word }.follows_stamp();
            (starts.clone().find(is_whole))
                .or_else(|| starts.clone().rfind(is_known))
                .or_else(|| starts.find(|&at| is_usual_name(name(at))))
                .unwrap_or(word.start)
        } else {
            // With its line end lost, another record's last word may be stuck to it.
            (word.start..end).find(is_known).unwrap_or(word.start)
        };
        let is_header = MAIL_HEADERS.contains(&name(start));
        ((1..=MAX_NAME).contains(&(end - start)) && !is_header).then(|| {
            self.start = start;
            self.window.str(start..end)
        })
    }

    /// Takes OpenSM's `0x01 -> function:`, and says whether there was a function.
    pub fn take_function(&mut self) -> bool {
        let mut probe = *self;
        let found = probe.take(b":");
        probe.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if found && probe.take(b"-") {
            probe.take_while(|byte| byte.is_ascii_hexdigit() || byte == b'x');
            self.start = probe.start;
        }
        found
    }

    /// The process in ftrace's `mcast-154 [000] ..... 9.794123:`.
    pub fn task(mut self) -> Option<u64> {
        self.take(b":").then_some(())?;
        self.take_while(|byte| byte != b'[');
        self.take(b"[").then_some(())?;
        let pid = self.take_while(|byte| byte.is_ascii_digit());
        decimal(&self.window.text()[pid])
    }

    /// Goes back over free text to a logger's prefix, if its line has one.
    fn skip_to_prefixes(&mut self) {
        if self.take(b"addrconf(netdev_change):") {
            self.take(b"ipv6:");
        }
        let mut probe = *self;
        while !probe.is_at_record_start() && self.start - probe.start < MAX_PART {
            probe.start -= 1;
        }
        if probe.follows_stamp() {
            *self = probe;
        }
    }

    /// Takes the prefixes of dmesg, /dev/kmsg, syslog, journald, pdsh and grep.
    pub fn take_prefix(&mut self) -> Prefix<'a> {
        self.skip_to_prefixes();
        let uptime = self.take_kmsg_header().or_else(|| self.take_brackets());
        let host = match self.take_syslog_tag() {
            true => self.take_syslog_host(),
            false => self.take_untagged_host(uptime.is_some()),
        };
        Prefix {
            clock: host.as_ref().and_then(|_| WallClock::at_end_of(self.text())),
            host: self.window.str(host.unwrap_or_default()),
            uptime: uptime.or_else(|| self.take_brackets()),
        }
    }

    /// `kernel:`, `daemon[12]:`, or the four fields that RFC 5424 has in their place.
    fn take_syslog_tag(&mut self) -> bool {
        let mut probe = *self;
        // NetworkManager puts a level after its tag.
        probe.take(b"<info");
        let is_tag = if probe.take(b"]:") {
            let pid = probe.take_while(|byte| byte.is_ascii_digit());
            !pid.is_empty() && probe.take(b"[") && !probe.take_name(false).is_empty()
        } else if probe.text().ends_with(b"-") {
            (0..4).all(|_| {
                self.window.gap(probe.start) == Gap::Space && !probe.take_name(false).is_empty()
            })
        } else {
            probe.take(b"kernel:")
        };
        self.start = if is_tag { probe.start } else { self.start };
        is_tag
    }

    /// `6,339,5140900,-;`
    fn take_kmsg_header(&mut self) -> Option<Duration> {
        let mut probe = *self;
        probe.take(b";").then_some(())?;
        let header =
            probe.take_while(|byte| byte.is_ascii_alphanumeric() || b",-+".contains(&byte));
        let fields = self.window.text()[header].rsplit(|&byte| byte == b',');
        fields.skip(1).find_map(decimal).map(Duration::from_micros)
    }

    /// `[  12.345678]`, and after it perhaps `[  T123]`; or a date in brackets.
    fn take_brackets(&mut self) -> Option<Duration> {
        let mut uptime = None;
        for _ in 0..2 {
            let mut probe = *self;
            if !probe.take(b"]") {
                break;
            }
            let inside = &self.window.text()[probe.take_while(|byte| byte != b'[')];
            if !probe.take(b"[") {
                break;
            }
            self.start = probe.start;
            uptime = uptime.or_else(|| seconds(inside));
        }
        uptime
    }

    fn take_syslog_host(&mut self) -> Option<Range<usize>> {
        let mut probe = *self;
        let mut host = probe.take_name(true);
        if self.window.text()[host.clone()].starts_with(b"kern.") {
            host = probe.take_name(true);
        }
        let mut zone = probe;
        let has_zone = self.window.gap(host.start) == Gap::Space
            && zone.take_name(false).len() <= 5
            && zone.follows_clock();
        if has_zone {
            probe = zone;
        } else if probe.text().ends_with(b":") && self.window.gap(host.start) != Gap::Space {
            // A break took the place of the space after the clock.
            host.start += clock_tail(self.window, host.clone());
        } else if !matches!(probe.text(), [.., b'0'..=b'9' | b']' | b'z']) {
            host.start = host.clone().rfind(|&at| self.window.gap(at) == Gap::Break)?;
        }
        self.start = if has_zone { probe.start } else { host.start };
        Some(host)
    }

    fn follows_clock(&self) -> bool {
        let last = self.text().iter().rev().take_while(|byte| b"0123456789.:+-z".contains(byte));
        self.window.gap(self.start) == Gap::Space && last.filter(|&&byte| byte == b':').count() >= 2
    }

    /// A host after a clock, or at the start of a line: `node12: ` from pdsh, or `logs/a:17:` from
    /// grep. Unless the kernel's own stamp follows, that could be any word, so it needs a digit.
    fn take_untagged_host(&mut self, is_stamped: bool) -> Option<Range<usize>> {
        let (mut probe, gap) = (*self, self.window.gap(self.start));
        (gap == Gap::Space || is_stamped && gap == Gap::None).then_some(())?;
        if !probe.take(b":") {
            let host = probe.take_name(false);
            (is_stamped && probe.follows_clock()).then(|| self.start = host.start)?;
            return Some(host);
        }
        let mut numbered = probe;
        if !numbered.take_while(|byte| byte.is_ascii_digit()).is_empty() && numbered.take(b":") {
            probe = numbered;
        }
        let end = probe.start;
        while !probe.take_name(false).is_empty() && probe.take(b"/") {}
        let name = &self.window.text()[probe.start..end];
        let is_name = matches!(name, [b'a'..=b'z' | b'.' | b'/', ..])
            && (is_stamped || name.iter().any(u8::is_ascii_digit));
        let is_first = self.window.gap(probe.start) == Gap::Break;
        (is_name && is_first && self.window.gap(end) == Gap::None).then_some(probe.start..end)
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'%' | b'@')
}

/// As in `ib0` or `mlx4_ib0.8001`.
fn is_usual_name(name: &[u8]) -> bool {
    name.len() >= 3 && name[0].is_ascii_alphabetic() && name.iter().any(u8::is_ascii_digit)
}

/// How much of a word after a clock's last colon is still the clock, as in `56` or `56.123456z`.
fn clock_tail(window: &Window, word: Range<usize>) -> usize {
    let is_clock = |at: &usize| matches!(window.text()[*at], b'0'..=b'9' | b'.' | b'-' | b'z');
    let longest = word.start + word.clone().take_while(is_clock).count();
    let end = (word.start..=longest).rfind(|&at| window.gap(at) == Gap::Break);
    end.unwrap_or(longest) - word.start
}

fn seconds(text: &[u8]) -> Option<Duration> {
    let (whole, micros) = text.split_at(text.len().checked_sub(7)?);
    let micros = decimal(micros.strip_prefix(b".")?)?;
    Some(Duration::new(decimal(whole)?, micros as u32 * 1000))
}
