//! Describes a run in the terms of its bundle, and tells one run from another.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rocsift_change::Query;
use rocsift_inventory::Use;
use rocsift_report::{self as report, Bundle, Ci};
use rocsift_runner::{Durations, Kind};
use rocsift_selector::{Decision, Reason};

use super::host::Host;
use super::prepare::Prepared;
use crate::analysis::diff::{own_files, without_own_files};
use crate::project::Project;
use crate::{Plan, PlannedTest, RunOptions};

/// The owner of a program whose cases are split among the shards, which count from 1.
const EVERY_SHARD: u32 = 0;

/// The facts that are known before anything is planned.
pub(super) fn bundle(project: &Project<'_>, options: &RunOptions) -> Bundle {
    let mut bundle = Bundle::default();
    let run = &mut bundle.run;
    run.project = project.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    run.commit = project.repository.as_ref().and_then(|repository| repository.head());
    run.started = now();
    run.shadow = options.shadow;
    run.ci = Ci::from_env();
    run.fields = project
        .config
        .keys
        .report
        .fields
        .iter()
        .map(|(name, value)| (name.clone(), value.text()))
        .collect();
    run.fields.extend(options.fields.clone());
    bundle.settings = project.config.report.clone();
    bundle
}

pub(super) fn now() -> f64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

pub(super) fn add_plan(
    bundle: &mut Bundle,
    prepared: &Prepared,
    host: &Host,
    options: &RunOptions,
    durations: &Durations,
) {
    let Prepared { plan, settled, suites, .. } = prepared;
    let run = &mut bundle.run;
    run.commit = run.commit.take().or(plan.commit.clone());
    run.base =
        plan.base.as_ref().map(|base| base.merge_base.clone().unwrap_or(base.reference.clone()));
    run.architectures.clone_from(&prepared.lane.architectures);
    run.shard =
        plan.shard.map(|shard| report::Shard { index: shard.index(), count: shard.count() });
    run.errors.extend(prepared.errors.iter().cloned());
    host.machine().into_iter().for_each(|machine| run.set_machine(machine));
    for (position, listed) in suites.listed.iter().enumerate() {
        let version =
            prepared.jobs.iter().any(|job| job.suite == position).then(|| listed.adapter.version());
        if let Some((runner, version)) =
            version.flatten().as_deref().and_then(|text| text.split_once(' '))
        {
            run.versions.insert(runner.into(), version.into());
        }
        if options.pytest_json && listed.spec.suite.kind == Kind::Pytest {
            bundle.settings.pytest_json.push(listed.spec.suite.name.clone());
        }
    }

    let tests =
        settled.tests.iter().map(|(id, test)| (test, suites.listed[id.suite].spec.suite.blocking));
    // A shadow run owes a result for each unaffected test that it lists.
    let is_left_out =
        |test: &PlannedTest| test.decision == Decision::Unaffected && owner(plan, test).is_none();
    let tests = tests.filter(|(test, _)| !(options.shadow && is_left_out(test)));
    let tests = tests.chain(settled.vanished.iter().map(|test| (test, true)));
    bundle.plan.tests =
        tests.map(|(test, blocking)| planned(prepared, test, blocking, durations)).collect();
    bundle.plan.fingerprint = plan_fingerprint(plan);
    bundle.plan.changes = plan
        .changed
        .iter()
        .map(|file| report::ChangedFile::new(&file.path, file.explanation.to_string()))
        .collect();
    bundle.plan.widened = plan.widened.iter().map(ToString::to_string).collect();
    bundle.plan.build = plan.steps;
}

/// Notes the jobs that turned out to have no case which the filters keep.
pub(super) fn deselect(bundle: &mut Bundle, prepared: &Prepared, jobs: &[usize]) {
    let key = |&job: &usize| (name_of(prepared, job), prepared.jobs[job].only_suites.is_some());
    let keys: BTreeMap<_, _> = jobs.iter().map(key).collect();
    for test in &mut bundle.plan.tests {
        let Some(&is_spared) = keys.get(&(&test.suite, &test.name)) else { continue };
        test.deselect();
        if is_spared {
            test.reason = "the records of all the suites that it lists hold".into();
        }
    }
}

/// Notes the jobs that turned out to hold no case, so that a merge can tell an empty suite.
pub(super) fn note_empty(bundle: &mut Bundle, prepared: &Prepared, jobs: &[usize]) {
    let empty: BTreeSet<_> = jobs.iter().map(|&job| name_of(prepared, job)).collect();
    for test in &mut bundle.plan.tests {
        test.empty = empty.contains(&(&test.suite, &test.name));
    }
}

