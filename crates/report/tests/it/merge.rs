//! What a merge proves, and what a hostile bundle cannot make it do.

use std::fs;
use std::os::unix::fs::symlink;

use rocsift_inventory::Status;
use rocsift_report::{Bundle, Decision, Error, Merge, Report, Shard};
use rocsift_testkit::Scratch;

use crate::fixtures::{bundle, json, planned, result, skipped, write};

/// One of three shards of the tests `t1` to `t3`, which passes its own.
fn shard(index: u32) -> Bundle {
    let mut run = bundle((1..=3).map(|number| result(&format!("t{number}"), Status::Passed)));
    run.plan.tests.iter_mut().zip(1..).for_each(|(test, shard)| test.shard = Some(shard));
    run.results.retain(|result| result.name == format!("t{index}"));
    run.run.shard = Some(Shard { index, count: 3 });
    run
}

fn on(arch: &str, mut run: Bundle) -> Bundle {
    run.run.architectures = vec![arch.to_owned()];
    run
}

/// Writes the runs to `in/0`, `in/1` and so on.
fn scratch_with(runs: &[Bundle]) -> Scratch {
    let scratch = Scratch::with(&[]);
    for (position, run) in runs.iter().enumerate() {
        run.write(&scratch.path(format!("in/{position}"))).unwrap();
    }
    scratch
}

fn merge_into(scratch: &Scratch, inputs: &[&str], out: &str) -> Result<Report, Error> {
    let inputs: Vec<_> = inputs.iter().map(|input| scratch.path(input)).collect();
    Merge::default().write(&inputs, &scratch.path(out))
}

fn merge(runs: &[Bundle]) -> Report {
    merge_into(&scratch_with(runs), &["in"], "out").unwrap()
}

#[track_caller]
fn check_red(report: &Report, problem: &str) {
    assert_eq!(report.verdict.exit_status(), 1);
    let problems = &report.verdict.problems;
    assert!(problems.iter().any(|found| found.contains(problem)), "{problems:?}");
}

#[test]
fn all_shards_make_a_green_whole() {
    let verdict = merge(&[shard(3), shard(1), shard(2)]).verdict;
    assert_eq!((verdict.exit_status(), verdict.headline.as_str()), (0, "Passed: 3 passed"));
}

#[test]
fn a_missing_or_duplicated_shard_is_red() {
    let report = merge(&[shard(1), shard(3)]);
    check_red(&report, "gfx942 shard 2/3 is missing");
    assert_eq!(report.verdict.headline, "Failed: 1 not run, 2 passed");
    check_red(&merge(&[shard(1), shard(2), shard(2), shard(3)]), "shard 2/3 is duplicated");
}

#[test]
fn a_foreign_shard_is_red() {
    let check = |spoil: fn(&mut Bundle), problem| {
        let mut stranger = shard(1);
        spoil(&mut stranger);
        check_red(&merge(&[stranger, shard(2), shard(3)]), problem);
    };
    check(|run| run.plan.fingerprint.push('x'), "shard 1/3 is foreign: it ran another plan");
    check(
        |run| run.run.commit = Some("bad".into()),
        "1/3 is foreign: it tested commit bad, not c0ffee",
    );
    check(|run| run.run.shard = Some(Shard { index: 1, count: 4 }), "shard 1/4 is foreign");
    check(|run| run.run.shard = Some(Shard { index: 0, count: 3 }), "shard 0/3 is foreign");
    check(|run| run.run.signal = Some(2), "gfx942 shard 1/3: stopped by signal 2");
}

#[test]
fn shards_that_split_the_plan_differently_lose_a_test() {
    // As with different durations files: each shard believes that another runs t2.
    let mut second = shard(2);
    second.plan.tests[1].shard = Some(1);
    second.results.clear();
    assert_eq!(
        merge(&[shard(1), second, shard(3)]).verdict.headline,
        "Failed: 1 not run, 2 passed"
    );
}

#[test]
fn a_placeholder_is_covered_by_the_shard_that_built_it() {
    let mut runs = [shard(1), shard(2), shard(3)];
    runs[0].plan.tests[0].origin = Some("t_NOT_BUILT".to_owned());
    runs[1..].iter_mut().for_each(|run| run.plan.tests[0].name = "t_NOT_BUILT".to_owned());
    assert_eq!(merge(&runs).verdict.headline, "Passed: 3 passed");
}

