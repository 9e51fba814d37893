//! `--sarif`.

use std::fs;

use serde_json::{Value, json};

use crate::Edited;
use crate::common::{command, run};
use crate::portable::{example, on_collision};

/// The one run in the log of a check that is started in the driver's folder.
fn sarif_of(driver: &Edited, name: &str, flags: &[&str], status: i32) -> Value {
    fs::copy(&driver.path, driver.beside("copy")).unwrap();
    fs::rename(driver.beside("copy"), driver.beside(name)).unwrap();
    let mut check = command(&["check", name, "--depth", "2", "--sarif", "out.sarif"]);
    run(check.args(flags).current_dir(&driver.folder)).exits(status);
    let log: Value =
        serde_json::from_slice(&fs::read(driver.beside("out.sarif")).unwrap()).unwrap();
    assert_eq!(log["version"], "2.1.0");
    log["runs"][0].clone()
}

#[test]
fn a_finding_stands_at_its_line_with_its_reproducer() {
    let driver = on_collision("*(volatile int *)8 = 0");
    let run = sarif_of(&driver, "my driver#1.c", &[], 1);
    let rule = &run["tool"]["driver"]["rules"][0];
    assert_eq!(rule["id"], "driver-crash");
    let reason = mgm_emu::Rule::find("driver-crash").unwrap().explanation();
    for field in ["fullDescription", "help"] {
        assert!(rule[field]["text"].as_str().unwrap().contains(reason), "{rule}");
    }
    let result = &run["results"][0];
    assert_eq!((&result["ruleId"], &result["level"]), (&json!("driver-crash"), &json!("error")));
    assert!(result["properties"]["scenario"].as_str().unwrap().contains("attach "));
    let place = json!({
        "artifactLocation": { "uri": "my%20driver%231.c" },
        "region": { "startLine": driver.line_of("volatile int") },
    });
    assert_eq!(result["locations"], json!([{ "physicalLocation": place }]));
}

#[test]
fn a_pass_has_no_results_and_an_old_finding_is_marked_unchanged() {
    assert_eq!(sarif_of(&example(&[]), "a.c", &[], 0)["results"], json!([]));
    let driver = on_collision("*(volatile int *)8 = 0");
    let run = sarif_of(&driver, "a.c", &["--baseline", &driver.path], 0);
    assert_eq!(run["results"][0]["baselineState"], "unchanged");
}
