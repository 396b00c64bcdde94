//! Every question put to the file system: stamps, contents, listings and symlinks.

use std::fs::{self, File, Metadata};
use std::io::{ErrorKind, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{PoisonError, RwLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustc_hash::FxHashMap;
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use crate::bytes::{self, components, path};

const MAX_FILE_SIZE: u64 = 1 << 30;
/// As in Linux.
const MAX_LINKS: usize = 40;
/// The coarsest clock among file systems. A second write within one tick keeps the stamp.
const TICK: Duration = Duration::from_secs(2);

/// Changes whenever a file or a folder's listing does. No program can set the change time back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub modified: SystemTime,
    changed: (i64, i64),
    size: u64,
    inode: u64,
    /// Taken so soon after a write that it may hide the next.
    racy: bool,
}

impl Stamp {
    pub(crate) fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }

    fn of(metadata: &Metadata) -> Self {
        let (seconds, nanoseconds) = (metadata.ctime(), metadata.ctime_nsec());
        // A file system that keeps fractions of a second ticks with the kernel.
        let tick = if nanoseconds == 0 { TICK } else { TICK / 20 };
        let changed = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self {
            modified: metadata.modified().unwrap_or(UNIX_EPOCH).max(UNIX_EPOCH),
            changed: (seconds, nanoseconds),
            size: metadata.len(),
            inode: metadata.ino(),
            racy: changed + tick > now,
        }
    }

    /// Whether what was at `path` when `stamp` was taken, or its absence, is certainly unchanged.
    pub(crate) fn holds(stamp: Option<Self>, path: &Path) -> bool {
        stamp.is_none_or(|stamp| !stamp.racy) && stamp == Self::at(path)
    }
}

/// The content of a regular file. A FIFO or a device is never waited for.
pub(crate) fn read(path: &Path) -> Option<(Stamp, Vec<u8>)> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    let metadata = file.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_FILE_SIZE)?;
    let stamp = Stamp::of(&metadata);
    let mut content = Vec::with_capacity(metadata.len() as usize + 1);
    let mut file = file.take(metadata.len());
    // One call into spare capacity; `read_to_end` alone would start with small reads.
    rustix::io::read(file.get_ref(), rustix::buffer::spare_capacity(&mut content)).ok()?;
    file.set_limit(metadata.len().saturating_sub(content.len() as u64));
    file.read_to_end(&mut content).ok()?;
    Some((stamp, content))
}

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
