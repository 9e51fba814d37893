//! What each command does. Which status a real card gives for a mistake is unknown; these are the
//! natural readings of the status names.

use zerocopy::{FromZeros, IntoBytes};

use crate::layout::{Command, DeviceLimits, InitHca, MAILBOX_SIZE, Opcode, Status};
use crate::{BadAddress, Card, Entries, Gid, HostMemory, Index};

impl Card {
    /// Runs a command. MGID_HASH alone has a result.
    #[inline(always)]
    pub(crate) fn execute(
        &mut self,
        command: &Command,
        memory: &mut impl HostMemory,
    ) -> Result<Option<(Gid, Index)>, Status> {
        // CLOSE_HCA's modifier is a panic flag; no other command here has variants.
        if command.op_modifier > u8::from(command.opcode == Opcode::CLOSE_HCA) {
            return Err(Status::BAD_OP);
        }
        if command.opcode.is_table_command() && !self.initialised {
            return Err(Status::BAD_SYS_STATE);
        }
        let index = Index::new(command.in_modifier);
        match command.opcode {
            Opcode::MGID_HASH => {
                let mut bytes = [0; 16];
                memory.read(mailbox(command.in_param)?, &mut bytes)?;
                let group = Gid::from_bytes(bytes);
                return Ok(Some((group, self.bucket(group))));
            }
            Opcode::READ_MGM => {
                let entry = self.table.entry(index).ok_or(Status::BAD_INDEX)?;
                memory.write(mailbox(command.out_param)?, entry.bytes())?;
            }
            Opcode::WRITE_MGM => {
                let entry = self.table.bytes_mut(index).ok_or(Status::BAD_INDEX)?;
                memory.read(mailbox(command.in_param)?, entry)?;
            }
            Opcode::QUERY_DEV_LIM => {
                let limits = DeviceLimits::of_card_with(self.model.ports());
                memory.write(mailbox(command.out_param)?, limits.as_bytes())?;
            }
            Opcode::INIT_HCA => self.init_hca(command, memory)?,
            Opcode::CLOSE_HCA if self.initialised => self.initialised = false,
            Opcode::CLOSE_HCA => return Err(Status::BAD_SYS_STATE),
            Opcode::NOP => {}
            _ => return Err(Status::BAD_OP),
        }
        Ok(None)
    }

    fn init_hca(&mut self, command: &Command, memory: &impl HostMemory) -> Result<(), Status> {
        if self.initialised {
            return Err(Status::BAD_SYS_STATE);
        }
        let mut parameters = InitHca::new_zeroed();
        memory.read(mailbox(command.in_param)?, parameters.as_mut_bytes())?;
        self.table.reset(parameters.geometry().ok_or(Status::BAD_PARAM)?);
        self.initialised = true;
        Ok(())
    }
}

#[inline]
pub(crate) fn mailbox(address: u64) -> Result<u64, BadAddress> {
    if address.is_multiple_of(MAILBOX_SIZE as u64) { Ok(address) } else { Err(BadAddress) }
}

impl From<BadAddress> for Status {
    fn from(_: BadAddress) -> Self {
        Self::BAD_PARAM
    }
}
