//! `mgm split-patches`, by which `scripts/vm.sh --patch` boots just what `mgm check --patch` judges.

use std::io::Write;
use std::path::PathBuf;

use super::input::mails;
use crate::c_driver::series::patches_among;
use crate::cli::files::OutputFile;
use crate::cli::{Failure, Verdict, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// An empty folder, which gets the diffs as 1.diff, 2.diff and so on
    folder: PathBuf,
    /// Diffs, mailboxes, or folders of them
    #[arg(required = true)]
    patches: Vec<PathBuf>,
}

/// Prints one subject a line, in the order of the diffs.
pub fn main(Arguments { folder, patches }: Arguments) -> Result<Verdict, Failure> {
    let (patches, left_out) = patches_among(mails(patches.iter())?)?;
    for mail in left_out {
        output::remark(format_args!("left out: {mail}"));
    }
    let mut stdout = output::stdout();
    for (number, patch) in (1..).zip(patches) {
        let file = OutputFile::create(&folder.join(format!("{number}.diff")))?;
        file.finish_with(|file| file.write_all(&patch.diff.unwrap_or_default()))?;
        writeln!(stdout, "{}", patch.subject.replace(char::is_control, " "))?;
    }
    stdout.flush()?;
    Ok(Verdict::Clean)
}
