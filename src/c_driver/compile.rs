//! Compiling a driver into a shared object, in a temporary folder.

use std::ffi::OsString;
use std::fmt::Write;
use std::fs;
use std::hash::BuildHasher;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use rustc_hash::FxBuildHasher;
use tempfile::TempDir;

use super::declarations::{self, identifiers};
use super::source::{DriverSource, SourceFile};
use super::{BuildError, CDriver};

macro_rules! embedded {
    ($folder:literal: $($name:literal),*) => { &[$(($name, include_str!(concat!($folder, $name)))),*] };
}

const PUBLIC_HEADERS: &[(&str, &str)] = embedded!("../../include/": "mgm_driver.h", "mgm_trace.h");
const SHIM_HEADERS: &[(&str, &str)] =
    embedded!("shim/": "mgm_kernel.h", "mgm_bitops.h", "mgm_list.h", "mgm_locks.h", "mgm_mthca.h");
const SHIM_SOURCES: &[(&str, &str)] =
    embedded!("shim/": "runtime.h", "device.c", "locks.c", "printk.c", "allocator.c", "bounds.c");

/// The shim is included first, so these need only exist.
const EMPTY_HEADERS: &str = "mthca_dev.h mthca_cmd.h mthca_memfree.h mthca_provider.h \
    asm/bitops.h asm/byteorder.h asm/io.h asm/page.h asm/semaphore.h rdma/ib_verbs.h \
    linux/atomic.h linux/bitfield.h linux/bitmap.h linux/bitops.h linux/bits.h linux/bug.h \
    linux/build_bug.h linux/cleanup.h linux/compiler.h linux/delay.h linux/device.h \
    linux/dma-mapping.h linux/err.h linux/errno.h linux/gfp.h linux/init.h linux/kernel.h \
    linux/list.h linux/lockdep.h linux/log2.h linux/minmax.h linux/mm.h linux/module.h \
    linux/mutex.h linux/pci.h linux/printk.h linux/ratelimit.h linux/sched.h linux/semaphore.h \
    linux/slab.h linux/spinlock.h linux/stddef.h linux/string.h linux/types.h linux/vmalloc.h";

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

/// What a build is for.
#[derive(Clone, Debug, Default)]
pub enum Flavour {
    #[default]
    Checking,
    /// With libFuzzer's coverage, and these sanitizers. It needs clang.
    Fuzzing { address_sanitizer: bool },
    /// Fully optimised and unchecked, with this C in place of the shim's device and locks.
    Bare(&'static str),
}

#[derive(Clone, Debug, Default)]
pub struct BuildOptions {
    /// Overrides MTHCA_MGM_ENTRY_SIZE.
    pub entry_size: Option<u32>,
    pub include_folders: Vec<PathBuf>,
    /// Headers to include in front of each of the user's files.
    pub includes: Vec<PathBuf>,
    pub flavour: Flavour,
}

/// A driver that is ready to load.
#[derive(Debug)]
pub struct Built {
    folder: TempDir,
    source: PathBuf,
    library: PathBuf,
    /// The code that is the user's, and the code that is ours, for reports.
    pub yours: Vec<String>,
    pub shim: Vec<String>,
}

impl Built {
    pub fn library(&self) -> &Path {
        &self.library
    }

    /// Loads an instance with static variables of its own.
    pub fn load(&self) -> Result<CDriver, BuildError> {
        let identity = FxBuildHasher.hash_one(&self.source);
        // The loader shares one file between all who open it, so each instance gets a copy.
        let copy = tempfile::Builder::new()
            .suffix(".so")
            .disable_cleanup(true)
            .tempfile_in(&self.folder)?;
        fs::copy(&self.library, &copy)?;
        CDriver::load(copy.path(), identity, self.library.starts_with(&self.folder))
    }
}

impl DriverSource {
    pub fn build(&self, options: &BuildOptions) -> Result<Built, BuildError> {
        let folder = tempfile::Builder::new().prefix("mgm-").tempdir()?;
        let (source, library) = (self.path().to_owned(), folder.path().join("driver.so"));
        let yours = vec![source.display().to_string()];
        let built = Built { folder, source, library, yours, shim: Vec::new() };
        let mut build =
            Build { built, options, user_units: Vec::new(), our_units: vec!["bounds.c".into()] };
        match self {
            Self::Library(path) => return Ok(Built { library: path.clone(), ..build.built }),
            Self::Portable(main) => build.add_user_file(main)?,
            Self::Kernel { main, allocator, header } => {
                build.add_kernel_files(main, allocator.as_ref(), header.as_ref())?;
            }
        }
        build.compile(matches!(self, Self::Kernel { .. }))?;
        Ok(build.built)
    }
}

struct Build<'a> {
    built: Built,
    options: &'a BuildOptions,
    user_units: Vec<PathBuf>,
    our_units: Vec<PathBuf>,
}

