//! Running the C compiler.

use std::ffi::OsString;
use std::path::{self, Path};
use std::process::{Command, Stdio};

use super::{Build, BuildError, Flavour};

/// The kernel's own view of undefined behaviour, and a library that exports only what it marks.
const COMMON_FLAGS: &str = "-std=gnu11 -fPIC -fvisibility=hidden -fno-strict-aliasing -fwrapv \
    -fno-delete-null-pointer-checks -Werror=implicit-function-declaration \
    -Werror=incompatible-pointer-types -Werror=int-conversion -Werror=return-type \
    -fdiagnostics-color=never";
/// Each is used if the compiler has it. Without `bounds-strict`, gcc skips a struct's last array.
const CHECKING_FLAGS: [&str; 4] = [
    "-fsanitize=bounds-strict",
    "-fsanitize=array-bounds",
    "-ftrivial-auto-var-init=pattern",
    "-fstack-protector-strong",
];

impl Build<'_> {
    pub(super) fn compile(&self, on_shim: bool) -> Result<(), BuildError> {
        let mut common: Vec<OsString> = COMMON_FLAGS.split_whitespace().map(Into::into).collect();
        common.extend(["-iquote", "shim", "-I", "shim"].map(Into::into));
        if on_shim {
            common.extend(["-include", "mgm_mthca.h"].map(Into::into));
        }
        // Absolute paths cannot be taken for flags.
        let beside = path::absolute(&self.built.source)?.with_file_name("");
        common.extend(["-iquote".into(), beside.into()]);
        for folder in &self.options.include_folders {
            common.extend(["-I".into(), path::absolute(folder)?.into()]);
        }
        let mut checks: Vec<OsString> = Vec::new();
        for header in &self.options.includes {
            let beside_us = header.exists().then(|| path::absolute(header)).transpose()?;
            checks.extend([
                "-include".into(),
                beside_us.unwrap_or(Path::new(".").join(header)).into(),
            ]);
        }
        let optimisation: &[&str] = match self.options.flavour {
            Flavour::Bare(_) => &["-O3", "-flto"],
            _ => &["-O2"],
        };
        common.extend(optimisation.iter().map(Into::into));
        checks.extend(self.checking_flags().into_iter().map(Into::into));

        self.run(self.compiler().args(&common).args(checks).arg("-c").args(&self.user_units))?;
        let objects = self.user_units.iter().map(|unit| unit.with_extension("o"));
        let mut link = self.compiler();
        link.args(&common).args(["-shared", "-o", "driver.so"]).args(objects).args(&self.our_units);
        // A fuzzer supplies the sanitizers' functions when it loads the library.
        if !matches!(self.options.flavour, Flavour::Fuzzing { .. }) {
            link.arg("-Wl,--no-undefined");
        }
        self.run(&mut link)
    }

    fn checking_flags(&self) -> Vec<&'static str> {
        let mut flags = match self.options.flavour {
            Flavour::Bare(_) => return Vec::new(),
            Flavour::Checking => Vec::new(),
            Flavour::Fuzzing { address_sanitizer: false } => {
                vec!["-g", "-fsanitize=fuzzer-no-link"]
            }
            Flavour::Fuzzing { .. } => vec!["-g", "-fsanitize=fuzzer-no-link,address"],
        };
        let probe = ["-Werror", "-fsyntax-only", "-x", "c", "-"];
        let is_known = |flag: &&str| self.run(self.compiler().arg(flag).args(probe)).is_ok();
        flags.extend(CHECKING_FLAGS.into_iter().filter(is_known));
        flags
    }

    /// `$CC` may hold a wrapper and flags, as in a makefile.
    fn compiler(&self) -> Command {
        let is_fuzzing = matches!(self.options.flavour, Flavour::Fuzzing { .. });
        let default = if is_fuzzing { "clang" } else { "cc" };
        let setting = std::env::var("CC").unwrap_or_default();
        let mut words = setting.split_whitespace();
        let mut command = Command::new(words.next().unwrap_or(default));
        command.args(words).current_dir(&self.built.folder).stdin(Stdio::null());
        command
    }

    fn run(&self, command: &mut Command) -> Result<(), BuildError> {
        let program = command.get_program().to_string_lossy().into_owned();
        let output = command.output().map_err(|error| BuildError::NoCompiler(program, error))?;
        if output.status.success() {
            return Ok(());
        }
        let messages = String::from_utf8_lossy(&output.stderr).into_owned();
        Err(BuildError::Compile { path: self.built.source.clone(), messages })
    }
}
