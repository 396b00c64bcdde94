//! Follows changes through the graph, remembering the way for `why`.

use std::collections::{BTreeMap, VecDeque};
use std::iter::successors;

use fixedbitset::FixedBitSet;
use petgraph::graph::NodeIndex;
use rayon::prelude::*;
use rocsift_includes::Passes;
use rocsift_inventory::{Evidence, Link, split};

use super::trace::{Entry, MAY_INCLUDE, Trace, Via};
use crate::model::graph::{BuildGraph, Feed, FileId};
use crate::model::role::Role;

/// The outputs that a change can alter.
pub struct Impact<'t> {
    trace: &'t Trace<'t>,
    /// By vertex.
    causes: Vec<Option<Cause>>,
    /// By vertex: whether it is affected with no capability or guess on the way.
    is_sure: Vec<bool>,
}

#[derive(Clone)]
enum Cause {
    Seed(usize, Via),
    Vertex(NodeIndex, Via),
}

impl<'t> Impact<'t> {
    pub(crate) fn new(trace: &'t Trace<'t>, passes: Passes<'_>) -> Self {
        // Thousands of seeds may each reach thousands of steps, so only a step's first is kept.
        let keep_first = |mut kept: BTreeMap<_, Entry>, entry: Entry| {
            let first = kept.entry((entry.via.doubt(), entry.step)).or_insert(entry.clone());
            if entry.seed < first.seed {
                *first = entry;
            }
            kept
        };
        let entries = (0..trace.seeds.len())
            .into_par_iter()
            .flat_map_iter(|seed| trace.unit_entries(seed, passes))
            .fold(BTreeMap::new, keep_first)
            .reduce(BTreeMap::new, |kept, more| more.into_values().fold(kept, keep_first));
        // What is certain spreads first, so that a chain holds a guess only where it needs one.
        let entries = entries.into_values().chain(trace.entries.iter().cloned());
        let mut by_doubt: BTreeMap<_, Vec<_>> = BTreeMap::new();
        entries.for_each(|entry| by_doubt.entry(entry.via.doubt()).or_default().push(entry));
        let open = by_doubt.split_off(&Some(Evidence::Capability));
        let causes = vec![None; trace.graph.wiring.graph.node_count()];
        let mut impact = Self { trace, causes, is_sure: Vec::new() };
        by_doubt.into_values().for_each(|entries| impact.spread(entries, passes));
        impact.is_sure = impact.causes.iter().map(Option::is_some).collect();
        open.into_values().for_each(|entries| impact.spread(entries, passes));
        impact
    }

    /// Whether the change can alter this output.
    pub fn affects(&self, output: FileId) -> bool {
        self.causes[output.0.index()].is_some()
    }

    /// The same, with no capability or guess on the way.
    pub fn surely_affects(&self, output: FileId) -> bool {
        self.is_sure[output.0.index()]
    }

    /// Every output that the change can alter.
    pub fn outputs(&self) -> impl Iterator<Item = FileId> {
        let wiring = &self.trace.graph.wiring;
        let files = wiring.graph.node_indices().filter(|&file| wiring.role(file).is_some());
        files.map(FileId).filter(|&file| self.affects(file))
    }

    /// The position of the seed that alters an output, and the way from it, without the seed.
    pub fn chain(&self, output: FileId) -> Option<(usize, Vec<Link>)> {
        let graph = self.trace.graph;
        let mut chain = Vec::new();
        let mut vertex = output.0;
        loop {
            if graph.wiring.step(vertex).is_none() {
                chain.push(Link::File(graph.wiring.path(vertex).into()));
            }
            let cause = self.causes[vertex.index()].as_ref()?;
            let (read, via) = match cause {
                Cause::Seed(seed, via) => (self.trace.seeds[*seed].path.as_path(), via),
                Cause::Vertex(from, via) => (graph.wiring.path(*from), via),
            };
            match via {
                // The seed names this very output.
                Via::Itself => _ = chain.pop(),
                Via::Include(unit) => {
                    let includers = graph.scan.chain(*unit, read).into_iter();
                    chain.extend(includers.filter(|path| path != read).map(Link::File));
                }
                _ => chain.extend(via.link()),
            }
            match *cause {
                Cause::Vertex(from, _) => vertex = from,
                Cause::Seed(seed, _) => {
                    chain.reverse();
                    return Some((seed, chain));
                }
            }
        }
    }

