//! Prints what each unit of a compilation database reads, or which units read the given files.
//!
//! `cargo run --example list_includes -- SOURCE_FOLDER BUILD_FOLDER [FILE...]`

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::{env, fs, path};

use rocsift_includes::{Options, Scan, Unit};

#[derive(serde::Deserialize)]
struct Entry {
    directory: String,
    command: String,
}

fn main() -> Result<(), Box<dyn Error>> {
    let paths = env::args_os().skip(1).map(path::absolute).collect::<io::Result<Vec<_>>>()?;
    let [source, build, files @ ..] = &paths[..] else {
        return Err("usage: list_includes SOURCE_FOLDER BUILD_FOLDER [FILE...]".into());
    };
    let entries: Vec<Entry> =
        serde_json::from_slice(&fs::read(build.join("compile_commands.json"))?)?;
    let units_of = |entry: &Entry| {
        Unit::from_command(entry.command.as_ref(), Path::new(&entry.directory), None)
    };
    let units: Vec<Unit> = entries.iter().flat_map(units_of).collect();

    let mut options = Options::default();
    options.roots = vec![source.clone(), build.clone()];
    let scan = Scan::new(&units, &options);

    let mut out = BufWriter::new(io::stdout().lock());
    for file in files {
        for unit in scan.readers(file, &|_| true) {
            writeln!(out, "{:?}", scan.chain(unit, file))?;
        }
    }
    for (position, unit) in units.iter().enumerate().filter(|_| files.is_empty()) {
        writeln!(out, "{} {}", unit.source().display(), scan.device_targets(position).join(" "))?;
        scan.files(position).try_for_each(|file| writeln!(out, "  {}", file.display()))?;
    }
    scan.warnings().iter().try_for_each(|warning| writeln!(io::stderr(), "warning: {warning}"))?;
    Ok(out.flush()?)
}
