//! The SA against real OpenSM: the same requests must get the same status, MLID and join state.

mod simulator;

use std::collections::BTreeMap;

use fastrand::Rng;
use mgm_emu::hw::{PKey, QKey};
use mgm_emu::unstable::subnet::{Administrator, HostId, JoinState, Method, Mtu, Request, Terms};
use mgm_emu::{Gid, Lid};

use self::simulator::{FAR_HOST, HOSTS, Mad, Simulator, wait_until};

const SEEDS: std::ops::Range<u64> = 0..50;
const REQUESTS_PER_SEED: usize = 1000;
/// What the multicast tables of ibsim's switches hold.
const MLIDS: u16 = 1024;

const GET: u8 = 0x01;
const SET: u8 = 0x02;
const DELETE: u8 = 0x15;
const NO_RECORDS: u16 = 0x0300;
/// Where the record starts in a MAD.
const RECORD: usize = 56;

const BROADCAST: &str = "ff12:401b:ffff::ffff:ffff";
const GROUPS: &[&str] = &[
    "ff12:401b:ffff::1",
    "ff12:401b:ffff::2",
    "ff12:601b:ffff::1",
    "ff12:4001:ffff::a:a0a",
    "ff12:1405:ffff::3333:0:1",
    "ff15::1234",
    "ff15:a01b::1",
    // OpenSM may have something against each of these.
    "ff12:401b:8001::1",
    "ff12:401b:7fff::1",
    "ff15:401b:ffff::1",
    "ff02:401b:ffff::1",
    "ff12:a01b::1",
    "ff02::1",
    "ff32::1",
    "ff32:401b:ffff::1",
    "fe80::1",
];

/// A status, and for a success the MLID and the join state.
type Answer = Result<(Option<Lid>, JoinState), u16>;

struct Both {
    model: Administrator,
    real: Simulator,
    /// How often each method got each status.
    seen: BTreeMap<(u8, u16), usize>,
    sent: u64,
}

impl Both {
    fn ask_real(&mut self, host: u16, mut mad: Mad) -> Option<Answer> {
        self.sent += 1;
        mad[8..16].copy_from_slice(&self.sent.to_be_bytes());
        let reply = self.real.ask(host, mad)?;
        let word = |at: usize| u16::from_be_bytes([reply[at], reply[at + 1]]);
        // The reply to a leave echoes the request's MLID, and not the group's.
        let mlid = (mad[3] != DELETE).then(|| Lid::new(word(RECORD + 36)));
        Some(match word(4) {
            0 => Ok((mlid, JoinState::from_bits(reply[RECORD + 48]))),
            status => Err(status),
        })
    }

    fn compare(&mut self, host: u16, request: Request) -> Answer {
        let mad = encode(request);
        let real = self.ask_real(host, mad).expect("OpenSM answers");
        let model = self.model.handle(HostId(host), request);
        let is_join = request.method != Method::Leave;
        let answer = model.map(|record| (is_join.then_some(record.mlid), record.state));
        let answer = answer.map_err(|refusal| refusal.status().0);
        assert_eq!(answer, real, "request {} from h{host}: {request:?} {model:?}", self.sent);
        *self.seen.entry((mad[3], real.err().unwrap_or(0))).or_default() += 1;
        real
    }

    /// The MLID that OpenSM has for a group.
    fn real_mlid(&mut self, host: u16, group: Gid) -> Option<Option<Lid>> {
        Some(match self.ask_real(host, header(GET, 1, group))? {
            Ok((mlid, _)) => mlid,
            Err(NO_RECORDS) => None,
            Err(status) => panic!("a Get of {group} got {status:#x}"),
        })
    }

    fn compare_at_random(&mut self, seed: u64) {
        let (mut rng, groups) = (Rng::with_seed(seed), groups(seed));
        for _ in 0..REQUESTS_PER_SEED {
            let _ = self.compare(rng.u16(..HOSTS), random_request(&mut rng, &groups));
        }
    }

    /// Cuts a host off until OpenSM has dropped it, as the end of a group of its own shows.
    fn flap(&mut self) {
        let own = "ff15::f1a9".parse().unwrap();
        self.compare(FAR_HOST, full_join(own)).unwrap();
        self.real.set_cut(true);
        wait_until("OpenSM drops the port", || self.real_mlid(0, own) == Some(None));
        self.model.drop_port(HostId(FAR_HOST));
        self.real.set_cut(false);
        wait_until("OpenSM finds the port", || self.real_mlid(FAR_HOST, own).is_some());
    }
}

