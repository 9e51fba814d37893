//! Handing each message to the host and the boot that it is from, or to the SA.

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::boot::Boot;
use super::event::Events;
use super::options::ReplayOptions;
use super::order::{CLOCK_SKEW, Rotation, When};
use super::output::Output;
use super::sa::SaLog;
use super::unread::Understanding;
use crate::log::diagnosis::{Diagnoses, Diagnosis, Layer, Line};
use crate::log::input::Time;
use crate::log::parse::{Context, Message, Tone};
use crate::report::rules::log as rules;
use crate::text::Counted;

/// What a host is called until it has a name. Any number of hosts can be.
const UNNAMED: [&str; 3] = ["", "localhost", "localhost.localdomain"];
/// Processors and loggers stamp their lines slightly out of order, but by no more than this.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// The facts that the messages so far have given.
#[derive(Debug, Default)]
pub struct Replay {
    pub boots: Vec<Boot>,
    pub sa: SaLog,
    pub out: Output,
    pub understanding: Understanding,
    /// For each log, how many of its messages were about InfiniBand.
    pub recognised: Vec<u64>,
    /// The position of each host's latest boot.
    current: FxHashMap<String, usize>,
    /// The boots with a line in this file since the last marker of a loss, and of a reboot. A marker
    /// that names no host may be any of theirs.
    since_loss: FxHashSet<usize>,
    since_reboot: FxHashSet<usize>,
    last_crash: Option<usize>,
    /// The latest file's first date, and its [rank](When::rank).
    file: (Option<Time>, u32),
    rotation: Rotation,
    /// The last header of ftrace, and how many of the events that it counts are still to come.
    announced: (Line, u64),
}

impl Replay {
    pub fn new(options: ReplayOptions, found: Diagnoses) -> Self {
        let (recognised, events) = (vec![0; found.files.len()], Events::new(options.keep_events));
        Self {
            out: Output { options, events, found, ..Output::default() },
            recognised,
            ..Self::default()
        }
    }

    /// Only a name shows that two files are of one host, so the hosts without one end here.
    pub fn begin_file(&mut self, file: usize, start: Option<Time>) {
        self.announce(Line::default(), 0);
        self.rotation = Rotation::of(&self.out.found.files[file]);
        UNNAMED.iter().for_each(|&name| _ = self.current.remove(name));
        (self.since_loss, self.since_reboot, self.last_crash) = Default::default();
        self.file = (start, self.file.1 + u32::from(start != self.file.0));
        self.sa.manager.begin_file();
    }

    fn announce(&mut self, line: Line, events: u64) {
        if let (line, missing @ 1..) = std::mem::replace(&mut self.announced, (line, events)) {
            let missing = Counted(missing, "event");
            self.out
                .lost(line, &format!("this header counts {missing} that the trace does not have"));
        }
    }

    pub fn apply(&mut self, message: Message, context: &Context<'_>) {
        let is_event = matches!(message, Message::Trace(_) | Message::Card(_));
        self.announced.1 = self.announced.1.saturating_sub(is_event.into());
        let is_understood = !matches!(message, Message::Unread(..) | Message::Garbled { .. });
        let is_recognised = match message {
            Message::Sa(message) => self.sa.apply(message, context.line, &mut self.out.events),
            Message::Unread(tone, text) => {
                self.understanding.add_unread(context.host, tone, text, context.line);
                true
            }
            Message::EventsFollow(count) => {
                self.announce(context.line, count);
                false
            }
            Message::HostNamed(name) => {
                UNNAMED[1..].iter().for_each(|old| self.rename(old, &name));
                false
            }
            Message::Reboot => {
                let own = self
                    .current
                    .get(&context.record.prefix.host)
                    .filter(|_| !context.record.prefix.host.is_empty());
                let ended = own.map_or_else(
                    || std::mem::take(&mut self.since_reboot),
                    |&it| [it].into_iter().collect(),
                );
                ended.into_iter().for_each(|position| self.boots[position].end());
                false
            }
            Message::LinesLost if context.host.is_empty() => {
                self.boot_of(context, false);
                for position in std::mem::take(&mut self.since_loss) {
                    self.boots[position].forget(context.line, &mut self.out);
                }
                false
            }
            Message::Frame(frame) => {
                // A frame that a mailer has moved to a line of its own has lost its host.
                let last = self.last_crash.filter(|_| context.host.is_empty());
                let (position, name) =
                    (last.unwrap_or_else(|| self.boot_of(context, false)), frame.ours.clone());
                let is_in_report = self.boots[position].crashes.add_frame(frame, context.line);
                if let Some(name) = name.filter(|_| !is_in_report) {
                    self.understanding.add_unread(context.host, Tone::Neutral, name, context.line);
                }
                is_in_report
            }
            message => self.apply_to_boot(message, context),
        };
        self.recognised[context.line.file] += u64::from(is_recognised);
        self.understanding.understood += u64::from(is_recognised && is_understood);
    }

