//! Failed attaches and detaches. Firmware, driver and IPoIB each print a line about the same
//! failure, from the bottom up, and those lines make one incident.

use mgm_hw_model::layout::Opcode;
use mgm_hw_model::{Gid, Index, Qpn};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Line;
use super::event::{Event, EventId, Kind};
use super::machine::label;
use super::meaning::{Groups, Numbered};
use super::message::{Complaint, Failure, Site};
use super::notebook::{Diagnosis, Evidence, Layer, Notebook, Tick};
use crate::driver::{Call, Verb};
use crate::report::Severity;
use crate::report::rules::{log as rules, table};
use crate::text::Errno;

/// How many other messages, and other lines, can come between two lines of one incident.
const MAX_TICKS_APART: Tick = 4;
const MAX_LINES_APART: u64 = 40;

/// Who speaks, in the order in which they do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Voice {
    #[default]
    Firmware,
    CommandTrace,
    Driver,
    /// The call's return value.
    Return,
    IpoibErrno,
    IpoibGroup,
    IpoibJoin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    Command(Opcode, Failure),
    GroupFull,
    TableFull,
    NotAMember,
    ZeroGidInChain,
    HeadInChain,
}

/// What one line says of a failure, or what several have said.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub voice: Voice,
    pub verb: Option<Verb>,
    pub cause: Option<Cause>,
    pub errno: Option<Errno>,
    pub group: Option<Gid>,
    pub qpn: Option<Qpn>,
    pub entry: Option<Index>,
    pub card: String,
    pub interface: Option<String>,
    /// The event of the traced call that it is about.
    pub traced: Option<EventId>,
}

impl Complaint {
    pub fn verb(self) -> Option<Verb> {
        match self {
            Self::CommandFailed(_, _, Site::AttachWrite | Site::AttachTailRead)
            | Self::TableFull
            | Self::GroupFull(_)
            | Self::AlreadyMember(_)
            | Self::AttachReturned(_) => Some(Verb::Attach),
            Self::CommandFailed(_, _, Site::DetachRead)
            | Self::GroupNotFound(_)
            | Self::QpNotFound(_) => Some(Verb::Detach),
            _ => None,
        }
    }

    /// What mthca returns after printing it.
    pub fn errno(self) -> Option<Errno> {
        match self {
            Self::Firmware(..) | Self::HeadInChain | Self::AlreadyMember(_) => None,
            Self::CommandFailed(_, _, Site::AttachWrite) => Some(Errno::EINVAL),
            Self::CommandFailed(_, Failure::Errno(errno), _) | Self::AttachReturned(errno) => {
                Some(errno)
            }
            Self::TableFull | Self::GroupFull(_) => Some(Errno::ENOMEM),
            _ => Some(Errno::EINVAL),
        }
    }
}

impl Report {
    pub fn of(complaint: Complaint, card: &str) -> Self {
        let mut report = Self {
            voice: Voice::Driver,
            verb: complaint.verb(),
            errno: complaint.errno(),
            card: card.into(),
            ..Self::default()
        };
        report.cause = match complaint {
            Complaint::Firmware(opcode, failure) | Complaint::CommandFailed(opcode, failure, _) => {
                Some(Cause::Command(opcode, failure))
            }
            Complaint::ZeroGidInChain => Some(Cause::ZeroGidInChain),
            Complaint::HeadInChain => Some(Cause::HeadInChain),
            Complaint::TableFull => Some(Cause::TableFull),
            Complaint::GroupFull(_) => Some(Cause::GroupFull),
            Complaint::GroupNotFound(_) | Complaint::QpNotFound(_) => Some(Cause::NotAMember),
            Complaint::AlreadyMember(_) | Complaint::AttachReturned(_) => None,
        };
        match complaint {
            Complaint::Firmware(..) => report.voice = Voice::Firmware,
            Complaint::AttachReturned(_) => report.voice = Voice::Return,
            Complaint::GroupNotFound(group) => report.group = Some(group),
            Complaint::QpNotFound(qpn) => report.qpn = Some(qpn),
            Complaint::GroupFull(index) => report.entry = Some(index),
            _ => {}
        }
        report
    }

    pub fn during(self, call: Option<(Call, EventId)>) -> Self {
        let Some((call, event)) = call else { return self };
        Self {
            verb: Some(call.verb),
            group: Some(call.group),
            qpn: Some(call.qpn),
            traced: Some(event),
            ..self
        }
    }

    fn goes_on_with(&self, next: &Self) -> bool {
        fn agree<T: PartialEq>(ours: &Option<T>, theirs: &Option<T>) -> bool {
            ours.is_none() || theirs.is_none() || ours == theirs
        }
        next.voice > self.voice
            && agree(&self.verb, &next.verb)
            && agree(&self.group, &next.group)
            && agree(&self.interface, &next.interface)
            && agree(&self.traced, &next.traced)
    }

