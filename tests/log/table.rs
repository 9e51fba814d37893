//! `mgm table`.

use crate::common::{Ran, mgm_with_input};
use crate::{Scratch, rows};

fn table(dump: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    mgm_with_input(&[&["table", "-", "--json"], flags].concat(), dump)
}

fn groups(ran: &Ran) -> Vec<String> {
    rows(ran, "groups", &["gid", "index", "members"])
}

/// Eight entries of 256 bytes: head 1 links to entry 5, and entry 6 is stale.
fn image() -> Vec<u8> {
    let mut image = vec![0; 8 * 256];
    for (index, link, group, qp) in [(1, 5 << 6, 1, 6), (5, 0, 2, 7), (6, 5 << 6, 3, 8)] {
        let entry = &mut image[256 * index..];
        entry[..4].copy_from_slice(&u32::to_be_bytes(link));
        (entry[16], entry[17], entry[31]) = (0xff, 0x12, group);
        entry[32..36].copy_from_slice(&[0x80, 0, 4, qp]);
    }
    image
}

const GROUPS: [&str; 2] = ["ff12::1 1 [1030]", "ff12::2 5 [1031]"];

fn hex(bytes: &[u8], group: usize) -> String {
    let digits = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    bytes.chunks(group).map(digits).collect::<Vec<_>>().join(" ")
}

fn dump(bytes: &[u8], row: impl Fn(usize, &[u8]) -> String) -> String {
    bytes.chunks(16).enumerate().map(|(nth, bytes)| row(16 * nth, bytes) + "\n").collect()
}

#[test]
fn an_image_gives_its_reachable_groups_and_says_what_is_assumed() {
    assert_eq!(groups(&table(image(), &[]).exits(0)), GROUPS);
    mgm_with_input(&["table", "-"], image()).says("assumed: 256-byte").says("head 0x1 -> 0x5");
}

#[test]
fn chains_are_judged_and_buckets_only_by_pins() {
    let mut cyclic = image();
    cyclic[5 * 256..][..4].copy_from_slice(&u32::to_be_bytes(5 << 6));
    assert_eq!(table(cyclic, &[]).exits(1).rules(), ["chain-cycle"]);
    assert_eq!(table(image(), &["--heads", "8"]).exits(1).rules()[0], "link-into-heads");

    let scratch = Scratch::new();
    table(image(), &["--pins", &scratch.write("right", "pin ff12::2 1")]).exits(0);
    let wrong = table(image(), &["--pins", &scratch.write("wrong", "pin ff12::2 3")]);
    assert_eq!(wrong.exits(1).rules(), ["wrong-bucket"]);
}

#[test]
fn an_unused_entry_in_a_chain_is_no_group() {
    let mut image = image();
    image[5 * 256..][..256].fill(0);
    let ran = table(image, &[]).exits(1);
    assert_eq!(groups(&ran), GROUPS[..1]);
    assert_eq!(ran.rules(), ["zero-gid-in-chain"]);
}

#[test]
fn hex_dumps_read_as_the_image_does() {
    let image = image();
    let xxd = dump(&image, |at, row| format!("{at:08x}: {}  ab cd: ef", hex(row, 2)));
    let mut squeezed = String::new();
    for (nth, row) in image.chunks(16).enumerate() {
        if nth == 0 || *row != image[16 * (nth - 1)..][..16] {
            squeezed += &format!(
                "{:08x}  {}  {}  |....|\n",
                16 * nth,
                hex(&row[..8], 1),
                hex(&row[8..], 1)
            );
        } else if !squeezed.ends_with("*\n") {
            squeezed += "*\n";
        }
    }
    for text in [
        format!("$ xxd table\n{xxd}$ \n"),
        format!("\u{feff}{}", xxd.to_uppercase().replace('\n', "\r\n\r\n")),
        squeezed + "00000800\n",
        dump(&image, |_, row| hex(row, 16)),
        dump(&image, |at, row| format!("> [   12.500000] mgm{at:08x}: {}  ....", hex(row, 1))),
        dump(&image, |_, row| format!("May  1 10:00:00 a1 kernel: mgm: {}", hex(row, 1))),
    ] {
        assert_eq!(groups(&table(&text, &[]).exits(0)), GROUPS, "{text}");
    }
    let swapped: Vec<u8> = image.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    let words = dump(&swapped, |at, row| format!("{at:08x}: {}", hex(row, 4)));
    assert_eq!(groups(&table(words, &["--little-endian"]).exits(0)), GROUPS);
}

