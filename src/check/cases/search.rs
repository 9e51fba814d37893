//! Every sequence of calls on tiny tables, shortest first, going on only from states that are new.
//!
//! A state is the table, what the judge remembers, and the driver's memory. Each new one is also
//! audited and cleaned up, which is when leaks show.
//!
//! Some drivers' states never repeat, and some drivers' memory cannot be read. So the states that
//! differ only in that memory have a budget. Past it, a state is kept only if its table is new,
//! before or after the audit.

use std::sync::{Arc, RwLock};
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};

use super::tables::{self, TinyTable};
use crate::check::collector::Collector;
use crate::check::execution::{Mode, State, StateRequest};
use crate::check::explored::Searched;
use crate::check::explorer::Explorer;
use crate::check::faults::{further_faults, path_of, single_faults};
use crate::check::settings::Depth;
use crate::check::steps::Step;
use crate::check::work::Obstacle;
use crate::driver::{PlannedFault, digest_of};
use crate::scenario::{HostScenario, Statement};

/// A fault strikes no call after this many, so that the calls left can show what it leads to.
const CALLS_AFTER_FAULT: u32 = 2;
/// The budget of a table: so many states that differ only in the driver's memory, and so many more
/// for each state whose table is new.
pub const SPARE_STATES: (u64, u64) = (400, 4);
/// Keeps a deep search within about two gigabytes.
const MAX_STATES: u64 = 10_000_000;
/// How many states are extended between two looks at the clock.
const BATCH: usize = 512;
/// How many of them one job has. Neighbours share the start of their sequences.
const STATES_PER_JOB: usize = 16;

/// The search of one table.
struct Search {
    table: Arc<TinyTable>,
    nodes: Vec<Node>,
    /// The nodes to extend. The root is `None`.
    frontier: Vec<Option<usize>>,
    seen: Arc<RwLock<FxHashMap<u128, Seen>>>,
    /// The tables before and after the audit, each with whether it took a fault to get there.
    seen_tables: FxHashSet<(u128, bool)>,
    /// The ways through the driver that have had their further faults.
    paths: FxHashSet<u64>,
    searched: Searched,
}

#[derive(Clone, Copy)]
struct Seen {
    /// Whether only sequences with a fault lead here, so that no more faults follow.
    needs_fault: bool,
    /// Whether its audit and cleanup show nothing. Otherwise each way here is a case to compare.
    is_clean: bool,
}

/// The last call of a sequence.
#[derive(Clone)]
struct Node {
    parent: Option<usize>,
    faults: Vec<PlannedFault>,
    /// Its position in the table's calls.
    call: usize,
    /// Whether it or an earlier call has a fault.
    is_faulted: bool,
}

/// A sequence that has run.
struct Tried {
    node: Node,
    /// Where it led, unless that is known or the search cannot go on from there.
    reached: Option<Reached>,
    /// Its last call's way through the driver, and the faults that could be added to that.
    further: Option<(u64, Vec<PlannedFault>)>,
}

struct Reached {
    /// There is none if the driver's memory cannot be read.
    state: Option<u128>,
    tables: u128,
    is_clean: bool,
}

/// With a deadline the search is extra work: it may end anywhere, and only adds to what is known.
pub fn run(explorer: &mut Explorer<'_, '_>, asked: Depth, deadline: Option<Instant>) {
    let mut searches: Vec<_> = tables::all(explorer.target).into_iter().map(Search::new).collect();
    let limit = match asked {
        Depth::Calls(calls) => calls,
        Depth::All => u32::MAX,
    };
    let is_late = || deadline.is_some_and(|deadline| Instant::now() > deadline);
    'deepen: for depth in 1..=limit {
        for number in 0..searches.len() {
            let states: u64 = searches.iter().map(|search| search.searched.states).sum();
            let search = &mut searches[number];
            let own_limit = limit.saturating_sub(search.table.fewer_calls).max(1);
            // Without a limit, a table whose budget has run out could only be closed in name.
            let is_hopeless = asked == Depth::All && search.searched.has_dropped_a_state;
            if depth > own_limit || is_hopeless && depth > Depth::DEFAULT_CALLS {
                search.frontier.clear();
                continue;
            }
            let last_faulted =
                own_limit.saturating_sub(CALLS_AFTER_FAULT).max(own_limit.min(CALLS_AFTER_FAULT));
            let with_faults = explorer.settings.faults && depth <= last_faulted;
            let (frontier, others) =
                (std::mem::take(&mut search.frontier), states - search.searched.states);
            let is_exact = !search.searched.has_dropped_a_state;
            for batch in frontier.chunks(BATCH) {
                let done = 0.6 * f64::from(depth - 1) / f64::from(limit.min(depth + 4));
                explorer.report_progress("every sequence", done);
                let ended_early = explorer.explored.counts.ended_early;
                search.extend(explorer, batch, with_faults);
                search.searched.has_errors |= explorer.explored.counts.ended_early > ended_early;
                if others + search.searched.states > MAX_STATES
                    || explorer.is_cut_short()
                    || is_late()
                {
                    break 'deepen;
                }
            }
            if !frontier.is_empty() {
                search.end_level(depth, is_exact, with_faults);
            }
        }
        explorer.explored.depth = explorer.explored.depth.max(depth);
        if searches.iter().all(|search| search.frontier.is_empty()) {
            break;
        }
    }
    for (number, Search { searched, table, .. }) in searches.into_iter().enumerate() {
        let owed = limit.saturating_sub(table.fewer_calls).max(limit.min(1));
        if deadline.is_none() && !searched.reaches(owed, asked) {
            explorer.meet(Obstacle::TooManyStates(format!(
                "{} on {}",
                searched.table, searched.machine
            )));
        }
        match explorer.explored.tables.get_mut(number) {
            Some(known) if searched.is_deeper_than(known) => *known = searched,
            Some(_) => {}
            None => explorer.explored.tables.push(searched),
        }
    }
}

