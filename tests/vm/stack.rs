//! The rules for a whole stack, each with a wrong guest and its right twin.

use crate::client::{GROUP, Guest, MGID_HASH, READ_MGM, Server, WRITE_MGM};
use crate::common::Ran;

const OTHER: [u32; 4] = [0xff12_0000, 0, 0, 2];
const MEMBER: u32 = 0x8000_0404;
const DEFAULT_WRITE: u32 = 1 << 12 | WRITE_MGM;
const OPEN_QP: u32 = 0x19;
const RESET_QP: u32 = 3 << 12 | 0x21;
const CLOSE_CQ: u32 = 1 << 12 | 0x17;

fn serve(flags: &[&str], act: impl FnOnce(&mut Guest)) -> Ran {
    let mut server = Server::start(&[flags, &["--one-bucket"]].concat());
    act(&mut server.guest());
    server.finish()
}

/// Whether a finding of the rule comes straight after this line.
fn follows(ran: &Ran, line: &str, rule: &str) -> bool {
    ran.stdout.contains(&format!("{line}\nerror[{rule}]"))
}

fn write(guest: &mut Guest, index: u32, header: [u32; 2], group: [u32; 4], slots: &[u32]) -> u8 {
    guest.command(WRITE_MGM, index, &[&header[..], &[0; 2], &group, slots].concat())
}

fn open_qp(guest: &mut Guest) {
    let mut context = [0; 11];
    (context[2], context[10]) = (3 << 16, 1 << 24);
    assert_eq!(guest.command(OPEN_QP, 0x404, &context), 0);
}

/// An InfiniHost's guest with one QP in a group, which it then resets.
fn reset_member(guest: &mut Guest) {
    assert_eq!([guest.command(0x13, 0, &[]), guest.command(0x16, 0, &[])], [0; 2]);
    open_qp(guest);
    guest.write_group(&[MEMBER]);
    assert_eq!(guest.command(RESET_QP, 0x404, &[]), 0);
}

#[test]
fn a_member_is_destroyed_once_its_completion_queue_is() {
    let ran = serve(&[], |guest| {
        reset_member(guest);
        guest.command(CLOSE_CQ, 0, &[]);
    });
    assert!(follows(&ran.exits(1), "ff12::1, QPs 0x404", "destroyed-member"));
    serve(&[], reset_member)
        .exits(0)
        .says("warning[destroyed-member]: QP 0x404 is reset or destroyed");

    let twins: [fn(&mut Guest); 2] = [open_qp, |guest| {
        guest.command(WRITE_MGM, 0, &[]);
        guest.command(CLOSE_CQ, 0, &[]);
    }];
    for twin in twins {
        let ran = serve(&[], |guest| {
            reset_member(guest);
            twin(guest);
        });
        ran.exits(0).says("no findings");
    }
}

#[test]
fn a_new_entry_must_be_linked_by_its_call_unless_that_fails() {
    let attach = |flags, links| {
        serve(flags, |guest| {
            guest.write_group(&[MEMBER]);
            guest.command(MGID_HASH, 0, &OTHER);
            write(guest, 8, [0; 2], OTHER, &[MEMBER]);
            if links {
                write(guest, 0, [8 << 6, 0], GROUP, &[MEMBER]);
            }
        })
    };
    attach(&[], false).exits(1).says("[stray-write]: command 3 writes entry 0x8 (ff12::2)");
    attach(&[], true).exits(0).says("no findings");
    attach(&["--fail", "4"], true).exits(0).says("no findings");
}

#[test]
fn an_edit_of_a_freed_entry_is_named_at_once_and_clearing_it_is_not() {
    let edit = |group, slots: &'static [u32]| {
        serve(&[], |guest| {
            guest.command(READ_MGM, 8, &[]);
            write(guest, 8, [0; 2], group, slots);
            guest.command(READ_MGM, 0, &[]);
        })
    };
    assert!(follows(&edit(OTHER, &[MEMBER]).exits(1), "0x8: ff12::2, QPs 0x404", "stray-write"));
    edit([0; 4], &[]).exits(0).says("no findings");
}

#[test]
fn a_live_group_keeps_its_protocol() {
    let rewrite = |protocol: u32| {
        serve(&["--device", "connectx"], |guest| {
            write(guest, 0, [0, 1], GROUP, &[0x48]);
            write(guest, 0, [0, protocol << 30 | 2], GROUP, &[0x48, 0x49]);
        })
    };
    assert!(follows(&rewrite(1).exits(1), "as Ethernet, QPs 0x48 0x49", "protocol-changed"));
    rewrite(0).exits(0).says("no findings");
}

#[test]
fn a_connectx_shows_its_ethernet_keys_and_default_entries() {
    let key = [0, 0x0002_0000, 0x0000_0100, 0x5e00_0001];
    let act = |guest: &mut Guest| {
        guest.command(1 << 12 | MGID_HASH, 0, &key);
        write(guest, 0, [0, 1 << 30 | 1], key, &[0x48]);
        guest.command(DEFAULT_WRITE, 2 << 16, &[0, 1 << 30 | 1, 0, 0, 0, 0, 0, 0, 0x49]);
    };
    let card = ["--device", "ConnectX", "--ports", "eth,eth"];
    let ran = serve(&card, act).exits(0).says("hash 01:00:5e:00:00:01 port=2 -> 0x0");
    ran.says("write default port=2 type=multicast: QPs 0x49");
    let report = serve(&[card.as_slice(), &["--json"]].concat(), act).json();
    assert_eq!(report["groups"][0]["mac"], "01:00:5e:00:00:01");
    let default = serde_json::json!([{ "port": 2, "type": "multicast", "members": [0x49] }]);
    assert_eq!(report["default_entries"], default);
    assert!(!serve(&[card.as_slice(), &["--quiet"]].concat(), act).stdout.contains("hash"));
}
