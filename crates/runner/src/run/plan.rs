//! What is known of a run before it starts: what each job needs, waits for and should cost.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use super::{Job, Listed, Options, Variation};
use crate::{Case, Constraints, Devices, Error, Status, Suite, TestResult};

/// Far above any real machine; a mistyped `-j` must not exhaust it.
const MAX_THREADS: usize = 4096;

pub(super) struct Plan<'a> {
    pub(super) suites: &'a [Listed<'a>],
    pub(super) jobs: &'a [Job],
    pub(super) options: &'a Options,
    pub(super) variation: Variation,
    /// One for each job.
    pub(super) steps: Vec<Step>,
    pub(super) shapes: Vec<Shape>,
    pub(super) lock_count: usize,
    /// The planned positions of each suite.
    pub(super) tests: Vec<Vec<usize>>,
    /// How many threads to use.
    pub(super) threads: usize,
    /// From this many seconds, when a case starts matters to when the run ends.
    pub(super) long: f64,
}

/// What the scheduler knows of one job. Other jobs are known by their position.
#[derive(Debug, Default)]
pub(super) struct Step {
    /// Its usual shape, and the one with all the GPUs that it can run on.
    shapes: [usize; 2],
    is_widened: AtomicBool,
    pub(super) locks: Vec<usize>,
    pub(super) limit: Option<Duration>,
    pub(super) requires: Vec<usize>,
    pub(super) cleans_up: Vec<usize>,
    /// How many jobs must end first.
    pub(super) waits: usize,
    pub(super) successors: Vec<usize>,
    /// Whether another job requires it.
    pub(super) is_setup: bool,
    /// Its seconds, and those of the longest chain of jobs that wait for it.
    pub(super) urgency: f64,
}

