//! The results so far, and the proof at the end that every job has one.

use std::collections::HashMap;
use std::sync::Arc;

use super::plan::Plan;
use super::{Problem, Report};
use crate::{Error, Status, TestResult};

/// Beyond this many, problems only repeat what the results say.
const MAX_PROBLEMS: usize = 100;

pub(super) struct Ledger<'a> {
    plan: &'a Plan<'a>,
    accounts: Vec<Account>,
    /// Results of cases from the journal, until their job is expanded again.
    earlier: HashMap<usize, Vec<TestResult>>,
    problems: Vec<Problem>,
}

#[derive(Default)]
struct Account {
    /// None while the job is not expanded, or if it is whole.
    cases: Option<Arc<[String]>>,
    /// One for each case, or just one.
    results: Vec<Option<TestResult>>,
    emptiness: Option<Emptiness>,
}

/// Why a job has no case to run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Emptiness {
    /// It holds none.
    NoneCollected,
    /// The suite's own filters leave none.
    Deselected,
    /// The job asks for none of those that it holds.
    NoneMatched,
    /// It asks for some, but their suites need not run.
    Spared,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(plan: &'a Plan<'a>, journalled: Vec<(usize, TestResult)>) -> Self {
        let accounts =
            plan.jobs.iter().map(|_| Account { results: vec![None], ..Account::default() });
        let (earlier, problems) = (HashMap::new(), Vec::new());
        let mut ledger = Self { plan, accounts: accounts.collect(), earlier, problems };
        for (job, mut result) in journalled {
            let case = result.part_of.is_some().then_some(result.name.as_str());
            if result.cases.is_empty() {
                result.blocking = plan.result(job, case, result.status).blocking;
            }
            match case {
                Some(_) => ledger.earlier.entry(job).or_default().push(result),
                None => ledger.record(job, 0, result),
            }
        }
        for (job, settled) in plan.jobs.iter().map(|job| &job.settled).enumerate() {
            if let Some((status, reason)) = settled {
                ledger.excuse(job, 0, *status, reason);
            }
        }
        ledger.forget_needed_setups();
        ledger
    }

    pub(super) fn cases(&self, job: usize) -> Option<Arc<[String]>> {
        self.accounts[job].cases.clone()
    }

    pub(super) fn result(&self, job: usize, case: usize) -> Option<&TestResult> {
        self.accounts[job].results[case].as_ref()
    }

    pub(super) fn succeeded(&self, job: usize) -> bool {
        let is_good = |result: &TestResult| result.status.is_good();
        self.accounts[job].results.iter().all(|result| result.as_ref().is_some_and(is_good))
    }

    pub(super) fn record(&mut self, job: usize, case: usize, result: TestResult) {
        self.accounts[job].results[case] = Some(result);
    }

    /// Gives a case that has no result one without running it.
    pub(super) fn excuse(&mut self, job: usize, case: usize, status: Status, reason: &str) {
        let Account { cases, results, .. } = &mut self.accounts[job];
        results[case].get_or_insert_with(|| {
            let name = cases.as_ref().map(|cases| cases[case].as_str());
            let mut result = self.plan.result(job, name, status);
            result.message = Some(reason.to_owned());
            result.repeat = (status == Status::NotRun).then(|| self.plan.repeat(job, name, &[]));
            result
        });
    }

    pub(super) fn note_empty(&mut self, job: usize, emptiness: Emptiness) {
        self.accounts[job].emptiness = Some(emptiness);
        self.excuse(job, 0, Status::Skipped, "it holds no test to run");
    }

    /// Opens an account for each case. Returns the cases that have no result from the journal.
    pub(super) fn expand(&mut self, job: usize, cases: Vec<String>) -> Vec<usize> {
        let earlier = self.earlier.remove(&job).unwrap_or_default();
        let mut by_name: HashMap<_, _> =
            earlier.into_iter().map(|result| (result.name.clone(), result)).collect();
        let results: Vec<_> = cases.iter().map(|name| by_name.remove(name)).collect();
        let open = (0..cases.len()).filter(|&case| results[case].is_none()).collect();
        self.accounts[job] = Account { cases: Some(cases.into()), results, emptiness: None };
        // A failure stays on record even if its case goes by another name now.
        let mut unclaimed: Vec<_> = by_name.into_values().collect();
        unclaimed.sort_by(|a, b| a.name.cmp(&b.name));
        self.earlier.insert(job, unclaimed);
        open
    }

    pub(super) fn complain(&mut self, problem: Problem) {
        let text = problem.to_string();
        let alike = self.problems.iter().filter(|old| old.suite == problem.suite);
        if alike.count() < MAX_PROBLEMS && self.problems.iter().all(|old| old.to_string() != text) {
            self.problems.push(problem);
        }
    }

    /// Whatever has no result by now is `not-run`, for this reason.
    pub(super) fn close(mut self, reason: &str) -> Report {
        self.check_for_emptiness();
        let mut report = Report::default();
        for job in 0..self.accounts.len() {
            for case in 0..self.accounts[job].results.len() {
                self.excuse(job, case, Status::NotRun, reason);
            }
            report.empty.extend(self.counts_as_empty(job).then_some(job));
            if self.accounts[job].emptiness.is_some_and(|why| why != Emptiness::NoneCollected) {
                report.deselected.push(job);
                continue;
            }
            let first = report.results.len();
            report.results.extend(self.earlier.remove(&job).unwrap_or_default());
            report
                .results
                .extend(std::mem::take(&mut self.accounts[job]).results.into_iter().flatten());
            let super::Job { suite, test, .. } = self.plan.jobs[job];
            let origin = self.plan.suites[suite].inventory.tests[test].origin.as_deref();
            report.results[first..].iter().for_each(|result| report.durations.add(result, origin));
        }
        report.problems = self.problems;
        report
    }

    /// A set-up that passed before a resume runs again for users that are still to run: what it
    /// started died with the earlier run.
    fn forget_needed_setups(&mut self) {
        let jobs = 0..self.accounts.len();
        let mut pending: Vec<_> = jobs.filter(|&job| self.result(job, 0).is_none()).collect();
        while let Some(job) = pending.pop() {
            for &setup in &self.plan.steps[job].requires {
                if self.succeeded(setup) && self.plan.jobs[setup].settled.is_none() {
                    self.accounts[setup].results[0] = None;
                    pending.push(setup);
                }
            }
        }
    }

    fn counts_as_empty(&self, job: usize) -> bool {
        let is_empty = |why| matches!(why, Emptiness::NoneCollected | Emptiness::Deselected);
        self.accounts[job].emptiness.is_some_and(is_empty) && !self.plan.suite(job).allow_empty
    }

    fn check_for_emptiness(&mut self) {
        let jobs = || self.plan.jobs.iter().zip(&self.accounts);
        let mut found = Vec::new();
        for (index, listed) in self.plan.suites.iter().enumerate() {
            let of_suite = self.plan.jobs.iter().enumerate().filter(|(_, job)| job.suite == index);
            let empty = of_suite.filter(|&(job, _)| self.counts_as_empty(job)).count();
            if empty == listed.inventory.tests.len().max(1) {
                let message = "no test was collected; check its arguments, or set `allow-empty`";
                let error = Error::runner(message, &crate::Log::default());
                found.push(Problem::new(Some(listed.suite), error));
            }
        }
        let mut filtered = jobs().filter(|(job, _)| job.only_cases.is_some()).peekable();
        if filtered.peek().is_some()
            && filtered
                .all(|(_, account)| account.emptiness.is_some_and(|why| why != Emptiness::Spared))
        {
            let error = Error::Invalid("no case has a name that was asked for".into());
            found.push(Problem::new(None, error));
        }
        self.problems.extend(found);
    }
}
