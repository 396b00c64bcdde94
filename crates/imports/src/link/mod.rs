//! Turns what a file says into edges: to other files, and to things that lead no further.

mod modules;
mod patterns;
mod strings;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use rocsift_inventory::Use;
use rustc_hash::{FxHashMap, FxHashSet};

use self::patterns::Matches;
use crate::disk::Disk;
use crate::scan::{self, Facts, Language, Role};

/// Something with edges of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Node {
    File(PathBuf, Language),
    Matches(Matches),
    /// The places on the search path where a top-level module would be found.
    Lookup(String),
    /// What an import of an unknown name could find.
    AnyModule,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    Node(Node),
    Leaf(Use),
}

impl Target {
    pub(crate) fn is_among(&self, nodes: &FxHashSet<&Node>) -> bool {
        matches!(self, Self::Node(node) if nodes.contains(node))
    }
}

/// Targets, each with whether it is more than a guess.
#[derive(Default)]
pub(crate) struct Edges(pub BTreeMap<Target, bool>);

impl Edges {
    fn add(&mut self, target: Target, certain: bool) {
        *self.0.entry(target).or_default() |= certain;
    }

    pub(crate) fn extend(&mut self, more: Self) {
        more.0.into_iter().for_each(|(target, certain)| self.add(target, certain));
    }

    fn leaf(&mut self, used: Use, certain: bool) {
        self.add(Target::Leaf(used), certain);
    }

    pub(crate) fn node(&mut self, node: Node, certain: bool) {
        self.add(Target::Node(node), certain);
    }

    fn file(&mut self, path: PathBuf, certain: bool) {
        match Language::of(&path) {
            Some(language) => self.node(Node::File(path, language), certain),
            None => self.leaf(Use::Path(path), certain),
        }
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.0.keys().filter_map(|target| match target {
            Target::Node(node) => Some(node),
            Target::Leaf(_) => None,
        })
    }

    fn python_files(&self) -> Vec<PathBuf> {
        let files = self.nodes().filter_map(|node| match node {
            Node::File(path, Language::Python) => Some(path.clone()),
            _ => None,
        });
        files.collect()
    }
}

/// The file whose names are being looked up.
pub(crate) struct Origin<'a> {
    pub file: &'a Path,
    pub folder: &'a Path,
    /// Folders that it searches besides the search path.
    pub roots: Vec<PathBuf>,
}

impl<'a> Origin<'a> {
    pub(crate) fn new(file: &'a Path, roots: Vec<PathBuf>) -> Self {
        Self { file, folder: file.parent().unwrap_or(file), roots }
    }
}

#[derive(Default)]
pub(crate) struct Linker {
    pub disk: Disk,
    pub search_path: Vec<PathBuf>,
    pub working_dirs: Vec<PathBuf>,
    /// Words that stand for modules: console scripts and entry point groups.
    pub aliases: FxHashMap<String, Vec<String>>,
    /// Packages whose folder has another name.
    pub renamed: Vec<(String, PathBuf)>,
    pub most_followed: Option<usize>,
    facts: FxHashMap<(PathBuf, Language), Arc<Facts>>,
    /// Whether each glob matches too many of the project's files to mean any.
    too_common: FxHashMap<Matches, bool>,
    /// The modules below each folder, with their dotted names.
    modules: FxHashMap<PathBuf, Arc<[(String, PathBuf)]>>,
    /// By folder, pattern, and whether the folder is a known package: the modules that match.
    computed: FxHashMap<(PathBuf, String, bool), Vec<PathBuf>>,
}

