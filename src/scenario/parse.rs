//! From text to a scenario. Every mistake that can be seen without running is refused here.

use std::io;
use std::str::FromStr;

use mgm_hw_model::{
    Cast, Family, Fault, FrameClass, Geometry, GeometryError, Lid, Loopback, PKey, Port, QKey,
};
use rustc_hash::FxHashSet;

use super::definition::Scenario;
use super::spelling::{MODELS, Parsed, STATES, TRANSPORTS, number};
use super::statement::{QpChange, Send, Statement};
use super::subnet::{Action, Expectation, SubnetParser};
use crate::driver::{CardId, Effect, Machine, Pair, PlannedFault, Request};
use crate::host::audit_is_affordable;
use crate::subnet::HostId;
use crate::text::{Address, Errno, InputError, Word, Words, for_each_line};

/// What a line comes to. A declaration leaves no statement.
type Read = Parsed<Option<Statement>>;
/// Reads the rest of a line. The word is the statement's keyword.
type Reader = fn(&mut Parser, Word<'_>, &mut Words<'_>) -> Read;

/// Each keyword with its reader, and the form to show when something is missing.
const STATEMENTS: &[(&str, (Reader, &str))] = &[
    ("attach", (Parser::call, "attach QPN GID [lid=LID]")),
    ("detach", (Parser::call, "detach QPN GID [lid=LID]")),
    ("promisc", (Parser::call, "promisc QPN on|off [port=N] [type=multicast|unicast]")),
    ("together", (Parser::together, "together CALL and CALL [switch POINT...]")),
    ("send", (Parser::send, "send GID [from=QPN] [lid=LID] [qkey=KEY] [pkey=KEY] [port=N]")),
    ("expect", (Parser::expect, "expect ok, expect ERRNO, or expect received QPN... or none")),
    ("fail", (Parser::fail, "fail [init] N [late|lost] [onward], fail alloc N, or fail wait N")),
    ("device", (Parser::device, "device [tavor|connectx] [entries=N] [heads=N] [entry-size=N]")),
    ("card", (Parser::card, "card 1, card 2, or card 1 2 for the two calls of a `together`")),
    ("pin", (Parser::pin, "pin GID BUCKET")),
    ("qp", (Parser::qp, "qp QPN [state=S] [qkey=KEY] [pkey=KEY] [port=N] [receives=N]")),
    ("destroy", (Parser::destroy, "destroy QPN")),
    ("audit", (Parser::audit, "audit")),
    ("debug", (|_, _, _| Ok(Some(Statement::Debug)), "debug")),
    ("show", (Parser::show, "show [GID]")),
    ("on", (Parser::on, "on HOST STATEMENT")),
    ("switch", (Parser::declare, "switch NAME")),
    ("host", (Parser::declare, "host NAME at SWITCH [stack=linux-6.12]")),
    ("link", (Parser::declare, "link SWITCH SWITCH")),
    ("sm", (Parser::declare, "sm at SWITCH")),
    ("wait", (Parser::act, "wait TIME, as in wait 1.5s")),
    ("cut", (Parser::act, "cut HOST SWITCH, or cut SWITCH SWITCH")),
    ("restore", (Parser::act, "restore HOST SWITCH, or restore SWITCH SWITCH")),
    (
        "sa",
        (Parser::act, "sa restart; or sa busy or sa silent, then a count of requests or a time"),
    ),
    ("set", (Parser::act, "set NAME=VALUE")),
    ("event", (Parser::act, "event NAME, as in event client-reregister")),
    ("join", (Parser::act, "join QPN GID [state=S] [qkey=KEY] [create=off] [rejoin=on]")),
    ("leave", (Parser::act, "leave QPN GID")),
    ("ipoib", (Parser::act, "ipoib up or down, or ipoib join, leave or send ADDRESS")),
    ("ibal", (Parser::act, "ibal join QPN GID, ibal leave QPN GID, or ibal close")),
];

