//! One thread of a run: takes assignments from the scheduler and runs them, outside its lock.

use std::sync::MutexGuard;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::attempts::Began;
use super::ledger::Emptiness;
use super::pool::OpenWorker;
use super::queue::Work;
use super::resources::ASK_AGAIN;
use super::scheduler::{Assignment, Scheduler};
use super::{Event, Problem, Run};
use crate::{Case, Error, Expansion, Status, Task, Worker};

/// After this many errors of a runner in a row, its suite is given up.
const MAX_ERRORS: usize = 20;

pub(super) fn work(run: &Run<'_>) {
    let mut executor = Executor { run, errors: 0 };
    let mut next = executor.next_assignment(None);
    while let Some(mut assignment) = next {
        executor.serve(&mut assignment);
        next = executor.next_assignment(Some(assignment));
    }
    loop {
        let Some(worker) = executor.scheduler().pool.take_any() else { return };
        executor.finish_worker(worker);
    }
}

pub(super) struct Executor<'r, 'a> {
    pub(super) run: &'r Run<'a>,
    /// How many requests in a row have ended in a runner's error.
    errors: usize,
}

impl<'r, 'a> Executor<'r, 'a> {
    pub(super) fn scheduler(&self) -> MutexGuard<'r, Scheduler<'a>> {
        self.run.scheduler()
    }

