//! Keeps two runs out of one build tree or bundle.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;
use std::thread;
use std::time::Duration;

use rustix::io::Errno;

use crate::{Cancel, Error};

/// An exclusive lock on a file. It ends with its holder, however that ends, so none is ever stale.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Locks a file, creating it and its folders. If another process holds it, calls `on_wait`
    /// once and waits.
    pub fn acquire(path: &Path, cancel: &Cancel, on_wait: impl FnOnce()) -> Result<Self, Error> {
        let mut on_wait = Some(on_wait);
        while cancel.signal().is_none() {
            if let Some(lock) = Self::try_acquire(path)? {
                return Ok(lock);
            }
            on_wait.take().into_iter().for_each(|announce| announce());
            thread::sleep(Duration::from_millis(50));
        }
        Err(Error::Cancelled)
    }

    /// Like [`acquire`](Self::acquire), but returns none if the file is locked. On a file system
    /// that has no locks, as some clusters' do not, it succeeds.
    pub fn try_acquire(path: &Path) -> Result<Option<Self>, Error> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(Error::io(folder))?;
        }
        let file = File::options().read(true).append(true).create(true).open(path);
        let file = file.map_err(Error::io(path))?;
        if !file.metadata().map_err(Error::io(path))?.is_file() {
            return Err(Error::Invalid(format!("{} is not a regular file", path.display())));
        }
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) if !has_no_locks(&error) => Err(Error::io(path)(error)),
            _ => Ok(Some(Self(file))),
        }
    }

    /// Waiting for a bundle would be of no use: one run would replace the other's results.
    pub(crate) fn for_bundle(bundle: &Path, file: &str) -> Result<Self, Error> {
        Self::try_acquire(&bundle.join(file))?.ok_or_else(|| {
            let bundle = bundle.display();
            Error::Invalid(format!("another run is writing to {bundle}; choose another folder"))
        })
    }

    /// The file, open for reading and appending.
    pub(crate) fn file(&self) -> &File {
        &self.0
    }
}

fn has_no_locks(error: &std::io::Error) -> bool {
    error.kind() == ErrorKind::Unsupported || Errno::from_io_error(error) == Some(Errno::NOLCK)
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A child that another thread is just starting shares the descriptor for a moment.
        _ = self.0.unlock();
    }
}
