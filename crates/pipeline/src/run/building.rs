//! Builds what the selected tests need, and afterwards what else the change affects.

use std::path::{Path, PathBuf};

use rocsift_build::Builder;
use rocsift_depgraph::{BuildGraph, FileId, Role};
use rocsift_runner::{End, Launch, Log};
use rocsift_selector::{Catalog, Decision, Explanation, TestId};
use rocsift_syntax::secret;
use rocsift_sys::SharedFolder;
use rustc_hash::{FxHashMap, FxHashSet};

use super::refresh::Refreshed;
use super::settle::Settled;
use crate::config::SuiteSpec;
use crate::project::Project;
use crate::{Error, Plan, Progress, RunOptions, select};

pub(super) const LOG: &str = "logs/build.log";

/// What the tools of a build print when the disk is to blame.
const DISK_FAULTS: [&str; 3] =
    ["No space left on device", "Read-only file system", "Disk quota exceeded"];

/// The builds of one run, through Ninja and through the suites' own commands.
pub(super) struct Building<'a> {
    project: &'a Project<'a>,
    tree: Option<(&'a Refreshed, Builder<'a>)>,
    /// The changed files that nothing is known to read.
    unexplained: Vec<PathBuf>,
    /// The outputs that a fresh build would not make.
    unbuilt: FxHashSet<FileId>,
    /// The suites whose own build command has run, with its failure if it had one.
    suites: FxHashMap<String, Option<String>>,
    log: Log,
}

impl<'a> Building<'a> {
    pub(super) fn new(
        project: &'a Project<'a>,
        options: &RunOptions,
        tree: Option<&'a Refreshed>,
        plan: &Plan,
    ) -> Self {
        let builder = |tree: &'a Refreshed| {
            Builder::new(project.building(&tree.build.tree, options.build_jobs))
        };
        Self {
            project,
            tree: tree.map(|tree| (tree, builder(tree))),
            unexplained: unexplained(project, plan),
            unbuilt: plan.unbuilt(tree.map(|it| &it.build.graph)),
            suites: FxHashMap::default(),
            log: Log::default(),
        }
    }

    /// Builds those of `needed` that it has not yet, and tells whether there were any. `used` also
    /// holds what tests build by themselves.
    pub(super) fn outputs(&mut self, needed: &[FileId], used: &[FileId]) -> Result<bool, Error> {
        let Some((tree, builder)) = &mut self.tree else { return Ok(false) };
        let is_built = |output: &FileId| !self.unbuilt.contains(output);
        let [needed, used] =
            [needed, used].map(|all| Vec::from_iter(all.iter().copied().filter(is_built)));
        Ok(tree.with_sources(self.project, &self.unexplained, |sources| {
            builder.build(&tree.build.graph, sources, &needed, &used)
        })?)
    }

    /// Runs a suite's own build command once, and tells whether it did.
    pub(super) fn suite(&mut self, spec: &SuiteSpec) -> Result<bool, Error> {
        let suite = &spec.suite;
        let Some((program, args)) =
            spec.build.split_first().filter(|_| !self.suites.contains_key(&suite.name))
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
            _ => Some(format!("`{}` {end}", secret::shown(&spec.build))),
        };
        if failure.is_some() {
            log.ending()
                .lines()
                .for_each(|line| (self.project.observer)(Progress::BuildOutput(line)));
        }
        self.suites.insert(suite.name.clone(), failure);
        Ok(true)
    }

    /// Whether any step or command has run.
    pub(super) fn has_worked(&self) -> bool {
        !self.suites.is_empty() || self.tree.iter().any(|(_, builder)| builder.has_worked())
    }

    /// The outputs that cannot be made.
    pub(super) fn blocked(&self) -> impl Iterator<Item = FileId> {
        self.tree.iter().flat_map(|(_, builder)| builder.blocked().keys().copied())
    }

    /// Why the suite's own build command failed, if it did.
    pub(super) fn suite_failure(&self, suite: &str) -> Option<&String> {
        self.suites.get(suite)?.as_ref()
    }

    /// The tests that need something which did not build, each with what that was.
    pub(super) fn failed_tests(&self, catalog: &Catalog<'_>) -> FxHashMap<TestId, String> {
        let mut failures = FxHashMap::default();
        let Some(blocked) = self.tree.as_ref().map(|(_, builder)| builder.blocked()) else {
            return failures;
        };
        for why in blocked.values().collect::<std::collections::BTreeSet<_>>() {
            let is_lost = |output: FileId| blocked.get(&output) == Some(why);
            let tests = catalog.tests().iter().zip(catalog.lacking(is_lost));
            let lacking = tests.filter(|(_, lacks)| *lacks);
            failures.extend(lacking.map(|(&id, _)| (id, format!("{why}; see {LOG}"))));
        }
        failures
    }

    /// Each step that failed, in words.
    pub(super) fn failures(&self) -> Vec<String> {
        let failures = self.tree.iter().flat_map(|(_, builder)| builder.failures());
        let mut messages: Vec<_> =
            failures.map(|it| format!("{}; see {LOG}", it.message)).collect();
        messages.dedup();
        messages
    }

    /// Adds what the builds printed to the bundle's log.
    pub(super) fn finish(&self, out: &Path) -> Result<(), Error> {
        let ninja = self.tree.iter().map(|(_, builder)| builder.log().to_bytes());
        let printed = ninja.chain([self.log.to_bytes()]).collect::<Vec<_>>().concat();
        let has_failed =
            self.blocked().next().is_some() || self.suites.values().any(Option::is_some);
        append_log(out, &printed, has_failed)
    }
}

