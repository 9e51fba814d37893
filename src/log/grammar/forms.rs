//! Every wording that is read, with who prints it and what it means.

use mgm_hw_model::Geometry;
use mgm_hw_model::layout::{Opcode, Status};

use super::Fields;
use super::pattern::Pattern;
use super::traces::{kprobes, portable, printks};
use super::{Form, Speaker, refusal};
use crate::log::message::{
    CardNews, Complaint, Failure, Ipoib, Message, Mishap, Reason, Sa, Site, Step, Tool,
};
use crate::text::Errno;
use crate::text::wording::{Wording, ipoib, kernel, mlx4, mthca, opensm, tools};

/// The multicast table's number among mthca's resources.
const MCG_RESOURCE: u32 = 8;
/// The numbers of the asynchronous events that concern a port.
const PORT_EVENTS: [u32; 7] = [9, 10, 11, 12, 13, 17, 18];
const TABLE_COMMANDS: [Opcode; 3] = [Opcode::MGID_HASH, Opcode::READ_MGM, Opcode::WRITE_MGM];

/// Collects the forms of one speaker, whose messages share a variant of [`Message`].
pub struct Family<'a, T> {
    forms: &'a mut Vec<Form>,
    speaker: Speaker,
    wrap: fn(T) -> Message,
}

