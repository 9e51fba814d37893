//! A replay as JSON.

use std::io;

use mgm_hw_model::{Gid, Index, Lid, Mac, Qpn};
use rustc_hash::FxHashSet;
use serde::Serialize;
use serde_json::json;

use crate::cli::json::{AsText, JsonFinding, Report, qpns};
use crate::cli::output::Output;
use crate::cli::table::JsonGeometry;
use crate::log::diagnose::Reading;
use crate::log::diagnosis::{Diagnoses, Diagnosis, Line};
use crate::log::mgid::Mgid;
use crate::log::replay::{LogEvent, UnreadLines};

#[derive(Serialize)]
struct JsonEvent<'a> {
    line: u64,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    gid: Option<AsText<Gid>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    qpn: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    errno: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
}

#[derive(Serialize)]
struct JsonGroup<'a> {
    gid: AsText<Gid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<u32>,
    received: Vec<u32>,
    /// `trace`, `inferred`, `listed` or `sa`.
    source: &'static str,
    meaning: AsText<Mgid>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    doubtful: Vec<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mlid: Option<u16>,
    #[serde(skip_serializing_if = "str::is_empty")]
    host: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    card: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    interface: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ports: Vec<AsText<Gid>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mac: Option<AsText<Mac>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    port: Option<u8>,
}

impl JsonGroup<'_> {
    fn new(group: Gid, source: &'static str) -> Self {
        let (index, received, doubtful, mlid, host, card, interface, ports) = Default::default();
        let (gid, meaning) = (AsText(group), AsText(Mgid(group)));
        let (mac, port) = (None, None);
        Self {
            gid,
            index,
            received,
            source,
            meaning,
            doubtful,
            mlid,
            host,
            card,
            interface,
            ports,
            mac,
            port,
        }
    }
}

#[derive(Serialize)]
struct JsonTable<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    host: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    card: &'a str,
    #[serde(flatten)]
    geometry: JsonGeometry,
    assumed: bool,
}

pub fn write(out: Output, reading: &Reading) -> io::Result<()> {
    let diagnoses = &reading.diagnoses;
    let mut report = Report::begin(out)?;
    report.list("events")?;
    for &LogEvent { line, kind, group, qpn, result } in reading.state.out.events.kept() {
        report.item(&JsonEvent {
            line: line.number,
            kind: kind.name(),
            gid: group.map(AsText),
            qpn: qpn.map(Qpn::get),
            errno: result.map(|result| result.map_or_else(|errno| errno.get(), |()| 0)),
            file: file_of(line, diagnoses),
        })?;
    }
    report.list("groups")?;
    groups(reading).iter().try_for_each(|group| report.item(group))?;
    report.list("tables")?;
    tables(reading).iter().try_for_each(|table| report.item(table))?;
    let understanding = &reading.state.understanding;
    report.field(
        "lines",
        &json!({ "understood": understanding.understood, "unread": understanding.unread }),
    )?;
    report.list("unread")?;
    for UnreadLines { text, evidence, .. } in &understanding.kinds {
        let (line, file) = (evidence.lines[0].number, file_of(evidence.lines[0], diagnoses));
        report
            .item(&json!({ "line": line, "file": file, "text": text, "count": evidence.count }))?;
    }
    report.field("verdict", &reading.verdict.name())?;
    report.list("findings")?;
    diagnoses.list.iter().try_for_each(|diagnosis| report.item(&finding(diagnosis, diagnoses)))?;
    report.end()
}

/// The file is named only if there are several.
fn file_of(line: Line, diagnoses: &Diagnoses) -> Option<&str> {
    (diagnoses.files.len() > 1).then(|| diagnoses.files[line.file].as_str())
}

