//! The log files of a bundle.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, Log};

const MAX_NAME: usize = 80;

/// A path under `logs/FOLDER/` that is safe whatever the test is called. `id` makes it unique.
pub(crate) fn log_name(folder: &str, test: &str, id: &str) -> PathBuf {
    let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let skipped = test.chars().count().saturating_sub(MAX_NAME);
    let name: String = test.chars().skip(skipped).map(safe).collect();
    Path::new("logs").join(folder).join(format!("{name}.{id}.log"))
}

/// Writes a log, and the folders above it.
pub(crate) fn write_log(path: &Path, log: &Log) -> Result<(), Error> {
    let bytes = log.to_bytes();
    let after_making_folders = |_| {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        fs::write(path, &bytes)
    };
    fs::write(path, &bytes).or_else(after_making_folders).map_err(Error::io(path))
}
