//! Two calls at once on a loaded driver.

use super::loaded::{CDriver, answers, make_call};
use super::scheduler;
use super::stacks::Stacks;
use super::sync::{Access, Site};
use crate::driver::{Bus, CallerId, Interleaving, Pair};
use crate::report::rules::conduct;
use crate::report::{Finding, Severity};

impl CDriver {
    pub(super) fn run_together(&mut self, bus: &mut Bus, pair: &Pair) -> Interleaving {
        let (context, entry_points) = (self.context.get_mut(), self.entry_points);
        context
            .stacks
            .get_or_insert_with(|| Stacks::new().expect("there is memory for two stacks"));
        context.sync.begin_pair(&pair.switches);
        let request = |bus: &Bus| (pair.calls.map(|it| answers(bus, it)), &pair.switches);
        // A crash is in the findings, and in the interleaving as a call with no result.
        let _ = self.enter(bus, request, |public| {
            // SAFETY: `enter` passes the driver's own bus, and its context has stacks and a link.
            unsafe {
                let call = |caller: CallerId| make_call(&entry_points, public, pair.calls[caller]);
                scheduler::run_both(public, &call);
            }
            0
        });
        let sync = &mut self.context.get_mut().sync;
        let interleaving = sync.end_pair(bus.caller.journal.records().len());
        if let Some(race) = sync.race.take() {
            self.report_race(race, bus);
        }
        interleaving
    }

    #[cold]
    fn report_race(&mut self, [earlier, later]: [Access<Site>; 2], bus: &mut Bus) {
        let context = self.context.get_mut();
        let [(did, first), (does, second)] = [earlier, later].map(|access| {
            let origin = match access.place {
                Site::Line(origin) => origin,
                Site::Code(address) => context.code.origin(address).unwrap_or_default(),
            };
            (if access.writes { "writes" } else { "reads" }, origin)
        });
        let message = format!(
            "one call {did} memory at {first}, the other {does} it at {second}, and no lock orders the two"
        );
        let finding = Finding::new(&conduct::DATA_RACE, message).at(second);
        // Cards often share a mere counter. Where sharing does harm, a schedule shows an error too.
        let [one, other] = bus.cards.called;
        bus.findings.push(match one == other {
            true => finding,
            false => finding.with_severity(Severity::Warning),
        });
    }
}
