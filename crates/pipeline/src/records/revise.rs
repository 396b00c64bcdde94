//! Revises the graph's decisions by the records.

use rocsift_depgraph::{BuildGraph, FileId};
use rocsift_inventory::{Evidence, Use};
use rocsift_records::{Digest, Judge, Outcome, Question, Record, Verdict};
use rocsift_runner::Kind;
use rocsift_selector::{Catalog, Decision, Hardware, Reason, TestGlobs, TestId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::suites::{self, SparedSuites};
use super::definition::Definitions;
use super::{Records, is_elsewhere, is_spared, now, trusted_for, words};
use crate::project::Project;
use crate::suites::Suites;
use crate::{PlannedTest, Shard};

/// The tests as they are listed now.
#[derive(Clone, Copy)]
pub(crate) struct Listing<'a> {
    pub(crate) project: &'a Project<'a>,
    pub(crate) graph: Option<&'a BuildGraph>,
    pub(crate) suites: &'a Suites,
    pub(crate) catalog: &'a Catalog<'a>,
    /// The shard that the decisions were cut down to.
    pub(crate) shard: Option<Shard>,
}

/// What of a test need not run, by its records.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Spared {
    /// Of a GoogleTest program that runs.
    pub(crate) suites: SparedSuites,
    /// How long that took when it last ran.
    pub(crate) seconds: f64,
}

/// The verdict on a test, and the records of its parts that spoke.
struct Judged<'a> {
    verdict: Verdict<'a>,
    parts: Vec<Verdict<'a>>,
}

impl Records {
    /// Spares the tests whose records hold, and adds those whose records ask for them. Returns the
    /// outputs that the running tests were seen to use, which the graph may not know of.
    pub(crate) fn revise(
        &mut self,
        listing: Listing<'_>,
        tests: &mut [(TestId, PlannedTest)],
    ) -> Vec<FileId> {
        let project = listing.project;
        self.list_without_leftovers(project, Vec::new());
        let definitions = Definitions::new(listing.suites, self.disk.roots());
        let (judged, parts) = self.judge(listing, &definitions, tests);
        let were_running: Vec<_> =
            tests.iter().map(|(_, it)| it.decision == Decision::Run).collect();
        if !project.request.all {
            let filter = TestGlobs::for_files(&project.request.tests);
            for ((_, test), judged) in tests.iter_mut().zip(&judged) {
                let is_insisted_on = is_insisted_on(&test.cause);
                self.decide(listing, &filter, test, (&judged.verdict, &parts));
                test.spared =
                    if is_insisted_on { Spared::default() } else { self.spared(test, judged) };
            }
            add_dependents(listing.catalog, tests, &were_running);
            add_companions(listing, &definitions, tests, &judged);
        }
        for ((_, test), _) in tests.iter_mut().zip(were_running).filter(|(_, was)| *was) {
            if self.is_shadow && is_spared(&test.cause) {
                test.decision = Decision::Run;
            }
        }

        let running = tests.iter().zip(&judged).filter(|((_, it), _)| it.decision == Decision::Run);
        let records = running.flat_map(|(_, judged)| &judged.parts).filter_map(Verdict::record);
        let wanted = self.outputs_of(listing.graph, records);
        let parts = judged.iter().flat_map(|judged| &judged.parts);
        let held = parts.filter(|verdict| matches!(verdict, Verdict::Holds(_)));
        let held = held.filter_map(|verdict| self.set.records.element_offset(verdict.record()?));
        self.held = held.collect();
        // The next run only hashes more without them.
        _ = self.disk.save();
        wanted
    }

