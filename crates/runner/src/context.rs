//! The slot that a worker runs on.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::process::Lingering;
use crate::watch::WorkerWatch;
use crate::{Cancel, End, Error, Launch, Process, Sink, Suite};

/// What a [`Worker`](crate::Worker) needs to start processes on its slot. It is cheap to clone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Context<'a> {
    /// The suite.
    pub suite: &'a Suite,
    /// The positions of all its planned tests, ascending. The worker may be given any of them.
    pub tests: &'a [usize],
    /// How many GPUs the slot has. Its processes see them numbered from 0.
    pub gpus: usize,
    /// Whether the machine has more GPUs that the slot's tests could run on.
    pub has_more_gpus: bool,
    /// The GPU pin and the stress settings. They override all other variables, and must reach
    /// the tests also through a runner that filters the environment.
    pub forced: Vec<(String, String)>,
    /// An empty folder for this worker alone, removed after it.
    pub scratch: PathBuf,
    /// A folder that the suite's workers share. It lasts until [`Adapter::end`](crate::Adapter::end).
    pub shared: PathBuf,
    /// How long a runner may stay silent while it starts, loads tests or ends.
    pub patience: Option<Duration>,
    /// Stops the processes.
    pub cancel: Cancel,
    /// Whether a case that fails may get another attempt.
    pub(crate) retries: bool,
    /// Set for a fixture's set-up, whose background processes must outlive it.
    pub(crate) lingering: Option<Arc<Lingering>>,
    /// Set where the run notes what its tests use.
    pub(crate) watch: Option<Arc<WorkerWatch>>,
}

impl<'a> Context<'a> {
    /// A slot with no GPU and no limit, for driving a worker by hand. `scratch` must be private
    /// to rocsift, as a folder named `.rocsift` is.
    pub fn new(suite: &'a Suite, tests: &'a [usize], scratch: impl Into<PathBuf>) -> Self {
        let scratch = scratch.into();
        Self {
            suite,
            tests,
            gpus: 0,
            has_more_gpus: false,
            forced: Vec::new(),
            shared: scratch.clone(),
            scratch,
            patience: None,
            cancel: Cancel::default(),
            retries: false,
            lingering: None,
            watch: None,
        }
    }

    /// Starts a process on this slot. Build `launch` with [`Launch::in_suite`].
    pub fn start(&self, mut launch: Launch) -> Result<Process, Error> {
        if self.gpus > 0 {
            // A test that runs rocsift must not wait for the slot that we hold for it.
            launch = launch.env(crate::run::LOCK_VARIABLE, &self.scratch);
        }
        let launch = launch.envs(self.forced.iter().cloned());
        let mut process = Process::start(&launch, &self.cancel, self.watch.as_deref())?;
        process.linger_in(self.lingering.clone());
        Ok(process)
    }

    /// Runs a process on this slot to its end.
    pub fn run(
        &self,
        launch: Launch,
        limit: Option<Duration>,
        sink: &mut dyn Sink,
    ) -> Result<End, Error> {
        self.start(launch)?.wait(limit, sink)
    }
}
