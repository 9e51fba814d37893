//! Handing each message to the host and the boot that it is from, or to the SA.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::boot::{Boot, CLOCK_SLACK};
use super::event::Events;
use super::evidence::Tick;
use super::facts::ReplayOptions;
use super::observations::{Observations, Remark};
use super::sa::SaLog;
use super::unread::Understanding;
use crate::log::parse::{Line, Message, MessageContext};

/// What syslog calls a host early in its boot.
const UNNAMED_HOSTS: [&str; 2] = ["localhost", "localhost.localdomain"];

/// The state that the messages so far have built.
#[derive(Debug, Default)]
pub struct Replay {
    pub boots: Vec<Boot>,
    pub sa: SaLog,
    pub out: Observations,
    pub understanding: Understanding,
    /// For each log, how many of its messages were about InfiniBand.
    pub recognised: Vec<u64>,
    options: ReplayOptions,
    /// The position of each host's latest boot.
    current: FxHashMap<String, usize>,
    /// The latest markers that name no host, and so may be any host's. A host takes note of them
    /// when it is next looked at, so that each costs the same however many hosts there are.
    lost_anywhere: (Tick, Line),
    rebooted_anywhere: Tick,
}

impl Replay {
    pub fn new(files: usize, options: ReplayOptions) -> Self {
        let out = Observations { events: Events::new(options.keep_events), ..Default::default() };
        Self { options, out, recognised: vec![0; files], ..Self::default() }
    }

    pub fn apply(&mut self, message: Message, context: &MessageContext<'_>) {
        self.out.now += 1;
        let mut is_recognised = false;
        let is_understood = !matches!(message, Message::Unread(..) | Message::Garbled { .. });
        match message {
            Message::FirstHeading if self.current.contains_key(context.host) => {}
            Message::FirstHeading => self.rename("", context.host),
            Message::HostNamed(name) => {
                UNNAMED_HOSTS.into_iter().for_each(|old| self.rename(old, &name))
            }
            Message::Sa(message) => {
                is_recognised = self.sa.apply(message, context.line, &mut self.out)
            }
            Message::Unread(tone, text) => {
                self.understanding.add_unread(context.host, tone, text, context.line);
                is_recognised = true;
            }
            Message::JournalReboot => self.rebooted_anywhere = self.out.now,
            Message::LinesLost if context.host.is_empty() => {
                self.boot_of(context, false);
                self.lost_anywhere = (self.out.now, context.line);
            }
            message => {
                let position = self.boot_of(context, matches!(message, Message::Boot(_)));
                let (boot, out) = (&mut self.boots[position], &mut self.out);
                boot.watch_clock(context, out);
                if let Message::Garbled { excerpt, .. } = &message {
                    out.remark(context.line, Remark::Garbled(excerpt.clone()));
                }
                if let Message::LinesLost | Message::Garbled { may_change_table: true, .. } =
                    message
                {
                    boot.forget(out.now, context.line, out);
                }
                is_recognised = boot.apply(message, context, &self.options, out);
            }
        }
        self.recognised[context.line.file] += u64::from(is_recognised);
        self.understanding.understood += u64::from(is_recognised && is_understood);
    }

    /// Applies the markers that have come since a boot was last looked at.
    fn catch_up(&mut self, position: usize) {
        let (boot, (lost, line)) = (&mut self.boots[position], self.lost_anywhere);
        let seen = std::mem::replace(&mut boot.looked_at, self.out.now - 1);
        if boot.is_current
            && lost > seen
            && !(seen..lost).contains(&self.rebooted_anywhere.wrapping_sub(1))
        {
            boot.forget(lost, line, &mut self.out);
        }
        boot.is_current &= self.rebooted_anywhere <= seen || boot.is_empty();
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
    fn boot_of(&mut self, context: &MessageContext<'_>, is_banner: bool) -> usize {
        let mut number = 1;
        if let Some(&position) = self.current.get(context.host) {
            self.catch_up(position);
            let boot = &mut self.boots[position];
            let last = std::mem::replace(&mut boot.uptime, Duration::ZERO);
            let went_back =
                context.uptime.is_some_and(|now| now < last.saturating_sub(CLOCK_SLACK));
            if boot.is_empty() || (boot.is_current && !is_banner && !went_back) {
                boot.uptime = context.uptime.unwrap_or(last);
                return position;
            }
            (boot.is_current, number) = (false, boot.number + 1);
        }
        let mut boot = Boot::new(context.host, number);
        (boot.uptime, boot.looked_at) = (context.uptime.unwrap_or_default(), self.out.now - 1);
        self.current.insert(context.host.into(), self.boots.len());
        self.boots.push(boot);
        self.boots.len() - 1
    }

    /// Ends the logs.
    pub fn finish(mut self) -> Self {
        self.out.now += 1;
        (0..self.boots.len()).for_each(|position| self.catch_up(position));
        self.boots.iter_mut().for_each(|boot| boot.finish(&mut self.out));
        self
    }
}
