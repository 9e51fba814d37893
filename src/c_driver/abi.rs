//! The C interface. `include/mgm_driver.h` is generated from this file.

use std::ffi::{c_char, c_int, c_void};

/// The version of this interface. Later versions only add fields at the ends of the structs, so a
/// driver that was built for an earlier one still loads.
pub const MGM_ABI_VERSION: u32 = 2;

/// A command's result when it did not complete in time. It may have taken effect.
pub const MGM_TIMEOUT: c_int = -1;

/// For `max_overflow_entries`: the driver uses no AMGM entry at all.
pub const MGM_NO_OVERFLOW: u32 = 0xffff_ffff;

/// For `model`: InfiniHost, MT23108.
pub const MGM_MODEL_TAVOR: u32 = 0;
/// For `model`: InfiniHost III Ex, MT25208.
pub const MGM_MODEL_ARBEL: u32 = 1;
/// For `model`: InfiniHost III Lx, MT25204.
pub const MGM_MODEL_SINAI: u32 = 2;
/// For `model`: ConnectX, with two ports and B0 steering.
pub const MGM_MODEL_CONNECTX: u32 = 3;

/// For `family`: the driver is for Tavor, Arbel and Sinai.
pub const MGM_FAMILY_INFINIHOST: u32 = 0;
/// For `family`: the driver is for ConnectX.
pub const MGM_FAMILY_CONNECTX: u32 = 1;

/// For `protocol`, as a ConnectX's entry has it: the 16 bytes are a GID.
pub const MGM_PROTOCOL_INFINIBAND: u32 = 0;
/// For `protocol`: byte 5 is the port, byte 7 is 2 for a unicast address, and the last six bytes
/// are the MAC.
pub const MGM_PROTOCOL_ETHERNET: u32 = 1;

/// The card, as a driver reaches it. The pointer stays the same from `init` to `cleanup`.
///
/// The commands return 0, a positive firmware status, or `MGM_TIMEOUT`. `file` and `line`
/// say where a call comes from, for reports: pass `MGM_HERE`. When the host stops a driver, the
/// function that it called does not return.
#[repr(C)]
pub struct MgmBus {
    /// Heads and AMGM entries together.
    pub entries: u32,
    /// The number of hash buckets. The AMGM starts at this index.
    pub heads: u32,
    /// Bytes in one entry.
    pub entry_size: u32,
    /// Zero if `log` discards its text, so that a driver need not format it.
    pub logging: u32,
    /// MGID_HASH of the 16 bytes at `gid`.
    pub mgid_hash: unsafe extern "C" fn(
        bus: *const MgmBus,
        gid: *const u8,
        bucket: *mut u16,
        file: *const c_char,
        line: c_int,
    ) -> c_int,
    /// READ_MGM into the `entry_size` bytes at `entry`.
    pub read_mgm: unsafe extern "C" fn(
        bus: *const MgmBus,
        index: u32,
        entry: *mut c_void,
        file: *const c_char,
        line: c_int,
    ) -> c_int,
    /// WRITE_MGM from the `entry_size` bytes at `entry`.
    pub write_mgm: unsafe extern "C" fn(
        bus: *const MgmBus,
        index: u32,
        entry: *const c_void,
        file: *const c_char,
        line: c_int,
    ) -> c_int,
    /// Poisoned memory, or NULL. It is checked for leaks and overruns, and `--faults` fails it.
    pub alloc: unsafe extern "C" fn(
        bus: *const MgmBus,
        size: usize,
        file: *const c_char,
        line: c_int,
    ) -> *mut c_void,
    /// Frees what `alloc` gave. NULL is ignored.
    pub free: unsafe extern "C" fn(
        bus: *const MgmBus,
        memory: *mut c_void,
        file: *const c_char,
        line: c_int,
    ),
    /// Appends text to the kernel log. End each line with a newline.
    pub log: unsafe extern "C" fn(bus: *const MgmBus, text: *const c_char),
    /// Reports a broken rule by its id, such as "driver-bug". An error stops the driver.
    pub report:
        unsafe extern "C" fn(bus: *const MgmBus, rule: *const c_char, message: *const c_char),
    /// Since version 2: which card this is, as one of `MGM_MODEL_*`.
    pub model: u32,
    /// Since version 2: MGID_HASH with opcode modifier 1, which a ConnectX has for Ethernet keys.
    pub ethernet_hash: unsafe extern "C" fn(
        bus: *const MgmBus,
        gid: *const u8,
        bucket: *mut u16,
        file: *const c_char,
        line: c_int,
    ) -> c_int,
    /// Since version 2: WRITE_MGM with opcode modifier 1, to a default entry of a ConnectX.
    /// `which` is the command's input modifier: `port << 16 | is_unicast << 1`.
    pub write_default: unsafe extern "C" fn(
        bus: *const MgmBus,
        which: u32,
        entry: *const c_void,
        file: *const c_char,
        line: c_int,
    ) -> c_int,
}

/// An attach or a detach of the 16 bytes at `gid`. It returns 0, or any error number.
pub type MgmCall =
    Option<unsafe extern "C" fn(bus: *const MgmBus, qpn: u32, gid: *const u8, lid: u16) -> c_int>;

/// A driver. Define one, named `mgm_driver`. Fields that you leave out mean "no limit".
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct MgmDriver {
    /// `MGM_ABI_VERSION`.
    pub abi_version: u32,
    /// The one entry size that the driver works with, or 0 if it follows the bus.
    pub entry_size: u32,
    /// The most QPs that it puts in a group, or 0 for as many as fit.
    pub max_qps_per_group: u32,
    /// The most AMGM entries that it uses, 0 for all of them, or `MGM_NO_OVERFLOW`.
    pub max_overflow_entries: u32,
    /// Starts afresh on a zeroed table, forgetting all earlier state. It returns 0, or an error.
    pub init: Option<unsafe extern "C" fn(bus: *const MgmBus) -> c_int>,
    /// Makes a QP receive a group.
    pub attach: MgmCall,
    /// Stops a QP from receiving a group.
    pub detach: MgmCall,
    /// Frees what the driver holds. It may be NULL, and is not called after a crash.
    pub cleanup: Option<unsafe extern "C" fn(bus: *const MgmBus)>,
    /// Since version 2: not 0 for a GID that the driver turns down on purpose, such as one with a
    /// reserved scope. It may be NULL. IPoIB's groups, under ff12:401b::/32, cannot be declined.
    pub refuses: Option<unsafe extern "C" fn(gid: *const u8) -> c_int>,
    /// Since version 2: one of `MGM_FAMILY_*`. A driver for ConnectX has the three functions below
    /// in place of `attach` and `detach`.
    pub family: u32,
    /// Makes a QP receive the 16 bytes at `gid` under a protocol, one of `MGM_PROTOCOL_*`.
    pub attach_key: Option<
        unsafe extern "C" fn(
            bus: *const MgmBus,
            qpn: u32,
            gid: *const u8,
            protocol: u32,
            block_loopback: c_int,
        ) -> c_int,
    >,
    /// Undoes `attach_key`.
    pub detach_key: Option<
        unsafe extern "C" fn(bus: *const MgmBus, qpn: u32, gid: *const u8, protocol: u32) -> c_int,
    >,
    /// Starts or ends a QP's promiscuous mode for a port's multicast or unicast frames.
    pub set_promiscuous: Option<
        unsafe extern "C" fn(
            bus: *const MgmBus,
            qpn: u32,
            port: u8,
            is_unicast: c_int,
            on: c_int,
        ) -> c_int,
    >,
}
