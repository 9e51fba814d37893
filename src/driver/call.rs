//! An attach or a detach of an InfiniBand group, which is all that an InfiniHost is asked.

use mgm_hw_model::{Gid, Lid, Qpn};

/// Which of the two calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    Attach,
    Detach,
}

impl Verb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Attach => "attach",
            Self::Detach => "detach",
        }
    }
}

/// One attach or detach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub verb: Verb,
    pub qpn: Qpn,
    pub group: Gid,
    pub lid: Lid,
}

impl Call {
    /// A call with the default LID.
    pub fn new(verb: Verb, qpn: Qpn, group: Gid) -> Self {
        Self { verb, qpn, group, lid: Lid::FIRST_MULTICAST }
    }
}

/// Prints as the scenario statement.
impl std::fmt::Display for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}", self.verb.name(), self.qpn, self.group)?;
        if self.lid != Lid::FIRST_MULTICAST {
            write!(f, " lid={}", self.lid)?;
        }
        Ok(())
    }
}
