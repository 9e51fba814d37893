//! Definitions from the headers of the user's kernel tree.
//!
//! Those of the [`PLAIN`] headers replace the shim's. Any other header gives only what the shim
//! lacks, since most of them lead on into the whole kernel.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::super::declarations::identifiers;
use super::definitions::{Definition, Kind, definitions, directive, logical_lines};
use super::options::BuildOptions;
use super::our_files::defined_names;

/// Headers that only compute.
const PLAIN: &str = "linux/align.h linux/array_size.h linux/bitfield.h linux/bits.h \
    linux/container_of.h linux/hash.h linux/jhash.h linux/log2.h linux/math.h linux/minmax.h \
    linux/overflow.h linux/sizes.h linux/string_choices.h linux/wordpart.h vdso/align.h vdso/bits.h";
/// What those are written in.
const BASIC: &str = "linux/args.h linux/build_bug.h linux/compiler.h linux/compiler_types.h \
    linux/const.h uapi/linux/bits.h uapi/linux/const.h uapi/linux/kernel.h vdso/const.h";
/// Nearly every file of a kernel sees these, whatever it names.
const ALWAYS_SEEN: [&str; 3] = ["linux/kernel.h", "linux/gfp.h", "linux/slab.h"];
/// Where an `#include` is looked for. An architecture's headers only lead to others.
pub const SEARCHED: [&str; 3] = ["include", "include/uapi", "arch/x86/include"];

/// The headers that a build may read though no file includes them.
pub fn implied_headers() -> impl Iterator<Item = &'static str> {
    PLAIN.split_whitespace().chain(BASIC.split_whitespace()).chain(ALWAYS_SEEN)
}

#[derive(Debug)]
struct Header {
    path: PathBuf,
    is_plain: bool,
    definitions: Vec<Definition>,
}

#[derive(Debug)]
pub struct Tree {
    pub root: PathBuf,
    /// The whole tree, if `root` is a copy of some of its files at another revision. It has the
    /// headers that lead from one of those to the next.
    original: Option<PathBuf>,
    /// Without it, nobody knows which of two definitions under `#ifdef CONFIG_` is meant.
    has_config: bool,
    /// False once the plain headers have failed to compile here.
    pub prefers_plain: bool,
    headers: Vec<Header>,
    /// The first header that defines each name.
    homes: FxHashMap<String, usize>,
    has_read_all: bool,
    /// The names that the compiler has missed.
    lacking: BTreeSet<String>,
}

/// A header for the shim to include, and the tree's files that it was made from.
#[derive(Debug, Default)]
pub struct Extract {
    pub text: String,
    pub sources: BTreeSet<PathBuf>,
    taken: FxHashSet<String>,
    written: FxHashSet<(usize, usize)>,
}

impl Tree {
    /// The tree that the file lies in, or else one that `-I` points into.
    pub fn of(main: &Path, options: &BuildOptions) -> Option<Self> {
        let places = [main].into_iter().chain(options.flags.include_folders.iter().map(|it| &**it));
        let is_root = |folder: &&Path| {
            folder.join("include/linux").is_dir()
                && ["drivers", "Kbuild"].iter().any(|it| folder.join(it).exists())
        };
        let root = places
            .filter_map(|place| fs::canonicalize(place).ok())
            .find_map(|place| place.ancestors().find(is_root).map(Path::to_owned))?;
        let original = options.copied_from.as_ref().and_then(|(tree, copy)| {
            Some(tree.join(root.strip_prefix(fs::canonicalize(copy).ok()?).ok()?))
        });
        let (headers, homes, lacking) = Default::default();
        let has_config = root.join(".config").is_file();
        let (prefers_plain, has_read_all) = (true, false);
        let mut tree = Self {
            root,
            original,
            has_config,
            prefers_plain,
            headers,
            homes,
            has_read_all,
            lacking,
        };
        for (names, is_plain) in [(PLAIN, true), (BASIC, false)] {
            for name in names.split_whitespace() {
                if let Some((path, code)) = tree.read(&Path::new("include").join(name)) {
                    tree.add(Header { path, is_plain, definitions: definitions(&code) });
                }
            }
        }
        Some(tree)
    }

    fn read(&self, name: &Path) -> Option<(PathBuf, String)> {
        let original = self.original.as_ref().filter(|_| self.has_read_all);
        let mut paths = [&self.root].into_iter().chain(original).map(|it| it.join(name));
        let path = paths.find(|path| path.is_file())?;
        let code = logical_lines(&fs::read(&path).ok()?);
        Some((path, code))
    }

    fn add(&mut self, header: Header) {
        for name in header.definitions.iter().flat_map(|it| &it.names) {
            self.homes.entry(name.clone()).or_insert(self.headers.len());
        }
        self.headers.push(header);
    }

