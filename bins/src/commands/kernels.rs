//! `rocsift kernels plan` and `rocsift kernels run`.

use std::fs::OpenOptions;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use clap::{Args, Subcommand};
use rocsift_kernels::commands::{self as kernels, Options};
use rocsift_pipeline::gpu_detect::Vendor;
use rocsift_pipeline::{Request, RunOptions, Shard};

use crate::view::progress::Console;
use crate::{flags, print, view};

const GITHUB_FILES: [&str; 2] = ["GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"];

#[derive(Subcommand)]
pub(crate) enum Kernels {
    /// Pick the Nix attribute that tests one kernel, or give a matrix of the changed kernels
    Plan(Choice),
    /// Run the kernels_ci tests of one kernel or of the changed ones, and write a bundle
    Run(Run),
}

impl Kernels {
    pub(crate) fn execute(self) -> anyhow::Result<u8> {
        match self {
            Self::Plan(choice) => choice.plan(),
            Self::Run(run) => run.execute(),
        }
    }
}

/// Which kernels, and for which lane.
#[derive(Args)]
pub(crate) struct Choice {
    /// One kernel's folder [default: the kernels that the change touches]
    #[arg(conflicts_with_all = ["base", "changed", "all"])]
    dir: Option<PathBuf>,
    /// The repository of kernels [default: the current folder]
    #[arg(short = 'C', value_name = "DIR")]
    project: Option<PathBuf>,
    /// Measure the change from the merge base with this revision [default: as for select]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Take this file as changed, and do not ask git (repeatable)
    #[arg(long, value_name = "PATH")]
    changed: Vec<PathBuf>,
    /// Take every kernel
    #[arg(long)]
    all: bool,
    /// The lane's target or family, without probing; `none` for no GPU (repeatable)
    #[arg(long, value_name = "TARGET")]
    arch: Vec<String>,
    /// Plan for ROCm (amd) or CUDA (nvidia) [default: by the GPUs, else amd]
    #[arg(long, value_name = "NAME", value_parser = super::probe::vendor)]
    vendor: Option<Vendor>,
    /// Skip everything unless the lane's backend, rocm or cuda, is among these
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    backends: Vec<String>,
    /// Choose among these variants
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    variants: Vec<String>,
    /// Match this Torch, such as 2.9.1+rocm6.4, or the `installed` one [default for run: installed]
    #[arg(long, value_name = "VERSION")]
    torch: Option<String>,
    /// The Python that has Torch and pytest [default: python3, and pytest from PATH]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,
}

impl Choice {
    fn plan(self) -> anyhow::Result<u8> {
        let (request, options, console) = (self.request(), self.options()?, Console::new());
        let observer = |event: rocsift_pipeline::Progress<'_>| console.show(event);
        let (words, json, for_github) = match &self.dir {
            Some(dir) => {
                let plan = kernels::plan(&request, dir, &options, &observer)?;
                (plan.to_string(), plan.json(), [plan.github_output(), plan.summary()])
            }
            None => {
                let matrix = kernels::matrix(&request, &options, &observer)?;
                (matrix.to_string(), matrix.json(), [matrix.github_output(), matrix.summary()])
            }
        };
        words.lines().for_each(|line| console.note(line));
        for (variable, text) in GITHUB_FILES.into_iter().zip(for_github) {
            let Some(path) = github_file(variable) else { continue };
            let file = OpenOptions::new().create(true).append(true).open(&path);
            file.and_then(|mut file| file.write_all(text.as_bytes()))
                .map_err(|error| anyhow!("{variable}: {}: {error}", path.display()))?;
        }
        print(|out| writeln!(out, "{json}"))?;
        Ok(0)
    }

    fn request(&self) -> Request {
        let mut request = Request::default();
        request.project.clone_from(&self.project);
        request.base.clone_from(&self.base);
        request.changed.clone_from(&self.changed);
        request.all = self.all;
        request.arch.clone_from(&self.arch);
        request.ignore = ["/dev/stdout", "/dev/stderr"].map(PathBuf::from).into();
        request.ignore.extend(GITHUB_FILES.into_iter().filter_map(github_file));
        request
    }

    fn options(&self) -> anyhow::Result<Options> {
        let mut options = Options::default();
        options.backends.clone_from(&self.backends);
        options.vendor = self.vendor;
        options.variants.clone_from(&self.variants);
        // pytest starts in each kernel's folder.
        let is_path = |program: &&PathBuf| program.components().count() > 1;
        let absolute = self.python.as_ref().filter(is_path).map(std::path::absolute).transpose()?;
        options.python = absolute.or_else(|| self.python.clone());
        options.torch = match self.torch.as_deref() {
            Some("installed") => Some(options.installed_torch()?.ok_or_else(|| {
                rocsift_pipeline::Error::Machine("--torch installed: Python has no Torch".into())
            })?),
            version => version.map(str::parse).transpose()?,
        };
        Ok(options)
    }
}

fn github_file(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(Into::into)
}

#[derive(Args)]
pub(crate) struct Run {
    #[command(flatten)]
    choice: Choice,
    /// The folder for the results [default: rocsift-results]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How many tests may run at once [default: one for each GPU]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The time limit of one test
    #[arg(long, value_name = "SECONDS", value_parser = flags::duration)]
    timeout: Option<Duration>,
    /// Exit with status 3 if the machine has fewer usable GPUs
    #[arg(long, value_name = "N")]
    expect_gpus: Option<usize>,
    /// Keep only the tests that match (repeatable)
    #[arg(long, value_name = "GLOB")]
    test: Vec<String>,
    /// Keep only part I of N, from 1 [default: the task of a Slurm job array]
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    results: super::run::ResultFlags,
}

impl Run {
    fn execute(self) -> anyhow::Result<u8> {
        let mut request = self.choice.request();
        request.tests = self.test;
        request.shard = self.shard;
        let request = flags::for_running(request)?;
        let mut how = RunOptions::default();
        how.out = self.out;
        how.jobs = self.jobs.map(Into::into);
        how.timeout = self.timeout;
        how.expect_gpus = self.expect_gpus;
        how.adopt_orphans = true;
        self.results.apply(&mut how);

        let (dir, options, console) =
            (self.choice.dir.as_deref(), self.choice.options()?, Console::new());
        let finished = kernels::run(&request, dir, &options, &how, &|event| console.show(event))?;
        console.finish();
        view::results::publish(&finished.report, &finished.out, "on this machine")?;
        Ok(finished.exit_status)
    }
}
