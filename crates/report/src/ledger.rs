//! Sets results against plans, so that every test of every lane is accounted for exactly once.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexSet;
use rocsift_inventory::{Status, TestResult};

use crate::{Bundle, ChangedFile, Decision, PlannedTest, Run, Untested, shares};

/// A suite and a name.
type Key<'a> = (&'a str, &'a str);

/// One run, or the runs of a merge. Every report is a view of this.
pub(crate) struct Ledger<'a> {
    /// The run's facts, or what the merged runs have in common.
    pub(crate) run: &'a Run,
    pub(crate) bundles: &'a [Bundle],
    pub(crate) merged: bool,
    pub(crate) lanes: Vec<Lane<'a>>,
    /// Failures first, then by suite and name.
    pub(crate) entries: Vec<Entry<'a>>,
}

/// The runs on one kind of hardware.
pub(crate) struct Lane<'a> {
    pub(crate) name: String,
    pub(crate) blocking: bool,
    /// Positions in [`Ledger::bundles`].
    pub(crate) runs: Vec<usize>,
    /// The union of their plans, each test with the run that planned it.
    pub(crate) planned: Vec<(usize, &'a PlannedTest)>,
}

/// A test in a lane: its result, or the plan's reason for having none.
pub(crate) struct Entry<'a> {
    pub(crate) lane: usize,
    pub(crate) run: usize,
    pub(crate) suite: &'a str,
    pub(crate) name: &'a str,
    pub(crate) planned: Option<&'a PlannedTest>,
    pub(crate) result: Option<Cow<'a, TestResult>>,
    /// The results that hold its cases, each with its run: its own, or those of several shards.
    pub(crate) parts: Vec<(usize, &'a TestResult)>,
}

impl<'a> Ledger<'a> {
    /// One run, which owes results for its own shard.
    pub(crate) fn of_run(bundle: &'a Bundle) -> Self {
        Self::new(&bundle.run, std::slice::from_ref(bundle), false, &|_| true)
    }

    /// Many runs, where each lane owes results for its whole plan.
    pub(crate) fn of_merge(
        run: &'a Run,
        bundles: &'a [Bundle],
        blocks: &dyn Fn(&str) -> bool,
    ) -> Self {
        Self::new(run, bundles, true, blocks)
    }

    fn new(
        run: &'a Run,
        bundles: &'a [Bundle],
        merged: bool,
        blocks: &dyn Fn(&str) -> bool,
    ) -> Self {
        let mut by_lane = BTreeMap::<_, Vec<_>>::new();
        for (position, bundle) in bundles.iter().enumerate() {
            by_lane.entry(bundle.run.lane()).or_default().push(position);
        }
        let mut ledger = Self { run, bundles, merged, lanes: Vec::new(), entries: Vec::new() };
        for (name, runs) in by_lane {
            let planned = union_of_plans(bundles, &runs);
            let excused = merged && runs.iter().all(|&run| !bundles[run].run.blocks_merge());
            let lane = Lane { blocking: !excused && blocks(&name), name, runs, planned };
            ledger.account_for(&lane);
            ledger.lanes.push(lane);
        }
        ledger.entries.sort_by_cached_key(|entry| (entry.rank(), entry.suite, entry.name));
        ledger
    }

    fn account_for(&mut self, lane: &Lane<'a>) {
        let (position, bundles) = (self.lanes.len(), self.bundles);
        let plan: HashMap<_, _> = lane.planned.iter().rev().map(|&(_, t)| (key(t), t)).collect();
        let mut entries = Vec::<Entry>::new();
        // ctest's names need not be unique, so results are counted.
        let mut unclaimed = HashMap::<Key, usize>::new();
        let mut has_parts = HashSet::<Key>::new();
        let mut split = HashMap::<Key, usize>::new();
        for &run in &lane.runs {
            for result in &bundles[run].results {
                let (suite, name) = (result.suite.as_str(), result.name.as_str());
                let whole = result.part_of.as_deref().map(|whole| (suite, whole));
                *unclaimed.entry((suite, name)).or_default() += 1;
                has_parts.extend(whole);
                let planned = plan.get(&(suite, name)).or_else(|| plan.get(&whole?)).copied();
                let part =
                    (result.share.is_some() || !result.cases.is_empty()).then_some((run, result));
                let first = result
                    .share
                    .as_ref()
                    .map(|_| *split.entry((suite, name)).or_insert(entries.len()));
                if let Some(entry) = first.and_then(|first| entries.get_mut(first)) {
                    entry.parts.extend(part);
                    entry.result =
                        shares::join(entry.parts.iter().map(|&(_, part)| part)).map(Cow::Owned);
                    continue;
                }
                let (result, parts) = (Some(Cow::Borrowed(result)), Vec::from_iter(part));
                entries.push(Entry { lane: position, run, suite, name, planned, result, parts });
            }
        }
        for &(run, test) in &lane.planned {
            if let Some(count @ 1..) = unclaimed.get_mut(&key(test)) {
                *count -= 1;
            } else if !has_parts.contains(&key(test)) {
                let (suite, name) = key(test);
                let result = self.owes(run, test).then(|| Cow::Owned(self.no_result(run, test)));
                entries.push(Entry {
                    lane: position,
                    run,
                    suite,
                    name,
                    planned: Some(test),
                    result,
                    parts: Vec::new(),
                });
            }
        }
        if !lane.blocking {
            let results = entries.iter_mut().filter_map(|entry| entry.result.as_mut());
            results.for_each(|result| result.to_mut().blocking = false);
        }
        self.entries.append(&mut entries);
    }

