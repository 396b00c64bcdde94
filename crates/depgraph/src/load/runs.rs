//! What the scripts and programs that steps run read, beyond what their commands name.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use petgraph::Direction;
use petgraph::graph::NodeIndex;
use petgraph::visit::EdgeRef;
use rocsift_inventory::{Capabilities, Inventory, Use, is_within, split};
use rocsift_ninja::NodeId;
use rocsift_references::{Project, Reached, Reader, Scope, is_c_family, is_script};
use rocsift_syntax::shell::Word;
use rocsift_syntax::text::file_name;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::assemble::is_in_git_dir;
use super::{code, unseen};
use crate::model::graph::{BuildGraph, Feed, FileId, StepKind, Vertex};
use crate::model::manifest::{inputs, members};
use crate::model::role::Role;
use crate::{Error, Links, Options};

/// Reads the project's code, and gives each step what that makes it read.
pub(crate) fn follow(graph: &mut BuildGraph, options: &Options) -> Result<(), Error> {
    let mut reader = graph.reader();
    if !options.table_only {
        graph.code = code::read(graph, &mut reader);
    }
    let with_units: FxHashSet<_> = graph.unit_steps.iter().copied().collect();
    let (mut steps, mut is_text) = (Vec::new(), FxHashMap::default());
    for step in graph.wiring.steps().collect::<Vec<_>>() {
        let (uses, only_read) =
            read_step(graph, &mut reader, step, with_units.contains(&step), &mut is_text)?;
        if !uses.is_empty() && !with_units.contains(&step) {
            unseen::add(graph, &mut reader.inventory, step, &uses, &only_read);
        }
        steps.extend((!uses.is_empty()).then_some((step, uses, only_read)));
    }
    reader.close(&options.bounds, steps.iter_mut().map(|(_, uses, _)| uses));
    let mut common = Common { inventory: &reader.inventory, parts: IndexMap::default() };
    let (mut files, mut programs) = (Files::default(), FxHashMap::default());
    for (step, uses, only_read) in steps {
        let (groups, direct): (_, Vec<_>) =
            uses.into_iter().partition(|it| matches!(it, Use::Group(_)));
        let mut own = Part::of(graph, &mut files, common.inventory, &direct);
        let scripts = common.find(graph, &mut files, groups);
        let started =
            started(graph, step, [&own, &common.parts[scripts]], &only_read, &mut programs);
        let code = started.iter().filter_map(|&it| graph.code_of(FileId(it))).map(Use::Group);
        let code = code.collect();
        let shared = [scripts, common.find(graph, &mut files, code)];
        let parts = || shared.iter().map(|&at| &common.parts[at]).chain([&own]);

        let started = started.into_iter().map(|file| (file, Feed::Undeclared));
        feed(graph, step, started.chain(parts().flat_map(|it| it.files.iter().copied())));
        // A fresh depfile lists all that the step read.
        let is_recorded = graph.wiring.feeders(step).any(|(_, feed)| feed == Feed::Recorded);
        let is_listed = is_recorded && !graph.unrecorded.lacks_depfile(step);
        let is_open = !is_listed && parts().any(|it| !it.reached.calls.is_empty());
        own.add_step(step, is_open);
        own.finish(graph);
        shared.into_iter().for_each(|at| common.parts[at].add_step(step, is_open));
    }
    common.parts.into_values().for_each(|part| part.finish(graph));
    graph.code.inventory = reader.inventory;
    Ok(())
}

/// All that some of a step's uses lead to, and the steps that have those uses.
struct Part {
    reached: Reached,
    files: Vec<(NodeIndex, Feed)>,
    /// The programs and libraries of the build among the files.
    programs: Vec<NodeIndex>,
    /// The steps for which calls and guesses count, and the others.
    open: Vec<NodeIndex>,
    closed: Vec<NodeIndex>,
}

impl Part {
    fn of(graph: &mut BuildGraph, files: &mut Files, inventory: &Inventory, uses: &[Use]) -> Self {
        let reached = Reached::of(inventory, uses);
        let outputs = reached.paths.keys().filter_map(|path| graph.output(path.as_ref()));
        let programs = outputs.filter(|&it| graph.code_of(it).is_some()).map(|it| it.0).collect();
        let files = files.of(graph, &reached);
        Self { reached, files, programs, open: Vec::new(), closed: Vec::new() }
    }

