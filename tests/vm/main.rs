//! `mgm serve`, with a vfio-user client of our own and with real kernels.

#![cfg(all(feature = "vm", target_os = "linux"))]

#[path = "../common/mod.rs"]
mod common;
mod fabric;
mod guest;
mod hash;
mod server;
