//! The dates that loggers print, and what two of them prove about the order of their lines.

use std::hash::BuildHasher;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use rustc_hash::FxBuildHasher;

use super::pattern::{after_blanks, is_in_name, literal};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
/// The names of zones that stand for one offset alone, in hours.
#[rustfmt::skip]
const ZONES: [(&str, i8); 15] = [
    ("utc", 0), ("gmt", 0), ("wet", 0), ("west", 1), ("bst", 1), ("cet", 1), ("cest", 2),
    ("eet", 2), ("eest", 3), ("est", -5), ("edt", -4), ("mst", -7), ("mdt", -6), ("pst", -8),
    ("pdt", -7),
];
/// A year in which every date exists, for those that name none.
const LEAP_YEAR: i16 = 2000;
const DAY: SignedDuration = SignedDuration::from_hours(24);
/// No two zones lie further apart.
const WIDEST_ZONES: SignedDuration = SignedDuration::from_hours(26);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Zone {
    Offset(Offset),
    /// A name that gives no offset, or none. Two times with the same one still compare.
    Named([u8; 5]),
}

/// A date and a time, as far as a line gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Time {
    civil: DateTime,
    has_year: bool,
    zone: Zone,
}

impl Time {
    pub(super) fn of_epoch(since: std::time::Duration) -> Option<Self> {
        let civil = Offset::UTC.to_datetime(jiff::Timestamp::UNIX_EPOCH.checked_add(since).ok()?);
        Some(Self { civil, has_year: true, zone: Zone::Offset(Offset::UTC) })
    }

    /// The likeliest time from `other` to this. Without a year, that is the shorter way round.
    pub fn guess_since(self, other: Self) -> SignedDuration {
        let plain = self.on_one_calendar_since(other);
        match self.has_year && other.has_year || plain.abs() <= DAY * 183 {
            true => plain,
            false => plain - DAY * 366 * plain.signum().into(),
        }
    }

    /// The time from `other` to this, unless a missing year or zone leaves even its sign open.
    pub fn since(self, other: Self) -> Option<SignedDuration> {
        if self == other {
            return Some(SignedDuration::ZERO);
        }
        let guess = self.guess_since(other);
        let is_year_open = guess.abs() > DAY * 62 && guess != self.on_one_calendar_since(other);
        let is_zone_open = self.zone != other.zone && self.offset().and(other.offset()).is_none();
        (!is_year_open && (!is_zone_open || guess.abs() > WIDEST_ZONES)).then_some(guess)
    }

    /// Whether it lies over a day after `other` only if both are taken to be of one year.
    pub fn needs_year_to_follow(self, other: Self) -> bool {
        !(self.has_year && other.has_year) && self.guess_since(other) > DAY
    }

    fn offset(self) -> Option<Offset> {
        if let Zone::Offset(offset) = self.zone { Some(offset) } else { None }
    }

    fn on_one_calendar_since(self, other: Self) -> SignedDuration {
        let [own, theirs] = [self, other].map(|it| match self.has_year == other.has_year {
            true => it.civil,
            false => it.civil.with().year(LEAP_YEAR).build().unwrap_or(it.civil),
        });
        let shift = self.offset().zip(other.offset()).map(|(own, it)| own.duration_since(it));
        own.duration_since(theirs) - shift.unwrap_or_default()
    }
}

/// A time of day after a date that cannot be read, as in another language.
#[derive(Clone, Copy, Debug)]
pub struct ForeignTime {
    /// A digest of what stands in front of the time.
    date: u64,
    clock: jiff::civil::Time,
}

impl ForeignTime {
    pub(super) fn find(text: &str) -> Option<Self> {
        text.match_indices(':').find_map(|(colon, _)| {
            let (date, rest) = text.split_at_checked(colon.checked_sub(2)?)?;
            let clock = jiff::civil::Time::strptime("%T", rest.get(..8)?).ok()?;
            Some(Self { date: FxBuildHasher.hash_one(date), clock })
        })
    }

    pub fn may_precede(self, other: Self) -> bool {
        self.date != other.date || self.clock < other.clock
    }
}

/// A place in a text, from which digits and words are taken across line breaks.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
}

