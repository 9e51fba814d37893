//! One table entry. Source: `mgm_entry` and `mgmqp` in Mellanox's headers for Tavor and Arbel,
//! and Linux's `struct mthca_mgm`, which serves Sinai too.

use zerocopy::big_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::{Gid, Index, Qpn};

const LINK_SHIFT: u32 = 6;
const SLOT_VALID: u32 = 1 << 31;

#[derive(Debug, PartialEq, Eq, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
struct Header {
    /// Bits 31:6 are the absolute index of the next entry, or 0. Bits 5:0 are reserved.
    link: U32,
    reserved: [U32; 3],
    /// All zero in an unused entry.
    gid: [u8; 16],
}

const _: () = assert!(size_of::<Header>() == 0x20);

/// One QP word: bit 31 valid, bits 30:24 reserved, bits 23:0 the QP number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u32);

impl Slot {
    /// A cleared slot.
    pub const EMPTY: Self = Self(0);

    /// The valid slot that holds a QP.
    pub const fn holding(qpn: Qpn) -> Self {
        Self(SLOT_VALID | qpn.get())
    }

    /// A slot from its word.
    pub const fn from_word(word: u32) -> Self {
        Self(word)
    }

    /// The whole word.
    pub const fn word(self) -> u32 {
        self.0
    }

    /// The QP, if the slot is valid.
    pub const fn member(self) -> Option<Qpn> {
        if self.0 & SLOT_VALID != 0 { Some(Qpn::from_word(self.0)) } else { None }
    }
}

/// A read-only view of an entry's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    bytes: &'a [u8],
}

impl<'a> Entry<'a> {
    /// The bytes in front of the first slot.
    pub const HEADER_SIZE: usize = size_of::<Header>();

    /// Views the bytes, or gives `None` if they are too few for a header.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        (bytes.len() >= Self::HEADER_SIZE).then_some(Self { bytes })
    }

    #[inline]
    fn parts(self) -> (&'a Header, &'a [[u8; 4]]) {
        let (header, slots) = Header::ref_from_prefix(self.bytes).expect("new checked the length");
        (header, slots.as_chunks().0)
    }

    /// The bytes themselves.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// The group, or [`Gid::ZERO`] in an unused entry.
    #[inline]
    pub fn gid(self) -> Gid {
        Gid::from_bytes(self.parts().0.gid)
    }

    /// The next entry of the chain. Index 0 cannot be one, since it ends the chain.
    #[inline]
    pub fn next(self) -> Option<Index> {
        let index = self.parts().0.link.get() >> LINK_SHIFT;
        (index != 0).then_some(Index::new(index))
    }

    /// Every slot, valid or not.
    #[inline]
    pub fn slots(self) -> impl ExactSizeIterator<Item = Slot> + Clone + 'a {
        self.parts().1.iter().map(|word| Slot(u32::from_be_bytes(*word)))
    }

    /// The QPs in front of the first invalid slot. No source says whether a card looks further.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = Qpn> + Clone + 'a {
        self.slots().map_while(Slot::member)
    }

    /// How many [`Entry::members`] there are.
    #[inline]
    pub fn member_count(self) -> usize {
        self.member_words().len()
    }

    /// Whether a QP is among the [`Entry::members`].
    #[inline]
    pub fn has_member(self, qpn: Qpn) -> bool {
        let [wanted, mask] = [qpn, Qpn::MULTICAST].map(|it| as_stored(Slot::holding(it).0));
        let matches = |word: &[u8; 4]| u32::from_ne_bytes(*word) & mask == wanted;
        self.member_words().iter().fold(false, |found, word| found | matches(word))
    }

    /// The slots of the [`Entry::members`], as they are stored.
    #[inline]
    pub fn member_words(self) -> &'a [[u8; 4]] {
        let (words, valid) = (self.parts().1, as_stored(SLOT_VALID));
        // Groups can be long, so step in runs of eight first.
        let is_full = |run: &&[[u8; 4]; 8]| {
            run.iter().fold(valid, |all, word| all & u32::from_ne_bytes(*word)) != 0
        };
        let mut count = 8 * words.as_chunks().0.iter().take_while(is_full).count();
        while words.get(count).is_some_and(|word| u32::from_ne_bytes(*word) & valid != 0) {
            count += 1;
        }
        &words[..count]
    }

    /// The first QP in a valid slot behind an invalid one.
    #[inline]
    pub fn member_behind_gap(self) -> Option<Qpn> {
        let rest = &self.parts().1[self.member_count()..];
        // Almost always there is none, and a fold over whole words vectorises.
        let union = rest.iter().fold(0, |union, word| union | u32::from_ne_bytes(*word));
        Slot(u32::from_be(union)).member()?;
        rest.iter().find_map(|word| Slot(u32::from_be_bytes(*word)).member())
    }

    /// The byte offset of the first word with a reserved bit set, in the header or a member's slot.
    #[inline]
    pub fn reserved_bits_at(self) -> Option<usize> {
        let header = self.parts().0;
        if !header.link.get().is_multiple_of(1 << LINK_SHIFT) {
            return Some(0);
        }
        if let Some(word) = header.reserved.iter().position(|word| word.get() != 0) {
            return Some(4 + 4 * word);
        }
        let mut members = self.slots().zip(self.members());
        let slot = members.position(|(slot, qpn)| slot != Slot::holding(qpn))?;
        Some(Self::HEADER_SIZE + 4 * slot)
    }
}

/// A word as a native load reads it from an entry. Comparing those needs no swap, and vectorises.
const fn as_stored(word: u32) -> u32 {
    word.to_be()
}

/// A view that edits an entry in place, as a driver does in a mailbox.
#[derive(Debug)]
pub struct EntryMut<'a> {
    bytes: &'a mut [u8],
}

impl<'a> EntryMut<'a> {
    /// Views the bytes, or gives `None` if they are too few for a header.
    #[inline]
    pub fn new(bytes: &'a mut [u8]) -> Option<Self> {
        (bytes.len() >= Entry::HEADER_SIZE).then_some(Self { bytes })
    }

    #[inline]
    fn parts(&mut self) -> (&mut Header, &mut [[u8; 4]]) {
        let (header, slots) = Header::mut_from_prefix(self.bytes).expect("new checked the length");
        (header, slots.as_chunks_mut().0)
    }

    /// The entry as it now reads.
    #[inline]
    pub fn view(&self) -> Entry<'_> {
        Entry { bytes: self.bytes }
    }

    /// Zeroes every byte.
    #[inline]
    pub fn clear(&mut self) {
        self.bytes.fill(0);
    }

    /// Sets the GID alone.
    #[inline]
    pub fn set_gid(&mut self, gid: Gid) {
        self.parts().0.gid = gid.to_bytes();
    }

    /// Sets the whole link word, clearing its reserved bits.
    #[inline]
    pub fn set_next(&mut self, next: Option<Index>) {
        self.parts().0.link.set(next.map_or(0, Index::get) << LINK_SHIFT);
    }

    /// Sets one slot.
    ///
    /// # Panics
    /// If the entry has no such slot.
    #[inline]
    pub fn set_slot(&mut self, position: usize, slot: Slot) {
        self.parts().1[position] = slot.0.to_be_bytes();
    }
}