impl Searched {
    fn reaches(&self, calls: u32, asked: Depth) -> bool {
        match asked {
            Depth::All => self.has_no_state_left && !self.has_dropped_a_state,
            Depth::Calls(_) => self.has_no_state_left || self.depth_by_table >= calls,
        }
    }

    fn is_deeper_than(&self, other: &Self) -> bool {
        self.depth_by_table > other.depth_by_table && self.depth >= other.depth
    }
}

impl Search {
    fn new(table: TinyTable) -> Self {
        let (nodes, seen, seen_tables, paths) = Default::default();
        let machine = table.machine_in_words();
        let searched = Searched { machine, table: table.name, ..Searched::default() };
        let (table, frontier) = (Arc::new(table), vec![None]);
        Self { table, nodes, frontier, seen, seen_tables, paths, searched }
    }

    /// `is_exact` says that no state had been dropped when the level began.
    fn end_level(&mut self, depth: u32, is_exact: bool, had_faults: bool) {
        let searched = &mut self.searched;
        searched.depth += u32::from(is_exact);
        searched.fault_depth += u32::from(had_faults);
        searched.depth_by_table = depth;
        searched.has_no_state_left = self.frontier.is_empty();
    }

    /// The sequence that leads to a node.
    fn case(&self, node: Option<usize>) -> HostScenario {
        let mut path: Vec<_> = std::iter::successors(node, |&at| self.nodes[at].parent).collect();
        let mut case = self.table.start.clone();
        while let Some(at) = path.pop() {
            add_call(&mut case, &self.table, &self.nodes[at]);
        }
        case
    }

    /// Tries each call after each of the nodes and, if `with_faults`, each fault in that call.
    fn extend(
        &mut self,
        explorer: &mut Explorer<'_, '_>,
        nodes: &[Option<usize>],
        with_faults: bool,
    ) {
        let is_faulted = |node: Option<usize>| node.is_some_and(|at| self.nodes[at].is_faulted);
        let job = |nodes: &[_]| -> Vec<_> {
            nodes.iter().map(|&node| (self.case(node), node, is_faulted(node))).collect()
        };
        let jobs = nodes.chunks(STATES_PER_JOB.min(nodes.len().div_ceil(8))).map(job).collect();
        let (table, seen) = (Arc::clone(&self.table), Arc::clone(&self.seen));
        let results = explorer.run(jobs, move |collector, parents| {
            let mut trying = Trying::new(collector, &table, &seen);
            for &(ref case, parent, is_faulted) in parents {
                let mut case = case.clone();
                for call in 0..table.calls.len() {
                    let calm = Node { parent, faults: Vec::new(), call, is_faulted };
                    let steps = trying.node(&mut case, calm.clone(), with_faults && !is_faulted);
                    for fault in single_faults(&steps) {
                        trying.node(&mut case, calm.and(fault), true);
                    }
                }
            }
            trying.tried
        });
        let mut further_jobs = Vec::new();
        for Tried { node, reached, further } in results.into_iter().flatten() {
            if let Some((_, faults)) = further.filter(|(path, _)| self.paths.insert(*path)) {
                further_jobs.push((self.case(node.parent), node.clone(), faults));
            }
            self.add(explorer, node, reached);
        }
        let (table, seen) = (Arc::clone(&self.table), Arc::clone(&self.seen));
        let results = explorer.run(further_jobs, move |collector, (case, node, faults)| {
            let (mut trying, mut case) = (Trying::new(collector, &table, &seen), case.clone());
            faults.iter().for_each(|&fault| drop(trying.node(&mut case, node.and(fault), false)));
            trying.tried
        });
        for Tried { node, reached, .. } in results.into_iter().flatten() {
            self.add(explorer, node, reached);
        }
    }

