//! `mgm rules`.

use std::io::Write;

use serde_json::json;

use super::json::{AsText, Report};
use super::output::{self, STRONG, style_of};
use super::{Failure, Verdict};
use crate::report::Rule;
use crate::report::rules::FAMILIES;

#[derive(clap::Args)]
pub struct Arguments {
    /// The rule to explain
    #[arg(value_parser = Rule::parse)]
    rule: Option<&'static Rule>,
    /// Print one JSON object instead of text
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: Arguments) -> Result<Verdict, Failure> {
    let mut out = output::stdout();
    if arguments.json {
        let mut report = Report::begin(out)?;
        report.list("findings")?;
        report.list("rules")?;
        for rule in Rule::all().filter(|&rule| arguments.rule.is_none_or(|asked| asked == rule)) {
            report.item(&json!({
                "rule": rule.id(),
                "severity": AsText(rule.severity()),
                "summary": rule.summary(),
                "explanation": rule.explanation(),
            }))?;
        }
        report.end()?;
        return Ok(Verdict::Clean);
    }
    if let Some(rule) = arguments.rule {
        let (style, severity) = (style_of(rule.severity()), rule.severity());
        writeln!(out, "{style}{severity}[{}]{style:#}: {}", rule.id(), rule.summary())?;
        writeln!(out, "\n{}", rule.explanation())?;
    } else {
        let width = Rule::all().map(|rule| rule.id().len()).max().unwrap_or(0);
        for (title, rules) in FAMILIES {
            writeln!(out, "{STRONG}{title}{STRONG:#}")?;
            for rule in *rules {
                writeln!(out, "  {:width$}  {:7}  {}", rule.id(), rule.severity(), rule.summary())?;
            }
        }
        writeln!(out, "\n`mgm rules RULE` explains one, and `--allow RULE` turns it off.")?;
    }
    out.flush()?;
    Ok(Verdict::Clean)
}
