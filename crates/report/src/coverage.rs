//! Checks that the runs of a merge belong together, and that no shard is missing or doubled.
//!
//! That every planned test has a result is the ledger's business.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use indexmap::IndexMap;

use crate::ledger::{Lane, Ledger};
use crate::text::cut;
use crate::{Bundle, Shard, shares};

/// The missing shards that a message names.
const MOST_NAMED: usize = 16;

/// Each problem, and whether it blocks.
pub(crate) fn problems(ledger: &Ledger) -> Vec<(String, bool)> {
    let commits = ledger.bundles.iter().filter_map(|bundle| bundle.run.commit.as_deref());
    let commit = commonest(commits);
    let mut problems = Vec::new();
    for lane in &ledger.lanes {
        let bundles: Vec<_> = lane.runs.iter().map(|&run| &ledger.bundles[run]).collect();
        // Whichever side is the stranger, results of two commits prove nothing.
        problems.extend(bundles.iter().filter_map(|bundle| {
            let (theirs, ours) =
                bundle.run.commit.as_deref().zip(commit).filter(|(a, b)| a != b)?;
            let what = format!("tested commit {}, not {}", cut(theirs, 12), cut(ours, 12));
            Some((foreign(bundle, &what), true))
        }));
        problems.extend(of_lane(lane, &bundles).into_iter().map(|it| (it, lane.blocking)));
        problems.extend(empty_suites(&bundles).into_iter().map(|(suite, blocks)| {
            let what = format!("no shard collected a test of suite `{suite}` on {}", lane.name);
            (what, blocks && lane.blocking)
        }));
    }
    for entry in &ledger.entries {
        let lane = &ledger.lanes[entry.lane];
        let problem = shares::check(entry.parts.iter().map(|&(_, part)| part));
        problems.extend(
            problem.map(|what| (format!("{} on {}: {what}", entry.name, lane.name), lane.blocking)),
        );
    }
    problems
}

/// The suites in which every test was empty in some shard, each with whether it blocks.
fn empty_suites<'b>(shards: &[&'b Bundle]) -> BTreeMap<&'b str, bool> {
    let tests = || shards.iter().filter(|_| shards.len() > 1).flat_map(|it| &it.plan.tests);
    let empty: BTreeSet<_> =
        tests().filter(|it| it.empty).map(|it| (&it.suite, &it.name)).collect();
    let mut suites: BTreeMap<_, _> = tests().map(|it| (it.suite.as_str(), it.blocking)).collect();
    for test in tests().filter(|it| !empty.contains(&(&it.suite, &it.name))) {
        suites.remove(test.suite.as_str());
    }
    suites
}

fn of_lane(lane: &Lane, bundles: &[&Bundle]) -> Vec<String> {
    let shard = |bundle: &Bundle| bundle.run.shard.unwrap_or(Shard { index: 1, count: 1 });
    let splits =
        bundles.iter().map(|bundle| (bundle.plan.fingerprint.as_str(), shard(bundle).count));
    let Some((fingerprint, count)) = commonest(splits) else { return Vec::new() };

    let mut problems = Vec::new();
    let mut copies = BTreeMap::<u32, usize>::new();
    for bundle in bundles {
        let shard = shard(bundle);
        if bundle.plan.fingerprint != fingerprint {
            problems.push(foreign(bundle, "ran another plan than the rest of its lane"));
        } else if shard.count != count || !(1..=count).contains(&shard.index) {
            problems.push(foreign(bundle, &format!("is not one of its lane's {count} shards")));
        } else {
            *copies.entry(shard.index).or_default() += 1;
        }
    }
    let name = &lane.name;
    for (index, times) in copies.iter().filter(|(_, times)| **times > 1) {
        problems.push(format!(
            "{name} shard {index}/{count} is duplicated: {times} bundles hold it. Leave all but \
             one out, or tell lanes apart with --field lane=NAME"
        ));
    }
    let mut missing = (1..=count).filter(|index| !copies.contains_key(index));
    let named = missing.by_ref().take(MOST_NAMED);
    problems.extend(named.map(|index| format!("{name} shard {index}/{count} is missing")));
    if missing.next().is_some() {
        let more = count as usize - copies.len() - MOST_NAMED;
        problems.push(format!("{more} more shards of {name} are missing"));
    }
    problems
}

fn foreign(bundle: &Bundle, what: &str) -> String {
    format!("{} is foreign: it {what}", bundle.run.label())
}

/// The first among the most frequent.
pub(crate) fn commonest<T: Eq + Hash>(items: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = IndexMap::<T, usize>::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts.into_iter().rev().max_by_key(|&(_, count)| count).map(|(item, _)| item)
}
