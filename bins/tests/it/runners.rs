//! What ctest and lit would do, done on stand-in GPUs, on unbuilt trees and under signals.

use rocsift_testkit::require;

use crate::project::{PASSES, Project, assert_has};

const RUN: &str = "rocsift run --all --no-build --out out";

/// A ctest suite with this hand-written test file, and these lines of its `[[suite]]`.
fn ctest(keys: &str, tests: &str) -> Project {
    let config = format!("[[suite]]\nname = 's'\nkind = 'ctest'\ndir = 'build'\n{keys}\n");
    Project::with(&[("rocsift.toml", &config), ("build/CTestTestfile.cmake", tests)])
}

#[test]
fn tests_that_only_the_built_tree_shows_are_not_spared() {
    let lists = [
        "file(WRITE ${B}/list.cmake \"include(${B}/cases.cmake OPTIONAL)\")",
        "file(WRITE ${B}/list.cmake \"include(${B}/cases.cmake)\")",
        "file(WRITE ${B}/list.cmake \"set(f ${B}/cases.cmake)\\nif(EXISTS \\${f})\\ninclude(\\${f})\\nendif()\")",
        "file(WRITE ${B}/list.cmake \"file(GLOB fs ${B}/cas*.cmake)\\nforeach(f \\${fs})\\ninclude(\\${f})\\nendforeach()\")",
    ];
    let cases = "int puts(const char *);\nint main(void) { puts(\"add_test(late grep -q good ../data.txt)\"); }";
    for list in lists {
        let project = Project::cmake(
            &format!(
                "set(B ${{CMAKE_BINARY_DIR}})\n{list}\nadd_executable(cases cases.c)\n\
                 add_custom_command(TARGET cases POST_BUILD COMMAND cases > cases.cmake)\n\
                 set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${{B}}/list.cmake)\n\
                 add_test(NAME known COMMAND cat ${{CMAKE_SOURCE_DIR}}/data.txt)"
            ),
            &[("cases.c", cases), ("data.txt", "good")],
        );
        project.write("data.txt", "bad");
        project.expect(0, "rocsift select --base HEAD --format json > plan.log");
        project.expect(1, "rocsift run --plan plan.log --out out");
        assert_eq!(project.results("out"), "known=passed late=failed", "{list}");
        assert_eq!(project.json_file("out/manifest.json")["problems"].to_string(), "[]");
    }
}

#[test]
fn discover_tests_stands_for_its_tests_until_its_program_is_built() {
    let cases = "#include \"v.h\"\nint puts(const char *);\nint main(int n, char **v) { return v[1][0] == '-' ? !puts(\"first\") : V; }";
    let project = Project::cmake(
        "t(other other.c)\nadd_executable(cases cases.c)\ndiscover_tests(COMMAND cases DISCOVERY_ARGS --list \
         DISCOVERY_MATCH \"^(.+)$\" TEST_NAME \"\\\\1\" TEST_ARGS \"\\\\1\" TEST_PROPERTIES SKIP_RETURN_CODE 7)",
        &[("cases.c", cases), ("other.c", PASSES), ("v.h", "#define V 0\n")],
    );
    assert_eq!(project.selected("--changed other.c"), "other");
    project.write("v.h", "#define V 7\n");
    assert_eq!(project.selected("--base HEAD"), "cases_NOT_BUILT");
    project.expect(0, "rocsift run --base HEAD --out out");
    assert_eq!(project.results("out"), "first=skipped");
}

#[test]
fn a_test_that_must_not_compile_is_judged_by_ctest() {
    let project = Project::cmake(
        "add_executable(bad EXCLUDE_FROM_ALL bad.c)\nadd_test(NAME script COMMAND sh -c \"./$0\" good)\n\
         t(good good.c)\nadd_test(NAME rejected COMMAND ${CMAKE_COMMAND} --build . --target bad)\n\
         set_tests_properties(rejected PROPERTIES WILL_FAIL ON)",
        &[
            ("bad.c", "#include \"v.h\"\nint main(void) { return V; }"),
            ("good.c", PASSES),
            ("v.h", ""),
        ],
    );
    project.write("v.h", "#define W 0\n");
    for flags in ["--base HEAD", "--all"] {
        project.expect(0, &format!("rocsift run {flags} --out out"));
        assert_has(&project.results("out"), &["rejected=passed"]);
    }
    project.write("v.h", "#define V 0\n");
    project.expect(1, "rocsift run --base HEAD --out out");
    assert_has(&project.results("out"), &["rejected=failed"]);
}

#[test]
fn what_the_projects_files_set_reaches_tests_and_hooks() {
    let project = ctest(
        "",
        "foreach(n A)\nset(ENV{${n}} $ENV{SITE}2)\nendforeach()\nadd_test(t sh -c \"test $A = lab2\")",
    );
    project.write(
        "build/CTestCustom.cmake",
        "set(ENV{SITE} lab)\nset(CTEST_CUSTOM_PRE_TEST \"printenv SITE\")",
    );
    project.expect(0, RUN);
}

