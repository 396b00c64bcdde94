//! What pytest and its hooks do beside the tests.

use rocsift_testkit::require;

use super::{RUN, require_watching};
use crate::project::Project;

/// Two files whose one case takes the fixture `value`. Only the second looks at it.
fn two_files(options: &str, conftest: &str) -> Project {
    let project = Project::with(&[
        ("pytest.ini", &format!("[pytest]\naddopts = {options}\n")),
        ("conftest.py", &format!("import functools, os, pytest\n{conftest}")),
        ("test_a.py", "def test(value): pass\n"),
        ("test_b.py", "def test(value): assert value == '0'\n"),
        ("value.txt", "0"),
    ]);
    project.commit();
    project.expect(0, &format!("mkdir -p .machine/tmp; TMPDIR=$PWD/.machine/tmp {RUN} --all -j 1"));
    project
}

#[test]
fn reports_are_no_inputs_and_leave_nothing_else_behind() {
    require!("pytest");
    require_watching!();
    let options = "--junitxml=.machine/j.xml --json-report --json-report-file=.machine/r.json";
    let project = two_files(options, "@pytest.fixture\ndef value(): return '0'\n");
    assert_eq!(project.sh("git status --short"), "");
    project.sh("echo '# a comment' >> conftest.py");
    project.expect(0, &format!("TMPDIR=$PWD/.machine/tmp {RUN} --base HEAD"));
    assert_eq!(project.results("out"), "");
}

#[test]
fn what_a_hook_asks_during_the_search_for_tests_counts() {
    require!("pytest");
    require_watching!();
    let asks = "@functools.cache\ndef has(): return os.path.exists('value.txt')\n\
                @pytest.fixture\ndef value(): return '0' if has() else '1'\n";
    for hook in [
        "def pytest_ignore_collect(): has()\n",
        "@pytest.hookimpl(wrapper=True)\ndef pytest_collect_file():\n    found = yield\n    has()\n    return found\n",
    ] {
        let project = two_files("", &format!("{asks}{hook}"));
        project.expect(1, &format!("rm value.txt; TMPDIR=$PWD/.machine/tmp {RUN} --base HEAD"));
    }
}

#[test]
fn data_that_files_share_in_pytests_temporary_folder_keeps_its_inputs() {
    require!("pytest");
    require_watching!();
    let shares = "@pytest.fixture\ndef value(tmp_path_factory):\n    \
                  path = tmp_path_factory.getbasetemp().parent / 'shared'\n    \
                  path.exists() or path.write_text(open('value.txt').read())\n    \
                  return path.read_text()\n";
    let project = two_files("", shares);
    project.sh("rm -r .machine/tmp/*; echo 1 > value.txt");
    project.expect(1, &format!("TMPDIR=$PWD/.machine/tmp {RUN} --base HEAD -j 1"));
}
