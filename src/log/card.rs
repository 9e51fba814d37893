//! One card from one reset to the next: its shape, its buckets, and the replay of its trace.

use std::rc::Rc;

use mgm_hw_model::layout::Entry;
use mgm_hw_model::{Geometry, GeometryError, Gid, Index};
use rustc_hash::FxHashMap;

use super::event::EventId;
use super::message::{Complaint, Context, Printk, Record};
use super::notebook::{Diagnosis, Layer, Notebook};
use super::printk::{Known, PrintkModel};
use super::script::Script;
use super::snapshot::{Draft, Snapshot};
use super::trace::{Failed, TraceModel};
use super::{Line, Options};
use crate::driver::{Call, Verb};
use crate::report::rules::log as rules;
use crate::scenario::Scenario;
use crate::text::Pins;

/// A table's dimensions, as far as anyone has stated them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub entries: Option<u32>,
    pub heads: Option<u32>,
    pub entry_size: Option<u32>,
}

impl Shape {
    pub fn or(self, other: Self) -> Self {
        Self {
            entries: self.entries.or(other.entries),
            heads: self.heads.or(other.heads),
            entry_size: self.entry_size.or(other.entry_size),
        }
    }

    pub fn geometry(self) -> Result<Geometry, GeometryError> {
        // More heads than Linux has imply a larger table, split as Linux splits it.
        let implied =
            self.heads.map(|heads| heads.saturating_mul(2).max(Geometry::LINUX.entries()));
        Geometry::with_defaults(self.entries.or(implied), self.heads, self.entry_size)
    }

    /// The shape of a table whose groups take this many QPs, if there is one.
    pub(super) fn with_slots(slots: usize) -> Option<Self> {
        let entry_size = slots.checked_mul(4)?.checked_add(Entry::HEADER_SIZE)?.try_into().ok();
        Some(Self { entry_size: Some(entry_size?), ..Self::default() })
            .filter(|it| it.geometry().is_ok())
    }
}

impl From<Geometry> for Shape {
    fn from(geometry: Geometry) -> Self {
        let entry_size = Some(geometry.entry_size() as u32);
        Self { entries: Some(geometry.entries()), heads: Some(geometry.heads()), entry_size }
    }
}

/// What is known of the card itself.
#[derive(Debug, Default)]
pub struct Hardware {
    /// From the command line, which overrides the log.
    given: Shape,
    told: Shape,
    geometry: Geometry,
    given_pins: Rc<Pins>,
    pins: FxHashMap<Gid, Known<Index>>,
}

impl Hardware {
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    pub fn stated(&self) -> Shape {
        self.given.or(self.told)
    }

    /// Takes in what the log says, unless that and the command line make no table.
    pub fn tell(&mut self, shape: Shape) {
        if let Ok(geometry) = self.given.or(shape).or(self.told).geometry() {
            (self.told, self.geometry) = (shape.or(self.told), geometry);
        }
    }

    /// Whether a group can be full with this many QPs. If so, that tells the entry size.
    pub fn admits_capacity(&mut self, slots: usize) -> bool {
        if let Some(shape) = Shape::with_slots(slots).filter(|_| self.stated().entry_size.is_none())
        {
            self.tell(shape);
        }
        self.geometry.slots() == slots
    }

    pub fn bucket(&self, group: Gid) -> Option<Known<Index>> {
        let given = || Some(Known { value: self.given_pins.get(group)?, since: Line::default() });
        self.pins.get(&group).copied().or_else(given)
    }

    pub fn pin(&mut self, group: Gid, bucket: Known<Index>) {
        self.pins.insert(group, bucket);
    }
}

/// What a model works with, besides its own state.
pub struct Bench<'a> {
    pub book: &'a mut Notebook,
    pub hardware: &'a mut Hardware,
    pub script: &'a mut Script,
}

impl Bench<'_> {
    /// Records a result of MGID_HASH, and says whether it is a possible one.
    pub fn observe_bucket(&mut self, group: Gid, bucket: Known<Index>) -> bool {
        let geometry = self.hardware.geometry;
        let objection = match self.hardware.bucket(group) {
            Some(pin) if pin.value == bucket.value => return true,
            Some(pin) => format!("{} gives {}", self.book.cite(pin.since), pin.value),
            None if !geometry.is_head(bucket.value) => format!("the table has {geometry}"),
            None => {
                self.hardware.pin(group, bucket);
                return true;
            }
        };
        let message = format!("MGID_HASH gives {} for {group}, but {objection}", bucket.value);
        let diagnosis = Diagnosis::new(&rules::BAD_HASH, Layer::Firmware, bucket.since, message);
        self.book.note(diagnosis.about(Some(group), None).next("check that the mailbox holds the GID when the command runs, and the table's shape (--heads)"));
        false
    }
}

