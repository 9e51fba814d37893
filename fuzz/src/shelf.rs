//! Saving findings without ending the run.
//!
//! A shallow defect fails most inputs. So that it fills neither the disk nor the week, one input
//! is kept for each shrunk scenario, up to a limit for each rule, and shrinking gets a share of
//! the time. The folder is the only state that the processes of a campaign share.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use mgm_emu::Counterexample;

use crate::Result;

const MAX_PER_RULE: usize = 32;
/// After shrinking an input, its rule rests for this many times as long as that took.
const REST_FACTOR: u32 = 50;
/// How soon a rule that is at its limit is looked at again, in case files were removed.
const REST_WHEN_FULL: Duration = Duration::from_secs(60);

pub struct Shelf {
    folder: PathBuf,
    rests_until: HashMap<&'static str, Instant>,
}

impl Shelf {
    pub fn open(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder).map_err(|error| at(&folder, error))?;
        Ok(Self { folder, rests_until: HashMap::new() })
    }

    /// Saves an input that breaks a rule, if it is worth keeping.
    pub fn offer(
        &mut self,
        rule: &'static str,
        bytes: &[u8],
        shrink: impl FnOnce() -> Option<Counterexample>,
    ) -> Result<()> {
        let now = Instant::now();
        if self.rests_until.get(rule).is_some_and(|&until| now < until) {
            return Ok(());
        }
        let rest = if self.is_full(rule)? {
            REST_WHEN_FULL
        } else {
            shrink().map_or(Ok(()), |shrunk| self.keep(rule, shrunk.signature(), bytes))?;
            now.elapsed() * REST_FACTOR
        };
        self.rests_until.insert(rule, now + rest);
        Ok(())
    }

    /// Saves an input, unless its kind is at the limit or has one with this signature.
    pub fn keep(&self, kind: &str, signature: impl Hash, bytes: &[u8]) -> Result<()> {
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(signature);
        let path = self.folder.join(format!("{kind}-{digest:016x}"));
        if !path.exists() && !self.is_full(kind)? {
            fs::write(&path, bytes).map_err(|error| at(&path, error))?;
            eprintln!("mgm: saved {}", path.display());
        }
        Ok(())
    }

    fn is_full(&self, kind: &str) -> Result<bool> {
        let entries = fs::read_dir(&self.folder).map_err(|error| at(&self.folder, error))?;
        let is_of_kind =
            |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(kind);
        Ok(entries.flatten().filter(is_of_kind).count() >= MAX_PER_RULE)
    }
}

fn at(path: &Path, error: io::Error) -> String {
    format!("{}: {error}", path.display())
}
