//! The files that each step reads, by every account, for questions about all files at once.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use petgraph::graph::NodeIndex;
use rayon::prelude::*;
use rocsift_inventory::{Capabilities, Use, absolute};
use rocsift_ninja::DepsLog;
use rocsift_references::Reached;
use rustc_hash::FxHashMap;

use crate::Links;
use crate::model::graph::{BuildGraph, Feed};
use crate::model::manifest::log_path;
use crate::model::role::is_c_family;
use crate::model::unlisted::Unlisted;

pub(crate) struct Reads<'g> {
    graph: &'g BuildGraph,
    /// Every file that some step is known to read. Its position is its number.
    pub(crate) files: Vec<PathBuf>,
    numbers: FxHashMap<OsString, u32>,
    /// By vertex. A file may be listed twice.
    pub(crate) by_step: Vec<Vec<u32>>,
    /// By unit: whether a build has shown what it includes, so that the scan's gaps are no matter.
    recorded: Vec<bool>,
    has_gaps: bool,
    /// How many of `files` compilers read. They come first.
    compiled: usize,
}

impl<'g> Reads<'g> {
    pub(crate) fn new(graph: &'g BuildGraph, root: &Path) -> Self {
        let mut reads = Self {
            graph,
            files: Vec::new(),
            numbers: FxHashMap::default(),
            by_step: vec![Vec::new(); graph.wiring.graph.node_count()],
            recorded: Vec::new(),
            has_gaps: false,
            compiled: 0,
        };
        reads.add_recorded(root);
        // The record of HIP code lists the host pass alone.
        let is_recorded = |(unit, step): (usize, &NodeIndex)| {
            !reads.by_step[step.index()].is_empty()
                && (graph.scan.device_targets(unit).is_empty()
                    || !graph.units[unit].source().exists())
        };
        reads.recorded = graph.unit_steps.iter().enumerate().map(is_recorded).collect();
        reads.has_gaps = reads.recorded.contains(&false)
            && !(graph.warnings().is_empty() && graph.scan.pending_units().is_empty());
        reads.add_scanned();
        reads.compiled = reads.files.len();
        reads.add_declared();
        reads
    }

    /// The steps that may read a file, besides those that are known to.
    pub(crate) fn possible_readers(&self, file: usize) -> impl Iterator<Item = NodeIndex> {
        let (graph, path) = (self.graph, &self.files[file]);
        let units = self.has_gaps.then(|| graph.scan.possible_readers(path, &|_| true));
        let units = units.into_iter().flatten().filter(|&unit| !self.recorded[unit]);
        let folders = path.ancestors().skip(1).filter_map(|folder| graph.wiring.find(folder));
        let unlisted = graph.unlisted.readers(path, &graph.project, graph.reached_by(path));
        (units.map(|unit| graph.unit_steps[unit]))
            .chain(graph.unrecorded.steps_reading_kind_of(path).iter().copied())
            .chain(folders.flat_map(|folder| graph.wiring.fed(folder)))
            .chain(unlisted.into_iter().map(|(step, _)| step))
    }

    fn number(&mut self, path: &Path) -> u32 {
        self.numbers.get(path.as_os_str()).copied().unwrap_or_else(|| {
            let number = self.files.len() as u32;
            self.numbers.insert(path.into(), number);
            self.files.push(path.into());
            number
        })
    }

    fn add_recorded(&mut self, root: &Path) {
        let BuildGraph { manifest, build_dir, wiring, .. } = self.graph;
        let log = DepsLog::load(&log_path(manifest, build_dir, ".ninja_deps")).unwrap_or_default();
        let mut links = Links::default();
        let mut numbers: Vec<Option<Vec<u32>>> = vec![None; log.path_count()];
        for step in wiring.steps() {
            let output = wiring.step(step).map(|(edge, _)| manifest.edge(edge).outputs()[0]);
            let Some(deps) = output.and_then(|node| log.get(manifest.path(node))) else { continue };
            let mut files = Vec::with_capacity(deps.ids().len());
            for &id in deps.ids() {
                files.extend_from_slice(numbers[id as usize].get_or_insert_with(|| {
                    let names = links.names(&absolute(build_dir, log.path(id))).into_iter();
                    let ours = names.filter(|it| it.starts_with(root) || it.starts_with(build_dir));
                    ours.map(|name| self.number(&name)).collect()
                }));
            }
            self.by_step[step.index()] = files;
        }
    }

    fn add_declared(&mut self) {
        let (graph, wiring) = (self.graph, &self.graph.wiring);
        for file in wiring.graph.node_indices().filter(|&file| wiring.step(file).is_none()) {
            let (path, role) = (wiring.path(file), wiring.role(file));
            // Many a word of a command is no file.
            let steps = wiring.readers(file).filter(|&(_, feed)| match feed {
                Feed::Undeclared => role.is_some() || path.symlink_metadata().is_ok(),
                feed => feed != Feed::Folder,
            });
            let steps: Vec<_> = steps.map(|(step, _)| step).collect();
            if steps.is_empty() {
                continue;
            }
            let mut numbers = Vec::new();
            if role.is_none() && !is_c_family(path) && path.is_dir() {
                let walk = walkdir::WalkDir::new(path).into_iter();
                let walk = walk.filter_entry(|entry| {
                    entry.file_name() != ".git" && entry.path() != graph.build_dir
                });
                let inside = walk.flatten().filter(|entry| !entry.file_type().is_dir());
                numbers.extend(inside.map(|entry| self.number(entry.path())));
            } else {
                numbers.push(self.number(path));
            }
            // A step that copies a folder takes whatever is built into it.
            numbers.extend(graph.outputs_in(path).iter().map(|&it| self.number(graph.path(it))));
            steps.iter().for_each(|step| self.by_step[step.index()].extend(&numbers));
        }
    }

    fn add_scanned(&mut self) {
        let graph = self.graph;
        graph.scan.all_files().for_each(|path| _ = self.number(path));
        let of_unit = |unit| {
            let files = graph.scan.files(unit);
            files.filter_map(|path| self.numbers.get(path.as_os_str()).copied()).collect()
        };
        let lists: Vec<Vec<_>> = (0..graph.units.len()).into_par_iter().map(of_unit).collect();
        for (step, list) in graph.unit_steps.iter().zip(lists) {
            self.by_step[step.index()].extend(list);
        }
    }

    /// What the code of each file that compilers read may open when it runs, by the file's number.
    /// The stand-in for `dependency-parser` has no bounds, so only a compiler's call reaches headers.
    pub(crate) fn opened(&self) -> Unlisted<usize> {
        let mut reader = self.graph.reader();
        let files: Vec<_> = self.files[..self.compiled].iter().map(PathBuf::as_path).collect();
        let mut opened = Unlisted::default();
        for (file, source) in self.graph.read_sources(&mut reader, &files).iter().enumerate() {
            let uses = Vec::from_iter(source.group.map(Use::Group));
            let mut reached = Reached::of(&reader.inventory, &uses);
            for call in reached.calls.iter_mut().filter(|call| call.can == Capabilities::ALL) {
                Arc::make_mut(call).can =
                    Capabilities::START | Capabilities::LOAD | Capabilities::OPEN;
            }
            let paths = reached.paths.iter().map(|(it, &sure)| (it.to_string_lossy().into(), sure));
            reached.names.extend(paths.collect::<Vec<(String, bool)>>());
            opened.add(&[file], &reached);
        }
        opened
    }
}
