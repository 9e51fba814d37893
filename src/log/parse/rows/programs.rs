//! The wordings of programs that join through the RDMA CM: MPI libraries, mckey and any other.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::log::diagnosis::{Advice, Layer};
use crate::log::input::{Fields, unbroken};
use crate::log::parse::message::{Effect, Mckey, Message, Notice, Tone};
use crate::log::parse::row::{Printer, Row, Rows};
use crate::log::parse::unknown::quotation;
use crate::log::phrases::{CHECK_LIMITS, Numbered, join_errno};
use crate::report::Severity::Warning;
use crate::report::rules::log as rules;
use crate::text::Errno;

const FIND_DEVICE: &str = "check that the address (-b) is that of an IPoIB or RoCE interface: \
    ip -br address; rdma link; and that the group is routed there: ip route get GROUP";

pub fn rdma_cm(all: &mut Vec<Row>) {
    let mut rows = Rows(all, Printer::Anyone, |message| message);
    rows.add("RDMA_CM_EVENT_MULTICAST_%w", event);
    // The kernel's own name for that event, and its debug line.
    for wording in ["multicast error (13)", "MULTICAST_ERROR: failed to join multicast"] {
        rows.add(wording, |f| Some(join_failed(status_in(&line_of(f)).flatten())));
    }
    // These lead up to the event, unless the line is cut short or is of a kind that is new to us.
    for wording in ["failed to join multicast", "rdma_join_multicast%*fail"] {
        rows.add(wording, |f| {
            let line = line_of(f);
            let is_new =
                !unbroken(&line).contains("rdma_cm_event_multicast_") && !line.contains('"');
            is_new.then(|| Message::Unread(Tone::Failure, quotation(&line)))
        });
    }
    let text = "RDMA CM joined a group, and its local attach failed with {errno}";
    let advice = Advice::new(&rules::ATTACH_FAILED, Layer::Driver, text).next(CHECK_LIMITS);
    let wording = "MULTICAST_ERROR: failed to attach QP. status %d";
    Rows(all, Printer::Anyone, Message::Notice).notice(&[wording], Effect::None, advice);
}

/// The line round a match, with as much after it as a mailer may have wrapped.
fn line_of(f: &Fields<'_>) -> String {
    let bytes = f.text.as_bytes();
    let before =
        bytes[..f.whole.start].iter().rev().take(200).take_while(|&&it| it != b'\n').count();
    let rest = &bytes[f.whole.end..bytes.len().min(f.whole.end + 140)];
    let after = memchr::memmem::find(rest, b"\n\n").unwrap_or(rest.len());
    String::from_utf8_lossy(&bytes[f.whole.start - before..f.whole.end + after]).into()
}

/// The first status that a line gives, in whatever words. Some programs print it without its sign.
fn status_in(line: &str) -> Option<Option<Errno>> {
    static STATUS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i-u)(?:status|errno|error|err|ret|rc)[ =:(,]*-?(\d{1,4})\b";
        Regex::new(pattern).expect("it is ours")
    });
    // The event's own number may follow its name.
    let line =
        line.replace('\n', "").to_lowercase().replace("error (13)", "").replace("error(13)", "");
    let number: i32 = str::from_utf8(&STATUS.captures(line.as_bytes())?[1]).ok()?.parse().ok()?;
    Some((number != 0).then(|| Errno::new(-number)))
}

/// Each program words the rest of the line in its own way.
fn event(f: &Fields<'_>) -> Option<Message> {
    let line = line_of(f);
    let own = line.split('\n').next()?.trim_end();
    let is_code = own.starts_with("case ") || own.contains("==") || own.ends_with([';', '{']);
    let says = |words: &[&str]| {
        words.iter().any(|word| line.to_lowercase().replace("rdma_cm_event", "").contains(word))
    };
    let is_error = f.word(0).starts_with("error");
    match status_in(if is_error { &line } else { own }) {
        _ if is_code => None,
        Some(errno) if is_error || errno.is_some() => Some(join_failed(errno)),
        None if is_error && says(&["event", "fail", "got", "receiv"]) => Some(join_failed(None)),
        None if is_error => Some(Message::Unread(Tone::Failure, quotation(own))),
        _ => None,
    }
}

