//! `select` and `validate`.

use rocsift_testkit::require;
use serde_json::json;

use crate::project::{GEMM, Project, strings};

const PARSE: &str = "dependency-parser parse build/build.ninja";
const SELECT: &str = "dependency-parser select build/enhanced_dependency_mapping.json \
                      origin/develop HEAD --output build/tests.json";
const EVERYTHING: [&str; 3] = ["bin/test_gemm", "demo", "test_conv"];

/// The executables, and the tests that the real ctest finds for the chunks.
fn select(project: &Project, flags: &str) -> (Vec<String>, Vec<String>) {
    project.ok(&format!("{SELECT} {flags}"));
    let selection = project.json("build/tests.json");
    let mut tests = Vec::new();
    for chunk in strings(&selection["regex_chunks"]) {
        let listing = project.ok(&format!("ctest --test-dir build -N -R '{chunk}'"));
        let lines = listing.lines().filter(|line| line.starts_with("  Test"));
        tests.extend(lines.map(|line| line.split_once(": ").unwrap().1.to_owned()));
    }
    (strings(&selection["tests_to_run"]), tests)
}

fn gemm_with(more: &str, files: &[(&str, &str)]) -> Project {
    let lists = format!("{}{more}", GEMM[0].1);
    Project::configured(&[GEMM, &[("CMakeLists.txt", &lists)], files].concat())
}

#[test]
fn the_selection_names_the_real_tests() {
    require!("cmake", "ninja", "git");
    let project = Project::configured(GEMM);
    project.ok(PARSE);
    project.change("echo >> include/größe.h && echo >> README.md");
    let said =
        project.ok("cd build && dependency-parser select enhanced*.json origin/develop HEAD");
    assert_eq!(
        said,
        "Identified 2 changed files\n  README.md\n  include/größe.h\n\
         Exported 1 tests to run to tests_to_run.json\n"
    );
    assert_eq!(project.read("build/tests_to_run.json"), include_str!("golden/selection.json"));
    assert_eq!(select(&project, "").1, ["gemm.small", "gemm (c++)"]);

    project.change("echo >> include/common.h");
    assert_eq!(select(&project, "").0, ["demo", "test_conv"]);
    assert_eq!(select(&project, "--test-prefix --all").0, ["demo", "test_conv"]);
    for flag in ["--test-prefix", "--ctest-only"] {
        assert_eq!(select(&project, flag), (vec!["test_conv".into()], vec!["gemm_small".into()]));
    }
}

#[test]
fn what_the_map_cannot_explain_selects_everything() {
    require!("cmake", "ninja", "git");
    let more = "set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/common.h)\n\
                file(STRINGS lib/core.c version)\n\
                set_tests_properties(gemm_small PROPERTIES WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/lib)\n";
    let project = gemm_with(more, &[]);
    project.ok(PARSE);
    for edit in [
        "echo >> CMakeLists.txt",
        "echo >> include/common.h",
        "echo >> lib/core.c",
        "echo > lib/new.h",
        "git mv demo.c example.c",
    ] {
        project.change(edit);
        let (executables, tests) = select(&project, "");
        assert_eq!((executables, tests.len()), (EVERYTHING.map(String::from).into(), 3), "{edit}");
    }
    project.change("echo >> README.md");
    assert_eq!(select(&project, ""), (vec![], vec![]));
    assert_eq!(project.json("build/tests.json")["regex"], "");
}

#[test]
fn a_header_changes_with_the_file_that_it_was_copied_from() {
    require!("cmake", "ninja", "git");
    let more = "file(COPY include/größe.h DESTINATION api)\n\
                target_include_directories(demo PRIVATE build)\n";
    let project = gemm_with(more, &[("demo.c", "#include \"api/größe.h\"\n")]);
    project.ok(PARSE);
    project.change("echo >> include/größe.h");
    assert_eq!(select(&project, "").0, ["bin/test_gemm", "demo"]);
}

#[test]
fn scripts_fixtures_libraries_and_rules_add_tests() {
    require!("cmake", "ninja", "git");
    let more = "add_test(NAME script COMMAND sh -c true)\n\
                add_test(NAME symbols COMMAND demo $<TARGET_FILE:core>)\n\
                set_tests_properties(gemm_small PROPERTIES FIXTURES_SETUP data)\n\
                set_tests_properties(gemm.small PROPERTIES FIXTURES_REQUIRED data)\n";
    let rule = "[[rule]]\npaths = ['*.db']\ntests = ['gemm_*']\n";
    let project = gemm_with(more, &[("rocsift.toml", rule)]);
    project.ok(PARSE);
    project.change("echo >> lib/core.c");
    let (executables, tests) = select(&project, "");
    assert_eq!(executables, EVERYTHING);
    assert_eq!(tests, ["gemm.small", "gemm (c++)", "gemm_small", "script", "symbols"]);

    project.change("echo > tuning.db");
    assert_eq!(select(&project, "").1, ["gemm.small", "gemm_small"]);
}