/// The text of each tool that is read, and whether it shows little-endian words.
fn every_hex_format(image: &[u8]) -> Vec<(String, bool)> {
    let text = |row: &[u8]| -> String {
        row.iter().map(|&byte| if (32..127).contains(&byte) { byte as char } else { '.' }).collect()
    };
    let swapped = |row: &[u8]| -> Vec<u8> {
        row.chunks(4).flat_map(|word| word.iter().rev().copied()).collect()
    };
    let rows = |width: usize, squeezes: bool, row: &dyn Fn(usize, &[u8]) -> String| {
        let (mut all, mut last) = (String::new(), &[][..]);
        for (nth, bytes) in image.chunks(width).enumerate() {
            if !squeezes || std::mem::replace(&mut last, bytes) != bytes {
                all += &(row(width * nth, bytes) + "\n");
            } else if !all.ends_with("*\n") {
                all += "*\n";
            }
        }
        all
    };
    let hexdump = |at: usize, row: &[u8]| {
        format!("{at:08x}  {}  {}  |{}|", hex(&row[..8], 1), hex(&row[8..], 1), text(row))
    };
    let end = format!("{:08x}\n", image.len());
    vec![
        (rows(16, false, &|at, row| format!("{at:08x}: {}  {}", hex(row, 2), text(row))), false),
        (rows(16, false, &|at, row| format!("{at:08x}: {}  ", hex(&swapped(row), 4))), true),
        (rows(30, false, &|_, row| hex(row, 30)), false),
        (rows(16, false, &hexdump) + &end, false),
        (rows(16, true, &hexdump) + &end, false),
        (rows(32, false, &|at, row| format!("[  1.000000] {at:08x}: {}", hex(row, 1))), false),
        (rows(16, false, &|_, row| format!("[  1.000000] {}  {}", hex(row, 1), text(row))), false),
        (rows(32, false, &|_, row| format!("mgm: {}", hex(&swapped(row), 4))), true),
    ]
}

#[test]
fn every_format_gives_the_image_back_at_every_size() {
    // The last row of `xxd -p` has one of four lengths, which these cover for each entry size.
    for (size, entries) in (6..=12).flat_map(|log| [2, 4, 8, 16].map(|it| (1usize << log, it))) {
        let mut image = vec![0; size * entries];
        // The last entry is full, and its GID reads as an offset in a column of characters.
        image[..4].copy_from_slice(&u32::to_be_bytes((entries as u32 - 1) << 6));
        (image[16], image[32], image[35]) = (0xff, 0x80, 9);
        let last = &mut image[size * (entries - 1)..];
        last[16..32].copy_from_slice(b"\xff\x12abcdef01: 2345");
        for (slot, qpn) in last[32..].chunks_mut(4).zip(0x8000_0400u32..) {
            slot.copy_from_slice(&qpn.to_be_bytes());
        }
        let size = size.to_string();
        let expected = table(&image, &["--entry-size", &size]).exits(0);
        assert_eq!(groups(&expected).len(), 2);
        for (text, is_swapped) in every_hex_format(&image) {
            let flags = ["--entry-size", &size, "--little-endian"];
            let ran = table(&text, &flags[..2 + usize::from(is_swapped)]);
            assert_eq!(ran.stdout, expected.stdout, "{}{text}", ran.stderr);
        }
    }
}

