//! The callbacks in `struct mgm_bus`, by which a C driver issues commands, allocates memory and
//! logs.
//!
//! A driver's pointers are followed outside [`in_host`], with nothing to destroy on the stack. So a
//! bad one faults where the guard can leave, and counts as the driver's crash.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use mgm_hw_model::Index;
use rustc_hash::FxHashMap;

use super::abi::{MGM_TIMEOUT, MgmBus};
use super::guard::mgm_guard_escape;
use super::heap::{BadFree, Heap};
use super::stacks::Stacks;
use super::symbols::Code;
use super::sync::{Site, State};
use crate::driver::{Actor, Bus, CommandError, Mailbox, Origin, TableCommand};
use crate::report::rules::conduct;
use crate::report::{Finding, Rule, Severity};

/// A call that logs more than this is in a loop.
const MAX_LOG_BYTES: usize = 64 << 20;

/// As a line, it says that the file is a return address. The shim's `runtime.h` has it too.
const LINE_AT_ADDRESS: c_int = -1;

/// The host's side of one driver. C sees only the first field.
#[repr(C)]
pub struct Context {
    pub public: MgmBus,
    pub in_host: c_int,
    /// Valid during a call.
    pub bus: *mut Bus,
    /// The mailbox through which the driver's bytes reach the card.
    pub staging: Option<Mailbox>,
    pub heap: Heap,
    /// A driver has a file or two, and the last to appear is the busiest, so a list is quickest.
    file_names: Vec<(*const c_char, &'static str)>,
    pub code: Code,
    lines_of_calls: FxHashMap<usize, Origin>,
    /// The shim's `mgm_link`. It is null for a driver that is not on the shim.
    pub link: *mut c_void,
    pub sync: State,
    pub stacks: Stacks,
}

impl Context {
    pub fn new() -> Self {
        let public = MgmBus {
            entries: 0,
            heads: 0,
            entry_size: 0,
            logging: 0,
            mgid_hash,
            read_mgm,
            write_mgm,
            alloc,
            free,
            log,
            report,
            model: 0,
            ethernet_hash,
            write_default,
        };
        let (heap, file_names, code, lines_of_calls, sync, stacks) = Default::default();
        let (bus, link, staging) = (ptr::null_mut(), ptr::null_mut(), None);
        Self {
            public,
            in_host: 0,
            bus,
            staging,
            heap,
            file_names,
            code,
            lines_of_calls,
            link,
            sync,
            stacks,
        }
    }

    /// The line of the call that returns to an address.
    #[inline(always)]
    pub fn line_of_call(&mut self, address: usize) -> Origin {
        self.lines_of_calls.get(&address).copied().unwrap_or_else(|| self.learn_line(address))
    }

    #[cold]
    fn learn_line(&mut self, address: usize) -> Origin {
        let origin = self.code.origin(address.wrapping_sub(1)).unwrap_or_default();
        self.lines_of_calls.insert(address, origin);
        origin
    }

    /// Reports the race that the last call or pair had, if any.
    pub fn report_race(&mut self, bus: &mut Bus) {
        let Some(race) = self.sync.race.take() else { return };
        let actors = [race[0].0, race[1].0];
        let [(did, first), (does, second)] = race.map(|(_, access)| {
            let origin = match access.place {
                Site::Line(origin) => origin,
                Site::Code(address) => self.code.origin(address).unwrap_or_default(),
            };
            (if access.writes { "writes" } else { "reads" }, origin)
        });
        let [one, other] = Actor::names(actors);
        let message = format!(
            "{one} {did} memory at {first}, {other} {does} it at {second}, and no lock orders the two"
        );
        let finding = Finding::new(&conduct::DATA_RACE, message).at(second);
        // Cards often share a mere counter. Where sharing does harm, a schedule shows an error too.
        let [one, other] = bus.cards.called;
        bus.findings.push(match one == other {
            true => finding,
            false => finding.with_severity(Severity::Warning),
        });
    }

    /// The staging mailbox's bytes.
    #[inline(always)]
    fn staged(&self, bus: &mut Bus) -> *mut [u8] {
        ptr::from_mut(self.staging.as_ref().map_or(&mut [][..], |it| bus.mailbox_mut(it)))
    }