    /// Notes that these tests' needs, and these outputs, were built without a failure. Tells
    /// whether that is news, so that a revision may now decide otherwise.
    pub(crate) fn note_built<'t>(
        &mut self,
        tests: impl Iterator<Item = &'t PlannedTest>,
        outputs: impl IntoIterator<Item = FileId>,
    ) -> bool {
        let built = &mut self.built;
        let before = (built.families.len(), built.outputs.len());
        built.families.extend(tests.map(|test| (test.suite.clone(), test.family().to_owned())));
        built.outputs.extend(outputs);
        before != (built.families.len(), built.outputs.len())
    }

    /// Says what the records have decided. Returns the tests that run only because this is a shadow
    /// run, by suite and name.
    pub(crate) fn conclude(
        &self,
        project: &Project<'_>,
        tests: &[(TestId, PlannedTest)],
    ) -> FxHashSet<(String, String)> {
        let tests = || tests.iter().map(|(_, test)| test);
        let spared = tests().filter(|it| matches!(it.cause, Reason::Passed { .. })).count();
        let is_called_for =
            |it: &&PlannedTest| it.decision == Decision::Run && !is_spared(&it.cause);
        if self.set.records.is_empty() {
            project.stage("There are no records yet for this GPU and commit");
        } else if !project.request.all {
            let running = tests().filter(is_called_for).count();
            project.stage(&format!("By the records, {spared} tests are spared and {running} run"));
        }
        let shadowed = tests().filter(|it| it.decision == Decision::Run && is_spared(&it.cause));
        shadowed.map(|test| (test.suite.clone(), test.name.clone())).collect()
    }

    /// Also says which parts of files differ.
    fn judge(
        &self,
        Listing { project, graph, suites, catalog, .. }: Listing<'_>,
        definitions: &Definitions<'_>,
        tests: &[(TestId, PlannedTest)],
    ) -> (Vec<Judged<'_>>, Vec<Option<bool>>) {
        let by_test = self.set.by_test();
        let records = tests.iter().map(|(_, test)| {
            // Without a GPU, nothing is known of how a test that needs one would fare.
            let is_judged = !project.request.all
                && (test.needs.gpus == 0 || !matches!(self.lane.lane.hardware, Hardware::Any))
                && definitions.find(&test.suite, &test.name).is_some();
            let records = by_test.get(&(&*test.suite, &*test.name)).filter(|_| is_judged);
            records.map_or(&[][..], Vec::as_slice)
        });
        let records: Vec<_> = records.collect();
        let is_wanted = self.set.used_by(records.iter().copied().flatten().copied());
        let differing = self.compare_parts(graph, &is_wanted);
        let has_suites = suites::has_notes(&self.set);
        let on_cpu = self.findings(graph, &is_wanted, &differing, false);
        let by_lane =
            self.reach.outputs.depends_on_lane() || self.reach.assumed_outputs.depends_on_lane();
        let on_gpu = by_lane.then(|| self.findings(graph, &is_wanted, &differing, true));

        let is_defined_as = |test: &_, was| definitions.is_defined_as(test, was);
        let mut judge = Judge::new(&self.set, &self.setting, &on_cpu);
        judge.is_elsewhere = !self.is_run && is_elsewhere(&self.lane);
        judge.since = self.since.as_deref();
        judge.oldest = now().saturating_sub(trusted_for(project));
        let rebuilds = catalog.lacking(|output| self.reach.outputs.holds(output, false));
        let rebuilds: FxHashMap<_, _> = catalog.tests().iter().zip(rebuilds).collect();
        let any_builds = project.config.keys.suite.iter().any(|it| it.get_ref().build.is_some());
        let judged = tests.iter().zip(records).map(|((id, test), records)| {
            // One suite's command may build for another. A run finds that out after it.
            let has_own_build = !suites.listed[id.suite].spec.build.is_empty()
                || !self.is_run && graph.is_none() && any_builds;
            let is_unchanged = self.reach.is_known && self.reach.changed.is_empty();
            let question = Question {
                findings: on_gpu.as_ref().filter(|_| test.needs.gpus > 0).unwrap_or(&on_cpu),
                definition: (!test.placeholder).then(|| definitions.of(*id)),
                is_defined_as: &is_defined_as,
                takes_more_gpus: takes_more_gpus(suites, *id, test),
                is_built: self.built.everything
                    || graph.is_none() && !has_own_build
                    || self.built.families.contains(&(test.suite.clone(), test.family().into())),
                rebuilds_outputs: rebuilds[id],
                rebuilds_anything: has_own_build && (self.is_run || !is_unchanged),
            };
            let parts = records.chunk_by(|a, b| a.test == b.test);
            let parts = parts.map(|it| (it[0].test.group.as_deref(), judge.decide(it, question)));
            let parts = match has_suites {
                true => suites::speaking(&self.set, parts.collect()),
                false => parts.map(|(_, verdict)| verdict).collect(),
            };
            let verdict = match parts.iter().max_by_key(|verdict| verdict.urgency()) {
                // The tests behind a placeholder may be more than those that have records.
                Some(Verdict::Holds(_)) if test.placeholder => Verdict::Silent(None),
                worst => worst.cloned().unwrap_or(Verdict::Silent(None)),
            };
            Judged { verdict, parts }
        });
        (judged.collect(), differing)
    }

    /// What of a test its records spare, once it is decided.
    fn spared(&self, test: &mut PlannedTest, judged: &Judged<'_>) -> Spared {
        if is_spared(&test.cause) {
            let seconds =
                judged.parts.iter().filter_map(Verdict::record).map(|it| it.seconds).sum();
            return Spared { seconds, ..Spared::default() };
        }
        let (suites, seconds) = SparedSuites::of(&self.set, &judged.parts);
        if let count @ 1.. = suites.names().len() {
            test.reason += &format!("; the records of {count} of its suites hold");
        }
        Spared { suites, seconds }
    }

    fn decide(
        &self,
        Listing { project, shard, .. }: Listing<'_>,
        filter: &TestGlobs,
        test: &mut PlannedTest,
        (verdict, parts): (&Verdict<'_>, &[Option<bool>]),
    ) {
        // A fixture is added again if its test still runs.
        let was_ours = test.decision == Decision::Run;
        if matches!(test.cause, Reason::Fixture { .. }) {
            test.decide(Decision::Unaffected, Reason::Unreached);
        }
        let is_called_for = test.decision != Decision::Unaffected && !is_spared(&test.cause);
        if !(is_called_for || is_spared(&test.cause)) {
            return;
        }
        match verdict {
            Verdict::Holds(record) if !is_insisted_on(&test.cause) => {
                test.decide(Decision::Unaffected, Reason::Passed { commit: record.commit.clone() });
                (test.evidence, test.chain) = (Evidence::Observed, [].into());
            }
            Verdict::Silent(Some(why)) if is_called_for => {
                test.reason = format!("{}; it has no record, because {why}", test.cause);
            }
            Verdict::Holds(_) | Verdict::Silent(_) => {}
            Verdict::Expired(_) if !self.writes() => {}
            Verdict::Build(..) if is_called_for => {}
            _ => {
                let is_asked = project.request.tests.is_empty()
                    || test.placeholder
                    || filter.matches(&test.name);
                if is_asked && (was_ours || shard.is_none_or(|shard| owns(shard, test))) {
                    let fits = self.lane.lane.fits(&test.suite, &test.needs);
                    let (cause, chain) = words::explain(project, self, verdict, parts);
                    test.decide(if fits { Decision::Run } else { Decision::Incompatible }, cause);
                    (test.evidence, test.chain) = (Evidence::Observed, chain.into());
                }
            }
        }
    }

    fn outputs_of<'r>(
        &self,
        graph: Option<&BuildGraph>,
        records: impl Iterator<Item = &'r Record>,
    ) -> Vec<FileId> {
        let used = self.set.inputs.iter().zip(self.set.used_by(records)).filter(|(_, used)| *used);
        let output = |(input, _): (&rocsift_records::Input, _)| {
            let output = graph?.output(&self.disk.roots().path(&input.place)?)?;
            // One that the test looked for in vain is built only to see whether it is there now.
            (input.digest.is_some() || graph?.is_built_by_default(output)).then_some(output)
        };
        used.filter_map(output).collect()
    }
}

