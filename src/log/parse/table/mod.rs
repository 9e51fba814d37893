//! The table of wordings: each line that is read, who prints it, and what it means.
//!
//! A wording is written as its printk is; [`Wording`](crate::text::wording::Wording) lists the marks.
//! Case and white space do not count, and text may follow the wording on its line.

mod cards;
mod interfaces;
mod notices;
mod refusal;
mod tools;
mod traces;

use super::form::Form;

/// In a long file, only the lines near one of these are read. A test checks that no wording is missed.
/// The search takes twice as long if one has under four bytes, and far longer if there are over 64.
pub const KEYWORDS: &str = "mgid|cast|mgm-trace| mgm|mthca|mlx4|mlx5|join compl|err 1b|err 0a|e event|\
    : event |modify qp|is not active|max retry|becomes ready|gained carrier|link connected|\
    renamed from|name set to|set hostname|address_create|00:ff:ff:ff|00ffffff|queuelen|hca_id|portgid|\
    linux version|-- reboot|-- boot|messages |l messages|ks suppressed|[lost |pkey changed|\
    mckey|gbps|infiniband|ipoib|rdma|ib0:|ib1:|ib2:|ib3:|ib0.|ib1.|ib2.|ib3.| ibp| ibs| ibo|[ib_|\
    ib_core|call trace|oops|bug: |warning: cpu|blocked for more|0x01 -> |0x80 -> |port with guid";

pub fn all() -> Vec<Form> {
    let mut forms = Vec::new();
    for add in [
        traces::printks,
        traces::portable,
        traces::kprobes,
        notices::notices,
        cards::driver_errors,
        cards::cards,
        interfaces::interfaces,
        tools::sa,
        tools::tools,
        tools::loggers,
    ] {
        add(&mut forms);
    }
    forms
}
