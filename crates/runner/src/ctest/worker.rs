//! Runs one test at a time: a plain one directly, and any other through ctest.

use std::time::{Duration, Instant};

use rocsift_ctest::Entry;

use super::plain::{self, Plain};
use super::resources::{Grant, Spec};
use super::{Listed, alone, google};
use crate::gtest::whole;
use crate::{Context, Error, Expansion, GoogleTest, Log, Outcome, Status, Task, Worker, text};

pub(super) struct CtestWorker<'a> {
    listed: &'a Listed,
    context: Context<'a>,
}

impl<'a> CtestWorker<'a> {
    pub(super) fn open(listed: &'a Listed, context: &Context<'a>) -> Result<Self, Error> {
        listed.program.copy_settings(&context.scratch)?;
        listed.hooks.begin(&listed.probed().environment, &listed.program.root, &context.cancel)?;
        if let Some(watch) = context.watch.as_ref().filter(|_| listed.hooks.run_before_tests()) {
            watch.doubt("CTestCustom runs commands before the tests");
        }
        Ok(Self { listed, context: context.clone() })
    }

    fn plain(&self, entry: &Entry, grant: &Grant<'_>) -> Option<Plain> {
        let program = &self.listed.program;
        let mut plain = Plain::of(entry, self.listed.probed(), &program.root)
            .filter(|_| program.options.is_plain())?;
        plain.launch = plain.launch.envs(grant.variables());
        Some(plain)
    }

    fn execute(
        &self,
        entry: &Entry,
        grant: &Grant<'_>,
        limit: Option<Duration>,
    ) -> Result<Outcome, Error> {
        let sight = google::sight(self.listed, entry);
        if let Some(plain) = self.plain(entry, grant) {
            let (launch, judge) = (plain.launch.clone(), |end, log| plain.judge(end, log));
            let limit = limit.into_iter().chain(plain.limit).min();
            let outcome = match sight {
                google::Sight::Events => whole::run(&self.context, launch, limit, judge),
                google::Sight::Banners { ending: true, is_direct } => {
                    whole::run_behind(&self.context, launch, limit, is_direct, judge)
                }
                _ => {
                    let mut log = Log::default();
                    self.context.run(launch, limit, &mut log).map(|end| judge(end, log))
                }
            };
            // ctest can start a script that has no `#!` line, and has its own words for the rest.
            if !matches!(outcome, Err(Error::Start { .. })) {
                return outcome;
            }
        }
        let ending = match sight {
            google::Sight::None => None,
            google::Sight::Banners { ending, is_direct } => Some((ending, is_direct)),
            google::Sight::Events => Some((true, true)),
        };
        alone::run(self.listed, &self.context, (entry, grant), limit, ending)
    }

    /// The result of a test that need not or cannot run.
    fn foregone(&self, entry: &Entry) -> Option<Outcome> {
        let discovery = entry.discovery.map(|index| &self.listed.listing.discoveries[index]);
        let mut log = Log::default();
        let (status, why) = match discovery.filter(|_| entry.placeholder) {
            Some(discovery) if discovery.done => {
                let outcome =
                    Outcome::new(Status::Skipped, log).because("its program has no case to run");
                return Some(Outcome { is_empty: true, ..outcome });
            }
            Some(discovery) => match &discovery.failure {
                Some(failure) => {
                    log.push(failure);
                    (Status::Failed, "its program did not list its cases")
                }
                None => (Status::NotRun, "its program is not built"),
            },
            None if entry.is_on("DISABLED") && entry.cwd(&self.listed.program.root).is_dir() => {
                (Status::Skipped, "it is disabled")
            }
            None if entry.is_on("DISABLED") => (Status::NotRun, "its working directory is missing"),
            None if entry.command.is_empty() => (Status::NotRun, "ctest cannot find its program"),
            None if entry.command == ["NOT_AVAILABLE"] => {
                (Status::NotRun, "it needs a configuration: add `-C NAME` to the suite's arguments")
            }
            None => return None,
        };
        Some(Outcome::new(status, log).because(why))
    }
}

impl Worker for CtestWorker<'_> {
    fn expand(&mut self, test: usize) -> Result<Expansion, Error> {
        let entry = &self.listed.listing.entries[test];
        if let Some(watch) = &self.context.watch {
            let environment = &self.listed.probed().environment;
            watch.look_for(plain::lookups(entry, environment, &self.listed.program.root));
        }
        let discovery = entry.discovery.map(|index| &self.listed.listing.discoveries[index]);
        if discovery.is_some_and(|it| it.is_unlisted() && it.failure.is_none()) {
            return Ok(Expansion::Deselected);
        }
        let program = google::divisible_program(self.listed, test);
        let Some(linkage) = program.and_then(|program| self.listed.linkages.of(&program)) else {
            return Ok(Expansion::Whole);
        };
        let grant = self.listed.resources.grant(entry, &self.context)?;
        let plain =
            grant.filter(|grant| !grant.is_shared()).and_then(|grant| self.plain(entry, &grant));
        Ok(match plain.filter(|plain| GoogleTest::is_divisible(&plain.launch)) {
            Some(plain) => {
                Expansion::GoogleTest(GoogleTest::new(plain.launch, linkage, plain.limit))
            }
            None => Expansion::Whole,
        })
    }

    fn run(&mut self, task: &Task<'_>) -> Result<Outcome, Error> {
        let entry = &self.listed.listing.entries[task.case.test];
        if let Some(outcome) = self.foregone(entry) {
            return Ok(outcome);
        }
        let Some(grant) = self.listed.resources.grant(entry, &self.context)? else {
            let why = "the resource specification has too little for its RESOURCE_GROUPS";
            return Ok(Outcome::new(Status::NotRun, Log::default()).because(why));
        };
        let started = Instant::now();
        let mut outcome = self.execute(entry, &grant, task.limit)?;
        outcome.seconds = Some(started.elapsed().as_secs_f64());
        if outcome.status != Status::Passed {
            return Ok(outcome);
        }
        let generated = entry.property(super::GENERATED_SPEC).filter(|file| !file.is_empty());
        if let Some(Err(error)) = generated.map(|file| Spec::read(&text::to_path(file))) {
            outcome.status = Status::Failed;
            return Ok(outcome.because(error.to_string()));
        }
        let has_banner =
            || memchr::memmem::find(&outcome.log.to_bytes(), b"[  SKIPPED ]").is_some();
        if entry.skips_on_banner() && has_banner() {
            outcome.status = Status::Skipped;
            let why = crate::gtest::reason(&outcome.log).unwrap_or_else(|| "Skipped".into());
            return Ok(outcome.because(why));
        }
        Ok(outcome)
    }
}
