//! Makes the graph from a manifest.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use petgraph::graph::NodeIndex;
use rayon::prelude::*;
use rocsift_includes::Scan;
use rocsift_inventory::is_within;
use rocsift_ninja::{Edge, Manifest, NodeId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::step::{self, Step};
use super::{commands, depfiles, pending};
use crate::model::graph::{BuildGraph, Feed, FileId, StepKind, Vertex, Wiring};
use crate::model::manifest::{edges_behind, members};
use crate::model::role::{Role, has_extension, is_c_family};
use crate::{Error, Links, Options};

pub(crate) fn graph(manifest: Manifest, options: &Options) -> Result<BuildGraph, Error> {
    let mut links = Links::default();
    let build_dir = std::path::absolute(manifest.build_dir()).unwrap_or_default();
    let build_dir = links.names(&build_dir).pop().unwrap_or(build_dir);
    let edges: Vec<_> = manifest.edges().collect();
    let steps =
        edges.par_iter().filter_map(|&edge| Step::read(&manifest, edge, &build_dir).transpose());
    let mut steps = steps.collect::<Result<Vec<_>, _>>()?;

    let mut assembler = Assembler::new(&manifest, &build_dir, &options.root, links);
    steps.iter().for_each(|step| assembler.add_outputs(step));
    steps.iter().for_each(|step| assembler.add_side_effects(step));
    assembler.index_outputs();
    steps.iter().for_each(|step| assembler.add_inputs(step));
    if options.table_only {
        super::recorded::drop_recorded_units(&manifest, &build_dir, &mut steps);
    }
    let unrecorded = depfiles::add_depfiles(&mut assembler, &steps, options.table_only)?;
    let Assembler { wiring, by_node, outputs, own_folders, .. } = assembler;

    let in_default = edges_behind(&manifest, manifest.defaults());
    let commands = commands::gather(&steps, &wiring, &in_default, &options.root, &build_dir);
    let (unit_steps, units): (Vec<_>, Vec<_>) = steps
        .into_iter()
        .filter_map(|step| Some((wiring.by_edge[step.edge.index()]?, step.units)))
        .flat_map(|(step, units)| units.into_iter().map(move |unit| (step, unit)))
        .unzip();
    let pending = pending::find(&manifest, &wiring, &build_dir);
    let mut scanning = rocsift_includes::Options::default();
    scanning.roots = vec![options.root.clone(), build_dir.clone()];
    scanning.cache_dir.clone_from(&options.cache_dir);
    scanning.pending = pending.iter().map(|&file| wiring.path(file).to_owned()).collect();
    let scan = Scan::new(&units, &scanning);

    Ok(BuildGraph {
        manifest: manifest.into(),
        root: options.root.clone(),
        project: options.project.clone(),
        source: options.source.clone(),
        build_dir,
        cache_dir: options.cache_dir.clone(),
        wiring,
        units,
        unit_steps,
        scan,
        code: Default::default(),
        commands,
        unrecorded,
        unlisted: Default::default(),
        pending,
        outputs,
        by_node,
        own_folders,
        in_default,
    })
}

pub(crate) struct Assembler<'a> {
    pub(crate) manifest: &'a Manifest,
    pub(crate) build_dir: &'a Path,
    pub(crate) wiring: Wiring,
    root: &'a Path,
    links: Links,
    /// Commands and depfiles name the same few paths again and again. These are the files behind
    /// each, and the way in which it feeds a step that names it.
    files: FxHashMap<OsString, Rc<[NodeIndex]>>,
    feeds: FxHashMap<OsString, Option<Feed>>,
    by_node: Vec<Option<NodeIndex>>,
    outputs: Vec<FileId>,
    outputs_by_name: FxHashMap<OsString, Vec<FileId>>,
    own_folders: FxHashSet<PathBuf>,
    /// The files that a source or a phony target stands for: all, and those that matter at run time.
    expansions: FxHashMap<(NodeId, bool), Rc<[NodeIndex]>>,
    /// For each file, the last step that it was made an input of.
    last_reader: FxHashMap<NodeIndex, NodeIndex>,
}

