//! The flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use rocsift_pipeline::runner::Cancel;
use rocsift_pipeline::{Recording, Request, RunOptions, Shard};

/// Names the one lane of a plan that was made for no architecture. As `--arch` it claims nothing.
pub(crate) const ANY_ARCH: &str = "any";

/// Where the project is.
#[derive(Args)]
#[command(next_help_heading = "Project")]
pub(crate) struct ProjectFlags {
    /// The project's root [default: the current folder]
    #[arg(short = 'C', value_name = "DIR")]
    project: Option<PathBuf>,
    /// The build tree [default: build-dir in rocsift.toml, or build]
    #[arg(short = 'B', value_name = "DIR")]
    build: Option<PathBuf>,
    /// The configuration of a multi-config build tree
    #[arg(long, value_name = "NAME")]
    config: Option<String>,
}

impl ProjectFlags {
    pub(crate) fn request(&self) -> Request {
        let mut request = Request::default();
        request.project.clone_from(&self.project);
        request.build.clone_from(&self.build);
        request.configuration.clone_from(&self.config);
        // In `rocsift select > plan.json`, the shell has already made that file.
        request.ignore = ["/dev/stdout", "/dev/stderr"].map(PathBuf::from).into();
        request
    }
}

/// What changed, and what to select for.
#[derive(Args)]
#[command(next_help_heading = "Selection")]
pub(crate) struct SelectionFlags {
    /// Measure the change from the merge base with this revision [default: base in rocsift.toml,
    /// the CI system's target branch, or the remote's default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// End the change at this commit, and leave out the work tree
    #[arg(long, value_name = "REF", conflicts_with_all = ["changed", "all"])]
    head: Option<String>,
    /// Compare the build with this snapshot, and do not configure the base
    #[arg(long, value_name = "FILE")]
    base_snapshot: Option<PathBuf>,
    /// Take this file as changed, and do not ask git (repeatable)
    #[arg(long, value_name = "PATH")]
    changed: Vec<PathBuf>,
    /// Select every test
    #[arg(long)]
    all: bool,
    /// Select for this target or family, without probing; `none` for no GPU (repeatable)
    #[arg(long, value_name = "TARGET")]
    arch: Vec<String>,
    /// A fact about the machine that a [[require]] may ask for (repeatable)
    #[arg(long, value_name = "TAG")]
    tag: Vec<String>,
    /// Keep only this suite (repeatable)
    #[arg(long, value_name = "NAME")]
    suite: Vec<String>,
    /// Keep only the affected tests that match (repeatable)
    #[arg(long, value_name = "GLOB")]
    test: Vec<String>,
    /// Keep only part I of N, from 1 [default for run: the task of a Slurm job array]
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Balance shards by an earlier bundle's durations.json
    #[arg(long, value_name = "FILE")]
    durations: Option<PathBuf>,
    /// First run the generators that need no compiler, for a narrower answer
    #[arg(long)]
    generate: bool,
    /// Build only what the selected tests need, where another job builds the rest
    #[arg(long)]
    tests_only: bool,
    /// Spare the tests whose recorded inputs are unchanged. The store is a folder or
    /// s3://BUCKET/PREFIX [default: records in rocsift.toml, unless this is `none`]
    #[arg(long, value_name = "STORE")]
    records: Option<String>,
    /// Add nothing to the record store, even from a clean work tree
    #[arg(long)]
    records_read_only: bool,
    #[command(flatten)]
    project: ProjectFlags,
}

impl SelectionFlags {
    pub(crate) fn request(self) -> Request {
        let mut request = self.project.request();
        request.base = self.base;
        request.head = self.head;
        request.base_snapshot = self.base_snapshot;
        request.changed = self.changed;
        request.all = self.all;
        request.arch = self.arch.into_iter().filter(|arch| arch != ANY_ARCH).collect();
        request.tags = self.tag;
        request.suites = self.suite;
        request.tests = self.test;
        request.shard = self.shard;
        request.durations = self.durations;
        request.generate = self.generate;
        request.tests_only = self.tests_only;
        request.records = self.records;
        if self.records_read_only {
            request.recording = Recording::Never;
        }
        request
    }
}

/// The request, made to stop cleanly on SIGINT and SIGTERM, and to know its place in a job array.
pub(crate) fn for_running(mut request: Request) -> anyhow::Result<Request> {
    request.cancel = Cancel::on_signals()?;
    if request.shard.is_none() {
        request.shard = Shard::from_slurm(|name| std::env::var(name).ok())?;
    }
    Ok(request)
}

/// How to build and run.
#[derive(Args)]
#[command(next_help_heading = "Running")]
pub(crate) struct RunFlags {
    /// The folder for the results [default: rocsift-results in the build tree]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run this output of `select --format json`, and do not select
    #[arg(long, value_name = "FILE", conflicts_with_all = ["base", "head", "changed", "all"])]
    plan: Option<PathBuf>,
    /// Build nothing: the tree is up to date
    #[arg(long, conflicts_with = "generate")]
    no_build: bool,
    /// How many tests may run at once [default: every GPU slot and core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<std::num::NonZeroUsize>,
    /// How many steps Ninja may run at once
    #[arg(long, value_name = "N")]
    build_jobs: Option<std::num::NonZeroUsize>,
    /// The time limit of one test
    #[arg(long, value_name = "SECONDS", value_parser = duration)]
    timeout: Option<Duration>,
    /// Exit with status 3 if the machine has fewer usable GPUs
    #[arg(long, value_name = "N")]
    expect_gpus: Option<usize>,
}

impl RunFlags {
    pub(crate) fn options(self) -> RunOptions {
        let mut options = RunOptions::default();
        options.out = self.out;
        options.plan = self.plan;
        options.no_build = self.no_build;
        options.jobs = self.jobs.map(Into::into);
        options.build_jobs = self.build_jobs.map(Into::into);
        options.timeout = self.timeout;
        options.expect_gpus = self.expect_gpus;
        options.adopt_orphans = true;
        options
    }
}

/// Seconds, or a time with units such as `10m`.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = seconds.or_else(|| humantime::parse_duration(text).ok());
    let is_sane = |time: &Duration| !time.is_zero() && time.as_secs() < 1 << 30;
    time.filter(is_sane).ok_or_else(|| "expected a positive time, such as 90, 0.5 or 10m".into())
}
