//! Finds the modules, files and folders that a string may name.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use rocsift_inventory::{Use, absolute};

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
        let is_anchored = text::is_anchored(path);
        let is_path = is_anchored || path.contains('/');
        let mut exists = false;
        for place in self.locate(origin, path) {
            match self.disk.is_folder(&place) {
                _ if path.starts_with('/') && !self.is_ours(origin, &place) => return,
                Some(true) if role == Role::Held || (role == Role::Word && !is_path) => {}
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
        if !is_anchored {
            // The folder may be added elsewhere, or be a search path.
            self.link_tail(origin, path, role, !exists, edges);
        } else if !exists && !name.contains(|c: char| c.is_control()) {
            self.link_outputs(name, edges);
        }
    }

    /// A script without an extension shows what it is by its first line.
    fn link_named_file(&mut self, file: PathBuf, edges: &mut Edges) {
        match Language::of(&file).or_else(|| Language::of_script(&file)) {
            Some(language) => edges.node(Node::File(file, language), true),
            None => {
                edges.file(file.canonicalize().unwrap_or_else(|_| file.clone()), true);
                edges.file(file, true);
            }
        }
    }

    /// Links whatever ends in `tail`, in any folder.
    fn link_tail(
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
        if !is_file_like && !is_path {
            return;
        }
        if is_file_like && name == tail && !name.contains(' ') {
            edges.leaf(Use::Name(name.to_owned()), sure);
        }
        let places = self.disk.named(name);
        if is_file_like && name != tail && self.disk.project.is_none() {
            edges.leaf(Use::Name(name.to_owned()), false);
        }
        for place in places.into_iter().filter(|place| place.ends_with(tail)) {
            match self.disk.is_folder(&place) {
                Some(true) if role == Role::Held => {}
                Some(true) => self.link_folder(origin, place, "**", false, edges),
                _ => edges.file(place, sure),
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

    fn link_pattern(&mut self, origin: &Origin, pattern: &str, role: Role, edges: &mut Edges) {
        let known = pattern.split(is_wild).next().unwrap_or_default();
        let (folder, rest) = pattern.split_at(known.rfind('/').map_or(0, |slash| slash + 1));
        let mut exists = false;
        if !folder.is_empty() {
            for place in self.locate(origin, folder) {
                if self.disk.is_folder(&place) == Some(true) && self.is_ours(origin, &place) {
                    exists = true;
                    self.link_folder(origin, place, &to_glob(rest), true, edges);
                }
            }
        }
        if !exists && !text::is_anchored(pattern) && !pattern.contains(' ') {
            self.link_floating(origin, pattern.trim_start_matches("./"), role, edges);
        }
    }

    /// Links a pattern that may start in any folder.
    fn link_floating(&mut self, origin: &Origin, pattern: &str, role: Role, edges: &mut Edges) {
        let pattern = pattern.rsplit("../").next().unwrap_or(pattern).replace("/./", "/");
        let is_unknown = |part: &&str| part.chars().all(is_wild);
        let parts: Vec<_> = pattern.split('/').skip_while(is_unknown).collect();
        let known = parts.iter().take_while(|part| !part.contains(is_wild)).count();
        let (tail, rest) = (parts[..known].join("/"), parts[known..].join("/"));
        if rest.is_empty() {
            return self.link_tail(origin, &format!("./{tail}"), role, true, edges);
        }
        let glob = to_glob(&rest);
        if known > 0 {
            let places = self.disk.named(parts[known - 1]);
            for place in places.into_iter().filter(|place| place.ends_with(&tail)) {
                self.link_folder(origin, place, &glob, true, edges);
            }
            edges.leaf(Use::Glob(format!("/**/{}/{glob}", globset::escape(&tail))), false);
        } else if pattern.contains(['/', '.']) {
            let stem = text::without_extension(&rest);
            let is_specific = stem.contains(char::is_alphanumeric);
            let glob = format!("**/{}", glob.trim_start_matches("**/"));
            if !is_specific && rest.ends_with(".py") {
                return edges.node(Node::AnyModule, false);
            }
            if !rest.contains(char::is_alphanumeric) {
                return;
            }
            edges.leaf(Use::Glob(format!("/{glob}")), is_specific);
            let is_followed = Language::of(Path::new(&rest)).is_some();
            if let Some(project) = self.disk.project.clone().filter(|_| is_followed) {
                edges.node(Node::Matches(project, glob), false);
            }
        }
    }

    /// All of the file's own folder, or of one above it, is too much to call explained.
    fn link_folder(&self, origin: &Origin, at: PathBuf, glob: &str, sure: bool, edges: &mut Edges) {
        if self.is_ours(origin, &at) {
            let is_vague = origin.file.starts_with(&at) && !glob.contains(char::is_alphanumeric);
            edges.node(Node::Matches(at, glob.to_owned()), sure && !is_vague);
        }
    }

    /// Keeps walks away from `/usr` and its like.
    fn is_ours(&self, origin: &Origin, place: &Path) -> bool {
        let roots = self.disk.project.iter().chain(&self.search_path).chain(&self.working_dirs);
        let shared = place.iter().zip(origin.file).take_while(|(a, b)| a == b).count();
        self.disk.is_output(place)
            || roots.into_iter().any(|root| place.starts_with(root))
            || (self.disk.project.is_none() && shared > 2)
    }

    /// The matches themselves, and what the scripts and kernels among them lead to.
    pub(super) fn link_matches(&mut self, folder: &Path, glob: &str, edges: &mut Edges) {
        let real = folder.canonicalize().ok().filter(|real| real != folder);
        for folder in real.as_deref().into_iter().chain([folder]) {
            match folder.to_str().filter(|_| glob != "**") {
                Some(text) => {
                    let whole = format!("{}/{glob}", globset::escape(text));
                    if text::extension(glob).is_none() {
                        edges.leaf(Use::Glob(format!("{whole}/**")), true);
                    }
                    edges.leaf(Use::Glob(whole), true);
                }
                None => edges.leaf(Use::Path(folder.to_owned()), true),
            }
        }
        let wants_tests = glob.contains("test");
        for file in self.matches(folder, glob) {
            if Language::of(&file).is_some() && (wants_tests || !is_test(&file)) {
                edges.file(file, true);
            }
        }
    }

    /// The files below a folder that match a glob, or lie in a folder that does.
    pub(crate) fn matches(&mut self, folder: &Path, glob: &str) -> Vec<PathBuf> {
        let matcher = GlobBuilder::new(glob).literal_separator(true).build();
        let matcher = matcher.ok().map(|glob| glob.compile_matcher());
        let is_match = |path: &Path| matcher.as_ref().is_none_or(|glob| glob.is_match(path));
        let files = self.disk.walk(folder);
        let matches = files.iter().filter(|file| {
            file.strip_prefix(folder).is_ok_and(|path| path.ancestors().any(is_match))
        });
        matches.cloned().collect()
    }
}

/// A glob for a relative pattern. A hole that starts a name may hide folders too.
fn to_glob(pattern: &str) -> String {
    // What follows `..` is no longer below the folder in a way that a glob can say.
    if pattern.split('/').any(|part| part == "..") {
        return "**".to_owned();
    }
    let mut parts: Vec<String> = Vec::new();
    for part in pattern.split('/').filter(|part| !matches!(*part, "" | ".")) {
        let is_any_depth = part == "**" || part.chars().all(|c| c == HOLE);
        if (is_any_depth || part.starts_with(HOLE)) && parts.last().is_none_or(|last| last != "**")
        {
            parts.push("**".to_owned());
        }
        if !is_any_depth {
            let mut glob = part.split(is_wild).map(globset::escape).collect::<Vec<_>>().join("*");
            while glob.contains("**") {
                glob = glob.replace("**", "*");
            }
            parts.push(glob);
        }
    }
    parts.join("/")
}