    fn add_step(&mut self, step: NodeIndex, is_open: bool) {
        if is_open { &mut self.open } else { &mut self.closed }.push(step);
    }

    fn finish(mut self, graph: &mut BuildGraph) {
        graph.unlisted.add(&self.open, &self.reached);
        self.reached.calls.clear();
        self.reached.guesses.clear();
        graph.unlisted.add(&self.closed, &self.reached);
    }
}

/// Thousands of steps may run the same scripts and programs, whose code is followed once.
struct Common<'i> {
    inventory: &'i Inventory,
    parts: IndexMap<Vec<Use>, Part, FxBuildHasher>,
}

impl Common<'_> {
    /// The position of the part for these groups.
    fn find(&mut self, graph: &mut BuildGraph, files: &mut Files, groups: Vec<Use>) -> usize {
        self.parts.get_index_of(&groups).unwrap_or_else(|| {
            let part = Part::of(graph, files, self.inventory, &groups);
            self.parts.insert_full(groups, part).0
        })
    }
}

impl BuildGraph {
    /// A reader that knows this build's outputs.
    pub(crate) fn reader(&self) -> Reader {
        let outputs: Vec<_> = self.outputs.iter().map(|&file| self.path(file).to_owned()).collect();
        let mut project = Project::new(&self.project);
        (project.build, project.outputs) = (Some(self.build_dir()), &outputs);
        let stale = self.pending_files();
        (project.source, project.stale) = (self.source.as_deref(), &stale);
        Reader::new(&project)
    }
}

/// What a step uses, and the files that its command names without starting them. `is_text` keeps
/// which inputs are files of some other kind than C.
fn read_step(
    graph: &BuildGraph,
    reader: &mut Reader,
    step: NodeIndex,
    has_units: bool,
    is_text: &mut FxHashMap<NodeIndex, bool>,
) -> Result<(Vec<Use>, Vec<PathBuf>), Error> {
    let wiring = &graph.wiring;
    let Some((edge, kind)) = wiring.step(step) else { return Ok(Default::default()) };
    let is_text = |&(file, feed): &(NodeIndex, Feed)| {
        let look = || !is_c_family(wiring.path(file)) && wiring.path(file).is_file();
        matches!(feed, Feed::Declared | Feed::Undeclared)
            && wiring.role(file).is_none()
            && *is_text.entry(file).or_insert_with(look)
    };
    let texts: Vec<_> = wiring.feeders(step).filter(is_text).map(|it| wiring.path(it.0)).collect();
    if kind == StepKind::Alias || kind == StepKind::Compile && texts.is_empty() {
        return Ok(Default::default());
    }
    let command = graph.manifest.edge(edge).command()?;
    let command = command.as_encoded_bytes();
    let holds = |text: &[u8]| memchr::memmem::find(command, text).is_some();
    let mut scope = Scope::of_step(wiring.path(step), &graph.build_dir);
    let has_depfile = graph.unrecorded.lacks_depfile(step)
        || wiring.feeders(step).any(|it| it.1 == Feed::Recorded);
    scope.set_knows_includes(has_units || kind != StepKind::Generate || has_depfile);
    // CMake puts the commands of POST_BUILD and PRE_LINK, each after a `cd`, around the link.
    if kind == StepKind::Generate || kind == StepKind::Link && holds(b"cd ") {
        let links = |words: &[Word<'_>]| {
            kind == StepKind::Link && words.iter().any(|it| it.text.ends_with(b".o"))
        };
        reader.line_where(&mut scope, command, |words| !links(words));
    }
    for text in texts {
        // A generator's scripts are in its command. A compiler's is its launcher, or a macro's value.
        let is_quoted = || holds(&[b"\"", text.as_os_str().as_encoded_bytes()].concat());
        let counts = match kind {
            StepKind::Compile => (is_script(text) || text.extension().is_none()) && !is_quoted(),
            _ => {
                !is_script(text) && text.extension().is_some()
                    || kind == StepKind::Link && !holds(b"cd ")
            }
        };
        if counts {
            reader.path(&mut scope, text.into());
        }
    }
    let only_read = scope.only_read();
    Ok((scope.finish(), only_read))
}

