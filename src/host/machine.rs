//! The host's state, and its start and end.

use mgm_hw_model::{Card, Entries, Fault, Geometry, Gid, Index, Key, Model};

use super::queues::Queues;
use crate::driver::{
    Attempt, Bus, Driver, Interleaving, Journal, Limits, Machine, Mthca, PlannedFault, Purpose,
};
use crate::judge::Judge;
use crate::report::rules::conduct;
use crate::report::{Finding, Findings};

/// One machine with one card. Every call is judged, unless [`Host::stop_judging`] says otherwise.
///
/// A QP exists from the first time that it is named: UD, ready, with receives posted.
#[derive(Debug)]
pub struct Host<D = Mthca> {
    pub(super) bus: Bus,
    pub(super) driver: D,
    pub(super) limits: Limits,
    pub(super) judge: Judge,
    pub(super) queues: Queues,
    /// On a machine with two cards, those of the one that the bus does not lead to.
    pub(super) other_card: Option<Box<(Judge, Queues)>>,
    /// The last packet sent.
    pub(super) wire: Vec<u8>,
    /// Scratch space for an audit's groups.
    pub(super) audited: Vec<Gid>,
    /// Whether the driver has been started and not yet cleaned up.
    pub(super) running: bool,
    /// How the last two calls that ran together took turns.
    pub(super) interleaving: Interleaving,
}

/// A Tavor with Linux's table and the reference driver.
impl Default for Host {
    fn default() -> Self {
        Self::new(Mthca::default(), Geometry::LINUX)
    }
}

/// A pin that came too late or names no bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PinError {
    /// The table has fewer heads.
    #[error("the table has no bucket {0}")]
    NoSuchBucket(Index),
    /// The group is in the table already, under this other bucket.
    #[error("the group is already in the chain of bucket {0}")]
    InUse(Index),
}

impl<D: Driver> Host<D> {
    /// Brings up a card of the driver's family with such a table, and starts the driver on it.
    pub fn new(driver: D, geometry: Geometry) -> Self {
        Self::with_card(Card::new(driver.family().default_model()), driver, geometry)
    }

    /// As [`Host::new`], for a card of another model or with another hash.
    pub fn with_card(card: Card, driver: D, geometry: Geometry) -> Self {
        let mut host = Self::unstarted(card, driver, Findings::default());
        host.reset(geometry);
        host
    }

    /// A host that does nothing until [`Host::reset`], so that it can be set up first.
    pub(crate) fn unstarted(card: Card, driver: D, findings: Findings) -> Self {
        let mut bus = Bus::new(card);
        bus.findings = findings;
        Self {
            bus,
            limits: driver.limits(),
            driver,
            judge: Judge::default(),
            queues: Queues::default(),
            other_card: None,
            wire: Vec::new(),
            audited: Vec::new(),
            running: false,
            interleaving: Interleaving::default(),
        }
    }

    /// Starts again with an empty table, no QPs and no findings, in time that follows what was
    /// touched. The hash and its pins stay.
    pub fn reset(&mut self, geometry: Geometry) {
        self.reset_with_faults(geometry, &[]);
    }

    /// As [`Host::reset`], with faults that strike the driver's init. If init then fails, as it
    /// may, it must have freed what it took, and no call reaches the driver.
    pub(crate) fn reset_with_faults(&mut self, geometry: Geometry, faults: &[PlannedFault]) {
        self.shut_down();
        self.bus.findings.clear();
        self.queues.clear();
        self.bus.caller.is_debugging = false;
        self.bus.bring_up(geometry);
        self.running = true;

        faults.iter().for_each(|&fault| self.plan_fault(fault));
        let (own, card) = (self.driver.family(), self.bus.model().family());
        if own != card {
            let message = format_args!("the driver is for {own} cards, not for {card} ones");
            return self.bus.stop(&conduct::INIT_FAILED, message);
        }
        self.start_driver();
        if self.bus.cards.machine.has_second_card && !self.is_stopped() {
            self.start_second_card();
        }
    }

    /// Runs the driver's init for the card that the bus leads to.
    pub(super) fn start_driver(&mut self) {
        let geometry = self.bus.geometry();
        self.bus.begin(Purpose::Housekeeping);
        match self.enter_driver(|driver, bus| driver.init(bus)) {
            Some(Err(_)) if self.bus.faults.has_struck() => {
                self.bus.report_leaked_mailbox();
                self.running = false;
            }
            Some(Err(errno)) => {
                let message = format_args!("init returned {errno} for a table of {geometry}");
                self.bus.stop(&conduct::INIT_FAILED, message);
            }
            _ => {}
        }
        self.lapse_faults();
        self.judge.adopt(self.bus.card.table());
        if self.limits.qps_per_group(geometry) < 2 {
            let message = "the driver declares one QP a group, so a second QP never receives";
            self.bus.findings.push(Finding::new(&conduct::SINGLE_QP_GROUPS, message));
        }
    }

