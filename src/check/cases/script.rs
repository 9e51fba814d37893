//! Writing a case, call by call.

use mgm_hw_model::{FrameClass, Geometry, Index, Key, Model, Qpn};

use crate::check::names::{attach, detach, nth_group, nth_mac, nth_qp, promisc};
use crate::driver::Request;
use crate::scenario::{HostScenario, Statement};

/// More than a `u8` can count.
pub const PAST_A_BYTE: usize = 258;

#[derive(Clone)]
pub struct Script(HostScenario);

impl Script {
    pub fn on(model: Model, geometry: Geometry) -> Self {
        Self(HostScenario { model, geometry, ..HostScenario::default() })
    }

    pub fn table(&self) -> Geometry {
        self.0.geometry
    }

    pub fn pin(&mut self, key: Key, bucket: u32) -> Key {
        self.0.pins.insert(key, Index::new(bucket));
        key
    }

    fn new_keys(&mut self, count: usize, bucket: u32, nth: impl Fn(usize) -> Key) -> Vec<Key> {
        let used = self.0.pins.keyed().len();
        (used..used + count).map(|number| self.pin(nth(number), bucket)).collect()
    }

    /// InfiniBand groups that the case has not used yet, all in one bucket.
    pub fn new_groups(&mut self, count: usize, bucket: u32) -> Vec<Key> {
        self.new_keys(count, bucket, nth_group)
    }

    /// The same for Ethernet addresses.
    pub fn new_macs(&mut self, count: usize, bucket: u32, class: FrameClass) -> Vec<Key> {
        self.new_keys(count, bucket, |number| nth_mac(number, class))
    }

    pub fn push(&mut self, statement: Statement) -> &mut Self {
        self.0.statements.push((0, statement));
        self
    }

    pub fn calls(&mut self, calls: impl IntoIterator<Item = Request>) -> &mut Self {
        self.0.statements.extend(calls.into_iter().map(|call| (0, Statement::Call(call))));
        self
    }

    pub fn attach(&mut self, qps: &[Qpn], keys: &[Key]) -> &mut Self {
        self.calls(keys.iter().flat_map(|&key| qps.iter().map(move |&qpn| attach(qpn, key))))
    }

    pub fn detach(&mut self, qps: &[Qpn], keys: &[Key]) -> &mut Self {
        self.calls(keys.iter().flat_map(|&key| qps.iter().map(move |&qpn| detach(qpn, key))))
    }

    pub fn promisc(&mut self, qps: &[Qpn], class: FrameClass, is_on: bool) -> &mut Self {
        self.calls(qps.iter().map(|&qpn| promisc(qpn, class, is_on)))
    }

    pub fn length(&self) -> usize {
        self.0.statements.len()
    }

    pub fn audited(mut self) -> HostScenario {
        self.push(Statement::Audit);
        self.0
    }

    pub fn finish(self) -> HostScenario {
        self.0
    }
}

pub fn qps(count: usize) -> Vec<Qpn> {
    (0..count).map(nth_qp).collect()
}

pub fn reversed<T: Copy>(items: &[T]) -> Vec<T> {
    items.iter().rev().copied().collect()
}
