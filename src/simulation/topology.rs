//! Reading a topology: `switch`, `host`, `link` and `sm`, and the names that they declare.

use rustc_hash::FxHashMap;

use super::values::STACKS;
use crate::scenario::Parsed;
use crate::subnet::{HostId, HostPlan, Link, Name, Routes, SwitchId, Topology, TrunkId};
use crate::text::{Located, Word, Words, did_you_mean};

/// A DNS label's limit, since names go into syslog lines.
const MAX_NAME_LENGTH: usize = 63;
/// Past this many, a hint does not list the names.
const MAX_NAMES_LISTED: usize = 12;

#[derive(Clone, Copy)]
enum Node {
    Host(HostId),
    Switch(SwitchId),
}

#[derive(Default)]
pub struct Declarations {
    pub topology: Topology,
    nodes: FxHashMap<Name, Node>,
    /// By their ends, the lower first.
    trunks: FxHashMap<[SwitchId; 2], TrunkId>,
    has_manager: bool,
    /// For each switch, the error to give if no link leads to it.
    if_isolated: Vec<Located>,
    if_no_hosts: Option<Located>,
}

impl Declarations {
    /// The names of a topology that has been read before.
    pub fn of(topology: &Topology) -> Self {
        let hosts = topology.host_ids().map(|id| (topology.hosts[id].name.clone(), Node::Host(id)));
        let switches = topology.switches.iter().cloned().zip((0..).map(SwitchId).map(Node::Switch));
        let ends = topology.trunks.iter().map(|&[near, far]| [near.min(far), near.max(far)]);
        let (nodes, trunks) =
            (hosts.chain(switches).collect(), ends.zip((0..).map(TrunkId)).collect());
        Self { topology: topology.clone(), nodes, trunks, ..Self::default() }
    }

    pub fn switch(&mut self, words: &mut Words<'_>) -> Parsed<()> {
        let word = words.require("a name")?;
        let id = next_id(word, self.topology.switches.len(), Topology::MAX_SWITCHES, "switches")?;
        let name = self.declare(word, Node::Switch(SwitchId(id)))?;
        let isolated = word.error(format!("no links lead from switch {name} to the SM"));
        self.if_isolated.push(isolated.hint(format!("add: link {name} SWITCH")));
        self.if_no_hosts.get_or_insert_with(|| {
            word.error("the topology has no host").hint(format!("add: host NAME at {name}"))
        });
        self.topology.switches.push(name);
        Ok(())
    }

    pub fn host(&mut self, words: &mut Words<'_>) -> Parsed<()> {
        let word = words.require("a name")?;
        let id = next_id(word, self.topology.hosts.len(), Topology::MAX_HOSTS, "hosts")?;
        let name = self.declare(word, Node::Host(HostId(id)))?;
        let switch = self.place(words)?;
        let [stack] = words.options(["stack"])?;
        let stack = stack.map(|word| word.one_of("stack", STACKS)).transpose()?.unwrap_or_default();
        self.topology.hosts.push(HostPlan { name, switch, stack });
        Ok(())
    }

    pub fn link(&mut self, words: &mut Words<'_>) -> Parsed<()> {
        let near = self.switch_named(words.require("a switch")?)?;
        let word = words.require("a second switch")?;
        let far = self.switch_named(word)?;
        let id = next_id(word, self.topology.trunks.len(), Topology::MAX_TRUNKS, "links")?;
        if near == far {
            return Err(word.error("a link needs two different switches"));
        }
        if self.trunks.insert([near.min(far), near.max(far)], TrunkId(id)).is_some() {
            let error = word.error("these two switches are linked already");
            return Err(error.hint("for a second path, go through a third switch"));
        }
        self.topology.trunks.push([near, far]);
        Ok(())
    }

