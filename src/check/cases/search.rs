//! Every sequence of calls on tiny tables, shortest first, merging equal states.
//!
//! A driver cannot be copied, so each sequence is replayed from `init`. Its allocator cannot be
//! read either, so each ends in an audit, and two states are equal if the table is the same both
//! before and after that.

use std::sync::Arc;

use mgm_hw_model::{Cast, FrameClass, Key, Model, Port};
use rustc_hash::FxHashSet;

use super::script::Script;
use crate::check::faults::{further_faults, path_of, single_faults, with_faults};
use crate::check::names::{
    attach, attach_without_loopback, detach, nth_group, nth_mac, nth_qp, promisc,
};
use crate::check::probe::Probe;
use crate::check::session::Session;
use crate::check::steps::Step;
use crate::check::subject::Mode;
use crate::check::target::Target;
use crate::driver::{PlannedFault, Request};
use crate::scenario::{Scenario, Statement};

const DEFAULT_DEPTH: u32 = 6;
/// A fault strikes no call after this many, so that the calls left can show what it leads to.
const CALLS_AFTER_FAULT: u32 = 2;
/// The table is the same on every InfiniHost, so all but the first get this many calls fewer.
const FEWER_CALLS_ON_OTHER_CARDS: u32 = 1;
/// Keeps a deep search within about a gigabyte.
const MAX_STATES: u64 = 10_000_000;
/// How many states are extended between two looks at the clock.
const BATCH: usize = 256;

/// Entries, the bucket of each group, and QPs.
const INFINIBAND: [(u32, &[u32], usize); 4] = [
    // One head and one AMGM entry, which runs out.
    (2, &[0, 0, 0], 2),
    // Two chains that compete for the AMGM.
    (4, &[1, 1, 1, 0, 0], 1),
    // One long chain.
    (8, &[3, 3, 3, 3], 1),
    // Slots, in a head and in the AMGM.
    (4, &[0, 0], 3),
];

/// A tiny table, and the calls that are made on it.
struct Universe {
    /// Holds the card, the table and the pins.
    empty: Scenario,
    calls: Arc<[Request]>,
    /// How many calls fewer than the depth its sequences have.
    fewer_calls: u32,
    nodes: Vec<Node>,
    /// The nodes to extend, each with whether a fault is on its path. The root is `None`.
    frontier: Vec<(Option<usize>, bool)>,
    seen: FxHashSet<(u64, bool)>,
    /// The ways through the driver that have had their further faults.
    paths: FxHashSet<u64>,
}

/// The last call of a sequence.
#[derive(Clone)]
struct Node {
    parent: Option<usize>,
    faults: Vec<PlannedFault>,
    call: Request,
}

/// A sequence that has run.
struct Tried {
    node: Node,
    /// Its state, if the search can go on from there.
    ending: Option<u64>,
    /// Its last call's way through the driver, and the faults that could be added to that.
    further: Option<(u64, Vec<PlannedFault>)>,
}

pub fn run(session: &mut Session<'_, '_>) {
    let (settings, mut universes) = (session.settings, universes(session.target));
    let limit = settings.depth.or(settings.time.map(|_| u32::MAX)).unwrap_or(DEFAULT_DEPTH);
    for depth in 1..=limit {
        for universe in &mut universes {
            let own_limit = limit.saturating_sub(universe.fewer_calls).max(1);
            let last_faulted =
                own_limit.saturating_sub(CALLS_AFTER_FAULT).max(own_limit.min(CALLS_AFTER_FAULT));
            let frontier = std::mem::take(&mut universe.frontier);
            for batch in frontier.chunks(BATCH).filter(|_| depth <= own_limit) {
                let is_late = session.time_used().is_some_and(|used| used > 0.5);
                if session.explored.states > MAX_STATES || is_late {
                    return;
                }
                let done = 0.6 * f64::from(depth - 1) / f64::from(limit);
                session.report_progress("every sequence", done);
                universe.extend(session, batch, settings.faults && depth <= last_faulted);
            }
        }
        if session.explored.cut_short {
            return;
        }
        session.explored.depth = depth;
        if universes.iter().all(|universe| universe.frontier.is_empty()) {
            return;
        }
    }
}

