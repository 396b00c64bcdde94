//! Reading and naming files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

const LARGEST: u64 = 64 << 20;

/// The folders that hold a kernel's built variants: `build-and-copy`'s, and `nix build`'s link.
pub(crate) const BUILD_FOLDERS: [&str; 2] = ["build", "result"];

/// Reads a regular file of a sane size. A FIFO would block for ever.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > LARGEST {
        return Err(io::Error::other("not a regular file of at most 64 MiB"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// `base` joined to `path`, with `.` and `..` resolved by text alone.
pub(crate) fn resolve(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in base.join(path).components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    resolved
}

/// Walks a kernel's folder, without its build output or hidden folders such as `.venv`.
pub(crate) fn walk(dir: &Path, links: bool) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    WalkDir::new(dir).min_depth(1).follow_links(links).into_iter().filter_entry(|entry| {
        let built =
            entry.depth() == 1 && BUILD_FOLDERS.iter().any(|name| entry.file_name() == *name);
        !built && !is_hidden(entry)
    })
}

pub(crate) fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
}
