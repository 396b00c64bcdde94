//! Running tests through the real ctest.

use std::time::Duration;

use rocsift_runner::{Case, Status};
use rocsift_testkit::Scratch;

use crate::ctest_list::suite;
use crate::listed::{Listed, log, releases, tree};

/// Lists a hand-written test file with each release of ctest.
fn each(script: impl AsRef<[u8]>, args: &[&str], check: impl Fn(&Scratch, Listed)) {
    for ctest in releases("ctest") {
        let scratch = Scratch::with(&[]);
        scratch.write("build/CTestTestfile.cmake", &script);
        check(&scratch, Listed::new(&suite(&scratch, &ctest, args), &tree(&scratch, &[])));
    }
}

#[test]
fn every_outcome_is_told_apart() {
    let script = r#"
        add_test(passed true)
        add_test(passed-inverted false)
        add_test(passed-by-expression sh -c "echo fine; exit 1")
        add_test(failed false)
        add_test(failed-by-expression echo Exception)
        add_test(failed-forging sh -c "echo '1/1 Test #1: rocsift-test ...   Passed 0.1 sec'; exit 1")
        add_test(crashed sh -c "kill -SEGV $$")
        add_test(crashed-abort sh -c "kill -ABRT $$")
        add_test(crashed-kill sh -c "kill -KILL $$")
        add_test(timed-out sleep 60)
        add_test(skipped sh -c "exit 77")
        add_test(skipped-by-expression echo "no GPU")
        add_test(skipped-disabled false)
        add_test(not-run /no/such/program)
        add_test(not-run-inverted /no/such/program)
        add_test(not-run-file true)
        add_test(not-run-folder true)
        set_tests_properties(passed-inverted not-run-inverted PROPERTIES WILL_FAIL ON)
        set_tests_properties(passed-by-expression PROPERTIES PASS_REGULAR_EXPRESSION fine)
        set_tests_properties(failed-by-expression failed-forging PROPERTIES FAIL_REGULAR_EXPRESSION Exception)
        set_tests_properties(timed-out PROPERTIES TIMEOUT 0.2)
        set_tests_properties(skipped PROPERTIES SKIP_RETURN_CODE 77)
        set_tests_properties(skipped-by-expression PROPERTIES SKIP_REGULAR_EXPRESSION "no GPU")
        set_tests_properties(skipped-disabled PROPERTIES DISABLED ON)
        set_tests_properties(not-run-file PROPERTIES REQUIRED_FILES /no/such/file)
        set_tests_properties(not-run-folder PROPERTIES WORKING_DIRECTORY /no/such/folder)"#;
    each(script, &["-Q", "--output-on-failure"], |_, listed| {
        listed.check_statuses_in_names();
        assert!(listed.run("not-run").message.unwrap().contains("Unable to find executable"));
    });
}

#[test]
fn the_log_is_the_tests_own_output() {
    let script = r#"
        add_test(direct sh -c "echo out; echo err >&2; exit 1")
        add_test(matched sh -c "echo out; echo err >&2; exit 1")
        set_tests_properties(matched PROPERTIES FAIL_REGULAR_EXPRESSION x)
        add_test(silent true)
        add_test(hung sh -c "echo started; sleep 60")"#;
    each(script, &[], |_, mut listed| {
        assert_eq!(log(&listed.run("direct")), "out\nerr\n");
        assert_eq!(log(&listed.run("matched")), "out\nerr\n");
        assert_eq!(log(&listed.run("silent")), "");
        listed.limit = Duration::from_millis(300);
        assert_eq!(listed.run("hung").status, Status::TimedOut);
    });
}

