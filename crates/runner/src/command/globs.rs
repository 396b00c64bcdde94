//! Finds the files on disk that match an absolute glob.

use std::path::PathBuf;

use globset::{GlobBuilder, GlobMatcher};
use walkdir::WalkDir;

use crate::Error;

pub(super) fn matcher(glob: &str) -> Result<GlobMatcher, Error> {
    let built = GlobBuilder::new(glob).literal_separator(true).build();
    let built =
        built.map_err(|error| Error::Invalid(format!("`{glob}` is no glob: {}", error.kind())))?;
    Ok(built.compile_matcher())
}

pub(super) fn is_plain(text: &str) -> bool {
    !text.contains(['*', '?', '[', '{', '\\'])
}

/// The regular files that match, sorted.
pub(super) fn files(glob: &str) -> Result<Vec<PathBuf>, Error> {
    let matcher = matcher(glob)?;
    let plain = glob.split_inclusive('/').take_while(|part| is_plain(part)).map(str::len).sum();
    let (start, pattern) = glob.split_at(plain);
    let depth = if pattern.contains("**") { usize::MAX } else { pattern.split('/').count() };
    let walk = WalkDir::new(start).max_depth(depth).follow_links(true).sort_by_file_name();
    let paths = walk.into_iter().flatten().map(walkdir::DirEntry::into_path);
    Ok(paths.filter(|path| matcher.is_match(path) && path.is_file()).collect())
}
