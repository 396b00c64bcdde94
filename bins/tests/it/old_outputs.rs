//! What earlier builds leave in a tree, and a fresh build of today's files would not make.

use crate::leftovers::after;
use crate::project::{PASSES, Project, assert_has};

/// A test `a`, and a generator that fills the folder `library` and declares only a stamp.
const FILLS_LIBRARY: &str = "add_custom_command(OUTPUT k.stamp DEPENDS gen.sh
      COMMAND sh ${CMAKE_SOURCE_DIR}/gen.sh ${CMAKE_BINARY_DIR}/library COMMAND touch k.stamp)
    add_custom_target(gen ALL DEPENDS k.stamp)\nt(a a.c)";

/// A program that fails unless the file at this literal path starts with 0.
fn reader_of(path: &str) -> String {
    format!(
        "#include <stdio.h>\nint main(void) {{\n  FILE *file = fopen(\"{path}\", \"r\");\n  \
         return !file || getc(file) != '0';\n}}\n"
    )
}

#[test]
fn a_helper_that_nothing_asks_for_any_more_is_not_left_built() {
    let starts = "#include <stdlib.h>\nint main(void) {\n\
        char line[] = \"./helpes\"; line[7]--; return !!system(line); }\n";
    let lists = |helper: &str| {
        format!(
            "add_executable(helper {helper} helper.c)\nadd_executable(mine EXCLUDE_FROM_ALL helper.c)
            t(a a.c)"
        )
    };
    let awaited = format!("{}\nadd_dependencies(a helper)", lists("EXCLUDE_FROM_ALL"));
    for (lists, edit) in
        [(awaited, "/add_dependencies/d"), (lists(""), "s/(helper /&EXCLUDE_FROM_ALL /")]
    {
        let project = Project::cmake(&lists, &[("a.c", starts), ("helper.c", PASSES)]);
        project.sh("ninja -C build mine");
        let printed = after(&project, &format!("sed -i '{edit}' CMakeLists.txt"), 1);
        assert_has(&printed, &["helper, which only a dependency that is gone had built"]);
        project.sh("test -e build/mine");
    }
}

#[test]
fn a_program_that_has_moved_is_not_found_in_its_old_place() {
    let lists = "add_executable(helper a.c)\nadd_test(NAME cli COMMAND sh -c ./helper)";
    let project = Project::cmake(lists, &[("a.c", PASSES)]);
    let moves =
        "sed -i '/^add_executable(helper/i set(CMAKE_RUNTIME_OUTPUT_DIRECTORY bin)' CMakeLists.txt";
    assert_has(&after(&project, moves, 1), &["helper, which today's build does not make"]);
}

#[test]
fn an_old_copy_of_a_script_does_not_say_what_the_new_one_starts() {
    let lists = "add_executable(helper a.c)
        add_custom_command(OUTPUT run.py COMMAND cp ../cli.py run.py DEPENDS cli.py)
        add_custom_target(copy ALL DEPENDS run.py)\nadd_test(NAME cli COMMAND python3 run.py)";
    let project = Project::cmake(lists, &[("a.c", PASSES), ("cli.py", "pass\n")]);
    let starts =
        "echo 'import os; assert not os.system(\"./helper\")' > cli.py; git commit -qam two";
    after(&project, &format!("{starts}; sed -i s/0/1/ a.c"), 1);
}

#[test]
fn data_that_a_macro_embeds_is_embedded_again() {
    let embeds = r#"#define EMBED(name, file) __asm__(".data\n" #name ": .incbin \"" file "\"\n.text")
        EMBED(blob, "../k.bin");
        extern const char blob[];
        int main(void) { return blob[0] != '0'; }"#;
    let lists = "t(a a.c)\nadd_test(NAME known COMMAND test -s ../k.bin)";
    after(&Project::cmake(lists, &[("a.c", embeds), ("k.bin", "0")]), "echo 1 > k.bin", 1);
}

