//! What a builder must know to run the right steps again, beyond what Ninja knows.
//!
//! Ninja does not know the headers that only device code includes, the inputs that a project
//! forgot to declare, or that a new header now shadows an old one.

use std::path::Path;

use petgraph::graph::NodeIndex;
use rocsift_includes::Compiler;
use rocsift_inventory::{Capabilities, Link};
use rocsift_ninja::{Edge, EdgeId};
use rustc_hash::FxHashSet;

use super::trace::{Trace, Via};
use crate::Impact;
use crate::model::graph::{BuildGraph, Feed, FileId, StepKind};
use crate::model::manifest::edges_behind;
use crate::model::role::Role;

impl BuildGraph {
    /// The edges that run a command of the build proper.
    pub fn steps(&self) -> impl Iterator<Item = Edge<'_>> {
        let steps = self.wiring.steps().filter_map(|step| self.wiring.step(step));
        steps.map(|(edge, _)| self.manifest.edge(edge))
    }

    /// Whether a step compiles one unit.
    pub fn is_compile(&self, edge: EdgeId) -> bool {
        self.kind_of(edge) == Some(StepKind::Compile)
    }

    /// Whether a step is neither a compile nor a link, so that it may do anything.
    pub fn is_generator(&self, edge: EdgeId) -> bool {
        self.kind_of(edge) == Some(StepKind::Generate)
    }

    fn kind_of(&self, edge: EdgeId) -> Option<StepKind> {
        self.wiring.kind(self.wiring.by_edge[edge.index()]?)
    }

    /// By [`EdgeId::index`]: whether Ninja needs the edge to make these outputs.
    pub fn edges_needed(&self, outputs: &[FileId]) -> Vec<bool> {
        let nodes = outputs.iter().filter_map(|&file| self.manifest.node(self.target(file)?));
        edges_behind(&self.manifest, nodes)
    }

    /// Each compile step, with what really compiles it.
    pub fn compilers(&self) -> impl Iterator<Item = (EdgeId, &Compiler)> {
        let steps = self.unit_steps.iter().enumerate();
        steps.filter_map(|(unit, &step)| {
            Some((self.wiring.step(step)?.0, self.scan.compiler(unit)?))
        })
    }

    /// The files and folders whose content some step depends on. Left out are the compiled outputs
    /// that only steps which declare them read, since Ninja is right about those.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let wiring = &self.wiring;
        let is_input = move |&file: &NodeIndex| {
            let mut feeds = wiring.readers(file).map(|(_, feed)| feed);
            match wiring.role(file) {
                Some(Role::Stamp) => false,
                Some(_) if !self.is_generated(file) => feeds.any(|feed| feed == Feed::Undeclared),
                _ => wiring.step(file).is_none() && feeds.any(|feed| feed != Feed::Folder),
            }
        };
        let files = wiring.graph.node_indices().filter(is_input).map(|file| wiring.path(file));
        files.chain(self.scan.found_files())
    }

    /// The files that commands are seen to write without declaring them.
    pub fn side_effects(&self) -> impl Iterator<Item = &Path> {
        let outputs =
            self.outputs.iter().filter(|&&file| self.role(file) == Some(Role::SideEffect));
        outputs.map(|&file| self.path(file))
    }

    /// The step that writes the file at this absolute path.
    pub fn writer(&self, path: &Path) -> Option<EdgeId> {
        let (step, _) = self.wiring.feeders(self.wiring.find(path)?).next()?;
        self.wiring.step(step).map(|(edge, _)| edge)
    }

    /// The generators that run a program into which one of these steps' outputs is linked.
    fn generators_running(&self, mut steps: Vec<NodeIndex>) -> Vec<NodeIndex> {
        let (wiring, mut seen, mut generators) = (&self.wiring, FxHashSet::default(), Vec::new());
        while let Some(step) = steps.pop() {
            let readers = wiring.fed(step).flat_map(|output| wiring.readers(output));
            for (reader, feed) in readers.filter(|&(_, feed)| feed != Feed::Folder) {
                match wiring.kind(reader) {
                    Some(StepKind::Generate) if feed != Feed::RunTime => generators.push(reader),
                    Some(StepKind::Link | StepKind::Alias) if seen.insert(reader) => {
                        steps.push(reader)
                    }
                    _ => {}
                }
            }
        }
        generators
    }
}

impl Trace<'_> {
    /// For each seed, the steps that may give another result if they run again after it changed.
    pub fn steps_reading(&self) -> Vec<Vec<EdgeId>> {
        let (graph, wiring) = (self.graph, &self.graph.wiring);
        let mut entries = vec![Vec::new(); self.seeds.len()];
        self.entries.iter().for_each(|entry| entries[entry.seed].push(entry));
        let computing = graph.scan.units_computing_a_name();
        let steps = self.seeds.iter().zip(entries).map(|(seed, entries)| {
            let file = wiring.find(&seed.path);
            let feeds = file.into_iter().flat_map(|file| wiring.readers(file));
            let (waiting, naming): (Vec<_>, Vec<_>) =
                feeds.partition(|(_, feed)| matches!(feed, Feed::RunTime | Feed::Implied));
            let mut waiting: FxHashSet<_> = waiting.into_iter().map(|(step, _)| step).collect();
            naming.iter().for_each(|(step, _)| _ = waiting.remove(step));
            // A file that a program opens is no reason to compile it again, but to run it.
            let (opening, reading): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| {
                wiring.kind(entry.step) != Some(StepKind::Generate)
                    && (matches!(entry.via, Via::Possible(Link::Possibly(_)))
                        || waiting.contains(&entry.step))
            });
            let mut units = graph.scan.readers(&seed.path, &|_| true);
            // A depfile has the headers that a macro names, but not what `.incbin` reads.
            if !seed.harmless && graph.reached_by(&seed.path).meets(Capabilities::OPEN) {
                units.extend(&computing);
            }
            (units.into_iter().map(|unit| graph.unit_steps[unit]))
                .chain(reading.iter().map(|entry| entry.step))
                .chain(graph.generators_running(opening.iter().map(|it| it.step).collect()))
                .filter_map(|step| Some(wiring.step(step)?.0))
                .collect()
        });
        steps.collect()
    }
}

impl BuildGraph {
    /// The fewest outputs that make Ninja run every step of the default build that `impact`
    /// reaches, or every one if there is none. Steps that `built` needs are left out.
    pub fn default_targets(&self, impact: Option<&Impact<'_>>, built: &[FileId]) -> Vec<FileId> {
        let is_covered = self.edges_needed(built);
        let first_output = |edge: Edge<'_>| self.file_of(*edge.outputs().first()?);
        let is_due = |edge: &Edge<'_>| {
            let index = edge.id().index();
            self.in_default[index]
                && !is_covered[index]
                && first_output(*edge).is_some_and(|file| impact.is_none_or(|it| it.affects(file)))
        };
        let due: Vec<_> = self.steps().filter(is_due).collect();
        let inputs = due.iter().flat_map(|edge| {
            [edge.explicit_inputs(), edge.implicit_inputs(), edge.order_only_inputs()].concat()
        });
        let is_behind = edges_behind(&self.manifest, inputs);
        due.into_iter().filter(|it| !is_behind[it.id().index()]).filter_map(first_output).collect()
    }
}
