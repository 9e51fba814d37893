//! `mgm table`.

use super::{Failure, Verdict};

#[derive(clap::Args)]
pub struct Arguments {}

pub fn main(_: Arguments) -> Result<Verdict, Failure> {
    Err(Failure::new("this command is not built yet"))
}
