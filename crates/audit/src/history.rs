//! Replays past commits against today's graph, to estimate what selection would have saved.

use std::path::PathBuf;

use rocsift_change::{ChangedFile, Commit};
use rocsift_inventory::BuildSteps;
use rocsift_pipeline::{Error, Inspection, Observer, Plan, PlannedTest, Progress, Request};
use rocsift_runner::Durations;
use rocsift_selector::Decision;
use serde::Serialize;

use crate::calls::{self, CostlyCall};

/// What selection would have done with the latest commits.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct History {
    /// The commits along first parents, newest first.
    pub commits: Vec<ReplayedCommit>,
    /// The share of build steps saved. `None` if there is no build.
    pub building: Option<Saving>,
    /// The share of testing saved: of time if `timed`, or else of tests.
    pub testing: Saving,
    /// Whether tests are weighed by recorded durations.
    pub timed: bool,
    /// The calls that open capabilities, the costliest first.
    pub calls: Vec<CostlyCall>,
    /// The `[[bound]]` entries that would close the costly ones, once their paths are complete.
    pub bounds: Vec<String>,
}

/// A mean over commits, from 0 to 1.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Saving {
    /// If every commit that is only partly replayed had selected everything.
    pub at_least: f64,
    /// If the part that is not replayed had selected nothing.
    pub at_most: f64,
}

/// One commit, as if it were made today.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReplayedCommit {
    /// Its id.
    pub id: String,
    /// Its message's first line.
    pub subject: String,
    /// How many tests it selects.
    pub tests: usize,
    /// The share of the build that those need. `None` if there is no build.
    pub building: Option<f64>,
    /// Their share of all testing.
    pub testing: f64,
    /// Why it selects everything, if it does.
    pub widened: Option<String>,
    /// Whether it also changed build files, or files that are gone now. Those are left out.
    pub partial: bool,
    /// How many results were bad or flaky, if it was run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<usize>,
}

/// Replays the last `count` commits. Nothing is checked out, configured or built.
pub fn history(request: &Request, count: usize, observer: Observer<'_>) -> Result<History, Error> {
    let mut project = Inspection::open(request, observer)?;
    let past = latest(&project, count, observer)?;
    let durations = project.durations()?;
    let (mut commits, mut timed, mut changes) = (Vec::new(), false, Vec::new());
    for commit in past {
        let replayed = replayable(&project, &commit.files);
        let plan = project.plan_files(replayed.clone())?;
        timed = plan.tests.iter().any(|test| durations.get(&test.suite, &test.name).is_some());
        commits.push(ReplayedCommit {
            id: commit.id,
            subject: commit.subject,
            tests: plan.selected().count(),
            building: plan.steps.map(share_of_building),
            testing: share_of_testing(&plan, &durations),
            widened: plan.widened.first().map(ToString::to_string),
            partial: replayed.len() < commit.files.len(),
            failed: None,
        });
        changes.push(replayed);
    }
    let calls = calls::rank(&mut project, changes)?;
    let bounds = calls::propose(&calls, project.tests()?.1.len());
    Ok(History { calls, bounds, ..History::of(commits, timed) })
}

impl History {
    pub(crate) fn of(commits: Vec<ReplayedCommit>, timed: bool) -> Self {
        let is_built = commits.iter().any(|commit| commit.building.is_some());
        let building = is_built.then(|| saving(&commits, |commit| commit.building.unwrap_or(1.0)));
        let testing = saving(&commits, |commit| commit.testing);
        Self { commits, building, testing, timed, calls: Vec::new(), bounds: Vec::new() }
    }
}

/// Up to `count` commits along first parents, newest first.
pub(crate) fn latest(
    project: &Inspection<'_>,
    count: usize,
    observer: Observer<'_>,
) -> Result<Vec<Commit>, Error> {
    let past = project.repository().map(|repository| repository.history(count)).transpose()?;
    let no_history =
        || Error::Usage(format!("{} has no git history to replay", project.root().display()));
    let past = past.filter(|past| !past.is_empty()).ok_or_else(no_history)?;
    if past.len() < count {
        observer(Progress::Warning(&format!("only {} commits are at hand", past.len())));
    }
    Ok(past)
}

pub(crate) fn share_of_building(steps: BuildSteps) -> f64 {
    steps.needed as f64 / steps.total.max(1) as f64
}

/// The files of a commit that are still there, and that are no build files.
pub(crate) fn replayable(project: &Inspection<'_>, files: &[ChangedFile]) -> Vec<PathBuf> {
    let is_there = |file: &&ChangedFile| file.path.symlink_metadata().is_ok();
    let files = files.iter().filter(is_there).filter(|file| !project.is_configure_input(file));
    files.map(|file| file.path.clone()).collect()
}

/// A test with no recorded time weighs as much as the mean of the others.
fn share_of_testing(plan: &Plan, durations: &Durations) -> f64 {
    let recorded = |test: &PlannedTest| durations.get(&test.suite, &test.name);
    let known: Vec<_> = plan.tests.iter().filter_map(recorded).collect();
    let usual = if known.is_empty() { 1.0 } else { known.iter().sum::<f64>() / known.len() as f64 };
    let (mut selected, mut all) = (0.0, f64::MIN_POSITIVE);
    for test in &plan.tests {
        let seconds = recorded(test).unwrap_or(usual);
        all += seconds;
        selected += if test.decision == Decision::Run { seconds } else { 0.0 };
    }
    selected / all
}

fn saving(commits: &[ReplayedCommit], share: fn(&ReplayedCommit) -> f64) -> Saving {
    let mean = |partial_too: bool| {
        let counted = commits.iter().filter(|commit| partial_too || !commit.partial);
        counted.fold(0.0, |sum, commit| sum + 1.0 - share(commit)) / commits.len() as f64
    };
    Saving { at_least: mean(false), at_most: mean(true) }
}
