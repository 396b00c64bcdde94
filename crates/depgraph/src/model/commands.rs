//! What the steps' commands name, beyond the files of the graph.

use std::path::{Path, PathBuf};

use rocsift_ninja::EdgeId;

use super::graph::BuildGraph;

#[derive(Debug, Default)]
pub(crate) struct Commands {
    /// The source and the destination of each copy.
    pub(crate) copies: Vec<(PathBuf, PathBuf)>,
    /// The paths outside the project and the build tree. Many are no files.
    pub(crate) outside: Vec<(EdgeId, PathBuf)>,
}

impl BuildGraph {
    /// Each file or folder that a step copies, with the place that it copies it to.
    pub fn copies(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.commands.copies.iter().map(|(source, copy)| (&**source, &**copy))
    }

    /// The paths outside the project that steps name, or at which they look for a library. Not all
    /// of them are files.
    pub fn outside_paths(&self) -> impl Iterator<Item = (EdgeId, &Path)> {
        self.commands.outside.iter().map(|(step, path)| (*step, &**path))
    }

    /// The files that the units were found to include.
    pub fn included_files(&self) -> impl Iterator<Item = &Path> {
        self.scan.found_files()
    }
}