    fn spread(&mut self, entries: Vec<Entry>, passes: Passes<'_>) {
        let mut queue: VecDeque<_> = entries
            .into_iter()
            .map(|entry| (entry.step, Cause::Seed(entry.seed, entry.via)))
            .collect();
        let mut is_waiting = FixedBitSet::with_capacity(self.causes.len());
        while let Some((vertex, cause)) = queue.pop_front() {
            if self.causes[vertex.index()].is_none() {
                self.causes[vertex.index()] = Some(cause);
                let next = self.trace.graph.next(vertex, passes).into_iter();
                // The first way to a vertex is the one that counts, so it waits only once.
                let unseen = next.filter(|(next, _)| {
                    self.causes[next.index()].is_none() && !is_waiting.put(next.index())
                });
                queue.extend(unseen.map(|(next, via)| (next, Cause::Vertex(vertex, via))));
            }
        }
    }
}

impl Trace<'_> {
    /// Follows the seeds to every output that they can alter. `passes` picks the device code
    /// that counts, by target ID.
    pub fn impact(&self, passes: Passes<'_>) -> Impact<'_> {
        Impact::new(self, passes)
    }

    /// For each seed, whether it can alter any of these outputs on some architecture.
    pub fn alters(&self, outputs: &[FileId]) -> Vec<bool> {
        let vertices = &self.graph.wiring.graph;
        let mut feeders = vec![Vec::new(); vertices.node_count()];
        for vertex in vertices.node_indices() {
            for (next, _) in self.graph.next(vertex, &|_| true) {
                feeders[next.index()].push(vertex);
            }
        }
        let mut is_behind = vec![false; feeders.len()];
        let mut stack: Vec<_> = outputs.iter().map(|output| output.0).collect();
        while let Some(vertex) = stack.pop() {
            if !std::mem::replace(&mut is_behind[vertex.index()], true) {
                stack.append(&mut feeders[vertex.index()]);
            }
        }
        let counts = |entry: &Entry| is_behind[entry.step.index()];
        let through_units = |seed| self.unit_entries(seed, &|_| true).iter().any(counts);
        let mut alters: Vec<_> = (0..self.seeds.len()).into_par_iter().map(through_units).collect();
        self.entries
            .iter()
            .filter(|entry| counts(entry))
            .for_each(|entry| alters[entry.seed] = true);
        alters
    }
}

impl BuildGraph {
    /// Where a change goes from a file or a step.
    fn next(&self, vertex: NodeIndex, passes: Passes<'_>) -> Vec<(NodeIndex, Via)> {
        let wiring = &self.wiring;
        let mut next: Vec<_> = wiring.fed(vertex).map(|fed| (fed, Via::Input)).collect();
        let Some(role) = wiring.role(vertex) else { return next };
        let path = wiring.path(vertex);
        let step_of = |unit: usize| self.unit_steps[unit];
        next.extend(
            self.scan.readers(path, passes).into_iter().map(|u| (step_of(u), Via::Include(u))),
        );

        if self.is_generated(vertex) && matches!(role, Role::Header | Role::Data | Role::SideEffect)
        {
            let is_compiled = wiring.readers(vertex).any(|(_, feed)| feed == Feed::Source);
            if !is_compiled {
                let possible = self.scan.possible_readers(path, passes).into_iter();
                next.extend(possible.map(|unit| (step_of(unit), Via::Possible(MAY_INCLUDE))));
                next.extend(self.steps_reading_generated(vertex).map(|step| (step, Via::SameKind)));
            }
        }
        // A step that copies a folder takes whatever is built into it.
        let folders =
            successors(split(path), |(it, _)| split(it)).filter_map(|it| wiring.find(it.0));
        next.extend(folders.flat_map(|folder| wiring.fed(folder)).map(|step| (step, Via::Input)));
        next
    }
}
