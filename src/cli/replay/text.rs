//! A replay as text: what happened, what is wrong, and what follows.

use std::io::{self, Write};

use mgm_hw_model::Gid;

use super::findings::{self, write_wrapped};
use super::tables::{self, MAX_ROWS, write_rest};
use crate::cli::output::{self, FAINT, Output, STRONG};
use crate::log::meaning::{Explained, Mtu, Numbered, Rate};
use crate::log::{Card, Interface, Kind, Machine, Membership, Picture, SaGroup, State, Story};
use crate::report::Severity;
use crate::text::{Counted, Listed};

pub fn write(mut out: Output, picture: &Picture) -> io::Result<()> {
    let out = &mut out;
    let transcript = &picture.book.transcript;
    if !transcript.kept.is_empty() {
        tables::write_calls(out, &transcript.kept)?;
        if transcript.calls > transcript.kept.len() as u64 {
            writeln!(
                out,
                "and {}",
                Counted(transcript.calls - transcript.kept.len() as u64, "more call")
            )?;
        }
        let (checked, taken) = (Counted(transcript.checked, "value"), transcript.taken);
        writeln!(
            out,
            "{FAINT}{checked} checked; {taken} (*) could only be taken from the log: the firmware's hash is unknown,"
        )?;
        writeln!(
            out,
            "and so is the table before the log, unless it starts at a reset (--from-reset).{FAINT:#}\n"
        )?;
    }

    let machines: Vec<_> = picture.machines.iter().filter(|machine| !machine.is_empty()).collect();
    for &machine in machines.iter().take(MAX_ROWS) {
        if machines.len() > 1 || !machine.host.is_empty() {
            let host = if machine.host.is_empty() { "(not named)" } else { &machine.host };
            let boot = (machine.boot > 1 || !machine.is_current)
                .then(|| format!(", boot {}", machine.boot));
            writeln!(out, "{STRONG}host {host}{}{STRONG:#}", boot.unwrap_or_default())?;
        }
        write_machine(out, picture, machine)?;
    }
    write_rest(out, machines.len(), "more host")?;
    write_sa_groups(out, &picture.sa_groups)?;
    findings::write_all(out, &picture.book)?;
    write_conclusion(out, picture)?;
    out.flush()
}

fn write_machine(out: &mut Output, picture: &Picture, machine: &Machine) -> io::Result<()> {
    for device in
        machine.devices.iter().filter(|device| device.groups.or(device.qps_per_group).is_some())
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
    for card in &machine.cards {
        let snapshot = picture.traced().find(|(_, traced, _)| std::ptr::eq(*traced, card));
        if snapshot.is_some() || card.hardware.stated() != Default::default() || card.has_misprint {
            write_card(out, card)?;
            snapshot.map_or(Ok(()), |(.., snapshot)| tables::write_groups(out, snapshot))?;
            writeln!(out)?;
        }
    }
    machine
        .interfaces
        .iter()
        .take(MAX_ROWS)
        .try_for_each(|interface| write_interface(out, machine, interface))?;
    write_rest(out, machine.interfaces.len(), "more interface")
}

fn write_card(out: &mut Output, card: &Card) -> io::Result<()> {
    let stated = card.hardware.stated();
    let assumed = match (stated.entries, stated.entry_size) {
        (Some(_), Some(_)) => "",
        (None, None) => " (assumed)",
        _ => " (partly assumed)",
    };
    let of = if card.name.is_empty() { String::new() } else { format!(" of {}", card.name) };
    writeln!(out, "{STRONG}table{of}{STRONG:#}: {}{assumed}", card.hardware.geometry())?;
    if card.has_misprint {
        writeln!(
            out,
            "  `Max QP/MCG` is a misprint: the driver prints its number of protection domains there"
        )?;
    }
    Ok(())
}

