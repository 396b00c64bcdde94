//! Runs past commits in a scratch copy as the main branch's job would, with records.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rocsift_change::Repository;
use rocsift_pipeline::{
    Config, Error, Inspection, Observer, Progress, Recording, Request, RunOptions,
};
use rocsift_report::Report;
use rocsift_runner::{Event, TestResult};

use crate::copy::Copy;
use crate::history::{self, History, ReplayedCommit};

/// The seconds of each result, by suite, test and GoogleTest case.
type Times = BTreeMap<[String; 3], f64>;

/// Builds and tests the last `count` commits in order, each with the records of those before it.
///
/// The commit before them runs in full. A test weighs what it took when it first ran, so that a busy
/// machine does not change the shares. Every commit gets today's `rocsift.toml`.
pub fn history_with_records(
    request: &Request,
    count: usize,
    timeout: Option<Duration>,
    observer: Observer<'_>,
) -> Result<History, Error> {
    let project = Inspection::open(request, observer)?;
    let mut past = history::latest(&project, count + 1, observer)?;
    let Some(start) = past.pop().filter(|_| !past.is_empty()) else {
        return Err(Error::Usage("one commit is too few to replay with records".into()));
    };
    let copy = Copy::of(&project, request, observer)?;
    let repository = Repository::discover(&copy.path(project.top()))?;
    let configuration = copy.path(&project.root().join(Config::FILE_NAME));
    let run = |commit: &str, is_first: bool| -> Result<(Report, Times), Error> {
        repository.commit_again(project.top(), commit, &configuration)?;
        let (mut request, mut how) = (copy.request.clone(), RunOptions::default());
        (request.all, request.recording) = (is_first, Recording::Always);
        (request.base, how.timeout) = ((!is_first).then(|| "HEAD~1".into()), timeout);
        let times = Mutex::new(Times::new());
        let note = |progress: Progress<'_>| {
            if let Progress::Test(Event::Finished(result)) = progress {
                times.lock().unwrap_or_else(PoisonError::into_inner).extend(seconds(result));
            }
        };
        let report = copy.run(&request, how, &note)?.report;
        Ok((report, times.into_inner().unwrap_or_else(PoisonError::into_inner)))
    };

    observer(Progress::Stage(&format!("Running every test at {:.10}", start.id)));
    let (report, mut weights) = run(&start.id, true)?;
    if report.verdict.counts.passed == 0 {
        let headline = report.verdict.headline;
        return Err(Error::Usage(format!("no test passes at {:.10}: {headline}", start.id)));
    }
    let (total, mut commits) = (past.len(), Vec::new());
    for (position, commit) in (1..).zip(past.into_iter().rev()) {
        observer(Progress::Stage(&format!("[{position}/{total}] Running {:.10}", commit.id)));
        let (report, times) = run(&commit.id, false)?;
        let spent =
            times.into_iter().fold(0.0, |sum, (it, own)| sum + *weights.entry(it).or_insert(own));
        commits.push(ReplayedCommit {
            id: commit.id,
            subject: commit.subject,
            tests: report.savings.selected,
            building: report.savings.build.map(history::share_of_building),
            testing: spent / weights.values().sum::<f64>().max(f64::MIN_POSITIVE),
            widened: None,
            partial: false,
            failed: Some(report.failures.len()),
        });
    }
    commits.reverse();
    Ok(History::of(commits, true))
}

fn seconds(result: &TestResult) -> Times {
    let parts = if result.cases.is_empty() { std::slice::from_ref(result) } else { &result.cases };
    let timed = |part: &TestResult| {
        let name = [&result.suite, &result.name, &part.name].map(String::clone);
        (name, part.attempts.first().map_or(0.0, |attempt| attempt.seconds))
    };
    parts.iter().map(timed).collect()
}
