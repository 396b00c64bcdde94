//! What can go wrong, each with its cure.

use std::io;
use std::path::{Path, PathBuf};

/// Why a build tree could not be read, or a base could not be had.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages describe the variants and their fields")]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },

    #[error("cannot start `{program}`: {cause}; install it or put it on PATH")]
    Program { program: String, cause: io::Error },

    #[error("{} is not a configured build tree: {why}; configure one with `cmake -G Ninja -B DIR`", dir.display())]
    NotATree { dir: PathBuf, why: &'static str },

    #[error("{} was generated for {generator}, not Ninja; configure a fresh build tree with `-G Ninja`", dir.display())]
    Generator { dir: PathBuf, generator: String },

    #[error("the build tree has no configuration `{asked}`; choose one of {}", known.join(", "))]
    Configuration { asked: String, known: Vec<String> },

    #[error(transparent)]
    Manifest(#[from] rocsift_ninja::Error),

    #[error("the manifest did not survive running CMake again: {message}; remove {} and configure a fresh build tree", dir.display())]
    Broken { dir: PathBuf, message: String },

    #[error("{} is out of date and could not be regenerated; mend the cause below, or configure a fresh build tree\n{output}", manifest.display())]
    Regeneration { manifest: PathBuf, output: String },

    #[error("{} was configured as {} and then moved or copied, so Ninja would build the files there; configure a fresh build tree", dir.display(), was.display())]
    Moved { dir: PathBuf, was: PathBuf },

    #[error("{} is dated in the future, so Ninja would regenerate the manifest without end; `touch` it", path.display())]
    Future { path: PathBuf },

    #[error("cannot read the tests' definitions: {message}")]
    Tests { message: String },

    #[error(transparent)]
    Git(#[from] rocsift_change::Error),

    #[error(
        "cannot configure the base: {why}; set `configure` in rocsift.toml, or pass a snapshot of the base"
    )]
    NoRecipe { why: String },

    #[error("{what} does not configure in a scratch folder ({why}); see {}", log.display())]
    Configure { what: String, why: String, log: PathBuf },

    #[error(
        "the base asks for another version of `{name}` than was fetched, and nothing is downloaded; pass a snapshot of the base"
    )]
    Dependency { name: String },

    #[error(
        "a copy of the project would overwrite {} when it is built; take that folder from a cache entry, or keep it in the build tree", path.display()
    )]
    Escapes { path: PathBuf },

    #[error("a signal stopped the configure step")]
    Stopped,

    #[error("{name} is not a usable snapshot: {why}; make it again with `rocsift snapshot`")]
    Snapshot { name: String, why: String },
}

/// Names the file that an I/O error is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause })
    }
}
