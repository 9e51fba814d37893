//! The bytes of a fuzz input. Every byte string is one, and stored corpora depend on each detail:
//! new operations take opcodes from the reserved range. `docs/fuzzing.md` has the table.

use mgm_hw_model::{Fault, Geometry, Gid, Index, Lid, Qpn};
use rustc_hash::FxHashSet;

use super::super::bench::is_fault;
use super::super::{nth_group, nth_qp};
use crate::driver::{Call, Effect, PlannedFault, Verb};
use crate::scenario::{Scenario, Send, Statement};

/// A first byte from here up is followed by the three logarithms of any table.
const ANY_TABLE: u8 = 0xf0;
const ENTRY_SIZES: [u32; 4] = [256, 64, 256, 128];

const ATTACH: u8 = 0x00;
const DETACH: u8 = 0x60;
const ATTACH_MANY: u8 = 0xb0;
const DETACH_MANY: u8 = 0xb4;
const SEND: u8 = 0xb8;
const SET_GROUP: u8 = 0xc0;
const SET_QP: u8 = 0xc8;
const SET_LID: u8 = 0xd0;
const AUDIT: u8 = 0xd4;
const FAIL: u8 = 0xd8;
const FAIL_LATE: u8 = 0xdc;
const FAIL_ALLOCATION: u8 = 0xe0;
const RESERVED: u8 = 0xe2;

/// Few calls get past their eighth command, so only an operand from here up aims a fault further.
const ANY_POSITION: u8 = 0xe0;
/// How many groups and QPs an operand can name at one time.
const REGISTERS: usize = 16;
/// As a bucket: leave the group to the hash.
const UNPINNED: u16 = 0xffff;
const MAX_FAULTS_PER_CALL: usize = 4;
/// A larger table's audit would take a fuzzer milliseconds.
const MAX_AUDITED_ENTRIES: u32 = 256;

/// A decoded input. It is reused from one to the next.
#[derive(Debug, Default)]
pub struct Input {
    /// The table that it runs on.
    pub geometry: Geometry,
    pub(super) pins: Vec<(Gid, Index)>,
    pub(super) statements: Vec<Statement>,
    /// The groups whose bucket is settled: a GID keeps the one that it first had.
    settled: FxHashSet<Gid>,
}

/// The values that operands name.
struct Registers {
    /// Each group with its bucket, and whether it has been named yet.
    groups: [(Gid, u16, bool); REGISTERS],
    qps: [Qpn; REGISTERS],
    lid: Lid,
}

