//! When a line was logged, for telling whether a later line is really the later one.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

const MONTHS: &str = "janfebmaraprmayjunjulaugsepoctnovdec";
const DAY: f64 = 86_400.0;
/// Months are taken to have 31 days, which keeps the order.
const YEAR: f64 = 12.0 * 31.0 * DAY;
/// Each CPU stamps its own lines, so the kernel's may be out of order by this much.
const CLOCK_SKEW: f64 = 0.01;

/// Seconds on one of the clocks that loggers use.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    Uptime(f64),
    Epoch(f64),
    /// Syslog gives no year.
    InYear(f64),
}

impl Moment {
    /// The kernel's own clock is preferred, since nobody sets it back.
    pub fn of(line: &[u8]) -> Option<Self> {
        static STAMPS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            let time = r"(\d\d):(\d\d):(\d\d(?:\.\d+)?)";
            [
                r"\[ *(\d+\.\d{3,})\]".to_owned(),
                r#"__REALTIME_TIMESTAMP" ?: ?"(\d+)|^(\d{10}\.\d+) "#.to_owned(),
                format!(r"(?:\d{{4}}-(\d\d)-|([A-Za-z]{{3}}) +)(\d\d?)[T ]{time}"),
            ]
            .map(|pattern| Regex::new(&format!("(?-u){pattern}")).expect("it is a constant"))
        });
        let text = |found: &Captures<'_>, group| {
            String::from_utf8(found.get(group)?.as_bytes().into()).ok()
        };
        let number = |found: &Captures<'_>, group| text(found, group)?.parse::<f64>().ok();
        let [uptime, epoch, date] = &*STAMPS;
        if let Some(found) = uptime.captures(line) {
            return number(&found, 1).map(Self::Uptime);
        }
        if let Some(found) = epoch.captures(line) {
            return number(&found, 1)
                .map(|micros| micros / 1e6)
                .or(number(&found, 2))
                .map(Self::Epoch);
        }
        let found = date.captures(line)?;
        let named = || Some((MONTHS.find(&text(&found, 2)?.to_lowercase())? / 3 + 1) as f64);
        let day = number(&found, 1).or_else(named)? * 31.0 + number(&found, 3)?;
        let time = (number(&found, 4)? * 60.0 + number(&found, 5)?) * 60.0 + number(&found, 6)?;
        Some(Self::InYear(day * DAY + time))
    }

    /// False if the two are on different clocks.
    pub fn is_before(self, other: Self) -> bool {
        match (self, other) {
            (Self::Uptime(own), Self::Uptime(other)) => own + CLOCK_SKEW < other,
            (Self::Epoch(own), Self::Epoch(other)) => own < other,
            (Self::InYear(own), Self::InYear(other)) => {
                own != other && (other - own).rem_euclid(YEAR) < YEAR / 2.0
            }
            _ => false,
        }
    }
}

#[test]
fn each_clock_puts_its_lines_in_order() {
    for (earlier, later) in [
        (
            "Mar  3 10:00:09 a kernel: [    5.100000] x",
            "Mar  3 09:00:00 a kernel: [    5.200000] x",
        ),
        ("Dec 31 23:59:59 a kernel: x", "Jan  1 00:00:00 a kernel: x"),
        ("[Tue Feb 28 23:00:00 2023] x", "[Wed Mar  1 01:00:00 2023] x"),
        ("2026-03-03T10:00:00.100+01:00 a x", "2026-03-03T10:00:00.200+01:00 a x"),
        (
            r#"{"__REALTIME_TIMESTAMP":"1700000000000000"}"#,
            r#"{"__REALTIME_TIMESTAMP":"1700000000000001"}"#,
        ),
    ] {
        let [earlier, later] = [earlier, later].map(|line| Moment::of(line.as_bytes()).unwrap());
        assert!(earlier.is_before(later) && !later.is_before(earlier) && !later.is_before(later));
    }
}
