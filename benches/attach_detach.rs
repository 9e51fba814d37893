//! The cost of an attach or a detach, of delivering a packet, and of a reset.

mod linux;

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use mgm_emu::hw::{Entries, Reception};
use mgm_emu::unstable::commands_of_last_call;
use mgm_emu::{ConnectXDriver, Datagram, Driver, Family, Fault, Geometry, Gid, Host, Qpn};

const GROUPS: u128 = 2048;
const QPS: std::ops::Range<u32> = 0x406..0x40a;

fn groups() -> Vec<Gid> {
    (0..GROUPS).map(|number| Gid::from_bits(0xff12_401b_ffff << 80 | number)).collect()
}

fn attach_all_then_detach_all<D: Driver>(
    host: &mut Host<D>,
    groups: &[Gid],
    mut after_call: impl FnMut(&Host<D>),
) {
    for qpn in QPS.map(Qpn::new) {
        for &group in groups {
            host.attach(qpn, group).expect("there is room");
            after_call(host);
        }
    }
    for qpn in QPS.map(Qpn::new) {
        for &group in groups {
            host.detach(qpn, group).expect("it is a member");
            after_call(host);
        }
    }
}

/// Once a table has broken a rule, the judge gives up its shortcut for routine writes.
fn with_a_stranded_entry<D: Driver>(mut host: Host<D>) -> Host<D> {
    let (qpn, group) = (Qpn::new(QPS.start), Gid::from_bits(0xff12 << 112));
    host.attach(qpn, group).expect("there is room");
    host.fail_command(4, Fault::Fail);
    host.detach(qpn, group).expect_err("the write that frees the entry fails");
    assert!(host.findings().iter().any(|finding| finding.rule() == "empty-group"));
    host
}

fn attach_detach<D: Driver>(criterion: &mut Criterion, name: &str, new_host: fn() -> Host<D>) {
    let (groups, family) = (groups(), new_host().card().table().geometry().family());
    let mut benches = criterion.benchmark_group(name);
    benches.throughput(Throughput::Elements(2 * QPS.len() as u64 * GROUPS as u64));
    let mut hosts = vec![("judged", new_host()), ("model", new_host())];
    hosts[1].1.stop_judging();
    if family == Family::InfiniHost {
        hosts.push(("judged-in-full", with_a_stranded_entry(new_host())));
    }
    for (name, mut host) in hosts {
        benches.bench_function(name, |bencher| {
            bencher.iter(|| attach_all_then_detach_all(&mut host, black_box(&groups), |_| {}));
        });
    }
    if let Some(mut linux) = linux::BareLinux::build(family, &groups) {
        let mut commands = 0;
        attach_all_then_detach_all(&mut new_host(), &groups, |host| {
            commands += commands_of_last_call(host).len()
        });
        // Our ConnectX driver is of its own design, and spares a few of Linux's commands.
        let spared = if family == Family::ConnectX { commands / 100 } else { 0 };
        let of_linux = linux.attach_all_then_detach_all(QPS) as usize;
        assert!(
            (commands..=commands + spared).contains(&of_linux),
            "both must do the same work, but we make {commands} commands and Linux {of_linux}"
        );
        benches.bench_function("linux-c-bare", |bencher| {
            bencher.iter(|| linux.attach_all_then_detach_all(QPS))
        });
    }
}

fn deliver(criterion: &mut Criterion) {
    let group = groups()[0];
    for members in [1, 56] {
        let mut host = Host::default();
        (0..members)
            .for_each(|qp| host.attach(Qpn::new(0x406 + qp), group).expect("there is room"));
        let mut reception = Reception::default();
        host.send_into(&Datagram::to(group), &mut reception);
        assert_eq!(reception.received().len(), members as usize);
        criterion.bench_function(&format!("deliver/{members}-qps"), |bencher| {
            bencher.iter(|| host.send_into(black_box(&Datagram::to(group)), &mut reception));
        });
    }
}

/// Each iteration attaches one QP and resets, so the two tables should cost the same.
fn reset(criterion: &mut Criterion) {
    let group = groups()[0];
    for entries in [1 << 13, 1 << 20] {
        let geometry = Geometry::new(entries, 4096, 256).expect("a legal table");
        let mut host = Host::default();
        criterion.bench_function(&format!("reset/{entries}-entries"), |bencher| {
            bencher.iter(|| {
                host.reset(geometry);
                host.attach(Qpn::new(0x406), group)
            });
        });
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    attach_detach(&mut criterion, "attach_detach", Host::default);
    attach_detach(&mut criterion, "connectx", || {
        let table = Geometry::for_family(Family::ConnectX, None, None, None);
        Host::new(ConnectXDriver::default(), table.expect("the default is legal"))
    });
    deliver(&mut criterion);
    reset(&mut criterion);
    criterion.final_summary();
}
