//! Two callers: each pair of calls that could get in each other's way, under every schedule.

use mgm_hw_model::{FrameClass, Key, Model};

use super::script::{Script, qps};
use crate::check::collector::Collector;
use crate::check::execution::{Execution, Mode};
use crate::check::explorer::Explorer;
use crate::check::faults::{single_faults, with_faults};
use crate::check::names::{attach, detach, nth_qp, promisc};
use crate::check::schedules::{self, MAX_PREEMPTIONS};
use crate::check::target::Target;
use crate::driver::{Activity, Pair, Request};
use crate::scenario::{HostScenario, Statement};

/// A state of the table, and calls that are paired in it.
#[derive(Clone)]
struct Situation {
    before: Script,
    calls: Vec<Request>,
}

struct Job {
    before: Script,
    calls: [Request; 2],
    preemptions: usize,
    with_faults: bool,
}

pub fn run(explorer: &mut Explorer<'_, '_>) {
    let (target, with_faults) = (explorer.target, explorer.settings.faults);
    if !target.has_two_callers {
        return;
    }
    explorer.report_progress("two callers", 0.7);
    let mut jobs = Vec::new();
    // Locking seldom depends on the card, so the memory-free one gets a single preemption.
    for (&model, preemptions) in target.models().iter().zip([MAX_PREEMPTIONS, 1]) {
        let with_faults = with_faults && preemptions == MAX_PREEMPTIONS;
        for Situation { before, calls } in situations(target, model) {
            let pairs = calls.iter().flat_map(|&first| calls.iter().map(move |&it| [first, it]));
            let job = |calls| Job { before: before.clone(), calls, preemptions, with_faults };
            jobs.extend(pairs.map(job));
        }
    }
    explorer.run(jobs, try_pair);
}

fn situations(target: Target, model: Model) -> Vec<Situation> {
    let [p, q, r] = [0, 1, 2].map(nth_qp);
    // The first `attached` of the groups have `p` as a member.
    let situation = |entries, buckets: &[u32], attached, calls: &dyn Fn(&[Key]) -> Vec<Request>| {
        let mut before = Script::on(model, target.table(entries));
        let groups: Vec<_> = buckets.iter().flat_map(|&it| before.new_groups(1, it)).collect();
        before.attach(&[p], &groups[..attached]);
        Situation { before, calls: calls(&groups) }
    };
    let mut situations = vec![
        // An unused head, which both want.
        situation(4, &[0, 0, 1], 0, &|g| {
            vec![
                attach(p, g[0]),
                attach(q, g[0]),
                attach(p, g[1]),
                attach(q, g[2]),
                detach(p, g[0]),
            ]
        }),
        // One chain, whose entries move and vanish under the other caller's walk.
        situation(8, &[1; 5], 3, &|g| {
            let removals = [detach(p, g[0]), detach(p, g[1]), detach(p, g[2])];
            [&removals[..], &[attach(q, g[1]), attach(q, g[2]), attach(p, g[3]), attach(q, g[4])]]
                .concat()
        }),
        // Two chains, which share only the allocator.
        situation(8, &[1, 1, 2, 2, 1, 2], 4, &|g| {
            vec![attach(p, g[4]), attach(q, g[5]), detach(p, g[0]), detach(p, g[3])]
        }),
        // The last free AMGM entry.
        situation(4, &[0, 0, 1, 0, 1], 3, &|g| {
            vec![attach(p, g[3]), attach(q, g[4]), detach(p, g[1])]
        }),
        // Buckets that no way of striping locks puts together.
        situation(1024, &[0, 511, 0, 511], 2, &|g| vec![attach(p, g[2]), attach(q, g[3])]),
    ];
    // The slots of one entry, with room for all and with room for one.
    let capacity = target.limits.qps_per_group(target.table(2));
    for count in [2, capacity.saturating_sub(1)].into_iter().filter(|&count| count > 0) {
        let (mut before, all) = (Script::on(model, target.table(2)), qps(count + 2));
        let group = before.new_groups(1, 0);
        before.attach(&all[..count], &group);
        let leaving = all[..count.min(2)].iter().skip(usize::from(count > 2));
        let calls = all[count..].iter().map(|&qpn| attach(qpn, group[0]));
        let calls = calls.chain(leaving.map(|&qpn| detach(qpn, group[0]))).collect();
        situations.push(Situation { before, calls });
    }
    if target.card().has_ethernet {
        let [class, .., other_class] = FrameClass::ALL;
        let mut before = Script::on(model, target.table(4));
        let macs = [before.new_macs(1, 0, class), before.new_macs(1, 1, class)].concat();
        before.attach(&[p], &macs[..1]).promisc(&[q], class, true);
        let members = [attach(p, macs[1]), attach(r, macs[0]), detach(p, macs[0])];
        let toggles =
            [promisc(r, class, true), promisc(q, class, false), promisc(r, other_class, true)];
        // A promiscuous QP's own attach and detach are kept in records beside the table.
        let own = vec![members[0], members[2], attach(q, macs[0]), attach(q, macs[1]), toggles[1]];
        situations.push(Situation { before: before.clone(), calls: own });
        situations.push(Situation { before, calls: [members, toggles].concat() });
    }
    situations
}

