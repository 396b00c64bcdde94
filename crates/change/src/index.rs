//! git's index, read once and seen as a tree of folders.

use std::ops::Range;
use std::time::SystemTime;

use gix::bstr::ByteSlice;
use gix::index::entry::{Flags, Mode as IndexMode, Stat};
use gix::index::{self as raw, extension};

use crate::Error;
use crate::error::chain;
use crate::store::Store;
use crate::tree::{self, DEPTH_LIMIT, Entry, Folder, Mode};

pub(crate) struct Index {
    state: raw::State,
    /// When it was written. A file that is as new may have changed again unnoticed.
    pub(crate) written: SystemTime,
}

/// A folder of the index.
#[derive(Clone)]
pub(crate) struct Staged<'a> {
    pub(crate) index: &'a Index,
    pub(crate) range: Range<usize>,
    /// The length of its path, with the final slash.
    prefix: usize,
    cached: Option<&'a extension::Tree>,
}

pub(crate) enum Child<'a> {
    File(&'a raw::Entry),
    Folder(Staged<'a>),
}

impl Index {
    pub(crate) fn load(store: &Store) -> Result<Self, Error> {
        let local = store.local();
        let path = local.git_dir().join("index");
        let written = match path.metadata() {
            Ok(found) if !found.is_file() => {
                return Err(store.unreadable("the index", "not a file"));
            }
            found => found.and_then(|found| found.modified()).unwrap_or(SystemTime::UNIX_EPOCH),
        };
        // git does not verify the checksum either, which takes longer than the rest of the load.
        let file = raw::File::at_or_default(path, local.object_hash(), true, Default::default());
        let state = file.map_err(|error| store.unreadable("the index", chain(&error)))?.into();
        let mut index = Self { state, written };
        index.expand_sparse_folders(store)?;
        let paths = || index.entries().iter().map(|entry| index.path(entry));
        let is_too_deep =
            |path: &[u8]| path.len() > DEPTH_LIMIT && path.split_str("/").count() > DEPTH_LIMIT;
        if !paths().is_sorted() || paths().any(is_too_deep) {
            return Err(store.unreadable("the index", "its paths are out of order or too deep"));
        }
        Ok(index)
    }

    /// A sparse index holds a folder that is not checked out as one entry.
    fn expand_sparse_folders(&mut self, store: &Store) -> Result<(), Error> {
        let sparse = self.entries().iter().filter(|entry| entry.mode.is_sparse());
        let sparse: Vec<_> = sparse.map(|entry| (self.path(entry).to_vec(), entry.id)).collect();
        for (folder, id) in &sparse {
            for file in tree::diff(store, Folder::Empty, Folder::Stored(*id))? {
                let Some(Entry { mode, id }) = file.new else { continue };
                let mode = match mode {
                    Mode::Executable => IndexMode::FILE_EXECUTABLE,
                    Mode::Symlink => IndexMode::SYMLINK,
                    Mode::Submodule => IndexMode::COMMIT,
                    Mode::File | Mode::Special => IndexMode::FILE,
                };
                let (path, flags) = ([&folder[..], &file.path].concat(), Flags::SKIP_WORKTREE);
                self.state.dangerously_push_entry(Stat::default(), id, flags, mode, path.as_bstr());
            }
        }
        if !sparse.is_empty() {
            self.state.remove_entries(|_, _, entry| entry.mode.is_sparse());
            self.state.sort_entries();
        }
        Ok(())
    }

    pub(crate) fn state(&self) -> &raw::State {
        &self.state
    }

    pub(crate) fn entries(&self) -> &[raw::Entry] {
        self.state.entries()
    }

    pub(crate) fn path(&self, entry: &raw::Entry) -> &[u8] {
        entry.path(&self.state)
    }

    pub(crate) fn root(&self) -> Staged<'_> {
        Staged { index: self, range: 0..self.entries().len(), prefix: 0, cached: self.state.tree() }
    }
}

impl<'a> Staged<'a> {
    pub(crate) fn entries(&self) -> &'a [raw::Entry] {
        &self.index.entries()[self.range.clone()]
    }

    /// The folder's path with a final slash, or nothing for the root.
    pub(crate) fn path(&self) -> &'a [u8] {
        self.entries().first().map_or(&[], |entry| &self.index.path(entry)[..self.prefix])
    }

    /// The ID of the tree that the folder would be committed as, if git has recorded it.
    pub(crate) fn tree_id(&self) -> Option<gix::ObjectId> {
        let is_valid =
            |tree: &&extension::Tree| tree.num_entries == self.range.len().try_into().ok();
        self.cached.filter(is_valid).map(|tree| tree.id)
    }

    /// The folder's children by name. A file in conflict comes once for each side.
    pub(crate) fn children(&self) -> impl Iterator<Item = (&'a [u8], Child<'a>)> + use<'a> {
        let Self { index, mut range, prefix, cached } = self.clone();
        std::iter::from_fn(move || {
            let (start, rest) = (range.start, &index.entries()[range.clone()]);
            let path = index.path(rest.first()?);
            let Some(length) = path[prefix..].find_byte(b'/') else {
                range.start += 1;
                return Some((&path[prefix..], Child::File(&rest[0])));
            };
            let (name, folder) = (&path[prefix..][..length], &path[..=prefix + length]);
            range.start += rest.partition_point(|entry| index.path(entry).starts_with(folder));
            let cached = cached.and_then(|tree| {
                let found = tree.children.binary_search_by(|child| child.name[..].cmp(name));
                tree.children.get(found.ok()?)
            });
            let range = start..range.start;
            Some((name, Child::Folder(Staged { index, range, prefix: folder.len(), cached })))
        })
    }
}

/// What the index holds for a file. One in conflict gets the null ID, which matches nothing.
pub(crate) fn staged_entry(entry: &raw::Entry) -> Entry {
    let id = if entry.stage_raw() == 0 { entry.id } else { entry.id.kind().null() };
    Entry { mode: Mode::from_bits(entry.mode.bits()), id }
}
