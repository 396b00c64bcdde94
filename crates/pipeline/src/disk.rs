//! Reads files whose kind is not ours to choose.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

/// Reads a regular file, or a shell's pipe such as `<(...)`, which has no real path. A FIFO might
/// block for ever, and a device might never end.
pub(crate) fn read_given(path: &Path) -> io::Result<Vec<u8>> {
    if !path.is_file() && path.canonicalize().is_ok() {
        return Err(io::Error::other("not a regular file"));
    }
    fs::read(path)
}

/// A regular file's bytes, if it can be read.
pub(crate) fn contents(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path).ok())?
}

/// A regular file's first page, if it can be read.
pub(crate) fn start(path: &Path) -> Option<Vec<u8>> {
    let (file, mut bytes) = (path.is_file().then(|| fs::File::open(path).ok())??, Vec::new());
    file.take(4096).read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// A regular file's text, or nothing.
pub(crate) fn text(path: &Path) -> String {
    String::from_utf8_lossy(&contents(path).unwrap_or_default()).into_owned()
}
