//! A tiny table with chosen collisions, and a driver whose next call a test can script.

use std::cell::Cell;

use mgm_emu::hw::{BucketHash, Card, Entries};
use mgm_emu::{
    Bus, CallError, Driver, Errno, Finding, Geometry, Gid, Host, Index, Lid, Limits, Mthca, Qpn,
};

/// The second hex digit from the right is the group's bucket.
pub const fn group(number: u32) -> Gid {
    Gid::from_bits(0xff12 << 112 | number as u128)
}

/// `A`, `B` and `C` collide in bucket 1; `X` and `Y` in bucket 2.
pub const A: Gid = group(0x1a);
pub const B: Gid = group(0x1b);
pub const C: Gid = group(0x1c);
pub const X: Gid = group(0x2a);
pub const Y: Gid = group(0x2b);

pub const P: Qpn = Qpn::new(0x406);
pub const Q: Qpn = Qpn::new(0x407);
pub const R: Qpn = Qpn::new(0x408);

pub type Returned = Result<(), CallError>;
pub const EBUSY: Returned = Err(CallError::Errno(Errno::EBUSY));
pub const EINVAL: Returned = Err(CallError::Errno(Errno::EINVAL));
pub const EIO: Returned = Err(CallError::Errno(Errno::EIO));
pub const ENOMEM: Returned = Err(CallError::Errno(Errno::ENOMEM));
pub const STOPPED: Returned = Err(CallError::Stopped);

/// As many QPs as an entry holds, [`P`] first.
pub fn eight_qps() -> Vec<Qpn> {
    [P].into_iter().chain((0x501..0x508).map(Qpn::new)).collect()
}

/// An entry's 64 bytes, laid out by hand.
pub fn entry(group: Gid, members: &[Qpn], next: u32) -> Vec<u8> {
    let mut bytes = [next << 6, 0, 0, 0].map(u32::to_be_bytes).concat();
    bytes.extend(group.to_bytes());
    bytes.extend(members.iter().flat_map(|qpn| (0x8000_0000 | qpn.get()).to_be_bytes()));
    bytes.resize(64, 0);
    bytes
}

pub fn with_word(mut entry: Vec<u8>, offset: usize, word: u32) -> Vec<u8> {
    entry[offset..][..4].copy_from_slice(&word.to_be_bytes());
    entry
}

/// Entries with their indices.
pub type Writes = [(u32, Vec<u8>)];

pub fn write_all(bus: &mut Bus, writes: &Writes) -> Result<(), Errno> {
    let mailbox = bus.alloc_mailbox()?;
    let result = writes.iter().try_for_each(|(index, bytes)| {
        bus.mailbox_mut(&mailbox).copy_from_slice(bytes);
        bus.write_mgm(Index::new(*index), &mailbox)
    });
    bus.free_mailbox(mailbox);
    Ok(result?)
}

type Script = Box<dyn FnOnce(&mut Bus) -> Result<(), Errno>>;

/// The reference driver, except in a call that has a script.
#[derive(Default)]
pub struct Puppet {
    reference: Mthca,
    script: Cell<Option<Script>>,
    limits: Limits,
}

impl Puppet {
    pub fn declaring(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    pub fn will(&self, script: impl FnOnce(&mut Bus) -> Result<(), Errno> + 'static) {
        self.script.set(Some(Box::new(script)));
    }
}

impl Driver for Puppet {
    fn init(&mut self, bus: &mut Bus) -> Result<(), Errno> {
        self.reference.init(bus)?;
        self.script.take().map_or(Ok(()), |script| script(bus))
    }

    fn attach(&mut self, bus: &mut Bus, qpn: Qpn, group: Gid, lid: Lid) -> Result<(), Errno> {
        match self.script.take() {
            Some(script) => script(bus),
            None => self.reference.attach(bus, qpn, group, lid),
        }
    }

