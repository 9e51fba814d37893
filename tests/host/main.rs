//! One host: the two drivers, the verbs checks, the judge, scenarios and `mgm run`.

#[cfg(feature = "cli")]
#[path = "../common/mod.rs"]
mod common;

mod conduct_rules;
mod connectx;
mod defects;
mod language;
mod membership_rules;
#[cfg(feature = "cli")]
mod mistakes;
mod policies;
mod reference;
mod rig;
#[cfg(feature = "cli")]
mod run;
mod sequences;
mod table_rules;
mod verbs;
