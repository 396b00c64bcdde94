//! What a test runner must do to be driven by this crate.
//!
//! An adapter lists tests and runs one case at a time. It never schedules, pins, retries or
//! keeps accounts. For each slot the core opens a [`Worker`], asks it to [`expand`] a listed test,
//! has it [`run`] the cases, and ends with [`finish`].
//!
//! [`expand`]: Worker::expand
//! [`run`]: Worker::run
//! [`finish`]: Worker::finish

use std::path::PathBuf;
use std::time::Duration;

use rocsift_inventory::Inventory;

use crate::gtest::CaseEnd;
use crate::{Context, End, Error, GoogleTest, Launch, Log, Status};

/// A test runner. Tests are known by their position in the latest listing.
pub trait Adapter: Send + Sync {
    /// Lists the tests, and keeps what it takes to run them. Called again after a build.
    fn list(&mut self) -> Result<Inventory, Error>;

    /// Lists the tests after a build, when the runner itself can tell them all.
    fn list_built(&mut self) -> Result<Inventory, Error> {
        self.list()
    }

    /// The runner's version, such as `pytest 9.0.1`.
    fn version(&self) -> Option<String> {
        None
    }

    /// What the scheduler must respect for a test. Asked once for each planned test.
    fn constraints(&self, test: usize) -> Constraints {
        let _ = test;
        Constraints::default()
    }

    /// The program of a test whose cases may run apart if it proves to be a GoogleTest program.
    /// The answer must not depend on whether it is built.
    fn divisible_program(&self, test: usize) -> Option<PathBuf> {
        let _ = test;
        None
    }

    /// What a test's own definition says of the GPUs that it can run on.
    fn gpu_demands(&self, test: usize) -> GpuDemands {
        let _ = test;
        GpuDemands::default()
    }

    /// What defines a test beyond its suite's settings and the files that its processes read: its
    /// command and properties. A record holds only while these words stay the same.
    fn definition(&self, test: usize) -> Vec<String> {
        let _ = test;
        Vec::new()
    }

    /// Whether what one test has loaded serves the next on the same worker, as Python's modules do.
    /// A run that is watched then gives each test a worker that is new, or has been reset.
    fn carries_over(&self) -> bool {
        false
    }

    /// The command with which a user repeats a case. The core adds the suite's variables and the
    /// GPU pin, and quotes it.
    fn repeat(&self, case: Case<'_>) -> Launch;

    /// Opens a worker on a slot. An error gives up the suite's remaining tests and fails the run.
    fn open<'a>(&'a self, context: &Context<'a>) -> Result<Box<dyn Worker + 'a>, Error>;

    /// Does what is due once, after the suite's last worker. An error fails the run.
    fn end(&self, context: &Context<'_>) -> Result<(), Error> {
        let _ = context;
        Ok(())
    }
}

/// Runs cases one after another on one slot, in a long-lived process or in one for each.
///
/// After an error, a crash or a time-out the core drops the worker and opens another. After a GPU
/// fault and around a retry it finishes the worker and opens another. Dropping must stop its
/// processes, as dropping a [`Process`](crate::Process) does. Once the run is cancelled, anything
/// but a real verdict is ignored.
pub trait Worker: Send {
    /// Finds the cases of a listed test. One worker is asked, but any may be given the cases.
    fn expand(&mut self, test: usize) -> Result<Expansion, Error> {
        let _ = test;
        Ok(Expansion::Whole)
    }

    /// Runs a case. An error is for trouble that is not the test's: it leaves the case `not-run`.
    fn run(&mut self, task: &Task<'_>) -> Result<Outcome, Error>;

    /// Ends all that the last test has loaded, as [`finish`](Self::finish) does, and tells whether
    /// the worker can go on as a new one. See [`Adapter::carries_over`].
    fn reset(&mut self) -> Result<bool, Error> {
        Ok(false)
    }

    /// Lets the runner end. An error, such as a bad exit after good results, fails the run.
    fn finish(self: Box<Self>) -> Result<(), Error> {
        Ok(())
    }
}

/// The smallest thing that can be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case<'a> {
    /// The position of the listed test.
    pub test: usize,
    /// A name from [`Expansion::Cases`], or none for the whole test.
    pub name: Option<&'a str>,
}

/// What a listed test turns out to hold.
#[derive(Debug)]
#[non_exhaustive]
pub enum Expansion {
    /// It runs as one case, under its own name.
    Whole,
    /// These cases, by the unique names that their results will have, in the order to run them.
    /// With none the test is skipped, and a suite with none at all is an error unless allowed.
    Cases(Vec<String>),
    /// Like [`Cases`](Self::Cases), for cases that must run in this order on one worker.
    Sequence(Vec<String>),
    /// The suite's own filters leave out all its cases. It has no result, and is no skip.
    Deselected,
    /// The core runs its cases itself, or else has the worker run it whole.
    GoogleTest(GoogleTest),
    /// It has its result already: it failed, crashed, hung or skipped itself while being loaded.
    /// A retry then asks for the whole test as one case.
    Settled(Outcome),
}

/// An order to run one case.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Task<'a> {
    /// What to run.
    pub case: Case<'a>,
    /// The case of the same test that this worker will probably be given next. Only a hint.
    pub next: Option<Case<'a>>,
    /// The time limit, with [`Constraints::timeout`] taken into account.
    pub limit: Option<Duration>,
}

