//! Faults in the driver's init. It may fail, if it frees what it took; if it does not, it must work.

use super::script::{Script, qps};
use super::sweep::sweep;
use crate::check::explorer::Explorer;

pub fn run(explorer: &mut Explorer<'_, '_>) {
    let target = explorer.target;
    let cases = target.models().iter().map(|&model| {
        let mut script = Script::on(model, target.table(4));
        let (groups, members) = (script.new_groups(2, 1), qps(2));
        script.attach(&members, &groups).detach(&members, &groups);
        script.audited()
    });
    explorer.run(cases.collect(), |collector, case| sweep(collector, case, 0));
}
