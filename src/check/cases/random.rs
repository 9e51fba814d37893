//! Seeded random runs, for whatever the other stages did not think of.

use std::time::Instant;

use fastrand::Rng;
use mgm_hw_model::{Fault, FrameClass, Gid, Key, Qpn};

use super::script::Script;
use crate::check::execution::Mode;
use crate::check::explorer::Explorer;
use crate::check::faults::with_faults;
use crate::check::names::{attach, attach_without_loopback, detach, mac_key, nth_mac, promisc};
use crate::check::target::Target;
use crate::driver::{CardId, Effect, PlannedFault, Request};
use crate::scenario::{HostScenario, Statement};

const DEFAULT_RUNS: u64 = 300;
/// How many runs are made between two looks at the clock.
const BATCH: u64 = 100;

/// Makes the runs that are owed or, with a deadline, more of them until then.
pub fn run(explorer: &mut Explorer<'_, '_>, deadline: Option<Instant>) {
    let (target, faults, start) = (explorer.target, explorer.settings.faults, Instant::now());
    let mut rng = Rng::with_seed(explorer.settings.seed);
    (0..explorer.explored.counts.random).for_each(|_| _ = rng.u64(..));
    loop {
        let done = match deadline {
            Some(end) => start.elapsed().div_duration_f64(end.saturating_duration_since(start)),
            None => explorer.explored.counts.random as f64 / DEFAULT_RUNS as f64,
        };
        if explorer.is_cut_short() || !(..1.0).contains(&done) {
            return;
        }
        explorer.report_progress("random runs", 0.9 + 0.1 * done);
        explorer.run((0..BATCH).map(|_| rng.u64(..)).collect(), move |collector, &seed| {
            let mut rng = Rng::with_seed(seed);
            let case = on_random_machine(random_case(target, &mut rng), target, &mut rng);
            collector.try_case(&case, Mode::default());
            if faults {
                let calls =
                    (1..).zip(case.statements()).filter(|it| matches!(it.1, Statement::Call(_)));
                let position = rng.choice(calls.collect::<Vec<_>>()).map_or(0, |it| it.0);
                let (case, _) = with_faults(case, position, &[random_fault(&mut rng)]);
                collector.try_case(&case, Mode::default());
            }
            collector.found.explored.random += 1;
        });
    }
}

fn random_case(target: Target, rng: &mut Rng) -> HostScenario {
    let tables = target.tables(if rng.u8(..8) == 0 { 8192 } else { 4 << rng.u32(..4) });
    let mut script = Script::on(pick(rng, target.models()), pick(rng, &tables));
    let table = script.table();
    let buckets: Vec<u32> = (0..rng.usize(1..=3)).map(|_| rng.u32(..table.heads())).collect();
    // Some runs go without Ethernet or promiscuous QPs, so that a defect there ends only the others.
    let classes = match target.card().has_ethernet {
        true => (0..rng.usize(..=3)).map(|_| pick(rng, &FrameClass::ALL)).collect(),
        false => Vec::new(),
    };
    let promisc_share = if classes.is_empty() { 0.0 } else { pick(rng, &[0.0, 0.05, 0.3]) };
    let keys: Vec<Key> = (0..rng.usize(2..=12))
        .map(|_| script.pin(random_key(&classes, rng), pick(rng, &buckets)))
        .collect();
    let most_qps = pick(rng, &[2, 4, 12, table.slots() + 4]);
    let qps: Vec<Qpn> =
        (0..rng.usize(1..=most_qps)).map(|_| Qpn::from_word(rng.u32(2..0xff_ffff))).collect();

    let (mut undoings, mut attach_share) = (Vec::<Request>::new(), 0.0);
    for step in 0..rng.usize(20..400) {
        // The table fills and drains in phases, as a steady mix would keep it at one level.
        if step % 40 == 0 {
            attach_share = rng.f64();
        }
        let (qpn, key) = (pick(rng, &qps), pick(rng, &keys));
        let [doing, undoing] = if rng.f64() < promisc_share {
            let class = pick(rng, &classes);
            [true, false].map(|on| promisc(qpn, class, on))
        } else if target.card().has_ethernet && rng.u8(..4) == 0 {
            [attach_without_loopback(qpn, key), detach(qpn, key)]
        } else {
            [attach(qpn, key), detach(qpn, key)]
        };
        script.calls([if rng.f64() < attach_share {
            undoings.push(undoing);
            doing
        } else if undoings.is_empty() || rng.u8(..8) == 0 {
            undoing
        } else {
            undoings.swap_remove(rng.usize(..undoings.len()))
        }]);
    }
    if table.entries() <= 64 { script.audited() } else { script.finish() }
}

/// One case in four leaves the plainest machine. With two cards, each QP is on one of them.
fn on_random_machine(case: HostScenario, target: Target, rng: &mut Rng) -> HostScenario {
    let Some(machine) = rng.choice(target.other_machines()).filter(|_| rng.u8(..4) == 0) else {
        return case;
    };
    let mut case = case.on_machine(machine);
    let card_for = |statement: &Statement| match statement {
        Statement::Call(call) if machine.has_second_card => {
            Some((0, Statement::Card([CardId::BOTH[call.qpn().get() as usize % 2]; 2])))
        }
        _ => None,
    };
    let statements = case.statements.into_iter();
    case.statements = statements.flat_map(|it| card_for(&it.1).into_iter().chain([it])).collect();
    case
}

fn random_key(classes: &[FrameClass], rng: &mut Rng) -> Key {
    match classes.get(rng.usize(..=classes.len())) {
        // The first byte says which type an address is.
        Some(&class) => {
            mac_key(nth_mac(0, class).gid().to_bits() as u64 ^ rng.u64(..1 << 40), class)
        }
        None => Gid::from_bits(0xff << 120 | rng.u128(..)).into(),
    }
}

fn random_fault(rng: &mut Rng) -> PlannedFault {
    let command = pick(rng, &[Fault::Fail, Fault::Late, Fault::Lost]);
    let command = PlannedFault::command(rng.u32(3..=9), command);
    match rng.u8(..12) {
        0 => PlannedFault::allocation(rng.u32(1..=3)),
        1 => PlannedFault { nth: 1, effect: Effect::Interrupted, onward: false },
        2 => PlannedFault { onward: true, ..command },
        _ => command,
    }
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}
