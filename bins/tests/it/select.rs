//! `select`, `why` and `snapshot`.

use rocsift_testkit::require;

use crate::project::{FAILS, PASSES, PRELUDE, Project, assert_has, pairs};

#[test]
fn each_format_gives_the_same_answer_and_builds_nothing() {
    require!("cmake", "ninja");
    let project = Project::pair();
    project.write("v.h", "#define V 1\n");
    let plan = project.json(0, "rocsift select --base base --format json");
    assert_eq!(pairs(&plan["tests"], "name", "decision"), "a=run b=unaffected");
    assert_eq!((&plan["schema"], plan["targets"].to_string()), (&1.into(), r#"["a"]"#.into()));
    for format in ["names", "targets"] {
        assert_eq!(
            project.expect(0, &format!("rocsift select --base base --format {format} 2>x.log")),
            "a\n"
        );
    }
    let human = project.expect(0, "rocsift select --base base");
    assert_has(&human, &["Base base", "v.h", "Run 1 of 2 tests", "Spared 1 test", "2 of 4 steps"]);
    assert_eq!(project.sh("find build -name '*.c.o'"), "");
}

#[test]
fn why_gives_the_chain_or_says_that_there_is_none() {
    require!("cmake", "ninja");
    let project = Project::pair();
    let chain = project.expect(0, "rocsift why a --changed v.h");
    assert_has(&chain, &["v.h\n  -> a.c\n  -> build/CMakeFiles/a.dir/a.c.o\n  -> build/a\n"]);
    assert_has(
        &project.expect(0, "rocsift why b --changed v.h"),
        &["is spared: no change reaches it"],
    );
    assert_has(&project.expect(2, "rocsift why c --changed v.h"), &["there is no test `c`"]);
}

#[test]
fn bad_input_is_status_2_with_its_cause_and_no_output() {
    require!("cmake", "ninja");
    let project = Project::pair();
    for (args, cause) in [
        ("--base nowhere", "nowhere"),
        ("--all -B elsewhere", "there is no build tree elsewhere"),
        ("--all --suite lit", "there is no suite `lit`"),
        ("--all --test 'c*'", "matches no test"),
        ("--all --shard 0/2", "counts from 1"),
        ("--all --arch mi300", "--arch"),
    ] {
        assert_has(&project.expect(2, &format!("rocsift select {args} >stdout.log")), &[cause]);
        assert_eq!(project.read("stdout.log"), "");
    }
    project.sh("echo 'build oops' >> build/build.ninja");
    assert_has(&project.expect(2, "rocsift select --all"), &["build.ninja:"]);
}

#[test]
fn the_base_comes_from_the_configuration_then_from_ci() {
    require!("cmake", "ninja");
    let project = Project::pair();
    project.sh("git update-ref refs/remotes/origin/develop HEAD");
    project.write("b.c", FAILS);
    project.sh("git commit -qam b");
    let text = project.expect(0, "GITHUB_ACTIONS=true GITHUB_BASE_REF=develop rocsift select");
    assert_has(&text, &["origin/develop", "Run 1 of 2"]);
    project.write("rocsift.toml", "base = 'HEAD~'\n");
    project.sh("git add -A && git commit -qm configure && git commit -qm more --allow-empty");
    let text = project.expect(0, "GITHUB_ACTIONS=true GITHUB_BASE_REF=develop rocsift select");
    assert_has(&text, &["Base HEAD~ (from rocsift.toml", "Run 0 of 2"]);
}

#[test]
fn an_unknown_change_selects_everything_and_says_why() {
    require!("cmake", "ninja");
    let project = Project::pair();
    project.sh("rm -rf .git");
    assert_has(&project.expect(0, "rocsift select"), &["not in a git repository", "Run 2 of 2"]);
}

#[test]
fn head_leaves_out_the_work_tree() {
    require!("cmake", "ninja");
    let project = Project::pair();
    project.write("b.c", FAILS);
    project.sh("git commit -qam b");
    project.write("v.h", "#define V 1\n");
    assert_eq!(project.selected("--base base --head HEAD"), "b");
    assert_eq!(project.selected("--base base"), "a b");
}

#[test]
fn a_plan_written_into_the_work_tree_is_no_change() {
    require!("cmake", "ninja");
    let project = Project::pair();
    project.expect(0, "rocsift select --base base --format json > plan.json");
    assert_eq!(
        pairs(&project.json_file("plan.json")["tests"], "name", "decision"),
        "a=unaffected b=unaffected"
    );
}

#[test]
fn generate_narrows_the_answer_and_is_suggested() {
    require!("cmake", "ninja");
    let lists = "add_custom_command(OUTPUT g.c COMMAND sh ${CMAKE_SOURCE_DIR}/gen.sh > g.c)
        include_directories(include)
        t(generated ${CMAKE_BINARY_DIR}/g.c)
        t(a a.c)";
    let (script, a) = (format!("echo '{PASSES}'"), format!("#include <v.h>\n{PASSES}"));
    let project = Project::cmake(lists, &[("gen.sh", &script), ("a.c", &a), ("include/v.h", "")]);
    assert_has(
        &project.expect(0, "rocsift select --changed include/v.h"),
        &["Run 2 of 2", "--generate"],
    );
    assert_eq!(project.selected("--changed include/v.h --generate"), "a");
    assert_eq!(project.sh("find build -name '*.c.o'"), "");

    // A run needs no flag, and still reports a generator that fails.
    let run = "rm build/g.c; rocsift run --changed include/v.h --out out";
    project.expect(0, run);
    assert_eq!(project.results("out"), "a=passed");
    assert_eq!(project.sh("find build -name 'g.c*'"), "build/g.c\n");
    project.write("gen.sh", "exit 1");
    assert_has(&project.expect(1, run), &["g.c failed to build"]);
}

#[test]
fn a_snapshot_stands_in_for_the_base_unless_it_is_of_another_commit() {
    require!("cmake", "ninja");
    let lists =
        |value| format!("t(a a.c)\nt(b a.c)\ntarget_compile_definitions(a PRIVATE V={value})");
    let project = Project::cmake(&lists(0), &[("a.c", PASSES)]);
    project.expect(0, "rocsift snapshot -o base.snapshot");
    project.write("CMakeLists.txt", format!("{PRELUDE}{}\n", lists(1)));
    let text = project.expect(0, "rocsift why a --base base --base-snapshot base.snapshot");
    assert_has(&text, &["`-DV=0` became `-DV=1`"]);
    assert!(!text.contains("Configuring the base"), "{text}");

    project.sh("git commit -qam one && echo 'set(UNUSED 1)' >> CMakeLists.txt");
    let text = project.expect(0, "rocsift select --base HEAD --base-snapshot base.snapshot");
    assert_has(&text, &["--base-snapshot is not used", "Run 0 of 2"]);
}

#[test]
fn a_kill_while_the_base_is_configured_leaves_nothing_that_is_trusted() {
    require!("cmake", "ninja");
    let lists = "if(DEFINED ENV{STALL})
          execute_process(COMMAND sh -c \"echo stalled; sleep 100\")
        endif()
        t(a a.c)\nt(b a.c)";
    let project = Project::cmake(lists, &[("a.c", PASSES)]);
    project.sh("echo 'target_compile_definitions(a PRIVATE V)' >> CMakeLists.txt && cmake build");
    let mut command = project.shell("STALL=1 exec rocsift select --base base");
    let mut child =
        std::os::unix::process::CommandExt::process_group(&mut command, 0).spawn().unwrap();
    project.sh(
        "timeout 120 sh -c 'until grep -qs stalled build/.rocsift/base/*.log; do sleep 0.1; done'",
    );
    project.sh(&format!("kill -KILL -{}", child.id()));
    child.wait().unwrap();
    assert_eq!(project.selected("--base base"), "a");
    assert_eq!(
        project.sh("git status --porcelain; git worktree list | wc -l"),
        " M CMakeLists.txt\n1\n"
    );
}

#[test]
fn a_meson_tree_serves_a_command_suite() {
    require!("meson", "ninja");
    let config = "configure = ['meson', 'setup', '{build}', '{source}']
        [[suite]]\nname = 'sh'\nkind = 'command'
        [[suite.test]]\nname = 'a'\ncommand = ['{build}/a']\ninputs = ['{build}/a']
        [[suite.test]]\nname = 'b'\ncommand = ['{build}/b']\ninputs = ['{build}/b']";
    let build =
        "project('p', 'c')\nexecutable('a', 'a.c', c_args: '-DV=0')\nexecutable('b', 'b.c')\n";
    let a = "int main(void) { return V; }\n";
    let project = Project::with(&[
        ("rocsift.toml", config),
        ("meson.build", build),
        ("a.c", a),
        ("b.c", PASSES),
    ]);
    project.sh("meson setup build && sed -i s/V=0/V=1/ meson.build");
    project.expect(1, "rocsift run --base base --out out");
    assert_eq!(project.results("out"), "a=failed");
}

#[test]
fn a_comment_in_cmake_code_needs_no_base_unless_the_file_is_a_template() {
    let lists = "include(more.cmake)\nconfigure_file(v.h.cmake v.h)\nt(a a.c)
        target_include_directories(a PRIVATE ${CMAKE_BINARY_DIR})";
    let a = "#include <v.h>\nint main(void) { return V; }\n";
    let files = [("a.c", a), ("more.cmake", "set(X 1)\n"), ("v.h.cmake", "#define V 0\n")];
    let project = Project::cmake(lists, &files);
    project.sh("echo '# More' | tee -a more.cmake CMakeLists.txt");
    let said = project.expect(0, "rocsift select --base base");
    assert!(said.contains("Run 0 of 1") && !said.contains("Configuring the base"), "{said}");
    project.write("v.h.cmake", "#define V 1\n");
    assert_eq!(project.selected("--base base"), "a");
}
