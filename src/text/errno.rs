//! Linux error numbers.

use std::fmt;

use mgm_hw_model::layout::Status;

/// A driver's error, as Linux's negative number. Any value is representable.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Errno(i32);

macro_rules! errnos {
    ($($name:ident = $number:literal, $meaning:literal;)*) => {
        impl Errno {
            $(#[doc = concat!("-", $number, ": ", $meaning, ".")]
            pub const $name: Self = Self(-$number);)*
        }

        const KNOWN: &[(Errno, &str, &str)] = &[$((Errno::$name, stringify!($name), $meaning)),*];
    };
}

errnos! {
    EPERM = 1, "not permitted";
    ENOENT = 2, "no such entry";
    EINTR = 4, "interrupted";
    EIO = 5, "I/O error";
    ENXIO = 6, "no such device or address";
    EBADF = 9, "bad handle";
    EAGAIN = 11, "try again";
    ENOMEM = 12, "out of memory or room";
    EACCES = 13, "access denied";
    EFAULT = 14, "bad address";
    EBUSY = 16, "busy";
    EEXIST = 17, "already exists";
    ENODEV = 19, "no such device";
    EINVAL = 22, "invalid argument";
    ENFILE = 23, "table overflow";
    ENOSPC = 28, "no space left";
    ENOSYS = 38, "not implemented";
    EBADMSG = 74, "bad message";
    EOPNOTSUPP = 95, "not supported";
    ENETDOWN = 100, "network is down";
    ENETRESET = 102, "dropped by a network reset";
    ETIMEDOUT = 110, "timed out";
}

impl Errno {
    /// Wraps a return value.
    pub const fn new(value: i32) -> Self {
        Self(value)
    }

    /// The return value, which is negative on Linux.
    pub const fn get(self) -> i32 {
        self.0
    }

    /// The symbolic name, such as `EINVAL`, if it is one that this layer of the kernel uses.
    pub fn name(self) -> Option<&'static str> {
        KNOWN.iter().find(|known| known.0 == self).map(|known| known.1)
    }

    /// A few words on what it means.
    pub fn meaning(self) -> Option<&'static str> {
        KNOWN.iter().find(|known| known.0 == self).map(|known| known.2)
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        KNOWN.iter().find(|known| known.1.eq_ignore_ascii_case(name)).map(|known| known.0)
    }

    /// What mthca makes of a firmware status other than OK.
    pub(crate) fn from_status(status: Status) -> Self {
        match status {
            Status::INTERNAL_ERR => Self::EIO,
            Status::BAD_OP => Self::EPERM,
            Status::BAD_SYS_STATE => Self::ENXIO,
            Status::BAD_RESOURCE | Status::BAD_RES_STATE | Status::BAD_INDEX => Self::EBADF,
            Status::RESOURCE_BUSY | Status::REG_BOUND => Self::EBUSY,
            Status::DDR_MEM_ERR | Status::EXCEED_LIM | Status::BAD_SIZE => Self::ENOMEM,
            Status::BAD_NVMEM | Status::BAD_SEG_PARAM => Self::EFAULT,
            Status::LAM_NOT_PRE => Self::EAGAIN,
            Status::BAD_PKT => Self::EBADMSG,
            _ => Self::EINVAL,
        }
    }
}

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => self.0.fmt(f),
        }
    }
}

impl fmt::Debug for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Errno {}
