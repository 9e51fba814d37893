//! A patch to mthca in two forms. Where they differ, its code has `{{wrong => right}}`.

use regex::Regex;

use crate::common::mgm;
use crate::defects::{Edit, each, edited, nth};
use crate::{Patched, finding, run, stock};

/// Code for each place in `mthca_mcg.c`. `LOCK` and `UNLOCK` stand for the table's mutex.
#[derive(Clone, Copy, Default)]
pub struct Twins {
    pub file: &'static str,
    pub init: &'static str,
    /// In an attach, before it takes the mutex and while it holds it.
    pub unlocked: &'static str,
    pub locked: &'static str,
    pub cleanup: &'static str,
    /// Any other changes.
    pub edits: &'static [Edit],
}

impl Twins {
    pub fn in_attach(unlocked: &'static str) -> Self {
        Self { unlocked, ..Self::default() }
    }

    /// The wrong form, and the right one.
    pub fn drivers(self) -> [Patched; 2] {
        let places = [
            nth(0, "static int find_mgm(", "AT_FILE\nstatic int find_mgm("),
            each("\treturn 0;\n}", "\tAT_INIT\n\treturn 0;\n}"),
            nth(1, "\tmailbox = mthca_alloc_", "\t{ AT_UNLOCKED }\n\tmailbox = mthca_alloc_"),
            nth(0, "\terr = find_mgm(", "\t{ AT_LOCKED }\n\terr = find_mgm("),
            each("\tmthca_alloc_cleanup(", "\tAT_CLEANUP\n\tmthca_alloc_cleanup("),
        ];
        let macros = "#define LOCK(dev) mutex_lock(&(dev)->mcg_table.mutex)\n\
                      #define UNLOCK(dev) mutex_unlock(&(dev)->mcg_table.mutex)\n";
        let source = edited(&edited(&stock("mthca_mcg.c"), &places), self.edits)
            .replace("AT_FILE", &[macros, self.file].concat())
            .replace("AT_INIT", self.init)
            .replace("AT_UNLOCKED", self.unlocked)
            .replace("AT_LOCKED", self.locked)
            .replace("AT_CLEANUP", self.cleanup);
        let choice = Regex::new(r"(?s)\{\{(.*?)=>(.*?)\}\}").unwrap();
        ["$1", "$2"].map(|form| Patched::alone(&choice.replace_all(&source, form)))
    }

    /// One scenario shows the rule in the wrong form, and nothing in the right one.
    #[track_caller]
    pub fn differ_in(self, scenario: &str, rule: &str) {
        let [wrong, right] = self.drivers().map(|driver| run(scenario, driver.path()));
        let code = [self.unlocked, self.locked, self.cleanup];
        assert!(wrong.rules().contains(&rule.to_owned()), "{code:?}: {}", wrong.stdout);
        assert_eq!(right.exits(0).rules(), [""; 0], "{code:?}");
    }

    /// A check finds the rule in the wrong form, with a reproducer, and passes the right one.
    #[track_caller]
    pub fn are_told_apart(self, rule: &str) -> String {
        let [wrong, right] = self.drivers();
        // Every schedule is still tried, and a deeper search would only take longer.
        mgm(&["check", right.path(), "--depth", "3"]).exits(0).says("no findings");
        let report = mgm(&["check", wrong.path(), "--json"]).exits(1).json();
        let found = finding(&report, rule);
        let scenario = found["scenario"].as_str().unwrap();
        assert!(run(scenario, wrong.path()).exits(1).rules().contains(&rule.into()), "{scenario}");
        found["message"].as_str().unwrap().to_owned()
    }
}
