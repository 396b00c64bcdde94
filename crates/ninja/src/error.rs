//! What can go wrong.

use std::io;
use std::path::{Path, PathBuf};

/// A file could not be read or understood.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file is missing, unreadable or not a regular file.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A manifest is not valid, or passes a limit.
    #[error("{}:{line}: {message}; if it is generated, configure a fresh build tree", path.display())]
    Manifest {
        /// The file at fault, which may be an included one.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// The fault.
        message: String,
    },
    /// A rule's variables form a cycle, or expand without bound.
    #[error("cannot evaluate the step that builds {}: {message}", output.display())]
    Evaluate {
        /// The edge's first output.
        output: PathBuf,
        /// The fault.
        message: String,
    },
    /// A log does not start as any known version does.
    #[error("{} is not in a format that Ninja 1.10 to 1.13 writes; delete it and build again", path.display())]
    LogFormat {
        /// The file.
        path: PathBuf,
    },
    /// A line of a depfile is not a rule.
    #[error("line {line} of the depfile has no ':' after its targets; delete it and build again")]
    Depfile {
        /// The line, from 1.
        line: usize,
    },
}

impl Error {
    pub(crate) fn read(path: &Path, cause: io::Error) -> Self {
        Self::Read { path: path.to_owned(), cause }
    }
}

/// Quotes a manifest's text for a message: on one line, and not a megabyte of it.
pub(crate) fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 200;
    let rest = if text.len() > SHOWN { "..." } else { "" };
    format!("'{}{rest}'", String::from_utf8_lossy(&text[..text.len().min(SHOWN)]).escape_debug())
}
