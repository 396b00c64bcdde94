//! Changes to the build's own definition, explained by comparing it with the base's.

use std::path::{Path, PathBuf};

use rocsift_baseline::{BuildTree, Difference, Snapshot, configure_inputs};
use rocsift_change::{ChangeKind, ChangedFile};
use rocsift_depgraph::{BuildGraph, Links, is_translation_unit, last_change};
use rocsift_ninja::Manifest;
use rustc_hash::FxHashSet;

use super::diff::Diff;
use super::hidden::Scripts;
use crate::Error;
use crate::project::Project;

/// The files that the configure step reads.
pub(crate) struct BuildFiles {
    inputs: FxHashSet<PathBuf>,
    /// Those of them that are the project's own CMake or Meson code.
    scripts: Vec<PathBuf>,
    /// What those read without making it an input.
    reading: Scripts,
}

impl BuildFiles {
    pub(crate) fn new(project: &Project<'_>, tree: &BuildTree, manifest: &Manifest) -> Self {
        let mut links = Links::default();
        let inputs = configure_inputs(manifest).into_iter().chain(tree.preset_files());
        let inputs: FxHashSet<_> = inputs.flat_map(|path| links.names(&path)).collect();
        let is_own = |path: &&PathBuf| path.starts_with(project.top()) && is_script(path);
        let mut scripts: Vec<_> = inputs.iter().filter(is_own).cloned().collect();
        scripts.sort();
        Self { inputs, reading: Scripts::reading(&scripts), scripts }
    }

    /// Whether comparing the two builds says all that the configure step makes of this change.
    pub(crate) fn is_input(&self, project: &Project<'_>, file: &ChangedFile) -> bool {
        // A script that today's configure step does not read may be one that the base's did.
        let was_maybe_read =
            file.kind == ChangeKind::Deleted || file.path.ends_with("CMakeLists.txt");
        self.inputs.contains(&file.path)
            || self.reading.naming(&file.path).is_some()
            || was_maybe_read && is_script(&file.path) && file.path.starts_with(&project.root)
    }

    /// The first changed file that can alter the build's definition.
    pub(crate) fn trigger<'d>(
        &self,
        project: &Project<'_>,
        graph: &BuildGraph,
        diff: &'d Diff,
    ) -> Option<&'d Path> {
        let is_unit = |file: &&ChangedFile| match file.kind {
            ChangeKind::Added => graph.compiles(&file.path),
            ChangeKind::Deleted => {
                file.path.starts_with(&project.root) || self.is_near_script(&file.path)
            }
            _ => false,
        };
        let input = diff.files.iter().find(|file| self.is_input(project, file));
        let unit =
            || diff.files.iter().filter(|file| is_translation_unit(&file.path)).find(is_unit);
        // Without a glob, a source can come or go only through an edit to a script.
        input.or_else(|| unit().filter(|_| self.looks_at_disk())).map(|file| file.path.as_path())
    }

    /// A file whose change the configure step has yet to see, though Ninja would not run it: a
    /// source that a plain glob gains or loses, or a file that a script reads by itself.
    pub(crate) fn unnoticed<'d>(&self, manifest: &Manifest, diff: &'d Diff) -> Option<&'d Path> {
        let alters_glob = |file: &ChangedFile| {
            let is_listed = manifest.node(&file.path).is_some();
            let differs =
                file.kind == if is_listed { ChangeKind::Deleted } else { ChangeKind::Added };
            differs && is_translation_unit(&file.path) && self.is_near_script(&file.path)
        };
        let mut newer = diff.files.iter().filter(|file| is_newer_than(&file.path, manifest));
        let read = newer.clone().find(|file| self.reading.naming(&file.path).is_some());
        let globbed = || newer.find(|file| alters_glob(file)).filter(|_| self.looks_at_disk());
        read.or_else(globbed).map(|file| file.path.as_path())
    }

    fn is_near_script(&self, path: &Path) -> bool {
        self.scripts
            .iter()
            .filter_map(|script| script.parent())
            .any(|folder| path.starts_with(folder))
    }

    /// Whether a script may list or test for files. Nothing is known of a build without scripts.
    fn looks_at_disk(&self) -> bool {
        let looks = |script: &PathBuf| {
            let text = crate::disk::text(script).to_lowercase();
            let words = [
                "glob",
                "aux_source_directory",
                "exists",
                "execute_process",
                "run_command",
                "find_",
            ];
            words.iter().any(|word| text.contains(word))
        };
        self.scripts.is_empty() || self.scripts.iter().any(looks)
    }
}

fn is_script(path: &Path) -> bool {
    path.ends_with("CMakeLists.txt")
        || path.ends_with("meson.build")
        || path.extension().is_some_and(|e| e == "cmake")
}

/// Whether a file came, went or changed after the configure step last ran.
pub(crate) fn is_newer_than(path: &Path, manifest: &Manifest) -> bool {
    let written =
        manifest.files().iter().filter_map(|file| last_change(&manifest.build_dir().join(file)));
    last_change(path) > written.max()
}

/// The difference between the base's build and today's, or why it cannot be had. A snapshot that
/// the user named and that cannot be read is an error.
pub(crate) fn compare(
    project: &Project<'_>,
    tree: &BuildTree,
    manifest: &Manifest,
    diff: &Diff,
) -> Result<Result<Difference, String>, Error> {
    let Some(commit) = diff.base.as_ref().and_then(|base| base.merge_base.as_deref()) else {
        return Ok(Err("no base commit is known; pass --base REF".into()));
    };
    let stored = project.request.base_snapshot.as_deref().map(Snapshot::read).transpose()?;
    let description = crate::snapshot::describe(project, Some(tree));
    let difference = Snapshot::capture(tree, manifest, &description).and_then(|today| {
        match stored.as_ref().map(|stored| (stored, stored.mismatch(commit, &today))) {
            Some((stored, None)) => return Ok(stored.compare(&today)),
            Some((_, Some(why))) => project.warn(&format!("--base-snapshot is not used: {why}")),
            None => {}
        }
        project.stage("Configuring the base, to compare its build with this one");
        Ok(Snapshot::of_commit(tree, &description, commit)?.compare(&today))
    });
    Ok(difference.map_err(|error| error.to_string()))
}
