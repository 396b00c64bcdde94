//! Nothing of the user's is lost, and no secret gets out.

use rocsift_testkit::Scratch;

use crate::project::{PASSES, PRELUDE, Project, assert_has};

const RUN: &str = "rocsift run --arch none";

#[test]
fn an_output_folder_keeps_the_users_files() {
    let lists = "add_custom_command(OUTPUT ${CMAKE_BINARY_DIR}/tables COMMAND sh ${CMAKE_SOURCE_DIR}/gen.sh)
        add_custom_target(gen ALL DEPENDS ${CMAKE_BINARY_DIR}/tables)
        add_test(NAME a COMMAND test -s ${CMAKE_BINARY_DIR}/tables/made.txt)";
    let project =
        Project::cmake(lists, &[("gen.sh", "mkdir -p tables; echo 1 > tables/made.txt\n")]);
    project.sh(
        "ninja -C build && sleep 0.1 && echo mine > build/tables/mine.txt && sed -i s/1/2/ gen.sh",
    );
    project.expect(0, &format!("{RUN} --base base --out out"));
    assert_eq!(project.sh("cat build/tables/*"), "2\nmine\n");
    assert_eq!(project.sh("find build -name mine.txt"), "build/tables/mine.txt\n");
}

#[test]
fn edits_in_a_folder_that_a_forced_download_empties_are_kept() {
    let lists = "include(ExternalProject)
        ExternalProject_Add(dep URL ${CMAKE_SOURCE_DIR}/dep.tar SOURCE_DIR ${CMAKE_BINARY_DIR}/dep
          CONFIGURE_COMMAND \"\" BUILD_COMMAND \"\" INSTALL_COMMAND \"\")
        t(a a.c)\nadd_dependencies(a dep)";
    let a =
        "#include <stdio.h>\nint main(void) { return fgetc(fopen(\"dep/n.txt\", \"r\")) - '0'; }\n";
    let project = Project::with(&[("CMakeLists.txt", &format!("{PRELUDE}{lists}")), ("a.c", a)]);
    let pack =
        |n: u8| format!("mkdir -p out-dep && echo {n} > out-dep/n.txt && tar -cf dep.tar out-dep");
    project.sh(&format!("{} && git add -A && git commit -qm dep", pack(0)));
    project.sh("cmake -G Ninja -B build && ninja -C build && echo fix > build/dep/fix.txt");
    let said = project.expect(1, &format!("{} && {RUN} --base HEAD --out out", pack(1)));
    assert_has(&said, &["dep/fix.txt", "rocsift-kept/1"]);
    assert_eq!(project.sh("cd build/rocsift-kept && find 1 -type f"), "1/dep/fix.txt\n");
}

#[test]
fn a_forced_generator_loses_no_file_however_it_removes_it() {
    let lists = "add_custom_command(OUTPUT g/v.h DEPENDS v.txt
          COMMAND python3 ${CMAKE_SOURCE_DIR}/gen.py ${CMAKE_SOURCE_DIR}/v.txt)
        t(a a.c g/v.h)\ntarget_include_directories(a PRIVATE ${CMAKE_BINARY_DIR})";
    let script = "import pathlib, sys
source = pathlib.Path(sys.argv[1])
for file in [*pathlib.Path().glob('?/*'), *source.parent.glob('dr' + 'aft')]:
    file.unlink()
pathlib.Path('g/v.h').write_text('#define V ' + source.read_text())
";
    let a = "#include <g/v.h>\nint main(void) { return V; }\n";
    for generator in ["Ninja", "'Unix Makefiles'"] {
        let lists = format!("{PRELUDE}{lists}");
        let files = [("CMakeLists.txt", &*lists), ("gen.py", script), ("a.c", a), ("v.txt", "0")];
        let project = Project::with(&files);
        project.sh(&format!("cmake -G {generator} -B build && mkdir -p build/g build/h"));
        project.expect(0, &format!("{RUN} --all --out out && sleep 0.1"));
        project.sh("echo 1 > build/g/notes && echo 2 > build/h/notes && echo 3 > draft");
        let said = project
            .expect(1, &format!("echo 1 > v.txt; touch -r a.c v.txt; {RUN} --all --out out"));
        assert_has(&said, &["g/notes", "rocsift-kept/1"]);
        let kept = project.sh("find build/rocsift-kept/1 -type f | xargs cat | sort");
        assert!(kept.ends_with("1\n2\n3\n"), "{generator}: {kept}");
    }
}

