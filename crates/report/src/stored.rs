//! The JSON files of a bundle: their names, their shapes, and reading them back.

use std::borrow::Cow;
use std::io::{BufReader, Read};
use std::path::Path;

use rocsift_inventory::TestResult;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::write::Contents;
use crate::{
    Bundle, Counts, Error, Outcome, Run, Savings, Settings, Shadow, SkipGroup, Untested, files,
    savings,
};

pub(crate) const MANIFEST: &str = "manifest.json";
pub(crate) const JUNIT: &str = "junit.xml";
pub(crate) const SUMMARY: &str = "summary.md";
pub(crate) const PAGE: &str = "report.html";
pub(crate) const PYTEST: &str = "pytest-report.json";
const RESULTS: &str = "results.json";
pub(crate) const SELECTION: &str = "selection.json";
pub(crate) const RUNS: &str = "runs.json";

/// Every file that this crate writes, the manifest first.
pub(crate) const ALL: [&str; 8] =
    [MANIFEST, RESULTS, SELECTION, RUNS, JUNIT, SUMMARY, PAGE, PYTEST];

const SCHEMA: u32 = 1;
const LARGEST_FILE: u64 = 2 << 30;

#[derive(Serialize)]
struct Document<T> {
    schema: u32,
    #[serde(flatten)]
    body: T,
}

#[derive(Serialize)]
struct ManifestOut<'a> {
    rocsift: &'static str,
    green: bool,
    verdict: Outcome,
    headline: &'a str,
    problems: &'a [String],
    warnings: &'a [String],
    counts: Counts,
    lane: String,
    #[serde(flatten)]
    run: &'a Run,
    selection: &'a Savings,
    shadow_result: &'a Option<Shadow>,
    skips: &'a [SkipGroup],
    #[serde(skip_serializing_if = "Option::is_none")]
    settings: Option<&'a Settings>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    runs: Vec<&'a Run>,
}

/// The part of a manifest that is read back.
#[derive(Deserialize)]
pub(crate) struct Manifest {
    green: bool,
    counts: Counts,
    #[serde(flatten)]
    pub(crate) run: Run,
    #[serde(default)]
    settings: Settings,
    /// The runs of a merge.
    #[serde(default)]
    pub(crate) runs: Vec<Run>,
}

#[derive(Serialize)]
struct ResultsOut<'a> {
    tests: Vec<ResultOut<'a>>,
    untested: &'a [Untested],
}

#[derive(Serialize)]
struct ResultOut<'a> {
    #[serde(flatten)]
    result: &'a TestResult,
    /// The cases of all shards, if the result was joined from theirs.
    #[serde(rename = "cases", skip_serializing_if = "Vec::is_empty")]
    joined: Vec<&'a TestResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lane: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skip_category: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    spared: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    missed: bool,
}

#[derive(Deserialize)]
struct Results {
    tests: Vec<TestResult>,
}

/// What a folder brings to a merge. A merged bundle keeps this, so that it can be merged again.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Runs<'a> {
    pub(crate) runs: Cow<'a, [Bundle]>,
    /// The folders that were given and held no finished run.
    pub(crate) unfinished: Cow<'a, [String]>,
}

pub(crate) fn write_manifest(dir: &Path, contents: &Contents) -> Result<(), Error> {
    let Contents { ledger, report, .. } = contents;
    let merged = if ledger.merged { ledger.bundles } else { &[] };
    let manifest = ManifestOut {
        rocsift: env!("CARGO_PKG_VERSION"),
        green: report.verdict.is_green(),
        verdict: report.verdict.outcome,
        headline: &report.verdict.headline,
        problems: &report.verdict.problems,
        warnings: &report.verdict.warnings,
        counts: report.verdict.counts,
        lane: ledger.run.lane(),
        run: ledger.run,
        selection: &report.savings,
        shadow_result: &report.shadow,
        skips: &report.skips,
        settings: ledger.bundles.first().filter(|_| !ledger.merged).map(|only| &only.settings),
        runs: merged.iter().map(|bundle| &bundle.run).collect(),
    };
    write(dir, MANIFEST, manifest)
}

pub(crate) fn write_results(dir: &Path, contents: &Contents) -> Result<(), Error> {
    let ledger = contents.ledger;
    let tests = ledger.entries.iter().zip(&contents.categories).filter_map(|(entry, category)| {
        Some(ResultOut {
            result: entry.result.as_deref()?,
            joined: entry
                .parts
                .iter()
                .filter(|_| entry.parts.len() > 1)
                .flat_map(|(_, it)| &it.cases)
                .collect(),
            lane: ledger.merged.then(|| ledger.lane_name(entry)),
            skip_category: *category,
            spared: savings::is_spared(ledger, entry),
            missed: savings::is_missed(ledger, entry),
        })
    });
    write(dir, RESULTS, ResultsOut { tests: tests.collect(), untested: &contents.report.untested })
}

pub(crate) fn write(dir: &Path, name: &str, body: impl Serialize) -> Result<(), Error> {
    files::write_json(dir, name, &Document { schema: SCHEMA, body })
}

/// Whether a complete bundle may lack this file.
pub(crate) fn is_optional(name: &str) -> bool {
    [SELECTION, RUNS, PYTEST].contains(&name)
}

/// Whether a run or a merge finished writing to `dir`.
pub(crate) fn is_bundle(dir: &Path) -> bool {
    dir.join(MANIFEST).symlink_metadata().is_ok()
}

/// Whether a merge wrote to `dir`, even if it did not finish.
pub(crate) fn is_merge(dir: &Path) -> bool {
    dir.join(RUNS).symlink_metadata().is_ok()
}

/// The run in `dir`, or the runs that were merged into it.
pub(crate) fn read_runs(dir: &Path) -> Result<Runs<'static>, Error> {
    let Manifest { green, counts, mut run, settings, runs } = read(dir, MANIFEST)?;
    if !runs.is_empty() {
        let merged: Runs = read(dir, RUNS)?;
        if merged.runs.len() != runs.len() {
            let problem = format!("its {RUNS} and its {MANIFEST} are not of the same merge");
            return Err(Error::bundle(dir, problem));
        }
        return Ok(merged);
    }
    let results = read::<Results>(dir, RESULTS)?.tests;
    if Counts::of(&results) != counts {
        run.errors.push(format!("its {RESULTS} and its {MANIFEST} are not of the same run"));
    }
    let mut bundle = Bundle { run, plan: read(dir, SELECTION)?, results, settings };
    if !green && bundle.is_green() {
        bundle.run.errors.push(format!("its {MANIFEST} says that it failed"));
    }
    Ok(Runs { runs: vec![bundle].into(), ..Runs::default() })
}

/// Checks the version first, so that a newer format is not mistaken for a broken one.
pub(crate) fn read<T: DeserializeOwned>(dir: &Path, name: &str) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Version {
        schema: u32,
    }
    match parse::<Version>(dir, name)?.schema {
        SCHEMA => parse(dir, name),
        other => Err(Error::bundle(
            &dir.join(name),
            format!("has schema {other}, not {SCHEMA}; use the rocsift release that wrote it"),
        )),
    }
}

fn parse<T: DeserializeOwned>(dir: &Path, name: &str) -> Result<T, Error> {
    let path = dir.join(name);
    let file = files::open(dir, Path::new(name)).map_err(Error::reading(&path))?;
    serde_json::from_reader(BufReader::new(file.take(LARGEST_FILE))).map_err(|cause| {
        let cause = crate::text::cut(&cause.to_string(), 300);
        Error::bundle(&path, format!("{cause}; it is damaged, so fetch or run this bundle again"))
    })
}
