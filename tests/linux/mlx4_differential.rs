//! Linux's `mcg.c` on our card, against the same file over a bare array.

#![allow(unsafe_code)]

use std::path::Path;
use std::{ptr, slice};

use fastrand::Rng;
use libloading::Library;
use mgm_emu::hw::Entries;
use mgm_emu::unstable::{BuildOptions, DriverSource, Flavour, commands_of_last_call};
use mgm_emu::{
    CallError, Cast, Errno, Family, FrameClass, Geometry, Gid, Host, Index, Key, Lid, Loopback,
    Mac, Qpn, Request, Verb,
};

use crate::mlx4::FOLDER;

const BARE: &str = concat!(
    include_str!("../../benches/linux/bare.c"),
    include_str!("../../benches/linux/bare_mlx4.c")
);
const ENTRY_SIZE: usize = 128;

type Call = unsafe extern "C" fn(bool, u32, *mut u8, u32, i32, u8, bool, bool, *mut u64) -> i32;

struct Bare(Library);

impl Bare {
    fn symbol<T: Copy>(&self, name: &str) -> T {
        // SAFETY: each caller names the type that bare_mlx4.c gives the symbol.
        unsafe { *self.0.get::<T>(name.as_bytes()).unwrap() }
    }

    fn array<T>(&self, name: &str, length: usize) -> &[T] {
        // SAFETY: the arrays are static, and longer than is asked for.
        unsafe { slice::from_raw_parts(self.symbol::<*const T>(name), length) }
    }

    fn commands(&self, count: u64) -> Vec<String> {
        let command = |&[opcode, index]: &[u32; 2]| match opcode {
            0x27 => format!("MGID_HASH = {index:#x}"),
            0x25 => format!("READ_MGM {index:#x}"),
            _ if index == u32::MAX => "default".to_owned(),
            _ => format!("WRITE_MGM {index:#x}"),
        };
        self.array("issued", count as usize).iter().map(command).collect()
    }
}

fn random_key(rng: &mut Rng, class: FrameClass) -> Key {
    let first = if class.cast() == Cast::Multicast { 1 } else { 2 };
    match rng.u8(..5) {
        0 | 1 => Gid::from_bits(0xff12 << 112 | rng.u128(1..4)).into(),
        _ => Key::ethernet(Mac::from_bytes([first, 0, 0, 0, 0, rng.u8(..2)]), class.port()),
    }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn our_card_gives_the_same_errnos_commands_and_bytes_as_a_bare_array() {
    let source = DriverSource::open(Path::new(FOLDER)).unwrap();
    let build = |flavour| source.build(&BuildOptions { flavour, ..BuildOptions::default() });
    let built = build(Flavour::Bare(BARE)).unwrap();
    // SAFETY: the library has no initialisers.
    let bare = Bare(unsafe { Library::new(built.library()) }.unwrap());
    let table = |entries| {
        Geometry::for_family(Family::ConnectX, Some(entries), None, Some(ENTRY_SIZE as u32))
            .unwrap()
    };
    let mut host = Host::new(build(Flavour::Checking).unwrap().load().unwrap(), table(2));
    host.stop_judging();

    let (mut rng, mut calls, mut refusals) = (Rng::with_seed(2007), 0, 0);
    while calls < 200_000 {
        let (entries, qps) = (2 << rng.u32(..4), [2, 4, 40][rng.usize(..3)]);
        host.reset(table(entries));
        let reset: unsafe extern "C" fn(u32, u32) -> i32 = bare.symbol("reset");
        // SAFETY: the table fits the array.
        assert_eq!(unsafe { reset(entries, ENTRY_SIZE as u32) }, 0);
        for _ in 0..rng.u32(1..400) {
            let (qpn, class) = (Qpn::new(0x406 + rng.u32(..qps)), FrameClass::ALL[rng.usize(..4)]);
            let key = (rng.u8(..6) > 0).then(|| random_key(&mut rng, class));
            let (adds, blocks) = (rng.u8(..9) < 5, rng.u8(..4) == 0);
            let result = match (key, adds) {
                (None, _) => host.call(Request::Promisc { qpn, class, on: adds }),
                (Some(key), true) => {
                    let loopback = if blocks { Loopback::Off } else { Loopback::On };
                    host.call(Request::Attach { qpn, key, lid: Lid::FIRST_MULTICAST, loopback })
                }
                (Some(key), false) => host.call(Request::new(Verb::Detach, qpn, key)),
            };
            // Linux's own defects can end in a crash or a cycle, which only our card survives.
            if host.is_stopped() {
                break;
            }
            let (mut gid, mut count) = (key.map(|key| key.gid().to_bytes()), 0);
            let is_unicast =
                class.cast() == Cast::Unicast && key.is_none_or(|it| it.frame_class().is_some());
            // SAFETY: the arguments are as `call` declares them, and the same call has just ended.
            let errno = unsafe {
                bare.symbol::<Call>("call")(
                    adds,
                    qpn.get(),
                    gid.as_mut().map_or(ptr::null_mut(), |gid| gid.as_mut_ptr()),
                    key.map_or(0, |key| key.protocol().code().into()),
                    key.map_or(0, |key| host.card().bucket(key).get() as i32),
                    class.port().get(),
                    is_unicast,
                    blocks,
                    &mut count,
                )
            };
            let expected =
                if errno == 0 { Ok(()) } else { Err(CallError::from(Errno::new(errno))) };
            assert_eq!(result, expected, "call {calls}");

            let named = |it: String| if it.contains("port") { "default".to_owned() } else { it };
            let commands: Vec<_> = commands_of_last_call(&host).into_iter().map(named).collect();
            assert_eq!(commands, bare.commands(count), "call {calls}");
            let table = host.card().table();
            let image = (0..).map_while(|index| Some(table.entry(Index::new(index))?.bytes()));
            let length = entries as usize * ENTRY_SIZE;
            assert!(image.collect::<Vec<_>>().concat() == bare.array::<u8>("table", length));
            let defaults = bare.array::<[u8; 1024]>("default_entries", 4);
            for (class, bytes) in FrameClass::ALL.into_iter().zip(defaults) {
                assert_eq!(table.default_entry(class).unwrap().bytes(), &bytes[..ENTRY_SIZE]);
            }
            calls += 1;
            refusals += u32::from(errno == -12);
        }
    }
    assert!(refusals > 100, "the runs must reach full entries and a full AMGM");
}
