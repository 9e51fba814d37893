//! Compiles the C that is the same for every driver, and lists the shim's files for embedding.

fn main() {
    println!("cargo::rerun-if-changed=src/c_driver/guard.c");
    println!("cargo::rerun-if-changed=src/c_driver/shim");
    println!("cargo::rerun-if-changed=include");
    #[cfg(feature = "c-driver")]
    c_driver::build();
}

#[cfg(feature = "c-driver")]
mod c_driver {
    use std::fmt::Write;
    use std::path::{Path, PathBuf};
    use std::{env, fs};

    const SHIM: &str = "src/c_driver/shim";
    /// The warnings that a kernel's build turns off, for the shim here and for each driver later.
    const QUIET: &str = "-Wno-unused-parameter -Wno-missing-field-initializers -Wno-sign-compare";

    pub fn build() {
        println!("cargo::rustc-env=QUIET_KERNEL_FLAGS={QUIET}");
        let mut compiler = cc::Build::new();
        compiler.inherit_rustflags(false).opt_level(2);
        // What Rust cannot say: `sigsetjmp` and its signal handlers.
        compiler.clone().file("src/c_driver/guard.c").compile("mgm_guard");

        // Each driver is linked with this archive, which saves compiling it for every check.
        let folders = [SHIM.into(), Path::new(SHIM).join("kernel")];
        let sources = folders.iter().flat_map(|folder| files_in(folder));
        compiler
            .files(sources.filter(|path| path.extension().is_some_and(|it| it == "c")))
            .includes(["include", SHIM])
            .flags(["-std=gnu11", "-fvisibility=hidden", "-fno-strict-aliasing", "-fwrapv"])
            .flags(["-fno-lto", "-fno-omit-frame-pointer"])
            .flags(QUIET.split(' '))
            // `cc` passes on Rust's sanitizer, but a baseline is linked without one.
            .flag("-fno-sanitize=all")
            .pic(true)
            .debug(false)
            .cargo_metadata(false)
            .compile("mgm_shim");

        let folders = ["", "kernel", "mthca", "mthca/headers", "mlx4"]
            .map(|folder| Path::new(SHIM).join(folder));
        let mut list = String::from("&[");
        for path in folders.iter().flat_map(|folder| files_in(folder)) {
            let name = path.strip_prefix(SHIM).unwrap();
            let whole = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/", {path:?})"#);
            writeln!(list, "({name:?}, include_str!({whole})),").unwrap();
        }
        fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("shim_files.rs"), list + "]")
            .unwrap();
    }

    fn files_in(folder: &Path) -> Vec<PathBuf> {
        let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = paths.filter(|path| path.is_file()).collect();
        files.sort();
        files
    }
}
