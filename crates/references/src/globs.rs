//! Absolute globs, and the files that they match.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobMatcher};
use rocsift_syntax::text;
use rustc_hash::FxHashMap;

/// Globs, each with its values, to be looked up by path. A build may hold thousands that are no
/// paths at all, such as `clang-tidy`'s checks, so one is compiled only for a path in its folder.
#[derive(Debug)]
pub struct Globs<T> {
    by_folder: FxHashMap<PathBuf, Vec<Entry<T>>>,
}

#[derive(Debug)]
struct Entry<T> {
    glob: String,
    matcher: OnceLock<Option<GlobMatcher>>,
    values: Vec<T>,
}

impl<T> Default for Globs<T> {
    fn default() -> Self {
        Self { by_folder: FxHashMap::default() }
    }
}

impl<T> Globs<T> {
    /// Adds a glob.
    pub fn add(&mut self, glob: &str, value: T) {
        let entries = self.by_folder.entry(folder_of(glob)).or_default();
        match entries.iter_mut().find(|entry| entry.glob == glob) {
            Some(entry) => entry.values.push(value),
            None => {
                let matcher = OnceLock::new();
                entries.push(Entry { glob: glob.into(), matcher, values: vec![value] });
            }
        }
    }

    /// The values of the globs that match a path.
    pub fn matching(&self, path: &Path) -> impl Iterator<Item = &T> {
        let folders = path.ancestors().filter(|it| it.has_root()).chain([Path::new("")]);
        let entries = folders.filter_map(|folder| self.by_folder.get(folder)).flatten();
        let matches = move |entry: &&Entry<T>| {
            let matcher =
                entry.matcher.get_or_init(|| Some(compile(&entry.glob)?.compile_matcher()));
            matcher.as_ref().is_some_and(|matcher| matcher.is_match(path))
        };
        entries.filter(matches).flat_map(|entry| &entry.values)
    }
}

/// A glob in which `*` stops at `/`.
pub fn compile(glob: &str) -> Option<Glob> {
    GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build().ok()
}

/// A folder that holds all that a glob matches. It is empty if none is known.
pub(crate) fn folder_of(glob: &str) -> PathBuf {
    let known = glob.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
    let folder = known.rsplit_once('/').filter(|_| known.starts_with('/'));
    text::to_path(folder.unwrap_or_default().0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_finds_each_glob_that_matches_it() {
        let mut globs = Globs::default();
        let all = ["/p/a/*.txt", "/p/**", "/p/[a]/x.txt", "/*/a/x.txt", "**/x.txt", "/p/a/x.txt"];
        all.iter().chain(&["/p/b/*", "/p/*.txt", "/p/a/{"]).for_each(|it| globs.add(it, *it));
        let mut found: Vec<_> = globs.matching("/p/a/x.txt".as_ref()).copied().collect();
        found.sort_by_key(|glob| all.iter().position(|it| it == glob));
        assert_eq!(found, all);
    }
}