fn name_of(prepared: &Prepared, job: usize) -> (&String, &String) {
    let rocsift_runner::Job { suite, test, .. } = prepared.jobs[job];
    let listed = &prepared.suites.listed[suite];
    (&listed.spec.suite.name, &listed.inventory.tests[test].name)
}

fn planned(
    prepared: &Prepared,
    test: &PlannedTest,
    blocking: bool,
    durations: &Durations,
) -> report::PlannedTest {
    let is_shadowed = |name: &str| prepared.shadowed.contains(&(test.suite.clone(), name.into()));
    let owner = owner(&prepared.plan, test);
    let decision = match test.decision {
        Decision::Incompatible => Decision::Incompatible,
        _ if owner.is_none() || is_shadowed(&test.name) || is_shadowed(test.family()) => {
            Decision::Unaffected
        }
        _ => Decision::Run,
    };
    let mut planned = report::PlannedTest::new(&test.suite, &test.name, decision, &test.reason);
    planned.chain = test.chain.to_vec();
    planned.needs = (test.decision == Decision::Incompatible).then(|| test.needs.to_string());
    planned.seconds = durations.get(&test.suite, &test.name);
    // Without a record, the durations may know.
    let whole = planned.seconds.filter(|_| decision == Decision::Unaffected);
    let spared = Some(test.spared.seconds).filter(|&it| it > 0.0).or(whole).unwrap_or(0.0);
    planned.spared_gpu_seconds = Some(spared * test.needs.gpus as f64).filter(|&it| it > 0.0);
    planned.spared_suites = test.spared.suites.names().map(str::to_owned).collect();
    planned.shard = owner.filter(|&owner| owner != EVERY_SHARD && prepared.plan.shard.is_some());
    planned.origin.clone_from(&test.origin);
    planned.blocking = blocking;
    planned
}

/// The shard that runs a test, if any does.
fn owner(plan: &Plan, test: &PlannedTest) -> Option<u32> {
    match test.cause {
        Reason::OtherShard { shard } => Some(shard),
        _ if test.split.is_some() => (test.decision == Decision::Run).then_some(EVERY_SHARD),
        _ => (test.decision == Decision::Run).then(|| plan.shard.map_or(1, |shard| shard.index())),
    }
}

/// Equal for all shards of a plan, whether or not their trees were built.
fn plan_fingerprint(plan: &Plan) -> String {
    let is_companion: BTreeSet<_> = plan.tests.iter().flat_map(|test| &test.companions).collect();
    let tests =
        plan.tests.iter().enumerate().filter(|(position, _)| !is_companion.contains(position));
    let owners: BTreeSet<_> = tests
        .filter_map(|(_, test)| Some((&test.suite, test.family(), owner(plan, test)?)))
        .collect();
    let described = serde_json::json!([plan.commit, owners]).to_string();
    blake3::hash(described.as_bytes()).to_hex()[..32].into()
}

/// The files and folders that the jobs' definitions name.
pub(super) fn named_paths(prepared: &Prepared) -> BTreeSet<&PathBuf> {
    let jobs = prepared.jobs.iter();
    let uses =
        jobs.flat_map(|job| &prepared.suites.listed[job.suite].inventory.tests[job.test].uses);
    uses.filter_map(|used| if let Use::Path(path) = used { Some(path) } else { None }).collect()
}

/// Changes whenever the plan or the code does, so that old results are not resumed.
pub(super) fn run_fingerprint(project: &Project<'_>, prepared: &Prepared, out: &Path) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(plan_fingerprint(&prepared.plan).as_bytes());
    let mut query = Query::new("HEAD");
    query.exclude = own_files(project, &[out.to_owned()]);
    let change = project.repository.as_ref().and_then(|repository| repository.change(&query).ok());
    let edited = change.iter().flat_map(|change| without_own_files(&change.files, &query.exclude));
    let named = named_paths(prepared);

    // Tests leave files behind, so an untracked file counts only if the plan knows of it.
    let planned: BTreeSet<_> = prepared.plan.changed.iter().map(|file| &file.path).collect();
    for file in edited.filter(|file| {
        file.kind != rocsift_change::ChangeKind::Added
            || named.contains(&file.path)
            || planned.contains(&project.show(&file.path))
    }) {
        hasher.update(file.path.as_os_str().as_bytes());
        if let Some(opened) = file.path.is_file().then(|| File::open(&file.path).ok()).flatten() {
            _ = hasher.update_reader(opened);
        }
    }
    // Without git, the programs and scripts that tests name are all that there is to go by.
    for found in named
        .iter()
        .filter(|_| change.is_none())
        .filter_map(|path| path.metadata().ok())
        .filter(|found| found.is_file())
    {
        hasher.update(format!("{} {:?}", found.len(), found.modified().ok()).as_bytes());
    }
    hasher.finalize().to_hex()[..32].into()
}
