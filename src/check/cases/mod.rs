//! The stages of a check. Each makes cases of its own kind, and hands them to the session.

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
use super::session::Session;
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

/// Runs the stages on the session's present side.
pub fn run_owed(session: &mut Session<'_, '_>) {
    let settings = session.settings;
    for stage in stages(settings, session.target) {
        session.run_stage(stage, |session| match stage {
            Stage::Sequences => search::run(session, settings.depth.unwrap_or_default(), None),
            Stage::FaultsInInit => init::run(session),
            Stage::Directed => directed::run(session),
            Stage::TwoCallers => run_pairs(session),
            Stage::TwoCards => two_cards::run(session),
            Stage::Random => random::run(session, None),
        });
    }
}

fn run_pairs(session: &mut Session<'_, '_>) {
    pairs::run(session);
    // A pair is run only if it is right for one caller. Whoever allows a rule has waived that.
    if session.is_on_candidate()
        && session.explored.counts.pairs == 0
        && session.settings.allowed.is_empty()
    {
        session.meet(Obstacle::NoCaseEnds(Stage::TwoCallers));
    }
}

/// Fills the time that is left once the work owed is done: the search deepens for half of it,
/// unless a depth was asked for, and random runs take the rest.
pub fn run_until(session: &mut Session<'_, '_>, deadline: Instant) {
    let now = Instant::now();
    if session.settings.depth.is_none() && now < deadline {
        let half = now + (deadline - now) / 2;
        session.run_stage(Stage::Sequences, |session| search::run(session, Depth::All, Some(half)));
    }
    session.run_stage(Stage::Random, |session| random::run(session, Some(deadline)));
}
