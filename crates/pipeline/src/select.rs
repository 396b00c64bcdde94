//! `rocsift select`: makes the plan.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use rocsift_depgraph::{BuildGraph, FileId, Impact};
use rocsift_gpu_detect::Probe;
use rocsift_selector::{
    Catalog, Change, Choice, Decision, Explanation, Needs, Reason, Selection, TestGlobs, TestId,
    Widening,
};
use rustc_hash::FxHashMap;

use crate::analysis::diff::Diff;
use crate::analysis::{Analysis, Build};
use crate::lanes::NamedLane;
use crate::plan::SCHEMA;
use crate::project::Project;
use crate::suites::Suites;
use crate::{
    BuildSteps, Error, Observer, Plan, PlannedChange, PlannedLane, PlannedTest, Request, Shard,
    records, shards,
};

/// What happened to a file that the configure step writes differently.
pub(crate) const CONFIGURED: &str = "configured";

/// Says which tests a change affects, and what to build for them. No object is built.
pub fn select(request: &Request, observer: Observer<'_>) -> Result<Plan, Error> {
    let project = Project::open(request, observer)?.into_twin()?;
    let claimed = request.arch.chunks(1).map(|arch| NamedLane::claimed(&project, arch));
    let claimed = claimed.collect::<Result<Vec<_>, _>>()?;
    let _lock = request.generate.then(|| project.lock()).transpose()?;
    let diff = Diff::find(&project, &[])?;
    let build = Build::load(&project, &diff)?;
    project.update_original()?;
    let analysis = Analysis::new(&project, build.as_ref(), &diff)?;
    let mut suites = Suites::list(&project, analysis.graph, &diff)?;

    let lanes = |suites: &Suites, any_needs_gpu: bool| {
        if !claimed.is_empty() {
            return claimed.clone();
        }
        let machine = any_needs_gpu.then(|| Probe::new().run().ok()).flatten();
        vec![NamedLane::probed(&project, machine.as_ref(), suites)]
    };
    // On a thread of the pool, whose heap has the room that scanning has freed.
    let mut plan = rayon::scope(|_| plan(&project, &analysis, &mut suites, &lanes, request.shard))?;
    // Without a graph of the tree itself, only a run's build shows which programs have changed.
    let is_for_make = project.original.is_some() || project.make_tree.is_some();
    if records::address(&project).is_some() && !is_for_make {
        // A run probes even where no test needs a GPU, and its records go by what it finds.
        apply_records(
            &project,
            build.as_ref(),
            &analysis,
            &suites,
            &lanes(&suites, true),
            &mut plan,
        )?;
    }
    // Freeing a large graph takes a twentieth of the time, for which the caller need not wait.
    drop(analysis);
    rayon::spawn(move || drop(build));
    Ok(plan)
}

/// Revises the decisions by the records, and with them what is to be built.
fn apply_records(
    project: &Project<'_>,
    build: Option<&Build>,
    analysis: &Analysis<'_>,
    suites: &Suites,
    lanes: &[NamedLane],
    plan: &mut Plan,
) -> Result<(), Error> {
    let (graph, catalog) = (analysis.graph, &suites.catalog(analysis.graph));
    let ids: Vec<_> = catalog.tests().iter().copied().filter(|&id| suites.offers(id)).collect();
    let listing = records::Listing { project, graph, suites, catalog, shard: plan.shard };
    let recorded = records::revise_plan(listing, build, lanes, plan, &ids)?;
    if !project.request.tests_only {
        let impact = analysis.trace.as_ref().map(|trace| trace.impact(&|_| true));
        plan.other_targets = other_targets(plan, graph.zip(impact.as_ref()), catalog, &ids);
    }
    let names = lanes.iter().filter_map(NamedLane::name).collect();
    add_targets(plan, graph, catalog, &ids, &recorded, names);
    Ok(())
}

