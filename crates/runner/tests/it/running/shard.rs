//! Splitting tests among machines.

use std::collections::BTreeSet;

use rocsift_runner::{Durations, ShardTest, shard, slurm_shard};

fn split<'a>(tests: &[ShardTest<'a>], count: usize, known: &Durations) -> Vec<BTreeSet<&'a str>> {
    let one = |index| shard(tests, index, count.try_into().unwrap(), known);
    (0..count).map(|index| one(index).into_iter().map(|test| tests[test].name).collect()).collect()
}

fn plain<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<ShardTest<'a>> {
    names.into_iter().map(|name| ShardTest::new("ctest", name)).collect()
}

#[test]
fn shards_partition_the_tests_evenly_in_any_order() {
    let names: Vec<_> = (0..200).map(|test| format!("t{test}")).collect();
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (count, mut known) = (random.usize(1..9), Durations::default());
        names.iter().for_each(|name| known.set("ctest", name, random.f64().powi(4) * 60.0));
        let mut tests = plain(names.iter().map(String::as_str));
        let shards = split(&tests, count, &known);
        let all: Vec<_> = shards.iter().flatten().collect();
        assert_eq!((all.len(), all.iter().collect::<BTreeSet<_>>().len()), (200, 200));
        let load =
            |shard: &BTreeSet<&str>| shard.iter().flat_map(|it| known.get("ctest", it)).sum();
        let loads: Vec<f64> = shards.iter().map(load).collect();
        assert!(loads.iter().all(|load| (load - loads[0]).abs() < 0.01 * loads[0]), "{loads:?}");
        random.shuffle(&mut tests);
        assert_eq!(split(&tests, count, &known), shards);
    }
}

#[test]
fn the_users_of_a_fixture_stay_with_it_and_spare_shards_are_empty() {
    let mut tests = plain(["a", "b", "c", "setup"]);
    tests[0].companions = vec![3];
    tests[2].companions = vec![3];
    let expected = [["a", "c", "setup"].into(), ["b"].into(), BTreeSet::new()];
    assert_eq!(split(&tests, 3, &Durations::default()), expected);
}

#[test]
fn building_moves_no_test_even_if_it_brings_a_fixture_to_light() {
    let unbuilt = plain(["a", "b", "x_NOT_BUILT", "y_NOT_BUILT"]);
    let mut built = plain(["a", "b", "X.one", "X.two", "Y.one", "SETUP"]);
    for (test, origin) in [(2, "x_NOT_BUILT"), (3, "x_NOT_BUILT"), (4, "y_NOT_BUILT")] {
        (built[test].origin, built[test].companions) = (Some(origin), vec![5]);
    }
    built[5].only_a_companion = true;
    let known = Durations::default();
    assert_eq!(
        split(&unbuilt, 2, &known),
        [["a", "x_NOT_BUILT"].into(), ["b", "y_NOT_BUILT"].into()]
    );
    let expected = [["a", "X.one", "X.two", "SETUP"].into(), ["b", "Y.one", "SETUP"].into()];
    assert_eq!(split(&built, 2, &known), expected);
}

#[test]
fn a_slurm_array_gives_a_shard_only_if_it_is_a_range() {
    let task = |values: [usize; 5]| {
        let names = ["ID", "MIN", "MAX", "STEP", "COUNT"];
        let var = |name: &str| {
            Some(values[names.iter().position(|end| name.ends_with(end))?].to_string())
        };
        slurm_shard(var).ok().flatten().map(|(index, count)| (index, count.get()))
    };
    assert_eq!(task([0, 0, 3, 1, 4]), Some((0, 4)));
    assert_eq!(task([4, 1, 4, 1, 4]), Some((3, 4)));
    assert_eq!(task([15, 10, 20, 5, 3]), Some((1, 3)));
    assert_eq!(task([2, 1, 7, 1, 3]), None);
    assert_eq!(task([1, 1, 1, 0, 1]), None);
    assert_eq!(slurm_shard(|_| None).unwrap(), None);
}
