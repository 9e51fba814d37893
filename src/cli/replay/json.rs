//! A replay as JSON.

use std::io;

use mgm_hw_model::{Gid, Index, Lid, Qpn};
use rustc_hash::FxHashSet;
use serde::Serialize;
use serde_json::json;

use crate::cli::json::{AsText, JsonFinding, Report, qpns};
use crate::cli::output::Output;
use crate::cli::table::JsonGeometry;
use crate::log::meaning::Mgid;
use crate::log::{Diagnosis, Event, Line, Notebook, Picture};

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
    /// `trace`, `inferred` or `sa`.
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
}

impl JsonGroup<'_> {
    fn new(group: Gid, source: &'static str) -> Self {
        let (index, received, doubtful, mlid, host, card, interface, ports) = Default::default();
        let (gid, meaning) = (AsText(group), AsText(Mgid(group)));
        Self { gid, index, received, source, meaning, doubtful, mlid, host, card, interface, ports }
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

pub fn write(out: Output, picture: &Picture) -> io::Result<()> {
    let book = &picture.book;
    let mut report = Report::begin(out)?;
    report.list("events")?;
    for &Event { line, kind, group, qpn, result } in book.events.kept() {
        report.item(&JsonEvent {
            line: line.number,
            kind: kind.name(),
            gid: group.map(AsText),
            qpn: qpn.map(Qpn::get),
            errno: result.map(|result| result.map_or_else(|errno| errno.get(), |()| 0)),
            file: file_of(line, book),
        })?;
    }
    report.list("groups")?;
    groups(picture).iter().try_for_each(|group| report.item(group))?;
    report.list("tables")?;
    tables(picture).iter().try_for_each(|table| report.item(table))?;
    report.list("findings")?;
    book.diagnoses.iter().try_for_each(|diagnosis| report.item(&finding(diagnosis, book)))?;
    report.end()
}

/// The file is named only if there are several.
fn file_of(line: Line, book: &Notebook) -> Option<&str> {
    (book.files.len() > 1).then(|| book.files[line.file].as_str())
}

fn groups(picture: &Picture) -> Vec<JsonGroup<'_>> {
    let mut groups = Vec::new();
    for (machine, card, snapshot) in picture.traced() {
        groups.extend(snapshot.groups.iter().map(|it| JsonGroup {
            index: it.index.map(Index::get),
            received: qpns(it.received.iter().copied()),
            doubtful: qpns(it.doubtful.iter().copied()),
            host: &machine.host,
            card: &card.name,
            ..JsonGroup::new(it.group, "trace")
        }));
    }
    let traced: FxHashSet<_> = groups.iter().map(|it| (it.host, it.gid.0)).collect();
    for machine in picture.machines.iter().filter(|machine| machine.is_current) {
        for interface in &machine.interfaces {
            let inferred = machine.inferred(interface).into_iter();
            let inferred = inferred.filter(|&(group, _)| !traced.contains(&(&machine.host, group)));
            groups.extend(inferred.map(|(group, story)| JsonGroup {
                mlid: story.mlid.map(Lid::get),
                host: &machine.host,
                interface: &interface.name,
                ..JsonGroup::new(group, "inferred")
            }));
        }
    }
    let known: FxHashSet<_> = groups.iter().map(|it| it.gid.0).collect();
    groups.extend(picture.sa_groups.iter().filter(|it| !known.contains(&it.group)).map(|it| {
        JsonGroup {
            mlid: it.mlid.map(Lid::get),
            ports: it.members.iter().copied().map(AsText).collect(),
            ..JsonGroup::new(it.group, "sa")
        }
    }));
    groups
}

fn tables(picture: &Picture) -> Vec<JsonTable<'_>> {
    let mut tables = Vec::new();
    for machine in picture.machines.iter().filter(|machine| machine.is_current) {
        let cards = machine
            .cards
            .iter()
            .filter(|card| card.is_traced() || card.hardware.stated() != Default::default());
        let cards =
            cards.map(|card| (&card.name, card.hardware.geometry(), card.hardware.stated()));
        let devices = machine
            .devices
            .iter()
            .filter_map(|it| Some((&it.name, it.shape()?.geometry().ok()?, it.shape()?)));
        tables.extend(cards.chain(devices).map(|(card, geometry, stated)| JsonTable {
            host: &machine.host,
            card,
            geometry: geometry.into(),
            assumed: stated.entries.and(stated.entry_size).is_none(),
        }));
    }
    tables
}

fn finding(diagnosis: &Diagnosis, book: &Notebook) -> serde_json::Value {
    let Diagnosis { finding, layer, evidence, next, excerpt } = diagnosis;
    let first = evidence.lines.first().copied().unwrap_or_default();
    let lines = evidence.lines.iter().filter(|line| line.file == first.file);
    let mut object = json!(JsonFinding(finding));
    object["layer"] = json!(layer.to_string().to_lowercase());
    object["count"] = json!(evidence.count);
    object["lines"] = lines.map(|line| line.number).collect();
    let optional = [
        ("file", file_of(first, book).map(|file| json!(file))),
        ("column", excerpt.as_ref().map(|excerpt| json!(excerpt.column))),
        ("next", next.as_ref().map(|next| json!(next))),
    ];
    for (name, value) in optional {
        value.into_iter().for_each(|value| object[name] = value);
    }
    object
}
