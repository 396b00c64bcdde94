//! Everything up to the first test: plan, build, list again, and make the jobs.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rocsift_depgraph::{BuildGraph, FileId};
use rocsift_runner::{Job, Status};
use rocsift_selector::{Catalog, TestId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::building::{self, Building};
use super::host::Host;
use super::jobs::Jobs;
use super::refresh::{self, Refreshed};
use super::settle::{self, Settled};
use super::{bytecode, generators, resume, stored, wrong_machine};
use crate::analysis::diff::Diff;
use crate::analysis::{Analysis, Build};
use crate::lanes::NamedLane;
use crate::project::Project;
use crate::records::{Listing, Purpose, Records};
use crate::suites::Suites;
use crate::{Error, Plan, PlannedTest, Progress, RunOptions, select, shards};

/// A build can reveal tests that need more built; those hardly reveal more again.
const MOST_ROUNDS: usize = 3;

/// A run that is ready to start.
pub(super) struct Prepared {
    pub(super) plan: Plan,
    pub(super) settled: Settled,
    pub(super) suites: Suites,
    pub(super) lane: NamedLane,
    pub(super) jobs: Vec<Job>,
    /// The tests that run only because this is a shadow run, by suite and name.
    pub(super) shadowed: FxHashSet<(String, String)>,
    /// What went wrong outside any test.
    pub(super) errors: Vec<String>,
    /// Whether a test cannot run for want of a GPU, or this is the wrong machine.
    pub(super) lacks_gpu: bool,
    /// The programs, libraries and data that the build made for the tests, if there is a graph.
    pub(super) built: Option<Vec<PathBuf>>,
    /// The names of the files that the tests open, if the run resumes.
    pub(super) opened: BTreeSet<OsString>,
    /// What is still to be built once the tests have run.
    pub(super) others: Option<building::OtherTargets>,
    pub(super) records: Option<Records>,
}

pub(super) struct Preparation<'a> {
    pub(super) project: &'a Project<'a>,
    pub(super) options: &'a RunOptions,
    pub(super) host: &'a Host,
    pub(super) out: &'a Path,
    /// When an earlier run last wrote to the bundle.
    pub(super) last_written: Option<SystemTime>,
}

