//! The account of one GoogleTest program: its cases, their results, and which are still to run.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use rocsift_inventory::Share;

use super::backlog::{self, Backlog};
use super::plan::Plan;
use super::request::CaseShard;
use crate::gtest::{self, GoogleTest};
use crate::{Attempt, Status, TestResult};

pub(super) struct Cases {
    pub(super) program: Arc<GoogleTest>,
    /// Those that have not run are `not-run`, with no attempt.
    results: Vec<TestResult>,
    positions: HashMap<Box<str>, usize>,
    backlog: Backlog,
    /// The cases that each get a process of their own.
    alone: VecDeque<usize>,
    /// Those of them that did not pass, and run again only to tell a failure from a skip.
    unclear: HashSet<String>,
    /// How many batches are running.
    running: usize,
    /// One attempt for each process.
    processes: Vec<Attempt>,
    /// The first process that went wrong outside its cases, and how.
    trouble: Option<(Attempt, String)>,
    /// Why the program skipped all cases at once, if it did.
    pub(super) remark: Option<String>,
    share: Option<Share>,
    /// How many of this shard's cases belong to suites that are not to run.
    spared: usize,
}

/// The cases of one process.
pub(super) struct Batch {
    /// None for a first run of all that the user's arguments select, which needs no listing.
    pub(super) names: Option<Vec<String>>,
}

impl Cases {
    /// An account with no case yet, whose first batch is running.
    pub(super) fn new(program: GoogleTest) -> Self {
        Self {
            program: Arc::new(program),
            results: Vec::new(),
            positions: HashMap::new(),
            backlog: Backlog::default(),
            alone: VecDeque::new(),
            unclear: HashSet::new(),
            running: 1,
            processes: Vec::new(),
            trouble: None,
            remark: None,
            share: None,
            spared: 0,
        }
    }

    /// Queues the listed cases that the job asks for and that have no result. Returns whether the
    /// job asks for any, in whichever shard.
    pub(super) fn list(
        &mut self,
        plan: &Plan<'_>,
        job: usize,
        mut names: Vec<String>,
        start_up: f64,
    ) -> bool {
        let (wants, suite, test) = (&plan.jobs[job], &plan.suite(job).name, plan.name(job));
        let spared = wants.only_suites.as_ref().map(|it| it.spared(&names)).unwrap_or_default();
        names.retain(|name| wants.asks_for(test, name));
        let is_asked = !names.is_empty();
        if let Some(shard) = &wants.shard {
            let mut digest = blake3::Hasher::new();
            names.iter().for_each(|name| _ = digest.update(name.as_bytes()).update(b"\n"));
            self.share = Some(Share::new(names.len(), &digest.finalize().to_hex()[..32]));
            names = own_part(names, shard, (suite, test), wants.process_per_suite);
        }
        // Shards may have read different records, and must still agree on the split.
        self.spared = names.extract_if(.., |name| spared.contains(gtest::suite_of(name))).count();
        let mut waiting: Vec<_> = names.iter().map(|name| self.position(name)).collect();
        waiting
            .retain(|&case| self.results[case].attempts.is_empty() && !self.alone.contains(&case));
        let seconds = |case: &TestResult| plan.options.durations.of_case(suite, test, &case.name);
        let recorded: Vec<_> = self.results.iter().map(seconds).collect();
        self.backlog = Backlog::new(&recorded, waiting, start_up);
        if plan.slots_for_cases(job) > 1 && !wants.process_per_suite {
            self.backlog.order_for_spreading();
        }
        is_asked
    }

    pub(super) fn has_waiting(&self) -> bool {
        !self.alone.is_empty() || !self.backlog.is_empty()
    }

    pub(super) fn is_over(&self) -> bool {
        self.running == 0 && !self.has_waiting()
    }

    pub(super) fn next_batch(&mut self, plan: &Plan<'_>, job: usize) -> Option<Batch> {
        let suite = |case: usize| gtest::suite_of(&self.results[case].name);
        let cases = match self.alone.pop_front() {
            Some(case) => vec![case],
            None if plan.jobs[job].process_per_suite => {
                self.backlog.take_alike(|one, other| suite(one) == suite(other))
            }
            None => self.backlog.take(plan.slots_for_cases(job)),
        };
        let names: Vec<_> = cases.iter().map(|&case| self.results[case].name.clone()).collect();
        self.running += usize::from(!names.is_empty());
        (!names.is_empty()).then_some(Batch { names: Some(names) })
    }

    pub(super) fn end_batch(&mut self) {
        self.running -= 1;
    }

    /// The result of a case so far. One that is new has no attempt.
    pub(super) fn result(&mut self, name: &str) -> &mut TestResult {
        let position = self.position(name);
        &mut self.results[position]
    }

    pub(super) fn record(&mut self, result: TestResult) {
        let position = self.position(&result.name);
        if let [first] = &result.attempts[..] {
            self.backlog.note_end(position, first.seconds);
        }
        self.results[position] = result;
    }

    pub(super) fn run_alone(&mut self, name: &str) {
        let position = self.position(name);
        self.alone.push_back(position);
    }

    pub(super) fn clarify(&mut self, name: String) {
        self.run_alone(&name);
        self.unclear.insert(name);
    }

