//! Builds what the selected tests need, including what Ninja wrongly takes for fresh.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use rocsift_depgraph::{BuildGraph, FileId, Trace};
use rocsift_runner::{End, Launch, Log};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Build;
use crate::config::SuiteSpec;
use crate::ninja::Ninja;
use crate::project::Project;
use crate::{Error, Progress};

/// How often a build is repeated because it made an undeclared input of one of its own steps.
const MOST_REPEATS: usize = 2;
const MOST_NAMED_FAILURES: usize = 20;

/// Builds in several rounds, and remembers what could not be built.
pub(super) struct Builder<'a> {
    project: &'a Project<'a>,
    jobs: Option<usize>,
    attempted: FxHashSet<FileId>,
    /// Each output that cannot be made, with the failure of the round that lost it.
    pub(super) blocked: FxHashMap<FileId, String>,
    /// The suites whose own build command has run, with its failure if it had one.
    pub(super) suite_builds: FxHashMap<String, Option<String>>,
    pub(super) log: Log,
}

/// What is known of the change, for finding stale outputs.
#[derive(Clone, Copy, Default)]
pub(super) struct Suspects<'a> {
    pub(super) trace: Option<&'a Trace<'a>>,
    pub(super) unexplained: &'a [PathBuf],
}

impl<'a> Builder<'a> {
    pub(super) fn new(project: &'a Project<'a>, jobs: Option<usize>) -> Self {
        let (attempted, blocked, suite_builds) = Default::default();
        Self { project, jobs, attempted, blocked, suite_builds, log: Log::default() }
    }

    /// Builds those of `needed` that no earlier round has, and tells whether there were any.
    /// `used` also holds what tests build by themselves, which must not be stale either.
    pub(super) fn build(
        &mut self,
        build: &Build,
        needed: &[FileId],
        used: &[FileId],
        suspects: Suspects<'_>,
    ) -> Result<bool, Error> {
        let graph = &build.graph;
        let new: Vec<_> =
            used.iter().copied().filter(|&output| self.attempted.insert(output)).collect();
        let mut stale = graph.stale_files(&new);
        stale.extend(suspects.trace.iter().flat_map(|trace| trace.stale_files(&new)));
        stale.extend(
            suspects.unexplained.iter().flat_map(|path| graph.generated_before(path, &new)),
        );
        remove(&stale, graph)?;

        let new: FxHashSet<_> = new.into_iter().collect();
        let needed: Vec<_> = needed.iter().copied().filter(|output| new.contains(output)).collect();
        let targets: BTreeSet<_> =
            needed.iter().filter_map(|&output| graph.target(output)).collect();
        let targets: Vec<_> = targets.into_iter().collect();
        let ninja = Ninja::new(self.project, &build.tree, self.jobs)?;
        for repeat in 0..=MOST_REPEATS {
            let built = ninja.build(graph, &targets)?;
            self.log.push(built.log.to_bytes());
            let is_last = repeat == MOST_REPEATS || !built.did_work;
            let stale = if is_last { Vec::new() } else { self.stale_now(build, &needed)? };
            if stale.is_empty() {
                self.record(graph, &built.failed, built.failure);
                break;
            }
            remove(&stale, graph)?;
        }
        Ok(!targets.is_empty())
    }

    /// Runs a suite's own build command once, and tells whether it did.
    pub(super) fn build_suite(&mut self, spec: &SuiteSpec) -> Result<bool, Error> {
        let suite = &spec.suite;
        let Some((program, args)) =
            spec.build.split_first().filter(|_| !self.suite_builds.contains_key(&suite.name))
        else {
            return Ok(false);
        };
        self.project.stage(&format!("Building suite {}", suite.name));
        let mut log = Log::default();
        let end = Launch::in_suite(suite, program)
            .args(args)
            .start(&self.project.request.cancel)?
            .wait(None, &mut log)?;
        self.log.push(log.to_bytes());
        let failure = match end {
            End::Cancelled => return Err(rocsift_runner::Error::Cancelled.into()),
            End::Exited(0) => None,
            _ => Some(format!("`{}` {end}", spec.build.join(" "))),
        };
        if failure.is_some() {
            log.ending()
                .lines()
                .for_each(|line| (self.project.observer)(Progress::BuildOutput(line)));
        }
        self.suite_builds.insert(suite.name.clone(), failure);
        Ok(true)
    }

    /// Generated files can be read only now, and may have been written after their readers ran.
    fn stale_now(&self, build: &Build, outputs: &[FileId]) -> Result<Vec<PathBuf>, Error> {
        let graph = self.project.graph(self.project.manifest(&build.tree)?)?;
        let outputs: Vec<_> =
            outputs.iter().filter_map(|&output| graph.output(build.graph.path(output))).collect();
        Ok(graph.stale_files(&outputs))
    }

    fn record(&mut self, graph: &BuildGraph, failed: &[PathBuf], failure: Option<String>) {
        let Some(first) = failure else { return };
        let failed: Vec<_> = failed.iter().map(PathBuf::as_path).collect();
        // Each test is told of the failure that concerns it, while they are few enough to tell.
        for &target in failed.iter().skip(1).take(MOST_NAMED_FAILURES) {
            let why = format!("{} failed to build", target.display());
            self.blocked.extend(
                graph.blocked_by(&[target]).into_iter().map(|output| (output, why.clone())),
            );
        }
        for output in graph.blocked_by(&failed) {
            self.blocked.entry(output).or_insert_with(|| first.clone());
        }
    }
}

fn remove(stale: &[PathBuf], graph: &BuildGraph) -> Result<(), Error> {
    let is_own_folder =
        |path: &Path| !path.is_symlink() && path.is_dir() && path.starts_with(graph.build_dir());
    for path in
        stale.iter().filter(|path| path.symlink_metadata().is_ok() && *path != graph.build_dir())
    {
        if is_own_folder(path) {
            fs::remove_dir_all(path).map_err(Error::io(path))?;
        } else if !path.is_dir() {
            fs::remove_file(path).map_err(Error::io(path))?;
        }
    }
    Ok(())
}
