//! Values as the diagnoses spell them: groups, errnos and the SA's codes.

use std::fmt::{self, Display, Formatter};

use mgm_hw_model::Gid;

use super::mgid::Mgid;
use crate::text::Errno;

/// The start of a sentence about an interface or a card.
pub fn label(host: &str, name: &str) -> String {
    match (host, name) {
        ("", "") => String::new(),
        ("", only) | (only, "") => format!("{only}: "),
        _ => format!("{name} on {host}: "),
    }
}

/// A GID, and in brackets what it is.
pub struct Explained(pub Gid);

impl Display for Explained {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.0, Mgid(self.0))
    }
}

/// The first few of some groups, explained.
pub struct Groups<'a>(pub &'a [Gid]);

impl Display for Groups<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (shown, rest) = self.0.split_at(self.0.len().min(3));
        let mut shown: Vec<_> = shown.iter().map(|&group| Explained(group).to_string()).collect();
        shown.extend((!rest.is_empty()).then(|| format!("{} more", rest.len())));
        match shown.split_last() {
            Some((last, others @ [_, ..])) => write!(f, "{} and {last}", others.join(", ")),
            _ => f.write_str(&shown.concat()),
        }
    }
}

/// As in `-22 (EINVAL)`.
pub struct Numbered(pub Errno);

impl Display for Numbered {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.get())?;
        self.0.name().map_or(Ok(()), |name| write!(f, " ({name})"))
    }
}

/// What an errno means when it ends a join.
pub fn join_errno(errno: Errno) -> &'static str {
    match errno {
        Errno::EINVAL => "the SA refused, or was busy",
        Errno::ETIMEDOUT => "the SA did not answer",
        Errno::EAGAIN => "no subnet manager is known yet, so nothing was sent",
        Errno::ENETRESET => "a port event voided the membership",
        Errno::EINTR => "the request was cancelled",
        Errno::ENOMEM => "this host had no memory or room for it",
        _ => errno.meaning().unwrap_or("an errno that is not known here"),
    }
}

/// The SA's rate code, as Linux's `enum ib_rate` has them. The selector is ignored.
pub struct Rate(pub u8);

impl Display for Rate {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const FROM_CODE_2: [f32; 22] = [
            2.5, 10., 30., 5., 20., 40., 60., 80., 120., 14., 56., 112., 168., 25., 100., 200.,
            300., 28., 50., 400., 600., 800.,
        ];
        let code = self.0 & 0x3f;
        match FROM_CODE_2.get(usize::from(code).wrapping_sub(2)) {
            Some(rate) => write!(f, "{rate} Gb/s"),
            None => write!(f, "rate code {code}"),
        }
    }
}

pub const IPOIB_DEBUG: &str = "see each join and its kind, if the kernel has IPoIB's debugging: \
    echo 1 > /sys/module/ib_ipoib/parameters/mcast_debug_level";
pub const FIND_MEMORY: &str =
    "see whether the host ran short: dmesg | grep -i 'allocation failure'; free -m";
pub const FIND_SM: &str = "check that the port is active and a subnet manager runs: ibstat; sminfo";
pub const FIND_MEMBERS: &str = "list the members, with the sa_key of opensm.conf, which is 1 unless \
    it is set: saquery --smkey 1 -m";
pub const CHECK_CARD: &str = "look for the card's first error: dmesg | grep -E 'mthca|mlx'; then \
    see whether it answers, and its firmware: ibv_devinfo; if it does not, reload the driver";
pub const CHECK_LIMITS: &str = "look for the driver's own line: dmesg | grep -E 'mthca|mlx'; and \
    check the limits: ibv_devinfo -v | grep mcast";
