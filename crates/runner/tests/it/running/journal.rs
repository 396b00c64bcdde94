//! Signals, kills, resuming and full disks.

use std::process::{Child, Command, Stdio};
use std::{env, fs, thread};

use rocsift_runner::{Cancel, Durations, Error, Lock, Status};
use rocsift_testkit::Scratch;

use super::rig::{Rig, assert_gone, assert_green, eventually, statuses};

const SHARED: &str = "ROCSIFT_TEST_SHARED";
const STUCK: &str = "[ -e pids ] && exit; sleep 99 & echo $! $$ >draft; mv draft pids; wait";

/// Runs the current test again in a process of its own, which finds `dir` in [`SHARED`].
fn start_again(dir: &Scratch, prelude: &str) -> Child {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{prelude}\nexec \"$0\" --exact \"$1\"")]);
    shell.arg(env::current_exe().unwrap()).arg(thread::current().name().unwrap());
    shell.env(SHARED, dir.root()).env("TMPDIR", dir.root()).stdout(Stdio::null()).spawn().unwrap()
}

/// In such a process, moves the rig to the shared folder and returns true.
fn is_the_child(rig: &mut Rig) -> bool {
    let Some(dir) = env::var_os(SHARED) else { return false };
    rig.suite.dir = dir.into();
    rig.options.bundle = rig.suite.dir.join("out");
    true
}

#[test]
fn sigterm_stops_the_tests_and_leaves_the_rest_not_run() {
    let mut rig = Rig::new(&[("a", "false"), ("stuck", STUCK), ("b", "true")]).parallel(1);
    if is_the_child(&mut rig) {
        rig.options.cancel = Cancel::on_signals().unwrap();
        let report = rig.run();
        assert_eq!(statuses(&report), "a:failed stuck:not-run b:not-run");
        return assert_eq!(report.signal, Some(15));
    }
    let mut child = start_again(&rig.dir, "");
    eventually("the test is stuck", || rig.dir.path("pids").exists());
    rig.dir.sh(&format!("kill -TERM {}", child.id()));
    assert!(child.wait().unwrap().success());
    assert_gone(&rig.dir.path("pids"));
}

#[test]
fn after_sigkill_nothing_is_left_running_and_a_resume_runs_only_the_rest() {
    let cases = format!("[ $0 != stuck ] || {{ {STUCK}; }}");
    let tests = [("setup", "true"), ("bad", "false"), ("f", &cases), ("user", "true")];
    let mut rig = Rig::new(&tests).cases(2, &["a", "stuck", "b"]).parallel(1);
    rig.scripts[3].wants.requires = vec![0];
    if is_the_child(&mut rig) {
        panic!("it should have been killed: {:?}", rig.run());
    }
    let mut child = start_again(&rig.dir, "");
    eventually("the test is stuck", || rig.dir.path("pids").exists());
    let busy = rig.try_run().unwrap_err().to_string();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(busy.starts_with("another run is writing to"), "{busy}");
    assert_gone(&rig.dir.path("pids"));
    assert_eq!(rig.ran(), "setup bad a stuck");

    rig.dir.sh("printf '{\"result\":{\"jo' >>out/journal.jsonl");
    rig.options.resume = true;
    let expected = "setup:passed bad:failed a:passed stuck:passed b:passed user:passed";
    assert_eq!(statuses(&rig.run()), expected);
    assert_eq!(rig.ran(), "setup stuck b user");
    assert_eq!(statuses(&rig.run()), expected);
    assert_eq!(rig.ran(), "");
}

#[test]
fn a_daemon_that_left_its_group_ends_with_the_run() {
    let daemon = "setsid sh -c 'echo $$ >pids; exec sleep 99' & until [ -s pids ]; do :; done";
    let mut rig = Rig::new(&[("a", daemon)]);
    if is_the_child(&mut rig) {
        rig.options.adopt_orphans = true;
        return assert_green(&rig.run());
    }
    assert!(start_again(&rig.dir, "").wait().unwrap().success());
    assert_gone(&rig.dir.path("pids"));
}

#[test]
fn inherited_filters_do_not_reach_tests_but_the_suites_own_do() {
    let mut rig = Rig::new(&[("a", "[ \"$GTEST_FILTER$LIT_OPTS$GTEST_REPEAT\" = 2 ]")]);
    rig.suite.env.insert("GTEST_REPEAT".into(), "2".into());
    if is_the_child(&mut rig) {
        return assert_green(&rig.run());
    }
    let prelude = "export GTEST_FILTER=none LIT_OPTS=--ignore-fail GTEST_REPEAT=0";
    assert!(start_again(&rig.dir, prelude).wait().unwrap().success());
    assert_eq!(rig.ran(), "a");
}

#[test]
fn a_journal_that_cannot_grow_ends_the_run_red() {
    let mut rig = Rig::new(&[("t", ""); 100]).parallel(1);
    if is_the_child(&mut rig) {
        let report = rig.run();
        assert!(matches!(report.problems[0].error, Error::Io { .. }));
        return assert_eq!(report.results[99].status, Status::NotRun);
    }
    assert!(start_again(&rig.dir, "trap '' XFSZ; ulimit -f 2").wait().unwrap().success());
    rig.options.resume = true;
    assert_green(&rig.run());
}

#[test]
fn a_log_that_cannot_be_written_is_never_a_pass() {
    let rig = Rig::new(&[("a", "echo hello")]);
    rig.dir.write("out/logs", "in the way");
    assert!(!rig.run().is_green());
}

#[test]
fn a_resume_refuses_other_code_another_plan_and_a_damaged_journal() {
    let mut rig = Rig::new(&[("a", "false"), ("b", "")]);
    rig.options.resume = true;
    rig.run();
    let journal = rig.dir.read("out/journal.jsonl");
    let refusal = |rig: &Rig| rig.try_run().unwrap_err().to_string();
    rig.options.fingerprint = "other".into();
    assert!(refusal(&rig).contains("the code or the plan has changed"));
    rig.options.fingerprint.clear();
    rig.jobs.swap(0, 1);
    assert!(refusal(&rig).contains("the code or the plan has changed"));
    assert_eq!(rig.dir.read("out/journal.jsonl"), journal);
    rig.jobs.swap(0, 1);
    rig.dir.write("out/journal.jsonl", journal.replace("failed", "fa\nled"));
    assert!(refusal(&rig).contains("is damaged"));
}

#[test]
fn a_lock_is_waited_for_until_it_is_free_or_the_run_is_cancelled() {
    let (dir, cancel) = (Scratch::with(&[]), Cancel::default());
    let path = dir.path(".rocsift/lock");
    let first = Lock::try_acquire(&path).unwrap().unwrap();
    let _second = Lock::acquire(&path, &cancel, || drop(first)).unwrap();
    assert!(matches!(Lock::acquire(&path, &cancel, || cancel.trigger(2)), Err(Error::Cancelled)));
}

#[test]
fn durations_are_read_back_and_bad_files_are_named() {
    let dir = Scratch::with(&[]);
    let (path, mut durations) = (dir.path("new/durations.json"), Durations::default());
    durations.set("ctest", "gemm", 1.5);
    durations.write(&path).unwrap();
    assert_eq!(Durations::read(&path).unwrap(), durations);
    for (text, cause) in [("{\"schema\": 2}", "schema 2"), ("{\n?", "line 2"), ("{}", "schema")] {
        fs::write(&path, text).unwrap();
        let error = Durations::read(&path).unwrap_err().to_string();
        assert!(error.contains("durations.json: ") && error.contains(cause), "{error}");
    }
}
