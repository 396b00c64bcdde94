//! `report.html`: the files under `page/`, with the ledger inside as JSON.
//!
//! The scripts put users' text on the page only as text nodes, and the page's content security
//! policy forbids all network access.

use std::collections::HashSet;
use std::io::{self, Write};

use indexmap::IndexSet;
use rocsift_inventory::{Attempt, Fault, Status, TestResult};
use serde::Serialize;

use crate::ledger::{self, Entry};
use crate::write::Contents;
use crate::{ChangedFile, Run, Savings, Shadow, SkipGroup, Verdict, logs, savings, text};

const TEMPLATE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
const SCRIPT: &str = concat!(
    include_str!("page/model.js"),
    include_str!("page/elements.js"),
    include_str!("page/tests.js"),
    include_str!("page/grid.js"),
    include_str!("page/timeline.js"),
    include_str!("page/panels.js"),
    include_str!("page/main.js"),
);

#[derive(Serialize)]
struct Data<'a> {
    version: &'static str,
    green: bool,
    merged: bool,
    verdict: &'a Verdict,
    run: &'a Run,
    runs: Vec<(String, &'a Run)>,
    lanes: Vec<(&'a str, bool)>,
    savings: &'a Savings,
    shadow: &'a Option<Shadow>,
    skips: &'a [SkipGroup],
    changes: IndexSet<&'a ChangedFile>,
    widened: IndexSet<&'a String>,
    untested: usize,
    rows: Vec<Row<'a>>,
    cases: Vec<GoodCase<'a>>,
    strings: IndexSet<&'a str>,
}

/// A position in [`Data::strings`]. Most text of a large run repeats.
type Text = usize;

/// Lane, run, suite, name, state, flags, reason, chain, message, skip category, attempts, and the
/// rest. `model.js` gives them names.
#[derive(Serialize)]
struct Row<'a>(
    usize,
    usize,
    Text,
    &'a str,
    Text,
    u8,
    Text,
    Vec<Text>,
    Text,
    Text,
    Vec<Try<'a>>,
    Rare<'a>,
);

/// A GoogleTest case that passed or skipped itself, of which there may be 200,000: its program's
/// row, its name, state, message and milliseconds.
#[derive(Serialize)]
struct GoodCase<'a>(usize, &'a str, Text, Text, i64);

/// Status, start and length in milliseconds, GPUs, log, fault, excerpt.
#[derive(Serialize)]
struct Try<'a>(Text, i64, i64, &'a [usize], Option<&'a str>, Option<Fault>, Option<&'a str>);

#[derive(Serialize)]
struct Rare<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    repeat: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    needs: Option<&'a str>,
    /// The planned test, where the name differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    whole: Option<Text>,
    /// The GoogleTest program, if this is one of its cases.
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<Text>,
}

pub(crate) fn write(out: &mut dyn Write, contents: &Contents) -> io::Result<()> {
    let mut rest = TEMPLATE;
    while let Some((before, after)) = rest.split_once("{{") {
        let (name, after) = after.split_once("}}").unwrap_or((after, ""));
        let filling = match name {
            "style" => STYLE.to_owned(),
            "script" => SCRIPT.to_owned(),
            "headline" => text::html(&text::line(&contents.report.verdict.headline)),
            // Without `<`, nothing can end the element that holds it.
            _ => serde_json::to_string(&data(contents))?.replace('<', "\\u003c"),
        };
        write!(out, "{before}{filling}")?;
        rest = after;
    }
    out.write_all(rest.as_bytes())
}

fn data<'a>(contents: &'a Contents) -> Data<'a> {
    let Contents { ledger, report, .. } = contents;
    let mut rows = Rows {
        contents,
        untested: report.untested.iter().map(|test| (&*test.suite, &*test.name)).collect(),
        rows: Vec::new(),
        cases: Vec::new(),
        strings: IndexSet::new(),
    };
    for (entry, category) in ledger.entries.iter().zip(&contents.categories) {
        rows.add(entry, *category);
    }
    Data {
        version: env!("CARGO_PKG_VERSION"),
        green: report.verdict.is_green(),
        merged: ledger.merged,
        verdict: &report.verdict,
        run: ledger.run,
        runs: ledger.bundles.iter().map(|bundle| (bundle.run.label(), &bundle.run)).collect(),
        lanes: ledger.lanes.iter().map(|lane| (&*lane.name, lane.blocking)).collect(),
        savings: &report.savings,
        shadow: &report.shadow,
        skips: &report.skips,
        changes: ledger.changes(),
        widened: ledger.widened(),
        untested: report.untested.len(),
        rows: rows.rows,
        cases: rows.cases,
        strings: rows.strings,
    }
}