impl Scenario {
    /// Reads a scenario file, as any editor saves it.
    pub fn read(input: impl io::Read) -> Result<Self, InputError> {
        let mut parser = Parser::default();
        for_each_line(input, |words| parser.line(words))?;
        Ok(Self { topology: parser.subnet.finish()?, ..parser.scenario })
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
    scenario: Scenario,
    subnet: SubnetParser,
    /// The host that the statement being read is for.
    host: HostId,
    has_sent: bool,
    has_begun: bool,
    hosts_with_result: FxHashSet<HostId>,
}

impl Parser {
    fn line(&mut self, mut words: Words<'_>) -> Parsed<()> {
        let keyword = words.require("a statement")?;
        let statement = self.statement(keyword, &mut words)?;
        words.finish()?;
        self.scenario.statements.extend(statement.map(|statement| (words.line(), statement)));
        self.has_begun = true;
        Ok(())
    }

    fn statement(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        let (read, form) = keyword.one_of("statement", STATEMENTS)?;
        read(self, keyword, words).map_err(|error| match error.advice() {
            Some(_) => error,
            None => error.hint(format!("write: {form}")),
        })
    }

    /// Notes that an `expect` on this host now has a result to be about.
    fn note_result(&mut self) {
        self.hosts_with_result.insert(self.host);
    }

    fn device(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        if self.has_begun {
            let error = keyword.error("`device` comes after another statement");
            return Err(error.hint("a scenario has one `device`, and it comes first"));
        }
        if words.clone().nth(1).is_none_or(|second| !second.is("="))
            && let Some(name) = words.next()
        {
            self.scenario.model = name.one_of("device", MODELS)?;
        }
        let [entries, heads, size, ports, sriov, cards] =
            words.options(["entries", "heads", "entry-size", "ports", "sriov", "cards"])?;
        self.scenario.machine = self.machine([ports, sriov, cards])?;
        let count = |word| number(word, "a count");
        let geometry = Geometry::for_family(
            self.scenario.model.family(),
            count(entries)?,
            count(heads)?,
            count(size)?,
        );
        self.scenario.geometry = geometry.map_err(|error| {
            let (word, hint) = match error {
                GeometryError::Entries(_) => (entries, "Linux has entries=8192"),
                GeometryError::EntrySize(_) if self.is_connectx() => {
                    (size, "Linux has entry-size=1024")
                }
                GeometryError::EntrySize(_) => (size, "Linux has entry-size=256, and had 64"),
                _ if heads.is_none() => (entries, "half are heads by default: add heads=32768"),
                _ => (heads, "Linux makes half of the entries heads"),
            };
            word.unwrap_or(keyword).error(error).hint(hint)
        })?;
        Ok(None)
    }

    fn machine(&self, [ports, sriov, cards]: [Option<Word<'_>>; 3]) -> Parsed<Machine> {
        let is_set = |word: Option<Word<'_>>, what, [no, yes]: [&'static str; 2]| {
            word.map_or(Ok(false), |word| word.one_of(what, &[(no, false), (yes, true)]))
        };
        ports.map(|word| self.need_connectx(word, "`ports=`: a Sinai has one")).transpose()?;
        sriov.map(|word| self.need_connectx(word, "SR-IOV")).transpose()?;
        Ok(Machine {
            has_one_port: is_set(ports, "number of ports", ["2", "1"])?,
            is_sriov_host: is_set(sriov, "mode", ["off", "on"])?,
            has_second_card: is_set(cards, "number of cards", ["1", "2"])?,
        })
    }

    fn card(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        const CARDS: &[(&str, CardId)] = &[("1", CardId::First), ("2", CardId::Second)];
        if !self.scenario.machine.has_second_card {
            let error = keyword.error("the machine has one card");
            return Err(error.hint("add `cards=2` to the scenario's `device`"));
        }
        let first = words.require("a card")?.one_of("card", CARDS)?;
        let second = words.next().map_or(Ok(first), |word| word.one_of("card", CARDS))?;
        Ok(Some(Statement::Card([first, second])))
    }

    fn pin(&mut self, _: Word<'_>, words: &mut Words<'_>) -> Read {
        self.address(&mut words.clone())?;
        self.scenario.pins.parse_pin(words, self.scenario.geometry.heads())?;
        Ok(None)
    }