/// The programs and libraries of the build that a step runs. `programs` keeps those behind a node.
fn started(
    graph: &BuildGraph,
    step: NodeIndex,
    parts: [&Part; 2],
    only_read: &[PathBuf],
    programs: &mut FxHashMap<NodeId, Vec<NodeIndex>>,
) -> Vec<NodeIndex> {
    let wiring = &graph.wiring;
    let mut started: Vec<_> = parts.iter().flat_map(|it| &it.programs).copied().collect();
    started.retain(|&file| {
        !only_read.iter().any(|it| it.as_os_str() == wiring.path(file).as_os_str())
    });
    // A step can count on finding only the outputs that it waits for.
    let mut calls = parts.iter().flat_map(|it| &it.reached.calls);
    let runs_any = calls.any(|call| call.can.meets(Capabilities::START | Capabilities::LOAD));
    let names = || parts.iter().flat_map(|it| it.reached.names.keys());
    if let Some((edge, _)) = wiring.step(step).filter(|_| runs_any || names().next().is_some()) {
        let last_names: FxHashSet<_> =
            names().map(|name| file_name(name.trim_end_matches('/')).as_bytes()).collect();
        let is_named = |file| {
            let path = wiring.path(file);
            split(path).is_some_and(|(_, name)| last_names.contains(name.as_encoded_bytes()))
                && names().any(|name| path.ends_with(name))
        };
        for &node in inputs(graph.manifest.edge(edge)) {
            let awaited = programs.entry(node).or_insert_with(|| programs_behind(graph, node));
            started.extend(awaited.iter().filter(|&&file| runs_any || is_named(file)));
        }
    }
    started.sort_unstable();
    started.dedup();
    started
}

fn programs_behind(graph: &BuildGraph, node: NodeId) -> Vec<NodeIndex> {
    let files = members(&graph.manifest, vec![node]).into_iter().filter_map(|it| graph.file_of(it));
    let is_program = |&file: &FileId| {
        matches!(graph.role(file), Some(Role::Executable | Role::SharedLibrary | Role::Alias))
            && graph.code_of(file).is_some()
    };
    files.filter(is_program).map(|file| file.0).collect()
}

/// The vertices that opening a path depends on, and whether each is a folder.
#[derive(Default)]
struct Files {
    links: Links,
    known: FxHashMap<OsString, Vec<(NodeIndex, bool)>>,
}

impl Files {
    fn of(&mut self, graph: &mut BuildGraph, reached: &Reached) -> Vec<(NodeIndex, Feed)> {
        let mut found = Vec::new();
        for (path, &is_sure) in &reached.paths {
            let files = self.known.entry(path.into()).or_insert_with(|| {
                self.links
                    .names(path.as_ref())
                    .into_iter()
                    .filter_map(|it| add_path(graph, it))
                    .collect()
            });
            found.extend(files.iter().map(|&(file, is_folder)| {
                (file, if is_folder || !is_sure { Feed::Folder } else { Feed::Undeclared })
            }));
        }
        found
    }
}

fn add_path(graph: &mut BuildGraph, path: PathBuf) -> Option<(NodeIndex, bool)> {
    let is_ours = is_within(&path, &graph.root) || is_within(&path, &graph.build_dir);
    let is_folder = graph.output(&path).is_none() && path.is_dir();
    // The build's own folders are named as a base for other paths, not to be read.
    let is_base = |it: &Path| graph.configures(it) || is_within(it, &graph.build_dir);
    if !is_ours || is_folder && is_base(&path) || is_in_git_dir(path.as_os_str().as_encoded_bytes())
    {
        return None;
    }
    let file = graph.wiring.find(&path).unwrap_or_else(|| {
        let file = graph.wiring.graph.add_node(Vertex::File { path: path.clone(), role: None });
        graph.wiring.by_path.insert(path.into(), file);
        file
    });
    Some((file, is_folder))
}

/// Lets a step read files, other than its own outputs.
fn feed(graph: &mut BuildGraph, step: NodeIndex, read: impl Iterator<Item = (NodeIndex, Feed)>) {
    let graph = &mut graph.wiring.graph;
    let (outputs, old_edges): (FxHashSet<_>, _) =
        (graph.neighbors(step).collect(), graph.edge_count());
    let mut edges = FxHashMap::default();
    for edge in graph.edges_directed(step, Direction::Incoming) {
        edges.entry(edge.source()).or_insert(edge.id());
    }
    for (file, feed) in read.filter(|(file, _)| !outputs.contains(file)) {
        let edge = *edges.entry(file).or_insert_with(|| graph.add_edge(file, step, feed));
        if feed == Feed::Undeclared && (graph[edge] == Feed::RunTime || edge.index() >= old_edges) {
            graph[edge] = feed;
        }
    }
}
