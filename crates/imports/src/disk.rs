//! The files that an import can find: those on disk, those to be built and those just deleted.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rocsift_inventory::is_within;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::text;
use crate::walk::{Names, Walk};

/// The names in a folder, and whether each is a folder itself.
pub(crate) type Listing = BTreeMap<OsString, bool>;

#[derive(Default)]
pub(crate) struct Disk {
    /// What is known of each folder beyond the disk.
    unseen: FxHashMap<PathBuf, Listing>,
    listings: FxHashMap<PathBuf, Arc<Listing>>,
    walks: FxHashMap<PathBuf, Arc<Walk>>,
    outputs: FxHashSet<PathBuf>,
    /// Build outputs by their name up to the first dot.
    outputs_by_stem: FxHashMap<String, Vec<PathBuf>>,
    /// The project's root, within which a name may mean any file or folder.
    pub project: Option<PathBuf>,
    names: Option<(Arc<Walk>, Names)>,
    fitting: FxHashMap<String, bool>,
}

impl Disk {
    pub(crate) fn new(outputs: &[PathBuf], deleted: &[PathBuf]) -> Self {
        let mut disk = Self { outputs: outputs.iter().cloned().collect(), ..Self::default() };
        for file in outputs.iter().chain(deleted) {
            for (height, path) in file.ancestors().enumerate() {
                let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
                let listing = disk.unseen.entry(folder.to_owned()).or_default();
                if listing.insert(name.to_owned(), height > 0) == Some(true) {
                    listing.insert(name.to_owned(), true);
                    break;
                }
            }
        }
        for output in outputs {
            if let Some(stem) = output.file_prefix().and_then(OsStr::to_str) {
                disk.outputs_by_stem.entry(stem.to_owned()).or_default().push(output.clone());
            }
        }
        disk
    }

    pub(crate) fn list(&mut self, folder: &Path) -> Arc<Listing> {
        if let Some(listing) = self.listings.get(folder) {
            return Arc::clone(listing);
        }
        let listing = Arc::new(self.entries(folder).into_iter().collect());
        Arc::clone(self.listings.entry(folder.to_owned()).or_insert(listing))
    }