    #[inline(always)]
    fn issue(
        &mut self,
        bus: &mut Bus,
        command: TableCommand,
        origin: Origin,
    ) -> Result<u16, c_int> {
        let staging = self.staging.as_ref().ok_or(MGM_TIMEOUT)?;
        bus.issue_journalled(command, staging, origin).map_err(|error| match error {
            CommandError::Status(status) => status.get().into(),
            _ => MGM_TIMEOUT,
        })
    }
}

/// Runs host code for the driver, and does not return if that stopped it.
///
/// # Safety
/// `public` must be the pointer that the driver was given, and a guarded call must be running.
#[inline(always)]
pub unsafe fn in_host<T: Copy>(
    public: *const MgmBus,
    work: impl FnOnce(&mut Context, &mut Bus) -> T,
) -> T {
    let context = public.cast::<Context>().cast_mut();
    // SAFETY: the context and its bus are lent to the driver for the call, and C holds no
    // reference into the parts that change. The frames up to the guard own nothing.
    unsafe {
        (&raw mut (*context).in_host).write_volatile(1);
        let bus = &mut *(*context).bus;
        let result = work(&mut *context, bus);
        (&raw mut (*context).in_host).write_volatile(0);
        if bus.is_stopped() {
            mgm_guard_escape();
        }
        result
    }
}

/// # Safety
/// As for [`in_host`], and `file` must be null or a string that never changes.
#[inline(always)]
pub unsafe fn origin(public: *const MgmBus, file: *const c_char, line: c_int) -> Origin {
    if line == LINE_AT_ADDRESS {
        // SAFETY: the caller's promise.
        return unsafe { in_host(public, |context, _| context.line_of_call(file as usize)) };
    }
    // SAFETY: the caller's promise. Reading the list can be left at any point.
    let file = unsafe {
        match (*public.cast::<Context>()).file_names.iter().rfind(|known| known.0 == file) {
            Some(&(_, name)) => name,
            None => learn_file_name(public, file),
        }
    };
    Origin { file, line: line as u32 }
}

/// # Safety
/// As for [`origin`].
#[cold]
unsafe fn learn_file_name(public: *const MgmBus, file: *const c_char) -> &'static str {
    // SAFETY: the caller's promise.
    let name = if file.is_null() { c"unknown" } else { unsafe { CStr::from_ptr(file) } };
    let learn = |context: &mut Context, _: &mut Bus| {
        let name = Origin::keep_file_name(&name.to_string_lossy());
        context.file_names.push((file, name));
        name
    };
    // SAFETY: the caller's promise.
    unsafe { in_host(public, learn) }
}

/// # Safety
/// As for [`in_host`].
#[inline(always)]
unsafe fn staging(public: *const MgmBus) -> *mut [u8] {
    // SAFETY: the caller's promise.
    unsafe { in_host(public, |context, bus| context.staged(bus)) }
}

/// Copies without the checks of a debug build, which would abort where the guard should catch.
///
/// # Safety
/// Both ranges must be valid, or fault.
unsafe fn copy(to: *mut c_void, from: *const c_void, length: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::memcpy(to, from, length) };
}

unsafe extern "C" fn mgid_hash(
    public: *const MgmBus,
    gid: *const u8,
    bucket: *mut u16,
    file: *const c_char,
    line: c_int,
) -> c_int {
    // SAFETY: the interface's contract; see the module's comment for a driver that breaks it.
    unsafe { hash(public, TableCommand::Hash, gid, bucket, origin(public, file, line)) }
}

unsafe extern "C" fn ethernet_hash(
    public: *const MgmBus,
    gid: *const u8,
    bucket: *mut u16,
    file: *const c_char,
    line: c_int,
) -> c_int {
    // SAFETY: as in `mgid_hash`.
    unsafe { hash(public, TableCommand::EthernetHash, gid, bucket, origin(public, file, line)) }
}

#[inline(always)]
unsafe fn hash(
    public: *const MgmBus,
    command: TableCommand,
    gid: *const u8,
    bucket: *mut u16,
    origin: Origin,
) -> c_int {
    // SAFETY: as in `mgid_hash`.
    unsafe {
        let staging = staging(public);
        copy(staging.cast(), gid.cast(), staging.len().min(16));
        let result = in_host(public, |context, bus| context.issue(bus, command, origin));
        result.map(|hash| copy(bucket.cast(), (&raw const hash).cast(), 2)).err().unwrap_or(0)
    }
}

unsafe extern "C" fn read_mgm(
    public: *const MgmBus,
    index: u32,
    entry: *mut c_void,
    file: *const c_char,
    line: c_int,
) -> c_int {
    let command = TableCommand::Read(Index::new(index));
    // SAFETY: as in `mgid_hash`.
    unsafe {
        let origin = origin(public, file, line);
        let result = in_host(public, |context, bus| {
            context.issue(bus, command, origin).map(|_| context.staged(bus))
        });
        result.map(|staged| copy(entry, staged.cast(), staged.len())).err().unwrap_or(0)
    }
}

unsafe extern "C" fn write_mgm(
    public: *const MgmBus,
    index: u32,
    entry: *const c_void,
    file: *const c_char,
    line: c_int,
) -> c_int {
    let command = TableCommand::Write(Index::new(index));
    // SAFETY: as in `mgid_hash`.
    unsafe { write(public, command, entry, origin(public, file, line)) }
}

