//! ConnectX-2 and -3 in B0 mode. Source: Linux's `mlx4`, above all `struct mlx4_mgm` and `mcg.c`.

use super::description::{Description, EntryFormat};

pub const DESCRIPTION: Description = Description {
    name: "ConnectX",
    entry: EntryFormat {
        count_mask: 0xff_ffff,
        protocol_mask: 3 << 30,
        valid_bit: 0,
        no_loopback_bit: 1 << 30,
    },
    linux_entry_size: 1024,
    tunable_entry_sizes: Some([128, 4096]),
    has_ethernet: true,
    has_command_toggle: true,
    takes_log_of_heads: true,
    has_managed_steering: true,
    has_sriov: true,
    has_optional_port: true,
    is_reset_after_timeout: true,
    needs_repeated_attach: true,
};
