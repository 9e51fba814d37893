//! An emulator of the multicast group (MGM) table in Mellanox InfiniHost and ConnectX cards, with
//! drivers of its own and a judge.
//!
//! Two QPs attach to one group, and both receive:
//!
//! ```
//! use mgm_emu::{Gid, Host, Qpn};
//!
//! let group: Gid = "ff12:4001:ffff::a:a0a".parse()?;
//! let (first, second) = (Qpn::new(0x406), Qpn::new(0x407));
//! let mut host = Host::default();
//! host.attach(first, group)?;
//! host.attach(second, group)?;
//! assert_eq!(host.send(group).received(), [first, second]);
//! assert!(host.findings().is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Implement [`Driver`] to put a driver of your own in the [`Host`] or through a [`Check`]. The card itself is the crate
//! [`hw`]. Depend on this crate with `default-features = false` to leave out the command line.

// Parts of the shared folders serve the command line alone.
#![cfg_attr(not(feature = "vm"), allow(dead_code, unused_imports))]

mod text;

mod report;

#[cfg(feature = "cli")]
mod hash;

mod driver;

mod judge;

mod host;

#[cfg(feature = "c-driver")]
#[allow(missing_docs, reason = "its names are public only through `unstable`")]
mod c_driver;

mod scenario;

mod check;

mod fabric;

mod subnet;

mod simulation;

mod dump;

mod log;

#[cfg(all(feature = "vm", target_os = "linux"))]
mod vm;

#[cfg(feature = "cli")]
mod cli;

/// The manual's Rust examples run as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/checking.md")]
struct Manual;

pub use check::{Check, CheckReport, Counterexample, Standing};
pub use driver::{
    Bus, CommandError, ConnectXDriver, Driver, Hardened, Limits, Mailbox, Mthca, Request, Verb,
};
pub use host::{CallError, Datagram, Host, PinError, Receives};
pub use mgm_hw_model as hw;
pub use mgm_hw_model::{
    Cast, Family, Fault, FrameClass, Geometry, Gid, Index, Key, Lid, Loopback, Mac, Port, Qpn,
};
pub use report::{Finding, Rule, Severity};
pub use scenario::HostScenario;
pub use simulation::Scenario;
pub use text::{Errno, InputError, Located};

/// What only the binary, the benchmarks and the fuzzers need. It can change in any release.
#[doc(hidden)]
pub mod unstable {
    #[cfg(feature = "c-driver")]
    pub use crate::c_driver::{
        AfterReport, BuildOptions, Built, CDriver, CompileFlags, DriverSource, Flavour,
        on_sanitizer_report,
    };
    pub use crate::check::fuzz::{Input, Interpreter, MARK_SIZE, MARKS, encode, mark_of, triage};
    #[cfg(feature = "cli")]
    pub use crate::cli::main;
    pub use crate::fabric::fuzz_management;
    pub use crate::log::unstable as log;
    pub use crate::subnet::unstable as subnet;

    /// The table commands of a judging host's last call, in words.
    pub fn commands_of_last_call(host: &crate::Host<impl crate::Driver>) -> Vec<String> {
        host.journal().records().iter().map(ToString::to_string).collect()
    }
}
