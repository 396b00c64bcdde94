//! The state that the threads share, and every decision on it. Nothing here blocks.

mod programs;

use std::collections::{HashMap, VecDeque};

use super::cases::Cases;
use super::journal::{Earlier, EarlierProgram};
use super::ledger::{Emptiness, Ledger};
use super::plan::Plan;
use super::pool::{OpenWorker, Placement, Pool};
use super::queue::{Queue, Unit, Work};
use super::resources::{Lease, Resources};
use super::{Problem, Report};
use crate::{Error, Status};

/// Unless GPUs or `-j` ask for it, fewer cases than this stay together and in order.
const WORTH_SPREADING: usize = 64;

pub(super) struct Scheduler<'a> {
    plan: &'a Plan<'a>,
    pub(super) ledger: Ledger<'a>,
    pub(super) resources: Resources<'a>,
    pub(super) pool: Pool<'a>,
    queue: Queue<'a>,
    progress: Vec<Progress>,
    /// What the journal holds of the GoogleTest programs that have not started again.
    earlier: HashMap<usize, EarlierProgram>,
    /// For each suite, why its runner is not tried any more.
    given_up: Vec<Option<String>>,
    /// Why nothing more may start.
    halted: Option<String>,
}

#[derive(Default)]
struct Progress {
    /// How many other jobs must still end before it starts.
    waits: usize,
    /// How many of its cases have no final result.
    open: usize,
    /// Its short cases that no thread has taken.
    rest: VecDeque<usize>,
    rest_is_queued: bool,
    /// How many other threads may share them, and how many have come to.
    most_helpers: usize,
    helpers: usize,
    /// Whether its first thread asks for helpers as it goes.
    is_paced: bool,
    has_begun: bool,
    /// Its account, while it runs as a GoogleTest program in batches.
    program: Option<Box<Cases>>,
}

impl Progress {
    fn has_rest(&self) -> bool {
        !self.rest.is_empty() || self.program.as_ref().is_some_and(|cases| cases.has_waiting())
    }
}

/// Work for a thread, with all that it needs.
pub(super) struct Assignment<'a> {
    pub(super) work: Work,
    pub(super) lease: Lease,
    pub(super) placement: Placement,
    /// An idle worker for this placement, if there was one.
    pub(super) worker: Option<OpenWorker<'a>>,
    /// Idle workers that must end first.
    pub(super) evicted: Vec<OpenWorker<'a>>,
}

impl<'a> Scheduler<'a> {
    pub(super) fn new(plan: &'a Plan<'a>, earlier: Earlier) -> Self {
        let fresh = |waits| Progress { waits, open: 1, ..Progress::default() };
        let mut scheduler = Self {
            plan,
            ledger: Ledger::new(plan, earlier.results),
            resources: Resources::new(plan),
            pool: Pool::default(),
            queue: Queue::new(plan),
            progress: plan.steps.iter().map(|step| fresh(step.waits)).collect(),
            earlier: earlier.programs,
            given_up: vec![None; plan.suites.len()],
            halted: None,
        };
        earlier.problems.into_iter().for_each(|problem| scheduler.ledger.complain(problem));
        scheduler.admit((0..plan.steps.len()).filter(|&job| plan.steps[job].waits == 0).collect());
        scheduler
    }

