//! Writes this commit's set: the records of the tests that ran, and those that were carried over.

use std::collections::BTreeMap;

use rocsift_baseline::BuildTree;
use rocsift_records::{Aspect, Input, InputIds, Outcome, Record, Root, Set, Setting, TestName};
use rocsift_runner::{Job, Observed, Report, Status, TestResult, Watcher};
use rocsift_selector::TestId;
use rustc_hash::FxHashMap;

use super::capture::{Capture, Origins, Table};
use super::code::suites;
use super::definition::Definitions;
use super::{NO_COMMIT, Records, lane_name, now, setting, trusted_for};
use crate::project::Project;
use crate::suites::Suites;

/// What a run has done.
pub(crate) struct Ran<'a> {
    pub(crate) suites: &'a Suites,
    pub(crate) jobs: &'a [Job],
    pub(crate) watcher: Option<&'a Watcher>,
    pub(crate) report: &'a Report,
    /// When it began, in seconds since 1970. Earlier results come from the journal.
    pub(crate) started: f64,
}

/// What the results of a test say.
enum Ending {
    Passed,
    Failed,
    Doubtful(&'static str),
}

impl Records {
    /// Adds this run to the store, if this job may. Trouble with that is only a warning.
    pub(crate) fn save(mut self, project: &Project<'_>, ran: &Ran<'_>) {
        let Some(watcher) = ran.watcher.filter(|_| ran.report.signal.is_none()) else {
            let why = self.read_only.as_deref().unwrap_or("the run was stopped");
            return project.stage(&format!("No records are written, because {why}"));
        };
        let commit = project.repository.as_ref().and_then(|repository| repository.head());
        let commit = commit.unwrap_or_else(|| NO_COMMIT.into());
        let mut new = self.capture(project, ran, watcher, &commit);
        report(project, &new);
        let old = self.older_than_commit(project, &new.inputs);
        new.records.iter_mut().filter(|it| uses_any(it, &old)).for_each(|it| it.checked.clear());
        let old = self.older_than_commit(project, &self.set.inputs);
        _ = self.disk.save();

        let (Self { mut set, held, store, lane, .. }, now) = (self, now());
        // The new setting comes to lie after the old ones.
        let setting = set.settings.len();
        let held = held.iter().map(|&at| &set.records[at]).filter(|it| !uses_any(it, &old));
        let renewed = held.map(|it| Record { setting, checked: commit.clone(), ..it.clone() });
        let renewed: Vec<_> = renewed.collect();
        // By then every job that still runs a test has run it again.
        set.records.retain(|it| now.saturating_sub(it.time) / 2 <= trusted_for(project));
        set.merge(new, &commit);
        set.records.extend(renewed);
        set.drop_replaced(&commit);
        if let Err(error) = store.write(&lane_name(&lane), &commit, now, set) {
            project.warn(&format!("the records are not written: {error}"));
        }
    }

    /// For each input, whether it is a program that the change may alter, and that was built before
    /// the commit was made. Only `--no-build` takes such a one for this commit's.
    fn older_than_commit(&self, project: &Project<'_>, inputs: &[Input]) -> Vec<bool> {
        let committed = project.repository.as_ref().and_then(|it| it.head_time());
        let is_old = |input: &Input| {
            let path = self.disk.roots().path(&input.place)?;
            let is_built = input.place.root == Root::Build && !self.supplied.contains(&path);
            let is_affected = is_built && self.reach.outputs.may_alter(&path);
            let is_read = matches!(input.aspect, Aspect::Content | Aspect::Part(_));
            Some(is_read && is_affected && rocsift_sys::modified(&path)? < committed?)
        };
        // With no change to go by, every program may have been altered, so Ninja is asked.
        let may_be_stale = self.built.everything && (self.since.is_some() || !is_built(project));
        inputs.iter().map(|it| may_be_stale && is_old(it) == Some(true)).collect()
    }

