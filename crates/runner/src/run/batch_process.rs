//! Accounts for every case that one process of a GoogleTest program was asked to run.

use std::collections::HashSet;

use super::Event;
use super::attempts::{Began, add_attempt};
use super::batches::blames_gpu;
use super::cases::{Batch, Cases};
use super::executor::Executor;
use super::scheduler::Assignment;
use crate::gtest::{self, CaseEnd, Ending};
use crate::{Log, Status};

/// The process of a batch, while it reports its cases.
pub(super) struct BatchProcess<'p, 'r, 'a> {
    executor: &'p Executor<'r, 'a>,
    assignment: &'p Assignment<'a>,
    /// The cases of the batch that it has not reported.
    open: Option<HashSet<&'p str>>,
    /// Those that have failed in it. Two cases may have one name.
    failed: HashSet<String>,
    pub(super) gravest: Status,
    pub(super) suspects_gpu: bool,
    /// Whether watching it may have made its cases fail.
    is_disturbed: bool,
}

impl<'p, 'r, 'a> BatchProcess<'p, 'r, 'a> {
    pub(super) fn new(
        executor: &'p Executor<'r, 'a>,
        assignment: &'p Assignment<'a>,
        batch: &'p Batch,
    ) -> Self {
        let open = batch.names.as_ref().map(|names| names.iter().map(String::as_str).collect());
        let (failed, gravest) = (HashSet::new(), Status::Skipped);
        Self {
            executor,
            assignment,
            open,
            failed,
            gravest,
            suspects_gpu: false,
            is_disturbed: false,
        }
    }

    fn with_cases(&self, change: impl FnOnce(&mut Cases)) {
        if let Some(cases) = self.executor.scheduler().program(self.assignment.lease.job) {
            change(cases);
        }
    }

    pub(super) fn record(&mut self, mut case: CaseEnd) {
        let Self { executor, assignment, .. } = *self;
        let (plan, job) = (executor.run.plan, assignment.lease.job);
        // A case that was not asked for belongs to another batch, unless it shows a failure.
        let is_asked = self.open.as_mut().is_none_or(|open| open.remove(&*case.name));
        if !is_asked && case.status.is_good() || executor.is_cancelled() && !case.status.is_good() {
            return;
        }
        if case.status.is_good() && self.failed.contains(&case.name) {
            return;
        }
        self.with_cases(|it| {
            if it.take_unclear(&case.name) && case.status == Status::Passed {
                let why = "it failed beside the other cases of its suite, and passed alone";
                (case.status, case.message) = (Status::Failed, Some(why.into()));
            }
        });
        self.failed.extend((!case.status.is_good()).then(|| case.name.clone()));
        self.is_disturbed |= executor.is_excused(assignment, case.status);
        if self.is_disturbed && is_asked && !case.status.is_good() {
            return self.with_cases(|it| it.run_alone(&case.name));
        }
        let began = Began::ago(case.seconds);
        let attempt =
            executor.attempt(assignment, &began, case.status, Some(case.seconds), &case.log);
        self.suspects_gpu |= blames_gpu(&attempt);
        if case.status.is_graver_than(self.gravest) {
            self.gravest = case.status;
        }
        let earlier =
            executor.scheduler().program(job).map(|cases| cases.result(&case.name).clone());
        let Some(mut result) = earlier else { return };
        add_attempt(&mut result, attempt, case.message);
        if !case.status.is_good() {
            result.repeat = Some(plan.repeat(job, Some(&case.name), &assignment.placement.forced));
        }
        let log = if case.status.is_good() { Log::default() } else { case.log };
        executor.journal(|journal| journal.record_case(job, &mut result, &log));
        let again = is_asked && plan.retries(case.status, &result);
        if !case.status.is_good() {
            (executor.run.observer)(Event::CaseFailed { test: plan.name(job), case: &result });
        }
        if let Some(cases) = executor.scheduler().program(job) {
            cases.record(result);
            again.then(|| cases.run_alone(&case.name));
        }
    }

    /// Deals with the cases that the process did not report. Returns what is left unexplained.
    pub(super) fn account_for_rest(
        &mut self,
        batch: &Batch,
        ending: &mut Ending,
    ) -> Option<(Status, String)> {
        let mut trouble = ending.trouble();
        let size = batch.names.as_ref().map(Vec::len);
        for case in std::mem::take(&mut ending.unclear) {
            if size == Some(1) {
                self.record(CaseEnd { status: Status::Failed, ..case });
            } else if self.open.as_mut().is_none_or(|open| open.remove(&*case.name)) {
                // Alone, its suite's verdict is its own.
                self.with_cases(|it| it.clarify(case.name));
            }
        }
        let Some(open) = &self.open else {
            let remark = ending.remark.take().filter(|_| ending.is_complete && trouble.is_none());
            self.with_cases(|it| it.remark.clone_from(&remark));
            return trouble;
        };
        let has_advanced = size != Some(open.len());
        let mut rest: Vec<_> = batch
            .names
            .iter()
            .flatten()
            .filter(|name| open.contains(name.as_str()))
            .cloned()
            .collect();
        let verdict = match (&ending.broken_suite, &trouble, &ending.remark) {
            (Some(suite), Some((status, _)), _)
                if rest.iter().any(|name| gtest::suite_of(name) == suite) =>
            {
                let (status, end) =
                    (*status, ending.end.map(|end| end.to_string()).unwrap_or_default());
                trouble = None;
                let broken: Vec<_> =
                    rest.extract_if(.., |name| gtest::suite_of(name) == suite).collect();
                self.record_all(
                    broken,
                    status,
                    &format!("{end} in the set-up of its suite"),
                    &ending.log,
                );
                None
            }
            _ if !ending.is_complete && has_advanced => None,
            (_, Some((_, why)), _) => Some((Status::NotRun, format!("its program {why}"))),
            (_, None, Some(remark)) => Some((Status::Skipped, remark.clone())),
            _ => Some((Status::NotRun, "its program listed it, and did not run it".into())),
        };
        match verdict {
            Some((status, why)) => self.record_all(rest, status, &why, &Log::default()),
            None => self.with_cases(|it| it.put_back(&rest)),
        }
        trouble
    }

    /// Gives cases that did not start one result. The first gets the log.
    fn record_all(&mut self, names: Vec<String>, status: Status, why: &str, log: &Log) {
        let mut log = Some(log.clone());
        for name in names.into_iter().filter(|name| !gtest::is_disabled(name)) {
            let (message, log) = (Some(why.to_owned()), log.take().unwrap_or_default());
            self.record(CaseEnd { message, log, ..CaseEnd::new(name, status) });
        }
    }
}
