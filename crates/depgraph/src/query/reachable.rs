//! What the build's outputs do when they run, and which capabilities reach which files.

use std::collections::HashSet;
use std::path::Path;

use petgraph::graph::NodeIndex;
use rocsift_inventory::{Call, Capabilities, GroupId, Inventory};
use rocsift_references::{is_header, is_translation_unit, reached_by};
use rustc_hash::FxHashSet;

use crate::model::graph::{BuildGraph, Feed, FileId, StepKind};
use crate::model::role::{Role, is_document};

impl BuildGraph {
    /// What compiled code starts, loads and opens, in groups.
    pub fn run_time(&self) -> &Inventory {
        &self.code.inventory
    }

    /// The group of [`run_time`](Self::run_time) for a program or a library.
    pub fn code_of(&self, output: FileId) -> Option<GroupId> {
        self.wiring.feeders(output.0).find_map(|(step, _)| self.code.by_step.get(&step).copied())
    }

    /// Whether any code of a program includes a test framework.
    pub fn links_test_framework(&self, program: FileId) -> bool {
        let mut steps: Vec<_> = self.wiring.feeders(program.0).map(|(step, _)| step).collect();
        let mut seen = FxHashSet::default();
        while let Some(step) = steps.pop() {
            if self.code.with_framework.contains(&step) {
                return true;
            }
            steps.extend(self.linked_steps(step).filter(|&step| seen.insert(step)));
        }
        false
    }

    /// The calls that give build steps their capabilities.
    pub fn step_calls(&self) -> impl Iterator<Item = &Call> {
        self.unlisted.calls()
    }

    /// The capabilities that can reach a file which is no output.
    pub fn reached_by(&self, path: &Path) -> Capabilities {
        match self.output(path) {
            Some(_) => Capabilities::NONE,
            None => self.reached_by_name(path),
        }
    }

    /// The outputs that a capability can reach, each with those that do.
    pub fn reachable_outputs(&self) -> Vec<(FileId, Capabilities)> {
        let (wiring, start, load) = (&self.wiring, Capabilities::START, Capabilities::LOAD);
        let kind = |file: NodeIndex| {
            let path = wiring.path(file);
            let mut steps = wiring.feeders(file).map(|(step, _)| step);
            Some(match wiring.role(file)? {
                // Only a linker reads an archive, and code that starts one can start anything.
                Role::Executable | Role::Archive => start,
                Role::SharedLibrary => load,
                Role::Alias => start | load,
                Role::Object if self.is_generated(file) => load | Capabilities::OPEN,
                // What the command really writes is not known.
                Role::Stamp if steps.all(|step| wiring.products(step).next().is_none()) => {
                    Capabilities::ALL
                }
                Role::SideEffect if path.extension().is_none() => Capabilities::ALL,
                Role::Data if path.extension().is_none() => start | Capabilities::OPEN,
                Role::Header | Role::Data | Role::SideEffect if !is_document(path) => {
                    self.reached_by_name(path)
                }
                _ => return None,
            })
        };
        let files =
            wiring.graph.node_indices().filter_map(|file| Some((FileId(file), kind(file)?)));
        files.filter(|(_, kind)| *kind != Capabilities::NONE).collect()
    }

    /// These outputs, and all that is built for them.
    pub fn made_for(&self, outputs: &[FileId]) -> HashSet<FileId> {
        self.steps_behind(outputs).flat_map(|step| self.wiring.fed(step)).map(FileId).collect()
    }

    /// A source that the build compiles is reached through its outputs, unless others include it.
    fn reached_by_name(&self, path: &Path) -> Capabilities {
        if !is_translation_unit(path) || is_header(path) {
            return reached_by(path);
        }
        let units = self.scan.readers(path, &|_| true);
        let is_included =
            units.iter().any(|&unit| self.units[unit].source().file_name() != path.file_name());
        let mut steps = self.wiring.find(path).into_iter().flat_map(|file| self.wiring.fed(file));
        let is_compiled =
            !units.is_empty() || steps.any(|it| self.wiring.kind(it) == Some(StepKind::Compile));
        if is_compiled && !is_included { Capabilities::NONE } else { reached_by(path) }
    }

    /// The steps whose code goes into this one's.
    pub(crate) fn linked_steps(&self, step: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        let wiring = &self.wiring;
        let is_part = move |&(file, feed): &(NodeIndex, Feed)| {
            matches!(feed, Feed::Declared | Feed::Undeclared)
                && match (wiring.kind(step), wiring.role(file)) {
                    (Some(StepKind::Compile), _)
                    | (Some(StepKind::Link), Some(Role::Executable)) => false,
                    (_, role) => matches!(
                        role,
                        Some(
                            Role::Object
                                | Role::Archive
                                | Role::SharedLibrary
                                | Role::Alias
                                | Role::Executable
                        )
                    ),
                }
        };
        wiring
            .feeders(step)
            .filter(is_part)
            .flat_map(|(file, _)| wiring.feeders(file))
            .map(|it| it.0)
    }
}
