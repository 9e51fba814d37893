//! Going through a series on a copy of the tree, and building each driver that a patch changes.
//! No revision is built twice in a row: the build after one patch is the baseline of the next.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::super::build::{BuildOptions, CompileFlags};
use super::super::copy::{TreeCopy, has_ending, kernel_root};
use super::super::declarations::declarations;
use super::super::error::BuildError;
use super::super::source::{DriverSource, ENTRY_POINTS, SourceFile};
use super::super::tree::{LINUX_DRIVERS, LinuxDriver};
use super::changes::{Step, Version};
use super::commits::Commits;
use super::diffs::Diffs;
use super::mail::Mail;
use super::order::patches_among;
use super::patch::{Patch, SeriesError};

/// Where the patches come from.
pub enum Source<'a> {
    Mails(Vec<Mail>),
    /// As in `A..B`.
    Range(&'a str),
}

pub struct Series {
    /// The folder from which the patches' paths are shown.
    pub root: PathBuf,
    /// Each with the drivers that it changes.
    pub patches: Vec<(Patch, Vec<Step>)>,
    /// In words, the diffs of a mailbox that are no part of the series, and the gaps in it.
    pub left_out: Vec<String>,
}

enum Changes {
    Diffs(Diffs),
    Commits(Commits),
}

/// One driver on its way through the series.
struct Followed {
    /// There is none if the user named the driver, and not its tree.
    in_linux: Option<&'static LinuxDriver>,
    main: PathBuf,
    /// The driver as the copy has it now, if that has been built.
    current: Option<Arc<Version>>,
}

/// What each build needs.
struct Builder<'a> {
    copy: TreeCopy,
    root: PathBuf,
    /// The root, or the top of the kernel tree if that lies above it.
    tree: PathBuf,
    options: &'a BuildOptions,
    /// Every file that some patch touches.
    touched: Vec<PathBuf>,
}

impl Series {
    /// `path` is a driver, its folder or a kernel tree's root.
    pub fn build(
        path: &Path,
        source: Source<'_>,
        options: &BuildOptions,
    ) -> Result<Self, SeriesError> {
        let (folder, mut drivers) = drivers_at(path)?;
        let (changes, patches, left_out) = match source {
            Source::Mails(mails) => {
                let (mails, left_out) = patches_among(mails)?;
                let (diffs, patches) = Diffs::new(mails, &folder)?;
                (Changes::Diffs(diffs), patches, left_out)
            }
            Source::Range(range) => {
                let (commits, patches) = Commits::new(range, &folder)?;
                (Changes::Commits(commits), patches, Vec::new())
            }
        };
        let (Changes::Diffs(Diffs { root, .. }) | Changes::Commits(Commits { root, .. })) =
            &changes;
        let tree =
            kernel_root(&folder).filter(|it| root.starts_with(it)).unwrap_or(root).to_owned();
        let touched = patches.iter().flat_map(|patch| &patch.touched).cloned().collect();
        let copy = TreeCopy::new(None)?;
        let mut builder = Builder { copy, root: root.clone(), tree, options, touched };

        let mut built = Vec::new();
        for patch in patches {
            let steps = builder.advance(&changes, &patch, &mut drivers)?;
            built.push((patch, steps));
        }
        Ok(Self { root: builder.root, patches: built, left_out })
    }
}

/// The folder that the path is or lies in, and the drivers that it means.
fn drivers_at(path: &Path) -> Result<(PathBuf, Vec<Followed>), SeriesError> {
    let real = |folder: &Path| {
        fs::canonicalize(Path::new(".").join(folder))
            .map_err(|it| BuildError::File(path.into(), it))
    };
    let in_tree: Vec<_> = LINUX_DRIVERS.iter().filter(|driver| driver.is_in(path)).collect();
    if !in_tree.is_empty() {
        let root = real(path)?;
        let followed = |it: &'static LinuxDriver| Followed {
            in_linux: Some(it),
            main: root.join(it.main),
            current: None,
        };
        let drivers = in_tree.into_iter().map(followed).collect();
        return Ok((root, drivers));
    }
    let hint = "give a kernel tree, or the source of a driver";
    let no_source = || SeriesError::Unusable(format!("{} cannot be patched", path.display()), hint);
    if path == Path::new("-") {
        return Err(no_source());
    }
    let (DriverSource::Kernel(_, main) | DriverSource::Portable(main)) = DriverSource::open(path)?
    else {
        return Err(no_source());
    };
    let folder = real(&main.path.with_file_name(""))?;
    let main = folder.join(main.path.file_name().unwrap_or_default());
    Ok((folder, vec![Followed { in_linux: None, main, current: None }]))
}

