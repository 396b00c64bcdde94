//! `rocsift run` and `rocsift stress`: select, build, run, and account for every test.

mod building;
mod bytecode;
mod chosen;
mod copies;
mod generators;
mod host;
mod jobs;
mod make;
mod prepare;
mod record;
mod refresh;
mod resume;
mod settle;
mod stored;
mod versions;
mod wrong_machine;

use std::path::{Path, PathBuf};

use rocsift_baseline::Error::Regeneration;
use rocsift_report::Bundle;
use rocsift_runner::{Listed, Options, StressOptions, StressReport};
use rocsift_sys::SharedFolder;

pub use self::chosen::{Chosen, ChosenSuite, run_chosen};
use self::host::Host;
use self::prepare::{Preparation, Prepared};
use crate::error::blames_machine;
use crate::project::{Project, real};
use crate::records::{Ran, Records};
use crate::{Error, Observer, Progress, Request, RunOptions, shards, unmatched};

const STRESS: &str = "stress.json";

/// What came of a run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finished {
    /// The verdict, and the failures behind it.
    pub report: rocsift_report::Report,
    /// The bundle's folder.
    pub out: PathBuf,
    /// 0 if green, 1 if a test failed, 2 or 3 if the request or the machine is at fault, and
    /// 128 + n after signal n.
    pub exit_status: u8,
}

/// What came of a stress run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Stressed {
    /// Each test's failure rate. It is also in `stress.json`.
    pub report: StressReport,
    /// The folder with that file and the logs.
    pub out: PathBuf,
    /// As in [`Finished`].
    pub exit_status: u8,
}

/// Selects tests or reads a plan, builds what they need, runs them and writes the bundle.
///
/// A failed test is no error, but part of the result. After an error the bundle says what it was.
pub fn run(
    request: &Request,
    options: &RunOptions,
    observer: Observer<'_>,
) -> Result<Finished, Error> {
    into_bundle(request, options, observer, |preparation, bundle| {
        execute(preparation, preparation.prepare()?, bundle)
    })
}