/// Whether a test is not held to a fixed number of GPUs. Code that we cannot see may use any.
fn takes_more_gpus(suites: &Suites, id: TestId, test: &PlannedTest) -> bool {
    let listed = &suites.listed[id.suite];
    let (spec, constraints) = (&listed.spec, listed.adapter.constraints(id.test));
    match test.needs.gpus {
        0 => spec.gpus.is_none() && matches!(spec.suite.kind, Kind::Pytest | Kind::Command),
        _ => {
            spec.takes_all_gpus
                || spec.suite.kind == Kind::Lit
                || constraints.most_gpus.max(constraints.ranks) > 1
        }
    }
}

/// Adds the tests that depend on one which runs for a change. A record does not hold what a test
/// expects of another's work, such as that it leaves no file of errors.
fn add_dependents(catalog: &Catalog<'_>, tests: &mut [(TestId, PlannedTest)], was_ours: &[bool]) {
    let mut dependents = FxHashMap::<_, Vec<_>>::default();
    for (position, &(id, _)) in tests.iter().enumerate().filter(|&(at, _)| was_ours[at]) {
        for used in &catalog.test(id).uses {
            if let &Use::Test(test) = used {
                dependents.entry(TestId { test, ..id }).or_default().push(position);
            }
        }
    }
    let is_changed = |it: &PlannedTest| it.decision == Decision::Run && !is_spared(&it.cause);
    let mut changed: Vec<_> = tests.iter().filter(|it| is_changed(&it.1)).map(|it| it.0).collect();
    while let Some(id) = changed.pop() {
        for position in dependents.remove(&id).unwrap_or_default() {
            let (dependent, test) = &mut tests[position];
            if is_spared(&test.cause) {
                let path = format!("the test {}", catalog.test(id).name);
                test.decide(Decision::Run, Reason::Changed { path });
                test.spared = Spared::default();
                changed.push(*dependent);
            }
        }
    }
}

