//! Byte layouts, with no behaviour. Every multi-byte field is big-endian, and every bit pattern
//! is representable, because a wrong one is evidence.

mod command;
mod entry;
mod mailbox;
pub(crate) mod management;
mod packet;

pub use command::{Command, CommandRegister, Opcode, Status};
pub use entry::{Entry, EntryMut, Slot};
pub use mailbox::{DeviceLimits, InitHca, MAILBOX_SIZE};
pub(crate) use packet::Service;
pub use packet::{Addressing, Packet, PacketError};