fn write_interface(out: &mut Output, machine: &Machine, interface: &Interface) -> io::Result<()> {
    let stories = interface.stories();
    if stories.is_empty() && interface.port_events == 0 {
        return Ok(());
    }
    let name = if interface.name.is_empty() { "interface (not named)" } else { &interface.name };
    write!(out, "{STRONG}{name}{STRONG:#}: {}", Counted(stories.len(), "group"))?;
    if interface.port_events > 0 {
        write!(out, ", {}", Counted(interface.port_events, "port event"))?;
    }
    writeln!(out)?;
    for &(group, story) in stories.iter().take(MAX_ROWS) {
        writeln!(out, "  {}\n    {}", Explained(group), retell(machine, interface, group, story))?;
    }
    write_rest(out, stories.len(), "more group")?;
    match machine.inferred(interface).len() {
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

fn retell(machine: &Machine, interface: &Interface, group: Gid, story: &Story) -> String {
    let counts = [(story.tries, "join"), (story.failures, "failure"), (story.successes, "success")];
    let counts = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|&(count, noun)| Counted(count, noun).to_string());
    let send_only = (story.membership == Membership::SendOnly).then(|| "send-only".to_owned());
    let history = send_only.into_iter().chain(counts).collect::<Vec<_>>().join(", ");
    let ending = match machine.ending(interface, group, story) {
        State::Joined => {
            let mlid = story.mlid.map(|mlid| format!(" at MLID {mlid}")).unwrap_or_default();
            match story.membership {
                Membership::Full => format!("ends joined{mlid}, so attached (inferred)"),
                Membership::SendOnly => format!("ends joined{mlid}, and not attached"),
                Membership::Unknown => {
                    format!("ends joined{mlid}; the log cannot tell whether only to send")
                }
            }
        }
        State::Idle => "no join is shown".into(),
        State::Joining => "ends with a join unanswered".into(),
        State::Failed(errno) => format!("ends failed, {}", Numbered(errno)),
        State::AttachFailed => "ends with a failed local attach".into(),
        State::Left => "ends left".into(),
        State::Unknown => "its end is unknown, since lines were lost".into(),
    };
    if history.is_empty() { ending } else { format!("{history}: {ending}") }
}

fn write_sa_groups(out: &mut Output, groups: &[SaGroup]) -> io::Result<()> {
    if groups.is_empty() {
        return Ok(());
    }
    writeln!(out, "{STRONG}the SA lists{STRONG:#} {}", Counted(groups.len(), "group"))?;
    for SaGroup { group, mlid, mtu, rate, members } in groups.iter().take(MAX_ROWS) {
        let facts = [
            mlid.map(|mlid| format!("MLID {mlid}")),
            mtu.map(|mtu| format!("MTU {}", Mtu(mtu))),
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

fn write_conclusion(out: &mut Output, picture: &Picture) -> io::Result<()> {
    let book = &picture.book;
    let findings = book.diagnoses.iter().map(|diagnosis| &diagnosis.finding);
    let worst = book.diagnoses.first().filter(|it| it.finding.severity() > Severity::Note);
    let is_compared =
        book.transcript.checked + book.transcript.judged > 0 && !book.transcript.has_diverged;
    let has_members =
        picture.traced().any(|(.., table)| table.groups.iter().any(|it| !it.received.is_empty()));
    let conclusion = match worst {
        Some(worst) if worst.finding.is_error() => format!("Look at the {} layer first.", worst.layer),
        Some(_) if is_compared => "Where the log shows the table it agrees with the model, but see the warnings.".into(),
        Some(_) => "Nothing here is a multicast error, but see the warnings.".into(),
        None if is_compared && has_members => "The log agrees with the model: the table is right. If a QP still gets \
            nothing, look elsewhere: its state (RTR or RTS), Q_Key and P_Key, its posted receives, the SA join, \
            and last the firmware.".into(),
        None if is_compared => "The log agrees with the model.".into(),
        None => "Nothing in these lines needs fixing.".into(),
    };
    write_wrapped(out, 0, &conclusion)?;
    let counts = Kind::ALL.into_iter().map(|kind| (book.events.count(kind), kind.name()));
    let counts: Vec<_> = counts
        .filter(|&(count, _)| count > 0)
        .map(|(count, name)| format!("{count} {name}"))
        .collect();
    let events = if counts.is_empty() { "none".into() } else { counts.join(", ") };
    writeln!(out, "events: {events}; {}", output::tally(findings))
}
