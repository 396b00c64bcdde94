//! What code may read beyond the files that can be listed: by a pattern, a call or a guess.

use std::path::Path;
use std::sync::Arc;

use rocsift_inventory::{Call, Capabilities, Guess, Link};
use rocsift_references::{Globs, Names, Reached};
use rustc_hash::FxHashMap;

/// How a file comes to be read.
#[derive(Clone, Debug)]
pub(crate) enum Match {
    /// Its name is written down.
    Declared,
    /// It fits what is known of a call's argument.
    Argument(Arc<Call>),
    /// It may be read, which does not explain it.
    Possible(Link),
}

/// Readers that run the same code.
type Team<R> = Arc<[R]>;

/// The patterns, calls and guesses of many readers.
pub(crate) struct Unlisted<R> {
    names: Names<(Team<R>, Match)>,
    globs: Globs<(Team<R>, Match)>,
    /// For each team, one call for each set of capabilities.
    calls: Vec<(Team<R>, Arc<Call>)>,
    /// Each name once, though many programs hold it.
    guessed: Names<Arc<Guess>>,
    guessers: FxHashMap<Arc<Guess>, Vec<Team<R>>>,
}

impl<R> Default for Unlisted<R> {
    fn default() -> Self {
        let (names, globs, calls, guessed, guessers) = Default::default();
        Self { names, globs, calls, guessed, guessers }
    }
}

impl<R: Copy> Unlisted<R> {
    pub(crate) fn add(&mut self, readers: &[R], reached: &Reached) {
        if readers.is_empty() {
            return;
        }
        let team = Team::from(readers);
        let how = |is_sure| match is_sure {
            true => (team.clone(), Match::Declared),
            false => {
                (team.clone(), Match::Possible(Link::Possibly("fits a pattern that the step uses")))
            }
        };
        reached.names.iter().for_each(|(name, &is_sure)| self.names.add(name, how(is_sure)));
        reached.globs.iter().for_each(|(glob, &is_sure)| self.globs.add(glob, how(is_sure)));
        let mut can = Capabilities::NONE;
        for call in &reached.calls {
            for name in &call.names {
                self.names.add(name, (team.clone(), Match::Argument(Arc::clone(call))));
            }
            if can | call.can != can {
                can = can | call.can;
                self.calls.push((team.clone(), Arc::clone(call)));
            }
        }
        for guess in &reached.guesses {
            let teams = self.guessers.entry(Arc::clone(guess)).or_default();
            if teams.is_empty() {
                guess.names.iter().for_each(|name| self.guessed.add(name, Arc::clone(guess)));
            }
            teams.push(team.clone());
        }
    }

    /// Those that may read a file of the project at `base`, which the capabilities `kind` reach.
    pub(crate) fn readers(&self, path: &Path, base: &Path, kind: Capabilities) -> Vec<(R, Match)> {
        let mut found = Vec::new();
        let mut add =
            |team: &[R], how: &Match| found.extend(team.iter().map(|&it| (it, how.clone())));
        let globs = self.globs.matching(path);
        for (team, how) in self.names.meaning(path, base).into_iter().map(|it| it.1).chain(globs) {
            add(team, how);
        }
        for (team, call) in self.calls.iter().filter(|(_, call)| call.can.meets(kind)) {
            add(team, &Match::Possible(Link::Call(Arc::clone(call))));
        }
        let guessed = self.guessed.meaning(path, base).into_iter();
        for (name, guess) in guessed.filter(|(_, guess)| guess.may_mean(kind)) {
            let how = Match::Possible(Link::Guess(guess.file.clone(), name.into()));
            self.guessers[guess].iter().for_each(|team| add(team, &how));
        }
        found
    }

    /// Each call that gives a reader a capability.
    pub(crate) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().map(|(_, call)| &**call)
    }
}
