//! Finds what Python files import and call, without importing them.
//!
//! A [`Resolver`] parses a file and follows its imports. It evaluates strings as far as it can: a
//! part that it cannot know stands for anything, so `import_module(f"kern.backends.{name}")`
//! depends on every backend. Each [`Module`] that it meets is handed back with the calls that reach
//! outside the program, for `rocsift-references` to weigh.
//!
//! ```no_run
//! use rocsift_imports::Resolver;
//!
//! let mut resolver = Resolver::new(vec!["/project/src".into()], &[], &[]).in_project("/project");
//! for file in resolver.files("/project/tools/generate.py".as_ref()) {
//!     println!("{}", file.display());
//! }
//! ```
//!
//! It does not see what native code imports, or what installed packages load by themselves.

mod disk;
mod graph;
mod link;
mod name_index;
mod scan;
mod text;

use std::collections::BTreeSet;
use std::mem::{replace, take};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use rocsift_inventory::{GroupId, Inventory, Use};
use rustc_hash::{FxHashMap, FxHashSet};

pub use crate::disk::Disk;
use crate::graph::Graph;
use crate::link::{Edges, Linker, Node, Origin};
pub use crate::name_index::NameIndex;
use crate::scan::Language;
pub use crate::scan::outline::{Function, Outline};
pub use crate::scan::{Action, Call, Role};

/// What a module does besides importing. Its strings hold the marks of `rocsift_syntax::text`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Module {
    /// The group that holds its imports.
    pub group: GroupId,
    /// Its file.
    pub file: PathBuf,
    /// The calls that start, load, compile or open something.
    pub calls: Vec<Call>,
    /// Its other strings.
    pub strings: Vec<(String, Role)>,
    /// Why it could not be read in full, so that it may do anything.
    pub problem: Option<String>,
}

/// Follows imports along one search path. Each file is read once.
///
/// It remembers the groups that it has added, so give it the same [`Inventory`] every time. All
/// paths are absolute.
pub struct Resolver {
    linker: Linker,
    graph: Graph,
    /// The graphs of the search paths that are not in use now.
    parked: FxHashMap<Vec<PathBuf>, Graph>,
}

impl Resolver {
    /// A resolver for this `sys.path`, less the standard library and installed packages.
    ///
    /// The build's `outputs` and the `deleted` files are found as if they were on disk.
    pub fn new(search_path: Vec<PathBuf>, outputs: &[PathBuf], deleted: &[PathBuf]) -> Self {
        let mut linker = Linker::default();
        linker.disk = Disk::new(outputs, deleted);
        linker.search_path = distinct(search_path);
        Self { linker, graph: Graph::default(), parked: FxHashMap::default() }
    }

    /// Goes on for a program with another search path. What is known of the files is kept, so
    /// this is much cheaper than a new resolver.
    pub fn switch(&mut self, search_path: Vec<PathBuf>) {
        let next = distinct(search_path);
        if next != self.linker.search_path {
            let graph = self.parked.remove(&next).unwrap_or_default();
            let last = replace(&mut self.linker.search_path, next);
            self.parked.insert(last, replace(&mut self.graph, graph));
        }
    }

    /// The search path, with what [`import_together`](Self::import_together) added.
    pub fn search_path(&self) -> &[PathBuf] {
        &self.linker.search_path
    }

    /// The files that it can find.
    pub fn disk(&mut self) -> &mut Disk {
        &mut self.linker.disk
    }

    /// Looks in the whole project for a module that the search path lacks. This finds packages
    /// that are installed, or put on the path by means that cannot be followed.
    #[must_use]
    pub fn in_project(mut self, root: impl Into<PathBuf>) -> Self {
        self.linker.disk.project = Some(root.into());
        self
    }

    /// Adds a folder that relative paths may start in. A file's own folder always is one.
    pub fn add_working_dir(&mut self, folder: impl Into<PathBuf>) {
        self.linker.working_dirs.push(folder.into());
    }

