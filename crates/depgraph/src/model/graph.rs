//! The graph itself: files and steps, and the ways in which one feeds the other.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use rocsift_includes::{Scan, Unit};
use rocsift_inventory::{GroupId, Inventory};
use rocsift_ninja::{EdgeId, Manifest, NodeId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::role::Role;
use crate::model::unlisted::Unlisted;
use crate::model::unrecorded::Unrecorded;

/// A file of a [`BuildGraph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub(crate) NodeIndex);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StepKind {
    Compile,
    Link,
    /// Gives a versioned library its other names.
    Alias,
    /// Any other command.
    Generate,
}

pub(crate) enum Vertex {
    File { path: PathBuf, role: Option<Role> },
    Step { edge: EdgeId, kind: StepKind },
}

/// Why an edge leads from a file to a step, or from a step to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Feed {
    /// An explicit or implicit input.
    Declared,
    /// The source of a compile step. The scanner judges edits to it.
    Source,
    /// An order-only input that the output may open when it runs.
    RunTime,
    /// Listed by a generator's depfile.
    Recorded,
    /// Named by the command alone, so Ninja does not know of it.
    Undeclared,
    /// A folder that the command names, and may or may not read.
    Folder,
    /// A generator that the step waits for, which may write a header without declaring it.
    Implied,
    /// The step writes the file.
    Writes,
}

/// Files and steps, before any source is scanned.
#[derive(Default)]
pub(crate) struct Wiring {
    pub(crate) graph: DiGraph<Vertex, Feed>,
    pub(crate) by_path: FxHashMap<OsString, NodeIndex>,
    /// By [`EdgeId::index`].
    pub(crate) by_edge: Vec<Option<NodeIndex>>,
}

impl Wiring {
    pub(crate) fn find(&self, path: &Path) -> Option<NodeIndex> {
        self.by_path.get(path.as_os_str()).copied()
    }

    /// A file's path. A step goes by that of its first output.
    pub(crate) fn path(&self, vertex: NodeIndex) -> &Path {
        match &self.graph[vertex] {
            Vertex::File { path, .. } => path,
            Vertex::Step { .. } => self.fed(vertex).last().map_or(Path::new(""), |f| self.path(f)),
        }
    }

    pub(crate) fn role(&self, vertex: NodeIndex) -> Option<Role> {
        match self.graph[vertex] {
            Vertex::File { role, .. } => role,
            Vertex::Step { .. } => None,
        }
    }

    pub(crate) fn step(&self, vertex: NodeIndex) -> Option<(EdgeId, StepKind)> {
        match self.graph[vertex] {
            Vertex::Step { edge, kind } => Some((edge, kind)),
            Vertex::File { .. } => None,
        }
    }

    pub(crate) fn kind(&self, vertex: NodeIndex) -> Option<StepKind> {
        self.step(vertex).map(|(_, kind)| kind)
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = NodeIndex> {
        self.by_edge.iter().flatten().copied()
    }

    /// A step's outputs, or the steps that read a file; latest first.
    pub(crate) fn fed(&self, vertex: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        self.graph.neighbors_directed(vertex, Outgoing)
    }

    /// The steps that read a file.
    pub(crate) fn readers(&self, file: NodeIndex) -> impl Iterator<Item = (NodeIndex, Feed)> {
        self.graph.edges_directed(file, Outgoing).map(|edge| (edge.target(), *edge.weight()))
    }

    /// A step's inputs, or the steps that write a file.
    pub(crate) fn feeders(&self, vertex: NodeIndex) -> impl Iterator<Item = (NodeIndex, Feed)> {
        self.graph.edges_directed(vertex, Incoming).map(|edge| (edge.source(), *edge.weight()))
    }

    /// A step's declared outputs that are real files.
    pub(crate) fn products(&self, step: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        self.fed(step)
            .filter(|&file| !matches!(self.role(file), Some(Role::Stamp | Role::SideEffect)))
    }

    /// `from` and all that feeds it through the edges that `follow` accepts.
    pub(crate) fn upstream(
        &self,
        from: impl IntoIterator<Item = NodeIndex>,
        follow: impl Fn(NodeIndex, Feed) -> bool,
    ) -> FxHashSet<NodeIndex> {
        let mut seen: FxHashSet<_> = from.into_iter().collect();
        let mut stack: Vec<_> = seen.iter().copied().collect();
        while let Some(vertex) = stack.pop() {
            let feeders = self.feeders(vertex).filter(|&(feeder, feed)| follow(feeder, feed));
            stack.extend(feeders.map(|(feeder, _)| feeder).filter(|&feeder| seen.insert(feeder)));
        }
        seen
    }
}

/// What compiled code does when it runs.
#[derive(Default)]
pub(crate) struct Code {
    pub(crate) inventory: Inventory,
    /// The group of each step that makes code.
    pub(crate) by_step: FxHashMap<NodeIndex, GroupId>,
    /// The steps that compile code which includes a test framework.
    pub(crate) with_framework: FxHashSet<NodeIndex>,
}

/// Which files feed which outputs of one build tree.
pub struct BuildGraph {
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) root: PathBuf,
    pub(crate) project: PathBuf,
    pub(crate) source: Option<PathBuf>,
    pub(crate) build_dir: PathBuf,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) wiring: Wiring,
    pub(crate) units: Vec<Unit>,
    /// The step of each unit.
    pub(crate) unit_steps: Vec<NodeIndex>,
    pub(crate) scan: Scan,
    pub(crate) code: Code,
    pub(crate) commands: super::commands::Commands,
    pub(crate) unrecorded: Unrecorded,
    /// By step.
    pub(crate) unlisted: Unlisted<NodeIndex>,
    /// Generated files that are missing or out of date.
    pub(crate) pending: Vec<NodeIndex>,
    /// Every output but objects and bookkeeping, sorted by path.
    pub(crate) outputs: Vec<FileId>,
    /// The file of each output node, by [`NodeId::index`].
    pub(crate) by_node: Vec<Option<NodeIndex>>,
    /// The folders whose CMakeLists.txt or meson.build belongs to this build.
    pub(crate) own_folders: FxHashSet<PathBuf>,
    /// By [`EdgeId::index`]: whether a bare `ninja` runs the edge.
    pub(crate) in_default: Vec<bool>,
}