    fn detach(&mut self, bus: &mut Bus, qpn: Qpn, group: Gid, lid: Lid) -> Result<(), Errno> {
        match self.script.take() {
            Some(script) => script(bus),
            None => self.reference.detach(bus, qpn, group, lid),
        }
    }

    fn limits(&self) -> Limits {
        self.limits
    }
}

pub fn host_of<D: Driver>(driver: D, entries: u32, heads: u32) -> Host<D> {
    let mut card = Card::default();
    *card.hash_mut() = BucketHash::from_fn(|gid| gid.to_bits() as u16 >> 4);
    let mut host = Host::with_card(card, driver, Geometry::new(entries, heads, 64).unwrap());
    host.keep_log();
    host
}

/// Heads 0 to 3 and AMGM entries 4 to 7, after [`P`] has attached to these groups.
pub fn host_with(groups: &[Gid]) -> Host<Puppet> {
    let mut host = host_of(Puppet::default(), 8, 4);
    groups.iter().for_each(|&group| host.attach(P, group).unwrap());
    host
}

/// The same table, holding these bytes from the start.
pub fn host_on(entries: &Writes) -> Host<Puppet> {
    let (puppet, entries) = (Puppet::default(), entries.to_vec());
    puppet.will(move |bus| write_all(bus, &entries));
    host_of(puppet, 8, 4)
}

pub trait Scripting {
    /// The next call makes these writes and returns 0.
    fn writing(&mut self, writes: &Writes) -> &mut Self;

    /// The next call makes these writes and returns ENOMEM.
    fn failing_after(&mut self, writes: &Writes) -> &mut Self;

    fn refusing(&mut self) -> &mut Self {
        self.failing_after(&[])
    }
}

impl Scripting for Host<Puppet> {
    fn writing(&mut self, writes: &Writes) -> &mut Self {
        let writes = writes.to_vec();
        self.driver().will(move |bus| write_all(bus, &writes));
        self
    }

    fn failing_after(&mut self, writes: &Writes) -> &mut Self {
        let writes = writes.to_vec();
        self.driver().will(move |bus| write_all(bus, &writes).and(Err(Errno::ENOMEM)));
        self
    }
}

pub trait Asserting {
    /// The findings so far are of exactly these rules, in alphabetical order.
    fn broke(&self, rules: &[&str]) -> &Self;

    /// One of the findings has this in its message.
    fn saying(&self, text: &str) -> &Self;

    /// These entries have exactly these bytes, and every other is zero.
    fn holds(&self, entries: &Writes) -> &Self;

    /// The last call logged exactly this line, or nothing if it is empty.
    fn logged(&self, line: &str) -> &Self;
}

impl<D: Driver> Asserting for Host<D> {
    #[track_caller]
    fn broke(&self, rules: &[&str]) -> &Self {
        let mut found: Vec<&str> = self.findings().iter().map(Finding::rule).collect();
        found.sort_unstable();
        assert_eq!(found, rules, "{:#?}", messages(self));
        self
    }

    #[track_caller]
    fn saying(&self, text: &str) -> &Self {
        let messages = messages(self);
        assert!(messages.iter().any(|it| it.contains(text)), "no {text:?} in {messages:#?}");
        self
    }

    #[track_caller]
    fn holds(&self, entries: &Writes) -> &Self {
        let table = self.card().table();
        for index in 0..table.geometry().entries() {
            let listed = entries.iter().find(|(at, _)| *at == index);
            let expected = listed.map_or(&[0; 64][..], |(_, bytes)| bytes);
            assert_eq!(table.entry(Index::new(index)).unwrap().bytes(), expected, "entry {index}");
        }
        self
    }

    #[track_caller]
    fn logged(&self, line: &str) -> &Self {
        let expected = line.lines().map(|line| format!("ib_mthca 0000:04:00.0: {line}\n"));
        assert_eq!(self.log(), expected.collect::<String>());
        self
    }
}

fn messages(host: &Host<impl Driver>) -> Vec<String> {
    host.findings().iter().map(Finding::to_string).collect()
}
