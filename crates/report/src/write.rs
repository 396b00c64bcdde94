//! Turns a ledger into a bundle's files.

use std::path::Path;

use rocsift_inventory::{Status, TestResult};
use serde::Serialize;

use crate::ledger::Ledger;
use crate::logs::Excerpts;
use crate::{
    Bundle, Error, Savings, Shadow, SkipGroup, Verdict, files, junit, page, pytest_json, savings,
    skips, stored, summary,
};

/// What a written bundle says, for the terminal and for [`Github`](crate::Github).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Whether it is green, and why.
    pub verdict: Verdict,
    /// The results that are bad or flaky, the blocking failures first.
    pub failures: Vec<Failure>,
    /// The affected tests that no lane executed.
    pub untested: Vec<Untested>,
    /// The skips by category, the largest group first.
    pub skips: Vec<SkipGroup>,
    /// The size of the selection.
    pub savings: Savings,
    /// What a shadow run found.
    pub shadow: Option<Shadow>,
    /// The text of `summary.md`.
    pub summary: String,
}

/// A result that is bad or flaky.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The lane that it ran in.
    pub lane: String,
    /// The result.
    pub result: TestResult,
    /// Whether this is a shadow run, and selection would have missed the failure.
    pub missed: bool,
}

/// An affected test that was skipped, incompatible or not run wherever it was planned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Untested {
    /// The suite's name.
    pub suite: String,
    /// The test's name.
    pub name: String,
    /// The hardware that would test it, if that is known.
    pub needs: Option<String>,
}

/// All that the writers of the single files draw on.
pub(crate) struct Contents<'a> {
    pub(crate) ledger: &'a Ledger<'a>,
    pub(crate) report: &'a Report,
    pub(crate) excerpts: Excerpts<'a>,
    /// The skip category of each of the ledger's entries.
    pub(crate) categories: Vec<Option<&'a str>>,
}

impl Bundle {
    /// Writes the bundle's files to `dir`, beside the logs that the results name.
    ///
    /// The manifest goes last, so a folder that has one is complete.
    pub fn write(&self, dir: &Path) -> Result<Report, Error> {
        crate::clear(dir)?;
        stored::write(dir, stored::SELECTION, &self.plan)?;
        write(dir, &Ledger::of_run(self), Vec::new())
    }
}

/// `problems` are those that a merge found, each with whether it blocks.
pub(crate) fn write(
    dir: &Path,
    ledger: &Ledger,
    problems: Vec<(String, bool)>,
) -> Result<Report, Error> {
    let categories = skips::categories(ledger);
    let report = Report {
        verdict: Verdict::of(ledger, problems),
        failures: failures(ledger),
        untested: ledger.untested(),
        skips: skips::groups(ledger, &categories),
        savings: Savings::of(ledger),
        shadow: Shadow::of(ledger),
        summary: String::new(),
    };
    let excerpts = Excerpts::read(dir, ledger);
    let contents = Contents { ledger, report: &report, excerpts, categories };
    let summary = summary::render(&contents);
    stored::write_results(dir, &contents)?;
    files::write(dir, stored::JUNIT, |out| junit::write(out, &contents))?;
    files::write(dir, stored::SUMMARY, |out| out.write_all(summary.as_bytes()))?;
    files::write(dir, stored::PAGE, |out| page::write(out, &contents))?;
    if let Some(document) = pytest_json::document(&contents) {
        files::write_json(dir, stored::PYTEST, &document)?;
    }
    stored::write_manifest(dir, &contents)?;
    Ok(Report { summary, ..report })
}

/// A GoogleTest program's failures are those of its cases, each named `program::Suite.Case`.
fn failures(ledger: &Ledger) -> Vec<Failure> {
    let mut failures = Vec::new();
    for entry in &ledger.entries {
        let lane = &ledger.lanes[entry.lane];
        for found in
            entry.details().filter(|it| !matches!(it.status, Status::Passed | Status::Skipped))
        {
            let mut result = found.clone();
            if result.suite.is_empty() {
                (result.suite, result.name) =
                    (entry.suite.into(), format!("{}::{}", entry.name, found.name));
            }
            (result.blocking, result.cases) = (found.blocking && lane.blocking, Vec::new());
            failures.push(Failure {
                lane: lane.name.clone(),
                result,
                missed: savings::is_missed(ledger, entry),
            });
        }
    }
    // Cases that never ran, or do not block, must not crowd out the others.
    failures.sort_by_key(|Failure { result, .. }| {
        (
            result.status == Status::Flaky,
            !result.blocking,
            result.blocking && result.status == Status::NotRun,
        )
    });
    failures
}