struct Rows<'a> {
    contents: &'a Contents<'a>,
    untested: HashSet<(&'a str, &'a str)>,
    rows: Vec<Row<'a>>,
    cases: Vec<GoodCase<'a>>,
    strings: IndexSet<&'a str>,
}

impl<'a> Rows<'a> {
    /// Adds a test: first the cases that need attention, then a row for each shard that ran it.
    fn add(&mut self, entry: &'a Entry, category: Option<&'a str>) {
        let is_good = |(_, case): &(usize, &TestResult)| {
            matches!(case.status, Status::Passed | Status::Skipped)
        };
        for (run, case) in entry.cases().filter(|case| !is_good(case)) {
            let mut row = self.row(entry, run, Some(case), None);
            (row.3, row.11.program) = (&case.name, Some(self.text(entry.name)));
            self.rows.push(row);
        }
        for (_, case) in entry.cases().filter(is_good) {
            let (state, message) = (case.status.as_str(), case.message.as_deref().unwrap_or(""));
            let (state, message) = (self.text(state), self.text(message));
            self.cases.push(GoodCase(
                self.rows.len(),
                &case.name,
                state,
                message,
                milliseconds(ledger::seconds(case)),
            ));
        }
        let shards = entry.parts.iter().map(|&(run, part)| (run, Some(part)));
        let own = entry.parts.is_empty().then_some((entry.run, entry.result.as_deref()));
        for (run, result) in shards.chain(own) {
            let row = self.row(entry, run, result, category);
            self.rows.push(row);
        }
    }

    fn row(
        &mut self,
        entry: &'a Entry,
        run: usize,
        result: Option<&'a TestResult>,
        category: Option<&'a str>,
    ) -> Row<'a> {
        let (ledger, planned) = (self.contents.ledger, entry.planned);
        let state = result.map_or(entry.state(), |result| result.status.as_str());
        let flags = [
            result.is_some_and(|result| !(result.blocking && ledger.lanes[entry.lane].blocking)),
            savings::is_spared(ledger, entry),
            savings::is_missed(ledger, entry),
            self.untested.contains(&(entry.suite, entry.name)),
        ];
        let whole = planned.map(|test| test.origin.as_deref().unwrap_or(&test.name));
        let rare = Rare {
            repeat: result.filter(|_| state != "skipped").and_then(|it| it.repeat.as_deref()),
            needs: planned.and_then(|test| test.needs.as_deref()),
            whole: whole.filter(|whole| *whole != entry.name).map(|whole| self.text(whole)),
            program: None,
        };
        let attempts = result.iter().flat_map(|result| &result.attempts);
        let started = ledger.bundles[run].run.started;
        Row(
            entry.lane,
            run,
            self.text(entry.suite),
            entry.name,
            self.text(state),
            flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u8::from(flag)),
            self.text(planned.map_or("", |test| &test.reason)),
            planned.iter().flat_map(|test| &test.chain).map(|step| self.text(step)).collect(),
            self.text(result.and_then(|result| result.message.as_deref()).unwrap_or("")),
            self.text(category.unwrap_or("")),
            attempts.map(|attempt| self.attempt(attempt, started)).collect(),
            rare,
        )
    }

    fn attempt(&mut self, attempt: &'a Attempt, run_started: f64) -> Try<'a> {
        Try(
            self.text(attempt.status.as_str()),
            milliseconds(attempt.started - run_started),
            milliseconds(attempt.seconds),
            &attempt.gpus,
            attempt.log.as_deref().filter(|log| logs::is_log(log)).and_then(|log| log.to_str()),
            attempt.fault,
            self.contents.excerpts.of(attempt),
        )
    }

    fn text(&mut self, text: &'a str) -> Text {
        self.strings.insert_full(text).0
    }
}

fn milliseconds(seconds: f64) -> i64 {
    (seconds * 1000.0).round() as i64
}
