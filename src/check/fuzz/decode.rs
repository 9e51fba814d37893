//! From the bytes of a fuzz input to statements.

use mgm_hw_model::{
    Family, Fault, FrameClass, Geometry, Gid, Index, Key, Lid, Loopback, Mac, Port, Qpn,
};
use rustc_hash::FxHashSet;

use super::format::*;
use crate::check::names::{nth_group, nth_mac, nth_qp};
use crate::driver::{PlannedFault, Request, Verb};
use crate::scenario::{HostScenario, Statement};

/// A decoded input. It is reused from one to the next.
#[derive(Debug, Default)]
pub struct Input {
    /// The table that it runs on.
    pub geometry: Geometry,
    pub(super) pins: Vec<(Key, Index)>,
    pub(super) init_faults: Vec<PlannedFault>,
    pub(super) statements: Vec<Statement>,
    is_marked: bool,
    /// The groups whose bucket is settled: a GID keeps the one that it first had.
    settled: FxHashSet<Key>,
}

/// The values that operands name.
struct Registers {
    /// Each group with its bucket, and whether it has been named yet.
    groups: [(Key, u16, bool); REGISTERS],
    qps: [Qpn; REGISTERS],
    lid: Lid,
}

impl Registers {
    /// Groups collide in fours. On a ConnectX, three of each four are MACs of one class.
    fn new(family: Family) -> Self {
        let group = |number: usize| match family.description().has_ethernet && number % 4 < 3 {
            true => nth_mac(number, FrameClass::ALL[number / 4]),
            false => nth_group(number),
        };
        Self {
            groups: std::array::from_fn(|number| (group(number), number as u16 / 4, false)),
            qps: std::array::from_fn(nth_qp),
            lid: Lid::FIRST_MULTICAST,
        }
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (taken, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*taken)
}

impl Input {
    /// Replaces the content. An operation that the bytes end inside is dropped.
    pub fn decode(&mut self, bytes: &[u8]) {
        let marked =
            MARKS.iter().find_map(|&(family, mark)| Some((family, bytes.strip_prefix(mark)?)));
        self.is_marked = marked.is_some();
        let (family, mut bytes) = marked.unwrap_or((Family::default(), bytes));
        self.init_faults.clear();
        self.pins.clear();
        self.statements.clear();
        self.settled.clear();
        self.geometry = decode_table(&mut bytes).unwrap_or_default().with_family(family);
        let mut registers = Registers::new(family);
        while self.decode_operation(&mut bytes, &mut registers).is_some() {}
    }

