//! Which files are at risk when a generator runs: those that neither git nor the build brings back.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rocsift_depgraph::BuildGraph;
use rocsift_inventory::absolute;
use rocsift_ninja::{BuildLog, DepsLog, Edge};
use rustc_hash::FxHashSet;

use super::named;
use crate::ledger::files_in;
use crate::ledger::runs::{Run, Runs, Spans};
use crate::{Setting, Sources};

/// The files at risk in one call of Ninja.
#[derive(Default)]
pub(crate) struct AtRisk<'g> {
    /// Those among a generator's outputs or in a folder that it names, each with that step.
    near: BTreeMap<PathBuf, &'g Path>,
    /// Those that no step wrote, anywhere in the build tree or the work tree.
    far: Vec<PathBuf>,
}

impl<'g> AtRisk<'g> {
    /// `due` are the steps that we make dirty. Those that wait for them may then run too.
    pub(crate) fn find(
        setting: &Setting<'_>,
        graph: &BuildGraph,
        sources: &Sources<'_>,
        runs: &Runs<'g>,
        due: &Runs<'_>,
        in_use: &[bool],
    ) -> Self {
        if due.is_empty() {
            return Self::default();
        }
        let manifest = graph.manifest();
        let deps = DepsLog::load(&manifest.log_path(".ninja_deps")).unwrap_or_default();
        let forced =
            due.iter().filter(|&(&edge, run)| !is_dirty(graph, &deps, manifest.edge(edge), run));
        let may_run = graph.edges_after(forced.map(|(&edge, _)| manifest.edge(edge)));
        let generators = runs.iter().filter(|&(&edge, _)| {
            may_run[edge.index()] && in_use[edge.index()] && graph.is_generator(edge)
        });
        let generators: Vec<_> = generators.collect();
        if generators.is_empty() {
            return Self::default();
        }
        let (committed, mut near) = (committed(sources), BTreeMap::new());
        let theirs = Spans::of(generators.iter().map(|(_, run)| run.certain_span()));
        for (&edge, run) in generators {
            let files = near_files(setting, graph, manifest.edge(edge), run).into_iter();
            let files = files.filter(|file| !committed.contains(file) && !theirs.wrote(file));
            near.extend(files.map(|file| (file, run.name)));
        }
        let all = Spans::of(runs.values().map(Run::certain_span));
        let is_made = |file: &Path| graph.writer(file).is_some() || all.wrote(file);
        Self { near, far: far_files(graph.build_dir(), sources, is_made) }
    }

    pub(crate) fn files(&self) -> BTreeSet<PathBuf> {
        self.near.keys().chain(&self.far).cloned().collect()
    }

    /// Whether a file lies near a step that has yet to run.
    pub(crate) fn is_pending(&self, file: &Path, log: &BuildLog) -> bool {
        self.near.get(file).is_some_and(|step| log.get(step).is_none())
    }
}

/// The files of the build tree and the uncommitted ones, but for those that the build made.
pub(crate) fn far_files(
    build_dir: &Path,
    sources: &Sources<'_>,
    is_made: impl Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let committed = committed(sources);
    let all = files_in(build_dir).chain(sources.uncommitted.iter().cloned());
    all.filter(|file| !(committed.contains(file) || is_tools_own(build_dir, file)))
        .filter(|file| (file.is_file() || file.is_symlink()) && !is_made(file))
        .collect()
}

/// Whether a file is one in which Ninja, ctest or git keep their accounts of the build tree.
pub(super) fn is_tools_own(build_dir: &Path, file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.as_bytes().starts_with(b".ninja_"))
        || file.parent() == Some(build_dir) && file.extension().is_some_and(|it| it == "ninja")
        || [".git", "Testing"].iter().any(|name| file.starts_with(build_dir.join(name)))
}

fn committed<'s>(sources: &Sources<'s>) -> FxHashSet<&'s PathBuf> {
    &FxHashSet::from_iter(sources.files) - &FxHashSet::from_iter(sources.uncommitted)
}

/// Whether a bare Ninja would surely run the step too, since one of its inputs is newer.
fn is_dirty(graph: &BuildGraph, deps: &DepsLog, edge: Edge<'_>, run: &Run<'_>) -> bool {
    let written = run.outputs.iter().map(|(_, it)| it.time).fold(run.span.end, SystemTime::max);
    let declared = edge.explicit_inputs().iter().chain(edge.implicit_inputs());
    let recorded = deps.get(run.name).into_iter().flat_map(|it| it.ids()).map(|&id| deps.path(id));
    let mut inputs = declared.map(|&node| graph.manifest().path(node)).chain(recorded);
    inputs.any(|input| rocsift_sys::modified(&graph.build_dir().join(input)) > Some(written))
}

/// The files in the step's own places, but for the outputs of other steps.
fn near_files(
    setting: &Setting<'_>,
    graph: &BuildGraph,
    edge: Edge<'_>,
    run: &Run<'_>,
) -> Vec<PathBuf> {
    let (manifest, build_dir) = (graph.manifest(), graph.build_dir());
    let is_ours = |path: &Path| path.starts_with(build_dir) || path.starts_with(setting.root);
    let outputs = edge.outputs().iter().map(|&node| absolute(build_dir, manifest.path(node)));
    let outputs: Vec<_> = outputs.collect();

    let command = edge.command().unwrap_or_default();
    let mut folders = named::folders(command.as_bytes(), build_dir, is_ours);
    folders.extend(outputs.iter().filter_map(|output| output.parent()).map(Into::into));
    // Toolchains and system folders are named as well, and the step does not write in those.
    let last_run = Spans::of([run.span].into_iter());
    let is_written_in = |folder: &Path| {
        let mut entries = folder.read_dir().into_iter().flatten().flatten();
        folder.components().count() > 2 && entries.any(|entry| last_run.wrote(&entry.path()))
    };
    let folders = folders.into_iter().filter(|folder| is_ours(folder) || is_written_in(folder));
    let places = outputs.into_iter().chain(folders);
    let places = places.filter(|it| !build_dir.starts_with(it) && !setting.root.starts_with(it));
    let is_at_risk = |file: &PathBuf| {
        // An older file has been through this step before, but the step's script may have changed.
        (is_ours(file) || rocsift_sys::last_change(file) > Some(run.span.end))
            && (file.is_file() || file.is_symlink())
            && graph.writer(file).is_none_or(|writer| writer == edge.id())
    };
    places.flat_map(|place| files_in(&place)).filter(is_at_risk).collect()
}
