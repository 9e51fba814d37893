//! Packets for Wireshark: a pcap file of ERF records (link type 197), which can hold both
//! InfiniBand and Ethernet. A file for frames alone is plain Ethernet, which more tools read.

use std::io::{self, Write};
use std::time::Duration;

use byteorder::{BigEndian, LittleEndian, WriteBytesExt};
use crc::{Algorithm, CRC_32_ISO_HDLC, Crc};

const PCAP_MAGIC: u32 = 0xa1b2_c3d4;
const PCAP_VERSION: [u16; 2] = [2, 4];
const PCAP_LINK_TYPE_ETHERNET: u32 = 1;
const PCAP_LINK_TYPE_ERF: u32 = 197;

const ERF_HEADER_SIZE: usize = 16;
const ERF_TYPE_ETHERNET: u8 = 2;
const ERF_TYPE_INFINIBAND: u8 = 21;
const ERF_VARYING_LENGTH: u8 = 0x04;

/// Both InfiniBand's invariant CRC and Ethernet's.
const CRC_32: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);
const VCRC: Crc<u16> = Crc::<u16>::new(&Algorithm {
    width: 16,
    poly: 0x100b,
    init: 0xffff,
    refin: true,
    refout: true,
    xorout: 0xffff,
    check: 0x0a3d,
    residue: 0x556f,
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    InfiniBand,
    Ethernet,
}

/// Writes packets and frames with their CRCs filled in.
pub struct Capture<W: Write> {
    writer: W,
    link_type: u32,
    record: Vec<u8>,
}

impl<W: Write> Capture<W> {
    pub fn new(writer: W) -> io::Result<Self> {
        Self::begin(writer, PCAP_LINK_TYPE_ERF)
    }

    pub fn of_frames_alone(writer: W) -> io::Result<Self> {
        Self::begin(writer, PCAP_LINK_TYPE_ETHERNET)
    }

    fn begin(mut writer: W, link_type: u32) -> io::Result<Self> {
        writer.write_u32::<LittleEndian>(PCAP_MAGIC)?;
        PCAP_VERSION.into_iter().try_for_each(|part| writer.write_u16::<LittleEndian>(part))?;
        let (time_zone, accuracy, longest_record) = (0, 0, u16::MAX.into());
        write_words(&mut writer, [time_zone, accuracy, longest_record, link_type])?;
        Ok(Self { writer, link_type, record: Vec::new() })
    }

    /// Adds a whole packet, as `Addressing::encode` makes it.
    pub fn record(&mut self, time: Duration, wire: &[u8]) -> io::Result<()> {
        self.begin_erf(time, ERF_TYPE_INFINIBAND, 0, wire.len())?;
        let (record, covered) = (&mut self.record, &wire[..wire.len() - 6]);
        record.extend_from_slice(covered);
        record.write_u32::<LittleEndian>(invariant_crc(covered))?;
        let variant_crc = VCRC.checksum(&record[ERF_HEADER_SIZE..]);
        record.write_u16::<LittleEndian>(variant_crc)?;
        self.write_record(time)
    }

    /// Adds a frame that comes without its CRC.
    pub fn record_frame(&mut self, time: Duration, frame: &[u8]) -> io::Result<()> {
        if self.link_type == PCAP_LINK_TYPE_ERF {
            let crc = CRC_32.checksum(frame).to_le_bytes();
            self.begin_erf(time, ERF_TYPE_ETHERNET, 2, frame.len() + crc.len())?;
            self.record.extend(frame.iter().chain(&crc));
        } else {
            frame.clone_into(&mut self.record);
        }
        self.write_record(time)
    }

    fn begin_erf(
        &mut self,
        time: Duration,
        kind: u8,
        padding: usize,
        size: usize,
    ) -> io::Result<()> {
        let record = &mut self.record;
        record.clear();
        // ERF time is seconds in 32.32 fixed point, and the one little-endian field.
        record.write_u64::<LittleEndian>(((time.as_nanos() << 32) / 1_000_000_000) as u64)?;
        record.extend([kind, ERF_VARYING_LENGTH]);
        record.write_u16::<BigEndian>((ERF_HEADER_SIZE + padding + size) as u16)?;
        record.write_u16::<BigEndian>(0)?;
        record.write_u16::<BigEndian>(size as u16)?;
        record.resize(ERF_HEADER_SIZE + padding, 0);
        Ok(())
    }

    fn write_record(&mut self, time: Duration) -> io::Result<()> {
        let (seconds, length) = (time.as_secs() as u32, self.record.len() as u32);
        write_words(&mut self.writer, [seconds, time.subsec_micros(), length, length])?;
        self.writer.write_all(&self.record)
    }

    pub fn into_inner(self) -> W {
        self.writer
    }
}

/// The ICRC takes as all ones each field that a switch or router may change.
fn invariant_crc(packet: &[u8]) -> u32 {
    let mut masked = packet.to_vec();
    let has_grh = packet[1] & 0x3 == 0x3;
    if has_grh {
        masked[..8].fill(0xff); // the whole LRH
        masked[8] |= 0x0f; // traffic class and flow label
        masked[9..12].fill(0xff);
        masked[15] = 0xff; // hop limit
    } else {
        masked[0] |= 0xf0; // virtual lane
    }
    masked[if has_grh { 48 } else { 8 } + 4] = 0xff; // the BTH's reserved byte
    CRC_32.checksum(&masked)
}

fn write_words(writer: &mut impl Write, words: [u32; 4]) -> io::Result<()> {
    words.into_iter().try_for_each(|word| writer.write_u32::<LittleEndian>(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variant_crc_has_the_constants_that_it_states() {
        let Algorithm { check, residue, xorout, .. } = *VCRC.algorithm;
        assert_eq!(VCRC.checksum(b"123456789"), check);
        let with_crc = [&b"123456789"[..], &check.to_le_bytes()].concat();
        assert_eq!(VCRC.checksum(&with_crc) ^ xorout, residue);
    }

    /// An RDMA write without a GRH. The packet and its CRCs are the InfiniBand specification's
    /// worked example, as remembered: the text was not at hand.
    #[test]
    fn a_local_packet_gets_its_known_crcs() {
        let words: [u32; 13] = [
            0x7012375c, 0x000e17d2, 0x0a202487, 0x0087b1b3, 0x000dec2a, 0x01710a1c, 0x015d4002,
            0x38f27a05, 0x0000000e, 0xbb884d85, 0xfd5cfba4, 0x728bc069, 0x0ed40000,
        ];
        let wire: Vec<u8> = words.into_iter().flat_map(u32::to_be_bytes).chain([0; 6]).collect();
        let mut capture = Capture::new(Vec::new()).unwrap();
        capture.record(Duration::ZERO, &wire).unwrap();
        assert!(capture.into_inner().ends_with(&[0x96, 0x25, 0xb7, 0x5a, 0x45, 0xfa]));
    }
}
