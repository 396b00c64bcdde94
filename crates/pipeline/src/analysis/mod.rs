//! Gathers what the selector needs to know of the build and of the change.

mod base;
mod build_files;
mod changes;
mod checked_in;
pub(crate) mod diff;
mod hidden;
mod links;

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};

use rocsift_baseline::BuildTree;
use rocsift_change::{ChangeKind, ChangedFile};
use rocsift_depgraph::{BuildGraph, Seed, Trace};
use rocsift_ninja::Manifest;
use rocsift_selector::{Change, Widening};

use self::build_files::{BuildFiles, Inputs, is_newer_than};
use self::changes::Changes;
pub(crate) use self::changes::OutdatedCopy;
use self::diff::Diff;
use crate::Error;
use crate::config::FILE_NAME;
use crate::project::Project;

/// A build tree and its graph.
pub(crate) struct Build {
    pub(crate) tree: BuildTree,
    pub(crate) graph: BuildGraph,
    pub(crate) files: BuildFiles,
}

impl Build {
    /// The project's build, after any generators that were asked for. `None` if it has none.
    pub(crate) fn load(project: &Project<'_>, diff: &Diff) -> Result<Option<Self>, Error> {
        let Some(tree) = project.build_tree()? else { return Ok(None) };
        let manifest = project.manifest(&tree)?;
        // The configure step may last have run on another branch.
        let diff = &diff.with(Diff::checked_out_since(project, build_files::written(&manifest)));
        let mut build = Self::read(project, tree, manifest)?;
        let (files, manifest) = (&build.files, build.graph.manifest());
        let is_unseen = |path: &&Path| is_newer_than(path, manifest);
        let maybe_read = || files.maybe_read(project, &build.graph, diff).find(is_unseen);
        if let Some(path) = files.unnoticed(manifest, diff).or_else(maybe_read) {
            build = build.reconfigure(project, path)?;
        }
        if project.request.generate && !build.graph.cheap_generators().is_empty() {
            project.stage("Running the generators that need no compiler");
            if let Some(failure) =
                rocsift_build::run_generators(project.building(&build.tree, None), &build.graph)?
            {
                project
                    .warn(&format!("--generate: {failure}; what is missing may include anything"));
            }
            build = build.reload(project)?;
        }
        Ok(Some(build))
    }

    fn read(project: &Project<'_>, tree: BuildTree, manifest: Manifest) -> Result<Self, Error> {
        let (options, inputs) = (project.graph_options(), Inputs::of(project, &tree, &manifest));
        let (graph, files) = std::thread::scope(|scope| {
            let files = scope.spawn(|| BuildFiles::new(inputs, &options.bounds));
            (
                BuildGraph::new(manifest, &options),
                files.join().unwrap_or_else(|it| resume_unwind(it)),
            )
        });
        Ok(Self { tree, graph: graph?, files })
    }

    /// Runs the configure step again, and reads its result.
    pub(crate) fn reconfigure(self, project: &Project<'_>, changed: &Path) -> Result<Self, Error> {
        project.stage(&format!("Running CMake again, since it may read {}", project.show(changed)));
        let tree = self.into_tree();
        let manifest = project.reconfigure(&tree, &[])?;
        Self::read(project, tree, manifest)
    }

    /// Runs the configure step again if it may have overlooked one of these files.
    pub(crate) fn catch_up(self, project: &Project<'_>, unseen: &Diff) -> Result<Self, Error> {
        let overlooked = self.files.unnoticed(self.graph.manifest(), unseen);
        match overlooked.or_else(|| self.files.maybe_read(project, &self.graph, unseen).next()) {
            Some(path) => self.reconfigure(project, path),
            None => Ok(self),
        }
    }

    /// Reads the tree again, after files in it have changed.
    pub(crate) fn reload(self, project: &Project<'_>) -> Result<Self, Error> {
        let tree = self.into_tree();
        let manifest = project.manifest(&tree)?;
        Self::read(project, tree, manifest)
    }

    /// Frees the graph, so that there are never two.
    fn into_tree(self) -> BuildTree {
        self.tree
    }

    /// Whether the configure step reads a changed file.
    pub(crate) fn is_input(&self, project: &Project<'_>, file: &ChangedFile) -> bool {
        self.files.is_input(project, file)
    }

    /// The files in the build tree that may be old copies of changed ones.
    pub(crate) fn outdated_copies(&self, project: &Project<'_>, diff: &Diff) -> Vec<OutdatedCopy> {
        self.changes(project, diff).outdated_copies
    }

    fn changes(&self, project: &Project<'_>, diff: &Diff) -> Changes {
        let mut changes = Changes::new(project, diff);
        changes.add_configure_step(project, &self.graph, &self.files, diff);
        changes
    }

