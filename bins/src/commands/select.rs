//! `rocsift select` and `rocsift why`.

use std::io::{self, Write};

use anyhow::bail;
use clap::{Args, ValueEnum};
use rocsift_pipeline::report::{Github, Outputs, plain};
use rocsift_pipeline::selector::{Decision, TestGlobs};
use rocsift_pipeline::{Plan, PlannedTest};

use crate::flags::{ANY_ARCH, SelectionFlags};
use crate::view;
use crate::view::progress::Console;
use crate::{print, print_json};

#[derive(Args)]
pub(crate) struct Select {
    /// How to print the answer
    #[arg(long, value_enum, default_value = "human")]
    format: Format,
    /// List every file and test, however many there are
    #[arg(short, long)]
    verbose: bool,
    /// The most shards for each lane in the matrix that GitHub Actions gets
    #[arg(long, value_name = "N", default_value = "1")]
    shards: std::num::NonZeroU32,
    /// The tree is up to date: compare its programs with the records
    #[arg(long)]
    built: bool,
    #[command(flatten)]
    selection: SelectionFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Human,
    /// The plan, which `run --plan` reads
    Json,
    /// The selected tests, one a line
    Names,
    /// The Ninja targets that they need, one a line
    Targets,
}

impl Select {
    pub(crate) fn execute(self) -> anyhow::Result<u8> {
        let console = Console::new();
        let mut request = self.selection.request();
        request.built = self.built;
        request.marks_divisible = self.shards.get() > 1;
        let plan = rocsift_pipeline::select(&request, &|event| console.show(event))?;
        console.finish();
        if let Some(github) = Github::from_env() {
            github.write_outputs(&outputs(&plan, self.shards.get()))?;
        }
        if self.format != Format::Human {
            view::plan::caveats(&mut anstream::stderr(), &plan).ok();
        }
        match self.format {
            Format::Human => print(|out| view::plan::summary(out, &plan, self.verbose)),
            Format::Json => print_json(&plan),
            Format::Names => print(|out| lines(out, plan.selected().map(|test| &test.name))),
            Format::Targets => print(|out| lines(out, plan.targets.iter())),
        }?;
        Ok(0)
    }
}

fn lines<'a>(out: &mut dyn Write, mut names: impl Iterator<Item = &'a String>) -> io::Result<()> {
    names.try_for_each(|name| writeln!(out, "{}", plain(name)))
}

fn outputs(plan: &Plan, shards: u32) -> Outputs {
    let mut outputs = Outputs::default();
    outputs.targets.clone_from(&plan.targets);
    outputs.lanes = plan.lanes.iter().map(|lane| (lane.arch.clone(), lane.tests)).collect();
    if plan.lanes.is_empty() {
        outputs.lanes.push((ANY_ARCH.into(), plan.selected().count()));
    }
    // Some job must report a tool that no longer builds, and a GPU that is no longer built for.
    for (arch, work) in &mut outputs.lanes {
        let is_dropped =
            plan.dropped_targets.iter().any(|it| it.split(':').next() == arch.split(':').next());
        *work = (*work).max(is_dropped.into());
        let runs_here =
            |test: &PlannedTest| test.lanes.get(arch).is_none_or(|it| *it == Decision::Run);
        if plan.selected().any(|test| test.divisible && runs_here(test)) {
            *work = (*work).max(shards as usize);
        }
    }
    if outputs.lanes.iter().all(|(_, work)| *work == 0) && !plan.other_targets.is_empty() {
        outputs.lanes[0].1 = 1;
    }
    outputs.shards = shards;
    outputs
}

#[derive(Args)]
pub(crate) struct Why {
    /// The test's name, or a glob
    #[arg(value_name = "TEST")]
    name: String,
    /// The tree is up to date: compare its programs with the records
    #[arg(long)]
    built: bool,
    #[command(flatten)]
    selection: SelectionFlags,
}

impl Why {
    pub(crate) fn execute(self) -> anyhow::Result<u8> {
        let console = Console::new();
        let mut request = self.selection.request();
        request.built = self.built;
        let plan = rocsift_pipeline::select(&request, &|event| console.show(event))?;
        console.finish();
        let globs = TestGlobs::for_files(std::slice::from_ref(&self.name));
        let is_exact = plan.tests.iter().any(|test| test.name == self.name);
        let matches = |name: &str| if is_exact { name == self.name } else { globs.matches(name) };
        let tests: Vec<_> = plan.tests.iter().filter(|test| matches(&test.name)).collect();
        if tests.is_empty() {
            let unbuilt = plan.tests.iter().find(|test| test.placeholder);
            let unbuilt = unbuilt.map(|test| {
                format!(" (until they are built, some go by names such as {})", test.name)
            });
            bail!(
                "there is no test `{}`; `rocsift select --all --format names` lists them{}",
                self.name,
                unbuilt.unwrap_or_default()
            );
        }
        view::plan::caveats(&mut anstream::stderr(), &plan).ok();
        print(|out| tests.iter().try_for_each(|test| view::plan::why(out, &plan, test)))?;
        Ok(0)
    }
}
