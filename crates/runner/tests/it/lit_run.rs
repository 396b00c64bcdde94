//! Running tests with the real lit.

use std::time::Duration;

use rocsift_runner::{Case, Status};

use crate::listed::{Listed, log, releases, tree};
use crate::lit_list::{project, suite};

#[test]
fn every_outcome_is_told_apart() {
    for lit in releases("lit") {
        let scratch = project(
            "",
            &[
                ("passed [a b].test/passed.test", "RUN: true"),
                ("passed-as-expected.test", "XFAIL: *\nRUN: false"),
                ("passed-by-option.test", "RUN: false"),
                ("passed-without-input.test", "RUN: cat"),
                ("failed.test", "RUN: false | true"),
                ("failed-unexpected-pass.test", "XFAIL: *\nRUN: true"),
                ("failed-missing-tool.test", "XFAIL: *\nRUN: no-such-tool"),
                ("failed-no-run-line.test", ""),
                ("crashed.test", "RUN: sh -c 'kill -SEGV $$'"),
                ("crashed-with-lit.test", "RUN: sh -c 'kill -KILL $PPID'"),
                ("flaky.test", "ALLOW_RETRIES: 1\nRUN: sh -c 'test -e %t || ! touch %t'"),
                ("skipped.test", "REQUIRES: nothing\nRUN: false"),
                ("off/lit.local.cfg", "config.unsupported = True"),
                ("off/skipped.test", "RUN: false"),
            ],
        );
        let args = [
            "--ignore-fail",
            "--no-execute",
            "--max-failures=1",
            "--xfail",
            "passed-by-option.test",
        ];
        Listed::new(&suite(&scratch, &lit, &args), &tree(&scratch, &[])).check_statuses_in_names();
    }
}

#[test]
fn a_hung_or_vanished_test_is_not_a_pass() {
    for lit in releases("lit") {
        let scratch = project("", &[("gone.test", "RUN: true"), ("hung.test", "RUN: sleep 60")]);
        let mut listed = Listed::new(&suite(&scratch, &lit, &[]), &tree(&scratch, &[]));
        assert!(
            scratch
                .sh(&listed.adapter.repeat(Case { test: 0, name: None }).shell_line())
                .contains("PASS: demo :: gone")
        );
        scratch.sh("rm test/gone.test");
        assert_eq!(listed.run("demo :: gone.test").status, Status::NotRun);
        listed.limit = Duration::from_millis(200);
        assert_eq!(listed.run("demo :: hung.test").status, Status::TimedOut);
    }
}

#[test]
fn the_pin_and_the_suites_variables_reach_the_test() {
    let config = "config.environment['HIP_VISIBLE_DEVICES'] = '7'\nlit_config.parallelism_groups['gpu'] = 1\nconfig.parallelism_group = 'gpu'";
    for lit in releases("lit") {
        let scratch = project(
            config,
            &[("a.test", "RUN: sh -c 'echo pin $HIP_VISIBLE_DEVICES $HSA_XNACK; false'")],
        );
        let mut suite = suite(&scratch, &lit, &[]);
        suite.env.insert("HSA_XNACK".into(), "1".into());
        let mut listed = Listed::new(&suite, &tree(&scratch, &[]));
        listed.forced = vec![("HIP_VISIBLE_DEVICES".into(), "0".into())];
        assert!(log(&listed.run("demo :: a.test")).contains("pin 0 1"));
        assert_eq!(listed.adapter.constraints(0).locks.len(), 1);
    }
}

#[test]
fn a_google_test_program_is_one_test_with_many_cases() {
    let config = "config.test_source_root = config.test_exec_root\nconfig.test_format = lit.formats.GoogleTest('.', 'Tests')";
    let program = r#"case "$1" in
        *list*) printf 'Wide/Gemm.  # TypeParam = int\n  passed\n  failed\n  skipped\n  crashed\n';;
        *=Wide?Gemm?passed) echo '[  PASSED  ] 1 test.';;
        *skipped) echo '[  SKIPPED ]';;
        *failed) exit 1;;
    esac"#;
    for lit in releases("lit") {
        let scratch = project(config, &[]);
        let (suite, tree) = (suite(&scratch, &lit, &[]), tree(&scratch, &["test/GemmTests"]));
        let listed = Listed::new(&suite, &tree);
        listed.check("demo :: ./GemmTests", &["build/test/GemmTests", "!AnyOutput"]);
        assert_eq!(listed.run("demo :: ./GemmTests").status, Status::NotRun);
        scratch.script("build/test/GemmTests", program);
        listed.check_statuses_in_names();
        assert_eq!(listed.run_at(&[0])[3].0, "demo :: ./GemmTests/Wide/Gemm/crashed");
    }
}

#[test]
fn a_moved_tree_runs_in_its_new_place() {
    for lit in releases("lit") {
        let scratch = project("", &[("passed.test", "RUN: true")]);
        scratch.write("CMakeLists.txt", "");
        scratch.write(
            "build/CMakeCache.txt",
            "CMAKE_HOME_DIRECTORY:INTERNAL=/old/src\nCMAKE_CACHEFILE_DIR:INTERNAL=/old/out",
        );
        let site = "config.tools = config.test_exec_root = '/old/out/test'\nlit_config.load_config(config, '/old/src/test/lit.cfg.py')";
        scratch.write("build/test/lit.site.cfg.py", site);
        Listed::new(&suite(&scratch, &lit, &[]), &tree(&scratch, &[])).check_statuses_in_names();
    }
}
