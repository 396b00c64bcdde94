//! Prints the files that Python scripts depend on.
//!
//! `cargo run --example python_dependencies -- PROJECT SCRIPT...`

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs};

use rocsift_imports::Resolver;

fn main() -> io::Result<()> {
    let paths =
        env::args_os().skip(1).map(fs::canonicalize).collect::<io::Result<Vec<PathBuf>>>()?;
    let Some((project, scripts)) = paths.split_first() else {
        return Err(io::Error::other("usage: python_dependencies PROJECT SCRIPT..."));
    };
    let mut resolver = Resolver::new(vec![project.clone()], &[], &[]).in_project(project);
    let mut out = io::stdout().lock();
    for script in scripts {
        writeln!(out, "{}", script.display())?;
        for file in resolver.files(script) {
            writeln!(out, "  {}", file.strip_prefix(project).unwrap_or(&file).display())?;
        }
    }
    Ok(())
}
