//! Brings the configure step of a reused build tree up to date, whatever the diff holds.
//!
//! CMake runs again only for the files that it declares, and never takes back a cached value or a
//! file that it wrote. A tree that has seen another branch could so pass where a fresh one fails.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rocsift_baseline::{Drift, Replaced, Revision};
use rocsift_build::{Configured, Sources};
use rocsift_change::{ChangeKind, ChangedFile};
use rocsift_depgraph::BuildGraph;
use rocsift_sys::last_change;

use super::copies;
use crate::analysis::diff::Diff;
use crate::analysis::{Build, project_files, seeds};
use crate::project::Project;
use crate::{Error, snapshot};

/// Each earlier version of the build files costs a configure run. Beyond so many, a fresh tree is
/// the quicker way.
const MOST_VERSIONS: usize = 20;

/// A build tree whose configuration is that of a fresh one.
pub(super) struct Refreshed {
    pub(super) build: Build,
    /// The diff's files, and all others that may have changed since the tree was last used.
    pub(super) edits: Diff,
    /// The tracked files, and those of the edits.
    pub(super) files: Vec<PathBuf>,
    /// Those of them that git could not bring back as they are.
    uncommitted: Vec<PathBuf>,
}

impl Refreshed {
    /// Runs the configure step again, since it may read a file.
    pub(super) fn reconfigure(self, project: &Project<'_>, changed: &Path) -> Result<Self, Error> {
        Ok(Self { build: self.build.reconfigure(project, changed)?, ..self })
    }

