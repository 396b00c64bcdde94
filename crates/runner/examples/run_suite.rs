//! Runs every test of one suite: `cargo run --example run_suite -- ctest BUILD_TREE OUT [JOBS]`.

use std::error::Error;
use std::io::{Write, stdout};
use std::process::ExitCode;
use std::{env, fs};

use rocsift_runner::{Cancel, Job, Kind, Listed, Options, Suite, Tree, adapter, execute};

const USAGE: &str = "usage: run_suite ctest|lit|pytest FOLDER OUT [JOBS]";

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [name, folder, out, rest @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let kind = match name.as_str() {
        "ctest" => Kind::Ctest,
        "lit" => Kind::Lit,
        "pytest" => Kind::Pytest,
        _ => return Err(USAGE.into()),
    };
    let (folder, scratch) = (fs::canonicalize(folder)?, tempfile::tempdir()?);
    let suite = Suite::new(name, kind, &folder);
    let mut tree = Tree::new(&folder, scratch.path());
    tree.build = (kind != Kind::Pytest).then_some(folder);
    let mut runner = adapter(&suite, &tree);
    let inventory = runner.list()?;

    let jobs: Vec<_> = (0..inventory.tests.len()).map(|test| Job::new(0, test)).collect();
    let mut options = Options::new(out);
    options.jobs = rest.first().map(|jobs| jobs.parse()).transpose()?;
    options.cancel = Cancel::on_signals()?;
    options.adopt_orphans = true;
    let report = execute(&[Listed::new(&suite, &*runner, &inventory)], &jobs, &options, &|_| ())?;

    for result in report.results.iter().filter(|result| !result.status.is_good()) {
        writeln!(stdout(), "{}: {}", result.status.as_str(), result.name)?;
    }
    for problem in &report.problems {
        writeln!(stdout(), "{problem}")?;
    }
    writeln!(stdout(), "{} results", report.results.len())?;
    Ok(if report.is_green() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