impl<'a> Assembler<'a> {
    fn new(manifest: &'a Manifest, build_dir: &'a Path, root: &'a Path, mut links: Links) -> Self {
        let own_folders = own_folders(manifest, build_dir, &mut links);
        Self {
            manifest,
            build_dir,
            wiring: Wiring { by_edge: vec![None; manifest.edge_count()], ..Wiring::default() },
            root,
            links,
            files: FxHashMap::default(),
            feeds: FxHashMap::default(),
            by_node: vec![None; manifest.node_count()],
            outputs: Vec::new(),
            outputs_by_name: FxHashMap::default(),
            own_folders,
            expansions: FxHashMap::default(),
            last_reader: FxHashMap::default(),
        }
    }

    fn add_outputs(&mut self, step: &Step) {
        let edge = self.manifest.edge(step.edge);
        let vertex = self.wiring.graph.add_node(Vertex::Step { edge: step.edge, kind: step.kind });
        self.wiring.by_edge[step.edge.index()] = Some(vertex);
        for (position, &node) in edge.outputs().iter().enumerate() {
            let path = self.links.in_real_folder(&self.build_dir.join(self.manifest.path(node)));
            let role = step::role(step.kind, edge.rule(), &path, position == 0);
            self.by_node[node.index()] = Some(self.add_output(vertex, path, role));
        }
    }

    fn add_side_effects(&mut self, step: &Step) {
        for path in &step.named.written {
            let path = self.links.in_real_folder(path);
            let declared = self.wiring.find(&path).and_then(|file| self.wiring.role(file));
            if self.is_ours(&path) && declared.is_none_or(|role| role == Role::SideEffect) {
                self.add_output(self.vertex_of(step), path, Role::SideEffect);
            }
        }
    }

    fn add_output(&mut self, step: NodeIndex, path: PathBuf, new_role: Role) -> NodeIndex {
        let file = self.file(path);
        if let Vertex::File { role, .. } = &mut self.wiring.graph[file] {
            role.get_or_insert(new_role);
        }
        self.wiring.graph.update_edge(step, file, Feed::Writes);
        file
    }

    fn index_outputs(&mut self) {
        let wiring = &self.wiring;
        let is_listed = |&file: &NodeIndex| {
            !matches!(
                wiring.role(file),
                None | Some(Role::Object | Role::Bookkeeping | Role::Stamp)
            )
        };
        self.outputs = wiring.graph.node_indices().filter(is_listed).map(FileId).collect();
        self.outputs.sort_unstable_by_key(|file| wiring.path(file.0).as_os_str());
        for &file in &self.outputs {
            let name = wiring.path(file.0).file_name().unwrap_or_default();
            self.outputs_by_name.entry(name.into()).or_default().push(file);
        }
    }

    fn add_inputs(&mut self, step: &Step) {
        let (vertex, edge) = (self.vertex_of(step), self.manifest.edge(step.edge));
        let scanned = step.kind == StepKind::Compile && !step.units.is_empty();
        for &node in edge.explicit_inputs() {
            let path = self.manifest.path(node);
            let is_source =
                step.units.iter().any(|unit| unit.source().file_name() == path.file_name());
            self.add_input(
                vertex,
                node,
                if scanned && is_source { Feed::Source } else { Feed::Declared },
            );
        }
        for &node in edge.implicit_inputs() {
            self.add_input(vertex, node, Feed::Declared);
        }
        self.add_order_only_inputs(vertex, edge, step.kind);
        self.add_named(vertex, step);
        if step.kind == StepKind::Generate {
            self.recognise_copied_program(vertex);
        }
    }

