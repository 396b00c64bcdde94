//! Watches which of the project's functions a process tree runs.
//!
//! Host code gets a breakpoint on each function's first instruction, which is taken out when it is
//! hit. Python processes report by themselves, through a `sitecustomize` module.

mod catalog;
mod executed;
mod hook;
mod ptrace;
mod python;
mod shim;
mod space;
mod tasks;
mod tracer;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use self::catalog::Catalog;
pub use self::executed::{Executed, Lapse, Loaded};
pub use self::python::{PythonModule, PythonUse};
pub(crate) use self::tracer::{Line, Tracer};

/// What all the trees of an observer share.
#[derive(Debug)]
pub(crate) struct CodeWatcher {
    catalog: Arc<Catalog>,
    python: python::Hook,
}

impl CodeWatcher {
    pub(crate) fn new(roots: Vec<PathBuf>) -> io::Result<Self> {
        Ok(Self { python: python::Hook::new(&roots)?, catalog: Arc::new(Catalog::new(roots)) })
    }

    /// Starts the thread that will trace one tree. It must not be under that tree's filter.
    pub(crate) fn tracer(&self) -> Option<(Tracer, Line)> {
        Tracer::start(Arc::clone(&self.catalog)).ok()
    }

    /// Makes a command hand its process to a tracer, and its Python processes report.
    pub(crate) fn prepare(&self, command: &mut Command, line: Option<Line>) {
        self.python.add_to(command);
        if let Some(line) = line {
            line.add_to(command);
        }
    }

    /// Whether a file is one that we put in the tree's way, and so no input.
    pub(crate) fn has_planted(&self, path: &Path) -> bool {
        path.starts_with(self.python.folder())
    }

    /// Whether a program has taken the `PYTHONPATH` that we extended for a single folder.
    pub(crate) fn has_misled(&self, path: &Path) -> bool {
        let folder = self.python.folder().as_os_str().as_encoded_bytes();
        path.as_os_str()
            .as_encoded_bytes()
            .strip_prefix(folder)
            .is_some_and(|it| it.starts_with(b":"))
    }
}
