//! The stages of a check. Each makes cases of its own kind, and hands them to the explorer.

mod directed;
mod ethernet;
mod init;
mod pairs;
mod random;
mod script;
mod search;
mod sweep;
mod tables;
mod two_cards;

use std::time::Instant;

pub use self::search::SPARE_STATES;
use super::explorer::Explorer;
use super::settings::{Check, Depth};
use super::target::Target;
use super::work::{Obstacle, Stage};

/// The stages that a check of such a driver owes, in the order in which they run.
pub fn stages(settings: &Check, target: Target) -> Vec<Stage> {
    let all = [
        (Stage::Sequences, true),
        (Stage::FaultsInInit, settings.faults),
        (Stage::Directed, true),
        (Stage::TwoCallers, target.has_two_callers),
        (Stage::TwoCards, target.has_two_callers),
        (Stage::Random, true),
    ];
    all.into_iter().filter_map(|(stage, is_owed)| is_owed.then_some(stage)).collect()
}

/// Runs the stages on the explorer's present side.
pub fn run_owed(explorer: &mut Explorer<'_, '_>) {
    let settings = explorer.settings;
    for stage in stages(settings, explorer.target) {
        explorer.run_stage(stage, |explorer| match stage {
            Stage::Sequences => search::run(explorer, settings.depth.unwrap_or_default(), None),
            Stage::FaultsInInit => init::run(explorer),
            Stage::Directed => directed::run(explorer),
            Stage::TwoCallers => run_pairs(explorer),
            Stage::TwoCards => two_cards::run(explorer),
            Stage::Random => random::run(explorer, None),
        });
    }
}

fn run_pairs(explorer: &mut Explorer<'_, '_>) {
    pairs::run(explorer);
    // A pair is run only if it is right for one caller. Whoever allows a rule has waived that.
    if explorer.is_on_candidate()
        && explorer.explored.counts.pairs == 0
        && explorer.settings.allowed.is_empty()
    {
        explorer.meet(Obstacle::NoCaseEnds(Stage::TwoCallers));
    }
}

/// Fills the time that is left once the work owed is done: the search deepens for half of it,
/// unless a depth was asked for, and random runs take the rest.
pub fn run_until(explorer: &mut Explorer<'_, '_>, deadline: Instant) {
    let now = Instant::now();
    if explorer.settings.depth.is_none() && now < deadline {
        let half = now + (deadline - now) / 2;
        explorer
            .run_stage(Stage::Sequences, |explorer| search::run(explorer, Depth::All, Some(half)));
    }
    explorer.run_stage(Stage::Random, |explorer| random::run(explorer, Some(deadline)));
}
