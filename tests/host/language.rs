//! Scenarios for one host, through the library.

use std::fs;

use mgm_emu::{Hardened, Mthca, Scenario};

const EVERY_STATEMENT: &str = "\
device arbel entries=16 heads=4 entry-size=64
pin ff12::1 0x3
qp 0x407 type=ud state=rtr port=2 pkey=0x8001 qkey=0x1234 receives=2 buffer=64
attach 0x406 ff12::1
attach 0x407 ff12::1 lid=0xc003
expect ok
send ff12::1 lid=0xc003 qkey=0x1234 pkey=0x0001 port=2
expect received 0x407
send ff12::2 from=0x406
expect received none
fail 3
detach 0x406 ff12::1
expect EIO
fail 1 late
detach 0x406 ff12::1
expect EBUSY
fail alloc 2
detach 0x406 ff12::1
expect ENOMEM
destroy 0x406
expect EBUSY
audit
show ff12::1
show
";

fn parse(text: &str) -> Scenario {
    text.parse().unwrap_or_else(|error| panic!("{error} in\n{text}"))
}

#[test]
fn every_statement_runs_and_survives_printing() {
    let scenario = parse(EVERY_STATEMENT);
    assert_eq!(scenario.run(Mthca::default()), []);
    assert_eq!(parse(&scenario.to_string()), scenario);
    assert_ne!(parse(&EVERY_STATEMENT.replace(" late", "")), scenario);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let marked = format!("\u{feff}{}", EVERY_STATEMENT.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    for (how, bytes) in [
        ("CRLF and a byte-order mark", marked.clone().into_bytes()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("upper case", EVERY_STATEMENT.to_uppercase().into()),
        ("lower case", EVERY_STATEMENT.to_lowercase().into()),
        ("tabs", EVERY_STATEMENT.replace(' ', "\t").replace('=', " = ").into()),
        ("comments", EVERY_STATEMENT.replace('\n', "# so\n\n  ").into()),
        ("a Latin-1 comment", [b"# caf\xe9\n", EVERY_STATEMENT.as_bytes()].concat()),
        ("no last newline", EVERY_STATEMENT.trim_end().into()),
        ("decimal", EVERY_STATEMENT.replace("0x406", "1030").into()),
    ] {
        assert_eq!(Scenario::read(&bytes[..]).expect(how), parse(EVERY_STATEMENT), "{how}");
    }
}

#[test]
fn a_gid_may_be_pasted_from_a_log() {
    for gid in ["ff124001ffff0000:00000000000a0a0a", "0xff124001ffff0000 : 0x00000000000a0a0a"] {
        let expected = parse("attach 1 ff12:4001:ffff::a:a0a lid=0xc003");
        assert_eq!(parse(&format!("attach 1 {gid} lid=0xc003")), expected);
    }
}

#[test]
fn each_missed_expectation_is_reported_at_its_line() {
    let scenario = parse(
        "attach 1 ff12::1
         expect EINVAL
         send ff12::1
         expect received 1 1
         expect received none
         expect received 1
         fail 1",
    );
    let findings = scenario.run(Mthca::default());
    let found: Vec<_> = findings.iter().map(|it| (it.rule(), it.line().unwrap())).collect();
    let missed = "expect-failed";
    assert_eq!(found, [(missed, 2), (missed, 4), (missed, 5), ("fault-not-reached", 7)]);
}

#[test]
fn the_examples_pass_on_both_drivers() {
    for name in ["two-qps", "collision-chain", "full-group", "drop-reasons"] {
        let scenario = parse(&fs::read_to_string(format!("examples/{name}.mgm")).unwrap());
        assert_eq!(scenario.run(Mthca::default()), [], "{name}");
        assert_eq!(scenario.run(Hardened::default()), [], "{name}");
    }
}
