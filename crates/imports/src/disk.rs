//! The files that code can find: those on disk, those to be built and those just deleted.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, thread};

use rocsift_inventory::{is_within, split};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::NameIndex;

/// The names in a folder, and whether each is a folder itself.
pub(crate) type Listing = BTreeMap<OsString, bool>;

/// Fewer are read faster than a thread is started.
const FOLDERS_FOR_A_THREAD: usize = 128;

/// What is in a folder.
struct Entries {
    /// In order, each with whether it is a folder.
    names: Vec<(OsString, bool)>,
    /// The paths of the folders among them that are links.
    links: Vec<PathBuf>,
}

/// The disk, a build's outputs and a change's deleted files, as one file system.
#[derive(Default)]
pub struct Disk {
    /// What is known of each folder beyond the disk.
    unseen: FxHashMap<OsString, Listing>,
    listings: FxHashMap<OsString, Arc<Listing>>,
    outputs: FxHashSet<OsString>,
    /// Build outputs by their name up to the first dot.
    outputs_by_stem: FxHashMap<String, Vec<PathBuf>>,
    /// The project's root, within which a name may mean any file or folder.
    pub(crate) project: Option<PathBuf>,
    /// Replace it to share another disk's.
    pub names: Arc<NameIndex>,
}

impl Disk {
    pub(crate) fn new(outputs: &[PathBuf], deleted: &[PathBuf]) -> Self {
        let mut disk =
            Self { outputs: outputs.iter().map(Into::into).collect(), ..Self::default() };
        for file in outputs.iter().chain(deleted) {
            for (height, path) in file.ancestors().enumerate() {
                let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
                let listing = disk.unseen.entry(folder.into()).or_default();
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

    /// Whether a path is a folder, or `None` if there is no such thing.
    pub fn is_folder(&mut self, path: &Path) -> Option<bool> {
        let (folder, name) = split(path)?;
        self.list(folder).get(name).copied()
    }

    /// Some file below a folder, the nearest first.
    pub fn first_file_in(&mut self, folder: &Path) -> Option<PathBuf> {
        let listing = self.list(folder);
        let (name, &is_folder) =
            listing.iter().filter(|it| !is_clutter(it.0)).min_by_key(|it| it.1)?;
        let path = folder.join(name);
        if is_folder && !path.is_symlink() { self.first_file_in(&path) } else { Some(path) }
    }

    /// Whether the build makes this file.
    pub fn is_output(&self, path: &Path) -> bool {
        self.outputs.contains(path.as_os_str())
    }

    /// The outputs whose name, up to its first dot, is `stem`.
    pub fn outputs_with_stem(&self, stem: &str) -> &[PathBuf] {
        self.outputs_by_stem.get(stem).map_or(&[], Vec::as_slice)
    }

    /// Gives `visit` each folder below `top` with its entries, but for hidden folders, build trees
    /// and environments. A link is followed once, unless it leads up or out of the project.
    pub fn walk(&self, top: &Path, mut visit: impl FnMut(&Path, &[(OsString, bool)])) {
        let (mut level, mut followed) = (vec![top.to_owned()], FxHashSet::default());
        let mut may_follow = |folder: &PathBuf| {
            folder.canonicalize().is_ok_and(|real| {
                !folder.starts_with(&real)
                    && self.project.as_ref().is_none_or(|project| real.starts_with(project))
                    && followed.insert(real)
            })
        };
        while !level.is_empty() {
            let folders = std::mem::take(&mut level);
            for (folder, Entries { mut names, links }) in
                folders.iter().zip(self.all_entries(&folders))
            {
                if folder != top && names.iter().any(|(name, _)| marks_foreign_folder(name)) {
                    continue;
                }
                names.retain(|(name, is_folder)| !(*is_folder && is_clutter(name)));
                visit(folder, &names);
                let below = names.iter().filter(|it| it.1).map(|(name, _)| folder.join(name));
                level.extend(below.filter(|it| !links.contains(it) || may_follow(it)));
            }
        }
    }

    /// Not on rayon's pool: its threads may all be waiting for this very walk.
    fn all_entries(&self, folders: &[PathBuf]) -> Vec<Entries> {
        let read = |folders: &[PathBuf]| Vec::from_iter(folders.iter().map(|it| self.entries(it)));
        if folders.len() <= FOLDERS_FOR_A_THREAD {
            return read(folders);
        }
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let shares = folders.chunks(folders.len().div_ceil(cores).max(FOLDERS_FOR_A_THREAD));
        thread::scope(|scope| {
            let threads: Vec<_> = shares.map(|share| scope.spawn(move || read(share))).collect();
            threads
                .into_iter()
                .flat_map(|it| it.join().unwrap_or_else(|it| resume_unwind(it)))
                .collect()
        })
    }

    pub(crate) fn list(&mut self, folder: &Path) -> Arc<Listing> {
        if let Some(listing) = self.listings.get(folder.as_os_str()) {
            return Arc::clone(listing);
        }
        let listing = Arc::new(self.entries(folder).names.into_iter().collect());
        Arc::clone(self.listings.entry(folder.into()).or_insert(listing))
    }

    fn entries(&self, folder: &Path) -> Entries {
        let mut links = Vec::new();
        let entry = |entry: fs::DirEntry| {
            let kind = entry.file_type().ok();
            let is_link = kind.is_some_and(|it| it.is_symlink() && entry.path().is_dir());
            links.extend(is_link.then(|| entry.path()));
            (entry.file_name(), is_link || kind.is_some_and(|it| it.is_dir()))
        };
        let mut names: Vec<_> =
            fs::read_dir(folder).into_iter().flatten().flatten().map(entry).collect();
        // What is on the disk comes first, and so stays.
        names.extend(self.unseen.get(folder.as_os_str()).cloned().unwrap_or_default());
        names.sort_by(|a, b| a.0.cmp(&b.0));
        names.dedup_by(|a, b| a.0 == b.0);
        Entries { names, links }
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

    /// Whether a folder is the machine's own, as a script's `../../lib` can turn out to be.
    pub(crate) fn is_system(&self, folder: &Path) -> bool {
        let mut roots =
            ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/opt", "/etc", "/proc", "/sys", "/dev"]
                .into_iter()
                .map(Path::new);
        roots.find(|root| is_within(folder, root)).is_some_and(|root| {
            let holds_project =
                self.project.as_ref().is_none_or(|project| is_within(project, root));
            !holds_project && !self.unseen.contains_key(root.as_os_str())
        })
    }

    /// Whether a folder holds the project among who knows what else.
    pub(crate) fn is_too_high(&self, folder: &Path) -> bool {
        match &self.project {
            Some(project) => project.starts_with(folder) && project != folder,
            None => folder.components().count() < 3,
        }
    }

    /// Whether a folder is the project's, or outputs or deleted files lie below it.
    pub(crate) fn is_ours(&self, folder: &Path) -> bool {
        self.project.as_ref().is_some_and(|project| is_within(folder, project))
            || self.unseen.contains_key(folder.as_os_str()) && !self.is_too_high(folder)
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
