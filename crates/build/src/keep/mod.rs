//! Keeps the files that a step would destroy when we make it run again.
//!
//! ExternalProject's download empties its source folder, and a generator overwrites an output that
//! someone has edited. A bare Ninja might not have run either, so the loss would be our doing.
//! Nothing tells what a generator will remove, so all that could not be made again is copied.

mod configure;
mod named;
pub(crate) mod risk;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use self::configure::ForcedConfigure;
use crate::{Error, Event, Observer};

/// In the build tree. It is not private, since what it holds is the user's.
const FOLDER: &str = "rocsift-kept";

pub(crate) const FORCED: &str = "a generator had to run again";

/// Copies of the files that are at risk in one build.
#[derive(Default)]
pub(crate) struct Kept {
    folder: PathBuf,
    /// Each file, with its copy.
    copies: Vec<(PathBuf, PathBuf)>,
}

impl Kept {
    pub(crate) fn copy(build_dir: &Path, files: BTreeSet<PathBuf>) -> Result<Self, Error> {
        if files.is_empty() {
            return Ok(Self::default());
        }
        let store = build_dir.join(FOLDER);
        rocsift_sys::create_ignored(&store).map_err(Error::io(&store))?;
        let mut numbered = (1..).map(|number: u32| store.join(number.to_string()));
        let folder = numbered.find(|folder| !folder.exists()).unwrap_or_default();
        let copy = |file: PathBuf| {
            let copy = place_in(&folder, build_dir, &file);
            rocsift_sys::copy_tree(&file, &copy).map_err(Error::io(&file)).map(|()| (file, copy))
        };
        let copies = files.into_iter().map(copy).collect::<Result<_, _>>()?;
        Ok(Self { folder, copies })
    }

    /// Drops the copies of the files that came through unharmed, and says where the others are.
    /// `is_pending` tells the files of a step that is still dirty, and may run later without us.
    pub(crate) fn release(
        self,
        why: &str,
        is_pending: impl Fn(&Path) -> bool,
        observer: &dyn Observer,
    ) {
        let is_needed = |(file, copy): &(PathBuf, PathBuf)| {
            is_pending(file) || !rocsift_sys::discard_copy(copy, file)
        };
        let needed = self.copies.into_iter().filter(is_needed).map(|(file, _)| file);
        if let Some(files) = in_words(&Vec::from_iter(needed)) {
            observer.take(Event::Warning(&format!(
                "{why}, which may remove or replace {files}; copies are in {}",
                self.folder.display()
            )));
        }
    }
}

/// Where a file goes in `folder`: under its name in the build tree, or else under its whole path.
pub(crate) fn place_in(folder: &Path, build_dir: &Path, file: &Path) -> PathBuf {
    folder.join(file.strip_prefix(build_dir).or(file.strip_prefix("/")).unwrap_or(file))
}

/// The first of some files, and how many follow.
pub(crate) fn in_words(files: &[PathBuf]) -> Option<String> {
    files.split_first().map(|(first, others)| match others.len() {
        0 => first.display().to_string(),
        more => format!("{} and {more} more", first.display()),
    })
}