    fn decode_operation(&mut self, bytes: &mut &[u8], registers: &mut Registers) -> Option<()> {
        let [opcode, operand] = take(bytes)?;
        let (high, low) = (usize::from(operand >> 4), usize::from(operand & 0xf));
        let nth = u32::from(operand % if operand < ANY_POSITION { 8 } else { 32 }) + 1;
        let has_ethernet = self.geometry.description().has_ethernet;
        match opcode {
            ATTACH..SEND => {
                let attaches = matches!(opcode, ATTACH..DETACH | ATTACH_MANY..DETACH_MANY);
                let verb = if attaches { Verb::Attach } else { Verb::Detach };
                let count = if opcode < ATTACH_MANY { 1 } else { take::<1>(bytes)?[0] % 64 + 1 };
                let key = self.name_group(&mut registers.groups[high]);
                let lid = key.frame_class().map_or(registers.lid, |_| Lid::FIRST_MULTICAST);
                let qps = (0..count)
                    .map(|step| Qpn::from_word(registers.qps[low].get() + u32::from(step)));
                self.statements
                    .extend(qps.map(|qpn| Statement::Call(Request::with_lid(verb, qpn, key, lid))));
            }
            SEND..SET_GROUP => {
                let key = self.name_group(&mut registers.groups[high]);
                self.statements.push(Statement::send_to(key));
            }
            SET_GROUP..SET_QP => {
                let (gid, bucket): ([u8; 16], _) = (take(bytes)?, u16::from_be_bytes(take(bytes)?));
                let port = Port::new(1 + u8::from(operand & ON_SECOND_PORT != 0));
                let key = match has_ethernet && operand & IS_MAC != 0 {
                    true => Key::ethernet(Mac::from_bytes(*gid.last_chunk()?), port),
                    false => Gid::from_bytes(gid).into(),
                };
                registers.groups[high] = (key, bucket, false);
            }
            SET_QP..SET_LID => {
                let [a, b, c] = take(bytes)?;
                registers.qps[low] = Qpn::from_word(u32::from_be_bytes([0, a, b, c]));
            }
            SET_LID..AUDIT => {
                registers.lid = Lid::new(u16::from_be_bytes([operand, take::<1>(bytes)?[0]]))
            }
            AUDIT..FAIL if self.geometry.entries() <= MAX_AUDITED_ENTRIES => {
                self.statements.push(Statement::Audit);
            }
            FAIL..FAIL_LATE => self.push_fault(PlannedFault::command(nth, Fault::Fail)),
            FAIL_LATE..FAIL_ALLOCATION => self.push_fault(PlannedFault::command(nth, Fault::Late)),
            FAIL_ALLOCATION..VERSION_2 => self.push_fault(PlannedFault::allocation(nth)),
            VERSION_2.. if !self.is_marked => {}
            ANY_FAULT..PROMISC_ON => {
                let [kind] = take(bytes)?;
                let effect = EFFECTS[usize::from(kind) % EFFECTS.len()];
                let fault = PlannedFault { nth, effect, onward: kind & ONWARD != 0 };
                if opcode != INIT_FAULT {
                    self.push_fault(fault);
                } else if self.init_faults.len() < MAX_FAULTS_PER_CALL {
                    self.init_faults.push(fault);
                }
            }
            PROMISC_ON..ATTACH_WITHOUT_LOOPBACK if has_ethernet => {
                let (qpn, class) = (registers.qps[low], FrameClass::ALL[high / 4]);
                self.statements.push(Statement::Call(Request::Promisc {
                    qpn,
                    class,
                    on: opcode < PROMISC_OFF,
                }));
            }
            ATTACH_WITHOUT_LOOPBACK.. if has_ethernet => {
                let (qpn, key) = (registers.qps[low], self.name_group(&mut registers.groups[high]));
                let (lid, loopback) = (Lid::FIRST_MULTICAST, Loopback::Off);
                self.statements.push(Statement::Call(Request::Attach { qpn, key, lid, loopback }));
            }
            AUDIT..FAIL | PROMISC_ON.. => {}
        }
        Some(())
    }

    fn name_group(&mut self, (group, bucket, is_named): &mut (Key, u16, bool)) -> Key {
        if !std::mem::replace(is_named, true) && self.settled.insert(*group) && *bucket != UNPINNED
        {
            self.pins.push((*group, Index::new(u32::from(*bucket) % self.geometry.heads())));
        }
        *group
    }

    /// Drops the fault if the next call has its share already.
    fn push_fault(&mut self, fault: PlannedFault) {
        let since_call =
            self.statements.iter().rev().take_while(|it| !matches!(it, Statement::Call(_)));
        if since_call.filter(|statement| is_fault(statement)).nth(MAX_FAULTS_PER_CALL - 1).is_none()
        {
            self.statements.push(Statement::Fail(fault));
        }
    }

    /// Whether it makes anything fail.
    pub fn has_faults(&self) -> bool {
        !self.init_faults.is_empty() || self.statements.iter().any(is_fault)
    }

    /// The scenario that does the same.
    pub fn to_scenario(&self) -> HostScenario {
        let pins = self.pins.iter().copied().collect();
        let mut scenario = HostScenario::new(self.geometry, pins, self.statements.iter().cloned());
        scenario.init_faults.clone_from(&self.init_faults);
        scenario
    }
}

fn is_fault(statement: &Statement) -> bool {
    matches!(statement, Statement::Fail(_))
}

fn decode_table(bytes: &mut &[u8]) -> Option<Geometry> {
    let [first] = take(bytes)?;
    if first < ANY_TABLE {
        let entry_size = ENTRY_SIZES[usize::from(first >> 3) % ENTRY_SIZES.len()];
        return Geometry::for_family(
            Family::InfiniHost,
            Some(2 << (first & 0x7)),
            None,
            Some(entry_size),
        )
        .ok();
    }
    let [entries, heads, size] = take(bytes)?.map(u32::from);
    let entries = entries % 21;
    Geometry::new(1 << entries, 1 << (heads % 16).min(entries), 64 << (size % 7)).ok()
}
