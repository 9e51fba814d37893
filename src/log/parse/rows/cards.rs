//! The wordings of the cards' drivers.

use mgm_hw_model::Geometry;
use mgm_hw_model::layout::{Opcode, Status};

use crate::driver::Verb::{self, Attach, Detach};
use crate::log::diagnosis::{Advice, Layer};
use crate::log::input::Fields;
use crate::log::parse::message::{
    CardMessage, Cause, CommandFailure, Failure, Message, Reporter, Site,
};
use crate::log::parse::row::{Printer, Row, Rows};
use crate::log::phrases::{CHECK_CARD, CHECK_LIMITS};
use crate::report::rules::{log as rules, table};
use crate::text::Errno;
use crate::text::wording::mthca;

/// mlx4's opcodes for attaching and detaching a rule of device-managed steering.
const STEERING_RULE_COMMANDS: [u16; 2] = [0x65, 0x66];

pub const GROUP_FULL: Advice = Advice::new(
    &rules::GROUP_FULL,
    Layer::Application,
    "{entry} is full: it takes no more QPs",
)
.next(
    "see the limit, and attach fewer QPs to one group: ibv_devinfo -v | grep max_mcast_qp_attach; \
         on a ConnectX, mlx4_core's log_num_mgm_entry_size raises it",
);
pub const NOT_A_MEMBER: Advice = Advice::new(
    &rules::NOT_A_MEMBER,
    Layer::Application,
    "the table does not hold that QP in that group",
)
.next("look for an earlier detach, or an earlier failure: dmesg | grep -E 'MGM|MGID'");

/// A line that gives its own cause. `errno` is what mthca returns after it.
fn stated(verb: Option<Verb>, errno: Option<Errno>, advice: &'static Advice) -> Failure {
    let cause = Some(Cause::Stated(advice));
    Failure { verb, cause, errno, is_errno_inferred: errno.is_some(), ..Failure::default() }
}

#[rustfmt::skip]
pub fn failures(all: &mut Vec<Row>) {
    let (invalid, full) = (Some(Errno::EINVAL), Some(Errno::ENOMEM));
    let mut rows = Rows(all, Printer::Card, Message::Failure);
    for (wording, opcode, site) in [
        (mthca::HASH_FAILED, Opcode::MGID_HASH, Site::Unknown),
        (mthca::READ_FAILED, Opcode::READ_MGM, Site::Unknown),
        (mthca::WRITE_FAILED, Opcode::WRITE_MGM, Site::AttachWrite),
        (mthca::TAIL_READ_FAILED, Opcode::READ_MGM, Site::AttachTailRead),
        (mthca::READ_RETURNED, Opcode::READ_MGM, Site::DetachRead),
        (mthca::WRITE_RETURNED, Opcode::WRITE_MGM, Site::LaterWrite),
    ] {
        rows.add(wording, move |f| Some(command_failed(opcode, CommandFailure::Errno(f.errno(0)?), site)));
    }
    // Until 2011, mthca printed the firmware's status as it came.
    for opcode in [Opcode::MGID_HASH, Opcode::READ_MGM, Opcode::WRITE_MGM] {
        rows.add(format!("{opcode} returned status %x"), move |f| Some(command_failed(opcode, status(f, 0)?, Site::Unknown)));
    }
    rows.fixed(mthca::ZERO_GID_IN_AMGM, stated(None, invalid, &const {
        Advice::new(&table::ZERO_GID_IN_CHAIN, Layer::Driver, "a chain leads to an unused entry, so the table is corrupt")
            .next("reload the driver; to find the write that does it, trace it (docs/bring-up.md)")
    }));
    rows.fixed(mthca::NO_AMGM_ENTRIES, stated(Some(Attach), full, &const {
        Advice::new(&rules::TABLE_FULL, Layer::Application, "no overflow (AMGM) entry is left for a new group")
            .next("see the limit, and use fewer groups: ibv_devinfo -v | grep max_mcast_grp; on an InfiniHost, ib_mthca's num_mcg raises it")
    }));
    let (group_full, absent) = (stated(Some(Attach), full, &GROUP_FULL), stated(Some(Detach), invalid, &NOT_A_MEMBER));
    rows.add(mthca::GROUP_FULL, move |f| Some(Failure { entry: Some(f.index(0)?), ..group_full }));
    rows.add(mthca::GROUP_NOT_FOUND, move |f| Some(Failure { group: Some(f.gid(0)), ..absent }));
    rows.add(mthca::QP_NOT_FOUND, move |f| Some(Failure { qpn: Some(f.qpn(0)?), ..absent }));
    let repeated = Failure { verb: Some(Attach), cause: Some(Cause::AlreadyMember), ..Failure::default() };
    rows.add(mthca::ALREADY_MEMBER, move |f| Some(Failure { qpn: Some(f.qpn(0)?), ..repeated }));

    // mlx4 has all of those, and these too.
    rows.fixed("mcg table is full", stated(Some(Attach), None, &const {
        Advice::new(&rules::TABLE_FULL, Layer::Firmware, "the firmware refused a steering rule, for lack of room")
            .next("use fewer groups and rules, or try another steering mode: mlx4_core's log_num_mgm_entry_size")
    }));
    for (wording, verb) in [("Fail to register network rule", Attach), ("Fail to detach network rule", Detach)] {
        rows.fixed(wording, stated(Some(verb), None, &const {
            Advice::new(&rules::COMMAND_FAILED, Layer::Firmware, "the firmware refused a steering rule").next(CHECK_CARD)
        }));
    }
    for wording in ["Got AMGM index %d < %d", "MGM entry %d had AMGM index %d < %d", "entry %d had next AMGM index %d < %d"] {
        rows.fixed(wording, stated(None, None, &const {
            Advice::new(&table::LINK_INTO_HEADS, Layer::Driver, "a chain leads into the hash area, so the table is corrupt")
                .next("reload the driver, and look for an earlier failure: dmesg | grep mlx4")
        }));
    }

    let mut rows = Rows(all, Printer::Anyone, Message::Failure);
    let returned = stated(Some(Attach), None, &const {
        Advice::new(&rules::ATTACH_FAILED, Layer::Driver, "mlx4_ib reports that the card's attach failed").next(CHECK_LIMITS)
    });
    rows.add("multicast attach op failed, err %d", move |f| {
        Some(Failure { reporter: Reporter::Return, errno: Some(f.errno(0)?), ..returned })
    });
    const MLX5: Advice = Advice::new(&rules::ATTACH_FAILED, Layer::Firmware,
        "mlx5, whose firmware keeps the table, reports that its command failed").next(CHECK_LIMITS);
    for (word, verb, advice) in [("attaching", Attach, &MLX5), ("detaching", Detach, &const { Advice { rule: &rules::DETACH_FAILED, ..MLX5 } })] {
        rows.add(format!("failed {word} QPN 0x%x, MGID %G"), move |f| {
            Some(Failure { qpn: Some(f.qpn(0)?), group: Some(f.gid(1)), ..stated(Some(verb), None, advice) })
        });
    }

    let mut rows = Rows(all, Printer::Card, |message| message);
    rows.add("Command %x completed with status %x", |f| firmware_failed(f, status(f, 1)?));
    rows.add("command 0x%x failed: fw status = 0x%x", |f| firmware_failed(f, status(f, 1)?));
    rows.add("command 0x%x timed out", |f| firmware_failed(f, CommandFailure::Timeout));
}

