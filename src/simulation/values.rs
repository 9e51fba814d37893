//! The spellings of times, group addresses and settings, for reading and for printing.

use std::fmt::{self, Display, Formatter};
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::time::Duration;

use mgm_hw_model::{Gid, PKey};

use super::action::Handling;
use crate::scenario::{Parsed, name};
use crate::subnet::{Administrator, JoinHandle, JoinOnSend, Overload, Setting, Stack, mgid};
use crate::text::{Word, Words, parse_gid};

/// The longest time that a scenario can name, or wait for in all.
pub const MAX_TIME: Duration = Duration::from_secs(24 * 3600);

/// Each in microseconds, the largest first.
const UNITS: &[(&str, u64)] =
    &[("h", 3_600_000_000), ("min", 60_000_000), ("s", 1_000_000), ("ms", 1000), ("us", 1)];

pub const ON_OFF: &[(&str, bool)] = &[("on", true), ("off", false), ("yes", true), ("no", false)];
pub const YES_NO: &[(&str, bool)] = &[("yes", true), ("no", false)];
pub const STACKS: &[(&str, Stack)] = &[
    ("linux-6.12", Stack::Linux6_12),
    ("linux-2.6.24", Stack::Linux2_6_24),
    ("windows", Stack::Windows),
];
pub const OVERLOADS: &[(&str, Overload)] =
    &[("busy", Overload::Busy), ("silent", Overload::Silent)];
pub const HANDLINGS: &[(&str, Handling)] = &[
    ("sent", Handling::Sent),
    ("held", Handling::Held),
    ("refused", Handling::Refused),
    ("dropped", Handling::Dropped),
];
const JOINS_ON_SEND: &[(&str, JoinOnSend)] =
    &[("on", JoinOnSend::Always), ("off", JoinOnSend::Never), ("ipv4", JoinOnSend::Ipv4)];
const JOIN_HANDLES: &[(&str, JoinHandle)] =
    &[("returned", JoinHandle::Returned), ("callback", JoinHandle::Callback)];

type SettingReader = fn(Word<'_>) -> Parsed<Setting>;

const SETTINGS: &[(&str, SettingReader)] = &[
    ("reregister", |word| on_off(word).map(Setting::Reregister)),
    ("sweep", |word| period(word).map(Setting::Sweep)),
    ("port-sets", |word| count(word, 1..=100).map(Setting::PortSets)),
    ("pkey-set", |word| on_off(word).map(Setting::PkeySet)),
    ("mlids", |word| count(word, 1..=Administrator::MAX_MLIDS).map(Setting::Mlids)),
    ("join-on-send", |word| word.one_of("value", JOINS_ON_SEND).map(Setting::JoinOnSend)),
    ("leave-retries", |word| count(word, 0..=10_000).map(Setting::LeaveRetries)),
    ("busy-as-timeout", |word| on_off(word).map(Setting::BusyAsTimeout)),
    ("thorough-leave", |word| on_off(word).map(Setting::ThoroughLeave)),
    ("join-handle", |word| word.one_of("value", JOIN_HANDLES).map(Setting::JoinHandle)),
    ("destroy-timeout", |word| period(word).map(Setting::DestroyTimeout)),
];

/// `NAME=VALUE`.
pub fn setting(words: &mut Words<'_>) -> Parsed<Setting> {
    let word = words.require("a setting")?;
    let read = word.one_of("setting", SETTINGS)?;
    if !words.take_keyword("=") {
        return Err(word.error(format!("`{}` has no value", word.text())));
    }
    read(words.require("a value")?)
}

pub fn write_setting(f: &mut Formatter<'_>, setting: Setting) -> fmt::Result {
    match setting {
        Setting::Reregister(is_on) => write!(f, "reregister={}", name(ON_OFF, is_on)),
        Setting::Sweep(period) => write!(f, "sweep={}", Time(period)),
        Setting::PortSets(count) => write!(f, "port-sets={count}"),
        Setting::PkeySet(is_on) => write!(f, "pkey-set={}", name(ON_OFF, is_on)),
        Setting::Mlids(count) => write!(f, "mlids={count}"),
        Setting::JoinOnSend(groups) => write!(f, "join-on-send={}", name(JOINS_ON_SEND, groups)),
        Setting::LeaveRetries(count) => write!(f, "leave-retries={count}"),
        Setting::BusyAsTimeout(is_on) => write!(f, "busy-as-timeout={}", name(ON_OFF, is_on)),
        Setting::ThoroughLeave(is_on) => write!(f, "thorough-leave={}", name(ON_OFF, is_on)),
        Setting::JoinHandle(way) => write!(f, "join-handle={}", name(JOIN_HANDLES, way)),
        Setting::DestroyTimeout(timeout) => write!(f, "destroy-timeout={}", Time(timeout)),
    }
}

pub fn on_off(word: Word<'_>) -> Parsed<bool> {
    word.one_of("value", ON_OFF)
}

fn count(word: Word<'_>, range: RangeInclusive<u16>) -> Parsed<u16> {
    let count = u16::try_from(word.number::<u64>("a count")?).ok();
    count.filter(|count| range.contains(count)).ok_or_else(|| {
        let error = word.error(format!("{} is out of range", word.text()));
        error.hint(format!("write a count from {} to {}", range.start(), range.end()))
    })
}

/// A decimal number and its unit, as in `1.5s`.
pub fn time(word: Word<'_>) -> Parsed<Duration> {
    let text = word.text();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = UNITS.iter().find(|(unit, _)| unit.eq_ignore_ascii_case(&text[number.len()..]));
    let is_decimal = number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let (Some(&(_, unit)), Ok(number), true) = (unit, number.parse::<f64>(), is_decimal) else {
        let error = word.error(format!("expected a time, found `{text}`"));
        return Err(
            error.hint("write a number with us, ms, s, min or h right after it, as in 1.5s")
        );
    };
    let time = Duration::from_micros((number * unit as f64).round() as u64);
    if time > MAX_TIME {
        return Err(word.error(format!("{text} is too long")).hint("the longest time is 24h"));
    }
    Ok(time)
}

fn period(word: Word<'_>) -> Parsed<Duration> {
    Some(time(word)?)
        .filter(|time| !time.is_zero())
        .ok_or_else(|| word.error("this time cannot be 0").hint("the default is 10s"))
}

/// Prints a time in the largest unit that divides it.
pub struct Time(pub Duration);

impl Display for Time {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let micros = self.0.as_micros() as u64;
        let whole = UNITS.iter().find(|&&(_, size)| micros > 0 && micros.is_multiple_of(size));
        let (unit, size) = whole.unwrap_or(&("s", 1));
        write!(f, "{}{unit}", micros / size)
    }
}

