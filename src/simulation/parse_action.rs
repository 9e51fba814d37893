//! Reading the statements that need a topology.

use std::time::Duration;

use mgm_hw_model::{Lid, PKey, QKey};

use super::action::{Action, Expectation};
use super::topology::Declarations;
use super::values::{self, HANDLINGS, MAX_TIME, OVERLOADS, YES_NO};
use crate::scenario::{Parsed, number};
use crate::subnet::{
    Extent, HostId, Join, JoinState, Mtu, Name, PortEvent, Stack, Terms, Topology,
};
use crate::text::{Word, Words, parse_number};

const MTUS: &[(&str, u16)] =
    &[("256", 256), ("512", 512), ("1024", 1024), ("2048", 2048), ("4096", 4096)];

type ActionReader = fn(&mut Words<'_>) -> Parsed<Action>;

const IPOIB_ACTIONS: &[(&str, ActionReader)] = &[
    ("up", |_| Ok(Action::IpoibUp)),
    ("down", |_| Ok(Action::IpoibDown)),
    ("join", |words| values::ipoib_group(words).map(Action::IpoibJoin)),
    ("leave", |words| values::ipoib_group(words).map(Action::IpoibLeave)),
    ("send", |words| values::ipoib_group(words).map(Action::IpoibSend)),
];

const IBAL_ACTIONS: &[(&str, ActionReader)] = &[
    ("join", |words| Ok(Action::IbalJoin(words.qpn()?, values::named_group(words)?))),
    ("leave", |words| Ok(Action::IbalLeave(words.qpn()?, values::named_group(words)?))),
    ("close", |_| Ok(Action::IbalClose)),
];

/// The topology so far, and what else reading the subnet's statements has to remember.
#[derive(Default)]
pub struct ActionParser {
    declarations: Declarations,
    waited: Duration,
}

impl ActionParser {
    pub fn has_hosts(&self) -> bool {
        !self.declarations.topology.hosts.is_empty()
    }

    /// Checks the topology as a whole, and gives it if there is one.
    pub fn finish(self) -> Parsed<Option<Topology>> {
        self.declarations.finish()
    }

    /// The rest of a `switch`, `host`, `link` or `sm`.
    pub fn declare(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Parsed<()> {
        match keyword.text().to_ascii_lowercase().as_str() {
            "switch" => self.declarations.switch(words),
            "host" => self.declarations.host(words),
            "link" => self.declarations.link(words),
            _ => self.declarations.manager(keyword, words),
        }
    }

    /// The host after `on`.
    pub fn host(&self, keyword: Word<'_>, words: &mut Words<'_>) -> Parsed<(HostId, Name)> {
        self.require_topology(keyword)?;
        self.declarations.host_named(words.require("a host")?)
    }

    /// The rest of a statement that needs a topology.
    pub fn action(
        &mut self,
        host: HostId,
        keyword: Word<'_>,
        words: &mut Words<'_>,
    ) -> Parsed<Action> {
        self.require_topology(keyword)?;
        Ok(match keyword.text().to_ascii_lowercase().as_str() {
            "wait" => self.wait(words.require("a time")?)?,
            "cut" => self.declarations.link_named(words).map(|(it, ends)| Action::Cut(it, ends))?,
            "restore" => {
                self.declarations.link_named(words).map(|(it, ends)| Action::Restore(it, ends))?
            }
            "sa" => trouble_at_sa(words)?,
            "set" => Action::Set(values::setting(words)?),
            "event" => {
                Action::Event(words.require("an event")?.one_of("event", &PortEvent::NAMES)?)
            }
            "join" => Action::Join(join(words)?),
            "leave" => Action::Leave(words.qpn()?, values::named_group(words)?),
            "ipoib" => words.require("what to do")?.one_of("action", IPOIB_ACTIONS)?(words)?,
            _ => self.ibal(host, keyword, words)?,
        })
    }

    /// The rest of an `expect`, if `word` begins one that is about the subnet.
    pub fn expectation(
        &self,
        word: Word<'_>,
        words: &mut Words<'_>,
    ) -> Parsed<Option<Expectation>> {
        let expectation = match word.text().to_ascii_lowercase().as_str() {
            "pending" => Expectation::Pending,
            "agreement" => Expectation::Agreement,
            "packet" => Expectation::Packet(words.require("a fate")?.one_of("fate", HANDLINGS)?),
            "views" => views(word, words)?,
            _ => return Ok(None),
        };
        self.require_topology(word)?;
        Ok(Some(expectation))
    }

    fn require_topology(&self, word: Word<'_>) -> Parsed<()> {
        if !self.has_hosts() {
            let error = word.error(format!("`{}` needs a topology with a host", word.text()));
            return Err(error.hint("begin with `switch NAME`, then `host NAME at SWITCH`"));
        }
        Ok(())
    }

    fn wait(&mut self, word: Word<'_>) -> Parsed<Action> {
        let time = values::time(word)?;
        self.waited += time;
        if self.waited > MAX_TIME {
            return Err(word.error("the waits add up to over 24h").hint("split the scenario"));
        }
        Ok(Action::Wait(time))
    }

    fn ibal(&self, host: HostId, keyword: Word<'_>, words: &mut Words<'_>) -> Parsed<Action> {
        let host = &self.declarations.topology.hosts[host];
        if host.stack != Stack::Windows {
            let error = keyword.error(format!("{} runs Linux, which has no IBAL", host.name));
            return Err(error.hint("declare the host with stack=windows"));
        }
        words.require("what to do")?.one_of("action", IBAL_ACTIONS)?(words)
    }
}

fn trouble_at_sa(words: &mut Words<'_>) -> Parsed<Action> {
    let overloads = OVERLOADS.iter().map(|&(name, overload)| (name, Some(overload)));
    let choices: Vec<_> = overloads.chain([("restart", None)]).collect();
    let choice = words.require("`busy`, `silent` or `restart`")?.one_of("action", &choices)?;
    let Some(overload) = choice else { return Ok(Action::Restart) };
    let word = words.require("a count or a time")?;
    let extent = match parse_number(word.text()) {
        Some(_) => Extent::Requests(word.number("a count")?),
        None => Extent::Time(values::time(word)?),
    };
    Ok(Action::Overload(overload, extent))
}

fn join(words: &mut Words<'_>) -> Parsed<Join> {
    let (qpn, group) = (words.qpn()?, values::named_group(words)?);
    let [state, qkey, pkey, mlid, mtu, create, rejoin] =
        words.options(["state", "qkey", "pkey", "mlid", "mtu", "create", "rejoin"])?;
    let state = state.map(|word| word.one_of("join state", &JoinState::NAMES)).transpose()?;
    let terms = Terms {
        qkey: Some(number(qkey, "a Q_Key")?.map_or(QKey::DEFAULT, QKey::new)),
        pkey: number(pkey, "a P_Key")?.map_or(PKey::DEFAULT, PKey::new),
        mlid: number(mlid, "a LID")?.map(Lid::new),
        mtu: mtu.map(|word| word.one_of("MTU", MTUS)).transpose()?.map(Mtu),
        has_path: create.map_or(Ok(true), values::on_off)?,
    };
    let rejoins = rejoin.map_or(Ok(false), values::on_off)?;
    Ok(Join { qpn, group, state: state.unwrap_or(JoinState::FULL), terms, rejoins })
}

fn views(keyword: Word<'_>, words: &mut Words<'_>) -> Parsed<Expectation> {
    let group = values::any_group(words)?;
    let answers = words.options(["host", "sa", "card"])?;
    if answers.iter().all(Option::is_none) {
        let error = keyword.error("no view is named");
        return Err(error.hint("write: expect views GROUP host=yes sa=no card=yes"));
    }
    let [host, sa, card] = answers.map(|it| it.map(|it| it.one_of("value", YES_NO)).transpose());
    Ok(Expectation::Views { group, host: host?, sa: sa?, card: card? })
}