    /// Reads each header that a kernel's build would, the nearest first.
    fn read_all(&mut self, included: &BTreeSet<PathBuf>) {
        let mut unread: VecDeque<_> = included.iter().cloned().collect();
        unread.extend(ALWAYS_SEEN.into_iter().chain(PLAIN.split_whitespace()).map(PathBuf::from));
        let mut seen = BTreeSet::new();
        while let Some(name) = unread.pop_front() {
            if !seen.insert(name.clone()) {
                continue;
            }
            unread.extend(name.strip_prefix("asm").map(|it| Path::new("asm-generic").join(it)));
            let mut found = SEARCHED.iter().map(|it| (it, self.read(&Path::new(it).join(&name))));
            let Some((folder, Some((path, code)))) = found.find(|it| it.1.is_some()) else {
                continue;
            };
            let includes = code.lines().filter_map(directive).filter(|it| it.0 == "include");
            unread.extend(includes.filter_map(|it| it.1.split(['<', '>']).nth(1).map(Into::into)));
            // What is generic is a default that most architectures replace.
            let is_generic =
                name.starts_with("asm-generic") && !name.to_string_lossy().contains("errno");
            if folder.starts_with("include") && !is_generic {
                let mut definitions = definitions(&code);
                let unportable: FxHashSet<_> = (definitions.iter())
                    .filter(|it| !self.is_portable(it))
                    .flat_map(|it| it.names.clone())
                    .collect();
                definitions.retain(|it| !it.names.iter().any(|name| unportable.contains(name)));
                self.add(Header { path, is_plain: false, definitions });
            }
        }
    }

    fn is_portable(&self, definition: &Definition) -> bool {
        !identifiers(&definition.text).any(|word| {
            ["asm", "__asm__"].contains(&word) || !self.has_config && word.starts_with("CONFIG_")
        })
    }

    /// Notes those of the names that the tree can supply, and says whether one is new.
    pub fn supply(&mut self, names: Vec<String>, included: &BTreeSet<PathBuf>) -> bool {
        if !std::mem::replace(&mut self.has_read_all, true) {
            self.read_all(included);
        }
        let known = self.lacking.len();
        let is_supplied = |name: &String| self.homes.contains_key(name) && !is_ours(name);
        self.lacking.extend(names.into_iter().filter(is_supplied));
        self.lacking.len() > known
    }

    /// Whether one of these headers defines a macro. That is quicker to ask than [`Tree::supply`].
    pub fn has_macro(&self, name: &str, headers: &BTreeSet<PathBuf>) -> bool {
        let definition = format!("define {name}");
        let mut texts = headers.iter().map(|it| fs::read(self.root.join("include").join(it)));
        !is_ours(name)
            && texts.any(|text| {
                text.is_ok_and(|text| memchr::memmem::find(&text, definition.as_bytes()).is_some())
            })
    }

    /// What the plain headers have for the `used` names, and what was supplied.
    pub fn extract(&self, used: &FxHashSet<String>) -> Extract {
        let mut extract = Extract::default();
        let preferred: BTreeSet<_> = used.iter().filter(|name| self.is_preferred(name)).collect();
        preferred.into_iter().chain(&self.lacking).for_each(|name| self.take(name, &mut extract));
        extract
    }

    fn is_preferred(&self, name: &str) -> bool {
        self.prefers_plain && self.homes.get(name).is_some_and(|&home| self.headers[home].is_plain)
    }

    /// Writes a name's definitions, behind those that they need.
    fn take(&self, name: &str, extract: &mut Extract) {
        let Some(&home) = self.homes.get(name) else { return };
        if is_ours(name) && !self.is_preferred(name) || !extract.taken.insert(name.to_owned()) {
            return;
        }
        let Header { path, definitions, .. } = &self.headers[home];
        let own: Vec<_> = (definitions.iter().enumerate())
            .filter(|(at, it)| {
                it.names.iter().any(|it| it == name) && extract.written.insert((home, *at))
            })
            .map(|(_, definition)| definition)
            .collect();
        for definition in &own {
            definition.needs().iter().for_each(|needed| self.take(needed, extract));
            for prefix in definition.pasted_prefixes().filter(|it| it.starts_with('_')) {
                let names = definitions.iter().flat_map(|it| &it.names);
                names.filter(|it| it.starts_with(prefix)).for_each(|it| self.take(it, extract));
            }
        }
        if is_ours(name) {
            let _ = writeln!(extract.text, "#undef {name}");
            if own.iter().all(|it| it.kind == Kind::Function) {
                let _ = writeln!(extract.text, "#define {name} mgm_tree_{name}");
            }
        }
        extract.text.extend(own.iter().map(|it| it.text.as_str()));
        extract.sources.insert(path.clone());
    }

    /// The first three numbers of its makefile.
    pub fn version(&self) -> Option<[u32; 3]> {
        let (_, makefile) = self.read("Makefile".as_ref())?;
        let value = |name: &str| {
            let mut settings = makefile.lines().filter_map(|line| line.split_once('='));
            settings.find(|it| it.0.trim() == name)?.1.trim().parse().ok()
        };
        Some([value("VERSION")?, value("PATCHLEVEL")?, value("SUBLEVEL")?])
    }

    /// The headers whose change could alter a build, used or not.
    pub fn plain_headers(&self) -> impl Iterator<Item = &Path> {
        self.headers.iter().filter(|it| it.is_plain).map(|it| it.path.as_path())
    }
}

fn is_ours(name: &str) -> bool {
    defined_names().contains(name)
}