#[test]
fn what_leaves_the_build_is_not_built_for_a_test_that_names_it() {
    let lists = "add_executable(helper a.c)\nadd_test(NAME cli COMMAND helper)";
    let leaves = "sed -i 's/(helper /&EXCLUDE_FROM_ALL /' CMakeLists.txt";
    let project = Project::cmake(lists, &[("a.c", PASSES)]);
    after(&project, leaves, 1);
    let plan = project.json(0, "rocsift select --base HEAD --format json");
    assert_eq!(plan["unbuilt_targets"].to_string(), r#"["helper"]"#);
    assert_eq!(plan["targets"].to_string(), "[]");

    let check = "add_custom_target(check COMMAND ctest)\nadd_dependencies(check helper)";
    after(&Project::cmake(&format!("{lists}\n{check}"), &[("a.c", PASSES)]), leaves, 0);
}

#[test]
fn an_archive_that_nothing_builds_any_more_is_not_linked() {
    let lists = "add_library(foo STATIC EXCLUDE_FROM_ALL foo.c)\nt(a a.c)
        target_link_libraries(a -L${CMAKE_BINARY_DIR} -lfoo)\nadd_dependencies(a foo)";
    let files =
        [("foo.c", "int foo;\n"), ("a.c", "extern int foo;\nint main(void) { return foo; }\n")];
    after(&Project::cmake(lists, &files), "sed -i /add_dependencies/d CMakeLists.txt", 1);
}

#[test]
fn the_stamps_of_a_download_that_nothing_waits_for_stay() {
    let lists = "include(ExternalProject)
        ExternalProject_Add(ext URL ${CMAKE_SOURCE_DIR}/ext.tar SOURCE_DIR ext EXCLUDE_FROM_ALL ON
          CONFIGURE_COMMAND true BUILD_COMMAND true INSTALL_COMMAND true)
        t(a a.c)\nadd_dependencies(a ext)";
    let project = Project::with(&[("a.c", PASSES), ("v", "0")]);
    project.write("CMakeLists.txt", format!("{}{lists}\n", crate::project::PRELUDE));
    project.sh("tar cf ext.tar v; git add -A; git commit -qm ext; cmake -G Ninja -B build");
    after(&project, "echo fix > build/ext/v; sed -i /add_dependencies/d CMakeLists.txt", 0);
    assert_eq!(project.sh("ninja -C build ext > /dev/null; cat build/ext/v").trim(), "fix");
}

#[test]
fn a_copy_or_a_link_that_no_step_makes_any_more_is_gone() {
    let top = "${CMAKE_SOURCE_DIR}";
    for (step, path, edit) in [
        (format!("copy {top}/data/v.bin v.bin"), "v.bin", "/POST_BUILD/d"),
        (format!("create_symlink {top}/data/v.bin legacy"), "legacy", "/POST_BUILD/d"),
        (format!("copy_directory {top}/data in"), "in/v.bin", "s/ in)/ out)/"),
    ] {
        let lists = format!(
            "add_executable(tool b.c)\nt(a a.c)
            add_custom_command(TARGET tool POST_BUILD COMMAND ${{CMAKE_COMMAND}} -E {step})"
        );
        let files = [("a.c", &*reader_of(path)), ("b.c", PASSES), ("data/v.bin", "0")];
        let project = Project::cmake(&lists, &files);
        project.sh(&format!("ninja -C build; sleep 0.1; sed -i '{edit}' CMakeLists.txt"));
        project.expect(1, "rocsift run --arch none --out out --base HEAD");
    }
}

#[test]
fn data_that_a_generator_writes_beside_its_stamp_is_its_output() {
    let writes = "mkdir -p $1; echo 0 > $1/gfx90a.dat\n";
    let files = [("a.c", &*reader_of("library/gfx90a.dat")), ("gen.sh", writes)];
    for edit in ["s/echo 0/echo 1/", "s/gfx90a/gfx942/"] {
        after(&Project::cmake(FILLS_LIBRARY, &files), &format!("sed -i '{edit}' gen.sh"), 1);
    }
}

#[test]
fn an_output_that_is_no_longer_declared_is_written_again() {
    let lists = "add_custom_command(OUTPUT k.stamp v.h COMMAND sh ../gen.sh COMMAND touch k.stamp)
        add_custom_target(gen DEPENDS k.stamp)\nt(a a.c)\nadd_dependencies(a gen)
        target_include_directories(a PRIVATE ${CMAKE_BINARY_DIR})";
    let a = "#include \"v.h\"\nint main(void) { return V; }\n";
    let project = Project::cmake(lists, &[("a.c", a), ("gen.sh", "echo '#define V 0' > v.h\n")]);
    after(&project, "sed -i 's/k.stamp v.h/k.stamp/' CMakeLists.txt; echo >> a.c", 0);
}

#[test]
fn a_fortran_module_that_was_renamed_cannot_be_used() {
    rocsift_testkit::require!("gfortran");
    let lists =
        "enable_language(Fortran)\nadd_library(l m.f90)\nt(a a.f90)\ntarget_link_libraries(a l)";
    let files = [
        ("m.f90", "module consts\ninteger, parameter :: v = 0\nend module\n"),
        ("a.f90", "program a\nuse consts\nif (v /= 0) stop 1\nend\n"),
    ];
    let printed = after(&Project::cmake(lists, &files), "sed -i s/consts/kinds/ m.f90", 1);
    assert_has(&printed, &["consts.mod, which no source defines any more"]);
}

#[test]
fn nothing_is_retired_through_a_link_to_the_sources() {
    let step = |what: &str| {
        format!("add_custom_command(TARGET a POST_BUILD COMMAND ${{CMAKE_COMMAND}} -E {what})")
    };
    let link = "file(CREATE_LINK ${CMAKE_SOURCE_DIR}/data ${CMAKE_BINARY_DIR}/data SYMBOLIC)";
    let files = [("a.c", &*reader_of("data/v.bin")), ("data/v.bin", "0")];
    for (before, now, status) in [
        (step("copy ../data/v.bin data/v.bin"), link, 0),
        (step("create_symlink ../data data"), link, 0),
        (step("create_symlink ../data data"), "", 1),
    ] {
        let project = Project::cmake(&format!("t(a a.c)\n{before}"), &files);
        let edit = format!("sed -i /POST_BUILD/d CMakeLists.txt; echo '{now}' >> CMakeLists.txt");
        after(&project, &format!("test -L build/data || rm -r build/data; {edit}"), status);
        assert_eq!(project.read("data/v.bin"), "0");
    }
}

#[test]
fn a_folder_that_a_generator_fills_only_once_is_filled_again() {
    let fills = "test -d $1 || { mkdir $1; echo 0 > $1/v.dat; }\n";
    let project =
        Project::cmake(FILLS_LIBRARY, &[("a.c", &reader_of("library/v.dat")), ("gen.sh", fills)]);
    after(&project, "echo true >> gen.sh", 0);
    assert_eq!(project.results("out"), "a=passed");
}

#[test]
fn removing_a_test_selects_no_other_that_shares_its_library() {
    let lists = "add_library(shared SHARED EXCLUDE_FROM_ALL l.c)\nadd_custom_target(check)
        foreach(name a b)
          t(${name} EXCLUDE_FROM_ALL a.c)\ntarget_link_libraries(${name} shared)
          add_dependencies(check ${name})
        endforeach()";
    let project = Project::cmake(lists, &[("a.c", PASSES), ("l.c", "int l;\n")]);
    project.sh("sed -i 's/name a b/name a/' CMakeLists.txt");
    assert_eq!(project.selected("--base HEAD"), "");
}

#[test]
fn a_header_that_no_target_waits_for_any_more_is_not_made_again() {
    let lists = "add_custom_command(OUTPUT v.h COMMAND cp ../v.in v.h DEPENDS v.in)
        add_custom_target(gen DEPENDS v.h)\nt(a a.c)\nadd_dependencies(a gen)
        target_include_directories(a PRIVATE ${CMAKE_BINARY_DIR})";
    let a = "#include \"v.h\"\nint main(void) { return V; }\n";
    let project = Project::cmake(lists, &[("a.c", a), ("v.in", "#define V 0\n")]);
    after(&project, "sed -i /add_dependencies/d CMakeLists.txt", 1);
    assert_eq!(project.results("out"), "a=build-failed");
    project.expect(1, "rocsift run --arch none --out out --all");
}

#[test]
fn a_generator_with_a_new_command_does_not_build_on_its_old_output() {
    let lists = "add_custom_command(OUTPUT w.sh COMMAND cat ../w.in > w.sh
          COMMAND chmod +x w.sh
          DEPENDS w.in)
        add_custom_target(w ALL DEPENDS w.sh)\nadd_test(NAME a COMMAND sh -c ./w.sh)";
    after(&Project::cmake(lists, &[("w.in", "#!/bin/sh\n")]), "sed -i /chmod/d CMakeLists.txt", 1);
}

