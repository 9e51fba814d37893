//! Logs that people posted to mailing lists. They are not ours to ship, so their folder is named
//! by `MGM_REAL_LOGS`. The readings are model-labelled, but for the causes that the threads state.

use std::collections::BTreeMap;

use crate::common::mgm;
use crate::{findings, rows};

/// A file, its exit status, its events by kind, its number of groups, its findings, and a phrase.
type Reading = (&'static str, i32, &'static str, usize, &'static [&'static str], &'static str);

const SEND_ONLY: &str = "note send-only-refused sa";
const REFUSED: &str = "error sa-refused sa";
const INVALID: &str = "error invalid-mgid ipoib";
const UNKNOWN: &str = "warning unknown-failure log";
const SIZE_LIMIT: &str = "note size-limit ipoib";
const CARD: &str = "warning card-failed firmware";

#[rustfmt::skip]
const READINGS: [Reading; 20] = [
    ("two-qps-one-gid", 0, "2 attach", 1, &[], "reaches 0x406 0x407"),
    ("two-qps-one-gid-flattened", 0, "2 attach", 1, &[], "reaches 0x406 0x407"),
    ("link-flap-rejoin", 0, "6 join, 2 join-failed, 1 join-ok, 1 leave, 6 port-event", 1, &["note recovered sa"], "joined at MLID 0xc000"),
    ("mthca-probe", 0, "", 0, &[CARD, CARD], "8192 entries of 64 bytes (8 QPs each)"),
    ("devinfo-mt25208", 0, "", 0, &[], "8192 entries, 56 QPs a group"),
    ("healthy-joins", 0, "3 join, 3 join-ok", 3, &[SIZE_LIMIT, SIZE_LIMIT], "MLID 0xc004"),
    ("healthy-joins-quoted", 0, "3 join, 3 join-ok", 3, &[SIZE_LIMIT, SIZE_LIMIT], "MLID 0xc004"),
    ("healthy-joins-raw-mail", 0, "3 join, 3 join-ok", 3, &[SIZE_LIMIT, SIZE_LIMIT], "MLID 0xc004"),
    ("two-interfaces", 0, "9 join, 1 join-failed, 8 join-ok", 8, &[SEND_ONLY], "these joins are send-only"),
    ("sendonly-shell-transcript", 0, "6 join, 5 join-failed, 1 join-ok", 0, &[SEND_ONLY], "harmless"),
    ("sendonly-retry-storm", 0, "10 join, 4 join-failed", 0, &["warning retry-storm ipoib", SEND_ONLY], "4 failures in 131 ms"),
    ("bonding-garbage-mgid", 1, "5 join-failed", 0, &[INVALID, INVALID, UNKNOWN], "not a multicast GID"),
    ("empty-partitions-conf", 1, "1 join-failed, 2 sa-refused", 0, &["error broadcast-join-failed sa", REFUSED], "SM has no broadcast group"),
    ("opensm-rate-mismatch", 1, "4 sa-refused", 0, &[REFUSED], "runs at 2.5 Gb/s and the group needs 10 Gb/s"),
    ("opensm-1b12-flood", 1, "14 sa-refused", 0, &[REFUSED, UNKNOWN], "14 requests from 7 ports"),
    ("mlx4-attach-einval", 1, "1 attach-failed", 0, &["error attach-failed driver"], "SA did not refuse"),
    ("mlx4-detach-ebusy", 1, "4 detach-failed", 0, &["error detach-failed firmware", CARD, UNKNOWN, UNKNOWN, CARD, UNKNOWN, UNKNOWN], "the card is stuck"),
    ("zero-pkey-backport", 1, "1 sa-refused", 1, &[INVALID, "note sa-refused sa"], "P_Key 0x0000"),
    ("mckey-lookalike-mgid", 0, "1 join-ok", 2, &[], "not the broadcast group"),
    ("saquery-partitions", 0, "", 6, &[], "MTU 2048, 10 Gb/s, 1 member"),
];

#[test]
#[ignore = "needs a folder of real logs, named by MGM_REAL_LOGS; .ci/steps/logs.sh runs it"]
fn real_logs_read_as_their_threads_say() {
    let folder = std::env::var("MGM_REAL_LOGS").expect("MGM_REAL_LOGS names the folder");
    for (name, status, events, groups, expected, phrase) in READINGS {
        let path = format!("{folder}/{name}.log");
        let ran = mgm(&["replay", "--json", &path]).exits(status);
        let mut counts = BTreeMap::<_, u32>::new();
        rows(&ran, "events", &["kind"])
            .into_iter()
            .for_each(|kind| *counts.entry(kind).or_default() += 1);
        let counts: Vec<_> = counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        assert_eq!(counts.join(", "), events, "{name}");
        assert_eq!(rows(&ran, "groups", &["gid"]).len(), groups, "{name}");
        assert_eq!(findings(&ran), expected, "{name}");

        let text = mgm(&["replay", &path]).stdout;
        assert!(text.split_whitespace().collect::<Vec<_>>().join(" ").contains(phrase), "{text}");
    }
}
