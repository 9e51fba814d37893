//! Saving and restoring the kernel objects that the shim lends a driver, such as its device and its
//! QPs. The driver can write to them, so they are part of its state, like its statics and its heap.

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
const CHUNK_BYTES: usize = 1024;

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
        let mut saved = SavedStorage { parts: self.used(), starts: Vec::new(), bytes: Vec::new() };
        // SAFETY: the caller's promise.
        for chunk in unsafe { chunks(self.used()) }.filter(|chunk| !is_zero(chunk)) {
            saved.starts.push(chunk.as_ptr() as usize);
            saved.bytes.extend_from_slice(chunk);
        }
        saved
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

/// The parts that were in use. Most of a card's struct is zero, so only the other chunks are kept.
pub struct SavedStorage {
    parts: [Range<usize>; 2],
    starts: Vec<usize>,
    bytes: Vec<u8>,
}

impl SavedStorage {
    /// # Safety
    /// The library must still be loaded, and not running.
    pub unsafe fn restore(&self) {
        let (mut starts, mut bytes) = (self.starts.iter().peekable(), self.bytes.as_slice());
        // SAFETY: the caller's promise.
        for chunk in unsafe { chunks(self.parts.clone()) } {
            if starts.next_if(|&&start| start == chunk.as_ptr() as usize).is_some() {
                let (own, rest) = bytes.split_at(chunk.len());
                chunk.copy_from_slice(own);
                bytes = rest;
            } else if !is_zero(chunk) {
                chunk.fill(0);
            }
        }
    }
}

/// # Safety
/// The parts must lie in the mapping of a shim that is not running.
unsafe fn chunks<'a>(parts: [Range<usize>; 2]) -> impl Iterator<Item = &'a mut [u8]> {
    // SAFETY: the caller's promise.
    let bytes = |part: Range<usize>| unsafe {
        std::slice::from_raw_parts_mut(part.start as *mut u8, part.len())
    };
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .flat_map(move |it| bytes(it).chunks_mut(CHUNK_BYTES))
}

fn is_zero(chunk: &[u8]) -> bool {
    static ZEROS: [u8; CHUNK_BYTES] = [0; CHUNK_BYTES];
    *chunk == ZEROS[..chunk.len()]
}
