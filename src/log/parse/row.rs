//! A row: a wording, who prints it, and what it means.

use super::message::{Effect, Message, Notice};
use crate::log::diagnosis::Advice;
use crate::log::input::{Fields, Pattern};
use crate::log::phrases::Numbered;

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
    /// A trace, of which no line may be lost. With the flag, the first value names the card.
    Trace { names_card: bool },
    /// The first value names the card or the interface.
    Probe,
    /// Anywhere in a line. It is unmistakable when whole, and too common to report when not.
    Anyone,
    /// At the start of a record.
    Banner,
    /// A whole line of a tool's listing, which no logger has stamped.
    Listing,
}

type Meaning = Box<dyn Fn(&Fields<'_>) -> Option<Message> + Send + Sync>;

pub struct Row {
    pub pattern: Pattern,
    pub printer: Printer,
    pub meaning: Meaning,
}

/// Adds the rows of one printer, whose messages share a variant of [`Message`].
pub struct Rows<'a, T>(pub &'a mut Vec<Row>, pub Printer, pub fn(T) -> Message);

impl<T: 'static> Rows<'_, T> {
    /// `meaning` gets the wording's values, and gives `None` if they make no sense.
    pub fn add(
        &mut self,
        wording: impl AsRef<str>,
        meaning: impl Fn(&Fields<'_>) -> Option<T> + Send + Sync + 'static,
    ) {
        let wrap = self.2;
        // mlx4 leaves out mthca's full stops.
        let pattern = Pattern::new(wording.as_ref().trim_end_matches('.'));
        let meaning = Box::new(move |fields: &Fields<'_>| meaning(fields).map(wrap));
        self.0.push(Row { pattern, printer: self.1, meaning });
    }

    /// For a wording whose values do not matter.
    pub fn fixed(&mut self, wording: impl AsRef<str>, message: T)
    where
        T: Clone + Send + Sync,
    {
        self.add(wording, move |_| Some(message.clone()));
    }
}

impl Rows<'_, Notice> {
    /// Wordings that are a finding by themselves. In the advice's text, `{0}` and `{1}` stand for
    /// the first two values, and `{errno}` for the last one.
    pub fn notice(&mut self, wordings: &[&str], effect: Effect, advice: Advice) {
        for wording in wordings {
            let last = wording.matches('%').count().saturating_sub(1);
            self.add(wording, move |f| {
                let mut text = advice.text.replace("{0}", &f.word(0)).replace("{1}", &f.word(1));
                if text.contains("{errno}") {
                    text = text.replace("{errno}", &Numbered(f.errno(last)?).to_string());
                }
                Some(Notice { advice, text, effect })
            });
        }
    }
}
