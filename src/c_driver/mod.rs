//! Drivers written in C: finding the source, compiling it against the kernel shim, and calling it.
//!
//! This runs the user's code in our process. Its mistakes are contained; malice is not.

#![allow(unsafe_code)]

mod abi;
mod build;
mod callbacks;
mod copy;
mod coverage;
mod declarations;
mod digest;
mod dwarf;
mod error;
mod git;
mod guard;
mod heap;
mod history;
mod library;
mod loaded;
mod machine;
mod sanitizer;
mod scheduler;
#[cfg(feature = "cli")]
pub mod scratch;
#[cfg(feature = "cli")]
pub mod series;
mod snapshot;
mod source;
mod stacks;
mod statics;
mod storage;
mod switching;
mod symbols;
mod sync;
mod together;
mod traps;
mod tree;
mod waits;
mod worker;

pub use self::build::{BuildOptions, Built, CompileFlags, Flavour};
pub use self::coverage::{Coverage, NoCoverage};
pub use self::error::BuildError;
pub use self::loaded::CDriver;
pub use self::sanitizer::{AfterReport, on_sanitizer_report};
pub use self::source::DriverSource;
pub use self::tree::{LINUX_DRIVERS, LinuxDriver};
pub use self::worker::{Supervised, has_fatal_calls, stop_watching_for_hangs, supervise};
