//! The wordings of notices.

use crate::log::parse::form::{Form, Printer, Rows};
use crate::log::parse::message::Message;
use crate::log::parse::notice::Notice;

pub fn notices(forms: &mut Vec<Form>) {
    let mut rows = Rows(forms, Printer::Card, Message::Notice);
    rows.fixed("Catastrophic error detected", Notice::Catastrophe);
    rows.fixed("Failed to initialize multicast group table", Notice::TableInitFailed);
    rows.add("probe with driver ib_mthca failed with error %d", |f| {
        f.errno(0).map(Notice::ProbeFailed)
    });
    let mut rows = Rows(forms, Printer::Probe, Message::Notice);
    rows.add("ib_mthca: probe of %P failed with error %d", |f| f.errno(1).map(Notice::ProbeFailed));

    let mut rows = Rows(forms, Printer::Interface, Message::Notice);
    rows.fixed("ib_address_create failed", Notice::NoAddressHandle);
    rows.fixed("failed to allocate broadcast group", Notice::NoMemory);
    rows.fixed("unable to allocate memory for multicast structure", Notice::NoMemory);
    rows.fixed("ipoib_mcast_leave on an in-flight join", Notice::LeaveDuringJoin);
}