/// The case that has these statements after `before`, and then looks for what they left behind.
fn case(before: &Script, statements: impl IntoIterator<Item = Statement>) -> HostScenario {
    let mut script = before.clone();
    statements.into_iter().for_each(|statement| _ = script.push(statement));
    if script.table().entries() <= 8 { script.audited() } else { script.finish() }
}

fn try_pair(collector: &mut Collector<'_, '_>, job: &Job) -> Option<()> {
    let ([first, second], position) = (job.calls, job.before.length() + 1);
    let in_turn = |calls: [Request; 2]| job.before.clone().calls(calls).clone().finish();
    let pair = Pair { calls: job.calls, switches: Vec::new() };
    let together = case(&job.before, [Statement::Together(Box::new(pair))]);

    // What is wrong for one caller has been found by now, and would only confuse.
    let is_right =
        |execution: &Execution| execution.first_error().is_none() && !execution.has_allowed_error;
    let alone = collector.try_case(&in_turn([first, second]), Mode::focused_on(position))?;
    if !is_right(&alone)
        || !is_right(&collector.try_case(&in_turn([second, first]), Mode::default())?)
    {
        return None;
    }
    collector.found.explored.pairs += 1;
    try_schedules(collector, &together, job.preemptions, 0)?;

    // Error paths lock and unlock too. The fault must strike the first caller, as it did alone.
    for fault in single_faults(&alone.steps).filter(|_| job.with_faults) {
        let struck = |case: &HostScenario| with_faults(case.clone(), position, &[fault]).0;
        if fault.effect.activity() == Activity::Command
            && is_right(&collector.try_case(&struck(&in_turn(job.calls)), Mode::default())?)
        {
            try_schedules(collector, &struck(&together), 1, fault.nth as usize)?;
        }
    }
    Some(())
}

/// Counts only schedules in which the first turn has this many commands. It gives `None` after the
/// first schedule that breaks the table, since the rest would only repeat that.
fn try_schedules(
    collector: &mut Collector<'_, '_>,
    case: &HostScenario,
    preemptions: usize,
    commands: usize,
) -> Option<()> {
    schedules::for_each(case, preemptions, |case| {
        let counts = |execution: &Execution| execution.commands_of_first_turn >= commands;
        let execution = collector.try_case_if(case, Mode::default(), counts)?;
        collector.found.explored.schedules += 1;
        let is_broken = execution.stopped_at.or(execution.corrupted_at).is_some();
        (!is_broken || !counts(&execution)).then_some(execution.choices)
    })
}