fn groups(reading: &Reading) -> Vec<JsonGroup<'_>> {
    let mut groups = Vec::new();
    for (boot, card, snapshot) in reading.traced() {
        groups.extend(snapshot.groups.iter().map(|it| JsonGroup {
            index: it.index.map(Index::get),
            received: qpns(it.received.iter().copied()),
            doubtful: qpns(it.doubtful.iter().copied()),
            host: &boot.host,
            card: &card.name,
            ..JsonGroup::new(it.group, "trace")
        }));
    }
    for boot in reading.state.boots.iter().filter(|boot| boot.is_current) {
        let entries = boot.listings.tables.iter().flat_map(|table| table.entries.values());
        groups.extend(entries.filter_map(|entry| {
            let (mac, port) =
                entry.key?.mac_and_port().map(|it| (AsText(it.0), it.1.get())).unzip();
            let (index, received) = (Some(entry.index.get()), qpns(entry.members.iter().copied()));
            let group = JsonGroup::new(entry.key?.gid(), "listed");
            Some(JsonGroup { index, received, mac, port, host: &boot.host, ..group })
        }));
    }
    let traced: FxHashSet<_> = groups.iter().map(|it| (it.host, it.gid.0)).collect();
    for boot in reading.state.boots.iter().filter(|boot| boot.is_current) {
        for interface in &boot.interfaces {
            let inferred = interface.inferred().into_iter();
            let inferred = inferred.filter(|&(group, _)| !traced.contains(&(&boot.host, group)));
            groups.extend(inferred.map(|(group, history)| JsonGroup {
                mlid: history.mlid.map(Lid::get),
                host: &boot.host,
                interface: &interface.name,
                ..JsonGroup::new(group, "inferred")
            }));
        }
    }
    let mut on_hosts: FxHashSet<_> = groups.iter().map(|it| (it.host, it.gid.0)).collect();
    for boot in reading.state.boots.iter().filter(|boot| boot.is_current) {
        for (interface, addresses) in boot.listings.addresses() {
            let new =
                addresses.groups.iter().filter(|&&group| on_hosts.insert((&boot.host, group)));
            groups.extend(new.map(|&group| JsonGroup {
                host: &boot.host,
                interface,
                ..JsonGroup::new(group, "listed")
            }));
        }
    }
    let known: FxHashSet<_> = groups.iter().map(|it| it.gid.0).collect();
    groups.extend(reading.state.sa.groups.iter().filter(|it| !known.contains(&it.group)).map(
        |it| JsonGroup {
            mlid: it.mlid.map(Lid::get),
            ports: it.members.iter().copied().map(AsText).collect(),
            ..JsonGroup::new(it.group, "sa")
        },
    ));
    groups
}

fn tables(reading: &Reading) -> Vec<JsonTable<'_>> {
    let mut tables = Vec::new();
    for boot in reading.state.boots.iter().filter(|boot| boot.is_current) {
        let cards =
            boot.cards.all.iter().filter(|card| {
                card.snapshot.is_some() || card.facts.stated() != Default::default()
            });
        let cards = cards.map(|card| (&*card.name, card.facts.geometry(), card.facts.stated()));
        let devices = boot
            .listings
            .devices
            .iter()
            .filter_map(|it| Some((&*it.name, it.shape()?.geometry().ok()?, it.shape()?)));
        let listed = boot.listings.tables.iter().filter_map(|it| it.geometry);
        let listed = listed.map(|geometry| ("", geometry, geometry.into()));
        tables.extend(cards.chain(devices).chain(listed).map(|(card, geometry, stated)| {
            JsonTable {
                host: &boot.host,
                card,
                geometry: geometry.into(),
                assumed: stated.entries.and(stated.entry_size).is_none(),
            }
        }));
    }
    tables
}

fn finding(diagnosis: &Diagnosis, diagnoses: &Diagnoses) -> serde_json::Value {
    let Diagnosis { finding, layer, evidence, next, excerpt } = diagnosis;
    let first = evidence.lines.first().copied().unwrap_or_default();
    let lines = evidence.lines.iter().filter(|line| line.file == first.file);
    let mut object = json!(JsonFinding(finding));
    object["layer"] = json!(layer.to_string().to_lowercase());
    object["count"] = json!(evidence.count);
    object["lines"] = lines.map(|line| line.number).collect();
    let optional = [
        ("file", file_of(first, diagnoses).map(|file| json!(file))),
        ("column", excerpt.as_ref().map(|excerpt| json!(excerpt.column))),
        ("next", next.as_ref().map(|next| json!(next))),
    ];
    for (name, value) in optional {
        value.into_iter().for_each(|value| object[name] = value);
    }
    object
}
