//! How long tests took: `{"schema": 1, "seconds": {SUITE: {TEST: 1.5}}}`.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Error, Status, TestResult};

const SCHEMA: u32 = 1;

/// Seconds by suite and name. A pytest file and a placeholder have the sum of their cases.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Durations(Seconds);

type Seconds = BTreeMap<String, BTreeMap<String, f64>>;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    schema: u32,
    seconds: Option<T>,
}

impl Durations {
    /// Reads a file that [`write`](Self::write) wrote.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let invalid = |cause: &dyn std::fmt::Display| {
            let cure = "give the durations.json of an earlier run";
            Error::Invalid(format!("{}: {cause}; {cure}", path.display()))
        };
        if !fs::metadata(path).map_err(Error::io(path))?.is_file() {
            return Err(invalid(&"not a regular file"));
        }
        let file = BufReader::new(File::open(path).map_err(Error::io(path))?);
        match serde_json::from_reader(file).map_err(|error| invalid(&error))? {
            Stored { schema: SCHEMA, seconds: Some(seconds) } => Ok(Self(seconds)),
            Stored { schema: SCHEMA, .. } => Err(invalid(&"it has no `seconds`")),
            Stored { schema, .. } => Err(invalid(&format!("schema {schema} is not known"))),
        }
    }

    /// Replaces a file in one step, creating its folder.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let write = || -> io::Result<()> {
            let absolute = std::path::absolute(path)?;
            let folder = absolute.parent().unwrap_or(&absolute);
            fs::create_dir_all(folder)?;
            let mode = Permissions::from_mode(0o666);
            let mut draft = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
            let stored = Stored { schema: SCHEMA, seconds: Some(&self.0) };
            draft.write_all(&serde_json::to_vec_pretty(&stored)?)?;
            draft.persist(path)?;
            Ok(())
        };
        write().map_err(Error::io(path))
    }

    /// A test's seconds, if they are known.
    pub fn get(&self, suite: &str, test: &str) -> Option<f64> {
        self.0.get(suite)?.get(test).copied().filter(|seconds| (0.0..1e9).contains(seconds))
    }

    /// Sets a test's seconds.
    pub fn set(&mut self, suite: &str, test: &str, seconds: f64) {
        *self.entry(suite, test) = seconds;
    }

    /// Takes over all that `newer` knows, and keeps the rest.
    pub fn update(&mut self, newer: &Self) {
        for (suite, tests) in &newer.0 {
            self.0.entry(suite.clone()).or_default().extend(tests.clone());
        }
    }

    /// Adds a result's last attempt to its name, its file's and its placeholder's.
    pub fn add(&mut self, result: &TestResult, origin: Option<&str>) {
        let Some(attempt) = result.attempts.last().filter(|it| it.status != Status::NotRun) else {
            return;
        };
        let wholes = result.part_of.as_deref().into_iter().chain(origin);
        for name in wholes.filter(|&name| name != result.name).chain([result.name.as_str()]) {
            let seconds = self.entry(&result.suite, name);
            *seconds = ((*seconds + attempt.seconds) * 1e6).round() / 1e6;
        }
    }

    fn entry(&mut self, suite: &str, test: &str) -> &mut f64 {
        self.0.entry(suite.to_owned()).or_default().entry(test.to_owned()).or_default()
    }
}
