//! Runs jobs on GPU slots, and accounts for every one.
//!
//! A [`Plan`] is fixed before the run. Each thread is an [`executor`]: it takes an assignment from the shared
//! [`Scheduler`], runs it on a worker, and writes the result to the journal and back to the scheduler.

mod attempts;
mod backlog;
mod batch_process;
mod batches;
mod cases;
mod executor;
mod gpu_locks;
mod interrupt;
pub(crate) mod journal;
mod ledger;
mod logs;
mod plan;
mod pool;
mod queue;
mod request;
mod resources;
mod scheduler;
mod suite_filter;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, path, thread};

pub(crate) use self::gpu_locks::VARIABLE as LOCK_VARIABLE;
pub use self::gpu_locks::gpu_lock_folder;
use self::journal::{Earlier, Journal};
pub(crate) use self::logs::{log_name, write_log};
use self::plan::Plan;
pub use self::request::{CaseFilter, CaseShard, Event, Job, Listed, Options, Problem, Report};
use self::scheduler::Scheduler;
pub use self::suite_filter::{CasesBySuite, SuiteFilter};
use crate::process::{Adoption, Guardian, Lingering};
use crate::{Context, Error};

/// A runner may take this long to start or end, or five time limits if that is longer.
const LEAST_PATIENCE: Duration = Duration::from_secs(30);

/// Runs the jobs and returns a result for each, whatever happens to them.
///
/// An error means that nothing was run: the jobs name no listed test, or the bundle cannot be
/// written, is in use, or holds a journal that cannot be resumed.
pub fn execute(
    suites: &[Listed<'_>],
    jobs: &[Job],
    options: &Options,
    observer: &(dyn Fn(Event<'_>) + Sync),
) -> Result<Report, Error> {
    let plan = Plan::new(suites, jobs, options, Variation::default())?;
    let (journal, earlier) = Journal::open(&plan)?;
    if options.resume {
        observer(Event::Resumed(earlier.results.len()));
    }
    let mut report = run(&plan, Some(&journal), earlier, observer)?;
    report.problems.extend(journal.close().err().map(|error| Problem::new(None, error)));
    Ok(report)
}

/// How a round of a stress run differs from a plain run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variation {
    /// Seeds a random order, in place of longest first.
    pub(crate) shuffle: Option<u64>,
    /// More variables to force on every test.
    pub(crate) env: Vec<(String, String)>,
}

/// Runs the jobs with no journal and no logs.
pub(crate) fn execute_round(
    suites: &[Listed<'_>],
    jobs: &[Job],
    options: &Options,
    variation: Variation,
) -> Result<Report, Error> {
    run(&Plan::new(suites, jobs, options, variation)?, None, Earlier::default(), &|_| ())
}

/// What the threads share.
struct Run<'a> {
    plan: &'a Plan<'a>,
    scheduler: Mutex<Scheduler<'a>>,
    changed: Condvar,
    journal: Option<&'a Journal>,
    observer: &'a (dyn Fn(Event<'_>) + Sync),
    scratch: PathBuf,
    lingering: Arc<Lingering>,
    /// Whether it has said that it waits for another run's GPUs.
    has_waited: AtomicBool,
}

fn run(
    plan: &Plan<'_>,
    journal: Option<&Journal>,
    earlier: Earlier,
    observer: &(dyn Fn(Event<'_>) + Sync),
) -> Result<Report, Error> {
    let _guardian = Guardian::shared();
    let _adoption = plan.options.adopt_orphans.then(Adoption::begin);
    let scratch = empty_scratch(&plan.options.bundle)?;
    let run = Run::new(plan, journal, earlier, observer, &scratch);
    run.work();
    interrupt::wind_up(&run);
    _ = rocsift_sys::remove(&scratch);
    Ok(run.into_report())
}

impl<'a> Run<'a> {
    fn new(
        plan: &'a Plan<'a>,
        journal: Option<&'a Journal>,
        earlier: Earlier,
        observer: &'a (dyn Fn(Event<'_>) + Sync),
        scratch: &Path,
    ) -> Self {
        let scheduler = Mutex::new(Scheduler::new(plan, earlier));
        let (changed, scratch, lingering) = (Condvar::new(), scratch.to_owned(), Arc::default());
        Self {
            plan,
            scheduler,
            changed,
            journal,
            observer,
            scratch,
            lingering,
            has_waited: false.into(),
        }
    }

    fn work(&self) {
        thread::scope(|scope| {
            for _ in 1..self.plan.threads {
                // With fewer threads than wanted, the run is only slower.
                _ = thread::Builder::new().spawn_scoped(scope, || executor::work(self));
            }
            executor::work(self);
        });
    }

    fn into_report(self) -> Report {
        self.scheduler.into_inner().unwrap_or_else(PoisonError::into_inner).into_report()
    }

    fn scheduler(&self) -> MutexGuard<'_, Scheduler<'a>> {
        self.scheduler.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn folder(&self) -> Result<rocsift_sys::TempDir, Error> {
        rocsift_sys::scratch_in(&self.scratch).map_err(Error::io(&self.scratch))
    }

    /// A slot with no GPU for a suite.
    fn context(&self, suite: usize, scratch: &Path) -> Context<'a> {
        let (plan, listed) = (self.plan, self.plan.suites[suite]);
        let patience = |limit: Duration| limit.saturating_mul(5).max(LEAST_PATIENCE);
        Context {
            shared: self.scratch.join(suite.to_string()),
            patience: plan.limit(listed.suite).map(patience),
            cancel: plan.options.cancel.clone(),
            retries: plan.options.retries > 0,
            ..Context::new(listed.suite, &plan.tests[suite], scratch)
        }
    }

    /// Notes a problem. It is journalled, so that a resume cannot hide it.
    fn complain(&self, problem: Problem) {
        if let Some(Err(error)) = self.journal.map(|journal| journal.record_problem(&problem)) {
            self.scheduler().halt(error);
        }
        self.scheduler().ledger.complain(problem);
    }
}

/// The workers' folder. Its name is fixed so that the next run clears up after a killed one.
fn empty_scratch(bundle: &Path) -> Result<PathBuf, Error> {
    let scratch = path::absolute(bundle.join(".rocsift-workers")).map_err(Error::io(bundle))?;
    _ = rocsift_sys::remove(&scratch);
    fs::create_dir_all(&scratch).map_err(Error::io(&scratch))?;
    Ok(scratch)
}
