//! Says which kernels some changed files touch on a GPU, and what would test them.
//!
//! `cargo run --example kernels_matrix -- REPOSITORY gfx942 VARIANT,... [CHANGED_PATH...]`

use std::error::Error;
use std::io::{Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use rocsift_kernels::{Lane, Repository};

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    let _ = writeln!(stderr(), "{error}");
    ExitCode::from(2)
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [root, gpu, variants, changed @ ..] = &arguments[..] else {
        return Err("usage: kernels_matrix REPOSITORY GPU VARIANT,... [CHANGED_PATH...]".into());
    };
    let mut lane = Lane::default();
    lane.gpus.push(gpu.parse()?);
    lane.variants.extend(variants.split(',').map(String::from));

    let repository = Repository::open(root.as_ref())?;
    let selection = match changed {
        [] => repository.select_all("no path was given"),
        _ => repository.select(&changed.iter().map(PathBuf::from).collect::<Vec<_>>()),
    };
    Ok(writeln!(stdout(), "{}", selection.matrix(&lane)?)?)
}
