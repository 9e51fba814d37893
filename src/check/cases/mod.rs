//! The stages of a check. Each makes cases of its own kind, and hands them to the session.

mod directed;
mod ethernet;
mod init;
mod pairs;
mod random;
mod script;
mod search;
mod sweep;

use super::session::Session;

/// Runs every stage on the session's present side.
pub fn run_all(session: &mut Session<'_, '_>) {
    search::run(session);
    init::run(session);
    directed::run(session);
    pairs::run(session);
    random::run(session);
}
