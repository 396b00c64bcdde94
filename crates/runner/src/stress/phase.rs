//! Rounds of the same jobs under one condition.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::copies::Copies;
use super::{Round, StressedTest};
use crate::run::{Variation, execute_round};
use crate::{Error, Job, Listed, Options, Report, Status};

/// The positions of a suite and a test, and the name of a case.
pub(super) type Key = (usize, usize, String);

#[derive(Clone, Copy)]
pub(super) struct Phase<'a> {
    pub(super) name: &'static str,
    pub(super) suites: &'a [Listed<'a>],
    pub(super) seed: u64,
    pub(super) copies: usize,
    pub(super) rounds: usize,
    pub(super) duration: Option<Duration>,
    pub(super) env: &'a [(&'a str, &'a str)],
    pub(super) observer: &'a dyn Fn(Round),
}

#[derive(Default)]
pub(super) struct Found {
    pub(super) rounds: usize,
    pub(super) tests: BTreeMap<Key, StressedTest>,
    pub(super) problems: Vec<String>,
}

impl<'a> Phase<'a> {
    pub(super) fn run(&self, jobs: &[Job], options: &'a Options) -> Result<Found, Error> {
        let deadline = self.duration.and_then(|duration| Instant::now().checked_add(duration));
        let mut adapters: Vec<_> =
            (0..self.suites.len()).map(|it| self.wrap(it, options)).collect();
        let mut random = fastrand::Rng::with_seed(self.seed);
        let (mut found, mut unrun) = (Found::default(), Vec::new());
        while found.rounds < self.rounds && options.cancel.signal().is_none() {
            let suites = adapters.iter().map(|adapter| Listed { adapter, ..adapter.inner });
            let suites: Vec<_> = suites.collect();
            let report = execute_round(&suites, jobs, options, self.vary(&mut random))?;
            found.rounds += 1;
            let failed = report.results.iter().filter(|result| !result.status.is_good()).count();
            (self.observer)(Round { phase: self.name, number: found.rounds, failed });
            found.problems = problems(&report);
            let is_futile = report.results.iter().all(|result| result.attempts.is_empty());
            if found.rounds == 1 {
                unrun = report.results;
                unrun.retain(|it| matches!(it.status, Status::NotRun | Status::BuildFailed));
            }
            let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            if is_futile || is_late || !found.problems.is_empty() {
                break;
            }
            // Only now, so that every test runs at least once.
            adapters.iter_mut().for_each(|adapter| adapter.deadline = deadline);
        }
        self.gather(adapters, jobs, &mut found);
        add_unrun(self.suites, unrun, &mut found);
        Ok(found)
    }

    fn wrap(&self, suite: usize, options: &'a Options) -> Copies<'a> {
        let inner = self.suites[suite];
        let fixtures = inner.inventory.tests.iter().flat_map(|test| &test.companions);
        Copies {
            inner,
            copies: self.copies,
            deadline: None,
            fixtures: fixtures.copied().collect(),
            bundle: &options.bundle,
            label: format!("{}-{suite}", self.name),
            tally: Mutex::default(),
        }
    }

    fn vary(&self, random: &mut fastrand::Rng) -> Variation {
        // gtest takes seeds up to 99,999, and reads 0 as "use the clock".
        let gtest_seed = random.u32(1..=99_999).to_string();
        let gtest = [("GTEST_SHUFFLE", "1"), ("GTEST_RANDOM_SEED", &gtest_seed)];
        let env = gtest.iter().chain(self.env).map(|&(name, value)| (name.into(), value.into()));
        Variation { shuffle: Some(random.u64(..)), env: env.collect() }
    }

    fn gather(&self, adapters: Vec<Copies<'_>>, jobs: &[Job], found: &mut Found) {
        let jobs: BTreeMap<_, _> = jobs.iter().map(|job| ((job.suite, job.test), job)).collect();
        for (index, Copies { inner, tally, .. }) in adapters.into_iter().enumerate() {
            for ((test, name), counts) in tally.into_inner().unwrap_or_else(PoisonError::into_inner)
            {
                let blocking = jobs[&(index, test)].blocks(inner.suite, Some(&name));
                let (suite, key) = (inner.suite.name.clone(), (index, test, name.clone()));

                found.tests.insert(key, StressedTest { suite, name, blocking, ..counts });
            }
        }
    }
}

/// Later rounds would not know that a GPU is dead, so that ends the phase too.
fn problems(report: &Report) -> Vec<String> {
    let blocking = report.problems.iter().filter(|problem| problem.blocking);
    let dead = report.retired.iter().map(|gpu| format!("GPU {gpu} is dead after a hang"));
    blocking.map(ToString::to_string).chain(dead).collect()
}

/// Lists the tests that could not run in the first round, nor in any other.
fn add_unrun(suites: &[Listed<'_>], unrun: Vec<crate::TestResult>, found: &mut Found) {
    let names = found.tests.values().map(|test| (test.suite.clone(), test.name.clone()));
    let ran: HashSet<_> = names.collect();
    for crate::TestResult { suite, name, blocking, message, .. } in unrun {
        if !ran.contains(&(suite.clone(), name.clone())) {
            let index = suites.iter().position(|listed| listed.suite.name == suite).unwrap_or(0);
            let key = (index, usize::MAX, name.clone());
            let test = StressedTest { suite, name, blocking, message, ..Default::default() };
            found.tests.insert(key, test);
        }
    }
}