fn universes(target: Target) -> Vec<Universe> {
    let mut universes = Vec::new();
    for (&model, fewer_calls) in target.models().iter().zip([0, FEWER_CALLS_ON_OTHER_CARDS, 3]) {
        for (entries, buckets, qps) in INFINIBAND {
            let keys: Vec<_> = (0..).map(nth_group).zip(buckets.iter().copied()).collect();
            let universe = Universe::new(target, model, entries, &keys, qps, []);
            universes.push(Universe { fewer_calls, ..universe });
        }
    }
    if target.is_connectx() {
        universes.extend(connectx_universes(target));
    }
    universes
}

fn connectx_universes(target: Target) -> [Universe; 5] {
    let [multicast, ..] = FrameClass::ALL;
    let mac = |number| (nth_mac(number, multicast), 0);
    let toggles = |qp, class| [true, false].map(|is_on| promisc(nth_qp(qp), class, is_on));
    let both_toggle = || toggles(0, multicast).into_iter().chain(toggles(1, multicast));
    let universe = |entries, keys: &[_], qps, more: Vec<Request>| {
        Universe::new(target, Model::ConnectX, entries, keys, qps, more)
    };
    let others = [(Port::FIRST, Cast::Unicast), (Port::new(2), Cast::Multicast)]
        .map(|(port, cast)| FrameClass::new(port, cast).expect("a ConnectX has two ports"));
    let classes = [multicast, others[0], others[1]];
    let group = nth_group(0);
    let without_loopback = |qp| attach_without_loopback(nth_qp(qp), group);
    [
        // Both protocols compete for one AMGM entry.
        universe(2, &[mac(0), mac(1), (group, 0)], 1, both_toggle().collect()),
        // Members that are promiscuous too.
        universe(4, &[mac(0), mac(1)], 2, both_toggle().collect()),
        // A chain of Ethernet entries, and a promiscuous QP that is no member.
        universe(8, &[mac(0), mac(1), mac(2)], 1, toggles(1, multicast).into()),
        // Ports and types, which must not mix.
        universe(
            4,
            &classes.map(|class| (nth_mac(0, class), 0)),
            1,
            classes.iter().flat_map(|&class| toggles(1, class)).collect(),
        ),
        // The loopback bit, as members change slots.
        universe(2, &[(group, 0)], 3, (0..3).map(without_loopback).collect()),
    ]
}

impl Universe {
    /// Each QP attaches to and detaches from each key.
    fn new(
        target: Target,
        model: Model,
        entries: u32,
        keys: &[(Key, u32)],
        qps: usize,
        more_calls: impl IntoIterator<Item = Request>,
    ) -> Self {
        let mut script = Script::on(model, target.table(entries));
        let keys: Vec<_> = keys.iter().map(|&(key, bucket)| script.pin(key, bucket)).collect();
        let pairs = keys.into_iter().flat_map(|key| (0..qps).map(move |qp| (nth_qp(qp), key)));
        let calls = pairs.flat_map(|(qpn, key)| [attach(qpn, key), detach(qpn, key)]);
        Self {
            empty: script.finish(),
            calls: calls.chain(more_calls).collect(),
            fewer_calls: 0,
            nodes: Vec::new(),
            frontier: vec![(None, false)],
            seen: FxHashSet::default(),
            paths: FxHashSet::default(),
        }
    }

