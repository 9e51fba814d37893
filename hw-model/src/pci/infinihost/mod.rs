//! An InfiniHost (Tavor) with hidden memory. Source: Linux's `mthca`; each file names the part.

mod answers;
mod commands;
mod doorbells;
mod layout;
mod work;

use super::adapter::Adapter;
use super::chip::Chip;
use super::space::bits_of;

// From `mthca_config_reg.h`. Each is 64 bits wide, with a bit for each event queue.
const CAUSES: u64 = 0x8_0700;
const CLEAR_CAUSES: u64 = 0x8_0708;

pub static CHIP: Chip = Chip {
    identity: answers::IDENTITY,
    operations: commands::OPERATIONS,
    read_register,
    write_register,
    is_short_doorbell: |_| false,
    ring: doorbells::ring,
};

fn read_register(adapter: &Adapter, offset: u64) -> u32 {
    let causes = adapter.queues.events.causes;
    match offset.checked_sub(CAUSES) {
        Some(0) => (causes >> 32) as u32,
        Some(4) => causes as u32,
        _ => 0,
    }
}

fn write_register(adapter: &mut Adapter, offset: u64, word: u32) {
    if offset & !4 == CLEAR_CAUSES {
        adapter.queues.events.causes &= !bits_of(offset, word);
    }
}