fn status(f: &Fields<'_>, field: usize) -> Option<CommandFailure> {
    Some(CommandFailure::Status(Status::new(f.number(field)?)))
}

fn command_failed(opcode: Opcode, failure: CommandFailure, site: Site) -> Failure {
    let verb = match site {
        Site::AttachWrite | Site::AttachTailRead => Some(Attach),
        Site::DetachRead => Some(Detach),
        Site::Unknown | Site::LaterWrite => None,
    };
    let shown = if let CommandFailure::Errno(errno) = failure { Some(errno) } else { None };
    let errno = shown.filter(|_| site != Site::AttachWrite).or(Some(Errno::EINVAL));
    let cause = Some(Cause::Command(opcode, failure, site));
    Failure { verb, cause, errno, is_errno_inferred: errno != shown, ..Failure::default() }
}

/// From the command layer, before the caller's own line. The first value is the opcode.
fn firmware_failed(f: &Fields<'_>, failure: CommandFailure) -> Option<Message> {
    let opcode = Opcode::new(f.number(0)?);
    let cause = Some(Cause::Command(opcode, failure, Site::Unknown));
    Some(match opcode.is_table_command() || STEERING_RULE_COMMANDS.contains(&opcode.get()) {
        true => {
            Message::Failure(Failure { reporter: Reporter::Firmware, cause, ..Failure::default() })
        }
        false => Message::Card(CardMessage::OtherFailure(failure)),
    })
}

pub fn cards(all: &mut Vec<Row>) {
    let failed =
        |f: &Fields<'_>| Some(CardMessage::OtherFailure(CommandFailure::Errno(f.errno(1)?)));
    let mut rows = Rows(all, Printer::Card, Message::Card);
    rows.add("Hash for %G is %x", |f| Some(CardMessage::Bucket(f.gid(0), f.index(1)?)));
    rows.fixed("Max QP/MCG: %d, reserved MGMs: %d", CardMessage::MisprintedLimit);
    rows.add("HW2SW_%s failed (%d)", failed);
    rows.add("SW2HW_%s failed (%d)", failed);
    rows.add("modify QP %d->%d returned %d", |f| {
        Some(CardMessage::OtherFailure(CommandFailure::Errno(f.errno(2)?)))
    });
    for wording in ["failed to modify QP to %s: %d", "failed to modify QP to %s, ret = %d"] {
        Rows(all, Printer::AnyInterface, Message::Card).add(wording, failed);
    }
    // Resource 8 is the multicast table: its rank, log2 of its entries, its address and its size.
    Rows(all, Printer::Anyone, Message::Card).add("profile[%d]--8/%d @ 0x%x (size 0x%x)", |f| {
        let entries = 1u32.checked_shl(f.number(1)?)?;
        let entry_size = (f.number::<u64>(3)? / u64::from(entries)).try_into().ok()?;
        Geometry::new(entries, 1, entry_size).ok()?;
        Some(CardMessage::Profile { entries, entry_size })
    });
    // Old kernels put the product's name in front of the address.
    Rows(all, Printer::Probe, Message::Card)
        .fixed("ib_mthca: Initializing %*%P", CardMessage::Probe);
}
