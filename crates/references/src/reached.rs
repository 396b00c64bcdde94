//! All that some uses lead to, without the groups in between.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use rocsift_inventory::{Call, Guess, Inventory, Use};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Globs, Names};

/// What some code uses. Each path, name and glob has whether it is surely needed.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reached {
    /// Files, whole folders, and the places where something is sought in vain.
    pub paths: BTreeMap<OsString, bool>,
    /// As in [`Use::Name`].
    pub names: BTreeMap<String, bool>,
    /// As in [`Use::Glob`].
    pub globs: BTreeMap<String, bool>,
    /// The calls that open a capability, the nearest first.
    pub calls: Vec<Arc<Call>>,
    /// They count only for code that has a call.
    pub guesses: Vec<Arc<Guess>>,
}

impl Reached {
    /// Follows `uses` through the groups of their inventory.
    pub fn of(inventory: &Inventory, uses: &[Use]) -> Self {
        let (mut reached, mut seen) = (Self::default(), FxHashSet::default());
        // Most come many times over, and comparing paths is slow.
        let (mut paths, mut names) = (FxHashMap::default(), FxHashMap::default());
        let mut queue: VecDeque<_> = uses.iter().map(|it| (it, true)).collect();
        while let Some((used, is_sure)) = queue.pop_front() {
            match used {
                Use::Path(path) => *paths.entry(path.as_os_str()).or_default() |= is_sure,
                Use::Name(name) => *names.entry(name).or_default() |= is_sure,
                Use::Glob(glob) => *reached.globs.entry(glob.clone()).or_default() |= is_sure,
                Use::Call(call) => reached.calls.push(Arc::clone(call)),
                Use::Guess(guess) => reached.guesses.push(Arc::clone(guess)),
                Use::Maybe(inner) => queue.push_back((inner, false)),
                Use::Group(id) if seen.insert((*id, is_sure)) => {
                    queue.extend(inventory.groups[id.index()].uses.iter().map(|it| (it, is_sure)));
                }
                _ => {}
            }
        }
        reached.paths = paths.into_iter().map(|(it, is_sure)| (it.into(), is_sure)).collect();
        reached.names = names.into_iter().map(|(it, is_sure)| (it.clone(), is_sure)).collect();
        reached
    }

    /// Whether a file, or a folder above it, is surely needed.
    pub fn surely_holds(&self, path: &Path) -> bool {
        path.ancestors().any(|it| self.paths.get(it.as_os_str()) == Some(&true))
    }

    /// Whether any path, name, glob or guess fits a file of the project at `root`. Vague guesses
    /// count only `vaguely`.
    pub fn fits(&self, path: &Path, root: &Path, vaguely: bool) -> bool {
        let (mut names, mut globs) = (Names::default(), Globs::default());
        let guessed = self
            .guesses
            .iter()
            .filter(|it| !self.calls.is_empty() && (vaguely || !it.is_vague))
            .flat_map(|guess| &guess.names);
        let partly = self.calls.iter().flat_map(|call| &call.names);
        self.names.keys().chain(guessed).chain(partly).for_each(|name| names.add(name, ()));
        self.globs.keys().for_each(|glob| globs.add(glob, ()));
        path.ancestors().any(|it| self.paths.contains_key(it.as_os_str()))
            || globs.matching(path).next().is_some()
            || !names.meaning(path, root).is_empty()
    }
}