/// Adds what a build printed to the bundle's log. A failure for want of disk is an error.
pub(super) fn append_log(out: &Path, printed: &[u8], has_failed: bool) -> Result<(), Error> {
    if printed.is_empty() {
        return Ok(());
    }
    let (folder, path) = (SharedFolder::new(out), out.join(LOG));
    let earlier = rocsift_sys::read(&path).unwrap_or_default();
    folder
        .write(LOG, |log| log.write_all(&[&earlier, printed].concat()))
        .map_err(Error::io(&path))?;
    let printed = String::from_utf8_lossy(printed);
    // A compiler also quotes source lines, which may hold such words in a string or a comment.
    let says = |fault: &str| {
        let mut before = printed.lines().filter_map(|line| line.split_once(fault)).map(|it| it.0);
        before.any(|text| !text.contains(" | ") && text.matches('"').count() % 2 == 0)
    };
    match DISK_FAULTS.iter().find(|fault| has_failed && says(fault)) {
        Some(fault) => Err(Error::Machine(format!("the build failed: {fault}; see {LOG}"))),
        None => Ok(()),
    }
}

/// The affected targets of the default build that are built once the tests have run.
pub(super) struct OtherTargets {
    pub(super) tree: Refreshed,
    pub(super) outputs: Vec<FileId>,
}

impl OtherTargets {
    /// Builds them, and names each step that fails.
    pub(super) fn build(
        &self,
        project: &Project<'_>,
        options: &RunOptions,
        plan: &Plan,
        out: &Path,
    ) -> Result<Vec<String>, Error> {
        project.stage("Building what else the change affects");
        let mut building = Building::new(project, options, Some(&self.tree), plan);
        let built = building.outputs(&self.outputs, &[]);
        building.finish(out)?;
        built.map(|_| building.failures())
    }
}

/// What must still be built for the default build to be known sound. `unreported` are the outputs
/// that failed for tests which do not block.
pub(super) fn still_owed(
    graph: &BuildGraph,
    plan: &Plan,
    catalog: &Catalog<'_>,
    settled: &Settled,
    unreported: Vec<FileId>,
) -> Vec<FileId> {
    // A plan for every architecture counts on each selected test's program being built for it.
    let left_out = settled
        .tests
        .iter()
        .filter(|(_, it)| it.decision == Decision::Incompatible && plan.lanes.is_empty());
    let left_out = catalog.outputs_needed(&Vec::from_iter(left_out.map(|(id, _)| *id)));
    let planned = plan.other_targets.iter().filter_map(|it| graph.outputs_of_target(it.as_ref()));
    let more = left_out.into_iter().chain(unreported).filter(|&it| graph.is_built_by_default(it));
    planned.flatten().chain(more).collect()
}

/// The files of a plan that nothing explains.
pub(super) fn unexplained(project: &Project<'_>, plan: &Plan) -> Vec<PathBuf> {
    let files = plan.changed.iter().filter(|file| {
        matches!(file.explanation, Explanation::Unexplained { .. })
            && file.change != select::CONFIGURED
    });
    files.map(|file| rocsift_inventory::absolute(&project.root, &file.path)).collect()
}

/// The programs, libraries and generated files that these outputs are, or are made from.
pub(super) fn made_for(graph: &BuildGraph, outputs: &[FileId]) -> Vec<PathBuf> {
    let is_needed = graph.edges_needed(outputs);
    let paths = graph.outputs().iter().filter(|&&it| graph.role(it) != Some(Role::SideEffect));
    let paths = paths.map(|&output| graph.path(output));
    paths
        .filter(|path| graph.writer(path).is_some_and(|it| is_needed[it.index()]))
        .map(Into::into)
        .collect()
}
