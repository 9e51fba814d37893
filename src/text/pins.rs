//! Observed pairs of GID and bucket, written as in a scenario: `pin GID BUCKET`.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;

use mgm_hw_model::{BucketHash, Geometry, Gid, Index};

use super::{InputError, Located, Words, for_each_line};

/// The buckets that some GIDs are known to have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pins(BTreeMap<Gid, Index>);

impl Pins {
    /// Reads a pins file for a table with `heads` buckets.
    pub fn read(input: impl Read, heads: u32) -> Result<Self, InputError> {
        let mut pins = Self::default();
        for_each_line(input, |mut words| {
            words.require("a statement")?.one_of("statement", &[("pin", ())])?;
            pins.parse_pin(&mut words, heads)
        })?;
        Ok(pins)
    }

    /// Adds the pair that follows the word `pin`.
    pub fn parse_pin(&mut self, words: &mut Words<'_>, heads: u32) -> Result<(), Located> {
        let group = words.gid()?;
        let word = words.require("a bucket")?;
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

    /// Sets a pair, and gives the bucket that the GID had before.
    pub fn insert(&mut self, group: Gid, bucket: Index) -> Option<Index> {
        self.0.insert(group, bucket)
    }

    pub fn get(&self, group: Gid) -> Option<Index> {
        self.0.get(&group).copied()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Gid, Index)> + '_ {
        self.0.iter().map(|(&group, &bucket)| (group, bucket))
    }

    pub fn apply_to(&self, hash: &mut BucketHash) {
        self.iter().for_each(|(group, bucket)| hash.pin(group, bucket));
    }
}

impl FromIterator<(Gid, Index)> for Pins {
    fn from_iter<I: IntoIterator<Item = (Gid, Index)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}

impl fmt::Display for Pins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|(group, bucket)| writeln!(f, "pin {group} {bucket}"))
    }
}
