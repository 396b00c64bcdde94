//! The findings of a stress run.

use std::io::{self, Write};

use rocsift_pipeline::Stressed;
use rocsift_pipeline::report::{plain, plain_lines};
use rocsift_pipeline::runner::{Rate, StressedTest};

use super::count;
use super::style::{BAD, BOLD, DIM, GOOD};

pub(crate) fn summary(out: &mut dyn Write, stressed: &Stressed) -> io::Result<()> {
    let report = &stressed.report;
    let is_sound =
        |test: &&StressedTest| test.rate.failures == 0 && test.rate.runs + test.skips > 0;
    let (sound, failing): (Vec<_>, Vec<_>) = report.tests.iter().partition(is_sound);
    failing.iter().try_for_each(|test| describe(out, test))?;
    // The test that ran least is the one of which least is known.
    if let Some(least) =
        sound.iter().filter(|test| test.rate.runs > 0).min_by_key(|test| test.rate.runs)
    {
        let bound = 100.0 * least.rate.interval[1];
        writeln!(
            out,
            "{} never failed: with 95% confidence, each fails in under {bound:.1}% of runs",
            count(sound.len(), "test")
        )?;
    }
    report
        .problems
        .iter()
        .try_for_each(|text| writeln!(out, "{BAD}error:{BAD:#} {}", plain_lines(text)))?;
    let style = if stressed.exit_status == 0 { GOOD } else { BAD };
    let (tests, rounds) = (count(report.tests.len(), "test"), count(report.rounds, "round"));
    writeln!(
        out,
        "{style}{} of {tests} failed in {rounds}{style:#}, seed {}",
        failing.len(),
        report.seed
    )?;
    writeln!(
        out,
        "{DIM}Details: {}{DIM:#}",
        plain(&stressed.out.join("stress.json").to_string_lossy())
    )
}

fn describe(out: &mut dyn Write, test: &StressedTest) -> io::Result<()> {
    writeln!(out, "{BOLD}{}{BOLD:#} {}", plain(&test.name), rate(&test.rate))?;
    let rows = [
        ("first", test.message.clone()),
        ("serialised", test.serialised.map(|found| rate(&found.rate))),
        ("alone", test.alone.map(|found| rate(&found.rate))),
        ("hint", test.hint.clone()),
        ("reproduce", test.reproduce.clone()),
    ];
    let mut known = rows.into_iter().filter_map(|(label, text)| Some((label, text?)));
    known.try_for_each(|(label, text)| writeln!(out, "  {DIM}{label:>10}{DIM:#} {}", plain(&text)))
}

fn rate(rate: &Rate) -> String {
    if rate.runs == 0 {
        return "never ran".into();
    }
    let [low, high] = rate.interval.map(|share| 100.0 * share);
    format!(
        "failed {} of {} (95% interval: {low:.1}% to {high:.1}%)",
        rate.failures,
        count(rate.runs, "run")
    )
}
