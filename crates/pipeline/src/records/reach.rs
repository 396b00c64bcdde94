//! What has changed since the commit of a set, and which outputs that can alter.

use std::path::{Path, PathBuf};

use rocsift_depgraph::{BuildGraph, FileId, Seed, SeedKind};
use rocsift_inventory::absolute;
use rocsift_selector::{Explanation, Selection, Widening};
use rustc_hash::FxHashSet;

use crate::Error;
use crate::analysis::diff::Diff;
use crate::analysis::{Analysis, Build};
use crate::lanes::NamedLane;
use crate::project::Project;
use crate::suites::Suites;

#[derive(Default)]
pub(super) struct Reach {
    /// The files that differ from the commit.
    pub(super) changed: Vec<PathBuf>,
    /// Whether those are all. Otherwise any file may have changed.
    pub(super) is_known: bool,
    pub(super) outputs: Outputs,
    /// What `--changed` names, and the outputs that this reaches. They count as changed, whatever
    /// they hold.
    pub(super) assumed_files: FxHashSet<PathBuf>,
    pub(super) assumed_outputs: Outputs,
}

/// The outputs that a change can alter.
#[derive(Default)]
pub(super) struct Outputs {
    all: bool,
    anywhere: FxHashSet<FileId>,
    /// Without those of which only the code for other GPUs can change.
    in_lane: FxHashSet<FileId>,
    /// Whether the change itself alters some step.
    has_other_steps: bool,
    /// The paths of those that it can alter anywhere.
    paths: FxHashSet<PathBuf>,
    /// The files that the configure step now writes otherwise, and those that are no longer built.
    outdated: FxHashSet<PathBuf>,
}

impl Reach {
    pub(super) fn find(
        project: &Project<'_>,
        build: Option<&Build>,
        suites: &Suites,
        lane: &NamedLane,
        since: Option<&str>,
        ignore: &[PathBuf],
    ) -> Result<Self, Error> {
        let mut reach = Self::default();
        reach.outputs.all = true;
        let Some(since) = since else { return Ok(reach) };
        if let Some(diff) = Diff::since(project, since, ignore) {
            reach.changed = diff.files.iter().map(|file| file.path.clone()).collect();
            reach.is_known = diff.widenings.is_empty();
            reach.outputs = Outputs::find(project, build, suites, lane, &diff)?;
        }
        if !project.request.changed.is_empty() {
            let diff = Diff::find(project, ignore)?;
            reach.assumed_files = diff.files.iter().map(|file| file.path.clone()).collect();
            reach.assumed_outputs = Outputs::find(project, build, suites, lane, &diff)?;
        }
        Ok(reach)
    }
}

impl Outputs {
    fn find(
        project: &Project<'_>,
        build: Option<&Build>,
        suites: &Suites,
        lane: &NamedLane,
        diff: &Diff,
    ) -> Result<Self, Error> {
        let is_idle = diff.files.is_empty() && diff.widenings.is_empty();
        let Some(Build { graph, files, .. }) = build.filter(|_| !is_idle) else {
            return Ok(Self::default());
        };
        let analysis = Analysis::new(project, build, diff)?;
        let (catalog, change) = (suites.catalog(analysis.graph), analysis.change(project));
        let selection = Selection::new(&catalog, &change, &project.config.rules);
        let is_unknown = |why: &Widening| {
            matches!(why, Widening::UnknownChange { .. } | Widening::NoBaseline { .. })
        };
        let mut outputs =
            Self { all: selection.widenings().iter().any(is_unknown), ..Self::default() };
        // Attributes decide which bytes git checks out, of any file.
        outputs.all |= diff.files.iter().any(|file| file.path.ends_with(".gitattributes"));
        // Compilers and linkers read only what the graph knows of. Other programs may read anything.
        let mut is_any_unexplained = false;
        for (file, explanation) in change.files.iter().zip(selection.explanations()) {
            if let Explanation::Unexplained { note } = explanation {
                outputs.all |= note.is_some() || files.may_read(&file.path);
                is_any_unexplained = true;
            }
        }
        let outdated = change.files.iter().skip(diff.files.len());
        outputs.outdated.extend(outdated.map(|file| file.path.clone()));
        let generated = is_any_unexplained.then(|| graph.trace(generators(graph), &[]));
        for trace in analysis.trace.iter().chain(&generated) {
            outputs.anywhere.extend(trace.impact(&|_| true).outputs());
            outputs.in_lane.extend(trace.impact(&|target| lane.lane.counts_pass(target)).outputs());
        }
        outputs.has_other_steps = analysis.alters_steps;
        outputs.paths.extend(outputs.anywhere.iter().map(|&output| graph.path(output).into()));
        Ok(outputs)
    }

    /// A test that runs on no GPU may still look at the code for any.
    pub(super) fn holds(&self, output: FileId, uses_gpu: bool) -> bool {
        self.all || if uses_gpu { &self.in_lane } else { &self.anywhere }.contains(&output)
    }

    /// Notes that the build's commands are not as they were. If the change does not explain that,
    /// something outside the repository has altered them.
    pub(super) fn note_other_commands(&mut self) {
        self.all |= !self.has_other_steps;
    }

    /// Whether a file of the build tree is among them.
    pub(super) fn may_alter(&self, path: &Path) -> bool {
        self.all || self.paths.contains(path)
    }

    /// Whether what lies in the build tree at `path` may be left from before the change.
    pub(super) fn may_be_outdated(&self, path: &Path) -> bool {
        self.all || self.outdated.contains(path)
    }

    /// Whether a test's use of a GPU makes a difference.
    pub(super) fn depends_on_lane(&self) -> bool {
        !self.all && self.in_lane.len() != self.anywhere.len()
    }
}

/// A change to each step that neither compiles nor links.
fn generators(graph: &BuildGraph) -> Vec<Seed> {
    let steps = graph.steps().filter(|step| graph.is_generator(step.id()));
    let outputs = steps.flat_map(|step| step.outputs()).map(|&node| graph.manifest().path(node));
    outputs.map(|path| Seed::new(absolute(graph.build_dir(), path), SeedKind::Step)).collect()
}
