//! The card: its state, and the command register through which a driver reaches it.

use std::mem::take;

use rustc_hash::FxHashMap;

use crate::chain::Entries;
use crate::family::Model;
use crate::fault::{Fault, Faults};
use crate::geometry::Geometry;
use crate::hash::BucketHash;
use crate::ids::{Index, Qpn};
use crate::key::Key;
use crate::layout::{CommandRegister, Status};
use crate::memory::HostMemory;
use crate::observer::{Completion, Observer};
use crate::qp::QpAttributes;
use crate::table::Table;

/// One card. It starts as at power-on, and has no table until INIT_HCA.
#[derive(Debug, Default)]
pub struct Card {
    pub(crate) model: Model,
    pub(crate) initialised: bool,
    /// Whether INIT_HCA asked that unicast frames be looked up in the table.
    pub(crate) steers_unicast: bool,
    pub(crate) table: Table,
    pub(crate) hash: BucketHash,
    pub(crate) qps: FxHashMap<Qpn, QpAttributes>,
    pub(crate) register: CommandRegister,
    faults: Faults,
    /// The completion that a late fault holds back.
    overdue: Option<Completion>,
}

/// As for [`Table`], `clone_from` keeps the large allocations. A map is copied with its spare room,
/// so `clone` gives up what an earlier, larger use has left.
impl Clone for Card {
    fn clone(&self) -> Self {
        const ROOM: usize = 24;
        let mut card = Self::default();
        card.clone_from(self);
        card.qps.shrink_to(ROOM);
        card.hash.shrink_to(ROOM);
        card
    }

    fn clone_from(&mut self, source: &Self) {
        let (mut table, mut qps) = (take(&mut self.table), take(&mut self.qps));
        table.clone_from(&source.table);
        qps.clone_from(&source.qps);
        let (hash, faults) = (source.hash.clone(), source.faults.clone());
        *self = Self { table, qps, hash, faults, ..*source };
    }
}

impl Card {
    /// A card at power-on.
    pub fn new(model: Model) -> Self {
        Self { model, table: Table::new(Geometry::default_for(model.family())), ..Self::default() }
    }

    /// Goes back to power-on, in time that follows what was touched. The hash and its pins stay.
    pub fn reset(&mut self) {
        self.initialised = false;
        self.table.reset(self.table.geometry());
        self.qps.clear();
        self.faults.disarm();
        self.abandon_command();
    }

    pub(crate) fn abandon_command(&mut self) {
        self.register = CommandRegister::default();
        self.overdue = None;
    }

    /// Which card this is.
    pub fn model(&self) -> Model {
        self.model
    }

    /// The table. After CLOSE_HCA it keeps its last bytes, for inspection.
    #[inline]
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The hash.
    pub fn hash(&self) -> &BucketHash {
        &self.hash
    }

    /// The hash, to pin GIDs or replace it.
    pub fn hash_mut(&mut self) -> &mut BucketHash {
        &mut self.hash
    }

    /// The bucket that MGID_HASH gives for a GID or any other key, and that the card looks in.
    #[inline(always)]
    pub fn bucket(&self, key: impl Into<Key>) -> Index {
        self.hash.bucket(key, self.table.geometry())
    }

    /// A QP's attributes, if it exists.
    #[inline]
    pub fn qp(&self, qpn: Qpn) -> Option<&QpAttributes> {
        self.qps.get(&qpn)
    }

    /// Creates or modifies a QP.
    pub fn set_qp(&mut self, qpn: Qpn, attributes: QpAttributes) {
        self.qps.insert(qpn, attributes);
    }

    /// Destroys a QP. As on a card, its number stays wherever the table has it.
    pub fn remove_qp(&mut self, qpn: Qpn) {
        self.qps.remove(&qpn);
    }

    /// Makes the `nth` table command from now go wrong, counting from 1.
    pub fn arm_fault(&mut self, nth: u32, fault: Fault) {
        self.faults.arm(nth, fault);
    }

    /// Drops the faults that have not struck, and says how many there were.
    #[inline]
    pub fn disarm_faults(&mut self) -> usize {
        self.faults.disarm()
    }

    /// Lets time pass, so that a late command completes and frees the register.
    pub fn complete_late_command(&mut self) {
        if let Some(completion) = self.overdue.take() {
            self.register.complete(completion.status, completion.immediate());
        }
    }

    /// The command register, as software reads it.
    #[inline]
    pub fn register(&self) -> &CommandRegister {
        &self.register
    }

    /// The value of [`crate::layout::Command::toggle`] that the next command must have.
    #[inline]
    pub fn next_toggle(&self) -> bool {
        self.model.description().has_command_toggle && !self.register.toggle()
    }

    /// Writes the word at a byte offset of the command register. Setting the go bit runs the
    /// command at once. A write is ignored while the card owns the register, or if no word starts
    /// at the offset. A ConnectX also ignores a last word that does not flip the toggle.
    #[inline(always)]
    pub fn write_register(
        &mut self,
        offset: usize,
        word: u32,
        memory: &mut impl HostMemory,
        observer: &mut impl Observer,
    ) {
        if self.latch(offset, word) {
            self.run_posted(memory, observer);
        }
    }

    /// Stores a word unless the card owns the register, and says whether that posted a command.
    #[inline(always)]
    pub(crate) fn latch(&mut self, offset: usize, word: u32) -> bool {
        if self.register.go() {
            return false;
        }
        let is_stale = offset == CommandRegister::CONTROL
            && self.model.description().has_command_toggle
            && CommandRegister::toggle_in(word) == self.register.toggle();
        if is_stale {
            return false;
        }
        self.register.set_word(offset, word);
        offset == CommandRegister::CONTROL && self.register.go()
    }

    #[inline(always)]
    pub(crate) fn run_posted(
        &mut self,
        memory: &mut (impl HostMemory + ?Sized),
        observer: &mut (impl Observer + ?Sized),
    ) {
        let command = self.register.command();
        let fault = if command.opcode.is_table_command() { self.faults.strike() } else { None };
        observer.before(&command, &self.table);
        let result = match fault {
            Some(Fault::Fail | Fault::Lost) => Err(Status::INTERNAL_ERR),
            _ => self.execute(&command, memory),
        };
        let completion = match result {
            Ok(hashed) => Completion { status: Status::OK, hashed, fault },
            Err(status) => Completion { status, hashed: None, fault },
        };
        observer.after(&command, &completion, &self.table);
        match fault {
            Some(Fault::Late | Fault::Lost) => self.overdue = Some(completion),
            _ => self.register.complete(completion.status, completion.immediate()),
        }
    }
}
