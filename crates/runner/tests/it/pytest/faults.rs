//! Every way in which pytest makes a failure read as a pass, or loses results.

use std::time::Duration;

use rocsift_runner::{Case, Context, Error, Status, Task, adapter};

use super::{Project, assert_results, message};

const PASSES: &str = "def test_a(): pass";

#[test]
fn a_death_is_blamed_on_its_case_and_the_rest_run() {
    let tests = "import os, pytest
def test_first(): pass
def test_abort(): os.write(2, b'Memory access fault by GPU node-2 on address 0x0\\n'); os.abort()
def test_hard_exit(): os._exit(0)
def test_soft_exit(): pytest.exit('enough', returncode=0)
def test_fork():
    if os.fork(): os.wait()
def test_stdin(): assert os.read(0, 1) == b''
";
    for project in Project::for_each_pytest(&[("test_a.py", tests)]) {
        let report = project.run_all();
        assert_results(
            &report,
            &[
                "passed test_a.py::test_first",
                "crashed test_a.py::test_abort",
                "crashed test_a.py::test_hard_exit",
                "crashed test_a.py::test_soft_exit",
                "passed test_a.py::test_fork",
                "passed test_a.py::test_stdin",
            ],
        );
        assert!(project.log(&report.results[1]).contains("Memory access fault by GPU"));
    }
}

#[test]
fn trouble_in_collection_is_the_files_result() {
    let files = [
        ("a/test_same.py", PASSES),
        ("b/test_same.py", PASSES),
        ("test_error.py", "import missing"),
        ("test_exit.py", "import os; os._exit(0)"),
        ("test_fine.py", PASSES),
        ("test_skip.py", "import pytest; pytest.skip('no GPU', allow_module_level=True)"),
    ];
    for project in Project::for_each_pytest(&files) {
        let report = project.run_all();
        assert_results(
            &report,
            &[
                "failed a/test_same.py",
                "failed b/test_same.py",
                "failed test_error.py",
                "crashed test_exit.py",
                "passed test_fine.py::test_a",
                "skipped test_skip.py",
            ],
        );
        assert!(message(&report, 2).ends_with("No module named 'missing'"));
        assert_eq!(message(&report, 5), "no GPU");
    }
}

#[test]
fn a_broken_conftest_fails_its_tests_and_bad_usage_is_an_error() {
    for mut project in Project::for_each_pytest(&[("test_a.py", PASSES)]) {
        let report = project.args(&["--no-such-option"]).run_all();
        assert!(report.problems[0].to_string().contains("unrecognized arguments"), "{report:?}");
        project.folder.write("conftest.py", "import missing");
        let report = project.args(&[]).run_all();
        assert_results(&report, &["failed test_a.py"]);
        assert!(project.log(&report.results[0]).contains("No module named 'missing'"));
    }
}

#[test]
fn a_missing_pytest_is_the_machines_fault() {
    rocsift_testkit::require!("python3");
    let mut project = Project::with(&[("test_a.py", PASSES)]);
    project.suite.program = ["python3", "-S", "-m", "pytest"].map(String::from).into();
    assert!(matches!(project.run_all().problems[0].error, Error::Machine(_)));
}

#[test]
fn a_bad_end_after_good_results_is_not_green() {
    let teardown = "import pytest
@pytest.fixture(scope='session', autouse=True)
def device():
    yield
    raise OSError('leaked')";
    for (conftest, said) in
        [("import atexit, os; atexit.register(os.abort)", "SIGABRT"), (teardown, "leaked")]
    {
        for project in Project::for_each_pytest(&[("conftest.py", conftest), ("test_a.py", PASSES)])
        {
            let report = project.run_all();
            assert_eq!(report.results[0].status, Status::Passed);
            assert!(
                report.problems[0].to_string().contains(said) && !report.is_green(),
                "{report:?}"
            );
        }
    }
}

#[test]
fn a_hang_is_stopped_and_shows_where_it_was() {
    let tests = "import time\ndef test_a(): pass\ndef test_hang(): time.sleep(600)";
    for project in Project::for_each_pytest(&[("test_a.py", tests)]) {
        let mut adapter = adapter(&project.suite, &project.tree);
        adapter.list().unwrap();
        let mut worker =
            adapter.open(&Context::new(&project.suite, &[0], project.out.root())).unwrap();
        let mut run = |name, limit| {
            worker.run(&Task::new(Case { test: 0, name: Some(name) }, limit)).unwrap()
        };
        let hung = run("test_a.py::test_hang", Some(Duration::from_millis(500)));
        assert_eq!((hung.status, hung.worker_lost), (Status::TimedOut, true));
        assert!(hung.log.ending().contains("most recent call first"));
        assert_eq!(run("test_a.py::test_gone", None).status, Status::NotRun);
    }
}

#[test]
fn the_timeout_plugins_two_methods() {
    let tests = "import time, pytest
@pytest.mark.timeout(0.1, method='signal', func_only=True)
def test_signal(): time.sleep(600)
@pytest.mark.timeout(0.1, method='thread', func_only=True)
def test_thread(): time.sleep(600)";
    let project = Project::with_plugin("pytest_timeout", &[("test_a.py", tests)]);
    assert_results(
        &project.run_all(),
        &["timed-out test_a.py::test_signal", "timed-out test_a.py::test_thread"],
    );
}

const SECOND_TIME_LUCKY: &str = "import os
def test_a():
    first = not os.path.exists('tried')
    open('tried', 'w').close()
    assert not first
def test_b(): assert False";

#[test]
fn a_pass_on_a_rerun_is_flaky() {
    let files = [("test_a.py", SECOND_TIME_LUCKY)];
    let expected = ["flaky test_a.py::test_a", "failed test_a.py::test_b"];
    for mut project in Project::for_each_pytest(&files) {
        project.options.retries = 1;
        assert_results(&project.run_all(), &expected);
    }
    // As pytest-rerunfailures reports, which need not be installed.
    let reruns = "from _pytest.runner import runtestprotocol
def pytest_runtest_protocol(item, nextitem):
    for is_last in (False, True):
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        failed = [report for report in reports if report.failed]
        if failed and not is_last: failed[0].outcome, reports = 'rerun', failed[:1]
        for report in reports: item.ihook.pytest_runtest_logreport(report=report)
        if not failed: break
    return True";
    for project in Project::for_each_pytest(&[files[0], ("conftest.py", reruns)]) {
        assert_results(&project.run_all(), &expected);
    }
}

#[test]
fn a_case_that_is_never_called_has_not_passed() {
    let conftest = "def pytest_runtest_protocol(): return True";
    for project in Project::for_each_pytest(&[("conftest.py", conftest), ("test_a.py", PASSES)]) {
        assert_results(&project.run_all(), &["not-run test_a.py::test_a"]);
    }
}
