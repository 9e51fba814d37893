//! The cost of a subnet: every host joins 100 groups, half of the hosts are cut off for longer than
//! a sweep, and all join again. Ten times the hosts should cost ten times as much, and the baseline
//! is the same attaches and detaches on judged cards with no subnet round them.
//!
//! `cargo bench --bench subnet -- --print HOSTS` prints the scenario, to measure `mgm run` with.

use std::fmt::Write;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use mgm_emu::{Gid, Host, Mthca, Qpn, Scenario};

const GROUPS: u32 = 100;
const HOSTS_PER_SWITCH: u32 = 25;

fn groups() -> impl Iterator<Item = Gid> {
    (1..=GROUPS).map(|number| Gid::from_bits(0xff12_401b_ffff << 80 | u128::from(number)))
}

fn link_flap(hosts: u32) -> Result<String, std::fmt::Error> {
    let mut text = String::from("switch near\nswitch far\nlink near far\n");
    for leaf in 0..hosts.div_ceil(HOSTS_PER_SWITCH) {
        let spine = if leaf % 2 == 0 { "near" } else { "far" };
        writeln!(text, "switch leaf{leaf}\nlink leaf{leaf} {spine}")?;
    }
    for host in 0..hosts {
        writeln!(text, "host h{host} at leaf{}", host / HOSTS_PER_SWITCH)?;
    }
    for host in 0..hosts {
        writeln!(text, "on h{host} ipoib up")?;
        groups().try_for_each(|group| writeln!(text, "on h{host} ipoib join {group}"))?;
    }
    writeln!(
        text,
        "wait 1s\ncut near far\nwait 15s\nrestore near far\nwait 15s\nexpect agreement"
    )?;
    for group in groups() {
        writeln!(text, "ipoib send {group}\non h{} expect received 0x404", hosts - 1)?;
    }
    Ok(text)
}

fn cards_alone(hosts: u32) -> Vec<Host> {
    let qpn = Qpn::new(0x404);
    let card = |number| {
        let mut host = Host::default();
        groups().for_each(|group| host.attach(qpn, group).expect("there is room"));
        if number % 2 == 1 {
            groups().for_each(|group| host.detach(qpn, group).expect("it is a member"));
            groups().for_each(|group| host.attach(qpn, group).expect("there is room"));
        }
        groups().for_each(|group| assert_eq!(host.send(group).received(), [qpn]));
        host
    };
    (0..hosts).map(card).collect()
}

fn main() {
    let text = |hosts| link_flap(hosts).expect("a string takes any text");
    if let Some(hosts) = std::env::args().skip_while(|word| word != "--print").nth(1) {
        return print!("{}", text(hosts.parse().expect("a number of hosts")));
    }
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut benches = criterion.benchmark_group("subnet");
    benches.sampling_mode(SamplingMode::Flat);
    for hosts in [100, 1000] {
        let scenario: Scenario = text(hosts).parse().expect("a valid scenario");
        benches.throughput(Throughput::Elements((hosts * GROUPS).into()));
        benches.bench_function(BenchmarkId::new("link-flap", hosts), |bencher| {
            bencher.iter(|| assert_eq!(scenario.run(Mthca::default()), []));
        });
        benches.bench_function(BenchmarkId::new("cards-alone", hosts), |bencher| {
            bencher.iter(|| cards_alone(hosts));
        });
    }
    benches.finish();
    criterion.final_summary();
}