#[test]
fn random_sets_of_shards_are_green_only_if_whole() {
    let scratch = scratch_with(&[shard(1), shard(2), shard(3)]);
    let mut random = fastrand::Rng::with_seed(6);
    let mut greens = 0;
    for _ in 0..40 {
        let pick = |_| random.choice(["in/0", "in/1", "in/2"]).unwrap();
        let mut inputs: Vec<_> = (0..3).map(pick).collect();
        let is_green = merge_into(&scratch, &inputs, "out").unwrap().verdict.is_green();
        inputs.sort_unstable();
        assert_eq!(is_green, inputs == ["in/0", "in/1", "in/2"], "{inputs:?}");
        greens += usize::from(is_green);
    }
    assert!(greens > 0);
}

#[test]
fn lanes_show_what_none_tested_until_a_later_run_does() {
    let lane = |arch, status| {
        let mut run = on(arch, bundle([result("somewhere", status), skipped("nowhere", "")]));
        run.plan
            .tests
            .extend([planned("apu", Decision::Incompatible), planned("u", Decision::Unaffected)]);
        run.plan.tests[2].needs = Some("an APU".to_owned());
        run
    };
    let scratch = scratch_with(&[lane("gfx90a", Status::Skipped), lane("gfx942", Status::Passed)]);
    let report = merge_into(&scratch, &["in"], "out").unwrap();
    let untested: Vec<_> =
        report.untested.iter().map(|it| (&*it.name, it.needs.as_deref())).collect();
    assert_eq!(untested, [("apu", Some("an APU")), ("nowhere", None)]);
    assert!(report.verdict.is_green() && report.summary.contains("- `apu` needs `an APU`"));
    assert_eq!(json(&scratch, "out/results.json")["tests"][0]["lane"], "gfx942");

    let mut manual = bundle([result("apu", Status::Passed)]);
    manual.run.fields.insert("lane".to_owned(), "mi300a".to_owned());
    manual.write(&scratch.path("manual")).unwrap();
    let report = merge_into(&scratch, &["out", "manual"], "final").unwrap();
    assert_eq!((report.verdict.exit_status(), report.untested.len()), (0, 1));
}

#[test]
fn lanes_can_be_expected_or_kept_from_blocking() {
    let mut broken = on("gfx1201", shard(1));
    broken.results[0].status = Status::Crashed;
    let scratch = scratch_with(&[bundle([result("t1", Status::Passed)]), broken]);
    let mut merge = Merge::default();
    let run = |merge: &Merge| merge.write(&[scratch.path("in")], &scratch.path("out")).unwrap();
    assert!(!run(&merge).verdict.is_green());

    merge.non_blocking = vec!["gfx1201".to_owned()];
    let verdict = run(&merge).verdict;
    assert_eq!(
        (verdict.exit_status(), verdict.counts.non_blocking, verdict.warnings.len()),
        (0, 3, 2)
    );

    merge.expected = vec!["gfx942".to_owned(), "gfx90a".to_owned()];
    assert_eq!(run(&merge).verdict.problems, ["the lane gfx90a is missing"]);
}

#[test]
fn a_lane_is_excused_only_if_all_its_runs_say_so() {
    let mut runs = [shard(1), shard(2)];
    runs[0].results[0].status = Status::Failed;
    runs[0].run.fields.insert("blocking".to_owned(), "false".to_owned());
    assert!(!write(&runs[0]).1.verdict.is_green());
    assert!(!merge(&runs).verdict.is_green());
    runs[1].run.fields = runs[0].run.fields.clone();
    let verdict = merge(&runs).verdict;
    assert_eq!(verdict.exit_status(), 0);
    assert_eq!(verdict.warnings, ["gfx942 shard 3/3 is missing"]);
}

#[test]
fn a_killed_run_is_red_also_after_another_merge() {
    let scratch = scratch_with(&[bundle([result("a", Status::Passed)])]);
    scratch.write("in/killed/journal", "");
    check_red(&merge_into(&scratch, &["in"], "out").unwrap(), "in/killed has no manifest.json");
    check_red(&merge_into(&scratch, &["out"], "again").unwrap(), "in/killed has no manifest.json");
    let error = merge_into(&scratch, &["in/killed"], "none").unwrap_err().to_string();
    assert!(error.contains("no bundle to merge"), "{error}");
}

