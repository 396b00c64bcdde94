//! Build trees that have seen other branches, other compilers and failed builds.

use crate::project::{FAILS, PASSES, Project, assert_has};

const RUN: &str = "rocsift run --arch none --out out";

const LOADS: &str = r#"#include <dlfcn.h>
#include <stdio.h>
int main(void) {
  char name[64];
  sprintf(name, "./lib%s%s.so", "plu", "gin");
  void *plugin = dlopen(name, RTLD_NOW);
  return plugin ? ((int (*)(void))dlsym(plugin, "value"))() : 1;
}
"#;

fn with_plugin() -> Project {
    let files = [("a.c", LOADS), ("plugin.c", "int value(void) { return 1; }\n")];
    Project::cmake("add_library(plugin MODULE plugin.c)\nt(a a.c)", &files)
}

#[test]
fn a_plugin_of_another_branch_is_built_again_though_it_is_not_in_the_diff() {
    let project = with_plugin();
    project.sh("git checkout -qb other && sed -i s/1/0/ plugin.c && git commit -qam other");
    project.sh("ninja -C build && git checkout -q main && touch -d 2001-01-01 plugin.c");
    project.expect(1, &format!("echo 'int more;' >> a.c && {RUN} --base base"));
    assert_eq!(project.results("out"), "a=failed");
}

#[test]
fn a_plugin_that_is_no_longer_built_is_moved_aside() {
    let project = with_plugin();
    project.expect(0, &format!("sed -i s/1/0/ plugin.c && {RUN} --all"));
    let said = project.expect(1, &format!("sed -i /add_library/d CMakeLists.txt && {RUN} --all"));
    assert_has(&said, &["libplugin.so, which today's build does not make"]);
    assert!(project.path("build/.rocsift/retired/libplugin.so").exists());
}

#[test]
fn a_file_that_cmake_no_longer_writes_is_moved_aside_and_the_users_stay() {
    let lists = "configure_file(v.h.in v.h)\nt(a a.c)\ntarget_include_directories(a PRIVATE ${CMAKE_BINARY_DIR})";
    let files =
        [("a.c", "#include <v.h>\nint main(void) { return V; }\n"), ("v.h.in", "#define V 0\n")];
    let project = Project::cmake(lists, &files);
    project.sh(
        "echo mine > build/mine.h && ninja -C build && sed -i /configure_file/d CMakeLists.txt",
    );
    project.expect(1, &format!("{RUN} --base base"));
    assert_eq!(project.results("out"), "a=build-failed");
    assert_eq!(project.read("build/mine.h"), "mine\n");
}

#[test]
fn a_tree_that_configures_only_with_a_leftover_is_not_green() {
    let lists = "configure_file(a.in made.c)\nt(a ${CMAKE_BINARY_DIR}/made.c)";
    let project = Project::cmake(lists, &[("a.in", PASSES)]);
    project.sh("ninja -C build && sed -i /configure_file/d CMakeLists.txt");
    for _ in 0..2 {
        assert_has(&project.expect(2, &format!("{RUN} --all")), &["made.c"]);
    }
}

#[test]
fn a_test_that_came_with_a_merge_is_found_by_its_glob() {
    let lists = "file(GLOB all tests/*.c)\nforeach(it ${all})\nget_filename_component(n ${it} NAME_WE)\nt(${n} ${it})\nendforeach()";
    for command in
        ["rocsift select --all --format names", &format!("{RUN} --all; cat out/results.json")]
    {
        let project = Project::cmake(lists, &[("tests/old.c", PASSES)]);
        project.write("tests/merged.c", FAILS);
        project.sh("git add -A && git commit -qm merge");
        assert_has(&project.expect(0, command), &["merged"]);
    }
}

#[test]
fn a_copied_workspace_is_refused() {
    let project = Project::pair();
    let copy = rocsift_testkit::Scratch::with(&[]);
    let line = format!("cp -a . {0}/p && cd {0}/p && {RUN} --all", copy.root().display());
    assert_has(&project.expect(2, &line), &["moved or copied", "configure a fresh build tree"]);
}

