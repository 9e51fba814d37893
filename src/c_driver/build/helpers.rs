//! Finding the `.c` files beside a driver that define what its link still lacks.

use std::fs;
use std::path::{self, PathBuf};

use regex::Regex;

use super::super::declarations::declarations;
use super::super::error::BuildError;
use super::super::source::{ENTRY_POINTS, SourceFile};
use super::options::Flavour;
use super::plan::{Plan, excerpt};

impl Plan<'_> {
    pub(super) fn link_with_helpers(&mut self) -> Result<(), BuildError> {
        loop {
            let Err(error) = self.link(true) else { return Ok(()) };
            let BuildError::Compile { messages, .. } = &error else { return Err(error) };
            let undefined = undefined_names(messages);
            match self.helper_for(&undefined)? {
                Some((helper, names)) => self.add_helper(&helper, &names)?,
                // A fuzzer supplies the sanitizers' functions when it loads the library.
                None if matches!(self.options.flavour, Flavour::Fuzzing { .. }) => {
                    return self.link(false);
                }
                None if undefined.is_empty() => return Err(error),
                None => return Err(self.lacks_at_link(&undefined)),
            }
        }
    }

    /// A file that is not in the build yet, and those of the names that it defines.
    fn helper_for(&self, names: &[&str]) -> Result<Option<(SourceFile, Vec<String>)>, BuildError> {
        let entries = fs::read_dir(path::absolute(self.source)?.with_file_name(""));
        let mut paths: Vec<PathBuf> =
            entries.into_iter().flatten().flatten().map(|it| it.path()).collect();
        let is_used = |path: &PathBuf| {
            self.user_units.iter().any(|it| it.1.path.file_name() == path.file_name())
        };
        paths.retain(|path| {
            path.extension().is_some_and(|it| it == "c") && path.is_file() && !is_used(path)
        });
        paths.sort();
        let mut helpers =
            paths.iter().filter_map(|path| SourceFile::read(path).ok()).filter_map(|file| {
                names.iter().any(|name| file.code.contains(name)).then_some(())?;
                let exported = declarations(&file.code).into_iter().filter(|it| it.is_exported());
                let mut defined: Vec<String> = exported.flat_map(|it| it.names).collect();
                let is_driver = defined.iter().any(|name| ENTRY_POINTS.contains(&name.as_str()));
                defined.retain(|name| names.contains(&name.as_str()));
                (!is_driver && !defined.is_empty()).then_some((file, defined))
            });
        let Some((first, defined)) = helpers.next() else { return Ok(None) };
        let rival = helpers
            .find_map(|(file, its)| Some((file, its.into_iter().find(|it| defined.contains(it))?)));
        match rival {
            Some((second, name)) => {
                Err(BuildError::AmbiguousHelper([first.path, second.path], name))
            }
            None => Ok(Some((first, defined))),
        }
    }

    /// A file such as `mthca_main.c` needs more of the kernel than the shim has. Then only the
    /// definitions are taken from it, with whatever of the file they use.
    fn add_helper(&mut self, helper: &SourceFile, names: &[String]) -> Result<(), BuildError> {
        let name = helper.path.file_name().unwrap_or_default().to_string_lossy();
        self.add_user_file(helper)?;
        if self.compile_last().is_ok() {
            self.yours.push(name.into_owned());
            return Ok(());
        }
        let original = String::from_utf8_lossy(&helper.bytes);
        let includes = original.lines().filter(|line| line.trim_start().starts_with("#include"));
        let includes: String = includes.map(|line| format!("{line}\n")).collect();
        let text = includes + &excerpt(helper, &Vec::from_iter(names.iter().map(String::as_str)));
        let (unit, _) = self.user_units.last().expect("it was just added");
        self.write(unit, text)?;
        self.yours.push(format!("{} from {name}", names.join(", ")));
        self.with_tree(Self::compile_last)
    }
}

/// As GNU's linkers and LLVM's word it.
fn undefined_names(messages: &str) -> Vec<&str> {
    let undefined =
        Regex::new(r"undefined (?:reference to .|(?:hidden )?symbol: )(\w+)").expect("it is valid");
    undefined.captures_iter(messages).filter_map(|found| Some(found.get(1)?.as_str())).collect()
}
