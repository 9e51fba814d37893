//! The words of one line of a scenario or a pins file, each of which knows its place.

use mgm_hw_model::{Gid, Key, Mac, Port, Qpn};

use super::{Located, parse_gid};

/// Reads a decimal or `0x` hex number.
pub fn parse_number(text: &str) -> Option<u64> {
    let hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    let (digits, radix) = hex.map_or((text, 10), |digits| (digits, 16));
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

/// A hint that names the choice that `typed` is a slip for, or else lists them all.
pub fn did_you_mean<'a>(typed: &str, choices: impl Iterator<Item = &'a str> + Clone) -> String {
    let typed = typed.to_lowercase();
    let likeness =
        |choice: &'a str| (strsim::normalized_damerau_levenshtein(&typed, choice), choice);
    match choices.clone().map(likeness).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, choice)) if likeness > 0.6 => format!("did you mean `{choice}`?"),
        _ => format!("write one of: {}", choices.collect::<Vec<_>>().join(", ")),
    }
}

/// One word and its place.
#[derive(Clone, Copy, Debug)]
pub struct Word<'a> {
    line: u32,
    whole: &'a str,
    start: usize,
    end: usize,
}

impl<'a> Word<'a> {
    #[inline]
    pub fn text(self) -> &'a str {
        &self.whole[self.start..self.end]
    }

    /// Keywords are taken in any letter case.
    #[inline]
    pub fn is(self, keyword: &str) -> bool {
        self.end - self.start == keyword.len()
            && (self.text() == keyword || self.text().eq_ignore_ascii_case(keyword))
    }

    pub fn error(self, message: impl ToString) -> Located {
        Located::new(self.line, self.whole, self.start..self.end, message)
    }

    /// The value of the choice that this word names. `what` is a noun for messages.
    pub fn one_of<T: Copy>(self, what: &str, choices: &[(&str, T)]) -> Result<T, Located> {
        let chosen = choices.iter().find(|(name, _)| self.is(name));
        chosen.map(|&(_, value)| value).ok_or_else(|| {
            let hint = did_you_mean(self.text(), choices.iter().map(|&(name, _)| name));
            self.error(format!("unknown {what} `{}`", self.text())).hint(hint)
        })
    }

    /// A number that fits `T`. `what` is a noun with its article.
    pub fn number<T: TryFrom<u64>>(self, what: &str) -> Result<T, Located> {
        let number = parse_number(self.text()).ok_or_else(|| {
            let error = self.error(format!("expected {what}, found `{}`", self.text()));
            error.hint("numbers are decimal, or hex after `0x`, and fit 64 bits")
        })?;
        T::try_from(number).map_err(|_| {
            let error = self.error(format!("{} is too large for {what}", self.text()));
            error.hint(format!("it has {} bits", 8 * size_of::<T>()))
        })
    }

    pub fn qpn(self) -> Result<Qpn, Located> {
        let number: u32 = self.number("a QP number")?;
        Qpn::try_from(number).map_err(|error| self.error(error).hint("the largest is 0xffffff"))
    }

    /// One of a card's `ports` ports.
    pub fn port(self, ports: u8) -> Result<Port, Located> {
        match self.number("a port")? {
            port if (1..=ports).contains(&port) => Ok(Port::new(port)),
            port => Err(self
                .error(format!("this card has no port {port}"))
                .hint(format!("ports count from 1, and it has {ports}"))),
        }
    }

    pub fn gid(self) -> Result<Gid, Located> {
        parse_gid(self.text()).ok_or_else(|| {
            let error = self.error(format!("expected a GID, found `{}`", self.text()));
            error.hint("write it as in ff12:401b:ffff::1, or as 32 hex digits")
        })
    }
}

/// What names a group in a statement.
#[derive(Clone, Copy, Debug)]
pub enum Address {
    Gid(Gid),
    Mac(Mac),
}

impl Address {
    pub fn is_mac(self) -> bool {
        matches!(self, Self::Mac(_))
    }