#[test]
fn a_configure_step_that_only_we_would_run_loses_no_edit() {
    let lists =
        "file(GLOB all src/*.c)\nt(a ${all})\nconfigure_file(site.in ${CMAKE_SOURCE_DIR}/site.log)
        file(REMOVE_RECURSE ${CMAKE_BINARY_DIR}/stage)";
    let project = Project::cmake(lists, &[("src/a.c", PASSES), ("site.in", "0\n")]);
    project.sh(
        "sleep 0.1; echo 1 > site.log; mkdir build/stage; echo 2 > build/stage/mine; touch src/b.c",
    );
    assert_has(&project.expect(0, "rocsift select --base HEAD"), &["CMake had to run again"]);
    assert_eq!(project.sh("find build/rocsift-kept/1 -type f | xargs cat | sort"), "1\n2\n");
}

#[test]
fn an_old_file_in_the_place_of_a_dead_output_is_kept() {
    let lists = "t(a a.c)\nadd_custom_command(OUTPUT r.txt COMMAND echo x > r.txt)\nadd_custom_target(r ALL DEPENDS r.txt)";
    let project = Project::cmake(lists, &[("a.c", PASSES)]);
    project
        .sh("ninja -C build; sleep 0.1; echo mine > build/r.txt; touch -d 2001-01-01 build/r.txt");
    project.expect(0, &format!("sed -i /r.txt/d CMakeLists.txt; {RUN} --all --out out"));
    assert_eq!(project.read("build/rocsift-kept/1/r.txt"), "mine\n");
}

#[test]
fn a_token_in_a_failed_command_stays_out_of_the_bundle() {
    let built =
        Project::commands("build = ['false', '--token=madeUp0123456789']", &[("a", "true")]);
    let hooked = Project::cmake("t(a a.c)", &[("a.c", PASSES)]);
    hooked
        .write("build/CTestCustom.cmake", "set(CTEST_CUSTOM_PRE_TEST \"false madeUp0123456789\")");
    for project in [built, hooked] {
        assert_has(&project.expect(1, &format!("{RUN} --all --out out")), &["`false ", "<hidden>"]);
        assert_eq!(project.sh("grep -rl madeUp out; true"), "");
    }
}

#[test]
fn a_build_file_that_was_edited_and_then_committed_is_no_leftover() {
    let files = [("a.c", PASSES), ("one.cmake", "set(A 1)\n"), ("two.cmake", "set(B 1)\n")];
    let project = Project::cmake("include(one.cmake)\ninclude(two.cmake)\nt(a a.c)", &files);
    let run = format!("{RUN} --all --out out");
    project.expect(0, &format!("echo 'set(A 2)' > one.cmake && {run} && git commit -qam one"));
    project.expect(0, &format!("echo 'set(B 2)' > two.cmake && {run}"));
    project.expect(2, &format!("echo 'message(FATAL_ERROR one.cmake)' > two.cmake && {run}"));
    assert_eq!(project.sh("git status --porcelain"), " M two.cmake\n");
}

#[test]
fn a_bundle_replaces_no_file_of_the_users() {
    let project = Project::commands("", &[("a", "echo said")]);
    for name in ["summary.md", "manifest.json", "journal.jsonl", "durations.json", "logs/build.log"]
    {
        project.write(name, "mine");
        assert_has(
            &project.expect(2, &format!("{RUN} --all --out .")),
            &[name, "choose another --out"],
        );
        assert_eq!(project.read(name), "mine");
        project.sh(&format!("rm {name}"));
    }
    project.write("logs/tests/mine.log", "mine");
    project.expect(0, &format!("{RUN} --all --out . && {RUN} --all --out ."));
    assert_eq!(project.read("logs/tests/mine.log"), "mine");
    assert_eq!(project.selected("--base base"), "", "the bundle is no change");

    project.write("summary.md", "mine now");
    project.expect(2, &format!("{RUN} --all --out ."));
    project.expect(0, &format!("{RUN} --all --out out"));
    project.write("out-merged/summary.md", "mine");
    project.expect(2, "rocsift merge out --out out-merged");
    assert_eq!(project.sh("cat summary.md out-merged/summary.md"), "mine nowmine");
}

#[test]
fn a_downloaded_bundle_is_known_by_its_content() {
    let project = Project::commands("", &[("a", "echo said")]);
    project
        .expect(0, &format!("{RUN} --all --out out && rm out/.rocsift-* && {RUN} --all --out out"));
}

#[test]
fn an_earlier_bundle_survives_bad_usage() {
    let project = Project::pair();
    project.expect(0, &format!("{RUN} --all --out out"));
    let bundle = || project.sh("find out -type f ! -name '.*' | sort | xargs md5sum");
    let before = bundle();
    for mistake in ["--base mian", "--all --test none", "--all -B nowhere", "--plan CMakeLists.txt"]
    {
        project.expect(2, &format!("{RUN} --out out {mistake}"));
        assert_eq!(bundle(), before, "{mistake}");
    }
}

