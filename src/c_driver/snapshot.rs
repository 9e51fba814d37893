//! A loaded driver's memory as a value: its static variables, its live blocks, the shim's storage
//! and what outlasts a call in the scheduler.

use std::any::Any;
use std::ops::Range;

use super::digest::Digest;
use super::heap::SavedHeap;
use super::loaded::CDriver;
use super::statics::Statics;
use super::storage::SavedStorage;
use super::sync::Lasting;
use crate::driver::{Mailbox, Memory};

/// With more than this, saving and hashing would cost more than replaying does.
const MAX_BYTES: usize = 1 << 20;

struct Saved {
    statics: Statics,
    storage: SavedStorage,
    heap: SavedHeap,
    sync: Lasting,
    staging: Option<Mailbox>,
    history: u64,
}

impl CDriver {
    pub(super) fn is_memory_readable(&mut self) -> bool {
        let stored: usize = self.storage.used().iter().map(Range::len).sum();
        let bytes = self.statics.range().len() + stored + self.context.get_mut().heap.live_bytes();
        self.keeps_no_other_memory && bytes <= MAX_BYTES
    }

    pub(super) fn restore_memory(&mut self, saved: &dyn Any) {
        let saved: &Saved = saved.downcast_ref().expect("it was saved from this driver");
        // SAFETY: the library is loaded, and no call is running.
        unsafe {
            saved.statics.restore();
            saved.storage.restore();
        }
        let context = self.context.get_mut();
        context.heap.restore(&saved.heap);
        context.sync.restore(&saved.sync);
        context.staging = saved.staging.as_ref().map(Mailbox::duplicate);
        self.history = saved.history;
    }
}

impl Memory for CDriver {
    fn save(&mut self) -> Box<dyn Any> {
        // SAFETY: the library is loaded, and no call is running.
        let (statics, storage) =
            unsafe { (Statics::copy(self.statics.range()), self.storage.save()) };
        let context = self.context.get_mut();
        Box::new(Saved {
            statics,
            storage,
            heap: context.heap.save(),
            sync: context.sync.lasting(),
            staging: context.staging.as_ref().map(Mailbox::duplicate),
            history: self.history,
        })
    }

    fn restore(&mut self, saved: &dyn Any) {
        self.restore_memory(saved);
    }

    fn digest(&mut self) -> u128 {
        // SAFETY: the library is loaded, and no call is running.
        unsafe { Digest::of(&self.statics, &self.storage, self.context.get_mut()) }
    }
}
