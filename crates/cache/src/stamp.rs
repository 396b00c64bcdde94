//! Tells whether a file may have changed since it was read.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

const MAX_FILE_SIZE: u64 = 1 << 30;
/// The coarsest clock among file systems. A second write within one tick keeps the stamp.
const TICK: Duration = Duration::from_secs(2);

/// Changes whenever a file or a folder's listing does. No program can set the change time back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    modified: SystemTime,
    changed: (i64, i64),
    size: u64,
    inode: u64,
    /// Taken so soon after a write that it may hide the next.
    racy: bool,
}

impl Stamp {
    /// The stamp of what `path` leads to, if that exists.
    pub fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }

    /// Whether what was at `path` when `stamp` was taken, or its absence, is certainly unchanged.
    pub fn holds(stamp: Option<Self>, path: &Path) -> bool {
        stamp.is_none_or(|stamp| !stamp.racy) && stamp == Self::at(path)
    }

    /// The modification time, by which Ninja goes.
    pub fn modified(self) -> SystemTime {
        self.modified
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
}

/// The content of a regular file of at most 1 GiB. A FIFO or a device is never waited for.
pub fn read(path: &Path) -> Option<(Stamp, Vec<u8>)> {
    let mut content = Vec::new();
    Some((read_into(path, &mut content)?, content))
}

/// Like [`read`], but a buffer that is used again saves the kernel from mapping new pages.
pub(crate) fn read_into(path: &Path, content: &mut Vec<u8>) -> Option<Stamp> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    let metadata = file.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_FILE_SIZE)?;
    let stamp = Stamp::of(&metadata);
    content.clear();
    content.reserve_exact(metadata.len() as usize + 1);
    // One call into spare capacity; `read_to_end` alone would start with small reads.
    rustix::io::read(&file, rustix::buffer::spare_capacity(content)).ok()?;
    let left = metadata.len().saturating_sub(content.len() as u64);
    file.take(left).read_to_end(content).ok()?;
    Some(stamp)
}
