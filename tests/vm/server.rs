//! The server, with the test in the place of QEMU and its guest.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};

use serde_json::json;
use vfio_user::Client;

use crate::client::{CLOSE_HCA, GROUP, Guest, MGID_HASH, Server, WRITE_MGM};
use crate::common::mgm;

#[test]
fn commands_are_decoded_and_a_briefly_empty_entry_is_no_finding() {
    let mut server = Server::start(&["--one-bucket"]);
    let mut guest = server.guest();
    guest.attach_and_empty();
    guest.command(WRITE_MGM, 0, &[]);
    assert_eq!(guest.command(0x35, 0, &[]), 0x02);
    drop(guest);
    let expected = "\
table: 16 entries of 64 bytes (8 QPs each), 8 of them heads
   1  hash ff12::1 -> 0x0
   2    read  0x0: unused
   3    write 0x0: ff12::1, QPs 0x404
   4  hash ff12::1 -> 0x0
   5    read  0x0: ff12::1, QPs 0x404
   6    write 0x0: ff12::1, QPs none
   7    write 0x0: unused
      command 0x35 with modifier 0 gets BAD_OP: it is not emulated

7 table commands, no findings
";
    assert_eq!(server.finish().exits(0).stdout, expected);
}

#[test]
fn an_entry_left_empty_is_found_however_the_call_ends() {
    let endings: [fn(&mut Guest); 4] = [
        |_| {},
        |guest| {
            guest.command(MGID_HASH, 0, &GROUP);
            guest.command(WRITE_MGM, 0, &[]);
        },
        |guest| assert_eq!(guest.command(CLOSE_HCA, 0, &[]), 0),
        |guest| {
            guest.client.reset().unwrap();
            guest.initialise();
        },
    ];
    for end in endings {
        let mut server = Server::start(&["--one-bucket", "--json"]);
        let mut guest = server.guest();
        guest.attach_and_empty();
        end(&mut guest);
        drop(guest);
        assert_eq!(server.finish().exits(1).rules(), ["empty-group"]);
    }
}

#[test]
fn faults_strike_by_number_and_one_that_does_not_is_noted() {
    let mut server =
        Server::start(&["--one-bucket", "--json", "--fail", "2,9", "--fail-late", "1"]);
    let mut guest = server.guest();
    assert_eq!([guest.write_group(&[0x8000_0404]), guest.write_group(&[])], [0, 1]);
    drop(guest);
    let ran = server.finish().exits(0);
    let commands = json!([
        {"op": "WRITE_MGM", "index": 0, "late": true, "gid": "ff12::1", "members": [0x404]},
        {"op": "WRITE_MGM", "index": 0, "status": "INTERNAL_ERR"},
    ]);
    assert_eq!(ran.json()["commands"], commands);
    assert_eq!(ran.json()["groups"], json!([{"gid": "ff12::1", "index": 0, "members": [0x404]}]));
    assert_eq!(ran.rules(), ["fault-not-reached"]);
}

#[test]
fn a_signal_ends_the_session_with_its_findings_and_files() {
    let mut server = Server::start(&["--one-bucket", "--image", "table"]);
    let mut guest = server.guest();
    guest.attach_and_empty();
    assert!(Command::new("kill").arg(server.process.id().to_string()).status().unwrap().success());
    server.finish().exits(1).says("error[empty-group]");
    let image = fs::read(server.path("table")).unwrap();
    assert_eq!((image.len(), &image[0x10..0x12]), (16 * 64, [0xff, 0x12].as_slice()));
}

#[test]
fn the_socket_is_private_and_outlasts_callers_that_are_no_guest() {
    let folder = tempfile::tempdir().unwrap();
    drop(UnixListener::bind(folder.path().join("socket")).unwrap());
    let mut server = Server::start_in(folder, &[]);
    let socket = server.path("socket");
    assert_eq!(fs::metadata(&socket).unwrap().permissions().mode() & 0o777, 0o600);
    drop(UnixStream::connect(&socket).unwrap());
    mgm(&["serve", "--socket", socket.to_str().unwrap()]).exits(2).says("already listening");
    drop(server.guest());
    server.finish().exits(0).says("table: 16 entries");
}

#[test]
fn memory_that_is_not_shared_is_explained() {
    let mut server = Server::start(&[]);
    Client::new(&server.path("socket")).unwrap().region_write(0, 0x8_0680, &[0; 4]).unwrap();
    server.finish().exits(2).says("memory-backend-memfd");
}

#[test]
fn a_malformed_greeting_is_an_error_and_no_crash() {
    let mut server = Server::start(&["--json"]);
    let version_of_no_length = [[0, 0, 1, 0].as_slice(), &[0; 16]].concat();
    let mut client = UnixStream::connect(server.path("socket")).unwrap();
    client.write_all(&version_of_no_length).unwrap();
    let ran = server.finish().exits(2).says("could not be handled");
    assert!(ran.rules().is_empty() && !ran.stderr.contains("panicked"), "{}", ran.stderr);
}