impl BuildGraph {
    /// The manifest that the graph was made from.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The same, to be kept.
    pub fn shared_manifest(&self) -> Arc<Manifest> {
        Arc::clone(&self.manifest)
    }

    /// The build tree's real path.
    pub fn build_dir(&self) -> &Path {
        &self.build_dir
    }

    /// A file's absolute path.
    pub fn path(&self, file: FileId) -> &Path {
        self.wiring.path(file.0)
    }

    /// What an output is for. `None` for a file that the build does not make.
    pub fn role(&self, file: FileId) -> Option<Role> {
        self.wiring.role(file.0)
    }

    /// What the scanner could not understand, and how it erred wide instead.
    pub fn warnings(&self) -> &[String] {
        self.scan.warnings()
    }

    /// How many translation units were scanned.
    pub fn unit_count(&self) -> usize {
        self.units.len()
    }

    /// Whether some step compiles this file, or includes it for any architecture.
    pub fn compiles(&self, path: &Path) -> bool {
        self.scan.has_readers(path)
    }

    /// How many translation units read this file, for any architecture.
    pub fn reader_count(&self, path: &Path) -> usize {
        self.scan.readers(path, &|_| true).len()
    }

    /// Every file under the root or the build tree that some unit reads.
    pub fn scanned_files(&self) -> impl Iterator<Item = &Path> {
        self.scan.all_files()
    }

    /// Whether this folder's CMakeLists.txt, or that of a folder in it, is part of this build.
    pub fn configures(&self, folder: &Path) -> bool {
        self.own_folders.contains(folder)
    }

    /// The files that an output is made from, as far as they are known without guessing.
    pub fn sources(&self, output: FileId) -> BTreeSet<&Path> {
        let upstream = self.wiring.upstream([output.0], |_, feed| feed != Feed::Folder);
        let is_file = |vertex: &&NodeIndex| self.wiring.step(**vertex).is_none();
        let declared = upstream.iter().filter(is_file).map(|&file| self.wiring.path(file));
        let units = (0..self.units.len()).filter(|&unit| upstream.contains(&self.unit_steps[unit]));
        declared.chain(units.flat_map(|unit| self.scan.files(unit))).collect()
    }

    /// For each program and library with device code, the target IDs that it is compiled for.
    /// The ID `unknown` stands for device code whose target the flags do not tell.
    pub fn device_targets(&self) -> HashMap<FileId, BTreeSet<&str>> {
        let mut targets: HashMap<FileId, BTreeSet<&str>> = HashMap::new();
        for (unit, &step) in self.unit_steps.iter().enumerate() {
            for target in self.scan.device_targets(unit) {
                let mut steps = vec![step];
                while let Some(step) = steps.pop() {
                    for file in self.wiring.fed(step) {
                        if targets.entry(FileId(file)).or_default().insert(target) {
                            steps.extend(self.linkers(file));
                        }
                    }
                }
            }
        }
        targets.retain(|&file, _| match self.role(file) {
            Some(Role::Executable | Role::SharedLibrary | Role::Alias) => true,
            // What a custom command compiles and links in one go.
            Some(Role::Data) => self.path(file).extension().is_none_or(|it| it == "exe"),
            _ => false,
        });
        targets
    }

    /// The steps that link a file into their output.
    fn linkers(&self, file: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        self.wiring.readers(file).filter_map(|(step, feed)| {
            let links = matches!(self.wiring.kind(step), Some(StepKind::Link | StepKind::Alias));
            (links && feed == Feed::Declared).then_some(step)
        })
    }

    pub(crate) fn file_of(&self, node: NodeId) -> Option<FileId> {
        self.by_node[node.index()].map(FileId)
    }
}
