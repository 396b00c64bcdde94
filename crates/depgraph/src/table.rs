//! The sources of many outputs at once, as one bit for each pair.
//!
//! Bits flow from the outputs back to the steps, and from each step to the files that it reads, so
//! the cost grows with the number of includes and not with the number of pairs.

use std::path::{Path, PathBuf};

use fixedbitset::FixedBitSet;
use petgraph::graph::NodeIndex;
use rayon::prelude::*;

use crate::graph::{BuildGraph, FileId};
use crate::kinds::{Role, has_extension, is_c_family};
use crate::reads::Reads;

/// Which outputs each source, header and generated text feeds.
pub struct SourceTable {
    rows: Vec<(PathBuf, FixedBitSet)>,
}

impl SourceTable {
    /// Each file, with the positions of the outputs that it feeds.
    pub fn rows(&self) -> impl Iterator<Item = (&Path, impl Iterator<Item = usize>)> {
        self.rows.iter().map(|(path, bits)| (path.as_path(), bits.ones()))
    }
}

impl BuildGraph {
    /// The files under `root` or the build tree that feed each of `outputs`, by the manifest, the
    /// scan and `.ninja_deps`.
    ///
    /// A file is listed only if a step is known to read it, and then also with the outputs that it
    /// may feed. What feeds a library or data file of no known use feeds all of `outputs`.
    /// `project_files` is as for [`trace`](Self::trace).
    pub fn source_table(
        &self,
        outputs: &[FileId],
        root: &Path,
        project_files: &[PathBuf],
    ) -> SourceTable {
        let reads = Reads::new(self, root, project_files);
        let feeders = self.all_feeders(&reads);
        let loose = self.usage(outputs.iter().copied()).loose_outputs();
        let may_be_opened = |&file: &FileId| {
            self.role(file) == Some(Role::SharedLibrary) || self.is_built_by_default(file)
        };
        let loose: Vec<_> = loose.into_iter().filter(may_be_opened).map(|file| file.0).collect();

        let none = FixedBitSet::with_capacity(outputs.len());
        let mut by_vertex = vec![none.clone(); feeders.len()];
        for (position, output) in outputs.iter().enumerate() {
            let mut stack = [&loose[..], &[output.0]].concat();
            while let Some(vertex) = stack.pop() {
                if !by_vertex[vertex.index()].put(position) {
                    stack.extend(&feeders[vertex.index()]);
                }
            }
        }

        let mut by_file = vec![none; reads.files.len()];
        for (files, bits) in reads.by_step.iter().zip(&by_vertex) {
            match bits.ones().take(2).collect::<Vec<_>>()[..] {
                [] => {}
                [only] => files.iter().for_each(|&file| by_file[file as usize].insert(only)),
                _ => files.iter().for_each(|&file| by_file[file as usize].union_with(bits)),
            }
        }
        let rows = by_file.into_par_iter().enumerate().filter_map(|(file, mut bits)| {
            let path = &reads.files[file];
            if bits.is_clear() || !self.is_text(path) {
                return None;
            }
            reads.possible_readers(file).for_each(|step| bits.union_with(&by_vertex[step.index()]));
            Some((path.clone(), bits))
        });
        SourceTable { rows: rows.collect() }
    }

    /// How many object files the build makes.
    pub fn object_count(&self) -> usize {
        let vertices = self.wiring.graph.node_indices();
        vertices.filter(|&file| self.wiring.role(file) == Some(Role::Object)).count()
    }

    /// By vertex: the steps and outputs that feed it, with the generated files that a step includes.
    fn all_feeders(&self, reads: &Reads<'_>) -> Vec<Vec<NodeIndex>> {
        let wiring = &self.wiring;
        let made: Vec<_> = reads.files.iter().map(|path| self.output(path)).collect();
        let of = |vertex: NodeIndex| match wiring.step(vertex) {
            Some(_) => (reads.by_step[vertex.index()].iter())
                .filter_map(|&file| Some(made[file as usize]?.0))
                .collect(),
            None => wiring.feeders(vertex).map(|(step, _)| step).collect(),
        };
        let mut feeders: Vec<Vec<_>> = wiring.graph.node_indices().map(of).collect();
        for (file, output) in made.iter().enumerate() {
            let path = &reads.files[file];
            let is_includable = |output: &FileId| match self.role(*output) {
                Some(Role::Header) => true,
                Some(Role::Data | Role::SideEffect) => !crate::is_translation_unit(path),
                _ => false,
            };
            if let Some(output) = output.filter(is_includable) {
                reads.possible_readers(file).for_each(|step| feeders[step.index()].push(output.0));
            }
        }
        feeders
    }

    /// Leaves out objects, libraries, programs, stamps and depfiles.
    fn is_text(&self, path: &Path) -> bool {
        let role = self.output(path).and_then(|output| self.role(output));
        is_c_family(path) || matches!(role, None | Some(Role::Data)) && !has_extension(path, &["d"])
    }
}
