//! What each command does. Which status a real card gives for a mistake is unknown; these are the
//! natural readings of the status names.

use zerocopy::{FromZeros, IntoBytes};

use crate::card::Card;
use crate::chain::Entries;
use crate::ids::{Gid, Index};
use crate::key::Key;
use crate::layout::{Command, DeviceLimits, InitHca, MAILBOX_SIZE, Opcode, Status};
use crate::memory::{BadAddress, HostMemory};

impl Card {
    /// Runs a command. MGID_HASH alone has a result.
    #[inline(always)]
    pub(crate) fn execute(
        &mut self,
        command: &Command,
        memory: &mut (impl HostMemory + ?Sized),
    ) -> Result<Option<(Gid, Index)>, Status> {
        if command.op_modifier != 0 && !self.has_variant(command) {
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
                let key = Key::new(group, command.hashed_protocol());
                return Ok(Some((group, self.bucket(key))));
            }
            Opcode::READ_MGM => {
                let entry = self.table.entry(index).ok_or(Status::BAD_INDEX)?;
                memory.write(mailbox(command.out_param)?, entry.bytes())?;
            }
            Opcode::WRITE_MGM if command.is_default_write() => {
                let class = command.default_class();
                let entry = class.and_then(|class| self.table.default_bytes_mut(class));
                memory.read(mailbox(command.in_param)?, entry.ok_or(Status::BAD_PARAM)?)?;
            }
            Opcode::WRITE_MGM => {
                let entry = self.table.bytes_mut(index).ok_or(Status::BAD_INDEX)?;
                memory.read(mailbox(command.in_param)?, entry)?;
            }
            Opcode::QUERY_DEV_LIM => {
                let limits = DeviceLimits::of_model(self.model);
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

    /// Whether the card knows this opcode modifier, which is not 0. CLOSE_HCA's is a panic flag.
    #[inline]
    fn has_variant(&self, command: &Command) -> bool {
        command.op_modifier == 1
            && match command.opcode {
                Opcode::CLOSE_HCA => true,
                Opcode::MGID_HASH | Opcode::WRITE_MGM => self.model.description().has_ethernet,
                _ => false,
            }
    }

    fn init_hca(
        &mut self,
        command: &Command,
        memory: &(impl HostMemory + ?Sized),
    ) -> Result<(), Status> {
        if self.initialised {
            return Err(Status::BAD_SYS_STATE);
        }
        let mut parameters = InitHca::new_zeroed();
        memory.read(mailbox(command.in_param)?, parameters.as_mut_bytes())?;
        self.table.reset(parameters.geometry(self.model.family()).ok_or(Status::BAD_PARAM)?);
        self.steers_unicast = parameters.steers_unicast();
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
