//! Compiles the few lines of C that Rust cannot say: `sigsetjmp` and its signal handlers.

fn main() {
    println!("cargo::rerun-if-changed=src/c_driver/guard.c");
    #[cfg(feature = "c-driver")]
    cc::Build::new()
        .file("src/c_driver/guard.c")
        .inherit_rustflags(false)
        .opt_level(2)
        .compile("mgm_guard");
}
