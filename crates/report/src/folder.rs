//! A bundle's folder, which may also hold files of the user's.

use std::path::{Path, PathBuf};

use rocsift_sys::SharedFolder;
use serde_json::Value;

use crate::{Error, files, logs, stored};

/// The files of a bundle that a run writes itself.
const JOURNAL: &str = "journal.jsonl";
const DURATIONS: &str = "durations.json";
const STRESS: &str = "stress.json";
const BUILD_LOG: &str = "logs/build.log";
/// A document of ours names its own keys within this many bytes.
const HEAD: u64 = 4096;

/// Checks that a bundle can be written to `dir` without replacing a file that is not part of one.
pub fn claim(dir: &Path) -> Result<(), Error> {
    let folder = SharedFolder::new(dir);
    for name in brought(dir, &folder)? {
        if files::open(dir, &name).is_ok() {
            folder.adopt(&name).map_err(Error::writing(&folder.path(&name)))?;
        }
    }
    let mut names = stored::ALL.iter().chain(&[JOURNAL, DURATIONS, STRESS, BUILD_LOG]);
    let logs = folder.path(logs::FOLDER);
    let in_the_way = names.find(|name| folder.is_foreign(name)).map(|name| folder.path(name));
    match in_the_way.or((logs.symlink_metadata().is_ok() && !logs.is_dir()).then_some(logs)) {
        Some(path) => Err(Error::bundle(
            &path,
            "is not as rocsift wrote it, and will not be replaced; move it, or choose another --out",
        )),
        None => Ok(()),
    }
}

/// Removes the reports of an earlier run from `dir`, and leaves logs and other files alone.
pub fn clear(dir: &Path) -> Result<(), Error> {
    claim(dir)?;
    files::remove(dir, &stored::ALL)
}

/// Takes an earlier run's verdict out of `dir`, so that it does not outlive a run that is killed.
/// It can be put back until the result is dropped.
pub fn withdraw(dir: &Path) -> Result<rocsift_sys::Withdrawn, Error> {
    claim(dir)?;
    let names = [&stored::ALL[..], &[BUILD_LOG]].concat();
    SharedFolder::new(dir).withdraw(&names).map_err(Error::writing(dir))
}

/// Our files that the folder's list does not know: those of a bundle that was downloaded without
/// it, or written by the first release. Their content tells.
fn brought(dir: &Path, folder: &SharedFolder) -> Result<Vec<PathBuf>, Error> {
    let is_ours = |name: &str, key: &str| {
        let head = || rocsift_sys::head(&folder.path(name), HEAD).unwrap_or_default();
        let has = |key: &str| String::from_utf8_lossy(&head()).contains(&format!("\"{key}\":"));
        folder.is_foreign(name) && has("schema") && has(key)
    };
    let mut names: Vec<PathBuf> = Vec::new();
    let is_bundle =
        is_ours(stored::MANIFEST, "rocsift") && has_verdict(&folder.path(stored::MANIFEST));
    if is_bundle {
        names.extend(stored::ALL.map(Into::into));
    }
    if is_bundle && stored::is_merge(dir) {
        // Each merged run has a folder there, with the logs of its build and its tests.
        let is_copied = |log: &PathBuf| {
            let is_of_test = log.parent().is_some_and(|folder| folder.ends_with("tests"));
            log.iter().count() > 2 && (is_of_test || log.ends_with("build.log"))
        };
        names.extend(files::list(dir, logs::FOLDER)?.into_iter().filter(is_copied));
    }
    if is_bundle || is_ours(JOURNAL, "fingerprint") {
        names.extend([JOURNAL, BUILD_LOG].map(Into::into));
        names.extend(files::list(dir, "logs/tests")?);
    }
    if is_ours(STRESS, "seed") {
        names.push(STRESS.into());
        names.extend(files::list(dir, "logs/stress")?);
    }
    names.extend(is_ours(DURATIONS, "seconds").then(|| DURATIONS.into()));
    Ok(names)
}

pub(crate) fn has_verdict(manifest: &Path) -> bool {
    let document =
        rocsift_sys::read(manifest).ok().and_then(|it| serde_json::from_slice::<Value>(&it).ok());
    document.is_some_and(|it| it["green"].is_boolean())
}
