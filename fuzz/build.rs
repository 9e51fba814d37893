//! Lets a driver that is loaded at run time call libFuzzer and the sanitizer.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Not `-rdynamic`, which would keep dead code, whose counters libFuzzer scans for each input.
    for symbols in ["__asan_*", "__sancov_*", "__sanitizer_*"] {
        println!("cargo::rustc-link-arg-bin=c_driver=-Wl,--export-dynamic-symbol={symbols}");
    }
    let sanitizers = std::env::var("CARGO_CFG_SANITIZE").unwrap_or_default();
    println!("cargo::rustc-env=SANITIZERS={sanitizers}");
}
