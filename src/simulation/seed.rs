//! A scenario as a seed for the fuzzers.

use super::definition::{Deed, Scenario, SubnetStatement};
use crate::check::fuzz;

/// The fuzz input that does the same, and how many statements the format has no place for.
pub fn encode(scenario: Scenario) -> (Vec<u8>, usize) {
    let (mut host, mut on_subnet) = (scenario.host, 0);
    for (line, statement) in scenario.subnet.into_iter().flat_map(|it| it.statements) {
        match statement {
            SubnetStatement { on: None, deed: Deed::Host(it) } => host.statements.push((line, it)),
            _ => on_subnet += 1,
        }
    }
    let (bytes, left_out) = fuzz::encode(&host);
    (bytes, left_out + on_subnet)
}