/// What a job occupies while it runs. If one job of a shape cannot start, none can.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub(super) suite: usize,
    pub(super) gpus: usize,
    pub(super) fits: Vec<usize>,
    /// How many tests may be on one of its GPUs, itself included.
    pub(super) sharing: usize,
    pub(super) hide_gpus: bool,
    pub(super) serial: bool,
    pub(super) processors: usize,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        suites: &'a [Listed<'a>],
        jobs: &'a [Job],
        options: &'a Options,
        variation: Variation,
    ) -> Result<Self, Error> {
        let positions = index_jobs(suites, jobs)?;
        let mut tests = vec![Vec::new(); suites.len()];
        for job in jobs.iter().filter(|job| job.settled.is_none()) {
            tests[job.suite].push(job.test);
        }
        tests.iter_mut().for_each(|tests| tests.sort_unstable());
        let (steps, shapes) = (jobs.iter().map(|_| Step::default()).collect(), Vec::new());
        let (lock_count, threads, long) = (0, 1, 0.0);
        let mut plan = Self {
            suites,
            jobs,
            options,
            variation,
            steps,
            shapes,
            lock_count,
            tests,
            threads,
            long,
        };
        plan.constrain(&positions);
        plan.count_threads();
        plan.rank();
        Ok(plan)
    }

    pub(super) fn suite(&self, job: usize) -> &'a Suite {
        self.suites[self.jobs[job].suite].suite
    }

    pub(super) fn name(&self, job: usize) -> &'a str {
        let job = &self.jobs[job];
        &self.suites[job.suite].inventory.tests[job.test].name
    }

    pub(super) fn shape(&self, job: usize) -> &Shape {
        &self.shapes[self.shape_id(job)]
    }

    pub(super) fn shape_id(&self, job: usize) -> usize {
        let step = &self.steps[job];
        step.shapes[usize::from(step.is_widened.load(Ordering::Relaxed))]
    }

    /// Whether a job could have more GPUs than it gets.
    pub(super) fn can_widen(&self, job: usize) -> bool {
        self.shape_id(job) != self.steps[job].shapes[1]
    }

    /// Gives a job all the GPUs that it can run on from now on.
    pub(super) fn widen(&self, job: usize) {
        self.steps[job].is_widened.store(true, Ordering::Relaxed);
    }

    /// Over how many slots a GoogleTest program's cases are spread. Without a GPU to gain, they
    /// stay together, as under the bare runner.
    pub(super) fn slots_for_cases(&self, job: usize) -> usize {
        let Shape { gpus, fits, sharing, .. } = self.shape(job);
        (fits.len() / gpus.max(&1)).saturating_mul(*sharing).clamp(1, self.threads)
    }

    /// Whether a worker that has served another test must be replaced for this one.
    pub(super) fn starts_afresh(&self, job: usize) -> bool {
        self.options.watcher.is_some() && self.suites[self.jobs[job].suite].adapter.carries_over()
    }

    /// Whether an attempt that ended like this is followed by another.
    pub(super) fn retries(&self, status: Status, so_far: &TestResult) -> bool {
        matches!(status, Status::Failed | Status::Crashed | Status::TimedOut)
            && so_far.attempts.len() <= self.options.retries
    }

    /// Applies the quarantine to a program's cases. If they alone failed it, it blocks only if one
    /// of those that failed does.
    pub(super) fn set_blocking(&self, job: usize, program: &mut TestResult, is_explained: bool) {
        let blocks = self.jobs[job].blocks(self.suite(job), None);
        let quarantine = self.jobs[job].quarantined_cases.as_ref();
        for case in &mut program.cases {
            case.blocking =
                blocks && !quarantine.is_some_and(|it| it.matches_in(&program.name, &case.name));
        }
        let mut bad = program.cases.iter().filter(|case| !case.status.is_good()).peekable();
        let is_excused = is_explained && bad.peek().is_some() && bad.all(|case| !case.blocking);
        program.blocking = blocks && !is_excused;
    }

    /// The limit that holds for a suite's tests, unless their own is shorter.
    pub(super) fn limit(&self, suite: &Suite) -> Option<Duration> {
        self.options.timeout.or(suite.timeout)
    }

    /// A result with no attempts for a job, or for one of its cases.
    pub(super) fn result(&self, job: usize, case: Option<&str>, status: Status) -> TestResult {
        let (suite, name) = (self.suite(job), self.name(job));
        let mut result = TestResult::new(&suite.name, case.unwrap_or(name), status);
        result.part_of = case.map(|_| name.to_owned());
        result.blocking = self.jobs[job].blocks(suite, case);
        result
    }

    /// The shell line that repeats a case under a pin.
    pub(super) fn repeat(
        &self,
        job: usize,
        name: Option<&str>,
        pin: &[(String, String)],
    ) -> String {
        let job = &self.jobs[job];
        self.suites[job.suite].repeat(Case { test: job.test, name }, pin)
    }

    fn constrain(&mut self, positions: &HashMap<(usize, usize), usize>) {
        let (mut shapes, mut locks) = (HashMap::new(), HashMap::new());
        for (index, job) in self.jobs.iter().enumerate() {
            let Listed { suite, adapter, .. } = self.suites[job.suite];
            let wants = adapter.constraints(job.test);
            let planned = |tests: &[usize]| -> Vec<usize> {
                let jobs = tests.iter().filter_map(|&test| positions.get(&(job.suite, test)));
                jobs.copied().filter(|&other| other != index).collect()
            };
            let (requires, after) = (planned(&wants.requires), planned(&wants.after));
            requires.iter().for_each(|&setup| self.steps[setup].is_setup = true);
            for &earlier in requires.iter().chain(&after) {
                self.steps[earlier].successors.push(index);
            }
            let cleans_up = planned(&wants.cleans_up);
            let most = wants.most_gpus.max(if job.gpus_are_stated { 0 } else { wants.ranks });
            let most = if job.takes_all_gpus { usize::MAX } else { most };
            let both = [most, usize::MAX]
                .map(|most| intern(&mut shapes, self.shape_of(job, &wants, most)));
            let limit = wants.timeout.into_iter().chain(self.limit(suite)).min();
            let seconds = self.options.durations.get(&suite.name, self.name(index)).or(wants.cost);
            let step = &mut self.steps[index];
            (step.shapes, step.limit, step.waits) = (both, limit, requires.len() + after.len());
            step.locks = wants.locks.into_iter().map(|name| intern(&mut locks, name)).collect();
            (step.requires, step.cleans_up) = (requires, cleans_up);
            step.urgency = seconds.unwrap_or(f64::NAN);
        }
        let mut shapes: Vec<_> = shapes.into_iter().collect();
        shapes.sort_unstable_by_key(|&(_, id)| id);
        self.shapes = shapes.into_iter().map(|(shape, _)| shape).collect();
        self.lock_count = locks.len();
    }

    /// A job takes the GPUs that it must have, and up to `most` if there are more.
    fn shape_of(&self, job: &Job, wants: &Constraints, most: usize) -> Shape {
        let least = job.gpus.max(wants.gpus);
        let devices = self.options.devices.as_ref().filter(|_| least > 0);
        let mut fits = devices.map(|it| it.choose(job.fits.as_deref(), least)).unwrap_or_default();
        if let Some(only) =
            wants.only_gpus.as_ref().filter(|only| only.iter().any(|it| fits.contains(it)))
        {
            fits.retain(|gpu| only.contains(gpu));
        }
        let together = |count: usize| Some((count, devices?.choose(Some(&fits), count)));
        let mut wider = (least + 1..=most.min(fits.len())).rev().filter_map(together);
        let (gpus, fits) =
            wider.find(|(count, fits)| fits.len() >= *count).unwrap_or((least, fits.clone()));
        let per_gpu = wants.per_gpu.or(job.per_gpu).unwrap_or(self.suites[job.suite].suite.per_gpu);
        Shape {
            suite: job.suite,
            gpus,
            fits,
            sharing: if gpus > 1 { 1 } else { per_gpu.max(1) },
            hide_gpus: job.hide_gpus && gpus == 0,
            serial: wants.serial,
            processors: wants.processors.max(1),
        }
    }

    fn count_threads(&mut self) {
        let on_gpus = self.shapes.iter().filter(|shape| shape.gpus > 0);
        let sharing = on_gpus.map(|shape| shape.sharing).max().unwrap_or(0);
        let slots = sharing.saturating_mul(self.options.devices.as_ref().map_or(1, Devices::count));
        let cores = if self.shapes.iter().any(|shape| shape.gpus == 0) { cores() } else { 0 };
        self.threads =
            self.options.jobs.unwrap_or(slots.saturating_add(cores)).clamp(1, MAX_THREADS);
    }

    /// Turns each job's own seconds into its urgency.
    fn rank(&mut self) {
        // A test that was never timed may be long.
        let known =
            self.steps.iter().map(|step| step.urgency).filter(|seconds| seconds.is_finite());
        let (total, count) =
            known.fold((0.0, 0.0), |(total, count), one| (total + one, count + 1.0));
        let mut random = self.variation.shuffle.map(fastrand::Rng::with_seed);
        for step in &mut self.steps {
            if let Some(random) = &mut random {
                step.urgency = random.f64();
            } else if !step.urgency.is_finite() {
                step.urgency = total / f64::max(count, 1.0);
            }
        }
        self.long = f64::max(total / self.threads as f64 / 50.0, 0.05);
        for job in self.topological_order().into_iter().rev() {
            let later = self.steps[job].successors.iter().map(|&next| self.steps[next].urgency);
            self.steps[job].urgency += later.fold(0.0, f64::max);
        }
    }

    /// Leaves out the jobs in and behind a cycle, which will never be ready.
    fn topological_order(&self) -> Vec<usize> {
        let mut waits: Vec<_> = self.steps.iter().map(|step| step.waits).collect();
        let mut order: Vec<_> = (0..waits.len()).filter(|&job| waits[job] == 0).collect();
        let mut next = 0;
        while let Some(&job) = order.get(next) {
            for &later in &self.steps[job].successors {
                waits[later] -= 1;
                order.extend((waits[later] == 0).then_some(later));
            }
            next += 1;
        }
        order
    }
}

pub(super) fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

fn index_jobs(
    suites: &[Listed<'_>],
    jobs: &[Job],
) -> Result<HashMap<(usize, usize), usize>, Error> {
    let mut positions = HashMap::new();
    for (index, &Job { suite, test, .. }) in jobs.iter().enumerate() {
        let listed = suites.get(suite).is_some_and(|suite| test < suite.inventory.tests.len());
        if !listed || positions.insert((suite, test), index).is_some() {
            let fault = if listed { "has a job already" } else { "is not listed" };
            return Err(Error::Invalid(format!("test {test} of suite {suite} {fault}")));
        }
    }
    Ok(positions)
}

fn intern<T: Hash + Eq>(ids: &mut HashMap<T, usize>, value: T) -> usize {
    let next = ids.len();
    *ids.entry(value).or_insert(next)
}
