//! Runs in a CMake tree for Make. Its twin for Ninja selects, and the tree itself builds and tests.

use rocsift_baseline::MakeTree;
use rocsift_build::Make;
use rocsift_runner::Status;
use rocsift_selector::TestId;
use rustc_hash::FxHashMap;

use super::prepare::{Preparation, Prepared};
use super::refresh::Refreshed;
use super::settle::Settled;
use super::{building, bytecode};
use crate::analysis::diff::Diff;
use crate::lanes::NamedLane;
use crate::project::Project;
use crate::suites::Suites;
use crate::{Error, Plan, RunOptions, records};

/// What did not build.
#[derive(Default)]
struct Failures {
    /// Why a test cannot run, by its suite and family.
    tests: FxHashMap<(String, String), String>,
    /// Every failed target, in words.
    messages: Vec<String>,
}

impl Preparation<'_> {
    pub(super) fn prepare_for_make(&self, tree: &MakeTree) -> Result<Prepared, Error> {
        let RunOptions { no_build, plan, .. } = self.options;
        if *no_build && (plan.is_some() || self.project.request.all) {
            return self.prepare_here();
        }
        let twin = Project::open(self.project.request, self.project.observer)?.into_twin()?;
        match twin.original {
            Some(_) => Preparation { project: &twin, ..*self }.prepare_here(),
            None if *no_build => self.prepare_here(),
            None => self.prepare_without_twin(tree),
        }
    }

    /// Takes a plan that was made in the twin to the `original` project, and builds for it there.
    pub(super) fn build_original(
        &self,
        original: &Project<'_>,
        plan: Plan,
        (suites, lane): (Suites, NamedLane),
        twin: Option<&Refreshed>,
    ) -> Result<Prepared, Error> {
        self.project.update_original()?;
        let failures = match original.make_tree.as_ref().zip(twin) {
            Some((tree, twin)) => self.make(tree, twin, &plan, &suites, &lane)?,
            None => Failures::default(),
        };
        bytecode::retire(original)?;
        let names = if original.request.suites.is_empty() {
            &plan.suites
        } else {
            &original.request.suites
        };
        let suites = Suites::list_named(original, None, &Diff::default(), names)?;
        let mut prepared =
            Preparation { project: original, ..*self }.build(plan, suites, lane, None, None)?;
        let why = |test: &crate::PlannedTest| {
            failures.tests.get(&(test.suite.clone(), test.family().to_owned()))
        };
        for (job, (_, test)) in prepared.jobs.iter_mut().zip(prepared.settled.running()) {
            job.settled =
                why(test).map(|why| (Status::BuildFailed, why.clone())).or(job.settled.take());
        }
        report_unless_failed(&mut prepared, failures.messages);
        Ok(prepared)
    }

    /// With no twin, the whole tree is built before anything is listed.
    fn prepare_without_twin(&self, tree: &MakeTree) -> Result<Prepared, Error> {
        let mut make = self.start(tree);
        self.project.stage("Building with Make");
        let is_built = make.build_all()?;
        building::append_log(self.out, &make.log.to_bytes(), !is_built)?;
        let mut prepared = self.prepare_here()?;
        if !is_built {
            let why = format!("the default target failed to build; see {}", building::LOG);
            prepared
                .jobs
                .iter_mut()
                .for_each(|job| job.settled = Some((Status::BuildFailed, why.clone())));
            report_unless_failed(&mut prepared, vec![why]);
        }
        Ok(prepared)
    }

    fn make(
        &self,
        tree: &MakeTree,
        twin: &Refreshed,
        plan: &Plan,
        suites: &Suites,
        lane: &NamedLane,
    ) -> Result<Failures, Error> {
        let (project, graph) = (self.project, &twin.build.graph);
        let catalog = suites.catalog(Some(graph));
        let needs = suites.needs(&catalog, &project.config.rules);
        let settled = Settled::new(plan, &catalog, suites, needs, lane, project.request);
        // Records judge a test by its programs as they are, so with them every one is built.
        let running: Vec<TestId> = match self.options.shadow || records::address(project).is_some()
        {
            true => catalog.tests().to_vec(),
            false => settled.running().map(|(id, _)| *id).collect(),
        };
        let mut wanted = catalog.outputs_needed(&running);
        let unbuilt = plan.unbuilt(Some(graph));
        wanted.retain(|output| !unbuilt.contains(output));
        let others = plan.other_targets.iter().filter(|_| !project.request.tests_only);
        wanted.extend(others.filter_map(|it| graph.outputs_of_target(it.as_ref())).flatten());

        let mut make = self.start(tree);
        twin.with_sources(project, &[], |sources| make.mark_stale(graph, sources))?;
        project.stage("Building with Make");
        let failed = make.build(graph, &wanted);
        building::append_log(
            self.out,
            &make.log.to_bytes(),
            failed.as_ref().is_ok_and(|it| !it.is_empty()),
        )?;
        let mut failures = Failures::default();
        for target in failed? {
            let why = format!("{} failed to build; see {}", target.name, building::LOG);
            let lacking =
                catalog.tests().iter().zip(catalog.lacking(|it| target.outputs.contains(&it)));
            for (&id, _) in lacking.filter(|(_, lacks)| *lacks) {
                let test = catalog.test(id);
                let family = test.origin.as_ref().unwrap_or(&test.name);
                failures.tests.insert((suites.name(id).into(), family.clone()), why.clone());
            }
            failures.messages.push(why);
        }
        Ok(failures)
    }

    fn start<'s>(&'s self, tree: &'s MakeTree) -> Make<'s> {
        Make::new(tree, self.options.build_jobs, &self.project.request.cancel, self.project)
    }
}

/// A broken build fails the run, also where no blocking test needs what broke.
fn report_unless_failed(prepared: &mut Prepared, messages: Vec<String>) {
    let fails_the_run = |job: &rocsift_runner::Job| {
        let is_blocking = job.blocking && prepared.suites.listed[job.suite].spec.suite.blocking;
        is_blocking && matches!(job.settled, Some((Status::BuildFailed, _)))
    };
    if !prepared.jobs.iter().any(fails_the_run) {
        prepared.errors.extend(messages);
    }
}
