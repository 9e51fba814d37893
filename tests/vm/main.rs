//! `mgm serve`, with a vfio-user client of our own and with real kernels.

#![cfg(all(feature = "vm", target_os = "linux"))]

mod boot;
mod client;
#[path = "../common/mod.rs"]
mod common;
mod connectx;
mod defects;
mod fabric;
mod guest;
mod hash;
mod repairs;
mod server;
mod stack;