    /// Tells a builder what is known of the project's files.
    pub(super) fn with_sources<T>(
        &self,
        project: &Project<'_>,
        unexplained: &[PathBuf],
        build: impl FnOnce(&Sources<'_>) -> T,
    ) -> T {
        build(&Sources {
            files: &self.files,
            uncommitted: &self.uncommitted,
            gone: &self.edits.deleted(),
            unexplained,
            readers: &|graph: &BuildGraph, paths: &[&Path]| {
                graph.trace(seeds(project, paths), &self.files).steps_reading()
            },
            graph_options: &project.graph_options(),
        })
    }
}

/// Loads the project's build, if it has one. `ignore` holds what this very run writes.
pub(super) fn load(
    project: &Project<'_>,
    diff: &Diff,
    ignore: &[PathBuf],
) -> Result<Option<Refreshed>, Error> {
    let Some(tree) = project.build_tree()? else { return Ok(None) };
    let base = diff.base.as_ref().and_then(|base| base.merge_base.as_deref());
    let past =
        Configured::recall(&project.building(&tree, None), project.repository.as_ref(), base);
    let uncommitted = Diff::uncommitted(project, ignore);
    let changes: Vec<_> = past
        .revisions
        .iter()
        .map(|it| changes_since(project, it, &uncommitted, past.since))
        .collect();
    let edits = diff.with(changes.iter().flatten().chain(&uncommitted.files).cloned());
    let Some(mut build) = Build::load(project, &edits)? else { return Ok(None) };
    build = detect_replaced_compilers(project, build)?;
    let files = project_files(project, &edits)?;
    if !past.is_complete {
        let unseen = files.iter().filter(|path| build.predates(path));
        let unseen = unseen.map(|path| ChangedFile::new(path, ChangeKind::Added));
        let unseen = Diff::of(unseen.collect());
        build = build.catch_up(project, &unseen)?;
    }

    let held = |original: &Path, text: &[u8]| {
        let mut repositories = project.repository.iter();
        repositories.any(|git| {
            past.revisions.iter().any(|it| it.text(git, original).as_deref() == Some(text))
        })
    };
    let (build, unexplained_copies) = copies::renew(project, build, &edits, &files, &held)?;
    let versions = Versions::find(project, &build, &past.revisions, &changes, &unexplained_copies);
    let build = versions.undo(project, build, &files, &unexplained_copies)?;
    let build = retire_dead_outputs(project, build, &files)?;

    if let Some(commit) = project.repository.as_ref().and_then(|repository| repository.head()) {
        let dirty: Vec<_> = uncommitted.files.iter().map(|file| &*file.path).collect();
        let copied = dirty.iter().copied().filter(|path| build.files.copies(path));
        let reads: Vec<_> = build.files.own_inputs(project, &build.tree).chain(copied).collect();
        past.accept(commit, &reads, &dirty, changes.iter().any(|files| !files.is_empty()))?;
    }
    let uncommitted = match project.repository {
        Some(_) => uncommitted.files.into_iter().map(|file| file.path).collect(),
        None => files.clone(),
    };
    Ok(Some(Refreshed { build, edits, files, uncommitted }))
}

/// CMake code may depend on a compiler's version, and on what checks made of that compiler.
fn detect_replaced_compilers(project: &Project<'_>, build: Build) -> Result<Build, Error> {
    let programs = build.graph.compilers().flat_map(|(_, compiler)| &compiler.files);
    let changed = BTreeSet::from_iter(programs).into_iter().filter_map(|it| last_change(it)).max();
    let replaced = Replaced::find(&build.tree, changed)?;
    if replaced.files.is_empty() {
        return Ok(build);
    }
    let setting = project.building(&build.tree, None);
    rocsift_build::retire(&setting, &replaced.files, "described a compiler that was replaced")?;
    project.stage("Running CMake again, for the new compiler");
    let checks: Vec<_> = replaced.checks.iter().map(String::as_str).collect();
    build.tree.reconfigure_without(setting.configuration, &checks)?;
    build.reload(project)
}

/// The files that differ from `revision`, and that changed after `time`.
fn changes_since(
    project: &Project<'_>,
    revision: &Revision,
    uncommitted: &Diff,
    time: SystemTime,
) -> Vec<ChangedFile> {
    let Some(repository) = &project.repository else { return Vec::new() };
    let committed =
        repository.change_since(&revision.commit).map(|it| it.files).unwrap_or_default();
    let listed = committed.iter().chain(&uncommitted.files).map(|file| &file.path);
    let paths: BTreeSet<_> = listed.chain(revision.edits.iter().map(|(path, _)| path)).collect();
    let changed =
        paths.into_iter().filter(|path| last_change(path) > Some(time)).filter_map(|path| {
            let kind = match (revision.text(repository, path), rocsift_sys::read(path).ok()) {
                (then, now) if then == now && !path.is_symlink() => return None,
                (None, _) if path.exists() => ChangeKind::Added,
                _ if path.exists() => ChangeKind::Modified,
                _ => ChangeKind::Deleted,
            };
            Some(ChangedFile::new(path, kind))
        });
    changed.collect()
}

/// The earlier states of the work tree that the configure step would treat otherwise than today's.
#[derive(Default)]
struct Versions {
    /// Those that may have filled the cache.
    cached: Vec<Revision>,
    /// Those from before `cmake --fresh`, which can only have left files.
    older: Vec<Revision>,
}

impl Versions {
    fn find(
        project: &Project<'_>,
        build: &Build,
        revisions: &[Revision],
        changes: &[Vec<ChangedFile>],
        copies: &BTreeMap<PathBuf, PathBuf>,
    ) -> Self {
        let (mut versions, mut seen) = (Self::default(), BTreeSet::new());
        let Some((repository, born)) =
            project.repository.as_ref().zip(build.tree.first_configured())
        else {
            return versions;
        };
        let mut all: Vec<_> = revisions.iter().zip(changes).collect();
        // The last is the ledger's, or the one that the tree was first configured from.
        all.rotate_right(changes.len().min(1));
        for (revision, files) in all {
            let read = files.iter().filter(|file| {
                build.is_input(project, file)
                    || copies.values().any(|original| *original == file.path)
            });
            let texts = read.map(|file| (&file.path, revision.text(repository, &file.path)));
            let differing: Vec<_> = texts
                .filter(|(path, text)| !rocsift_baseline::reads_alike(path, text.as_deref()))
                .collect();
            let is_cached = differing.iter().any(|(path, _)| last_change(path) > Some(born));
            if !differing.is_empty() && seen.insert(differing) {
                let list = if is_cached { &mut versions.cached } else { &mut versions.older };
                list.push(revision.clone());
            }
        }
        versions
    }

