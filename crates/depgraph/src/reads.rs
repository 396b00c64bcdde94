//! The files that each step reads, from every witness, for questions about all files at once.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use petgraph::graph::NodeIndex;
use rayon::prelude::*;
use rocsift_inventory::absolute;
use rocsift_ninja::DepsLog;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Links;
use crate::evidence::log_path;
use crate::graph::{BuildGraph, Feed};
use crate::includers;
use crate::kinds::{Role, is_c_family, is_script};
use crate::mentions::{self, Context};

pub(crate) struct Reads<'g> {
    graph: &'g BuildGraph,
    /// Every file that some step is known to read. Its position is its number.
    pub(crate) files: Vec<PathBuf>,
    numbers: FxHashMap<OsString, u32>,
    /// By vertex. A file may be listed twice.
    pub(crate) by_step: Vec<Vec<u32>>,
    /// By unit: whether a build has shown what it includes, so that the scan's gaps are no matter.
    witnessed: Vec<bool>,
    has_gaps: bool,
    /// The steps that may open a file at run time.
    opened_by: FxHashMap<usize, Vec<NodeIndex>>,
}

impl<'g> Reads<'g> {
    pub(crate) fn new(graph: &'g BuildGraph, root: &Path, project_files: &[PathBuf]) -> Self {
        let mut reads = Self {
            graph,
            files: Vec::new(),
            numbers: FxHashMap::default(),
            by_step: vec![Vec::new(); graph.wiring.graph.node_count()],
            witnessed: Vec::new(),
            has_gaps: false,
            opened_by: FxHashMap::default(),
        };
        reads.add_recorded(root);
        // The record of HIP code lists the host pass alone.
        let is_witnessed = |(unit, step): (usize, &NodeIndex)| {
            !reads.by_step[step.index()].is_empty()
                && (graph.scan.device_targets(unit).is_empty()
                    || !graph.units[unit].source().exists())
        };
        reads.witnessed = graph.unit_steps.iter().enumerate().map(is_witnessed).collect();
        reads.has_gaps = reads.witnessed.contains(&false)
            && !(graph.warnings().is_empty() && graph.scan.pending_units().is_empty());
        reads.add_scanned();
        let compiled = reads.files.len();
        reads.add_declared();
        reads.add_mentioned(compiled, project_files);
        reads
    }

    /// The steps that may read a file, besides those that are known to.
    pub(crate) fn possible_readers(&self, file: usize) -> impl Iterator<Item = NodeIndex> {
        let (graph, path) = (self.graph, &self.files[file]);
        let units = self.has_gaps.then(|| graph.scan.possible_readers(path, &|_| true));
        let units = units.into_iter().flatten().filter(|&unit| !self.witnessed[unit]);
        let folders = path.ancestors().skip(1).filter_map(|folder| graph.wiring.find(folder));
        (units.map(|unit| graph.unit_steps[unit]))
            .chain(graph.guesses.steps_reading_kind_of(path).iter().copied())
            .chain(folders.flat_map(|folder| graph.wiring.fed(folder)))
            .chain(self.opened_by.get(&file).into_iter().flatten().copied())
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

    /// Finds the files that a string or a script names, such as a kernel that is compiled at run
    /// time, and what those include. The first `compiled` files are those that compilers read.
    fn add_mentioned(&mut self, compiled: usize, project_files: &[PathBuf]) {
        let wiring = &self.graph.wiring;
        let sources: Vec<_> = self.files[..compiled].iter().map(PathBuf::as_path).collect();
        let compiled: FxHashSet<_> = sources.iter().copied().collect();
        let c_family = project_files.iter().map(PathBuf::as_path).filter(|path| is_c_family(path));
        let c_family: Vec<_> = c_family.collect();
        let unread = c_family.iter().filter(|path| !self.numbers.contains_key(path.as_os_str()));
        let paths: Vec<_> =
            self.files.iter().map(PathBuf::as_path).chain(unread.copied()).collect();
        let takers = |path| wiring.find(path).into_iter().flat_map(|file| wiring.fed(file));

        let mut openers: FxHashMap<&Path, Vec<NodeIndex>> = FxHashMap::default();
        let mut named_in = vec![Vec::new(); self.files.len()];
        let strings = mentions::find(&paths, &sources, Context::String);
        for (source, file) in strings.into_iter().chain(self.graph.fragments(&paths)) {
            named_in[self.numbers[source.as_os_str()] as usize].push(paths[file]);
        }
        for (step, read) in wiring.graph.node_indices().zip(&self.by_step) {
            for &path in read.iter().flat_map(|&source| &named_in[source as usize]) {
                openers.entry(path).or_default().push(step);
            }
        }
        let scripts: Vec<_> = paths.iter().copied().filter(|path| is_script(path)).collect();
        let mut named = mentions::find(&paths, &scripts, Context::Anywhere);
        named.extend(mentions::find(&paths, &self.graph.unscanned_texts(), Context::Directive));
        for (script, file) in named {
            openers.entry(paths[file]).or_default().extend(takers(script));
        }
        // A generator that embeds a kernel's text stands for the kernel's run-time compiler.
        let embeds =
            |&step: &NodeIndex| wiring.fed(step).all(|it| wiring.role(it) != Some(Role::Object));
        for &path in c_family.iter().filter(|path| !compiled.contains(**path)) {
            takers(path)
                .filter(embeds)
                .for_each(|step| openers.entry(path).or_default().push(step));
        }

        let includes = if openers.is_empty() { FxHashMap::default() } else { includes(c_family) };
        for (opened, mut steps) in openers {
            steps.sort_unstable();
            steps.dedup();
            let mut seen = FxHashSet::from_iter([opened]);
            let mut stack = vec![opened];
            while let Some(path) = stack.pop() {
                if let Some(&file) = self.numbers.get(path.as_os_str()) {
                    self.opened_by.entry(file as usize).or_default().extend(&steps);
                }
                if !compiled.contains(opened) {
                    stack.extend(
                        includes.get(path).into_iter().flatten().filter(|it| seen.insert(it)),
                    );
                }
            }
        }
    }
}

/// The files that each of `files` may include, judged by their paths alone.
fn includes(files: Vec<&Path>) -> FxHashMap<&Path, Vec<&Path>> {
    let mut includes: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for (file, includers) in includers::among(&files, None) {
        for includer in includers {
            includes.entry(includer).or_default().push(Path::new(file));
        }
    }
    includes
}