/// Gives the lanes, told whether any test needs a GPU.
pub(crate) type Lanes<'a> = &'a dyn Fn(&Suites, bool) -> Vec<NamedLane>;

pub(crate) fn plan(
    project: &Project<'_>,
    analysis: &Analysis<'_>,
    suites: &mut Suites,
    lanes: Lanes<'_>,
    shard: Option<Shard>,
) -> Result<Plan, Error> {
    let change = analysis.change(project);
    let plan = plan_listed(project, analysis, &change, suites, lanes, shard)?;
    let may_be_explained = |why: &Widening| matches!(why, Widening::Unexplained { .. });
    if plan.widened.iter().any(may_be_explained) && suites.list_others() {
        return plan_listed(project, analysis, &change, suites, lanes, shard);
    }
    Ok(plan)
}

fn plan_listed(
    project: &Project<'_>,
    analysis: &Analysis<'_>,
    change: &Change<'_>,
    suites: &Suites,
    lanes: Lanes<'_>,
    shard: Option<Shard>,
) -> Result<Plan, Error> {
    let catalog = suites.catalog(analysis.graph);
    let filter = filter(project.request, &catalog, suites)?;
    let selection = Selection::new(&catalog, change, &project.config.rules);
    let needs = suites.needs(&catalog, &project.config.rules);
    let lanes = lanes(suites, needs.iter().any(|needs| needs.gpus > 0));
    let choices: Vec<_> =
        lanes.iter().map(|lane| selection.decide(&lane.lane, &needs, filter.as_ref())).collect();
    let names: Vec<_> = lanes.iter().filter_map(NamedLane::name).collect();
    let (ids, tests) = planned_tests(&catalog, change, suites, needs, &names, choices);

    let mut plan = Plan {
        schema: SCHEMA,
        commit: project.repository.as_ref().and_then(|repository| repository.head()),
        base: analysis.diff.base.clone(),
        changed: changed_files(project, analysis, change, selection.explanations()),
        widened: selection.widenings().to_vec(),
        suites: project.request.suites.clone(),
        tests,
        unbuilt_targets: analysis.unbuilt(project)?,
        dropped_targets: analysis.dropped_targets.clone(),
        warnings: warnings(project, analysis, suites, &selection),
        ..Plan::default()
    };
    if !project.request.tests_only {
        // Records may yet spare any test, and what the change affects must be built all the same.
        let certain = if records::address(project).is_some() { &[][..] } else { &ids };
        plan.other_targets =
            other_targets(&plan, analysis.graph.zip(selection.impact()), &catalog, certain);
    }
    if project.request.marks_divisible {
        shards::mark_divisible(&mut plan, suites, analysis.graph);
    }
    if let Some(shard) = shard {
        shards::cut(&mut plan, shard, &shards::durations(project.request)?, suites, analysis.graph);
    }
    add_targets(&mut plan, analysis.graph, &catalog, &ids, &[], names);
    Ok(plan)
}

/// The `--test` globs. Each must match a test, or be able to once the placeholders are built.
fn filter(
    request: &Request,
    catalog: &Catalog<'_>,
    suites: &Suites,
) -> Result<Option<TestGlobs>, Error> {
    let tests =
        || catalog.tests().iter().filter(|&&id| suites.offers(id)).map(|&id| catalog.test(id));
    if !tests().any(|test| test.placeholder) {
        check_patterns(&request.tests, || tests().map(|test| test.name.as_str()))?;
    }
    Ok((!request.tests.is_empty()).then(|| TestGlobs::for_files(&request.tests)))
}

pub(crate) fn check_patterns<'a, I: Iterator<Item = &'a str>>(
    patterns: &[String],
    names: impl Fn() -> I,
) -> Result<(), Error> {
    for pattern in patterns.chunks(1) {
        let globs = TestGlobs::for_files(pattern);
        if !names().any(|name| globs.matches(name)) {
            let cure = "`rocsift select --all --format names` lists them";
            return Err(Error::Usage(format!("--test `{}` matches no test; {cure}", pattern[0])));
        }
    }
    Ok(())
}