impl Cursor<'_> {
    /// Runs `read`, and moves on only if it gives something.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut moved = *self;
        read(&mut moved).inspect(|_| *self = moved)
    }

    pub fn take(&mut self, wanted: &str) -> Option<()> {
        literal(self.text, self.at, wanted).ok().map(|end| self.at = end)
    }

    /// Up to `most` bytes of a kind, after any blanks.
    fn run(&mut self, most: usize, is_wanted: fn(&u8) -> bool) -> impl Iterator<Item = u8> {
        let start = after_blanks(self.text, self.at);
        let bytes = self.text.as_bytes()[start..].iter().zip(start + 1..);
        let bytes = bytes.filter(|it| *it.0 != b'\n').take_while(move |it| is_wanted(it.0));
        bytes.take(most).map(|(&byte, end)| {
            self.at = end;
            byte.to_ascii_lowercase()
        })
    }

    /// A number of `least` to `most` digits.
    pub fn number(&mut self, least: usize, most: usize) -> Option<u64> {
        let add = |(value, count), digit: u8| (10 * value + u64::from(digit - b'0'), count + 1);
        self.attempt(|it| {
            Some(it.run(most, u8::is_ascii_digit).fold((0, 0), add)).filter(|it| it.1 >= least)
        })
        .map(|(value, _)| value)
    }

    fn two_digits(&mut self) -> Option<i8> {
        self.number(2, 2).map(|number| number as i8)
    }

    fn letters(&mut self, most: usize) -> [u8; 5] {
        let mut word = [0; 5];
        self.run(most, u8::is_ascii_alphabetic).zip(&mut word).for_each(|(new, old)| *old = new);
        word
    }

    /// The position in `names` of the next three letters.
    fn one_of(&mut self, names: &[&str]) -> Option<usize> {
        self.attempt(|it| {
            let word = it.letters(3);
            names.iter().position(|name| name.as_bytes().first_chunk() == word.first_chunk::<3>())
        })
    }

    /// Reads the dates of syslog, `journalctl`, `dmesg -T`, `date` and ISO 8601.
    pub fn time(&mut self) -> Option<Time> {
        let has_weekday = self.one_of(&WEEKDAYS).is_some();
        let (mut year, month, day) = match self.one_of(&MONTHS) {
            Some(month) => {
                // A break after a day of one digit is more likely a space.
                let short = |it: &mut Self| it.number(1, 1).filter(|_| it.is_before_clock());
                let day = self.attempt(short).or_else(|| self.number(1, 2))? as i8;
                (self.number(4, 4), month as i8 + 1, day)
            }
            None => {
                let year = self.number(4, 4)?;
                let mut part =
                    || self.take("-").or_else(|| self.take("/")).and_then(|()| self.two_digits());
                (Some(year), part()?, part()?)
            }
        };
        let names_zone = has_weekday && year.is_some();
        self.take("t");
        let (hour, (), minute) = (self.two_digits()?, self.take(":")?, self.two_digits()?);
        let second = self.attempt(|it| it.take(":").and_then(|()| it.two_digits())).unwrap_or(0);
        let nanoseconds = self.attempt(|it| {
            it.take(".").or_else(|| it.take(","))?;
            let mut digits = it.run(9, u8::is_ascii_digit).fuse();
            Some((0..9).fold(0, |sum, _| 10 * sum + digits.next().map_or(0, |it| it as i32 - 48)))
        });
        let zone = self.attempt(|it| it.zone(names_zone)).unwrap_or(Zone::Named([0; 5]));
        if has_weekday && year.is_none() {
            year = self.number(4, 4);
        }
        let on = year.map_or(LEAP_YEAR, |year| year as i16);
        // A leap second is read as the one before it.
        let civil =
            DateTime::new(on, month, day, hour, minute, second.min(59), nanoseconds.unwrap_or(0));
        Some(Time { civil: civil.ok()?, has_year: year.is_some(), zone })
    }

    fn is_before_clock(mut self) -> bool {
        self.two_digits().and_then(|_| self.take(":")).is_some()
    }

    /// With `is_named`, any word here is a zone. Otherwise it could be a host.
    fn zone(&mut self, is_named: bool) -> Option<Zone> {
        if let Some(sign) = self.take("+").map(|()| 60).or_else(|| self.take("-").map(|()| -60)) {
            let hours = i32::from(self.two_digits()?);
            self.take(":");
            let minutes = 60 * hours + i32::from(self.two_digits().unwrap_or(0));
            return Offset::from_seconds(sign * minutes).ok().map(Zone::Offset);
        }
        let start = after_blanks(self.text, self.at);
        let length = self.text[start..].bytes().take(7).take_while(u8::is_ascii_graphic).count();
        let word = self.letters(length.min(5));
        let name = word.split(|&byte| byte == 0).next()?;
        let goes_on = self.text[self.at..].bytes().next().is_some_and(is_in_name);
        let is_word = !name.is_empty() && !goes_on;
        let hours = ZONES.iter().find(|zone| zone.0.as_bytes() == name).map(|zone| zone.1);
        match hours.or((name == b"z").then_some(0)).filter(|_| is_word) {
            Some(hours) => Offset::from_hours(hours).ok().map(Zone::Offset),
            None => (is_named && is_word).then_some(Zone::Named(word)),
        }
    }
}
