//! Running a job that has C in it out of harm's way, and passing on its report.

use std::io::{self, Write};

use anstream::AutoStream;

use super::failure::Failure;
use super::json::{self, Report};
use super::verdict::Verdict;
use super::{files, output};
use crate::c_driver::{Supervised, supervise};
use crate::report::Finding;

/// Far above what a search needs, at its limit of states.
const MAX_GIBIBYTES_OF_A_SEARCH: u64 = 4;

/// What kind of job it is.
#[derive(Clone, Copy)]
pub struct Job {
    /// Whether its report is JSON, so that one which stands in for it must be too.
    pub json: bool,
    /// Whether it searches, in memory that is bounded whatever its input.
    pub searches: bool,
}

impl Job {
    /// Runs `work` in a worker process. It is told whether an earlier worker died: then it must
    /// use one thread, and should not provoke the driver more than it must.
    pub fn in_worker(
        self,
        work: impl Fn(bool) -> Result<Verdict, Failure>,
    ) -> Result<Verdict, Failure> {
        let colour = AutoStream::choice(&io::stdout());
        let limit = self.searches.then_some(MAX_GIBIBYTES_OF_A_SEARCH);
        let supervised = supervise(limit, |has_died, results| {
            output::redirect(results, colour);
            Verdict::into_status(whole(work(has_died)))
        });
        match supervised
            .map_err(|error| Failure::new(format!("cannot run a worker process: {error}")))?
        {
            Supervised::Finished(status, mut results) => {
                let mut out = output::raw_stdout();
                io::copy(&mut results, &mut out)?;
                out.flush()?;
                Verdict::from_status(status)
            }
            Supervised::Abandoned(finding) => Ok(self.report(finding).map(|()| Verdict::Errors)?),
            Supervised::Interrupted(fate) => {
                let what = format!("no worker process got to the end of the job: the last {fate}");
                if self.json {
                    Self::stand_in(&[], &what)?;
                }
                Err(Failure::new(what).hint(
                    "the driver does not seem to be at fault; look for a limit such as \
                     `ulimit -t`, or for a machine that is short of memory",
                ))
            }
        }
    }

    fn report(self, finding: Finding) -> io::Result<()> {
        if self.json {
            return Self::stand_in(&[finding], "the driver ended every worker process");
        }
        let mut out = output::stdout();
        output::write_finding(&mut out, &finding)?;
        out.flush()
    }

    /// The JSON for a job that wrote none.
    fn stand_in(findings: &[Finding], reason: &str) -> io::Result<()> {
        let mut report = Report::begin(output::stdout())?;
        report.field("complete", &false)?;
        report.field("missing", &[format!("all of the work, because {reason}")])?;
        report.field("findings", &json::findings(findings))?;
        report.end()
    }
}

/// Ends a job's standard output.
pub fn whole(result: Result<Verdict, Failure>) -> Result<Verdict, Failure> {
    let appended = files::append_to_report();
    result.and_then(|verdict| Ok(appended.map(|()| verdict)?))
}
