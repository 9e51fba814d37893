//! IPoIB's part in multicast, after `ipoib_multicast.c`: one interface, in the default partition.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt::Display;
use std::time::Duration;

use mgm_hw_model::{Gid, Lid, PKey, Qpn};

use super::multicast::{Consumer, MemberId};
use super::traffic::{Fate, Packet, Unsent};
use super::{
    HostId, JoinOnSend, JoinState, PortEvent, Record, Stack, Subnet, Task, Terms, What, mgid,
};
use crate::driver::{Call, Verb};
use crate::host::{CallError, Datagram};
use crate::text::Errno;
use crate::text::wording::ipoib as says;

/// The QP of every host's interface.
const QP: Qpn = Qpn::new(0x404);
const MAX_BACKOFF: Duration = Duration::from_secs(16);
const NO_BACKOFF: Duration = Duration::from_secs(1);
const MAX_LOGGED_FAILURES: u32 = 20;
/// Stands for the kernel pointer that the log shows.
const ADDRESS_HANDLE: i64 = 0x100_0000_0000;

fn broadcast() -> Gid {
    mgid::broadcast(PKey::DEFAULT)
}

#[derive(Default)]
struct Entry {
    /// It was made by a send, and not asked for.
    is_for_sending: bool,
    member: Option<MemberId>,
    is_joining: bool,
    /// What its address handle was made from.
    record: Option<Record>,
    is_attached: bool,
    /// The last delay, if the last join failed.
    backoff: Option<Duration>,
    not_before: Duration,
    logged_failures: u32,
    held: Vec<Packet>,
}

#[derive(Default)]
pub struct Ipoib {
    is_up: bool,
    /// The groups that the IP stack wants. They outlive a flush.
    subscriptions: BTreeSet<Gid>,
    entries: BTreeMap<Gid, Entry>,
    /// The entries, other than the broadcast group's, that may be due for a join.
    due: VecDeque<Gid>,
    joins_in_flight: usize,
    is_flush_due: bool,
}

impl Ipoib {
    /// Its QP, if it believes that to be attached to the group.
    pub fn attached(&self, group: Gid) -> Option<Qpn> {
        self.entries.get(&group).filter(|entry| entry.is_attached).map(|_| QP)
    }

    pub fn is_flushing(&self) -> bool {
        self.is_flush_due
    }

    /// The broadcast group's record. Until there is one, nothing else is joined or sent.
    fn carrier(&self) -> Option<Record> {
        self.entries.get(&broadcast()).filter(|_| !self.is_flush_due)?.record
    }
}

