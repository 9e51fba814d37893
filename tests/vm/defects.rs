//! The defects of stock Linux, each beside a twin that is clean, and the hunt that finds the first.

use std::process::Command;

use crate::boot::Boot;
use crate::common::{Ran, run};

/// Boots a reproducer, and gives that boot unless Debian has mended the defect. With `twin` in the
/// place of `TWIN`, the job must pass, and leave the judge nothing to say.
fn shown(card: &[&str], job: &str, serve: &[&str]) -> Option<Boot> {
    let boot = |twin| {
        let job = format!("{} >results", job.replace("TWIN", twin));
        Boot::run("6.12", &[card, &["--run", &job]].concat(), serve)
    };
    assert_eq!(boot("twin").exits(0).rules(), [""; 0]);
    let boot = boot("");
    if boot.ran.status == 0 {
        eprintln!("`{job}` shows nothing: Debian's kernel has mended this defect");
        return None;
    }
    Some(boot.exits(1))
}

#[test]
#[ignore = "boots guests; .ci/steps/vm.sh runs it"]
fn allmulticast_leaks_a_qp_at_each_restart_until_it_fails() {
    let card = ["--device", "connectx", "--ports", "eth,eth"];
    let job = "reload log_num_mgm_entry_size=7; allmulticast-leak TWIN 30";
    let Some(boot) = shown(&card, job, &["--quiet"]) else { return };
    assert_eq!(boot.rules(), ["destroyed-member"]);
    assert!(boot.file("results").contains("allmulticast fails after 2"));
    assert_eq!(boot.report()["default_entries"][0]["members"].as_array().unwrap().len(), 24);
}

#[test]
#[ignore = "boots guests; .ci/steps/vm.sh runs it"]
fn two_lids_leave_a_qp_that_cannot_be_destroyed_on_either_card() {
    for device in ["infinihost", "connectx"] {
        let Some(boot) = shown(&["--device", device], "two-lids TWIN", &[]) else { return };
        assert_eq!(boot.results("results", ""), ["ok", "ok", "ok", "EINVAL", "EBUSY"]);
        assert!(boot.file("results").contains("uverbs_destroy_ufile_hw"));
    }
}

#[test]
#[ignore = "boots guests; .ci/steps/vm.sh runs it"]
fn the_moved_entry_destroys_an_infiniband_group() {
    let card = ["--device", "connectx", "--ports", "eth,ib"];
    let serve = ["--quiet", "--pins", "examples/moved-entry.pins"];
    let Some(boot) = shown(&card, "moved-entry TWIN", &serve) else { return };
    assert!(boot.rules().contains(&"protocol-changed".to_owned()), "{:?}", boot.rules());
    assert_eq!(boot.results("results", "send"), ["a", "none"]);
}

pub fn hunt(options: &[&str]) -> Ran {
    let mut script = Command::new("scripts/hunt.sh");
    run(script.env("MGM", env!("CARGO_BIN_EXE_mgm")).args(["--timeout", "1800"]).args(options))
}

#[test]
#[ignore = "boots guests; .ci/steps/vm.sh runs it"]
fn the_hunt_finds_the_leak_and_its_script_repeats_it() {
    let out = tempfile::tempdir().unwrap();
    let ran = hunt(&["--first", "--rounds", "4", "--out", out.path().to_str().unwrap()]);
    let card = ["--device", "connectx", "--ports", "eth,eth", "--cpus", "2"];
    let boot = |job: &[&str]| Boot::run("6.12", &[&card, job].concat(), &[]);
    if ran.status == 0 {
        boot(&["--run", "allmulticast-leak 2"]).exits(0);
        return eprintln!("the hunt finds nothing: Debian's kernel has mended the leak");
    }
    let ran = ran.exits(1).says("destroyed-member").says("allmulticast on");
    assert!(ran.stdout.matches("usleep").count() <= 4, "{}", ran.stdout);
    let script = out.path().join("finding-1.sh");
    let again = boot(&["--add", script.to_str().unwrap(), "--run", "finding-1.sh"]).exits(1);
    assert_eq!(again.rules(), ["destroyed-member"]);
}
