//! The rows: each line that is read, who prints it, and what it means.
//!
//! A wording is written as its printk is; [`Wording`](crate::text::wording::Wording) lists the marks.
//! Case and white space do not count, and text may follow the wording on its line. Of two rows that
//! fit, the earlier one is taken.

mod cards;
mod crashes;
mod interfaces;
mod kprobes;
mod notices;
mod programs;
mod refusal;
mod tools;
mod traces;

pub use self::cards::{GROUP_FULL, NOT_A_MEMBER};
pub use self::crashes::IN_FRAMES;
use super::row::Row;

pub fn all() -> Vec<Row> {
    let mut all = Vec::new();
    for add in [
        traces::printks,
        traces::portable,
        kprobes::mthca,
        kprobes::mlx4,
        notices::cards,
        notices::interfaces,
        notices::subnet,
        cards::failures,
        cards::cards,
        interfaces::interfaces,
        programs::rdma_cm,
        programs::mckey,
        crashes::crashes,
        tools::sa,
        tools::listings,
        tools::loggers,
    ] {
        add(&mut all);
    }
    all
}
