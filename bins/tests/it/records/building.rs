//! Records and the build.

use rocsift_testkit::require;

use super::{RUN, require_watching};
use crate::project::{FAILS, PASSES, Project, assert_has};

/// Replaces the tree with one that is only configured, as a new job has it.
const ANEW: &str = "rm -r build; cmake -G Ninja -B build";

#[test]
fn a_program_that_comes_out_the_same_is_spared_and_one_that_does_not_build_is_not() {
    require!("cmake", "ninja");
    require_watching!();
    let project = Project::pair();
    project.record();
    project.write("v.h", "#define V 0\n#define UNUSED 1\n");
    let select = "--base HEAD --records .machine/store";
    assert_eq!(project.selected(select), "a");
    assert_eq!(project.after("true", 0), "");
    assert_eq!(project.selected(&format!("{select} --built")), "");
    assert_eq!(project.after("echo '#error' >> v.h", 1), "a=build-failed");
    assert_eq!(project.after("echo '#define V 1' > v.h", 1), "a=failed");
}

#[test]
fn a_checkout_elsewhere_builds_nothing_for_a_test_that_is_spared() {
    require!("cmake", "ninja");
    require_watching!();
    let project = Project::pair();
    for clone in ["out-main", "out-request"] {
        project.sh(&format!("git clone -q . {clone} && cd {clone} && cmake -G Ninja -B build -DCMAKE_BUILD_TYPE=Debug"));
    }
    project.expect(0, &format!("{RUN} -C out-main --all"));
    project.write("out-request/b.c", FAILS);
    project.expect(1, &format!("{RUN} -C out-request --base HEAD"));
    assert_eq!(project.results("out"), "b=failed");
    assert!(!project.path("out-request/build/a").exists());
}

#[test]
fn a_file_that_nothing_explains_may_reach_what_a_generator_makes() {
    require!("cmake", "ninja");
    require_watching!();
    let lists = "add_custom_command(OUTPUT v.h COMMAND sh -c \"cat ../`echo a | tr a v` > v.h\" VERBATIM)\n\
        t(a a.c v.h)\ntarget_include_directories(a PRIVATE build)\nt(b b.c)";
    let a = "#include <v.h>\nint main(void) { return V; }";
    let project = Project::cmake(lists, &[("a.c", a), ("b.c", PASSES), ("v", "#define V 0")]);
    project.record();
    project.write("v", "#define V 1");
    assert_eq!(project.selected("--base HEAD --records .machine/store"), "a");
    assert_eq!(project.after("true", 1), "a=failed");
}

#[test]
fn the_change_is_measured_from_the_commit_of_the_records() {
    require!("cmake", "ninja");
    require_watching!();
    let project = Project::pair();
    project.record();
    project.write("v.h", "#define V 1\n");
    project.commit();
    assert_eq!(project.after("touch notes.md", 1), "a=failed");
}

#[test]
fn a_header_from_outside_the_project_counts() {
    require!("cmake", "ninja");
    require_watching!();
    let outside = rocsift_testkit::Scratch::with(&[("v.h", "#define V 0\n")]);
    let lists =
        format!("include_directories(SYSTEM {})\nt(a a.c)\nt(b b.c)", outside.root().display());
    let project = Project::cmake(
        &lists,
        &[("a.c", "#include <v.h>\nint main(void) { return V; }"), ("b.c", PASSES)],
    );
    project.record();
    outside.write("v.h", "#define V 1\n");
    assert_eq!(project.after("true", 1), "a=failed");
}

#[test]
fn a_copy_that_the_build_does_not_declare_is_compared_after_the_build() {
    require!("cmake", "ninja");
    require_watching!();
    let lists = "add_executable(a a.c)\n\
        add_custom_command(TARGET a POST_BUILD COMMAND cp $<TARGET_FILE:a> copy)\n\
        add_test(NAME a COMMAND sh -c ./copy $<TARGET_FILE:a>)";
    let project = Project::cmake(lists, &[("a.c", PASSES)]);
    project.record();
    project.write("a.c", FAILS);
    assert_eq!(project.after("true", 1), "a=failed");
}

