//! `--pcap`: the CRCs against a computation of their own, and the headers against tshark.

use std::process::Command;

use crate::{PAIR, saved};

const TRAFFIC: &str = "on b join 0x406 ff12:4001:ffff::a:a0a
    on b ipoib up
    wait 1.5s
    send ff12:4001:ffff::a:a0a from=0x407 qkey=0x1234 pkey=0x7fff
    wait 250ms
    on b ipoib send 224.0.0.251   # held for one round trip
    on a ipoib send 224.0.0.251   # dropped, so not captured
    wait 1s";

fn capture() -> Vec<u8> {
    saved("--pcap", &format!("{PAIR}{TRAFFIC}"))
}

/// Each packet, without the pcap and ERF headers.
fn packets(file: &[u8]) -> Vec<&[u8]> {
    assert_eq!(file[20..24], 197u32.to_le_bytes());
    let (mut rest, mut packets) = (&file[24..], Vec::new());
    while !rest.is_empty() {
        let length = u32::from_le_bytes(rest[8..12].try_into().unwrap());
        let record;
        (record, rest) = rest[16..].split_at(length as usize);
        assert_eq!(record[8], 21);
        packets.push(&record[16..]);
    }
    packets
}

/// A shift register that starts as all ones and takes each byte low bit first. Its complement
/// goes on the wire highest term first.
fn crc(polynomial: u32, width: u32, bytes: &[u8]) -> Vec<u8> {
    let mut register = u32::MAX;
    for bit in bytes.iter().flat_map(|byte| (0..8).map(move |at| u32::from(byte >> at & 1))) {
        let feedback = (register >> (width - 1) & 1) ^ bit;
        register = (register << 1) ^ (feedback * polynomial);
    }
    let wire_byte = |nth: u32| (!register >> (width - 8 * nth)) as u8;
    (1..=width / 8).map(|nth| wire_byte(nth).reverse_bits()).collect()
}

/// The ICRC and the VCRC that a packet with a GRH should end with.
fn crcs(packet: &[u8]) -> [Vec<u8>; 2] {
    let mut invariant = packet[..packet.len() - 6].to_vec();
    // The LRH; traffic class and flow label; hop limit; the BTH's reserved byte.
    for bit in (0..64).chain(68..96).chain(120..128).chain(416..424) {
        invariant[bit / 8] |= 0x80 >> (bit % 8);
    }
    [crc(0x04c1_1db7, 32, &invariant), crc(0x100b, 16, &packet[..packet.len() - 2])]
}

#[test]
fn both_crcs_match_a_bit_by_bit_computation() {
    assert_eq!(crc(0x04c1_1db7, 32, b"123456789"), 0xcbf4_3926_u32.to_le_bytes());
    let without_topology = saved("--pcap", "send ff12::1\nsend ff12::2 from=0x406 lid=0xc123");
    for file in [capture(), without_topology] {
        let packets = packets(&file);
        assert_eq!(packets.len(), 2);
        for packet in packets {
            assert_eq!(packet[packet.len() - 6..], crcs(packet).concat());
        }
    }
}

#[test]
#[ignore = "needs tshark"]
fn tshark_decodes_the_capture() {
    let (file, bytes) = (tempfile::NamedTempFile::new().unwrap(), capture());
    std::fs::write(&file, &bytes).unwrap();
    let headers = "lrh.slid lrh.dlid grh.sgid grh.dgid bth.opcode bth.p_key bth.destqp deth.q_key \
                   deth.srcqp invariant.crc variant.crc";
    let headers = headers.split(' ').map(|field| format!("infiniband.{field}"));
    let others = ["frame.time_epoch", "_ws.malformed", "_ws.expert"].map(String::from);
    let mut tshark = Command::new("tshark");
    tshark.args(["-n", "-Tfields", "-Eseparator=/s", "-r"]).arg(file.path());
    let output =
        tshark.args(headers.chain(others).map(|field| format!("-e{field}"))).output().unwrap();
    assert!(output.status.success(), "{output:?}");

    let sent = [
        ("1 49153 fe80::2:c902:0:1 ff12:4001:ffff::a:a0a 100 32767", 0x1234, 0x407, 1.5),
        ("2 49154 fe80::2:c902:0:2 ff12:401b:ffff::fb 100 65535", 0xb1b, 0x404, 1.751),
    ];
    let hex = |bytes: Vec<u8>| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let expected =
        sent.into_iter().zip(packets(&bytes)).map(|((route, qkey, qpn, time), packet)| {
            let [icrc, vcrc] = crcs(packet).map(hex);
            format!("{route} 0xffffff {qkey:#018x} {qpn:#010x} 0x{icrc} 0x{vcrc} {time:.9}")
        });
    let decoded = String::from_utf8(output.stdout).unwrap();
    assert_eq!(decoded.lines().map(str::trim).collect::<Vec<_>>(), expected.collect::<Vec<_>>());
}