#[test]
fn bad_arguments_are_refused_before_listening() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let (socket, file) = (path("socket"), path("file"));
    fs::write(&file, "pin ff12::1\n").unwrap();
    for (arguments, complaint) in [
        (vec![file.as_str()], "not a socket"),
        (vec![&path(&"x".repeat(108))], "at most 107 bytes"),
        (vec![&path("nowhere/socket")], "No such file"),
        (vec![&socket, "--fail", "0"], "count from 1"),
        (vec![&socket, "--fail", "3", "--fail-late", "3"], "command 3 too"),
        (vec![&socket, "--ports", "eth,ib"], "add --device connectx"),
        (vec![&socket, "--device", "connectx", "--ports", "eth"], "as in eth,ib"),
        (vec![&socket, "--device", "connectx,tavor"], "2 cards, for 1 socket"),
        (vec![&socket, "--socket", "b", "--device=connectx", "--ports=eth,eth"], "InfiniBand port"),
        (vec![&socket, "--image", &socket], "are one file"),
        (vec![&socket, "--pins", &file], "bucket"),
        (vec![&socket, "--socket", &socket], "are one file"),
        (vec![&socket, "--control", "-"], "no link to cut"),
        (vec![&socket, "--topology", "examples/fabric/two-switches.mgm"], "has 3 hosts"),
        (vec![&socket, "--topology", "examples/two-qps.mgm"], "declares no switch"),
        (vec![&socket, "--topology", "examples/incident-2011-busy-sa.mgm"], "only `mgm run` takes"),
        ([vec![socket.as_str()], ["--socket", &socket].repeat(32)].concat(), "at most 32 cards"),
    ] {
        mgm(&[&["serve", "--socket"], arguments.as_slice()].concat()).exits(2).says(complaint);
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

/// Sends a message, and gives the flags of its reply.
fn exchange(client: &mut UnixStream, command: u16, body: &[u8]) -> u32 {
    let size = 16 + body.len() as u32;
    let header = [&[0, 0][..], &command.to_ne_bytes(), &size.to_ne_bytes(), &[0; 8]].concat();
    client.write_all(&[&header, body].concat()).unwrap();
    let mut reply = [0; 16];
    client.read_exact(&mut reply).unwrap();
    let [_, size, flags, _] =
        [0, 4, 8, 12].map(|at| u32::from_ne_bytes(reply[at..at + 4].try_into().unwrap()));
    client.read_exact(&mut vec![0; size as usize - 16]).unwrap();
    flags
}

#[test]
fn odd_messages_get_their_answers_and_the_conversation_goes_on() {
    const REPLY: u32 = 1;
    const REFUSAL: u32 = REPLY | 1 << 5;
    let mut server = Server::start(&[]);
    let mut client = UnixStream::connect(server.path("socket")).unwrap();
    assert_eq!(exchange(&mut client, 1, &[0, 0, 1, 0]), REPLY);
    assert_eq!(exchange(&mut client, 1, b"\0\0\x01\0{}\0"), REPLY);
    assert_eq!(exchange(&mut client, 99, &[0xff; 40]), REFUSAL);
    let read = |count: u32| [&[0; 8][..], &7_u32.to_ne_bytes(), &count.to_ne_bytes()].concat();
    assert_eq!(exchange(&mut client, 9, &read(u32::MAX)), REFUSAL);
    assert_eq!(exchange(&mut client, 9, &read(4)), REPLY);
    client.write_all(&[[0, 0, 9, 0], [0xff; 4], [0; 4], [0; 4]].concat()).unwrap();
    server.finish().exits(2).says("could not be handled");
}

#[test]
fn a_guest_that_truncates_its_memory_loses_no_image() {
    let mut server = Server::start(&["--image", "table"]);
    let mut guest = server.guest();
    guest.write_group(&[0x8000_0404]);
    guest.ram.set_len(0).unwrap();
    let write = [0, 0, 1, 0, 0, 0, 1 << 23 | WRITE_MGM].map(u32::to_be_bytes).concat();
    guest.client.region_write(0, 0x8_0680, &write).unwrap();
    drop(guest);
    server.finish().says("BAD_PARAM");
    assert_eq!(fs::read(server.path("table")).unwrap()[0x10..0x12], [0xff, 0x12]);
}

#[test]
fn each_card_has_its_own_judge_and_outlasts_a_stalled_or_garbled_neighbour() {
    let mut server = Server::start(&["--socket", "b", "--socket", "c", "--one-bucket", "--json"]);
    let mut first = server.guest();
    let mut stalled = UnixStream::connect(server.path("c")).unwrap();
    stalled.write_all(&[0; 7]).unwrap();
    let mut second = server.guest_at("b");
    second.attach_and_empty();
    drop(second);
    stalled.write_all(&[0; 9]).unwrap();
    assert_eq!(first.write_group(&[0x8000_0404]), 0);
    drop(first);
    let report = server.finish().exits(2).json();
    assert_eq!(
        report["groups"][0],
        json!({"host": "a", "gid": "ff12::1", "index": 0, "members": [0x404]})
    );
    let finding = &report["findings"][0];
    assert_eq!([&finding["host"], &finding["rule"]], ["b", "empty-group"]);
}

#[test]
fn a_reader_that_does_not_read_stalls_no_guest() {
    let folder = tempfile::tempdir().unwrap();
    let mut process = Command::new(env!("CARGO_BIN_EXE_mgm"))
        .args(["serve", "--socket", "socket", "--socket", "b", "--one-bucket"])
        .current_dir(&folder)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdout, mut stderr) =
        (process.stdout.take().unwrap(), BufReader::new(process.stderr.take().unwrap()));
    stderr.read_line(&mut String::new()).unwrap();
    let server = Server { folder, process, stderr };
    let mut guests = [server.guest(), server.guest_at("b")];
    (0..20_000).for_each(|_| assert_eq!(guests[0].write_group(&[0x8000_0404]), 0));
    drop(guests);
    let mut text = String::new();
    stdout.read_to_string(&mut text).unwrap();
    assert!(text.contains("left out for a slow reader"));
}
