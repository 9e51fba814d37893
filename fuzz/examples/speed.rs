//! Measures the interpreter without instrumentation, on the inputs in a folder and the driver
//! that `MGM_DRIVER` names.

use std::time::Duration;
use std::{env, fs};

use mgm_fuzz::{Campaign, Result, Settings};

fn main() -> Result<()> {
    let folder = env::args_os().nth(1).ok_or("usage: speed CORPUS")?;
    let inputs: Vec<Vec<u8>> = fs::read_dir(folder)?
        .map(|entry| fs::read(entry?.path()))
        .collect::<std::io::Result<_>>()?;
    let mut campaign = Campaign::on_c_driver(Settings::from_environment()?)?;
    while campaign.cpu_time() < Duration::from_secs(5) {
        inputs.iter().try_for_each(|input| campaign.run(input).map(drop))?;
    }
    Ok(())
}
