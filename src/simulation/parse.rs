//! From a file's text to a scenario. The lines that need no subnet go to a host's parser.

use std::io;
use std::str::FromStr;
use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::action::{Action, Expectation};
use super::definition::{Deed, Scenario, SubnetScenario, SubnetStatement};
use super::parse_action::ActionParser;
use crate::scenario::{HostParser, HostReader, Parsed, STATEMENTS};
use crate::subnet::{HostId, Name};
use crate::text::{InputError, Word, Words, for_each_line};

/// What a line comes to. A declaration leaves no statement.
type Read = Parsed<Option<Deed>>;

#[derive(Clone, Copy)]
enum Reader {
    Host(HostReader),
    Subnet(fn(&mut Parser, Word<'_>, &mut Words<'_>) -> Read),
}

const DECLARE: Reader = Reader::Subnet(Parser::declare);
const ACT: Reader = Reader::Subnet(Parser::act);

/// Each keyword with its reader, and the form to show when something is missing.
const SUBNET_STATEMENTS: &[(&str, (Reader, &str))] = &[
    ("on", (Reader::Subnet(Parser::on), "on HOST STATEMENT")),
    ("switch", (DECLARE, "switch NAME")),
    ("host", (DECLARE, "host NAME at SWITCH [stack=linux-6.12]")),
    ("link", (DECLARE, "link SWITCH SWITCH")),
    ("sm", (DECLARE, "sm at SWITCH")),
    ("wait", (ACT, "wait TIME, as in wait 1.5s")),
    ("cut", (ACT, "cut HOST SWITCH, or cut SWITCH SWITCH")),
    ("restore", (ACT, "restore HOST SWITCH, or restore SWITCH SWITCH")),
    ("sa", (ACT, "sa restart; or sa busy or sa silent, then a count of requests or a time")),
    ("set", (ACT, "set NAME=VALUE")),
    ("event", (ACT, "event NAME, as in event client-reregister")),
    ("join", (ACT, "join QPN GID [state=S] [qkey=KEY] [create=off] [rejoin=on]")),
    ("leave", (ACT, "leave QPN GID")),
    ("ipoib", (ACT, "ipoib up or down, or ipoib join, leave or send ADDRESS")),
    ("ibal", (ACT, "ibal join QPN GID, ibal leave QPN GID, or ibal close")),
];

static ALL_STATEMENTS: LazyLock<Vec<(&str, (Reader, &str))>> = LazyLock::new(|| {
    let hosts = STATEMENTS.iter().map(|&(keyword, (read, form))| match keyword {
        "expect" => (keyword, (Reader::Subnet(Parser::expect), form)),
        _ => (keyword, (Reader::Host(read), form)),
    });
    hosts.chain(SUBNET_STATEMENTS.iter().copied()).collect()
});

impl Scenario {
    /// Reads a scenario file, as any editor saves it.
    pub fn read(input: impl io::Read) -> Result<Self, InputError> {
        let mut parser = Parser::default();
        for_each_line(input, |words| parser.line(words))?;
        let Parser { host, actions, statements, .. } = parser;
        let subnet = actions.finish()?.map(|topology| SubnetScenario { topology, statements });
        Ok(Self { host: host.scenario, subnet })
    }
}

impl FromStr for Scenario {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        Self::read(text.as_bytes())
    }
}

#[derive(Default)]
struct Parser {
    host: HostParser,
    actions: ActionParser,
    statements: Vec<(u32, SubnetStatement)>,
    /// The `on HOST` of the line being read.
    on: Option<(HostId, Name)>,
    /// The hosts, but for the one that `host` is reading for, whose calls an `expect` can be about.
    hosts_with_result: FxHashSet<HostId>,
}

impl Parser {
    fn line(&mut self, mut words: Words<'_>) -> Parsed<()> {
        let keyword = words.require("a statement")?;
        let deed = self.statement(keyword, &mut words)?;
        words.finish()?;
        self.host.has_begun = true;
        self.host.has_statements |= deed.is_some();
        match deed {
            Some(Deed::Host(statement)) if !self.host.is_on_subnet => {
                self.host.scenario.statements.push((words.line(), statement));
            }
            Some(deed) => {
                self.statements.push((words.line(), SubnetStatement { on: self.on.take(), deed }));
            }
            None => {}
        }
        Ok(())
    }

    fn statement(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        let (reader, form) = keyword.one_of("statement", &ALL_STATEMENTS)?;
        let read = match reader {
            Reader::Host(read) => read(&mut self.host, keyword, words).map(|it| it.map(Deed::Host)),
            Reader::Subnet(read) => read(self, keyword, words),
        };
        read.map_err(|error| match error.advice() {
            Some(_) => error,
            None => error.hint(format!("write: {form}")),
        })
    }

    fn expect(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        let mut rest = words.clone();
        let word = rest.require("what to expect")?;
        let Some(expectation) = self.actions.expectation(word, &mut rest)? else {
            return Ok(self.host.expect(keyword, words)?.map(Deed::Host));
        };
        match expectation {
            Expectation::Pending => self.host.need_result(keyword)?,
            Expectation::Packet(_) => self.host.need_packet(keyword)?,
            Expectation::Views { .. } | Expectation::Agreement => {}
        }
        *words = rest;
        Ok(Some(Deed::Subnet(Box::new(Action::Expect(expectation)))))
    }

    fn declare(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        if !self.host.scenario.init_faults.is_empty() {
            let error = keyword.error("a scenario with `fail init` cannot have a topology");
            return Err(error.hint("`fail init` is for one card"));
        }
        if let Some((option, _)) = self.host.scenario.machine.differences().next() {
            let error = keyword.error(format!("a scenario with `{option}` cannot have a topology"));
            return Err(error.hint("each host of a subnet has one plain card"));
        }
        if self.host.has_statements {
            let error = keyword.error(format!("`{}` comes too late", keyword.text()));
            return Err(error.hint("the topology comes first, after only `device` and `pin`"));
        }
        self.actions.declare(keyword, words)?;
        self.host.is_on_subnet = self.actions.has_hosts();
        Ok(None)
    }

    fn on(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        let (host, name) = self.actions.host(keyword, words)?;
        let inner = words.require("a statement")?;
        if ["on", "device", "pin", "switch", "host", "link", "sm"].iter().any(|it| inner.is(it)) {
            let error = inner.error(format!("`{}` cannot follow `on {name}`", inner.text()));
            return Err(error.hint("it does not belong to one host"));
        }
        self.on = Some((host, name));
        self.turn_to_host(HostId::default(), host);
        let deed = self.statement(inner, words)?;
        self.turn_to_host(host, HostId::default());
        Ok(deed)
    }

    fn turn_to_host(&mut self, from: HostId, to: HostId) {
        self.hosts_with_result.extend(self.host.has_result.then_some(from));
        self.host.has_result = self.hosts_with_result.contains(&to);
    }

    fn act(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        let host = self.on.as_ref().map_or(HostId::default(), |&(host, _)| host);
        let action = self.actions.action(host, keyword, words)?;
        self.host.has_sent |= matches!(action, Action::IpoibSend(_));
        self.host.has_result |= action.is_call();
        Ok(Some(Deed::Subnet(Box::new(action))))
    }
}
