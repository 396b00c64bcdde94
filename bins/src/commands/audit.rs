//! `rocsift audit`.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, ValueEnum};
use rocsift_audit::{self as audit, MutateOptions};
use rocsift_pipeline::runner::Cancel;
use rocsift_pipeline::{Observer, Request};

use crate::flags::{self, ProjectFlags};
use crate::view::audit as view;
use crate::view::progress::Console;
use crate::{print, print_document};

#[derive(Args)]
#[command(group(ArgGroup::new("mode").args(["history", "verify", "mutate"])))]
#[command(group(ArgGroup::new("runs").args(["history", "mutate"])))]
pub(crate) struct Audit {
    /// Replay the last N commits against today's graph, and estimate what selection saves
    #[arg(long, value_name = "N")]
    history: Option<NonZeroUsize>,
    /// Check the graph against the depfiles of a finished build
    #[arg(long)]
    verify: bool,
    /// Break N files in turn in a scratch copy, run every test, and count the misses
    #[arg(long, value_name = "N")]
    mutate: Option<NonZeroUsize>,
    /// Break single functions in place of whole files, and judge the selection by executed code
    #[arg(long, requires = "mutate")]
    functions: bool,
    /// Break only files that match (repeatable)
    #[arg(long, value_name = "GLOB", requires = "mutate")]
    path: Vec<String>,
    /// Picks the files to break
    #[arg(long, value_name = "S", default_value = "0", requires = "mutate")]
    seed: u64,
    /// The time limit of one test
    #[arg(long, value_name = "SECONDS", value_parser = flags::duration, requires = "runs")]
    timeout: Option<Duration>,
    /// Use records. They are made afresh in a scratch copy, and the store is not touched. With
    /// --history, each commit is then built and tested [default for --mutate: records in
    /// rocsift.toml, unless this is `none`]
    #[arg(long, value_name = "STORE", requires = "runs")]
    records: Option<String>,
    /// Weigh tests by a bundle's durations.json
    #[arg(long, value_name = "FILE", requires = "history")]
    durations: Option<PathBuf>,
    /// Take the machine to have this GPU; `none` for no GPU
    #[arg(long, value_name = "TARGET")]
    arch: Vec<String>,
    /// Keep only this suite (repeatable)
    #[arg(long, value_name = "NAME")]
    suite: Vec<String>,
    /// First run the generators that need no compiler
    #[arg(long)]
    generate: bool,
    /// How to print the findings
    #[arg(long, value_enum, default_value = "human")]
    format: Format,
    /// List every file, test and commit, however many there are
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    project: ProjectFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Human,
    Json,
}

impl Audit {
    pub(crate) fn execute(self) -> anyhow::Result<u8> {
        let mut request = self.project.request();
        request.arch.clone_from(&self.arch);
        request.suites.clone_from(&self.suite);
        request.durations.clone_from(&self.durations);
        request.generate = self.generate;
        request.records.clone_from(&self.records);
        let console = Console::new();
        let observer = |event: rocsift_pipeline::Progress<'_>| console.show(event);

        let has_records = self.records.as_ref().is_some_and(|store| store != "none");
        if self.mutate.is_some() || has_records {
            request.cancel = Cancel::on_signals()?;
        }
        let status = self.audit(&request, has_records, &observer);
        request.cancel.signal().map_or(status, |signal| Ok(128 + signal as u8))
    }

    fn audit(
        &self,
        request: &Request,
        has_records: bool,
        observer: Observer<'_>,
    ) -> anyhow::Result<u8> {
        if let Some(count) = self.history {
            let history = match has_records {
                true => audit::history_with_records(request, count.get(), self.timeout, observer),
                false => audit::history(request, count.get(), observer),
            };
            self.show(&history?, view::history)?;
        } else if self.verify {
            let verification = audit::verify(request, observer)?;
            self.show(&verification, view::verification)?;
            return Ok((!verification.missing.is_empty()).into());
        } else if let Some(count) = self.mutate {
            let mut options = MutateOptions::new(count.get());
            (options.seed, options.timeout) = (self.seed, self.timeout);
            options.functions = self.functions;
            options.paths.clone_from(&self.path);
            let found = audit::mutate(request, &options, observer)?;
            self.show(&found, view::mutations)?;
            return Ok(found.mutations.iter().any(|mutation| !mutation.missed.is_empty()).into());
        } else {
            self.show(&audit::survey(request, observer)?, view::survey)?;
        }
        Ok(0)
    }

    fn show<T: serde::Serialize>(
        &self,
        findings: &T,
        describe: fn(&mut dyn Write, &T, usize) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        match self.format {
            Format::Human => {
                print(|out| describe(out, findings, crate::view::most_rows(self.verbose)))
            }
            Format::Json => print_document(findings),
        }
    }
}
