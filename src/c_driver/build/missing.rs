//! The names that a build lacks: reading them in the compiler's messages, taking them from the
//! user's tree, and one short error if that fails.

use std::sync::LazyLock;

use regex::Regex;

use super::super::declarations::identifiers;
use super::super::error::BuildError;
use super::definitions::embedded_structs;
use super::our_files::defined_names;
use super::plan::Plan;

/// Each round can uncover names that the last one's errors hid.
const MAX_ROUNDS: usize = 16;
const MAX_NAMES_SHOWN: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
struct Missing {
    /// A tag is written as in `struct_page`.
    name: String,
    place: String,
}

impl Plan<'_> {
    /// Repeats `compile` for as long as the tree has more to give.
    pub(super) fn with_tree(
        &mut self,
        mut compile: impl FnMut(&mut Self) -> Result<(), BuildError>,
    ) -> Result<(), BuildError> {
        let mut missed = Vec::new();
        for round in 1.. {
            let Err(error) = compile(self) else { break };
            let BuildError::Compile { messages, .. } = &error else { return Err(error) };
            let mut missing = missing_names(messages);
            let names = missing.iter().map(|it| it.name.clone()).chain(shown_names(messages));
            let is_supplied = self.tree.as_mut().is_some_and(|tree| {
                round < MAX_ROUNDS && tree.supply(names.collect(), &self.mentions.kernel_headers)
            });
            let is_the_trees = !missing.is_empty() || messages.contains("mgm_tree.h");
            // A name that only the tree's definitions use would mean nothing to the user.
            missing
                .retain(|it| self.mentions.names.contains(it.name.trim_start_matches("struct_")));
            if !missing.is_empty() {
                missed = missing;
            } else if !is_supplied && !is_the_trees {
                missed.clear();
            }
            let has_preferred = |plan: &mut Self| {
                let tree = plan.tree.as_mut().filter(|tree| tree.plain_headers().next().is_some());
                tree.is_some_and(|tree| std::mem::take(&mut tree.prefers_plain))
            };
            if !is_supplied && !has_preferred(self) {
                return Err(if missed.is_empty() { error } else { self.lacks(&missed) });
            }
        }
        Ok(())
    }

    fn lacks(&self, missing: &[Missing]) -> BuildError {
        let names: Vec<_> =
            missing.iter().map(|it| it.name.replace("struct_", "struct ")).collect();
        let advice = match (&self.tree, &self.kernel_flags) {
            (_, None) => "",
            (Some(tree), _) if tree.plain_headers().next().is_some() => {
                ", and the tree's headers have nothing that works without the rest of the kernel"
            }
            _ => ". With `-I TREE/include`, a macro or inline function is taken from a kernel tree",
        };
        let (place, names) = (&missing[0].place, listed(&names));
        self.does_not_compile(format!("{place}: nothing defines {names}{advice}"))
    }

    /// The short form of a linker's complaint.
    pub(super) fn lacks_at_link(&self, names: &[&str]) -> BuildError {
        let names = listed(names);
        self.does_not_compile(format!("nothing defines {names}. `--source FILE` adds a C file"))
    }

    pub(super) fn does_not_compile(&self, messages: String) -> BuildError {
        BuildError::Compile { path: self.source.to_owned(), messages }
    }
}

fn listed(names: &[impl AsRef<str>]) -> String {
    let mut quoted: Vec<String> = Vec::new();
    for name in names.iter().map(|name| format!("`{}`", name.as_ref())) {
        if !quoted.contains(&name) {
            quoted.push(name);
        }
    }
    let more = quoted.split_off(quoted.len().min(MAX_NAMES_SHOWN)).len();
    quoted.extend((more > 0).then(|| format!("and {more} more")));
    quoted.join(", ")
}

/// Each error's place and text, with the source line that is shown below it.
fn errors(messages: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    let with_next = messages.lines().zip(messages.lines().skip(1).chain([""]));
    with_next.filter_map(|(line, shown)| {
        let (place, text) = line.split_once(": error: ")?;
        Some((
            place.rsplit_once(':').map_or(place, |(without_column, _)| without_column),
            text,
            shown,
        ))
    })
}

/// As gcc and clang word it.
fn missing_names(messages: &str) -> Vec<Missing> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        let before = "implicit declaration of function|undeclared function|undeclared identifier\
            |unknown type name|defaults to 'int' in declaration of|undefined type|incomplete type";
        Regex::new(&format!(r"(?:{before}) '(?:const )?([\w ]+)'|'(\w+)' undeclared"))
            .expect("it is valid")
    });
    let missing = errors(messages).filter_map(|(place, text, shown)| {
        let name = match NAMED.captures(text) {
            Some(found) => found.get(1).or(found.get(2))?.as_str().replace("struct ", "struct_"),
            None if text.contains("incomplete type") || text.contains("storage size") => {
                embedded_structs(shown).find(|it| !defined_names().contains(it))?
            }
            None => return None,
        };
        Some(Missing { name, place: place.to_owned() })
    });
    missing.collect()
}

/// A macro that is missing can be any word of a line that does not parse.
fn shown_names(messages: &str) -> impl Iterator<Item = String> {
    let unparsed = errors(messages).filter(|(_, text, _)| text.starts_with("expected"));
    unparsed.flat_map(|(.., shown)| identifiers(shown).map(str::to_owned))
}

#[test]
fn both_compilers_are_understood() {
    let messages = "a.c:3:9: error: implicit declaration of function 'f' [-Werror]\n\
        a.c:4:1: error: use of undeclared identifier 'G'\na.c:5:1: error: 'H' undeclared (first use)\n\
        a.c:6:2: error: field 'it' has incomplete type\n 6 | struct ring it;\n\
        a.c:7:2: error: expected ';'\n";
    let found = missing_names(messages);
    assert_eq!(found.iter().map(|it| &it.name).collect::<Vec<_>>(), ["f", "G", "H", "struct_ring"]);
    assert_eq!(found[0].place, "a.c:3");
}
