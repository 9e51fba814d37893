//! The search of Linux's own drivers, by their whole state.

use std::process::Command;

use crate::common::{mgm, run};
use crate::defects::{each, edited, nth};
use crate::mlx4::FOLDER;
use crate::{Patched, TREE, finding, stock};

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn stock_mthca_s_states_are_finite() {
    let report = mgm(&["check", TREE, "--depth", "all", "--json"]).exits(0).json();
    let tables = report["explored"]["tables"].as_array().unwrap();
    assert!(tables.len() > 12 && tables.iter().all(|table| table["closed"] == true), "{report}");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn states_do_not_depend_on_where_an_instance_lies() {
    for driver in [TREE, FOLDER] {
        let flags = ["check", driver, "--faults", "--depth", "3", "--json"];
        let mut alone = Command::new("taskset");
        alone.args(["-c", "0", env!("CARGO_BIN_EXE_mgm")]).args(flags);
        assert_eq!(run(&mut alone).json(), mgm(&flags).json());
    }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_detach_that_is_remembered_after_it_failed_is_found() {
    let remembering = |forgets_if: &str| {
        let wrapper = format!(
            "int mthca_multicast_detach(struct ib_qp *qp, union ib_gid *gid, u16 lid) {{
                int err = -EINVAL;
                guard(mutex)(&last_lock);
                if (qp != last_qp || memcmp(gid, &last_gid, 16)) err = plain_detach(qp, gid, lid);
                last_qp = {forgets_if} ? NULL : qp;
                last_gid = *gid;
                return err;
            }}
            int mthca_multicast_attach(struct ib_qp *qp, union ib_gid *gid, u16 lid) {{
                guard(mutex)(&last_lock);
                last_qp = NULL;
                return plain_attach(qp, gid, lid);
            }}"
        );
        let edits = [
            each("int mthca_multicast_", "static int plain_"),
            nth(
                0,
                "static int find_mgm(",
                "static DEFINE_MUTEX(last_lock); static struct ib_qp *last_qp; static union ib_gid last_gid;\nstatic int find_mgm(",
            ),
        ];
        Patched::alone(&(edited(&stock("mthca_mcg.c"), &edits) + &wrapper))
    };
    let check = |driver: &Patched| {
        mgm(&["check", driver.path(), "--faults", "--baseline", TREE, "--depth", "4", "--json"])
    };
    let report = check(&remembering("err && err != -ENOMEM")).exits(1).json();
    assert!(
        finding(&report, "detach-refused")["scenario"].as_str().unwrap().contains("fail alloc")
    );
    check(&remembering("err")).exits(0);
}