    /// Cleans the driver up, which is when a leaked mailbox shows. No call reaches it afterwards.
    pub fn shut_down(&mut self) {
        self.remove_second_card();
        if !self.is_stopped() {
            self.clean_up_driver();
            self.bus.report_leaked_mailbox();
        }
        self.running = false;
    }

    pub(super) fn clean_up_driver(&mut self) {
        self.bus.findings.set_line(None);
        self.bus.faults.end_call();
        self.bus.begin(Purpose::Housekeeping);
        self.enter_driver(|driver, bus| driver.cleanup(bus));
    }

    /// Turns the judge, the journal and mailbox poisoning off for good, for speed.
    pub fn stop_judging(&mut self) {
        self.bus.watched = false;
    }

    /// Keeps the driver's log lines from now on, for [`Host::log`].
    pub fn keep_log(&mut self) {
        self.bus.caller.log.get_or_insert_default();
    }

    /// Makes a GID or another key hash to a bucket.
    pub fn pin(&mut self, key: impl Into<Key>, bucket: Index) -> Result<(), PinError> {
        let key = key.into();
        let current = self.card().bucket(key);
        if !self.bus.geometry().is_head(bucket) {
            return Err(PinError::NoSuchBucket(bucket));
        }
        if current != bucket && self.card().table().find(current, key).is_ok() {
            return Err(PinError::InUse(current));
        }
        self.bus.card.hash_mut().pin(key, bucket);
        Ok(())
    }

    /// Makes the `nth` command of the next attach or detach go wrong, counting from 1.
    pub fn fail_command(&mut self, nth: u32, fault: Fault) {
        self.plan_fault(PlannedFault::command(nth, fault));
    }

    /// Makes the `nth` allocation of the next attach or detach fail, counting from 1.
    pub fn fail_allocation(&mut self, nth: u32) {
        self.plan_fault(PlannedFault::allocation(nth));
    }

    pub(crate) fn plan_fault(&mut self, fault: PlannedFault) {
        self.bus.faults.add(fault);
    }

    /// What the judge has found since the last reset. Repeats are counted, not listed.
    pub fn findings(&self) -> &[Finding] {
        self.bus.findings.as_slice()
    }

    /// The card, to look at its table.
    pub fn card(&self) -> &Card {
        &self.bus.card
    }

    /// The driver.
    pub fn driver(&self) -> &D {
        &self.driver
    }

    /// What the driver logged in its last call, if [`Host::keep_log`] was called.
    pub fn log(&self) -> &str {
        self.bus.caller.log.as_deref().unwrap_or_default()
    }

    /// Whether the driver has crashed, run away or been shut down, and so is not called again.
    #[inline]
    pub fn is_stopped(&self) -> bool {
        !self.running || self.bus.is_stopped()
    }

    /// The commands of the last call.
    pub(crate) fn journal(&self) -> &Journal {
        &self.bus.caller.journal
    }

    pub(crate) fn interleaving(&self) -> &Interleaving {
        &self.interleaving
    }

    /// Makes the calls from now on note their [`Host::attempts`], even with no fault planned.
    pub(crate) fn note_attempts(&mut self, notes: bool) {
        self.bus.faults.notes_attempts = notes;
    }

    pub(crate) fn attempts(&self) -> &[Attempt] {
        self.bus.faults.attempts()
    }

    /// The mistake that the driver was stopped for, even if its rule is allowed.
    pub(crate) fn stopped_for(&self) -> Option<&Finding> {
        self.bus.stopped_for()
    }

    /// Shuts down, and changes the machine and its card's model. Call [`Host::reset`] next.
    pub(crate) fn change_machine(&mut self, model: Model, machine: Machine) {
        self.shut_down();
        self.bus.cards.machine = machine;
        if self.bus.model() != model {
            self.bus.card = Card::new(model);
        }
    }

    pub(crate) fn findings_mut(&mut self) -> &mut Findings {
        &mut self.bus.findings
    }

    pub(crate) fn card_mut(&mut self) -> &mut Card {
        &mut self.bus.card
    }
}

impl<D> Host<D> {
    /// It lasts until the next reset.
    pub(crate) fn turn_debugging_on(&mut self) {
        self.bus.caller.is_debugging = true;
    }
}
