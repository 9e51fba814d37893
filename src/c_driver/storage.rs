//! The memory that the shim's `storage.c` keeps beside the driver's statics and heap.

use std::ops::Range;

/// `struct mgm_storage`, which the shim exports under that name.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ShimStorage {
    /// One mapping holds the callers' GIDs, the shim's own memory, and the QPs' records.
    mapping: usize,
    own: usize,
    qps: usize,
    end: usize,
    own_bytes: usize,
    qp_bytes: usize,
    /// A record is a header that starts with the QPN, the object, and a copy of it as it was new.
    qp_object_bytes: usize,
    scratch: usize,
    scratch_end: usize,
}

/// `QP_HEADER_BYTES` in `storage.c`.
const QP_HEADER_WORDS: usize = 2;

/// The shim's storage. It is empty for a driver that is not on the shim.
#[derive(Default)]
pub struct Storage(Option<(*const ShimStorage, ShimStorage)>);

impl Storage {
    /// # Safety
    /// `live` must be the shim's, which stays loaded.
    pub unsafe fn new(live: *const ShimStorage) -> Self {
        // SAFETY: the caller's promise. The bounds are read once, before a driver can damage them.
        Self(Some((live, unsafe { *live })))
    }

    /// The static variables that say nothing of the driver's state.
    pub fn scratch(&self) -> Range<usize> {
        self.0.map_or(0..0, |(_, bounds)| bounds.scratch..bounds.scratch_end)
    }

    pub fn mapping(&self) -> Range<usize> {
        self.0.map_or(0..0, |(_, bounds)| bounds.mapping..bounds.end)
    }

    /// The parts that are in use: the shim's own memory, and the QPs' records.
    pub fn used(&self) -> [Range<usize>; 2] {
        let Some((live, bounds)) = self.0 else { return [0..0, 0..0] };
        // SAFETY: the library is still loaded.
        let ShimStorage { own_bytes, qp_bytes, .. } = unsafe { *live };
        [(bounds.own, own_bytes, bounds.qps), (bounds.qps, qp_bytes, bounds.end)]
            .map(|(start, bytes, end)| start..start + bytes.min(end - start))
    }

    /// # Safety
    /// The driver must not be running.
    pub unsafe fn save(&self) -> SavedStorage {
        let parts = self.used().into_iter().filter(|part| !part.is_empty());
        // SAFETY: the parts lie in the shim's mapping.
        let copy = |part: Range<usize>| unsafe {
            (part.start, std::slice::from_raw_parts(part.start as *const u8, part.len()).to_vec())
        };
        SavedStorage(parts.map(copy).collect())
    }

    fn words_of_object(&self) -> usize {
        // SAFETY: the library is still loaded.
        self.0.map_or(0, |(live, _)| unsafe { (*live).qp_object_bytes } / 8)
    }

    /// The number and object of each QP whose object the driver has changed.
    pub fn changed_qps<'a>(&self, records: &'a [u64]) -> Vec<(u32, &'a [u64])> {
        let size = self.words_of_object();
        let changed = records.chunks_exact(QP_HEADER_WORDS + 2 * size).filter_map(|record| {
            let (object, when_new) = record[QP_HEADER_WORDS..].split_at(size);
            (object != when_new).then_some((record[0] as u32, object))
        });
        let mut changed: Vec<_> = changed.collect();
        changed.sort_unstable_by_key(|it| it.0);
        changed
    }

    /// The QP whose record has the byte at an offset, and the offset in that record.
    pub fn qp_at(&self, records: &[u64], offset: usize) -> (u32, usize) {
        let record_bytes = 8 * (QP_HEADER_WORDS + 2 * self.words_of_object());
        let within = offset % record_bytes;
        (records[(offset - within) / 8] as u32, within)
    }
}

/// The parts that were in use, each with its address.
pub struct SavedStorage(Vec<(usize, Vec<u8>)>);

impl SavedStorage {
    /// # Safety
    /// The library must still be loaded, and not running.
    pub unsafe fn restore(&self) {
        for (start, bytes) in &self.0 {
            // SAFETY: these are the bytes that `save` read.
            unsafe { (*start as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
    }
}
