//! Finds the modules, files and folders that a string may name.

use std::path::{Path, PathBuf};

use rocsift_inventory::{Use, absolute};

use super::patterns::Matches;
use super::{Edges, Linker, Node, Origin, is_test};
use crate::scan::{Facts, Language, Role};
use crate::text::{self, CWD, FOLDER_OF, HERE, HOLE, is_wild};

impl Linker {
    pub(super) fn link_string(
        &mut self,
        origin: &Origin,
        facts: &Facts,
        string: &str,
        role: Role,
        edges: &mut Edges,
    ) {
        for module in self.aliases.get(string).cloned().unwrap_or_default() {
            self.link_import(origin, &module, edges);
        }
        let is_module = role != Role::Word && self.link_module_name(origin, facts, string, edges);
        if is_module && !string.contains('.') {
            return;
        }
        // A pytest node id names its file.
        let path = string.split("::").next().unwrap_or(string);
        if path.contains(is_wild) {
            self.link_pattern(origin, path, role, edges);
        } else if path != CWD || role == Role::Listed {
            self.link_path(origin, path, role, edges);
        }
    }

    /// Links `package.module`, `module:function` and the like, and says whether it is a module.
    fn link_module_name(
        &mut self,
        origin: &Origin,
        facts: &Facts,
        string: &str,
        edges: &mut Edges,
    ) -> bool {
        let name = string.split(':').next().unwrap_or(string);
        let name = name.trim_start_matches(text::PACKAGE);
        let is_relative = string.starts_with(text::PACKAGE);
        let mut parts = name.split('.').skip(usize::from(is_relative));
        let top = parts.next().unwrap_or_default();
        let is_part = |part: &str| text::is_identifier(&part.replace(HOLE, "_"));
        if !text::is_identifier(top) || !parts.all(is_part) {
            return false;
        }
        if name.contains(HOLE) {
            self.link_computed(origin, name, edges);
            return false;
        }
        let found = self.find(origin, name, name.contains('.'));
        let exists = !found.files.is_empty();
        found.files.into_iter().for_each(|file| edges.file(file, true));
        exists || facts.imports.iter().any(|import| import.split('.').next() == Some(name))
    }

    /// The places that a path without holes may mean.
    pub(super) fn locate(&mut self, origin: &Origin, path: &str) -> Vec<PathBuf> {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        let (bases, rest) = if first.starts_with(HERE) {
            (vec![origin.folder.to_owned()], rest)
        } else if let Some(module) = first.strip_prefix(FOLDER_OF) {
            let found = self.find(origin, module, true);
            let beside = found.files.last().and_then(|file| file.parent()).map(Path::to_owned);
            (if found.folders.is_empty() { Vec::from_iter(beside) } else { found.folders }, rest)
        } else if path.starts_with('/') {
            return vec![absolute(Path::new("/"), path)];
        } else {
            let others = self.working_dirs.iter().chain(&self.disk.project).cloned();
            (others.chain([origin.folder.to_owned()]).collect(), path)
        };
        let mut places: Vec<_> =
            bases.iter().map(|base| absolute(base, rest.trim_start_matches('/'))).collect();
        places.dedup();
        places
    }

    fn link_path(&mut self, origin: &Origin, path: &str, role: Role, edges: &mut Edges) {
        // A switch, as in `cmd /c`, would otherwise stand for every folder of that name.
        if matches!(path.as_bytes(), [b'/', letter] if letter.is_ascii_alphabetic()) {
            return;
        }
        let is_anchored = text::is_anchored(path);
        let is_path = is_anchored || path.contains('/');
        let mut exists = false;
        for place in self.locate(origin, path) {
            match self.disk.is_folder(&place) {
                _ if path.starts_with('/') && !self.is_ours(origin, &place) => break,
                Some(true) if role == Role::Held || (role == Role::Word && !is_path) => {}
                // A plain word such as "tests" is seldom meant as the folder of that name.
                Some(true) if !is_path && self.holds_code(origin, &place) => {}
                Some(true) if !is_path && self.means_program(&place, role) => {}
                Some(true) => self.link_folder(origin, place, "**", is_path, edges),
                Some(false) => {
                    exists = true;
                    self.link_named_file(place, edges);
                }
                None if is_anchored => edges.leaf(Use::Path(place), true),
                None => {}
            }
        }
        let name = text::file_name(path);
        if !is_anchored || (path.starts_with('/') && !exists) {
            // The folder may be added elsewhere, or be a search path.
            self.link_tail(origin, path, role, !exists && !is_anchored, edges);
        } else if !exists && !name.contains(|c: char| c.is_control()) {
            self.link_outputs(name, edges);
        }
    }