    /// Whether a file changed after the configure step last ran.
    pub(crate) fn predates(&self, path: &Path) -> bool {
        self.tree.source_dir().is_some() && is_newer_than(path, self.graph.manifest())
    }
}

/// A change, with all that follows from it short of the tests.
pub(crate) struct Analysis<'a> {
    pub(crate) diff: &'a Diff,
    pub(crate) graph: Option<&'a BuildGraph>,
    pub(crate) trace: Option<Trace<'a>>,
    changes: Changes,
    /// The GPU targets that the change takes out of the build.
    pub(crate) dropped_targets: Vec<String>,
    /// Whether it adds, removes or alters a step.
    pub(crate) alters_steps: bool,
}

impl<'a> Analysis<'a> {
    pub(crate) fn new(
        project: &Project<'_>,
        build: Option<&'a Build>,
        diff: &'a Diff,
    ) -> Result<Self, Error> {
        let mut changes = Changes::new(project, diff);
        changes.add_aliases(project, links::aliases(project, diff)?);
        if diff.files.iter().any(|file| file.path == project.root.join(FILE_NAME)) {
            changes.widenings.push(Widening::Configuration);
        }
        let is_built = |path: &Path| {
            build.is_some_and(|Build { graph, .. }| {
                graph.manifest().node(path).is_some() || graph.writer(path).is_some()
            })
        };
        let mistyped = diff.never_tracked.iter().filter(|path| !is_built(path));
        changes
            .widenings
            .extend(mistyped.map(|path| Widening::Unexplained { path: project.show(path) }));
        let Some(Build { tree, graph, files }) = build else {
            let is_blind = project.make_tree.is_some() && !diff.files.is_empty();
            changes.widenings.extend(is_blind.then_some(Widening::NoGraph));
            return Ok(Self {
                diff,
                graph: None,
                trace: None,
                changes,
                dropped_targets: Vec::new(),
                alters_steps: false,
            });
        };
        changes.add_configure_step(project, graph, files, diff);
        let (mut dropped_targets, mut alters_steps) = (Vec::new(), false);
        if let Some(path) =
            files.trigger(project, graph, diff).filter(|_| changes.widenings.is_empty())
        {
            match build_files::compare(project, tree, graph.manifest(), diff)? {
                Ok(mut difference) => {
                    dropped_targets = std::mem::take(&mut difference.dropped_targets);
                    alters_steps = !difference.steps.is_empty();
                    changes.add_difference(graph, difference);
                }
                Err(why) => {
                    changes.widenings.push(Widening::NoBaseline { path: project.show(path), why })
                }
            }
        }
        let trace = graph.trace(changes.seeds.clone(), &[]);
        Ok(Self {
            diff,
            graph: Some(graph),
            trace: Some(trace),
            changes,
            dropped_targets,
            alters_steps,
        })
    }

    /// The targets that a fresh build would not make, although a test may name them.
    pub(crate) fn unbuilt(&self, project: &Project<'_>) -> Result<Vec<String>, Error> {
        Ok([self.changes.unbuilt.clone(), checked_in::targets(project, self.graph)?].concat())
    }

    /// The change, in the selector's terms.
    pub(crate) fn change<'s>(&'s self, project: &'s Project<'_>) -> Change<'s> {
        let mut change = Change::new(&project.root, self.changes.files());
        change.trace = self.trace.as_ref();
        change.redefined.clone_from(&self.changes.redefined);
        change.widenings.clone_from(&self.changes.widenings);
        change
    }
}

/// Files that may have changed in any way, for the graph to trace.
pub(crate) fn seeds(project: &Project<'_>, paths: &[&Path]) -> Vec<Seed> {
    let files = paths.iter().map(|path| ChangedFile::new(*path, ChangeKind::Modified));
    Changes::new(project, &Diff::of(files.collect())).seeds
}

/// Tracked and new files. Without git, all that lie outside the build tree.
pub(crate) fn project_files(project: &Project<'_>, diff: &Diff) -> Result<Vec<PathBuf>, Error> {
    let mut files = match &project.repository {
        Some(repository) => repository.files()?,
        None => {
            let walk = walkdir::WalkDir::new(&project.root).into_iter();
            let walk = walk.filter_entry(|entry| {
                project.own_build_dir().is_none_or(|dir| entry.path() != dir)
            });
            walk.flatten()
                .filter(|entry| !entry.file_type().is_dir())
                .map(|entry| entry.into_path())
                .collect()
        }
    };
    files.extend(diff.files.iter().map(|file| file.path.clone()));
    Ok(files)
}
