//! What a run is given, and what it gives back.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rocsift_inventory::Inventory;

use super::SuiteFilter;
use crate::{Adapter, Cancel, Case, Devices, Durations, Error, Status, Suite, TestResult, Watcher};

/// A suite, its adapter and that adapter's latest listing.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Listed<'a> {
    /// The suite.
    pub suite: &'a Suite,
    /// Its adapter.
    pub adapter: &'a dyn Adapter,
    /// What [`Adapter::list`] last returned.
    pub inventory: &'a Inventory,
}

impl<'a> Listed<'a> {
    /// Puts the three together.
    pub fn new(suite: &'a Suite, adapter: &'a dyn Adapter, inventory: &'a Inventory) -> Self {
        Self { suite, adapter, inventory }
    }

    /// The shell line that repeats a case with these variables forced on it.
    pub(crate) fn repeat(&self, case: Case<'_>, forced: &[(String, String)]) -> String {
        let mut launch = self.adapter.repeat(case);
        for (name, value) in &self.suite.env {
            launch = launch.env_default(name, value);
        }
        launch.envs(forced.iter().cloned()).shell_line()
    }
}

/// One listed test to run. Its companions need jobs of their own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Job {
    /// The position of its suite among the [`Listed`].
    pub suite: usize,
    /// Its position in the suite's listing.
    pub test: usize,
    /// How many GPUs it needs. With more than one it has them to itself.
    pub gpus: usize,
    /// Whether the user said how many, so that its MPI ranks do not count.
    pub gpus_are_stated: bool,
    /// Whether it also takes every other GPU that fits.
    pub takes_all_gpus: bool,
    /// How many tests may share a GPU with it, itself included, if not as many as its suite says.
    pub per_gpu: Option<usize>,
    /// The positions of the GPUs that it can run on, or none for all.
    pub fits: Option<Vec<usize>>,
    /// Whether it is declared CPU-only, and so sees no GPU. Other tests that need none see all
    /// that we inherited: hiding them could make a GPU test that nobody declared skip itself.
    pub hide_gpus: bool,
    /// Whether a failure fails the run, provided that its suite is blocking.
    pub blocking: bool,
    /// If it expands into cases, the ones to run.
    pub only_cases: Option<CaseFilter>,
    /// If it expands into cases, the ones that do not block.
    pub quarantined_cases: Option<CaseFilter>,
    /// Whether its cases depend on each other, and so stay in one process and in order.
    pub whole: bool,
    /// If it is a GoogleTest program that may be divided, the suites to run.
    pub only_suites: Option<SuiteFilter>,
    /// If it is such a program, whether each of its suites gets a process of its own.
    pub process_per_suite: bool,
    /// If it is such a program, the part of its cases to run.
    pub shard: Option<CaseShard>,
    /// Its status and the reason, if it is not to run: [`Status::BuildFailed`], for one.
    pub settled: Option<(Status, String)>,
}

impl Job {
    /// A blocking job that needs no GPU.
    pub fn new(suite: usize, test: usize) -> Self {
        Self {
            suite,
            test,
            gpus: 0,
            gpus_are_stated: false,
            takes_all_gpus: false,
            per_gpu: None,
            fits: None,
            hide_gpus: false,
            blocking: true,
            only_cases: None,
            quarantined_cases: None,
            whole: false,
            only_suites: None,
            process_per_suite: false,
            shard: None,
            settled: None,
        }
    }

    /// Whether a failure of the job, or of one of its cases, fails the run.
    pub(crate) fn blocks(&self, suite: &Suite, case: Option<&str>) -> bool {
        let quarantine = self.quarantined_cases.as_ref().zip(case);
        suite.blocking && self.blocking && !quarantine.is_some_and(|(it, case)| it.matches(case))
    }

    /// Whether it runs other than all cases of a GoogleTest program in one go.
    pub(super) fn chooses_cases(&self) -> bool {
        let filters = self.only_cases.is_some() || self.only_suites.is_some();
        filters || self.process_per_suite || self.shard.is_some()
    }

    pub(super) fn asks_for(&self, program: &str, case: &str) -> bool {
        self.only_cases.as_ref().is_none_or(|filter| filter.matches_in(program, case))
    }
}

/// One of the parts into which the cases of a GoogleTest program are split among machines.
#[derive(Clone, Debug)]
pub struct CaseShard {
    pub(super) index: usize,
    pub(super) count: NonZeroUsize,
    pub(super) durations: Arc<Durations>,
}

impl CaseShard {
    /// Part `index`, from 0, of `count`. Every machine must have the same `durations`.
    pub fn new(index: usize, count: NonZeroUsize, durations: Arc<Durations>) -> Self {
        Self { index, count, durations }
    }
}

/// Picks cases by their full names. It is cheap to clone.
#[derive(Clone)]
pub struct CaseFilter(Arc<dyn Fn(&str) -> bool + Send + Sync>);

