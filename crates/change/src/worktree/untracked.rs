//! Lists the untracked files that are neither ignored nor excluded.

use std::ffi::OsStr;
use std::fs::{self, FileType};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix::index::entry::Mode;
use gix::worktree::stack::state::ignore::Source;

use super::scan::Scan;
use crate::Error;
use crate::error::chain;
use crate::index::Index;
use crate::store::Store;

/// Follows up what the scan did not know. A nested repository is given as its folder.
pub(super) fn list(
    store: &Store,
    index: &Index,
    scan: &mut Scan,
    exclude: &[PathBuf],
) -> Result<Vec<Vec<u8>>, Error> {
    let excluded = exclude.iter().filter_map(|folder| folder.strip_prefix(store.root()).ok());
    let excluded: Vec<_> = excluded.filter(|folder| !folder.as_os_str().is_empty()).collect();
    let local = store.local();
    let mut ignore_rules = local
        .excludes(index.state(), None, Source::WorktreeThenIdMappingIfNotSkipped)
        .map_err(|error| store.unreadable("the ignore rules", chain(&error)))?;

    let mut files = Vec::new();
    let mut pending = std::mem::take(&mut scan.unknown);
    // In order, each .gitignore is read once.
    pending.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    while let Some((path, kind)) = pending.pop() {
        let relative = Path::new(OsStr::from_bytes(&path));
        let mode = if kind.is_dir() { Mode::DIR } else { Mode::FILE };
        if relative.ends_with(".git")
            || excluded.iter().any(|folder| relative.starts_with(folder))
            || ignore_rules.at_path(relative, Some(mode)).is_ok_and(|rules| rules.is_excluded())
        {
            continue;
        }
        let absolute = store.absolute(&path);
        if kind.is_file() || kind.is_symlink() || absolute.join(".git").exists() {
            files.push(path);
        } else if kind.is_dir() {
            match children(&absolute, &path) {
                Ok(children) => pending.extend(children),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(_) => scan.unreadable.push(absolute),
            }
        }
    }
    Ok(files)
}

fn children(absolute: &Path, path: &[u8]) -> io::Result<Vec<(Vec<u8>, FileType)>> {
    let child = |item: fs::DirEntry| {
        Ok(([path, b"/", item.file_name().as_bytes()].concat(), item.file_type()?))
    };
    fs::read_dir(absolute)?.map(|item| child(item?)).collect()
}
