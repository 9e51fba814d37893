//! A replay as text: what happened, what is wrong, and what follows.

use std::io::{self, Write};

use mgm_hw_model::Gid;
use mgm_hw_model::unstable::management::MtuCode;

use super::findings::{self, write_wrapped};
use super::tables::{self, MAX_ROWS, write_rest};
use crate::cli::output::{self, FAINT, Output, STRONG};
use crate::log::diagnose::Reading;
use crate::log::parse::Tone;
use crate::log::phrases::{Explained, Numbered, Rate};
use crate::log::replay::{
    Boot, GroupHistory, GroupState, Interface, LoggedCard, Membership, SaGroup,
};
use crate::text::{Counted, Listed, Printable};

const QUOTED_LINES: usize = 10;

pub fn write(mut out: Output, reading: &Reading) -> io::Result<()> {
    let out = &mut out;
    let comparisons = &reading.state.out.comparisons;
    if !comparisons.kept.is_empty() {
        tables::write_calls(out, &comparisons.kept)?;
        if comparisons.calls > comparisons.kept.len() as u64 {
            writeln!(
                out,
                "and {}",
                Counted(comparisons.calls - comparisons.kept.len() as u64, "more call")
            )?;
        }
        let (checked, taken) = (Counted(comparisons.checked, "value"), comparisons.taken);
        writeln!(
            out,
            "{FAINT}{checked} checked; {taken} (*) could only be taken from the log: the firmware's hash is unknown,"
        )?;
        writeln!(
            out,
            "and so is the table before the log, unless it starts at a reset (--from-reset).{FAINT:#}\n"
        )?;
    }

    let boots: Vec<_> = reading.state.boots.iter().filter(|boot| !boot.is_empty()).collect();
    for &boot in boots.iter().take(MAX_ROWS) {
        if boots.len() > 1 || !boot.host.is_empty() {
            let host = if boot.host.is_empty() { "(not named)" } else { &boot.host };
            let number =
                (boot.number > 1 || !boot.is_current).then(|| format!(", boot {}", boot.number));
            writeln!(
                out,
                "{STRONG}host {}{}{STRONG:#}",
                Printable(host),
                number.unwrap_or_default()
            )?;
        }
        write_boot(out, boot)?;
    }
    write_rest(out, boots.len(), "more host")?;
    write_sa_groups(out, &reading.state.sa.groups)?;
    findings::write_all(out, &reading.diagnoses)?;
    write_conclusion(out, reading)?;
    out.flush()
}

fn write_boot(out: &mut Output, boot: &Boot) -> io::Result<()> {
    for device in boot
        .listings
        .devices
        .iter()
        .filter(|device| device.groups.or(device.qps_per_group).is_some())
    {
        let [groups, qps] = [device.groups, device.qps_per_group]
            .map(|it| it.map_or("?".into(), |it| it.to_string()));
        let name = if device.name.is_empty() { "device" } else { &device.name };
        write!(out, "{STRONG}{name}{STRONG:#}: {groups} entries, {qps} QPs a group")?;
        match device.shape().and_then(|shape| shape.entry_size) {
            Some(size) => writeln!(out, ", so {size} bytes an entry\n"),
            None => writeln!(out, "\n"),
        }?;
    }
    for card in &boot.cards.all {
        let snapshot = card.snapshot.as_deref();
        if snapshot.is_some() || card.facts.stated() != Default::default() || card.has_misprint {
            write_card(out, card)?;
            snapshot.map_or(Ok(()), |snapshot| tables::write_groups(out, snapshot))?;
            writeln!(out)?;
        }
    }
    boot.listings.tables.iter().take(MAX_ROWS).try_for_each(|it| tables::write_listed(out, it))?;
    for (name, addresses) in
        boot.listings.addresses().filter(|it| !it.1.groups.is_empty()).take(MAX_ROWS)
    {
        let (name, count) =
            (if name.is_empty() { "an interface" } else { name }, addresses.groups.len());
        writeln!(
            out,
            "{STRONG}{name}{STRONG:#} asks for {}; the list does not show which are joined",
            Counted(count, "group")
        )?;
        addresses
            .groups
            .iter()
            .take(MAX_ROWS)
            .try_for_each(|&group| writeln!(out, "  {}", Explained(group)))?;
        write_rest(out, count, "more group")?;
        writeln!(out)?;
    }
    boot.interfaces
        .iter()
        .take(MAX_ROWS)
        .try_for_each(|interface| write_interface(out, interface))?;
    write_rest(out, boot.interfaces.len(), "more interface")
}

fn write_card(out: &mut Output, card: &LoggedCard) -> io::Result<()> {
    let stated = card.facts.stated();
    let assumed = match (stated.entries, stated.entry_size) {
        (Some(_), Some(_)) => "",
        (None, None) => " (assumed)",
        _ => " (partly assumed)",
    };
    let of = if card.name.is_empty() { String::new() } else { format!(" of {}", card.name) };
    writeln!(out, "{STRONG}table{of}{STRONG:#}: {}{assumed}", card.facts.geometry())?;
    if card.has_misprint {
        writeln!(
            out,
            "  `Max QP/MCG` is a misprint: the driver prints its number of protection domains there"
        )?;
    }
    Ok(())
}

