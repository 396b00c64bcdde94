//! Turns what a worker reports into attempts and results, and records them.

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use super::Event;
use super::batches::blames_gpu;
use super::executor::Executor;
use super::journal::Journal;
use super::ledger::Emptiness;
use super::scheduler::Assignment;
use crate::gtest::CaseEnd;
use crate::{Attempt, Error, Fault, Log, Outcome, Status, TestResult};

/// When an attempt began, by both clocks.
pub(super) struct Began(SystemTime, Instant);

impl Began {
    pub(super) fn now() -> Self {
        Self(SystemTime::now(), Instant::now())
    }

    /// For an attempt that took these seconds and has just ended.
    pub(super) fn ago(seconds: f64) -> Self {
        Self(SystemTime::now() - Duration::from_secs_f64(seconds), Instant::now())
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.1.elapsed()
    }
}

impl<'a> Executor<'_, 'a> {
    /// An attempt on the assignment's slot. A test that had no GPU had no fault of one.
    pub(super) fn attempt(
        &self,
        assignment: &Assignment<'a>,
        began: &Began,
        status: Status,
        seconds: Option<f64>,
        log: &Log,
    ) -> Attempt {
        let started = began.0.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let reported = seconds.filter(|seconds| seconds.is_finite() && *seconds >= 0.0);
        let seconds = reported.unwrap_or_else(|| began.elapsed().as_secs_f64());
        let mut attempt = Attempt::new(status, started.as_secs_f64(), seconds);
        attempt.gpus.clone_from(&assignment.lease.gpus);
        if !status.is_good() && self.run.plan.shape(assignment.lease.job).gpus > 0 {
            attempt.fault = log.fault();
        }
        attempt
    }

    /// Writes to the journal, if there is one. The run is given up if that fails.
    pub(super) fn journal(&self, write: impl FnOnce(&Journal) -> Result<(), Error>) {
        if let Some(Err(error)) = self.run.journal.map(write) {
            self.scheduler().halt(error);
        }
    }

    /// Records an attempt, then deals with what it did to its worker and its GPUs.
    pub(super) fn conclude(
        &self,
        assignment: &mut Assignment<'a>,
        (case, name): (usize, Option<&str>),
        began: &Began,
        outcome: Outcome,
    ) {
        let (plan, job, status) = (self.run.plan, assignment.lease.job, outcome.status);
        if self.is_cancelled() && !status.is_good() {
            // The signal may have reached the test too.
            assignment.worker = None;
            return;
        }
        if self.is_excused(assignment, status) {
            assignment.worker = None;
            return self.scheduler().retry(job, case);
        }
        if outcome.wants_all_gpus {
            plan.widen(job);
            return self.scheduler().retry(job, case);
        }
        let attempt = self.attempt(assignment, began, status, outcome.seconds, &outcome.log);
        let (suspects_gpu, ends_worker) = (blames_gpu(&attempt), outcome.ends_worker());
        let earlier = self.scheduler().ledger.result(job, case).cloned();
        let mut result = earlier.unwrap_or_else(|| plan.result(job, name, status));
        add_attempt(&mut result, attempt, outcome.message);
        if !matches!(status, Status::Passed | Status::Skipped) {
            result.repeat = Some(plan.repeat(job, name, &assignment.placement.forced));
        }
        if !(outcome.cases.is_empty() && result.cases.is_empty()) {
            self.add_cases(assignment, &mut result, outcome.cases);
            plan.set_blocking(job, &mut result, outcome.is_explained);
        }
        self.journal(|journal| journal.record(job, case, &mut result, &outcome.log));
        let again = plan.retries(status, &result) && !outcome.is_final;
        (self.run.observer)(if again {
            Event::Retrying(&result)
        } else {
            Event::Finished(&result)
        });

        let fault = outcome.log.fault().filter(|_| !status.is_good());
        if ends_worker {
            assignment.worker = None;
        } else if let Some(worker) = assignment.worker.take_if(|_| fault.is_some()) {
            // After a fault that sticks to the process, a bad end tells nothing new.
            match fault.is_some_and(Fault::is_sticky) {
                true => _ = worker.finish(),
                false => self.finish_worker(worker),
            }
        }
        if suspects_gpu {
            self.check_gpus(&assignment.lease.gpus);
        }
        let mut scheduler = self.scheduler();
        if outcome.is_empty && result.status == Status::Skipped {
            scheduler.ledger.note_empty(job, Emptiness::NoneCollected);
        }
        scheduler.ledger.record(job, case, result);
        if again {
            scheduler.retry(job, case);
            self.run.changed.notify_one();
        } else {
            scheduler.close_case(job);
        }
    }

    /// Adds one more run of a program that stays whole to the results of its cases.
    fn add_cases(
        &self,
        assignment: &Assignment<'a>,
        program: &mut TestResult,
        cases: Vec<CaseEnd>,
    ) {
        let names = program.cases.iter().map(|case| case.name.clone());
        let mut positions: HashMap<_, _> = names.zip(0..).collect();
        let mut started = program.attempts.last().map_or(0.0, |attempt| attempt.started);
        for CaseEnd { name, status, seconds, message, log } in cases {
            let position = *positions.entry(name).or_insert_with_key(|name| {
                program.cases.push(TestResult::new("", name, status));
                program.cases.len() - 1
            });
            let case = &mut program.cases[position];
            let mut attempt = self.attempt(assignment, &Began::now(), status, Some(seconds), &log);
            (attempt.started, started) = (started, started + seconds);
            add_attempt(case, attempt, message);
            if !status.is_good() {
                case.repeat.clone_from(&program.repeat);
                self.journal(|journal| journal.keep_case_log(assignment.lease.job, case, &log));
            }
        }
    }

    pub(super) fn check_gpus(&self, suspects: &[usize]) {
        let devices = self.run.plan.options.devices.as_ref().filter(|_| !suspects.is_empty());
        for gpu in devices.map(|devices| devices.find_dead(suspects)).unwrap_or_default() {
            if self.scheduler().resources.retire(gpu) {
                (self.run.observer)(Event::Retired(gpu));
            }
        }
    }
}

/// Only a pass makes up for a failure: a retry that skips itself does not.
pub(super) fn add_attempt(result: &mut TestResult, attempt: Attempt, message: Option<String>) {
    let has_run = result.attempts.iter().any(|earlier| earlier.status != Status::NotRun);
    match attempt.status {
        Status::Passed | Status::Flaky
            if has_run && result.status.is_graver_than(Status::Passed) =>
        {
            result.status = Status::Flaky;
        }
        Status::Skipped | Status::NotRun if has_run => {}
        status => (result.status, result.message) = (status, message),
    }
    // A program may have 200,000 cases, nearly all with one attempt.
    result.attempts.reserve_exact(1);
    result.attempts.push(attempt);
}