#[test]
fn lone_entries_are_judged_without_their_chains() {
    let xxd = |bytes: &[u8], start: usize| {
        dump(bytes, |at, row| format!("{:08x}: {}", start + at, hex(row, 2)))
    };
    let mut entry = image()[256..512].to_vec();
    assert_eq!(groups(&table(xxd(&entry, 0xa20 * 256), &[]).exits(0)), ["ff12::1 2592 [1030]"]);
    assert_eq!(rows(&table(xxd(&entry[..64], 0), &[]).exits(0), "groups", &["next"]), ["5"]);
    entry[40] = 0x80;
    assert_eq!(table(xxd(&entry, 0), &[]).exits(1).rules(), ["slot-gap"]);
}

#[test]
fn what_is_no_table_is_refused_with_its_cause() {
    table("", &[]).exits(2).says("it is empty");
    table("hello\n", &[]).exits(2).says("no line of it is a row");
    table(&image()[..1000], &[]).exits(2).says("not a whole number of 256-byte entries");
    table(&image()[..768], &[]).exits(2).says("power of two");
    table(image(), &["--entry-size", "100"]).exits(2).says("power of two");
    let xxd = dump(&image(), |at, row| format!("{at:08x}: {}", hex(row, 2)));
    table(xxd.replace('\n', "\r"), &[]).exits(2).says("bare carriage return");
    table(xxd.replace("ff12", "ff1z"), &[]).exits(2).says("standard input:18");
    table(xxd.replace("00000130:", "#"), &[]).exits(2).says("offset 0x130 is missing");
    table("00000000: 00\n*\nfffffffffffffff0: 00\n", &[]).exits(2).says("over 16 MiB");
}

#[test]
fn two_tables_in_one_file_are_refused_and_two_entries_are_not() {
    let xxd = |bytes: &[u8]| dump(bytes, |at, row| format!("{at:08x}: {}", hex(row, 2)));
    let plain: String = image().chunks(30).map(|row| hex(row, 30) + "\n").collect();
    let even = format!("$ xxd -p -c 16 table\n{}", dump(&image(), |_, row| hex(row, 16)));
    for one in [xxd(&image()), plain, even] {
        assert_eq!(groups(&table(&one, &[]).exits(0)), GROUPS);
        table(one.repeat(2), &[]).exits(2).says("a second dump starts here");
    }
    let entries = xxd(&image()[256..512]) + &xxd(&image()[5 * 256..6 * 256]);
    assert_eq!(groups(&table(entries, &[]).exits(0)).len(), 2);
}

#[test]
fn a_dump_as_an_editor_saves_it_reads_the_same_or_names_the_cause() {
    let xxd = dump(&image(), |at, row| format!("{at:08x}: {}  ....", hex(row, 2)));
    assert_eq!(groups(&table(xxd.replace(' ', "\u{a0}"), &[]).exits(0)), GROUPS);
    let unmarked: Vec<u8> = xxd.encode_utf16().flat_map(u16::to_le_bytes).collect();
    table(unmarked, &[]).exits(2).says("UTF-16");
}

#[test]
fn a_shared_tail_and_a_cycle_are_told_apart() {
    // Four entries of 64 bytes, each a group of its own with one member.
    let rules_for = |links: [u8; 4]| {
        let mut image = [0u8; 256];
        for (number, (entry, link)) in (1..).zip(image.chunks_mut(64).zip(links)) {
            (entry[3], entry[16], entry[31], entry[32], entry[35]) =
                (link << 6, 0xff, number, 0x80, 6);
        }
        table(image, &["--entry-size", "64"]).rules()
    };
    assert!(rules_for([2, 3, 0, 0]).is_empty());
    assert_eq!(rules_for([2, 2, 3, 0]), ["shared-entry"]);
    assert_eq!(rules_for([2, 0, 3, 2]), ["chain-cycle"]);
    assert_eq!(rules_for([2, 0, 3, 3]), ["chain-cycle"]);
}