fn write_interface(out: &mut Output, interface: &Interface) -> io::Result<()> {
    let histories = interface.histories();
    let name = if interface.name.is_empty() { "interface (not named)" } else { &interface.name };
    if histories.is_empty() && interface.port_events == 0 {
        let state = if interface.is_shown_working() { "has a carrier" } else { "no join is shown" };
        return writeln!(out, "{STRONG}{name}{STRONG:#}: {state}\n");
    }
    write!(out, "{STRONG}{name}{STRONG:#}: {}", Counted(histories.len(), "group"))?;
    if interface.port_events > 0 {
        write!(out, ", {}", Counted(interface.port_events, "port event"))?;
    }
    writeln!(out)?;
    for &(group, history) in histories.iter().take(MAX_ROWS) {
        writeln!(out, "  {}\n    {}", Explained(group), describe(interface, group, history))?;
    }
    write_rest(out, histories.len(), "more group")?;
    match interface.inferred().len() {
        0 => writeln!(
            out,
            "  {FAINT}inferred: the log shows no group that its QP is attached to now{FAINT:#}\n"
        ),
        count => writeln!(
            out,
            "  {FAINT}inferred: the table holds its QP in {}; the log gives no QP number, nor the card{FAINT:#}\n",
            Counted(count, "group")
        ),
    }
}

fn describe(interface: &Interface, group: Gid, history: &GroupHistory) -> String {
    let counts =
        [(history.tries, "join"), (history.failures, "failure"), (history.successes, "success")];
    let counts = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|&(count, noun)| Counted(count, noun).to_string());
    let send_only = (history.membership == Membership::SendOnly).then(|| "send-only".to_owned());
    let summary = send_only.into_iter().chain(counts).collect::<Vec<_>>().join(", ");
    let ending = match interface.ending(group, history) {
        GroupState::Joined => {
            let mlid = history.mlid.map(|mlid| format!(" at MLID {mlid}")).unwrap_or_default();
            match history.membership {
                Membership::Full => format!("ends joined{mlid}, so attached (inferred)"),
                Membership::SendOnly => format!("ends joined{mlid}, and not attached"),
                Membership::Unknown => {
                    format!("ends joined{mlid}; the log cannot tell whether only to send")
                }
            }
        }
        GroupState::Idle => "no join is shown".into(),
        GroupState::Joining => "ends with a join unanswered".into(),
        GroupState::Failed(errno) => format!("ends failed, {}", Numbered(errno)),
        GroupState::AttachFailed => "ends with a failed local attach".into(),
        GroupState::Left => "ends left".into(),
        GroupState::Unknown => "its end is unknown, since lines were lost".into(),
    };
    if summary.is_empty() { ending } else { format!("{summary}: {ending}") }
}

fn write_sa_groups(out: &mut Output, groups: &[SaGroup]) -> io::Result<()> {
    if groups.is_empty() {
        return Ok(());
    }
    writeln!(out, "{STRONG}the SA lists{STRONG:#} {}", Counted(groups.len(), "group"))?;
    for SaGroup { group, mlid, mtu, rate, members } in groups.iter().take(MAX_ROWS) {
        let facts = [
            mlid.map(|mlid| format!("MLID {mlid}")),
            mtu.map(|mtu| format!("MTU {}", MtuCode(mtu))),
            rate.map(|rate| Rate(rate).to_string()),
            Some(match members.len() {
                0 => "members not listed".into(),
                count @ ..=3 => format!("{}: {}", Counted(count, "member"), Listed(members)),
                count => Counted(count, "member").to_string(),
            }),
        ];
        writeln!(
            out,
            "  {}\n    {}",
            Explained(*group),
            facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
        )?;
    }
    write_rest(out, groups.len(), "more group")?;
    writeln!(out)
}

fn write_conclusion(out: &mut Output, reading: &Reading) -> io::Result<()> {
    let diagnoses = &reading.diagnoses;
    let findings = diagnoses.list.iter().map(|diagnosis| &diagnosis.finding);
    let understanding = &reading.state.understanding;
    if understanding.unread > 0 {
        writeln!(
            out,
            "Not understood, from the InfiniBand stack: {}",
            Counted(understanding.unread, "line")
        )?;
        let mut kinds: Vec<_> = understanding.kinds.iter().collect();
        kinds.sort_by_key(|kind| kind.tone == Tone::Neutral);
        for kind in kinds.iter().take(QUOTED_LINES) {
            let place = diagnoses.cite(kind.evidence.lines[0]);
            writeln!(out, "  {FAINT}{place}:{FAINT:#} {}", Printable(&kind.text))?;
        }
        if let Some(rest @ 1..) = kinds.len().checked_sub(QUOTED_LINES) {
            writeln!(out, "  and {}; --json lists them", Counted(rest, "more kind"))?;
        }
        writeln!(out)?;
    }
    write_wrapped(out, 0, &reading.verdict.to_string())?;
    let counts = reading.state.out.events.counts().map(|(name, count)| format!("{count} {name}"));
    let counts: Vec<_> = counts.collect();
    let events = if counts.is_empty() { "none".into() } else { counts.join(", ") };
    let understood = Counted(understanding.understood, "line");
    writeln!(out, "{understood} understood; events: {events}; {}", output::tally(findings))
}
