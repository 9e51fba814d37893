//! The commands that a whole driver needs besides those of the multicast table. Which status a
//! real card gives for a mistake is unknown; these are the natural readings of the status names.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::device::PciDevice;
use super::layout::{
    AdapterInfo, DDR_SIZE, DdrInfo, Event, FirmwareInfo, PortSettings, QpMailbox, TableSizes,
};
use super::ports;
use super::queues::Queues;
use super::refusal::Refusal;
use super::surroundings::{PciObserver, Surroundings};
use crate::firmware::mailbox;
use crate::layout::management::Smp;
use crate::layout::{Command, DeviceLimits, InitHca, Status};
use crate::{HostMemory, QpState, Qpn};

/// Defines the commands, each with its opcode and the largest modifier that it takes.
macro_rules! operations {
    ($($name:ident = $opcode:literal / $modifier:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "the manuals' names")]
        enum Operation { $($name,)* }

        impl Operation {
            fn of(command: &Command) -> Option<Self> {
                match (command.opcode.get(), command.op_modifier) {
                    $(($opcode, 0..=$modifier) => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

operations! {
    SYS_EN = 0x01 / 0,
    SYS_DIS = 0x02 / 0,
    QUERY_DEV_LIM = 0x03 / 0,
    QUERY_FW = 0x04 / 0,
    QUERY_DDR = 0x05 / 0,
    QUERY_ADAPTER = 0x06 / 0,
    INIT_HCA = 0x07 / 0,
    CLOSE_HCA = 0x08 / 1,
    INIT_IB = 0x09 / 0,
    CLOSE_IB = 0x0a / 0,
    SET_IB = 0x0c / 0,
    SW2HW_MPT = 0x0d / 0,
    HW2SW_MPT = 0x0f / 1,
    WRITE_MTT = 0x11 / 0,
    MAP_EQ = 0x12 / 0,
    SW2HW_EQ = 0x13 / 0,
    HW2SW_EQ = 0x14 / 0,
    SW2HW_CQ = 0x16 / 0,
    HW2SW_CQ = 0x17 / 0,
    RST2INIT_QPEE = 0x19 / 0,
    INIT2RTR_QPEE = 0x1a / 0,
    RTR2RTS_QPEE = 0x1b / 0,
    RTS2RTS_QPEE = 0x1c / 0,
    SQERR2RTS_QPEE = 0x1d / 0,
    TO_ERR_QPEE = 0x1e / 0,
    RTS2SQD_QPEE = 0x1f / 0,
    SQD2RTS_QPEE = 0x20 / 0,
    ERR2RST_QPEE = 0x21 / 3,
    QUERY_QPEE = 0x22 / 0,
    CONF_SPECIAL_QP = 0x23 / 1,
    MAD_IFC = 0x24 / 7,
    INIT2INIT_QPEE = 0x2d / 0,
    SYNC_TPT = 0x2f / 0,
    NOP = 0x31 / 0,
    SQD2SQD_QPEE = 0x38 / 0,
}

/// In the modifier of a command that returns a context: leave the output mailbox alone.
const NO_OUTPUT: u8 = 1;
/// In the modifier of ERR2RST_QPEE: the QP may be in any state.
const FROM_ANY_STATE: u8 = 2;
/// In the input modifier of MAP_EQ, it unmaps; in that of RTS2SQD_QPEE, it asks for an event.
const FLAG: u32 = 1 << 31;

impl PciDevice {
    /// Runs a command that is not for the multicast table, and tells the observer why it failed.
    pub(super) fn execute(
        &mut self,
        command: &Command,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) -> Status {
        let Some(operation) = Operation::of(command) else {
            let (opcode, modifier) = (command.opcode, command.op_modifier);
            host.refuse(format_args!(
                "command {opcode} with modifier {modifier} gets BAD_OP: it is not emulated"
            ));
            return Status::BAD_OP;
        };
        let Err(Refusal(status, cause)) = self.run_on_card(operation, command, host) else {
            return Status::OK;
        };
        host.refuse(format_args!(
            "{operation:?} {:#x} gets {status}: {cause}",
            command.in_modifier
        ));
        status
    }

    fn run_on_card(
        &mut self,
        operation: Operation,
        command: &Command,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) -> Result<(), Refusal> {
        use Operation::*;
        let memory = &mut *host.memory;
        match (operation, self.card.initialised) {
            (NOP, _) | (SYS_EN | SYS_DIS, false) => Ok(()),
            (QUERY_DEV_LIM, _) => output(command, memory, &DeviceLimits::of_pci_device()),
            (QUERY_FW, _) => output(command, memory, &FirmwareInfo::of_model()),
            (QUERY_DDR, _) => output(command, memory, &DdrInfo::of_model()),
            (QUERY_ADAPTER, _) => output(command, memory, &AdapterInfo::of_model()),
            (INIT_HCA, false) => {
                let queues = Queues::new(&input::<TableSizes>(command, memory)?)?;
                let table =
                    input::<InitHca>(command, memory)?.geometry(crate::family::Family::InfiniHost);
                if table
                    .is_some_and(|it| u64::from(it.entries()) * it.entry_size() as u64 > DDR_SIZE)
                {
                    return Err(Refusal::TABLE_TOO_LARGE);
                }
                let illegal = |status| Refusal(status, "the multicast table is not legal");
                self.card.execute(command, memory).map_err(illegal)?;
                self.queues = queues;
                Ok(())
            }
            (SYS_EN | SYS_DIS | INIT_HCA, true) => {
                Err(Refusal(Status::BAD_SYS_STATE, "CLOSE_HCA must come first"))
            }
            (_, false) => Err(Refusal(Status::BAD_SYS_STATE, "INIT_HCA must come first")),
            (CLOSE_HCA, true) => {
                self.close();
                Ok(())
            }
            (_, true) => self.run_on_object(operation, command, host),
        }
    }

    fn run_on_object(
        &mut self,
        operation: Operation,
        command: &Command,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) -> Result<(), Refusal> {
        use Operation::*;
        let (queues, memory, number) = (&mut self.queues, &mut *host.memory, command.in_modifier);
        match operation {
            INIT_IB | CLOSE_IB => {
                self.switch_port(ports::checked(number)?, operation == INIT_IB, host)
            }
            SET_IB => {
                let (port, wanted) =
                    (ports::checked(number)?, input::<PortSettings>(command, memory)?);
                self.set_capabilities(port, wanted.capabilities.get(), host);
            }
            MAD_IFC => {
                let mut mad: Smp = input(command, memory)?;
                self.answer_management(&mut mad, ports::checked(number & 0xff)?, host);
                output(command, host.memory, &mad)?;
            }
            SW2HW_MPT => queues.regions.open(number, input(command, memory)?)?,
            HW2SW_MPT => {
                let regions = &mut queues.regions.contexts;
                let key = regions.number_at(number).ok_or(Refusal::NOT_OWNED)?;
                output(command, memory, regions.get(key).ok_or(Refusal::NOT_OWNED)?)?;
                regions.remove(key);
            }
            WRITE_MTT => queues.regions.write_pages(&input(command, memory)?, number)?,
            SYNC_TPT => {}
            MAP_EQ => queues.events.route(command.in_param, number & !FLAG, number & FLAG != 0)?,
            SW2HW_EQ => queues.events.open(number, input(command, memory)?)?,
            HW2SW_EQ => {
                output(command, memory, queues.events.context(number)?)?;
                queues.events.close(number);
            }
            SW2HW_CQ => queues.open_cq(number, input(command, memory)?)?,
            HW2SW_CQ => {
                let queue = queues.cqs.get(number).ok_or(Refusal::NOT_OWNED)?;
                output(command, memory, &queue.context)?;
                queues.cqs.remove(number);
            }
            CONF_SPECIAL_QP if number > Qpn::MULTICAST.get() || !number.is_multiple_of(2) => {
                return Err(Refusal(
                    Status::BAD_PARAM,
                    "the first of the pair must be an even QPN",
                ));
            }
            CONF_SPECIAL_QP => {
                queues.special_qps[usize::from(command.op_modifier)] =
                    (number != 0).then_some(number);
            }
            _ => self.run_on_qp(operation, command, host)?,
        }
        Ok(())
    }

    fn run_on_qp(
        &mut self,
        operation: Operation,
        command: &Command,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) -> Result<(), Refusal> {
        use Operation::*;
        use QpState::{Init, Rtr, Rts, Sqd, Sqe};
        let Self { card, queues, ports, .. } = self;
        let qpn = Qpn::try_from(command.in_modifier & !FLAG)
            .or(Err(Refusal(Status::BAD_PARAM, "end-to-end contexts are not emulated")))?;
        let states = match operation {
            INIT2INIT_QPEE => (Init, Init),
            INIT2RTR_QPEE => (Init, Rtr),
            RTR2RTS_QPEE => (Rtr, Rts),
            RTS2RTS_QPEE => (Rts, Rts),
            RTS2SQD_QPEE => (Rts, Sqd),
            SQD2SQD_QPEE => (Sqd, Sqd),
            SQD2RTS_QPEE => (Sqd, Rts),
            SQERR2RTS_QPEE => (Sqe, Rts),
            RST2INIT_QPEE => {
                let wanted: QpMailbox = input(command, host.memory)?;
                return queues.open_qp(card, ports, qpn, wanted.context);
            }
            TO_ERR_QPEE => return queues.break_qp(card, qpn, host),
            ERR2RST_QPEE => {
                let is_in_error = card.qp(qpn).is_some_and(|qp| qp.state == QpState::Error);
                if !is_in_error && command.op_modifier & FROM_ANY_STATE == 0 {
                    return Err(Refusal(Status::BAD_QPEE_STATE, "the QP is not in error"));
                }
                output(command, host.memory, &queues.query_qp(card, qpn))?;
                queues.qps.remove(qpn.get());
                card.remove_qp(qpn);
                return Ok(());
            }
            _ => return output(command, host.memory, &queues.query_qp(card, qpn)),
        };
        queues.modify_qp(card, ports, qpn, states, &input(command, host.memory)?)?;
        if operation == RTS2SQD_QPEE && command.in_modifier & FLAG != 0 {
            queues.announce(Event::send_queue_drained(qpn), host);
        }
        self.run_send_queue(qpn, host);
        Ok(())
    }
}

fn input<T>(command: &Command, memory: &impl HostMemory) -> Result<T, Refusal>
where
    T: FromBytes + IntoBytes,
{
    let mut value = T::new_zeroed();
    memory.read(mailbox(command.in_param)?, value.as_mut_bytes())?;
    Ok(value)
}

fn output<T>(command: &Command, memory: &mut impl HostMemory, value: &T) -> Result<(), Refusal>
where
    T: IntoBytes + Immutable,
{
    // For MAD_IFC the same bit waives a key check.
    if command.op_modifier & NO_OUTPUT == 0 || Operation::of(command) == Some(Operation::MAD_IFC) {
        memory.write(mailbox(command.out_param)?, value.as_bytes())?;
    }
    Ok(())
}
