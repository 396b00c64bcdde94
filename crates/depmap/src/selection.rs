//! `tests_to_run.json`.

use std::collections::BTreeSet;
use std::path::Path;

use rocsift_pipeline::Error;
use serde::Serialize;

use crate::{Pattern, files};

const NAMES_PER_CHUNK: usize = 50;

/// What to build and run for a change.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TestsToRun {
    /// The executables, relative to the build tree.
    pub executables: BTreeSet<String>,
    /// The ctest tests.
    pub tests: BTreeSet<Pattern>,
    /// The files that changed.
    pub changed_files: BTreeSet<String>,
}

#[derive(Serialize)]
struct Document<'a> {
    tests_to_run: &'a BTreeSet<String>,
    executables: &'a BTreeSet<String>,
    regex: String,
    regex_chunks: &'a [String],
    changed_files: &'a BTreeSet<String>,
    statistics: Statistics,
}

#[derive(Serialize)]
struct Statistics {
    total_changed_files: usize,
    total_affected_executables: usize,
    num_regex_chunks: usize,
}

impl TestsToRun {
    /// Expressions for `ctest -R`, each of at most `most` tests, that together name them all.
    pub fn chunks(&self, most: usize) -> Vec<String> {
        Pattern::chunks(&self.tests, most)
    }

    /// Writes it as JSON.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let chunks = self.chunks(NAMES_PER_CHUNK);
        let document = Document {
            tests_to_run: &self.executables,
            executables: &self.executables,
            regex: chunks.join("|"),
            regex_chunks: &chunks,
            changed_files: &self.changed_files,
            statistics: Statistics {
                total_changed_files: self.changed_files.len(),
                total_affected_executables: self.executables.len(),
                num_regex_chunks: chunks.len(),
            },
        };
        files::write(path, &files::json(&document))
    }
}
