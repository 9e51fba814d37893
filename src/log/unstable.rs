//! For the fuzzers.

use super::input::Source;
use super::reader::LogReader;
use super::replay::ReplayOptions;
use crate::dump::{Dump, DumpFormat};
use crate::report::Findings;
use crate::simulation::Scenario;
use crate::text::Pins;

/// Runs the whole replay on any bytes, with and without `--from-reset`.
pub fn fuzz_log(bytes: &[u8]) {
    for from_reset in [false, true] {
        let options = ReplayOptions {
            from_reset,
            keep_events: true,
            keep_calls: true,
            ..ReplayOptions::default()
        };
        let mut replay = LogReader::new(vec![String::new()], options, &[]);
        if Source::open(bytes).and_then(|source| replay.read(0, source, None)).is_err() {
            return;
        }
        for (_, card, _) in replay.finish().traced() {
            let scenario = card.scenario();
            assert_eq!(scenario.to_string().parse().ok(), Some(Scenario::from(scenario)));
        }
    }
}

/// Decodes and judges any bytes as a table dump, with entries of the smallest and the usual size.
pub fn fuzz_image(bytes: &[u8]) {
    for entry_size in [Some(64), None] {
        if let Ok(dump) = Dump::read(bytes, DumpFormat { entry_size, ..DumpFormat::default() }) {
            dump.judge(&Pins::default(), &mut Findings::default());
        }
    }
}
