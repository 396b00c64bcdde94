//! Follows one process of a GoogleTest program through its event stream.

use std::time::{Duration, Instant};

use super::events::Event;
use super::{CaseEnd, Console};
use crate::{Context, End, Error, Fault, Launch, Log, Outcome, Reply, Status};

/// When a process is stopped.
#[derive(Clone, Copy, Default)]
pub(super) struct Limits {
    pub(super) process: Option<Duration>,
    pub(super) case: Option<Duration>,
    /// For start-up, set-up and tear-down.
    pub(super) between_cases: Option<Duration>,
    /// Whether a GPU fault ends the process, so that the cases after it are not blamed.
    pub(super) stops_at_fault: bool,
}

/// How a process went, apart from its cases' results.
#[derive(Default)]
pub(crate) struct Ending {
    /// None if we stopped it after a GPU fault.
    pub(crate) end: Option<End>,
    pub(crate) log: Log,
    /// Whether it started GoogleTest.
    pub(crate) has_begun: bool,
    /// Whether GoogleTest came to its end.
    pub(crate) is_complete: bool,
    /// Whether it died in a case, which has that as its result.
    pub(crate) has_culprit: bool,
    /// The suite in whose set-up it died.
    pub(crate) broken_suite: Option<String>,
    /// The first failure or skip outside any case.
    pub(crate) remark: Option<String>,
    /// The cases that did not pass, of which nothing tells whether they failed or skipped.
    pub(crate) unclear: Vec<CaseEnd>,
    has_failed_case: bool,
    /// A suite that failed though none of its cases did.
    failed_suite: Option<String>,
}

impl Ending {
    /// Whether GoogleTest gave up for want of the event stream. It closes the stream at its end,
    /// so that a program which starts it twice cannot have one.
    pub(crate) fn rejects_stream(&self) -> bool {
        self.log.ending().contains("Send() can be called only when there is a connection")
    }

    /// What went wrong that no case accounts for.
    pub(crate) fn trouble(&self) -> Option<(Status, String)> {
        if let Some(suite) = &self.failed_suite {
            let why = self.remark.as_deref().unwrap_or("failed");
            return Some((Status::Failed, format!("the set-up or tear-down of {suite}: {why}")));
        }
        let end = self.end.filter(|_| !self.has_culprit)?;
        if !self.is_complete {
            let death = Outcome::of_death(end, Log::default());
            return Some((death.status, format!("{end} outside any case")));
        }
        let may_have_failed_case = self.has_failed_case || !self.unclear.is_empty();
        let status = Outcome::of_exit(end, Log::default()).status;
        match &self.remark {
            _ if status == Status::Passed => None,
            // It ends the program with the same status as a failed case does.
            None if self.log.ending().contains(" byte(s) leaked in ") => {
                Some((status, "LeakSanitizer found a leak after its last case".into()))
            }
            None if end == End::Exited(1) && may_have_failed_case => None,
            None => Some((status, format!("{end} after its last case"))),
            Some(remark) => Some((status, format!("{end}; outside any case: {remark}"))),
        }
    }
}

/// Runs the process to its end, and reports each case as soon as its result is known.
pub(super) fn follow(
    context: &Context<'_>,
    launch: Launch,
    limits: Limits,
    report: &mut dyn FnMut(CaseEnd),
) -> Result<Ending, Error> {
    let mut process = context.start(launch.listen("GTEST_STREAM_RESULT_TO"))?;
    let mut follower = Follower::new(report);
    let (started, mut since) = (Instant::now(), Instant::now());
    while !(limits.stops_at_fault && follower.has_fault) {
        let phase = if follower.case.is_some() { limits.case } else { limits.between_cases };
        let left = |limit: Option<Duration>, from: Instant| {
            limit.map(|limit| (limit.saturating_sub(from.elapsed()), limit))
        };
        let nearest = left(limits.process, started).into_iter().chain(left(phase, since)).min();
        match process.receive(nearest.map(|(left, _)| left), &mut follower.console)? {
            Reply::Line(line) => {
                let Some(event) = Event::parse(&line) else { continue };
                if !matches!(event, Event::Remark { .. }) {
                    since = Instant::now();
                }
                follower.take(event);
            }
            Reply::Ended(end) => {
                let end = match (end, nearest) {
                    (End::TimedOut(_), Some((_, limit))) => End::TimedOut(limit),
                    _ => end,
                };
                return Ok(follower.close(Some(end), since.elapsed()));
            }
        }
    }
    Ok(follower.close(None, Duration::ZERO))
}

struct Follower<'r> {
    report: &'r mut dyn FnMut(CaseEnd),
    console: Console,
    ending: Ending,
    suite: Option<SuiteState>,
    /// The case that is running, with its remarks as its log.
    case: Option<CaseEnd>,
    /// The case that has just ended without passing. Its banner comes after its event.
    ended: Option<CaseEnd>,
    has_fault: bool,
}

struct SuiteState {
    name: String,
    has_cases: bool,
    has_failed_case: bool,
    /// Where its cases start among the unclear ones.
    first_unclear: usize,
}

