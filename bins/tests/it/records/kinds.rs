//! Records in each kind of suite.

use rocsift_testkit::require;

use super::require_watching;
use crate::project::{Project, assert_has};

#[test]
fn a_ctest_test_runs_only_if_its_own_file_changed_and_why_says_so() {
    require!("cmake", "ninja");
    require_watching!();
    let project = Project::readers();
    project.record();
    assert_eq!(project.after("echo 1 > data/2", 1), "two=failed");
    let commit = project.sh("git rev-parse --short=12 HEAD");
    let selection = project.json_file("out/selection.json");
    let spared =
        selection["tests"].as_array().unwrap().iter().find(|it| it["name"] == "one").unwrap();
    assert_eq!(spared["decision"], "unaffected");
    assert_has(spared["reason"].as_str().unwrap(), &[commit.trim()]);
    assert_eq!(project.selected("--base HEAD --records .machine/store"), "two");
    assert_eq!(project.selected("--changed data/1 --records .machine/store"), "one two");
    let why = project.expect(0, "rocsift why two --base HEAD --records .machine/store");
    assert_has(&why, &["data/2, which it used, has changed", commit.trim()]);
}

#[test]
fn a_pytest_file_depends_on_its_imports_and_not_on_its_neighbours() {
    require!("pytest");
    require_watching!();
    let test = |name: &str| {
        format!(
            "import importlib\ndef test(tmp_path):\n    importlib.import_module('pkg.' + '{name}')\n"
        )
    };
    let project = Project::with(&[
        ("pytest.ini", "[pytest]\npythonpath = .\n"),
        ("pkg/__init__.py", ""),
        ("pkg/a.py", "import pkg.common\n"),
        ("pkg/b.py", "import pkg.common\n"),
        ("pkg/common.py", ""),
        ("tests/test_a.py", &test("a")),
        ("tests/test_b.py", &test("b")),
    ]);
    project.expect(0, &format!("{} --all -j 1", super::RUN));
    let (a, b) = ("tests/test_a.py::test=passed", "tests/test_b.py::test=passed");
    for (change, expected) in [
        ("echo 'X = 1' > pkg/a.py", a.to_owned()),
        ("echo 'X = 1' >> tests/test_b.py", b.into()),
        ("echo 'X = 1' > pkg/common.py", format!("{a} {b}")),
        ("mkdir pkg/b; touch pkg/b/__init__.py pkg/new.py", b.into()),
        ("cp tests/test_a.py tests/test_c.py", "tests/test_c.py::test=passed".into()),
        ("mkdir tests/new; touch tests/new/conftest.py", format!("{a} {b}")),
    ] {
        assert_eq!(project.trying(change, 0), expected, "after `{change}`");
    }
}

#[test]
fn a_plugins_question_to_git_is_no_input_and_a_tests_own_is() {
    require!("pytest");
    require_watching!();
    // A question that may refresh git's index would sometimes cost the test its record.
    let asks = "subprocess.check_output(['git', 'rev-parse', 'HEAD'])";
    let message = "subprocess.check_output(['git', 'log', '-1', '--format=%h %B'])";
    let imported = "import subprocess\nsubprocess.check_output(";
    let project = Project::with(&[
        ("pytest.ini", "[pytest]\n"),
        // It stands in for the real plugin, which does this whenever it is installed.
        ("conftest.py", "import pytest_benchmark_stand_in\n"),
        ("pytest_benchmark_stand_in.py", &format!("import subprocess\n{asks}\n")),
        ("test_asks.py", &format!("import subprocess\ndef test():\n    {asks}\n")),
        ("test_idle.py", "import version\ndef test(): pass\n"),
        ("version.py", &format!("{imported}['git', 'show', '-s', '--format=%at-%h', 'HEAD'])\n")),
        ("test_message.py", "import version, message\ndef test(): pass\n"),
        ("message.py", &format!("import subprocess\n{asks}\n{message}\n")),
        ("test_tag.py", "import tag\ndef test(): pass\n"),
        ("tag.py", &format!("{imported}['git', 'describe', '--tags', '--always'])\n")),
        ("test_early.py", &format!("import subprocess\n{asks}\ndef test(): pass\n")),
    ]);
    project.expect(0, &format!("{} --all", super::RUN));
    assert_eq!(
        project.after("touch unrelated; git add -A; git commit -qm more", 0),
        "test_asks.py::test=passed test_early.py::test=passed test_message.py::test=passed \
         test_tag.py::test=passed"
    );
}

