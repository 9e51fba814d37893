//! Links in `hooks.c`, and links `c_driver` so that a driver that it loads can call libFuzzer.

const COMPARISON_HOOKS: [&str; 9] = [
    "cmp1",
    "cmp2",
    "cmp4",
    "cmp8",
    "const_cmp1",
    "const_cmp2",
    "const_cmp4",
    "const_cmp8",
    "switch",
];

fn link_c_driver_with(argument: impl std::fmt::Display) {
    println!("cargo::rustc-link-arg-bin=c_driver={argument}");
}

fn main() {
    println!("cargo::rerun-if-changed=src/hooks.c");
    let mut hooks = cc::Build::new();
    for object in hooks.file("src/hooks.c").inherit_rustflags(false).compile_intermediates() {
        println!("cargo::rustc-link-arg-bins={}", object.display());
    }
    // `-rdynamic` would export these too, but it keeps dead code. That slows every input, since
    // libFuzzer scans the coverage counters of all code.
    for symbols in ["__asan_*", "__sancov_*", "__sanitizer_*"] {
        link_c_driver_with(format_args!("-Wl,--export-dynamic-symbol={symbols}"));
    }

    // libFuzzer records the operands of comparisons. Those of mgm's own code would take half of the
    // time, and push the driver's out of the record, so they go to an empty function. The driver is
    // loaded after linking, and still reaches the real hooks.
    for hook in COMPARISON_HOOKS.map(|hook| format!("__sanitizer_cov_trace_{hook}")) {
        link_c_driver_with(format_args!(
            "-Wl,--undefined={hook},--wrap={hook},--defsym=__wrap_{hook}=mgm_untraced"
        ));
    }

    let sanitizers = std::env::var("CARGO_CFG_SANITIZE").unwrap_or_default();
    println!("cargo::rustc-env=SANITIZERS={sanitizers}");
}