    /// The sequence that leads to a node.
    fn case(&self, node: Option<usize>) -> Scenario {
        let path = std::iter::successors(node, |&at| self.nodes[at].parent);
        let backwards = path.map(|at| &self.nodes[at]).flat_map(|node| {
            let faults = node.faults.iter().rev().map(|&fault| Statement::Fail(fault));
            [Statement::Call(node.call)].into_iter().chain(faults)
        });
        let mut statements: Vec<_> = backwards.map(|statement| (0, statement)).collect();
        statements.reverse();
        Scenario { statements, ..self.empty.clone() }
    }

    /// Tries each call after each of the nodes and, if `with_faults`, each fault in that call.
    fn extend(
        &mut self,
        session: &mut Session<'_, '_>,
        nodes: &[(Option<usize>, bool)],
        with_faults: bool,
    ) {
        let calls = Arc::clone(&self.calls);
        let jobs = nodes.iter().map(|&(node, faulted)| (self.case(node), node, faulted));
        let results = session.run(jobs.collect(), move |probe, (case, parent, faulted)| {
            let (mut tried, sweeps) = (Vec::new(), with_faults && !faulted);
            for &call in &*calls {
                let node = |faults| Node { parent: *parent, faults, call };
                let steps = try_node(probe, case, node(Vec::new()), sweeps, &mut tried);
                for fault in single_faults(&steps) {
                    try_node(probe, case, node(vec![fault]), true, &mut tried);
                }
            }
            (tried, *faulted)
        });
        let mut further_jobs = Vec::new();
        for (tried, faulted) in results {
            for Tried { node, ending, further } in tried {
                if let Some((_, faults)) = further.filter(|(path, _)| self.paths.insert(*path)) {
                    further_jobs.push((self.case(node.parent), node.clone(), faults));
                }
                self.add(session, node, ending, faulted);
            }
        }
        let results = session.run(further_jobs, |probe, (case, node, faults)| {
            let mut tried = Vec::new();
            for &fault in faults {
                let faults = [&node.faults[..], &[fault]].concat();
                try_node(probe, case, Node { faults, ..*node }, false, &mut tried);
            }
            tried
        });
        for Tried { node, ending, .. } in results.into_iter().flatten() {
            self.add(session, node, ending, true);
        }
    }

    fn add(
        &mut self,
        session: &mut Session<'_, '_>,
        node: Node,
        state: Option<u64>,
        faulted: bool,
    ) {
        let faulted = faulted || !node.faults.is_empty();
        if state
            .is_some_and(|it| !self.seen.contains(&(it, false)) && self.seen.insert((it, faulted)))
        {
            session.explored.states += 1;
            self.frontier.push((Some(self.nodes.len()), faulted));
            self.nodes.push(node);
        }
    }
}

/// Runs the node's call after `before`. If it `sweeps`, this gives the steps of that call.
fn try_node(
    probe: &mut Probe<'_, '_>,
    before: &Scenario,
    node: Node,
    sweeps: bool,
    tried: &mut Vec<Tried>,
) -> Vec<Step> {
    let mut case = before.clone();
    case.statements.extend([(0, Statement::Call(node.call)), (0, Statement::Audit)]);
    let (case, length) = with_faults(case, before.statements.len() + 1, &node.faults);
    let mode = if sweeps { Mode::focused_on(length) } else { Mode::default() };
    let Some(trial) = probe.try_case(&case, mode) else { return Vec::new() };
    probe.found.explored.sequences += 1;
    probe.found.explored.faults += u64::from(!node.faults.is_empty());

    let goes_on = [trial.stopped_at, trial.spoilt_at].iter().flatten().all(|&at| at > length);
    // A fault adds nothing to a call that is wrong without it.
    let is_right = !node.faults.is_empty() || trial.errors().all(|error| error.length != length);
    let steps = if sweeps && is_right { trial.steps } else { Vec::new() };
    let further = Some(further_faults(&steps)).filter(|faults| !faults.is_empty());
    let further = further.map(|faults| (path_of(&steps), faults));
    tried.push(Tried { node, ending: goes_on.then_some(trial.ending), further });
    steps
}
