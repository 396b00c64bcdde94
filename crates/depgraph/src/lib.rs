//! Which files feed which outputs of a Ninja build, known before anything is built.
//!
//! A [`BuildGraph`] joins what the manifest declares, what the sources include, and what the
//! commands and their code name or can reach. [`BuildGraph::trace`] finds where changed files enter that
//! graph, and [`Trace::impact`] follows them to every output that they can alter.
//!
//! ```no_run
//! use rocsift_depgraph::{BuildGraph, Options, Seed};
//! use rocsift_ninja::Manifest;
//!
//! let manifest = Manifest::load("/project/build".as_ref(), "build.ninja")?;
//! let graph = BuildGraph::new(manifest, &Options::new("/project"))?;
//! let trace = graph.trace(vec![Seed::file("/project/include/gemm.hpp")], &[]);
//! let impact = trace.impact(&|_| true);
//! for output in impact.outputs() {
//!     println!("{}", graph.path(output).display());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod change;
mod load;
mod model;
mod query;
mod table;

use std::path::PathBuf;

pub use change::impact::Impact;
pub use change::trace::{Seed, SeedKind, Trace};
pub use load::copies_in;
pub use model::graph::{BuildGraph, FileId};
pub use model::links::Links;
pub use model::manifest::edges_behind;
pub use model::role::Role;
pub use query::outputs::Usage;
pub use query::verify::DepfileCheck;
pub use rocsift_references::{Bound, is_c_family, is_translation_unit};
pub use table::SourceTable;

/// Where the project lies, and where scans may be kept.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The real path of the folder that holds every file that can change: the repository's root.
    pub root: PathBuf,
    /// The project's own folder, which may lie within `root`.
    pub project: PathBuf,
    /// The folder that the build was configured from, which may lie within `project`.
    pub source: Option<PathBuf>,
    /// The user's bounds on what the project's code reaches.
    pub bounds: Vec<Bound>,
    /// A folder for cached scans. Deleting it is always safe.
    pub cache_dir: Option<PathBuf>,
    /// Whether to leave the `.ninja_deps` records of objects out of the graph, and scan no host
    /// code whose record is fresh. That is much quicker, but only [`BuildGraph::source_table`] is
    /// then complete, as it reads the records itself.
    pub table_only: bool,
}

impl Options {
    /// Options with no cache.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        let root: PathBuf = root.into();
        let (source, bounds, cache_dir, table_only) = Default::default();
        Self { project: root.clone(), root, source, bounds, cache_dir, table_only }
    }
}

/// Why a graph could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A step's command cannot be evaluated.
    #[error(transparent)]
    Manifest(#[from] rocsift_ninja::Error),
}
