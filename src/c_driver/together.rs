//! Two calls at once on a loaded driver.

use super::loaded::{CDriver, answers, make_call};
use super::switching;
use crate::driver::{Bus, CallerId, Interleaving, Pair};

impl CDriver {
    pub(super) fn run_together(&mut self, bus: &mut Bus, pair: &Pair) -> Interleaving {
        let (context, entry_points) = (self.context.get_mut(), self.entry_points);
        context.sync.begin_pair(&pair.switches);
        let request = |bus: &Bus| (pair.calls.map(|it| answers(bus, it)), &pair.switches);
        // A crash is in the findings, and in the interleaving as a call with no result.
        let _ = self.enter(bus, request, |public| {
            // SAFETY: `enter` passes the driver's own bus, and its context has a link.
            unsafe {
                let call = |caller: CallerId| make_call(&entry_points, public, pair.calls[caller]);
                switching::run_both(public, &call);
            }
            0
        });
        let context = self.context.get_mut();
        let interleaving = context.sync.end_pair(bus);
        context.report_race(bus);
        interleaving
    }
}