impl CaseFilter {
    /// Picks the cases for which `matches` is true.
    pub fn new(matches: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(matches))
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        (self.0)(name)
    }

    /// A case of a GoogleTest program goes by `Suite.Case`, and by `program::Suite.Case`.
    pub(super) fn matches_in(&self, program: &str, case: &str) -> bool {
        self.matches(case) || self.matches(&format!("{program}::{case}"))
    }
}

impl fmt::Debug for CaseFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CaseFilter")
    }
}

/// How to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The folder for `journal.jsonl` and `logs/tests/`. It is created if need be.
    pub bundle: PathBuf,
    /// The GPUs. With none, nothing is pinned.
    pub devices: Option<Devices>,
    /// The folder in which runs on one machine lock GPU slots against each other: as a rule,
    /// [`gpu_lock_folder`](crate::gpu_lock_folder). With none, nothing is locked.
    pub gpu_locks: Option<PathBuf>,
    /// How many tests may run at once. By default every GPU slot and every core is used.
    pub jobs: Option<usize>,
    /// How many more attempts a failed test gets.
    pub retries: usize,
    /// The time limit of one case, in place of its suite's.
    pub timeout: Option<Duration>,
    /// Whether to keep the results that the bundle's journal holds, if there is one.
    pub resume: bool,
    /// Stands for the code and the plan. A journal with another one is not resumed.
    pub fingerprint: String,
    /// What tests took before, so that the longest start first.
    pub durations: Durations,
    /// Stops the run.
    pub cancel: Cancel,
    /// Whether to catch daemons that leave their test's process group. At the end, this kills
    /// every descendant that the calling process gained during the run, so it suits only a
    /// program that starts nothing else meanwhile.
    pub adopt_orphans: bool,
    /// Notes what each test uses. Each pytest file then has a process of its own.
    pub watcher: Option<Watcher>,
}

impl Options {
    /// A fresh run with no GPU, limit or retry.
    pub fn new(bundle: impl Into<PathBuf>) -> Self {
        Self {
            bundle: bundle.into(),
            devices: None,
            gpu_locks: None,
            jobs: None,
            retries: 0,
            timeout: None,
            resume: false,
            fingerprint: String::new(),
            durations: Durations::default(),
            cancel: Cancel::default(),
            adopt_orphans: false,
            watcher: None,
        }
    }
}

/// Progress. It is reported from several threads at once.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// This many results were kept from the journal.
    Resumed(usize),
    /// A job turned out to hold this many cases, in place of one.
    Expanded(usize),
    /// An attempt begins.
    Started {
        /// The suite's name.
        suite: &'a str,
        /// The case's name.
        name: &'a str,
        /// Its GPUs.
        gpus: &'a [usize],
    },
    /// An attempt failed, and another will follow.
    Retrying(&'a TestResult),
    /// The last attempt ended. Tests that never start are only in the [`Report`].
    Finished(&'a TestResult),
    /// An attempt of a GoogleTest program's case did not end well.
    CaseFailed {
        /// The program's test.
        test: &'a str,
        /// The case.
        case: &'a TestResult,
    },
    /// Tests wait for GPUs that another run holds. It is said once.
    WaitingForGpus,
    /// The GPU at this position is dead, and gets no more tests.
    Retired(usize),
}

/// What came of a run.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// One result for each job, or for each of its cases, in the order of the jobs.
    pub results: Vec<TestResult>,
    /// The jobs that have no result, because filters left out all their cases.
    pub deselected: Vec<usize>,
    /// The jobs that hold no case which the suite's own filters keep. A suite of only such fails.
    pub empty: Vec<usize>,
    /// Trouble that no single result shows.
    pub problems: Vec<Problem>,
    /// The signal that stopped the run.
    pub signal: Option<i32>,
    /// The positions of the GPUs that died.
    pub retired: Vec<usize>,
    /// What the tests of this run took.
    pub durations: Durations,
}

impl Report {
    /// Whether the run was completed, and nothing that blocks went wrong.
    pub fn is_green(&self) -> bool {
        self.signal.is_none()
            && self.problems.iter().all(|problem| !problem.blocking)
            && self.results.iter().all(|result| result.status.is_good() || !result.blocking)
    }
}

/// Trouble with a runner or the machine during a run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Problem {
    /// The suite that it came from, if any.
    pub suite: Option<String>,
    /// Whether it fails the run, as it does unless its suite does not block.
    pub blocking: bool,
    /// What happened.
    pub error: Error,
}

impl Problem {
    pub(crate) fn new(suite: Option<&Suite>, error: Error) -> Self {
        let blocking = suite.is_none_or(|suite| suite.blocking);
        Self { suite: suite.map(|suite| suite.name.clone()), blocking, error }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.suite {
            Some(suite) => write!(f, "suite `{suite}`: {}", self.error),
            None => self.error.fmt(f),
        }
    }
}