    fn holds_code(&mut self, origin: &Origin, folder: &Path) -> bool {
        origin.file.starts_with(folder)
            || self.disk.is_package(folder)
            || self.disk.list(folder).keys().any(|name| is_test(name.as_ref()))
    }

    /// Whether a helper script is being read, and a build output has the folder's name.
    fn may_mean_program(&self, folder: &Path) -> bool {
        let name = folder.file_name().unwrap_or_default();
        self.most_followed.is_some()
            && (self.disk.outputs_with_stem(&name.to_string_lossy()).iter())
                .any(|output| output.file_name() == Some(name))
    }

    /// A helper script's `"clang"` is the program, not the whole subproject that it is built from.
    /// A folder with no CMakeLists.txt may be that program's test data, however large.
    fn means_program(&mut self, folder: &Path, role: Role) -> bool {
        role != Role::Listed
            && self.may_mean_program(folder)
            && self.disk.is_folder(&folder.join("CMakeLists.txt")) == Some(false)
            && self.is_too_common(&Matches {
                folder: folder.to_owned(),
                glob: "**".to_owned(),
                runs_tests: true,
            })
    }

    /// Whether an absolute path is the project's, unlike `/usr`.
    pub(super) fn is_ours(&self, origin: &Origin, place: &Path) -> bool {
        let mut roots = self.disk.project.iter().chain(&self.search_path).chain(&self.working_dirs);
        self.disk.is_output(place)
            || place.starts_with(origin.folder)
            || roots.any(|root| place.starts_with(root) && !self.disk.is_too_high(root))
    }

    /// A script without an extension shows what it is by its first line.
    fn link_named_file(&mut self, file: PathBuf, edges: &mut Edges) {
        match Language::of_code(&file) {
            Some(language) => edges.node(Node::File(file, language), true),
            None => {
                self.link_text(&file, edges);
                edges.file(file.canonicalize().unwrap_or_else(|_| file.clone()), true);
                edges.file(file, true);
            }
        }
    }

    /// What a document or a data file names is only a guess at what its reader does with it.
    pub(super) fn link_text(&self, file: &Path, edges: &mut Edges) {
        if let Some(language) = Language::of_text(file) {
            edges.node(Node::File(file.to_owned(), language), false);
        }
    }

    /// Links whatever ends in `tail`, in any folder.
    pub(super) fn link_tail(
        &mut self,
        origin: &Origin,
        tail: &str,
        role: Role,
        sure: bool,
        edges: &mut Edges,
    ) {
        let is_path = tail.contains('/');
        let tail = tail.rsplit("../").next().unwrap_or(tail).trim_start_matches("./");
        let tail = tail.trim_matches('/');
        let name = text::file_name(tail);
        self.link_outputs(name, edges);
        let is_file_like = text::extension(name).is_some() && name.contains(char::is_alphabetic);
        if (!is_file_like && !is_path) || tail == "__init__.py" {
            return;
        }
        if is_file_like && name == tail && !name.contains(' ') {
            edges.leaf(Use::Name(name.to_owned()), sure);
        }
        if self.disk.project.is_none() {
            // The unknown folder is most often the file's own.
            let beside = origin.folder.join(tail);
            if self.disk.is_folder(&beside) == Some(false) {
                self.link_named_file(beside, edges);
            }
        }
        let places = self.disk.named(name);
        if is_file_like && name != tail && self.disk.project.is_none() {
            edges.leaf(Use::Name(name.to_owned()), false);
        }
        let places: Vec<_> = places.into_iter().filter(|place| place.ends_with(tail)).collect();
        let are_few = self.most_followed.is_none_or(|most| places.len() <= most);
        for place in places {
            match self.disk.is_folder(&place) {
                Some(true) if role == Role::Held || self.holds_code(origin, &place) => {}
                Some(true) if self.means_program(&place, role) => {}
                // A helper script's `bin + "/clang"` hardly runs the scripts of a folder so named.
                Some(true) if self.may_mean_program(&place) => edges.leaf(Use::Path(place), false),
                Some(true) => self.link_folder(origin, place, "**", false, edges),
                _ => {
                    if are_few {
                        self.link_text(&place, edges);
                    }
                    edges.file(place, sure);
                }
            }
        }
    }

    /// Links the programs and libraries with this name. Some loaders add `.so` themselves.
    fn link_outputs(&mut self, name: &str, edges: &mut Edges) {
        let stem = name.split('.').next().unwrap_or(name);
        for output in self.disk.outputs_with_stem(stem) {
            let file_name = output.file_name().unwrap_or_default().to_string_lossy();
            let rest = file_name.strip_prefix(name);
            if rest.is_some_and(|rest| rest.is_empty() || rest.ends_with(".so")) {
                edges.file(output.clone(), true);
            }
        }
    }
}