    /// The records of the tests that ran, in a set with one setting.
    fn capture(
        &mut self,
        project: &Project<'_>,
        ran: &Ran<'_>,
        watcher: &Watcher,
        commit: &str,
    ) -> Set {
        let (files, tests) = watcher.finish();
        let name = |it: &Observed| TestName {
            suite: ran.suites.name(id(it)).into(),
            name: ran.suites.listed[it.suite].inventory.tests[it.test].name.clone(),
            group: it.group.clone(),
        };
        let origins =
            Origins::new(project, &self.disk, &self.set, &self.supplied, &files, &tests, name);
        self.list_without_leftovers(project, origins.leftovers());
        let mut positions = FxHashMap::<_, Vec<_>>::default();
        tests.iter().enumerate().for_each(|(at, it)| positions.entry(id(it)).or_default().push(at));
        let setups = |it: &Observed| {
            let setups = ran.suites.listed[it.suite].adapter.constraints(it.test).requires;
            let setups =
                setups.into_iter().filter_map(|test| positions.get(&TestId { test, ..id(it) }));
            setups.flatten().copied().collect()
        };
        let capture = Capture::new((&self.disk, &self.code), &self.set, &tests, &origins, setups);
        let definitions = Definitions::new(ran.suites, self.disk.roots());

        let results = results_by_test(ran.report);
        let (mut table, mut records, endings, time) =
            (Table::default(), Vec::new(), endings(ran, &results), now());
        let suite_of = |it: &Observed| {
            let command = || ran.suites.listed[it.suite].adapter.definition(it.test);
            it.group.clone().or_else(|| suites::only_suite(&command()).map(Into::into))
        };
        for (observed, usage) in capture.usages(suite_of) {
            let test = name(observed);
            let listing =
                positions[&id(observed)].iter().find_map(|&at| tests[at].listing.as_ref());
            let ending = endings.get(&id(observed));
            // A listing spares nothing by itself, so it is kept whatever became of the suites.
            let ending = if observed.listing.is_some() { Some(&Ending::Passed) } else { ending };
            let outcome = match ending {
                Some(Ending::Passed) => match usage.and_then(|it| capture.inputs(it, &mut table)) {
                    Ok(mut captured) => {
                        let notes = suites::notes(observed, listing).into_iter();
                        captured
                            .inputs
                            .extend(notes.map(|it| table.add_measured(project.top(), it)));
                        let writers = captured.writers.iter().map(|&at| &tests[at]);
                        let writers = writers.map(|it| (name(it), definitions.of(id(it))));
                        let earlier = captured.earlier.iter().map(|it| &it.test);
                        let earlier = earlier.filter_map(|it| {
                            Some((
                                it.clone(),
                                definitions.of(definitions.find(&it.suite, &it.name)?),
                            ))
                        });
                        let writers =
                            earlier.chain(writers).filter(|(it, _)| *it != test).collect();
                        Outcome::Passed { inputs: captured.inputs.into_iter().collect(), writers }
                    }
                    Err(why) => Outcome::Unknown(why),
                },
                Some(Ending::Failed) => Outcome::Failed,
                Some(Ending::Doubtful(why)) => Outcome::Unknown((*why).into()),
                None => continue,
            };
            records.push(Record {
                origin: ran.suites.listed[observed.suite].inventory.tests[observed.test]
                    .origin
                    .clone(),
                definition: definitions.of(id(observed)),
                setting: 0,
                commit: commit.into(),
                time,
                seconds: seconds(observed, results.get(&(&*test.suite, &*test.name))),
                checked: commit.into(),
                outcome,
                test,
            });
        }
        let setting =
            Setting { toolchain: self.toolchain(project, &mut table), ..self.setting.clone() };
        let (inputs, troubles) = table.measure(&self.disk);
        for record in &mut records {
            if let Some(why) =
                record.inputs().and_then(|ids| ids.iter().find_map(|id| troubles[id].clone()))
            {
                record.outcome = Outcome::Unknown(why);
            }
        }
        Set { inputs, settings: vec![setting], records }
    }