#[test]
fn configuring_the_base_writes_only_in_its_scratch_folder() {
    let writes = [
        "file(WRITE ${STAGE}/v.txt 1)",
        "function(put to)\nfile(WRITE ${to}/v.txt 1)\nendfunction()\nput(${STAGE})",
        "execute_process(COMMAND sh -c \"echo 1 > $0/v.txt\" ${STAGE})",
    ];
    for write in writes {
        let (stage, lists) = (Scratch::with(&[]), format!("{PRELUDE}t(a a.c)\n{write}\n"));
        let project = Project::with(&[("CMakeLists.txt", &lists), ("a.c", PASSES)]);
        project.write("CMakeLists.txt", lists.replace(" 1", " 2"));
        project.sh(&format!("cmake -G Ninja -B build -DSTAGE={}", stage.root().display()));
        let said = project.expect(0, "rocsift select --base base");
        assert_eq!(stage.read("v.txt").trim(), "2", "{write}");
        assert!(!said.contains("does not configure"), "{said}");
    }
}

#[test]
fn a_token_reaches_no_reason_bundle_or_snapshot() {
    let lists = "t(a a.c)\nt(b b.c)\ntarget_compile_definitions(b PRIVATE KEY=none)
        set_tests_properties(a PROPERTIES ENVIRONMENT KEY=none)\nfile(WRITE ${CMAKE_BINARY_DIR}/k.h \"key none\")
        add_test(NAME c COMMAND true none)";
    let project = Project::cmake(lists, &[("a.c", PASSES), ("b.c", PASSES)]);
    project.sh("sed -i 's/none/${TOKEN}/' CMakeLists.txt && echo 'not C' > b.c && cmake -DTOKEN=madeUp0123456789 build");
    let run = "rocsift run --base base --out out; rocsift why a --base base; rocsift snapshot -o out/s.gz";
    let said = project.expect(0, run);
    assert_has(&said, &["KEY=<hidden>"]);
    assert!(!said.contains("madeUp"), "{said}");
    assert_eq!(project.sh("find out build/.rocsift -type f | xargs zgrep -l madeUp; true"), "");
}

#[test]
fn a_checked_in_expectation_is_not_made_again_for_its_test() {
    let lists = "add_custom_command(OUTPUT ${CMAKE_SOURCE_DIR}/golden.txt
          COMMAND sh ${CMAKE_SOURCE_DIR}/tool.sh > ${CMAKE_SOURCE_DIR}/golden.txt DEPENDS tool.sh)
        add_custom_target(update DEPENDS ${CMAKE_SOURCE_DIR}/golden.txt)
        add_test(NAME a COMMAND sh -c \"sh ../tool.sh | diff - ${CMAKE_SOURCE_DIR}/golden.txt\")";
    for generator in ["Ninja", "'Unix Makefiles'"] {
        let project = Project::cmake(lists, &[("tool.sh", "echo 4\n"), ("golden.txt", "4\n")]);
        project.sh(&format!("rm -r build; cmake -G {generator} -B build"));
        project.sh("echo mine >> golden.txt; sleep 0.1; sed -i s/4/5/ tool.sh");
        assert!(
            !project.expect(0, "rocsift select --base base --format targets").contains("golden")
        );
        project.expect(1, &format!("{RUN} --base base --out out"));
        assert_eq!(project.read("golden.txt"), "4\nmine\n");
    }
}

#[test]
fn a_second_tree_within_the_build_tree_keeps_its_cache() {
    let project = Project::pair();
    project.sh("cmake -G Ninja -B build/asan -DMINE=1; sleep 0.1; echo '# more' >> CMakeLists.txt");
    project.expect(0, &format!("{RUN} --base base --out out"));
    assert_has(&project.read("build/asan/CMakeCache.txt"), &["MINE"]);
}

#[test]
fn mutation_builds_nothing_outside_its_copy() {
    let (site, library) = (Scratch::with(&[]), ("k.c", "int k(void) { return 0; }\n"));
    let files = [library, ("a.c", "int k(void); int main(void) { return k(); }\n")];
    let folder = site.root().display();
    let lists = format!(
        "add_library(k SHARED k.c)\nt(a a.c)\ntarget_link_libraries(a k)
        add_custom_target(deploy COMMAND ${{CMAKE_COMMAND}} -E copy $<TARGET_FILE:k> {folder}/k)"
    );
    let project = Project::cmake(&lists, &files);
    project
        .sh(&format!("cmake -B build -DCMAKE_LIBRARY_OUTPUT_DIRECTORY={folder}; ninja -C build"));
    let (built, audit) =
        (site.sh("cksum libk.so"), "rocsift audit --mutate 1 --functions --path k.c");
    project.expect(0, audit);
    project.sh(&format!(
        "echo 'set_property(TARGET k PROPERTY LIBRARY_OUTPUT_DIRECTORY {folder})' >> CMakeLists.txt
        cmake -B build"
    ));
    assert_has(&project.expect(2, audit), &["would overwrite", "libk.so"]);
    assert_eq!(site.sh("cksum libk.so"), built);
}
