//! Which modules of a crate use which, read from its source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

/// A path from the crate's root, as in `["log", "parse"]`.
type Module = Vec<String>;

pub struct Imports {
    /// For each file, the paths that it names, from the crate's root.
    paths: BTreeMap<Module, Vec<Module>>,
}

impl Imports {
    /// Takes each file's path below `src`, and its text.
    pub fn of<'a>(files: impl IntoIterator<Item = (&'a Path, &'a str)>) -> Self {
        let files: BTreeMap<_, _> =
            files.into_iter().map(|(at, text)| (module(at), text)).collect();
        // Comments, strings, and modules written in place, such as tests.
        let noise = Regex::new(
            r#"(?s)//[^\n]*|'\\?"'|r\#".*?"\#|"(\\.|[^"\\])*"|\n(pub )?mod \w+ \{.*?\n\}"#,
        );
        let (noise, start) = (noise.unwrap(), Regex::new(r"(?:^|[^\w:])(\w+)::").unwrap());
        let paths_in = |module: &Module, text: &str| {
            let (text, mut paths) = (noise.replace_all(text, ""), Vec::new());
            let mut rest = &*text;
            while let Some(first) = start.captures(rest).and_then(|found| found.get(1)) {
                let is_child =
                    files.contains_key(&[&module[..], &[first.as_str().into()]].concat());
                let mut found = Vec::new();
                rest = read_tree(&rest[first.start()..], module.clone(), &mut found);
                if is_child || ["crate", "self", "super"].contains(&first.as_str()) {
                    paths.extend(found);
                }
            }
            paths
        };
        Self { paths: files.iter().map(|(it, text)| (it.clone(), paths_in(it, text))).collect() }
    }

    pub fn read(src: &Path, files: &[impl AsRef<Path>]) -> Self {
        let texts: Vec<_> = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
        let paths = files.iter().map(|file| file.as_ref().strip_prefix(src).unwrap());
        Self::of(paths.zip(texts.iter().map(String::as_str)))
    }

    /// The file that defines what a path names. A name that a file only imports is followed.
    fn definer(&self, path: &[String]) -> Module {
        let length = (0..=path.len()).rfind(|&it| self.paths.contains_key(&path[..it])).unwrap();
        let (file, name) = (&path[..length], path.get(length));
        let is_from_child = |it: &&Module| it.len() > length + 1 && it.starts_with(file);
        let is_source = |it: &&Module| it.last() == name && self.paths.contains_key(&it[..=length]);
        let source = self.paths[file].iter().filter(is_from_child).find(is_source);
        source.map_or_else(|| file.to_vec(), |source| self.definer(source))
    }

    /// For each folder that has circles, the imports that lie on one. A subfolder counts as one
    /// file, and `mod` stands for the folder's own file.
    pub fn circles(&self) -> BTreeMap<String, Vec<String>> {
        let mut folders: BTreeMap<String, BTreeSet<(String, String)>> = BTreeMap::new();
        for (user, paths) in &self.paths {
            for used in paths.iter().map(|path| self.definer(path)).filter(|used| used != user) {
                let depth = user.iter().zip(&used).take_while(|(a, b)| a == b).count();
                let name = |module: &Module| module.get(depth).cloned().unwrap_or("mod".into());
                folders
                    .entry(user[..depth].join("/"))
                    .or_default()
                    .insert((name(user), name(&used)));
            }
        }
        let on_circles = |(folder, imports): (String, BTreeSet<(String, String)>)| {
            let returning = imports.iter().filter(|(user, used)| leads_to(&imports, used, user));
            let named: Vec<_> = returning.map(|(user, used)| format!("{user} -> {used}")).collect();
            (!named.is_empty()).then_some((folder, named))
        };
        folders.into_iter().filter_map(on_circles).collect()
    }
}

fn module(file: &Path) -> Module {
    let path = file.with_extension("");
    let names = path.iter().map(|name| name.to_str().unwrap().to_owned());
    names.filter(|name| name != "mod" && name != "lib").collect()
}

/// Reads `a::{b, c::d}` from the start of the text, adds its paths, and gives the text after it.
fn read_tree<'a>(text: &'a str, mut path: Module, paths: &mut Vec<Module>) -> &'a str {
    let text = text.trim_start();
    if let Some(mut rest) = text.strip_prefix('{') {
        while !rest.trim_start().starts_with('}') {
            rest = read_tree(rest, path.clone(), paths);
            rest = rest[rest.find([',', '}']).unwrap()..].trim_start_matches(',');
        }
        return &rest.trim_start()[1..];
    }
    let end = text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(text.len());
    match &text[..end] {
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" | "" => {}
        name => path.push(name.to_owned()),
    }
    match text[end..].strip_prefix("::") {
        Some(rest) => read_tree(rest, path, paths),
        None => {
            paths.push(path);
            &text[end..]
        }
    }
}

fn leads_to(imports: &BTreeSet<(String, String)>, from: &str, to: &str) -> bool {
    let (mut seen, mut next) = (BTreeSet::from([from]), vec![from]);
    while let Some(file) = next.pop() {
        let used = imports.iter().filter(|it| it.0 == file).map(|it| it.1.as_str());
        next.extend(used.filter(|used| seen.insert(used)));
    }
    seen.contains(to)
}

#[test]
fn a_circle_is_seen_through_a_re_export_and_through_the_folder_s_own_file() {
    let circles = |own: &str, a: &str, b: &str| {
        let files = [("lib.rs", ""), ("x/mod.rs", own), ("x/a.rs", a), ("x/b.rs", b)];
        let imports = Imports::of(files.map(|(path, text)| (Path::new(path), text)));
        imports.circles().remove("x").unwrap_or_default().join(", ")
    };
    let own = "pub use self::{a::A, b::B}; pub struct Own;";
    assert_eq!(circles(own, "use super::B;", "// super::A"), "");
    assert_eq!(
        circles(own, "use super::B;", "use crate::x::{\n    a::{self, A},\n};"),
        "a -> b, b -> a"
    );
    assert_eq!(circles(own, "fn f(_: super::Own) {}", ""), "a -> mod, mod -> a");
    assert_eq!(circles("fn f() { a::g() }", "use super::*;", ""), "a -> mod, mod -> a");
}
