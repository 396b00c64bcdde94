//! Accounts for the cases of a GoogleTest program that runs whole, as one test.

use std::collections::HashSet;
use std::time::Duration;

use super::follow::{Limits, follow};
use super::program::{Listing, is_disabled};
use super::{CaseEnd, Console, GoogleTest, Linkage};
use crate::{Context, End, Error, Fault, Launch, Log, Outcome, Status};

/// Runs a program that `launch` itself starts. `judge` gives the runner's verdict on its end.
pub(crate) fn run(
    context: &Context<'_>,
    launch: Launch,
    limit: Option<Duration>,
    judge: impl Fn(End, Log) -> Outcome,
) -> Result<Outcome, Error> {
    if !super::can_stream(&launch) {
        return run_behind(context, launch, limit, true, judge);
    }
    let mut cases = Vec::new();
    let limits = Limits { process: limit, ..Limits::default() };
    let mut ending = follow(context, launch.clone(), limits, &mut |case| cases.push(case))?;
    if ending.rejects_stream() {
        return run_behind(context, launch, limit, true, judge);
    }
    let (end, trouble) = (ending.end.unwrap_or(End::Cancelled), ending.trouble());
    let outcome = judge(end, ending.log);
    if !ending.has_begun || outcome.status == Status::Skipped {
        return Ok(outcome);
    }
    let status = if end == End::Exited(0) { Status::Skipped } else { Status::Failed };
    cases.extend(ending.unclear.drain(..).map(|case| CaseEnd { status, ..case }));
    if !ending.is_complete && end != End::Cancelled {
        let program = GoogleTest::new(launch, Linkage::Library, limit);
        if let Listing::Cases(listed) = program.list(context, true, limit)? {
            add_unreached(&mut cases, listed);
        }
    }
    Ok(conclude(outcome.log, cases, trouble, ending.remark))
}

/// Runs a program of which only the output can be had, as behind `mpirun`.
pub(crate) fn run_behind(
    context: &Context<'_>,
    launch: Launch,
    limit: Option<Duration>,
    is_direct: bool,
    judge: impl Fn(End, Log) -> Outcome,
) -> Result<Outcome, Error> {
    let (mut console, unfinished) = (Console::default(), context.scratch.join("unfinished"));
    rocsift_sys::remove(&unfinished).map_err(Error::io(&unfinished))?;
    // GoogleTest makes this file at its start and removes it at its end, whatever it prints.
    let end =
        context.run(launch.env("TEST_PREMATURE_EXIT_FILE", &unfinished), limit, &mut console)?;
    let outcome = judge(end, std::mem::take(&mut console.log));
    if unfinished.exists() {
        (console.has_begun, console.ran) = (true, None);
    }
    Ok(console.refine(outcome, Trust { ending: true, exit: end == End::Exited(1), is_direct }))
}

/// What a runner's verdict leaves to the cases.
#[derive(Clone, Copy)]
pub(crate) struct Trust {
    /// Whether the program is meant to reach its last case.
    pub(crate) ending: bool,
    /// Whether a failure is the one that failed cases cause.
    pub(crate) exit: bool,
    /// Whether the test is the program itself, so that no wrapper can expect a case to fail.
    pub(crate) is_direct: bool,
}

impl Console {
    /// Adds what the banners say to a runner's verdict. They never turn a failure into a pass.
    pub(crate) fn refine(mut self, outcome: Outcome, trust: Trust) -> Outcome {
        let mut cases = self.take_cases();
        let has_failed_case = cases.iter().any(|case| case.status == Status::Failed);
        let is_cut_short = self.has_begun && self.ran.is_none();
        let is_silent = cases.is_empty() && self.ran != Some(0) && !is_cut_short;
        let why = outcome.message.clone().unwrap_or_default();
        let trouble = match outcome.status {
            _ if is_silent => return outcome,
            Status::Passed
                if has_failed_case && !trust.is_direct || is_cut_short && !trust.ending =>
            {
                return outcome;
            }
            Status::Passed if is_cut_short => {
                Some((Status::Crashed, "ended before its last case".into()))
            }
            // A printer may leave out the passes.
            Status::Passed
                if self.ran > Some(cases.len())
                    && !has_failed_case
                    && !cases.iter().any(CaseEnd::is_pass) =>
            {
                return outcome;
            }
            Status::Passed => None,
            Status::Failed if has_failed_case && trust.exit && !is_cut_short => None,
            Status::Failed | Status::Crashed | Status::TimedOut => Some((outcome.status, why)),
            _ => return outcome,
        };
        if let Some((name, (status, why))) = self.open.take().zip(trouble.clone()) {
            let status = if status == Status::Failed { Status::Crashed } else { status };
            let (message, log) = (Some(why), self.take_pending());
            cases.retain(|case| case.name != name);
            cases.extend(is_cut_short.then(|| CaseEnd {
                message,
                log,
                ..CaseEnd::new(name, status)
            }));
        }
        conclude(outcome.log, cases, trouble, None)
    }
}

fn add_unreached(cases: &mut Vec<CaseEnd>, mut listed: Vec<String>) {
    let reached: HashSet<_> = cases.iter().map(|case| &case.name).collect();
    listed.retain(|name| !reached.contains(name) && !is_disabled(name));
    let why = || Some("the program ended before it, and must stay whole".to_owned());
    let unreached = |name| CaseEnd { message: why(), ..CaseEnd::new(name, Status::NotRun) };
    cases.extend(listed.into_iter().map(unreached));
}

/// After a fault that sticks to the process, a failure says nothing of its own case.
fn excuse_after_fault(cases: &mut [CaseEnd]) {
    let mut failed = cases.iter_mut().filter(|case| case.status == Status::Failed);
    let Some(culprit) = failed.find(|case| case.log.fault().is_some_and(Fault::is_sticky)) else {
        return;
    };
    let why = format!("it failed after the GPU fault of `{}`, in the same process", culprit.name);
    failed.for_each(|case| (case.status, case.message) = (Status::NotRun, Some(why.clone())));
}

fn conclude(
    log: Log,
    mut cases: Vec<CaseEnd>,
    trouble: Option<(Status, String)>,
    remark: Option<String>,
) -> Outcome {
    excuse_after_fault(&mut cases);
    let is_explained = trouble.is_none();
    let is_empty = is_explained && cases.is_empty() && remark.is_none();
    let verdicts = cases.iter().map(|case| (&*case.name, case.status, case.message.as_deref()));
    let (status, message) = super::sum_up(verdicts, trouble, remark);
    Outcome { message, cases, is_explained, is_empty, ..Outcome::new(status, log) }
}
