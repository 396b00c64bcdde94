//! Takes back what earlier versions of the build files left in a tree.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rocsift_baseline::{Drift, Dropped, Revision};
use rocsift_change::ChangedFile;
use rocsift_sys::last_change;

use crate::analysis::Build;
use crate::project::Project;
use crate::{Error, snapshot};

/// Each earlier version of the build files costs a configure run. Beyond so many, a fresh tree is
/// the quicker way.
const MOST_VERSIONS: usize = 20;

/// The earlier states of the work tree that the configure step would treat otherwise than today's.
#[derive(Default)]
pub(super) struct Versions {
    /// Those that may have filled the cache.
    cached: Vec<Revision>,
    /// Those from before `cmake --fresh`, which can only have left files.
    older: Vec<Revision>,
}

impl Versions {
    pub(super) fn find(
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
                    || build.files.seeks(file)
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
    /// has the original of each old copy. Also returns what their steps did and today's do not.
    pub(super) fn undo(
        &self,
        project: &Project<'_>,
        build: Build,
        files: &[PathBuf],
        copies: &BTreeMap<PathBuf, PathBuf>,
    ) -> Result<(Build, Dropped), Error> {
        if self.cached.is_empty() && self.older.is_empty() {
            return Ok((build, Dropped::default()));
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
            let older = Drift::find(&build.tree, &description, &self.older)?;
            drift.files.extend(older.files);
            drift.dropped.extend(older.dropped);
        }
        let dir = build.tree.dir().to_owned();
        if !drift.defaults.is_empty() {
            return Err(Error::Usage(hidden_defaults(&drift, &project.show(&dir))));
        }
        let dropped = std::mem::take(&mut drift.dropped);
        for doubt in &drift.doubts {
            project
                .warn(&format!("files of earlier build files may be left in this tree: {doubt}"));
        }
        drift.files.retain(|path, _| {
            (path.starts_with(&dir) || path.starts_with(project.top())) && !files.contains(path)
        });
        // A run of CMake that failed may have left a manifest which looks up to date.
        if drift.files.is_empty() && drift.checks.is_empty() && drift.doubts.is_empty() {
            return Ok((refuse_if_unexplained(project, &drift, build)?, dropped));
        }
        let left: Vec<_> = drift.files.keys().cloned().collect();
        let setting = project.building(&build.tree, None);
        rocsift_build::retire(&setting, &left, "earlier build files wrote")?;
        project.stage("Running CMake again, without what earlier build files left");
        project.reconfigure(&build.tree, &Vec::from_iter(drift.checks.iter().cloned()))?;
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
        if drift.unexplained.is_some() {
            drift = Drift::find(&build.tree, &description, &self.cached)?;
        }
        Ok((refuse_if_unexplained(project, &drift, build.reload(project)?)?, dropped))
    }
}

fn refuse_if_unexplained(
    project: &Project<'_>,
    drift: &Drift,
    build: Build,
) -> Result<Build, Error> {
    let Some(what) = &drift.unexplained else { return Ok(build) };
    let dir = project.show(build.tree.dir());
    Err(Error::Usage(format!(
        "in {dir}, {what} is still as earlier build files defined it, because of something in the \
         cache, and a fresh tree has it otherwise; configure a fresh build tree"
    )))
}

fn hidden_defaults(drift: &Drift, dir: &str) -> String {
    let names = Vec::from_iter(drift.defaults.iter().map(String::as_str));
    // In one command, `-U` would also remove what the preset has just set.
    let preset = drift.preset.as_ref().map(|name| format!(" && cmake --preset {name} -B {dir}"));
    let preset = preset.unwrap_or_default();
    format!(
        "the default of {} has changed, but the cache in {dir} still holds the old one, and it does \
         not tell whether you asked for that. Take the new default with `cmake -U {} {dir}{preset}`, or \
         configure a fresh build tree with the options that you want",
        names.join(", "),
        names.join(" -U ")
    )
}
