//! Brings the configure step of a reused build tree up to date, whatever the diff holds.
//!
//! CMake runs again only for the files that it declares, and never takes back a cached value or a
//! file that it wrote. A tree that has seen another branch could so pass where a fresh one fails.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rocsift_baseline::{Dropped, Replaced, Revision};
use rocsift_build::{Configured, ForcedConfigure, Sources};
use rocsift_change::{ChangeKind, ChangedFile};
use rocsift_depgraph::BuildGraph;
use rocsift_sys::last_change;

use super::copies;
use super::versions::Versions;
use crate::Error;
use crate::analysis::diff::Diff;
use crate::analysis::{Build, project_files, seeds};
use crate::project::Project;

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

    /// Reads the tree again, after files in it have changed.
    pub(super) fn reload(self, project: &Project<'_>) -> Result<Self, Error> {
        Ok(Self { build: self.build.reload(project)?, ..self })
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
    let (build, dropped) = versions.undo(project, build, &files, &unexplained_copies)?;
    let build = retire_old_outputs(project, build, &files, &edits.deleted(), &dropped)?;
    let build = renew_inner_builds(project, build, &changes)?;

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
    project.reconfigure(&build.tree, &replaced.checks)?;
    build.reload(project)
}

fn renew_inner_builds(
    project: &Project<'_>,
    build: Build,
    changes: &[Vec<ChangedFile>],
) -> Result<Build, Error> {
    let changed: Vec<_> = changes.iter().flatten().map(|file| &*file.path).collect();
    let setting = project.building(&build.tree, None);
    rocsift_build::renew_inner_trees(&setting, &build.graph, &changed)?;
    let since = rocsift_build::renew_archives(&setting, &changed)?;
    if since.is_none() {
        return Ok(build);
    }
    project.stage("Running CMake again, to unpack a new archive");
    let forced = ForcedConfigure { since, ..project.forcing(build.tree.dir()) };
    forced.run(|| build.tree.reconfigure(setting.configuration))??;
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

fn retire_old_outputs(
    project: &Project<'_>,
    build: Build,
    files: &[PathBuf],
    gone: &[PathBuf],
    dropped: &Dropped,
) -> Result<Build, Error> {
    let setting = project.building(&build.tree, None);
    // The configure step may now be what writes such a file, and it leaves an equal one alone.
    match rocsift_build::retire_old_outputs(&setting, &build.graph, files, gone, dropped)?.first() {
        Some(text) => build.reconfigure(project, text),
        None => Ok(build),
    }
}
