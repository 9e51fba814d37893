//! What sets one kind of PCI device apart.

use super::adapter::Adapter;
use super::commands::Operation;
use super::config::Identity;
use super::surroundings::Surroundings;

pub const DOORBELL_PAGE_SIZE: u64 = 4096;

/// A doorbell that has been rung.
#[derive(Clone, Copy, Debug)]
pub struct Doorbell {
    pub page: u32,
    /// Its offset in the page.
    pub offset: u64,
    /// A doorbell of one word has that last.
    pub words: [u32; 2],
}

type Ring = fn(&mut Adapter, Doorbell, &mut Surroundings<'_>) -> Result<(), &'static str>;

#[derive(Debug)]
pub struct Chip {
    pub identity: Identity,
    /// Its commands, other than those that both cards have.
    pub operations: &'static [Operation],
    /// Its words of BAR 0, other than the command register, reset and the clearing of INTx.
    pub read_register: fn(&Adapter, u64) -> u32,
    pub write_register: fn(&mut Adapter, u64, u32),
    /// Whether the doorbell at an offset of a page has one word. The others have two, and start
    /// at a multiple of 8.
    pub is_short_doorbell: fn(u64) -> bool,
    /// Obeys a doorbell, or says why not.
    pub ring: Ring,
}