impl Linker {
    /// Reads the files among these nodes in parallel.
    pub(crate) fn preload<'a>(&mut self, nodes: impl Iterator<Item = &'a Node>) {
        let files = nodes.filter_map(|node| match node {
            Node::File(path, language) => Some((path.clone(), *language)),
            _ => None,
        });
        let unread: Vec<_> = files.filter(|file| !self.facts.contains_key(file)).collect();
        let read = |file: (PathBuf, Language)| {
            let facts = Arc::new(scan::read(&file.0, file.1));
            (file, facts)
        };
        self.facts.extend(unread.into_par_iter().map(read).collect::<Vec<_>>());
    }

    pub(crate) fn facts(&mut self, path: &Path, language: Language) -> Arc<Facts> {
        let entry = self.facts.entry((path.to_owned(), language));
        Arc::clone(entry.or_insert_with(|| Arc::new(scan::read(path, language))))
    }

    pub(crate) fn edges(&mut self, node: &Node) -> Edges {
        let mut edges = Edges::default();
        match node {
            Node::File(path, language) => self.link_file(path, *language, &mut edges),
            Node::Matches(matches) => self.link_matches(matches, &mut edges),
            Node::Lookup(name) => {
                self.search_path.iter().for_each(|root| modules::look_for(root, name, &mut edges));
            }
            Node::AnyModule => self.link_any_module(&mut edges),
        }
        edges
    }

    /// The folders that a file puts on the search path.
    pub(crate) fn added_roots(&mut self, file: &Path, facts: &Facts) -> Vec<PathBuf> {
        let origin = Origin::new(file, Vec::new());
        let mut roots = Vec::new();
        for folder in &facts.search_path {
            let places = self.locate(&origin, folder).into_iter();
            // A folder such as `/usr/lib` cannot change, and would take minutes to search.
            roots.extend(places.filter(|place| {
                !folder.starts_with('/')
                    || self.is_ours(&origin, place)
                    || self.disk.holds_unseen(place)
            }));
        }
        roots.retain(|root| !self.disk.is_system(root));
        roots
    }

    fn link_file(&mut self, path: &Path, language: Language, edges: &mut Edges) {
        let facts = self.facts(path, language);
        edges.leaf(Use::Path(path.to_owned()), true);
        if let Some(real) = path.canonicalize().ok().filter(|real| real != path) {
            edges.node(Node::File(real, language), true);
        }
        let mut origin = Origin::new(path, self.added_roots(path, &facts));
        if language == Language::Python {
            self.link_package(&mut origin, &facts, edges);
            if facts.problem.is_some() || (self.disk.is_output(path) && !path.exists()) {
                edges.node(Node::AnyModule, false);
            }
        }
        origin.roots.retain(|root| !self.search_path.contains(root));

        let mut imported = Edges::default();
        for name in &facts.imports {
            self.link_import(&origin, name, &mut imported);
        }
        for package in &facts.stars {
            self.link_star(&origin, package, &mut imported);
        }
        self.link_constants(&facts, &imported, edges);
        edges.extend(imported);
        for (text, role) in &facts.texts {
            self.link_string(&origin, &facts, text, *role, edges);
        }
        if facts.runs_unknown_program {
            edges.leaf(Use::AnyOutputUnlessNamed, true);
        }
        if facts.imports.iter().any(|name| name.split('.').next() == Some("doctest")) {
            self.link_examples(&origin, &facts, edges);
        }
    }

    /// A module runs after its package's `__init__.py`, and can import its package's neighbours.
    fn link_package(&mut self, origin: &mut Origin, facts: &Facts, edges: &mut Edges) {
        for folder in origin.folder.ancestors() {
            let init = folder.join("__init__.py");
            if !self.disk.is_package(folder) {
                edges.leaf(Use::Path(init), true);
                origin.roots.push(folder.to_owned());
                break;
            }
            if init != origin.file {
                edges.file(init, true);
            }
        }
        if facts.is_script && !origin.roots.iter().any(|root| root == origin.folder) {
            origin.roots.push(origin.folder.to_owned());
        }
    }

    /// A path in another module's variable is used by whoever takes that variable.
    fn link_constants(&mut self, facts: &Facts, imported: &Edges, edges: &mut Edges) {
        let taken_whole = !facts.stars.is_empty();
        let mut pending = imported.python_files();
        let mut seen = BTreeSet::from_iter(pending.iter().cloned());
        while let Some(file) = pending.pop() {
            let theirs = self.facts(&file, Language::Python);
            let origin = Origin::new(&file, Vec::new());
            for (name, path) in &theirs.constants {
                if taken_whole || facts.borrowed.contains(name) {
                    self.link_string(&origin, &theirs, path, Role::Passed, edges);
                }
            }
            // The variable may only be passed on from a third module.
            let is_wanted = |name: &&String| {
                name.rsplit('.')
                    .next()
                    .is_some_and(|last| facts.borrowed.contains(last) && may_be_path(last))
            };
            let mut sources = Edges::default();
            for name in theirs.imports.iter().filter(is_wanted).chain(&theirs.stars) {
                self.link_import(&origin, name, &mut sources);
            }
            pending.extend(sources.python_files().into_iter().filter(|f| seen.insert(f.clone())));
        }
    }

    /// A module that uses `doctest` may run the examples of whatever it imports or names.
    fn link_examples(&mut self, origin: &Origin, facts: &Facts, edges: &mut Edges) {
        let mut files = edges.python_files();
        files.push(origin.file.to_owned());
        for (text, _) in &facts.texts {
            if matches!(crate::text::extension(text), Some("txt" | "rst" | "md")) {
                files.extend(self.locate(origin, text));
            }
        }
        files.into_iter().for_each(|file| edges.node(Node::File(file, Language::Doctest), true));
    }
}

/// Whether a name is a constant's, or speaks of a folder. Following every name would be slow.
fn may_be_path(name: &str) -> bool {
    !name.contains(char::is_lowercase)
        || ["dir", "path", "root", "folder", "data"].iter().any(|word| name.contains(word))
}

/// Whether a file is one that a test runner loads, and that other code hardly does.
fn is_test(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("test_") || name.ends_with("_test.py") || name == "conftest.py"
}
