//! Splits tests among machines. Every machine computes the same split by itself.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::num::NonZeroUsize;

use crate::{Durations, Error};

/// A test to place.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ShardTest<'a> {
    /// Its suite's name.
    pub suite: &'a str,
    /// Its name.
    pub name: &'a str,
    /// The placeholder that stands for it on an unbuilt tree.
    pub origin: Option<&'a str>,
    /// The positions, in the slice being split, of the tests that must run with it.
    pub companions: Vec<usize>,
    /// Whether it runs only for the sake of other tests. It then follows them and weighs nothing,
    /// so that a fixture which only the built tree shows to be needed moves no other test.
    pub only_a_companion: bool,
}

impl<'a> ShardTest<'a> {
    /// A test that stands alone.
    pub fn new(suite: &'a str, name: &'a str) -> Self {
        Self { suite, name, origin: None, companions: Vec::new(), only_a_companion: false }
    }

    /// What it is called whether the tree is built or not.
    fn key(&self) -> (&'a str, &'a str) {
        (self.suite, self.origin.unwrap_or(self.name))
    }
}

/// Returns the positions of the tests of shard `index` (from 0) out of `count`, ascending.
///
/// The split does not depend on the order of `tests`. Tests that share a fixture share a shard, and
/// tests with an origin go where their placeholder would. Only a fixture of the latter can be in
/// several shards, since an unbuilt tree does not show who uses it.
pub fn shard(
    tests: &[ShardTest<'_>],
    index: usize,
    count: NonZeroUsize,
    durations: &Durations,
) -> Vec<usize> {
    let groups = weigh(tests, durations);
    let shards = 0..count.get().min(groups.len());
    let mut loads: BinaryHeap<_> = shards.map(|shard| Reverse((0_u128, shard))).collect();
    let mut pending = Vec::new();
    for (weight, members) in groups {
        let Some(Reverse((load, lightest))) = loads.pop() else { break };
        loads.push(Reverse((load + weight, lightest)));
        if lightest == index {
            pending.extend(members);
        }
    }
    let mut chosen = vec![false; tests.len()];
    while let Some(test) = pending.pop() {
        if chosen.get(test) == Some(&false) {
            chosen[test] = true;
            pending.extend(&tests[test].companions);
        }
    }
    (0..tests.len()).filter(|&test| chosen[test]).collect()
}

/// The `index` and `count` of [`shard`] for a task of a Slurm job array, or none outside of one.
/// `var` looks up a variable of the environment.
pub fn slurm_shard(
    var: impl Fn(&str) -> Option<String>,
) -> Result<Option<(usize, NonZeroUsize)>, Error> {
    let text = |name: &str| var(&format!("SLURM_ARRAY_TASK_{name}"));
    let Some(id) = text("ID") else { return Ok(None) };
    let number = |name| text(name)?.parse::<usize>().ok();
    let place = || {
        let count = NonZeroUsize::new(number("COUNT")?)?;
        let (first, step) = (number("MIN")?, number("STEP").unwrap_or(1));
        let offset = number("ID")?.checked_sub(first)?;
        let last = (count.get() - 1).checked_mul(step)?.checked_add(first)?;
        let is_range = number("MAX").is_none_or(|max| max == last);
        let index = offset.checked_div(step).filter(|index| index * step == offset)?;
        (is_range && index < count.get()).then_some((index, count))
    };
    place().map(Some).ok_or_else(|| {
        let cure = "use --array=FIRST-LAST, or give --shard";
        Error::Invalid(format!("Slurm task {id} is not part of a plain range; {cure}"))
    })
}

/// The groups that cannot be split, heaviest first, in microseconds so that sums are exact.
fn weigh(tests: &[ShardTest<'_>], durations: &Durations) -> Vec<(u128, Vec<usize>)> {
    let mut by_key = BTreeMap::<_, Vec<usize>>::new();
    for (position, test) in tests.iter().enumerate().filter(|(_, test)| !test.only_a_companion) {
        by_key.entry(test.key()).or_default().push(position);
    }
    let micros = |&(suite, name): &(&str, &str)| Some((durations.get(suite, name)? * 1e6) as u128);
    let known: Vec<_> = by_key.keys().filter_map(micros).collect();
    let mean = known.iter().sum::<u128>() / known.len().max(1) as u128;

    let mut sets = Sets((0..tests.len()).collect());
    for members in by_key.values() {
        members.iter().for_each(|&member| sets.join(member, members[0]));
    }
    for (position, test) in tests.iter().enumerate().filter(|(_, test)| test.origin.is_none()) {
        let is_plain = |&&other: &&usize| tests.get(other).is_some_and(|it| it.origin.is_none());
        test.companions.iter().filter(is_plain).for_each(|&other| sets.join(position, other));
    }

    let (mut groups, mut by_root) = (Vec::<(u128, Vec<usize>)>::new(), HashMap::new());
    for (key, members) in by_key {
        let group = *by_root.entry(sets.root(members[0])).or_insert_with(|| {
            groups.push(Default::default());
            groups.len() - 1
        });
        groups[group].0 += micros(&key).unwrap_or(mean).max(1);
        groups[group].1.extend(members);
    }
    groups.sort_by_key(|&(weight, _)| Reverse(weight));
    groups
}

/// Disjoint sets, as each member's parent.
struct Sets(Vec<usize>);

impl Sets {
    fn root(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a] = b;
    }
}
