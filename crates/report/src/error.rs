//! What can go wrong.

use std::io;
use std::path::{Path, PathBuf};

/// A bundle could not be written, read or published. Show it through [`plain`](crate::plain).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// Why.
        cause: io::Error,
    },
    /// A file could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// Why.
        cause: io::Error,
    },
    /// A file or folder is not what `rocsift run` or `rocsift merge` writes.
    #[error("{}: {problem}", path.display())]
    Bundle {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong, and the cure.
        problem: String,
    },
    /// An argument or setting is wrong.
    #[error("{0}")]
    Usage(String),
    /// The store refused an object, or could not be reached.
    #[error("cannot upload {object}: {problem}")]
    Upload {
        /// Its address.
        object: String,
        /// Why.
        problem: String,
    },
}

impl Error {
    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Read { path: path.to_owned(), cause }
    }

    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Write { path: path.to_owned(), cause }
    }

    pub(crate) fn bundle(path: &Path, problem: impl Into<String>) -> Self {
        Self::Bundle { path: path.to_owned(), problem: problem.into() }
    }
}
