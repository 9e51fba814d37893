//! Putting a library's static variables back as they were at load, as reloading a module would.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use super::guard::mgm_guard_copy;

/// A copy of a loaded library's writable data.
#[derive(Debug, Default)]
pub struct Statics {
    start: usize,
    words: Vec<u64>,
}

impl Statics {
    /// Copies the data of the library that holds `symbol`.
    ///
    /// # Safety
    /// The library must not be running.
    pub unsafe fn save(symbol: *const c_void) -> Self {
        let mut search = Search { symbol: symbol as usize, data: 0..0 };
        // SAFETY: `visit` gets the type that it expects.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        // SAFETY: segments are mapped in whole pages, so whole words of them can be read.
        unsafe { Self::copy(search.data) }
    }

    /// # Safety
    /// Each word that has a byte of the range must be a driver's, which is not running.
    pub unsafe fn copy(range: Range<usize>) -> Self {
        let start = range.start / 8 * 8;
        let mut words = vec![0; (range.end - start).div_ceil(8)];
        // SAFETY: the caller's promise.
        unsafe { mgm_guard_copy(words.as_mut_ptr(), start as *const u64, words.len()) };
        Self { start, words }
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.start + 8 * self.words.len()
    }

    /// # Safety
    /// The library must still be loaded, and not running.
    pub unsafe fn restore(&self) {
        // SAFETY: these are the writable words that `save` read.
        unsafe { mgm_guard_copy(self.start as *mut u64, self.words.as_ptr(), self.words.len()) };
    }
}

struct Search {
    symbol: usize,
    data: Range<usize>,
}

unsafe extern "C" fn visit(
    library: *mut libc::dl_phdr_info,
    _: usize,
    search: *mut c_void,
) -> c_int {
    // SAFETY: the loader passes a valid description, and `save` passes its `Search`.
    let (library, search) = unsafe { (&*library, &mut *search.cast::<Search>()) };
    // SAFETY: the description says how many headers there are.
    let headers =
        unsafe { std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()) };
    let segments = |kind, flags| {
        let wanted =
            headers.iter().filter(move |it| it.p_type == kind && it.p_flags & flags == flags);
        wanted.map(|header| {
            let start = library.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            start..start + header.p_memsz as usize
        })
    };
    if !segments(libc::PT_LOAD, 0).any(|segment| segment.contains(&search.symbol)) {
        return 0;
    }
    // Linkers put variables in the last writable segment, behind what turns read-only after load.
    let data = segments(libc::PT_LOAD, libc::PF_W).next_back().unwrap_or_default();
    let read_only_end = segments(libc::PT_GNU_RELRO, 0).map(|segment| segment.end).max();
    search.data = read_only_end.unwrap_or(0).clamp(data.start, data.end)..data.end;
    1
}