impl Subnet<'_> {
    pub fn ipoib_set_up(&mut self, host: HostId, is_up: bool) {
        if std::mem::replace(&mut self.nodes[host].ipoib.is_up, is_up) == is_up {
            return;
        }
        if is_up { self.ipoib_restart(host) } else { self.ipoib_ask_flush(host) }
    }

    pub fn ipoib_subscribe(&mut self, host: HostId, group: Gid, is_wanted: bool) {
        let subscriptions = &mut self.nodes[host].ipoib.subscriptions;
        if is_wanted {
            subscriptions.insert(group);
        } else {
            subscriptions.remove(&group);
        }
        self.ipoib_reconcile(host, group);
    }

    pub fn ipoib_send(&mut self, host: HostId, group: Gid) {
        let packet = self.new_packet(host, group);
        let node = &self.nodes[host];
        let may_join = match node.settings.join_on_send {
            JoinOnSend::Never => false,
            JoinOnSend::Ipv4 => mgid::signature(group) == mgid::IPV4_SIGNATURE,
            JoinOnSend::Always => true,
        };
        let limit = node.settings.stack.hold_limit();
        let fate = match node.ipoib.entries.get(&group) {
            _ if node.ipoib.carrier().is_none() => Fate::Dropped(Unsent::NoCarrier),
            Some(&Entry { record: Some(record), .. }) => {
                return self.ipoib_transmit(packet, record);
            }
            Some(entry) if entry.held.len() >= limit => Fate::Dropped(Unsent::QueueFull(limit)),
            Some(_) => Fate::Held,
            None if may_join => {
                self.ipoib_log(host, says::SEND_ONLY_SETUP.with([group.into()]));
                Fate::Held
            }
            None => Fate::Refused,
        };
        self.settle_fate(packet, fate);
        if fate == Fate::Held {
            let new = || Entry { is_for_sending: true, ..Entry::default() };
            self.nodes[host].ipoib.entries.entry(group).or_insert_with(new).held.push(packet);
            self.agenda.soon(Task::IpoibJoin(host, group));
        }
    }

    pub(super) fn ipoib_event(&mut self, host: HostId, event: PortEvent) {
        let stack = self.nodes[host].settings.stack;
        if !self.nodes[host].ipoib.is_up {
            return;
        }
        let flushes = event.flushes_ipoib(stack);
        if stack != Stack::Linux2_6_24 {
            let values = [(event as i64).into(), "mthca0".into(), 1.into()];
            self.ipoib_log(host, says::NUMBERED_EVENT.with(values));
        } else if flushes {
            self.ipoib_log(host, says::PORT_EVENT.with([]));
        } else {
            self.ipoib_log(host, says::PKEY_EVENT.with([1.into()]));
        }
        if flushes {
            self.ipoib_ask_flush(host);
        }
    }

    /// Leaves every group, and starts again if the interface is up.
    pub(super) fn ipoib_flush(&mut self, host: HostId) {
        let ipoib = &self.nodes[host].ipoib;
        if !ipoib.is_flush_due || (ipoib.joins_in_flight > 0 && self.waits_for_joins(host)) {
            return;
        }
        let mut groups: Vec<Gid> = ipoib.entries.keys().copied().collect();
        groups.sort_by_key(|&group| group == broadcast());
        self.tell(host, What::IpoibFlushed);
        self.ipoib_log(host, says::FLUSHING_GROUPS.with([]));
        groups.into_iter().for_each(|group| self.ipoib_remove(host, group));
        self.nodes[host].ipoib.due.clear();
        self.nodes[host].ipoib.is_flush_due = false;
        self.touch_all(host);
        self.ipoib_restart(host);
    }

    /// Starts the joins that can start, now that `group` may need one.
    pub(super) fn ipoib_join_task(&mut self, host: HostId, group: Gid) {
        let node = &mut self.nodes[host];
        node.ipoib.due.push_back(group);
        if !node.port.is_active() || node.ipoib.is_flush_due {
            return;
        }
        let Some(carrier) = node.ipoib.carrier() else {
            return self.ipoib_join(host, broadcast(), Terms::JOIN_ONLY);
        };
        let terms = Terms { qkey: Some(carrier.qkey), mtu: Some(carrier.mtu), ..Terms::CREATE };
        let one_at_a_time = node.settings.stack == Stack::Linux2_6_24;
        while !(one_at_a_time && self.nodes[host].ipoib.joins_in_flight > 0)
            && let Some(group) = self.nodes[host].ipoib.due.pop_front()
        {
            self.ipoib_join(host, group, terms);
        }
    }

    pub(super) fn ipoib_completed(
        &mut self,
        host: HostId,
        group: Gid,
        result: Result<Record, Errno>,
    ) {
        let stack = self.nodes[host].settings.stack;
        let Some(entry) = self.nodes[host].ipoib.entries.get_mut(&group) else { return };
        let (is_for_sending, was_joining) = (entry.is_for_sending, entry.is_joining);
        entry.is_joining = false;
        let values = [group.into(), result.err().unwrap_or(Errno::new(0)).into()];
        match (is_for_sending, stack) {
            (false, _) => self.ipoib_log(host, says::JOIN_COMPLETION.with(values)),
            (true, Stack::Linux2_6_24) => {}
            (true, _) => self.ipoib_log(host, says::SEND_ONLY_COMPLETION.with(values)),
        }
        // The event that voids a membership also brings a flush, and only that joins again.
        if !was_joining {
            return;
        }
        self.nodes[host].ipoib.joins_in_flight -= 1;
        let attaches = !is_for_sending || stack == Stack::Windows;
        if let Err(errno) = result.and_then(|it| self.ipoib_finish(host, group, it, attaches)) {
            self.ipoib_failed(host, group, errno);
        }
        self.ipoib_reconcile(host, group);
        let is_flush_due = self.nodes[host].ipoib.is_flush_due;
        self.agenda.soon(if is_flush_due {
            Task::IpoibFlush(host)
        } else {
            Task::IpoibJoin(host, group)
        });
    }

    fn ipoib_ask_flush(&mut self, host: HostId) {
        self.nodes[host].ipoib.is_flush_due = true;
        self.agenda.soon(Task::IpoibFlush(host));
    }

    /// 2.6.24 cancels a join in flight when its entry goes. Later kernels let it end first.
    fn waits_for_joins(&self, host: HostId) -> bool {
        self.nodes[host].settings.stack != Stack::Linux2_6_24
    }

    fn ipoib_restart(&mut self, host: HostId) {
        let subscriptions = self.nodes[host].ipoib.subscriptions.clone();
        self.spend(subscriptions.len());
        for group in [broadcast()].into_iter().chain(subscriptions) {
            self.ipoib_reconcile(host, group);
        }
    }

    /// Makes a group's entry fit what the IP stack wants. A subscription replaces a send's entry.
    fn ipoib_reconcile(&mut self, host: HostId, group: Gid) {
        let ipoib = &self.nodes[host].ipoib;
        let is_wanted = group == broadcast() || ipoib.subscriptions.contains(&group);
        match ipoib.entries.get(&group) {
            _ if !ipoib.is_up || ipoib.is_flush_due => return,
            Some(entry) if entry.is_for_sending != is_wanted => return,
            Some(entry) if entry.is_joining && self.waits_for_joins(host) => return,
            Some(_) => self.ipoib_remove(host, group),
            None => {}
        }
        if is_wanted {
            self.nodes[host].ipoib.entries.insert(group, Entry::default());
        }
        self.agenda.soon(Task::IpoibJoin(host, group));
    }

    /// Joins a group, if its entry needs that and is not backing off.
    fn ipoib_join(&mut self, host: HostId, group: Gid, terms: Terms) {
        let (now, node) = (self.now(), &self.nodes[host]);
        let Some(entry) = node.ipoib.entries.get(&group) else { return };
        let has_no_use = entry.is_for_sending && entry.held.is_empty();
        if entry.member.is_some() || now < entry.not_before || has_no_use {
            return;
        }
        let (request, is_logged) = match (entry.is_for_sending, node.settings.stack) {
            (true, Stack::Linux6_12) => ((JoinState::SEND_ONLY_FULL, terms), true),
            (true, Stack::Linux2_6_24) => ((JoinState::FULL, Terms::JOIN_ONLY), false),
            _ => ((JoinState::FULL, terms), true),
        };
        if is_logged {
            self.ipoib_log(host, says::JOINING.with([group.into()]));
        }
        self.tell(host, What::IpoibJoining(group));
        let member = self.core_join(host, Consumer::Ipoib, group, request);
        let ipoib = &mut self.nodes[host].ipoib;
        ipoib.joins_in_flight += 1;
        let entry = ipoib.entries.entry(group).or_default();
        (entry.member, entry.is_joining) = (Some(member), true);
    }

    /// Attaches the QP, makes the address handle, and sends what was held.
    fn ipoib_finish(
        &mut self,
        host: HostId,
        group: Gid,
        record: Record,
        attaches: bool,
    ) -> Result<(), Errno> {
        if attaches && let Err(errno) = self.ipoib_call(host, Verb::Attach, group, record.mlid) {
            self.ipoib_log(host, says::ATTACH_ERRNO.with([errno.into()]));
            self.ipoib_log(host, says::ATTACH_FAILED.with([group.into()]));
            return Err(errno);
        }
        let values = [group.into(), ADDRESS_HANDLE.into(), record.mlid.into(), 0.into()];
        self.ipoib_log(host, says::JOINED.with(values));
        let entry = self.nodes[host].ipoib.entries.entry(group).or_default();
        (entry.record, entry.is_attached, entry.backoff) = (Some(record), attaches, None);
        for packet in std::mem::take(&mut entry.held) {
            self.ipoib_transmit(packet, record);
        }
        Ok(())
    }

    /// Backs off for 2, 4, 8, 16, 16... seconds. A send's join soon gives up instead.
    fn ipoib_failed(&mut self, host: HostId, group: Gid, errno: Errno) {
        let (now, node) = (self.now(), &mut self.nodes[host]);
        let is_modern = node.settings.stack == Stack::Linux6_12;
        let entry = node.ipoib.entries.entry(group).or_default();
        let is_send_only = entry.is_for_sending && is_modern;
        let is_logged = entry.logged_failures < MAX_LOGGED_FAILURES;
        entry.logged_failures += u32::from(is_logged && !(is_send_only && errno == Errno::EINVAL));
        let member = entry.member.take();

        if entry.is_for_sending && (entry.backoff.take().is_some() || !is_modern) {
            for packet in std::mem::take(&mut entry.held) {
                self.settle_fate(packet, Fate::Dropped(Unsent::JoinFailed(errno)));
            }
        } else {
            let delay = MAX_BACKOFF.min(2 * entry.backoff.unwrap_or(NO_BACKOFF));
            (entry.backoff, entry.not_before) = (Some(delay), now + delay);
            self.agenda.after(delay, Task::IpoibJoin(host, group));
        }
        if is_logged {
            let wording = if is_send_only { says::SEND_ONLY_FAILED } else { says::JOIN_FAILED };
            self.ipoib_log(host, wording.with([group.into(), errno.into()]));
        }
        if let Some(member) = member {
            self.core_leave(host, member);
        }
    }

    fn ipoib_remove(&mut self, host: HostId, group: Gid) {
        let ipoib = &mut self.nodes[host].ipoib;
        let Some(entry) = ipoib.entries.remove(&group) else { return };
        ipoib.joins_in_flight -= usize::from(entry.is_joining);
        if let Some(member) = entry.member {
            self.core_leave(host, member);
        }
        if let Some(record) = entry.record.filter(|_| entry.is_attached) {
            self.ipoib_log(host, says::LEAVING.with([group.into()]));
            if let Err(errno) = self.ipoib_call(host, Verb::Detach, group, record.mlid) {
                self.ipoib_log(host, says::DETACH_FAILED.with([errno.into()]));
            }
        }
        self.ipoib_log(host, says::DELETING.with([group.into()]));
        for packet in entry.held {
            self.settle_fate(packet, Fate::Dropped(Unsent::EntryDeleted));
        }
    }

    fn ipoib_call(&mut self, host: HostId, verb: Verb, group: Gid, lid: Lid) -> Result<(), Errno> {
        self.consumer_call(host, Call { verb, qpn: QP, group, lid }).map_err(|error| match error {
            CallError::Errno(errno) => errno,
            CallError::Stopped => Errno::EIO,
        })
    }

    fn ipoib_transmit(&mut self, packet: Packet, record: Record) {
        let datagram = Datagram::to(packet.group).with_sender(QP);
        self.transmit(packet, &datagram.with_lid(record.mlid).with_qkey(record.qkey));
    }

    fn ipoib_log(&mut self, host: HostId, line: impl Display) {
        self.log(host, format_args!("ib0: {line}"));
    }
}
