//! `--bisect`: the exit status that makes `git bisect run` skip a commit.

use super::failure::Failure;

const SKIP_THIS_COMMIT: u8 = 125;

#[derive(clap::Args)]
pub struct Bisect {
    /// Exit with 125 if the driver does not compile, so that `git bisect run` skips the commit
    #[arg(long)]
    bisect: bool,
}

impl Bisect {
    pub fn adjust(&self, failure: Failure) -> Failure {
        match self.bisect && failure.is_compile_error {
            true => failure.exiting_with(SKIP_THIS_COMMIT),
            false => failure,
        }
    }
}
