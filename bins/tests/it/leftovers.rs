//! What earlier versions of a project leave in a tree: cached answers, copies and inner builds.

use crate::project::{FAILS, PASSES, PRELUDE, Project, assert_has};

const RUN: &str = "rocsift run --arch none --out out";
const RETURNS_R: &str = "#include <r.h>\nint main(void) { return R; }\n";

/// The project passes, and ends with `status` after a change. Returns what that run printed.
#[track_caller]
pub(crate) fn after(project: &Project, change: &str, status: i32) -> String {
    project.expect(0, &format!("{RUN} --all"));
    project.sh(&format!("sleep 0.1; {change}; git add -A"));
    project.expect(status, &format!("{RUN} --base HEAD"))
}

#[test]
fn a_signal_ends_the_search_for_leftovers_and_the_next_run_repeats_it() {
    // In a scratch copy, the configure step waits for as long as the file `hold` is there.
    let waits = r#"if(CMAKE_BINARY_DIR MATCHES "rocsift-scratch-" AND EXISTS "$ENV{HOLD}")
        message("waiting")
        execute_process(COMMAND sh -c "while test -e $ENV{HOLD}; do sleep 0.1; done" TIMEOUT 60)
        message("not stopped")
        endif()"#;
    let lists = format!("option(FAST \"\" ON)\n{waits}\nt(a a.c)");
    let project = Project::cmake(&lists, &[("a.c", PASSES)]);
    project.expect(0, &format!("{RUN} --all"));
    project.sh("sleep 0.1; sed -i 's/\"\" ON/\"\" OFF/' CMakeLists.txt; touch build/hold");
    let waiting = "until grep -qs '^waiting' build/.rocsift/base/*.log; do sleep 0.1; done";
    let stop = format!("HOLD=$PWD/build/hold {RUN} --all & {waiting}; kill -TERM $!; wait $!");
    project.expect(143, &format!("{stop}; status=$?; rm build/hold; exit $status"));
    project.expect(1, "grep -q '^not stopped' build/.rocsift/base/*.log");
    assert_has(&project.expect(2, &format!("{RUN} --all")), &["the default of FAST"]);
}

#[test]
fn a_cached_answer_that_a_fresh_tree_would_not_have_stops_the_run() {
    let defines = "t(a a.c)\ntarget_compile_definitions(a PRIVATE ${DEFS})";
    let a = "int main(void) {\n#ifdef FAST\nreturn 0;\n#endif\nreturn 1; }\n";
    let internal =
        Project::cmake(&format!("set(DEFS FAST CACHE INTERNAL \"\")\n{defines}"), &[("a.c", a)]);
    assert_has(
        &after(&internal, "sed -i /INTERNAL/d CMakeLists.txt", 2),
        &["a.c.o", "a fresh build tree"],
    );

    let lists =
        "find_path(API r.h PATHS ${CMAKE_SOURCE_DIR}/new ${CMAKE_SOURCE_DIR}/old NO_DEFAULT_PATH)
        t(a a.c)\ntarget_include_directories(a PRIVATE ${API})";
    let found = Project::cmake(lists, &[("a.c", RETURNS_R), ("old/r.h", "#define R 0\n")]);
    assert_has(
        &after(&found, "mkdir new; echo '#define R 1' > new/r.h", 2),
        &["`cmake -U API build`"],
    );

    let preset = r#"{"version": 3, "configurePresets":
        [{"name": "ci", "generator": "Ninja", "binaryDir": "build", "cacheVariables": {"DEFS": "FAST"}}]}"#;
    let lists = format!("{PRELUDE}{defines}");
    let project =
        Project::with(&[("CMakeLists.txt", &lists), ("a.c", a), ("CMakePresets.json", preset)]);
    project.sh("cmake --preset ci");
    let cure = "cmake -U DEFS build && cmake --preset ci -B build";
    assert_has(&after(&project, "sed -i s/FAST/SLOW/ CMakePresets.json", 2), &[cure]);
    project.expect(1, &format!("{cure} && {RUN} --base HEAD"));
}

#[test]
fn a_copied_file_goes_with_its_original_or_with_the_command_that_copied_it() {
    let lists = "t(a a.c)
        add_custom_command(TARGET a POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_SOURCE_DIR}/data data)";
    let a = "#include <stdio.h>\nint main(void) { return !fopen(\"data/a.txt\", \"r\"); }\n";
    for change in ["rm data/a.txt", "sed -i /POST_BUILD/d CMakeLists.txt"] {
        let project =
            Project::cmake(lists, &[("a.c", a), ("data/a.txt", "a"), ("data/b.txt", "b")]);
        assert_has(&after(&project, change, 1), &["data/a.txt"]);
    }
}

#[test]
fn a_header_that_its_generator_no_longer_writes_goes() {
    let lists =
        "add_custom_command(OUTPUT stamp COMMAND sh ${CMAKE_SOURCE_DIR}/gen.sh DEPENDS gen.sh)
        add_custom_target(gen DEPENDS stamp)\nt(a a.c)\nadd_dependencies(a gen)
        target_include_directories(a PRIVATE ${CMAKE_BINARY_DIR})";
    let script = "for n in r s; do echo '#define R 0' > $n.h; done; sleep 0.05; touch stamp\n";
    let project = Project::cmake(lists, &[("a.c", RETURNS_R), ("gen.sh", script)]);
    after(&project, "sed -i 's/r s/r t/' gen.sh", 0);
    assert_has(&after(&project, "sed -i 's/r t/t/' gen.sh", 1), &["r.h, which its generator"]);
}

