//! Brings a reused Ninja tree up to date, and loses no file in doing so.
//!
//! The diff says which tests matter. It says nothing of the build tree, which may last have been
//! built on another branch, with another compiler, or half-way. A [`Builder`] therefore keeps a
//! ledger of what every file held when it last looked, and has Ninja run each step again that read
//! an older version. It does so by taking the step out of `.ninja_log`, and deletes nothing.
//! [`Configured`] keeps the same account for the configure step, and [`Make`] builds in a tree
//! that CMake made for Make.

mod builder;
mod bytecode;
mod configured;
mod keep;
mod ledger;
mod make;
mod nested;
mod ninja;
mod old_outputs;
mod retire;
mod unlisted;

use std::io;
use std::path::{Path, PathBuf};

pub use builder::{Builder, Failure, Sources};
pub use bytecode::doubtful_bytecode;
pub use configured::Configured;
pub use keep::ForcedConfigure;
pub use make::{FailedTarget, Make};
pub use nested::{renew_archives, renew_inner_trees};
pub use ninja::run_generators;
pub use old_outputs::retire_old_outputs;
pub use retire::{RETIRED, retire};
use rocsift_baseline::BuildTree;
use rocsift_runner::Cancel;

/// The tree to build in, and how.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// The build tree.
    pub tree: &'a BuildTree,
    /// The configuration of a multi-config tree.
    pub configuration: Option<&'a str>,
    /// The folder that holds every file of the project.
    pub root: &'a Path,
    /// The private folder in which the ledgers are kept.
    pub state: &'a Path,
    /// How many steps Ninja may run at once.
    pub jobs: Option<usize>,
    /// Stops the build.
    pub cancel: &'a Cancel,
    /// Is told what happens.
    pub observer: &'a dyn Observer,
}

/// Takes the events of a build.
pub trait Observer {
    /// Takes the next one.
    fn take(&self, event: Event<'_>);
}

/// Something that happened in a build.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// Ninja has got this far.
    Step {
        /// The steps that have finished.
        done: u64,
        /// All steps.
        total: u64,
        /// The latest step.
        step: &'a str,
    },
    /// A line that the build printed.
    Output(&'a str),
    /// Something that the user should know, such as where a file was kept.
    Warning(&'a str),
}

/// Why a build could not be tried. A step that fails is a [`Failure`], and no error.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file cannot be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// The build tree cannot be used.
    #[error(transparent)]
    Tree(#[from] rocsift_baseline::Error),
    /// The manifest makes no graph.
    #[error(transparent)]
    Graph(#[from] rocsift_depgraph::Error),
    /// Ninja cannot be run, or was stopped.
    #[error(transparent)]
    Runner(#[from] rocsift_runner::Error),
}

impl Error {
    fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}

impl From<rocsift_ninja::Error> for Error {
    fn from(error: rocsift_ninja::Error) -> Self {
        Self::Tree(error.into())
    }
}
