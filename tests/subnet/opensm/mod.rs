//! The SA against real OpenSM: the same requests must get the same status, MLID and join state.

mod simulator;

use std::collections::BTreeMap;

use fastrand::Rng;
use mgm_emu::hw::unstable::management::{Components, Header, MemberMad, MemberRecord, MtuCode};
use mgm_emu::hw::{PKey, QKey};
use mgm_emu::unstable::subnet::{Administrator, HostId, JoinState, Method, Mtu, Request, Terms};
use mgm_emu::{Gid, Lid};
use zerocopy::{FromZeros, transmute};

use self::simulator::{FAR_HOST, HOSTS, Simulator, wait_until};

const SEEDS: std::ops::Range<u64> = 0..50;
const REQUESTS_PER_SEED: usize = 1000;
/// What the multicast tables of ibsim's switches hold.
const MLIDS: u16 = 1024;

const NO_RECORDS: u16 = 0x0300;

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
    fn ask_real(&mut self, host: u16, mut mad: MemberMad) -> Option<Answer> {
        self.sent += 1;
        mad.header.transaction = self.sent.into();
        let is_leave = mad.header.method == Header::DELETE;
        let reply: MemberMad = transmute!(self.real.ask(host, transmute!(mad))?);
        // The reply to a leave echoes the request's MLID, and not the group's.
        let mlid = (!is_leave).then(|| Lid::new(reply.record.mlid.get()));
        Some(match reply.header.status.get() {
            0 => Ok((mlid, JoinState::from_bits(reply.record.scope_and_state))),
            status => Err(status),
        })
    }

    fn compare(&mut self, host: u16, request: Request) -> Answer {
        let mad = encode(request);
        let method = mad.header.method;
        let real = self.ask_real(host, mad).expect("OpenSM answers");
        let model = self.model.handle(HostId(host), request);
        let is_join = request.method != Method::Leave;
        let answer = model.map(|record| (is_join.then_some(record.mlid), record.state));
        let answer = answer.map_err(|refusal| refusal.status().0);
        assert_eq!(answer, real, "request {} from h{host}: {request:?} {model:?}", self.sent);
        *self.seen.entry((method, real.err().unwrap_or(0))).or_default() += 1;
        real
    }

    /// The MLID that OpenSM has for a group.
    fn real_mlid(&mut self, host: u16, group: Gid) -> Option<Option<Lid>> {
        let mad = MemberMad::new(Header::GET, Components(Components::MGID), record_of(group));
        Some(match self.ask_real(host, mad)? {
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

fn record_of(group: Gid) -> MemberRecord {
    MemberRecord { mgid: group.to_bytes(), ..MemberRecord::new_zeroed() }
}

fn encode(Request { method, group, state }: Request) -> MemberMad {
    let record = MemberRecord { scope_and_state: state.bits(), ..record_of(group) };
    let Method::Join(Terms { qkey, pkey, mlid, mtu, has_path }) = method else {
        return MemberMad::new(Header::DELETE, Components(Components::TO_LEAVE), record);
    };
    let parts = [
        (true, Components::TO_JOIN),
        (qkey.is_some(), Components::QKEY),
        (mlid.is_some(), Components::MLID),
        (mtu.is_some(), Components::MTU),
        (has_path, Components::PATH),
    ];
    let given = parts.iter().filter(|part| part.0).map(|part| part.1).sum();
    let record = MemberRecord {
        qkey: qkey.map_or(0, QKey::get).into(),
        mlid: mlid.map_or(0, Lid::get).into(),
        mtu: mtu.map_or(0, |Mtu(bytes)| MtuCode::exactly(bytes).0),
        pkey: pkey.get().into(),
        ..record
    };
    MemberMad::new(Header::SET, Components(given), record)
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
    let (join, leave) = (Header::SET, Header::DELETE);
    let outcomes =
        [(join, 0), (join, 0x100), (join, 0x200), (join, 0x600), (leave, 0), (leave, 0x200)];
    assert!(both.seen.keys().eq(&outcomes));
}
