//! A check passes only when all the work that it owes is done.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;

use crate::common::{Ran, command, mgm, run};
use crate::portable::{example, on_collision};

const WRONG_LINK: (&str, &str) = ("index << 6", "index << 5");
const INIT_FAILS: (&str, &str) = ("rotation = 0;", "return -EIO;");

#[track_caller]
fn is_incomplete(ran: Ran, reason: &str) {
    let report = ran.exits(2).json();
    assert_eq!(report["complete"], false);
    assert!(report["missing"].to_string().contains(reason), "{report}");
}

#[test]
fn a_baseline_that_hangs_leaves_the_check_incomplete() {
    let (driver, hanging) = (example(&[]), on_collision("for (;;)"));
    is_incomplete(driver.check(&["--json", "--baseline", &hanging.path]), "baseline was stopped");
    let text = driver.check(&["--baseline", &hanging.path]).exits(2).says("\nincomplete: ");
    assert!(!text.stdout.contains("passed"), "{}", text.stdout);
    let report = driver.check(&["--json", "--baseline", &driver.path]).exits(0).json();
    assert_eq!((&report["complete"], report["missing"].to_string()), (&true.into(), "[]".into()));
}

#[test]
fn a_hang_that_is_old_or_allowed_is_no_pass() {
    let hanging = on_collision("for (;;)");
    for flags in [["--allow", "driver-hang"], ["--baseline", &hanging.path]] {
        is_incomplete(hanging.check(&[&flags[..], &["--json"]].concat()), "random runs");
    }
    assert_eq!(hanging.check(&["--json"]).exits(1).json()["complete"], false);
}

#[test]
fn a_baseline_that_never_starts_excuses_nothing() {
    let (broken, wrong) = (example(&[INIT_FAILS]), example(&[WRONG_LINK]));
    let against_it = ["--json", "--baseline", &broken.path];
    assert_eq!(wrong.check(&against_it).exits(1).json()["findings"][0]["standing"], "new");
    is_incomplete(example(&[]).check(&against_it), "baseline's init fails");
    is_incomplete(broken.check(&against_it), "driver's init fails");
    is_incomplete(broken.check(&["--json", "--allow", "init-failed"]), "driver's init fails");
}

#[test]
fn an_old_crash_in_every_case_is_no_pass() {
    let crashing = example(&[("(void)lid;", "*(volatile int *)8 = lid;")]);
    is_incomplete(
        crashing.check(&["--json", "--baseline", &crashing.path]),
        "cuts short every case",
    );
    let seldom = on_collision("*(volatile int *)8 = 0");
    seldom.check(&["--baseline", &seldom.path]).exits(0).says("which an error ended");
}

#[test]
fn time_only_adds_to_the_work() {
    let explored = |flags: &[&str]| {
        mgm(&[&["check", "hardened", "--faults", "--json"], flags].concat()).exits(0).json()["explored"].clone()
    };
    let (usual, timed) = (explored(&[]), explored(&["--time", "1"]));
    for count in ["depth", "sequences", "states", "faults", "directed", "random"] {
        assert!(timed[count].as_u64() >= usual[count].as_u64(), "{count}: {timed} {usual}");
    }
}

#[test]
fn the_text_and_the_json_give_the_same_bounds_and_omissions() {
    let driver = example(&[]);
    let (text, report) =
        (driver.check(&["--faults"]), driver.check(&["--faults", "--json"]).json());
    let lists = [&report["not_run"], &report["explored"]["bounds"]];
    for line in lists.into_iter().flat_map(|list| list.as_array().unwrap()) {
        assert!(text.stdout.contains(line.as_str().unwrap()), "{line} in {}", text.stdout);
    }
    assert!(lists.iter().all(|list| !list.as_array().unwrap().is_empty()));
    let mut tables = report["explored"]["tables"].as_array().unwrap().iter();
    let arbel = tables.find(|table| table["machine"] == "Arbel").unwrap();
    assert_eq!((&arbel["depth"], &arbel["fault_depth"]), (&3.into(), &2.into()));
    text.says("Arbel: 3 calls (faults in the first 2)");
}

const LONG_CHECK: [&str; 6] = ["check", "examples/driver.c", "--faults", "--json", "--depth", "4"];

/// The children of a process that run the same program, and have turned their output into its null
/// standard error. A child that is about to become the compiler has not.
fn workers_of(parent: &Child) -> Vec<String> {
    let read = |path: String| fs::read_to_string(path).unwrap_or_default();
    let children = read(format!("/proc/{0}/task/{0}/children", parent.id()));
    let is_worker = |child: &&str| {
        let is_silent =
            fs::read_link(format!("/proc/{child}/fd/1")).is_ok_and(|it| it.ends_with("null"));
        read(format!("/proc/{child}/comm")) == "mgm\n" && is_silent
    };
    children.split_whitespace().filter(is_worker).map(str::to_owned).collect()
}

fn signal(workers: &[String], name: &str) {
    // A worker may have ended meanwhile, which is one of the points to try.
    let mut kill = Command::new("sh");
    kill.args(["-c", &format!("kill -{name} {}", workers.join(" "))]).stderr(Stdio::null());
    kill.status().unwrap();
}

/// Passes only with exactly the work of an undisturbed check, and never blames the driver.
#[track_caller]
fn assert_earned(status: i32, stdout: &str, whole: &Value) {
    let report: Value = serde_json::from_str(stdout).unwrap();
    match status {
        0 => assert_eq!(
            (&report["complete"], &report["explored"]),
            (&true.into(), &whole["explored"])
        ),
        2 => assert_eq!(report["complete"], false),
        _ => panic!("exit {status}: {report}"),
    }
}

#[test]
fn no_disturbed_check_passes_without_its_full_work() {
    let start = Instant::now();
    let whole = mgm(&LONG_CHECK).exits(0).json();
    let (duration, mut rng) = (start.elapsed(), fastrand::Rng::with_seed(18));
    // Each is a signal, whether the worker is then let go on, and how many times.
    let mut statuses = Vec::new();
    for (name, goes_on, times) in [
        ("KILL", false, 1),
        ("TERM", false, 2),
        ("STOP", false, 1),
        ("STOP", true, 40),
        ("KILL", false, 99),
    ] {
        let mut check =
            command(&LONG_CHECK).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut left = times;
        while left > 0 && check.try_wait().unwrap().is_none() {
            let workers = workers_of(&check);
            let delay = duration.mul_f64(rng.f64() / f64::from(2 * times));
            thread::sleep(if workers.is_empty() { Duration::from_millis(1) } else { delay });
            left -= i32::from(!workers.is_empty());
            signal(&workers, name);
            if goes_on {
                thread::sleep(4 * delay);
                signal(&workers, "CONT");
            }
        }
        let output = check.wait_with_output().unwrap();
        statuses.push(output.status.code().unwrap());
        assert_earned(
            output.status.code().unwrap(),
            &String::from_utf8_lossy(&output.stdout),
            &whole,
        );
    }
    assert_eq!(statuses, [0, 0, 0, 0, 2]);
}

#[test]
fn a_check_that_runs_out_of_processor_time_is_incomplete() {
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -t 1; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_mgm")]);
    limited.args(["check", "examples/driver.c", "--faults", "--depth", "12", "--json"]);
    is_incomplete(run(limited.args(["--baseline", "examples/driver.c"])), "no worker process");
}