#[test]
fn a_generator_that_failed_after_writing_runs_again() {
    let lists = "add_custom_command(OUTPUT v.h COMMAND sh ${CMAKE_SOURCE_DIR}/gen.sh)
        t(a a.c v.h)\ntarget_include_directories(a PRIVATE ${CMAKE_BINARY_DIR})";
    let a = "#include <v.h>\nint main(void) { return V; }\n";
    let project = Project::cmake(lists, &[("a.c", a), ("gen.sh", "echo '#define V 0' > v.h\n")]);
    project.sh("ninja -C build && echo 'exit 1' >> gen.sh");
    project.expect(1, &format!("{RUN} --base base"));
    project.expect(1, &format!("{RUN} --base base"));
}

#[test]
fn objects_of_a_replaced_compiler_are_compiled_again() {
    let tools = rocsift_testkit::Scratch::with(&[]);
    tools.script("inner", "exec cc -DV=0 \"$@\"");
    let outer = tools.script("outer", "exec \"${0%/*}/inner\" \"$@\"");
    for name in ["inner", "outer"] {
        let project = Project::with(&[
            ("CMakeLists.txt", &format!("{}t(a a.c)", crate::project::PRELUDE)),
            ("a.c", "int main(void) { return V; }\n"),
        ]);
        project.sh(&format!("cmake -G Ninja -B build -DCMAKE_C_COMPILER={}", outer.display()));
        project.expect(0, &format!("{RUN} --all"));
        tools.sh(&format!("cp -p {name} old"));
        tools.script(name, "exec cc -DV=1 \"$@\"");
        tools.sh(&format!("touch -r old {name}"));
        project.expect(1, &format!("{RUN} --all"));
        tools.sh(&format!("mv old {name}"));
    }
}

#[test]
fn cmake_learns_the_version_of_a_replaced_compiler() {
    let tools = rocsift_testkit::Scratch::with(&[]);
    let compiler = tools.script("cc", "exec gcc \"$@\"");
    let lists = "t(a a.c)\nif(CMAKE_C_COMPILER_ID STREQUAL Clang)\nt(b b.c)\nendif()";
    let lists = format!("{}{lists}", crate::project::PRELUDE);
    let project = Project::with(&[("CMakeLists.txt", &lists), ("a.c", PASSES), ("b.c", FAILS)]);
    project.sh(&format!("cmake -G Ninja -B build -DCMAKE_C_COMPILER={}", compiler.display()));
    project.expect(0, &format!("{RUN} --all"));
    tools.script("cc", "exec clang-19 \"$@\"");
    project.expect(1, &format!("{RUN} --all"));
    assert_eq!(project.results("out"), "a=passed b=failed");
}

#[test]
fn python_runs_no_bytecode_of_an_earlier_module() {
    let run = format!("PYTHONDONTWRITEBYTECODE= {RUN} --all");
    let same_stamp =
        |file: &str| format!("cp -p {file} old.log; sed -i s/0/1/ {file}; touch -r old.log {file}");
    let edits = [
        same_stamp("value.py"),
        same_stamp("test_a.py"),
        "git rm -q package/inner/__init__.py".into(),
        format!("git add -f __pycache__; git commit -qm bytecode; {}", same_stamp("value.py")),
    ];
    for edit in edits {
        let project = Project::with(&[
            ("pytest.ini", "[pytest]\n"),
            ("value.py", "V = 0\n"),
            ("package/inner/__init__.py", ""),
            ("test_a.py", "import package.inner, value\ndef test_a():\n    assert value.V == 0\n"),
        ]);
        project.expect(0, &run);
        assert_has(&project.sh("ls __pycache__"), &["value.", "test_a."]);
        project.expect(1, &format!("{edit}; {run}"));
        assert_eq!(project.sh("git ls-files --deleted"), "");
    }
}

#[test]
fn a_tree_that_has_seen_too_many_build_files_to_check_is_refused() {
    let project = Project::pair();
    project.sh(
        "for n in $(seq 22); do echo \"set(N $n)\" >> CMakeLists.txt; git commit -qam $n; done",
    );
    assert_has(&project.expect(2, &format!("{RUN} --all")), &["22 versions", "a fresh build tree"]);
}