#[derive(Debug, Default)]
pub struct Card {
    /// Its PCI address or device name; empty if the log does not say.
    pub name: String,
    pub hardware: Hardware,
    /// Whether the probe printed its wrong `Max QP/MCG`.
    pub has_misprint: bool,
    /// The line at which the table was last known to be empty, if nothing was lost since.
    reset: Option<Line>,
    script: Script,
    printk: Option<Box<PrintkModel>>,
    trace: Option<Box<TraceModel>>,
}

impl Card {
    pub(super) fn new(name: &str, reset: Option<Line>, shape: Shape, options: &Options) -> Self {
        let (given, given_pins) = (options.shape, options.pins.clone());
        let mut hardware = Hardware { given, given_pins, ..Hardware::default() };
        hardware.tell(Shape::default());
        hardware.tell(shape);
        Self {
            name: name.into(),
            hardware,
            reset,
            script: Script::new(options.keep_calls),
            ..Self::default()
        }
    }

    /// Whether the log shows its calls one by one.
    pub fn is_traced(&self) -> bool {
        self.printk.is_some() || self.trace.is_some()
    }

    pub(super) fn bench<'a>(&'a mut self, book: &'a mut Notebook) -> Bench<'a> {
        Bench { book, hardware: &mut self.hardware, script: &mut self.script }
    }

    pub(super) fn hear_printk(
        &mut self,
        verb: Verb,
        line: Printk,
        context: &Context<'_>,
        book: &mut Notebook,
    ) {
        // A driver that prints both traces has each call told in full by the portable one.
        if self.trace.is_none() {
            let bench = &mut Bench { book, hardware: &mut self.hardware, script: &mut self.script };
            let model = self.printk.get_or_insert_with(|| Box::new(PrintkModel::new(self.reset)));
            model.hear(verb, line, context, bench);
        }
    }

    pub(super) fn hear_trace(
        &mut self,
        record: Record,
        context: &Context<'_>,
        book: &mut Notebook,
    ) -> Option<Failed> {
        if let Record::Call(_, Some(geometry)) = record {
            self.hardware.tell(geometry.into());
        }
        // The log began within a call, or has lost the line that set the table up anew.
        if self.trace.take_if(|model| model.geometry() != self.hardware.geometry).is_some() {
            self.reset = None;
        }
        if self.printk.is_some() {
            self.finish(book);
            (self.printk, self.reset) = (None, None);
        }
        let geometry = self.hardware.geometry;
        let model =
            self.trace.get_or_insert_with(|| Box::new(TraceModel::new(geometry, self.reset)));
        model.hear(
            record,
            context.line,
            context.task,
            &mut Bench { book, hardware: &mut self.hardware, script: &mut self.script },
        )
    }

    /// The traced call that a stock message belongs to, if there is one.
    pub(super) fn hear_complaint(
        &mut self,
        complaint: Complaint,
        context: &Context<'_>,
        book: &mut Notebook,
    ) -> Option<(Call, EventId)> {
        let bench = &mut Bench { book, hardware: &mut self.hardware, script: &mut self.script };
        let call =
            self.printk.as_mut().and_then(|model| model.hear_complaint(complaint, context, bench));
        call.or_else(|| self.open_call())
    }

    pub(super) fn is_serving(&self, task: Option<u64>) -> bool {
        self.trace.as_ref().is_some_and(|model| model.is_serving(task))
    }

    pub(super) fn open_call(&self) -> Option<(Call, EventId)> {
        self.trace.as_ref()?.open_call()
    }

    /// Lines were lost, so the table is unknown again.
    pub(super) fn forget(&mut self, book: &mut Notebook) {
        self.reset = None;
        if let Some(model) = &mut self.printk {
            model.forget(&mut Bench {
                book,
                hardware: &mut self.hardware,
                script: &mut self.script,
            });
        }
        if let Some(model) = &mut self.trace {
            model.forget();
        }
    }

    pub(super) fn finish(&mut self, book: &mut Notebook) {
        let bench = &mut Bench { book, hardware: &mut self.hardware, script: &mut self.script };
        self.printk.iter_mut().for_each(|model| model.finish(bench));
        self.trace.iter_mut().for_each(|model| model.finish(bench));
    }

    /// The table as the log leaves it, if the card is traced.
    pub fn snapshot(&self) -> Option<Snapshot> {
        let draft = Draft::new(self.hardware.geometry);
        match (&self.trace, &self.printk) {
            (Some(model), _) => Some(model.snapshot(draft)),
            (_, Some(model)) => Some(model.snapshot(draft)),
            _ => None,
        }
    }

    /// The buckets that the log has shown, and those that were given.
    pub fn pins(&self) -> Pins {
        let seen = self.hardware.pins.iter().map(|(&group, pin)| (group, pin.value));
        let all = self.hardware.given_pins.iter().chain(seen);
        all.filter(|&(_, bucket)| self.hardware.geometry.is_head(bucket)).collect()
    }

    pub fn scenario(&self) -> Scenario {
        self.script.scenario(self.hardware.geometry, self.pins())
    }
}
