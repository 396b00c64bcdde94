//! What becomes of a program and of each case.

use super::{RUN, ctest, gtest, suite};
use crate::project::assert_has;

#[test]
fn every_case_has_its_own_result_whatever_the_program_prints() {
    let cases = "A.passes A.exits A.skips A.fails A.crashes A.dies A.DISABLED_fails B.skips B.fails \
                 B.skips2 B.passes C.skips";
    let expected = "crashed: A.crashes=crashed A.dies=passed A.exits=crashed A.fails=failed \
        A.passes=passed A.skips=skipped B.fails=failed B.passes=passed B.skips2=skipped \
        B.skips=skipped C.skips=skipped";
    for (main, keys) in
        [("", ""), ("silent", ""), ("", "args = ['--gtest_brief=1', '--gtest_color=yes']")]
    {
        let project = gtest(cases, main, keys);
        assert_has(
            &project.expect(1, RUN),
            &["unit::A.fails", "as told", "--gtest_filter=A.fails"],
        );
        assert_eq!(project.cases("out"), expected, "{main}{keys}");
        assert_has(
            &project.read("out/junit.xml"),
            &["name=\"B.passes\" classname=\"s.unit\"", "no fp8"],
        );
        assert_has(&project.read("out/report.html"), &["B.passes"]);
    }
}

#[test]
fn a_program_is_judged_by_more_than_its_exit_status() {
    let programs = [
        ("A.passes", "", 0, "passed: A.passes=passed"),
        ("A.skips", "", 0, "skipped: A.skips=skipped"),
        ("A.passes", "leaks", 1, "failed: A.passes=passed"),
        ("A.fails", "swallows", 1, "failed: A.fails=failed"),
        ("A.closes A.passes", "", 0, "passed: A.closes=passed A.passes=passed"),
        ("A.closes", "objects", 1, "crashed: A.closes=passed"),
        ("A.forges", "", 1, "failed: A.forges=failed"),
        ("A.passes", "twice", 0, "passed: A.passes=passed"),
        ("A.DISABLED_passes", "", 1, "skipped: "),
        ("SetUpFails.a A.passes", "", 1, "failed: A.passes=passed SetUpFails.a=skipped"),
        (
            "SetUpCrashes.a SetUpCrashes.b A.passes",
            "",
            1,
            "crashed: A.passes=passed SetUpCrashes.a=crashed SetUpCrashes.b=crashed",
        ),
    ];
    for (cases, main, status, expected) in programs {
        for keys in ["", "gpus = 1"] {
            let project = ctest(cases, main, keys, "add_test(unit UNIT)");
            project.set_gpus(&["gfx942"; 2]);
            project.expect(status, RUN);
            assert_eq!(project.cases("out"), expected, "{main} {keys}");
        }
    }
}

#[test]
fn a_program_that_never_starts_google_test_runs_once_with_its_own_arguments() {
    for keys in ["", "gpus = 1"] {
        let project = ctest("", "ordinary", keys, "add_test(unit UNIT)");
        project.set_gpus(&["gfx942"; 2]);
        project.expect(0, RUN);
        assert_eq!((&*project.cases("out"), &*project.read("build/starts")), ("passed: ", "1\n"));
    }
}

#[test]
fn a_program_with_no_case_is_skipped_and_a_suite_of_such_programs_fails() {
    let tests =
        "add_test(unit UNIT --gtest_filter=Old.*)\nadd_test(one UNIT --gtest_filter=A.gone)";
    let project = ctest("A.passes", "", "", tests);
    assert_has(&project.expect(1, RUN), &["no test was collected"]);
    assert_eq!(project.results("out"), "one=skipped unit=skipped");
    ctest("A.passes", "", "", &format!("{tests}\nadd_test(all UNIT)")).expect(0, RUN);
}

#[test]
fn the_cases_after_a_fault_or_a_hang_are_not_blamed() {
    for main in ["", "silent"] {
        let project = gtest("A.faults A.passes A.hangs B.passes", main, "gpus = 1\ntimeout = 2");
        project.set_gpus(&["gfx942"]);
        project.expect(1, RUN);
        let expected =
            "timed-out: A.faults=failed A.hangs=timed-out A.passes=passed B.passes=passed";
        assert_eq!(project.cases("out"), expected);
        assert_eq!(
            project.result("out", "unit")["cases"][0]["attempts"][0]["fault"],
            "launch-failure"
        );
    }
}

