//! Saving findings without ending the run.
//!
//! A defect that is easy to reach makes most inputs fail. Saving them all would fill the disk, and
//! shrinking them all would leave no time to fuzz. So one input is kept for each shrunk scenario, up
//! to a limit for each rule, and a rule's findings are ignored for a while after each shrinking.
//! The folder is the only state that the processes of a campaign share.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use mgm_emu::Counterexample;

use crate::error::Result;

const MAX_PER_RULE: usize = 32;
/// After shrinking an input, its rule is paused for this many times as long as that took.
const PAUSE_FACTOR: u32 = 50;
/// How soon a rule that is at its limit is looked at again, in case files were removed.
const PAUSE_WHEN_FULL: Duration = Duration::from_secs(60);

pub struct FindingsFolder {
    folder: PathBuf,
    paused_until: HashMap<&'static str, Instant>,
}

impl FindingsFolder {
    pub fn open(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder).map_err(|error| in_file(&folder, error))?;
        Ok(Self { folder, paused_until: HashMap::new() })
    }

    /// Shrinks and saves an input that breaks a rule, unless that rule is paused or at its limit.
    pub fn save_if_new(
        &mut self,
        rule: &'static str,
        bytes: &[u8],
        shrink: impl FnOnce() -> Option<Counterexample>,
    ) -> Result<()> {
        let now = Instant::now();
        if self.paused_until.get(rule).is_some_and(|&until| now < until) {
            return Ok(());
        }
        let pause = if self.is_full(rule)? {
            PAUSE_WHEN_FULL
        } else {
            shrink().map_or(Ok(()), |shrunk| self.save(rule, shrunk.signature(), bytes))?;
            now.elapsed() * PAUSE_FACTOR
        };
        self.paused_until.insert(rule, now + pause);
        Ok(())
    }

    /// Saves an input as `KIND-DIGEST`, unless that file exists or its kind is at the limit.
    pub fn save(&self, kind: &str, signature: impl Hash, bytes: &[u8]) -> Result<()> {
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(signature);
        let path = self.folder.join(format!("{kind}-{digest:016x}"));
        if !path.exists() && !self.is_full(kind)? {
            fs::write(&path, bytes).map_err(|error| in_file(&path, error))?;
            eprintln!("mgm: saved {}", path.display());
        }
        Ok(())
    }

    fn is_full(&self, kind: &str) -> Result<bool> {
        let entries = fs::read_dir(&self.folder).map_err(|error| in_file(&self.folder, error))?;
        let is_of_kind =
            |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(kind);
        Ok(entries.flatten().filter(is_of_kind).count() >= MAX_PER_RULE)
    }
}

fn in_file(path: &Path, error: io::Error) -> String {
    format!("{}: {error}", path.display())
}