    fn absorb(&mut self, next: Self) {
        self.voice = next.voice;
        self.verb = self.verb.or(next.verb);
        self.cause = self.cause.or(next.cause);
        self.errno = next.errno.or(self.errno);
        self.group = self.group.or(next.group);
        self.qpn = self.qpn.or(next.qpn);
        self.entry = self.entry.or(next.entry);
        self.interface = self.interface.take().or(next.interface);
        self.traced = self.traced.or(next.traced);
    }
}

#[derive(Debug)]
struct Incident {
    report: Report,
    evidence: Evidence,
    last: (Tick, Line),
    event: Option<EventId>,
}

/// Incidents that are alike.
#[derive(Debug)]
struct Trouble {
    first: Report,
    evidence: Evidence,
    /// Each group with the time of its last failure.
    groups: FxHashMap<Gid, Tick>,
    qpns: FxHashSet<Qpn>,
}

/// The flags are whether it is traced, and whether it names a QP.
type Likeness = (Option<Verb>, Option<Cause>, Option<Errno>, String, Option<String>, [bool; 2]);

#[derive(Debug, Default)]
pub struct Incidents {
    open: Option<Incident>,
    troubles: FxHashMap<Likeness, Trouble>,
}

impl Incidents {
    /// Whether IPoIB has begun to report a failure, and may go on.
    pub fn is_open(&self) -> bool {
        self.open
            .as_ref()
            .is_some_and(|open| matches!(open.report.voice, Voice::IpoibErrno | Voice::IpoibGroup))
    }

    /// Whether the line would go on with the last incident.
    pub fn would_join(&self, report: &Report, line: Line, now: Tick) -> bool {
        self.open.as_ref().is_some_and(|Incident { report: open, last: (tick, last), .. }| {
            let is_near =
                last.file == line.file && line.number.abs_diff(last.number) <= MAX_LINES_APART;
            is_near && now - tick <= MAX_TICKS_APART && open.goes_on_with(report)
        })
    }

    pub fn report(&mut self, report: Report, line: Line, book: &mut Notebook) {
        let last = (book.now, line);
        let joins = self.would_join(&report, line, book.now);
        let incident = match &mut self.open {
            Some(open) if joins => {
                open.report.absorb(report);
                open.evidence.add_line(line);
                open.last = last;
                open
            }
            _ => {
                self.close();
                self.open.insert(Incident { report, evidence: line.into(), last, event: None })
            }
        };
        // A traced call has its event already, and some messages do not tell which call failed.
        if let Report { verb: Some(verb), traced: None, group, qpn, errno, .. } = incident.report {
            let kind = Kind::of_call(verb, false);
            let event = Event {
                line: incident.evidence.lines[0],
                kind,
                group,
                qpn,
                result: errno.map(Err),
            };
            match &mut incident.event {
                Some(id) => book.events.amend(id, kind, |old| *old = event),
                None => incident.event = Some(book.events.push(event)),
            }
        }
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        self.close();
        let names = self.troubles.values_mut().filter_map(|it| it.first.interface.as_mut());
        names.filter(|name| *name == old).for_each(|name| new.clone_into(name));
    }

    fn close(&mut self) {
        let Some(Incident { report, evidence, last, .. }) = self.open.take() else { return };
        let Report { verb, cause, errno, group, qpn, .. } = report;
        let likeness = (
            verb,
            cause,
            errno,
            report.card.clone(),
            report.interface.clone(),
            [report.traced.is_some(), qpn.is_some()],
        );
        let trouble = self.troubles.entry(likeness).or_insert_with(|| Trouble {
            first: report,
            evidence: Evidence::default(),
            groups: FxHashMap::default(),
            qpns: FxHashSet::default(),
        });
        trouble.evidence.count += 1;
        evidence.lines.iter().for_each(|&line| trouble.evidence.add_line(line));
        trouble.groups.extend(group.map(|group| (group, last.0)));
        trouble.qpns.extend(qpn);
    }

    /// `joined_after` says whether an interface has joined a group since a time, and `is_stuck`
    /// whether commands that have nothing to do with multicast fail too.
    pub fn diagnose(
        &mut self,
        host: &str,
        is_stuck: bool,
        joined_after: impl Fn(&str, Gid, Tick) -> bool,
        book: &mut Notebook,
    ) {
        self.close();
        for trouble in std::mem::take(&mut self.troubles).into_values() {
            let is_repaired = trouble.first.interface.as_ref().is_some_and(|interface| {
                let mut groups = trouble.groups.iter();
                trouble.first.verb == Some(Verb::Attach)
                    && groups.len() > 0
                    && groups.all(|(&group, &tick)| joined_after(interface, group, tick))
            });
            book.note(trouble.diagnose(host, is_stuck, is_repaired));
        }
    }
}

