//! Marking the lines that run, at no cost once they have.
//!
//! Each line's first instruction is replaced by an illegal one, as a debugger sets a breakpoint.
//! When the driver gets there, the signal's handler marks the line, puts the instruction back and
//! resumes. Unlike counters that a compiler adds, this sees a bare `break`, and does not count the
//! lines behind a call that never returned.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;

use super::coverage::Site;

pub const WORK_HERE: bool =
    cfg!(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "powerpc64"));

/// An illegal instruction that is no longer than any legal one.
#[cfg(target_arch = "x86_64")]
const TRAP: Instruction = [0x06];
#[cfg(not(target_arch = "x86_64"))]
const TRAP: Instruction = [0; 4];
type Instruction = [u8; if cfg!(target_arch = "x86_64") { 1 } else { 4 }];

unsafe extern "C" {
    /// Makes changed code visible to the processor. The compiler's runtime library has it.
    #[cfg(not(target_arch = "x86_64"))]
    fn __clear_cache(start: usize, end: usize);
}

/// The traps in one loaded instance. By default there are none.
#[derive(Debug, Default)]
pub struct Traps {
    sites: Arc<[Site]>,
    base: usize,
    /// For each site, what its trap replaced.
    originals: Vec<Instruction>,
}

impl Traps {
    /// Sets none yet.
    ///
    /// # Safety
    /// The sites must be those of the library at `base`.
    pub unsafe fn new(sites: Arc<[Site]>, base: usize) -> Self {
        let mut traps = Self { sites, base, originals: Vec::new() };
        traps.originals = traps.sites.iter().map(|site| traps.instruction_at(site)).collect();
        traps
    }

    fn instruction_at(&self, site: &Site) -> Instruction {
        // SAFETY: a site is an instruction of the library, which is never unloaded.
        unsafe { ((self.base + site.offset) as *const Instruction).read() }
    }

    /// Sets a trap at each of the wanted sites, and says whether the system allowed it. Like
    /// [`Traps::remove`], it can run in a signal's handler.
    ///
    /// # Safety
    /// The library must not be running, except for a call that the signal interrupted.
    pub unsafe fn set(&self, is_wanted: impl Fn(&Site) -> bool) -> bool {
        let (Some(first), Some(last)) = (self.sites.first(), self.sites.last()) else {
            return true;
        };
        let code = self.base + first.offset..self.base + last.offset + TRAP.len();
        let wanted = self.sites.iter().filter(|site| is_wanted(site));
        let places = wanted.map(|site| (self.base + site.offset) as *mut Instruction);
        // SAFETY: the caller's promise.
        unsafe { edit_code(code, || places.for_each(|place| place.write(TRAP))) }.is_some()
    }

    /// The sites that have no trap. After all were set, these are the ones that have run since.
    pub fn passed(&self) -> impl Iterator<Item = &Site> {
        self.sites.iter().filter(|site| self.instruction_at(site) != TRAP)
    }

    /// Marks and removes the trap at an address, or says that there is none. It runs in a signal's
    /// handler, so it takes no lock and no memory.
    ///
    /// # Safety
    /// The library must not be running, except for the call that the signal interrupted.
    pub unsafe fn remove(&self, address: usize) -> bool {
        let offset = address.wrapping_sub(self.base);
        let first = self.sites.partition_point(|site| site.offset < offset);
        let end = self.sites.partition_point(|site| site.offset <= offset);
        if first == end || self.instruction_at(&self.sites[first]) == self.originals[first] {
            return false;
        }
        self.sites[first..end].iter().for_each(Site::mark);
        let place = address as *mut Instruction;
        // SAFETY: the caller's promise.
        unsafe { edit_code(address..address + TRAP.len(), || place.write(self.originals[first])) }
            .is_some()
    }
}

/// # Safety
/// The range must be code that is not running.
unsafe fn edit_code(code: Range<usize>, edit: impl FnOnce()) -> Option<()> {
    // SAFETY: sysconf has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let start = code.start / page * page;
    // SAFETY: the caller's promise.
    let allow = |access: c_int| unsafe {
        (libc::mprotect(start as _, code.end - start, libc::PROT_READ | access) == 0).then_some(())
    };
    // A system that would not let changed code run refuses this, while nothing is changed yet.
    allow(libc::PROT_WRITE | libc::PROT_EXEC)?;
    edit();
    // SAFETY: the range is mapped.
    #[cfg(not(target_arch = "x86_64"))]
    unsafe {
        __clear_cache(code.start, code.end)
    };
    // Valgrind forgets its translation of code only when that stops being executable.
    allow(0)?;
    allow(libc::PROT_EXEC)
}