#[test]
fn an_inner_build_follows_its_sources() {
    let lists = "include(ExternalProject)
        ExternalProject_Add(sub SOURCE_DIR ${CMAKE_SOURCE_DIR}/sub BINARY_DIR sub INSTALL_COMMAND \"\")
        add_test(NAME a COMMAND ${CMAKE_BINARY_DIR}/sub/a)";
    let inner = format!(
        "{PRELUDE}option(BAD \"\" OFF)\nt(a a.c)\nif(BAD)\nset_property(TARGET a PROPERTY SOURCES b.c)\nendif()"
    );
    for change in
        ["sed -i s/OFF/ON/ sub/CMakeLists.txt", "cp sub/b.c sub/a.c; touch -d 2001-01-01 sub/a.c"]
    {
        let files = [("sub/CMakeLists.txt", &*inner), ("sub/a.c", PASSES), ("sub/b.c", FAILS)];
        let project = Project::cmake(lists, &files);
        after(&project, change, 1);
        assert_eq!(project.results("out"), "a=failed", "{change}");
    }
}

#[test]
fn a_new_archive_is_unpacked_and_edits_to_the_old_one_are_kept() {
    let lists = "include(FetchContent)\nFetchContent_Declare(dep URL ${CMAKE_SOURCE_DIR}/dep.tar)
        FetchContent_MakeAvailable(dep)\nt(a a.c)\ntarget_include_directories(a PRIVATE ${dep_SOURCE_DIR})";
    let project =
        Project::with(&[("CMakeLists.txt", &format!("{PRELUDE}{lists}")), ("a.c", RETURNS_R)]);
    let pack = |r: u8| {
        format!("mkdir -p out-dep; echo '#define R {r}' > out-dep/r.h; tar -cf dep.tar out-dep")
    };
    project.sh(&format!("{}; git add -A; git commit -qm dep; cmake -G Ninja -B build", pack(0)));
    after(&project, &format!("echo fix > build/_deps/dep-src/fix.txt; {}", pack(1)), 1);
    assert_eq!(project.read("build/rocsift-kept/1/_deps/dep-src/fix.txt"), "fix\n");
}

#[test]
fn a_run_does_not_resume_after_an_ignored_input_or_a_gpu_variable_has_changed() {
    let a =
        "#include <stdio.h>\nint main(void) { return fgetc(fopen(\"../n.log\", \"r\")) - '0'; }\n";
    let (project, resume) =
        (Project::cmake("t(a a.c)", &[("a.c", a)]), format!("{RUN} --all --resume"));
    project.expect(0, &format!("echo 0 > n.log; {resume} && {resume}"));
    assert_has(&project.expect(2, &format!("HSA_XNACK=1 {resume}")), &["variables"]);
    assert_has(
        &project.expect(2, &format!("sleep 0.1; echo 1 > n.log; {resume}")),
        &["n.log has changed"],
    );
}

#[test]
fn select_sees_that_a_file_in_the_tree_is_no_longer_written() {
    let opens = "#include <stdio.h>\nint main(int n, char **v) {
        char p[99]; sprintf(p, \"%s/a.%s\", \"data\", \"txt\"); return !fopen(p, \"r\"); }\n";
    let files = [("a.c", opens), ("data/a.txt", "1\n")];
    for writes in
        ["file(COPY data DESTINATION .)", "configure_file(data/a.txt data/a.txt COPYONLY)"]
    {
        let project = Project::cmake(&format!("t(a a.c)\n{writes}"), &files);
        project.sh("ninja -C build; sleep 0.1; echo '# A comment' >> CMakeLists.txt");
        assert_eq!(project.selected("--base HEAD"), "", "{writes}");
        project.sh("sed -i /COPY/d CMakeLists.txt");
        assert_eq!(project.selected("--base HEAD"), "a", "{writes}");
    }
}

#[test]
fn a_tree_that_configures_only_by_its_old_cache_is_refused() {
    let lists = "find_program(SHELL sh)
        execute_process(COMMAND ${SHELL} -c true COMMAND_ERROR_IS_FATAL ANY)\nt(a a.c)";
    let moves =
        "sed -i /find_program/d CMakeLists.txt; echo 'find_program(SHELL sh)' >> CMakeLists.txt";
    assert_has(&after(&Project::cmake(lists, &[("a.c", PASSES)]), moves, 2), &["cmake -U SHELL"]);
}

#[test]
fn a_project_that_does_not_configure_leaves_no_green_bundle() {
    let project = Project::pair();
    after(&project, "echo 'add_subdirectory(missing)' >> CMakeLists.txt", 2);
    assert_eq!(project.json_file("out/manifest.json")["green"], false);
}

#[test]
fn a_tree_that_a_tests_script_configures_loses_its_old_cache() {
    let script = "set -e; cmake -G Ninja -S .. -B variant -DINNER=1; ninja -C variant; variant/a\n";
    let lists = "if(INNER)\nset(V 0 CACHE STRING \"\")\nadd_compile_definitions(V=${V})\nt(a a.c)
        else()\nadd_test(NAME variant COMMAND sh ${CMAKE_SOURCE_DIR}/variant.sh)\nendif()";
    let files = [("variant.sh", script), ("a.c", "int main(void) { return V; }")];
    after(&Project::cmake(lists, &files), "sed -i 's/V 0/V 1/' CMakeLists.txt", 1);
}
