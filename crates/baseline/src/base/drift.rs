//! What a reused build tree still holds from earlier versions of the CMake code.
//!
//! CMake never takes back a cached value or a file that it wrote. To tell those from the user's
//! own, both the earlier code and today's are configured afresh in scratch folders. What the tree
//! shares with the first and not with the second is left over.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::recipe::Recipe;
use super::trial::{Outcome, Sources};
use super::{Job, Revision};
use crate::error::Error;
use crate::{BuildTree, Dropped, Project, Snapshot, disk};

/// How a build tree differs from one that is configured afresh with the same options.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Drift {
    /// The cache entries that hold an earlier default, which is not today's. The user may have
    /// asked for that very value; the cache does not tell.
    pub defaults: BTreeSet<String>,
    /// The cached results of checks that now come out otherwise.
    pub checks: BTreeSet<String>,
    /// The files that hold what an earlier configure step wrote, each with whether today's writes
    /// something else there.
    pub files: BTreeMap<PathBuf, bool>,
    /// What earlier steps did, and today's do not.
    pub dropped: Dropped,
    /// The preset whose earlier version set some of the `defaults`.
    pub preset: Option<String>,
    /// A step or a test that is as the earlier code defined it, although the options are today's.
    pub unexplained: Option<String>,
    /// Why a part of this could not be found out.
    pub doubts: BTreeSet<String>,
}

impl Drift {
    /// Compares `tree` with fresh trees of today's sources, and of those that it was configured
    /// from `earlier`. The results are kept in the tree's `.rocsift` folder.
    pub fn find(tree: &BuildTree, project: &Project, earlier: &[Revision]) -> Result<Self, Error> {
        let mut drift = Self::default();
        for revision in earlier {
            let job = Job::new(tree, project, revision.clone())?;
            let mut recipe = job.guess();
            let mut then = job.trial(Sources::Base, &recipe)?;
            if then.failure.is_some() && project.configure.is_none() {
                // It may need an option that reading the code did not show to be the user's.
                job.refine(&mut recipe)?;
                recipe.options.retain(|name, _| !job.edited.contains(name));
                then = job.trial(Sources::Base, &recipe)?;
            }
            let today = job.trial(Sources::Today, &recipe)?;
            drift.add_entries(&job, &then, &today);
            if then.failure.is_none() && today.failure.is_some() && project.configure.is_none() {
                drift.add_needed_entries(&job, &recipe, &then, &today)?;
            }
            drift.preset = recipe
                .preset
                .as_ref()
                .filter(|it| it.is_changed)
                .map(|it| it.name.clone())
                .or(drift.preset);
            if let Some((then, fresh)) = then.snapshot.as_ref().zip(today.snapshot.as_ref())
                && job.unmatched(&recipe, &today).next().is_none()
            {
                let manifest = tree.read(tree.configuration(project.config.as_deref())?)?;
                let here = Snapshot::capture(tree, &manifest, project)?;
                let (own, earlier) = (names(fresh, &here), names(then, &here));
                drift.unexplained = own.difference(&earlier).next().cloned().or(drift.unexplained);
            }
            let written = &then.written;
            match (then.snapshot, today.snapshot, today.failure) {
                (Some(then), Some(today), _) => {
                    let files = then.files.leftovers(written, Some(&today.files), &job.place);
                    drift.files.extend(files);
                    drift.dropped.extend(then.dropped(&today, &job.place));
                }
                (Some(then), None, Some(Error::Configure { log, .. })) => {
                    // The tree itself may configure only because it still has a file.
                    let log = disk::text(&log);
                    let mut files = then.files.leftovers(written, None, &job.place);
                    files.retain(|(path, _)| log.contains(&disk::name_of(path)));
                    drift.files.extend(files);
                    drift.doubts.insert("a fresh copy of the work tree does not configure".into());
                }
                (.., failure) => {
                    drift.doubts.extend(failure.or(then.failure).map(|it| it.to_string()))
                }
            }
        }
        Ok(drift)
    }

    /// Adds the entries that only the earlier code makes in time, if today's configures with them.
    fn add_needed_entries(
        &mut self,
        job: &Job<'_>,
        recipe: &Recipe,
        then: &Outcome,
        today: &Outcome,
    ) -> Result<(), Error> {
        let mut helped = recipe.clone();
        let left = job.unmatched(recipe, today).filter(|name| job.agrees(then, name));
        let (edited, others): (Vec<_>, Vec<_>) = left.partition(|name| job.edited.contains(*name));
        let left = [&edited[..], &others].concat();
        let value = |name| job.cache.get(name).unwrap_or_default().to_owned();
        helped.options.extend(left.iter().map(|&name| (name.to_owned(), value(name))));
        if !left.is_empty() && job.trial(Sources::Today, &helped)?.failure.is_none() {
            let named = if edited.is_empty() { others } else { edited };
            self.defaults.extend(named.into_iter().map(Into::into));
        }
        Ok(())
    }

    fn add_entries(&mut self, job: &Job<'_>, then: &Outcome, today: &Outcome) {
        let is_left_over = |name: &str| job.agrees(then, name) && !job.agrees(today, name);
        for (name, entry) in job.cache.options().filter(|(name, _)| is_left_over(name)) {
            // An option that is gone still counts where the code tests its variable.
            let is_in_use =
                today.failure.is_none() && !entry.is_off() && job.declarations.mentions(name);
            if today.values.contains_key(name) || is_in_use {
                self.defaults.insert(name.into());
            }
        }
        let checks = job.cache.checks().map(|(name, _)| name);
        let outdated = checks.filter(|name| is_left_over(name) && today.values.contains_key(*name));
        self.checks.extend(outdated.map(Into::into));
    }
}

/// The steps and the tests in which the tree `here` differs from another.
fn names(other: &Snapshot, here: &Snapshot) -> BTreeSet<String> {
    let difference = other.compare(here);
    let steps = difference.steps.iter().filter(|step| !step.phony);
    let steps = steps.map(|step| format!("the step for {}", step.output.display()));
    steps.chain(difference.tests.iter().map(|test| format!("the test {}", test.name))).collect()
}
