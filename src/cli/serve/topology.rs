//! The subnet that the cards are on.

use std::path::Path;

use crate::cli::{Failure, files};
use crate::fabric::{ManagedFabric, SwitchId};
use crate::simulation::SubnetScenario;
use crate::subnet::{HostPlan, Topology};
use crate::text::Counted;

/// There is none for a single card with no file.
pub fn choose(file: Option<&Path>, cards: usize) -> Result<Option<Topology>, Failure> {
    if cards > ManagedFabric::MAX_HOSTS {
        let message = format!("a server has at most {} cards", ManagedFabric::MAX_HOSTS);
        return Err(Failure::in_flag("--socket", message));
    }
    let Some(path) = file else { return Ok((cards > 1).then(|| one_switch(cards))) };
    let scenario = files::read_scenario(path)?;
    let refuse = |message: String| Failure::in_flag("--topology", message);
    let SubnetScenario { topology, statements } = scenario.subnet.ok_or_else(|| {
        refuse("the file declares no switch".into()).hint("start with: switch NAME")
    })?;
    if let Some((line, statement)) = statements.first() {
        let failure = refuse(format!("line {line} has `{statement}`, which only `mgm run` takes"));
        return Err(failure.hint("keep to `switch`, `host` and `link`"));
    }
    if topology.switches.len() > ManagedFabric::MAX_SWITCHES {
        return Err(refuse(format!(
            "a server has at most {} switches",
            ManagedFabric::MAX_SWITCHES
        )));
    }
    if topology.hosts.len() != cards {
        let (hosts, sockets) = (Counted(topology.hosts.len(), "host"), Counted(cards, "socket"));
        let failure = refuse(format!("the file has {hosts}, and the command {sockets}"));
        return Err(failure.hint("give one --socket for each host, in the file's order"));
    }
    Ok(Some(topology))
}

/// The hosts are named `a` to `z`, and then `aa`, `bb` and so on.
fn one_switch(cards: usize) -> Topology {
    let names = (1..).flat_map(|length| ('a'..='z').map(move |it| it.to_string().repeat(length)));
    let host =
        |name: String| HostPlan { name: name.into(), switch: SwitchId(0), stack: <_>::default() };
    let hosts = names.take(cards).map(host).collect();
    Topology { switches: vec!["s1".into()], hosts, ..Topology::default() }
}
