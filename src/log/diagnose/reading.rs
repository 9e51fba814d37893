//! What the logs come to.

use super::diagnosis::{Diagnoses, Diagnosis};
use super::{calls, joins, notices, remarks, sa};
use crate::log::replay::{Boot, LoggedCard, Replay, Snapshot};
use crate::report::Severity;

#[derive(Debug)]
pub struct Reading {
    pub state: Replay,
    /// The gravest first.
    pub diagnoses: Diagnoses,
}

impl Reading {
    pub fn of(mut state: Replay, mut found: Diagnoses) -> Self {
        remarks::diagnose(&mut state.out, &mut found);
        for boot in &state.boots {
            let host = match (boot.number, boot.is_current) {
                (1, true) => boot.host.clone(),
                (number, _) if boot.host.is_empty() => format!("boot {number}"),
                (number, _) => format!("{}, boot {number}", boot.host),
            };
            boot.interfaces
                .iter()
                .for_each(|it| joins::diagnose(it, boot.kernel, &host, &state.sa, &mut found));
            calls::diagnose(boot, &host, &mut found);
            notices::diagnose(boot, &host, &mut found);
        }
        sa::diagnose(&state.sa, &mut found);
        state
            .understanding
            .kinds
            .iter()
            .filter_map(notices::diagnose_unread)
            .for_each(|it| found.add(it));
        found.list.sort_by_key(|it| {
            (std::cmp::Reverse(it.finding.severity()), it.evidence.lines.first().copied())
        });
        Self { state, diagnoses: found }
    }

    /// Each traced card of each host's last boot, with its table.
    pub fn traced(&self) -> impl Iterator<Item = (&Boot, &LoggedCard, &Snapshot)> {
        let cards =
            self.state.boots.iter().flat_map(|boot| boot.cards.iter().map(move |it| (boot, it)));
        cards.filter_map(|(boot, card)| Some((boot, card, card.snapshot.as_deref()?)))
    }

    /// The names of the logs that said nothing about InfiniBand.
    pub fn unrecognised_files(&self) -> impl Iterator<Item = &str> {
        let files = self.diagnoses.files.iter().zip(&self.state.recognised);
        files.filter(|&(_, &count)| count == 0).map(|(name, _)| name.as_str())
    }

    pub fn conclusion(&self) -> String {
        let counts = &self.state.out.comparisons;
        let is_compared = counts.checked + counts.judged > 0 && !counts.has_diverged;
        let mut groups = self.traced().flat_map(|(.., table)| &table.groups);
        let has_members = groups.any(|group| !group.received.is_empty());
        match self.diagnoses.list.first().filter(|it| it.finding.severity() > Severity::Note) {
            Some(Diagnosis { finding, layer, .. }) if finding.is_error() => {
                return format!("Look at the {layer} layer first.");
            }
            Some(_) if is_compared => {
                "Where the log shows the table it agrees with the model, but see the warnings."
            }
            Some(_) => "No multicast error is certain from these lines, but see the warnings.",
            None if is_compared && has_members => {
                "The log agrees with the model: the table is right. If a QP still gets \
                 nothing, look elsewhere: its state (RTR or RTS), Q_Key and P_Key, its posted \
                 receives, the SA join, and last the firmware."
            }
            None if is_compared => "The log agrees with the model.",
            None if self.state.understanding.understood == 0 => {
                "This log is about InfiniBand, and says nothing of multicast, good or bad."
            }
            None if self.state.understanding.unread > 0 => {
                "The lines that were understood show no multicast trouble."
            }
            None => "Nothing in the lines that were understood needs fixing.",
        }
        .into()
    }
}