    /// The next assignment that can start now. `suite` is the one that the thread last worked for.
    pub(super) fn assign(&mut self, suite: Option<usize>) -> Option<Assignment<'a>> {
        self.resources.forget_old_refusals();
        while !self.is_stopping() {
            let unit = self.queue.pop(&self.resources, suite)?;
            let (job, work) = (unit.job(), unit.work());
            self.progress[job].rest_is_queued &= work != Work::Rest;
            if work == Work::Rest && !self.progress[job].has_rest() {
                // Other threads got there first.
            } else if let Some(reason) = self.obstacle(job) {
                self.abandon(job, work, &reason);
            } else if let Some(assignment) = self.begin(job, work) {
                return Some(assignment);
            } else if work == Work::Rest {
                self.queue_rest(job);
            } else {
                self.queue.push(unit);
            }
        }
        None
    }

    pub(super) fn complete(&mut self, assignment: Assignment<'a>) {
        let job = assignment.lease.job;
        self.resources.give_back(assignment.lease);
        self.queue.wake(self.plan.steps[job].locks.iter().copied());
        self.queue_rest(job);
        self.pool.put(assignment.worker);
    }

    /// Whether nothing runs, and nothing more will.
    pub(super) fn is_over(&self) -> bool {
        self.resources.is_idle() && (self.is_stopping() || !self.resources.waits_for_others())
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.halted.is_some() || self.plan.options.cancel.signal().is_some()
    }

    /// Queues a job's cases. Returns whether the thread that found them should go on with them.
    pub(super) fn expand(&mut self, job: usize, mut cases: Vec<String>, in_order: bool) -> bool {
        let plan = self.plan;
        let why = if cases.is_empty() { Emptiness::NoneCollected } else { Emptiness::NoneMatched };
        if let Some(filter) = &plan.jobs[job].only_cases {
            cases.retain(|name| filter.matches(name));
        }
        if cases.is_empty() {
            self.close_empty(job, why);
            return false;
        }
        if let Some(seed) = plan.variation.shuffle.filter(|_| !in_order) {
            fastrand::Rng::with_seed(seed ^ job as u64).shuffle(&mut cases);
        }
        let asked = plan.options.jobs.is_some() || plan.shape(job).gpus > 0;
        let spread = !in_order && plan.threads > 1 && (asked || cases.len() >= WORTH_SPREADING);
        let seconds = |name: &String| plan.options.durations.get(&plan.suite(job).name, name);
        // Where each turn to another test costs a new process, helpers wait to be asked.
        let (is_paced, spread) =
            if plan.starts_afresh(job) { (spread, false) } else { (false, spread) };
        let is_long = |&seconds: &f64| spread && seconds >= plan.long;
        let long: Vec<_> = cases.iter().map(|name| seconds(name).filter(is_long)).collect();
        let open = self.ledger.expand(job, cases);
        let progress = &mut self.progress[job];
        progress.open += open.len();
        progress.most_helpers = if spread { usize::MAX } else { 0 };
        progress.is_paced = is_paced;
        for &case in &open {
            match long[case] {
                Some(seconds) => self.queue.push(Unit::new(job, Work::Case(case), seconds)),
                None => progress.rest.push_back(case),
            }
        }
        let all_short = progress.rest.len() == open.len();
        if spread {
            self.queue_rest(job);
        }
        self.close_case(job);
        all_short
    }

    pub(super) fn close_empty(&mut self, job: usize, why: Emptiness) {
        self.ledger.note_empty(job, why);
        self.close_case(job);
    }

    /// The jobs without a result that undo the work of one which has begun.
    pub(super) fn due_clean_ups(&self) -> Vec<usize> {
        let has_begun = |&job: &usize| {
            self.progress[job].has_begun
                || self.ledger.result(job, 0).is_some_and(|it| !it.attempts.is_empty())
        };
        let is_due = |&job: &usize| {
            self.ledger.result(job, 0).is_none()
                && self.plan.steps[job].cleans_up.iter().any(has_begun)
        };
        (0..self.progress.len()).filter(is_due).collect()
    }

    /// The next short case of a job for the thread that holds this lease, and the one after it.
    pub(super) fn next_case(&mut self, lease: &Lease) -> Option<(usize, Option<usize>)> {
        let given_up = self.given_up[self.plan.jobs[lease.job].suite].is_some();
        if given_up || self.is_stopping() || !self.resources.is_current(lease) {
            return None;
        }
        let rest = &mut self.progress[lease.job].rest;
        Some((rest.pop_front()?, rest.front().copied()))
    }

    /// Asks for as many helpers as would each spend longer on cases than on starting. `pace` is a
    /// case's mean time over the start's. Returns whether one is wanted now.
    pub(super) fn ask_for_help(&mut self, job: usize, pace: f64) -> bool {
        let progress = &mut self.progress[job];
        if !progress.is_paced {
            return false;
        }
        progress.most_helpers = ((progress.rest.len() as f64 * pace) as usize).saturating_sub(1);
        let is_wanted = progress.helpers < progress.most_helpers;
        if is_wanted {
            self.queue_rest(job);
        }
        is_wanted
    }

    pub(super) fn retry(&mut self, job: usize, case: usize) {
        self.queue.push(Unit::new(job, Work::Retry(case), f64::INFINITY));
    }

    /// Notes that one of a job's cases has its final result.
    pub(super) fn close_case(&mut self, job: usize) {
        self.progress[job].open -= 1;
        if self.progress[job].open == 0 {
            let ready = self.release_successors(job);
            self.admit(ready);
        }
    }

    pub(super) fn give_up(&mut self, suite: usize, reason: String) {
        self.given_up[suite].get_or_insert(reason);
    }

    /// Ends the run, since its results can no longer be kept.
    pub(super) fn halt(&mut self, error: Error) {
        if self.halted.is_none() {
            self.halted = Some(format!("the run was given up: {error}"));
            self.ledger.complain(Problem::new(None, error));
        }
    }

    pub(super) fn into_report(mut self) -> Report {
        let signal = self.plan.options.cancel.signal();
        let stopped = signal.map(|signal| format!("the run was stopped by signal {signal}"));
        let reason = self.halted.or(stopped);
        let reason = reason.as_deref().unwrap_or("it waits for tests that wait for each other");
        for (job, progress) in self.progress.into_iter().enumerate() {
            if let Some(cases) = progress.program.filter(|_| self.ledger.result(job, 0).is_none()) {
                self.ledger.record(job, 0, cases.close(self.plan, job, reason));
            }
        }
        Report { signal, retired: self.resources.retired(), ..self.ledger.close(reason) }
    }

    /// Queues jobs whose predecessors have ended, or ends them if they are not to run.
    fn admit(&mut self, mut ready: Vec<usize>) {
        while let Some(job) = ready.pop() {
            let step = &self.plan.steps[job];
            if let Some(&setup) = step.requires.iter().find(|&&job| !self.ledger.succeeded(job)) {
                let reason = format!("its fixture `{}` did not succeed", self.plan.name(setup));
                self.ledger.excuse(job, 0, Status::NotRun, &reason);
            }
            if self.ledger.result(job, 0).is_some() {
                ready.extend(self.release_successors(job));
            } else {
                self.queue.push(Unit::new(job, Work::Start, step.urgency));
            }
        }
    }

    /// Returns the jobs that waited only for this one.
    fn release_successors(&mut self, job: usize) -> Vec<usize> {
        let mut successors = self.plan.steps[job].successors.clone();
        successors.retain(|&later| {
            self.progress[later].waits -= 1;
            self.progress[later].waits == 0
        });
        successors
    }

    /// Short cases are shared out last: they fill the gaps that whole tests leave.
    fn queue_rest(&mut self, job: usize) {
        let progress = &mut self.progress[job];
        if progress.has_rest() && !progress.rest_is_queued {
            progress.rest_is_queued = true;
            self.queue.push(Unit::new(job, Work::Rest, f64::NEG_INFINITY));
        }
    }

    /// Why a job can never run, if it cannot.
    fn obstacle(&mut self, job: usize) -> Option<String> {
        let shape = self.plan.shape(job);
        if self.resources.can_ever_run(shape) {
            return self.given_up[shape.suite].clone();
        }
        let (needed, fitting) = (shape.gpus, shape.fits.len());
        if fitting >= needed {
            return Some("the GPUs that it can run on were retired after a hang".into());
        }
        let lack = format!("needs {needed} GPU(s), and this machine has {fitting} that it can use");
        if self.plan.jobs[job].blocking {
            let error = Error::Machine(format!("`{}` {lack}", self.plan.name(job)));
            self.ledger.complain(Problem::new(Some(self.plan.suite(job)), error));
        }
        Some(format!("it {lack}"))
    }

    fn abandon(&mut self, job: usize, work: Work, reason: &str) {
        if let Some(cases) = self.program(job) {
            cases.abandon(reason);
            if let Some(result) = self.close_program(job) {
                self.ledger.record(job, 0, result);
                self.close_case(job);
            }
            return;
        }
        let cases = match work {
            Work::Start => [0].into(),
            Work::Case(case) | Work::Retry(case) => [case].into(),
            Work::Rest => std::mem::take(&mut self.progress[job].rest),
        };
        for case in cases {
            self.ledger.excuse(job, case, Status::NotRun, reason);
            self.close_case(job);
        }
    }

    /// None if other runs hold the GPUs.
    fn begin(&mut self, job: usize, work: Work) -> Option<Assignment<'a>> {
        let suite = self.plan.jobs[job].suite;
        let lease = self.resources.take(job, |gpu| self.pool.is_warm(suite, gpu))?;
        let progress = &mut self.progress[job];
        progress.has_begun = true;
        progress.helpers += usize::from(work == Work::Rest);
        if work == Work::Rest
            && progress.helpers < progress.most_helpers
            && progress.rest.len() != 1
        {
            self.queue_rest(job);
        }
        let placement = Placement::new(self.plan, &lease);
        let mut worker = self.pool.take(&placement);
        let mut evicted = self.pool.evict(&placement);
        evicted.extend(worker.take_if(|_| matches!(work, Work::Retry(_))));
        Some(Assignment { work, lease, placement, worker, evicted })
    }
}
