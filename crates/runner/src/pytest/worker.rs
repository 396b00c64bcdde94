//! One pytest process, driven through the plugin.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::Pytest;
use super::home::{Home, encode};
use crate::{
    Context, End, Error, Expansion, Launch, Log, Outcome, Process, Reply, Status, Task, Worker,
};

/// What the plugin says.
#[derive(Deserialize)]
#[serde(untagged)]
enum Answer {
    Verdict {
        status: Status,
        message: Option<String>,
        seconds: Option<f64>,
        #[serde(default)]
        is_final: bool,
    },
    Cases {
        cases: Vec<String>,
        in_order: bool,
        deselected: bool,
    },
    Ready {
        ready: String,
        reports: bool,
    },
    Unsupported {
        unsupported: String,
    },
    /// From the process that makes a copy of itself for each test: it has none now.
    Idle {
        idle: (),
    },
}

/// Whether a process makes a copy of itself for each test.
#[derive(Clone, Copy, Default, PartialEq)]
enum Forking {
    #[default]
    Never,
    HasCopy,
    /// It waits to make the next one.
    Idle,
}

/// An answer, or how the process ended instead.
type Heard = Result<Answer, End>;

pub(super) struct Session<'a> {
    adapter: &'a Pytest,
    context: Context<'a>,
    /// Started on demand.
    process: Option<Process>,
    forking: Forking,
    /// The tests whose files this process has collected.
    loaded: HashSet<usize>,
    home: Option<Home>,
}

