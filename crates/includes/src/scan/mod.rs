//! A finished scan, and the questions about who reads what.

mod chain;
mod edit;
mod escapes;
mod gaps;
mod make;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::bytes::{self, path};
use crate::compiler::{Compiler, UNKNOWN_TARGET};
use crate::index::Index;
use crate::layout::Layout;
use crate::plan::Job;
use crate::record::Record;
use crate::table::NONE;
use crate::tree::Tree;

/// Says which device passes count, by target ID. The host pass and `"unknown"` always count.
///
/// A CUDA pass is named by the code that is made from it, as in `sm_80,compute_80`. After a `/`
/// follows the unit's other code, which a GPU may prefer.
pub type Passes<'a> = &'a (dyn Fn(&str) -> bool + Sync);

/// What each unit reads, in each of its passes.
///
/// Units are named by their positions in the slice given to [`Scan::new`]; a method panics on a
/// position beyond it. Lists of units are sorted. Paths given must be absolute and may lead
/// through symlinks; paths returned are real.
pub struct Scan {
    layout: Arc<Layout>,
    cache_dir: Option<PathBuf>,
    /// In the order of their units, as are the record's walks.
    jobs: Vec<Job>,
    targets: Vec<Vec<String>>,
    record: Record,
    index: Index,
    /// For each file, whether it is under a root.
    in_project: Vec<bool>,
    warnings: Vec<String>,
    reach: OnceLock<gaps::Reach>,
    /// For walking again.
    tree: OnceLock<Tree>,
}

impl Scan {
    /// The targets of the unit's device code, as its command spells them.
    ///
    /// Empty for a host-only unit. If the machine that builds it decides, it is `amdgcn` or `nvptx`,
    /// or `unknown` where not even the vendor is known.
    pub fn device_targets(&self, unit: usize) -> &[String] {
        &self.targets[unit]
    }

    /// The units that read `path`, or that looked for a header there, whether or not they found one.
    ///
    /// `path` may be gone. A folder, or a symlink to one, stands for all that is below it.
    pub fn readers(&self, path: &Path, passes: Passes<'_>) -> Vec<usize> {
        let entry = self.entry(path);
        // Callers ask about every output of the build, and marking costs a step for each unit.
        if !self.index.may_touch(&self.record, &entry) {
            return Vec::new();
        }
        let mut marks = vec![false; self.jobs.len()];
        self.index.mark_touching(&self.record, &entry, &mut marks);
        self.units_of(&marks, passes)
    }

    /// Whether `path` has [`Scan::readers`] in any pass. Quick enough to ask of every file.
    pub fn has_readers(&self, path: &Path) -> bool {
        self.index.file(&self.entry(path)).is_some_and(|file| self.is_read(file))
            || !self.readers(path, &|_| true).is_empty()
    }

    /// The files under the roots that the unit reads in any pass, its source and pending files too.
    pub fn files(&self, unit: usize) -> impl Iterator<Item = &Path> {
        let mut files: Vec<u32> = self.files_read(self.walks_of(unit)).collect();
        files.sort_unstable();
        files.dedup();
        files.sort_unstable_by_key(|&file| &self.record.files[file as usize].path);
        files.into_iter().map(|file| self.path_of(file))
    }

    /// For each unit, what `pick` makes of its [`files`](Self::files). It is asked once for each.
    pub fn pick_files<T: Copy + Send + Sync>(
        &self,
        pick: impl Fn(&Path) -> Option<T>,
    ) -> Vec<Vec<T>> {
        let mut picked = Vec::new();
        let mut ranks = vec![None; self.record.files.len()];
        for (name, file) in self.index.sorted_files() {
            if let Some(value) = self.in_project[file as usize].then(|| pick(path(name))).flatten()
            {
                ranks[file as usize] = Some(picked.len());
                picked.push(value);
            }
        }
        let of_unit = |unit| {
            let files = self.files_read(self.walks_of(unit));
            let mut own: Vec<_> = files.filter_map(|file| ranks[file as usize]).collect();
            own.sort_unstable();
            own.dedup();
            own.into_iter().map(|rank| picked[rank]).collect()
        };
        (0..self.targets.len()).into_par_iter().map(of_unit).collect()
    }

    /// The files under the roots that any unit reads, each once.
    pub fn all_files(&self) -> impl Iterator<Item = &Path> {
        let is_read = |&file: &u32| self.in_project[file as usize] && self.is_read(file);
        self.index.sorted_files().filter(move |(_, file)| is_read(file)).map(|(name, _)| path(name))
    }

    /// The other files that any unit reads, such as the headers of ROCm.
    pub fn outside_files(&self) -> impl Iterator<Item = &Path> {
        let is_read = |&file: &u32| !self.in_project[file as usize] && self.is_read(file);
        self.index.sorted_files().filter(move |(_, file)| is_read(file)).map(|(name, _)| path(name))
    }

    /// The files under the roots that a lookup has found, whether or not it went on to read them.
    pub fn found_files(&self) -> impl Iterator<Item = &Path> {
        let files = self.index.sorted_files().filter(|&(_, file)| self.in_project[file as usize]);
        files.map(|(name, _)| path(name))
    }

    /// What compiles the unit.
    pub fn compiler(&self, unit: usize) -> Option<&Compiler> {
        self.jobs[self.walks_of(unit)].first().map(|job| &*job.setup.compiler)
    }

    /// What could not be understood, and so widens the answers, each with its cure.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn entry(&self, path: &Path) -> Vec<u8> {
        self.layout.links.entry(bytes::of(path))
    }

    fn is_read(&self, file: u32) -> bool {
        let mut visits = self.index.visits_to(file).iter();
        visits.any(|&visit| !self.index.walks_with(&self.record, visit).is_empty())
    }

    fn path_of(&self, file: u32) -> &Path {
        path(&self.record.files[file as usize].path)
    }

    fn walks_of(&self, unit: usize) -> std::ops::Range<usize> {
        assert!(unit < self.targets.len(), "there is no unit {unit}");
        self.jobs.partition_point(|job| job.unit < unit)
            ..self.jobs.partition_point(|job| job.unit <= unit)
    }

    fn files_read(&self, walks: std::ops::Range<usize>) -> impl Iterator<Item = u32> {
        let visits = self.record.walks[walks].iter().flat_map(|walk| &walk.visits);
        let files = visits.map(|&visit| self.record.visits[visit as usize].file);
        files.filter(|&file| file != NONE && self.in_project[file as usize])
    }

    fn counts(&self, walk: usize, passes: Passes<'_>) -> bool {
        let pass = &self.jobs[walk].setup.pass;
        pass.target.as_deref().is_none_or(|target| target == UNKNOWN_TARGET || passes(&pass.name))
    }

    fn units_of(&self, marks: &[bool], passes: Passes<'_>) -> Vec<usize> {
        let walks = (0..marks.len()).filter(|&walk| marks[walk] && self.counts(walk, passes));
        let mut units: Vec<_> = walks.map(|walk| self.jobs[walk].unit).collect();
        units.dedup();
        units
    }
}