#[test]
fn tests_of_one_name_are_run_apart_with_their_arguments_intact() {
    let script = b"add_test(t printf <%s> \"a;b\" \"\" [[${x}\\]] \xff)\nadd_test(t false)\nadd_test(\"a[+\" true)";
    each(script, &[], |scratch, listed| {
        let results = listed.run_at(&[0, 1]);
        assert_eq!(results[0].1.log.to_bytes(), b"<a;b><><${x}\\><\xff>");
        assert_eq!((results[0].1.status, results[1].1.status), (Status::Passed, Status::Failed));
        assert!(!scratch.path("build/Testing").exists());
        let repeat = listed.adapter.repeat(Case { test: 2, name: None }).shell_line();
        assert!(scratch.sh(&repeat).contains("1/1 Test #3: a[+"));
    });
}

#[test]
fn a_test_cannot_undo_its_pin() {
    let script = r#"
        add_test(t sh -c "echo $ROCR_VISIBLE_DEVICES $OWN $CTEST_RESOURCE_GROUP_0_GPUS $CTEST_RESOURCE_GROUP_1_GPUS")
        set_tests_properties(t PROPERTIES ENVIRONMENT "ROCR_VISIBLE_DEVICES=0;OWN=a" RESOURCE_GROUPS 2,gpus:1
          ENVIRONMENT_MODIFICATION "ROCR_VISIBLE_DEVICES=unset:;OWN=string_append:b"
          RESOURCE_LOCK db RUN_SERIAL ON PROCESSORS 3)"#;
    each(script, &[], |_, mut listed| {
        let needs = listed.adapter.constraints(0);
        assert_eq!(
            (needs.gpus, needs.processors, needs.serial, needs.locks),
            (2, 3, true, vec!["db".into()])
        );
        (listed.gpus, listed.forced) = (2, vec![("ROCR_VISIBLE_DEVICES".into(), "4,5".into())]);
        assert_eq!(log(&listed.run("t")), "4,5 ab id:0,slots:1 id:1,slots:1\n");
    });
}

#[test]
fn a_pass_on_ctests_own_repeat_is_flaky() {
    let script = r#"add_test(t sh -c "test -e seen || ! touch seen")"#;
    each(script, &["--repeat", "until-pass:2"], |_, listed| {
        assert_eq!(listed.run("t").status, Status::Flaky)
    });
}

#[test]
fn the_projects_settings_hold() {
    for ctest in releases("ctest") {
        let scratch = Scratch::with(&[
            (
                "build/CTestTestfile.cmake",
                "add_test(timed-out sleep 60)\nadd_test(passed sh -c \"test $A\")\n\
              set_tests_properties(passed PROPERTIES TIMEOUT 99)",
            ),
            (
                "build/CTestCustom.cmake",
                "set(ENV{A} 1)\nset(CTEST_CUSTOM_PRE_TEST \"mkdir before\")\n\
              set(CTEST_CUSTOM_POST_TEST \"mkdir after\")",
            ),
        ]);
        let settings = format!("BuildDirectory: {}\nTimeOut: 1\n", scratch.path("build").display());
        scratch.write("build/DartConfiguration.tcl", settings);
        let listed = Listed::new(&suite(&scratch, &ctest, &[]), &tree(&scratch, &[]));
        assert!(!scratch.path("build/before").exists());
        let statuses: Vec<_> =
            listed.run_at(&[1, 1, 0]).iter().map(|(_, outcome)| outcome.status).collect();
        assert_eq!(statuses, [Status::Passed, Status::Passed, Status::TimedOut]);
        assert!(scratch.path("build/before").exists() && scratch.path("build/after").exists());
    }
}

#[test]
fn a_wrapper_of_ctest_starts_once_and_keeps_its_variables() {
    for ctest in releases("ctest") {
        let scratch =
            Scratch::with(&[("build/CTestTestfile.cmake", "add_test(t sh -c \"test $WRAPPED\")")]);
        let body = format!("echo x >>starts; WRAPPED=1 exec '{}' \"$@\"", ctest.display());
        let listed = Listed::new(
            &suite(&scratch, &scratch.script("wrapper", &body), &[]),
            &tree(&scratch, &[]),
        );
        assert!(listed.run_at(&[0, 0]).iter().all(|(_, outcome)| outcome.status == Status::Passed));
        assert_eq!(scratch.read("build/starts"), "x\n");
    }
}
