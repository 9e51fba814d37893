//! One table entry, read and edited in the format that its family describes.

use zerocopy::big_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::family::{EntryFormat, Family};
use crate::geometry::Geometry;
use crate::ids::{Gid, Index, Qpn};
use crate::key::{Key, Loopback, Protocol};

const LINK_SHIFT: u32 = 6;
const PROTOCOL_SHIFT: u32 = 30;

#[derive(Debug, PartialEq, Eq, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
struct Header {
    /// Bits 31:6 are the absolute index of the next entry, or 0. Bits 5:0 are reserved.
    link: U32,
    /// ConnectX: bits 31:30 the protocol, bits 23:0 the number of members. InfiniHost: reserved.
    count: U32,
    reserved: [U32; 2],
    gid: [u8; 16],
}

const _: () = assert!(size_of::<Header>() == Geometry::HEADER_SIZE);

/// One QP word. Bits 23:0 are the QP number. On an InfiniHost bit 31 marks the slot as valid, and on
/// a ConnectX bit 30 keeps the QP's own packets from it. The other bits are reserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u32);

impl Slot {
    /// A cleared slot.
    pub const EMPTY: Self = Self(0);

    /// An InfiniHost's valid slot that holds a QP.
    pub const fn holding(qpn: Qpn) -> Self {
        Self::of(Family::InfiniHost, qpn, Loopback::On)
    }

    /// A member's slot. `loopback` is lost if the family has no place for it.
    pub const fn of(family: Family, qpn: Qpn, loopback: Loopback) -> Self {
        let format = family.description().entry;
        let blocking = if matches!(loopback, Loopback::Off) { format.no_loopback_bit } else { 0 };
        Self(format.valid_bit | blocking | qpn.get())
    }

    /// The QP number, whether or not the slot is valid.
    pub const fn qpn(self) -> Qpn {
        Qpn::from_word(self.0)
    }

    /// A slot from its word.
    pub const fn from_word(word: u32) -> Self {
        Self(word)
    }

    /// The whole word.
    pub const fn word(self) -> u32 {
        self.0
    }

    /// The QP, if this is a valid slot of an InfiniHost.
    pub const fn member(self) -> Option<Qpn> {
        let is_valid = self.0 & Family::InfiniHost.description().entry.valid_bit != 0;
        if is_valid { Some(self.qpn()) } else { None }
    }
}

/// A read-only view of an entry's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    bytes: &'a [u8],
    family: Family,
}

impl<'a> Entry<'a> {
    /// The bytes in front of the first slot.
    pub const HEADER_SIZE: usize = size_of::<Header>();

    /// Views the bytes as a family's entry, or gives `None` if they are too few for a header.
    #[inline]
    pub fn of(family: Family, bytes: &'a [u8]) -> Option<Self> {
        (bytes.len() >= Self::HEADER_SIZE).then_some(Self { bytes, family })
    }

    /// Whose format it is read in.
    #[inline]
    pub fn family(self) -> Family {
        self.family
    }

    #[inline(always)]
    fn format(self) -> EntryFormat {
        self.family.description().entry
    }

    #[inline]
    fn parts(self) -> (&'a Header, &'a [[u8; 4]]) {
        let (header, slots) = Header::ref_from_prefix(self.bytes).expect("`of` checked the length");
        (header, slots.as_chunks().0)
    }

    /// The bytes themselves.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// The GID field. It is [`Gid::ZERO`] in an InfiniHost's unused entry.
    #[inline]
    pub fn gid(self) -> Gid {
        Gid::from_bytes(self.parts().0.gid)
    }

    /// The group that the entry is for, if it is in use.
    #[inline]
    pub fn key(self) -> Key {
        Key::new(self.gid(), self.protocol())
    }

    /// Whether [`Entry::key`] is this one.
    #[inline]
    pub fn has_key(self, key: Key) -> bool {
        self.parts().0.gid == key.gid().to_bytes() && self.protocol() == key.protocol()
    }

    #[inline]
    fn protocol(self) -> Protocol {
        let word = self.parts().0.count.get() & self.format().protocol_mask;
        Protocol::from_code((word >> PROTOCOL_SHIFT) as u8)
    }

    /// The number of members that a ConnectX's entry claims. It may be more than the entry holds.
    #[inline]
    pub fn declared_count(self) -> Option<usize> {
        let format = self.format();
        format.is_counted().then(|| (self.parts().0.count.get() & format.count_mask) as usize)
    }

    /// Whether it holds no group: on an InfiniHost its GID is zero, and on a ConnectX its count.
    #[inline]
    pub fn is_unused(self) -> bool {
        self.declared_count().map_or_else(|| self.parts().0.gid == [0; 16], |count| count == 0)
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

    /// The QPs that get the group's packets. On an InfiniHost they are those in front of the first
    /// invalid slot, and on a ConnectX as many as the count says and the entry holds.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = Qpn> + Clone + 'a {
        self.member_words().iter().map(|word| Qpn::from_word(u32::from_be_bytes(*word)))
    }

