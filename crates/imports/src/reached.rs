//! What some files lead to, as flat sets.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use rocsift_inventory::Use;

/// The answer of [`Resolver::reach`](crate::Resolver::reach).
#[derive(Debug, Default)]
pub struct Reached {
    /// Files, whole folders, and the places where a module was sought in vain.
    pub paths: BTreeSet<PathBuf>,
    /// The names of files whose folder is computed.
    names: BTreeSet<String>,
    /// Each with whether it is more than a guess.
    globs: Vec<(GlobMatcher, bool)>,
}

impl Reached {
    pub(crate) fn of<'u>(uses: impl Iterator<Item = &'u (Use, bool)>) -> Self {
        let mut reached = Self::default();
        for (used, certain) in uses.collect::<BTreeSet<_>>() {
            match used {
                Use::Path(path) if *certain => _ = reached.paths.insert(path.clone()),
                Use::Name(name) => _ = reached.names.insert(name.clone()),
                // With no folder, `name + ".cpp"` is most often a file that the script writes.
                Use::Glob(glob) if glob.strip_prefix("/**/").is_none_or(|it| it.contains('/')) => {
                    let glob = GlobBuilder::new(glob).literal_separator(true).build();
                    reached.globs.extend(glob.ok().map(|it| (it.compile_matcher(), *certain)));
                }
                _ => {}
            }
        }
        reached
    }

    /// Whether a pattern matches the path. With `vaguely`, also one that may start anywhere.
    pub fn matches(&self, path: &Path, vaguely: bool) -> bool {
        self.globs.iter().any(|(glob, certain)| (*certain || vaguely) && glob.is_match(path))
    }

    /// As [`matches`](Self::matches), or a file of this name is read from an unknown folder.
    pub fn may_hold(&self, path: &Path, vaguely: bool) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.names.contains(&*name) || self.matches(path, vaguely)
    }
}
