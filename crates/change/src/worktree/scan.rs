//! Walks the tracked folders in parallel, listing each once and opening no file.
//!
//! One pass finds both the changed and the untracked files, where git makes two.

use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use gix::index::Entry as IndexEntry;
use gix::index::entry::stat::Time;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::index::{Child, Staged};
use crate::store::Store;
use crate::tree::Mode;

/// How the disk departs from the index.
#[derive(Default)]
pub(super) struct Scan<'a> {
    /// Submodules, and files that may not be as they were staged.
    pub(super) stale: Vec<&'a IndexEntry>,
    pub(super) missing: Vec<&'a IndexEntry>,
    /// What the index does not have, ignored or not. Such folders have not been entered.
    pub(super) unknown: Vec<(Vec<u8>, fs::FileType)>,
    pub(super) unreadable: Vec<PathBuf>,
}

pub(super) fn scan<'a>(store: &Store, folder: &Staged<'a>) -> Scan<'a> {
    let mut found = Scan::default();
    let path = store.absolute(folder.path());
    match fs::read_dir(&path).and_then(|listing| found.add_folder(folder, listing)) {
        Ok(inner) => {
            let below = inner.par_iter().map(|inner| scan(store, inner));
            below.reduce(Scan::default, Scan::merge).merge(found)
        }
        Err(_) => Scan { unreadable: vec![path.components().collect()], ..Scan::default() },
    }
}

impl<'a> Scan<'a> {
    /// Notes what is directly in a folder, and gives the tracked folders in it.
    fn add_folder(
        &mut self,
        folder: &Staged<'a>,
        listing: fs::ReadDir,
    ) -> io::Result<Vec<Staged<'a>>> {
        let is_folder = |child: &Child| match child {
            Child::File(entry) => entry.mode.is_submodule(),
            Child::Folder(_) => true,
        };
        let mut expected: FxHashMap<_, _> = folder
            .children()
            .map(|(name, child)| ((name, is_folder(&child)), Some(child)))
            .collect();
        let on_disk = listing.map(|item| item.map(|item| (item.file_name(), item)));
        let on_disk = on_disk.collect::<io::Result<Vec<_>>>()?;
        let mut inner = Vec::new();
        for (name, item) in &on_disk {
            let (name, kind) = (name.as_bytes(), item.file_type()?);
            match expected.get_mut(&(name, kind.is_dir())).and_then(Option::take) {
                Some(Child::Folder(staged)) => inner.push(staged),
                Some(Child::File(entry)) if is_fresh(entry, item, folder.index.written) => {}
                Some(Child::File(entry)) => self.stale.push(entry),
                None => self.unknown.push(([folder.path(), name].concat(), kind)),
            }
        }
        for child in expected.into_values().flatten() {
            match child {
                Child::File(entry) => self.missing.push(entry),
                Child::Folder(staged) => self.missing.extend(staged.entries()),
            }
        }
        Ok(inner)
    }

    fn merge(mut self, other: Self) -> Self {
        self.stale.extend(other.stale);
        self.missing.extend(other.missing);
        self.unknown.extend(other.unknown);
        self.unreadable.extend(other.unreadable);
        self
    }
}

/// Whether a file is certainly as it was staged.
fn is_fresh(entry: &IndexEntry, item: &DirEntry, index_written: SystemTime) -> bool {
    entry.stage_raw() == 0
        && SystemTime::from(entry.stat.mtime) < index_written
        && item.metadata().is_ok_and(|now| is_as_recorded(entry, &now))
}

/// The index keeps only the low 32 bits of each number.
fn is_as_recorded(entry: &IndexEntry, now: &Metadata) -> bool {
    let time = |secs: i64, nsecs: i64| Time { secs: secs as u32, nsecs: nsecs as u32 };
    let stat = &entry.stat;
    // git marks an entry that it cannot vouch for with a size of 0.
    let is_marked = stat.size == 0 && !entry.id.is_empty_blob();
    !is_marked
        && stat.size == now.size() as u32
        && stat.ino == now.ino() as u32
        && stat.mtime == time(now.mtime(), now.mtime_nsec())
        && stat.ctime == time(now.ctime(), now.ctime_nsec())
        && Mode::from_bits(entry.mode.bits()) == Mode::from_bits(now.mode())
}
