//! A loaded library as a [`Driver`].

use std::any::Any;
use std::cell::UnsafeCell;
use std::ffi::{CStr, c_char, c_int};
use std::hash::{BuildHasher, Hash};

use mgm_hw_model::{Cast, Family, Geometry, Gid, Loopback, Model, Protocol};
use rustc_hash::FxBuildHasher;

use super::abi::{self, MGM_ABI_VERSION, MGM_NO_OVERFLOW, MgmBus, MgmDriver};
use super::callbacks::{Context, report_leak};
use super::error::BuildError;
use super::guard::{Abort, guarded, signal_name};
use super::library::{Instance, LibraryFile};
use super::machine::ShimMachine;
use super::scheduler::{self, Link};
use super::statics::Statics;
use super::storage::{ShimStorage, Storage};
use super::traps::Traps;
use super::worker::{self, Death};
use crate::driver::{Bus, CardId, Driver, Interleaving, Limits, Memory, Pair, Request, Verb};
use crate::report::rules::conduct;
use crate::text::Errno;

/// A driver in C. A crash or an endless loop in it becomes a finding.
pub struct CDriver {
    pub(super) entry_points: MgmDriver,
    pub(super) context: Box<UnsafeCell<Context>>,
    /// As they were at load.
    pub(super) statics: Statics,
    pub(super) storage: Storage,
    /// Whether all its memory is in those two and in the context's heap.
    pub(super) keeps_no_other_memory: bool,
    machine: Option<*mut ShimMachine>,
    /// Where `bounds.c` explains a trap, in a library that we built.
    last_words: Option<*const c_char>,
    /// Differs between drivers, and is the same in each worker.
    identity: u64,
    /// In a worker, a digest of the identity and of everything that the driver has been asked since `init`.
    pub(super) history: u64,
    traps: Traps,
    is_on_shim: bool,
    /// Set if loading it killed an earlier worker. It is then not loaded, and every call fails.
    constructor_death: Option<Death>,
}

impl CDriver {
    /// Loads an instance, which runs its constructors.
    pub(super) fn load(file: &LibraryFile, identity: u64) -> Result<Self, BuildError> {
        let mut unloaded = Self {
            entry_points: MgmDriver::default(),
            context: Box::new(UnsafeCell::new(Context::new())),
            statics: Statics::default(),
            storage: Storage::default(),
            keeps_no_other_memory: false,
            machine: None,
            last_words: None,
            identity,
            history: identity,
            traps: Traps::default(),
            is_on_shim: false,
            constructor_death: None,
        };
        if let Err(death) = worker::enter_call(|| identity) {
            unloaded.constructor_death = Some(death);
            return Ok(unloaded);
        }
        let instance = file.open();
        worker::leave_call();
        let Instance { library, driver, code, traps } = instance?;
        // SAFETY: `bounds.c` defines it so.
        let last_words =
            unsafe { library.get::<*const c_char>(b"mgm_last_words") }.ok().map(|it| *it);
        // SAFETY: the symbol is a driver of some version.
        let entry_points = unsafe { read_entry_points(driver) }.map_err(BuildError::Unusable)?;
        let entry_size = entry_points.entry_size;
        Geometry::for_family(
            Family::InfiniHost,
            None,
            None,
            (entry_size != 0).then_some(entry_size),
        )
        .map_err(|error| BuildError::Unusable(format!("it asks for {error}")))?;

        unloaded.context.get_mut().code = code.clone();
        // SAFETY: the shim defines it so, and the context stays where it is.
        unsafe {
            if let Ok(link) = library.get::<*mut Link>(b"mgm_link") {
                (unloaded.context.get_mut().link, unloaded.is_on_shim) = (link.cast(), true);
                scheduler::connect(*link, unloaded.context.get().cast());
            }
            if let Ok(storage) = library.get::<*const ShimStorage>(b"mgm_storage") {
                unloaded.storage = Storage::new(*storage);
                if unloaded.storage.mapping().is_empty() {
                    return Err(BuildError::Unusable("there is no memory for the shim".into()));
                }
            }
            unloaded.machine = library.get(b"mgm_machine").ok().map(|it| *it);
        }
        // Another's library may have initialisers whose heap state a rewind would corrupt.
        // SAFETY: nothing has called it yet.
        let statics = code.symbols.is_our_build.then(|| unsafe { Statics::save(driver.cast()) });
        unloaded.keeps_no_other_memory =
            statics.is_some() && (unloaded.is_on_shim || file.imports_only_stateless_functions);
        let statics = statics.unwrap_or_default();
        Ok(Self { entry_points, statics, last_words, traps, ..unloaded })
    }