    /// Lets a string stand for a module, as the name of a console script or of an entry point
    /// group does.
    pub fn add_alias(&mut self, word: impl Into<String>, module: impl Into<String>) {
        self.linker.aliases.entry(word.into()).or_default().push(module.into());
    }

    /// Whether a word stands for a module.
    pub fn is_alias(&self, word: &str) -> bool {
        self.linker.aliases.contains_key(word)
    }

    /// Says that a package is installed from a folder with another name.
    pub fn add_package(&mut self, name: impl Into<String>, folder: impl Into<PathBuf>) {
        self.linker.renamed.push((name.into(), folder.into()));
    }

    /// Takes `source` for the text of a file, as for the code after `python -c`.
    pub fn define(&mut self, file: &Path, source: &str) {
        self.linker.facts.insert((file.into(), Language::Python), scan::python(source, "").into());
    }

    /// The modules that were given a group since the last call.
    pub fn take_modules(&mut self) -> Vec<Module> {
        let linker = &mut self.linker;
        let modules = take(&mut linker.exported).into_iter().map(|(group, file, language)| {
            let facts = linker.facts(&file, language);
            let mut spell = |text: &mut String| *text = linker.spell(&file, text);
            let mut calls = Vec::from_iter(facts.calls.iter().cloned());
            for call in &mut calls {
                match &mut call.action {
                    Action::Start(words) => words.iter_mut().for_each(&mut spell),
                    Action::Shell(it) | Action::Run(it) | Action::Load(it) | Action::Open(it) => {
                        spell(it)
                    }
                    Action::Compile | Action::Import | Action::Anything => {}
                }
            }
            let mut strings = Vec::from_iter(facts.texts.iter().cloned());
            strings.iter_mut().for_each(|(text, _)| spell(text));
            Module { group, file, calls, strings, problem: facts.problem.clone() }
        });
        modules.collect()
    }

    /// What running a script uses. Its own folder is searched too.
    pub fn file(&mut self, inventory: &mut Inventory, script: &Path) -> Use {
        if let Some(known) = self.graph.scripts.get(script) {
            return known.clone();
        }
        let edges = self.script(script);
        let used =
            self.graph.export(&mut self.linker, inventory, &script.display().to_string(), edges);
        self.graph.scripts.insert(script.to_owned(), used.clone());
        used
    }

    /// What importing a module uses, or running it with `python -m`.
    pub fn module(&mut self, inventory: &mut Inventory, name: &str) -> Use {
        let mut edges = Edges::default();
        let origin = Origin::new(Path::new("/"), Vec::new());
        self.linker.link_import(&origin, &format!("{name}.__main__"), &mut edges);
        self.linker.link_string(&origin, name, &mut edges);
        self.search_added_roots(&mut edges, Vec::new());
        self.graph.export(&mut self.linker, inventory, &format!("import {name}"), edges)
    }

    /// Reads files that one process imports, as pytest does its tests: a folder that one of them
    /// puts on the search path is searched for all. Follow it with [`imported`](Self::imported).
    pub fn import_together(&mut self, files: &[PathBuf]) {
        loop {
            let nodes = files.iter().map(|file| Node::File(file.clone(), Language::Python));
            let starts = self.graph.add(&mut self.linker, nodes);
            let roots = self.added_roots(&self.graph.closure(&starts));
            if roots.is_empty() {
                return;
            }
            self.linker.search_path.extend(roots);
            self.graph = Graph::default();
        }
    }

    /// What a file uses when it is imported, and not run as a script.
    pub fn imported(&mut self, inventory: &mut Inventory, file: &Path) -> Use {
        self.export_file(inventory, file, Language::Python)
    }

    /// What the `>>>` examples in a module or a text file use.
    pub fn doctests(&mut self, inventory: &mut Inventory, file: &Path) -> Use {
        self.export_file(inventory, file, Language::Doctest)
    }

