//! Prints the programs and libraries that files feed: `affected_outputs ROOT BUILD FILE...`.
#![expect(clippy::print_stdout, reason = "an example")]

use std::error::Error;
use std::path::PathBuf;

use rocsift_depgraph::{BuildGraph, Options, Seed};
use rocsift_ninja::Manifest;

fn main() -> Result<(), Box<dyn Error>> {
    let paths = std::env::args_os().skip(1).map(|path| PathBuf::from(path).canonicalize());
    let paths = paths.collect::<Result<Vec<_>, _>>()?;
    let [root, build, files @ ..] = paths.as_slice() else {
        return Err("usage: affected_outputs ROOT BUILD FILE...".into());
    };
    let graph = BuildGraph::new(Manifest::load(build, "build.ninja")?, &Options::new(root))?;
    let trace = graph.trace(files.iter().map(Seed::file).collect(), &[]);
    let impact = trace.impact(&|_| true);
    for &output in graph.outputs().iter().filter(|&&output| impact.affects(output)) {
        println!("{}", graph.path(output).display());
    }
    Ok(())
}
