//! The reader, the project that it reads in, and the surroundings of one piece of code.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rocsift_imports::{Disk, Resolver};
use rocsift_inventory::{Call, Capabilities, GroupId, Guess, Inventory, Use, absolute, is_within};
use rocsift_syntax::kinds::{Language, is_c_family};
use rocsift_syntax::text::{self, ARGUMENT, UNKNOWN};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::listing::{self, Listed, lists};
use crate::names::{guesses, names_of};

/// How deep command lines and scripts may nest. What lies deeper can do anything.
const MAX_DEPTH: usize = 48;

/// A project's folders, and the files that the disk alone does not show. Paths are absolute.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Project<'p> {
    /// Its root.
    pub root: &'p Path,
    /// The folder that the build was configured from, if that is another one.
    pub source: Option<&'p Path>,
    /// Its build tree.
    pub build: Option<&'p Path>,
    /// What the build makes, built yet or not.
    pub outputs: &'p [PathBuf],
    /// Those of them that are out of date, so that their text tells nothing.
    pub stale: &'p [PathBuf],
    /// The names of the build's phony targets.
    pub targets: &'p [String],
    /// The files that the change deleted.
    pub deleted: &'p [PathBuf],
}

impl<'p> Project<'p> {
    /// A project with no build tree.
    pub fn new(root: &'p Path) -> Self {
        Self {
            root,
            source: None,
            build: None,
            outputs: &[],
            stale: &[],
            targets: &[],
            deleted: &[],
        }
    }
}

/// Reads commands, scripts and sources. What many of them share becomes a group of its inventory.
pub struct Reader {
    /// The groups so far. The caller may add tests and groups of its own.
    pub inventory: Inventory,
    /// Follows Python's imports. The caller may tell it of the project's packages.
    pub python: Resolver,
    pub(crate) root: PathBuf,
    source: Option<PathBuf>,
    pub(crate) build: Option<PathBuf>,
    /// The outermost repository around the project, or else the project.
    top: PathBuf,
    stale: FxHashSet<OsString>,
    pub(crate) targets: FxHashSet<String>,
    /// By a script's file and all of its surroundings that it can tell.
    pub(crate) scripts: FxHashMap<(PathBuf, Surroundings), GroupId>,
    languages: FxHashMap<OsString, Option<Language>>,
    /// The scripts that each glob matches.
    pub(crate) matches: FxHashMap<String, Vec<PathBuf>>,
    /// Where each named file that is a link leads.
    links: FxHashMap<OsString, Option<PathBuf>>,
    /// The real path of each named file that is on the disk.
    real_files: FxHashMap<OsString, Option<PathBuf>>,
    /// What each named file leads to, unless it is a script.
    pub(crate) texts: FxHashMap<OsString, Option<GroupId>>,
    /// The code that each opened file names.
    pub(crate) lists: FxHashMap<OsString, Vec<Listed>>,
    pub(crate) unread_texts: Vec<(PathBuf, GroupId)>,
    pub(crate) is_reading_texts: bool,
    /// Where each piece of code after `python -c` really stands.
    pub(crate) inline: FxHashMap<PathBuf, (Arc<Path>, usize)>,
}

/// One test, build step or script being read, and what it has named so far.
#[derive(Clone)]
pub struct Scope {
    /// What it uses.
    pub uses: Vec<Use>,
    /// The file that the next call is said to stand in.
    pub file: Arc<Path>,
    /// Its line, or 0.
    pub line: usize,
    /// What stands for the build tree and the folders right below it, which also hold the outputs
    /// of other projects. By default they stand for all that is in them.
    pub whole_build: Option<Use>,
    pub(crate) around: Surroundings,
    pub(crate) guesses: Vec<String>,
    pub(crate) vague_guesses: Vec<String>,
    /// Whether it lists a folder of which nothing is known.
    pub(crate) lists_anywhere: bool,
    /// Whether it starts a program of which we know nothing, and whether it names an output.
    pub(crate) starts_stranger: bool,
    pub(crate) names_output: bool,
    /// The outputs that it starts, or hands to a program that may.
    pub(crate) started: Vec<PathBuf>,
    pub(crate) depth: usize,
}

/// What a process hands down to those that it starts.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Surroundings {
    /// `None` if it is not known.
    pub(crate) cwd: Option<PathBuf>,
    /// The project's folders on `PATH`.
    pub(crate) path: Arc<[PathBuf]>,
    pub(crate) python_path: Arc<[PathBuf]>,
    /// The running shell script, which a sourced one takes for `$0`.
    pub(crate) script: Option<PathBuf>,
    /// Whether this is the build, for which building is nothing special.
    pub(crate) is_step: bool,
    /// Whether what its compilers read is known.
    pub(crate) knows_includes: bool,
}

