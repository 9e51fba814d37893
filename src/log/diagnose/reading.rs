//! What the logs come to.

use super::verdict::Verdict;
use super::{calls, hosts, joins, sa};
use crate::log::diagnosis::Diagnoses;
use crate::log::replay::{Boot, LoggedCard, Replay, Snapshot};

#[derive(Debug)]
pub struct Reading {
    pub state: Replay,
    /// The gravest first.
    pub diagnoses: Diagnoses,
    pub verdict: Verdict,
}

impl Reading {
    pub fn of(mut state: Replay) -> Self {
        let mut found = std::mem::take(&mut state.out.found);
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
            hosts::diagnose(boot, &host, &mut found);
        }
        sa::diagnose(&state.sa, &mut found);
        hosts::diagnose_programs(&state.out.programs, &mut found);
        state
            .understanding
            .kinds
            .iter()
            .filter_map(hosts::diagnose_unread)
            .for_each(|it| found.add(it));
        found.list.sort_by_key(|it| {
            (std::cmp::Reverse(it.finding.severity()), it.evidence.lines.first().copied())
        });
        Self { verdict: Verdict::of(&state, &found), state, diagnoses: found }
    }

    /// Each traced card of each host's last boot, with its table.
    pub fn traced(&self) -> impl Iterator<Item = (&Boot, &LoggedCard, &Snapshot)> {
        let cards = self
            .state
            .boots
            .iter()
            .flat_map(|boot| boot.cards.all.iter().map(move |it| (boot, it)));
        cards.filter_map(|(boot, card)| Some((boot, card, card.snapshot.as_deref()?)))
    }

    /// The names of the logs that said nothing about InfiniBand.
    pub fn unrecognised_files(&self) -> impl Iterator<Item = &str> {
        let files = self.diagnoses.files.iter().zip(&self.state.recognised);
        files.filter(|&(_, &count)| count == 0).map(|(name, _)| name.as_str())
    }
}