    fn add_input(&mut self, step: NodeIndex, node: NodeId, feed: Feed) {
        if let Some(file) = self.by_node[node.index()] {
            self.feed(file, step, feed);
        } else {
            self.expand(node, false).iter().for_each(|&file| self.feed(file, step, feed));
        }
    }

    fn add_order_only_inputs(&mut self, step: NodeIndex, edge: Edge<'_>, kind: StepKind) {
        for &node in edge.order_only_inputs() {
            if kind == StepKind::Compile {
                // Until the dyndep file exists, it stands for the modules that it will name.
                if edge.has_pending_dyndep() && has_extension(self.manifest.path(node), &["dd"]) {
                    self.add_input(step, node, Feed::Declared);
                }
                continue;
            }
            for &file in self.expand(node, true).iter() {
                // CMake makes a target's generators wait for every library that the target links.
                let is_linked = matches!(
                    self.wiring.role(file),
                    Some(Role::Archive | Role::Object | Role::SharedLibrary | Role::Alias)
                );
                if kind == StepKind::Link || !is_linked {
                    self.feed(file, step, Feed::RunTime);
                }
            }
        }
    }

    fn add_named(&mut self, vertex: NodeIndex, step: &Step) {
        for (path, _) in &step.named.copied {
            self.add_path(vertex, path, Feed::Undeclared);
        }
        for path in &step.named.read {
            if let Some(feed) = self.feed_of_named(path) {
                self.add_path(vertex, path, feed);
            }
        }
        for name in &step.named.libraries {
            let built = self.outputs_by_name.get(OsStr::new(name)).cloned().unwrap_or_default();
            built.into_iter().for_each(|file| self.feed(file.0, vertex, Feed::Undeclared));
            for folder in &step.named.library_path {
                if !folder.starts_with(self.build_dir) || self.root.starts_with(self.build_dir) {
                    self.add_path(vertex, &folder.join(name), Feed::Undeclared);
                }
            }
        }
    }

    /// `None` for the build's own folders, which are named as a base for other paths.
    fn feed_of_named(&mut self, path: &Path) -> Option<Feed> {
        if let Some(&feed) = self.feeds.get(path.as_os_str()) {
            return feed;
        }
        let is_output = self.wiring.find(path).and_then(|file| self.wiring.role(file)).is_some();
        let feed = if is_output || !path.is_dir() {
            Some(Feed::Undeclared)
        } else {
            let is_base =
                |it: &PathBuf| self.own_folders.contains(it) || is_within(it, self.build_dir);
            self.links.names(path).pop().filter(|real| !is_base(real)).map(|_| Feed::Folder)
        };
        *self.feeds.entry(path.into()).or_insert(feed)
    }

    /// A generator that copies or links a program beside it makes a program, not data.
    fn recognise_copied_program(&mut self, step: NodeIndex) {
        let wiring = &self.wiring;
        let programs =
            wiring.feeders(step).filter(|&(file, _)| wiring.role(file) == Some(Role::Executable));
        let folders: Vec<_> = programs.map(|(file, _)| wiring.path(file).parent()).collect();
        let is_copy = |&file: &NodeIndex| {
            let folder = wiring.path(file).parent();
            wiring.role(file) == Some(Role::Data)
                && wiring.path(file).extension().is_none()
                && folder.is_some_and(|folder| folder.ends_with("bin"))
                && folders.contains(&folder)
        };
        for file in wiring.fed(step).filter(is_copy).collect::<Vec<_>>() {
            if let Vertex::File { role, .. } = &mut self.wiring.graph[file] {
                *role = Some(Role::Executable);
            }
        }
    }

    /// Makes an absolute path, and each link on the way to it, an input of a step.
    pub(crate) fn add_path(&mut self, step: NodeIndex, path: &Path, feed: Feed) {
        for &file in self.files(path).iter() {
            if self.wiring.graph.find_edge(step, file).is_none() {
                self.feed(file, step, feed);
            }
        }
    }

