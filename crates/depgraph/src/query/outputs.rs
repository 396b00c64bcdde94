//! Finds outputs by path, name or target, and what Ninja must do to make them.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use petgraph::graph::NodeIndex;
use rocsift_ninja::{Edge, NodeId};
use rustc_hash::FxHashSet;

use crate::model::graph::{BuildGraph, Feed, FileId};
use crate::model::manifest::{edges_behind, inputs, members};

impl BuildGraph {
    /// The programs, libraries and generated files, sorted by path.
    pub fn outputs(&self) -> &[FileId] {
        &self.outputs
    }

    /// The output at this absolute path.
    pub fn output(&self, path: &Path) -> Option<FileId> {
        self.wiring.find(path).filter(|&file| self.wiring.role(file).is_some()).map(FileId)
    }

    /// Whether a step writes this file, or a folder below the build tree that holds it.
    pub fn is_written_by_step(&self, path: &Path) -> bool {
        let mut names = path.ancestors().take_while(|name| *name != self.build_dir);
        names.any(|name| self.output(name).is_some())
    }

    /// The outputs that are built into a folder, at any depth.
    pub fn outputs_in(&self, folder: &Path) -> &[FileId] {
        let prefix = folder.join("");
        let prefix = prefix.as_os_str().as_bytes();
        let bytes = |file: &FileId| self.path(*file).as_os_str().as_bytes();
        let rest = &self.outputs[self.outputs.partition_point(|file| bytes(file) < prefix)..];
        &rest[..rest.partition_point(|file| bytes(file).starts_with(prefix))]
    }

    /// The outputs that a Ninja target stands for, or `None` if there is no such target.
    pub fn outputs_of_target(&self, target: &Path) -> Option<Vec<FileId>> {
        let members = members(&self.manifest, vec![self.manifest.node(target)?]);
        Some(members.into_iter().filter_map(|node| self.file_of(node)).collect())
    }

    /// The outputs that a bare `ninja` is asked for.
    pub fn default_outputs(&self) -> Vec<FileId> {
        let members = self
            .manifest
            .defaults()
            .into_iter()
            .flat_map(|node| members(&self.manifest, vec![node]));
        members.filter_map(|node| self.file_of(node)).collect()
    }

    /// Whether a bare `ninja` makes this output.
    pub fn is_built_by_default(&self, output: FileId) -> bool {
        self.producers(output).any(|edge| self.in_default[edge.id().index()])
    }

    /// The Ninja target that makes an output.
    pub fn target(&self, output: FileId) -> Option<&Path> {
        self.node_of(output).map(|node| self.manifest.path(node))
    }

    /// How many commands Ninja runs to make these outputs from nothing.
    pub fn step_count(&self, outputs: &[FileId]) -> usize {
        self.steps_behind(outputs).count()
    }

    /// The outputs that cannot be made once the steps behind these Ninja targets have failed, or
    /// these sources have turned out to be missing.
    pub fn blocked_by(&self, failed: &[&Path]) -> HashSet<FileId> {
        let failed: FxHashSet<_> =
            failed.iter().filter_map(|path| self.manifest.node(path)).collect();
        let is_hit = |edge: &Edge<'_>| {
            edge.outputs().iter().chain(inputs(*edge)).any(|node| failed.contains(node))
        };
        let blocked = self.edges_after(self.manifest.edges().filter(is_hit));
        let steps =
            self.wiring.by_edge.iter().zip(blocked).filter_map(|(step, hit)| step.filter(|_| hit));
        // Ninja goes on with a step whose undeclared input failed, and uses the stale file.
        let mut stack: Vec<_> = steps.collect();
        let mut files = HashSet::new();
        while let Some(step) = stack.pop() {
            for file in self.wiring.fed(step).filter(|&file| files.insert(FileId(file))) {
                stack.extend(self.wiring.fed(file));
            }
        }
        files
    }

    /// What becomes of the build's files, given the outputs that tests are known to use.
    pub fn usage(&self, used_by_tests: impl IntoIterator<Item = FileId>) -> Usage<'_> {
        let used = used_by_tests.into_iter().map(|file| file.0);
        Usage {
            graph: self,
            behind_tests: self.wiring.upstream(used, |_, feed| feed != Feed::Implied),
        }
    }

    pub(crate) fn steps_behind(
        &self,
        outputs: &[FileId],
    ) -> impl Iterator<Item = NodeIndex> + use<'_> {
        let edges =
            edges_behind(&self.manifest, outputs.iter().filter_map(|&file| self.node_of(file)));
        self.wiring.by_edge.iter().zip(edges).filter_map(|(step, needed)| step.filter(|_| needed))
    }

    /// By edge: whether it is one of `first`, or Ninja makes it wait for one.
    pub fn edges_after<'a>(&'a self, first: impl Iterator<Item = Edge<'a>>) -> Vec<bool> {
        let mut marked = vec![false; self.manifest.edge_count()];
        first.for_each(|edge| marked[edge.id().index()] = true);
        // A depth-first walk from each step, since the manifest has no index of consumers.
        let mut visited = vec![false; marked.len()];
        for (start, _) in self.wiring.steps().filter_map(|step| self.wiring.step(step)) {
            let mut stack = vec![(self.manifest.edge(start), false)];
            while let Some((edge, expanded)) = stack.pop() {
                let index = edge.id().index();
                let mut producers = inputs(edge).filter_map(|&node| self.manifest.producer(node));
                if expanded {
                    marked[index] |= producers.any(|producer| marked[producer.id().index()]);
                } else if !std::mem::replace(&mut visited[index], true) {
                    stack.push((edge, true));
                    stack
                        .extend(producers.filter(|p| !visited[p.id().index()]).map(|p| (p, false)));
                }
            }
        }
        marked
    }

    fn producers(&self, output: FileId) -> impl Iterator<Item = Edge<'_>> {
        let steps = self.wiring.feeders(output.0).filter_map(|(step, _)| self.wiring.step(step));
        steps.map(|(edge, _)| self.manifest.edge(edge))
    }

    fn node_of(&self, output: FileId) -> Option<NodeId> {
        let declared = self.producers(output).next()?.outputs();
        declared
            .iter()
            .find(|&&node| self.file_of(node) == Some(output))
            .or(declared.first())
            .copied()
    }
}

/// Which of the build's files have a known use.
pub struct Usage<'a> {
    graph: &'a BuildGraph,
    behind_tests: FxHashSet<NodeIndex>,
}

impl Usage<'_> {
    /// Whether a step has any effect on tests, unlike that of a `format` or `docs` target.
    pub(crate) fn matters(&self, step: NodeIndex) -> bool {
        let graph = self.graph;
        self.behind_tests.contains(&step)
            || graph.wiring.products(step).next().is_some()
            || graph.wiring.step(step).is_some_and(|(edge, _)| graph.in_default[edge.index()])
    }
}