    pub(super) fn take_unclear(&mut self, name: &str) -> bool {
        self.unclear.remove(name)
    }

    pub(super) fn put_back(&mut self, names: &[String]) {
        let cases = names.iter().map(|name| self.position(name)).collect();
        self.backlog.put_back(cases);
    }

    /// Gives up the cases that wait.
    pub(super) fn abandon(&mut self, reason: &str) {
        for case in self.backlog.take(1).into_iter().chain(self.alone.drain(..)) {
            self.results[case].message.get_or_insert_with(|| reason.to_owned());
        }
    }

    pub(super) fn add_process(&mut self, attempt: Attempt, trouble: Option<String>) {
        match trouble.filter(|_| self.trouble.is_none()) {
            Some(why) => self.trouble = Some((attempt, why)),
            None => self.processes.push(attempt),
        }
    }

    /// Whether the program has no case at all, as opposed to none that ran.
    pub(super) fn is_empty(&self) -> bool {
        let has_case = self.results.iter().any(|case| !is_left_out(case));
        let has_case_elsewhere =
            self.share.as_ref().is_some_and(|share| share.of > self.results.len());
        !has_case
            && !has_case_elsewhere
            && self.spared == 0
            && self.trouble.is_none()
            && self.remark.is_none()
    }

    /// Whether it has nothing to run or to account for, since all of its suites are spared.
    pub(super) fn is_spared(&self) -> bool {
        self.spared > 0 && self.results.is_empty() && self.share.is_none()
    }

    /// The program's result. A case that has not run is `not-run`, for this reason if it has none.
    pub(super) fn close(mut self, plan: &Plan<'_>, job: usize, reason: &str) -> TestResult {
        let before = self.results.len();
        self.results.retain(|case| !is_left_out(case));
        let left_out = before - self.results.len() + self.spared;
        self.share.iter_mut().for_each(|share| share.disabled = left_out);
        for case in self.results.iter_mut().filter(|case| case.status == Status::NotRun) {
            case.message.get_or_insert_with(|| reason.to_owned());
        }
        if self.running > 0 && self.trouble.is_none() {
            self.trouble = Some((Attempt::new(Status::NotRun, 0.0, 0.0), reason.to_owned()));
        }
        let trouble = self.trouble.as_ref().map(|(attempt, why)| (attempt.status, why.clone()));
        let remark = self.remark.or(self
            .share
            .as_ref()
            .filter(|share| share.of > 0)
            .map(|_| ELSEWHERE.into()));
        let cases = self.results.iter().map(|it| (&*it.name, it.status, it.message.as_deref()));
        let (status, message) = gtest::sum_up(cases, trouble, remark);
        let mut result = plan.result(job, None, status);
        (result.message, result.cases) = (message, self.results);
        plan.set_blocking(job, &mut result, self.trouble.is_none());
        result.share = self.share.map(Box::new);
        result.attempts = self.processes;
        // The last attempt's log is the one that reports show.
        result.attempts.extend(
            self.trouble.map(|(attempt, _)| attempt).filter(|it| it.status != Status::NotRun),
        );
        result
    }

    fn position(&mut self, name: &str) -> usize {
        if let Some(&position) = self.positions.get(name) {
            return position;
        }
        self.positions.insert(name.into(), self.results.len());
        self.results.push(TestResult::new("", name, Status::NotRun));
        self.results.len() - 1
    }
}

const ELSEWHERE: &str = "its cases are in other shards";

/// A disabled case is listed, and offered to the program, which as a rule does not run it.
fn is_left_out(case: &TestResult) -> bool {
    case.attempts.is_empty() && gtest::is_disabled(&case.name)
}

/// The cases of one shard. Each shard computes the same split: the longest go first, each to the
/// shard that has least so far.
fn own_part(
    mut names: Vec<String>,
    shard: &CaseShard,
    (suite, test): (&str, &str),
    by_suite: bool,
) -> Vec<String> {
    let recorded: Vec<_> =
        names.iter().map(|name| shard.durations.of_case(suite, test, name)).collect();
    let unit_of = |name| if by_suite { gtest::suite_of(name) } else { name };
    let mut units = HashMap::<&str, (u64, Vec<usize>)>::new();
    for (position, weight) in backlog::weights(&recorded).into_iter().enumerate() {
        let unit = units.entry(unit_of(&names[position])).or_default();
        unit.0 = unit.0.saturating_add((weight * 1e6) as u64);
        unit.1.push(position);
    }
    let mut units: Vec<_> = units.into_iter().collect();
    units.sort_unstable_by_key(|&(name, (weight, _))| (Reverse(weight), name));
    let shards = 0..shard.count.get().min(units.len());
    let mut loads: BinaryHeap<_> = shards.map(|shard| Reverse((0_u64, shard))).collect();
    let mut is_own = vec![false; names.len()];
    for (_, (weight, cases)) in units {
        let Some(Reverse((load, lightest))) = loads.pop() else { break };
        loads.push(Reverse((load.saturating_add(weight), lightest)));
        cases.into_iter().for_each(|case| is_own[case] = lightest == shard.index);
    }
    let mut is_own = is_own.into_iter();
    names.retain(|_| is_own.next().unwrap_or(true));
    names
}