#[test]
fn select_does_not_trust_a_copy_that_the_configure_step_has_yet_to_renew() {
    require!("cmake", "ninja");
    require_watching!();
    let lists = "file(COPY staged/ DESTINATION staged)\nadd_test(NAME a COMMAND grep 0 staged/data)\n\
        set_tests_properties(a PROPERTIES TIMEOUT 60 LABELS \"y;x\" ENVIRONMENT \"A=1;B=2\")";
    let project = Project::cmake(lists, &[("staged/data", "0")]);
    project.record();
    assert_eq!(project.selected("--base HEAD --records .machine/store"), "");
    project.write("staged/data", "1");
    assert_eq!(project.selected("--base HEAD --records .machine/store"), "a");
    assert_eq!(project.after("true", 1), "a=failed");
}

#[test]
fn a_suites_own_build_needs_no_inputs() {
    require!("make", "cc");
    require_watching!();
    let project = Project::commands("build = ['make']", &[("a", "build/a"), ("b", "build/b")]);
    project
        .write("Makefile", "all: build/a build/b\nbuild/%: %.c\n\tmkdir -p build && cc $< -o $@\n");
    project.write("a.c", PASSES);
    project.write("b.c", PASSES);
    project.record();
    assert_eq!(project.selected("--base HEAD --records .machine/store"), "");
    assert_eq!(project.after("echo '/* note */' >> a.c", 0), "");
    assert_eq!(project.after("sed -i s/0/1/ b.c", 1), "b=failed");
    assert_eq!(project.after("echo broken > b.c", 1), "a=build-failed b=build-failed");
}

#[test]
fn a_shadow_run_shows_what_a_record_would_have_missed() {
    require_watching!();
    let project =
        Project::commands("", &[("hidden", "test -z $GITHUB_JOB"), ("reads", "grep 0 data")]);
    project.write("data", "0");
    project.record();
    project.write("data", "1");
    project.expect(1, &format!("GITHUB_JOB=1 {RUN} --base HEAD --shadow"));
    assert_eq!(project.results("out"), "hidden=failed reads=failed");
    let decisions = crate::project::pairs(
        &project.json_file("out/selection.json")["tests"],
        "name",
        "decision",
    );
    assert_eq!(decisions, "hidden=unaffected reads=run");
}