/// Writes the bundle however `fill` ends. That gives the exit status if no test is at fault.
fn into_bundle(
    request: &Request,
    options: &RunOptions,
    observer: Observer<'_>,
    fill: impl Fn(&Preparation<'_>, &mut Bundle) -> Result<Option<u8>, Error>,
) -> Result<Finished, Error> {
    let project = Project::open(request, observer)?;
    // Shards that build nothing run different tests, so they may share a tree.
    let is_harmless = options.no_build && request.shard.is_some() && options.out.is_some();
    let _lock = (!is_harmless).then(|| project.lock()).transpose()?;
    let out = bundle_folder(&project, options)?;
    let last_written =
        ["manifest.json", "journal.jsonl"].map(|name| rocsift_sys::modified(&out.join(name)));
    let earlier = rocsift_report::withdraw(&out)?;
    let mut bundle = record::bundle(&project, options);

    let outcome = Host::find(&project, options).and_then(|host| {
        let last_written = last_written.into_iter().max().flatten();
        bytecode::retire(&project)?;
        fill(
            &Preparation { project: &project, options, host: &host, out: &out, last_written },
            &mut bundle,
        )
    });
    bundle.run.signal = request.cancel.signal();
    bundle.run.seconds = record::now() - bundle.run.started;
    let fault = match outcome {
        Err(error) if bundle.run.signal.is_none() => {
            // Bad usage must not cost the user the results of an earlier run.
            let has_results = !bundle.results.is_empty();
            // A project that does not configure is a verdict, which an earlier one must not hide.
            let is_broken = matches!(error, Error::BuildTree(Regeneration { .. }));
            if has_results
                || is_broken
                || error.exit_status() != 2
                || !earlier.restore().unwrap_or(false)
            {
                bundle.run.errors.push(error.to_string());
                // The first error is the one to report.
                _ = bundle.write(&out);
            }
            return Err(error);
        }
        outcome => outcome.ok().flatten().filter(|_| bundle.run.signal.is_none()),
    };
    let report = bundle.write(&out)?;
    let exit_status = fault.unwrap_or(report.verdict.exit_status());
    Ok(Finished { report, out, exit_status })
}

/// Fills the bundle, and gives the exit status if the machine or the request was at fault.
fn execute(
    preparation: &Preparation<'_>,
    mut prepared: Prepared,
    bundle: &mut Bundle,
) -> Result<Option<u8>, Error> {
    let &Preparation { project, options, host, out, .. } = preparation;
    resume::check(preparation, &prepared)?;
    let mut how = runner_options(project, options, host, out)?;
    how.fingerprint = record::run_fingerprint(project, &prepared, out);
    how.watcher = prepared.records.as_ref().and_then(Records::watcher);
    record::add_plan(bundle, &prepared, host, options, &how.durations);

    (project.observer)(Progress::Testing(prepared.jobs.len()));
    let on_event = |event: rocsift_runner::Event<'_>| (project.observer)(Progress::Test(event));
    let report = rocsift_runner::execute(&listed(&prepared), &prepared.jobs, &how, &on_event)?;
    if let Some(records) = prepared.records.take() {
        let (suites, jobs, watcher) = (&prepared.suites, &*prepared.jobs, how.watcher.as_ref());
        let started = bundle.run.started;
        records.save(project, &Ran { suites, jobs, watcher, report: &report, started });
    }
    record::deselect(bundle, &prepared, &report.deselected);
    record::note_empty(bundle, &prepared, &report.empty);
    bundle.plan.tests.extend(prepared.settled.resolved());
    let unmatched = unmatched::warnings(project, &prepared.suites, &report.results).into_iter();
    unmatched.filter(|it| !prepared.plan.warnings.contains(it)).for_each(|it| project.warn(&it));
    bundle.results = report.results;
    for problem in &report.problems {
        if problem.blocking {
            bundle.run.errors.push(problem.to_string());
        } else {
            project.warn(&problem.to_string());
        }
    }
    how.durations.update(&report.durations);
    let (in_bundle, in_tree) =
        (out.join(shards::DURATIONS), project.scratch.join(shards::DURATIONS));
    let written =
        SharedFolder::new(out).write(shards::DURATIONS, |file| how.durations.write_to(file));
    let written =
        [written.map_err(Error::io(in_bundle)), how.durations.write(&in_tree).map_err(Into::into)];
    written.into_iter().filter_map(Result::err).for_each(|error| project.warn(&error.to_string()));
    if let Some(others) =
        prepared.others.as_ref().filter(|_| project.request.cancel.signal().is_none())
    {
        bundle.run.errors.extend(others.build(project, options, &prepared.plan, out)?);
    }
    let problems = report.problems.iter().filter(|problem| problem.blocking);
    let faults = problems.filter_map(|problem| match &problem.error {
        rocsift_runner::Error::Invalid(_) => Some(2),
        error => blames_machine(error).then_some(3),
    });
    Ok(faults.chain(prepared.lacks_gpu.then_some(3)).max())
}

/// Builds the selected tests as [`run`] does, then repeats them to find those that fail only now
/// and then.
pub fn stress(
    request: &Request,
    options: &RunOptions,
    how: &StressOptions,
    observer: Observer<'_>,
) -> Result<Stressed, Error> {
    let project = Project::open(request, observer)?;
    let _lock = project.lock()?;
    let out = bundle_folder(&project, options)?;
    rocsift_report::claim(&out)?;
    let (folder, path) = (SharedFolder::new(&out), out.join(STRESS));
    let earlier = folder.withdraw(&[STRESS]).map_err(Error::io(&path))?;
    let started = Host::find(&project, options).and_then(|host| {
        bytecode::retire(&project)?;
        let preparation =
            Preparation { project: &project, options, host: &host, out: &out, last_written: None };
        Ok((preparation.prepare()?, host))
    });
    let (prepared, host) = started.inspect_err(|error| {
        if error.exit_status() == 2 {
            _ = earlier.restore();
        }
    })?;
    folder.remove(&["logs/stress"]).map_err(Error::io(&out))?;
    let runner = runner_options(&project, options, &host, &out)?;
    let on_round = |round| observer(Progress::Round(round));
    let mut report =
        rocsift_runner::stress(&listed(&prepared), &prepared.jobs, &runner, how, &on_round)?;
    report.problems.extend(prepared.errors);

    let written =
        folder.write_synced(STRESS, |file| Ok(serde_json::to_writer_pretty(file, &report)?));
    written.map_err(Error::io(&path))?;
    let exit_status = match report.signal {
        Some(signal) => 128 + signal as u8,
        None if prepared.lacks_gpu => 3,
        None => (!report.is_green()).into(),
    };
    Ok(Stressed { report, out, exit_status })
}

fn bundle_folder(project: &Project<'_>, options: &RunOptions) -> Result<PathBuf, Error> {
    let default = || project.build_dir.as_ref().unwrap_or(&project.root).join("rocsift-results");
    let out = options.out.clone().unwrap_or_else(default);
    rocsift_sys::create_ignored(&out).map_err(Error::io(&out))?;
    real(&out)
}

fn runner_options(
    project: &Project<'_>,
    options: &RunOptions,
    host: &Host,
    out: &Path,
) -> Result<Options, Error> {
    let mut how = Options::new(out);
    how.devices = host.devices();
    how.gpu_locks = Some(rocsift_runner::gpu_lock_folder());
    how.jobs = options.jobs;
    how.retries = options.retries;
    how.timeout = options.timeout;
    how.resume = options.resume;
    how.cancel = project.request.cancel.clone();
    how.adopt_orphans = options.adopt_orphans;
    how.durations = shards::known_durations(project, Some(out))?;
    Ok(how)
}

fn listed(prepared: &Prepared) -> Vec<Listed<'_>> {
    let suites = prepared.suites.listed.iter();
    suites
        .map(|listed| Listed::new(&listed.spec.suite, &*listed.adapter, &listed.inventory))
        .collect()
}
