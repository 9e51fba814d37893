//! Running the C compiler.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{fs, io, thread};

use super::super::error::BuildError;
use super::depfile;
use super::options::Flavour;
use super::plan::{ARCHIVE, LIBRARY, Plan};

/// The kernel's own view of undefined behaviour, and a library that exports only what it marks.
const COMMON_FLAGS: &str = "-std=gnu11 -pipe -fPIC -fvisibility=hidden -fno-strict-aliasing \
    -fwrapv -fno-delete-null-pointer-checks -ffunction-sections -fdata-sections \
    -Werror=implicit-function-declaration -Werror=incompatible-pointer-types \
    -Werror=int-conversion -Werror=return-type -fdiagnostics-color=never";

#[derive(Clone, Copy, PartialEq, Eq)]
enum CompilerKind {
    Clang,
    Gcc,
    GccBefore12,
}

impl CompilerKind {
    /// By the macros that it defines.
    fn of(macros: &str) -> Self {
        let value_of = |name| {
            let mut lines = macros.lines();
            lines.find_map(|line| line.strip_prefix("#define ")?.strip_prefix(name)?.parse().ok())
        };
        match (value_of("__clang__ "), value_of("__GNUC__ ")) {
            (Some(1), _) => Self::Clang,
            (_, Some(12..)) => Self::Gcc,
            _ => Self::GccBefore12,
        }
    }
}

