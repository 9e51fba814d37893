//! All that differs between the families of cards. Other code asks a family's [`Description`], and
//! never which family it is.

mod connectx;
mod description;
mod infinihost;

use std::fmt;

pub use self::description::{Description, EntryFormat};

/// A line of cards that share one format of table entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Family {
    /// Linux drives these with `mthca`. An entry marks each member with a valid bit.
    #[default]
    InfiniHost,
    /// Linux drives these with `mlx4`. An entry counts its members, and names a protocol.
    ConnectX,
}

impl Family {
    /// What sets these cards apart. It is a value, so that a hot loop sees constants.
    #[inline(always)]
    pub const fn description(self) -> Description {
        match self {
            Self::InfiniHost => infinihost::DESCRIPTION,
            Self::ConnectX => connectx::DESCRIPTION,
        }
    }

    /// Its cards, the plainest first.
    pub const fn models(self) -> &'static [Model] {
        match self {
            Self::InfiniHost => &[Model::Tavor, Model::Arbel, Model::Sinai],
            Self::ConnectX => &[Model::ConnectX],
        }
    }

    /// The card to use where only the family is given.
    pub const fn default_model(self) -> Model {
        self.models()[0]
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.description().name)
    }
}

/// A kind of card.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Model {
    /// InfiniHost, MT23108.
    #[default]
    Tavor,
    /// InfiniHost III Ex, MT25208.
    Arbel,
    /// InfiniHost III Lx, MT25204.
    Sinai,
    /// ConnectX-2 or -3 in the mode that Linux calls B0, where the table steers Ethernet too.
    ConnectX,
}

impl Model {
    /// How many ports the card has.
    pub const fn ports(self) -> u8 {
        match self {
            Self::Tavor | Self::Arbel | Self::ConnectX => 2,
            Self::Sinai => 1,
        }
    }

    /// The family, which decides the format of the card's entries.
    #[inline(always)]
    pub const fn family(self) -> Family {
        match self {
            Self::Tavor | Self::Arbel | Self::Sinai => Family::InfiniHost,
            Self::ConnectX => Family::ConnectX,
        }
    }

    /// The description of its family.
    #[inline(always)]
    pub const fn description(self) -> Description {
        self.family().description()
    }
}
