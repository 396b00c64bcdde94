//! Finds what a path with holes may match, and what a folder holds.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use memchr::memrchr_iter;
use rocsift_inventory::Use;

use super::{Edges, Linker, Node, Origin, is_test};
use crate::scan::{Language, Role};
use crate::text::{self, HOLE, is_wild};

/// More sources than this are a whole library, which includes most of the project's headers.
const MOST_KERNELS: usize = 1000;
const HEADERS: &str = "{h,hh,hpp,hxx,cuh,inc,inl}";

/// What matches a glob below a folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Matches {
    pub folder: PathBuf,
    pub glob: String,
    /// Whether the test files among the matches may be run, and not only read.
    pub runs_tests: bool,
}

impl Linker {
    pub(super) fn link_pattern(
        &mut self,
        origin: &Origin,
        pattern: &str,
        role: Role,
        edges: &mut Edges,
    ) {
        let known = pattern.split(is_wild).next().unwrap_or_default();
        let (folder, rest) = pattern.split_at(known.rfind('/').map_or(0, |slash| slash + 1));
        let mut exists = false;
        if !folder.is_empty() {
            for place in self.locate(origin, folder) {
                let is_foreign = folder.starts_with('/') && !self.is_ours(origin, &place);
                if !is_foreign && self.disk.is_folder(&place) == Some(true) {
                    exists = true;
                    self.link_folder(origin, place, &to_glob(rest), true, edges);
                }
            }
        }
        if !exists && !text::is_anchored(pattern) {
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
        if known > 0 {
            let glob = to_glob(&rest);
            let places = self.disk.named(parts[known - 1]);
            for place in places.into_iter().filter(|place| place.ends_with(&tail)) {
                self.link_folder(origin, place, &glob, true, edges);
            }
            if self.disk.project.is_none() || self.disk.has_unseen_folder(&tail) {
                edges.leaf(Use::Glob(format!("/**/{}/{glob}", globset::escape(&tail))), false);
            }
        } else if pattern.contains(['/', '.']) && rest.contains(char::is_alphanumeric) {
            self.link_anywhere(&rest, edges);
        }
    }

    /// Most such strings are messages and regular expressions, so one counts only if some file
    /// has a name that fits.
    fn link_anywhere(&mut self, pattern: &str, edges: &mut Edges) {
        let is_specific = text::without_extension(pattern).contains(char::is_alphanumeric);
        if !is_specific && pattern.ends_with(".py") {
            return edges.node(Node::AnyModule, false);
        }
        let name = pattern.rsplit('/').find(|part| part.contains(char::is_alphanumeric));
        if !self.disk.has_name_like(name.unwrap_or(pattern)) {
            return;
        }
        let glob = format!("**/{}", to_glob(pattern).trim_start_matches("**/"));
        let leaf = Use::Glob(format!("/{glob}"));
        if let Some(folder) = self.disk.project.clone() {
            let matches = Matches { folder, glob, runs_tests: true };
            // A helper script's `name + ".cpp"` is its argument, not each of a library's sources.
            let is_argument =
                self.most_followed.is_some() && pattern.trim_start_matches(HOLE).starts_with('.');
            if is_argument && self.is_too_common(&matches) {
                return;
            }
            if Language::of(Path::new(pattern)).is_some() {
                edges.node(Node::Matches(matches), false);
            }
        }
        edges.leaf(leaf, is_specific);
    }

    pub(super) fn is_too_common(&mut self, matches: &Matches) -> bool {
        if !self.too_common.contains_key(matches) {
            let count = self.matching_files(matches, MOST_KERNELS + 1).len();
            self.too_common.insert(matches.clone(), count > MOST_KERNELS);
        }
        self.too_common[matches]
    }

    /// All of the file's own folder, or of one above it, is too much to call explained.
    pub(super) fn link_folder(
        &self,
        origin: &Origin,
        folder: PathBuf,
        glob: &str,
        sure: bool,
        edges: &mut Edges,
    ) {
        let is_vague = origin.file.starts_with(&folder) && !glob.contains(char::is_alphanumeric);
        let matches = Matches { folder, glob: glob.to_owned(), runs_tests: !is_vague };
        edges.node(Node::Matches(matches), sure && !is_vague);
    }

    /// The matches themselves, and what the scripts and kernels among them lead to.
    pub(super) fn link_matches(&mut self, matches: &Matches, edges: &mut Edges) {
        let Matches { folder, glob, runs_tests } = matches;
        let real = folder.canonicalize().ok().filter(|real| real != folder);
        for folder in real.iter().chain([folder]) {
            match folder.to_str().filter(|_| glob != "**") {
                Some(text) => {
                    let whole = format!("{}/{glob}", globset::escape(text.trim_end_matches('/')));
                    if text::extension(glob).is_none() && !glob.ends_with("**") {
                        edges.leaf(Use::Glob(format!("{whole}/**")), true);
                    }
                    edges.leaf(Use::Glob(whole), true);
                }
                None => edges.leaf(Use::Path(folder.clone()), true),
            }
        }
        let mut files = self.matching_files(matches, usize::MAX);
        if self.most_followed.is_none() && Language::of_text(Path::new(glob)).is_some() {
            files.iter().for_each(|file| self.link_text(file, edges));
        }
        files.retain(|file| Language::of(file).is_some() && (*runs_tests || !is_test(file)));
        self.follow_many(files, true, edges);
    }

    /// Links files to be read in turn. Where they are too many, it guesses at what they lead to.
    pub(super) fn follow_many(&self, files: Vec<PathBuf>, certain: bool, edges: &mut Edges) {
        let (kernels, scripts): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| Language::of(file) == Some(Language::Kernel));
        let most_scripts = self.most_followed.unwrap_or(usize::MAX);
        let kinds = [
            (kernels, most_scripts.min(MOST_KERNELS), HEADERS),
            (scripts, most_scripts, "{py,sh,so}"),
        ];
        for (files, most, extensions) in kinds {
            match self.disk.project.as_ref().filter(|_| files.len() > most) {
                Some(project) => {
                    let project = globset::escape(&project.to_string_lossy());
                    edges.leaf(Use::Glob(format!("{project}/**/*.{extensions}")), false);
                    let outside = files.into_iter().filter(|file| !self.disk.is_in_project(file));
                    outside.for_each(|file| edges.leaf(Use::Path(file), false));
                }
                None => files.into_iter().for_each(|file| edges.file(file, certain)),
            }
        }
    }