    /// The one entry size that it works with, if it has one.
    pub fn entry_size(&self) -> Option<u32> {
        Some(self.entry_points.entry_size).filter(|&size| size != 0)
    }

    /// Calls into C. `request` says what for.
    pub(super) fn enter<R: Hash>(
        &mut self,
        bus: &mut Bus,
        request: impl FnOnce(&Bus) -> R,
        mut body: impl FnMut(*const MgmBus) -> c_int,
    ) -> Result<(), Errno> {
        let digest = || {
            self.history = FxBuildHasher.hash_one((self.history, request(bus)));
            self.history
        };
        let death = self.constructor_death.map(|death| ("a constructor of the library", death));
        if let Some((what, death)) =
            death.or_else(|| Some(("the call", worker::enter_call(digest).err()?)))
        {
            bus.stop(death.rule(), format_args!("{what} {death}"));
            return Err(Errno::EFAULT);
        }
        self.describe_table(bus);
        // SAFETY: the shim defines it so, and no call is running.
        self.machine.inspect(|machine| unsafe { machine.write(ShimMachine::of(bus)) });
        let (context, card) = (self.context.get_mut(), bus.cards.present());
        context.public.logging = (bus.caller.log.is_some() || bus.caller.is_debugging).into();
        (context.in_host, context.bus) = (0, &raw mut *bus);
        let context = self.context.get();
        // SAFETY: `body` only calls C, and `bus` is not touched here until that has ended.
        let ending =
            unsafe { guarded(&raw const (*context).in_host, &self.traps, || body(context.cast())) };
        worker::leave_call();
        bus.turn_to(card);

        if let Some(log) =
            bus.caller.log.as_mut().filter(|log| !log.is_empty() && !log.ends_with('\n'))
        {
            log.push('\n');
        }
        match ending {
            Ok(0) => Ok(()),
            Ok(value) => Err(Errno::new(value)),
            Err(abort) => {
                self.report_abort(&abort, bus);
                Err(Errno::EFAULT)
            }
        }
    }

    #[cold]
    fn report_abort(&mut self, abort: &Abort, bus: &mut Bus) {
        let code = &self.context.get_mut().code;
        let (rule, what, origin) = match abort {
            Abort::Escaped => return,
            Abort::Spun(backtrace) => {
                let passed: Vec<_> = self.traps.passed().collect();
                let origin = code.endless_loop(backtrace.frames(), &passed);
                (&conduct::DRIVER_HANG, "the call spins without end".to_owned(), origin)
            }
            Abort::Signal(signal, backtrace) => {
                // SAFETY: `bounds.c` keeps a terminated string there.
                let words = self.last_words.map(|words| unsafe { CStr::from_ptr(words) });
                let what = match words.filter(|words| !words.is_empty()) {
                    Some(words) => words.to_string_lossy().into_owned(),
                    None => signal_name(*signal),
                };
                (&conduct::DRIVER_CRASH, what, code.innermost(backtrace.frames()))
            }
        };
        // A library without a line table leaves only its last command to go by.
        let place = match (origin, bus.caller.journal.records().last()) {
            (Some(origin), _) => format!(" at {origin}"),
            (None, Some(record)) => format!(", after {} at {}", record.name(), record.origin),
            (None, None) => ", before any command".to_owned(),
        };
        bus.stop_at(origin, rule, what + &place);
    }

