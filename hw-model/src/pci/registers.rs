//! The words of BAR 0 and BAR 2. Source of the offsets: `mthca_config_reg.h` and `mthca_reset.c`.

use super::device::PciDevice;
use super::layout::{DOORBELL_PAGE_SIZE, Doorbell, Event, INTX_PIN, Side, Syndrome};
use super::surroundings::{PciObserver, Surroundings};
use crate::layout::CommandRegister;
use crate::{Completion, HostMemory, QpState};

const COMMAND: u64 = CommandRegister::BAR_OFFSET;
const COMMAND_CONTROL: u64 = COMMAND + CommandRegister::CONTROL as u64;
// Each of these is 64 bits wide, with its high word first.
const CAUSES: u64 = 0x8_0700;
const CLEAR_CAUSES: u64 = 0x8_0708;
const CLEAR_INTERRUPT: u64 = 0xf_00d8;
const RESET: u64 = 0xf_0010;

impl PciDevice {
    pub(super) fn read_register(
        &mut self,
        offset: u64,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) -> u32 {
        // With no clock, a command is late until the driver looks whether it may post another.
        if offset == COMMAND_CONTROL && self.card.register().go() {
            self.card.complete_late_command();
            self.announce_command(host);
        }
        match offset {
            COMMAND..=COMMAND_CONTROL => {
                self.card.register().word((offset - COMMAND) as usize).unwrap_or(0)
            }
            _ if offset & !4 == CAUSES => (self.queues.events.causes >> shift_of(offset)) as u32,
            _ => 0,
        }
    }

    pub(super) fn write_register(
        &mut self,
        offset: u64,
        word: u32,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) {
        let (events, bits) = (&mut self.queues.events, u64::from(word) << shift_of(offset));
        match offset {
            COMMAND..=COMMAND_CONTROL => {
                let is_posted = self.card.latch((offset - COMMAND) as usize, word);
                if is_posted {
                    self.run_posted(host);
                }
            }
            RESET if word & 1 != 0 => self.reset(),
            _ if offset & !4 == CLEAR_CAUSES => events.causes &= !bits,
            _ if offset & !4 == CLEAR_INTERRUPT => events.intx &= bits >> INTX_PIN & 1 == 0,
            _ => {}
        }
    }

    fn run_posted(&mut self, host: &mut Surroundings<impl HostMemory, impl PciObserver>) {
        let command = self.card.register().command();
        if command.opcode.is_table_command() {
            self.card.run_posted(host.memory, host.observer);
        } else {
            host.observer.before(&command, self.card.table());
            let status = self.execute(&command, host);
            let completion = Completion { status, hashed: None, fault: None };
            host.observer.after(&command, &completion, self.card.table());
            self.card.register.complete(status, None);
        }
        self.announce_command(host);
    }

    /// Posts the event for the command in the register, if it is complete and asked for one.
    fn announce_command(&mut self, host: &mut Surroundings<impl HostMemory, impl PciObserver>) {
        let (register, command) = (self.card.register(), self.card.register().command());
        if command.by_event && !register.go() {
            let event = Event::command(command.token, register.status(), command.out_param);
            self.queues.announce(event, host);
        }
    }

    /// A doorbell rings with its second word, so that a 32-bit host can write them one by one.
    pub(super) fn write_doorbell(
        &mut self,
        offset: u64,
        word: u32,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) {
        let (page, within) = ((offset / DOORBELL_PAGE_SIZE) as u32, offset % DOORBELL_PAGE_SIZE);
        if within.is_multiple_of(8) {
            self.half_rung.insert(offset, word);
            return;
        }
        let (within, high) = (within - 4, self.half_rung.remove(&(offset - 4)));
        let result = match high.map(|high| Doorbell::decode(within, high, word)) {
            Some(Some(doorbell)) => self.ring(page, doorbell, host),
            Some(None) => Err("it is not emulated"),
            None => Err("its first word was not written"),
        };
        if let Err(cause) = result {
            let high = high.unwrap_or(0);
            host.refuse(format_args!(
                "doorbell {within:#x} of page {page} ({high:08x} {word:08x}) is ignored: {cause}"
            ));
        }
    }

    fn ring(
        &mut self,
        page: u32,
        doorbell: Doorbell,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) -> Result<(), &'static str> {
        match doorbell {
            Doorbell::Send { qpn, first } => {
                self.queues.post(page, qpn, Side::Send, (first, 1))?;
                self.run_send_queue(qpn, host);
            }
            Doorbell::Receive { qpn, first, count } => {
                self.queues.post(page, qpn, Side::Receive, (first, count))?;
                if self.card.qp(qpn).is_some_and(|qp| qp.state == QpState::Error) {
                    self.queues.flush(qpn, Side::Receive, Syndrome::Flushed, host);
                }
            }
            Doorbell::Cq { number, request } => self.queues.ring_cq(page, number, request, host)?,
            Doorbell::Eq { number, request } => {
                self.queues.events.ring(page, number, request, host.observer)?;
            }
        }
        Ok(())
    }
}

/// Where the word at an offset lies in a 64-bit register.
fn shift_of(offset: u64) -> u32 {
    if offset.is_multiple_of(8) { 32 } else { 0 }
}
