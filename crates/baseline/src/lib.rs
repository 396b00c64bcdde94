//! Explains a change to a project's build files by comparing two builds.
//!
//! A [`Snapshot`] holds what the configure step decided: each step's command and inputs, the files
//! it wrote, and each test's definition, all free of the tree's location and the commit's id.
//! [`Snapshot::capture`] takes one of a [`BuildTree`], [`Snapshot::of_commit`] configures another
//! commit in a scratch folder to get one, and [`Snapshot::compare`] gives their [`Difference`].
//!
//! ```no_run
//! use rocsift_baseline::{BuildTree, Project, Snapshot};
//!
//! let tree = BuildTree::open("build".as_ref())?;
//! let project = Project::discover(".".as_ref())?;
//! let today = Snapshot::capture(&tree, &tree.load(None)?, &project)?;
//! let base = Snapshot::of_commit(&tree, &project, "origin/main")?;
//! for step in base.compare(&today).steps {
//!     println!("{}: {}", step.output.display(), step.detail);
//! }
//! # Ok::<(), rocsift_baseline::Error>(())
//! ```

mod base;
mod cache;
mod declarations;
mod detected;
mod disk;
mod error;
mod lookups;
mod make;
mod regenerate;
mod snapshot;
mod tree;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

pub use base::{Drift, Revision, ScratchCopy};
pub use cache::{cached_options, source_of};
pub use declarations::reads_alike;
pub use detected::Replaced;
pub use error::Error;
pub use lookups::Lookups;
pub use make::MakeTree;
pub use regenerate::configure_inputs;
pub use snapshot::Snapshot;
pub use snapshot::compare::{
    Difference, DifferenceKind, Dropped, FileChange, StepChange, TestChange,
};
pub use tree::BuildTree;

/// Where a project lies and how it is configured.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Project {
    /// The root of the git work tree.
    pub repository: PathBuf,
    /// The project's folder, in or at `repository`.
    pub source: PathBuf,
    /// The full id of the commit that is checked out.
    pub commit: Option<String>,
    /// The configuration to read from a multi-config tree; `None` for its default.
    pub config: Option<String>,
    /// A command that configures the project, in which `{source}` and `{build}` are replaced.
    /// Without one, CMake is run with the options that the build tree was given.
    pub configure: Option<Vec<String>>,
    /// Once this is not zero, configuring in a scratch folder ends with [`Error::Stopped`].
    pub signal: Arc<AtomicUsize>,
}

impl Project {
    /// Asks git about the project in `source`.
    pub fn discover(source: &Path) -> Result<Self, Error> {
        let source = disk::real(source)?;
        let found = rocsift_change::Repository::discover(&source)?;
        let (repository, commit) = (found.root().to_owned(), found.head());
        Ok(Self { repository, source, commit, ..Self::default() })
    }
}
