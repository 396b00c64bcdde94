//! `smoke_result.json`: whether a selection names only targets and tests that exist.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use rocsift_pipeline::Error;
use serde::{Deserialize, Serialize};

use crate::{Mode, Pattern, files};

/// The result of checking a selection.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Smoke {
    /// How many executables are selected.
    pub selected: usize,
    /// How many targets Ninja listed.
    pub known_targets: usize,
    /// The selected executables that are not among them.
    pub invalid_targets: Vec<String>,
    /// The selected tests that ctest did not list, if it was asked.
    pub invalid_tests: Option<Vec<String>>,
    /// The kind of build that follows. For any but a selective one the result is marked advisory.
    pub mode: Option<Mode>,
    /// Tells this result from those of other lanes.
    pub label: Option<String>,
}

#[derive(Deserialize)]
struct Selection {
    executables: Option<Vec<String>>,
    tests_to_run: Option<Vec<String>>,
    regex_chunks: Option<Vec<String>>,
}

#[derive(Serialize)]
struct Document<'a> {
    verdict: &'a str,
    n_selected: usize,
    n_known_targets: usize,
    n_invalid_targets: usize,
    invalid_targets: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    mode: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    advisory: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    n_invalid_tests: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    invalid_tests: Option<&'a [String]>,
}

impl Smoke {
    /// Checks a `tests_to_run.json` against the saved output of `ninja -t targets all`, and that
    /// of `ctest -N`.
    pub fn check(selection: &Path, targets: &Path, ctest: Option<&Path>) -> Result<Self, Error> {
        let (executables, tests) =
            selected(&files::read(selection)?).map_err(Error::io(selection))?;
        let targets = files::read(targets)?;
        let targets: BTreeSet<_> = targets.lines().filter_map(target_in).collect();
        let listing = ctest.map(files::read).transpose()?;
        let listed = listing.as_ref().map(|text| text.lines().filter_map(test_in).collect());
        let unknown = |names: &BTreeSet<String>, known: &BTreeSet<&str>| {
            names.iter().filter(|name| !known.contains(name.as_str())).cloned().collect()
        };
        Ok(Self {
            selected: executables.len(),
            known_targets: targets.len(),
            invalid_targets: unknown(&executables, &targets),
            invalid_tests: listed.map(|listed| unknown(&tests, &listed)),
            mode: None,
            label: None,
        })
    }

    /// Each name that does not exist, in words. With none, the selection is valid.
    pub fn faults(&self) -> Vec<String> {
        let targets = self.invalid_targets.iter().map(|name| format!("{name} is no Ninja target"));
        let tests = self.invalid_tests.iter().flatten();
        targets.chain(tests.map(|name| format!("{name} is no ctest test"))).collect()
    }

    /// Writes it as JSON.
    pub fn write_json(&self, path: &Path) -> Result<(), Error> {
        let document = Document {
            verdict: if self.faults().is_empty() { "pass" } else { "fail" },
            n_selected: self.selected,
            n_known_targets: self.known_targets,
            n_invalid_targets: self.invalid_targets.len(),
            invalid_targets: &self.invalid_targets,
            mode: self.mode.map(Mode::as_str),
            advisory: self.mode.map(|mode| mode != Mode::Selective),
            label: self.label.as_deref(),
            n_invalid_tests: self.invalid_tests.as_ref().map(Vec::len),
            invalid_tests: self.invalid_tests.as_deref(),
        };
        files::write(path, &files::json(&document))
    }

    /// Writes it as a JUnit report of one case.
    pub fn write_junit(&self, path: &Path) -> Result<(), Error> {
        let mut status = TestCaseStatus::success();
        if let faults @ [first, ..] = &self.faults()[..] {
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message(first).set_description(faults.join("\n"));
        }
        let parts = [Some("smoke"), self.mode.map(Mode::as_str), self.label.as_deref()];
        let name = parts.into_iter().flatten().collect::<Vec<_>>().join(".");
        let mut case = TestCase::new("the selected targets exist", status);
        case.set_classname(&name);
        let mut suite = TestSuite::new(name);
        suite.add_test_case(case);
        let mut report = Report::new("dependency-parser");
        report.add_test_suite(suite);
        files::stream(path, |out| report.serialize(out).map_err(io::Error::other))
    }
}

/// The executables and the tests. Without expressions, tests go by their executables' names.
fn selected(json: &str) -> io::Result<(BTreeSet<String>, BTreeSet<String>)> {
    let fault = |what: &dyn std::fmt::Display| io::Error::other(format!("not a selection: {what}"));
    let Selection { executables, tests_to_run, regex_chunks } =
        serde_json::from_str(json).map_err(|error| fault(&error))?;
    if executables.is_none() && tests_to_run.is_none() {
        return Err(fault(&"it has neither `executables` nor `tests_to_run`"));
    }
    let executables: BTreeSet<_> = executables.into_iter().chain(tests_to_run).flatten().collect();
    let tests = match regex_chunks {
        Some(chunks) => chunks.iter().flat_map(|chunk| Pattern::names_in(chunk)).collect(),
        None => {
            executables.iter().filter_map(|path| path.rsplit('/').next()).map(Into::into).collect()
        }
    };
    Ok((executables, tests))
}

/// The name in `bin/test_a: CXX_EXECUTABLE_LINKER`.
fn target_in(line: &str) -> Option<&str> {
    Some(line.rsplit_once(": ").map_or(line, |(name, _)| name).trim()).filter(|it| !it.is_empty())
}

/// The name in `  Test  #7: gemm (Disabled)`.
fn test_in(line: &str) -> Option<&str> {
    let numbered = line.trim().strip_prefix("Test")?.trim_start().strip_prefix('#')?;
    Some(numbered.split_once(": ")?.1.trim_end_matches(" (Disabled)"))
}
