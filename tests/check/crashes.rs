//! A driver that crashes, spins, exits or eats memory: each is a finding, at its line if it has one.

use serde_json::Value;

use crate::Edited;
use crate::common::mgm;
use crate::portable::{example, on_collision};

const MARK: &str = "/* here */";

/// The first finding of a scenario that runs the deed.
fn finding_of(driver: &str) -> Value {
    let run = ["run", "examples/collision-chain.mgm", "--json", "--driver", driver];
    mgm(&run).exits(1).json()["findings"][0].clone()
}

#[track_caller]
fn assert_at_mark(driver: &Edited, rule: &str) {
    let (finding, line) = (finding_of(&driver.path), driver.line_of(MARK));
    assert_eq!(finding["rule"], rule, "{finding}");
    assert_eq!(finding["location"], serde_json::json!({ "file": driver.path, "line": line }));
    assert!(finding["message"].as_str().unwrap().ends_with(&format!("at driver.c:{line}")));
}

#[test]
fn a_crash_names_the_line_that_faulted() {
    for deed in [
        "*(volatile int *)8 = 0",
        "memcpy((void *)8, edit->entry, edit->bus->entry_size)",
        "edit->bus->read_mgm(edit->bus, 0, NULL, MGM_HERE)",
        "volatile char few[2]; few[qpn % 2 + 2] = 0",
        "((void (*volatile)(void))0)()",
        "_exit(3)",
    ] {
        assert_at_mark(&on_collision(&format!("\n{deed}; {MARK}\n")), "driver-crash");
    }
}

#[test]
fn a_spin_names_its_loop_and_not_a_helper_that_returns() {
    let deed = format!("\nwhile (members(edit) < 9999) {{ {MARK}\n}}\n");
    assert_at_mark(&on_collision(&deed), "driver-hang");
}

#[test]
fn a_crash_on_a_coroutine_s_stack_names_its_line_too() {
    let coroutine = format!(
        "#include <string.h>\n#include <ucontext.h>\n#include <mgm_driver.h>\n\
         static void fall(int length) {{ memset((void *)8, 0, length); }} {MARK}\n\
         static int elsewhere(const struct mgm_bus *b, uint32_t q, const uint8_t *g, uint16_t l) {{\n\
             ucontext_t here, there;\n\
             char stack[65536]; getcontext(&there);\n\
             there.uc_stack = (stack_t){{ .ss_sp = stack, .ss_size = sizeof stack }};\n\
             makecontext(&there, (void (*)(void))fall, 1, 99);\n\
             return swapcontext(&here, &there);\n\
         }}"
    );
    let entry = (".attach = attach,", ".attach = elsewhere,");
    assert_at_mark(&example(&[("#include <string.h>", &coroutine), entry]), "driver-crash");
}

/// The example with this C in front, and this in its cleanup.
fn with_cleanup(front: &str, deed: &str) -> Edited {
    let cleanup = "static void cleanup(const struct mgm_bus *bus)\n{";
    let headers = format!("#include <stdlib.h>\n#include <unistd.h>\n{front}\n#include <string.h>");
    example(&[("#include <string.h>", &headers), (cleanup, &format!("{cleanup} {deed};"))])
}

#[test]
fn an_exit_in_cleanup_is_a_finding_in_a_whole_report() {
    let driver = with_cleanup("", "exit(0)");
    for path in [driver.path.clone(), driver.prebuilt()] {
        let ran = mgm(&["check", &path, "--depth", "1", "--json"]).exits(1);
        assert_eq!(ran.says("ends the process, with status 0").rules(), ["driver-crash"]);
    }
}

#[test]
fn a_constructor_that_fails_is_a_finding() {
    for (deed, rule) in [("for (;;) pause()", "driver-hang"), ("abort()", "driver-crash")] {
        let front = format!("__attribute__((constructor)) static void first(void) {{ {deed}; }}");
        let ran = with_cleanup(&front, "").check(&["--json"]).exits(1);
        assert_eq!(ran.says("a constructor of the library").rules(), [rule]);
    }
}

#[test]
fn a_destructor_is_never_run() {
    let front = "__attribute__((destructor)) static void last(void) { for (;;) pause(); }";
    mgm(&["run", "examples/two-qps.mgm", "--driver", &with_cleanup(front, "").path]).exits(0);
}

#[test]
fn a_leak_of_megabytes_is_stopped_early_and_a_large_buffer_is_not() {
    let allocate = "edit->bus->alloc(edit->bus, 16 << 20, MGM_HERE)";
    let leaking = on_collision(&format!("\nfor (;;) {allocate}; {MARK}\n"));
    let finding = finding_of(&leaking.path);
    assert_eq!(finding["rule"], "memory-leak");
    assert_eq!(finding["location"]["line"], leaking.line_of(MARK));

    let freeing =
        format!("for (int i = 0; i < 8; i++) edit->bus->free(edit->bus, {allocate}, MGM_HERE)");
    mgm(&["run", "examples/collision-chain.mgm", "--driver", &on_collision(&freeing).path])
        .exits(0);
}

#[test]
fn for_a_debugger_the_driver_runs_in_our_process_and_may_take_its_time() {
    let deed =
        "extern long clock(void); while (clock() < 800000); printf(\"parent %d\\n\", getppid())";
    let driver = on_collision(deed);
    assert_eq!(finding_of(&driver.path)["rule"], "driver-hang");
    mgm(&["run", "examples/collision-chain.mgm", "--driver", &driver.path, "--debug"])
        .exits(0)
        .says(&format!("parent {}\n", std::process::id()));
}
