//! What counts as a difference, and what does not.

use rocsift_baseline::DifferenceKind;
use rocsift_testkit::{oldest, require};

use crate::fixture::{MAIN, Repo, check, plain, require_tools, with_c};

#[test]
fn a_comment_changes_nothing_whatever_the_project_writes() {
    require_tools!();
    let lists = with_c(
        r#"# here
        execute_process(COMMAND git describe --always --long --tags OUTPUT_VARIABLE ID OUTPUT_STRIP_TRAILING_WHITESPACE)
        file(RELATIVE_PATH UP ${CMAKE_BINARY_DIR} ${CMAKE_SOURCE_DIR})
        file(CONFIGURE OUTPUT stamp.h CONTENT "// @ID@ @UP@ @CMAKE_BINARY_DIR@")
        file(COPY data DESTINATION .)
        add_executable(t t.c)
        target_compile_definitions(t PRIVATE ID="${ID}" HERE="${CMAKE_SOURCE_DIR}")
        add_custom_command(TARGET t POST_BUILD COMMAND touch undeclared.txt)
        add_custom_command(OUTPUT o COMMAND touch o COMMAND echo "o:" > o.d DEPFILE o.d DEPENDS .git/HEAD)
        add_custom_target(g ALL DEPENDS o)
        add_test(NAME t COMMAND sh -c "echo 1 > data/result.txt")
        install(TARGETS t)"#,
    );
    check(&lists, &[("t.c", MAIN), ("data/in.txt", "1")], ("# here", "# one\n# two"), &[]);
}

#[test]
fn flags_of_compile_and_link_steps() {
    require_tools!();
    let lists = with_c(
        "set(V 0)\nadd_executable(t t.c)\nadd_executable(u t.c)\nadd_executable(other t.c)
        target_compile_definitions(t PRIVATE V=${V})\ntarget_link_options(u PRIVATE -Wl,-O${V})",
    );
    let expected = [
        "step CMakeFiles/t.dir/t.c.o: `-DV=0` became `-DV=1`",
        "step u: `-Wl,-O0` became `-Wl,-O1`",
    ];
    check(&lists, &[("t.c", MAIN)], ("V 0", "V 1"), &expected);
}

#[test]
fn tests_that_are_new_changed_or_removed() {
    require_tools!();
    let lists =
        plain("add_test(a true 0)\nadd_test(gone true)\nadd_test(b true)\nadd_test(same true)");
    let change = (
        "0)\nadd_test(gone true)\nadd_test(b true)",
        "1)\nadd_test(c true)\nadd_test(b true)\nset_tests_properties(b PROPERTIES ENVIRONMENT X=1)",
    );
    let expected = [
        "test a: `0` became `1`",
        "test b: `ENVIRONMENT X=1` was added",
        "test c: the test is new",
    ];
    check(&lists, &[], change, &expected);
}

#[test]
fn files_written_at_configure_time() {
    require_tools!();
    let lists = plain(
        r#"set(V 0)
        configure_file(a.in a.h)
        file(GENERATE OUTPUT b.txt CONTENT "$<BOOL:${V}>")
        file(WRITE ${CMAKE_SOURCE_DIR}/c.local.h "c${V}")
        if(V)
          file(COPY data DESTINATION .)
        endif()"#,
    );
    let files = [("a.in", "same\nv @V@\n"), ("data/d.txt", "")];
    let expected = [
        "file a.h: `v 0` became `v 1`",
        "file b.txt: `0` became `1`",
        "file data/d.txt: the file is new",
        "file c.local.h: `c0` became `c1`",
    ];
    check(&lists, &files, ("V 0", "V 1"), &expected);
}

#[test]
fn a_new_file_is_found_after_later_builds_and_regenerations() {
    require_tools!();
    let lists = plain(
        "add_custom_target(g ALL DEPENDS o)\nadd_custom_command(OUTPUT o COMMAND touch o junk)\n# here",
    );
    let repo = Repo::new(&lists, &[("n.in", "")]);
    repo.configure("").dir.sh("ninja -C build");
    repo.edit("CMakeLists.txt", "# here", "configure_file(n.in n.txt)\n# here")
        .dir
        .sh("ninja -C build");
    repo.edit("CMakeLists.txt", "# here", "");
    assert_eq!(repo.difference(), ["file n.txt: the file is new"]);
}

#[test]
fn a_file_that_is_no_longer_written() {
    require_tools!();
    let repo = Repo::new(&plain("file(WRITE ${CMAKE_BINARY_DIR}/old.h 1)"), &[]);
    repo.edit("CMakeLists.txt", "file(", "message(").configure("");
    assert_eq!(repo.difference(), ["file old.h: the file is no longer written"]);
}