    fn qp(&mut self, _: Word<'_>, words: &mut Words<'_>) -> Read {
        let qpn = words.qpn()?;
        let [transport, state, port, pkey, qkey, receives, buffer] =
            words.options(["type", "state", "port", "pkey", "qkey", "receives", "buffer"])?;
        let change = QpChange {
            transport: transport.map(|word| word.one_of("QP type", TRANSPORTS)).transpose()?,
            state: state.map(|word| word.one_of("QP state", STATES)).transpose()?,
            port: self.port(port)?,
            pkey: number(pkey, "a P_Key")?.map(PKey::new),
            qkey: number(qkey, "a Q_Key")?.map(QKey::new),
            receives: number(receives, "a count")?,
            buffer_size: number(buffer, "a size")?,
        };
        Ok(Some(Statement::Qp(qpn, Box::new(change))))
    }

    fn destroy(&mut self, _: Word<'_>, words: &mut Words<'_>) -> Read {
        self.note_result();
        Ok(Some(Statement::Destroy(words.qpn()?)))
    }

    fn is_connectx(&self) -> bool {
        self.scenario.model.family() == Family::ConnectX
    }

    /// Refuses a word that needs a ConnectX on another card.
    fn need_connectx(&self, word: Word<'_>, what: &str) -> Parsed<()> {
        let error = || word.error(format!("an InfiniHost has no {what}"));
        let refusal = || error().hint("start the scenario with `device connectx`");
        self.is_connectx().then_some(()).ok_or_else(refusal)
    }

    /// Refuses a statement that a subnet's hosts do not take.
    fn need_one_card(&self, word: Word<'_>, what: &str) -> Parsed<()> {
        let error =
            || word.error(format!("{what} is for one card, and this scenario has a subnet"));
        let refusal = || error().hint("put it in a scenario with no `host`");
        (!self.subnet.has_hosts()).then_some(()).ok_or_else(refusal)
    }

    fn address(&self, words: &mut Words<'_>) -> Parsed<Address> {
        let (word, address) = (words.peek(), words.address()?);
        if let Some(word) = word.filter(|_| address.is_mac()) {
            self.need_connectx(word, "Ethernet entries, so it takes no MAC")?;
        }
        Ok(address)
    }

    fn call(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        self.note_result();
        Ok(Some(Statement::Call(self.request(keyword, words)?)))
    }

    fn request(&self, keyword: Word<'_>, words: &mut Words<'_>) -> Parsed<Request> {
        const SWITCH: &[(&str, bool)] = &[("on", true), ("off", false)];
        const CASTS: &[(&str, Cast)] =
            &[("multicast", Cast::Multicast), ("unicast", Cast::Unicast)];
        keyword.one_of("call", &[("attach", ()), ("detach", ()), ("promisc", ())])?;
        let qpn = words.qpn()?;
        if keyword.is("promisc") {
            self.need_connectx(keyword, "promiscuous mode")?;
            let on = words.require("`on` or `off`")?.one_of("mode", SWITCH)?;
            let [port, cast] = words.options(["port", "type"])?;
            let cast = cast.map_or(Ok(Cast::Multicast), |word| word.one_of("type", CASTS))?;
            let class = FrameClass::new(self.port(port)?.unwrap_or(Port::FIRST), cast);
            return Ok(Request::Promisc { qpn, class: class.expect("the port was checked"), on });
        }
        let address = self.address(words)?;
        let [lid, port, loopback] = words.options(["lid", "port", "loopback"])?;
        if let Some(lid) = lid.filter(|_| address.is_mac()) {
            return Err(lid.error("an Ethernet address has no LID").hint("leave `lid=` out"));
        }
        self.port(port)?;
        let (key, lid) =
            (address.key(port)?, number(lid, "a LID")?.map_or(Lid::FIRST_MULTICAST, Lid::new));
        match loopback {
            None if keyword.is("detach") => Ok(Request::Detach { qpn, key, lid }),
            Some(word) if keyword.is("detach") => {
                Err(word.error("only an attach sets loopback").hint("leave `loopback=` out"))
            }
            Some(word) if !word.one_of("mode", SWITCH)? => {
                self.need_connectx(word, "way to block loopback")?;
                Ok(Request::Attach { qpn, key, lid, loopback: Loopback::Off })
            }
            _ => Ok(Request::Attach { qpn, key, lid, loopback: Loopback::On }),
        }
    }

