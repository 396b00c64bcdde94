//! A plan in words: what changed, what runs, what is spared, and why.

use std::io::{self, Write};

use rocsift_pipeline::report::{plain, plain_lines};
use rocsift_pipeline::selector::{Decision, Reason, Widening};
use rocsift_pipeline::{Plan, PlannedTest};

use super::style::{BOLD, DIM, GOOD, NOTABLE};
use super::{SHORT_LIST, count, most_rows, table};

pub(crate) fn summary(out: &mut dyn Write, plan: &Plan, verbose: bool) -> io::Result<()> {
    let most = most_rows(verbose);
    base(out, plan)?;
    if plan.base.is_some() || !plan.changed.is_empty() {
        writeln!(out, "{BOLD}Changed{BOLD:#} {}", count(plan.changed.len(), "file"))?;
        let files = plan
            .changed
            .iter()
            .map(|file| (file.path.clone(), format!("{}; {}", file.change, file.explanation)));
        table(out, files, most)?;
    }
    widenings(out, plan, most)?;

    let with =
        |decision| plan.tests.iter().filter(|test| test.decision == decision).collect::<Vec<_>>();
    let (running, incompatible, spared) =
        (with(Decision::Run), with(Decision::Incompatible), with(Decision::Unaffected));
    let has_suites = plan.tests.iter().any(|test| test.suite != plan.tests[0].suite);
    let name = |test: &PlannedTest| {
        if has_suites { format!("{}: {}", test.suite, test.name) } else { test.name.clone() }
    };
    let reason = |test: &PlannedTest| match test.cause {
        Reason::Everything { .. } => String::new(),
        _ => test.reason.clone(),
    };
    let shard = plan.shard.map(|shard| format!(" in shard {shard}")).unwrap_or_default();
    writeln!(
        out,
        "{GOOD}Run{GOOD:#} {} of {}{shard}",
        running.len(),
        count(plan.tests.len(), "test")
    )?;
    table(out, running.iter().map(|test| (name(test), reason(test))), most)?;
    if !incompatible.is_empty() {
        writeln!(
            out,
            "{NOTABLE}Affected, but not tested on this machine:{NOTABLE:#} {}",
            count(incompatible.len(), "test")
        )?;
        table(
            out,
            incompatible.iter().map(|test| (name(test), format!("needs {}", test.needs))),
            most,
        )?;
    }
    if !spared.is_empty() {
        writeln!(out, "{BOLD}Spared{BOLD:#} {}", count(spared.len(), "test"))?;
        table(
            out,
            spared.iter().map(|test| (name(test), reason(test))),
            if verbose { most } else { SHORT_LIST / 2 },
        )?;
    }
    if let Some(steps) = plan.steps {
        let mut targets = count(plan.targets.len(), "target");
        // With records, the others also hold those whose tests may yet be spared.
        let needed = std::collections::HashSet::<_>::from_iter(&plan.targets);
        let others = plan.other_targets.iter().filter(|it| !needed.contains(it)).count();
        if others > 0 {
            targets += &format!(", and {others} that no selected test needs");
        }
        writeln!(
            out,
            "{BOLD}Build{BOLD:#} {targets}: {} of {}",
            steps.needed,
            count(steps.total, "step")
        )?;
    }
    for lane in &plan.lanes {
        let work =
            format!("{}, {}", count(lane.tests, "test"), count(lane.targets.len(), "target"));
        writeln!(out, "{BOLD}Lane{BOLD:#} {}: {work}", plain(&lane.arch))?;
    }
    warnings(out, plan)
}

/// What the user must not miss when the answer itself goes to a program.
pub(crate) fn caveats(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    base(out, plan)?;
    widenings(out, plan, SHORT_LIST)?;
    warnings(out, plan)
}

pub(crate) fn why(out: &mut dyn Write, plan: &Plan, test: &PlannedTest) -> io::Result<()> {
    let verdict = match test.decision {
        Decision::Run => format!("{GOOD}runs{GOOD:#}"),
        Decision::Incompatible => {
            format!("{NOTABLE}is affected, but needs {}{NOTABLE:#}", plain(&test.needs.to_string()))
        }
        _ => "is spared".into(),
    };
    writeln!(
        out,
        "{BOLD}{}{BOLD:#} ({}) {verdict}: {}",
        plain(&test.name),
        plain(&test.suite),
        plain(&test.reason)
    )?;
    for (position, step) in test.chain.iter().enumerate() {
        writeln!(out, "  {DIM}{}{DIM:#} {}", if position == 0 { "  " } else { "->" }, plain(step))?;
    }
    if test.cause == Reason::Unreached {
        table(
            out,
            plan.changed.iter().map(|file| (file.path.clone(), file.explanation.to_string())),
            SHORT_LIST,
        )?;
    }
    let Some(call) = test.cause.call() else { return Ok(()) };
    // All that follows can be pasted into the file as it is.
    writeln!(
        out,
        "\n# To close this in rocsift.toml, list under `paths` all that the call reaches."
    )?;
    if !matches!(test.cause, Reason::Capability { in_build: true, .. }) {
        writeln!(out, "{}", plain_lines(&rocsift_pipeline::bound_on_test(&test.name)))?;
        if call.file.ends_with("CTestTestfile.cmake") || call.file.ends_with("rocsift.toml") {
            return Ok(());
        }
        writeln!(out, "# Or do so for every test that makes the calls in that file.")?;
    }
    writeln!(out, "{}", plain_lines(&rocsift_pipeline::bound_on_code([&*call.file])))
}

fn base(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    let Some(base) = &plan.base else { return Ok(()) };
    let commit = base
        .merge_base
        .as_ref()
        .map(|id| format!(", merge base {:.12}", plain(id)))
        .unwrap_or_default();
    writeln!(
        out,
        "{BOLD}Base{BOLD:#} {} {DIM}(from {}{commit}){DIM:#}",
        plain(&base.reference),
        plain(&base.origin)
    )
}

fn widenings(out: &mut dyn Write, plan: &Plan, most: usize) -> io::Result<()> {
    if plan.widened.iter().all(|why| *why == Widening::Requested) {
        return Ok(());
    }
    let is_recorded = plan.tests.iter().any(|test| matches!(test.cause, Reason::Passed { .. }));
    let but = if is_recorded { ", but for what records spare" } else { "" };
    writeln!(out, "{NOTABLE}Everything is selected{but}{NOTABLE:#}")?;
    for why in plan.widened.iter().take(most) {
        writeln!(out, "  {}", plain_lines(&why.to_string()))?;
    }
    match plan.widened.len().saturating_sub(most) {
        0 => Ok(()),
        more => writeln!(out, "  {DIM}and {more} more{DIM:#}"),
    }
}

fn warnings(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    plan.warnings
        .iter()
        .try_for_each(|warning| writeln!(out, "{NOTABLE}warning:{NOTABLE:#} {}", plain(warning)))
}