impl Default for Registers {
    /// Groups collide in fours.
    fn default() -> Self {
        Self {
            groups: std::array::from_fn(|number| (nth_group(number), number as u16 / 4, false)),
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
    pub fn decode(&mut self, mut bytes: &[u8]) {
        self.pins.clear();
        self.statements.clear();
        self.settled.clear();
        self.geometry = decode_table(&mut bytes).unwrap_or_default();
        let mut registers = Registers::default();
        while self.decode_operation(&mut bytes, &mut registers).is_some() {}
    }

    fn decode_operation(&mut self, bytes: &mut &[u8], registers: &mut Registers) -> Option<()> {
        let [opcode, operand] = take(bytes)?;
        let (high, low) = (usize::from(operand >> 4), usize::from(operand & 0xf));
        let nth = u32::from(operand % if operand < ANY_POSITION { 8 } else { 32 }) + 1;
        match opcode {
            ATTACH..SEND => {
                let attaches = matches!(opcode, ATTACH..DETACH | ATTACH_MANY..DETACH_MANY);
                let verb = if attaches { Verb::Attach } else { Verb::Detach };
                let count = if opcode < ATTACH_MANY { 1 } else { take::<1>(bytes)?[0] % 64 + 1 };
                let (group, lid) = (self.name_group(&mut registers.groups[high]), registers.lid);
                let qps = (0..count)
                    .map(|step| Qpn::from_word(registers.qps[low].get() + u32::from(step)));
                self.statements
                    .extend(qps.map(|qpn| Statement::Call(Call { verb, qpn, group, lid })));
            }
            SEND..SET_GROUP => {
                let group = self.name_group(&mut registers.groups[high]);
                self.statements.push(Statement::Send(Box::new(Send { group, ..Send::default() })));
            }
            SET_GROUP..SET_QP => {
                let (gid, bucket) =
                    (Gid::from_bytes(take(bytes)?), u16::from_be_bytes(take(bytes)?));
                registers.groups[high] = (gid, bucket, false);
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
            FAIL..FAIL_LATE => {
                self.push_fault(Statement::Fail(PlannedFault::command(nth, Fault::Fail)))
            }
            FAIL_LATE..FAIL_ALLOCATION => {
                self.push_fault(Statement::Fail(PlannedFault::command(nth, Fault::Late)))
            }
            FAIL_ALLOCATION..RESERVED => {
                self.push_fault(Statement::Fail(PlannedFault::allocation(nth)))
            }
            AUDIT..FAIL | RESERVED.. => {}
        }
        Some(())
    }

    fn name_group(&mut self, (group, bucket, is_named): &mut (Gid, u16, bool)) -> Gid {
        if !std::mem::replace(is_named, true) && self.settled.insert(*group) && *bucket != UNPINNED
        {
            self.pins.push((*group, Index::new(u32::from(*bucket) % self.geometry.heads())));
        }
        *group
    }

    /// No driver can get through a call in which everything fails, and that is no finding.
    fn push_fault(&mut self, fault: Statement) {
        let since_call =
            self.statements.iter().rev().take_while(|it| !matches!(it, Statement::Call(_)));
        if since_call.filter(|statement| is_fault(statement)).nth(MAX_FAULTS_PER_CALL - 1).is_none()
        {
            self.statements.push(fault);
        }
    }

    /// Whether it makes a command or an allocation fail.
    pub fn has_faults(&self) -> bool {
        self.statements.iter().any(is_fault)
    }

    /// The scenario that does the same.
    pub fn to_scenario(&self) -> Scenario {
        Scenario::new(
            self.geometry,
            self.pins.iter().copied().collect(),
            self.statements.iter().cloned(),
        )
    }
}

fn decode_table(bytes: &mut &[u8]) -> Option<Geometry> {
    let [first] = take(bytes)?;
    if first < ANY_TABLE {
        let entry_size = ENTRY_SIZES[usize::from(first >> 3) % ENTRY_SIZES.len()];
        return Geometry::with_defaults(Some(2 << (first & 0x7)), None, Some(entry_size)).ok();
    }
    let [entries, heads, size] = take(bytes)?.map(u32::from);
    let entries = entries % 21;
    Geometry::new(1 << entries, 1 << (heads % 16).min(entries), 64 << (size % 7)).ok()
}

/// A scenario's table, calls, sends, faults and audits as a fuzz input, and how many statements
/// had to be left out, in whole or in part, because the format has no place for them.
pub fn encode(scenario: &Scenario) -> (Vec<u8>, usize) {
    let table = scenario.geometry;
    let logarithms =
        [table.entries(), table.heads(), table.entry_size() as u32 / 64].map(|it| it.ilog2() as u8);
    let bytes = [ANY_TABLE].into_iter().chain(logarithms).collect();
    let mut encoder = Encoder {
        scenario,
        bytes,
        groups: Recent::default(),
        qps: Recent::default(),
        lid: Lid::FIRST_MULTICAST,
    };
    let left_out = scenario.statements().filter(|statement| !encoder.statement(statement)).count();
    (encoder.bytes, left_out)
}

fn position(nth: u32) -> u8 {
    (nth as u8 - 1) | if nth > 8 { ANY_POSITION } else { 0 }
}

struct Encoder<'a> {
    scenario: &'a Scenario,
    bytes: Vec<u8>,
    groups: Recent<Gid>,
    qps: Recent<Qpn>,
    lid: Lid,
}

impl Encoder<'_> {
    /// False if something of it is lost.
    fn statement(&mut self, statement: &Statement) -> bool {
        let operation = match *statement {
            Statement::Call(Call { verb, qpn, group, lid }) => {
                if std::mem::replace(&mut self.lid, lid) != lid {
                    self.bytes.extend([SET_LID].into_iter().chain(lid.get().to_be_bytes()));
                }
                [
                    if verb == Verb::Attach { ATTACH } else { DETACH },
                    self.group(group) | self.qp(qpn),
                ]
            }
            Statement::Send(ref send) => {
                let operand = self.group(send.group);
                self.bytes.extend([SEND, operand]);
                return **send == Send { group: send.group, ..Send::default() };
            }
            Statement::Audit if self.scenario.geometry.entries() <= MAX_AUDITED_ENTRIES => {
                [AUDIT, 0]
            }
            Statement::Fail(PlannedFault {
                nth: nth @ 1..=32,
                effect: Effect::Command(Fault::Late),
                onward: false,
            }) => [FAIL_LATE, position(nth)],
            Statement::Fail(PlannedFault {
                nth: nth @ 1..=32,
                effect: Effect::Command(Fault::Fail),
                onward: false,
            }) => [FAIL, position(nth)],
            Statement::Fail(PlannedFault {
                nth: nth @ 1..=32,
                effect: Effect::NoMemory,
                onward: false,
            }) => [FAIL_ALLOCATION, position(nth)],
            _ => return false,
        };
        self.bytes.extend(operation);
        true
    }

    fn group(&mut self, group: Gid) -> u8 {
        let (register, is_new) = self.groups.place(group);
        if is_new {
            let bucket =
                self.scenario.pins.get(group).map_or(UNPINNED, |bucket| bucket.get() as u16);
            self.bytes.extend([SET_GROUP, register << 4]);
            self.bytes.extend(group.to_bytes().into_iter().chain(bucket.to_be_bytes()));
        }
        register << 4
    }

    fn qp(&mut self, qpn: Qpn) -> u8 {
        let (register, is_new) = self.qps.place(qpn);
        if is_new {
            self.bytes.extend([SET_QP, register]);
            self.bytes.extend(&qpn.get().to_be_bytes()[1..]);
        }
        register
    }
}

/// Which value each register holds. They are overwritten in turn.
struct Recent<T> {
    values: [Option<T>; REGISTERS],
    next: usize,
}

impl<T: Copy> Default for Recent<T> {
    fn default() -> Self {
        Self { values: [None; REGISTERS], next: 0 }
    }
}

impl<T: PartialEq + Copy> Recent<T> {
    /// The register for a value, and whether it has to be loaded first.
    fn place(&mut self, value: T) -> (u8, bool) {
        if let Some(register) = self.values.iter().position(|&held| held == Some(value)) {
            return (register as u8, false);
        }
        let register = self.next;
        (self.values[register], self.next) = (Some(value), (register + 1) % REGISTERS);
        (register as u8, true)
    }
}
