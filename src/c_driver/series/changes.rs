//! What one patch changes in the files that a driver is built from, and which of the changed
//! lines ran in the check.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use object::{Object, ObjectSection};

use super::super::build::Built;
use super::super::copy::has_ending;
use super::super::declarations::{
    Declaration, declarations, identifiers, select, without_comments,
};
use super::hunks::{hunks, moved};

/// A driver at one revision.
pub struct Version {
    pub built: Arc<Built>,
    pub main: PathBuf,
    /// The files that its build read.
    pub texts: BTreeMap<PathBuf, Vec<u8>>,
}

/// One driver before and after a patch that changes it.
pub struct Step {
    /// Its name in Linux, if it is one of a tree's two.
    pub driver: Option<&'static str>,
    pub before: Arc<Version>,
    pub after: Arc<Version>,
}

#[derive(Debug)]
pub struct ChangedFile {
    pub path: PathBuf,
    /// The added and changed lines that have code, each with whether it ran.
    pub added: Vec<(u32, bool)>,
    /// The same for lines that are removed and not replaced, as they were numbered and ran before.
    pub removed: Vec<(u32, bool)>,
    /// Whether the check says anything about this file's changes.
    pub was_run: bool,
}

impl Step {
    /// The files of the build that are among `touched`. Call it when both versions have been searched.
    pub fn changed_files(&self, touched: &[PathBuf]) -> io::Result<Vec<ChangedFile>> {
        let (before, after) = (&*self.before, &*self.after);
        let is_same_program = before.program()? == after.program()?;
        let paths: BTreeSet<_> = before.texts.keys().chain(after.texts.keys()).collect();
        let (mut files, mut headers) = (Vec::new(), Vec::new());
        for path in paths.into_iter().filter(|it| touched.iter().any(|top| it.starts_with(top))) {
            // The main file may have been renamed.
            let is_main = [&before.main, &after.main].contains(&path);
            let [old, new] =
                [before, after].map(|it| it.lines(if is_main { &it.main } else { path }));
            let (mut added, mut removed, mut places) = (Vec::new(), Vec::new(), BTreeSet::new());
            let (mut replaces_what_ran, mut is_used) = (false, false);
            for hunk in hunks(old.text, new.text)? {
                let ran = new.ran(hunk.new.clone());
                if ran.is_empty() {
                    removed.extend(old.ran(hunk.old.clone()));
                }
                // Code that ran may have been replaced by code that cannot.
                replaces_what_ran |= old.ran(hunk.old.clone()).iter().any(|line| line.1);
                added.extend(ran);
                is_used =
                    is_used || has_ending(path, "h") && after.may_use(new.text, hunk.new.clone());
                places.extend(old.places(hunk.old).chain(new.places(hunk.new)));
            }
            let ran: Vec<_> = added.iter().chain(&removed).map(|line| line.1).collect();
            let may_matter = is_main && !places.contains(&Place::Declaration)
                || places.contains(&Place::RunningFunction)
                || has_ending(path, "c") && after.built.coverage().is_err();
            let was_run = ran.contains(&true)
                || replaces_what_ran
                || places.contains(&Place::UsedDeclaration) && (is_used || !has_ending(path, "h"))
                || ran.is_empty() && may_matter;
            if is_main && *path != after.main {
                (added, removed) = Default::default();
            }
            if has_ending(path, "h") && ran.is_empty() && !is_same_program && is_used {
                headers.push(files.len());
            }
            files.push(ChangedFile { path: path.clone(), added, removed, was_run });
        }
        // A header shows only in the program, which code that never ran may have changed instead.
        let sources = || files.iter().filter(|it| has_ending(&it.path, "c"));
        if sources().next().is_none() || sources().any(|it| it.was_run) {
            headers.into_iter().for_each(|at| files[at].was_run = true);
        }
        Ok(files)
    }

    /// Where a line of the driver after this patch is after a later one.
    pub fn place_after(&self, later: &Self, file: &Path, line: u32) -> io::Result<(PathBuf, u32)> {
        let new_name = if file == self.after.main { &later.after.main } else { file };
        Ok(match (self.after.texts.get(file), later.after.texts.get(new_name)) {
            (Some(old), Some(new)) => (new_name.to_owned(), moved(line, &hunks(old, new)?)),
            _ => (file.to_owned(), line),
        })
    }
}

impl Version {
    /// The code and data of its library.
    fn program(&self) -> io::Result<Vec<Vec<u8>>> {
        let bytes = fs::read(self.built.library())?;
        let library = object::File::parse(&*bytes).map_err(io::Error::other)?;
        let sections = [".text", ".rodata", ".data", ".data.rel.ro"].into_iter();
        let sections = sections.filter_map(|name| library.section_by_name(name)?.data().ok());
        Ok(sections.map(<[u8]>::to_vec).collect())
    }

