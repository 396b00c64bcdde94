//! Loads a manifest and prints its size.
//!
//! `cargo run --example ninja_load -- BUILD_DIR [FILE] [--commands]`

use std::error::Error;
use std::io::{Write, stderr, stdout};
use std::path::Path;
use std::process::ExitCode;

use rocsift_ninja::Manifest;

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    let _ = writeln!(stderr(), "{error}");
    ExitCode::from(2)
}

fn run() -> Result<(), Box<dyn Error>> {
    let (flags, names): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|argument| argument == "--commands");
    let build_dir = names.first().ok_or("usage: ninja_load BUILD_DIR [FILE] [--commands]")?;
    let file = names.get(1).map_or("build.ninja", String::as_str);

    let manifest = Manifest::load(Path::new(build_dir), file)?;
    let (files, nodes) = (manifest.files().len(), manifest.node_count());
    writeln!(stdout(), "{files} files, {nodes} nodes, {} edges", manifest.edge_count())?;
    if !flags.is_empty() {
        for edge in manifest.edges().filter(|edge| !edge.is_phony()) {
            writeln!(stdout(), "{}", edge.command()?.display())?;
        }
    }
    Ok(())
}