    pub fn manager(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Parsed<()> {
        if std::mem::replace(&mut self.has_manager, true) {
            return Err(keyword.error("the SM has its place already").hint("a subnet has one SM"));
        }
        self.topology.manager = self.place(words)?;
        Ok(())
    }

    /// Checks the topology as a whole, and gives it if there is one.
    pub fn finish(mut self) -> Parsed<Option<Topology>> {
        let Some(no_hosts) = self.if_no_hosts else { return Ok(None) };
        if self.topology.hosts.is_empty() {
            return Err(no_hosts);
        }
        let routes = Routes::new(&self.topology.fabric(), self.topology.manager);
        let mut switches = (0..).map(SwitchId).zip(self.if_isolated.drain(..));
        match switches.find(|&(switch, _)| !routes.is_connected(switch)) {
            Some((_, isolated)) => Err(isolated),
            None => Ok(Some(self.topology)),
        }
    }

    pub fn host_named(&self, word: Word<'_>) -> Parsed<(HostId, Name)> {
        match self.find(word) {
            Some((name, Node::Host(host))) => Ok((host, name)),
            _ => Err(unknown(word, "host", self.topology.hosts.iter().map(|host| &host.name))),
        }
    }

    /// The link between the next two names, which may come in either order.
    pub fn link_named(&self, words: &mut Words<'_>) -> Parsed<(Link, [Name; 2])> {
        let Topology { hosts, switches, .. } = &self.topology;
        let mut end = || {
            let word = words.require("one end of the link")?;
            let names = hosts.iter().map(|host| &host.name).chain(switches);
            let found = self.find(word).ok_or_else(|| unknown(word, "host or switch", names))?;
            Parsed::Ok((word, found))
        };
        let ((_, (near_name, near)), (word, (far_name, far))) = (end()?, end()?);
        let link = match (near, far) {
            (Node::Switch(near), Node::Switch(far)) => {
                self.trunks.get(&[near.min(far), near.max(far)]).map(|&trunk| Link::Trunk(trunk))
            }
            (Node::Host(host), Node::Switch(switch)) | (Node::Switch(switch), Node::Host(host)) => {
                (hosts[host].switch == switch).then_some(Link::Host(host))
            }
            (Node::Host(_), Node::Host(_)) => None,
        };
        let link = link.ok_or_else(|| {
            let error = word.error(format!("there is no link between {near_name} and {far_name}"));
            error.hint("name a host and its switch, or the two switches of a `link`")
        })?;
        Ok((link, [near_name, far_name]))
    }

    /// `at SWITCH`.
    fn place(&self, words: &mut Words<'_>) -> Parsed<SwitchId> {
        let word = words.require("`at`")?;
        if !word.is("at") {
            return Err(word.error(format!("expected `at`, found `{}`", word.text())));
        }
        self.switch_named(words.require("a switch")?)
    }

    fn switch_named(&self, word: Word<'_>) -> Parsed<SwitchId> {
        match self.find(word) {
            Some((_, Node::Switch(switch))) => Ok(switch),
            _ => Err(unknown(word, "switch", self.topology.switches.iter())),
        }
    }

    fn find(&self, word: Word<'_>) -> Option<(Name, Node)> {
        let (name, &node) = self.nodes.get_key_value(word.text().to_ascii_lowercase().as_str())?;
        Some((name.clone(), node))
    }

    fn declare(&mut self, word: Word<'_>, node: Node) -> Parsed<Name> {
        let name = Name::from(word.text().to_ascii_lowercase());
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        if name.len() > MAX_NAME_LENGTH || !name.chars().all(is_plain) {
            let error = word.error(format!("`{}` cannot be a name", word.text()));
            return Err(error.hint("use up to 63 of a-z, 0-9, `-`, `_` and `.`"));
        }
        if self.nodes.insert(name.clone(), node).is_some() {
            let error = word.error(format!("the name {name} is taken"));
            return Err(error.hint("each host and switch has its own, whatever the letter case"));
        }
        Ok(name)
    }
}

fn next_id(word: Word<'_>, count: usize, limit: usize, what: &str) -> Parsed<u16> {
    u16::try_from(count).ok().filter(|_| count < limit).ok_or_else(|| {
        word.error(format!("a topology has at most {limit} {what}")).hint("simulate a part of it")
    })
}

fn unknown<'a>(
    word: Word<'_>,
    what: &str,
    names: impl Iterator<Item = &'a Name> + Clone,
) -> Located {
    let error = word.error(format!("there is no {what} named `{}`", word.text()));
    if (1..=MAX_NAMES_LISTED).contains(&names.clone().count()) {
        return error.hint(did_you_mean(word.text(), names.map(|name| &**name)));
    }
    error.hint(format!("declare each {what} before its first use"))
}
