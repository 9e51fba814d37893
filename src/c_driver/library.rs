//! A driver's shared object, and loading instances of it that share nothing but their coverage.

use std::ffi::c_void;
use std::fs;
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use object::{Object, ObjectSegment};
use regex::bytes::Regex;

use super::abi::MgmDriver;
use super::coverage::{self, Coverage, LeftOut, NoCoverage, Site};
use super::error::BuildError;
use super::symbols::{Code, Symbols};
use super::traps::{self, Traps};

#[derive(Debug)]
pub struct LibraryFile {
    symbols: Arc<Symbols>,
    /// Where its copies go.
    folder: PathBuf,
    copies: AtomicU64,
    /// Where traps can go. Another's library gets none.
    sites: Arc<[Site]>,
    left_out: Option<&'static LeftOut>,
    measures_coverage: AtomicBool,
    refused_traps: AtomicBool,
    /// If not, it may keep state where we cannot see it, as in memory from `malloc`.
    pub imports_only_stateless_functions: bool,
}

/// One loaded copy. It stays in memory until the process ends, so its destructors never run
/// outside the guard's reach.
pub struct Instance {
    pub library: Library,
    pub driver: *const MgmDriver,
    pub code: Code,
    pub traps: Traps,
}

impl LibraryFile {
    /// `folder` is a temporary one. A library in it is our own build.
    pub fn read(
        path: &Path,
        folder: &Path,
        left_out: Option<&'static LeftOut>,
    ) -> Result<Self, BuildError> {
        let bytes = fs::read(path).map_err(|error| BuildError::File(path.to_owned(), error))?;
        let symbols = Arc::new(Symbols::new(bytes, path.starts_with(folder)));
        let takes_traps = symbols.is_our_build && traps::WORK_HERE;
        let sites =
            if takes_traps { coverage::sites(symbols.info(), left_out).into() } else { [].into() };
        let (copies, measures_coverage, refused_traps) = Default::default();
        Ok(Self {
            imports_only_stateless_functions: imports_only_stateless_functions(&symbols.library),
            symbols,
            folder: folder.to_owned(),
            copies,
            sites,
            left_out,
            measures_coverage,
            refused_traps,
        })
    }

    /// Loads an instance, which runs its constructors.
    pub fn open(&self) -> Result<Instance, BuildError> {
        // The loader shares a file between all who open it, so each instance needs a copy.
        let number = self.copies.fetch_add(1, Relaxed);
        let copy = self.folder.join(format!("instance-{number}.so"));
        // A debugger or a sanitizer reads symbols from the first. The others are gone at once.
        let is_kept = number == 0;
        fs::write(&copy, if is_kept { &self.symbols.library } else { self.loaded_part() })?;
        // SAFETY: running this code is the job.
        let library =
            unsafe { Library::open(Some(&copy), RTLD_NOW | RTLD_LOCAL | libc::RTLD_NODELETE) };
        if !is_kept {
            fs::remove_file(&copy)?;
        }
        let library = library?;
        // SAFETY: the symbol has this type by the interface.
        let driver = *unsafe { library.get::<*const MgmDriver>(b"mgm_driver") }?;
        let code = Code { symbols: self.symbols.clone(), base: start_of_library(driver.cast()) };
        // SAFETY: the sites are this library's.
        let traps = unsafe { Traps::new(self.sites.clone(), code.base) };
        // SAFETY: nothing has called it yet.
        if self.measures_coverage.load(Relaxed) && !unsafe { traps.set(|site| !site.has_run()) } {
            self.refused_traps.store(true, Relaxed);
        }
        Ok(Instance { library, driver, code, traps })
    }

    /// The file without the symbols behind its last segment, which are most of it.
    fn loaded_part(&self) -> &[u8] {
        let bytes = self.symbols.library.as_slice();
        let end = object::File::parse(bytes).ok().and_then(|file| {
            file.segments().map(|it| it.file_range()).map(|(start, size)| start + size).max()
        });
        end.and_then(|end| bytes.get(..end as usize)).unwrap_or(bytes)
    }

    /// Makes the instances that are loaded from now on mark the lines that they run.
    pub fn measure_coverage(&self) {
        self.measures_coverage.store(true, Relaxed);
    }

    pub fn coverage(&self) -> Result<Coverage, NoCoverage> {
        if !self.symbols.is_our_build {
            Err(NoCoverage::Prebuilt)
        } else if !traps::WORK_HERE {
            Err(NoCoverage::Processor)
        } else if self.sites.is_empty() {
            Err(NoCoverage::NoLineTable)
        } else if self.refused_traps.load(Relaxed) {
            Err(NoCoverage::CodeIsSealed)
        } else {
            Ok(Coverage::of(&self.sites, self.symbols.info(), self.left_out))
        }
    }
}

fn imports_only_stateless_functions(library: &[u8]) -> bool {
    const STATELESS: &str = "^(__)?(mem(cpy|move|set|cmp|chr)|bcmp|str(n?(len|cmp|cpy|cat)|r?chr)|\
        v?(s|sn|f)?printf|f?puts|f?putc(har)?|fwrite|stdout|stderr|[hn]to[hn][ls]|ffsl{0,2}|abort|\
        assert_fail|stack_chk_(fail|guard)|cxa_finalize|gmon_start__|_ITM_.*)(_chk)?$";
    let stateless = Regex::new(STATELESS).expect("it is valid");
    let imports = object::File::parse(library).and_then(|file| file.imports());
    imports.is_ok_and(|imports| imports.iter().all(|it| stateless.is_match(it.name())))
}

fn start_of_library(symbol: *const c_void) -> usize {
    let mut found = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: zeroes are a valid `Dl_info`, and dladdr takes any address.
    unsafe {
        libc::dladdr(symbol, found.as_mut_ptr());
        found.assume_init().dli_fbase as usize
    }
}