fn with_option(options: &str) -> Project {
    let lists = "option(FAST \"\" OFF)\nset(SIZE 0 CACHE STRING \"\")\nt(a a.c)
        target_compile_definitions(a PRIVATE FAST=$<BOOL:${FAST}>)";
    let lists = format!("{}{lists}", crate::project::PRELUDE);
    let project =
        Project::with(&[("CMakeLists.txt", &lists), ("a.c", "int main(void) { return FAST; }\n")]);
    project.sh(&format!("cmake -G Ninja -B build {options}"));
    project
}

#[test]
fn a_default_that_the_cache_hides_stops_the_run_with_the_cure() {
    let project = with_option("");
    project.sh("sed -i 's/\"\" OFF/\"\" ON/' CMakeLists.txt && git commit -qam flip");
    for _ in 0..2 {
        assert_has(&project.expect(2, &format!("{RUN} --all")), &["`cmake -U FAST build`"]);
    }
    project.expect(1, &format!("cmake -U FAST build && {RUN} --all"));
}

#[test]
fn a_value_that_the_user_chose_is_no_hidden_default() {
    let project = with_option("-DSIZE=5");
    project.expect(0, &format!("sed -i 's/SIZE 0/SIZE 1/' CMakeLists.txt && {RUN} --base base"));
    assert_has(&project.read("build/CMakeCache.txt"), &["SIZE:STRING=5"]);
}

#[test]
fn the_cached_result_of_a_changed_check_is_worked_out_again() {
    let lists = "include(CheckCSourceCompiles)\ncheck_c_source_compiles(\"broken\" WORKS)\nt(a a.c)
        target_compile_definitions(a PRIVATE WORKS=$<BOOL:${WORKS}>)";
    let project = Project::cmake(lists, &[("a.c", "int main(void) { return WORKS; }\n")]);
    project.expect(
        1,
        &format!("sed -i 's/broken/int main(void) {{}}/' CMakeLists.txt && {RUN} --all"),
    );
}

#[test]
fn a_second_run_builds_nothing_even_in_a_restored_tree() {
    let project = Project::pair();
    project.expect(0, &format!("{RUN} --all"));
    let built = project.sh("stat -c %y build/a build/b");
    project.expect(0, &format!("{RUN} --all"));
    project.sh("cp -a build build-kept && rm -r build && mv build-kept build && cp -p v.h v.log && mv v.log v.h");
    project.expect(0, &format!("{RUN} --all"));
    assert_eq!(project.sh("stat -c %y build/a build/b"), built);
}

#[test]
fn a_tool_that_no_test_runs_must_still_build() {
    let tools = "foreach(n 1 2 3)\nadd_executable(tool${n} tool.c)\nendforeach()";
    let project =
        Project::cmake(&format!("t(a a.c)\n{tools}"), &[("a.c", PASSES), ("tool.c", PASSES)]);
    project.write("tool.c", "not C\n");
    let plan = project.json(0, "rocsift select --base base --format json");
    assert_eq!(plan["targets"].to_string(), "[]");
    assert_eq!(plan["other_targets"].to_string(), r#"["tool1","tool2","tool3"]"#);

    project.expect(0, "GITHUB_ACTIONS=true GITHUB_OUTPUT=github.log rocsift select --base base");
    assert_has(&project.read("github.log"), &["true", "any-1-of-1"]);

    project.expect(0, &format!("{RUN} --base base --tests-only"));
    project.expect(1, &format!("{RUN} --base base"));
    assert_has(
        &project.read("out/summary.md").replace('\\', ""),
        &["tool1.dir/tool.c.o failed", "tool3.dir/tool.c.o failed"],
    );
    project
        .expect(0, "for n in 1 2; do rocsift run --base base --shard $n/2 --out out$n; done; true");
    let named = "for n in 1 2; do grep -o 'tool..dir' out$n/manifest.json | sort -u; done | sort";
    assert_eq!(project.sh(named), "tool1.dir\ntool2.dir\ntool3.dir\n", "each by one shard");
    project.expect(1, "rocsift merge out1 out2 --out out-merged");
}
