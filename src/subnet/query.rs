//! A request's way to the SA and back: loss, overload, resends and the timeout.

use std::time::Duration;

use super::administrator::Change;
use super::ibal::HandleId;
use super::settings::Patience;
use super::{HostId, Record, Refusal, Request, Subnet, Task, What};
use crate::text::Errno;

/// From a host to the SA, or back.
const ONE_WAY: Duration = Duration::from_micros(500);

/// How an overloaded SA treats requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overload {
    Busy,
    Silent,
}

/// How long an overload lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Requests(u32),
    Time(Duration),
}

/// An overload that has begun. A time counts from `since`.
pub struct Overloaded {
    overload: Overload,
    extent: Extent,
    since: Duration,
}

/// Why a request has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Silence {
    #[error("there is no route to the SA")]
    NoRoute,
    #[error("the SA is overloaded, and drops it")]
    Dropped,
    #[error("the SA answers BUSY, which the host takes for no answer")]
    BusyIgnored,
}

/// Why a request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryError {
    Refused(Refusal),
    TimedOut,
}

/// Linux has one errno for every status, BUSY included.
impl From<QueryError> for Errno {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Refused(_) => Self::EINVAL,
            QueryError::TimedOut => Self::ETIMEDOUT,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Asker {
    Core,
    Ibal(HandleId),
}

pub struct Query {
    pub host: HostId,
    pub asker: Asker,
    pub request: Request,
    /// What is left of it.
    pub patience: Patience,
}

impl Subnet<'_> {
    /// Replaces any earlier overload.
    pub fn overload(&mut self, overload: Overload, extent: Extent) {
        self.overloaded = Some(Overloaded { overload, extent, since: self.now() });
    }

    /// Whether a worker is queued, or a request or its answer is on its way.
    pub fn is_about_to_change(&self) -> bool {
        self.agenda.has_task_within(ONE_WAY)
    }

    pub(super) fn ask(&mut self, query: Box<Query>) {
        self.tell(query.host, What::Asked(query.request));
        self.agenda.after(ONE_WAY, Task::Serve(query));
    }

    /// The request is at the SA, if it got there. An answer, once given, is never lost.
    pub(super) fn serve(&mut self, query: Box<Query>) {
        let Query { host, asker, request, patience } = *query;
        let ignores_busy = match asker {
            Asker::Core => self.nodes[host].settings.busy_as_timeout && patience.resends > 0,
            Asker::Ibal(_) => true,
        };
        let answer = match self.is_routed(host).then(|| self.next_overload()) {
            None => Err(Silence::NoRoute),
            Some(Some(Overload::Silent)) => Err(Silence::Dropped),
            Some(Some(Overload::Busy)) if ignores_busy => Err(Silence::BusyIgnored),
            Some(Some(Overload::Busy)) => Ok(Err(Refusal::Busy)),
            Some(None) => Ok(self.sa.handle(host, request)),
        };
        self.follow_sa_changes();
        match answer {
            Ok(answer) => self.agenda.after(ONE_WAY, Task::Answer(query, answer)),
            Err(silence) => {
                self.tell(host, What::Unanswered(request, silence));
                self.agenda.after(patience.timeout - ONE_WAY, Task::Expire(query));
            }
        }
    }

    pub(super) fn answer(&mut self, query: &Query, answer: Result<Record, Refusal>) {
        self.tell(query.host, What::Answered(query.request, answer));
        self.conclude(query, answer.map_err(QueryError::Refused));
    }

    pub(super) fn expire(&mut self, mut query: Box<Query>) {
        if let Some(resends) = query.patience.resends.checked_sub(1) {
            query.patience.resends = resends;
            return self.ask(query);
        }
        self.tell(query.host, What::TimedOut(query.request));
        self.conclude(&query, Err(QueryError::TimedOut));
    }

    pub(super) fn follow_sa_changes(&mut self) {
        for change in self.sa.take_changes() {
            match change {
                Change::Created(group, mlid) => self.announce(What::GroupCreated(group, mlid)),
                Change::Deleted(group, mlid) => self.announce(What::GroupDeleted(group, mlid)),
                Change::Evicted(host, group) => self.touch(host, group),
            }
        }
    }

    fn conclude(&mut self, query: &Query, result: Result<Record, QueryError>) {
        self.touch(query.host, query.request.group);
        match query.asker {
            Asker::Core => self.core_concluded(query.host, query.request, result),
            Asker::Ibal(handle) => self.ibal_concluded(query.host, handle, query.request, result),
        }
    }

    /// Counts one request against the overload, and says whether it is hit.
    fn next_overload(&mut self) -> Option<Overload> {
        let now = self.now();
        let Overloaded { overload, extent, since } = self.overloaded.as_mut()?;
        match extent {
            Extent::Requests(left) => *left = left.checked_sub(1)?,
            Extent::Time(length) if now >= *since + *length => return None,
            Extent::Time(_) => {}
        }
        Some(*overload)
    }
}
