//! Linux's own driver over a bare array.

#![allow(unsafe_code)]

use std::ops::Range;
use std::path::Path;

use libloading::Library;
use mgm_emu::Gid;
use mgm_emu::unstable::{BuildOptions, DriverSource, Flavour};

const SOURCE: &str = "target/linux/6.12";

type Iteration = unsafe extern "C" fn(*const Group, usize, u32, u32) -> u64;

#[repr(C, align(8))]
struct Group([u8; 16]);

pub struct BareLinux {
    iteration: Iteration,
    groups: Vec<Group>,
    _library: Library,
}

impl BareLinux {
    /// Says why, if the source is not there.
    pub fn build(groups: &[Gid]) -> Option<Self> {
        let source = DriverSource::open(Path::new(SOURCE))
            .inspect_err(|error| eprintln!("no linux-c-bare; run scripts/fetch-linux.sh ({error})"))
            .ok()?;
        let flavour = Flavour::Bare(include_str!("bare.c"));
        let built = source.build(&BuildOptions { flavour, ..BuildOptions::default() }).unwrap();
        // SAFETY: the library has no initialisers, and bare.c gives the function this type.
        let (iteration, library) = unsafe {
            let library = Library::new(built.library()).unwrap();
            (*library.get(b"attach_all_then_detach_all").unwrap(), library)
        };
        let groups = groups.iter().map(|group| Group(group.to_bytes())).collect();
        Some(Self { iteration, groups, _library: library })
    }

    /// Gives the number of commands.
    pub fn attach_all_then_detach_all(&mut self, qps: Range<u32>) -> u64 {
        // SAFETY: the groups are as many as stated, and the driver only reads them.
        unsafe { (self.iteration)(self.groups.as_ptr(), self.groups.len(), qps.start, qps.end) }
    }
}
