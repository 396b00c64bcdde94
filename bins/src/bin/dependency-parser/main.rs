//! The `dependency-parser` command: stands in for Composable Kernel's script of that name.

mod maps;
mod output;
mod selection;

use std::process::ExitCode;

use clap::Parser;

/// Maps files to executables and selects tests, with the interface of Composable Kernel's script.
#[derive(Parser)]
#[command(name = "dependency-parser", version)]
enum Command {
    /// Write the map of a build tree, as JSON and CSV, beside its build.ninja
    Parse(maps::Parse),
    /// Write the map of a build tree in the pre-build form
    CmakeParse(maps::CmakeParse),
    /// Write the executables and tests that the commits between two revisions affect
    Select(selection::Select),
    /// List each file of a map with its executables
    Audit(maps::Audit),
    /// List the executables that some files of a map feed
    Optimize(maps::Optimize),
    /// Check that a selection names only targets and tests that exist
    Validate(selection::Validate),
    /// Map a built tree, select against origin/develop, and run ctest
    Launch(selection::Launch),
    /// Write build_targets.txt and build_mode.env; exit with status 1 for a full build
    ///
    /// Reads BUILD_DIR, WORKSPACE_ROOT, CHANGE_TARGET, BASE_BRANCH, PARALLEL, FORCE_CI and
    /// DISABLE_SMART_BUILD.
    SmartBuild,
}

fn main() -> ExitCode {
    let (outcome, on_error) = match Command::parse() {
        Command::Parse(command) => (command.execute(), 1),
        Command::CmakeParse(command) => (command.execute(), 1),
        Command::Select(command) => (command.execute(), 1),
        Command::Audit(command) => (command.execute(), 1),
        Command::Optimize(command) => (command.execute(), 1),
        // Its status 1 says that the selection is invalid.
        Command::Validate(command) => (command.execute(), 2),
        Command::Launch(command) => (command.execute(), 1),
        Command::SmartBuild => (selection::smart_build(), 1),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        output::remark("error: ", &error.to_string());
        on_error
    }))
}

/// Keeps the work to so many threads, and to no more than there are cores.
fn limit_threads(most: usize) -> anyhow::Result<()> {
    let cores = std::thread::available_parallelism().map_or(1, Into::into);
    Ok(rayon::ThreadPoolBuilder::new().num_threads(most.min(cores)).build_global()?)
}
