//! Says what a path is, or will be once the tree is built, or was before the change.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;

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
    let wild = word.find(['*', '?', '['])?;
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
