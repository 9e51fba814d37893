//! Observed pairs of GID and bucket, written as in a scenario: `pin GID BUCKET`.
//!
//! A pins file may also have `heads N`, `hash affine` and `hash affine-ethernet`, which
//! `docs/bring-up.md` describes.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Read, Write};

use mgm_hw_model::{
    AffineHash, BucketHash, Entries, Family, Geometry, Gid, Index, Key, Protocol, Table,
};

use super::{InputError, Located, Words, for_each_line};

/// The buckets that some GIDs are known to have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pins {
    pairs: BTreeMap<Key, Index>,
    /// The size of the table that they were observed on, if their file states it.
    heads: Option<u32>,
    /// For each protocol, the function through its pairs, if their file says that there is one.
    functions: BTreeMap<Protocol, AffineHash>,
}

#[derive(Clone, Copy)]
enum Keyword {
    Pin,
    Heads,
    Hash,
}

const KEYWORDS: [(&str, Keyword); 3] =
    [("pin", Keyword::Pin), ("heads", Keyword::Heads), ("hash", Keyword::Hash)];

const FUNCTIONS: [(&str, Protocol); 2] =
    [("affine", Protocol::InfiniBand), ("affine-ethernet", Protocol::Ethernet)];

/// Each protocol whose hash a file calls affine, with the error for that being untrue.
type Claims = BTreeMap<Protocol, Located>;

impl Pins {
    /// Reads a pins file for a table with `heads` buckets, or for one of unknown size.
    pub fn read(input: impl Read, heads: Option<u32>) -> Result<Self, InputError> {
        let (mut pins, claims) = Self::parse(input, heads)?;
        for (protocol, mistake) in claims {
            let mut function = AffineHash::default();
            let fits =
                |(group, bucket)| function.learn(group, bucket).is_none_or(|it| it == bucket);
            if !pins.of_protocol(protocol).all(fits) {
                return Err(mistake.into());
            }
            pins.functions.insert(protocol, function);
        }
        Ok(pins)
    }

    /// Reads a pins file, and leaves aside what it claims about the function.
    pub fn read_observed(input: impl Read, heads: Option<u32>) -> Result<Self, InputError> {
        Ok(Self::parse(input, heads)?.0)
    }

    fn parse(input: impl Read, heads: Option<u32>) -> Result<(Self, Claims), InputError> {
        let (mut pins, mut claims) = (Self::default(), Claims::new());
        for_each_line(input, |mut words| {
            let heads = heads.or(pins.heads);
            match words.require("a statement")?.one_of("statement", &KEYWORDS)? {
                Keyword::Pin => pins.parse_pin(&mut words, heads.unwrap_or(Geometry::MAX_HEADS))?,
                Keyword::Heads => pins.parse_heads(&mut words, heads)?,
                Keyword::Hash => {
                    let kind = words.require("a kind of function")?;
                    let protocol = kind.one_of("kind of function", &FUNCTIONS)?;
                    let mistake = kind.error("the pins of this file fit no affine function");
                    claims.insert(protocol, mistake.hint("`mgm hash` names a pin that disagrees"));
                }
            }
            words.finish()
        })?;
        Ok((pins, claims))
    }

    fn parse_heads(&mut self, words: &mut Words<'_>, table: Option<u32>) -> Result<(), Located> {
        let word = words.require("a number of heads")?;
        let heads = Self::check_heads(word.number("a number of heads")?);
        let heads = heads.map_err(|reason| word.error(reason))?;
        if let Some(table) = table.filter(|&table| table != heads) {
            let error = word.error(format!("these pins are for {heads} heads, not for {table}"));
            return Err(error.hint("how a card's hash depends on the table's size is unknown"));
        }
        if let Some((group, bucket)) = self.keyed().find(|(_, bucket)| bucket.get() >= heads) {
            return Err(word.error(format!("{group} is pinned to {bucket}, which is no head")));
        }
        self.heads = Some(heads);
        Ok(())
    }