    /// The first `most` files that match, or that lie in a folder that does.
    pub(crate) fn matching_files(&mut self, matches: &Matches, most: usize) -> Vec<PathBuf> {
        let matcher = GlobBuilder::new(&matches.glob).literal_separator(true).build();
        let matcher = matcher.ok().map(|glob| glob.compile_matcher());
        let is_match = |path: &Path| {
            // Cut as bytes: `Path::ancestors` costs more than the matching.
            let path = path.as_os_str().as_bytes();
            let mut ends = [path.len()].into_iter().chain(memrchr_iter(b'/', path)).chain([0]);
            let matcher = matcher.as_ref();
            matcher
                .is_none_or(|glob| ends.any(|end| glob.is_match(OsStr::from_bytes(&path[..end]))))
        };
        let files = self.disk.walk(&matches.folder);
        let found = files.holding(text::longest_word(&matches.glob));
        let found = found.filter(|file| file.strip_prefix(&matches.folder).is_ok_and(is_match));
        found.take(most).map(Path::to_owned).collect()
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
            let escape = |literal| globset::escape(literal).replace('\\', "?");
            let mut glob = part.split(is_wild).map(escape).collect::<Vec<_>>().join("*");
            while glob.contains("**") {
                glob = glob.replace("**", "*");
            }
            parts.push(glob);
        }
    }
    parts.join("/")
}