impl<'r> Follower<'r> {
    fn new(report: &'r mut dyn FnMut(CaseEnd)) -> Self {
        let ending = Ending::default();
        let console = Console::beside_events();
        Self { report, console, ending, suite: None, case: None, ended: None, has_fault: false }
    }

    fn take(&mut self, event: Event) {
        self.judge_ended();
        match event {
            Event::ProgramStart => self.ending.has_begun = true,
            Event::SuiteStart(name) => {
                let first_unclear = self.ending.unclear.len();
                self.suite = Some(SuiteState {
                    name,
                    has_cases: false,
                    has_failed_case: false,
                    first_unclear,
                });
            }
            Event::CaseStart(name) => {
                let Some(suite) = &mut self.suite else { return };
                suite.has_cases = true;
                self.case = Some(CaseEnd::new(format!("{}.{name}", suite.name), Status::Passed));
            }
            Event::Remark { message, .. } if message.starts_with("Succeeded") => {}
            Event::Remark { place, message } => match &mut self.case {
                Some(case) => {
                    case.log.push(format!("{place}: {message}\n"));
                    case.message.get_or_insert_with(|| super::one_line(&message));
                }
                None => _ = self.ending.remark.get_or_insert_with(|| super::one_line(&message)),
            },
            Event::CaseEnd { passed, seconds } => match self.case.take() {
                Some(case) if passed => {
                    self.emit(CaseEnd { seconds, ..CaseEnd::new(case.name, Status::Passed) });
                }
                case => self.ended = case.map(|case| CaseEnd { seconds, ..case }),
            },
            Event::SuiteEnd { failed } => self.end_suite(failed),
            Event::ProgramEnd => self.ending.is_complete = true,
        }
    }

    /// Tells a failure from a skip by its banner. Without one, that is left for later.
    fn judge_ended(&mut self) {
        let Some(mut case) = self.ended.take() else { return };
        case.message.take_if(|message| message.is_empty());
        if let Some(CaseEnd { status, mut log, .. }) = self.console.take_case(&case.name) {
            if status == Status::Failed && log.fault() != case.log.fault() {
                log.push(case.log.to_bytes());
            }
            return self.emit(CaseEnd { status, log, ..case });
        }
        case.log = self.with_pending_output(&case.log);
        if case.log.fault().is_some_and(Fault::is_sticky) {
            self.emit(CaseEnd { status: Status::Failed, ..case });
        } else {
            self.ending.unclear.push(case);
        }
    }

    /// A suite fails if one of its cases does, and not for a skip.
    fn end_suite(&mut self, failed: bool) {
        let Some(suite) = self.suite.take() else { return };
        let status = match self.ending.unclear.len() - suite.first_unclear {
            _ if !failed => Status::Skipped,
            0 if !suite.has_failed_case => return self.ending.failed_suite = Some(suite.name),
            1 if !suite.has_failed_case => Status::Failed,
            _ => return,
        };
        for case in self.ending.unclear.split_off(suite.first_unclear) {
            self.emit(CaseEnd { status, ..case });
        }
    }

    fn emit(&mut self, case: CaseEnd) {
        if case.status == Status::Failed {
            self.ending.has_failed_case = true;
            self.suite.iter_mut().for_each(|suite| suite.has_failed_case = true);
            self.has_fault |= case.log.fault().is_some();
        }
        (self.report)(case);
    }

    fn with_pending_output(&mut self, remarks: &Log) -> Log {
        let mut log = self.console.take_pending();
        if self.console.open.is_none() {
            log.push(remarks.to_bytes());
        }
        log
    }

    fn close(mut self, end: Option<End>, in_last_case: Duration) -> Ending {
        self.judge_ended();
        // The summary at the end names the failed and the skipped.
        for case in std::mem::take(&mut self.ending.unclear) {
            match self.console.take_case(&case.name) {
                Some(printed) => self.emit(CaseEnd { status: printed.status, ..case }),
                None => self.ending.unclear.push(case),
            }
        }
        // A case that closes the stream's socket is not dead. The cases after it run again.
        let has_finished = self.console.ran.is_some() && matches!(end, Some(End::Exited(0 | 1)));
        if let Some(case) = self.case.take_if(|_| has_finished) {
            let printed = self.console.take_case(&case.name);
            self.emit(printed.unwrap_or(CaseEnd::new(case.name, Status::Passed)));
            // A failure of the program that no case explains is still its own.
            let later = self.console.take_cases();
            self.ending.has_culprit = end == Some(End::Exited(0))
                || self.ending.has_failed_case
                || later.iter().any(|case| case.status == Status::Failed);
        }
        if let Some((case, end)) = self.case.take().zip(end) {
            let death = Outcome::of_death(end, self.with_pending_output(&case.log));
            let (status, message, log) = (death.status, death.message, death.log);
            let seconds = in_last_case.as_secs_f64();
            self.emit(CaseEnd { status, message, log, seconds, ..case });
            self.ending.has_culprit = true;
        }
        let broken_suite = self.suite.filter(|suite| !suite.has_cases && end.is_some());
        let broken_suite = broken_suite.map(|suite| suite.name);
        Ending { end, log: self.console.log, broken_suite, ..self.ending }
    }
}