    fn add(&mut self, explorer: &mut Explorer<'_, '_>, node: Node, reached: Option<Reached>) {
        let Some(Reached { state, tables, is_clean }) = reached else { return };
        let mut seen = self.seen.write().expect("no job panics");
        if state.and_then(|state| seen.get(&state)).is_some_and(|it| it.covers(node.is_faulted)) {
            return;
        }
        explorer.explored.has_unread_memory |= state.is_none();
        let has_new_table = !self.seen_tables.contains(&(tables, false))
            && self.seen_tables.insert((tables, node.is_faulted));
        let budget = SPARE_STATES.0 + (SPARE_STATES.1 + 1) * self.seen_tables.len() as u64;
        if !has_new_table && self.searched.states >= budget {
            self.searched.has_dropped_a_state = true;
            return;
        }
        seen.extend(state.map(|state| (state, Seen { needs_fault: node.is_faulted, is_clean })));
        self.searched.states += 1;
        self.frontier.push(Some(self.nodes.len()));
        self.nodes.push(node);
    }
}

impl Seen {
    /// Whether nothing new can follow a sequence that ends here.
    fn covers(self, is_faulted: bool) -> bool {
        is_faulted || !self.needs_fault
    }
}

impl Node {
    fn and(&self, fault: PlannedFault) -> Self {
        Self { faults: [&self.faults[..], &[fault]].concat(), is_faulted: true, ..*self }
    }
}

fn add_call(case: &mut HostScenario, table: &TinyTable, node: &Node) {
    let (card, call) = table.calls[node.call];
    let card = case.machine.has_second_card.then_some(Statement::Card([card; 2]));
    let statements =
        card.into_iter().chain(node.faults.iter().map(|&fault| Statement::Fail(fault)));
    case.statements.extend(statements.chain([Statement::Call(call)]).map(|it| (0, it)));
}

/// One job's part of a search.
struct Trying<'a, 'p, 'd> {
    collector: &'a mut Collector<'p, 'd>,
    table: &'a TinyTable,
    seen: std::sync::RwLockReadGuard<'a, FxHashMap<u128, Seen>>,
    /// What this job has reached, which the others learn only after the batch.
    seen_here: FxHashMap<u128, Seen>,
    tried: Vec<Tried>,
}

impl<'a, 'p, 'd> Trying<'a, 'p, 'd> {
    fn new(
        collector: &'a mut Collector<'p, 'd>,
        table: &'a TinyTable,
        seen: &'a RwLock<FxHashMap<u128, Seen>>,
    ) -> Self {
        let seen = seen.read().expect("no job panics");
        Self { collector, table, seen, seen_here: FxHashMap::default(), tried: Vec::new() }
    }

    /// Runs the node's call after `case`. If it `sweeps`, this gives the steps of that call.
    fn node(&mut self, case: &mut HostScenario, node: Node, sweeps: bool) -> Vec<Step> {
        let before = case.statements.len();
        add_call(case, self.table, &node);
        let position = case.statements.len();
        case.statements.push((0, Statement::Audit));
        let is_known = |state: &State| {
            let is_done = |seen: &Seen| seen.is_clean && seen.covers(node.is_faulted);
            let maps = [&*self.seen, &self.seen_here];
            exact(state).is_some_and(|it| maps.iter().any(|map| map.get(&it).is_some_and(is_done)))
        };
        let state_request = Some(StateRequest { position, is_known: &is_known });
        let mode = Mode { focus: sweeps.then_some(position), state_request, ..Mode::default() };
        let execution = self.collector.try_case(case, mode);
        case.statements.truncate(before);
        let Some(execution) = execution else { return Vec::new() };
        self.collector.found.explored.sequences += 1;
        self.collector.found.explored.faults += u64::from(!node.faults.is_empty());

        let reached = execution.state.zip(execution.cards_at_end).map(|(state, audited)| Reached {
            state: exact(&state),
            tables: digest_of(&(state.cards, audited)),
            is_clean: execution.violations.iter().all(|violation| violation.position <= position),
        });
        if let Some(Reached { state: Some(state), is_clean, .. }) = reached {
            self.seen_here.insert(state, Seen { needs_fault: node.is_faulted, is_clean });
        }
        // A fault adds nothing to a call that is wrong without it.
        let is_right =
            !node.faults.is_empty() || execution.errors().all(|it| it.position != position);
        let mut steps = if sweeps && is_right { execution.steps } else { Vec::new() };
        steps.retain(|step| step.position == position);
        let further = Some(further_faults(&steps)).filter(|faults| !faults.is_empty());
        let further = further.map(|faults| (path_of(&steps), faults));
        if reached.is_some() || further.is_some() {
            self.tried.push(Tried { node, reached, further });
        }
        steps
    }
}

/// The whole state as one digest, if the driver's part of it is known.
fn exact(state: &State) -> Option<u128> {
    state.driver.map(|driver| driver ^ state.cards)
}
