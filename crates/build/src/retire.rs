//! Moves files of the build's aside, since they would mislead a test and nothing is ever deleted.

use std::path::{Path, PathBuf};

use crate::{Error, Event, Setting, keep};

/// The folder that they go to, within the private one.
pub const RETIRED: &str = "retired";

/// Whether a path leads through a link to a folder, which may be one of the sources.
pub(crate) fn is_behind_link(path: &Path) -> bool {
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    folder.is_some_and(|real| path.parent() != Some(&real))
}

/// Moves files that the project's own build wrote to the private folder `retired`, and says so.
/// `why` completes the words "which ...".
pub fn retire(setting: &Setting<'_>, files: &[PathBuf], why: &str) -> Result<(), Error> {
    set_aside(setting, files).map(|()| announce(setting, files, why))
}

pub(crate) fn set_aside(setting: &Setting<'_>, files: &[PathBuf]) -> Result<(), Error> {
    files.iter().try_for_each(|file| {
        let place = keep::place_in(&setting.state.join(RETIRED), setting.tree.dir(), file);
        rocsift_sys::set_aside(file, &place).map_err(Error::io(file))
    })
}

pub(crate) fn announce(setting: &Setting<'_>, files: &[PathBuf], why: &str) {
    if let Some(files) = keep::in_words(files) {
        let folder = setting.state.join(RETIRED);
        let warning = format!("moved {files}, which {why}, to {}", folder.display());
        setting.observer.take(Event::Warning(&warning));
    }
}
