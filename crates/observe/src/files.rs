//! The paths that any watched tree has touched, each kept once.

use std::ffi::OsString;
use std::fs::{FileType, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::Touch;

/// A position in [`Observer::files`](crate::Observer::files).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);

impl FileId {
    /// The file at a position.
    pub fn at(index: usize) -> Self {
        Self(index as u32)
    }

    /// The position.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A path that was touched.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct File {
    /// It is absolute, and has no `.` or `..`.
    pub path: PathBuf,
    /// What lay there when it was first touched, if anything did.
    pub first: Option<Version>,
    /// Whether anyone read that version, or what was added to it.
    pub first_was_read: bool,
    was_replaced: bool,
}

/// Differs when a file was written or replaced. Writing into a folder does not change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    kind: FileType,
    /// The inode, the size and the time of the last write.
    content: Option<(u64, u64, i64, i64)>,
}

impl Version {
    /// What lies at `path` now. A link is not followed.
    pub fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().as_ref().map(Self::of)
    }

    /// Whether it is a file, a folder, a link or something else.
    pub fn kind(self) -> FileType {
        self.kind
    }

    pub(crate) fn of(found: &Metadata) -> Self {
        let content = (found.ino(), found.len(), found.mtime(), found.mtime_nsec());
        Self { kind: found.file_type(), content: (!found.is_dir()).then_some(content) }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Files {
    ids: FxHashMap<OsString, FileId>,
    pub(crate) all: Vec<File>,
}

impl Files {
    pub(crate) fn note(&mut self, path: &Path, now: Option<Version>, touch: Touch) -> FileId {
        let id = self.ids.get(path.as_os_str()).copied().unwrap_or_else(|| {
            let id = FileId(self.all.len() as u32);
            self.ids.insert(path.into(), id);
            self.all.push(File {
                path: path.into(),
                first: now,
                first_was_read: false,
                was_replaced: false,
            });
            id
        });
        let file = &mut self.all[id.index()];
        let is_extended = now.is_some() && !file.was_replaced;
        file.first_was_read |=
            touch.reads > 0 && file.first.is_some() && (now == file.first || is_extended);
        file.was_replaced |= touch.replaced;
        id
    }
}
