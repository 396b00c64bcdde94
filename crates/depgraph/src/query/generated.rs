//! The generated files: who waits for them, and which are cheap to make.

use std::path::{Path, PathBuf};

use petgraph::graph::NodeIndex;

use crate::model::graph::{BuildGraph, Feed, FileId, StepKind};

impl BuildGraph {
    /// `outputs`, and those that they use and Ninja would not build for them.
    pub fn with_undeclared(&self, outputs: &[FileId]) -> Vec<FileId> {
        let wiring = &self.wiring;
        let behind =
            wiring.upstream(outputs.iter().map(|file| file.0), |_, feed| feed != Feed::Folder);
        let inputs = behind.iter().flat_map(|&step| wiring.feeders(step));
        let undeclared =
            inputs.filter(|(_, feed)| matches!(feed, Feed::Undeclared | Feed::Implied));
        let undeclared =
            undeclared.map(|(file, _)| FileId(file)).filter(|&file| self.is_built_by_default(file));
        let mut all: Vec<_> = outputs.iter().copied().chain(undeclared).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    /// The files that a generator has yet to write, or to write again.
    pub fn pending_files(&self) -> Vec<PathBuf> {
        self.pending.iter().map(|&file| self.wiring.path(file).into()).collect()
    }

    /// The Ninja targets of the generated sources and headers that units wait for, and that can
    /// be made without compiling anything. Building them first makes the graph more precise.
    pub fn cheap_generators(&self) -> Vec<&Path> {
        let compiles = |edge: rocsift_ninja::Edge<'_>| {
            let step = self.wiring.by_edge[edge.id().index()];
            step.is_some_and(|step| self.wiring.kind(step) != Some(StepKind::Generate))
        };
        let waits_for_compiler = self.edges_after(self.manifest.edges().filter(|&e| compiles(e)));
        let is_cheap = |step| {
            self.wiring.step(step).is_some_and(|(edge, _)| !waits_for_compiler[edge.index()])
        };
        let mut targets: Vec<_> = (self.pending.iter().copied())
            .filter(|&file| self.wiring.feeders(file).all(|(step, _)| is_cheap(step)))
            .filter(|&file| self.compiles(self.wiring.path(file)))
            .filter_map(|file| self.target(crate::FileId(file)))
            .collect();
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    /// The steps that may read a generated file for being of their kind. One that does not wait
    /// for the file could not count on finding it.
    pub(crate) fn steps_reading_generated(
        &self,
        generated: NodeIndex,
    ) -> impl Iterator<Item = NodeIndex> {
        let wiring = &self.wiring;
        let waits = move |step: &NodeIndex| {
            let awaited = self.unrecorded.awaited[step].get_or_init(|| {
                let behind = self.steps_behind(&wiring.fed(*step).map(FileId).collect::<Vec<_>>());
                behind.filter(|&step| wiring.kind(step) == Some(StepKind::Generate)).collect()
            });
            wiring.feeders(generated).any(|(writer, _)| awaited.contains(&writer))
        };
        self.unrecorded.steps_reading_kind_of(wiring.path(generated)).iter().copied().filter(waits)
    }

    pub(crate) fn is_generated(&self, file: NodeIndex) -> bool {
        self.wiring
            .feeders(file)
            .any(|(step, _)| self.wiring.kind(step) == Some(StepKind::Generate))
    }
}
