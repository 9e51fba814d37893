//! Linux's own drivers over a bare array.

#![allow(unsafe_code)]

use std::ops::Range;
use std::path::Path;

use libloading::Library;
use mgm_emu::unstable::{BuildOptions, DriverSource, Flavour};
use mgm_emu::{Family, Gid};

const MTHCA: (&str, &str) =
    ("target/linux/6.12", concat!(include_str!("bare.c"), include_str!("bare_mthca.c")));
const MLX4: (&str, &str) = (
    "target/linux/6.12/drivers/net/ethernet/mellanox/mlx4",
    concat!(include_str!("bare.c"), include_str!("bare_mlx4.c")),
);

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
    pub fn build(family: Family, groups: &[Gid]) -> Option<Self> {
        let (path, surroundings) = if family == Family::ConnectX { MLX4 } else { MTHCA };
        let source = DriverSource::open(Path::new(path))
            .inspect_err(|error| eprintln!("no linux-c-bare; run scripts/fetch-linux.sh ({error})"))
            .ok()?;
        let flavour = Flavour::Bare(surroundings);
        let built = source.build(&BuildOptions { flavour, ..BuildOptions::default() }).unwrap();
        // SAFETY: the library has no initialisers, and its C gives the function this type.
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