impl Preparation<'_> {
    pub(super) fn prepare(&self) -> Result<Prepared, Error> {
        match &self.project.make_tree {
            Some(tree) => self.prepare_for_make(tree),
            None => self.prepare_here(),
        }
    }

    /// Selects and builds in the project's own tree.
    pub(super) fn prepare_here(&self) -> Result<Prepared, Error> {
        match &self.options.plan {
            Some(path) => self.load(path),
            None => self.select(),
        }
    }

    fn load(&self, path: &Path) -> Result<Prepared, Error> {
        let project = self.project;
        let mut plan = stored::read(project, path)?;
        let ignore: Vec<_> = [self.out, path].into_iter().map(Into::into).collect();
        let mut tree = self.refreshed(&stored::diff(project, &plan), &ignore)?;
        if let Some(path) = unseen(project, tree.as_ref(), &plan) {
            tree = tree.map(|tree| tree.reconfigure(project, &path)).transpose()?;
        }
        let build = tree.as_ref().map(|tree| &tree.build);
        let names =
            if project.request.suites.is_empty() { &plan.suites } else { &project.request.suites };
        let graph = build.map(|build| &build.graph);
        let mut suites = Suites::list_named(project, graph, &Diff::default(), names)?;
        stored::add_later_edits(project, &mut plan, build, &mut suites, &ignore)?;
        let lane = self.host.lane(project, &suites);
        settle::narrow(&mut plan, &lane, project.request);
        self.build(plan, suites, lane, tree, None)
    }

    /// The build tree, made ready to build in. `None` if nothing is to be built.
    fn refreshed(&self, diff: &Diff, ignore: &[PathBuf]) -> Result<Option<Refreshed>, Error> {
        if self.options.no_build { Ok(None) } else { refresh::load(self.project, diff, ignore) }
    }

    fn select(&self) -> Result<Prepared, Error> {
        let (project, ignore) = (self.project, [self.out.to_owned()]);
        let diff = Diff::find(project, &ignore)?;
        let mut tree = self.refreshed(&diff, &ignore)?;
        // Under `--all` it needs no graph, so it works in a tree that was moved.
        let only_selects = self.options.no_build && !project.request.all;
        let as_it_is = if only_selects { Build::load(project, &diff)? } else { None };
        // A twin's generated files are of no use to the build.
        let (mut may_reconfigure, mut may_generate) = (true, project.original.is_none());
        loop {
            let build = tree.as_ref().map(|tree| &tree.build).or(as_it_is.as_ref());
            let analysis = Analysis::new(project, build, &diff)?;
            let mut suites = Suites::list(project, analysis.graph, &diff)?;
            let lane = self.host.lane(project, &suites);
            let plan =
                select::plan(project, &analysis, &mut suites, &|_, _| vec![lane.clone()], None)?;
            let unseen = unseen(project, tree.as_ref(), &plan).filter(|_| may_reconfigure);
            let sources = may_generate.then(|| generators::due(&analysis, &plan));
            drop(analysis);
            tree = match (tree, unseen, sources.filter(|it| !it.is_empty())) {
                (Some(tree), Some(path), _) => {
                    may_reconfigure = false;
                    Some(tree.reconfigure(project, &path)?)
                }
                (Some(tree), None, Some(sources)) => {
                    may_generate = false;
                    Some(generators::run(project, (self.options, self.out), tree, &plan, &sources)?)
                }
                (tree, ..) => return self.build(plan, suites, lane, tree, as_it_is.as_ref()),
            };
        }
    }

    /// `tree` is the one to build in, and `as_it_is` one that only gives its graph.
    pub(super) fn build(
        &self,
        mut plan: Plan,
        mut suites: Suites,
        lane: NamedLane,
        tree: Option<Refreshed>,
        as_it_is: Option<&Build>,
    ) -> Result<Prepared, Error> {
        let (project, request) = (self.project, self.project.request);
        if let Some(original) = &project.original {
            return self.build_original(original, plan, (suites, lane), tree.as_ref());
        }
        let build = tree.as_ref().map(|tree| &tree.build).or(as_it_is);
        let graph = build.map(|build| &build.graph);
        let mut shadowed = self.cut(&mut plan, &lane, &suites, graph)?;
        let purpose = Purpose::Run { options: self.options, out: self.out };
        let mut records = Records::open(project, build, &suites, &lane, purpose)?;
        // Also gives the outputs that only the records know the tests to use.
        let settle = |catalog: &Catalog<'_>, suites: &Suites, records: Option<&mut Records>| {
            let needs = suites.needs(catalog, &project.config.rules);
            let mut settled = Settled::new(&plan, catalog, suites, needs, &lane, request);
            let listing = Listing { project, graph, suites, catalog, shard: plan.shard };
            let recorded = records.map(|records| records.revise(listing, &mut settled.tests));
            (settled, recorded.unwrap_or_default())
        };
        let mut building = Building::new(project, self.options, tree.as_ref(), &plan);
        let mut unlisted = FxHashMap::default();

        for _ in (0..MOST_ROUNDS).filter(|_| !self.options.no_build) {
            let catalog = suites.catalog(graph);
            let (settled, recorded) = settle(&catalog, &suites, records.as_mut());
            let runnable = settled.running().filter(|(_, test)| self.host.lack(test).is_none());
            let (running, tests): (Vec<_>, Vec<_>) = runnable.map(|(id, test)| (*id, test)).unzip();
            let has_built = match build_round(&mut building, &catalog, &suites, &running, &recorded)
            {
                Err(_) if request.cancel.signal().is_some() => break,
                other => other?,
            };
            let is_news = records.as_mut().is_some_and(|records| {
                let failed = building.failed_tests(&catalog);
                let is_sound = |(id, test): &(&TestId, &PlannedTest)| {
                    !failed.contains_key(id) && building.suite_failure(&test.suite).is_none()
                };
                let blocked: FxHashSet<_> = building.blocked().collect();
                let outputs = catalog.outputs_needed(&running).into_iter().chain(recorded);
                records.note_built(
                    running.iter().zip(tests).filter(is_sound).map(|(_, test)| test),
                    outputs.filter(|output| !blocked.contains(output)),
                )
            });
            if !has_built {
                if is_news { continue } else { break }
            }
            for suite in running.iter().map(|id| id.suite).collect::<FxHashSet<_>>() {
                match suites.relist(suite) {
                    Ok(()) => _ = unlisted.remove(&suite),
                    Err(error) => _ = unlisted.insert(suite, error.to_string()),
                }
            }
        }
        building.finish(self.out)?;
        if building.has_worked() {
            bytecode::retire(project)?;
        }
        let is_all_built = building.blocked().next().is_none();

        let catalog = suites.catalog(graph);
        let (mut settled, _) = settle(&catalog, &suites, records.as_mut());
        if let Some(records) = &records {
            shadowed = records.conclude(project, &settled.tests);
        }
        // What this run's own build has removed was never there to run.
        if self.options.plan.is_none() && is_all_built {
            let listed: FxHashSet<_> = settled.tests.iter().map(|(_, test)| &test.suite).collect();
            settled.vanished.retain(|test| !listed.contains(&test.suite));
        }
        if is_all_built
            && request.cancel.signal().is_none()
            && !settled.running().any(|(_, test)| test.placeholder)
        {
            select::check_patterns(&request.tests, || {
                settled.tests.iter().map(|(_, test)| test.name.as_str())
            })?;
        }
        let failures = building.failed_tests(&catalog);
        let jobs = Jobs::new(project, &suites, &lane);
        let mut lacks_gpu = false;
        let job = |(id, test): &(TestId, PlannedTest)| {
            let mut job = jobs.job(*id, test);
            job.process_per_suite = records.as_ref().is_some_and(Records::writes);
            job.only_suites = test.spared.suites.filter().filter(|_| !self.options.shadow);
            let lack = self.host.lack(test);
            lacks_gpu |= lack.is_some() && suites.listed[id.suite].spec.suite.blocking;
            let failure = failures.get(id).or(building.suite_failure(&test.suite));
            job.settled = (lack.map(|why| (Status::NotRun, why)))
                .or_else(|| failure.map(|why| (Status::BuildFailed, why.clone())))
                .or_else(|| {
                    unlisted
                        .get(&id.suite)
                        .map(|why| (Status::NotRun, format!("the suite cannot be listed: {why}")))
                });
            job
        };
        let jobs: Vec<_> = settled.running().map(job).collect();
        let errors = settled.vanished.iter().take(1).map(|test| {
            format!(
                "{} planned tests are not in this tree, such as {}",
                settled.vanished.len(),
                test.name
            )
        });
        let wrong_machine = wrong_machine::find(&plan, &settled, graph, &lane);
        lacks_gpu |= wrong_machine.is_some();
        let errors = wrong_machine.into_iter().chain(errors).collect();

        let running: Vec<_> = settled.running().map(|(id, _)| *id).collect();
        let built = graph.map(|graph| building::made_for(graph, &catalog.outputs_used(&running)));
        let fails_the_run = |job: &Job| {
            matches!(job.settled, Some((Status::BuildFailed, _)))
                && job.blocking
                && suites.listed[job.suite].spec.suite.blocking
        };
        let is_reported = jobs.iter().any(fails_the_run);
        let unreported = building.blocked().filter(|_| !is_reported).collect();
        let outputs =
            graph.map(|graph| building::still_owed(graph, &plan, &catalog, &settled, unreported));
        let outputs = outputs.unwrap_or_default();
        let opened = if self.options.resume {
            resume::opened_names(&suites, graph)
        } else {
            Default::default()
        };
        drop((catalog, building));
        let others = tree.filter(|_| !outputs.is_empty() && !request.tests_only);
        let others = others.map(|tree| building::OtherTargets { tree, outputs });
        Ok(Prepared {
            plan,
            settled,
            suites,
            lane,
            jobs,
            shadowed,
            errors,
            lacks_gpu,
            built,
            opened,
            others,
            records,
        })
    }

    /// Widens the plan for a shadow run, and cuts it down to this shard.
    fn cut(
        &self,
        plan: &mut Plan,
        lane: &NamedLane,
        suites: &Suites,
        graph: Option<&BuildGraph>,
    ) -> Result<FxHashSet<(String, String)>, Error> {
        let request = self.project.request;
        let shard = request.shard.filter(|&shard| plan.shard != Some(shard));
        if let Some((planned, asked)) = plan.shard.zip(shard) {
            return Err(Error::Usage(format!(
                "the plan holds only shard {planned}, not {asked}; select without --shard"
            )));
        }
        let mut shadowed = FxHashSet::default();
        if self.options.shadow {
            (self.project.observer)(Progress::Planned(plan));
            self.project.stage("This is a shadow run, so the spared tests run too");
            shadowed = settle::add_shadow(plan, lane, request);
        }
        if let Some(shard) = shard {
            shards::cut(plan, shard, &shards::durations(request)?, suites, graph);
        }
        if !self.options.shadow {
            (self.project.observer)(Progress::Planned(plan));
        }
        Ok(shadowed)
    }
}

/// Tells whether anything was built, so that the suites may now list other tests. `recorded` are
/// the outputs that only the records know the tests to use.
fn build_round(
    building: &mut Building<'_>,
    catalog: &Catalog<'_>,
    suites: &Suites,
    running: &[TestId],
    recorded: &[FileId],
) -> Result<bool, Error> {
    if running.is_empty() {
        return Ok(false);
    }
    let needed = [&catalog.outputs_needed(running), recorded].concat();
    let mut built = building.outputs(&needed, &catalog.outputs_used(running))?;
    for (position, listed) in suites.listed.iter().enumerate() {
        if running.iter().any(|id| id.suite == position) {
            built |= building.suite(&listed.spec)?;
        }
    }
    Ok(built)
}

/// An unexplained file that the configure step has yet to see. It may copy it under another name.
fn unseen(project: &Project<'_>, tree: Option<&Refreshed>, plan: &Plan) -> Option<PathBuf> {
    let build = &tree?.build;
    building::unexplained(project, plan).into_iter().find(|path| build.predates(path))
}
