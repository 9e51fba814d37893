//! The text of `mlxmcg`, NVIDIA's dump of a ConnectX-3's table.
//!
//! Only the example in its manual is known, without the columns' spacing. So a row is read by the
//! kinds of its words: bucket and index come first, and the link and the QPs after the last dash.

use mgm_hw_model::{Family, Geometry, Gid, Index, Key, Mac, Port, Qpn};

/// One row.
#[derive(Clone, Debug)]
pub struct ListedEntry {
    pub bucket: Index,
    pub index: Index,
    /// `None` for a rule that names no address, such as one for all of a port's frames.
    pub key: Option<Key>,
    pub members: Vec<Qpn>,
    /// A word in the place of the QPs, such as `SB`, whose meaning is not published.
    pub mark: Option<String>,
}

/// From `MCG table size: 64 K entries, Hash size: 32 K entries, Entry size: 64 B`.
pub fn listed_size(line: &str) -> Option<Geometry> {
    let mut sizes = line.split(':').skip(1).map(|part| {
        let part = part.trim_start();
        let (digits, unit) = part.split_at(part.bytes().take_while(u8::is_ascii_digit).count());
        let factor = if unit.trim_start().starts_with(['K', 'k']) { 1024 } else { 1 };
        digits.parse::<u32>().ok()?.checked_mul(factor)
    });
    let geometry = Geometry::new(sizes.next()??, sizes.next()??, sizes.next()??);
    Some(geometry.ok()?.with_family(Family::ConnectX))
}

impl ListedEntry {
    pub fn parse(line: &str) -> Option<Self> {
        let hex = |word: &str| u32::from_str_radix(word.trim_start_matches("0x"), 16).ok();
        let words: Vec<_> = line.split_whitespace().collect();
        let (bucket, index) = (Index::new(hex(words.first()?)?), Index::new(hex(words.get(1)?)?));
        let is_protocol = |word: &&str| {
            ["all", "L2", "IPv4", "IPv6"].iter().any(|it| it.eq_ignore_ascii_case(word))
        };
        let protocol = words.iter().position(is_protocol)?;
        let last = words.iter().rposition(|word| word.starts_with('-') || word.contains(':'))?;
        let (columns, rest) = (words.get(protocol + 1..=last)?, words.get(last + 2..)?);

        let port = columns
            .iter()
            .find_map(|word| word.parse().ok().filter(|it| (1..=2).contains(it)).map(Port::new));
        let mac = columns.iter().find_map(|word| word.parse::<Mac>().ok());
        let group =
            columns.iter().filter_map(|word| word.parse::<Gid>().ok()).rfind(|&it| it != Gid::ZERO);
        let key =
            group.map(Key::from).or(mac.zip(port).map(|(mac, port)| Key::ethernet(mac, port)));
        let qpn = |word: &&str| Qpn::try_from(hex(word.trim_end_matches(','))?).ok();
        let mark = rest.iter().find(|word| qpn(word).is_none()).map(|&word| word.to_owned());
        Some(Self { bucket, index, key, members: rest.iter().filter_map(qpn).collect(), mark })
    }
}