fn join_failed(errno: Option<Errno>) -> Message {
    let why = errno.map(|it| format!(" with {}: {}", Numbered(it), join_errno(it)));
    let advice = Advice::new(&rules::JOIN_FAILED, Layer::Sa, "");
    let advice = match errno {
        Some(Errno::ENETRESET) => {
            let text = ". Its QP stays attached, and gets nothing until the program joins again";
            Advice { text, ..advice }
                .next("restart the program, or have it leave and join on that event")
        }
        _ => advice.next("check the port and the SA: ibstat; sminfo; saquery -g"),
    };
    let text = format!(
        "a program's join through RDMA CM failed{}{}",
        why.unwrap_or_default(),
        advice.text
    );
    Message::Notice(Notice { advice, text, effect: Effect::FailsJoin(errno) })
}

#[rustfmt::skip]
pub fn mckey(all: &mut Vec<Row>) {
    let mut rows = Rows(all, Printer::Anyone, Message::Mckey);
    rows.fixed("mckey: starting server", Mckey::Starting { is_sender: false });
    rows.fixed("mckey: starting client", Mckey::Starting { is_sender: true });
    rows.fixed("mckey: joining", Mckey::Joining);
    for wording in ["mckey: joined dgid: %G mlid", "mckey: joined dgid: %G"] {
        rows.add(wording, |f| Some(Mckey::Joined(f.gid(0))));
    }
    rows.fixed("receiving data transfers", Mckey::Transferring);
    rows.fixed("initiating data transfers", Mckey::Transferring);
    rows.fixed("data transfers complete", Mckey::Transferred);
    Rows(all, Printer::Banner, Message::Mckey).add("return status %d", |f| f.number(0).map(Mckey::Returned));

    let mut rows = Rows(all, Printer::Anyone, Message::Notice);
    let failed = |text| Advice::new(&rules::PROGRAM_FAILED, Layer::Application, text);
    rows.notice(&["failed to create event channel"], Effect::EndsProgram,
        failed("a program failed before it joined: it could not open the RDMA CM")
            .next("see that there is a device, and that its module is loaded: ibv_devices; modprobe rdma_ucm"));
    rows.notice(&["mckey: event: RDMA_CM_EVENT_ADDR_ERROR, error: -19"], Effect::EndsProgram,
        failed("mckey failed before it joined, with -19 (ENODEV): its address is on no RDMA device").next(FIND_DEVICE));
    rows.notice(&["mckey: event: RDMA_CM_EVENT_ADDR_ERROR, error: %d"], Effect::EndsProgram,
        failed("mckey failed before it joined: its address could not be resolved, with {errno}").next(FIND_DEVICE));
    rows.notice(&["mckey: addr bind failure", "mckey: resolve addr failure"], Effect::EndsProgram,
        failed("mckey failed before it joined: it could not tie its address to an RDMA device").next(FIND_DEVICE));
    rows.notice(&["mckey: failure joining"], Effect::EndsProgram,
        Advice::new(&rules::JOIN_FAILED, Layer::Application, "mckey's request to join was refused on this host, before the SA answered")
            .next("check that the group (-m) is a multicast address, and that the port is active: ibstat"));
    rows.notice(&["mckey: message_size %d is larger than active mtu %d"], Effect::EndsProgram,
        failed("mckey's messages of {0} bytes do not fit the port's MTU of {1}").next("give a smaller size: mckey -S"));
    rows.notice(&["mckey: unable to %w %w", "mckey: failed to %w %w"], Effect::EndsProgram,
        failed("mckey could not {0} what it needs ({1})").next("see the limit on locked memory: ulimit -l"));
    rows.notice(&["mckey: failed polling CQ"], Effect::EndsProgram,
        failed("mckey could not read its completions").next(CHECK_LIMITS));
    rows.notice(&["mckey: failure leaving"], Effect::EndsProgram, failed("mckey could not leave its group").severity(Warning));
    rows.notice(&["mckey: failure creating address handle"], Effect::EndsProgram,
        Advice::new(&rules::NO_ADDRESS_HANDLE, Layer::Driver, "mckey's join worked, and making the address handle then failed, on this host")
            .next("check the port's link layer and GIDs, and that the verbs library supports them: ibv_devinfo -v"));
}