    fn owes(&self, run: usize, test: &PlannedTest) -> bool {
        let run = &self.bundles[run].run;
        let wanted = match test.decision {
            Decision::Run => true,
            Decision::Unaffected => run.shadow && !test.deselected,
            Decision::Incompatible => false,
        };
        // A test given to a shard that does not exist is owed by all.
        let elsewhere = run.shard.zip(test.shard).is_some_and(|(ours, theirs)| {
            theirs != ours.index && (1..=ours.count).contains(&theirs)
        });
        wanted && (self.merged || !elsewhere)
    }

    fn no_result(&self, run: usize, test: &PlannedTest) -> TestResult {
        let mut result = TestResult::new(&test.suite, &test.name, Status::NotRun);
        result.blocking = test.blocking;
        result.message = Some(match (self.merged, test.shard, self.bundles[run].run.signal) {
            (true, Some(shard), _) => {
                format!("planned for shard {shard}, but no bundle has a result")
            }
            (false, _, Some(signal)) => format!("the run was stopped by signal {signal}"),
            _ => "planned, but has no result".to_owned(),
        });
        result
    }

    pub(crate) fn results(&self) -> impl Iterator<Item = (&Entry<'a>, &TestResult)> {
        self.entries.iter().filter_map(|entry| Some((entry, entry.result.as_deref()?)))
    }

    pub(crate) fn lane_name(&self, entry: &Entry) -> &str {
        &self.lanes[entry.lane].name
    }

    /// What widened any run's selection, each once.
    pub(crate) fn widened(&self) -> IndexSet<&'a String> {
        self.bundles.iter().flat_map(|bundle| &bundle.plan.widened).collect()
    }

    pub(crate) fn changes(&self) -> IndexSet<&'a ChangedFile> {
        self.bundles.iter().flat_map(|bundle| &bundle.plan.changes).collect()
    }

    /// The affected tests that no lane executed: each skipped them, could not or did not run them.
    pub(crate) fn untested(&self) -> Vec<Untested> {
        let mut tested = HashSet::<Key>::new();
        for (entry, result) in self.results().filter(|(_, result)| was_executed(result.status)) {
            tested.insert((entry.suite, entry.name));
            tested.extend(result.part_of.as_deref().map(|whole| (entry.suite, whole)));
            let origin = entry.planned.and_then(|test| test.origin.as_deref());
            tested.extend(origin.map(|origin| (entry.suite, origin)));
        }
        let mut untested = BTreeMap::<Key, Option<&String>>::new();
        for entry in
            self.entries.iter().filter(|it| !it.result.as_deref().is_some_and(shares::is_elsewhere))
        {
            let affected = match entry.decision() {
                Some(Decision::Unaffected) => false,
                Some(Decision::Incompatible) => true,
                Some(Decision::Run) | None => entry.result.is_some(),
            };
            if affected && !tested.contains(&(entry.suite, entry.name)) {
                let needs = untested.entry((entry.suite, entry.name)).or_default();
                *needs = needs.or(entry.planned.and_then(|test| test.needs.as_ref()));
            }
        }
        let own = |((suite, name), needs): (Key, Option<&String>)| Untested {
            suite: suite.to_owned(),
            name: name.to_owned(),
            needs: needs.cloned(),
        };
        untested.into_iter().map(own).collect()
    }
}

