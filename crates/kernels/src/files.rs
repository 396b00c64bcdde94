//! Walks a kernel's files.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};

/// The folders that hold a kernel's built variants: `build-and-copy`'s, and `nix build`'s link.
pub(crate) const BUILD_FOLDERS: [&str; 2] = ["build", "result"];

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