    /// This build's toolchain, and that of the builds behind the records which it takes over.
    fn toolchain(&self, project: &Project<'_>, table: &mut Table) -> InputIds {
        let headers = setting::headers(project, self.disk.roots());
        let paths = self.toolchain.iter().chain(&headers);
        let mut ids: Vec<_> = paths.map(|path| table.add(path, Aspect::Content)).collect();
        let mut settings: Vec<_> =
            self.held.iter().map(|&at| self.set.records[at].setting).collect();
        settings.sort_unstable();
        settings.dedup();
        let earlier = settings.iter().flat_map(|&at| self.set.settings[at].toolchain.iter());
        ids.extend(
            earlier.filter_map(|id| table.add_again(&self.set.inputs[id], self.disk.roots())),
        );
        ids.into_iter().collect()
    }
}

fn is_built(project: &Project<'_>) -> bool {
    let tree = project.build_dir.as_deref().and_then(|dir| BuildTree::open(dir).ok());
    let built = |tree: BuildTree| tree.is_built(project.configuration().ok()?.as_deref()).ok();
    tree.and_then(built) == Some(true)
}

fn uses_any(record: &Record, marked: &[bool]) -> bool {
    record.inputs().is_some_and(|ids| ids.iter().any(|id| marked[id]))
}

fn id(observed: &Observed) -> TestId {
    TestId { suite: observed.suite, test: observed.test }
}

/// By suite and name.
type Results<'a> = FxHashMap<(&'a str, &'a str), Vec<&'a TestResult>>;

fn results_by_test(report: &Report) -> Results<'_> {
    let mut results = Results::default();
    for result in &report.results {
        let name = result.part_of.as_ref().unwrap_or(&result.name);
        results.entry((&*result.suite, &**name)).or_default().push(result);
    }
    results
}

/// How long a test took, or one suite of it. A listing has no share in that.
fn seconds(observed: &Observed, results: Option<&Vec<&TestResult>>) -> f64 {
    let results = results.into_iter().flatten().filter(|_| observed.listing.is_none());
    let of = |result: &TestResult| result.attempts.iter().map(|it| it.seconds).sum::<f64>();
    let Some(suite) = &observed.group else { return results.map(|result| of(result)).sum() };
    let is_own = |case: &&TestResult| case.name.split('.').next() == Some(suite);
    results.flat_map(|result| &result.cases).filter(is_own).map(of).sum()
}

/// How each test went. One that did not run in full, and did not fail, is left out. The suites of a
/// GoogleTest program that a shard runs are whole.
fn endings(ran: &Ran<'_>, results: &Results<'_>) -> FxHashMap<TestId, Ending> {
    let ending = |job: &Job| {
        let (id, listed) =
            (TestId { suite: job.suite, test: job.test }, &ran.suites.listed[job.suite]);
        let suite = ran.suites.name(id);
        let results = results.get(&(suite, &*listed.inventory.tests[job.test].name))?;
        let any = |status: Status| results.iter().any(|result| result.status == status);
        let mut attempts = results.iter().flat_map(|result| &result.attempts);
        let ending = if any(Status::Failed) || any(Status::Crashed) || any(Status::TimedOut) {
            Ending::Failed
        } else if any(Status::Flaky) {
            Ending::Doubtful("it passed only when it was retried")
        } else if !results.iter().all(|result| result.status.is_good())
            || job.only_cases.is_some()
            || job.shard.is_some() && !job.process_per_suite
            || attempts.any(|attempt| attempt.started < ran.started)
        {
            return None;
        } else if ran.report.problems.iter().any(|it| it.suite.as_deref() == Some(suite)) {
            Ending::Doubtful("its runner ended badly")
        } else if any(Status::Passed) {
            Ending::Passed
        } else {
            Ending::Doubtful("it skipped itself")
        };
        Some((id, ending))
    };
    ran.jobs.iter().filter_map(ending).collect()
}

/// Says how many tests were recorded, and why the others were not.
fn report(project: &Project<'_>, new: &Set) {
    const MOST_REASONS: usize = 10;
    let passed = new.records.iter().filter(|record| record.inputs().is_some()).count();
    project.stage(&format!("Recorded {passed} of the {} tests that ran", new.records.len()));
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for record in &new.records {
        if let Outcome::Unknown(why) = &record.outcome {
            by_reason.entry(why).or_default().push(&record.test.name);
        }
    }
    for (why, names) in by_reason.iter().take(MOST_REASONS) {
        let more = if names.len() > 1 {
            format!(" (and {} more)", names.len() - 1)
        } else {
            String::new()
        };
        project.stage(&format!("No record of {}{more}, because {why}", names[0]));
    }
}