    /// False if these lines of a header only define macros that the `.c` files do not use, even through
    /// its functions and macros. Those can still alter the program, by the size of an idle field.
    fn may_use(&self, header: &[u8], lines: Range<u32>) -> bool {
        let code = without_comments(&String::from_utf8_lossy(header));
        let (all, is_macro) =
            (declarations(&code), |it: &Declaration<'_>| it.text.starts_with("#define"));
        let changed = Vec::from_iter(all.iter().filter(|it| overlap(&range_of(it), &lines)));
        if changed.is_empty() || !changed.iter().all(|it| is_macro(it)) {
            return true;
        }
        let sources = self.texts.iter().filter(|it| has_ending(it.0, "c"));
        let sources = String::from_iter(sources.map(|it| String::from_utf8_lossy(it.1)));
        let named = Vec::from_iter(BTreeSet::from_iter(identifiers(&sources)));
        let users = all.iter().filter(|it| is_function(it) || is_macro(it));
        let users = String::from_iter(users.flat_map(|it| [it.text, "\n"]));
        select(&users, &named).iter().any(|used| changed.iter().any(|it| it.text == used.text))
    }

    fn lines(&self, path: &Path) -> Lines<'_> {
        let text = self.texts.get(path).map_or(&[][..], Vec::as_slice);
        let is_c = has_ending(path, "c") || has_ending(path, "h");
        let Some(coverage) = self.built.coverage().ok().filter(|_| is_c) else {
            return Lines { text, ..Lines::default() };
        };
        let own = coverage.lines.iter().filter(|(origin, _)| Path::new(origin.file) == path);
        Lines::new(text, own.map(|(origin, &has_run)| (origin.line, has_run)).collect())
    }
}

/// Where a line that has no code of its own can still alter what runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    RunningFunction,
    /// A type, macro or variable that a running function of the same file uses.
    UsedDeclaration,
    /// Any of them, used or not.
    Declaration,
}

/// One version of a file, with what ran of it.
#[derive(Default)]
struct Lines<'a> {
    text: &'a [u8],
    /// Each line that has code, whether or not the compiler kept it.
    has_run: BTreeMap<u32, bool>,
    places: Vec<(Range<u32>, Place)>,
}

impl<'a> Lines<'a> {
    /// `has_run` has only the lines at which some of the library's code starts.
    fn new(text: &'a [u8], mut has_run: BTreeMap<u32, bool>) -> Self {
        let code = without_comments(&String::from_utf8_lossy(text));
        let lines: Vec<_> = [""].into_iter().chain(code.lines().map(str::trim)).collect();
        let (mut places, mut running) = (Vec::new(), Vec::new());
        // What only a function uses that never ran is not used.
        let mut live = code.clone();
        let all = declarations(&code);
        for function in all.iter().filter(|it| is_function(it)) {
            let range = range_of(function);
            let line = |number: u32| lines[number as usize];
            if !has_run.range(range.clone()).any(|(_, &has_run)| has_run) {
                live = live.replacen(function.text, &"\n".repeat(range.len() - 1), 1);
                has_run.extend(range.filter(|&it| !line(it).is_empty()).map(|it| (it, false)));
                continue;
            }
            // Statements between two directives, of which none was compiled, are under a false `#if`.
            let directives: Vec<_> =
                range.clone().filter(|&it| line(it).starts_with('#')).collect();
            for arm in directives.windows(2).map(|pair| pair[0] + 1..pair[1]) {
                if has_run.range(arm.clone()).next().is_none() {
                    has_run.extend(arm.filter(|&it| line(it).contains(';')).map(|it| (it, false)));
                }
            }
            // The later lines of a statement ran if its first did.
            for number in range.clone().skip(1).filter(|&it| !line(it).is_empty()) {
                let goes_on = !line(number - 1).ends_with([';', '{', '}', ':', ')']);
                if let Some(&first) = has_run.get(&(number - 1)).filter(|_| goes_on) {
                    has_run.entry(number).or_insert(first);
                }
            }
            places.push((range, Place::RunningFunction));
            running.extend(function.names.iter().cloned());
        }
        running.push("mgm_driver".into());
        let named = all.iter().filter(|it| !is_function(it) && !it.names.is_empty());
        places.extend(named.map(|it| (range_of(it), Place::Declaration)));
        let used = select(&live, &Vec::from_iter(running.iter().map(String::as_str)));
        let used = used.iter().filter(|it| !is_function(it));
        places.extend(used.map(|it| (range_of(it), Place::UsedDeclaration)));
        Self { text, has_run, places }
    }

    fn ran(&self, lines: Range<u32>) -> Vec<(u32, bool)> {
        self.has_run.range(lines).map(|(&line, &has_run)| (line, has_run)).collect()
    }

    fn places(&self, lines: Range<u32>) -> impl Iterator<Item = Place> {
        self.places.iter().filter(move |it| overlap(&it.0, &lines)).map(|it| it.1)
    }
}

fn overlap(first: &Range<u32>, second: &Range<u32>) -> bool {
    first.start.max(second.start) < first.end.min(second.end)
}

fn is_function(declaration: &Declaration<'_>) -> bool {
    declaration.text.ends_with('}') && !declaration.text.starts_with('#')
}

fn range_of(declaration: &Declaration<'_>) -> Range<u32> {
    let first = declaration.line as u32;
    first..first + declaration.text.lines().count() as u32
}