impl Builder<'_> {
    /// Applies one patch, and gives the drivers that it changes.
    fn advance(
        &mut self,
        changes: &Changes,
        patch: &Patch,
        drivers: &mut [Followed],
    ) -> Result<Vec<Step>, SeriesError> {
        if let Changes::Commits(commits) = changes {
            // Around a merge, the commit before is not always the parent.
            let changed = self.copy.switch_to(commits.parent_of(patch)?)?;
            for driver in drivers.iter_mut().filter(|it| self.may_alter(&changed, it)) {
                driver.current = None;
            }
        }
        let mut altered = Vec::new();
        for driver in drivers {
            if self.may_alter(&patch.touched, driver) {
                let before = driver.current.clone();
                altered.push((
                    before.map_or_else(|| self.build(driver, "before", patch), Ok)?,
                    driver,
                ));
            }
        }
        match changes {
            Changes::Diffs(diffs) => diffs.apply(patch, &mut self.copy)?,
            Changes::Commits(commits) => commits.apply(patch, &mut self.copy)?,
        }
        let mut steps = Vec::new();
        for (before, driver) in altered {
            let after = self.build(driver, "after", patch)?;
            if after.texts == before.texts {
                driver.current = Some(before);
            } else {
                driver.current = Some(Arc::clone(&after));
                steps.push(Step { driver: driver.in_linux.map(|it| it.name), before, after });
            }
        }
        Ok(steps)
    }

    /// Whether a change to these files could alter the driver. Only a build can tell for sure.
    fn may_alter(&self, paths: &[PathBuf], driver: &Followed) -> bool {
        let CompileFlags { include_folders, includes, sources, .. } = &self.options.flags;
        let named =
            include_folders.iter().chain(includes).chain(sources).flat_map(fs::canonicalize);
        let own: Vec<_> = named.chain([driver.main.with_file_name("")]).collect();
        let may_be_read = |path: &Path| match (&driver.current, driver.in_linux) {
            (Some(version), _) => version.texts.keys().any(|read| read.starts_with(path)),
            (None, None) => true,
            (None, Some(linux)) => {
                let Some(path) =
                    kernel_root(&driver.main).and_then(|it| path.strip_prefix(it).ok())
                else {
                    return false;
                };
                let owner = LINUX_DRIVERS
                    .iter()
                    .find(|it| it.folders.iter().any(|it| path.starts_with(it)));
                owner.map_or(path.starts_with("include"), |owner| owner.name == linux.name)
            }
        };
        paths.iter().any(|path| own.iter().any(|it| path.starts_with(it)) || may_be_read(path))
    }

    /// `when` says whether the copy is as before or after the patch.
    fn build(
        &mut self,
        driver: &mut Followed,
        when: &str,
        patch: &Patch,
    ) -> Result<Arc<Version>, SeriesError> {
        let when = format!("{when} {}", patch.name());
        driver.main = self.find_main(&driver.main)?.ok_or_else(|| {
            let main = driver.main.strip_prefix(&self.root).unwrap_or(&driver.main).display();
            SeriesError::Unusable(
                format!("{when}, there is no {main}"),
                "a patch is judged against the driver before it, so both must exist",
            )
        })?;
        let in_copy = self.copy.place(&self.root).join("").display().to_string();
        let rename = |text: &str| text.replace(&in_copy, "");
        let mut built =
            self.copy.build(&driver.main, &self.tree, self.options).map_err(|error| {
                SeriesError::Build(
                    when,
                    match error {
                        BuildError::Compile { path, messages } => BuildError::Compile {
                            path: rename(&path.to_string_lossy()).into(),
                            messages: rename(&messages),
                        },
                        BuildError::NoCompiler(..) => error,
                        _ => BuildError::Unusable(rename(&error.to_string())),
                    },
                )
            })?;
        built.yours = built.yours.iter().map(|it| rename(it)).collect();
        let texts = built.inputs().iter().map(|it| Ok((self.copy.original(it), fs::read(it)?)));
        let texts = texts.collect::<io::Result<BTreeMap<_, _>>>()?;
        Ok(Arc::new(Version { built: Arc::new(built), main: driver.main.clone(), texts }))
    }

    /// The main file, or the one that defines the same driver if some patch has renamed it.
    fn find_main(&mut self, main: &Path) -> io::Result<Option<PathBuf>> {
        if self.copy.fetch(main)? {
            return Ok(Some(main.to_owned()));
        }
        let is_of_other = |path: &Path| {
            LINUX_DRIVERS
                .iter()
                .any(|it| path.ends_with(it.main) && !main.starts_with(path.with_file_name("")))
        };
        for path in self.touched.iter().filter(|it| has_ending(it, "c") && !is_of_other(it)) {
            if self.copy.fetch(path)?
                && let Ok(file) = SourceFile::read(&self.copy.place(path))
                && (declarations(&file.code).iter().filter(|it| it.is_exported()))
                    .any(|it| it.names.iter().any(|name| ENTRY_POINTS.contains(&name.as_str())))
            {
                return Ok(Some(path.clone()));
            }
        }
        Ok(None)
    }
}