#[test]
fn an_edited_bundle_is_not_believed() {
    let edited = |edit: &str| {
        let scratch = scratch_with(&[bundle([result("a", Status::Failed)])]);
        scratch.sh(&format!("cd in/0 && {edit}"));
        merge_into(&scratch, &["in"], "out")
    };
    let green = edited(r#"sed -i 's/"green": false/"green": true/' manifest.json"#).unwrap();
    assert_eq!(green.verdict.headline, "Failed: 1 failed");
    check_red(&edited("sed -i s/failed/passed/ results.json").unwrap(), "not of the same run");
    for (edit, problem) in [
        ("truncate -s 40 results.json", "results.json: EOF while parsing"),
        ("truncate -s 100G selection.json", "selection.json: trailing characters"),
        (r#"echo '{"schema": 2}' > manifest.json"#, "has schema 2, not 1"),
        ("rm results.json && mkfifo results.json", "only plain files"),
        ("mv results.json .. && ln -s ../results.json", "only plain files"),
    ] {
        let error = edited(edit).unwrap_err().to_string();
        assert!(error.contains(problem), "{edit}: {error}");
    }
}

#[test]
fn a_merged_bundle_that_lost_its_runs_is_refused() {
    let scratch = scratch_with(&[bundle([result("a", Status::Failed)]), on("gfx90a", bundle([]))]);
    merge_into(&scratch, &["in/0"], "red").unwrap();
    scratch.write("red/runs.json", r#"{"schema": 1, "runs": [], "unfinished": []}"#);
    let error = merge_into(&scratch, &["red", "in/1"], "out").unwrap_err().to_string();
    assert!(error.contains("not of the same merge"), "{error}");
}

#[test]
fn logs_are_copied_and_nothing_else_is_touched() {
    let mut run = bundle([result("a", Status::Failed), result("b", Status::Failed)]);
    run.results[0].attempts[0].log = Some("logs/a.log".into());
    run.results[1].attempts[0].log = Some("logs/../../../private/key".into());
    run.run.fields.insert("lane".to_owned(), "../../private".to_owned());
    run.run.shard = Some(Shard { index: 1, count: u32::MAX });
    let scratch = scratch_with(&[run]);
    scratch.write("private/key", "hunter2");
    scratch.write("in/0/logs/a.log", "the log");
    symlink(scratch.path("private"), scratch.path("in/0/logs/folder")).unwrap();
    symlink(scratch.path("private/key"), scratch.path("in/0/logs/link")).unwrap();
    fs::create_dir(scratch.path("linked")).unwrap();
    symlink(scratch.path("private/key"), scratch.path("linked/report.html")).unwrap();
    let error = merge_into(&scratch, &["in/0"], "linked").unwrap_err().to_string();
    assert!(error.contains("report.html: is not as rocsift wrote it"), "{error}");

    check_red(&merge_into(&scratch, &["in/0"], "out").unwrap(), "a log outside its logs folder");
    let results = json(&scratch, "out/results.json");
    let log = results["tests"][0]["attempts"][0]["log"].as_str().unwrap();
    assert_eq!(scratch.read(format!("out/{log}")), "the log");
    assert_eq!(scratch.try_sh("grep -R hunter2 out").status.code(), Some(1));
    assert_eq!(fs::read_dir(scratch.path("private")).unwrap().count(), 1);
    assert_eq!(scratch.read("private/key"), "hunter2");
}

#[test]
fn the_output_never_replaces_what_a_merge_did_not_write() {
    let scratch = scratch_with(&[shard(1), shard(2)]);
    scratch.write("mine/logs/diary", "kept");
    for out in ["in/0", "in/1"] {
        let error = merge_into(&scratch, &["in/0"], out).unwrap_err().to_string();
        assert!(error.ends_with("choose another --out"), "{error}");
    }
    merge_into(&scratch, &["in/0"], "mine").unwrap();
    assert_eq!(scratch.read("mine/logs/diary"), "kept");
    assert_eq!(json(&scratch, "in/1/manifest.json")["shard"]["index"], 2);
}

#[test]
fn a_merge_that_lost_its_list_of_files_keeps_the_users_logs() {
    let scratch = scratch_with(&[bundle([result("a", Status::Passed)])]);
    merge_into(&scratch, &["in"], "out").unwrap();
    scratch.sh("rm out/.rocsift-files");
    scratch.write("out/logs/dmesg.txt", "mine");
    merge_into(&scratch, &["in"], "out").unwrap();
    assert_eq!(scratch.read("out/logs/dmesg.txt"), "mine");
}