fn planned_tests(
    catalog: &Catalog<'_>,
    change: &Change<'_>,
    suites: &Suites,
    needs: Vec<Needs>,
    lane_names: &[String],
    choices: Vec<Vec<Choice>>,
) -> (Vec<TestId>, Vec<PlannedTest>) {
    let ids: Vec<_> = catalog.tests().iter().copied().filter(|&id| suites.offers(id)).collect();
    let urgency = |choice: &&Choice| match choice.decision {
        Decision::Run => 0,
        Decision::Incompatible => 1,
        _ if choice.reason == Reason::OtherArchitecture => 2,
        _ => 3,
    };
    let listed =
        catalog.tests().iter().zip(needs).enumerate().filter(|(_, (id, _))| suites.offers(**id));
    // Thousands of tests may share one chain.
    let mut chains = FxHashMap::default();
    let tests = listed.filter_map(|(index, (&id, needs))| {
        let (in_lanes, test) = (choices.iter().map(|lane| &lane[index]), catalog.test(id));
        let choice = in_lanes.clone().min_by_key(urgency)?;
        let mut planned = PlannedTest::new(suites.name(id), test, choice, needs);
        let describe =
            || choice.chain.iter().map(|it| it.describe(&|path| change.show(path))).collect();
        planned.chain = Arc::clone(chains.entry(choice.chain.as_ptr()).or_insert_with(describe));
        if lane_names.len() > 1 {
            planned.lanes =
                lane_names.iter().cloned().zip(in_lanes.map(|choice| choice.decision)).collect();
        }
        let position = |&test: &usize| ids.binary_search(&TestId { test, ..id }).ok();
        planned.companions = test.companions.iter().filter_map(position).collect();
        Some(planned)
    });
    // Growing by doubling would hold 75,000 tests nearly three times over.
    let mut planned = Vec::with_capacity(ids.len());
    planned.extend(tests);
    (ids, planned)
}

/// The diff's files, and after them the files that the configure step writes differently.
fn changed_files(
    project: &Project<'_>,
    analysis: &Analysis<'_>,
    change: &Change<'_>,
    explanations: &[Explanation],
) -> Vec<PlannedChange> {
    let files = change.files.iter().zip(explanations).enumerate();
    let mut seen = rustc_hash::FxHashSet::default();
    let files = files.filter_map(|(position, (file, explanation))| {
        let is_configured = file.standing == rocsift_selector::Standing::Configured;
        let change = match analysis.diff.files.get(position) {
            Some(found) => found.kind.to_string(),
            None if is_configured && seen.insert(&file.path) => CONFIGURED.into(),
            None => return None,
        };
        Some(PlannedChange {
            path: project.show(&file.path),
            change,
            explanation: explanation.clone(),
            digest: analysis.diff.files.get(position).and_then(|found| digest(&found.path)),
        })
    });
    files.collect()
}

pub(crate) fn digest(path: &Path) -> Option<String> {
    rocsift_sys::digest(path).ok().map(|digest| format!("{digest:032x}"))
}