    fn together(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        self.need_one_card(keyword, "`together`")?;
        let first = self.request(words.require("a call")?, words)?;
        words.require("`and`")?.one_of("word", &[("and", ())])?;
        let second = self.request(words.require("a call")?, words)?;
        let mut switches = Vec::new();
        if words.take_keyword("switch") {
            while switches.is_empty() || words.peek().is_some() {
                switches.push(words.require("a point")?.number("a point")?);
            }
        }
        self.note_result();
        Ok(Some(Statement::Together(Box::new(Pair { calls: [first, second], switches }))))
    }

    fn send(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        self.has_sent = true;
        let group = match self.address(words)? {
            Address::Gid(group) => group,
            Address::Mac(mac) => {
                self.need_one_card(keyword, "a `send` to a MAC")?;
                let [sender, port] = words.options(["from", "port"])?;
                let port = self.port(port)?.unwrap_or(Port::FIRST);
                return Ok(Some(Statement::SendFrame(
                    mac,
                    port,
                    sender.map(Word::qpn).transpose()?,
                )));
            }
        };
        let [sender, lid, qkey, pkey, port] =
            words.options(["from", "lid", "qkey", "pkey", "port"])?;
        Ok(Some(Statement::Send(Box::new(Send {
            group,
            sender: sender.map(Word::qpn).transpose()?,
            lid: number(lid, "a LID")?.map(Lid::new),
            qkey: number(qkey, "a Q_Key")?.map(QKey::new),
            pkey: number(pkey, "a P_Key")?.map(PKey::new),
            port: self.port(port)?,
        }))))
    }

    fn fail(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        if !words.take_keyword("init") {
            return Ok(Some(Statement::Fail(planned_fault(words)?)));
        }
        if !self.scenario.statements.is_empty() || self.subnet.has_hosts() {
            let error = keyword.error("`fail init` comes too late");
            return Err(error.hint("it comes after only `device` and `pin`, and is for one card"));
        }
        self.scenario.init_faults.push(planned_fault(words)?);
        Ok(None)
    }

    fn audit(&mut self, keyword: Word<'_>, _: &mut Words<'_>) -> Read {
        if !audit_is_affordable(self.scenario.geometry) {
            let error = keyword.error("this table's chains would be too long to fill");
            return Err(error.hint("give it more heads or fewer entries"));
        }
        Ok(Some(Statement::Audit))
    }

    fn show(&mut self, _: Word<'_>, words: &mut Words<'_>) -> Read {
        let Some(address) = words.peek().map(|_| self.address(words)).transpose()? else {
            return Ok(Some(Statement::Show(None)));
        };
        let [port] = if address.is_mac() { words.options(["port"])? } else { [None] };
        Ok(Some(Statement::Show(Some(address.key(port)?))))
    }

    fn expect(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        let word = words.require("what to expect")?;
        let has_topology = self.subnet.has_hosts();
        let call = if has_topology { "call on this host" } else { "attach, detach or destroy" };
        let about_call = (self.hosts_with_result.contains(&self.host), call);
        let about_packet = (self.has_sent, "send");
        let (statement, (is_possible, subject)) = if word.is("received") {
            (Statement::ExpectReceived(receivers(words)?), about_packet)
        } else if let Some(expectation) = self.subnet.expectation(word, words)? {
            let about = match expectation {
                Expectation::Pending => about_call,
                Expectation::Packet(_) => about_packet,
                Expectation::Views { .. } | Expectation::Agreement => (true, ""),
            };
            (Statement::Subnet(Box::new(Action::Expect(expectation))), about)
        } else {
            let result = result(word).map_err(|error| match has_topology {
                true => error.hint("a subnet also has: expect pending, packet, views or agreement"),
                false => error,
            });
            (Statement::ExpectResult(result?), about_call)
        };
        if !is_possible {
            let error = keyword.error(format!("there is no {subject} before this `expect`"));
            return Err(error.hint(match has_topology {
                true => {
                    "an `expect` follows its statement, and without `on HOST` means the first host"
                }
                false => "an `expect` follows the statement that it is about",
            }));
        }
        Ok(Some(statement))
    }