unsafe extern "C" fn write_default(
    public: *const MgmBus,
    which: u32,
    entry: *const c_void,
    file: *const c_char,
    line: c_int,
) -> c_int {
    // SAFETY: as in `mgid_hash`.
    unsafe { write(public, TableCommand::WriteDefault(which), entry, origin(public, file, line)) }
}

#[inline(always)]
unsafe fn write(
    public: *const MgmBus,
    command: TableCommand,
    entry: *const c_void,
    origin: Origin,
) -> c_int {
    // SAFETY: as in `mgid_hash`.
    unsafe {
        let staging = staging(public);
        copy(staging.cast(), entry, staging.len());
        in_host(public, |context, bus| context.issue(bus, command, origin)).err().unwrap_or(0)
    }
}

unsafe extern "C" fn alloc(
    public: *const MgmBus,
    size: usize,
    file: *const c_char,
    line: c_int,
) -> *mut c_void {
    // SAFETY: as in `mgid_hash`.
    let origin = unsafe { origin(public, file, line) };
    let allocate = |context: &mut Context, bus: &mut Bus| {
        if context.heap.is_full() {
            report_leak(&context.heap, bus);
        }
        let granted = !bus.is_stopped() && !bus.allocation_fails(origin);
        let memory = granted.then(|| context.heap.allocate(size, origin))??;
        context.sync.note_allocation(&(memory as usize..memory as usize + size));
        Some(memory)
    };
    // SAFETY: as in `mgid_hash`.
    unsafe { in_host(public, allocate) }.unwrap_or(ptr::null_mut()).cast()
}

pub fn report_leak(heap: &Heap, bus: &mut Bus) {
    if let Some((size, origin)) = heap.outstanding() {
        let message = format_args!("a block of size {size}, allocated at {origin}, is never freed");
        bus.stop_at(origin, &conduct::MEMORY_LEAK, message);
    }
}

unsafe extern "C" fn free(
    public: *const MgmBus,
    memory: *mut c_void,
    file: *const c_char,
    line: c_int,
) {
    if memory.is_null() {
        return;
    }
    // SAFETY: as in `mgid_hash`.
    let origin = unsafe { origin(public, file, line) };
    let release = |context: &mut Context, bus: &mut Bus| match context.heap.free(memory.cast()) {
        Ok(size) => context.sync.note_free(bus, memory as usize..memory as usize + size, origin),
        Err(BadFree::NotAllocated) => {
            let message = format_args!("{origin} frees memory that is not allocated");
            bus.stop_at(origin, &conduct::MEMORY_MISUSE, message);
        }
        Err(BadFree::Overrun(block)) => {
            let message = format_args!("the driver wrote outside the block allocated at {block}");
            bus.stop_at(block, &conduct::DRIVER_CRASH, message);
        }
    };
    // SAFETY: as in `mgid_hash`.
    unsafe { in_host(public, release) }
}

unsafe extern "C" fn log(public: *const MgmBus, text: *const c_char) {
    // SAFETY: as in `mgid_hash`.
    let text = unsafe { CStr::from_ptr(text) };
    let append = |_: &mut Context, bus: &mut Bus| match &mut bus.caller.log {
        Some(log) if log.len() > MAX_LOG_BYTES => {
            bus.stop(&conduct::DRIVER_HANG, "the call logs without end");
        }
        Some(log) => log.push_str(&text.to_string_lossy()),
        None => {}
    };
    // SAFETY: as in `mgid_hash`.
    unsafe { in_host(public, append) }
}

unsafe extern "C" fn report(public: *const MgmBus, rule: *const c_char, message: *const c_char) {
    // SAFETY: as in `mgid_hash`.
    unsafe { report_at(public, None, rule, message) }
}

/// # Safety
/// As for [`in_host`], and both strings must be terminated.
pub unsafe fn report_at(
    public: *const MgmBus,
    origin: Option<Origin>,
    rule: *const c_char,
    message: *const c_char,
) {
    // SAFETY: the caller's promise.
    let (rule, message) = unsafe { (CStr::from_ptr(rule), CStr::from_ptr(message)) };
    let add = |_: &mut Context, bus: &mut Bus| {
        let rule = Rule::find(&rule.to_string_lossy()).unwrap_or(&conduct::DRIVER_BUG);
        let place = origin.map(|origin| format!(" at {origin}")).unwrap_or_default();
        let message = message.to_string_lossy() + place.as_str();
        // The shim recovers from these two, so that `--allow` lets a check go on past them.
        let recovers = [&conduct::COMMAND_WITHOUT_LOCK, &conduct::LOCK_MISUSE].contains(&rule);
        if recovers || rule.severity() < Severity::Error {
            bus.findings.push(Finding::new(rule, message).at(origin));
        } else {
            bus.stop_at(origin, rule, message);
        }
    };
    // SAFETY: the caller's promise.
    unsafe { in_host(public, add) }
}
