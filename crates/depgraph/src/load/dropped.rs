//! What an earlier build made, and a fresh one of today's files does not.

use std::path::{Path, PathBuf};

use rocsift_inventory::is_within;
use rocsift_ninja::{Edge, EdgeId};
use rustc_hash::FxHashSet;

use super::command;
use crate::model::graph::{BuildGraph, Feed, FileId};
use crate::model::manifest::{edges_behind, inputs, members};
use crate::model::role::{Role, has_extension};

impl BuildGraph {
    /// What was made for these absolute files and targets, and nothing asks for now. Objects and
    /// archives count only where a command finds them unannounced, as `-l` does.
    pub fn no_longer_wanted(&self, needs: &[PathBuf]) -> Vec<FileId> {
        let counts = |&output: &FileId| {
            let mut feeds = self.wiring.readers(output.0).map(|(_, feed)| feed);
            !self.is_built_by_default(output)
                && match self.role(output) {
                    None | Some(Role::Stamp) => false,
                    Some(Role::Object | Role::Archive) => feeds.any(|it| it == Feed::Undeclared),
                    Some(_) => true,
                }
        };
        let names =
            needs.iter().flat_map(|it| [it, it.strip_prefix(&self.build_dir).unwrap_or(it)]);
        let needed = names.filter_map(|name| self.outputs_of_target(name)).flatten();
        let needed = needed.filter(|it| counts(it) || self.role(*it) == Some(Role::Stamp));
        let mut made = Vec::from_iter(self.made_for(&Vec::from_iter(needed)));
        made.retain(counts);
        made.sort_by_key(|&output| self.path(output));
        self.wanted_by_nothing(&made)
    }

    /// Those of these outputs that no step waits for, and no target but one that stands for them
    /// alone. Nobody would build them unless asked by name.
    fn wanted_by_nothing(&self, outputs: &[FileId]) -> Vec<FileId> {
        let manifest = &*self.manifest;
        let writer = |&output: &FileId| self.writer(self.path(output));
        let writers: FxHashSet<_> = outputs.iter().filter_map(writer).collect();
        let is_among = |node| {
            let is_stamp = self.file_of(node).is_some_and(|it| self.role(it) == Some(Role::Stamp));
            is_stamp || manifest.producer(node).is_some_and(|it| writers.contains(&it.id()))
        };
        let is_theirs = |edge: &Edge<'_>| match edge.is_phony() {
            true => members(manifest, edge.outputs().to_vec()).into_iter().all(is_among),
            false => writers.contains(&edge.id()),
        };
        let others = manifest.edges().filter(|edge| !outputs.is_empty() && !is_theirs(edge));
        let wanted = edges_behind(manifest, others.flat_map(inputs).copied());
        let is_wanted = |output: &FileId| writer(output).is_some_and(|it| wanted[it.index()]);
        outputs.iter().copied().filter(|output| !is_wanted(output)).collect()
    }

    /// The steps that take a file without telling Ninja.
    pub fn undeclared_readers(&self, file: FileId) -> impl Iterator<Item = EdgeId> {
        let readers = self.wiring.readers(file.0).filter(|(_, feed)| *feed == Feed::Undeclared);
        readers.filter_map(|(step, _)| Some(self.wiring.step(step)?.0))
    }

    /// The files that these earlier copies and links made in the build tree, and no step makes.
    pub fn no_longer_copied(&self, copies: &[(PathBuf, PathBuf)]) -> Vec<PathBuf> {
        let mut files: Vec<_> =
            copies.iter().flat_map(|(source, copy)| copied(source, copy)).collect();
        files.retain(|file| is_within(file, &self.build_dir) && !self.is_written_by_step(file));
        files.sort();
        files.dedup();
        files
    }

    /// The Fortran modules that no step makes `now`, each with the steps that have used it.
    pub fn modules_missing_in(&self, now: &Self) -> Vec<(PathBuf, Vec<EdgeId>)> {
        let wiring = &self.wiring;
        let outputs = wiring.steps().flat_map(|step| wiring.fed(step));
        let is_missing =
            |path: &Path| has_extension(path, &["mod", "smod"]) && now.output(path).is_none();
        let with_users = |module| {
            let users = wiring.fed(module).filter_map(|step| Some(wiring.step(step)?.0));
            (wiring.path(module).to_owned(), users.collect())
        };
        outputs.filter(|&file| is_missing(wiring.path(file))).map(with_users).collect()
    }
}

/// The source and the destination of each copy or link that a command line makes in `directory`.
pub fn copies_in(line: &[u8], directory: &Path) -> Vec<(PathBuf, PathBuf)> {
    command::named(line, directory, &|_| true).copied
}

/// A copy, and where that is a folder's, the place of each file in it.
fn copied(source: &Path, copy: &Path) -> Vec<PathBuf> {
    let below = walkdir::WalkDir::new(source).min_depth(1).into_iter().flatten();
    let below = below.take_while(|_| !copy.is_symlink());
    let below = below.filter_map(|entry| Some(copy.join(entry.path().strip_prefix(source).ok()?)));
    below.chain([copy.to_owned()]).collect()
}
