//! What a scenario can choose: each host's software, and the settings that repair the incidents.

use std::time::Duration;

/// The software above a host's driver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stack {
    #[default]
    Linux6_12,
    /// The nearest kernel to OFED 1.2.
    Linux2_6_24,
    /// WinOFED 3.2.
    Windows,
}

/// How long a request waits for its answer, and how often it is sent again.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    pub timeout: Duration,
    pub resends: u32,
}

impl Stack {
    pub(super) fn timeouts(self) -> Timeouts {
        let (milliseconds, resends) = match self {
            Self::Linux6_12 => (300, 10),
            Self::Linux2_6_24 => (3000, 0),
            Self::Windows => (1000, 3),
        };
        Timeouts { timeout: Duration::from_millis(milliseconds), resends }
    }

    /// How many packets IPoIB holds for a group that it is still joining.
    pub(super) fn hold_limit(self) -> usize {
        if self == Self::Linux2_6_24 { 3 } else { 64 }
    }
}

/// For which unknown groups a send makes IPoIB join.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinOnSend {
    Never,
    /// The patch of 2005, which knew only the MACs of IPv4.
    Ipv4,
    Always,
}

/// How a caller of `ib_join_mcast` learns its handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinHandle {
    /// Through the output pointer, which takes a reference that nothing releases.
    Returned,
    Callback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    // Of the SM.
    Reregister(bool),
    Sweep(Duration),
    PortSets(u16),
    PkeySet(bool),
    Mlids(u16),
    // Of one host.
    JoinOnSend(JoinOnSend),
    LeaveRetries(u16),
    BusyAsTimeout(bool),
    ThoroughLeave(bool),
    JoinHandle(JoinHandle),
    DestroyTimeout(Duration),
}

pub struct HostSettings {
    pub stack: Stack,
    pub join_on_send: JoinOnSend,
    /// OFED's module parameter. The patch that adds it also logs a leave that is given up.
    pub leave_retries: Option<u16>,
    pub busy_as_timeout: bool,
    pub thorough_leave: bool,
    pub join_handle: JoinHandle,
    pub destroy_timeout: Duration,
}

impl HostSettings {
    pub fn of(stack: Stack) -> Self {
        Self {
            stack,
            join_on_send: JoinOnSend::Always,
            leave_retries: None,
            busy_as_timeout: stack == Stack::Windows,
            thorough_leave: false,
            join_handle: JoinHandle::Returned,
            destroy_timeout: Duration::from_secs(10),
        }
    }

    pub fn leave_budget(&self) -> u16 {
        self.leave_retries.unwrap_or(if self.stack == Stack::Linux6_12 { 3 } else { 0 })
    }

    /// Takes a setting, if it is one of a host's.
    pub fn set(&mut self, setting: Setting) {
        match setting {
            Setting::JoinOnSend(groups) => self.join_on_send = groups,
            Setting::LeaveRetries(count) => self.leave_retries = Some(count),
            Setting::BusyAsTimeout(is_on) => self.busy_as_timeout = is_on,
            Setting::ThoroughLeave(is_on) => self.thorough_leave = is_on,
            Setting::JoinHandle(way) => self.join_handle = way,
            Setting::DestroyTimeout(timeout) => self.destroy_timeout = timeout,
            _ => {}
        }
    }
}
