//! Outputs that are out of date although Ninja believes otherwise.
//!
//! Ninja does not know the headers that only device code includes, the inputs that a project
//! forgot to declare, or that a new header now shadows an old one.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use petgraph::graph::NodeIndex;
use rustc_hash::FxHashSet;

use crate::graph::{BuildGraph, Feed, FileId};
use crate::kinds::Role;
use crate::step::StepKind;
use crate::trace::{SeedKind, Trace, Via};

impl BuildGraph {
    /// The files to delete before Ninja makes `outputs`: each is older than something that its
    /// step reads without Ninja's knowledge, whichever change brought that about.
    pub fn stale_files(&self, outputs: &[FileId]) -> Vec<PathBuf> {
        let needed: FxHashSet<_> = self.steps_behind(outputs).collect();
        let configured =
            self.manifest.files().first().and_then(|file| modified(&self.build_dir.join(file)));
        let units = self.unit_steps.iter().enumerate().filter(|(_, step)| needed.contains(step));
        let included =
            units.filter_map(|(unit, &step)| Some((step, self.scan.newest_file(unit)?.1)));
        let undeclared = needed.iter().flat_map(|&step| {
            let inputs = self.wiring.feeders(step).filter(|&(_, feed)| feed == Feed::Undeclared);
            inputs.filter_map(move |(file, _)| {
                let path = self.wiring.path(file);
                let time = newest_in(path)?;
                // Any other file in the build tree may be one that the step itself writes.
                let is_input = !path.starts_with(&self.build_dir)
                    || self.wiring.role(file).is_some_and(|role| role != Role::SideEffect)
                    || Some(time) <= configured;
                is_input.then_some((step, time))
            })
        });
        self.files_older_than(included.chain(undeclared))
    }

    /// The files to delete so that every generator behind `outputs` runs again, unless it has
    /// run since `unexplained` changed: nobody knows who reads that file.
    pub fn generated_before(&self, unexplained: &Path, outputs: &[FileId]) -> Vec<PathBuf> {
        let is_generator = |&step: &NodeIndex| self.wiring.kind(step) == Some(StepKind::Generate);
        let generators = self.steps_behind(outputs).filter(is_generator);
        self.files_older_than(generators.filter_map(|step| Some((step, last_change(unexplained)?))))
    }

    /// The generators that take a program into which one of these steps' objects is linked.
    fn generators_running(&self, mut steps: Vec<NodeIndex>) -> Vec<NodeIndex> {
        let (wiring, mut seen, mut generators) = (&self.wiring, FxHashSet::default(), Vec::new());
        while let Some(step) = steps.pop() {
            let readers = wiring.fed(step).flat_map(|output| wiring.readers(output));
            for (reader, feed) in readers.filter(|&(_, feed)| feed != Feed::Folder) {
                match wiring.kind(reader) {
                    Some(StepKind::Generate) if feed != Feed::RunTime => generators.push(reader),
                    Some(StepKind::Link | StepKind::Alias) if seen.insert(reader) => {
                        steps.push(reader)
                    }
                    _ => {}
                }
            }
        }
        generators
    }

    fn files_older_than(
        &self,
        limits: impl Iterator<Item = (NodeIndex, SystemTime)>,
    ) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for (step, limit) in limits {
            let declared =
                || self.wiring.fed(step).filter(|&f| self.wiring.role(f) != Some(Role::SideEffect));
            let built = declared().filter_map(|file| modified(self.wiring.path(file))).max();
            if built.is_some_and(|built| built < limit) {
                // One missing output is enough to make the step run.
                files.extend(declared().last().map(|file| self.wiring.path(file).to_owned()));
            }
        }
        files.retain(|file| file.symlink_metadata().is_ok());
        files.sort_unstable();
        files.dedup();
        files
    }
}

impl Trace<'_> {
    /// The files to delete before Ninja makes `outputs`, because they were made before a seed
    /// that their step reads was changed. This also sees files that were moved or deleted.
    pub fn stale_files(&self, outputs: &[FileId]) -> Vec<PathBuf> {
        let graph = self.graph;
        let needed: FxHashSet<_> = graph.steps_behind(outputs).collect();
        let changed: Vec<_> = self.seeds.iter().map(|seed| last_change(&seed.path)).collect();
        let files = self.seeds.iter().enumerate().filter(|(_, seed)| seed.kind != SeedKind::Step);
        let readers = files.flat_map(|(seed, file)| {
            graph
                .scan
                .readers(&file.path, &|_| true)
                .into_iter()
                .map(move |unit| (graph.unit_steps[unit], seed))
        });
        let mut others = Vec::new();
        let mut opened: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for entry in &self.entries {
            match entry.via {
                Via::Itself => {}
                // A file that a program opens is no reason to compile it again, but to run it.
                Via::Guess(..) if graph.wiring.kind(entry.step) == Some(StepKind::Compile) => {
                    opened.entry(entry.seed).or_default().push(entry.step);
                }
                _ => others.push((entry.step, entry.seed)),
            }
        }
        for (seed, steps) in opened {
            others.extend(graph.generators_running(steps).into_iter().map(|step| (step, seed)));
        }
        let readers = readers.chain(others);
        let readers = readers.filter(|(step, _)| needed.contains(step));
        graph.files_older_than(readers.filter_map(|(step, seed)| Some((step, changed[seed]?))))
    }
}

pub(crate) fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|found| found.modified()).ok()
}

/// When a file was last written, moved into place or deleted. The last two leave no trace in its
/// modification time, which is all that Ninja looks at.
pub fn last_change(path: &Path) -> Option<SystemTime> {
    let found = path.ancestors().find_map(|name| name.symlink_metadata().ok())?;
    let since_epoch =
        Duration::new(found.ctime().try_into().ok()?, found.ctime_nsec().try_into().ok()?);
    Some(SystemTime::UNIX_EPOCH + since_epoch)
}

/// The latest modification of a file, or of anything in a folder.
fn newest_in(path: &Path) -> Option<SystemTime> {
    let entries = walkdir::WalkDir::new(path).into_iter().flatten();
    entries.filter_map(|entry| modified(entry.path())).max()
}
