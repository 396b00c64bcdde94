//! Says what a path is, or will be once the tree is built, or was before the change.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use rocsift_inventory::{Use, is_within};
use rustc_hash::{FxHashMap, FxHashSet};

use super::text;
use crate::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    File,
    Folder,
}

/// The disk, the build's outputs and the deleted files as one file system.
pub(crate) struct Files<'t> {
    pub(crate) tree: &'t Tree,
    /// The outermost repository around the project, or else the project.
    top: &'t Path,
    outputs: FxHashSet<&'t OsStr>,
    output_names: FxHashSet<&'t OsStr>,
    targets: FxHashSet<&'t str>,
    known: FxHashMap<OsString, Option<Entry>>,
    /// The sorted names in each folder, with those that the change deleted.
    listings: FxHashMap<PathBuf, Vec<OsString>>,
}

impl<'t> Files<'t> {
    pub(crate) fn new(tree: &'t Tree) -> Self {
        let mut known = FxHashMap::default();
        for path in tree.outputs.iter().chain(&tree.deleted) {
            known.entry(path.into()).or_insert(Some(Entry::File));
            for folder in path.ancestors().skip(1) {
                if known.insert(folder.into(), Some(Entry::Folder)) == Some(Some(Entry::Folder)) {
                    break;
                }
            }
        }
        let repositories = tree.project.ancestors().filter(|root| root.join(".git").exists());
        Self {
            tree,
            top: repositories.last().unwrap_or(&tree.project),
            outputs: tree.outputs.iter().map(|path| path.as_os_str()).collect(),
            output_names: tree.outputs.iter().filter_map(|path| path.file_name()).collect(),
            targets: tree.targets.iter().map(String::as_str).collect(),
            known,
            listings: FxHashMap::default(),
        }
    }

    pub(crate) fn entry(&mut self, path: &Path) -> Option<Entry> {
        if let Some(&entry) = self.known.get(path.as_os_str()) {
            return entry;
        }
        let entry = match fs::metadata(path) {
            Ok(metadata) if metadata.is_dir() => Some(Entry::Folder),
            Ok(_) => Some(Entry::File),
            Err(_) => path.is_symlink().then_some(Entry::File),
        };
        // Misses are not kept: most words are no paths, and few of them repeat.
        if entry.is_some() {
            self.known.insert(path.into(), entry);
        }
        entry
    }

    /// The files that extend a path's name, as `alpha.in` and `alpha_gold.txt` do `alpha`.
    pub(crate) fn with_stem(&mut self, stem: &Path) -> Vec<PathBuf> {
        let (Some(folder), Some(stem)) = (stem.parent(), stem.file_name()) else {
            return Vec::new();
        };
        let names = self.listings.entry(folder.into()).or_insert_with(|| {
            let present = fs::read_dir(folder).into_iter().flatten().flatten();
            let deleted = self.tree.deleted.iter().filter(|path| path.parent() == Some(folder));
            let deleted = deleted.filter_map(|path| path.file_name()).map(OsStr::to_owned);
            let mut names: Vec<_> = present.map(|entry| entry.file_name()).chain(deleted).collect();
            names.sort_unstable();
            names
        });
        let from = &names[names.partition_point(|name| name.as_os_str() < stem)..];
        let stem = stem.as_encoded_bytes();
        let longer = from.iter().take_while(|name| name.as_encoded_bytes().starts_with(stem));
        let is_apart = |next: &u8| !next.is_ascii_alphanumeric() || stem.ends_with(b"_");
        let found =
            longer.filter(|name| name.as_encoded_bytes().get(stem.len()).is_some_and(is_apart));
        found.map(|name| folder.join(name)).collect()
    }

    pub(crate) fn is_output(&self, path: &Path) -> bool {
        self.outputs.contains(path.as_os_str())
    }

    /// Whether the build makes a file of this name anywhere.
    pub(crate) fn is_output_name(&self, name: &str) -> bool {
        self.output_names.contains(OsStr::new(name))
    }

    pub(crate) fn is_target(&self, name: &str) -> bool {
        self.targets.contains(name)
    }

    pub(crate) fn in_build(&self, path: &Path) -> bool {
        self.tree.build.as_ref().is_some_and(|build| is_within(path, build))
    }

    /// Whether it lies in a build tree that is apart from the sources.
    pub(crate) fn is_generated(&self, path: &Path) -> bool {
        self.in_build(path) && !self.in_build(&self.tree.project)
    }

    /// Whether a change could touch the path: it is in the build tree, the project or the
    /// repository around the project.
    pub(crate) fn is_ours(&self, path: &Path) -> bool {
        self.in_build(path) || is_within(path, self.top)
    }

    /// Whether it is a folder such as `/` or `/tmp`, which holds the project only by chance.
    pub(crate) fn is_surrounding(&self, path: &Path) -> bool {
        let mut roots = self.tree.build.iter().chain([&self.tree.project]);
        roots.any(|root| root.starts_with(path)) && !self.is_ours(path)
    }
}

/// The files that match `pattern` in `folder`.
pub(crate) fn glob_in(folder: &Path, pattern: &str) -> Use {
    Use::Glob(format!("{}/{pattern}", globset::escape(text::of(folder).trim_end_matches('/'))))
}

/// What a shell pattern such as `./test_*` stands for. `None` if the word is no pattern.
pub(crate) fn shell_glob(cwd: &Path, word: &str) -> Option<Use> {
    let braces = word.find('{').filter(|&at| word[at..].contains(',') && !word.contains('$'));
    let wild = word.find(['*', '?', '[']).into_iter().chain(braces).min()?;
    let (folder, pattern) = word.split_at(word[..wild].rfind('/').map_or(0, |slash| slash + 1));
    let is_pattern = !word.starts_with('-') && globset::Glob::new(pattern).is_ok();
    is_pattern.then(|| glob_in(&rocsift_inventory::absolute(cwd, text::to_path(folder)), pattern))
}

/// A guess at what some C, C++ or HIP source that we cannot read includes.
pub(crate) fn any_header(tree: &Tree) -> Use {
    maybe(glob_in(&tree.project, "**/*.{h,hh,hpp,hxx,cuh,inc,inl,ipp,tpp}"))
}

pub(crate) fn maybe(guess: Use) -> Use {
    Use::Maybe(Box::new(guess))
}