/// A GID that names a group. The zero GID would ask the SA to make one up.
pub fn named_group(words: &mut Words<'_>) -> Parsed<Gid> {
    match (words.peek(), words.gid()?) {
        (Some(word), Gid::ZERO) => {
            Err(word.error("the SA here does not make up MGIDs").hint("name the group"))
        }
        (_, group) => Ok(group),
    }
}

/// A GID, or IPoIB's group for `broadcast`, an IPv4 address or a MAC.
pub fn any_group(words: &mut Words<'_>) -> Parsed<Gid> {
    let word = words.peek().filter(|word| parse_gid(word.text()).is_none());
    match word.and_then(|word| Some((word, address_group(word)?))) {
        Some((word, group)) => {
            words.next();
            group.ok_or_else(|| not_multicast(word))
        }
        None => words.gid().map_err(|error| error.hint(ADDRESS_HINT)),
    }
}

/// As [`any_group`], but an IPv6 address that is none of IPoIB's MGIDs is mapped to one.
pub fn ipoib_group(words: &mut Words<'_>) -> Parsed<Gid> {
    let word = words.clone().require("an address")?;
    let gid = any_group(words)?;
    let is_mgid =
        mgid::ipoib_partition(gid).is_some() || mgid::signature(gid) == mgid::MAC_SIGNATURE;
    let mapped = mgid::of_ip(gid.to_bytes().into(), PKey::DEFAULT);
    mapped.map(|mapped| if is_mgid { gid } else { mapped }).ok_or_else(|| not_multicast(word))
}

const ADDRESS_HINT: &str = "write broadcast, 224.0.0.1, 01-00-5e-00-00-01 or ff12:401b:ffff::1";

fn not_multicast(word: Word<'_>) -> crate::text::Located {
    word.error(format!("{} is not a multicast address", word.text())).hint(ADDRESS_HINT)
}

/// `None` if the word is no address, and `Some(None)` if it is a unicast one.
fn address_group(word: Word<'_>) -> Option<Option<Gid>> {
    if word.is("broadcast") {
        return Some(Some(mgid::broadcast(PKey::DEFAULT)));
    }
    if let Ok(address) = word.text().parse::<Ipv4Addr>() {
        return Some(mgid::of_ip(address.into(), PKey::DEFAULT));
    }
    let byte = |part: &str| {
        let is_pair = part.len() == 2 && part.bytes().all(|digit| digit.is_ascii_hexdigit());
        u8::from_str_radix(part, 16).ok().filter(|_| is_pair)
    };
    let mac: Vec<u8> = word.text().split([':', '-']).map(byte).collect::<Option<_>>()?;
    Some(mgid::of_mac(mac.try_into().ok()?, PKey::DEFAULT))
}
