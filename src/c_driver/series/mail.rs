//! Taking a mailbox apart into mails, each with its subject and its diff. Git does the splitting
//! and undoes MIME's encodings. A plain diff counts as one mail.

use std::fs::{self, File};
use std::io::{self, Read};
use std::sync::LazyLock;

use flate2::read::MultiGzDecoder;
use regex::Regex;

use super::super::git::{git_without_repository, output};
use super::patch::SeriesError;
use crate::text::decoded;

const MAX_BYTES: u64 = 128 << 20;
const MAX_MAILS: usize = 5000;
const GZIP: &[u8] = b"\x1f\x8b";
/// How each mail of a mailbox starts.
const SEPARATOR: &[u8] = b"From mgm Mon Sep 17 00:00:00 2001\n";

#[derive(Clone, Debug, Default)]
pub struct Mail {
    /// Without `Re:` and what stands in brackets before it.
    pub subject: String,
    pub is_reply: bool,
    /// 2 for `[PATCH v2]`. A request for comments comes before version 1.
    pub version: u32,
    /// `(1, 3)` for `[PATCH 1/3]`. A cover letter is number 0.
    pub place: Option<(u32, u32)>,
    /// There is none in a mail that only quotes one.
    pub diff: Option<Vec<u8>>,
}

/// `name` is the input's, and stands for the subject of a diff that has none.
pub fn mails_in(name: &str, input: impl Read) -> Result<Vec<Mail>, SeriesError> {
    let unusable = |what: String, hint| SeriesError::Unusable(format!("{name}: {what}"), hint);
    let unreadable = |error: io::Error| unusable(error.to_string(), "give a diff or a mailbox");
    let text = text_of(input).map_err(unreadable)?;
    let folder = tempfile::tempdir()?;
    let text = text.trim_ascii_start();
    // A paste often loses the last line's end.
    let end = if text.is_empty() || text.ends_with(b"\n") { "" } else { "\n" };
    // Whatever precedes the first mail, such as a plain diff, becomes a mail of its own.
    fs::write(folder.path().join("mailbox"), [SEPARATOR, text, end.as_bytes()].concat())?;
    let git = || git_without_repository(folder.path());
    let count = output(git().args(["mailsplit", "-o.", "mailbox"])).map_err(unreadable)?;
    let count: usize = String::from_utf8_lossy(&count).trim().parse().map_err(io::Error::other)?;
    if count > MAX_MAILS {
        return Err(unusable(format!("it has over {MAX_MAILS} mails"), "save only one thread"));
    }
    let mut mails = Vec::new();
    for number in 1..=count {
        let mail = File::open(folder.path().join(format!("{number:04}")))?;
        if mail.metadata()?.len() <= SEPARATOR.len() as u64 {
            continue;
        }
        let flags = ["mailinfo", "-k", "-n", "--quoted-cr=strip", "message", "diff"];
        let headers = output(git().args(flags).stdin(mail)).map_err(unreadable)?;
        let headers = String::from_utf8_lossy(&headers);
        let subject = headers.lines().find_map(|line| line.strip_prefix("Subject: "));
        let diff = Some(fs::read(folder.path().join("diff"))?).filter(|text| has_diff(text));
        // A diff that a paste has indented is still a patch, and has to fail as one.
        let body = Some(fs::read(folder.path().join("message"))?).filter(|text| has_diff(text));
        let diff = diff.or(body);
        // Text above the first mail of a mailbox is no mail.
        if subject.is_none() && diff.is_none() && count > 1 {
            continue;
        }
        let untitled = || Mail { subject: name.to_owned(), version: 1, ..Mail::default() };
        mails.push(Mail { diff, ..subject.map_or_else(untitled, Mail::with_subject) });
    }
    Ok(mails)
}

/// Archives of mailing lists serve a thread compressed.
fn text_of(input: impl Read) -> io::Result<Vec<u8>> {
    let all_of = |input: &mut dyn Read| {
        let mut bytes = Vec::new();
        match input.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
            true => Err(io::Error::other(format!("it is over {} MiB", MAX_BYTES >> 20))),
            false => Ok(bytes),
        }
    };
    match all_of(&mut decoded(input))? {
        bytes if bytes.starts_with(GZIP) => all_of(&mut MultiGzDecoder::new(&bytes[..])),
        bytes => Ok(bytes),
    }
}

fn has_diff(text: &[u8]) -> bool {
    let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start);
    lines.any(|line| line.starts_with(b"diff --git ") || line.starts_with(b"@@ -"))
}

impl Mail {
    pub(super) fn with_subject(subject: &str) -> Self {
        static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
            [
                r"(?i)^(?:\s*(?:\[[^\]]*\]|(?:re|aw|fwd?|回复|答复)\s*[:：]))*\s*",
                r"(?i)(?:^|[\s\]:])(?:re|aw|回复|答复)\s*[:：]",
                r"(?i)(?:\b|patch)v(\d{1,3})(?:[\s\],]|$)",
                r"(?i)\brfc\b",
                r"(\d{1,4})\s*/\s*(\d{1,4})",
            ]
            .map(|it| Regex::new(it).expect("it is valid"))
        });
        let [prefix, reply, version, request, place] = &*PATTERNS;
        let (tags, subject) = subject.split_at(prefix.find(subject).map_or(0, |it| it.end()));
        let version = version.captures(tags).and_then(|found| found[1].parse().ok());
        let place = place.captures(tags).and_then(|it| it[1].parse().ok().zip(it[2].parse().ok()));
        Self {
            subject: subject.trim_end().to_owned(),
            is_reply: reply.is_match(tags),
            version: version.unwrap_or(u32::from(!request.is_match(tags))),
            place,
            diff: None,
        }
    }
}

#[test]
fn the_tags_of_a_subject_are_read() {
    for (text, expected) in [
        ("[PATCH] mlx4: v2 of 1/2", ("mlx4: v2 of 1/2", false, 1, None)),
        ("[PATCH net-next v3 02/10] a", ("a", false, 3, Some((2, 10)))),
        ("[list] [PATCHv2,1/2] a [b]", ("a [b]", false, 2, Some((1, 2)))),
        ("[PATCH v6.1 1/2] a", ("a", false, 1, Some((1, 2)))),
        ("[RFC PATCH 0/2] a", ("a", false, 0, Some((0, 2)))),
        ("RE: [EXT] Re: [PATCH 1/2] core: a", ("core: a", true, 1, Some((1, 2)))),
        ("Fwd: [PATCH] a", ("a", false, 1, None)),
    ] {
        let mail = Mail::with_subject(text);
        assert_eq!((&*mail.subject, mail.is_reply, mail.version, mail.place), expected, "{text}");
    }
}
