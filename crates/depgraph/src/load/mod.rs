//! Makes the graph: reads the steps, scans the sources, and follows the code that steps run.

mod assemble;
mod code;
mod command;
mod commands;
mod depfiles;
mod dropped;
mod implied;
mod pending;
mod recorded;
mod runs;
mod step;
mod unseen;

use rocsift_ninja::Manifest;

pub use self::dropped::copies_in;
use crate::model::graph::BuildGraph;
use crate::{Error, Options};

impl BuildGraph {
    /// Reads every step of the manifest, and scans the sources that they compile.
    pub fn new(manifest: Manifest, options: &Options) -> Result<Self, Error> {
        let mut graph = assemble::graph(manifest, options)?;
        graph.add_implied_ties();
        runs::follow(&mut graph, options)?;
        Ok(graph)
    }
}