    /// Ends one assignment and waits for the next. Returns none when the run is over.
    fn next_assignment(&self, ended: Option<Assignment<'a>>) -> Option<Assignment<'a>> {
        let mut scheduler = self.scheduler();
        let suite = ended.as_ref().map(|assignment| assignment.placement.suite);
        ended.into_iter().for_each(|assignment| scheduler.complete(assignment));
        loop {
            let assignment = scheduler.assign(suite);
            if assignment.is_some() || scheduler.is_over() {
                // Each thread that gets an answer wakes one more.
                self.run.changed.notify_one();
                return assignment;
            }
            let is_kept_out = scheduler.resources.waits_for_others();
            if is_kept_out && !self.run.has_waited.swap(true, Ordering::Relaxed) {
                (self.run.observer)(Event::WaitingForGpus);
            }
            let wait = if is_kept_out { ASK_AGAIN } else { Duration::MAX };
            let woken = self.run.changed.wait_timeout(scheduler, wait);
            scheduler = woken.unwrap_or_else(std::sync::PoisonError::into_inner).0;
        }
    }

    fn serve(&mut self, assignment: &mut Assignment<'a>) {
        assignment.evicted.drain(..).for_each(|worker| self.finish_worker(worker));
        let is_program = self.scheduler().program(assignment.lease.job).is_some();
        match assignment.work {
            Work::Start => self.start(assignment),
            Work::Case(case) | Work::Retry(case) => self.run_case(assignment, case, None),
            Work::Rest if is_program => self.run_next_batch(assignment),
            Work::Rest => self.run_rest(assignment, None),
        }
    }

    fn start(&mut self, assignment: &mut Assignment<'a>) {
        let (job, began, since) = (assignment.lease.job, Began::now(), Instant::now());
        let &super::Job { test, whole, .. } = &self.run.plan.jobs[job];
        match self.ask(assignment, 0, |worker| worker.expand(test)) {
            None => {}
            Some(Expansion::GoogleTest(program)) if !whole => {
                self.start_program(assignment, program)
            }
            Some(Expansion::Whole | Expansion::GoogleTest(_)) => self.run_case(assignment, 0, None),
            Some(Expansion::Settled(outcome)) => {
                self.conclude(assignment, (0, None), &began, outcome)
            }
            Some(Expansion::Deselected) => self.scheduler().close_empty(job, Emptiness::Deselected),
            Some(Expansion::Cases(cases)) => self.start_cases(assignment, cases, whole, since),
            Some(Expansion::Sequence(cases)) => self.start_cases(assignment, cases, true, since),
        }
    }

    fn start_cases(
        &mut self,
        assignment: &mut Assignment<'a>,
        cases: Vec<String>,
        in_order: bool,
        since: Instant,
    ) {
        let job = assignment.lease.job;
        let go_on = self.scheduler().expand(job, cases, in_order);
        self.run.changed.notify_one();
        let cases = self.scheduler().ledger.cases(job);
        (self.run.observer)(Event::Expanded(cases.map_or(0, |cases| cases.len())));
        if go_on {
            self.run_rest(assignment, Some(since.elapsed()));
        }
    }

    /// The thread that found the cases knows the `start_up` that a helper would have.
    fn run_rest(&mut self, assignment: &mut Assignment<'a>, start_up: Option<Duration>) {
        let since = Instant::now();
        for count in 1.. {
            let Some((case, next)) = self.scheduler().next_case(&assignment.lease) else { return };
            self.run_case(assignment, case, next);
            let pace = start_up.map(|it| (since.elapsed() / count).div_duration_f64(it));
            if pace.is_some_and(|it| self.scheduler().ask_for_help(assignment.lease.job, it)) {
                self.run.changed.notify_one();
            }
        }
    }

    fn run_case(&mut self, assignment: &mut Assignment<'a>, case: usize, next: Option<usize>) {
        let (plan, job) = (self.run.plan, assignment.lease.job);
        let cases = self.scheduler().ledger.cases(job);
        let named = |case: usize| Case {
            test: plan.jobs[job].test,
            name: cases.as_ref().map(|cases| cases[case].as_str()),
        };
        let task = Task { case: named(case), next: next.map(named), limit: plan.steps[job].limit };
        let (suite, name) = (&plan.suite(job).name, task.case.name.unwrap_or(plan.name(job)));
        (self.run.observer)(Event::Started { suite, name, gpus: &assignment.lease.gpus });
        let began = Began::now();
        if let Some(outcome) = self.ask(assignment, case, |worker| worker.run(&task)) {
            self.conclude(assignment, (case, task.case.name), &began, outcome);
        }
    }

    /// The assignment's worker, which is opened if need be.
    pub(super) fn worker<'w>(
        &self,
        assignment: &'w mut Assignment<'a>,
    ) -> Result<&'w mut OpenWorker<'a>, Error> {
        let (plan, job) = (self.run.plan, assignment.lease.job);
        let test = plan.jobs[job].test;
        let is_tainted = |worker: &mut OpenWorker<'a>| {
            let served = worker.context.watch.as_ref().map(|watch| watch.test());
            served.is_some_and(|it| it != test) && plan.starts_afresh(job)
        };
        if let Some(worker) = assignment.worker.take_if(is_tainted) {
            assignment.worker = self.reset_worker(worker, test);
        }
        let open = || OpenWorker::open(self.run, &assignment.placement, test);
        let worker = assignment.worker.take().map_or_else(open, Ok)?;
        worker.context.watch.iter().for_each(|watch| watch.serve(test));
        Ok(assignment.worker.insert(worker))
    }

    /// Whether watching may have made the test fail. It must then run again, and will be unwatched.
    pub(super) fn is_excused(&self, assignment: &Assignment<'a>, status: Status) -> bool {
        let watch = assignment.worker.as_ref().and_then(|worker| worker.context.watch.as_ref());
        !status.is_good() && watch.is_some_and(|watch| watch.excuses(status))
    }

    /// Puts a request to the assignment's worker. An error closes the case.
    fn ask<T>(
        &mut self,
        assignment: &mut Assignment<'a>,
        case: usize,
        request: impl FnOnce(&mut dyn Worker) -> Result<T, Error>,
    ) -> Option<T> {
        match self.worker(assignment).and_then(|worker| worker.ask(request)) {
            Ok(answer) => {
                self.errors = 0;
                Some(answer)
            }
            Err(error) => {
                let (job, reason) = (assignment.lease.job, self.note_error(assignment, error)?);
                let mut scheduler = self.scheduler();
                scheduler.ledger.excuse(job, case, Status::NotRun, &reason);
                scheduler.close_case(job);
                None
            }
        }
    }

    /// Drops the worker and reports the error. Returns it in one line, unless the run is cancelled.
    pub(super) fn note_error(
        &mut self,
        assignment: &mut Assignment<'a>,
        error: Error,
    ) -> Option<String> {
        let was_open = assignment.worker.take().is_some();
        if self.is_cancelled() {
            return None;
        }
        self.errors += usize::from(matches!(error, Error::Runner { .. }));
        let reason = error.to_string().lines().next().unwrap_or_default().to_owned();
        let (job, mut scheduler) = (assignment.lease.job, self.scheduler());
        if !was_open || self.errors >= MAX_ERRORS {
            scheduler.give_up(assignment.placement.suite, reason.clone());
        }
        let mut problem = Problem::new(Some(self.run.plan.suite(job)), error);
        problem.blocking &= self.run.plan.jobs[job].blocking;
        scheduler.ledger.complain(problem);
        Some(reason)
    }

    /// Lets an idle worker end.
    pub(super) fn finish_worker(&self, worker: OpenWorker<'a>) {
        let suite = worker.placement.suite;
        if !self.must_drop(&worker) {
            self.checked(suite, worker.finish());
        }
    }

    /// Makes a worker as good as new for a test, or else lets it end.
    fn reset_worker(&self, mut worker: OpenWorker<'a>, test: usize) -> Option<OpenWorker<'a>> {
        if self.must_drop(&worker) {
            return None;
        }
        let is_reset = self.checked(worker.placement.suite, worker.ask(|it| it.reset()))?;
        if is_reset && worker.context.watch.as_ref().is_some_and(|watch| watch.hand_over(test)) {
            return Some(worker);
        }
        self.finish_worker(worker);
        None
    }

    fn must_drop(&self, worker: &OpenWorker<'a>) -> bool {
        self.is_cancelled() || self.scheduler().resources.any_retired(&worker.placement.gpus)
    }

    /// Reports a runner that ends badly.
    fn checked<T>(&self, suite: usize, ending: Result<T, Error>) -> Option<T> {
        let complain = |error| {
            if !self.is_cancelled() {
                self.run.complain(Problem::new(Some(self.run.plan.suites[suite].suite), error));
            }
        };
        ending.map_err(complain).ok()
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.run.plan.options.cancel.signal().is_some()
    }
}
