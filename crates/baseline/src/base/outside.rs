//! The user's folders that the configure step writes to, such as a staging folder. The copy gets
//! stand-ins for them in its scratch folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rocsift_syntax::text;

use super::Job;
use crate::error::{At, Error};
use crate::snapshot::Place;

/// A larger folder's stand-in starts empty.
const MOST_COPIED_BYTES: u64 = 64 << 20;
const MOST_COPIED_FILES: usize = 5000;

/// By the name of a cache entry, the path outside the repository and the build tree that it holds.
pub(super) type Folders = BTreeMap<String, PathBuf>;

impl Job<'_> {
    /// Those that the CMake code is seen to write to, or that a failed attempt's `log` names.
    pub(super) fn written_outside(&self, log: &str) -> Folders {
        self.outside(|path| {
            // CMake breaks its messages at spaces.
            let is_in_log = || {
                let first_word = text::of(path).split(' ').next().map(str::to_owned);
                first_word.is_some_and(|word| {
                    log.lines().skip(1).any(|line| line.contains(&word) && !line.starts_with("-- "))
                })
            };
            !is_program(path) && is_in_log()
        })
    }

    /// Those that the CMake code is seen to write to, or that hold one of the build's `outputs`.
    pub(super) fn built_outside(&self, outputs: &[PathBuf]) -> Folders {
        self.outside(|path| outputs.iter().any(|output| output.starts_with(path)))
    }

    fn outside(&self, is_written_too: impl Fn(&Path) -> bool) -> Folders {
        let is_written = |name: &str, path: &Path| {
            name == "FETCHCONTENT_BASE_DIR"
                || self.declarations.writes_through(name)
                || is_written_too(path)
        };
        let (repository, build) = (self.place.repository(), self.place.build());
        let paths = self.cache.options().filter(|(_, entry)| !entry.value.contains(';'));
        let paths =
            paths.map(|(name, entry)| (name, self.real_spelling(&text::to_path(&entry.value))));
        let outside = paths.filter(|(_, path)| {
            path.is_absolute()
                && [&repository, &build]
                    .iter()
                    .all(|it| !path.starts_with(it) && !it.starts_with(path))
        });
        let written = outside.filter(|(name, path)| is_written(name, path));
        written.map(|(name, path)| (name.to_owned(), path)).collect()
    }
}

/// Makes the stand-ins, with what the folders hold, since the code may read there too.
pub(super) fn lay_out(folders: &Folders, mirror: &Place) -> Result<(), Error> {
    for path in folders.values() {
        let copy = mirror.copy_of(path);
        if copy.exists() || !path.exists() {
            let parent = copy.parent().unwrap_or(&copy);
            std::fs::create_dir_all(parent).at(parent)?;
        } else if let Some(real) = path.canonicalize().ok().filter(|real| is_small(real)) {
            rocsift_sys::copy_tree(&real, &copy).at(path)?;
            // A link would lead a write back out of the scratch folder.
            let entries = walkdir::WalkDir::new(&copy).into_iter().flatten();
            for link in entries.filter(|entry| entry.path_is_symlink()) {
                if link.path().canonicalize().is_ok_and(|it| !it.starts_with(mirror.scratch())) {
                    rocsift_sys::remove(link.path()).at(link.path())?;
                }
            }
        } else if path.is_dir() {
            std::fs::create_dir_all(&copy).at(&copy)?;
        }
    }
    Ok(())
}

fn is_small(path: &Path) -> bool {
    let entries = walkdir::WalkDir::new(path).into_iter().take(MOST_COPIED_FILES + 1);
    let sizes: Vec<_> =
        entries.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).collect();
    sizes.len() <= MOST_COPIED_FILES && sizes.iter().sum::<u64>() <= MOST_COPIED_BYTES
}

fn is_program(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}
