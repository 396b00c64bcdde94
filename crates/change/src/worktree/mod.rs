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

    let mut staged: BTreeMap<_, _> =
        staged?.into_iter().map(|found| (found.path, (found.old, found.new))).collect();
    // A path that was not staged has the same version in the index as in the old tree.
    let mut suspect = |path: Vec<u8>, entry| {
        let old = staged.remove(&path).map_or(entry, |(old, _)| old);
        Suspect { path, old, staged: entry }
    };
    // A sparse checkout leaves files out on purpose.
    if store.local().config_snapshot().boolean("core.sparseCheckout") == Some(true) {
        scan.missing.retain(|entry| !entry.flags.contains(Flags::SKIP_WORKTREE));
    }
    let [missing, mut suspects] = [scan.missing, scan.stale].map(|mut entries| {
        entries.sort_unstable_by_key(|entry| index.path(entry));
        entries.dedup_by_key(|entry| index.path(entry));
        let entries = entries.into_iter();
        Vec::from_iter(
            entries.map(|entry| suspect(index.path(entry).into(), Some(staged_entry(entry)))),
        )
    });
    let mut missing: BTreeMap<_, _> =
        missing.into_iter().map(|gone| (gone.path, gone.old)).collect();
    for path in untracked {
        // A file and a repository can take each other's place.
        let replaced = missing.remove(&path);
        let new = suspect(path, None);
        suspects.push(Suspect { old: replaced.unwrap_or(new.old), ..new });
    }

    let mut differences = read_all(store, &index, &suspects);
    let gone = missing.into_iter().map(|(path, old)| (path, (old, None)));
    differences.extend(gone.chain(staged).map(|(path, (old, new))| Difference { path, old, new }));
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