impl<'a> Entry<'a> {
    pub(crate) fn decision(&self) -> Option<Decision> {
        self.planned.map(|test| test.decision)
    }

    /// The cases that reports show, each with its run. A test that is one case shows only itself.
    pub(crate) fn cases(&self) -> impl Iterator<Item = (usize, &'a TestResult)> {
        let is_discovered = self.planned.is_some_and(|test| test.origin.is_some());
        let is_one_case = move |part: &TestResult| {
            part.share.is_none()
                && matches!(&part.cases[..], [only] if is_discovered || only.name == part.name)
        };
        let parts = self.parts.iter().filter(move |(_, part)| !is_one_case(part));
        parts.flat_map(|&(run, part)| part.cases.iter().map(move |case| (run, case)))
    }

    /// Its own result, unless its cases say all that this does.
    pub(crate) fn beyond_cases(&self) -> Option<&TestResult> {
        self.result.as_deref().filter(|result| {
            let is_alike = |case: &TestResult| {
                case.status == result.status && case.blocking >= result.blocking
            };
            !self.cases().any(|(_, case)| is_alike(case))
        })
    }

    /// What reports show of it, as one result each: its cases, and itself if that adds anything.
    pub(crate) fn details(&self) -> impl Iterator<Item = &TestResult> {
        self.cases().map(|(_, case)| case).chain(self.beyond_cases())
    }

    /// Its status, or why it has none.
    pub(crate) fn state(&self) -> &'static str {
        match (&self.result, self.decision()) {
            (Some(result), _) => result.status.as_str(),
            (None, Some(Decision::Incompatible)) => "incompatible",
            (None, Some(Decision::Unaffected)) => "unaffected",
            (None, _) => "other-shard",
        }
    }

    /// The more it needs attention, the lower.
    fn rank(&self) -> u8 {
        match self.result.as_deref().map(|result| (result.status, result.blocking)) {
            Some((Status::NotRun, true)) => 1,
            Some((Status::Flaky, _)) => 3,
            Some((Status::Passed, _)) => 5,
            Some((Status::Skipped, _)) => 6,
            Some((_, true)) => 0,
            Some((_, false)) => 2,
            None if self.decision() == Some(Decision::Incompatible) => 4,
            None => 7,
        }
    }
}

/// Whether the test's code ran, to whatever end.
fn was_executed(status: Status) -> bool {
    !matches!(status, Status::Skipped | Status::NotRun | Status::BuildFailed)
}

/// The time of all attempts.
pub(crate) fn seconds(result: &TestResult) -> f64 {
    result.attempts.iter().fold(0.0, |sum, attempt| sum + attempt.seconds)
}

fn key(test: &PlannedTest) -> Key<'_> {
    (&test.suite, &test.name)
}

/// Each test once, selected ones first. Shards build different targets, so one may know the tests
/// behind a placeholder while another does not.
fn union_of_plans<'a>(bundles: &'a [Bundle], runs: &[usize]) -> Vec<(usize, &'a PlannedTest)> {
    let all = || runs.iter().flat_map(|&run| bundles[run].plan.tests.iter().map(move |t| (run, t)));
    let replaced: HashSet<Key> = all()
        .filter_map(|(_, test)| Some((test.suite.as_str(), test.origin.as_deref()?, test)))
        .filter(|(_, origin, test)| *origin != test.name)
        .map(|(suite, origin, _)| (suite, origin))
        .collect();
    // The shard that owns a test has the last word: it may find after its build that it can spare it.
    let index = |run: usize| bundles[run].run.shard.map(|shard| shard.index);
    let spared: HashSet<_> = all()
        .filter(|(_, test)| {
            test.decision == Decision::Unaffected && (test.deselected || test.shard.is_none())
        })
        .filter_map(|(run, test)| Some((key(test), index(run)?)))
        .collect();
    let is_overruled = |run: usize, test: &PlannedTest| {
        test.shard
            .is_some_and(|owner| index(run) != Some(owner) && spared.contains(&(key(test), owner)))
    };
    let stands = |&(run, test): &(usize, &PlannedTest)| {
        !replaced.contains(&key(test)) && !is_overruled(run, test)
    };
    let mut tests: Vec<_> = all().filter(stands).collect();
    tests.sort_by_key(|(_, test)| test.decision != Decision::Run);
    let mut owners = HashMap::new();
    tests.retain(|&(run, test)| *owners.entry(key(test)).or_insert(run) == run);
    tests
}
