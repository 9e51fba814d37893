//! Why a job could not be done, with the place and a hint.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use clap::error::{ContextKind, ErrorKind};

use super::paths::display_name;
use crate::text::{InputError, Located, Printable};

/// How many characters of a long line are shown on each side of a mistake.
const CONTEXT: usize = 200;

/// Why the job could not be done.
#[derive(Debug)]
pub struct Failure {
    message: String,
    place: Option<Box<(String, Located)>>,
    hint: Option<String>,
    /// Another program's output, to show as it is.
    detail: Option<String>,
    status: u8,
    pub is_compile_error: bool,
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        let (place, hint, detail) = Default::default();
        Self {
            message: message.to_string(),
            place,
            hint,
            detail,
            status: 2,
            is_compile_error: false,
        }
    }

    /// The compiler refused a driver, with these messages.
    pub fn of_compiler(message: impl Display, messages: impl Display) -> Self {
        Self { detail: Some(messages.to_string()), is_compile_error: true, ..Self::new(message) }
    }

    /// Puts words in front of the message that say where or when it happened.
    pub fn prefixed(self, words: impl Display) -> Self {
        Self { message: format!("{words}, {}", self.message), ..self }
    }

    pub fn exiting_with(self, status: u8) -> Self {
        Self { status, ..self }
    }

    pub fn status(&self) -> u8 {
        self.status
    }

    /// A worker process has said why.
    pub fn already_printed() -> Self {
        Self::new("")
    }

    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    /// A file could not be opened, read or written.
    pub fn in_file(path: &Path, error: impl Into<InputError>) -> Self {
        match error.into() {
            InputError::Mistake(located) => Self::at(display_name(path), located),
            error => Self::new(format_args!("{}: {error}", display_name(path))),
        }
    }

    /// A mistake in the value of `flag`, shown with a caret under the command line.
    pub fn in_flag(flag: &str, message: impl Display) -> Self {
        let words = command_line();
        let position = words.iter().position(|word| word.split('=').next() == Some(flag));
        let value = position.map(|at| if words[at] == flag { at + 1 } else { at });
        Self::at_argument(&words, value.filter(|&at| at < words.len()).or(position), message)
    }

    /// Clap's complaint in our form. Help and the version are printed, and the process ends.
    pub fn from_usage(error: clap::Error) -> Self {
        if !error.use_stderr()
            || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
        {
            error.exit();
        }
        let words = command_line();
        let kinds =
            [ContextKind::InvalidValue, ContextKind::InvalidSubcommand, ContextKind::InvalidArg];
        let culprit = kinds.iter().filter_map(|&kind| error.get(kind)).find_map(|culprit| {
            let culprit = culprit.to_string();
            let name = culprit.split(' ').next().unwrap_or_default();
            words.iter().rposition(|word| word == name || word.split('=').any(|part| part == name))
        });
        let rendered = error.to_string();
        let mut paragraphs = rendered
            .split("\n\n")
            .map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        let message = paragraphs.next().unwrap_or_default();
        let hint = paragraphs.next().unwrap_or_default();
        Self::at_argument(&words, culprit, message.trim_start_matches("error: "))
            .hint(hint.trim_start_matches("tip: "))
    }

    fn at_argument(words: &[String], position: Option<usize>, message: impl Display) -> Self {
        let Some(position) = position else { return Self::new(message) };
        let start = words[..position].iter().map(|word| word.len() + 1).sum();
        let span = start..start + words[position].len();
        Self::at("command line".into(), Located::new(1, &words.join(" "), span, message))
    }

    fn at(source: String, located: Located) -> Self {
        let hint = located.advice().map(str::to_owned);
        Self { hint, place: Some((source, located.clone()).into()), ..Self::new(located.message()) }
    }

    pub fn print(&self) {
        if self.message.is_empty() {
            return;
        }
        let mut stderr = anstream::stderr();
        let detail = self.detail.iter().flat_map(|detail| detail.lines());
        // There is nowhere left to report a failure to write this.
        let _ = detail.map(Printable).try_for_each(|line| writeln!(stderr, "{line}"));
        let place = self.place.as_deref().map(|(source, located)| (source.as_str(), located));
        let rendered = render(Level::ERROR, None, &self.message, place, self.hint.as_deref());
        let _ = writeln!(stderr, "{rendered}");
    }
}

/// A message with its source line, a caret and a hint, as a compiler shows them.
pub fn render(
    level: Level<'_>,
    id: Option<&str>,
    message: &str,
    place: Option<(&str, &Located)>,
    hint: Option<&str>,
) -> String {
    let clean = |text: &str| Printable(text).to_string();
    let title = level.primary_title(clean(&message.chars().take(4 * CONTEXT).collect::<String>()));
    let mut group = Group::with_title(match id {
        Some(id) => title.id(id),
        None => title,
    });
    if let Some((source, located)) = place {
        let (before, mistake, after) = located.split();
        let [mistake, after] =
            [mistake, after].map(|text| clean(&text.chars().take(CONTEXT).collect::<String>()));
        let before = clean(before);
        let span = before.len()..before.len() + mistake.len();
        let snippet = Snippet::source(before + &mistake + &after).path(clean(source));
        let snippet = snippet.line_start(located.line() as usize);
        group = group.element(snippet.annotation(AnnotationKind::Primary.span(span)));
    }
    if let Some(hint) = hint {
        group = group.element(Level::HELP.with_name("hint").message(clean(hint)));
    }
    Renderer::styled().render(&[group])
}

fn command_line() -> Vec<String> {
    let arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    std::iter::once("mgm".to_owned()).chain(arguments).collect()
}

/// Standard output could not be written. Errors of named files go through [`Failure::in_file`].
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new(format_args!("cannot write the results: {error}"))
    }
}