#[test]
fn dependencies_count_for_links_but_not_for_compiles() {
    require_tools!();
    let lists = with_c(
        "add_custom_command(OUTPUT data.bin COMMAND touch data.bin)\nadd_custom_target(data ALL DEPENDS data.bin)
        add_custom_command(OUTPUT gen.h COMMAND touch gen.h)\nadd_custom_target(header ALL DEPENDS gen.h)
        add_executable(t t.c)\nadd_executable(u t.c)\n# here",
    );
    let change = ("# here", "add_dependencies(t data)\nadd_dependencies(u header)");
    check(&lists, &[("t.c", MAIN)], change, &["step t: among its dependencies, `data` was added"]);
}

#[test]
fn a_glob_that_lost_a_source() {
    require_tools!();
    let lists = with_c("file(GLOB S CONFIGURE_DEPENDS *.c)\nadd_executable(t ${S})");
    let repo = Repo::new(&lists, &[("t.c", MAIN), ("x.c", "int x;")]);
    repo.configure("").dir.sh("ninja -C build && git rm -q x.c");
    let expected = [
        "step CMakeFiles/t.dir/x.c.o: the step was removed",
        "step t: `CMakeFiles/t.dir/x.c.o` was removed",
    ];
    assert_eq!(repo.difference(), expected);
    assert_eq!(repo.compare(&repo.project()).unwrap().steps[0].change, DifferenceKind::Removed);
}

#[test]
fn a_new_folder_brings_only_its_own_test() {
    require_tools!();
    let lists = plain("add_test(NAME i COMMAND ${CMAKE_COMMAND} --install . --prefix p)\n# here");
    let files = [("sub/CMakeLists.txt", "add_test(s true)")];
    check(&lists, &files, ("# here", "add_subdirectory(sub)"), &["test s: the test is new"]);
}

#[test]
fn install_rules_matter_to_tests_that_install() {
    require_tools!();
    let lists = plain(
        "install(FILES a DESTINATION x)\nadd_test(other true)
        add_test(NAME i COMMAND ${CMAKE_COMMAND} --install . --prefix p)",
    );
    check(
        &lists,
        &[("a", "")],
        ("DESTINATION x", "DESTINATION y"),
        &[
            "file cmake_install.cmake: the install rules changed",
            "test i: the install rules changed",
        ],
    );
}

#[test]
fn discovered_tests_differ_only_when_their_discovery_does() {
    require_tools!();
    let old_cmake = oldest("cmake");
    let program = "#include <stdio.h>\nint main(void) { puts(\"S.\\n  a\"); }";
    let lists = with_c(
        "include(GoogleTest)\nadd_executable(t t.c)\nadd_executable(u t.c)
        gtest_discover_tests(t DISCOVERY_MODE PRE_TEST EXTRA_ARGS -x)
        gtest_discover_tests(u TEST_PREFIX u WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})",
    );
    for cmake in ["cmake".into(), old_cmake] {
        let repo = Repo::new(&lists, &[("t.c", program)]);
        repo.edit("CMakeLists.txt", "-x", "-y");
        repo.dir.sh(&format!(
            "'{}' -G Ninja -B build && cd build && ninja && ctest -N",
            cmake.display()
        ));
        let expected = [
            "step t: in the discovery of its tests, `-x` became `-y`",
            "test t_NOT_BUILT: `-x` became `-y`",
        ];
        assert_eq!(repo.difference(), expected);
    }
}

#[test]
fn each_configuration_has_its_own_difference() {
    require_tools!();
    let repo = Repo::new(&plain("add_test(NAME t COMMAND true $<$<CONFIG:Release>:0>)"), &[]);
    repo.edit("CMakeLists.txt", ":0>", ":1>").dir.sh("cmake -G 'Ninja Multi-Config' -B build");
    assert_eq!(repo.tree().default_configuration(), Some("Debug"));
    assert_eq!(repo.difference(), [""; 0]);
    let mut release = repo.project();
    release.config = Some("release".into());
    assert_eq!(repo.lines(&repo.compare(&release).unwrap()), ["test t: `0` became `1`"]);
}

#[test]
fn meson_through_a_configure_command() {
    require_tools!();
    require!("meson");
    let script = "project('p')\ncustom_target('o', input: 'in', output: 'o', command: ['cp', '-f', '@INPUT@', '@OUTPUT@'])";
    let repo = Repo::new("", &[("meson.build", script), ("in", "")]);
    repo.dir.sh("meson setup build && ninja -C build o");
    repo.edit("meson.build", "-f", "-p");
    let mut project = repo.project();
    assert!(repo.compare(&project).unwrap_err().to_string().contains("set `configure`"));
    project.configure = Some(["meson", "setup", "{build}", "{source}"].map(String::from).into());
    assert_eq!(repo.lines(&repo.compare(&project).unwrap()), ["step o: `-f` became `-p`"]);
}
