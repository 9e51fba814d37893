//! `mgm gid`.

use std::io::Write;
use std::net::IpAddr;

use mgm_hw_model::{Gid, PKey};

use super::json::{self, AsText, Report};
use super::options;
use super::{Failure, Verdict, output};
use crate::log::mgid::{Mgid, Partition};
use crate::log::phrases::Explained;
use crate::subnet::mgid;
use crate::text::{GidInFull, parse_gid};

#[derive(clap::Args)]
pub struct Arguments {
    /// An MGID in any spelling, an IP multicast address, or a multicast MAC
    address: String,
    /// The partition for an IP address or a MAC
    #[arg(long, value_name = "N", value_parser = options::number::<u16>, default_value = "0xffff")]
    pkey: u16,
    /// Take the address as IPv6, even if it looks like an MGID
    #[arg(long)]
    ipv6: bool,
    /// Print one JSON object instead of text
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: Arguments) -> Result<Verdict, Failure> {
    let (group, mapped_from) = resolve(&arguments)?;
    let meaning = Mgid(group);
    let rdma_cm = matches!(mapped_from, Some(Origin::Ip)).then(|| mgid::for_rdma_cm(group));

    let mut out = output::stdout();
    if arguments.json {
        let mut report = Report::begin(out)?;
        report.field("gid", &AsText(group))?;
        report.field("meaning", &AsText(meaning))?;
        meaning.address().map_or(Ok(()), |address| report.field("address", &AsText(address)))?;
        meaning.pkey().map_or(Ok(()), |pkey| report.field("pkey", &pkey.get()))?;
        rdma_cm.map_or(Ok(()), |group| report.field("rdma_cm_gid", &AsText(group)))?;
        report.field("findings", &json::findings(&[]))?;
        report.end()?;
        return Ok(Verdict::Clean);
    }
    writeln!(out, "{}", Explained(group))?;
    let lost = match (mapped_from, meaning.address()) {
        (Some(Origin::Mac), _) => {
            Some("as Windows IPoIB maps a MAC; Linux maps the IP address instead")
        }
        (_, Some(IpAddr::V6(_))) => {
            Some("an MGID keeps the low 80 bits of an IPv6 address, and not its scope")
        }
        _ => None,
    };
    let rows = [
        ("in dmesg", Some(GidInFull(group).to_string())),
        ("made by", meaning.maker().map(str::to_owned)),
        ("scope", meaning.scope().map(str::to_owned)),
        ("P_Key", meaning.pkey().map(|pkey| format!("{pkey}: {}", Partition(pkey)))),
        ("RDMA CM", rdma_cm.map(|group| format!("{group} in its UDP port space"))),
        ("note", lost.map(str::to_owned)),
    ];
    for (name, value) in rows {
        value.map_or(Ok(()), |value| writeln!(out, "  {name:<9} {value}"))?;
    }
    out.flush()?;
    Ok(Verdict::Clean)
}

#[derive(Clone, Copy)]
enum Origin {
    Ip,
    Mac,
}

fn resolve(arguments: &Arguments) -> Result<(Gid, Option<Origin>), Failure> {
    let (text, pkey) = (arguments.address.trim(), PKey::new(arguments.pkey));
    let refuse = |what: &str, hint| Failure::new(format_args!("`{text}` is {what}")).hint(hint);
    if let Some(mac) = parse_mac(text) {
        let group = mgid::of_mac(mac, pkey).map(|group| (group, Some(Origin::Mac)));
        return group.ok_or_else(|| refuse("no multicast MAC", "the first byte of one is odd"));
    }
    // The two share a spelling. IPv6's assigned groups start with ff0, and MGIDs with ff1.
    let is_ip = |address: &IpAddr| match address {
        IpAddr::V4(_) => true,
        IpAddr::V6(v6) => {
            let meaning = Mgid(Gid::from_bits(v6.to_bits()));
            let is_unsigned = meaning.maker().is_none() && meaning.roce_address().is_none();
            arguments.ipv6 || (v6.segments()[0] >> 4 == 0xff0 && is_unsigned)
        }
    };
    if let Some(address) = text.parse().ok().filter(is_ip) {
        let group = mgid::of_ip(address, pkey).map(|group| (group, Some(Origin::Ip)));
        return group.ok_or_else(|| {
            refuse("no multicast address", "those are 224.0.0.0/4, 255.255.255.255 and ff00::/8")
        });
    }
    parse_gid(text).map(|group| (group, None)).ok_or_else(|| {
        refuse(
            "no GID, IP address or MAC",
            "write it as in ff12:401b:ffff::1, 224.0.0.1 or 01:00:5e:00:00:01",
        )
    })
}

fn parse_mac(text: &str) -> Option<[u8; 6]> {
    let byte = |part: &str| {
        let is_byte = part.len() == 2 && part.bytes().all(|digit| digit.is_ascii_hexdigit());
        u8::from_str_radix(part, 16).ok().filter(|_| is_byte)
    };
    text.split([':', '-']).map(byte).collect::<Option<Vec<_>>>()?.try_into().ok()
}
