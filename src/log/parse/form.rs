//! A form is one row of the table: a wording, who prints it, and the message that it stands for.

use super::message::Message;
use super::pattern::{Fields, Pattern};

/// A wording is looked for by this many of its first characters, so that a cut line still shows.
pub const ANCHOR: usize = 15;

/// Who prints a wording, which decides what has to stand in front of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Printer {
    /// After an interface's name.
    Interface,
    /// The same, for wordings that other drivers' lines resemble.
    AnyInterface,
    /// After a driver's name and a card's address.
    Card,
    /// After the name of a function of OpenSM.
    OpenSm,
    /// The 2006 trace, which may or may not name its card.
    Printk,
    /// The first value names the card.
    Trace,
    /// The same, for lines that are no part of a trace.
    Probe,
    /// After ftrace's prefix. The first value may name the card.
    Kprobe { names_card: bool },
    /// Unmistakable when whole, and too common to report when not.
    Tool,
    /// About the log itself, anywhere in a line.
    Logger,
    /// About the log itself, at the start of a line.
    Banner,
}

type Meaning = Box<dyn Fn(&Fields<'_>) -> Option<Message> + Send + Sync>;

pub struct Form {
    #[cfg(test)]
    pub wording: String,
    pub pattern: Pattern,
    pub printer: Printer,
    pub meaning: Meaning,
}

impl Form {
    pub fn anchor(&self) -> &[u8] {
        let first = self.pattern.texts().next().unwrap_or_default();
        &first[..first.len().min(ANCHOR)]
    }
}

/// Adds the forms of one printer, whose messages share a variant of [`Message`].
pub struct Rows<'a, T>(pub &'a mut Vec<Form>, pub Printer, pub fn(T) -> Message);

impl<T: 'static> Rows<'_, T> {
    /// `meaning` gets the wording's values, and gives `None` if they make no sense.
    pub fn add(
        &mut self,
        wording: impl AsRef<str>,
        meaning: impl Fn(&Fields<'_>) -> Option<T> + Send + Sync + 'static,
    ) {
        let wrap = self.2;
        self.0.push(Form {
            #[cfg(test)]
            wording: wording.as_ref().to_owned(),
            pattern: Pattern::new(wording.as_ref()),
            printer: self.1,
            meaning: Box::new(move |fields| meaning(fields).map(wrap)),
        });
    }

    /// For a wording whose values do not matter.
    pub fn fixed(&mut self, wording: impl AsRef<str>, message: T)
    where
        T: Clone + Send + Sync,
    {
        self.add(wording, move |_| Some(message.clone()));
    }
}