    /// The modules that a file names in `pytest_plugins`.
    pub fn plugins_of(&mut self, file: &Path) -> Vec<String> {
        self.linker.facts(file, Language::Python).plugins.iter().cloned().collect()
    }

    /// Those of a file and of the modules behind it whose import can alter the process, as by
    /// setting a variable.
    pub fn acting_on_import(&mut self, file: &Path) -> Vec<PathBuf> {
        let start = [Node::File(file.into(), Language::Python)];
        let starts = self.graph.add(&mut self.linker, start.into_iter());
        let nodes = self.graph.closure(&starts).into_iter().map(|id| &self.graph.vertices[id].node);
        let acting = nodes.filter_map(|node| match node {
            Node::File(file, language) if self.linker.facts(file, *language).acts_on_import => {
                Some(file.clone())
            }
            _ => None,
        });
        acting.collect()
    }

    /// The modules that a script may import, itself included, sorted. They exist, are build
    /// outputs, or were deleted.
    pub fn files(&mut self, script: &Path) -> Vec<PathBuf> {
        let nodes = self.script(script).nodes;
        let starts = self.graph.add(&mut self.linker, nodes.into_iter());
        let reached = self.graph.closure(&starts).into_iter();
        let paths: BTreeSet<_> = reached.flat_map(|id| &self.graph.vertices[id].paths).collect();
        paths
            .into_iter()
            .filter(|path| self.linker.disk.is_folder(path).is_some())
            .cloned()
            .collect()
    }

    fn export_file(&mut self, inventory: &mut Inventory, file: &Path, language: Language) -> Use {
        self.graph.export(&mut self.linker, inventory, "", Edges::to(file, language))
    }

    fn script(&mut self, script: &Path) -> Edges {
        let mut edges = Edges::to(script, Language::Python);
        self.search_added_roots(&mut edges, Vec::from_iter(script.parent().map(Path::to_owned)));
        edges
    }

    /// A module's group is shared by all programs, so what it finds only through one program's
    /// additions to the search path is added to that program's own edges.
    fn search_added_roots(&mut self, edges: &mut Edges, own_roots: Vec<PathBuf>) {
        loop {
            let starts = self.graph.add(&mut self.linker, edges.nodes.iter().cloned());
            let closure = self.graph.closure(&starts);
            let roots = [own_roots.clone(), self.added_roots(&closure)].concat();
            let known = edges.nodes.len();
            // Only what these roots hold can be found now and not before.
            let held = self.linker.disk.stems_in(&roots);
            let may_be_held = |name: &&String| {
                let top = name.split('.').next().unwrap_or_default();
                held.contains(top) || top.contains(text::is_wild)
            };
            let reached: FxHashSet<_> =
                closure.iter().map(|&id| &self.graph.vertices[id].node).collect();
            for node in &reached {
                let Node::File(file, language) = node else { continue };
                let facts = self.linker.facts(file, *language);
                for name in facts.imports.iter().filter(may_be_held) {
                    let mut found = Edges::default();
                    self.linker.link_found(
                        &Origin::new(file, roots.clone()),
                        name,
                        false,
                        &mut found,
                    );
                    edges.nodes.extend(found.nodes.into_iter().filter(|it| !reached.contains(it)));
                    edges.paths.extend(found.paths);
                }
            }
            if edges.nodes.len() == known {
                return;
            }
        }
    }

    /// The folders that these files put on the search path, and that it lacks.
    fn added_roots(&mut self, ids: &[graph::Id]) -> Vec<PathBuf> {
        let mut roots = BTreeSet::new();
        for &id in ids {
            if let Node::File(file, language) = &self.graph.vertices[id].node {
                let facts = self.linker.facts(file, *language);
                roots.extend(self.linker.added_roots(file, &facts));
            }
        }
        roots.into_iter().filter(|root| !self.linker.search_path.contains(root)).collect()
    }
}

fn distinct(folders: Vec<PathBuf>) -> Vec<PathBuf> {
    Vec::from_iter(IndexSet::<_>::from_iter(folders))
}
