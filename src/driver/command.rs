//! The table commands, and how one is posted to the card's command register.

use mgm_hw_model::layout::{Command, CommandRegister, Opcode, Status};
use mgm_hw_model::{Card, Index, Observer};

use super::mailboxes::Mailbox;
use crate::text::Errno;

/// Why a command gave no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// The firmware completed it with this status, and it had no effect.
    #[error("firmware status {0}")]
    Status(Status),
    /// It did not complete in time. It may have taken effect.
    #[error("the command timed out")]
    Timeout,
    /// The host has stopped the driver, which should return at once.
    #[error("the host has stopped the driver")]
    Stopped,
}

/// As mthca maps them.
impl From<CommandError> for Errno {
    fn from(error: CommandError) -> Self {
        match error {
            CommandError::Status(status) => Self::from_status(status),
            CommandError::Timeout | CommandError::Stopped => Self::EBUSY,
        }
    }
}

/// A command that works on the table.
#[derive(Clone, Copy, Debug)]
pub enum TableCommand {
    Hash,
    /// MGID_HASH with the function that a ConnectX has for Ethernet keys.
    EthernetHash,
    Read(Index),
    Write(Index),
    /// WRITE_MGM to the default entry that this input modifier names.
    WriteDefault(u32),
}

impl TableCommand {
    #[inline(always)]
    pub(super) fn on(self, mailbox: &Mailbox) -> Command {
        let address = mailbox.address() as u64;
        let (opcode, index, input, output) = match self {
            Self::Hash | Self::EthernetHash => (Opcode::MGID_HASH, 0, address, 0),
            Self::Read(index) => (Opcode::READ_MGM, index.get(), 0, address),
            Self::Write(index) => (Opcode::WRITE_MGM, index.get(), address, 0),
            Self::WriteDefault(which) => (Opcode::WRITE_MGM, which, address, 0),
        };
        let mut command = Command::new(opcode);
        (command.in_modifier, command.in_param, command.out_param) = (index, input, output);
        command.op_modifier = matches!(self, Self::EthernetHash | Self::WriteDefault(_)).into();
        command
    }
}

/// Writes the register word by word, the go bit last, and polls it once.
#[inline(always)]
pub(super) fn post(
    card: &mut Card,
    command: &Command,
    memory: &mut Vec<u8>,
    observer: &mut impl Observer,
) -> Result<u16, CommandError> {
    let mut command = *command;
    command.toggle = card.next_toggle();
    let words = CommandRegister::posting(&command);
    // Spelled out, since a loop is not unrolled and then costs a fifth of the whole call.
    macro_rules! write_words {
        ($($offset:expr),*) => {
            $(card.write_register($offset, words.word($offset).unwrap_or(0), memory, observer);)*
        };
    }
    write_words!(0x00, 0x04, 0x08, 0x0c, 0x10, 0x14, CommandRegister::CONTROL);

    let register = card.register();
    if register.go() {
        card.complete_late_command();
        return Err(CommandError::Timeout);
    }
    match register.status() {
        Status::OK => Ok(register.command().out_param as u16),
        status => Err(CommandError::Status(status)),
    }
}