    /// Does what loading the module afresh would.
    fn reload(&mut self, bus: &mut Bus) -> Result<(), Errno> {
        let context = self.context.get_mut();
        context.heap.reclaim_all();
        context.sync.reset();
        context.staging = Some(bus.take_mailbox()?);
        // SAFETY: the library is loaded, and no call is running.
        unsafe { self.statics.restore() };
        self.history = self.identity;
        Ok(())
    }

    fn describe_table(&mut self, bus: &Bus) {
        let (public, geometry) = (&mut self.context.get_mut().public, bus.geometry());
        (public.entries, public.heads) = (geometry.entries(), geometry.heads());
        (public.entry_size, public.model) =
            (geometry.entry_size() as u32, model_number(bus.model()));
    }

    /// Ends the driver's life: any memory that it still holds is a leak.
    fn report_what_is_held(&mut self, bus: &mut Bus) {
        let context = self.context.get_mut();
        report_leak(&context.heap, bus);
        if let Some(staging) = context.staging.take() {
            bus.free_mailbox(staging);
        }
    }
}

/// What the commands of a call will answer follows from this.
pub(super) fn answers(bus: &Bus, request: Request) -> impl Hash + use<> {
    let bucket = request.key().map(|key| bus.card.bucket(key));
    (request, bucket, bus.faults.digest(), bus.cards.called)
}

/// # Safety
/// `bus` must be the driver's, and a guarded call must be running.
pub(super) unsafe fn make_call(driver: &MgmDriver, bus: *const MgmBus, request: Request) -> c_int {
    let (qpn, key) = (request.qpn().get(), request.key().unwrap_or(Gid::ZERO.into()));
    let gid = key.gid().to_bytes();
    let protocol = match key.protocol() {
        Protocol::InfiniBand => abi::MGM_PROTOCOL_INFINIBAND,
        _ => abi::MGM_PROTOCOL_ETHERNET,
    };
    let plain = request.as_verb().filter(|_| driver.family == abi::MGM_FAMILY_INFINIHOST);
    // SAFETY: the arguments are as the interface promises.
    let result = unsafe {
        match (plain, request) {
            (Some((verb, _, lid)), _) => {
                let function = if verb == Verb::Attach { driver.attach } else { driver.detach };
                function.map(|it| it(bus, qpn, gid.as_ptr(), lid.get()))
            }
            (_, Request::Attach { loopback, .. }) => {
                let blocks = (loopback == Loopback::Off).into();
                driver.attach_key.map(|it| it(bus, qpn, gid.as_ptr(), protocol, blocks))
            }
            (_, Request::Detach { .. }) => {
                driver.detach_key.map(|it| it(bus, qpn, gid.as_ptr(), protocol))
            }
            (_, Request::Promisc { class, on, .. }) => {
                let (port, is_unicast) =
                    (class.port().get(), (class.cast() == Cast::Unicast).into());
                driver.set_promiscuous.map(|it| it(bus, qpn, port, is_unicast, on.into()))
            }
        }
    };
    result.unwrap_or(Errno::EOPNOTSUPP.get())
}

/// Copies as many fields as the driver's version has, and checks that none is missing.
///
/// # Safety
/// `driver` must point to a `struct mgm_driver` of the version that it starts with.
unsafe fn read_entry_points(driver: *const MgmDriver) -> Result<MgmDriver, String> {
    // SAFETY: every version of the struct starts with its version.
    let size = match unsafe { driver.cast::<u32>().read() } {
        1 => std::mem::offset_of!(MgmDriver, refuses),
        MGM_ABI_VERSION => size_of::<MgmDriver>(),
        other => return Err(format!("its abi_version is {other}, and ours is {MGM_ABI_VERSION}")),
    };
    let mut read = MgmDriver::default();
    // SAFETY: the version says that it has this many bytes.
    unsafe { (&raw mut read).cast::<u8>().copy_from(driver.cast(), size) };
    match (read.family, read) {
        (
            abi::MGM_FAMILY_INFINIHOST,
            MgmDriver { init: Some(_), attach: Some(_), detach: Some(_), .. },
        )
        | (
            abi::MGM_FAMILY_CONNECTX,
            MgmDriver {
                init: Some(_),
                attach_key: Some(_),
                detach_key: Some(_),
                set_promiscuous: Some(_),
                ..
            },
        ) => Ok(read),
        (abi::MGM_FAMILY_INFINIHOST, _) => Err("it lacks one of init, attach and detach".into()),
        (abi::MGM_FAMILY_CONNECTX, _) => {
            Err("it lacks one of init, attach_key, detach_key and set_promiscuous".into())
        }
        (other, _) => Err(format!("its family is {other}, which is no MGM_FAMILY_ value")),
    }
}

