//! What a run writes with and without a topology: its files, and the end of its report.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use mgm_hw_model::Table;

use super::arguments::Arguments;
use crate::cli::Failure;
use crate::cli::files::OutputFile;
use crate::cli::json::{self, Report};
use crate::cli::output::{self, Output};
use crate::report::{Capture, Finding, write_image};

/// The width of the line numbers and the gap after them.
pub const MARGIN: usize = 6;

/// The files that the flags ask for. None takes its name before the run has ended.
pub struct Files {
    image: Option<OutputFile>,
    dmesg: Option<OutputFile>,
    pcap: Option<Capture<OutputFile>>,
}

impl Files {
    pub fn create(arguments: &Arguments) -> Result<Self, Failure> {
        Ok(Self {
            image: OutputFile::create_if(arguments.image.as_ref())?,
            dmesg: OutputFile::create_if(arguments.dmesg.as_ref())?,
            pcap: OutputFile::create_if(arguments.pcap.as_ref())?.map(Capture::new).transpose()?,
        })
    }

    pub fn log(&mut self, lines: &str) -> io::Result<()> {
        self.dmesg.as_mut().map_or(Ok(()), |file| file.write_all(lines.as_bytes()))
    }

    /// A packet that never left has no bytes, and is not recorded.
    pub fn capture(&mut self, time: Duration, wire: &[u8]) -> io::Result<()> {
        let capture = self.pcap.as_mut().filter(|_| !wire.is_empty());
        capture.map_or(Ok(()), |capture| capture.record(time, wire))
    }

    pub fn commit(self, table: &Table) -> Result<(), Failure> {
        if let Some(image) = self.image {
            image.finish_with(|file| write_image(table, file))?;
        }
        let mut streamed = self.dmesg.into_iter().chain(self.pcap.map(Capture::into_inner));
        streamed.try_for_each(OutputFile::commit)
    }
}

pub fn end_json(mut report: Report<Output>, findings: &[Finding]) -> io::Result<()> {
    report.field("findings", &json::findings(findings))?;
    report.end()
}

pub fn end_text(mut out: Output, extent: impl Display, findings: &[Finding]) -> io::Result<()> {
    writeln!(out)?;
    findings.iter().try_for_each(|finding| output::write_finding(&mut out, finding))?;
    writeln!(out, "{extent}, {}", output::tally(findings))?;
    out.flush()
}
