//! The questions that code may ask about a family of cards.

/// The table, the commands and the limits of one family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// The family's name in prose.
    pub name: &'static str,
    /// How an entry holds its members.
    pub entry: EntryFormat,
    /// The bytes in an entry of the table that Linux asks for.
    pub linux_entry_size: u32,
    /// The least and the most that a parameter of Linux's driver can make that, if it has one.
    pub tunable_entry_sizes: Option<[u32; 2]>,
    /// Whether the table steers Ethernet too. That brings keys with a protocol, a second hash
    /// function, default entries and promiscuous QPs.
    pub has_ethernet: bool,
    /// Whether each command must flip the toggle bit of the command register.
    pub has_command_toggle: bool,
    /// Whether INIT_HCA gives the log2 of the number of heads, and not the number.
    pub takes_log_of_heads: bool,
    /// Whether INIT_HCA can ask for device-managed steering, which has no table.
    pub has_managed_steering: bool,
    /// Whether a card can serve SR-IOV guests.
    pub has_sriov: bool,
    /// Whether cards come with one port or two under one name.
    pub has_optional_port: bool,
    /// Whether Linux's driver resets the card when a command times out, as it does by default.
    pub is_reset_after_timeout: bool,
    /// Whether callers rely on a second attach of a member succeeding, even in a full group.
    pub needs_repeated_attach: bool,
}

/// The bits of an entry that differ between families. A mask of 0 means that there is no such field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EntryFormat {
    /// In word 1, the number of members. An entry is unused if it is 0 or, without it, if its GID is.
    pub count_mask: u32,
    /// In word 1, the protocol, whose lowest bit is bit 30.
    pub protocol_mask: u32,
    /// In a slot, the mark of a member. The first slot without it ends the members.
    pub valid_bit: u32,
    /// In a slot, the mark that keeps the QP's own packets from it.
    pub no_loopback_bit: u32,
}

impl EntryFormat {
    /// Whether a count tells the members, and not a bit in each slot.
    #[inline(always)]
    pub const fn is_counted(self) -> bool {
        self.count_mask != 0
    }

    /// Whether a member can be spared its own packets.
    #[inline(always)]
    pub const fn can_block_loopback(self) -> bool {
        self.no_loopback_bit != 0
    }
}
