//! Faults in the driver's init. It may fail, if it frees what it took; if it does not, it must work.

use super::script::{Script, qps};
use super::sweep::sweep;
use crate::check::session::Session;

pub fn run(session: &mut Session<'_, '_>) {
    let target = session.target;
    let cases = target.models().iter().map(|&model| {
        let mut script = Script::on(model, target.table(4));
        let (groups, members) = (script.new_groups(2, 1), qps(2));
        script.attach(&members, &groups).detach(&members, &groups);
        script.audited()
    });
    session.run(cases.collect(), |probe, case| sweep(probe, case, 0));
}
