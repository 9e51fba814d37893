//! A trace's reads and writes: what they show of the table, and whether the card kept its bytes.

use mgm_hw_model::layout::{Entry, Opcode};
use mgm_hw_model::{Entries, Gid, Index};

use super::{Partial, TraceModel, referee};
use crate::log::Line;
use crate::log::card::Bench;
use crate::log::notebook::{Diagnosis, Evidence, Layer};
use crate::log::snapshot::{fill_unseen, unseen_group};
use crate::report::Severity;
use crate::report::rules::{conduct, log as rules};
use crate::text::Counted;

/// The header's words after the link.
const RESERVED: std::ops::Range<usize> = 4..16;

/// Why an entry is believed to hold its bytes.
#[derive(Clone, Copy, Debug)]
pub enum Standing {
    Written(Line),
    Read(Line),
    /// A write timed out, and is taken to have landed.
    Unsure,
    /// It is only known to be in a chain.
    Unseen,
}

impl TraceModel {
    /// `None` if the entry has not been seen at all.
    pub(super) fn standing(&self, index: Index) -> Option<Standing> {
        self.standings.get(&index).copied().or(self.reset.map(Standing::Read))
    }

    pub(super) fn complete_entry(&mut self, entry: Partial, bench: &mut Bench<'_>) {
        let Partial { opcode, index, line, mut data, is_unsure, .. } = entry;
        let geometry = self.table.geometry();
        if !geometry.contains(index)
            || data.iter().skip(geometry.entry_size()).any(|&byte| byte != 0)
        {
            let message = format!("{opcode} of entry {index} does not fit a table of {geometry}");
            let diagnosis =
                Diagnosis::new(&conduct::COMMAND_REJECTED, Layer::Driver, line, message);
            return bench.book.note(
                diagnosis.next(
                    "if the table has another shape, give --entries, --heads or --entry-size",
                ),
            );
        }
        data.resize(geometry.entry_size(), 0);
        let standing = self.standing(index);
        if opcode == Opcode::WRITE_MGM {
            // Nothing can be said of a change to an entry whose earlier bytes are unknown.
            self.is_blind |= matches!(standing, None | Some(Standing::Unseen));
            self.is_unsure |= is_unsure;
            self.store(
                index,
                &data,
                if is_unsure { Standing::Unsure } else { Standing::Written(line) },
                bench,
            );
            self.referee.write(index, data);
        } else if self.table.entry(index).is_some_and(|entry| entry.bytes() == data) {
            if !matches!(standing, Some(Standing::Written(_) | Standing::Read(_))) {
                self.standings.insert(index, Standing::Read(line));
            }
            self.assume_bucket(&data, bench);
        } else {
            if let Some(Standing::Written(since) | Standing::Read(since)) = standing {
                let verb =
                    if matches!(standing, Some(Standing::Written(_))) { "wrote" } else { "showed" };
                bench.book.note(self.difference(index, &data, [since, line], verb, bench));
                self.is_blind = true;
            }
            self.store(index, &data, Standing::Read(line), bench);
            if self.referee.is_pending(index) {
                self.is_blind = true;
                self.referee.write(index, data);
            } else {
                self.referee.learn(index, &self.table);
            }
        }
        if self.referee.pending_writes() >= referee::MAX_WRITES {
            self.is_blind = true;
            self.judge(None, bench);
            self.is_blind = true;
        }
    }

    fn store(&mut self, index: Index, data: &[u8], standing: Standing, bench: &Bench<'_>) {
        if let Some(bytes) = self.table.bytes_mut(index) {
            bytes.copy_from_slice(data);
        }
        self.standings.insert(index, standing);
        self.assume_bucket(data, bench);
        let next = Entry::new(data).and_then(Entry::next);
        let geometry = self.table.geometry();
        let is_overflow = |&next: &Index| geometry.contains(next) && !geometry.is_head(next);
        if let Some(next) = next.filter(is_overflow).filter(|&next| self.standing(next).is_none()) {
            fill_unseen(&mut self.table, next);
            self.standings.insert(next, Standing::Unseen);
            self.referee.learn(next, &self.table);
        }
        if let (Some(next), Some(bucket)) = (next, self.bucket) {
            self.referee.pin(unseen_group(next), bucket);
        }
    }

    /// Our stand-in hash must not judge a real card, so a GID that the trace has not hashed is
    /// taken to belong where it is found.
    fn assume_bucket(&mut self, data: &[u8], bench: &Bench<'_>) {
        let group = Entry::new(data).map_or(Gid::ZERO, Entry::gid);
        let known = bench.hardware.bucket(group).map(|pin| pin.value);
        if let Some(bucket) = known.or(self.bucket) {
            self.referee.pin(group, bucket);
        } else {
            self.is_blind = true;
        }
    }

    fn difference(
        &self,
        index: Index,
        read: &[u8],
        [since, line]: [Line; 2],
        verb: &str,
        bench: &Bench<'_>,
    ) -> Diagnosis {
        let held = self.table.entry(index).map_or(&[][..], Entry::bytes);
        let words =
            |bytes| <[u8]>::as_chunks::<4>(bytes).0.iter().map(|word| u32::from_be_bytes(*word));
        let differing =
            words(read).zip(words(held)).enumerate().filter(|(_, (read, held))| read != held);
        let differing = differing.map(|(position, words)| (4 * position, words));
        let serious = differing.clone().find(|(offset, _)| !RESERVED.contains(offset));
        let (offset, (read, held)) = serious.or(differing.clone().next()).unwrap_or_default();
        let part = match offset {
            0 => "the link".to_owned(),
            4..16 => "reserved".to_owned(),
            16..32 => "the GID".to_owned(),
            _ => format!("slot {}", (offset - Entry::HEADER_SIZE) / 4),
        };
        let earlier = match Some(since) == self.reset && !self.standings.contains_key(&index) {
            true => format!(
                "nothing has written it since the reset ({}), which should leave",
                bench.book.cite(since)
            ),
            false => format!("{} {verb}", bench.book.cite(since)),
        };
        let message = format!(
            "READ_MGM of entry {index} in {} returns {read:08x} at offset {offset:#x} ({part}), but {earlier} {held:08x}; {} in all",
            bench.book.cite(line),
            Counted(differing.count(), "differing word"),
        );
        Diagnosis::new(&rules::READ_DIFFERS, Layer::Firmware, Evidence::from(line), message)
            .severity(if serious.is_some() { Severity::Error } else { Severity::Warning })
            .next("check that the log is whole, then the memory behind the table: on-card DDR, or the ICM mapping")
    }
}
