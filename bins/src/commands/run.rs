//! `rocsift run` and `rocsift stress`.

use std::time::Duration;

use clap::Args;
use rocsift_pipeline::runner::{Launch, StressOptions};
use rocsift_pipeline::{Request, RunOptions};

use crate::flags::{self, RunFlags, SelectionFlags};
use crate::view::progress::Console;
use crate::{print, view};

/// What `run` and `kernels run` do about results.
#[derive(Args)]
pub(super) struct ResultFlags {
    /// Give a failed test this many more attempts; one that then passes is flaky
    #[arg(long, value_name = "N", default_value = "0")]
    retries: usize,
    /// Keep the results of an interrupted run in the same bundle, and run the rest
    #[arg(long)]
    resume: bool,
    /// Add a field to the manifest (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = field)]
    field: Vec<(String, String)>,
    /// Write pytest's results in the shape of pytest-json-report too
    #[arg(long)]
    pytest_json: bool,
}

impl ResultFlags {
    pub(super) fn apply(self, options: &mut RunOptions) {
        options.retries = self.retries;
        options.resume = self.resume;
        options.fields = self.field.into_iter().collect();
        options.pytest_json = self.pytest_json;
    }
}

#[derive(Args)]
pub(crate) struct Run {
    /// Run the unaffected tests too, and report what selection would have missed
    #[arg(long)]
    shadow: bool,
    #[command(flatten)]
    results: ResultFlags,
    #[command(flatten)]
    running: RunFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

impl Run {
    pub(crate) fn execute(self) -> anyhow::Result<u8> {
        let mut options = self.running.options();
        options.shadow = self.shadow;
        self.results.apply(&mut options);

        let (request, console) = (flags::for_running(self.selection.request())?, Console::new());
        let finished = rocsift_pipeline::run(&request, &options, &|event| console.show(event))?;
        console.finish();
        view::results::publish(&finished.report, &finished.out, "on this machine")?;
        Ok(finished.exit_status)
    }
}

fn field(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) =
        text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("expected KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

#[derive(Args)]
pub(crate) struct Stress {
    /// How many rounds to run [default: 20, unless --duration is given]
    #[arg(long, value_name = "N")]
    repeat: Option<usize>,
    /// How long to go on, such as 90 or 10m
    #[arg(long, value_name = "TIME", value_parser = flags::duration)]
    duration: Option<Duration>,
    /// Run this many copies of a test at once, on the same GPU
    #[arg(long, value_name = "K", default_value = "1")]
    copies: usize,
    /// The seed of the shuffles [default: from the clock]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Do not repeat the failing tests serialised and alone
    #[arg(long)]
    no_diagnose: bool,
    #[command(flatten)]
    running: RunFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

impl Stress {
    pub(crate) fn execute(self) -> anyhow::Result<u8> {
        let request = flags::for_running(self.selection.request())?;
        let options = self.running.options();
        let from_clock =
            || std::time::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_micros().into();
        let mut how = StressOptions::new(self.seed.unwrap_or_else(from_clock));
        how.repeat = self.repeat;
        how.duration = self.duration;
        how.copies = self.copies;
        how.diagnose = !self.no_diagnose;
        how.command = same_place(&request).args(options.no_build.then_some("--no-build"));

        let console = Console::new();
        let stressed =
            rocsift_pipeline::stress(&request, &options, &how, &|event| console.show(event))?;
        console.finish();
        print(|out| view::stress::summary(out, &stressed))?;
        Ok(stressed.exit_status)
    }
}

/// The start of a command that stresses tests of the same project on the same lane.
fn same_place(request: &Request) -> Launch {
    let mut launch = Launch::new("rocsift").args(["stress", "--all"]);
    for (flag, path) in [("-C", &request.project), ("-B", &request.build)] {
        launch = path.iter().fold(launch, |launch, path| launch.arg(flag).arg(path));
    }
    launch
        .args(request.configuration.iter().map(|name| format!("--config={name}")))
        .args(request.arch.iter().map(|arch| format!("--arch={arch}")))
        .args(request.tags.iter().map(|tag| format!("--tag={tag}")))
}