    /// `port` is the value of the statement's `port=`, which is part of an Ethernet key.
    pub fn key(self, port: Option<Word<'_>>) -> Result<Key, Located> {
        match (self, port) {
            (Self::Gid(group), None) => Ok(group.into()),
            (Self::Gid(_), Some(port)) => Err(port
                .error("a GID's entry serves both ports")
                .hint("`port=` goes with a MAC; `qp QPN port=N` binds a QP to a port")),
            (Self::Mac(mac), port) => {
                Ok(Key::ethernet(mac, port.map_or(Ok(Port::FIRST), |port| port.port(2))?))
            }
        }
    }
}

/// The words of a line, up to its `#` comment. `=` always stands as a word of its own.
#[derive(Clone, Debug)]
pub struct Words<'a> {
    line: u32,
    whole: &'a str,
    position: usize,
}

impl<'a> Words<'a> {
    pub fn new(line: u32, whole: &'a str) -> Self {
        Self { line, whole, position: 0 }
    }

    pub fn line(&self) -> u32 {
        self.line
    }

    pub fn peek(&self) -> Option<Word<'a>> {
        self.clone().next()
    }

    /// Takes the next word if it is this keyword.
    pub fn take_keyword(&mut self, keyword: &str) -> bool {
        self.peek().is_some_and(|word| word.is(keyword)) && self.next().is_some()
    }

    /// The next word, which has to be there. `what` is a noun with its article.
    pub fn require(&mut self, what: &str) -> Result<Word<'a>, Located> {
        let at = self.position;
        self.next().ok_or_else(|| {
            Located::new(self.line, self.whole, at..at, format!("{what} is missing"))
        })
    }

    pub fn qpn(&mut self) -> Result<Qpn, Located> {
        self.require("a QP number")?.qpn()
    }

    pub fn gid(&mut self) -> Result<Gid, Located> {
        let word = self.require("a GID")?;
        self.gid_from(word)
    }

    /// In OpenSM's old spelling, `0x… : 0x…`, a GID takes two more words.
    fn gid_from(&mut self, mut word: Word<'a>) -> Result<Gid, Located> {
        if self.take_keyword(":") {
            word.end = self.require("the GID's second half")?.end;
        }
        word.gid()
    }

    /// A GID or a MAC, and its first word.
    pub fn address(&mut self) -> Result<(Address, Word<'a>), Located> {
        let word = self.require("a GID")?;
        let mac = word.text().parse().map(Address::Mac);
        Ok((mac.or_else(|_| self.gid_from(word).map(Address::Gid))?, word))
    }

    /// Reads `name=value` pairs, and gives the value of each of `names`. They go on to the end of
    /// the line, or to a word that joins the parts of a `together`.
    pub fn options<const N: usize>(
        &mut self,
        names: [&str; N],
    ) -> Result<[Option<Word<'a>>; N], Located> {
        let mut values = [None; N];
        while let Some(name) = self.peek().filter(|word| !word.is("and") && !word.is("switch")) {
            self.next();
            let choices: [_; N] = std::array::from_fn(|position| (names[position], position));
            let position = name.one_of("option", &choices)?;
            if !self.take_keyword("=") {
                let error = name.error(format!("`{}` has no value", name.text()));
                return Err(error.hint(format!("write {}=VALUE", names[position])));
            }
            if values[position].replace(self.require("a value")?).is_some() {
                return Err(name
                    .error(format!("`{}` is given twice", name.text()))
                    .hint("keep one"));
            }
        }
        Ok(values)
    }

    /// Refuses any word that is left.
    pub fn finish(&mut self) -> Result<(), Located> {
        self.next().map_or(Ok(()), |word| {
            let error = word.error(format!("unexpected `{}`", word.text()));
            Err(error.hint("write one statement a line; a comment starts with `#`"))
        })
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = Word<'a>;

    fn next(&mut self) -> Option<Word<'a>> {
        if self.position == self.whole.len() {
            return None;
        }
        let rest = self.whole[self.position..].trim_start();
        // A long scenario is nearly all such bytes, which are quicker to pass than characters.
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b':';
        let plain = rest.bytes().take_while(is_plain).count();
        let length = match rest[plain..].find(|c: char| c.is_whitespace() || c == '#' || c == '=') {
            Some(0) if plain == 0 => usize::from(rest.starts_with('=')),
            found => found.map_or(rest.len(), |more| plain + more),
        };
        let start = self.whole.len() - rest.len();
        (length > 0).then(|| {
            self.position = start + length;
            Word { line: self.line, whole: self.whole, start, end: self.position }
        })
    }
}