#[test]
fn a_tests_own_definition_says_which_gpus_fit() {
    let project = ctest(
        "[[require]]\ntests = ['managed*']\nxnack = true",
        "add_test(old sh -c \"test $ROCR_VISIBLE_DEVICES = 1\")\nadd_test(new true)\n\
         add_test(managed true)\nadd_test(managed-off true)\n\
         set_tests_properties(old PROPERTIES RESOURCE_GROUPS gfx908:1)\n\
         set_tests_properties(new PROPERTIES RESOURCE_GROUPS gfx950:1)\n\
         set_tests_properties(managed PROPERTIES ENVIRONMENT HSA_XNACK=1)",
    );
    project.set_gpus(&["gfx90a:xnack-", "gfx908"]);
    project.expect(0, RUN);
    assert_eq!(project.results("out"), "managed=passed old=passed");
}

#[test]
fn tests_share_the_slots_of_a_gpu_and_of_other_resources() {
    // Each waits for the other, and then checks that it has its disk to itself.
    let meet = "touch $0.here; until [ -e a.here -a -e b.here ]; do sleep 0.02; done; mkdir $CTEST_RESOURCE_GROUP_0_DISK";
    let project = ctest(
        "timeout = 60\nargs = ['--resource-spec-file', 'spec.json']",
        &format!(
            "add_test(a sh -c \"{meet}\" a)\nadd_test(b sh -c \"{meet}\" b)\nadd_test(large true)\n\
             set_tests_properties(a b PROPERTIES RESOURCE_GROUPS \"gpus:1,disk:1;gpus:1\")\n\
             set_tests_properties(large PROPERTIES RESOURCE_GROUPS gpus:5)"
        ),
    );
    let local = r#"{"gpus": [{"id": "0", "slots": 4}], "disk": [{"id": "x"}, {"id": "y"}]}"#;
    project.write(
        "build/spec.json",
        format!(r#"{{"version": {{"major": 1, "minor": 0}}, "local": [{local}]}}"#),
    );
    project.set_gpus(&["gfx942"]);
    project.expect(1, RUN);
    assert_eq!(project.results("out"), "a=passed b=passed large=not-run");
}

#[test]
fn an_mpi_test_gets_a_gpu_for_each_rank_unless_the_user_says_otherwise() {
    let tests = "add_test(two ./mpirun -np 2 0,1)\nadd_test(many ./mpirun -np 9 0,1,2)\nadd_test(told ./mpirun -np 2 0)";
    let project = ctest(
        "[[require]]\ntests = ['*']\narch = ['gfx942']\n[[require]]\ntests = ['told']\ngpus = 1",
        tests,
    );
    project.script("build/mpirun", r#"test "$HIP_VISIBLE_DEVICES" = "$3""#);
    project.set_gpus(&["gfx942"; 3]);
    project.expect(0, RUN);
}

#[test]
fn a_lit_test_that_asks_for_several_gpus_gets_them() {
    require!("lit");
    let config = "import lit.formats, os\nconfig.name, config.suffixes = 's', ['.test']\n\
        config.test_format = lit.formats.ShTest()\n\
        if ',' in os.environ.get('ROCR_VISIBLE_DEVICES', ','): config.available_features.add('peers')";
    let project = Project::with(&[
        ("rocsift.toml", "[[suite]]\nname = 's'\nkind = 'lit'\ngpus = 1"),
        ("lit.cfg.py", config),
        ("a.test", "REQUIRES: peers\nRUN: false"),
        ("b.test", "RUN: %if peers %{ false %} %else %{ true %}"),
        ("c.test", "RUN: sh -c 'test $HIP_VISIBLE_DEVICES = 0'"),
        ("d.test", "REQUIRES: peers && fp8\nRUN: false"),
    ]);
    project.set_gpus(&["gfx942"; 2]);
    project.expect(1, RUN);
    let expected = "s :: a.test=failed s :: b.test=failed s :: c.test=passed s :: d.test=skipped";
    assert_eq!(project.results("out"), expected);
}

#[test]
fn a_second_run_waits_for_the_gpu_until_the_first_is_killed() {
    let project =
        Project::commands("gpus = 1", &[("t", "touch $WHO.log; [ $WHO = second ] || sleep 600")]);
    project.set_gpus(&["gfx942"]);
    project.sh("git clone -q . out-clone");
    let mut first =
        project.shell("WHO=first exec rocsift run --all --out out 2>/dev/null").spawn().unwrap();
    project.wait_for("first.log");
    let line = "WHO=second exec rocsift run -C out-clone --all --out out-2 >said.log 2>&1";
    let mut second = project.shell(line).spawn().unwrap();
    project.sh(
        "timeout 120 sh -c 'until grep -qs \"Waiting for GPUs\" said.log; do sleep 0.02; done'",
    );
    assert!(!project.path("out-clone/second.log").exists());
    first.kill().unwrap();
    assert!(!first.wait().unwrap().success() && second.wait().unwrap().success());
}

#[test]
fn an_interrupted_run_cleans_up_the_fixtures_that_it_set_up() {
    let project = ctest(
        "",
        "add_test(up touch held)\nadd_test(work sh -c \"touch started; sleep 600\")\nadd_test(down rm held)\n\
         add_test(up2 true)\nadd_test(down2 false)\n\
         set_tests_properties(up PROPERTIES FIXTURES_SETUP f)\n\
         set_tests_properties(work PROPERTIES FIXTURES_REQUIRED f)\n\
         set_tests_properties(down PROPERTIES FIXTURES_CLEANUP f)\n\
         set_tests_properties(up2 PROPERTIES FIXTURES_SETUP g DEPENDS work)\n\
         set_tests_properties(down2 PROPERTIES FIXTURES_CLEANUP g)",
    );
    let mut run = project.shell(&format!("exec {RUN} 2>/dev/null >&2")).spawn().unwrap();
    project.wait_for("build/started");
    project.sh(&format!("kill -TERM {}", run.id()));
    assert_eq!(run.wait().unwrap().code(), Some(143));
    assert_eq!(
        project.results("out"),
        "down2=not-run down=passed up2=not-run up=passed work=not-run"
    );
}

#[test]
fn an_entry_that_matches_nothing_is_a_warning() {
    require!("pytest");
    let patterns = "['old', 'test_a.py::test_gone', '*gone*', 'test_a.py::test', '*::test']";
    let config =
        format!("[[suite]]\nname = 's'\nkind = 'pytest'\n[[quarantine]]\ntests = {patterns}");
    let project = Project::with(&[("rocsift.toml", &config), ("test_a.py", "def test(): pass")]);
    let warned = |line: &str| {
        let said = project.expect(0, line);
        let warnings = said.lines().filter(|line| line.contains("matches no test"));
        warnings.map(|line| line.split('`').nth(1).unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(warned("rocsift select --all"), "old");
    assert_eq!(warned(RUN), "old test_a.py::test_gone *gone*");
}

#[test]
fn init_proposes_the_google_test_programs_that_ctest_does_not_run() {
    let project = Project::cmake(
        "t(registered a.c)\nadd_executable(alone a.c)\nadd_executable(tool a.c)\n\
         target_link_libraries(registered gtest)\ntarget_link_libraries(alone gtest)",
        &[("a.c", PASSES)],
    );
    project.expect(0, "rocsift init");
    assert_has(&project.read("rocsift.toml"), &["kind = \"gtest\"", "{build}/alone"]);
    assert_eq!(project.selected("--all"), "alone registered");
}

#[test]
fn pytest_fails_what_it_would_fail_in_one_session() {
    let (passes, run) = ("def test_a(): pass\n", "rocsift run --base HEAD --arch none --out out");
    let refuses_none = "def pytest_collection_modifyitems(items):\n    assert items\n";
    let project = Project::with(&[
        ("pytest.ini", "[pytest]\n"),
        ("conftest.py", refuses_none),
        ("a/test_x.py", passes),
    ]);
    project.write("b/test_y.py", passes);
    project.expect(0, run);
    assert_has(
        &project.expect(1, &format!("mv b/test_y.py b/test_x.py; {run}")),
        &["import file mismatch"],
    );

    let marked = "import pytest\n@pytest.mark.dependency()\ndef test_a(): pass\n";
    let project = Project::with(&[("pytest.ini", "[pytest]\n"), ("test_a.py", marked)]);
    let asks = "from pytest_dependency import depends\ndef test_b(request):\n    \
                depends(request, ['test_a.py::test_a'], scope='session')\n    assert False\n";
    project.write("test_b.py", asks);
    project.expect(1, run);

    let project = Project::with(&[
        ("pytest.ini", "[pytest]\naddopts = --cov=m --cov-fail-under=100\npythonpath = .\n"),
        ("m.py", "def f():\n    return 1\n"),
        ("test_a.py", "import m\ndef test_a(): pass\n"),
        ("test_b.py", "import m\ndef test_b(): m.f()\n"),
    ]);
    assert_has(&project.expect(1, &format!("rm test_b.py; {run}")), &["coverage"]);
}

#[test]
fn a_hangup_stops_the_run_like_an_interrupt() {
    let tests = "add_test(up true)\nadd_test(down touch down)\nadd_test(a sh -c \"touch begun; sleep 60\")
        set_tests_properties(up PROPERTIES FIXTURES_SETUP f)\nset_tests_properties(down PROPERTIES FIXTURES_CLEANUP f)
        set_tests_properties(a PROPERTIES FIXTURES_REQUIRED f)";
    let project = ctest("", tests);
    let mut run = project.shell(&format!("exec env --default-signal=HUP {RUN}")).spawn().unwrap();
    project.wait_for("build/begun");
    project.sh(&format!("kill -HUP {}", run.id()));
    assert_eq!(run.wait().unwrap().code(), Some(129));
    assert!(project.path("build/down").exists());
}

#[test]
fn a_compile_error_that_speaks_of_a_full_disk_is_no_fault_of_the_machine() {
    let project = Project::cmake(
        "t(a a.c)",
        &[("a.c", "int main(void) { return \"No space left on device\" * 2; }\n")],
    );
    project.expect(1, "rocsift run --all --arch none --out out");
}
