//! The spellings of a GID that logs and tools use.

use std::fmt;

use mgm_hw_model::Gid;

/// Reads a GID as IPv6, as 32 hex digits, as two 64-bit halves, as 16 bytes, or as the 20-byte
/// IPoIB link address that ends with it. Each part may start with `0x`.
pub fn parse_gid(text: &str) -> Option<Gid> {
    if let Some(gid) = written_in_full(text).or_else(|| text.parse().ok()) {
        return Some(gid);
    }
    // /proc/net/dev_mcast runs a link address's digits together.
    let text = text
        .get(8..)
        .filter(|rest| rest.len() == 32 && text.bytes().all(|it| it.is_ascii_hexdigit()))
        .unwrap_or(text);
    let parts = text.split(':').map(str::trim);
    let (digits, skipped) = match parts.clone().count() {
        1 => (32, 0),
        2 => (16, 0),
        16 => (2, 0),
        20 => (2, 4),
        _ => return None,
    };
    let mut bits = 0u128;
    for (position, part) in parts.enumerate() {
        let part = part.strip_prefix("0x").or(part.strip_prefix("0X")).unwrap_or(part);
        if part.len() != digits || !part.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        if position >= skipped {
            bits = bits.unbounded_shl(4 * digits as u32) | u128::from_str_radix(part, 16).ok()?;
        }
    }
    Some(Gid::from_bits(bits))
}

/// Eight groups of four digits. A log can hold millions, and the general parser is slow on them.
fn written_in_full(text: &str) -> Option<Gid> {
    let text: &[u8; 39] = text.as_bytes().try_into().ok()?;
    let bits = text.chunks(5).try_fold(0, |bits: u128, group| {
        let (digits, [] | [b':']) = group.split_at(4) else { return None };
        let digit = |value, &byte| Some(value << 4 | char::from(byte).to_digit(16)?);
        Some(bits << 16 | u128::from(digits.iter().try_fold(0u32, digit)?))
    });
    bits.map(Gid::from_bits)
}

/// Prints eight groups of four digits, as the kernel's `%pI6` does.
pub struct GidInFull(pub Gid);

impl fmt::Display for GidInFull {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, rest @ ..] = std::net::Ipv6Addr::from(self.0.to_bits()).segments();
        write!(f, "{first:04x}")?;
        rest.iter().try_for_each(|group| write!(f, ":{group:04x}"))
    }
}

/// Prints two 64-bit halves, as the 2006 trace does.
pub struct GidHalves(pub Gid);

impl fmt::Display for GidHalves {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = self.0.to_bits();
        write!(f, "{:016x}:{:016x}", bits >> 64, bits as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GROUP: Gid = Gid::from_bits(0xff12_4001_ffff_0000_0000_0000_000a_0a0a);

    #[test]
    fn every_spelling_gives_the_same_gid() {
        for spelling in [
            "ff12:4001:ffff::a:a0a",
            "FF12:4001:FFFF:0000:0000:0000:000A:0A0A",
            "ff124001ffff0000:00000000000a0a0a",
            "0xff124001ffff0000 : 0x00000000000a0a0a",
            "ff124001ffff000000000000000a0a0a",
            "0xff124001ffff000000000000000a0a0a",
            "ff:12:40:01:ff:ff:00:00:00:00:00:00:00:0a:0a:0a",
            "00:ff:ff:ff:ff:12:40:01:ff:ff:00:00:00:00:00:00:00:0a:0a:0a",
        ] {
            assert_eq!(parse_gid(spelling), Some(GROUP), "{spelling}");
        }
    }

    #[test]
    fn a_missing_or_stray_digit_is_refused() {
        for spelling in ["", "ff124001ffff0000:0a0a0a", "ff124001ffff0000:+0000000000a0a0a", "ff12"]
        {
            assert_eq!(parse_gid(spelling), None, "{spelling}");
        }
    }

    #[test]
    fn log_spellings_keep_their_zeros() {
        assert_eq!(GidInFull(GROUP).to_string(), "ff12:4001:ffff:0000:0000:0000:000a:0a0a");
        assert_eq!(GidHalves(GROUP).to_string(), "ff124001ffff0000:00000000000a0a0a");
    }
}