    fn declare(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        if !self.scenario.init_faults.is_empty() {
            let error = keyword.error("a scenario with `fail init` cannot have a topology");
            return Err(error.hint("`fail init` is for one card"));
        }
        if let Some((option, _)) = self.scenario.machine.differences().next() {
            let error = keyword.error(format!("a scenario with `{option}` cannot have a topology"));
            return Err(error.hint("each host of a subnet has one plain card"));
        }
        if !self.scenario.statements.is_empty() {
            let error = keyword.error(format!("`{}` comes too late", keyword.text()));
            return Err(error.hint("the topology comes first, after only `device` and `pin`"));
        }
        self.subnet.declare(keyword, words)?;
        Ok(None)
    }

    fn on(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        let (host, name) = self.subnet.host(keyword, words)?;
        let inner = words.require("a statement")?;
        if ["on", "device", "pin", "switch", "host", "link", "sm"].iter().any(|it| inner.is(it)) {
            let error = inner.error(format!("`{}` cannot follow `on {name}`", inner.text()));
            return Err(error.hint("it does not belong to one host"));
        }
        let outer = std::mem::replace(&mut self.host, host);
        let statement = self.statement(inner, words)?;
        self.host = outer;
        Ok(statement.map(|statement| Statement::On(host, Box::new((name, statement)))))
    }

    fn act(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        let action = self.subnet.action(self.host, keyword, words)?;
        self.has_sent |= matches!(action, Action::IpoibSend(_));
        if action.is_call() {
            self.note_result();
        }
        Ok(Some(Statement::Subnet(Box::new(action))))
    }

    fn port(&self, word: Option<Word<'_>>) -> Parsed<Option<Port>> {
        let Scenario { model, machine, .. } = &self.scenario;
        word.map(|word| word.port(if machine.has_one_port { 1 } else { model.ports() })).transpose()
    }
}

fn planned_fault(words: &mut Words<'_>) -> Parsed<PlannedFault> {
    let named = [("alloc", Effect::NoMemory), ("wait", Effect::Interrupted)];
    let effect = named.into_iter().find(|(name, _)| words.take_keyword(name));
    let word = words.require("a count")?;
    let nth = word.number("a count")?;
    if nth == 0 {
        return Err(word.error("faults count from 1").hint("`fail 1` is the first command"));
    }
    let effect = match effect {
        Some((_, effect)) => effect,
        None if words.take_keyword("late") => Effect::Command(Fault::Late),
        None if words.take_keyword("lost") => Effect::Command(Fault::Lost),
        None => Effect::Command(Fault::Fail),
    };
    Ok(PlannedFault { nth, effect, onward: words.take_keyword("onward") })
}

fn receivers(words: &mut Words<'_>) -> Parsed<Vec<mgm_hw_model::Qpn>> {
    let mut qpns = Vec::new();
    if !words.take_keyword("none") {
        while qpns.is_empty() || words.peek().is_some() {
            qpns.push(words.qpn()?);
        }
    }
    qpns.sort_unstable();
    Ok(qpns)
}

/// `ok`, an errno's name with or without its minus sign, or the number that a driver returns.
fn result(word: Word<'_>) -> Parsed<Result<(), Errno>> {
    let text = word.text();
    match (Errno::from_name(text.trim_start_matches('-')), text.parse()) {
        (Some(errno), _) => Ok(Err(errno)),
        (_, Ok(0)) => Ok(Ok(())),
        (_, Ok(number @ ..0)) => Ok(Err(Errno::new(number))),
        _ if word.is("ok") => Ok(Ok(())),
        _ => {
            Err(word.error(format!("`{text}` is not `ok`, `received` or an errno such as EINVAL")))
        }
    }
}