fn model_number(model: Model) -> u32 {
    match model {
        Model::Arbel => abi::MGM_MODEL_ARBEL,
        Model::Sinai => abi::MGM_MODEL_SINAI,
        Model::ConnectX => abi::MGM_MODEL_CONNECTX,
        _ => abi::MGM_MODEL_TAVOR,
    }
}

impl Driver for CDriver {
    fn init(&mut self, bus: &mut Bus) -> Result<(), Errno> {
        let geometry = bus.geometry();
        if self.entry_size().is_some_and(|size| size as usize != geometry.entry_size()) {
            return Err(Errno::EINVAL);
        }
        if bus.cards.present() == CardId::First {
            self.reload(bus)?;
        }
        let init = self.entry_points.init;
        // SAFETY: the argument is as the interface promises.
        let start = |public| init.map_or(0, |init| unsafe { init(public) });
        let result = self.enter(
            bus,
            |bus| (geometry, model_number(bus.model()), bus.cards.machine, bus.faults.digest()),
            start,
        );
        self.context.get_mut().heap.end_init();
        if result.is_err() && bus.faults.has_struck() && !bus.is_stopped() {
            // The shim's cleanup then only looks for leaks. A portable driver's is not for this.
            if self.takes_two_callers() { self.cleanup(bus) } else { self.report_what_is_held(bus) }
        }
        result
    }

    fn call(&mut self, bus: &mut Bus, request: Request) -> Result<(), Errno> {
        let entry_points = self.entry_points;
        // SAFETY: `enter` passes the driver's own bus.
        self.enter(
            bus,
            |bus| answers(bus, request),
            |public| unsafe { make_call(&entry_points, public, request) },
        )
    }

    fn takes_two_callers(&self) -> bool {
        self.is_on_shim
    }

    fn together(&mut self, bus: &mut Bus, pair: &Pair) -> Interleaving {
        self.run_together(bus, pair)
    }

    fn memory(&mut self) -> Option<&mut dyn Memory> {
        self.is_memory_readable().then_some(self)
    }

    fn restore(&mut self, saved: &dyn Any) {
        self.restore_memory(saved);
    }

    fn refuses(&mut self, bus: &mut Bus, group: Gid) -> bool {
        let Some(refuses) = self.entry_points.refuses else { return false };
        let gid = group.to_bytes();
        // SAFETY: the argument is as the interface promises.
        let answer = self.enter(bus, |_| ("refuses", group), |_| unsafe { refuses(gid.as_ptr()) });
        answer.is_err() && !bus.is_stopped()
    }

    fn family(&self) -> Family {
        match self.entry_points.family {
            abi::MGM_FAMILY_CONNECTX => Family::ConnectX,
            _ => Family::InfiniHost,
        }
    }

    fn cleanup(&mut self, bus: &mut Bus) {
        let cleanup = self.entry_points.cleanup;
        let returned = self.enter(
            bus,
            |_| "cleanup",
            |public| {
                // SAFETY: the argument is as the interface promises.
                cleanup.inspect(|cleanup| unsafe { cleanup(public) });
                0
            },
        );
        if returned.is_ok() && bus.cards.present() == CardId::First {
            self.report_what_is_held(bus);
        }
    }

    fn limits(&self) -> Limits {
        let limits = match self.entry_points.max_overflow_entries {
            0 => Limits::default(),
            MGM_NO_OVERFLOW => Limits::default().with_overflow_entries(0),
            entries => Limits::default().with_overflow_entries(entries),
        };
        match self.entry_points.max_qps_per_group {
            0 => limits,
            qps => limits.with_qps_per_group(qps),
        }
    }
}
