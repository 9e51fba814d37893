//! The cards that the flags ask for.

use clap::ValueEnum;
use mgm_hw_model::{BucketHash, Fault, PciDevice, PortType};

use crate::cli::{Failure, options};
use crate::text::{Counted, Pins};

#[derive(clap::Args)]
pub struct Devices {
    /// The kind of card. Name one for all the sockets, or one for each
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true)]
    #[arg(default_value = "infinihost")]
    device: Vec<Kind>,
    /// The types of a ConnectX's two ports, each `ib` or `eth` [default: ib,ib]
    #[arg(long, value_name = "TYPE,TYPE", value_parser = port_types)]
    ports: Option<[PortType; 2]>,
    /// Hash every group that is not pinned to bucket 0, so that they all collide
    #[arg(long)]
    one_bucket: bool,
    /// Give the (first card's) table command N, as the output numbers them, INTERNAL_ERR and no effect
    #[arg(long, value_name = "N", value_parser = command_number, value_delimiter = ',')]
    fail: Vec<u32>,
    /// Let table command N take effect, but only complete after the driver has given up
    #[arg(long, value_name = "N", value_parser = command_number, value_delimiter = ',')]
    fail_late: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Kind {
    /// 15b3:5a44, for `ib_mthca`
    #[value(alias = "tavor")]
    Infinihost,
    /// A ConnectX-3, 15b3:1003, for `mlx4`
    Connectx,
}

fn command_number(text: &str) -> Result<u32, &'static str> {
    Some(options::number(text)?).filter(|&number| number > 0).ok_or("commands count from 1")
}

fn port_types(text: &str) -> Result<[PortType; 2], &'static str> {
    let one = |name: &str| match name.trim().to_ascii_lowercase().as_str() {
        "ib" => Some(PortType::InfiniBand),
        "eth" => Some(PortType::Ethernet),
        _ => None,
    };
    let types = text.split_once(',').and_then(|(first, second)| Some([one(first)?, one(second)?]));
    types.ok_or("give two types, each `ib` or `eth`, as in eth,ib")
}

impl Devices {
    pub fn has_only_ethernet(&self) -> bool {
        self.ports == Some([PortType::Ethernet; 2])
    }

    pub fn make(
        &self,
        count: usize,
        on_subnet: bool,
        pins: &Pins,
    ) -> Result<Vec<PciDevice>, Failure> {
        self.check(count, on_subnet)?;
        let device = |(place, kind): (u16, &Kind)| {
            let mut device = match kind {
                Kind::Infinihost => PciDevice::new(),
                Kind::Connectx => {
                    PciDevice::connectx(self.ports.unwrap_or([PortType::InfiniBand; 2]))
                }
            };
            if on_subnet {
                device = device.on_subnet(place);
            }
            let card = device.card_mut();
            if self.one_bucket {
                *card.hash_mut() = BucketHash::from_fn(|_| 0).with_ethernet_fn(|_| 0);
            }
            pins.apply_to(card.hash_mut());
            if place == 0 {
                self.fail.iter().for_each(|&nth| card.arm_fault(nth, Fault::Fail));
                self.fail_late.iter().for_each(|&nth| card.arm_fault(nth, Fault::Late));
            }
            device
        };
        Ok((0..).zip(self.device.iter().cycle()).take(count).map(device).collect())
    }

    fn check(&self, count: usize, on_subnet: bool) -> Result<(), Failure> {
        if let Some(twice) = self.fail.iter().find(|nth| self.fail_late.contains(nth)) {
            Err(Failure::in_flag("--fail-late", format!("--fail names command {twice} too")))
        } else if ![1, count].contains(&self.device.len()) {
            let (cards, sockets) = (Counted(self.device.len(), "card"), Counted(count, "socket"));
            let failure = Failure::in_flag("--device", format!("it names {cards}, for {sockets}"));
            Err(failure.hint("name one kind for all, or one for each --socket"))
        } else if self.ports.is_some() && !self.device.contains(&Kind::Connectx) {
            let failure = Failure::in_flag("--ports", "only a ConnectX's ports have types");
            Err(failure.hint("add --device connectx"))
        } else if on_subnet && self.has_only_ethernet() {
            let failure =
                Failure::in_flag("--ports", "a card on a subnet needs an InfiniBand port");
            Err(failure.hint("the switches carry no Ethernet; give eth,ib"))
        } else {
            Ok(())
        }
    }
}
