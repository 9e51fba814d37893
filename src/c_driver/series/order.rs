//! Choosing the patches among the mails of a thread, and putting them in order: cover letters,
//! replies, second copies and earlier versions are left out.

use std::collections::BTreeMap;

use super::mail::Mail;
use super::patch::{MAX_PATCHES, SeriesError};
use crate::text::Counted;

/// The mails that were sent together, by their numbers. A lone patch is a posting of one.
struct Posting {
    version: u32,
    total: u32,
    mails: BTreeMap<u32, Mail>,
}

impl Posting {
    /// Each version of a series may rename its patches, but lone patches have nothing else to go by.
    fn replaces(&self, other: &Self) -> bool {
        let has = |mail: &Mail| self.mails.values().any(|it| it.subject == mail.subject);
        self.version > other.version
            && (self.total.min(other.total) > 1 || other.mails.values().any(has))
    }

    /// As in `2/3, 3/3`.
    fn missing(&self) -> Option<String> {
        let missing = (1..=self.total).filter(|number| !self.mails.contains_key(number));
        let missing: Vec<_> = missing.map(|number| format!("{number}/{}", self.total)).collect();
        match &missing[..] {
            [] => None,
            [first, _, _, .., last] => {
                Some(format!("{} from {first} to {last}", Counted(missing.len(), "mail")))
            }
            _ => Some(missing.join(", ")),
        }
    }
}

fn name_of(version: u32) -> String {
    if version == 0 { "the RFC".to_owned() } else { format!("v{version}") }
}

/// Gives the mails to apply, each with a diff, and in words each diff that is left out or missing.
pub fn patches_among(mut mails: Vec<Mail>) -> Result<(Vec<Mail>, Vec<String>), SeriesError> {
    // The diff in a cover letter is the one between two versions.
    mails.retain(|mail| !matches!(mail.place, Some((0, _))));
    // A numbered mail without a diff is named later, as a gap.
    let without_diff = mails.extract_if(.., |mail| mail.diff.is_none());
    let without_diff =
        without_diff.filter(|mail| !mail.is_reply && !matches!(mail.place, Some((_, 2..))));
    let mut left_out: Vec<_> =
        without_diff.map(|mail| format!("\"{}\", which has no diff", mail.subject)).collect();
    // A reply's diff is a suggestion, which is meant only if the user has given nothing else.
    if mails.iter().any(|mail| !mail.is_reply) {
        let replies = mails.extract_if(.., |mail| mail.is_reply);
        left_out.extend(replies.map(|it| format!("the diff in a reply to \"{}\"", it.subject)));
    }
    let postings = postings(mails)?;
    let mut patches = Vec::new();
    for posting in &postings {
        let Some(newer) = postings.iter().find(|it| it.replaces(posting)) else {
            left_out
                .extend(posting.missing().map(|it| format!("{it}, for which no diff was given")));
            patches.extend(posting.mails.values().cloned());
            continue;
        };
        let (old, new) = (name_of(posting.version), name_of(newer.version));
        if let Some(missing) = newer.missing()
            && !postings.iter().any(|it| it.replaces(newer))
        {
            let message =
                format!("there are mails of {old} and of {new}, but {new} lacks {missing}");
            return Err(SeriesError::Unusable(
                message,
                "give the patches that are meant, as files",
            ));
        }
        let subject = posting.mails.values().next().map_or("", |it| &it.subject);
        let count = Counted(posting.mails.len(), "patch");
        left_out.push(format!("{old} ({count}, from \"{subject}\"), which {new} replaces"));
    }
    match patches.len() {
        0 => Err(SeriesError::Unusable(
            "there is no patch in the input".to_owned(),
            "give a unified diff, a mailbox, or what `git format-patch` writes",
        )),
        1..=MAX_PATCHES => Ok((patches, left_out)),
        _ => Err(SeriesError::too_long()),
    }
}

/// In the order of their first mails.
fn postings(mails: Vec<Mail>) -> Result<Vec<Posting>, SeriesError> {
    let mut postings: Vec<Posting> = Vec::new();
    for mail in mails {
        let (version, (number, total)) = (mail.version, mail.place.unwrap_or((1, 1)));
        let is_its_own =
            |it: &&mut Posting| total > 1 && (it.version, it.total) == (version, total);
        let Some(posting) = postings.iter_mut().find(is_its_own) else {
            postings.push(Posting { version, total, mails: [(number, mail)].into() });
            continue;
        };
        // A mailing list adds its footer to the copy that it sends.
        let diff = |mail: &Mail| {
            let diff = mail.diff.as_deref().unwrap_or_default();
            let end = memchr::memmem::rfind(diff, b"\n-- \n").unwrap_or(diff.len());
            diff[..end].trim_ascii_end().to_owned()
        };
        let first = posting.mails.entry(number).or_insert_with(|| mail.clone());
        if diff(first) != diff(&mail) {
            let message = format!(
                "two different patches are {number}/{total} of {}: \"{}\" and \"{}\"",
                name_of(version),
                first.subject,
                mail.subject
            );
            return Err(SeriesError::Unusable(message, "give one series at a time"));
        }
    }
    Ok(postings)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each mail's diff is its subject, without the tags.
    fn chosen(subjects: &[&str]) -> Result<(String, Vec<String>), String> {
        let mails = subjects.iter().map(|it| Mail::with_subject(it));
        let mails = mails.map(|it| Mail { diff: Some(it.subject.clone().into()), ..it });
        let (patches, left_out) = patches_among(mails.collect()).map_err(|it| it.to_string())?;
        Ok((patches.into_iter().map(|it| it.subject).collect(), left_out))
    }

    #[test]
    fn a_thread_gives_its_newest_version_in_order() {
        let thread = ["[0/2] x", "[1/2] a", "[2/2] b", "[v2 2/2] d", "[v2 1/2] c", "[v2 2/2] d"];
        let left_out = "v1 (2 patches, from \"a\"), which v2 replaces";
        assert_eq!(chosen(&thread), Ok(("cd".into(), vec![left_out.into()])));
    }

    #[test]
    fn lone_patches_replace_only_their_namesakes() {
        assert_eq!(chosen(&["[PATCH] a", "[PATCH] b", "[PATCH v2] a"]).unwrap().0, "ba");
        assert_eq!(chosen(&["fix", "fix"]).unwrap().0, "fixfix");
    }

    #[test]
    fn a_reply_is_a_patch_only_when_it_is_alone() {
        assert_eq!(chosen(&["a", "Re: b"]).unwrap().0, "a");
        assert_eq!(chosen(&["Re: b"]).unwrap().0, "b");
    }

    #[test]
    fn a_gap_is_named_and_a_doubt_refused() {
        assert_eq!(
            chosen(&["[3/3] c", "[1/3] a"]).unwrap().1,
            ["2/3, for which no diff was given"]
        );
        assert!(
            chosen(&["[1/2] a", "[2/2] b", "[v2 2/2] b"]).unwrap_err().contains("v2 lacks 1/2")
        );
        assert!(chosen(&["[1/2] a", "[1/2] b"]).unwrap_err().contains("two different patches"));
    }
}
