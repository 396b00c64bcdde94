//! Hunting races.

use std::time::Duration;

use rocsift_runner::{Rate, StressOptions, StressReport, stress};

use super::rig::Rig;

fn hunt(rig: &Rig, seed: u64, repeat: usize, copies: usize) -> StressReport {
    let mut how = StressOptions::new(seed);
    (how.repeat, how.copies) = (Some(repeat), copies);
    stress(&rig.listed(), &rig.jobs, &rig.options, &how, &|_| ()).unwrap()
}

#[test]
fn the_seed_decides_the_order_of_tests_and_cases_and_gtests_seed() {
    let note = "echo $GTEST_SHUFFLE-$GTEST_RANDOM_SEED >>ran";
    let rig = Rig::new(&[("a", note), ("b", "true"), ("f", "true")]);
    let rig = rig.cases(2, &["x", "y", "z"]).parallel(1);
    let [first, same, other] = [7, 7, 8].map(|seed| {
        assert!(hunt(&rig, seed, 3, 1).is_green());
        rig.ran()
    });
    assert_eq!(first, same);
    let names = |ran: &str| ran.replace(|c: char| !c.is_alphabetic(), "");
    assert_ne!(names(&first), names(&other));
    let seeds: Vec<_> = first.split(' ').filter(|word| word.starts_with("1-")).collect();
    assert!(seeds.len() == 3 && seeds[0] != seeds[1], "{first}");
}

#[test]
fn copies_run_at_once_on_one_gpu_but_fixtures_run_once() {
    let tests = [("t", "meet gpu$ROCR_VISIBLE_DEVICES 3"), ("setup", "true")];
    let mut rig = Rig::new(&tests).on(&["gfx942"; 2]);
    rig.inventory.tests[0].companions = vec![1];
    rig.scripts[0].wants.requires = vec![1];
    assert!(hunt(&rig, 1, 1, 3).is_green());
    assert_eq!(rig.ran(), "setup t t t");
}

#[test]
fn each_failure_gets_its_rate_and_what_makes_it_vanish() {
    let sync = "echo stale; [ \"$AMD_SERIALIZE_KERNEL$AMD_SERIALIZE_COPY\" = 33 ]";
    // Each copy has its own numbered folder, so this fails in exactly one of two.
    let crowd = "[ ${WORKER##*/} = 0 ]";
    let rig = Rig::new(&[("sync[1]", sync), ("crowd", crowd), ("bad", "false"), ("good", "true")]);
    let report = hunt(&rig, 5, 4, 2);
    let summary = report.tests.iter().map(|test| {
        let vanished = [test.serialised, test.alone].map(|it| it.map(|it| it.vanished));
        (test.rate.failures, test.rate.runs, vanished)
    });
    let (yes, no) = (Some(true), Some(false));
    let expected = [(8, 8, [yes, no]), (4, 8, [no, yes]), (8, 8, [no, no]), (0, 8, [None, None])];
    assert_eq!(summary.collect::<Vec<_>>(), expected);
    assert!(!report.is_green());
    let sync = &report.tests[0];
    assert!(sync.hint.as_ref().unwrap().starts_with("vanished with launches serialised"));
    assert_eq!(rig.dir.read(rig.options.bundle.join(&sync.logs[0])), "stale\n");
    let words = shlex::split(sync.reproduce.as_ref().unwrap()).unwrap();
    assert_eq!(words[4..], ["--test=sync[[]1[]]", "--seed=5", "--repeat=4", "--copies=2"]);
    assert!(sync.repeat.as_ref().unwrap().contains("GTEST_RANDOM_SEED="));
}

#[test]
fn a_time_limit_still_runs_every_test_once_and_one_that_cannot_run_is_not_green() {
    let mut rig = Rig::new(&[("a", "true"), ("b", "true"), ("c", "true")]).parallel(1);
    rig.jobs[2].settled = Some((rocsift_runner::Status::BuildFailed, "no".into()));
    let mut how = StressOptions::new(1);
    how.duration = Some(Duration::ZERO);
    let report = stress(&rig.listed(), &rig.jobs, &rig.options, &how, &|_| ()).unwrap();
    assert_eq!(report.tests.iter().map(|test| test.rate.runs).collect::<Vec<_>>(), [1, 1, 0]);
    assert!(!report.is_green());
}

#[test]
fn intervals_are_wilsons() {
    for (failures, runs, expected) in [(0, 10, [0.0, 0.2775]), (5, 100, [0.0215, 0.1118])] {
        let [low, high] = Rate::new(failures, runs).interval;
        assert!((low - expected[0]).abs() < 1e-4 && (high - expected[1]).abs() < 1e-4);
    }
}
