//! The parts of the JSON reports that every command shares.

use std::fmt::Display;
use std::io::{self, Write};

use mgm_hw_model::{Family, Gid, Key, Mac, Qpn};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::report::Finding;

pub const SCHEMA: u32 = 1;

/// Serialises a value as the string that it prints as, which for a GID is the short spelling.
#[derive(Clone, Copy)]
pub struct AsText<T>(pub T);

impl<T: Display> Serialize for AsText<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// The name of a group. Flatten it into a struct to add fields.
#[derive(Serialize)]
pub struct JsonKey {
    gid: AsText<Gid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mac: Option<AsText<Mac>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    port: Option<u8>,
    /// Its number in a ConnectX's entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    protocol: Option<u8>,
}

impl JsonKey {
    pub fn new(key: Key, family: Family) -> Self {
        let (mac, port) = key.mac_and_port().map(|(mac, port)| (AsText(mac), port.get())).unzip();
        let protocol = family.description().has_ethernet.then(|| key.protocol().code());
        Self { gid: AsText(key.gid()), mac, port, protocol }
    }
}

/// A finding. Flatten it into a struct to add fields.
pub struct JsonFinding<'a>(pub &'a Finding);

impl Serialize for JsonFinding<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let finding = self.0;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("rule", finding.rule())?;
        map.serialize_entry("severity", &AsText(finding.severity()))?;
        map.serialize_entry("message", finding.message())?;
        finding.line().map_or(Ok(()), |line| map.serialize_entry("line", &line))?;
        finding.gid().map_or(Ok(()), |gid| map.serialize_entry("gid", &AsText::<Gid>(gid)))?;
        finding.qpn().map_or(Ok(()), |qpn| map.serialize_entry("qpn", &qpn.get()))?;
        if let Some((file, line)) = finding.location() {
            map.serialize_entry("location", &serde_json::json!({ "file": file, "line": line }))?;
        }
        map.serialize_entry("count", &finding.count())?;
        map.end()
    }
}

pub fn findings(findings: &[Finding]) -> Vec<JsonFinding<'_>> {
    findings.iter().map(JsonFinding).collect()
}

pub fn qpns(qpns: impl IntoIterator<Item = Qpn>) -> Vec<u32> {
    qpns.into_iter().map(Qpn::get).collect()
}

/// Writes a report's one object piece by piece, so that a long list never has to be held.
pub struct Report<W> {
    out: W,
    /// Inside a list, whether it has an item yet.
    list: Option<bool>,
}

impl<W: Write> Report<W> {
    pub fn begin(mut out: W) -> io::Result<Self> {
        write!(out, "{{\"schema\":{SCHEMA}")?;
        Ok(Self { out, list: None })
    }

    pub fn field(&mut self, name: &str, value: &impl Serialize) -> io::Result<()> {
        self.name(name)?;
        Ok(serde_json::to_writer(&mut self.out, value)?)
    }

    /// Opens a list, which the next field or the end closes.
    pub fn list(&mut self, name: &str) -> io::Result<()> {
        self.name(name)?;
        self.list = Some(false);
        self.out.write_all(b"[")
    }

    pub fn item(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.out.write_all(if self.list.replace(true) == Some(true) { b",\n" } else { b"\n" })?;
        Ok(serde_json::to_writer(&mut self.out, value)?)
    }

    pub fn end(mut self) -> io::Result<()> {
        self.close_list()?;
        self.out.write_all(b"}\n")?;
        self.out.flush()
    }

    fn name(&mut self, name: &str) -> io::Result<()> {
        self.close_list()?;
        write!(self.out, ",\n\"{name}\":")
    }

    fn close_list(&mut self) -> io::Result<()> {
        self.list.take().map_or(Ok(()), |_| self.out.write_all(b"]"))
    }
}
