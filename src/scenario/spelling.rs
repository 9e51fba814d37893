//! The spellings that reading and printing share.

use std::fmt::{self, Display, Formatter};

use mgm_hw_model::{Model, QpState, Transport};

use crate::text::{Located, Word};

pub type Parsed<T> = Result<T, Located>;

pub const MODELS: &[(&str, Model)] = &[
    ("tavor", Model::Tavor),
    ("arbel", Model::Arbel),
    ("sinai", Model::Sinai),
    ("connectx", Model::ConnectX),
];
pub const TRANSPORTS: &[(&str, Transport)] =
    &[("ud", Transport::Ud), ("uc", Transport::Uc), ("rc", Transport::Rc)];
pub const OWNERS: &[(&str, bool)] = &[("kernel", false), ("program", true)];
pub const STATES: &[(&str, QpState)] = &[
    ("reset", QpState::Reset),
    ("init", QpState::Init),
    ("rtr", QpState::Rtr),
    ("rts", QpState::Rts),
    ("sqd", QpState::Sqd),
    ("sqe", QpState::Sqe),
    ("err", QpState::Error),
    ("error", QpState::Error),
];

/// The value of an option, if it was given.
pub fn number<T: TryFrom<u64>>(word: Option<Word<'_>>, what: &str) -> Parsed<Option<T>> {
    word.map(|word| word.number(what)).transpose()
}

/// Writes ` name=value`, if there is a value.
pub fn option(f: &mut Formatter<'_>, name: &str, value: Option<impl Display>) -> fmt::Result {
    value.map_or(Ok(()), |value| write!(f, " {name}={value}"))
}

/// The first name that a table has for a value.
pub fn name<T: PartialEq>(names: &[(&'static str, T)], value: T) -> &'static str {
    names.iter().find(|(_, named)| *named == value).map_or("unknown", |(name, _)| name)
}