impl Worker for Session<'_> {
    fn expand(&mut self, test: usize) -> Result<Expansion, Error> {
        if let Some(failure) = self.start()? {
            return Ok(Expansion::Settled(failure));
        }
        // pytest may collect files that no listing can foresee. They go with the first test.
        let files = &self.adapter.files;
        let listed = files.iter().filter(|_| self.context.tests.first() == Some(&test));
        let listed: Vec<_> = listed.map(|file| encode(&file.path)).collect();
        let order = json!({"test": test, "file": encode(&files[test].path), "listed": listed});
        let mut log = Log::default();
        match self.ask(&order, self.context.patience, &mut log)? {
            Ok(Answer::Cases { deselected: true, .. }) => Ok(Expansion::Deselected),
            Ok(Answer::Cases { cases, in_order, .. }) => {
                self.loaded.insert(test);
                Ok(if in_order { Expansion::Sequence(cases) } else { Expansion::Cases(cases) })
            }
            heard => outcome(heard, log).map(Expansion::Settled),
        }
    }

    fn run(&mut self, task: &Task<'_>) -> Result<Outcome, Error> {
        let test = task.case.test;
        let Some(name) = task.case.name else { return self.run_whole(task) };
        if !self.loaded.contains(&test)
            && let Expansion::Settled(outcome) = self.expand(test)?
        {
            return Ok(outcome);
        }
        let next = task.next.filter(|next| next.test == test).and_then(|next| next.name);
        let mut log = Log::default();
        let order = json!({"test": test, "case": name, "next": next});
        let heard = self.ask(&order, task.limit, &mut log)?;
        outcome(heard, log)
    }

    fn reset(&mut self) -> Result<bool, Error> {
        if self.forking == Forking::Never || self.process.is_none() {
            return Ok(false);
        }
        let mut log = Log::default();
        self.process.iter_mut().for_each(|process| process.send(r#"{"end": true}"#));
        match self.receive(self.context.patience, &mut log)? {
            Ok(Answer::Idle { idle: () }) => self.forking = Forking::Idle,
            Ok(_) => return Err(Error::runner("pytest answered when it should have ended", &log)),
            Err(end) => return ended(end, &log).map(|()| false),
        }
        self.loaded.clear();
        self.home.iter().try_for_each(Home::clear_cache)?;
        Ok(true)
    }

    fn finish(mut self: Box<Self>) -> Result<(), Error> {
        let Some(process) = &mut self.process else { return Ok(()) };
        let mut log = Log::default();
        ended(process.wait(self.context.patience, &mut log)?, &log)
    }
}

impl<'a> Session<'a> {
    pub(super) fn new(adapter: &'a Pytest, context: Context<'a>) -> Self {
        let (process, forking, loaded, home) = Default::default();
        Self { adapter, context, process, forking, loaded, home }
    }

    /// A file is retried whole when it failed while being collected. Its worst case speaks for it.
    fn run_whole(&mut self, task: &Task<'_>) -> Result<Outcome, Error> {
        let cases = match self.expand(task.case.test)? {
            Expansion::Settled(outcome) => return Ok(outcome),
            Expansion::Cases(cases) | Expansion::Sequence(cases) => cases,
            _ => Vec::new(),
        };
        let mut whole = Outcome::new(Status::Skipped, Log::default());
        for name in &cases {
            let case = crate::Case { name: Some(name), ..task.case };
            let outcome = self.run(&Task::new(case, task.limit))?;
            match outcome.status {
                Status::Skipped => {}
                status if status.is_good() => whole.status = Status::Passed,
                _ => return Ok(outcome),
            }
        }
        Ok(whole)
    }

    /// Starts pytest unless it is running. If it dies first, as when a `conftest.py` is broken,
    /// that is the outcome of the test that it was started for.
    fn start(&mut self) -> Result<Option<Outcome>, Error> {
        if self.process.is_some() && self.forking != Forking::Idle {
            return Ok(None);
        }
        let mut log = Log::default();
        let end = match self.start_process(&mut log)? {
            Ok(Answer::Unsupported { unsupported }) => {
                let cure = "install pytest 7, 8 or 9, or name another one in the suite's `program`";
                return Err(Error::Machine(format!(
                    "pytest {unsupported} is not supported: {cure}"
                )));
            }
            Ok(Answer::Ready { ready, reports }) => {
                self.adapter.owes_reports.fetch_or(reports, Ordering::Relaxed);
                self.adapter.version.get_or_init(|| ready);
                return Ok(None);
            }
            Ok(_) => return Err(Error::runner("pytest answered before it was asked", &log)),
            Err(end) => end,
        };
        let output = log.ending();
        if output.contains("No module named pytest") {
            let cure = "install it, or name another interpreter in the suite's `program`";
            return Err(Error::Machine(format!("pytest is missing: {cure}")));
        }
        if end == End::Exited(4) && output.lines().any(|line| line.starts_with("ERROR: ")) {
            return Err(Error::runner("pytest refused its arguments or configuration", &log));
        }
        let mut outcome = outcome(Err(end), log)?;
        if matches!(end, End::Exited(1..)) {
            outcome.status = Status::Failed;
        }
        Ok(Some(outcome.because(format!("pytest {end} while it was starting"))))
    }

    /// Starts a process, or a copy of the one that is idle. Returns what it says first.
    fn start_process(&mut self, log: &mut Log) -> Result<Heard, Error> {
        if std::mem::take(&mut self.forking) != Forking::Idle {
            let launch = self.launch(false)?;
            self.process = Some(self.context.start(launch)?);
            let heard = self.receive(self.context.patience, log)?;
            if !matches!(heard, Ok(Answer::Idle { .. })) {
                return Ok(heard);
            }
            self.context.watch.iter().for_each(|watch| watch.share_start());
        }
        self.forking = Forking::HasCopy;
        self.process.iter_mut().for_each(|process| process.send(""));
        self.hear(self.context.patience, log)
    }

    /// Has a last pytest write the reports on the whole suite that the user asks for.
    pub(super) fn write_reports(mut self) -> Result<(), Error> {
        let (launch, mut log) = (self.launch(true)?, Log::default());
        match self.context.run(launch, self.context.patience, &mut log)? {
            End::Exited(0) => Ok(()),
            End::Cancelled => Err(Error::Cancelled),
            end => {
                let said = log.ending();
                let coverage =
                    said.lines().find(|line| line.starts_with("FAIL Required test coverage"));
                let message =
                    coverage.map_or(format!("pytest {end} while writing its reports"), Into::into);
                Err(Error::runner(message, &log))
            }
        }
    }

    fn launch(&mut self, is_reporter: bool) -> Result<Launch, Error> {
        let home = self.home.insert(Home::new(&self.context)?);
        Ok(home.launch(self.adapter, &self.context, is_reporter))
    }

    fn ask(
        &mut self,
        order: &serde_json::Value,
        limit: Option<Duration>,
        log: &mut Log,
    ) -> Result<Heard, Error> {
        self.process.iter_mut().for_each(|process| process.send(order.to_string()));
        self.hear(limit, log)
    }

    /// A copy that ends unasked has died, as a process of its own would have.
    fn hear(&mut self, limit: Option<Duration>, log: &mut Log) -> Result<Heard, Error> {
        let heard = self.receive(limit, log)?;
        if let Ok(Answer::Idle { .. }) = heard {
            self.process = None;
            self.loaded.clear();
            return Ok(Err(End::Exited(0)));
        }
        Ok(heard)
    }

    fn receive(&mut self, limit: Option<Duration>, log: &mut Log) -> Result<Heard, Error> {
        let process = self.process.as_mut().ok_or(Error::Cancelled)?;
        match process.receive(limit, log)? {
            Reply::Line(line) => serde_json::from_slice(&line).map(Ok).map_err(|error| {
                Error::runner(format!("pytest's answer makes no sense: {error}"), log)
            }),
            Reply::Ended(end) => {
                self.process = None;
                self.loaded.clear();
                Ok(Err(end))
            }
        }
    }
}

/// Whether pytest has ended well.
fn ended(end: End, log: &Log) -> Result<(), Error> {
    match end {
        End::Exited(0) => Ok(()),
        End::Cancelled => Err(Error::Cancelled),
        end => Err(Error::runner(format!("pytest {end} after its last test"), log)),
    }
}

fn outcome(heard: Heard, log: Log) -> Result<Outcome, Error> {
    match heard {
        Ok(Answer::Verdict { status, message, seconds, is_final }) => {
            Ok(Outcome { message, seconds, is_final, ..Outcome::new(status, log) })
        }
        Ok(_) => Err(Error::runner("pytest gave no verdict", &log)),
        Err(end) => {
            // pytest-timeout's thread method prints this banner and exits.
            let is_timeout = end == End::Exited(1) && log.ending().contains("+ Timeout +");
            let outcome = match is_timeout {
                true => Outcome::new(Status::TimedOut, log).because("stopped by pytest-timeout"),
                false => Outcome::of_death(end, log),
            };
            Ok(Outcome { worker_lost: true, ..outcome })
        }
    }
}