#[test]
fn a_whole_program_blames_only_the_first_case_for_a_fault() {
    let project = gtest("A.fails A.faults B.passes", "", "gpus = 1\nkeep-whole = ['unit']");
    project.set_gpus(&["gfx942"]);
    project.expect(1, RUN);
    assert_eq!(project.cases("out"), "failed: A.fails=failed A.faults=failed B.passes=not-run");
}

#[test]
fn retries_and_the_quarantine_work_by_case() {
    let quarantine = "[[quarantine]]\ntests = ['A.fails', 'unit::B.crashes']";
    let project = gtest("A.flaky A.passes A.fails B.crashes", "", quarantine);
    project.expect(0, &format!("{RUN} --retries 1"));
    assert_eq!(
        project.cases("out"),
        "crashed: A.fails=failed A.flaky=flaky A.passes=passed B.crashes=crashed"
    );
    assert_eq!(project.usage()[0], 7);
    // A quarantined case excuses neither another case nor a bad exit.
    gtest("A.fails B.fails", "", quarantine).expect(1, RUN);
    gtest("A.fails", "leaks", quarantine).expect(1, RUN);
    gtest("SetUpFails.a B.crashes", "", quarantine).expect(1, RUN);
}

#[test]
fn a_resumed_run_goes_on_after_the_last_case() {
    let project = gtest("A.fails A.passes A.hangs B.passes", "", "");
    let mut run = project.shell(&format!("exec {RUN} 2>/dev/null >&2")).spawn().unwrap();
    project.wait_for("build/A.hangs");
    project.sh("until grep -q A.passes out/journal.jsonl; do sleep 0.02; done");
    project.sh(&format!("kill -TERM {}", run.id()));
    assert_eq!(run.wait().unwrap().code(), Some(143));
    project.write("build/A.hangs.go", "");
    project.expect(1, &format!("{RUN} --resume"));
    assert_eq!(
        project.cases("out"),
        "failed: A.fails=failed A.hangs=passed A.passes=passed B.passes=passed"
    );
    assert_eq!(project.usage()[0], 5);
}

#[test]
fn a_program_that_runs_whole_cannot_hide_an_early_exit_or_a_failure() {
    let tests = "add_test(brief env UNIT --gtest_brief=1 --gtest_filter=A.exits)
        add_test(shell sh -c \"UNIT --gtest_filter=A.exits\")
        add_test(one UNIT --gtest_filter=A.fails)";
    let project = ctest("A.exits A.fails", "swallows", "", tests);
    project.expect(1, RUN);
    assert_eq!(project.results("out"), "brief=crashed one=failed shell=crashed");
}

#[test]
fn a_quarantined_case_does_not_excuse_a_leak() {
    for (main, status) in [("", 0), ("sanitized", 1)] {
        gtest("A.fails A.passes", main, "[[quarantine]]\ntests = ['A.fails']").expect(status, RUN);
    }
}

#[test]
fn a_failure_is_not_undone_by_a_namesake_or_by_the_run_that_tells_it_from_a_skip() {
    for (cases, main, expected) in [
        ("A.flaky A.flaky", "", "failed: A.flaky=failed"),
        ("A.skips A.flaky", "silent", "failed: A.flaky=failed A.skips=skipped"),
    ] {
        let project = gtest(cases, main, "");
        project.expect(1, RUN);
        assert_eq!(project.cases("out"), expected);
    }
}

#[test]
fn under_lit_only_a_prefix_disables_a_case() {
    rocsift_testkit::require!("lit");
    let project = suite("lit", "A.DISABLED_fails A.XNACK_DISABLED_passes", "", "dir = 'build'");
    let config = "import lit.formats, os\nconfig.name = 's'\nconfig.environment.update(os.environ)\n\
                  config.test_format = lit.formats.GoogleTest('.', 'unit')\n";
    project.write("build/lit.site.cfg.py", config);
    project.expect(0, RUN);
    assert_has(&project.results("out"), &["XNACK_DISABLED_passes=passed"]);
    assert_eq!(project.usage()[0], 1);
}