/// The user's rule may know of a tie that no system call shows.
fn is_insisted_on(cause: &Reason) -> bool {
    matches!(cause, Reason::Rule { .. } | Reason::Redefined { .. })
}

/// Shards may read different sets, so a test that a record adds goes by its name alone. Then each
/// test has one shard that answers for it.
fn owns(shard: Shard, test: &PlannedTest) -> bool {
    let Digest([a, b, c, d, ..]) = Digest::of([&test.suite, test.family()]);
    u32::from_le_bytes([a, b, c, d]) % shard.count() + 1 == shard.index()
}

/// Adds the fixtures of the running tests, and the tests that must first write their files.
fn add_companions(
    Listing { suites, catalog, .. }: Listing<'_>,
    definitions: &Definitions<'_>,
    tests: &mut [(TestId, PlannedTest)],
    judged: &[Judged<'_>],
) {
    let positions: FxHashMap<_, _> = tests.iter().enumerate().map(|(at, it)| (it.0, at)).collect();
    let is_called_for = |it: &PlannedTest| it.decision == Decision::Run && !is_spared(&it.cause);
    let mut running: Vec<_> = (0..tests.len()).filter(|&at| is_called_for(&tests[at].1)).collect();
    while let Some(position) = running.pop() {
        let id = tests[position].0;
        let records = judged[position].parts.iter().filter_map(Verdict::record);
        let writers = records.flat_map(|record| match &record.outcome {
            Outcome::Passed { writers, .. } => &writers[..],
            _ => &[],
        });
        let writers = writers.filter_map(|(it, _)| definitions.find(&it.suite, &it.name));
        let runs_first = |writer: &TestId| {
            writer.suite == id.suite
                && suites.listed[id.suite].adapter.constraints(id.test).after.contains(&writer.test)
        };
        let fixtures = catalog.test(id).companions.iter().map(|&test| TestId { test, ..id });
        for &other in fixtures.chain(writers.filter(runs_first)).filter_map(|it| positions.get(&it))
        {
            let (_, test) = &mut tests[other];
            test.spared = Spared::default();
            if test.decision == Decision::Unaffected || is_spared(&test.cause) {
                test.decide(Decision::Run, Reason::Fixture { of: catalog.test(id).name.clone() });
                running.push(other);
            }
        }
    }
}
