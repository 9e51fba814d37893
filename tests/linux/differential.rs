//! The reference driver against Linux's C, call by call.

use std::path::Path;

use fastrand::Rng;
use mgm_emu::hw::Entries;
use mgm_emu::unstable::{BuildOptions, DriverSource, commands_of_last_call};
use mgm_emu::{CallError, Driver, Family, Fault, Geometry, Gid, Host, Index, Mthca, Qpn};

const OPERATIONS: u32 = 1_000_000;

/// Everything that a call shows: its result, commands, log lines, and the table's bytes.
fn call(
    host: &mut Host<impl Driver>,
    mut rng: Rng,
    groups: u8,
    qps: u32,
) -> (Result<(), CallError>, Vec<String>, String, Vec<u8>) {
    match rng.u8(..32) {
        0 | 1 => host.fail_command(rng.u32(1..10), Fault::Fail),
        2 => host.fail_command(rng.u32(1..10), Fault::Late),
        3 => host.fail_allocation(rng.u32(1..=2)),
        _ => {}
    }
    let (qpn, group) = (Qpn::new(0x406 + rng.u32(..qps)), group(rng.u8(..groups)));
    let result = if rng.u8(..9) < 5 { host.attach(qpn, group) } else { host.detach(qpn, group) };
    let table = host.card().table();
    let entries = (0..).map_while(|index| table.entry(Index::new(index)));
    let image = entries.map(|entry| entry.bytes()).collect::<Vec<_>>().concat();
    (result, commands_of_last_call(host), host.log().to_owned(), image)
}

fn group(number: u8) -> Gid {
    Gid::from_bits(0xff12 << 112 | u128::from(number))
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_million_operations_give_the_same_commands_errnos_messages_and_image() {
    let source = DriverSource::open(Path::new(crate::TREE)).unwrap();
    let mut rng = Rng::with_seed(2006);
    for entry_size in [64, 256] {
        let built =
            source.build(&BuildOptions { entry_size: Some(entry_size), ..BuildOptions::default() });
        let table = |entries| {
            Geometry::for_family(Family::InfiniHost, Some(entries), None, Some(entry_size)).unwrap()
        };
        let mut linux = Host::new(built.unwrap().load().unwrap(), table(2));
        let mut reference = Host::new(Mthca::default(), table(2));
        linux.keep_log();
        reference.keep_log();

        let (mut operations, mut stops, mut full_groups) = (0, 0, 0);
        // A late fault soon makes a cycle, so each episode starts from reset.
        while operations < OPERATIONS / 2 {
            let (table, groups) = (table(2 << rng.u32(..3)), rng.u8(1..10));
            let qps = if groups == 1 { 3 * table.slots() as u32 } else { rng.u32(1..4) };
            linux.reset(table);
            reference.reset(table);
            for _ in 0..rng.u32(1..600) {
                let choices = rng.fork();
                let expected = call(&mut linux, choices.clone(), groups, qps);
                assert_eq!(call(&mut reference, choices, groups, qps), expected);
                operations += 1;
                full_groups += u32::from(linux.log().contains("is full"));
                if linux.is_stopped() {
                    stops += 1;
                    break;
                }
            }
        }
        assert!(stops > 0 && full_groups > 0, "the runs must reach cycles and full groups");
    }
}