    /// The [`Entry::members`], each with whether it gets its own packets.
    #[inline]
    pub fn members_with_loopback(self) -> impl Iterator<Item = (Qpn, Loopback)> + Clone + 'a {
        let blocking = self.format().no_loopback_bit;
        self.member_words().iter().map(move |word| {
            let word = u32::from_be_bytes(*word);
            (Qpn::from_word(word), if word & blocking == 0 { Loopback::On } else { Loopback::Off })
        })
    }

    /// Whether any member is spared its own packets.
    #[inline]
    pub fn blocks_loopback(self) -> bool {
        let union = self.member_words().iter().fold(0, |union, it| union | u32::from_ne_bytes(*it));
        union & as_stored(self.format().no_loopback_bit) != 0
    }

    /// How many [`Entry::members`] there are.
    #[inline]
    pub fn member_count(self) -> usize {
        self.member_words().len()
    }

    /// Whether a QP is among the [`Entry::members`].
    #[inline]
    pub fn has_member(self, qpn: Qpn) -> bool {
        let [wanted, mask] = [qpn, Qpn::MULTICAST].map(|it| as_stored(it.get()));
        let matches = |word: &[u8; 4]| u32::from_ne_bytes(*word) & mask == wanted;
        self.member_words().iter().fold(false, |found, word| found | matches(word))
    }

    /// The slots of the [`Entry::members`], as they are stored.
    #[inline(always)]
    pub fn member_words(self) -> &'a [[u8; 4]] {
        let (words, valid) = (self.parts().1, as_stored(self.format().valid_bit));
        if let Some(count) = self.declared_count() {
            return &words[..count.min(words.len())];
        }
        // Groups can be long, so step in runs of eight first.
        let is_valid = |word: &[u8; 4]| u32::from_ne_bytes(*word) & valid != 0;
        let is_full = |run: &&[[u8; 4]; 8]| {
            is_valid(&run[7]) && run.iter().fold(true, |all, word| all & is_valid(word))
        };
        let mut count = 8 * words.as_chunks().0.iter().take_while(is_full).count();
        while words.get(count).is_some_and(is_valid) {
            count += 1;
        }
        &words[..count]
    }

    /// The first QP in a valid slot behind an invalid one. A ConnectX has no such thing.
    #[inline]
    pub fn member_behind_gap(self) -> Option<Qpn> {
        if self.format().is_counted() {
            return None;
        }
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
        let format = self.format();
        if header.count.get() & !(format.count_mask | format.protocol_mask) != 0 {
            return Some(4);
        }
        if let Some(word) = header.reserved.iter().position(|word| word.get() != 0) {
            return Some(8 + 4 * word);
        }
        let reserved =
            as_stored(!(format.valid_bit | format.no_loopback_bit | Qpn::MULTICAST.get()));
        let mut words = self.member_words().iter();
        let slot = words.position(|word| u32::from_ne_bytes(*word) & reserved != 0)?;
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
    family: Family,
}

impl<'a> EntryMut<'a> {
    /// Views the bytes as a family's entry, or gives `None` if they are too few for a header.
    #[inline]
    pub fn of(family: Family, bytes: &'a mut [u8]) -> Option<Self> {
        (bytes.len() >= Entry::HEADER_SIZE).then_some(Self { bytes, family })
    }

    #[inline]
    fn parts(&mut self) -> (&mut Header, &mut [[u8; 4]]) {
        let (header, slots) = Header::mut_from_prefix(self.bytes).expect("`of` checked the length");
        (header, slots.as_chunks_mut().0)
    }

    /// The entry as it now reads.
    #[inline]
    pub fn view(&self) -> Entry<'_> {
        Entry { bytes: self.bytes, family: self.family }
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

    /// Sets the GID and, on a ConnectX, the protocol.
    #[inline]
    pub fn set_key(&mut self, key: Key) {
        self.set_gid(key.gid());
        let protocol = u32::from(key.protocol().code()) << PROTOCOL_SHIFT;
        self.set_in_count_word(self.view().format().protocol_mask, protocol);
    }

    /// Sets a ConnectX's count of members, and keeps the protocol. An InfiniHost has no count.
    #[inline]
    pub fn set_count(&mut self, count: usize) {
        self.set_in_count_word(self.view().format().count_mask, count as u32);
    }

    #[inline]
    fn set_in_count_word(&mut self, mask: u32, bits: u32) {
        let word = &mut self.parts().0.count;
        word.set(word.get() & !mask | bits & mask);
    }

    /// Adds a member behind the others.
    ///
    /// # Panics
    /// If the entry is full.
    #[inline]
    pub fn push_member(&mut self, qpn: Qpn, loopback: Loopback) {
        let count = self.view().member_count();
        self.set_slot(count, Slot::of(self.family, qpn, loopback));
        self.set_count(count + 1);
    }

    /// Removes the member in a slot, and moves the last member into its place.
    ///
    /// # Panics
    /// If that slot holds no member.
    #[inline]
    pub fn swap_remove_member(&mut self, position: usize) {
        let count = self.view().member_count();
        let members = &mut self.parts().1[..count];
        members[position] = members[count - 1];
        members[count - 1] = [0; 4];
        self.set_count(count - 1);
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
