//! From an address in a loaded driver to the line of the user's source.

use std::sync::{Arc, OnceLock};

use super::coverage::Site;
use super::dwarf::{DebugInfo, Span};
use crate::report::Origin;

/// A library's bytes, whose debugging information is read when it is first needed.
#[derive(Debug, Default)]
pub struct Symbols {
    pub library: Vec<u8>,
    pub is_our_build: bool,
    info: OnceLock<DebugInfo>,
}

impl Symbols {
    pub fn new(library: Vec<u8>, is_our_build: bool) -> Self {
        Self { library, is_our_build, info: OnceLock::new() }
    }

    pub fn info(&self) -> &DebugInfo {
        self.info.get_or_init(|| DebugInfo::read(&self.library, self.is_our_build))
    }
}

/// The code of one loaded instance.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub symbols: Arc<Symbols>,
    /// Where the library starts in memory.
    pub base: usize,
}

impl Code {
    /// The user's line at an address, or the line that called the code that is inlined there. For
    /// a return address, pass the address before it. This is a linear search, meant for reports.
    pub fn origin(&self, address: usize) -> Option<Origin> {
        let (info, offset) = (self.symbols.info(), address.checked_sub(self.base)?);
        let find = |spans: &[Span]| {
            spans.iter().rfind(|span| span.addresses.contains(&offset)).map(|span| span.origin)
        };
        find(&info.statements).or_else(|| find(&info.inlined_calls))
    }

    /// The innermost of a backtrace's frames that is the user's.
    pub fn innermost(&self, frames: &[usize]) -> Option<Origin> {
        frames.iter().find_map(|&address| self.origin(address))
    }

    /// The first line of an endless loop, given a backtrace from inside it and the sites that it
    /// passes. It is in the outermost function that has such a site, as those outside it only wait.
    pub fn endless_loop(&self, frames: &[usize], passed: &[&Site]) -> Option<Origin> {
        let first_line = |address: &usize| {
            let offset = address.checked_sub(self.base)?;
            let function = self
                .symbols
                .info()
                .functions
                .iter()
                .map(|it| &it.addresses)
                .find(|it| it.contains(&offset))?;
            let inside = passed.iter().filter(|site| function.contains(&site.offset));
            inside.map(|site| site.origin).min()
        };
        frames.iter().rev().find_map(first_line).or_else(|| self.innermost(frames))
    }
}