#[test]
fn a_watched_pytest_file_gets_a_second_process_only_if_that_pays() {
    require!("pytest");
    require_watching!();
    let file = |import: u32, cases: u32, seconds: &str| {
        format!(
            "import glob, os, pytest, time\ntime.sleep({import})\n\
             @pytest.mark.parametrize('n', range({cases}))\ndef test(n):\n    time.sleep({seconds})\n    \
             open(f'build/{{__name__}}.{{os.getpid()}}', 'w').close()\n"
        )
    };
    let slow_while_alone = "0.3 * (len(glob.glob('build/test_long.*')) < 2)";
    let project = Project::with(&[
        ("pytest.ini", "[pytest]\n"),
        ("test_short.py", &file(2, 4, "0.05")),
        ("test_long.py", &file(0, 200, slow_while_alone)),
        ("build/keep", ""),
    ]);
    project.expect(0, &format!("{} --all -j 3", super::RUN));
    let processes = |name: &str| project.sh(&format!("ls build/{name}.*")).lines().count();
    assert_eq!(processes("test_short"), 1);
    assert!(processes("test_long") > 1);
}

#[test]
fn lit_tests_share_their_configuration_and_nothing_else() {
    require!("lit");
    require_watching!();
    let config = "import lit.formats\nconfig.name = 'l'\nconfig.suffixes = ['.test']\n\
        config.test_format = lit.formats.ShTest()\nimport os\nhere = os.path.dirname(__file__)\n\
        config.test_exec_root = here + '/../build'\n\
        config.substitutions.append(('%word', open(here + '/../wo' + 'rd').read().strip()))\n";
    let project = Project::with(&[
        ("rocsift.toml", "[[suite]]\nname = 'lit'\nkind = 'lit'\ndir = 't'\n"),
        ("t/lit.cfg.py", config),
        ("t/a.test", "RUN: grep %word %S/../data/a > %t\n"),
        ("t/b.test", "RUN: grep %word < %S/../data/b > %t\n"),
        ("word", "good"),
        ("data/a", "good"),
        ("data/b", "good"),
    ]);
    project.expect(0, &format!("{} --all -j 1", super::RUN));
    assert_eq!(project.trying("echo bad > data/a", 1), "l :: a.test=failed");
    assert_eq!(project.trying("echo bad > data/b", 1), "l :: b.test=failed");
    assert_eq!(
        project.trying("echo >> t/a.test; cp t/a.test t/c.test", 0),
        "l :: a.test=passed l :: c.test=passed"
    );
    assert_eq!(project.trying("echo goo > word", 0), "l :: a.test=passed l :: b.test=passed");
}

#[test]
fn a_google_test_program_is_recorded_although_it_reports_to_us() {
    require!("cmake", "ninja", "c++");
    require_watching!();
    let lists = "enable_language(CXX)\nfind_package(GTest REQUIRED)\ninclude(GoogleTest)\n\
        t(unit unit.cpp)\ntarget_link_libraries(unit GTest::gtest_main)\ngtest_discover_tests(unit)";
    let source = "#include <gtest/gtest.h>\n\
        TEST(A, reads) { EXPECT_EQ(fgetc(fopen(\"../notes.md\", \"r\")), '0'); }\nTEST(B, idles) {}\n";
    let project = Project::cmake(lists, &[("unit.cpp", source), ("notes.md", "0")]);
    assert_has(&project.record(), &["Recorded"]);
    assert_eq!(project.trying("touch unrelated", 0), "");
    assert_eq!(project.trying("echo 1 > notes.md", 1), "A.reads=failed unit=failed");
}
