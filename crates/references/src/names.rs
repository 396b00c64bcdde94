//! Paths of which only the end is known, and the files that they can mean.

use std::path::{Path, PathBuf};

use rocsift_inventory::Use;
use rocsift_syntax::text::{self, extension, fits, is_wild};
use rustc_hash::FxHashMap;

/// The names of [`Use::Name`] or of a guess, each with a value, to be looked up by path.
#[derive(Debug)]
pub struct Names<T> {
    /// By a component or an extension that every match has, or else under the empty text.
    by_key: FxHashMap<String, Vec<(String, T)>>,
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        Self { by_key: FxHashMap::default() }
    }
}

impl<T> Names<T> {
    /// Adds a name.
    pub fn add(&mut self, name: &str, value: T) {
        let whole = name.rsplit('/').find(|part| !part.is_empty() && !part.contains('*'));
        let key = whole.or(extension(name)).unwrap_or_default();
        self.by_key.entry(key.into()).or_default().push((name.into(), value));
    }

    /// The names that can mean `path`. No pattern matches the folders that it shares with `base`.
    pub fn meaning<'n>(&'n self, path: &Path, base: &Path) -> Vec<(&'n str, &'n T)> {
        if self.by_key.is_empty() {
            return Vec::new();
        }
        let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
        let own = format!("/{}", text::of(PathBuf::from_iter(path.iter().skip(shared))));
        let mut keys: Vec<_> = own.split('/').chain(extension(&own)).collect();
        keys.sort_unstable();
        keys.dedup();
        let found = keys.into_iter().filter_map(|key| self.by_key.get(key)).flatten();
        let found = found.filter(|(name, _)| match name {
            _ if name.ends_with('/') => fits(&format!("*/{name}*"), &own),
            _ if name.contains('*') => fits(&format!("*/{name}"), &own),
            _ => path.ends_with(text::to_path(name)),
        });
        found.map(|(name, value)| (name.as_str(), value)).collect()
    }
}

/// What is known of the end of a path, whichever folder it starts in.
pub(crate) fn end_of(path: &str) -> Option<String> {
    let path = path.rsplit("../").next().unwrap_or(path).replace(is_wild, "*");
    let parts = path.split('/').filter(|part| !matches!(*part, "" | "."));
    let parts: Vec<_> = parts.skip_while(|part| part.chars().all(|c| c == '*')).collect();
    let end = parts.join("/").replace("**/", "*");
    (end.contains(char::is_alphanumeric) && !end.ends_with("..")).then_some(end)
}

/// The files whose path ends as `path` does, as something that may be used.
pub(crate) fn maybe_named(path: &str) -> Option<Use> {
    Some(Use::Name(end_of(path)?).maybe())
}

/// The names that a path can stand for. With no extension, it may be a folder's.
pub(crate) fn names_of(path: &str) -> impl Iterator<Item = String> + use<> {
    let end = end_of(path);
    let folder = end.as_ref().filter(|end| extension(end).is_none() && !end.ends_with('*'));
    folder.map(|end| format!("{end}/")).into_iter().chain(end)
}

/// Whether text that is not known to be a path looks like one.
pub(crate) fn looks_like_path(text: &str) -> bool {
    let has_ending = extension(text).is_some_and(|it| it.contains(char::is_alphabetic));
    let is_odd = |c: char| c.is_whitespace() || "()[]{}<>\\|^$?,=!#\"'`:;".contains(c);
    (has_ending || text.contains('/')) && !text.contains(is_odd)
}

/// The guesses that a string gives.
pub(crate) fn guesses(string: &str) -> impl Iterator<Item = String> {
    string.split_whitespace().filter(|word| looks_like_path(word)).flat_map(|word| {
        let is_ending = word.starts_with(['.', '_', '-']) && !word.contains('/');
        names_of(word).chain(end_of(&format!("*{word}")).filter(|_| is_ending))
    })
}

/// The files that match `pattern` in `folder`.
pub fn glob_in(folder: &Path, pattern: &str) -> Use {
    Use::Glob(format!("{}/{pattern}", globset::escape(text::of(folder).trim_end_matches('/'))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_means_the_paths_that_end_like_it() {
        let means = |string: &str, path: &str| {
            let mut names = Names::default();
            guesses(string).for_each(|name| names.add(&name, ()));
            !names.meaning(&Path::new("/data/p").join(path), "/data/p".as_ref()).is_empty()
        };
        for string in
            ["../docs/a.md", "a.md", "see docs/", "\0/docs/\0.md", ".md", "/data/p/docs/a.md"]
        {
            assert!(means(string, "docs/a.md"), "{string}");
        }
        for string in ["docs", "data/", "other/a.md", "ba.md", "\0/\0", "(a.md)"] {
            assert!(!means(string, "docs/a.md"), "{string}");
        }
    }
}
