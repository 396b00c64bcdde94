//! Renews the copies that the configure step made of changed files. Ninja knows nothing of them,
//! and a test would pass with the old text.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::analysis::diff::Diff;
use crate::analysis::{Build, OutdatedCopy};
use crate::project::Project;
use crate::{Error, disk};

/// `file(COPY)` skips a file whose time is within a second of its copy's, and rounds the copy's.
const SAME_TIME: Duration = Duration::from_secs(2);

/// Runs the configure step again if that can bring a copy up to date, and then mends the rest.
pub(super) fn renew(project: &Project<'_>, build: Build, diff: &Diff) -> Result<Build, Error> {
    let outdated = build.outdated_copies(project, diff);
    let is_due = |copy: &&OutdatedCopy| build.predates(&copy.original) || looks_current(copy);
    let build = match outdated.iter().find(is_due) {
        Some(first) => {
            let overlooked = outdated.iter().filter(|copy| looks_current(copy));
            let _aged: Vec<_> = overlooked.filter_map(|copy| Aged::new(&copy.path)).collect();
            build.reconfigure(project, &first.original)?
        }
        None => build,
    };

    let is_kept = |copy: &&OutdatedCopy| {
        copy.is_proven && disk::contents(&copy.path) != disk::contents(&copy.original)
    };
    for copy in outdated.iter().filter(is_kept) {
        if !(copy.is_declared && replace(copy).is_ok()) {
            let (path, original) = (project.show(&copy.path), project.show(&copy.original));
            project.warn(&format!("{path} still holds the old text of {original}"));
        }
    }
    Ok(build)
}

/// CMake never removes a copy, and makes some only once. A fresh tree would not have this text.
fn replace(copy: &OutdatedCopy) -> io::Result<()> {
    fs::remove_file(&copy.path)?;
    if copy.original.exists() {
        fs::copy(&copy.original, &copy.path)?;
    }
    Ok(())
}

fn looks_current(copy: &OutdatedCopy) -> bool {
    let times = modified(&copy.original).zip(modified(&copy.path));
    times.is_some_and(|(one, other)| one < other + SAME_TIME && other < one + SAME_TIME)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// A file that looks older for a while. It gets its time back unless it was written meanwhile.
struct Aged<'a> {
    path: &'a Path,
    time: SystemTime,
    feigned: SystemTime,
}

impl<'a> Aged<'a> {
    fn new(path: &'a Path) -> Option<Self> {
        let time = modified(path)?;
        File::open(path).ok()?.set_modified(time - SAME_TIME * 2).ok()?;
        Some(Self { path, time, feigned: modified(path)? })
    }
}

impl Drop for Aged<'_> {
    fn drop(&mut self) {
        if modified(self.path) == Some(self.feigned) {
            _ = File::open(self.path).and_then(|file| file.set_modified(self.time));
        }
    }
}
