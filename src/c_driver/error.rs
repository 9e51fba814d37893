//! Why a driver cannot be run.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error("{}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error("{}: there is no mthca_mcg.c or mcg.c here, nor where a kernel tree has them", .0.display())]
    NoDriverInFolder(PathBuf),
    #[error("{}: this is over 16 MiB, which is no driver's source", .0.display())]
    TooLarge(PathBuf),
    #[error("{}: this defines neither mthca_multicast_attach, mlx4_multicast_attach nor mgm_driver", .0.display())]
    NotADriver(PathBuf),
    #[error("{}: mlx4's {} is not to be found", .0.display(), .1)]
    MissingMlx4File(PathBuf, &'static str),
    #[error("both {} and {} define {}", .0[0].display(), .0[1].display(), .1)]
    AmbiguousHelper([PathBuf; 2], String),
    #[error("cannot run the C compiler `{0}`: {1}")]
    NoCompiler(String, io::Error),
    #[error("{} does not compile", .path.display())]
    Compile { path: PathBuf, messages: String },
    #[error("cannot take the driver from git:{0}: {1}")]
    Revision(String, String),
    #[error("cannot copy the driver's files: {0}")]
    Copy(io::Error),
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
