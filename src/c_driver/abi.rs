//! The C interface. `include/mgm_driver.h` is generated from this file.

use std::ffi::{c_char, c_int, c_void};

/// The version of this interface. Later versions only add fields at the ends of the structs.
pub const MGM_ABI_VERSION: u32 = 1;

/// A command's result when it did not complete in time. It may have taken effect.
pub const MGM_TIMEOUT: c_int = -1;

/// For `max_overflow_entries`: the driver uses no AMGM entry at all.
pub const MGM_NO_OVERFLOW: u32 = 0xffff_ffff;

/// The card, as a driver reaches it. The pointer stays the same from `init` to `cleanup`.
///
/// The three commands return 0, a positive firmware status, or `MGM_TIMEOUT`. `file` and `line`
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
}

/// An attach or a detach of the 16 bytes at `gid`. It returns 0, or any error number.
pub type MgmCall =
    Option<unsafe extern "C" fn(bus: *const MgmBus, qpn: u32, gid: *const u8, lid: u16) -> c_int>;

/// A driver. Define one, named `mgm_driver`. Fields that you leave out mean "no limit".
#[repr(C)]
#[derive(Clone, Copy)]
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
}