    /// A folder's listing, in no order.
    fn entries(&self, folder: &Path) -> Vec<(OsString, bool)> {
        let entry = |entry: fs::DirEntry| {
            let is_folder = entry
                .file_type()
                .is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()));
            (entry.file_name(), is_folder)
        };
        let on_disk = fs::read_dir(folder).into_iter().flatten().flatten().map(entry);
        match self.unseen.get(folder) {
            Some(unseen) => {
                Vec::from_iter(Listing::from_iter(unseen.clone().into_iter().chain(on_disk)))
            }
            None => on_disk.collect(),
        }
    }

    /// Whether a path is a folder, or `None` if there is no such thing.
    pub(crate) fn is_folder(&mut self, path: &Path) -> Option<bool> {
        self.list(path.parent()?).get(path.file_name()?).copied()
    }

    /// The names in these folders, each up to its first dot.
    pub(crate) fn stems_in(&mut self, folders: &[PathBuf]) -> FxHashSet<String> {
        let listings: Vec<_> = folders.iter().map(|folder| self.list(folder)).collect();
        let names =
            listings.iter().flat_map(|listing| listing.keys()).filter_map(|name| name.to_str());
        names.filter_map(|name| name.split('.').next()).map(Into::into).collect()
    }

    pub(crate) fn is_package(&mut self, folder: &Path) -> bool {
        self.list(folder).contains_key(OsStr::new("__init__.py"))
    }

    pub(crate) fn is_output(&self, path: &Path) -> bool {
        self.outputs.contains(path)
    }

    pub(crate) fn outputs_with_stem(&self, stem: &str) -> &[PathBuf] {
        self.outputs_by_stem.get(stem).map_or(&[], Vec::as_slice)
    }

    /// The files below a folder, but for those in hidden folders, build trees and environments.
    pub(crate) fn walk(&mut self, top: &Path) -> Arc<Walk> {
        if let Some(files) = self.walks.get(top) {
            return Arc::clone(files);
        }
        if self.is_system(top) {
            return Arc::default();
        } else if self.is_too_high(top) {
            return self.project.clone().map(|project| self.walk(&project)).unwrap_or_default();
        }
        let (mut files, mut pending) = (Walk::default(), vec![top.to_owned()]);
        let mut followed = FxHashSet::default();
        while let Some(folder) = pending.pop() {
            let mut entries = self.entries(&folder);
            if folder != top && entries.iter().any(|(name, _)| marks_foreign_folder(name)) {
                continue;
            }
            entries.sort_unstable();
            for (name, is_folder) in entries {
                if !is_folder {
                    files.push(&folder, &name);
                } else if !is_clutter(&name) && self.may_enter(&folder.join(&name), &mut followed) {
                    pending.push(folder.join(name));
                }
            }
        }
        Arc::clone(self.walks.entry(top.to_owned()).or_insert(files.into()))
    }

    pub(crate) fn is_in_project(&self, path: &Path) -> bool {
        self.project.as_ref().is_some_and(|project| is_within(path, project))
    }

    /// Whether a folder is the machine's own, as a script's `../../lib` can turn out to be.
    pub(crate) fn is_system(&self, folder: &Path) -> bool {
        let mut roots =
            ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/opt", "/etc", "/proc", "/sys", "/dev"]
                .into_iter()
                .map(Path::new);
        roots.find(|root| is_within(folder, root)).is_some_and(|root| {
            let holds_project =
                self.project.as_ref().is_none_or(|project| is_within(project, root));
            !holds_project && !self.unseen.contains_key(root)
        })
    }

    /// Whether a folder holds the project among who knows what else.
    pub(crate) fn is_too_high(&self, folder: &Path) -> bool {
        match &self.project {
            Some(project) => project.starts_with(folder) && project != folder,
            None => folder.components().count() < 3,
        }
    }

    /// Whether outputs or deleted files lie below a folder, other than the root.
    pub(crate) fn holds_unseen(&self, folder: &Path) -> bool {
        self.unseen.contains_key(folder) && !self.is_too_high(folder)
    }

    /// Whether outputs or deleted files lie in a folder whose path ends like this.
    pub(crate) fn has_unseen_folder(&self, tail: &str) -> bool {
        self.unseen.keys().any(|folder| folder.ends_with(tail))
    }

    /// Whether a file's or a folder's name fits a pattern. Modules fit only if it ends in `.py`.
    pub(crate) fn has_name_like(&mut self, pattern: &str) -> bool {
        if let Some(&known) = self.fitting.get(pattern) {
            return known;
        }
        self.index_project();
        let Some((_, names)) = &self.names else { return true };
        let word = text::longest_word(pattern);
        let unseen = self.unseen.values().flat_map(Listing::keys).filter_map(|name| name.to_str());
        let fits =
            names.holding(word).chain(unseen.filter(|name| name.contains(word))).any(|name| {
                text::matches(pattern, name) && (pattern.ends_with(".py") || !name.ends_with(".py"))
            });
        self.fitting.insert(pattern.to_owned(), fits);
        fits
    }

    /// Follows a link once, unless it leads back up or out of the project.
    fn may_enter(&self, folder: &Path, followed: &mut FxHashSet<PathBuf>) -> bool {
        if !folder.is_symlink() {
            return true;
        }
        folder.canonicalize().is_ok_and(|real| {
            !folder.starts_with(&real)
                && self.project.as_ref().is_none_or(|project| real.starts_with(project))
                && followed.insert(real)
        })
    }

    /// The project's files and folders with this name.
    pub(crate) fn named(&mut self, name: &str) -> Vec<PathBuf> {
        self.index_project();
        let places = self.names.iter().flat_map(|(walk, names)| names.places(walk, name));
        places.map(Path::to_owned).collect()
    }

    fn index_project(&mut self) {
        if let Some(project) = self.project.clone().filter(|_| self.names.is_none()) {
            let walk = self.walk(&project);
            let names = Names::new(&walk, &project);
            self.names = Some((walk, names));
        }
    }
}

/// Whether a file is the sign of a build tree or an environment.
fn marks_foreign_folder(name: &OsStr) -> bool {
    ["pyvenv.cfg", "conda-meta", "CMakeCache.txt", "build.ninja"].iter().any(|mark| name == *mark)
}

fn is_clutter(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
        || matches!(name.to_str(), Some("__pycache__" | "node_modules" | "site-packages"))
}
