//! The environment variables that steer a campaign.

use std::env;
use std::path::{Path, PathBuf};

use mgm_emu::Rule;
use mgm_emu::unstable::CompileFlags;

use crate::error::Result;

/// None of these changes what an input means, only which inputs run and which findings count.
pub struct Settings {
    pub driver: PathBuf,
    pub baseline: Option<PathBuf>,
    pub compile: CompileFlags,
    pub faults: bool,
    pub allowed: Vec<&'static Rule>,
    /// With a folder to save findings in, the run carries on past them.
    pub findings: Option<PathBuf>,
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let example = || Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("examples/driver.c");
        Ok(Self {
            driver: path("MGM_DRIVER").unwrap_or_else(example),
            baseline: path("MGM_BASELINE"),
            compile: CompileFlags {
                include_folders: paths("MGM_INCLUDE_PATH"),
                includes: paths("MGM_INCLUDE"),
                ..CompileFlags::default()
            },
            faults: match text("MGM_FAULTS").as_str() {
                "" | "0" => false,
                "1" => true,
                other => return Err(format!("MGM_FAULTS is 0 or 1, not `{other}`").into()),
            },
            allowed: text("MGM_ALLOW")
                .split([',', ' '])
                .filter(|id| !id.is_empty())
                .map(|id| {
                    Ok(Rule::parse(id).map_err(|error| format!("MGM_ALLOW has `{id}`: {error}"))?)
                })
                .collect::<Result<_>>()?,
            findings: path("MGM_FINDINGS"),
        })
    }
}

fn text(variable: &str) -> String {
    env::var_os(variable).unwrap_or_default().to_string_lossy().into_owned()
}

fn path(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn paths(variable: &str) -> Vec<PathBuf> {
    path(variable).iter().flat_map(env::split_paths).collect()
}
