//! InfiniHost. Sources: `mgm_entry` and `mgmqp` in Mellanox's headers for Tavor and Arbel, and
//! Linux's `mthca`.

use super::description::{Description, EntryFormat};

pub const DESCRIPTION: Description = Description {
    name: "InfiniHost",
    entry: EntryFormat { count_mask: 0, protocol_mask: 0, valid_bit: 1 << 31, no_loopback_bit: 0 },
    linux_entry_size: 256,
    tunable_entry_sizes: None,
    has_ethernet: false,
    has_command_toggle: false,
    takes_log_of_heads: false,
    has_managed_steering: false,
    has_sriov: false,
    has_optional_port: false,
    is_reset_after_timeout: false,
    needs_repeated_attach: false,
};
