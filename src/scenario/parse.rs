//! Reads one host's statements. Every mistake that can be seen without running is refused here.

use mgm_hw_model::{
    Cast, Description, Fault, FrameClass, Geometry, GeometryError, Lid, Loopback, PKey, Port, QKey,
};

use super::definition::HostScenario;
use super::spelling::{MODELS, OWNERS, Parsed, STATES, TRANSPORTS, number};
use super::statement::{QpChange, Send, Statement};
use crate::driver::{CardId, Effect, Machine, Pair, PlannedFault, Request};
use crate::host::audit_is_affordable;
use crate::text::{Address, Errno, Located, Word, Words};

/// What a line comes to. A declaration leaves no statement.
type Read = Parsed<Option<Statement>>;
/// Reads the rest of a line. The word is the statement's keyword.
pub type HostReader = fn(&mut HostParser, Word<'_>, &mut Words<'_>) -> Read;

/// Each keyword with its reader, and the form to show when something is missing.
pub const STATEMENTS: &[(&str, (HostReader, &str))] = &[
    ("attach", (HostParser::call, "attach QPN GID [lid=LID]")),
    ("detach", (HostParser::call, "detach QPN GID [lid=LID]")),
    ("promisc", (HostParser::call, "promisc QPN on|off [port=N] [type=multicast|unicast]")),
    ("together", (HostParser::together, "together CALL and CALL [switch POINT...]")),
    ("send", (HostParser::send, "send GID [from=QPN] [lid=LID] [qkey=KEY] [pkey=KEY] [port=N]")),
    ("expect", (HostParser::expect, "expect ok, expect ERRNO, or expect received QPN... or none")),
    (
        "fail",
        (HostParser::fail, "fail [init] N [late|lost] [onward], fail alloc N, or fail wait N"),
    ),
    (
        "device",
        (HostParser::device, "device [tavor|connectx] [entries=N] [heads=N] [entry-size=N]"),
    ),
    ("card", (HostParser::card, "card 1, card 2, or card 1 2 for the two calls of a `together`")),
    ("pin", (HostParser::pin, "pin GID BUCKET")),
    ("qp", (HostParser::qp, "qp QPN [state=S] [qkey=KEY] [pkey=KEY] [port=N] [receives=N]")),
    ("destroy", (HostParser::destroy, "destroy QPN")),
    ("audit", (HostParser::audit, "audit")),
    ("debug", (|_, _, _| Ok(Some(Statement::Debug)), "debug")),
    ("show", (HostParser::show, "show [GID]")),
];

#[derive(Default)]
pub struct HostParser {
    /// Its declarations are filled in here, and its statements by the caller.
    pub scenario: HostScenario,
    /// Whether a line came before this one.
    pub has_begun: bool,
    /// Whether one of them was more than a declaration.
    pub has_statements: bool,
    /// Whether there is a call for an `expect` to be about.
    pub has_result: bool,
    pub has_sent: bool,
    /// Whether the host is one of a subnet's, which do not take every statement.
    pub is_on_subnet: bool,
}

