//! Every question put to the file system: stamps, contents, listings and symlinks.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::{PoisonError, RwLock};

pub(crate) use rocsift_cache::{Stamp, read};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::bytes::{self, components, path};

/// As in Linux.
const MAX_LINKS: usize = 40;

pub(crate) fn starts_with(path: &Path, magic: &[u8; 2]) -> bool {
    let mut start = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *magic
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum EntryKind {
    File,
    Folder,
    Link,
}

/// What a folder holds. A missing folder holds nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub stamp: Option<Stamp>,
    /// Sorted.
    pub entries: Vec<(Vec<u8>, EntryKind)>,
    /// The folder may be entered but not read.
    pub hidden: bool,
}

impl Listing {
    pub(crate) fn of(folder: &Path) -> Self {
        let stamp = Stamp::at(folder);
        let read = || -> std::io::Result<Vec<_>> {
            let entry = |entry: fs::DirEntry| {
                let kind = match entry.file_type()? {
                    kind if kind.is_dir() => EntryKind::Folder,
                    kind if kind.is_symlink() => EntryKind::Link,
                    _ => EntryKind::File,
                };
                Ok((entry.file_name().into_vec(), kind))
            };
            fs::read_dir(folder)?.map(|item| entry(item?)).collect()
        };
        match read() {
            Ok(mut entries) => {
                entries.sort_unstable();
                Self { stamp, entries, hidden: false }
            }
            Err(error) => {
                let absent = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
                Self { stamp, entries: Vec::new(), hidden: !absent }
            }
        }
    }
}

/// Where a path leads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Real {
    /// Free of symlinks and `..`. It need not exist.
    pub path: Vec<u8>,
    /// The symlinks on the way.
    pub links: Vec<Vec<u8>>,
}

/// Follows symlinks, reading each once.
#[derive(Default)]
pub(crate) struct Links {
    targets: RwLock<FxHashMap<Vec<u8>, Option<Vec<u8>>>>,
}

impl Links {
    pub(crate) fn follow(&self, absolute: &[u8]) -> Real {
        let mut real = Real { path: b"/".to_vec(), links: Vec::new() };
        self.descend(absolute, &mut real);
        real
    }

    /// The real path of a directory entry, which may itself be a symlink.
    pub(crate) fn entry(&self, absolute: &[u8]) -> Vec<u8> {
        let tidy = bytes::tidy(absolute);
        match bytes::file_name(&tidy) {
            b".." | b"" => self.follow(&tidy).path,
            name => bytes::join(&self.follow(bytes::parent(&tidy)).path, name),
        }
    }

    fn descend(&self, name: &[u8], real: &mut Real) {
        for component in components(name) {
            let folder = real.path.len();
            if component == b".." {
                real.path.truncate(bytes::parent(&real.path).len());
                continue;
            }
            bytes::push(&mut real.path, component);
            if real.links.len() < MAX_LINKS
                && let Some(target) = self.target(&real.path)
            {
                real.links.push(real.path.clone());
                real.path.truncate(if target.starts_with(b"/") { 1 } else { folder });
                self.descend(&target, real);
            }
        }
    }

    fn target(&self, entry: &[u8]) -> Option<Vec<u8>> {
        const PATH_MAX: usize = 4096;
        if entry.len() > PATH_MAX {
            return None;
        }
        if let Some(known) = self.targets.read().unwrap_or_else(PoisonError::into_inner).get(entry)
        {
            return known.clone();
        }
        let target = fs::read_link(path(entry)).ok().map(|it| it.into_os_string().into_vec());
        let mut targets = self.targets.write().unwrap_or_else(PoisonError::into_inner);
        targets.entry(entry.to_vec()).or_insert(target).clone()
    }
}
