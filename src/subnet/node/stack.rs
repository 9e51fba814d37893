//! A host's layers together, and the messages that set them to work.

use std::ops::ControlFlow::Continue;

use mgm_hw_model::{Gid, Qpn};

use super::application::{Applications, Join};
use super::ibal::Ibal;
use super::ipoib::Ipoib;
use super::machine::{Machine, Timer};
use super::multicast::{Callback, Core};
use crate::subnet::packet::Packet;
use crate::subnet::port::{PortEvent, PortSet, PortState};
use crate::subnet::query::{Asker, Query, QueryError};
use crate::subnet::record::{Record, Refusal};
use crate::subnet::settings::Stack;
use crate::subnet::timeline::{Consumer, What};

/// What a scenario has a host's software do.
#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Join(Join),
    Leave(Qpn, Gid),
    IpoibUp(bool),
    IpoibSubscribe(Gid, bool),
    IbalJoin(Qpn, Gid),
    IbalLeave(Qpn, Gid),
    IbalClose,
    Raise(PortEvent),
}

/// A message from the subnet to a host.
pub enum Input {
    Operation(Operation),
    IpoibSend(Packet),
    Timer(Timer),
    /// The host's own cable is cut, or restored.
    Cut(bool),
    /// From the SM.
    Set(PortSet),
    /// From the SA.
    Answer(Box<Query>, Result<Record, Refusal>),
    /// The time to wait for the SA's answer is over.
    Expired(Box<Query>),
}

pub struct Node<'a> {
    pub machine: Machine<'a>,
    pub core: Core,
    pub applications: Applications,
    pub ipoib: Ipoib,
    pub ibal: Ibal,
}

impl<'a> Node<'a> {
    pub fn new(machine: Machine<'a>) -> Self {
        let (core, applications, ipoib, ibal) = Default::default();
        Self { machine, core, applications, ipoib, ibal }
    }

    /// Acts on a message. Whatever comes of it is left in the machine's outbox.
    pub fn handle(&mut self, input: Input) {
        let Self { machine, core, applications, ipoib, ibal } = self;
        match input {
            Input::Operation(operation) => self.operate(operation),
            Input::IpoibSend(packet) => ipoib.send(machine, packet),
            Input::Timer(Timer::CoreWorker(group)) => self.run_worker(group),
            Input::Timer(Timer::Rejoin(qpn, group)) => applications.ask(machine, core, qpn, group),
            Input::Timer(Timer::IpoibJoin(group)) => ipoib.join_task(machine, core, group),
            Input::Timer(Timer::IpoibFlush) => ipoib.flush(machine, core),
            Input::Timer(Timer::IpoibIdle(group)) => ipoib.leave_if_idle(machine, core, group),
            Input::Timer(Timer::IbalTimeout) => ibal.timeout(machine),
            Input::Cut(is_cut) => self.set_cut(is_cut),
            Input::Set(set) => self.take_set(set),
            Input::Answer(query, answer) => {
                machine.tell(What::Answered(query.request, answer));
                self.conclude(&query, answer.map_err(QueryError::Refused));
            }
            Input::Expired(mut query) if query.timeouts.resends > 0 => {
                query.timeouts.resends -= 1;
                machine.ask(query);
            }
            Input::Expired(query) => {
                machine.tell(What::TimedOut(query.request));
                self.conclude(&query, Err(QueryError::TimedOut));
            }
        }
    }

    /// Whether the host takes BUSY, in answer to this request, for no answer.
    pub fn ignores_busy(&self, query: &Query) -> bool {
        match query.asker {
            Asker::Core => self.machine.settings.busy_as_timeout && query.timeouts.resends > 0,
            Asker::Ibal(_) => true,
        }
    }

    fn operate(&mut self, operation: Operation) {
        let Self { machine, core, applications, ipoib, ibal } = self;
        match operation {
            Operation::Join(join) => applications.join(machine, core, join),
            Operation::Leave(qpn, group) => applications.leave(machine, core, qpn, group),
            Operation::IpoibUp(is_up) => ipoib.set_up(machine, core, is_up),
            Operation::IpoibSubscribe(group, is_on) => ipoib.subscribe(machine, core, group, is_on),
            Operation::IbalJoin(qpn, group) => ibal.join(machine, qpn, group),
            Operation::IbalLeave(qpn, group) => ibal.leave(machine, qpn, group),
            Operation::IbalClose => ibal.close(machine),
            Operation::Raise(event) => self.raise(event),
        }
    }

    fn set_cut(&mut self, is_cut: bool) {
        let was_active = self.machine.port == PortState::Active;
        if is_cut || !was_active {
            self.machine.port = if is_cut { PortState::Down } else { PortState::Init };
        }
        if is_cut && was_active {
            self.raise(PortEvent::PortError);
        }
    }

    /// mthca makes events of the SM's Sets. In 2.6.24 it does so even if the LID stays the same.
    fn take_set(&mut self, set: PortSet) {
        let is_activated = matches!(set, PortSet::Activate { .. })
            && std::mem::replace(&mut self.machine.port, PortState::Active) != PortState::Active;
        match set {
            PortSet::Activate { reregisters: true } => self.raise(PortEvent::ClientReregister),
            PortSet::PkeyTable => self.raise(PortEvent::PkeyChange),
            _ if self.machine.settings.stack == Stack::Linux2_6_24 => {
                self.raise(PortEvent::LidChange);
            }
            _ => {}
        }
        if is_activated {
            self.raise(PortEvent::PortActive);
        }
    }

    /// Gives the multicast core and IPoIB an event.
    fn raise(&mut self, event: PortEvent) {
        self.machine.tell(What::PortEvent(event));
        if event.voids_memberships(self.machine.settings.stack) {
            self.core.void_memberships(&mut self.machine);
        }
        self.ipoib.event(&mut self.machine, event);
    }

    fn conclude(&mut self, query: &Query, result: Result<Record, QueryError>) {
        let (machine, request) = (&mut self.machine, query.request);
        machine.mark_changed(request.group);
        if let Asker::Ibal(handle) = query.asker {
            self.ibal.concluded(machine, handle, request, result);
        } else if let Continue(callback) = self.core.concluded(machine, request, result) {
            callback.into_iter().for_each(|callback| self.call_back(request.group, callback));
            self.run_worker(request.group);
        }
    }

    fn run_worker(&mut self, group: Gid) {
        self.machine.mark_changed(group);
        while let Some(callback) = self.core.work(&mut self.machine, group) {
            self.call_back(group, callback);
        }
    }

    fn call_back(&mut self, group: Gid, (consumer, result): Callback) {
        let Self { machine, core, applications, ipoib, .. } = self;
        machine.tell(What::Completed(consumer, group, result.map(drop)));
        match consumer {
            Consumer::Ipoib => ipoib.completed(machine, core, group, result),
            Consumer::Application(qpn) => applications.completed(machine, core, qpn, group, result),
        }
    }
}
