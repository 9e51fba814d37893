//! From text to a scenario. Every mistake that can be seen without running is refused here.

use std::io::Read;

use mgm_hw_model::{Fault, Geometry, GeometryError, Lid, PKey, Port, QKey};

use super::{MODELS, QpChange, STATES, Scenario, Send, Statement, TRANSPORTS};
use crate::driver::{Call, Verb};
use crate::host::audit_is_affordable;
use crate::text::{Errno, InputError, Located, Word, Words, for_each_line};

type Parsed<T> = Result<T, Located>;
/// Reads the rest of a line. The word is the statement's keyword.
type Reader = fn(&mut Parser, Word<'_>, &mut Words<'_>) -> Parsed<Option<Statement>>;

/// Each keyword with its reader, and the form to show when something is missing.
const STATEMENTS: &[(&str, (Reader, &str))] = &[
    ("attach", (Parser::call, "attach QPN GID [lid=LID]")),
    ("detach", (Parser::call, "detach QPN GID [lid=LID]")),
    ("send", (Parser::send, "send GID [from=QPN] [lid=LID] [qkey=KEY] [pkey=KEY] [port=N]")),
    ("expect", (Parser::expect, "expect ok, expect ERRNO, or expect received QPN... or none")),
    ("fail", (Parser::fail, "fail N, fail N late, or fail alloc N")),
    ("device", (Parser::device, "device [tavor] [entries=N] [heads=N] [entry-size=N]")),
    ("pin", (Parser::pin, "pin GID BUCKET")),
    ("qp", (Parser::qp, "qp QPN [state=S] [qkey=KEY] [pkey=KEY] [port=N] [receives=N]")),
    ("destroy", (Parser::destroy, "destroy QPN")),
    ("audit", (Parser::audit, "audit")),
    ("show", (Parser::show, "show [GID]")),
];

pub fn scenario(input: impl Read) -> Result<Scenario, InputError> {
    let mut parser = Parser::default();
    for_each_line(input, |words| parser.line(words))?;
    Ok(parser.scenario)
}

#[derive(Default)]
struct Parser {
    scenario: Scenario,
    has_begun: bool,
    has_result: bool,
    has_sent: bool,
}

impl Parser {
    fn line(&mut self, mut words: Words<'_>) -> Parsed<()> {
        let keyword = words.require("a statement")?;
        let (read, form) = keyword.one_of("statement", STATEMENTS)?;
        let statement = read(self, keyword, &mut words).map_err(|error| match error.advice() {
            Some(_) => error,
            None => error.hint(format!("write: {form}")),
        })?;
        words.finish()?;
        self.scenario.statements.extend(statement.map(|statement| (words.line(), statement)));
        self.has_begun = true;
        Ok(())
    }

