//! Breaks files or functions in a scratch copy, runs every test, and counts the failures that
//! selection misses.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use rocsift_pipeline::{
    Error, Inspection, Observer, Progress, Recording, Request, RunOptions, select,
};
use rocsift_report::Failure;
use rocsift_runner::Status;
use rocsift_selector::Decision;
use serde::Serialize;

use crate::TestName;
use crate::checkpoint::Checkpoint;
use crate::copy::Copy;
use crate::victims::victims;

/// What to break.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MutateOptions {
    /// How many, one at a time.
    pub count: usize,
    /// Picks them.
    pub seed: u64,
    /// Globs of the paths to pick from, in which `*` crosses `/`. By default all.
    pub paths: Vec<String>,
    /// Whether to break single functions of those files, so that they fail only when called.
    pub functions: bool,
    /// The time limit of one test.
    pub timeout: Option<Duration>,
}

impl MutateOptions {
    /// Breaks `count` of all files.
    pub fn new(count: usize) -> Self {
        Self { count, seed: 0, paths: Vec::new(), functions: false, timeout: None }
    }
}

/// What came of breaking files.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mutations {
    /// How many tests pass with nothing broken. Only those count.
    pub passing: usize,
    /// Each broken file.
    pub mutations: Vec<Mutation>,
}

/// What came of breaking one file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mutation {
    /// Its path from the project's root.
    pub path: String,
    /// The function that was broken, if not all of the file was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// How many tests it selected.
    pub selected: usize,
    /// How many tests it made fail, selected or not.
    pub failed: usize,
    /// Those that failed and were not selected.
    pub missed: Vec<TestName>,
    /// What records made of the graph's selection, if they were used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub records: Option<Narrowing>,
}

/// How many tests were selected with and without records. A pytest file counts as one.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Narrowing {
    /// By the graph alone.
    pub without: usize,
    /// After the build, with records.
    pub with: usize,
}

/// Builds a scratch copy of the project, and makes a shadow run for each thing that it breaks.
///
/// Records are judged too if the project has a store, or if functions are broken. They are kept
/// beside the copy, and the project's own store is not touched.
pub fn mutate(
    request: &Request,
    options: &MutateOptions,
    observer: Observer<'_>,
) -> Result<Mutations, Error> {
    let mut project = Inspection::open(request, observer)?;
    let stage = |what: &str| observer(Progress::Stage(what));
    let victims = victims(&mut project, options)?;
    let copy = Copy::of(&project, request, observer)?;
    let has_records = options.functions || project.has_records();
    // The copy's first run makes the records that are judged.
    let in_copy = |changed: Option<&Path>, with_records: bool| {
        let mut request = copy.request.clone();
        request.records = request.records.filter(|_| with_records).or(Some("none".into()));
        request.recording = if changed.is_none() { Recording::Always } else { Recording::Never };
        request.all = changed.is_none();
        match changed {
            // A file that is named counts as changed throughout.
            Some(_) if options.functions && with_records => request.base = Some("HEAD".into()),
            changed => request.changed.extend(changed.map(Path::to_owned)),
        }
        request
    };
    let trial = |changed: Option<&Path>| {
        let mut how = RunOptions::default();
        (how.shadow, how.timeout) = (true, options.timeout);
        copy.run(&in_copy(changed, has_records), how, &|_| ())
    };

    stage("Building the copy, and running every test");
    let sound = trial(None)?.report;
    let failing: BTreeSet<_> = sound.failures.iter().map(name_of).collect();
    let passing = sound.verdict.counts.passed;
    if passing == 0 {
        let headline = &sound.verdict.headline;
        return Err(Error::Usage(format!("no test passes in a copy of the project: {headline}")));
    }
    let checkpoint = Checkpoint::take(&copy.folder, copy.beside("checkpoint"))?;
    let mut mutations = Vec::new();
    for (position, victim) in victims.iter().enumerate() {
        let (path, function) = (project.show(&victim.path), victim.function().map(str::to_owned));
        let what = function.as_ref().map_or(path.clone(), |name| format!("{name} in {path}"));
        stage(&format!("[{}/{}] Breaking {what}", position + 1, victims.len()));
        let broken = copy.path(&victim.path);
        victim.break_in(&broken).map_err(Error::io(&broken))?;
        let by_graph =
            has_records.then(|| select(&in_copy(Some(&broken), false), &|_| ())).transpose()?;
        let report = trial(Some(&broken))?.report;
        let records = by_graph.map(|plan| Narrowing {
            without: plan.tests.iter().filter(|test| test.decision == Decision::Run).count(),
            with: report.savings.selected,
        });
        let is_new = |failure: &&Failure| {
            failure.result.status != Status::Flaky && !failing.contains(&name_of(failure))
        };
        let failed: Vec<_> = report.failures.iter().filter(is_new).collect();
        let missed = failed.iter().filter(|failure| failure.missed).map(|it| name_of(it)).collect();
        let selected =
            report.verdict.counts.total - report.shadow.as_ref().map_or(0, |it| it.spared);
        mutations.push(Mutation {
            path,
            function,
            selected,
            failed: failed.len(),
            missed,
            records,
        });
        checkpoint.restore()?;
    }
    Ok(Mutations { passing, mutations })
}

fn name_of(failure: &Failure) -> TestName {
    TestName { suite: failure.result.suite.clone(), name: failure.result.name.clone() }
}