    /// Takes back what they left in the tree, but none of the project's `files`. `copies`
    /// has the original of each old copy.
    fn undo(
        &self,
        project: &Project<'_>,
        build: Build,
        files: &[PathBuf],
        copies: &BTreeMap<PathBuf, PathBuf>,
    ) -> Result<Build, Error> {
        if self.cached.is_empty() && self.older.is_empty() {
            return Ok(build);
        }
        let count = self.cached.len() + self.older.len();
        if count > MOST_VERSIONS {
            let dir = project.show(build.tree.dir());
            return Err(Error::Usage(format!(
                "{dir} has seen {count} versions of the build files since rocsift last built in it, \
                 and each may have left something there; configure a fresh build tree"
            )));
        }
        project
            .stage("Configuring a fresh copy, to see what earlier build files left in this tree");
        let description = snapshot::describe(project, Some(&build.tree));
        let mut drift = Drift::find(&build.tree, &description, &self.cached)?;
        if !self.older.is_empty() {
            drift.files.extend(Drift::find(&build.tree, &description, &self.older)?.files);
        }
        let dir = build.tree.dir().to_owned();
        if !drift.defaults.is_empty() {
            return Err(Error::Usage(hidden_defaults(&drift.defaults, &project.show(&dir))));
        }
        for doubt in &drift.doubts {
            project
                .warn(&format!("files of earlier build files may be left in this tree: {doubt}"));
        }
        drift.files.retain(|path, _| {
            (path.starts_with(&dir) || path.starts_with(project.top())) && !files.contains(path)
        });
        // A run of CMake that failed may have left a manifest which looks up to date.
        if drift.files.is_empty() && drift.checks.is_empty() && drift.doubts.is_empty() {
            return Ok(build);
        }
        let left: Vec<_> = drift.files.keys().cloned().collect();
        rocsift_build::retire(
            &project.building(&build.tree, None),
            &left,
            "earlier build files wrote",
        )?;
        project.stage("Running CMake again, without what earlier build files left");
        let checks: Vec<_> = drift.checks.iter().map(String::as_str).collect();
        build.tree.reconfigure_without(project.request.configuration.as_deref(), &checks)?;
        // CMake code that asks whether it has made a folder does not fill it again.
        for (path, _) in
            drift.files.iter().filter(|(path, is_written)| **is_written && !path.exists())
        {
            let original = copies.get(path).ok_or_else(|| {
                let (path, dir) = (project.show(path), project.show(&dir));
                Error::Usage(format!("CMake writes {path} only once, and it is out of date; remove {dir} and configure a fresh build tree"))
            })?;
            rocsift_sys::copy_tree(original, path).map_err(Error::io(path))?;
        }
        build.reload(project)
    }
}

fn hidden_defaults(names: &BTreeSet<String>, dir: &str) -> String {
    let names = Vec::from_iter(names.iter().map(String::as_str));
    format!(
        "the default of {} has changed, but the cache in {dir} still holds the old one, and it does \
         not tell whether you asked for that. Take the new default with `cmake -U {} {dir}`, or \
         configure a fresh build tree with the options that you want",
        names.join(", "),
        names.join(" -U ")
    )
}

fn retire_dead_outputs(
    project: &Project<'_>,
    build: Build,
    files: &[PathBuf],
) -> Result<Build, Error> {
    let setting = project.building(&build.tree, None);
    // The configure step may now be what writes such a file, and it leaves an equal one alone.
    match rocsift_build::retire_dead_outputs(&setting, &build.graph, files)?.first() {
        Some(text) => build.reconfigure(project, text),
        None => Ok(build),
    }
}
