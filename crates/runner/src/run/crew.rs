//! Open workers: opening one on a slot, and keeping idle ones for the next test there.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;

use super::Run;
use super::plan::Plan;
use super::resources::Lease;
use crate::{Context, Error, Log, Worker};

/// A runner may take this long to start or end, or five time limits if that is longer.
const LEAST_PATIENCE: Duration = Duration::from_secs(30);

/// All that a worker is bound to when it is opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Post {
    pub(super) suite: usize,
    pub(super) gpus: Vec<usize>,
    /// Differs from the length of `gpus` where nothing is pinned.
    gpu_count: usize,
    /// The variables that its tests cannot override.
    pub(super) forced: Vec<(String, String)>,
    is_setup: bool,
}

impl Post {
    pub(super) fn new(plan: &Plan<'_>, lease: &Lease) -> Self {
        let shape = plan.shape(lease.job);
        let devices = plan.options.devices.as_ref().filter(|_| shape.hide_gpus || shape.gpus > 0);
        let mut forced = devices.map(|devices| devices.pin(&lease.gpus)).unwrap_or_default();
        forced.extend(plan.variation.env.iter().cloned());
        let is_setup = plan.steps[lease.job].is_setup;
        Self {
            suite: shape.suite,
            gpus: lease.gpus.clone(),
            gpu_count: shape.gpus,
            forced,
            is_setup,
        }
    }
}

/// A worker at its post. Dropping it stops the worker's processes.
pub(super) struct Hand<'a> {
    pub(super) post: Post,
    worker: Box<dyn Worker + 'a>,
    _scratch: TempDir,
}

impl<'a> Hand<'a> {
    pub(super) fn open(run: &Run<'a>, post: &Post) -> Result<Self, Error> {
        let (plan, listed) = (run.plan, run.plan.suites[post.suite]);
        let scratch =
            TempDir::with_prefix_in("w", &run.scratch).map_err(Error::io(&run.scratch))?;
        let patience = |limit: Duration| limit.saturating_mul(5).max(LEAST_PATIENCE);
        let context = Context {
            gpus: post.gpu_count,
            forced: post.forced.clone(),
            patience: plan.limit(listed.suite).map(patience),
            cancel: plan.options.cancel.clone(),
            lingering: post.is_setup.then(|| Arc::clone(&run.lingering)),
            ..Context::new(listed.suite, &plan.tests[post.suite], scratch.path())
        };
        let worker = shielded(|| listed.adapter.open(&context))?;
        Ok(Self { post: post.clone(), worker, _scratch: scratch })
    }

    pub(super) fn ask<T>(
        &mut self,
        request: impl FnOnce(&mut dyn Worker) -> Result<T, Error>,
    ) -> Result<T, Error> {
        shielded(|| request(&mut *self.worker))
    }

    pub(super) fn finish(self) -> Result<(), Error> {
        shielded(|| self.worker.finish())
    }
}

/// A bug in one adapter must not cost the results of the whole run.
fn shielded<T>(call: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    let panicked = |_| Err(Error::runner("its adapter panicked", &Log::default()));
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(panicked)
}

/// The idle workers.
#[derive(Default)]
pub(super) struct Crew<'a>(Vec<Hand<'a>>);

impl<'a> Crew<'a> {
    pub(super) fn rest(&mut self, hand: Option<Hand<'a>>) {
        self.0.extend(hand);
    }

    pub(super) fn is_warm(&self, suite: usize, gpu: usize) -> bool {
        self.0.iter().any(|hand| hand.post.suite == suite && hand.post.gpus.contains(&gpu))
    }

    pub(super) fn hire(&mut self, post: &Post) -> Option<Hand<'a>> {
        self.0.iter().rposition(|hand| hand.post == *post).map(|index| self.0.remove(index))
    }

    /// Takes out the workers of other posts on the same GPUs: even idle, they hold GPU memory.
    pub(super) fn evict(&mut self, post: &Post) -> Vec<Hand<'a>> {
        let shares_a_gpu = |other: &Post| other.gpus.iter().any(|gpu| post.gpus.contains(gpu));
        self.0.extract_if(.., |hand| hand.post != *post && shares_a_gpu(&hand.post)).collect()
    }

    pub(super) fn dismiss_one(&mut self) -> Option<Hand<'a>> {
        self.0.pop()
    }
}
