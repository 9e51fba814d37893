//! The wordings of the cards' drivers.

use mgm_hw_model::Geometry;
use mgm_hw_model::layout::{Opcode, Status};

use crate::driver::Verb;
use crate::log::parse::form::{Form, Printer, Rows};
use crate::log::parse::message::{CardMessage, CommandFailure, DriverError, Message, Site};
use crate::log::parse::pattern::Fields;
use crate::text::wording::mthca;

/// mlx4's opcodes for attaching and detaching a rule of device-managed steering.
const STEERING_RULE_COMMANDS: [u16; 2] = [0x65, 0x66];

pub fn driver_errors(forms: &mut Vec<Form>) {
    let mut rows = Rows(forms, Printer::Card, Message::DriverError);
    for (wording, opcode, site) in [
        (mthca::HASH_FAILED, Opcode::MGID_HASH, Site::Unknown),
        (mthca::READ_FAILED, Opcode::READ_MGM, Site::Unknown),
        (mthca::WRITE_FAILED, Opcode::WRITE_MGM, Site::AttachWrite),
        (mthca::TAIL_READ_FAILED, Opcode::READ_MGM, Site::AttachTailRead),
        (mthca::READ_RETURNED, Opcode::READ_MGM, Site::DetachRead),
        (mthca::WRITE_RETURNED, Opcode::WRITE_MGM, Site::LaterWrite),
    ] {
        rows.add(wording, move |f| {
            Some(DriverError::CommandFailed(opcode, CommandFailure::Errno(f.errno(0)?), site))
        });
    }
    // Until 2011, mthca printed the firmware's status as it came.
    for opcode in [Opcode::MGID_HASH, Opcode::READ_MGM, Opcode::WRITE_MGM] {
        rows.add(format!("{opcode} returned status %x"), move |f| {
            Some(DriverError::CommandFailed(opcode, status(f, 0)?, Site::Unknown))
        });
    }
    rows.fixed(mthca::ZERO_GID_IN_AMGM, DriverError::ZeroGidInChain);
    rows.fixed(mthca::NO_AMGM_ENTRIES, DriverError::TableFull);
    rows.add(mthca::GROUP_FULL, |f| f.index(0).map(DriverError::GroupFull));
    rows.add(mthca::ALREADY_MEMBER, |f| f.qpn(0).map(DriverError::AlreadyMember));
    rows.add(mthca::GROUP_NOT_FOUND, |f| Some(DriverError::GroupNotFound(f.gid(0))));
    rows.add(mthca::QP_NOT_FOUND, |f| f.qpn(0).map(DriverError::QpNotFound));
    // mlx4 has all of those, and these too.
    rows.fixed("mcg table is full", DriverError::NoRoomForRule);
    rows.fixed("Fail to register network rule", DriverError::RuleRefused(Verb::Attach));
    rows.fixed("Fail to detach network rule", DriverError::RuleRefused(Verb::Detach));
    rows.fixed("Got AMGM index %d < %d", DriverError::HeadInChain);
    rows.fixed("MGM entry %d had AMGM index %d < %d", DriverError::HeadInChain);
    rows.fixed("entry %d had next AMGM index %d < %d", DriverError::HeadInChain);
    let mut rows = Rows(forms, Printer::Tool, Message::DriverError);
    rows.add("multicast attach op failed, err %d", |f| f.errno(0).map(DriverError::AttachReturned));
    for (wording, verb) in [("attaching", Verb::Attach), ("detaching", Verb::Detach)] {
        rows.add(format!("failed {wording} QPN 0x%x, MGID %G"), move |f| {
            Some(DriverError::Mlx5Failed(verb, f.qpn(0)?, f.gid(1)))
        });
    }

    let mut rows = Rows(forms, Printer::Card, |message| message);
    rows.add("Command %x completed with status %x", |f| failed_command(f, status(f, 1)?));
    rows.add("command 0x%x failed: fw status = 0x%x", |f| failed_command(f, status(f, 1)?));
    rows.add("command 0x%x timed out", |f| failed_command(f, CommandFailure::Timeout));
}

fn status(f: &Fields<'_>, field: usize) -> Option<CommandFailure> {
    Some(CommandFailure::Status(Status::new(f.number(field)?)))
}

/// The first value is the opcode.
fn failed_command(f: &Fields<'_>, failure: CommandFailure) -> Option<Message> {
    let opcode = Opcode::new(f.number(0)?);
    Some(match opcode.is_table_command() || STEERING_RULE_COMMANDS.contains(&opcode.get()) {
        true => Message::DriverError(DriverError::Firmware(opcode, failure)),
        false => Message::Card(CardMessage::OtherFailure(failure)),
    })
}

pub fn cards(forms: &mut Vec<Form>) {
    let failed =
        |f: &Fields<'_>| Some(CardMessage::OtherFailure(CommandFailure::Errno(f.errno(1)?)));
    let mut rows = Rows(forms, Printer::Card, Message::Card);
    rows.add("Hash for %G is %x", |f| Some(CardMessage::Bucket(f.gid(0), f.index(1)?)));
    rows.fixed("Max QP/MCG: %d, reserved MGMs: %d", CardMessage::MisprintedLimit);
    rows.add("HW2SW_%s failed (%d)", failed);
    rows.add("SW2HW_%s failed (%d)", failed);
    rows.add("modify QP %d->%d returned %d", |f| {
        Some(CardMessage::OtherFailure(CommandFailure::Errno(f.errno(2)?)))
    });
    for wording in ["failed to modify QP to %s: %d", "failed to modify QP to %s, ret = %d"] {
        Rows(forms, Printer::AnyInterface, Message::Card).add(wording, failed);
    }
    // Resource 8 is the multicast table: its rank, log2 of its entries, its address and its size.
    Rows(forms, Printer::Tool, Message::Card).add("profile[%d]--8/%d @ 0x%x (size 0x%x)", |f| {
        let entries = 1u32.checked_shl(f.number(1)?)?;
        let entry_size = (f.number::<u64>(3)? / u64::from(entries)).try_into().ok()?;
        Geometry::new(entries, 1, entry_size).ok()?;
        Some(CardMessage::Profile { entries, entry_size })
    });
    // Old kernels put the product's name in front of the address.
    Rows(forms, Printer::Probe, Message::Card)
        .fixed("ib_mthca: Initializing %*%P", CardMessage::Probe);
}
