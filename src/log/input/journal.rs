//! `journalctl`'s formats with named fields: `export`, `verbose` and the four kinds of JSON. An
//! entry's fields come in any order, so they are gathered, and passed on as a line of syslog.

use std::io;
use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::characters::plain;
use super::records::Place;

const FIELDS: [&str; 4] = ["__REALTIME_TIMESTAMP", "_HOSTNAME", "_BOOT_ID", "MESSAGE"];
const TIME: usize = 0;
const MESSAGE: usize = 3;

/// A group for each of [`FIELDS`], with the names that other collectors of logs give them.
static JSON_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let names = "(__REALTIME_TIMESTAMP|@?timestamp)|(_?HOSTNAME|host)|(_BOOT_ID)|(MESSAGE|msg)";
    Regex::new(&format!(r#"(?i-u)(?:^|[{{,] *)"(?:{names})" *:"#)).expect("it is ours")
});

#[derive(Debug, Default)]
pub(super) struct Journal {
    /// The values of [`FIELDS`], while an entry is open.
    entry: Option<[Option<String>; 4]>,
    place: Place,
    /// The lines after the message's first, while no other field has followed it.
    rest: Vec<(Place, String)>,
    is_in_message: bool,
    /// The message, if `json-pretty` gives it as a list with one byte on each line.
    bytes: Option<Vec<u8>>,
    /// Each host's latest boot.
    boots: FxHashMap<String, String>,
}

impl Journal {
    /// Says whether the line belongs to an entry. `emit` gets those that have ended.
    pub fn push(
        &mut self,
        place: Place,
        line: &str,
        mut emit: impl FnMut(Place, &str),
    ) -> io::Result<bool> {
        if (line.starts_with(['{', '"']) || line.starts_with("[{") || line.starts_with("data:"))
            && JSON_FIELD.is_match(line)
        {
            return self.push_json(place, line, emit);
        }
        // In `export`, a value with a line break in it follows its name on a line of its own.
        let (name, value) = line.split_once('=').unwrap_or((line, ""));
        let is_name =
            !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        let field = FIELDS.iter().position(|field| field.eq_ignore_ascii_case(name));
        let is_field = is_name
            && (name != line && !name.contains(char::is_lowercase) || name.starts_with('_'));
        if let Some((time, _)) = line.split_once(" [s=").filter(|_| line.ends_with(']')) {
            self.end_entry(&mut emit);
            self.set(TIME, time.into(), place, &mut emit);
        } else if let Some(field) = field.filter(|_| name != line || self.entry.is_some()) {
            let column = place.column + name.len() as i64 + 1;
            self.set(field, value.into(), Place { column, ..place }, &mut emit);
            self.is_in_message = field == MESSAGE;
        } else if self.entry.is_none() {
            return Ok(false);
        } else if let Some(bytes) = self.bytes.as_mut().filter(|_| self.is_in_message) {
            let byte = line.trim_end_matches(',').parse::<u8>().ok();
            bytes.extend(byte);
            self.is_in_message = byte.is_some();
        } else if is_field || line.is_empty() {
            self.is_in_message = false;
        } else if self.is_in_message {
            self.rest.push((place, line.into()));
        } else if line.starts_with('}') {
            self.end_entry(&mut emit);
        } else if !line.starts_with('"') {
            // This may be the rest of a long value, so the entry goes on.
            self.rest.push((place, format!("\n{line}")));
        }
        // No entry has so many lines, so another log has begun.
        if self.rest.len() > 200 {
            self.end_entry(&mut emit);
        }
        Ok(true)
    }

    fn push_json(
        &mut self,
        place: Place,
        line: &str,
        mut emit: impl FnMut(Place, &str),
    ) -> io::Result<bool> {
        for found in JSON_FIELD.captures_iter(line) {
            let field = found.iter().skip(1).position(|name| name.is_some()).unwrap_or(MESSAGE);
            let end = found.get(0).map_or(0, |whole| whole.end());
            let value = match serde_json::Deserializer::from_str(&line[end..]).into_iter().next() {
                Some(Ok(Value::String(text))) => text.into_bytes(),
                // Text with a control character in it comes as a list of bytes.
                Some(Ok(Value::Array(bytes))) => {
                    bytes.iter().filter_map(|it| Some(it.as_u64()? as u8)).collect()
                }
                Some(Ok(other)) => other.to_string().into_bytes(),
                _ if field == MESSAGE && line.ends_with('[') => {
                    self.set(field, String::new(), place, &mut emit);
                    (self.bytes, self.is_in_message) = (Some(Vec::new()), true);
                    continue;
                }
                _ => {
                    return Err(io::Error::other(format!(
                        "line {}: this entry of a journal is cut short or wrapped; save the output \
                         of journalctl as it is, or without -o",
                        place.line
                    )));
                }
            };
            let lines: Vec<_> = value.split(|&byte| byte == b'\n').map(|it| plain(it).0).collect();
            let column =
                place.column + line.len() as i64 - line[end..].trim_start().len() as i64 + 1;
            self.set(field, lines.join("\n"), Place { column, ..place }, &mut emit);
        }
        if line.trim_end_matches([',', ']']).ends_with('}') {
            self.end_entry(emit);
        }
        Ok(true)
    }

    /// A field that the entry has already starts the next one.
    fn set(&mut self, field: usize, value: String, place: Place, emit: impl FnMut(Place, &str)) {
        if self.entry.as_ref().is_some_and(|entry| entry[field].is_some()) {
            self.end_entry(emit);
        }
        self.entry.get_or_insert_default()[field] = Some(value);
        self.place = if field == MESSAGE { place } else { self.place };
    }

    pub fn end_entry(&mut self, mut emit: impl FnMut(Place, &str)) {
        let Some([time, host, boot, message]) = self.entry.take() else { return };
        let message = self.bytes.take().map(|bytes| plain(&bytes).0.into()).or(message);
        let time = time.map(|time| match time.parse::<u64>() {
            Ok(micros) => format!("{}.{:06}", micros / 1_000_000, micros % 1_000_000),
            Err(_) => time,
        });
        let host = host.or(boot.clone()).unwrap_or_default();
        let prefix = format!("{} {host} kernel: ", time.unwrap_or_default());
        let place = Place { column: self.place.column - prefix.len() as i64, ..self.place };
        if let Some(boot) = boot
            && self.boots.insert(host, boot.clone()).is_some_and(|last| last != boot)
        {
            emit(place, &format!("{prefix}-- Reboot --"));
        }
        let lines = message.iter().flat_map(|it| it.split('\n'));
        lines.for_each(|line| emit(place, format!("{prefix}{line}").trim_end()));
        self.rest.drain(..).for_each(|(place, line)| emit(place, &line));
        self.is_in_message = false;
    }
}
