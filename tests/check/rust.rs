//! The checker as a library, on Rust drivers.

use mgm_emu::{Check, Hardened, Mthca};

#[test]
fn the_reference_driver_passes_until_faults_are_on() {
    let check = Check::default().with_depth(5);
    assert_eq!(check.run(Mthca::default()).counterexamples().len(), 0);

    let report = check.with_faults().run(Mthca::default());
    assert!(!report.passed());
    for rule in ["empty-group", "leaked-index", "chain-cycle", "failed-attach-took-effect"] {
        let found = report.counterexamples().iter().find(|it| it.finding().rule() == rule);
        let findings = found.expect(rule).scenario().run(Mthca::default());
        assert!(findings.iter().any(|finding| finding.rule() == rule), "{report}");
    }
}

/// `tests/linux` has the same at full depth, in a release build.
#[test]
fn the_hardened_driver_passes_with_faults() {
    let report = Check::default().with_depth(4).with_faults().run(Hardened::default());
    assert_eq!(report.counterexamples().len(), 0, "{report}");
}