    fn apply_to_boot(&mut self, message: Message, context: &Context<'_>) -> bool {
        let position = self.boot_of(context, matches!(message, Message::Boot(_)));
        if let Message::Crash(..) = message {
            self.last_crash = Some(position);
        }
        let (boot, out, record) = (&mut self.boots[position], &mut self.out, context.record);
        let (time, uptime, depth) = (record.prefix.time, record.prefix.uptime, record.depth);
        let now = When {
            tick: boot.now.tick + 1,
            line: context.line,
            time,
            uptime,
            depth,
            rank: self.file.1,
            rotation: self.rotation,
            selection: record.selection(),
            foreign_time: record.foreign_time(context.fields.whole.start),
        };
        let newest = boot.newest.filter(|_| boot.now.line.file == now.line.file);
        let back = newest.zip(time).and_then(|(newest, time)| newest.since(time)?.try_into().ok());
        boot.runs_backwards |= back > Some(CLOCK_SKEW);
        if back > Some(CLOCK_SLACK) && !boot.is_empty() {
            let message =
                boot.label() + "the time goes back, so the order of the lines proves nothing";
            let next = "if this is from journalctl -r, reverse it: tac LOG | mgm replay -";
            out.found.add(
                Diagnosis::new(&rules::OUT_OF_ORDER, Layer::Log, now.line, message).next(next),
            );
        }
        boot.newest =
            if back.is_some_and(|it| it <= CLOCK_SLACK) { newest } else { time.or(newest) };
        boot.now = now;
        boot.apply(message, context, out)
    }

    fn rename(&mut self, old: &str, new: &str) {
        let Some(position) = self.current.remove(old) else { return };
        if let Some(earlier) = self.current.insert(new.into(), position) {
            self.boots[earlier].is_current = false;
            self.boots[position].number = self.boots[earlier].number + 1;
        }
        self.boots[position].host = new.into();
    }

    /// The position of the boot that a message is from. A banner, or an uptime that goes back,
    /// starts a new one.
    fn boot_of(&mut self, context: &Context<'_>, is_banner: bool) -> usize {
        let (uptime, known) =
            (context.record.prefix.uptime, self.current.get(context.host).copied());
        let goes_on = |&position: &usize| {
            let boot = &self.boots[position];
            let went_back = uptime.is_some_and(|now| now + CLOCK_SLACK < boot.uptime);
            boot.is_empty() || boot.is_current && !is_banner && !went_back
        };
        let position = known.filter(goes_on).unwrap_or_else(|| {
            let number = known.map_or(1, |last| self.boots[last].number + 1);
            known.into_iter().for_each(|last| self.boots[last].is_current = false);
            self.current.insert(context.host.into(), self.boots.len());
            self.boots.push(Boot::new(context.host, number));
            self.boots.len() - 1
        });
        self.boots[position].uptime = uptime.unwrap_or(self.boots[position].uptime);
        self.since_loss.insert(position);
        self.since_reboot.insert(position);
        position
    }

    /// Ends the logs. Among several, a host without a name goes by that of its file.
    pub fn finish(mut self) -> Self {
        self.announce(Line::default(), 0);
        let is_unnamed = |boot: &Boot| UNNAMED.contains(&&*boot.host) && !boot.is_empty();
        let files: FxHashSet<_> =
            self.boots.iter().filter(|it| is_unnamed(it)).map(|it| it.now.line.file).collect();
        for boot in &mut self.boots {
            if files.len() > 1 && is_unnamed(boot) {
                boot.host.clone_from(&self.out.found.files[boot.now.line.file]);
            }
            boot.finish(&mut self.out);
        }
        self
    }
}