fn warnings(
    project: &Project<'_>,
    analysis: &Analysis<'_>,
    suites: &Suites,
    selection: &Selection<'_>,
) -> Vec<String> {
    let mut warnings = Vec::new();
    if analysis.graph.is_none()
        && project.build_dir.is_none()
        && project.root.join("CMakeLists.txt").exists()
    {
        warnings.push("no build tree was found, so nothing is built and ctest's tests are unknown; pass -B DIR".into());
    }
    warnings.extend(analysis.graph.iter().flat_map(|graph| graph.warnings()).cloned());
    for listed in &suites.listed[..suites.asked] {
        warnings.extend(
            listed
                .inventory
                .warnings
                .iter()
                .map(|warning| format!("{}: {warning}", listed.spec.suite.name)),
        );
    }
    warnings.extend(crate::unmatched::warnings(project, suites, &[]));
    if project.request.suites.is_empty() {
        let unmatched = selection.unmatched_patterns().into_iter();
        warnings.extend(
            unmatched.map(|pattern| format!("`{pattern}` in rocsift.toml matches no test")),
        );
        let tests = suites.listed.iter().flat_map(|listed| &listed.inventory.tests);
        if !tests.clone().any(|test| test.placeholder) {
            let names = tests.map(|test| test.name.as_str());
            warnings.extend(crate::bounds::warnings(project, &names, &suites.tree.outputs));
        }
    }
    if let (Some(graph), Some(trace)) = (analysis.graph, &analysis.trace)
        && !project.request.generate
        && selection.widenings().is_empty()
        && trace.waits_for_generators()
        && let count @ 1.. = graph.cheap_generators().len()
    {
        warnings.push(format!("--generate may select fewer tests: {count} generated files are missing and need no compiler"));
    }
    warnings
}

/// What the change affects in the default build, and the selected tests do not need.
/// The code for every GPU of the build must compile, so the impact is that on any of them.
fn other_targets(
    plan: &Plan,
    affected: Option<(&BuildGraph, &Impact<'_>)>,
    catalog: &Catalog<'_>,
    ids: &[TestId],
) -> Vec<String> {
    let Some((graph, impact)) = affected else { return Vec::new() };
    let running = ids.iter().zip(&plan.tests).filter(|(_, test)| test.decision == Decision::Run);
    let needed = catalog.outputs_needed(&running.map(|(&id, _)| id).collect::<Vec<_>>());
    target_names(graph, &graph.default_targets(plan.widened.is_empty().then_some(impact), &needed))
}

fn target_names(graph: &BuildGraph, outputs: &[FileId]) -> Vec<String> {
    let targets = outputs.iter().filter_map(|&output| graph.target(output));
    let names: BTreeSet<_> = targets.map(|target| target.to_string_lossy().into_owned()).collect();
    names.into_iter().collect()
}

/// `recorded` holds the outputs that only the records know the selected tests to use.
fn add_targets(
    plan: &mut Plan,
    graph: Option<&BuildGraph>,
    catalog: &Catalog<'_>,
    ids: &[TestId],
    recorded: &[FileId],
    lane_names: Vec<String>,
) {
    let running_in = |lane: Option<&String>| -> Vec<TestId> {
        let runs = |test: &PlannedTest| {
            *lane.and_then(|lane| test.lanes.get(lane)).unwrap_or(&test.decision) == Decision::Run
        };
        ids.iter().zip(&plan.tests).filter(|(_, test)| runs(test)).map(|(&id, _)| id).collect()
    };
    let unbuilt = plan.unbuilt(graph);
    let needed_by = |tests: &[TestId]| {
        let recorded = if tests.is_empty() { &[] } else { recorded };
        let mut needed = [&catalog.outputs_needed(tests), recorded].concat();
        needed.retain(|output| !unbuilt.contains(output));
        needed
    };
    let names = |outputs: &[FileId]| graph.map(|it| target_names(it, outputs)).unwrap_or_default();
    let lanes = lane_names.into_iter().map(|arch| {
        let tests = running_in(Some(&arch));
        PlannedLane { arch, tests: tests.len(), targets: names(&needed_by(&tests)) }
    });
    let (lanes, needed, all) = (lanes.collect(), needed_by(&running_in(None)), needed_by(ids));
    plan.lanes = lanes;
    plan.targets = names(&needed);
    plan.steps = graph.map(|graph| {
        let others =
            plan.other_targets.iter().filter_map(|it| graph.outputs_of_target(it.as_ref()));
        let needed: Vec<_> = others.flatten().chain(needed).collect();
        let all = [all, graph.default_outputs()].concat();
        BuildSteps { needed: graph.step_count(&needed), total: graph.step_count(&all) }
    });
}
