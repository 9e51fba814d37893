//! Saving findings without ending the run.
//!
//! A shallow defect fails most inputs. So that it fills neither the disk nor the week, one input
//! is kept for each shrunk scenario, up to a limit for each rule, and shrinking gets a share of
//! the time. The folder is the only state that the processes of a campaign share.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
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
        fs::create_dir_all(&folder).map_err(|error| format!("{}: {error}", folder.display()))?;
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
        let in_folder = |error| format!("{}: {error}", self.folder.display());
        let rest = if self.count(rule).map_err(in_folder)? < MAX_PER_RULE {
            self.save(rule, bytes, shrink()).map_err(in_folder)?;
            now.elapsed() * REST_FACTOR
        } else {
            REST_WHEN_FULL
        };
        self.rests_until.insert(rule, now + rest);
        Ok(())
    }

    fn count(&self, rule: &str) -> io::Result<usize> {
        let names = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.file_name());
        Ok(names.filter(|name| name.to_string_lossy().starts_with(rule)).count())
    }

    fn save(&self, rule: &str, bytes: &[u8], shrunk: Option<Counterexample>) -> io::Result<()> {
        let Some(shrunk) = shrunk else { return Ok(()) };
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(shrunk.signature());
        let path = self.folder.join(format!("{rule}-{digest:016x}"));
        if !path.exists() {
            fs::write(&path, bytes)?;
            eprintln!("mgm: saved {}", path.display());
        }
        Ok(())
    }
}
