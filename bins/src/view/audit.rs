//! The findings of `rocsift audit`. Each list shows up to `most` rows.

use std::io::{self, Write};

use rocsift_audit::{
    CostlyCall, History, Mutation, Mutations, Saving, Survey, SurveyedFile, Verification,
};
use rocsift_pipeline::report::plain_lines;

use super::style::{BAD, BOLD, DIM, GOOD};
use super::{count, table};

pub(crate) fn survey(out: &mut dyn Write, survey: &Survey, most: usize) -> io::Result<()> {
    let row = |file: &SurveyedFile| (file.path.clone(), file.reason.clone());
    writeln!(out, "{} and {}", count(survey.files, "file"), count(survey.tests, "test"))?;
    writeln!(out, "{BOLD}No test reaches{BOLD:#} {}", count(survey.unreached.len(), "file"))?;
    table(out, survey.unreached.iter().map(row), most)?;
    let everything = count(survey.select_everything.len(), "file");
    writeln!(
        out,
        "{BOLD}Everything is selected by{BOLD:#} {everything} {DIM}(a [[rule]] can explain a file){DIM:#}"
    )?;
    table(out, survey.select_everything.iter().map(row), most)?;
    if !survey.costly_headers.is_empty() {
        writeln!(out, "{BOLD}The costliest headers{BOLD:#}")?;
    }
    let headers = survey.costly_headers.iter().map(|header| {
        (
            header.path.clone(),
            format!("{}, {}", count(header.units, "unit"), count(header.tests, "test")),
        )
    });
    table(out, headers, most)?;
    let unbounded = count(survey.unbounded_tests.len(), "test");
    writeln!(
        out,
        "{BOLD}Cannot be bounded:{BOLD:#} {unbounded} {DIM}(these run whenever any output is affected){DIM:#}"
    )?;
    table(
        out,
        survey.unbounded_tests.iter().map(|test| (test.name.clone(), test.suite.clone())),
        most,
    )?;
    calls(out, &survey.calls, &survey.bounds, most)
}

fn calls(
    out: &mut dyn Write,
    calls: &[CostlyCall],
    bounds: &[String],
    most: usize,
) -> io::Result<()> {
    if !calls.is_empty() {
        writeln!(out, "{BOLD}The costliest calls{BOLD:#} {DIM}(of {}){DIM:#}", calls.len())?;
    }
    let rows = calls.iter().map(|CostlyCall { call, tests, commits, runs, .. }| {
        let makers = if *tests == 0 { "the build".into() } else { count(*tests, "test") };
        let cost = format!("{} in {}", count(*runs, "run"), count(*commits, "commit"));
        (call.to_string(), format!("{cost}; lets {makers} {}", call.can))
    });
    table(out, rows, most)?;
    if !bounds.is_empty() {
        writeln!(
            out,
            "\n# To close them, read the calls and list under `paths` all that they reach."
        )?;
    }
    bounds.iter().try_for_each(|bound| writeln!(out, "{}", plain_lines(bound)))
}

pub(crate) fn history(out: &mut dyn Write, history: &History, most: usize) -> io::Result<()> {
    let commits = history.commits.iter().map(|commit| {
        let mut remark = count(commit.tests, "test");
        remark.extend(commit.building.map(|share| format!(", {} of the build", percent(share))));
        remark.extend(history.timed.then(|| format!(", {} of the time", percent(commit.testing))));
        remark.extend(commit.failed.filter(|&it| it > 0).map(|it| format!("; {it} failed")));
        remark.extend(commit.partial.then_some("; partly replayed"));
        remark.extend(commit.widened.as_ref().map(|why| format!("; {why}")));
        (format!("{:.10} {:.48}", commit.id, commit.subject), remark)
    });
    table(out, commits, most)?;
    savings(out, history)?;
    calls(out, &history.calls, &history.bounds, most)
}

pub(crate) fn savings(out: &mut dyn Write, history: &History) -> io::Result<()> {
    let (commits, testing) = (count(history.commits.len(), "commit"), range(history.testing));
    let building = history.building.map(|it| format!("{} of build steps and ", range(it)));
    let building = building.unwrap_or_default();
    let measure = if history.timed { "test time" } else { "tests" };
    writeln!(
        out,
        "{BOLD}Over {commits}, selection saves {building}{testing} of {measure}{BOLD:#}"
    )?;
    match history.commits.iter().filter(|commit| commit.partial).count() {
        0 => Ok(()),
        partial => writeln!(
            out,
            "{DIM}{} also changed build files or files that are gone. The lower figures take those to select everything.{DIM:#}",
            count(partial, "commit")
        ),
    }
}

pub(crate) fn verification(
    out: &mut dyn Write,
    found: &Verification,
    most: usize,
) -> io::Result<()> {
    let (checked, unchecked) = (count(found.checked, "compile step"), found.unchecked);
    writeln!(out, "Checked {checked}; {unchecked} more are unbuilt or out of date")?;
    let missing =
        found.missing.iter().map(|it| (it.path.clone(), format!("read for {}", it.output)));
    table(out, missing, most)?;
    let style = if found.missing.is_empty() { GOOD } else { BAD };
    let (missing, recorded, extra) = (found.missing.len(), found.recorded, found.extra);
    writeln!(
        out,
        "{style}The graph lacks {missing} of {recorded} recorded dependencies{style:#}, and has {extra} more"
    )
}

pub(crate) fn mutations(out: &mut dyn Write, found: &Mutations, most: usize) -> io::Result<()> {
    let mutations = &found.mutations;
    let name = |it: &Mutation| match &it.function {
        Some(function) => format!("{function} in {}", it.path),
        None => it.path.clone(),
    };
    let rows = mutations.iter().map(|it| {
        (
            name(it),
            format!("{} selected, {} failed, {} missed", it.selected, it.failed, it.missed.len()),
        )
    });
    table(out, rows, most)?;
    let missed = mutations.iter().flat_map(|it| {
        it.missed.iter().map(|test| (test.name.clone(), format!("fails with {} broken", name(it))))
    });
    let missed: Vec<_> = missed.collect();
    if !missed.is_empty() {
        writeln!(out, "{BAD}Missed{BAD:#}")?;
        table(out, missed.iter().cloned(), most)?;
    }
    let (selected, failed) =
        mutations.iter().fold((0, 0), |(s, f), it| (s + it.selected, f + it.failed));
    let style = if missed.is_empty() { GOOD } else { BAD };
    let is_by_function = mutations.iter().any(|it| it.function.is_some());
    let broken = if is_by_function { "broken function" } else { "broken file" };
    let (failures, files) = (count(failed, "failure"), count(mutations.len(), broken));
    let narrowings = mutations.iter().filter_map(|it| it.records).map(|it| (it.with, it.without));
    if let Some((with, without)) = narrowings.reduce(|sum, it| (sum.0 + it.0, sum.1 + it.1)) {
        writeln!(
            out,
            "Records selected {}, where the graph alone selects {without}",
            count(with, "test")
        )?;
    }
    writeln!(
        out,
        "{style}Selection missed {} of {failures}{style:#} over {files}, and ran {}",
        missed.len(),
        count(selected, "test")
    )
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn range(saving: Saving) -> String {
    let (least, most) = (percent(saving.at_least), percent(saving.at_most));
    if least == most { least } else { format!("{least} to {most}") }
}