impl Scope {
    /// For a test whose command stands in `file`, and runs in `cwd`.
    pub fn new(file: impl AsRef<Path>, cwd: impl Into<PathBuf>) -> Self {
        Self::within(file.as_ref(), Surroundings { cwd: Some(cwd.into()), ..Default::default() })
    }

    /// For the build step that makes `output`.
    pub fn of_step(output: &Path, cwd: &Path) -> Self {
        let mut scope = Self::new(output, cwd);
        scope.around.is_step = true;
        scope
    }

    pub(crate) fn within(file: &Path, around: Surroundings) -> Self {
        Self {
            uses: Vec::new(),
            file: file.into(),
            line: 0,
            whole_build: None,
            around,
            guesses: Vec::new(),
            vague_guesses: Vec::new(),
            lists_anywhere: false,
            starts_stranger: false,
            names_output: false,
            started: Vec::new(),
            depth: 0,
        }
    }

    /// Moves to another working folder.
    pub fn set_cwd(&mut self, cwd: impl Into<PathBuf>) {
        self.around.cwd = Some(cwd.into());
    }

    /// Says whether what its compilers read is known, as from depfiles. If so, they open nothing.
    pub fn set_knows_includes(&mut self, is_known: bool) {
        self.around.knows_includes = is_known;
    }

    /// Adds folders to Python's search path.
    pub fn extend_python_path(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        self.around.python_path = self.around.python_path.iter().cloned().chain(folders).collect();
    }

    /// Notes a call at the present place, of whose argument nothing is known.
    pub fn call(&mut self, name: &str, can: Capabilities) {
        self.uses.push(Use::Call(Call::new(&*self.file, self.line, name, can).into()));
    }

    /// The paths that it names itself, but for the outputs that it may start.
    pub fn only_read(&self) -> Vec<PathBuf> {
        let paths = self
            .uses
            .iter()
            .filter_map(|it| if let Use::Path(path) = it { Some(path) } else { None });
        paths.filter(|path| !self.started.contains(path)).cloned().collect()
    }

    /// All that was named, each thing once.
    pub fn finish(mut self) -> Vec<Use> {
        // A library or a generator lists its data, and nearly every test would pay for the guess.
        if self.lists_anywhere && !self.around.is_step {
            listing::guess_code(&mut self.guesses);
        }
        for (mut names, is_vague) in [(self.guesses, false), (self.vague_guesses, true)] {
            names.sort_unstable();
            names.dedup();
            if !names.is_empty() {
                let mut guess = Guess::new(&*self.file, names);
                guess.is_vague = is_vague;
                self.uses.push(Use::Guess(guess.into()));
            }
        }
        self.uses.sort_unstable();
        self.uses.dedup();
        self.uses.shrink_to_fit();
        self.uses
    }

    /// The place that a path means, if all of it is known.
    pub(crate) fn resolve(&self, path: &str) -> Option<PathBuf> {
        let base =
            if path.starts_with('/') { Some(Path::new("/")) } else { self.around.cwd.as_deref() };
        base.filter(|_| !path.contains([UNKNOWN, ARGUMENT]))
            .map(|it| absolute(it, text::to_path(path)))
    }

    /// Names the calls since `from` after the function that ran their command.
    pub(crate) fn rename_calls(&mut self, from: usize, name: &str) {
        for used in &mut self.uses[from..] {
            if let Use::Call(call) = used
                && *call.file == *self.file
            {
                Arc::make_mut(call).name = name.into();
            }
        }
    }

    /// Whether the code has a call of its own that opens a capability.
    pub(crate) fn has_call(&self) -> bool {
        self.uses.iter().any(|used| matches!(used, Use::Call(_)))
    }

    /// Whether there is room to go one level deeper.
    pub(crate) fn may_nest(&mut self, name: &str) -> bool {
        if self.depth >= MAX_DEPTH {
            self.call(name, Capabilities::ALL);
        }
        self.depth < MAX_DEPTH
    }
}

impl Reader {
    /// Every RUN line of a suite may start the same program, so its first line is read once.
    pub(crate) fn language(&mut self, file: &Path) -> Option<Language> {
        *self.languages.entry(file.into()).or_insert_with(|| Language::of(file))
    }

    /// The real path of a regular file. Thousands of commands name the same few.
    pub(crate) fn real_file(&mut self, file: &Path) -> Option<&PathBuf> {
        let follow = || file.is_file().then(|| file.canonicalize().ok())?;
        self.real_files.entry(file.into()).or_insert_with(follow).as_ref()
    }

