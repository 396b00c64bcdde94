//! What the steps' commands name, beyond the files of the graph.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rocsift_ninja::EdgeId;
use rustc_hash::FxHashMap;

use super::graph::{BuildGraph, FileId};

#[derive(Debug, Default)]
pub(crate) struct Commands {
    /// The source and the destination of each copy.
    pub(crate) copies: Vec<(PathBuf, PathBuf)>,
    /// The paths outside the project and the build tree. Many are no files.
    pub(crate) outside: Vec<(EdgeId, PathBuf)>,
    /// By their last names, the paths in the build tree that are given to a generator which
    /// declares only a stamp. It may fill a folder there.
    pub(crate) filled: FxHashMap<OsString, Vec<(EdgeId, PathBuf)>>,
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

    /// The folders that generators may fill without declaring their files.
    pub fn filled_folders(&self) -> impl Iterator<Item = (EdgeId, &Path)> {
        self.commands.filled.values().flatten().map(|(step, folder)| (*step, &**folder))
    }

    /// The stamps of the default build's generators that may write a file, of whose path this is
    /// all or the end.
    pub fn stamps_behind(&self, path: &Path) -> Vec<FileId> {
        let folders = path.parent().into_iter().flatten();
        let filled = folders.filter_map(|name| self.commands.filled.get(name)).flatten();
        let holding = filled.filter(|(_, folder)| path.is_relative() || path.starts_with(folder));
        let steps = holding.filter_map(|(edge, _)| self.wiring.by_edge[edge.index()]);
        let stamps = steps.flat_map(|step| self.wiring.fed(step)).map(FileId);
        stamps.filter(|&stamp| self.is_built_by_default(stamp)).collect()
    }

    /// The files that the units were found to include.
    pub fn included_files(&self) -> impl Iterator<Item = &Path> {
        self.scan.found_files()
    }

    /// The headers from outside the project that they read, in any pass.
    pub fn outside_headers(&self) -> impl Iterator<Item = &Path> {
        self.scan.outside_files()
    }
}