#[test]
fn a_generator_that_only_gains_a_flag_keeps_its_output() {
    let lists = "add_custom_command(OUTPUT made COMMAND sh ../once.sh DEPENDS once.sh)
        add_custom_target(m ALL DEPENDS made)\nadd_test(NAME a COMMAND test -e made)";
    let project = Project::cmake(lists, &[("once.sh", "test -e seen || echo 1 | tee made seen\n")]);
    after(&project, "sed -i 's/sh DEPENDS/sh --quiet DEPENDS/' CMakeLists.txt", 0);
    assert!(project.path("build/made").exists());
}

#[test]
fn a_header_that_cmake_wrote_just_before_a_slow_generator_comes_back() {
    let lists = "configure_file(c.in c.h)\ninclude_directories(${CMAKE_BINARY_DIR})
        add_custom_command(OUTPUT g.h COMMAND sh ${CMAKE_SOURCE_DIR}/gen.sh > g.h)\nt(a a.c g.h)";
    let a = "#include <c.h>\n#include <g.h>\nint main(void) { return C + G; }";
    let (header, script) = ("#define C -1\n", "cat \"${0%/*}/table\"; sleep 2\n");
    let files = [("a.c", a), ("c.in", header), ("gen.sh", script), ("table", "#define G 0\n")];
    let project = Project::cmake(lists, &files);
    project.sh("ninja -C build; sed -i s/0/1/ table");
    project.expect(0, "rocsift run --arch none --out out --base HEAD");
    assert_eq!(project.results("out"), "a=passed");
}

#[test]
fn an_empty_module_that_is_no_longer_made_is_no_stamp() {
    let lists = "add_custom_command(OUTPUT marker.py COMMAND touch marker.py)
        add_custom_target(marker ALL DEPENDS marker.py)\nadd_test(NAME a COMMAND python3 -c \"import marker\")";
    after(&Project::cmake(lists, &[]), "sed -i /marker.py/d CMakeLists.txt", 1);
}

#[test]
fn a_folder_that_is_no_longer_made_fails_whoever_needs_it() {
    let makes = "file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/work)\nt(a a.c)\nt(b a.c)";
    for (needs, result) in [
        ("set_tests_properties(a PROPERTIES WORKING_DIRECTORY ${CMAKE_BINARY_DIR}/work)", "a="),
        ("add_custom_command(TARGET a POST_BUILD COMMAND ls ${CMAKE_BINARY_DIR}/work)", "a=build"),
    ] {
        let project = Project::cmake(&format!("{makes}\n{needs}"), &[("a.c", PASSES)]);
        after(&project, "sed -i /MAKE_DIRECTORY/d CMakeLists.txt", 1);
        let results = project.results("out");
        assert!(results.starts_with(result) && !results.contains("b="), "{results}");
    }
}