    pub fn check_heads(heads: u32) -> Result<u32, &'static str> {
        let is_possible = heads.is_power_of_two() && heads <= Geometry::MAX_HEADS;
        is_possible.then_some(heads).ok_or("the number of heads is a power of two, up to 32768")
    }

    /// Writes a file that stands for the affine function through the pairs of each protocol.
    pub fn write_affine(&self, heads: u32, mut out: impl Write) -> io::Result<()> {
        writeln!(out, "heads {heads}")?;
        let mut pinned = FUNCTIONS.iter().filter(|it| self.of_protocol(it.1).next().is_some());
        pinned.try_for_each(|(name, _)| writeln!(out, "hash {name}"))?;
        write!(out, "{self}")
    }

    /// Adds the pair that follows the word `pin`.
    pub fn parse_pin(&mut self, words: &mut Words<'_>, heads: u32) -> Result<(), Located> {
        let (address, _) = words.address()?;
        let word = words.require("a bucket")?;
        let [port] = if address.is_mac() { words.options(["port"])? } else { [None] };
        let group = address.key(port)?;
        let bucket = Index::new(word.number("a bucket")?);
        if bucket.get() >= heads.min(Geometry::MAX_HEADS) {
            let error = word.error(format!("the table has no bucket {bucket}"));
            return Err(error.hint(format!("its heads are 0 to {:#x}", heads - 1)));
        }
        if let Some(earlier) = self.insert(group, bucket).filter(|&earlier| earlier != bucket) {
            let error = word.error(format!("{group} is already pinned to {earlier}"));
            return Err(error.hint("a GID has one bucket for the whole run"));
        }
        words.finish()
    }

    /// Sets a pair, and gives the bucket that the key had before.
    pub fn insert(&mut self, key: Key, bucket: Index) -> Option<Index> {
        self.pairs.insert(key, bucket)
    }

    /// A key's bucket, if it is pinned or its protocol's function settles it.
    pub fn get(&self, key: impl Into<Key>) -> Option<Index> {
        let key = key.into();
        let function = self.functions.get(&key.protocol());
        self.pairs.get(&key).copied().or_else(|| function?.bucket(key.gid()))
    }

    pub fn heads(&self) -> Option<u32> {
        self.heads
    }

    /// Lets the function of other pins settle the GIDs that these leave free.
    pub fn take_function_of(&mut self, other: Self) {
        self.functions = other.functions;
    }

    /// The pairs of InfiniBand groups.
    pub fn iter(&self) -> impl Iterator<Item = (Gid, Index)> + '_ {
        self.of_protocol(Protocol::InfiniBand)
    }

    /// The pairs of one protocol, each key by its GID field.
    pub fn of_protocol(&self, protocol: Protocol) -> impl Iterator<Item = (Gid, Index)> + '_ {
        let groups = self.keyed().filter(move |(key, _)| key.protocol() == protocol);
        groups.map(|(key, bucket)| (key.gid(), bucket))
    }

    /// Every pair.
    pub fn keyed(&self) -> impl ExactSizeIterator<Item = (Key, Index)> + '_ {
        self.pairs.iter().map(|(&key, &bucket)| (key, bucket))
    }

    /// A hash that pins each group of a table whose bucket these pins settle.
    pub fn for_groups_of(&self, table: &Table) -> BucketHash {
        let mut hash = BucketHash::default();
        for group in table.written().iter().filter_map(|&index| Some(table.entry(index)?.key())) {
            if let Some(bucket) = self.get(group) {
                hash.pin(group, bucket);
            }
        }
        hash
    }

    /// GIDs that these pins do not settle keep the buckets that `hash` gives them.
    pub fn apply_to(&self, hash: &mut BucketHash) {
        if !self.functions.is_empty() {
            let widest =
                Geometry::for_family(Family::InfiniHost, Some(2 * Geometry::MAX_HEADS), None, None);
            let widest = widest.expect("half of the entries are heads");
            let [general, ethernet] = FUNCTIONS.map(|(_, protocol)| {
                let (function, earlier) = (self.functions.get(&protocol).cloned(), hash.clone());
                move |group| {
                    let settled = function.as_ref().and_then(|it| it.bucket(group));
                    settled
                        .unwrap_or_else(|| earlier.bucket(Key::new(group, protocol), widest))
                        .get() as u16
                }
            });
            *hash = BucketHash::from_fn(general).with_ethernet_fn(ethernet);
        }
        self.keyed().for_each(|(key, bucket)| hash.pin(key, bucket));
    }
}

impl<K: Into<Key>> FromIterator<(K, Index)> for Pins {
    fn from_iter<I: IntoIterator<Item = (K, Index)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter().map(|(key, bucket)| (key.into(), bucket)).collect();
        Self { pairs, ..Self::default() }
    }
}

impl fmt::Display for Pins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.keyed().try_for_each(|(key, bucket)| match key.mac_and_port() {
            Some((mac, port)) => writeln!(f, "pin {mac} {bucket} port={port}"),
            None => writeln!(f, "pin {key} {bucket}"),
        })
    }
}
