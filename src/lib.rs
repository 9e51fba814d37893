//! An emulator of the multicast group (MGM) table in Mellanox InfiniHost and ConnectX cards, with
//! drivers of its own and a judge.
//!
//! Depend on this crate with `default-features = false` to leave out the command line. The card
//! itself is the crate [`hw`].
//!
//! # Drive a card
//!
//! A [`Host`] is a card, a driver and the judge. Two QPs attach to one group, and both receive:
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
//! Any other call is a [`Request`]. On a ConnectX, a promiscuous QP gets the frames of every address:
//!
//! ```
//! use mgm_emu::{Cast, ConnectXDriver, FrameClass, Geometry, Host, Port, Qpn, Request};
//!
//! let (qpn, class) = (Qpn::new(0x41), FrameClass::new(Port::FIRST, Cast::Multicast).unwrap());
//! let mut host = Host::new(ConnectXDriver::default(), Geometry::CONNECTX);
//! host.call(Request::Promisc { qpn, class, on: true })?;
//! let frame = host.send_frame("01:00:5e:00:00:01".parse()?, Port::FIRST, None);
//! assert_eq!(frame.received(), [qpn]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Run a scenario
//!
//! ```
//! use mgm_emu::{Mthca, Scenario};
//!
//! let scenario: Scenario = "fail 3 late \n attach 0x406 ff12::1".parse()?;
//! let findings = scenario.run(Mthca::default());
//! assert_eq!(findings[0].rule(), "failed-attach-took-effect");
//! # Ok::<(), mgm_emu::InputError>(())
//! ```
//!
//! # Check a driver of your own
//!
//! A [`Driver`] reaches the card through a [`Bus`]. This one overwrites whatever the bucket held:
//!
//! ```
//! use mgm_emu::{Bus, Check, Driver, Errno, Gid, Lid, Loopback, Qpn};
//!
//! struct Careless;
//!
//! impl Driver for Careless {
//!     fn init(&mut self, _: &mut Bus) -> Result<(), Errno> {
//!         Ok(())
//!     }
//!
//!     fn attach(&mut self, bus: &mut Bus, qpn: Qpn, group: Gid, _: Lid) -> Result<(), Errno> {
//!         let mailbox = bus.alloc_mailbox()?;
//!         let written = bus.mgid_hash(group, &mailbox).and_then(|head| {
//!             let mut entry = bus.entry_mut(&mailbox);
//!             entry.clear();
//!             entry.set_gid(group);
//!             entry.push_member(qpn, Loopback::On);
//!             bus.write_mgm(head, &mailbox)
//!         });
//!         bus.free_mailbox(mailbox);
//!         Ok(written?)
//!     }
//! }
//!
//! let report = Check::default().with_depth(2).run(Careless);
//! assert!(!report.passed());
//! assert!(report.counterexamples().iter().any(|it| it.finding().rule() == "member-lost"));
//! ```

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
    pub use crate::check::fuzz::{Input, Interpreter, MARK_SIZE, MARKS, mark_of, triage};
    #[cfg(feature = "cli")]
    pub use crate::cli::main;
    pub use crate::fabric::fuzz_management;
    pub use crate::log::unstable as log;
    pub use crate::simulation::encode;
    pub use crate::subnet::unstable as subnet;

    /// The table commands of a judging host's last call, in words.
    pub fn commands_of_last_call(host: &crate::Host<impl crate::Driver>) -> Vec<String> {
        host.journal().records().iter().map(ToString::to_string).collect()
    }
}
