//! Finds a project's files by name.

use std::ffi::OsStr;
use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::Disk;

/// The names in a project, read when the first is asked for. Disks that share one walk the project
/// once, so they must have the same project, outputs and deleted files.
#[derive(Debug, Default)]
pub struct NameIndex(OnceLock<Walked>);

#[derive(Debug, Default)]
struct Walked {
    folders: Vec<PathBuf>,
    /// The hash of each name, with the position of its folder.
    names: Vec<(u64, usize)>,
}

impl Disk {
    /// The project's files and folders with this name.
    pub fn named(&self, name: &OsStr) -> Vec<PathBuf> {
        let (key, Walked { folders, names }) =
            (hash(name), self.names.0.get_or_init(|| walk(self)));
        let from = &names[names.partition_point(|entry| entry.0 < key)..];
        from.iter().take_while(|entry| entry.0 == key).map(|it| folders[it.1].join(name)).collect()
    }
}

fn walk(disk: &Disk) -> Walked {
    let Walked { mut folders, mut names } = Walked::default();
    if let Some(project) = &disk.project {
        disk.walk(project, |folder, entries| {
            names.extend(entries.iter().map(|(name, _)| (hash(name), folders.len())));
            folders.push(folder.to_owned());
        });
    }
    names.sort_unstable();
    Walked { folders, names }
}

fn hash(name: &OsStr) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(name)
}
