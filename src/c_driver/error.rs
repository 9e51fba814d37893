//! Why a driver cannot be run.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error("{}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error("{}: there is no mthca_mcg.c here, or in drivers/infiniband/hw/mthca below", .0.display())]
    NoDriverInFolder(PathBuf),
    #[error("{}: this is over 16 MiB, which is no driver's source", .0.display())]
    TooLarge(PathBuf),
    #[error("{}: this defines neither mthca_multicast_attach nor mgm_driver", .0.display())]
    NotADriver(PathBuf),
    #[error("cannot run the C compiler `{0}`: {1}")]
    NoCompiler(String, io::Error),
    #[error("{} does not compile", .path.display())]
    Compile { path: PathBuf, messages: String },
    #[error("cannot take the driver from git:{0}: {1}")]
    Revision(String, String),
    #[error("cannot load the driver: {0}")]
    Load(#[from] libloading::Error),
    #[error("the driver cannot be used: {0}")]
    Unusable(String),
    #[error("cannot use a temporary folder: {0}")]
    Scratch(#[from] io::Error),
}

impl BuildError {
    /// The error with what the compiler said, as a fuzz target prints it.
    pub fn in_full(self) -> String {
        match &self {
            Self::Compile { messages, .. } => format!("{self}\n{messages}"),
            _ => self.to_string(),
        }
    }
}