impl<'a, T: 'static> Family<'a, T> {
    pub fn new(forms: &'a mut Vec<Form>, speaker: Speaker, wrap: fn(T) -> Message) -> Self {
        Self { forms, speaker, wrap }
    }

    pub fn add(
        &mut self,
        wording: Wording,
        meaning: impl Fn(&Fields<'_>) -> Option<T> + Send + Sync + 'static,
    ) {
        self.add_text(wording.0, meaning);
    }

    /// For a wording whose first word is one of a few.
    pub fn add_with(
        &mut self,
        wording: Wording,
        word: &str,
        meaning: impl Fn(&Fields<'_>) -> Option<T> + Send + Sync + 'static,
    ) {
        self.add_text(&wording.0.replacen("%s", word, 1), meaning);
    }

    fn add_text(
        &mut self,
        text: &str,
        meaning: impl Fn(&Fields<'_>) -> Option<T> + Send + Sync + 'static,
    ) {
        let wrap = self.wrap;
        self.forms.push(Form {
            #[cfg(test)]
            wording: text.to_owned(),
            pattern: Pattern::new(text),
            speaker: self.speaker,
            meaning: Box::new(move |fields| meaning(fields).map(wrap)),
        });
    }
}

pub fn all() -> Vec<Form> {
    let mut forms = Vec::new();
    for add in [printks, portable, kprobes, complaints, card_news, interfaces, sa, others] {
        add(&mut forms);
    }
    forms
}

fn complaints(forms: &mut Vec<Form>) {
    let mut family = Family::new(forms, Speaker::Card, Message::Complaint);
    for (wording, opcode, site) in [
        (mthca::HASH_FAILED, Opcode::MGID_HASH, Site::Unknown),
        (mthca::READ_FAILED, Opcode::READ_MGM, Site::Unknown),
        (mthca::WRITE_FAILED, Opcode::WRITE_MGM, Site::AttachWrite),
        (mthca::TAIL_READ_FAILED, Opcode::READ_MGM, Site::AttachTailRead),
        (mthca::READ_RETURNED, Opcode::READ_MGM, Site::DetachRead),
        (mthca::WRITE_RETURNED, Opcode::WRITE_MGM, Site::LaterWrite),
    ] {
        family.add(wording, move |f| {
            Some(Complaint::CommandFailed(opcode, Failure::Errno(f.errno(0)?), site))
        });
    }
    for opcode in TABLE_COMMANDS {
        family.add_with(mthca::OLD_STATUS, &opcode.to_string(), move |f| {
            let failure = Failure::Status(Status::new(f.number(0)?));
            Some(Complaint::CommandFailed(opcode, failure, Site::Unknown))
        });
    }
    family.add(mthca::ZERO_GID_IN_AMGM, |_| Some(Complaint::ZeroGidInChain));
    family.add(mthca::NO_AMGM_ENTRIES, |_| Some(Complaint::TableFull));
    family.add(mlx4::STEERING_TABLE_FULL, |_| Some(Complaint::TableFull));
    family.add(mthca::GROUP_FULL, |f| f.index(0).map(Complaint::GroupFull));
    family.add(mthca::ALREADY_MEMBER, |f| f.qpn(0).map(Complaint::AlreadyMember));
    family.add(mthca::GROUP_NOT_FOUND, |f| Some(Complaint::GroupNotFound(f.gid(0))));
    family.add(mthca::QP_NOT_FOUND, |f| f.qpn(0).map(Complaint::QpNotFound));
    for wording in mlx4::HEAD_IN_CHAIN {
        family.add(wording, |_| Some(Complaint::HeadInChain));
    }
    let mut family = Family::new(forms, Speaker::Tool, Message::Complaint);
    family.add(mlx4::ATTACH_FAILED, |f| f.errno(0).map(Complaint::AttachReturned));

    let command = |f: &Fields<'_>, failure| {
        Some(match Opcode::new(f.number(0)?) {
            opcode if opcode.is_table_command() => {
                Message::Complaint(Complaint::Firmware(opcode, failure))
            }
            _ => Message::Card(CardNews::OtherFailure(failure)),
        })
    };
    let mut family = Family::new(forms, Speaker::Card, |message| message);
    for wording in [mthca::COMMAND_STATUS, mlx4::COMMAND_FAILED] {
        family.add(wording, move |f| command(f, Failure::Status(Status::new(f.number(1)?))));
    }
    family.add(mlx4::COMMAND_TIMED_OUT, move |f| command(f, Failure::Errno(Errno::EBUSY)));
}

fn card_news(forms: &mut Vec<Form>) {
    let other_failure = |f: &Fields<'_>| Some(CardNews::OtherFailure(Failure::Errno(f.errno(1)?)));
    let mut family = Family::new(forms, Speaker::Card, Message::Card);
    family.add(mthca::HASH_IS, |f| Some(CardNews::Bucket(f.gid(0), f.index(1)?)));
    family.add(mthca::CATASTROPHE, |_| Some(CardNews::Catastrophe));
    family.add(mthca::TABLE_INIT_FAILED, |_| Some(CardNews::TableInitFailed));
    family.add(mthca::MISPRINTED_LIMIT, |_| Some(CardNews::MisprintedLimit));
    family.add(mthca::PROBE_FAILED[1], |f| f.errno(0).map(CardNews::ProbeFailed));
    for wording in mthca::OTHER_COMMAND_FAILED {
        family.add(wording, other_failure);
    }
    // Only the table's own line of the profile.
    let wording = mthca::PROFILE.0.replace("--%d", &format!("--{MCG_RESOURCE}"));
    Family::new(forms, Speaker::Tool, Message::Card).add_text(&wording, |f| {
        let entries = 1u32.checked_shl(f.number(1)?)?;
        let entry_size = (f.number::<u64>(3)? / u64::from(entries)).try_into().ok()?;
        Geometry::new(entries, 1, entry_size).ok()?;
        Some(CardNews::Profile { entries, entry_size })
    });
    let mut family = Family::new(forms, Speaker::Probe, Message::Card);
    family.add(mthca::PROBE, |_| Some(CardNews::Probe));
    family.add(mthca::PROBE_FAILED[0], |f| f.errno(1).map(CardNews::ProbeFailed));
    Family::new(forms, Speaker::AnyInterface, Message::Card)
        .add(ipoib::MODIFY_QP_FAILED, other_failure);
}

fn interfaces(forms: &mut Vec<Form>) {
    let mut family = Family::new(forms, Speaker::Interface, Message::Ipoib);
    let [old_send_only, send_only] = ipoib::SEND_ONLY_JOINING;
    for (wording, step) in [
        (ipoib::SUBSCRIBED, Step::Subscribed),
        (ipoib::SEND_ONLY_SETUP, Step::SetUpSendOnly),
        (ipoib::JOINING, Step::Joining { send_only: false }),
        (old_send_only, Step::Joining { send_only: true }),
        (send_only, Step::Joining { send_only: true }),
        (ipoib::ALREADY_ATTACHED, Step::AlreadyAttached),
        (ipoib::ATTACH_FAILED, Step::AttachFailed),
        (ipoib::LEAVING, Step::Leaving),
        (ipoib::DELETING, Step::Deleted),
    ] {
        family.add(wording, move |f| Some(Ipoib::Group(f.gid(0), step)));
    }
    for (send_only, completion, failure) in [
        (false, ipoib::JOIN_COMPLETION, ipoib::JOIN_FAILED),
        (true, ipoib::SEND_ONLY_COMPLETION, ipoib::SEND_ONLY_FAILED),
    ] {
        family.add(completion, move |f| {
            Some(Ipoib::Group(f.gid(0), Step::Completed { send_only, result: f.result(1)? }))
        });
        family.add(failure, move |f| {
            Some(Ipoib::Group(f.gid(0), Step::Failed { send_only, errno: f.errno(1)? }))
        });
    }
    // A pointer has several spellings, `(____ptrval____)` among them.
    family.add_text(&ipoib::JOINED.0.replace("%016x", "%s"), |f| {
        Some(Ipoib::Group(f.gid(0), Step::Usable(f.lid(2)?)))
    });
    family.add(ipoib::ATTACH_ERRNO, |f| f.errno(0).map(Ipoib::AttachReturned));
    family.add(ipoib::JOIN_NOT_SENT, |f| f.errno(0).map(Ipoib::JoinNotSent));
    for (wording, is_echo) in [(ipoib::DETACH_FAILED, false), (ipoib::OLD_DETACH_FAILED, true)] {
        family.add(wording, move |f| Some(Ipoib::DetachReturned { errno: f.errno(0)?, is_echo }));
    }
    let fixed = [
        (ipoib::PORT_EVENT, Ipoib::PortEvent),
        (ipoib::OLD_PORT_EVENT, Ipoib::PortEvent),
        (ipoib::PKEY_EVENT, Ipoib::PortEvent),
        (ipoib::PKEY_EVENT_RESPELLED, Ipoib::PortEvent),
        (ipoib::PORT_NOT_ACTIVE, Ipoib::PortNotActive),
        (ipoib::FLUSHING_GROUPS, Ipoib::Flush),
        (ipoib::ALL_JOINED, Ipoib::AllJoined),
        (ipoib::NO_ADDRESS_HANDLE, Ipoib::Mishap(Mishap::NoAddressHandle)),
        (ipoib::NO_MEMORY[0], Ipoib::Mishap(Mishap::NoMemory)),
        (ipoib::NO_MEMORY[1], Ipoib::Mishap(Mishap::NoMemory)),
        (ipoib::LEAVE_DURING_JOIN, Ipoib::Mishap(Mishap::LeaveDuringJoin)),
    ];
    for (wording, meaning) in fixed.into_iter().chain(ipoib::CHATTER.map(|it| (it, Ipoib::Chatter)))
    {
        family.add(wording, move |_| Some(meaning));
    }

    let mut family = Family::new(forms, Speaker::AnyInterface, Message::Ipoib);
    for wording in [kernel::LINK_READY, kernel::GAINED_CARRIER] {
        family.add(wording, |_| Some(Ipoib::LinkReady));
    }
    family.add(ipoib::NUMBERED_EVENT, |f| {
        Some(if PORT_EVENTS.contains(&f.number(0)?) { Ipoib::PortEvent } else { Ipoib::Chatter })
    });

    Family::new(forms, Speaker::Probe, Message::Ipoib)
        .add(kernel::LINK_CONNECTED, |_| Some(Ipoib::LinkReady));
    Family::new(forms, Speaker::AnyInterface, Message::RenamedFrom)
        .add(kernel::RENAMED, |f| Some(f.word(0).into()));

    let mut family = Family::new(forms, Speaker::Tool, Message::Ipoib);
    family.add(ipoib::LEAVE_GIVEN_UP, |f| f.errno(0).map(Ipoib::LeaveGivenUp));
    family.add(tools::DEBUGFS_GROUP, |f| {
        let [complete, send_only] = [3, 4].map(|field| f.word(field).starts_with("yes"));
        Some(Ipoib::Group(f.gid(0), Step::Listed { send_only, complete }))
    });
}

fn sa(forms: &mut Vec<Form>) {
    let mut family = Family::new(forms, Speaker::OpenSm, Message::Sa);
    family.add(opensm::ERROR, refusal::read);
    type FromCodes = fn(u8, u8) -> Reason;
    let reasons: [(_, FromCodes); 4] = [
        (opensm::PORT_RATE, |port, group| Reason::PortRate { port, group }),
        (opensm::PORT_MTU, |port, group| Reason::PortMtu { port, group }),
        (opensm::GROUP_RATE, |group, asked| Reason::AskedRate { group, asked }),
        (opensm::GROUP_MTU, |group, asked| Reason::AskedMtu { group, asked }),
    ];
    for (wording, reason) in reasons {
        family.add(wording, move |f| Some(Sa::Reason(reason(f.number(0)?, f.number(1)?))));
    }

    let mut family = Family::new(forms, Speaker::Tool, Message::Sa);
    family.add(opensm::REQUEST_DUMP, |_| Some(Sa::RequestDump));
    family.add(tools::RECORD_GROUP, |f| Some(Sa::Group(f.gid(0))));
    family.add(tools::RECORD_MLID, |f| f.lid(0).map(Sa::Mlid));
    family.add(tools::RECORD_MTU, |f| f.number(0).map(Sa::Mtu));
    family.add(tools::RECORD_RATE, |f| f.number(0).map(Sa::Rate));
    family.add(tools::RECORD_PORT, |f| Some(Sa::Member(f.gid(0))));
    family.add(tools::MEMBERS_QUERY, |f| f.lid(0).map(Sa::MembersOf));
}

fn others(forms: &mut Vec<Form>) {
    Family::new(forms, Speaker::Probe, Message::Tool).add(tools::DEVICE, |_| Some(Tool::Device));
    let mut family = Family::new(forms, Speaker::Tool, Message::Tool);
    family.add(tools::MAX_GROUPS, |f| f.number(0).map(Tool::MaxGroups));
    family.add(tools::MAX_QPS_PER_GROUP, |f| f.number(0).map(Tool::MaxQpsPerGroup));
    family.add(tools::LINK_ADDRESS, |f| Some(Tool::LinkAddress(f.gid(0))));

    let mut family = Family::new(forms, Speaker::Logger, |message| message);
    for wording in kernel::OTHER_LOSSES.into_iter().chain([kernel::MESSAGES_DROPPED]) {
        family.add(wording, |_| Some(Message::LinesLost));
    }
    for wording in kernel::HOST_NAMED {
        family.add(wording, |f| Some(Message::HostNamed(f.unbroken_word(0).into())));
    }
    let mut family = Family::new(forms, Speaker::Banner, |message| message);
    family.add(kernel::BOOT, |_| Some(Message::Boot));
    for wording in kernel::JOURNAL_REBOOT {
        family.add(wording, |_| Some(Message::JournalReboot));
    }
}
