//! Seeded random runs, for whatever the other two stages did not think of.

use fastrand::Rng;
use mgm_hw_model::{Fault, Gid, Index, Qpn};

use super::Check;
use super::session::Session;
use crate::driver::{Call, PlannedFault, Verb};
use crate::scenario::{Scenario, Statement};
use crate::text::Pins;

const DEFAULT_RUNS: u64 = 300;

pub fn run(session: &mut Session<'_, '_>) {
    let mut rng = Rng::with_seed(session.settings.seed);
    loop {
        let done = session.explored.random as f64 / DEFAULT_RUNS as f64;
        if session.explored.cut_short || session.time_used().unwrap_or(done) >= 1.0 {
            return;
        }
        session.report_progress("random runs", 0.9 + 0.1 * done);
        let mut case = random_case(session.settings, &mut rng);
        session.try_case(&case);
        if session.settings.faults {
            add_fault(&mut case, &mut rng);
            session.try_case(&case);
        }
        session.explored.random += 1;
    }
}

fn random_case(settings: &Check, rng: &mut Rng) -> Scenario {
    let table = settings.table(if rng.u8(..8) == 0 { 8192 } else { 4 << rng.u32(..4) });
    let buckets: Vec<u32> = (0..rng.usize(1..=3)).map(|_| rng.u32(..table.heads())).collect();
    let groups: Vec<Gid> =
        (0..rng.usize(2..=12)).map(|_| Gid::from_bits(0xff << 120 | rng.u128(..))).collect();
    let pins: Pins = groups.iter().map(|&group| (group, Index::new(pick(rng, &buckets)))).collect();
    let most_qps = pick(rng, &[2, 4, 12, table.slots() + 4]);
    let qps: Vec<Qpn> =
        (0..rng.usize(1..=most_qps)).map(|_| Qpn::from_word(rng.u32(2..0xff_ffff))).collect();

    let (mut attached, mut statements, mut attach_share) = (Vec::new(), Vec::new(), 0.0);
    for step in 0..rng.usize(20..400) {
        // The table fills and drains in phases, as a steady mix would keep it at one level.
        if step % 40 == 0 {
            attach_share = rng.f64();
        }
        let any = Call::new(Verb::Attach, pick(rng, &qps), pick(rng, &groups));
        statements.push(Statement::Call(if rng.f64() < attach_share {
            attached.push(any);
            any
        } else if attached.is_empty() || rng.u8(..8) == 0 {
            Call { verb: Verb::Detach, ..any }
        } else {
            Call { verb: Verb::Detach, ..attached.swap_remove(rng.usize(..attached.len())) }
        }));
    }
    statements.extend((table.entries() <= 64).then_some(Statement::Audit));
    Scenario::new(table, pins, statements)
}

/// One fault a case, so that it can be compared with a baseline's.
fn add_fault(case: &mut Scenario, rng: &mut Rng) {
    let fault = match rng.u8(..8) {
        0 => Statement::Fail(PlannedFault::allocation(rng.u32(1..=2))),
        _ => Statement::Fail(PlannedFault::command(
            rng.u32(3..=9),
            pick(rng, &[Fault::Fail, Fault::Late]),
        )),
    };
    case.statements.insert(rng.usize(..case.statements.len() - 1), (0, fault));
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}
