//! The end of a run or a merge: failures with their output, what went untested, and the verdict.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use rocsift_pipeline::report::{Failure, Github, Report, plain, plain_lines};

use super::progress::{Console, outcome};
use super::style::{BAD, BOLD, DIM, GOOD, NOTABLE};
use super::{count, table};
use crate::print;

const FAILURES_SHOWN: usize = 20;
const LOG_LINES: usize = 30;
const LOG_BYTES: u64 = 8 << 10;

/// Prints the report, and hands it to GitHub Actions if that is where we are.
/// `place` completes "not tested ...".
pub(crate) fn publish(report: &Report, bundle: &Path, place: &str) -> anyhow::Result<()> {
    let github = Github::from_env();
    if let Some(Err(error)) = github.as_ref().map(|github| github.append_summary(report)) {
        Console::new().warn(&error.to_string());
    }
    print(|out| {
        summary(out, report, bundle, place)?;
        github.iter().try_for_each(|github| out.write_all(github.annotations(report).as_bytes()))
    })
}

fn summary(out: &mut dyn Write, report: &Report, bundle: &Path, place: &str) -> io::Result<()> {
    for failure in report.failures.iter().take(FAILURES_SHOWN) {
        describe(out, failure, bundle)?;
    }
    if let more @ 1.. = report.failures.len().saturating_sub(FAILURES_SHOWN) {
        writeln!(out, "\n{DIM}and {more} more{DIM:#}")?;
    }
    let untested = report.untested.iter();
    let untested: Vec<_> =
        untested.filter_map(|test| Some((test.name.clone(), test.needs.as_ref()?))).collect();
    if !untested.is_empty() {
        let tests = count(untested.len(), "test");
        writeln!(out, "\n{NOTABLE}Affected, but not tested {place}:{NOTABLE:#} {tests}")?;
        let rows = untested.into_iter().map(|(name, needs)| (name, format!("needs {needs}")));
        table(out, rows, FAILURES_SHOWN)?;
    }
    writeln!(out)?;
    if let Some(shadow) = &report.shadow {
        writeln!(
            out,
            "{BOLD}Shadow run:{BOLD:#} selection would have missed {}, spared {}, and saved {:.1} of {:.1} s",
            count(shadow.missed, "failure"),
            count(shadow.spared, "test"),
            shadow.saved_seconds,
            shadow.total_seconds
        )?;
    }
    let verdict = &report.verdict;
    verdict
        .warnings
        .iter()
        .try_for_each(|text| writeln!(out, "{NOTABLE}warning:{NOTABLE:#} {}", plain_lines(text)))?;
    verdict
        .problems
        .iter()
        .try_for_each(|text| writeln!(out, "{BAD}error:{BAD:#} {}", plain_lines(text)))?;
    let style = if verdict.is_green() { GOOD } else { BAD };
    writeln!(out, "{style}{}{style:#}", plain(&verdict.headline))?;
    writeln!(out, "{DIM}Report: {}{DIM:#}", plain(&bundle.join("report.html").to_string_lossy()))
}

fn describe(out: &mut dyn Write, failure: &Failure, bundle: &Path) -> io::Result<()> {
    let result = &failure.result;
    let missed = if failure.missed { " (selection would have missed it)" } else { "" };
    writeln!(out, "\n{}{BAD}{missed}{BAD:#}", outcome(result))?;
    let failed = result.attempts.iter().rev().find(|attempt| !attempt.status.is_good());
    let log = failed
        .and_then(|attempt| ending(&bundle.join(attempt.log.as_ref()?)).ok())
        .unwrap_or_default();
    let lines: Vec<_> = log.lines().collect();
    for line in &lines[lines.len().saturating_sub(LOG_LINES)..] {
        writeln!(out, "  {DIM}|{DIM:#} {}", plain_lines(line))?;
    }
    result
        .repeat
        .iter()
        .try_for_each(|command| writeln!(out, "  {DIM}repeat:{DIM:#} {}", plain(command)))
}

fn ending(log: &Path) -> io::Result<String> {
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(LOG_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