#[test]
fn mutation_judges_records() {
    require!("cmake", "ninja");
    require_watching!();
    let project = Project::readers();
    let audit = "rocsift audit --mutate 2 --path 'data/*' --format json --records .machine/store";
    let report = project.json(0, audit).to_string();
    assert_has(&report, &[r#""failed":1,"missed":[],"path":"data/1""#, r#""selected":1}"#]);
    assert_eq!(project.stored_files(), 0);
}

#[test]
fn counters_of_coverage_tie_no_tests_together() {
    require_watching!();
    let project = Project::readers();
    project.sh("cmake -B build -DCMAKE_C_FLAGS=--coverage; ninja -C build; ctest --test-dir build");
    project.record();
    assert_eq!(project.after("echo 1 > data/1", 1), "one=failed");
}

#[test]
fn a_run_in_a_stale_tree_does_not_vouch_for_its_programs() {
    require_watching!();
    for how in ["--base HEAD~", "--all"] {
        let project = Project::readers();
        project.record();
        let sound = project.sh("git rev-parse HEAD");
        project.sh("touch -d '1 minute ago' build/reader; sed -i s/!=/==/ reader.c");
        project.commit();
        project.expect(0, &format!("{RUN} --no-build {how}"));
        project.expect(1, &format!("{RUN} --base {}", sound.trim()));
        assert_eq!(project.results("out"), "one=failed two=failed", "{how}");
    }
}

#[test]
fn a_run_in_a_built_tree_vouches_for_programs_that_are_older_than_the_commit() {
    require_watching!();
    let project = Project::pair();
    project.sh("ninja -C build; sleep 1.1");
    project.commit();
    project.expect(0, &format!("{RUN} --no-build --all"));
    project.sh(ANEW);
    assert_eq!(project.after("true", 0), "");
    assert!(!project.path("build/a").exists());
}

#[test]
fn a_flag_that_the_configure_step_finds_on_the_machine_counts() {
    require_watching!();
    let machine = rocsift_testkit::Scratch::with(&[("flag", "-DV=0")]);
    let lists = format!(
        "execute_process(COMMAND cat {} OUTPUT_VARIABLE FLAG)\nadd_compile_options(${{FLAG}})\nt(a a.c)",
        machine.path("flag").display()
    );
    let project = Project::cmake(&lists, &[("a.c", "int main(void) { return V; }")]);
    project.record();
    machine.write("flag", "-DV=1");
    assert_eq!(project.after(ANEW, 1), "a=failed");
}

#[test]
fn a_header_that_is_fetched_into_an_ignored_folder_counts() {
    require_watching!();
    let fetch = |value| format!("mkdir -p deps; echo '#define V {value}' > deps/v.h");
    let a = "#include \"deps/v.h\"\nint main(void) { return V; }";
    let project = Project::cmake("t(a a.c)", &[("a.c", a)]);
    project.sh(&format!("echo /deps >> .gitignore; {}", fetch(0)));
    project.record();
    assert_eq!(project.after(ANEW, 0), "");
    assert_eq!(project.after(&format!("{}; {ANEW}", fetch(1)), 1), "a=failed");
}

#[test]
fn a_header_from_outside_that_only_device_code_includes_counts() {
    require!("hipcc");
    require_watching!();
    let outside = rocsift_testkit::Scratch::with(&[("mark.h", "#define MARK \"GOOD_MARK\"\n")]);
    let lists = format!(
        "add_custom_command(OUTPUT k.o DEPENDS k.hip COMMAND hipcc --offload-arch=gfx90a
           -isystem {} -c ${{CMAKE_SOURCE_DIR}}/k.hip -o k.o)
         add_custom_target(k ALL DEPENDS k.o)
         add_test(NAME a COMMAND grep -q GOOD_MARK ${{CMAKE_BINARY_DIR}}/k.o)",
        outside.root().display()
    );
    let kernel = "#ifdef __HIP_DEVICE_COMPILE__\n#include <mark.h>\n#else\n#define MARK \"\"\n#endif\n\
                  __attribute__((device, used)) char mark[] = MARK;\n";
    let project = Project::cmake(&lists, &[("k.hip", kernel)]);
    project.set_gpus(&["gfx90a"]);
    project.record();
    outside.write("mark.h", "#define MARK \"EVIL_MARK\"\n");
    assert_eq!(project.after(ANEW, 1), "a=failed");
}

#[test]
fn a_job_that_only_runs_knows_the_headers_without_ninjas_logs() {
    require_watching!();
    let outside = rocsift_testkit::Scratch::with(&[("v.h", "#define V 0\n")]);
    let lists = format!("include_directories({})\nt(a a.c)", outside.root().display());
    let project =
        Project::cmake(&lists, &[("a.c", "#include <v.h>\nint main(void) { return V; }")]);
    project.sh("sleep 1; ninja -C build; rm build/.ninja_*");
    project.expect(0, &format!("{RUN} --no-build --all"));
    assert_eq!(project.after(ANEW, 0), "");
    outside.write("v.h", "#define V 1\n");
    assert_eq!(project.after(ANEW, 1), "a=failed");
}

#[test]
fn attributes_may_alter_what_a_program_embeds() {
    require_watching!();
    let a = r#"asm(".data\nk: .incbin \"../k.txt\"\n.text"); extern char k[];
        int main(void) { return k[1] != '\n'; }"#;
    let project = Project::cmake("t(a a.c)", &[("a.c", a), ("k.txt", "a\n")]);
    project.record();
    project.write(".gitattributes", "*.txt text eol=crlf\n");
    project.commit();
    assert_eq!(project.after(&format!("rm k.txt; git checkout k.txt; {ANEW}"), 1), "a=failed");
}

#[test]
fn an_edit_to_a_checked_in_output_counts() {
    require_watching!();
    let lists = "set(TABLE ${CMAKE_SOURCE_DIR}/table)
        add_custom_command(OUTPUT ${TABLE} COMMAND cp ../spec ${TABLE} DEPENDS spec)
        add_custom_target(update DEPENDS ${TABLE})\nadd_test(NAME a COMMAND grep 0 ${TABLE})";
    let project = Project::cmake(lists, &[("spec", "0"), ("table", "0")]);
    project.record();
    assert_eq!(project.after("echo 1 > table", 1), "a=failed");
}

#[test]
fn a_pass_that_rests_on_a_leftover_does_not_hold_without_it() {
    require_watching!();
    let lists = "add_test(NAME gen COMMAND sh ../gen.sh)
        add_test(NAME cmp COMMAND cmp made.txt ../ref)
        set_tests_properties(cmp PROPERTIES DEPENDS gen)";
    let project = Project::cmake(lists, &[("gen.sh", "echo 1 > made.txt\n"), ("ref", "1\n")]);
    project.record();
    project.sh("sed -i s/made/other/ gen.sh");
    project.record();
    assert_has(&project.after("rm build/made.txt", 1), &["cmp=failed"]);
}
