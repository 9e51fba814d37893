//! Building a driver into a shared object, in a temporary folder.

mod built;
mod compiler;
mod config;
mod definitions;
mod depfile;
mod headers;
mod helpers;
mod mentions;
mod missing;
mod mlx4;
mod mthca;
mod options;
mod our_files;
mod plan;
mod provenance;
mod shim;
mod tree_headers;

use mgm_hw_model::Family;

pub use self::built::Built;
pub use self::options::{BuildOptions, CompileFlags, Flavour};
use self::plan::Plan;
pub use self::tree_headers::{SEARCHED, implied_headers};
use super::error::BuildError;
use super::source::{DriverSource, SourceFile};

impl DriverSource {
    pub fn build(&self, options: &BuildOptions) -> Result<Built, BuildError> {
        let mut plan = Plan::new(self.path(), options)?;
        match self {
            Self::Library(path) => {
                plan.note_input(path);
                return plan.finish(&std::path::absolute(path)?);
            }
            Self::Portable(main) => plan.add_user_file(main)?,
            Self::Kernel(Family::InfiniHost, main) => plan.add_mthca(main)?,
            Self::Kernel(Family::ConnectX, main) => plan.add_mlx4(main)?,
        }
        for path in &options.flags.sources {
            plan.add_user_file(&SourceFile::read(path)?)?;
            plan.yours.push(path.display().to_string());
        }
        plan.write_our_files()?;
        plan.compile()?;
        plan.link_with_helpers()?;
        plan.note_tree();
        plan.note_our_choices();
        plan.finish(plan::LIBRARY.as_ref())
    }
}
