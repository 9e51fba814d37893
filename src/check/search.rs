//! Every sequence of attaches and detaches on tiny tables, shortest first, merging equal states.
//!
//! A driver cannot be copied, so each sequence is replayed from `init`. Its allocator cannot be
//! read either, so each ends in an audit, and two states are equal if the table is the same both
//! before and after that.

use mgm_hw_model::{Fault, Index};
use rustc_hash::FxHashSet;

use super::bench::{MAX_FAULT_POSITION, Trials};
use super::session::Session;
use super::{nth_group, nth_qp};
use crate::driver::{Call, PlannedFault, Verb};
use crate::scenario::{Scenario, Statement};

const DEFAULT_DEPTH: u32 = 6;
/// A fault strikes no call after this many, so that the calls left can show what it leads to.
const CALLS_AFTER_FAULT: u32 = 2;
/// Keeps a deep search within about a gigabyte.
const MAX_STATES: u64 = 10_000_000;

/// Entries, the bucket of each group, and QPs.
const UNIVERSES: [(u32, &[u32], usize); 4] = [
    // One head and one AMGM entry, which runs out.
    (2, &[0, 0, 0], 2),
    // Two chains that compete for the AMGM.
    (4, &[1, 1, 1, 0, 0], 1),
    // One long chain.
    (8, &[3, 3, 3, 3], 1),
    // Slots, in a head and in the AMGM.
    (4, &[0, 0], 3),
];

/// The last call of a sequence that reached a new state.
struct Node {
    parent: Option<usize>,
    fault: Option<Statement>,
    call: Call,
}

struct Universe {
    /// Holds the table and the pins; its statements are overwritten for each sequence.
    case: Scenario,
    calls: Vec<Call>,
    nodes: Vec<Node>,
    /// The nodes to extend, each with whether a fault is on its path. The root is `None`.
    frontier: Vec<(Option<usize>, bool)>,
    seen: FxHashSet<(u64, bool)>,
}

pub fn run(session: &mut Session<'_, '_>) {
    let settings = session.settings;
    let mut universes = UNIVERSES.map(|(entries, buckets, qps)| {
        let pins = (0..).map(nth_group).zip(buckets.iter().copied().map(Index::new)).collect();
        let pairs = (0..buckets.len()).flat_map(|group| (0..qps).map(move |qp| (group, qp)));
        let calls = pairs.flat_map(|(group, qp)| {
            [Verb::Attach, Verb::Detach].map(|verb| Call::new(verb, nth_qp(qp), nth_group(group)))
        });
        Universe {
            case: Scenario::new(settings.table(entries), pins, []),
            calls: calls.collect(),
            nodes: Vec::new(),
            frontier: vec![(None, false)],
            seen: FxHashSet::default(),
        }
    });
    let limit = settings.depth.or(settings.time.map(|_| u32::MAX)).unwrap_or(DEFAULT_DEPTH);
    let last_faulted = limit.saturating_sub(CALLS_AFTER_FAULT).max(limit.min(CALLS_AFTER_FAULT));
    for depth in 1..=limit {
        let with_faults = settings.faults && depth <= last_faulted;
        for universe in &mut universes {
            for (node, faulted) in std::mem::take(&mut universe.frontier) {
                let is_late = session.time_used().is_some_and(|used| used > 0.5);
                if session.explored.cut_short || session.explored.states > MAX_STATES || is_late {
                    return;
                }
                session.report_progress(
                    "every sequence",
                    0.7 * f64::from(depth - 1) / f64::from(limit),
                );
                universe.extend(session, node, faulted, with_faults && !faulted);
            }
        }
        session.explored.depth = depth;
        if universes.iter().all(|universe| universe.frontier.is_empty()) {
            return;
        }
    }
}

impl Universe {
    /// Tries each call after a node's sequence and, if `with_faults`, each fault in that call.
    fn extend(
        &mut self,
        session: &mut Session<'_, '_>,
        parent: Option<usize>,
        faulted: bool,
        with_faults: bool,
    ) {
        const KINDS: [fn(u32) -> Statement; 3] = [
            |nth| Statement::Fail(PlannedFault::command(nth, Fault::Fail)),
            |nth| Statement::Fail(PlannedFault::command(nth, Fault::Late)),
            |nth| Statement::Fail(PlannedFault::allocation(nth)),
        ];
        for call in self.calls.clone() {
            self.try_node(session, Node { parent, fault: None, call }, faulted);
            for kind in KINDS.into_iter().filter(|_| with_faults) {
                for nth in 1..=MAX_FAULT_POSITION {
                    if !self.try_node(session, Node { parent, fault: Some(kind(nth)), call }, true)
                    {
                        break;
                    }
                    session.explored.faults += 1;
                }
            }
        }
    }

    /// Runs the sequence that ends in `node`. False if it has a fault that was not reached.
    fn try_node(&mut self, session: &mut Session<'_, '_>, node: Node, faulted: bool) -> bool {
        if session.explored.cut_short {
            return false;
        }
        let path = std::iter::successors(Some(&node), |node| node.parent.map(|at| &self.nodes[at]));
        let steps = path.flat_map(|node| [Some(Statement::Call(node.call)), node.fault.clone()]);
        let statements = &mut self.case.statements;
        statements.clear();
        statements.extend([Statement::Audit].into_iter().chain(steps.flatten()).map(|it| (0, it)));
        statements.reverse();
        let length = statements.len() - 1;

        let Trials { candidate, baseline, ending } = session.try_case(&self.case);
        session.explored.sequences += 1;
        let is_reached = |trial: &super::bench::Trial| {
            !trial.lapsed && trial.stopped_at.is_none_or(|stopped| stopped >= length)
        };
        if !is_reached(&candidate) && !baseline.as_ref().is_some_and(is_reached) {
            return false;
        }
        // After a fault, what later calls do is the question. After a plain error it is noise.
        let is_broken = candidate.first_error().is_some_and(|error| error.length <= length);
        let goes_on = candidate.stopped_at.is_none_or(|stopped| stopped > length)
            && (faulted || session.has_baseline() || !is_broken);
        if goes_on && !self.seen.contains(&(ending, false)) && self.seen.insert((ending, faulted)) {
            session.explored.states += 1;
            self.frontier.push((Some(self.nodes.len()), faulted));
            self.nodes.push(node);
        }
        true
    }
}