impl Plan<'_> {
    /// Compiles every unit, side by side.
    pub(super) fn compile(&mut self) -> Result<(), BuildError> {
        self.with_tree(|plan| plan.compile_from(0, plan.our_units.clone()))
    }

    /// Compiles the user's file that was added last.
    pub(super) fn compile_last(&mut self) -> Result<(), BuildError> {
        self.compile_from(self.user_units.len() - 1, Vec::new())
    }

    fn compile_from(&mut self, first: usize, ours: Vec<PathBuf>) -> Result<(), BuildError> {
        // The compiler says which one it is while the headers are being written.
        let mut question = self.compiler();
        question.args(["-dM", "-E", "-x", "c", "-"]);
        let asked = thread::spawn(move || (question.output(), question));
        let written = self.write_kernel_headers();
        let (answer, question) = asked.join().expect("running a command does not panic");
        let kind = written
            .and_then(|()| self.printed(&question, answer))
            .map(|it| CompilerKind::of(&it))?;

        let mut common = self.common_flags()?;
        // It is quicker, and an error then names the driver's line and not a macro of ours.
        common.extend((kind != CompilerKind::Clang).then(|| "-ftrack-macro-expansion=0".into()));
        let for_users = [&common[..], &self.checking_flags(kind)].concat();
        // A check is too short to repay the time that optimising takes.
        if !matches!(self.options.flavour, Flavour::Checking) {
            common.push("-O2".into());
        }
        // A bare build compiles the shim's kernel too, so that it can be inlined.
        let for_kernel = COMMON_FLAGS.split_whitespace().chain(["-I", "shim", "-O3", "-flto"]);
        let for_kernel = for_kernel.map(OsString::from).collect();
        let for_ours = |unit: &PathBuf| match self.is_bare() {
            true if unit.starts_with("shim") => &for_kernel,
            true => &for_users,
            false => &common,
        };
        let users: Vec<_> = self.user_units[first..].iter().map(|(unit, _)| unit.clone()).collect();
        let units =
            users.iter().map(|it| (it, &for_users)).chain(ours.iter().map(|it| (it, for_ours(it))));
        let plan = &*self;
        thread::scope(|scope| {
            let started = units.map(|(unit, flags)| scope.spawn(|| plan.compile_unit(unit, flags)));
            let running: Vec<_> = started.collect();
            running.into_iter().try_for_each(|it| it.join().expect("compiling does not panic"))
        })?;
        for unit in users {
            let list = fs::read(self.folder.path().join(unit).with_extension("d"))?;
            depfile::absolute_paths(&list).iter().for_each(|path| self.note_input(path));
        }
        Ok(())
    }

    fn compile_unit(&self, unit: &Path, flags: &[OsString]) -> Result<(), BuildError> {
        let mut command = self.compiler();
        command.args(flags).args(["-MMD", "-c"]).arg(unit).arg("-o").arg(unit.with_extension("o"));
        self.run(&mut command)
    }

    /// If it `is_strict`, a name that nothing defines is an error.
    pub(super) fn link(&self, is_strict: bool) -> Result<(), BuildError> {
        let units = self.user_units.iter().map(|(unit, _)| unit).chain(&self.our_units);
        let objects: Vec<PathBuf> = units.map(|unit| unit.with_extension("o")).collect();
        let mut link = self.compiler();
        link.args(["-shared", "-Wl,--gc-sections", "-o", LIBRARY]).args(objects);
        link.args(if self.is_bare() { &["-O3", "-flto"][..] } else { &[ARCHIVE] });
        if matches!(self.options.flavour, Flavour::Fuzzing { .. }) {
            // Or the coverage tables would keep dead code, and all that it calls.
            link.arg("-Wl,-z,start-stop-gc");
        }
        self.run(link.args(is_strict.then_some("-Wl,--no-undefined")))
    }

    fn common_flags(&self) -> Result<Vec<OsString>, BuildError> {
        let mut flags: Vec<OsString> = COMMON_FLAGS.split_whitespace().map(Into::into).collect();
        flags.extend(["-iquote", ".", "-iquote", "shim", "-I", "shim"].map(Into::into));
        flags.extend(self.kernel_flags.iter().flatten().cloned());
        // Absolute paths cannot be taken for flags.
        let beside = path::absolute(self.source)?.with_file_name("");
        for folder in [&beside].into_iter().chain(&self.header_folders) {
            flags.extend(["-iquote".into(), folder.into()]);
        }
        flags.extend(["-iquote", "shim/mthca/headers"].map(Into::into));
        for folder in &self.options.flags.include_folders {
            flags.extend(["-I".into(), path::absolute(folder)?.into()]);
        }
        flags.extend(self.options.flags.defines.iter().map(|define| format!("-D{define}").into()));
        if let Some((tree, copy)) = &self.options.copied_from {
            flags.push(format!("-ffile-prefix-map={}={}", copy.display(), tree.display()).into());
        }
        for header in &self.options.flags.includes {
            let beside_us = header.exists().then(|| path::absolute(header)).transpose()?;
            let header = beside_us.unwrap_or(Path::new(".").join(header));
            flags.extend(["-include".into(), header.into()]);
        }
        flags.extend(self.forced_headers.iter().flat_map(|&name| ["-include".into(), name.into()]));
        Ok(flags)
    }

    /// The flags for the user's code alone.
    fn checking_flags(&self, kind: CompilerKind) -> Vec<OsString> {
        let mut flags = match self.options.flavour {
            Flavour::Bare(_) => return ["-O3", "-flto", "-DSHIM_UNTRACED"].map(Into::into).into(),
            // Only the compiler's part of the sanitizer, which tells the shim of each access.
            Flavour::Checking if self.kernel_flags.is_some() => {
                vec!["-g", "-O0", "-fsanitize=thread"]
            }
            Flavour::Checking => vec!["-g", "-O0"],
            Flavour::Uninstrumented => vec!["-g", "-O2"],
            Flavour::Fuzzing { address_sanitizer: false } => {
                vec!["-g", "-O2", "-fsanitize=fuzzer-no-link"]
            }
            Flavour::Fuzzing { .. } => vec!["-g", "-O2", "-fsanitize=fuzzer-no-link,address"],
        };
        let is_clang = kind == CompilerKind::Clang;
        // Without `bounds-strict`, gcc skips a struct's last array.
        flags.push(if is_clang { "-fsanitize=array-bounds" } else { "-fsanitize=bounds-strict" });
        flags.push("-fstack-protector-strong");
        if kind != CompilerKind::GccBefore12 {
            flags.push("-ftrivial-auto-var-init=pattern");
        }
        flags.into_iter().map(Into::into).collect()
    }

    pub(super) fn is_bare(&self) -> bool {
        matches!(self.options.flavour, Flavour::Bare(_))
    }

    /// `$CC` may hold a wrapper and flags, as in a makefile.
    fn compiler(&self) -> Command {
        let is_fuzzing = matches!(self.options.flavour, Flavour::Fuzzing { .. });
        let default = if is_fuzzing { "clang" } else { "cc" };
        let setting = std::env::var("CC").unwrap_or_default();
        let mut words = setting.split_whitespace();
        let mut command = Command::new(words.next().unwrap_or(default));
        // Its messages are read for the names that it lacks.
        command.args(words).env("LC_ALL", "C").current_dir(&self.folder).stdin(Stdio::null());
        command
    }

    fn run(&self, command: &mut Command) -> Result<(), BuildError> {
        let output = command.output();
        self.printed(command, output).map(drop)
    }

    /// What the command printed, if it succeeded.
    fn printed(&self, command: &Command, output: io::Result<Output>) -> Result<String, BuildError> {
        let program = command.get_program().to_string_lossy().into_owned();
        let output = output.map_err(|error| BuildError::NoCompiler(program, error))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        Err(self.does_not_compile(String::from_utf8_lossy(&output.stderr).into_owned()))
    }
}