fn header(method: u8, mask: u64, group: Gid) -> Mad {
    let mut mad = [0; 256];
    mad[..4].copy_from_slice(&[1, 3, 2, method]);
    mad[17] = 0x38;
    mad[48..RECORD].copy_from_slice(&mask.to_be_bytes());
    mad[RECORD..][..16].copy_from_slice(&group.to_bytes());
    mad
}

fn encode(Request { method, group, state }: Request) -> Mad {
    let mut mad = header(DELETE, 0x10003, group);
    if let Method::Join(Terms { qkey, pkey, mlid, mtu, has_path }) = method {
        let parts = [
            (qkey.is_some(), 0x4),
            (mlid.is_some(), 0x8),
            (mtu.is_some(), 0x30),
            (has_path, 0x3040),
        ];
        let mask: u64 = parts.iter().filter(|part| part.0).map(|part| part.1).sum();
        mad = header(SET, 0x10083 | mask, group);
        let record = &mut mad[RECORD..];
        record[32..36].copy_from_slice(&qkey.map_or(0, QKey::get).to_be_bytes());
        record[36..38].copy_from_slice(&mlid.map_or(0, Lid::get).to_be_bytes());
        // The selector says "exactly", and the code for 256 bytes is 1.
        record[38] = mtu.map_or(0, |Mtu(bytes)| 0x80 | (bytes.ilog2() - 7) as u8);
        record[40..42].copy_from_slice(&pkey.get().to_be_bytes());
    }
    mad[RECORD + 48] = state.bits();
    mad
}

/// The broadcast group, and groups that no other seed has used.
fn groups(seed: u64) -> Vec<Gid> {
    let own = |group: &&str| group.parse::<Gid>().unwrap().to_bits() | u128::from(seed) << 48;
    GROUPS.iter().map(own).map(Gid::from_bits).chain(BROADCAST.parse()).collect()
}

fn full_join(group: Gid) -> Request {
    Request { method: Method::Join(Terms::CREATE), group, state: JoinState::FULL }
}

/// Mostly plain, so that groups come and go, with each field unusual now and then.
fn random_request(rng: &mut Rng, groups: &[Gid]) -> Request {
    fn rarely<T: Copy>(rng: &mut Rng, usual: T, others: &[T]) -> T {
        if rng.u8(..8) == 0 { *rng.choice(others).unwrap() } else { usual }
    }
    let terms = Terms {
        qkey: rarely(rng, Some(QKey::DEFAULT), &[None, Some(QKey::new(0x1234))]),
        pkey: PKey::new(rarely(rng, 0xffff, &[0x7fff, 0x8001, 0x8000, 0])),
        mlid: rarely(rng, None, &[0xc000, 0xc002, 0xc010, 0xd000, 5].map(|it| Some(Lid::new(it)))),
        mtu: rarely(rng, None, &[1024, 2048, 4096].map(|bytes| Some(Mtu(bytes)))),
        has_path: rarely(rng, true, &[false]),
    };
    let (one_bit, any_bits) = (1 << rng.u8(..4), rng.u8(..16));
    Request {
        method: if rng.u8(..4) == 0 { Method::Join(terms) } else { Method::Leave },
        group: *rng.choice(groups).unwrap(),
        state: JoinState::from_bits(rarely(rng, one_bit, &[any_bits])),
    }
}

#[test]
#[ignore = "needs opensm, ibsim-utils, libibumad-dev and a C compiler"]
fn the_sa_answers_as_opensm_does() {
    let (mut model, real) = (Administrator::default(), Simulator::start());
    model.limit_mlids(MLIDS);
    let mut both = Both { model, real, seen: BTreeMap::new(), sent: 0 };
    for seed in SEEDS {
        both.compare_at_random(seed);
        if seed % 10 == 1 {
            both.flap();
        }
        for group in groups(seed) {
            let mlid = both.model.record(HostId(0), group).map(|record| record.mlid);
            assert_eq!(Some(mlid), both.real_mlid(0, group), "{group} after seed {seed}");
        }
    }

    // Once more with the MLIDs used up.
    let mut fresh = (0..).map(|number| Gid::from_bits(0xff15_f111 << 96 | number));
    while both.compare(0, full_join(fresh.next().unwrap())).is_ok() {}
    both.compare_at_random(SEEDS.end);

    for ((method, status), count) in &both.seen {
        println!("method {method:#04x}, status {status:#06x}: {count} requests");
    }
    let outcomes =
        [(SET, 0), (SET, 0x100), (SET, 0x200), (SET, 0x600), (DELETE, 0), (DELETE, 0x200)];
    assert!(both.seen.keys().eq(&outcomes));
}