impl HostParser {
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
            let linux_size = self.scenario.model.description().linux_entry_size;
            let (word, hint) = match error {
                GeometryError::Entries(_) => (entries, "Linux has entries=8192".to_owned()),
                GeometryError::EntrySize(_) => (size, format!("Linux has entry-size={linux_size}")),
                _ if heads.is_none() => {
                    (entries, "half are heads by default: add heads=32768".into())
                }
                _ => (heads, "Linux makes half of the entries heads".into()),
            };
            word.unwrap_or(keyword).error(error).hint(hint)
        })?;
        Ok(None)
    }

    fn machine(&self, [ports, sriov, cards]: [Option<Word<'_>>; 3]) -> Parsed<Machine> {
        let is_set = |word: Option<Word<'_>>, what, [no, yes]: [&'static str; 2]| {
            word.map_or(Ok(false), |word| word.one_of(what, &[(no, false), (yes, true)]))
        };
        ports
            .map(|word| self.need(word, |it| it.has_optional_port, "`ports=`: a Sinai has one"))
            .transpose()?;
        sriov.map(|word| self.need(word, |it| it.has_sriov, "SR-IOV")).transpose()?;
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
        let [transport, state, port, pkey, qkey, receives, buffer, owner] = words
            .options(["type", "state", "port", "pkey", "qkey", "receives", "buffer", "owner"])?;
        let change = QpChange {
            transport: transport.map(|word| word.one_of("QP type", TRANSPORTS)).transpose()?,
            state: state.map(|word| word.one_of("QP state", STATES)).transpose()?,
            port: self.port(port)?,
            pkey: number(pkey, "a P_Key")?.map(PKey::new),
            qkey: number(qkey, "a Q_Key")?.map(QKey::new),
            receives: number(receives, "a count")?,
            buffer_size: number(buffer, "a size")?,
            is_programs: owner.map(|word| word.one_of("owner", OWNERS)).transpose()?,
        };
        Ok(Some(Statement::Qp(qpn, Box::new(change))))
    }

    fn destroy(&mut self, _: Word<'_>, words: &mut Words<'_>) -> Read {
        self.has_result = true;
        Ok(Some(Statement::Destroy(words.qpn()?)))
    }

    /// Refuses a word that needs something which this card lacks.
    fn need(&self, word: Word<'_>, has_it: fn(Description) -> bool, what: &str) -> Parsed<()> {
        let card = self.scenario.model.description();
        let error = || word.error(format!("an {} has no {what}", card.name));
        let refusal = || error().hint("start the scenario with `device connectx`");
        has_it(card).then_some(()).ok_or_else(refusal)
    }

    /// Refuses a statement that a subnet's hosts do not take.
    fn need_one_card(&self, word: Word<'_>, what: &str) -> Parsed<()> {
        let error =
            || word.error(format!("{what} is for one card, and this scenario has a subnet"));
        let refusal = || error().hint("put it in a scenario with no `host`");
        (!self.is_on_subnet).then_some(()).ok_or_else(refusal)
    }

    fn address(&self, words: &mut Words<'_>) -> Parsed<Address> {
        let (address, word) = words.address()?;
        if address.is_mac() {
            self.need(word, |it| it.has_ethernet, "Ethernet entries, so it takes no MAC")?;
        }
        Ok(address)
    }

    fn call(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        self.has_result = true;
        Ok(Some(Statement::Call(self.request(keyword, words)?)))
    }

    fn request(&self, keyword: Word<'_>, words: &mut Words<'_>) -> Parsed<Request> {
        const SWITCH: &[(&str, bool)] = &[("on", true), ("off", false)];
        const CASTS: &[(&str, Cast)] =
            &[("multicast", Cast::Multicast), ("unicast", Cast::Unicast)];
        keyword.one_of("call", &[("attach", ()), ("detach", ()), ("promisc", ())])?;
        let qpn = words.qpn()?;
        if keyword.is("promisc") {
            self.need(keyword, |it| it.has_ethernet, "promiscuous mode")?;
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
                self.need(word, |it| it.entry.can_block_loopback(), "way to block loopback")?;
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
        self.has_result = true;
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
        if self.has_statements || self.is_on_subnet {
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

    pub fn expect(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Read {
        let word = words.require("what to expect")?;
        if word.is("received") {
            let receivers = receivers(words)?;
            return self.need_packet(keyword).map(|()| Some(Statement::ExpectReceived(receivers)));
        }
        let result = result(word).map_err(|error| match self.is_on_subnet {
            true => error.hint("a subnet also has: expect pending, packet, views or agreement"),
            false => error,
        })?;
        self.need_result(keyword).map(|()| Some(Statement::ExpectResult(result)))
    }

    /// Refuses an `expect` about a call, if there was none.
    pub fn need_result(&self, expect: Word<'_>) -> Parsed<()> {
        let call =
            if self.is_on_subnet { "call on this host" } else { "attach, detach or destroy" };
        self.has_result.then_some(()).ok_or_else(|| self.nothing_to_expect(expect, call))
    }

    /// Refuses an `expect` about a packet, if there was none.
    pub fn need_packet(&self, expect: Word<'_>) -> Parsed<()> {
        self.has_sent.then_some(()).ok_or_else(|| self.nothing_to_expect(expect, "send"))
    }

    fn nothing_to_expect(&self, expect: Word<'_>, subject: &str) -> Located {
        let error = expect.error(format!("there is no {subject} before this `expect`"));
        error.hint(match self.is_on_subnet {
            true => "an `expect` follows its statement, and without `on HOST` means the first host",
            false => "an `expect` follows the statement that it is about",
        })
    }

    fn port(&self, word: Option<Word<'_>>) -> Parsed<Option<Port>> {
        let HostScenario { model, machine, .. } = &self.scenario;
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
