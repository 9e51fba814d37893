//! The manual's examples do what it says.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use mgm_emu::{Mthca, Rule, Scenario};

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path());
    docs.chain(["README.md".into()]).collect()
}

/// `TRYCMD=overwrite` rewrites the output that the pages show.
#[test]
fn console_blocks_print_what_they_show() {
    let cases = trycmd::TestCases::new();
    for page in pages() {
        cases.case(page);
    }
}

#[test]
fn scenario_blocks_meet_their_expectations() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for rest in text.split("```mgm\n").skip(1) {
            let block = rest.split("```").next().unwrap();
            let scenario: Scenario =
                block.parse().unwrap_or_else(|error| panic!("{error}\n{block}"));
            let findings = scenario.run(Mthca::default());
            assert!(findings.iter().all(|it| it.rule() != "expect-failed"), "{block}{findings:?}");
        }
    }
}

/// The rules page shows that command's output.
#[test]
fn mgm_rules_lists_every_rule() {
    let listing = Command::new(env!("CARGO_BIN_EXE_mgm")).arg("rules").output().unwrap().stdout;
    let listing = String::from_utf8(listing).unwrap();
    for rule in Rule::all() {
        assert!(listing.contains(rule.summary()), "{}", rule.id());
        assert_eq!(Rule::all().filter(|other| other.id() == rule.id()).count(), 1);
    }
}

fn anchors(page: &str) -> impl Iterator<Item = String> {
    let headings = page.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    let is_dropped = |it: char| !it.is_alphanumeric() && !"-_ ".contains(it);
    headings.map(move |(_, words)| words.to_lowercase().replace(is_dropped, "").replace(' ', "-"))
}

#[test]
fn links_lead_to_files_and_headings() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for rest in text.split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor =
                || anchors(&fs::read_to_string(&target).unwrap()).any(|it| it == anchor);
            let leads = target.exists() && (anchor.is_empty() || has_anchor());
            assert!(leads, "{} links to {link}", page.display());
        }
    }
}
