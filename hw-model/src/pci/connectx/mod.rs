//! A ConnectX-3 in B0 mode, with one function. Source: Linux's `mlx4`; each file names the part.

mod answers;
mod commands;
mod doorbells;
mod frames;
mod layout;
mod work;

use super::chip::Chip;

pub static CHIP: Chip = Chip {
    identity: answers::IDENTITY,
    operations: commands::OPERATIONS,
    // Zero says that no other function owns the card, that the reset semaphore is free, and that
    // the firmware has had no error.
    read_register: |_, _| 0,
    write_register: |_, _, _| {},
    is_short_doorbell: doorbells::is_short,
    ring: doorbells::ring,
};
