//! Finds the variables that a change to CMake code may have given another default.

use std::path::{Path, PathBuf};

use rocsift_change::{Repository, State, Status};
use rocsift_syntax::cmake::{self, Statement};
use rocsift_syntax::kinds::is_listfile;
use rocsift_syntax::text;
use rustc_hash::FxHashSet;

use super::Revision;
use crate::disk;
use crate::error::Error;

/// The arguments of every statement that `revision` or the work tree has, and the other lacks.
pub(super) fn words(
    repository: &Repository,
    revision: &Revision,
    inputs: &[PathBuf],
    status: &[Status],
) -> Result<FxHashSet<String>, Error> {
    let committed = repository.change_since(&revision.commit)?;
    let uncommitted = status.iter().filter(|entry| entry.state != State::Ignored);
    let mut changed: FxHashSet<&Path> = committed.files.iter().map(|file| &*file.path).collect();
    changed.extend(uncommitted.map(|entry| &*entry.path));
    changed.extend(revision.edits.iter().map(|(path, _)| &**path));
    // An input in an edited submodule counts as new.
    let below = inputs.iter().filter(|input| input.ancestors().any(|path| changed.contains(path)));
    let below: Vec<_> = below.map(PathBuf::as_path).collect();
    changed.extend(below);

    let mut words = FxHashSet::default();
    for path in changed.into_iter().filter(|path| is_listfile(path)) {
        let old = text::decode(&revision.text(repository, path).unwrap_or_default());
        let [old, new] = [old, disk::text(path)]
            .map(|text| FxHashSet::<Statement>::from_iter(cmake::statements(&text)));
        let setters = old.symmetric_difference(&new).filter(|statement| {
            !["if", "elseif", "while", "message"].contains(&&*statement.command)
        });
        words.extend(setters.flat_map(|statement| statement.args.iter().cloned()));
    }
    Ok(words)
}
