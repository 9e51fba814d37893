//! Drivers written in C: finding the source, compiling it against the kernel shim, and calling it.
//!
//! This runs the user's code in our process. Its mistakes are contained; malice is not.

#![allow(unsafe_code)]

mod abi;
mod build;
mod callbacks;
mod coverage;
mod declarations;
mod guard;
mod heap;
mod loaded;
mod sanitizer;
mod source;
mod statics;
mod symbols;
mod worker;

use std::io;
use std::path::PathBuf;

pub use self::build::{BuildOptions, Built, Flavour};
pub use self::loaded::CDriver;
pub use self::sanitizer::{AfterReport, on_sanitizer_report};
pub use self::source::DriverSource;
pub use self::worker::{Supervised, supervise};

/// Why a driver cannot be run.
#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error("{}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error("{}: there is no mthca_mcg.c here, or in drivers/infiniband/hw/mthca below", .0.display())]
    NoDriverInFolder(PathBuf),
    #[error("{}: this is over 16 MiB, which is no driver's source", .0.display())]
    TooLarge(PathBuf),
    #[error("{}: this defines neither mthca_multicast_attach nor mgm_driver", .0.display())]
    NotADriver(PathBuf),
    #[error("cannot run the C compiler `{0}`: {1}")]
    NoCompiler(String, io::Error),
    #[error("{} does not compile", .path.display())]
    Compile { path: PathBuf, messages: String },
    #[error("cannot load the driver: {0}")]
    Load(#[from] libloading::Error),
    #[error("the driver cannot be used: {0}")]
    Unusable(String),
    #[error("cannot use a temporary folder: {0}")]
    Scratch(#[from] io::Error),
}

impl BuildError {
    /// The error with what the compiler said, as a fuzz target prints it.
    pub fn in_full(self) -> String {
        match &self {
            Self::Compile { messages, .. } => format!("{self}\n{messages}"),
            _ => self.to_string(),
        }
    }
}
