//! Changes to the build's own definition, explained by comparing it with the base's.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rocsift_baseline::{BuildTree, Difference, Lookups, Snapshot, configure_inputs, reads_alike};
use rocsift_change::{ChangeKind, ChangedFile};
use rocsift_depgraph::{BuildGraph, Links, is_c_family, is_translation_unit};
use rocsift_ninja::Manifest;
use rocsift_references::Bound;
use rocsift_selector::Change;
use rocsift_sys::last_change;
use rustc_hash::FxHashSet;

use super::diff::Diff;
use crate::Error;
use crate::project::Project;

/// The files that the configure step reads.
pub(crate) struct BuildFiles {
    inputs: FxHashSet<PathBuf>,
    /// What the project's own CMake code looks at without making it an input.
    lookups: Lookups,
}

/// The files that the configure step declares, and the project's own CMake code among them.
pub(super) struct Inputs {
    all: FxHashSet<PathBuf>,
    scripts: Vec<PathBuf>,
}

impl Inputs {
    pub(super) fn of(project: &Project<'_>, tree: &BuildTree, manifest: &Manifest) -> Self {
        let mut links = Links::default();
        let inputs = configure_inputs(manifest).into_iter().chain(tree.preset_files());
        let inputs: FxHashSet<_> = inputs.flat_map(|path| links.names(&path)).collect();
        let own = inputs.iter().filter(|path| is_own(project, tree, path) && is_script(path));
        let mut scripts: Vec<_> = own.cloned().collect();
        scripts.sort();
        Self { all: inputs, scripts }
    }
}

impl BuildFiles {
    pub(super) fn new(inputs: Inputs, bounds: &[Bound]) -> Self {
        Self { lookups: Lookups::of(&inputs.scripts, bounds), inputs: inputs.all }
    }

    /// The declared inputs that lie in the repository.
    pub(crate) fn own_inputs<'s>(
        &'s self,
        project: &'s Project<'_>,
        tree: &'s BuildTree,
    ) -> impl Iterator<Item = &'s Path> {
        let inputs = self.inputs.iter().map(PathBuf::as_path);
        inputs.filter(|path| {
            is_own(project, tree, path)
                && !path.iter().any(|part| part == "CMakeFiles" || part == ".git")
        })
    }

    /// Whether comparing the two builds says all that the configure step makes of this change.
    pub(crate) fn is_input(&self, project: &Project<'_>, file: &ChangedFile) -> bool {
        // A script that today's configure step does not read may be one that the base's did.
        let was_maybe_read =
            file.kind == ChangeKind::Deleted || file.path.ends_with("CMakeLists.txt");
        self.inputs.contains(&file.path)
            || self.lookups.reads(&file.path)
            || was_maybe_read && is_script(&file.path) && file.path.starts_with(&project.root)
    }

    /// Whether the cache may hold an answer that depends on this file's coming or going.
    pub(crate) fn seeks(&self, file: &ChangedFile) -> bool {
        matches!(file.kind, ChangeKind::Added | ChangeKind::Deleted)
            && self.lookups.seeks(&file.path)
    }

    /// Whether the configure step is known to copy this file into the build tree.
    pub(crate) fn copies(&self, path: &Path) -> bool {
        self.lookups.copies(path)
    }

    /// The changed files that the configure step may read. Where its code is vague, those C or C++
    /// files count that no step takes, since nothing else would make them matter.
    pub(crate) fn maybe_read<'d>(
        &self,
        project: &Project<'_>,
        graph: &BuildGraph,
        diff: &'d Diff,
    ) -> impl Iterator<Item = &'d Path> {
        let paths = diff.files.iter().map(|file| file.path.as_path());
        paths.filter(|path| {
            if project.config.rules.is_harmless(&Change::relative(&project.root, path)) {
                return self.lookups.may_name(path);
            }
            let is_taken = graph.compiles(path) || graph.manifest().node(path).is_some();
            self.lookups.may_read(path, is_c_family(path) && !is_taken)
        })
    }

    /// Whether too little is known of what the configure step reads to rule this file out.
    pub(crate) fn may_read(&self, path: &Path) -> bool {
        self.lookups.may_read(path, true)
    }

    /// The first changed file that can alter the build's definition.
    pub(crate) fn trigger<'d>(
        &self,
        project: &Project<'_>,
        graph: &BuildGraph,
        diff: &'d Diff,
    ) -> Option<&'d Path> {
        let alters_list = |file: &&ChangedFile| {
            let (path, is_unit) = (&file.path, is_translation_unit(&file.path));
            match file.kind {
                ChangeKind::Added => is_unit && graph.compiles(path),
                ChangeKind::Deleted => {
                    is_unit && path.starts_with(&project.root) || self.lookups.lists(path, is_unit)
                }
                _ => false,
            }
        };
        // Configuring the base takes as long as configuring the project, and a comment needs none.
        let is_comment = |file: &&ChangedFile| {
            file.kind == ChangeKind::Modified
                && self.lookups.only_runs(&file.path)
                && reads_alike(&file.path, diff.old_contents(file).as_deref())
        };
        let input =
            diff.files.iter().find(|file| self.is_input(project, file) && !is_comment(file));
        let file = input.or_else(|| diff.files.iter().find(alters_list));
        let listed = || diff.came_or_went().into_iter().find(|it| self.lookups.lists(it, false));
        let file = file.map(|file| file.path.as_path()).or_else(listed);
        file.or_else(|| self.maybe_read(project, graph, diff).next())
    }

    /// A file whose change the configure step has yet to see, though Ninja would not run it: one
    /// that a plain glob gains or loses, that a script reads by itself, or that kept an old time.
    /// A new script may be found by `find_package`, or be an optional include.
    pub(crate) fn unnoticed<'d>(&self, manifest: &Manifest, diff: &'d Diff) -> Option<&'d Path> {
        let is_looked_up = |file: &&ChangedFile| {
            let (is_unit, is_listed) =
                (is_translation_unit(&file.path), manifest.node(&file.path).is_some());
            let differs = match file.kind {
                ChangeKind::Added => !is_listed,
                ChangeKind::Deleted => is_listed || !is_unit,
                _ => false,
            };
            self.inputs.contains(&file.path)
                || self.lookups.reads(&file.path)
                || file.kind == ChangeKind::Added && is_script(&file.path)
                || differs && self.lookups.lists_unwatched(&file.path, is_unit)
        };
        let files = diff.files.iter().filter(is_looked_up).map(|file| file.path.as_path());
        let is_listed_folder = |path: &&Path| {
            !path.is_file()
                && !is_translation_unit(path)
                && self.lookups.lists_unwatched(path, false)
        };
        let folders = diff.came_or_went().into_iter().filter(is_listed_folder);
        files.chain(folders).find(|path| is_newer_than(path, manifest))
    }
}

fn is_own(project: &Project<'_>, tree: &BuildTree, path: &Path) -> bool {
    let is_generated = path.starts_with(tree.dir()) && !project.root.starts_with(tree.dir());
    path.starts_with(project.top()) && !is_generated
}

fn is_script(path: &Path) -> bool {
    rocsift_syntax::kinds::is_listfile(path) || path.ends_with("meson.build")
}

/// Whether a file came, went or changed after the configure step last ran.
pub(crate) fn is_newer_than(path: &Path, manifest: &Manifest) -> bool {
    last_change(path) > written(manifest)
}

/// When the configure step last ran.
pub(super) fn written(manifest: &Manifest) -> Option<SystemTime> {
    manifest.files().iter().filter_map(|file| last_change(&manifest.build_dir().join(file))).max()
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
