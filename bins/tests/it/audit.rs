//! `audit` and its modes.

use rocsift_testkit::require;

use crate::project::{FAILS, PASSES, Project, assert_has, pairs};

#[test]
fn the_survey_lists_what_selection_cannot_help() {
    require!("cmake", "ninja");
    let lists =
        "t(a a.c)\nt(b a.c)\nadd_executable(demo demo.c)\nadd_library(plugin MODULE plugin.c)
        add_test(NAME script COMMAND ${CMAKE_COMMAND} --build .)";
    let a = format!("#include \"v.h\"\n{PASSES}");
    let files = [
        ("a.c", &*a),
        ("v.h", ""),
        ("demo.c", PASSES),
        ("plugin.c", ""),
        ("old.c", ""),
        ("x.db", ""),
        ("README.md", ""),
    ];
    let project = Project::cmake(lists, &files);
    let paths = |list: &serde_json::Value| pairs(list, "path", "").replace("=null", "");
    let survey = project.json(0, "rocsift audit --format json");
    assert_eq!(paths(&survey["select_everything"]), "x.db");
    assert_eq!(paths(&survey["unreached"]), "old.c");
    assert_eq!(survey["costly_headers"].to_string(), r#"[{"path":"v.h","tests":3,"units":2}]"#);
    assert_eq!(pairs(&survey["unbounded_tests"], "suite", "name"), "ctest=script");

    project.sh("sed -i '/NAME script/d' CMakeLists.txt");
    assert_has(
        &project.expect(0, "rocsift audit"),
        &["No test reaches 3 files", "demo.c", "plugin.c"],
    );
}

#[test]
fn history_gives_a_range_where_build_files_changed() {
    require!("cmake", "ninja");
    let project = Project::pair();
    project.write("b.c", FAILS);
    project
        .sh("git commit -qam source && echo '# A note' >> CMakeLists.txt && git commit -qam note");
    let history = project.json(0, "rocsift audit --history 2 --format json");
    assert_eq!(pairs(&history["commits"], "subject", "tests"), "note=0 source=1");
    assert_eq!(history["building"].to_string(), r#"{"at_least":0.25,"at_most":0.75}"#);

    project.write("times.log", r#"{"schema": 1, "seconds": {"ctest": {"a": 9, "b": 1}}}"#);
    assert_has(
        &project.expect(0, "rocsift audit --history 2 --durations times.log"),
        &["45% to 95% of test time"],
    );
}

#[test]
fn history_with_records_runs_each_commit_in_a_copy() {
    let calls = |name: &str| format!("int {name}(void);\nint main(void) {{ return {name}(); }}\n");
    let lists = "add_library(lib SHARED lib.c)\nlink_libraries(lib)\nt(a a.c)\nt(b b.c)";
    let lib = "int f(void) { return 0; }\nint g(void) { return 0 * 1; }\n";
    let project =
        Project::cmake(lists, &[("a.c", &calls("f")), ("b.c", &calls("g")), ("lib.c", lib)]);
    project.sh("echo '// A note' >> lib.c && git commit -qam note");
    project.sh("sed -i 's/0 \\* 1/1/' lib.c && git commit -qam broken && echo 'base = \"main\"' > rocsift.toml");
    let history = project.json(0, "rocsift audit --history 2 --records out-store --format json");
    assert_eq!(pairs(&history["commits"], "subject", "tests"), "broken=1 note=0");
    assert_eq!(pairs(&history["commits"], "subject", "failed"), "broken=1 note=0");
    assert_eq!(history["commits"][1]["testing"], 0.0);
    let left = "git status --porcelain; git log --oneline | wc -l; find . -name '*.c.o' -o -name out-store";
    assert_eq!(project.sh(left), "?? rocsift.toml\n3\n");
}

#[test]
fn a_copy_gets_a_configuration_that_git_ignores() {
    let project = Project::commands("", &[("a", "grep 0 a.db"), ("b", "grep 0 b.db")]);
    project.sh("echo 0 | tee a.db b.db; git add -A; git rm -q --cached rocsift.toml");
    project.sh("echo rocsift.toml >> .git/info/exclude; git commit -qm data");
    project.sh("echo 00 > a.db; git commit -qam edit");
    let history = project.json(0, "rocsift audit --history 1 --records new --format json");
    assert_eq!(pairs(&history["commits"], "subject", "tests"), "edit=1");
}

#[test]
fn verify_needs_a_build_and_finds_what_a_wrapper_hides() {
    require!("cmake", "ninja");
    let project = Project::pair();
    assert_has(&project.expect(2, "rocsift audit --verify"), &["build it first"]);
    project.sh("ninja -C build");
    assert_has(&project.expect(0, "rocsift audit --verify"), &["lacks 0 of 3 recorded"]);

    project.write("hidden.h", "");
    project.script(
        "cc",
        "case \"$*\" in *b.c.o\\ -c*) set -- \"$@\" -include ../hidden.h;; esac; exec cc \"$@\"",
    );
    project
        .sh("cmake -G Ninja -B build-wrapped -DCMAKE_C_COMPILER=$PWD/cc && ninja -C build-wrapped");
    let found = project.json(1, "rocsift audit --verify -B build-wrapped --format json");
    assert_eq!(pairs(&found["missing"], "output", "path"), "CMakeFiles/b.dir/b.c.o=hidden.h");
}

#[test]
fn mutation_counts_misses_and_leaves_the_project_alone() {
    require!("cmake", "ninja");
    let reads = "#include <stdio.h>\nchar *p = \"../x.db\"; int main(void) { return fgetc(fopen(p, \"r\")) != '0'; }";
    // The bound is wrong.
    let rule = "[[rule]]\npaths = ['*.db']\ntests = ['a']\n[[bound]]\ntests = ['b']\npaths = []";
    let files = [("a.c", PASSES), ("b.c", reads), ("x.db", "0"), ("rocsift.toml", rule)];
    let project = Project::cmake("t(a a.c)\nt(b b.c)", &files);
    let found = project.json(1, "rocsift audit --mutate 9 --format json");
    assert_eq!(pairs(&found["mutations"], "path", "failed"), "a.c=1 b.c=1 x.db=1");
    assert_eq!(
        pairs(&found["mutations"], "path", "missed"),
        r#"a.c=[] b.c=[] x.db=[{"name":"b","suite":"ctest"}]"#
    );
    assert_has(
        &project.expect(0, "rocsift audit --mutate 1 --path '*.c'"),
        &["missed 0 of 1 failure"],
    );
    assert_eq!(project.sh("git status --porcelain; find build -name '*.c.o'"), "");
}
