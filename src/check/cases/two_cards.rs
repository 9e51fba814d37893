//! Two calls at once, each on its own card. A card's lock does not keep them apart, so they meet
//! in whatever the driver shares between its cards.

use mgm_hw_model::FrameClass;

use super::script::Script;
use crate::check::execution::Mode;
use crate::check::explorer::Explorer;
use crate::check::names::{attach, detach, nth_qp, promisc};
use crate::check::schedules;
use crate::driver::{CardId, Machine, Pair};
use crate::scenario::Statement;

/// With no lock between them, one call can run whole at any point of the other.
const PREEMPTIONS: usize = 1;

pub fn run(explorer: &mut Explorer<'_, '_>) {
    let (target, class) = (explorer.target, FrameClass::ALL[0]);
    let mut before = Script::on(target.models()[0], target.table(8));
    // The cards hold different groups in different places, so that a mix-up shows.
    let calls = CardId::BOTH.map(|card| {
        let (own, bucket) = ([nth_qp(card as usize)], card as u32);
        let groups = before.new_groups(3, bucket);
        before.push(Statement::Card([card; 2])).attach(&own, &groups[..2]);
        let mut calls = vec![attach(own[0], groups[2]), detach(own[0], groups[0])];
        calls.push(attach(nth_qp(2), groups[1]));
        if target.card().has_ethernet {
            let macs = before.new_macs(2, 2 + bucket, class);
            before.attach(&own, &macs[..1]).promisc(&[nth_qp(3)], class, true);
            calls.extend([attach(own[0], macs[1]), detach(own[0], macs[0])]);
            calls.extend([promisc(nth_qp(2), class, true), promisc(nth_qp(3), class, false)]);
        }
        calls
    });
    before.push(Statement::Card(CardId::BOTH));
    let pairs = calls[0].iter().flat_map(|&first| calls[1].iter().map(move |&it| [first, it]));
    let cases = pairs.map(|calls| {
        let mut case = before.clone();
        case.push(Statement::Together(Box::new(Pair { calls, switches: Vec::new() })));
        for card in CardId::BOTH {
            case.push(Statement::Card([card; 2])).push(Statement::Audit);
        }
        case.finish().on_machine(Machine::TWO_CARDS)
    });
    explorer.run(cases.collect(), |collector, case| {
        collector.found.explored.pairs += 1;
        schedules::for_each(case, PREEMPTIONS, |case| {
            let execution = collector.try_case(case, Mode::default())?;
            collector.found.explored.schedules += 1;
            (!execution.has_ended_early(case)).then_some(execution.choices)
        })
    });
}