impl<'a> Task<'a> {
    /// A task with no hint.
    pub fn new(case: Case<'a>, limit: Option<Duration>) -> Self {
        Self { case, next: None, limit }
    }
}

/// How one execution of a case went.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The verdict. [`Status::Flaky`] is for a runner that made its own retries.
    pub status: Status,
    /// One line on why it did not pass.
    pub message: Option<String>,
    /// What it printed.
    pub log: Log,
    /// How long it took, if the call to the worker also covered a runner's start.
    pub seconds: Option<f64>,
    /// Whether the worker can run nothing more. The core then drops it.
    pub worker_lost: bool,
    /// Whether it did not run, because it needs more GPUs than its slot has. It is then given all
    /// that fit it. Only for a slot with [`Context::has_more_gpus`].
    pub wants_all_gpus: bool,
    /// The cases of a GoogleTest program that ran whole.
    pub(crate) cases: Vec<CaseEnd>,
    /// Whether nothing went wrong but in those cases.
    pub(crate) is_explained: bool,
    /// Whether it turned out to hold no case.
    pub(crate) is_empty: bool,
    /// Whether the cases before it may be the cause, so that a retry alone would prove nothing.
    pub(crate) is_final: bool,
}

impl Outcome {
    /// An outcome with no message.
    pub fn new(status: Status, log: Log) -> Self {
        Self {
            status,
            message: None,
            log,
            seconds: None,
            worker_lost: false,
            wants_all_gpus: false,
            cases: Vec::new(),
            is_explained: false,
            is_empty: false,
            is_final: false,
        }
    }

    /// Adds the reason.
    #[must_use]
    pub fn because(mut self, message: impl Into<String>) -> Self {
        self.message = Some(message.into());
        self
    }

    pub(crate) fn ends_worker(&self) -> bool {
        self.worker_lost || matches!(self.status, Status::Crashed | Status::TimedOut)
    }

    /// The outcome of a program that is judged by its exit status.
    pub fn of_exit(end: End, log: Log) -> Self {
        match end {
            End::Exited(0) => Self::new(Status::Passed, log),
            End::Exited(_) => Self::new(Status::Failed, log).because(end.to_string()),
            _ => Self::of_death(end, log),
        }
    }

    /// The outcome of a case whose process ended without a verdict. Even status 0 is a crash.
    pub fn of_death(end: End, log: Log) -> Self {
        let (status, message) = match end {
            End::Exited(_) => (Status::Crashed, format!("{end} before giving a result")),
            End::Signalled(_) => (Status::Crashed, end.to_string()),
            End::TimedOut(_) => (Status::TimedOut, end.to_string()),
            End::Cancelled => (Status::NotRun, end.to_string()),
        };
        Self::new(status, log).because(message)
    }
}

/// What the scheduler must respect for one test. Positions that are not planned are ignored.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Constraints {
    /// Tests that must end first, however they end: `DEPENDS`, and a clean-up's fixture users.
    pub after: Vec<usize>,
    /// Tests that must succeed first, or this one is `not-run`: its fixtures' set-up. Processes
    /// that those leave in the background live until the run ends.
    pub requires: Vec<usize>,
    /// The tests whose work it undoes. If one of them has begun, it runs even after a signal.
    pub cleans_up: Vec<usize>,
    /// Names that only one running test may hold: `RESOURCE_LOCK`.
    pub locks: Vec<String>,
    /// Whether nothing else may run meanwhile: `RUN_SERIAL`.
    pub serial: bool,
    /// How many of the run's parallel jobs it counts for: `PROCESSORS`. 0 counts as 1.
    pub processors: usize,
    /// How many GPUs it asks for itself: `RESOURCE_GROUPS`.
    pub gpus: usize,
    /// If it gets a GPU, how many it takes as far as there are that many.
    pub most_gpus: usize,
    /// Its MPI ranks. They count as `most_gpus`, unless the user says how many GPUs it needs.
    pub ranks: usize,
    /// How many tests may share its GPU, in place of the suite's number.
    pub per_gpu: Option<usize>,
    /// The positions of the only GPUs that it may have.
    pub only_gpus: Option<Vec<usize>>,
    /// Its own time limit. The shorter of this and the run's holds.
    pub timeout: Option<Duration>,
    /// The runner's guess at its seconds, used where no duration is recorded: `COST`.
    pub cost: Option<f64>,
}

/// What a test's own definition says of the GPUs that it can run on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuDemands {
    /// Architectures, of which its GPUs must have one. Empty for any.
    pub architectures: Vec<String>,
    /// The value that it gives `HSA_XNACK`, as whether that is on.
    pub xnack: Option<bool>,
}
