//! A replay's findings as text.

use std::io::{self, Write};

use annotate_snippets::Level;

use crate::cli::failure::render;
use crate::cli::output::{FAINT, style_of};
use crate::log::diagnosis::{Diagnoses, Diagnosis};
use crate::report::Severity;
use crate::report::rules::log::UNPARSED_LINE;
use crate::text::Printable;

/// Text is wrapped to this width.
const WIDTH: usize = 100;
/// Past this many findings of one rule, the rest are counted. The JSON has them all.
const SHOWN_PER_RULE: usize = 10;
const LINES_SHOWN: usize = 8;

fn is_about_input(diagnosis: &Diagnosis) -> bool {
    diagnosis.finding.rule() == UNPARSED_LINE.id()
}

/// Lines that do not parse are problems with the input, so they go to standard error.
pub fn warn_of_input(diagnoses: &Diagnoses) {
    let mut stderr = io::BufWriter::new(anstream::stderr());
    for diagnosis in diagnoses.list.iter().filter(|it| is_about_input(it)) {
        let Diagnosis { finding, .. } = diagnosis;
        let (style, lines) = (style_of(finding.severity()), lines(diagnosis, diagnoses));
        let title = format_args!("{style}{}[{}]{style:#}", finding.severity(), finding.rule());
        // There is nowhere left to report a failure to write this.
        let _ = writeln!(stderr, "{title}: {lines}: {}", Printable(finding.message()));
    }
}

pub fn warn_of_files<'a>(unrecognised: impl Iterator<Item = &'a str>) {
    let style = style_of(Severity::Warning);
    for name in unrecognised {
        let _ = writeln!(
            anstream::stderr(),
            "{style}warning{style:#}: {name}: nothing in it was recognised"
        );
    }
}

pub fn write_all(out: &mut impl Write, diagnoses: &Diagnoses) -> io::Result<()> {
    let mut counts = std::collections::BTreeMap::<_, usize>::new();
    for diagnosis in diagnoses.list.iter().filter(|it| !is_about_input(it)) {
        let count = counts.entry(diagnosis.finding.rule()).or_default();
        *count += 1;
        if *count <= SHOWN_PER_RULE {
            write_one(out, diagnosis, diagnoses)?;
        }
    }
    for (rule, count) in counts.into_iter().filter(|&(_, count)| count > SHOWN_PER_RULE) {
        writeln!(out, "and {} more of {rule}; --json lists them\n", count - SHOWN_PER_RULE)?;
    }
    Ok(())
}

fn write_one(out: &mut impl Write, diagnosis: &Diagnosis, diagnoses: &Diagnoses) -> io::Result<()> {
    let Diagnosis { finding, layer, evidence, next, excerpt } = diagnosis;
    let style = style_of(finding.severity());
    write!(
        out,
        "{style}{}[{}]{style:#}: {}",
        finding.severity(),
        finding.rule(),
        lines(diagnosis, diagnoses)
    )?;
    writeln!(out, " {FAINT}(layer: {layer}){FAINT:#}")?;
    write_wrapped(out, 2, &format!("{}.", finding.message()))?;
    if let (Some(excerpt), Some(line)) = (excerpt, evidence.lines.first()) {
        let rendered = render(
            Level::ERROR,
            None,
            "",
            Some((&diagnoses.files[line.file], &excerpt.located)),
            None,
        );
        rendered.lines().skip(1).try_for_each(|line| writeln!(out, "{line}"))?;
    }
    // A command stays on one line, to be copied.
    next.iter().try_for_each(|next| writeln!(out, "  next: {next}"))?;
    writeln!(out)
}

/// As in `lines 3, 7, 9`, with the file's name wherever it changes.
fn lines(diagnosis: &Diagnosis, diagnoses: &Diagnoses) -> String {
    let all = &diagnosis.evidence.lines;
    let files = all[..all.len().min(LINES_SHOWN)].chunk_by(|a, b| a.file == b.file).map(|lines| {
        let numbers: Vec<_> = lines.iter().map(|line| line.number.to_string()).collect();
        let of = if diagnoses.files.len() > 1 {
            format!(" of {}", diagnoses.files[lines[0].file])
        } else {
            String::new()
        };
        format!("{} {}{of}", if lines.len() == 1 { "line" } else { "lines" }, numbers.join(", "))
    });
    files.collect::<Vec<_>>().join("; ") + if all.len() > LINES_SHOWN { " and more" } else { "" }
}

pub fn write_wrapped(out: &mut impl Write, indent: usize, text: &str) -> io::Result<()> {
    let mut line = String::new();
    for word in Printable(text).to_string().split(' ') {
        if !line.is_empty() && indent + line.len() + 1 + word.len() > WIDTH {
            writeln!(out, "{:indent$}{}", "", std::mem::take(&mut line))?;
        }
        line += if line.is_empty() { "" } else { " " };
        line += word;
    }
    writeln!(out, "{:indent$}{line}", "")
}