impl Trouble {
    fn diagnose(self, host: &str, is_stuck: bool, is_repaired: bool) -> Diagnosis {
        let Report { verb, cause, errno, ref card, ref interface, .. } = self.first;
        let mut groups: Vec<Gid> = self.groups.into_keys().collect();
        groups.sort_unstable();
        let qpn = self.first.qpn.filter(|_| self.qpns.len() == 1);

        let mut message = label(host, interface.as_ref().unwrap_or(card));
        message += verb.map_or("an attach or a detach", |verb| {
            if verb == Verb::Attach { "the local attach" } else { "the local detach" }
        });
        message += &qpn.map(|qpn| format!(" of QP {qpn}")).unwrap_or_default();
        if !groups.is_empty() {
            message += &format!(" for {}", Groups(&groups));
        }
        message += " failed";
        if self.evidence.count > 1 {
            message += &format!(" {} times", self.evidence.count);
        }
        message += &errno.map(|errno| format!(" with {}", Numbered(errno))).unwrap_or_default();

        let failed =
            if verb == Some(Verb::Detach) { &rules::DETACH_FAILED } else { &rules::ATTACH_FAILED };
        let firmware = "look for the card's first error: dmesg | grep -E 'mthca|mlx4'; then ibv_devinfo, and reload the driver";
        let entry =
            self.first.entry.map_or("the group's entry".into(), |index| format!("entry {index}"));
        let (rule, layer, why, next) = match (cause, errno) {
            (Some(Cause::Command(opcode, failure)), _) => {
                let late = if failure.may_have_landed() && opcode == Opcode::WRITE_MGM {
                    ", and may still have run"
                } else {
                    ""
                };
                (
                    &rules::COMMAND_FAILED,
                    Layer::Firmware,
                    format!("{opcode} ended with {failure}{late}"),
                    firmware,
                )
            }
            (Some(Cause::GroupFull), _) => (
                &rules::GROUP_FULL,
                Layer::Application,
                format!("{entry} is full: it takes no more QPs"),
                "see the limit, and attach fewer QPs to one group: ibv_devinfo -v | grep max_mcast_qp_attach",
            ),
            (Some(Cause::TableFull), _) => (
                &rules::TABLE_FULL,
                Layer::Application,
                "no overflow (AMGM) entry is left for a new group".into(),
                "use fewer groups, or a larger table (num_mcg for ib_mthca): ibv_devinfo -v | grep max_mcast_grp",
            ),
            (Some(Cause::NotAMember), _) => (
                &rules::NOT_A_MEMBER,
                Layer::Application,
                "the table does not hold that QP in that group".into(),
                "look for an earlier detach, or an earlier failure: dmesg | grep -E 'MGM|MGID'",
            ),
            (Some(Cause::ZeroGidInChain), _) => (
                &table::ZERO_GID_IN_CHAIN,
                Layer::Driver,
                "a chain leads to an unused entry, so the table is corrupt".into(),
                "reload the driver; to find the write that does it, trace it (docs/trace-format.md)",
            ),
            (Some(Cause::HeadInChain), _) => (
                &table::LINK_INTO_HEADS,
                Layer::Driver,
                "a chain leads into the hash area, so the table is corrupt".into(),
                "reload the driver, and look for an earlier failure: dmesg | grep mlx4",
            ),
            (None, Some(Errno::EBUSY)) => {
                (failed, Layer::Firmware, "a firmware command timed out".into(), firmware)
            }
            (None, _) => (
                failed,
                Layer::Driver,
                "the driver refused it, and the log does not say why".into(),
                "look for the driver's own line: dmesg | grep -E 'mthca|mlx4'; and check the limits: ibv_devinfo -v | grep mcast",
            ),
        };
        message += &format!(": {why}");
        if verb == Some(Verb::Attach) && interface.is_some() {
            message += ". The SA did not refuse anything: IPoIB attaches only after its join has succeeded";
        }
        let layer = if is_stuck && cause.is_none() { Layer::Firmware } else { layer };
        if is_stuck && layer == Layer::Firmware {
            message += ". Other firmware commands fail too, so the card is stuck; this is no fault of the table";
        }

        let is_corrupt = matches!(cause, Some(Cause::ZeroGidInChain | Cause::HeadInChain));
        let diagnosis = match is_repaired && !is_corrupt {
            true => Diagnosis::new(
                &rules::RECOVERED,
                layer,
                self.evidence,
                message + ". A later join succeeded",
            ),
            false => Diagnosis::new(rule, layer, self.evidence, message).next(next),
        };
        // The trace shows what such a call left behind, and that is judged instead.
        let is_judged = self.first.traced.is_some() && interface.is_none() && !is_corrupt;
        let diagnosis = diagnosis.about(groups.first().copied(), qpn);
        if is_judged { diagnosis.severity(Severity::Warning) } else { diagnosis }
    }
}
