//! Standard output, and findings as text.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::sync::OnceLock;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};

use crate::report::{Finding, Severity};
use crate::text::{Counted, Printable};

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();

pub fn style_of(severity: Severity) -> Style {
    match severity {
        Severity::Error => AnsiColor::Red.on_default().bold(),
        Severity::Warning => AnsiColor::Yellow.on_default().bold(),
        Severity::Note => AnsiColor::Cyan.on_default().bold(),
    }
}

/// Buffered standard output. Styles reach a terminal only. Flush it, or a failure goes unseen.
pub type Output = BufWriter<QuietPipe>;

const BUFFER_SIZE: usize = 64 << 10;

static REDIRECTED: OnceLock<(&File, ColorChoice)> = OnceLock::new();

/// In a worker process, sends results to the file from which the parent takes them.
pub fn redirect(results: &'static File, colour: ColorChoice) {
    REDIRECTED.get_or_init(|| (results, colour));
}

fn colour() -> ColorChoice {
    REDIRECTED.get().map_or_else(|| AutoStream::choice(&io::stdout()), |it| it.1)
}

pub fn stdout() -> Output {
    buffered(colour())
}

/// The codes that begin and end a style, for [`raw_stdout`]. They are empty if it shows no styles.
pub fn codes_of(style: Style) -> [String; 2] {
    let style = if colour() == ColorChoice::Never { Style::new() } else { style };
    [format!("{style}"), format!("{style:#}")]
}

/// Standard output that passes every byte unchanged, which is much quicker than stripping styles.
pub fn raw_stdout() -> Output {
    buffered(ColorChoice::AlwaysAnsi)
}

fn buffered(colour: ColorChoice) -> Output {
    // Stripping styles cuts the text into small writes, so there is a buffer on each side of it.
    let sink: Box<dyn Write> = match REDIRECTED.get() {
        Some(&(file, _)) => Box::new(BufWriter::with_capacity(BUFFER_SIZE, file)),
        None => Box::new(BufWriter::with_capacity(BUFFER_SIZE, io::stdout().lock())),
    };
    BufWriter::with_capacity(BUFFER_SIZE, QuietPipe(Some(AutoStream::new(sink, colour))))
}

/// Discards what is written once the reader has gone, so that the job still ends with its files
/// whole and its true exit status.
pub struct QuietPipe(Option<AutoStream<Box<dyn Write>>>);

impl QuietPipe {
    fn attempt(&mut self, work: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        match self.0.as_mut().map(|stream| work(stream)) {
            Some(Err(error)) if error.kind() == ErrorKind::BrokenPipe => self.0 = None,
            Some(result) => result?,
            None => {}
        }
        Ok(())
    }
}

impl Write for QuietPipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|stream| stream.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(|stream| stream.flush())
    }
}

/// One finding on one line: `error[rule]: line 3: message (seen 2 times)`.
pub fn write_finding(out: &mut impl Write, finding: &Finding) -> io::Result<()> {
    let (style, severity) = (style_of(finding.severity()), finding.severity());
    write!(out, "{style}{severity}[{}]{style:#}: ", finding.rule())?;
    if let Some(line) = finding.line() {
        write!(out, "line {line}: ")?;
    }
    write!(out, "{}", Printable(finding.message()))?;
    if finding.count() > 1 {
        write!(out, " (and {} more like it)", finding.count() - 1)?;
    }
    writeln!(out)
}

/// As in `2 errors, 1 note`, or `no findings`.
pub fn tally<'a>(findings: impl IntoIterator<Item = &'a Finding, IntoIter: Clone>) -> String {
    let findings = findings.into_iter();
    let levels =
        [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Note, "note")];
    let counts = levels.into_iter().filter_map(|(severity, noun)| {
        let count = findings.clone().filter(|finding| finding.severity() == severity).count();
        (count > 0).then(|| Counted(count, noun).to_string())
    });
    Some(counts.collect::<Vec<_>>().join(", "))
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| "no findings".to_owned())
}

/// Tells of progress. There is nowhere to report a failure to do so.
#[cfg(feature = "vm")]
pub fn remark(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{text}");
}