    pub(crate) fn vertex_of(&self, step: &Step) -> NodeIndex {
        self.wiring.by_edge[step.edge.index()].expect("every step has a vertex")
    }

    fn feed(&mut self, file: NodeIndex, step: NodeIndex, feed: Feed) {
        // A named input must be known as undeclared even if the step also waits for it.
        if self.last_reader.insert(file, step) != Some(step) {
            self.wiring.graph.add_edge(file, step, feed);
        } else if feed == Feed::Undeclared
            && let Some(edge) = self.wiring.graph.find_edge(file, step)
            && self.wiring.graph[edge] == Feed::RunTime
        {
            self.wiring.graph[edge] = feed;
        }
    }

    fn expand(&mut self, node: NodeId, at_run_time: bool) -> Rc<[NodeIndex]> {
        if let Some(files) = self.expansions.get(&(node, at_run_time)) {
            return Rc::clone(files);
        }
        let mut files = Vec::new();
        for member in members(self.manifest, vec![node]) {
            let path = self.manifest.path(member);
            match self.by_node[member.index()] {
                _ if at_run_time && is_c_family(path) => {}
                // A target that declares its by-products is known by those.
                Some(file) if at_run_time && self.is_stamp_with_products(file) => {}
                Some(file) => files.push(file),
                None => files.extend(self.files(&self.build_dir.join(path)).iter()),
            }
        }
        Rc::clone(self.expansions.entry((node, at_run_time)).or_insert(files.into()))
    }

    fn is_stamp_with_products(&self, file: NodeIndex) -> bool {
        let wiring = &self.wiring;
        wiring.role(file) == Some(Role::Stamp)
            && wiring.feeders(file).all(|(step, _)| {
                let mut products = wiring.products(step).peekable();
                products.peek().is_some() && products.all(|file| is_c_family(wiring.path(file)))
            })
    }

    fn files(&mut self, path: &Path) -> Rc<[NodeIndex]> {
        if let Some(files) = self.files.get(path.as_os_str()) {
            return Rc::clone(files);
        }
        let mut names = self.links.names(path);
        names.retain(|name| self.is_ours(name));
        let files = names.into_iter().map(|name| self.file(name)).collect();
        Rc::clone(self.files.entry(path.into()).or_insert(files))
    }

    fn file(&mut self, path: PathBuf) -> NodeIndex {
        self.wiring.find(&path).unwrap_or_else(|| {
            let key = path.clone().into_os_string();
            let file = self.wiring.graph.add_node(Vertex::File { path, role: None });
            self.wiring.by_path.insert(key, file);
            file
        })
    }

    /// Whether the file can change at all. What git keeps for itself is never an input.
    fn is_ours(&self, path: &Path) -> bool {
        match [self.build_dir, self.root].into_iter().find(|root| is_within(path, root)) {
            Some(root) => !is_in_git_dir(&path.as_os_str().as_bytes()[root.as_os_str().len()..]),
            None => self.wiring.find(path).is_some(),
        }
    }
}

pub(super) fn is_in_git_dir(path: &[u8]) -> bool {
    path.split(|&byte| byte == b'/').any(|part| part == b".git")
}

fn own_folders(manifest: &Manifest, build_dir: &Path, links: &mut Links) -> FxHashSet<PathBuf> {
    let configure =
        manifest.edges().filter(|edge| matches!(edge.rule(), "RERUN_CMAKE" | "REGENERATE_BUILD"));
    let inputs =
        configure.flat_map(|edge| edge.explicit_inputs().iter().chain(edge.implicit_inputs()));
    let mut folders = FxHashSet::default();
    for path in inputs.map(|&node| manifest.path(node)) {
        if path.ends_with("CMakeLists.txt") || path.ends_with("meson.build") {
            let path = links.in_real_folder(&build_dir.join(path));
            folders.extend(path.ancestors().skip(1).map(Path::to_owned));
        }
    }
    folders
}