impl Build<'_> {
    fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<(), BuildError> {
        let path = self.built.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(fs::write(path, content)?)
    }

    /// Compiling a copy keeps the file's name off the command line, and lets the shim's headers
    /// win over those beside it.
    fn add_user_file(&mut self, file: &SourceFile) -> Result<(), BuildError> {
        let name = PathBuf::from(format!("user{}.c", self.user_units.len()));
        self.write(&name, [line_marker(&file.path, 1).as_bytes(), &file.bytes].concat())?;
        self.user_units.push(name);
        Ok(())
    }

    fn add_kernel_files(
        &mut self,
        main: &SourceFile,
        allocator: Option<&SourceFile>,
        header: Option<&SourceFile>,
    ) -> Result<(), BuildError> {
        const ENTRY_SIZE: &str = "MTHCA_MGM_ENTRY_SIZE";
        const TABLE: &str = "struct_mthca_mcg_table";
        const ALLOCATOR: [&str; 5] = [
            "struct_mthca_alloc",
            "mthca_alloc",
            "mthca_free",
            "mthca_alloc_init",
            "mthca_alloc_cleanup",
        ];
        let mut wanted = vec![ENTRY_SIZE, "MTHCA_QP_PER_MGM", TABLE];
        let mut users = vec![main.code.as_str()];

        self.add_user_file(main)?;
        if let Some(allocator) = allocator {
            self.add_user_file(allocator)?;
            self.built.yours.push("mthca_allocator.c".into());
            wanted.extend(ALLOCATOR);
            users.push(&allocator.code);
        } else {
            self.our_units.push("allocator.c".into());
            self.built.shim.push("the allocator".into());
        }

        let mut settings =
            format!("#define MGM_PASSES_STATUS {}\n", u8::from(main.passes_status()));
        let (mut types, mut functions, mut names) = (String::new(), String::new(), Vec::new());
        if let Some(header) = header {
            let supplied = SHIM_HEADERS.iter().flat_map(|(_, text)| identifiers(text)).collect();
            for declaration in declarations::select(&header.code, &wanted, &users, &supplied) {
                let lifted = if declaration.is_function() { &mut functions } else { &mut types };
                *lifted += &line_marker(&header.path, declaration.line);
                *lifted += &match self.options.entry_size {
                    Some(size) => declarations::with_value(declaration.text, ENTRY_SIZE, size),
                    None => declaration.text.to_owned(),
                };
                lifted.push('\n');
                names.extend(declaration.names);
            }
        }
        for name in wanted.iter().filter(|&wanted| names.iter().any(|name| name == wanted)) {
            let _ = writeln!(settings, "#define MGM_HAS_{name}");
        }
        let _ =
            writeln!(settings, "#define MGM_ENTRY_SIZE {}", self.options.entry_size.unwrap_or(256));
        self.write("shim/mgm_settings.h", settings)?;
        self.write("shim/mgm_lifted_types.h", types)?;
        self.write("shim/mgm_lifted_functions.h", functions)?;

        for (name, shown) in [(ENTRY_SIZE, ENTRY_SIZE), (TABLE, "struct mthca_mcg_table")] {
            let is_overridden = name == ENTRY_SIZE && self.options.entry_size.is_some();
            match names.iter().any(|lifted| lifted == name) && !is_overridden {
                true => self.built.yours.push(format!("{shown} from mthca_dev.h")),
                false => self.built.shim.push(shown.into()),
            }
        }
        let era = if main.passes_status() { "as until 2011, with a status" } else { "as today" };
        self.built
            .shim
            .extend(["mailboxes, locks, printk".into(), format!("the commands ({era})")]);

        self.our_units.push("printk.c".into());
        match &self.options.flavour {
            Flavour::Bare(runtime) => {
                self.write("bare.c", runtime)?;
                self.our_units.push("bare.c".into());
            }
            _ => self.our_units.extend(["device.c".into(), "locks.c".into()]),
        }
        let empty = EMPTY_HEADERS.split_whitespace().map(|name| (name, ""));
        let mut headers = SHIM_HEADERS.iter().copied().chain(empty);
        headers.try_for_each(|(name, text)| self.write(Path::new("shim").join(name), text))
    }

    fn compile(&self, on_shim: bool) -> Result<(), BuildError> {
        for (name, text) in PUBLIC_HEADERS {
            self.write(Path::new("shim").join(name), text)?;
        }
        SHIM_SOURCES.iter().try_for_each(|(name, text)| self.write(name, text))?;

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

/// A `#line` directive, so that messages and `__FILE__` name the user's file.
fn line_marker(path: &Path, line: usize) -> String {
    let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let escaped = path.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}"));
    format!("#line {line} \"{}\"\n", escaped.collect::<String>())
}