    /// The real path of a file that is a link.
    pub(crate) fn behind_link(&mut self, file: &Path) -> Option<PathBuf> {
        let follow = || file.is_symlink().then(|| file.canonicalize().ok())?;
        self.links.entry(file.into()).or_insert_with(follow).clone()
    }

    /// A reader with an empty inventory.
    pub fn new(project: &Project<'_>) -> Self {
        let repositories = project.root.ancestors().filter(|root| root.join(".git").exists());
        let python = Resolver::new(Vec::new(), project.outputs, project.deleted);
        Self {
            inventory: Inventory::default(),
            python: python.in_project(project.root),
            root: project.root.into(),
            source: project.source.map(Into::into),
            build: project.build.map(Into::into),
            top: repositories.last().unwrap_or(project.root).into(),
            stale: project.stale.iter().map(Into::into).collect(),
            targets: project.targets.iter().cloned().collect(),
            scripts: FxHashMap::default(),
            languages: FxHashMap::default(),
            matches: FxHashMap::default(),
            links: FxHashMap::default(),
            real_files: FxHashMap::default(),
            texts: FxHashMap::default(),
            lists: FxHashMap::default(),
            unread_texts: Vec::new(),
            is_reading_texts: false,
            inline: FxHashMap::default(),
        }
    }

    /// The files on disk, to be built, or just deleted.
    pub fn disk(&mut self) -> &mut Disk {
        self.python.disk()
    }

    /// Whether a change could touch the path: it is in the build tree, the project or the
    /// repository around the project.
    pub fn is_ours(&self, path: &Path) -> bool {
        self.in_build(path) || is_within(path, &self.top)
    }

    /// Whether the build has a phony target of this name.
    pub fn is_target(&self, name: &str) -> bool {
        self.targets.contains(name)
    }

    /// Whether the build has yet to write this file, or to write it again.
    pub(crate) fn is_unwritten(&mut self, path: &Path) -> bool {
        self.disk().is_output(path) && (self.stale.contains(path.as_os_str()) || !path.exists())
    }

    pub(crate) fn is_our_file(&mut self, path: &Path) -> bool {
        self.is_ours(path) && self.disk().is_folder(path) == Some(false)
    }

    pub(crate) fn in_build(&self, path: &Path) -> bool {
        self.build.as_ref().is_some_and(|build| is_within(path, build))
    }

    /// Whether it lies in a build tree that is apart from the sources.
    pub(crate) fn is_generated(&self, path: &Path) -> bool {
        self.in_build(path) && !self.in_build(&self.root)
    }

    /// Whether it is a folder such as `/` or `/tmp`, which holds the project only by chance.
    pub(crate) fn is_surrounding(&self, path: &Path) -> bool {
        let mut roots = self.build.iter().chain([&self.root]);
        roots.any(|root| is_within(root, path)) && !self.is_ours(path)
    }

    /// Notes a call whose argument is computed, with what is known of that.
    pub(crate) fn computed(&self, scope: &mut Scope, name: &str, can: Capabilities, path: &str) {
        let mut call = Call::new(&*scope.file, scope.line, name, can);
        // The code's own folder, and those above it, are a base for any path.
        let known = path.trim_end_matches(|c| text::is_wild(c) || c == '/');
        if !is_within(&scope.file, &absolute(Path::new("/"), known)) {
            call.names.extend(names_of(&self.shortened(path)));
        }
        scope.lists_anywhere |= call.names.is_empty() && (path.ends_with('*') || lists(name));
        scope.uses.push(Use::Call(call.into()));
    }

    /// Notes the names in a string that is not known to be a path.
    pub(crate) fn guess(&self, scope: &mut Scope, string: &str, near_call: bool) {
        for name in guesses(&self.shortened(string)) {
            // An ending alone says little, unless the call that may use it is in the same file.
            if near_call || name.contains('/') || !name.contains('*') {
                scope.guesses.push(name);
            } else if is_c_family(name.as_ref()) {
                scope.vague_guesses.push(name);
            }
        }
    }

    /// A path without the project's or the build tree's own.
    fn shortened(&self, path: &str) -> String {
        if !path.starts_with('/') {
            return path.into();
        }
        let path = absolute(Path::new("/"), text::to_path(path));
        // Like the project's root, it is a base for other paths, and no name of a folder.
        let source = self.source.iter().filter(|source| **source == path);
        let mut roots = source.chain(&self.build).chain([&self.root, &self.top]);
        let inside = roots.find_map(|root| path.strip_prefix(root).ok());
        format!("/{}", text::of(inside.unwrap_or(&path)))
    }
}
