//! Compares a stored tree with the files on disk.
//!
//! The index only says which files need no reading. The disk decides, since it is what gets built:
//! `assume-unchanged` hides nothing, and an edit that is staged and then undone is no change.

mod content;
mod scan;
mod untracked;

use std::collections::BTreeMap;
use std::path::PathBuf;

use gix::index::entry::Flags;
use rayon::prelude::*;

use self::content::{Reader, Suspect};
use crate::Error;
use crate::index::{Index, staged_entry};
use crate::store::Store;
use crate::tree::{self, Difference, Folder};

pub(crate) struct Compared {
    /// Every submodule is listed, since its own files may have changed.
    pub(crate) differences: Vec<Difference>,
    /// Folders that could not be listed.
    pub(crate) unreadable: Vec<PathBuf>,
}

pub(crate) fn compare(store: &Store, old: Folder, exclude: &[PathBuf]) -> Result<Compared, Error> {
    let index = Index::load(store)?;
    let (staged, mut scan) = rayon::join(
        || tree::diff(store, old, Folder::Staged(index.root())),
        || scan::scan(store, &index.root()),
    );
    let untracked = untracked::list(store, &index, &mut scan, exclude)?;

    // Old and new versions by path. A path that is not here is in the old tree as in the index.
    let mut known: BTreeMap<_, _> =
        staged?.into_iter().map(|found| (found.path, (found.old, found.new))).collect();
    // A sparse checkout leaves files out on purpose.
    if store.local().config_snapshot().boolean("core.sparseCheckout") == Some(true) {
        scan.missing.retain(|entry| !entry.flags.contains(Flags::SKIP_WORKTREE));
    }
    let in_index = |entry| (index.path(entry).to_vec(), Some(staged_entry(entry)));
    for (path, staged) in scan.missing.into_iter().map(in_index) {
        known.entry(path).and_modify(|(_, new)| *new = None).or_insert((staged, None));
    }
    let untracked = untracked.into_iter().map(|path| (path, None));
    let suspects: Vec<_> = (scan.stale.into_iter().map(in_index).chain(untracked))
        .map(|(path, staged)| Suspect {
            old: known.remove(&path).map_or(staged, |(old, _)| old),
            path,
            staged,
        })
        .collect();

    let mut differences = read_all(store, &index, &suspects);
    differences.extend(known.into_iter().map(|(path, (old, new))| Difference { path, old, new }));
    Ok(Compared { differences, unreadable: scan.unreadable })
}

fn read_all(store: &Store, index: &Index, suspects: &[Suspect]) -> Vec<Difference> {
    // Large batches, since each may start its own filter processes.
    let batch = suspects.len().div_ceil(4 * rayon::current_num_threads()).max(32);
    let read_batch = |suspects: &[Suspect]| {
        let local = store.local();
        let mut reader = Reader::new(store, &local, index);
        Vec::from_iter(suspects.iter().map(|suspect| reader.examine(suspect)))
    };
    suspects.par_chunks(batch).flat_map_iter(read_batch).collect()
}
