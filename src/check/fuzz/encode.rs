//! From a scenario to the bytes of a fuzz input: of version 1 if that can say it all.

use mgm_hw_model::{Family, Fault, Key, Lid, Loopback, Port, Qpn};

use super::format::*;
use crate::driver::{Effect, PlannedFault, Request};
use crate::scenario::{HostScenario, Send, Statement};

/// A scenario's table, calls, sends, faults and audits as a fuzz input, and how many statements
/// had to be left out, in whole or in part, because the format has no place for them.
pub fn encode(scenario: &HostScenario) -> (Vec<u8>, usize) {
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
        needs_mark: false,
    };
    let left_out = scenario.machine.differences().count()
        + scenario.init_faults.iter().filter(|&&it| !encoder.fault(it, INIT_FAULT)).count()
        + scenario.statements().filter(|statement| !encoder.statement(statement)).count();
    let is_version_1 = table.family() == Family::default() && !encoder.needs_mark;
    let mark = if is_version_1 { &[] } else { mark_of(table.family()) };
    ([mark, &encoder.bytes].concat(), left_out)
}

struct Encoder<'a> {
    scenario: &'a HostScenario,
    bytes: Vec<u8>,
    groups: Recent<Key>,
    qps: Recent<Qpn>,
    lid: Lid,
    needs_mark: bool,
}

impl Encoder<'_> {
    /// False if something of it is lost.
    fn statement(&mut self, statement: &Statement) -> bool {
        let operation = match *statement {
            Statement::Call(Request::Promisc { qpn, class, on }) => [
                if on { PROMISC_ON } else { PROMISC_OFF },
                (class.position() as u8) << 6 | self.qp(qpn),
            ],
            Statement::Call(Request::Attach { qpn, key, lid, loopback: Loopback::Off }) => {
                let operand = self.group(key) | self.qp(qpn);
                self.bytes.extend([ATTACH_WITHOUT_LOOPBACK, operand]);
                return lid == Lid::FIRST_MULTICAST;
            }
            Statement::Call(
                call @ (Request::Attach { qpn, key, lid, .. } | Request::Detach { qpn, key, lid }),
            ) => {
                if std::mem::replace(&mut self.lid, lid) != lid {
                    self.bytes.extend([SET_LID].into_iter().chain(lid.get().to_be_bytes()));
                }
                let opcode = if matches!(call, Request::Attach { .. }) { ATTACH } else { DETACH };
                [opcode, self.group(key) | self.qp(qpn)]
            }
            Statement::SendFrame(mac, port, None) => [SEND, self.group(Key::ethernet(mac, port))],
            Statement::Send(ref send) => {
                let operand = self.group(send.group.into());
                self.bytes.extend([SEND, operand]);
                return **send == Send { group: send.group, ..Send::default() };
            }
            Statement::Audit if self.scenario.geometry.entries() <= MAX_AUDITED_ENTRIES => {
                [AUDIT, 0]
            }
            Statement::Fail(fault) => return self.fault(fault, ANY_FAULT),
            _ => return false,
        };
        self.bytes.extend(operation);
        true
    }

    /// `opcode` is for a fault that version 1 has no operation for.
    fn fault(&mut self, fault: PlannedFault, opcode: u8) -> bool {
        let position = match fault.nth {
            nth @ 1..=8 => nth as u8 - 1,
            nth @ 9..=32 => (nth as u8 - 1) | ANY_POSITION,
            _ => return false,
        };
        match (opcode, fault.effect, fault.onward) {
            (ANY_FAULT, Effect::Command(Fault::Fail), false) => self.bytes.extend([FAIL, position]),
            (ANY_FAULT, Effect::Command(Fault::Late), false) => {
                self.bytes.extend([FAIL_LATE, position]);
            }
            (ANY_FAULT, Effect::NoMemory, false) => self.bytes.extend([FAIL_ALLOCATION, position]),
            (_, effect, onward) => {
                let Some(kind) = EFFECTS.iter().position(|&it| it == effect) else { return false };
                self.bytes.extend([opcode, position, kind as u8 | if onward { ONWARD } else { 0 }]);
                self.needs_mark = true;
            }
        }
        true
    }

    fn group(&mut self, group: Key) -> u8 {
        let (register, is_new) = self.groups.place(group);
        if is_new {
            let bucket =
                self.scenario.pins.get(group).map_or(UNPINNED, |bucket| bucket.get() as u16);
            let kind = match group.mac_and_port() {
                Some((_, Port::FIRST)) => IS_MAC,
                Some(_) => IS_MAC | ON_SECOND_PORT,
                None => 0,
            };
            self.bytes.extend([SET_GROUP, register << 4 | kind]);
            self.bytes.extend(group.gid().to_bytes().into_iter().chain(bucket.to_be_bytes()));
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
