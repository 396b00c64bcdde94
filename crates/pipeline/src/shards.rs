//! Cuts a plan down to one shard.

use std::num::NonZeroUsize;
use std::path::Path;

use rocsift_runner::{Durations, ShardTest};
use rocsift_selector::{Decision, Reason};
use rustc_hash::FxHashMap;

use crate::project::Project;
use crate::{Error, Plan, PlannedTest, Request, Shard};

pub(crate) const DURATIONS: &str = "durations.json";

pub(crate) fn durations(request: &Request) -> Result<Durations, Error> {
    Ok(request.durations.as_deref().map(Durations::read).transpose()?.unwrap_or_default())
}

/// What earlier runs recorded in the build tree or in `bundle`, and over that what was given.
/// A record only weighs the tests, so a damaged one does no harm.
pub(crate) fn known_durations(
    project: &Project<'_>,
    bundle: Option<&Path>,
) -> Result<Durations, Error> {
    let mut folders = [&*project.scratch].into_iter().chain(bundle);
    let recorded = folders.find_map(|folder| Durations::read(&folder.join(DURATIONS)).ok());
    let mut known = recorded.unwrap_or_default();
    known.update(&durations(project.request)?);
    Ok(known)
}

/// Gives each selected test that belongs to another shard that as its reason not to run. The
/// result depends on the plan and the durations alone, so that all shards agree.
pub(crate) fn cut(plan: &mut Plan, shard: Shard, durations: &Durations) {
    let selected: Vec<_> =
        (0..plan.tests.len()).filter(|&test| plan.tests[test].decision == Decision::Run).collect();
    let rank: FxHashMap<_, _> =
        selected.iter().enumerate().map(|(rank, &test)| (test, rank)).collect();
    let describe = |&position: &usize| {
        let test: &PlannedTest = &plan.tests[position];
        let mut described = ShardTest::new(&test.suite, &test.name);
        described.origin = test.origin.as_deref();
        described.companions =
            test.companions.iter().filter_map(|other| rank.get(other).copied()).collect();
        described.only_a_companion = matches!(test.cause, Reason::Fixture { .. });
        described
    };
    let tests: Vec<_> = selected.iter().map(describe).collect();
    let count = NonZeroUsize::new(shard.count() as usize).unwrap_or(NonZeroUsize::MIN);

    // This shard comes last, so that it keeps a fixture which others need too.
    let mut owners = vec![shard.index(); tests.len()];
    for index in (1..=shard.count()).filter(|&index| index != shard.index()).chain([shard.index()])
    {
        for rank in rocsift_runner::shard(&tests, index as usize - 1, count, durations) {
            owners[rank] = index;
        }
    }
    for (position, owner) in
        selected.into_iter().zip(owners).filter(|&(_, owner)| owner != shard.index())
    {
        let test = &mut plan.tests[position];
        test.decide(Decision::Unaffected, Reason::OtherShard { shard: owner });
        test.lanes
            .values_mut()
            .filter(|lane| **lane == Decision::Run)
            .for_each(|lane| *lane = Decision::Unaffected);
    }
    plan.shard = Some(shard);
}