#[test]
fn discovered_cases_are_matched_before_they_are_known() {
    require!("cmake", "ninja", "git", "c++");
    let lists = "cmake_minimum_required(VERSION 3.25)\nproject(p CXX)\nenable_testing()\n\
        find_package(GTest REQUIRED)\ninclude(GoogleTest)\nforeach(name a b)\n\
        add_executable(${name} ${name}.cc)\ntarget_link_libraries(${name} GTest::gtest_main)\n\
        gtest_discover_tests(${name})\nendforeach()\n";
    let case = |suite| format!("#include <gtest/gtest.h>\nTEST({suite}, One) {{}}\n");
    let project = Project::configured(&[
        ("CMakeLists.txt", lists),
        ("a.cc", &case("A")),
        ("b.cc", &case("B")),
    ]);
    project.ok(PARSE);
    project.change("echo 'TEST(A, Two) {}' >> a.cc");
    let chunks = || {
        assert_eq!(select(&project, "").0, ["a"]);
        project.json("build/tests.json")["regex_chunks"].clone()
    };
    assert_eq!(chunks(), json!([r"^a_NOT_BUILT$|^.*\..*$"]));
    project.ok("ninja -C build a");
    assert_eq!(chunks(), json!([r"^A\.One$|^A\.Two$"]));
    project.change("echo 'TEST(A, Three) {}' >> a.cc");
    assert_eq!(chunks(), json!([r"^A\.One$|^A\.Two$|^.*\..*$"]));
}

#[test]
fn long_names_come_in_chunks_that_ctest_can_compile() {
    require!("cmake", "ninja", "git");
    let more = "string(REPEAT \"a.\" 700 long)\nforeach(n RANGE 1 60)\n\
                add_test(NAME ${long}${n} COMMAND demo)\nendforeach()\n";
    let project = gemm_with(more, &[]);
    project.ok(PARSE);
    project.change("echo >> demo.c");
    assert_eq!(select(&project, "").1.len(), 60);
}

#[test]
fn a_monorepo_names_its_project_and_spares_the_others() {
    require!("cmake", "ninja", "git");
    let project = Project::below("projects/ck", GEMM);
    project.ok(&format!("cmake -G Ninja -S projects/ck -B build && {PARSE}"));
    let map = project.json("build/enhanced_dependency_mapping.json");
    assert_eq!(map["repo"], json!({"type": "monorepo", "project": "ck"}));
    assert_eq!(map["file_to_executables"]["demo.c"], json!(["demo"]));

    project.change(
        "mkdir projects/blas && echo > projects/blas/demo.c && echo >> projects/ck/tiles.in",
    );
    assert_eq!(select(&project, "").0, ["test_conv"]);
    assert_eq!(project.json("build/tests.json")["changed_files"], json!(["tiles.in"]));

    let output = "--output build/enhanced_dependency_mapping.json";
    project.ok(&format!(
        "dependency-parser cmake-parse build/compile*.json build/build.ninja {output}"
    ));
    assert_eq!(select(&project, "").0, ["test_conv"]);
}

#[test]
fn the_originals_maps_are_read_with_no_build_tree() {
    require!("git");
    let project = Project::below("projects/ck", &[("a.h", ""), ("b.h", "")]);
    project.change("echo >> projects/ck/a.h");
    let root = project.0.root().display().to_string();
    for (before, after, folder) in [
        ("", "", "projects/ck/"),
        (r#"{"file_to_executables": "#, "}", &format!("{root}/projects/ck/")),
        (r#"{"file_to_executables": "#, "}", "../projects/ck/"),
        (r#"{"repo": {"type": "monorepo", "project": "ck"}, "file_to_executables": "#, "}", ""),
        (r#"{"file_to_executables": "#, r#", "repo": {"workspace_root": "projects/ck"}}"#, ""),
    ] {
        let table = format!(r#"{{"{folder}a.h": ["bin/z", "bin/a-1"], "{folder}b.h": ["bin/b"]}}"#);
        project
            .0
            .write("build/enhanced_dependency_mapping.json", format!("{before}{table}{after}"));
        project.ok(&format!("{SELECT} --ctest-only"));
        assert_eq!(project.json("build/tests.json")["regex"], r"^a\-1$|^z$", "{before}{table}");
    }
}

#[test]
fn validation_checks_targets_and_tests() {
    require!("cmake", "ninja", "git");
    let project = Project::configured(GEMM);
    project.change("echo >> CMakeLists.txt");
    project.ok(&format!("{PARSE} && {SELECT} && ctest --test-dir build -N > tests.txt"));
    project.ok("ninja -C build -t targets all > targets.txt");
    let validate = "dependency-parser validate --ninja-targets targets.txt --ctest tests.txt";
    project.ok(&format!("{validate} build/tests.json"));
    assert_eq!(project.json("smoke_result.json")["verdict"], "pass");

    project.0.write("targets.txt", "bin/gemm_small: LINK\nall: phony\n");
    project.0.write("old.json", r#"{"tests_to_run": ["bin/gemm_small", "bin/<gone>"]}"#);
    let ran =
        project.run(&format!("{validate} old.json --mode selective --label gfx942 --junit j.xml"));
    assert_eq!(ran.status, 1);
    assert_eq!(project.read("smoke_result.json"), include_str!("golden/smoke.json"));
    assert!(
        project.read("j.xml").contains(r#"<failure message="bin/&lt;gone&gt; is no Ninja target""#)
    );
    project.fails(&format!("{validate} missing.json"), 2, "missing.json");
}