    fn device(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Parsed<Option<Statement>> {
        if self.has_begun {
            let error = keyword.error("`device` comes after another statement");
            return Err(error.hint("a scenario has one `device`, and it comes first"));
        }
        if words.clone().nth(1).is_none_or(|second| !second.is("="))
            && let Some(name) = words.next()
        {
            self.scenario.model = name.one_of("device", MODELS)?;
        }
        let [entries, heads, size] = words.options(["entries", "heads", "entry-size"])?;
        let count = |word| number(word, "a count");
        let geometry = Geometry::with_defaults(count(entries)?, count(heads)?, count(size)?);
        self.scenario.geometry = geometry.map_err(|error| {
            let (word, hint) = match error {
                GeometryError::Entries(_) => (entries, "Linux has entries=8192"),
                GeometryError::EntrySize(_) => (size, "Linux has entry-size=256, and had 64"),
                _ if heads.is_none() => (entries, "half are heads by default: add heads=32768"),
                _ => (heads, "Linux makes half of the entries heads"),
            };
            word.unwrap_or(keyword).error(error).hint(hint)
        })?;
        Ok(None)
    }

    fn pin(&mut self, _: Word<'_>, words: &mut Words<'_>) -> Parsed<Option<Statement>> {
        self.scenario.pins.parse_pin(words, self.scenario.geometry.heads())?;
        Ok(None)
    }

    fn qp(&mut self, _: Word<'_>, words: &mut Words<'_>) -> Parsed<Option<Statement>> {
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

    fn destroy(&mut self, _: Word<'_>, words: &mut Words<'_>) -> Parsed<Option<Statement>> {
        self.has_result = true;
        Ok(Some(Statement::Destroy(words.qpn()?)))
    }

    fn call(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Parsed<Option<Statement>> {
        let verb = if keyword.is("attach") { Verb::Attach } else { Verb::Detach };
        let mut call = Call::new(verb, words.qpn()?, words.gid()?);
        let [lid] = words.options(["lid"])?;
        call.lid = number(lid, "a LID")?.map_or(call.lid, Lid::new);
        self.has_result = true;
        Ok(Some(Statement::Call(call)))
    }

    fn send(&mut self, _: Word<'_>, words: &mut Words<'_>) -> Parsed<Option<Statement>> {
        let group = words.gid()?;
        let [sender, lid, qkey, pkey, port] =
            words.options(["from", "lid", "qkey", "pkey", "port"])?;
        self.has_sent = true;
        Ok(Some(Statement::Send(Box::new(Send {
            group,
            sender: sender.map(Word::qpn).transpose()?,
            lid: number(lid, "a LID")?.map(Lid::new),
            qkey: number(qkey, "a Q_Key")?.map(QKey::new),
            pkey: number(pkey, "a P_Key")?.map(PKey::new),
            port: self.port(port)?,
        }))))
    }

    fn fail(&mut self, _: Word<'_>, words: &mut Words<'_>) -> Parsed<Option<Statement>> {
        let is_allocation = words.take_keyword("alloc");
        let word = words.require("a count")?;
        Ok(Some(match word.number("a count")? {
            0 => {
                return Err(word
                    .error("faults count from 1")
                    .hint("`fail 1` is the first command"));
            }
            nth if is_allocation => Statement::FailAllocation(nth),
            nth if words.take_keyword("late") => Statement::FailCommand(nth, Fault::Late),
            nth => Statement::FailCommand(nth, Fault::Fail),
        }))
    }

    fn audit(&mut self, keyword: Word<'_>, _: &mut Words<'_>) -> Parsed<Option<Statement>> {
        if !audit_is_affordable(self.scenario.geometry) {
            let error = keyword.error("this table's chains would be too long to fill");
            return Err(error.hint("give it more heads or fewer entries"));
        }
        Ok(Some(Statement::Audit))
    }

    fn show(&mut self, _: Word<'_>, words: &mut Words<'_>) -> Parsed<Option<Statement>> {
        Ok(Some(Statement::Show(words.peek().map(|_| words.gid()).transpose()?)))
    }

    fn expect(&mut self, keyword: Word<'_>, words: &mut Words<'_>) -> Parsed<Option<Statement>> {
        let word = words.require("what to expect")?;
        let (statement, is_possible, subject) = if word.is("received") {
            (Statement::ExpectReceived(receivers(words)?), self.has_sent, "send")
        } else {
            (Statement::ExpectResult(result(word)?), self.has_result, "attach, detach or destroy")
        };
        if !is_possible {
            let error = keyword.error(format!("there is no {subject} before this `expect`"));
            return Err(error.hint("an `expect` follows the statement that it is about"));
        }
        Ok(Some(statement))
    }

    fn port(&self, word: Option<Word<'_>>) -> Parsed<Option<Port>> {
        let ports = self.scenario.model.ports();
        match (word, number(word, "a port")?) {
            (Some(word), Some(port)) if port == 0 || port > ports => {
                let error = word.error(format!("this card has no port {port}"));
                Err(error.hint(format!("ports count from 1, and it has {ports}")))
            }
            (_, port) => Ok(port.map(Port::new)),
        }
    }
}

fn number<T: TryFrom<u64>>(word: Option<Word<'_>>, what: &str) -> Parsed<Option<T>> {
    word.map(|word| word.number(what)).transpose()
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
