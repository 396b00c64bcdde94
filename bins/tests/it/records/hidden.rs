//! What a test depends on although no file that it opened shows it.

use rocsift_testkit::Scratch;

use super::{RUN, require_watching};
use crate::project::{Project, assert_has};

#[test]
fn a_test_runs_with_the_one_that_it_depends_on() {
    require_watching!();
    let lists = "add_test(NAME make COMMAND sh ${CMAKE_SOURCE_DIR}/make.sh)\nadd_test(NAME check COMMAND test ! -e errors)
        set_tests_properties(check PROPERTIES DEPENDS make)";
    let project = Project::cmake(lists, &[("make.sh", "true\n")]);
    project.record();
    assert_eq!(project.after("echo 'touch errors' > make.sh", 1), "check=failed make=passed");
}

#[test]
fn a_generated_file_stays_an_input_when_a_test_adds_to_it() {
    require_watching!();
    let lists = "configure_file(n.in n.txt)\nadd_test(NAME a COMMAND sh -c \"echo >> n.txt; grep 0 n.txt\")";
    let project = Project::cmake(lists, &[("n.in", "0\n")]);
    project.record();
    assert_eq!(project.after("echo 1 > n.in", 1), "a=failed");
}

#[test]
fn a_new_hook_of_ctest_is_a_new_definition() {
    require_watching!();
    let project = Project::readers();
    project.record();
    project.write("build/CTestCustom.cmake", "set(CTEST_CUSTOM_PRE_TEST false)");
    project.expect(1, &format!("{RUN} --base HEAD"));
}

#[test]
fn a_test_that_takes_all_gpus_runs_again_where_there_are_more() {
    require_watching!();
    let project = Project::commands("gpus = 'all'", &[("a", "true")]);
    project.set_gpus(&["gfx942"]);
    project.record();
    assert_eq!(project.after("true", 0), "");
    project.set_gpus(&["gfx942", "gfx942"]);
    assert_eq!(project.after("true", 0), "a=passed");
}

#[test]
fn a_static_library_from_outside_is_part_of_the_toolchain() {
    require_watching!();
    let outside = Scratch::with(&[]);
    let install = |v: u8| {
        outside.sh(&format!("echo 'int v = {v};' | cc -xc -c - -o v.o && ar rcs libv.a v.o"))
    };
    install(0);
    let lists = format!("t(a a.c)\ntarget_link_libraries(a -L{} -lv)", outside.root().display());
    let project =
        Project::cmake(&lists, &[("a.c", "extern int v; int main(void) { return v; }\n")]);
    project.record();
    install(1);
    assert_eq!(project.after("true", 1), "a=failed");
}

#[test]
fn data_counts_for_code_that_knows_only_its_end() {
    require_watching!();
    let lists = "enable_language(ASM)\nadd_compile_options(-O2)\nadd_library(l SHARED blob.S use.c)\nt(a a.c)\ntarget_link_libraries(a l)";
    let blob = ".section .rodata\n.globl stop\n.byte 1, 2, 66\nstop:\n.section .note.GNU-stack,\"\",@progbits\n";
    let user =
        "extern const char stop[];\nint last(void) { const char *volatile e = stop; return e[-1]; }
        const char *name(void) { return \"library\"; }\n";
    let a = "int last(void); int main(void) { return last() != 66; }\n";
    let project = Project::cmake(lists, &[("blob.S", blob), ("use.c", user), ("a.c", a)]);
    project.record();
    assert_eq!(project.after("sed -i s/66/67/ blob.S", 1), "a=failed");
}

#[test]
fn registering_counts_for_other_suites_only_if_it_does_more() {
    require_watching!();
    let lists = "enable_language(CXX)\nfind_package(GTest REQUIRED)\nt(unit a.cpp b.cpp)\ntarget_link_libraries(unit GTest::gtest_main)";
    let a = "#include <gtest/gtest.h>\n#include <xmmintrin.h>\nstatic const std::vector<int> sizes = {1};
        struct Add : testing::TestWithParam<int> {};\nTEST_P(Add, a) {}
        INSTANTIATE_TEST_SUITE_P(All, Add, testing::ValuesIn(sizes));\n";
    let b = "#include <gtest/gtest.h>\nTEST(Tiny, b) { volatile float x = 1e-38f; EXPECT_TRUE(x / 100 > 0); }\n";
    let project = Project::cmake(lists, &[("a.cpp", a), ("b.cpp", b)]);
    project.record();
    project.after("echo 'TEST_P(Add, more) {}' >> a.cpp", 0);
    assert!(!project.read("out/results.json").contains("Tiny"));
    let flushes = "echo 'static int mode = (__builtin_ia32_ldmxcsr(0x9f80), 0);' >> a.cpp";
    assert_eq!(project.after(flushes, 1), "unit=failed");
}

#[test]
fn python_code_that_runs_at_exit_counts() {
    require_watching!();
    let module = "class A:\n    def __del__(self):\n        pass\nONE = A()\n";
    let project = Project::commands("", &[("a", "python3 -c 'import lib' 2>&1 | (! grep Error)")]);
    project.write("lib.py", module);
    project.record();
    assert_eq!(project.after("sed -i s/pass/unknown/ lib.py", 1), "a=failed");
}

#[test]
fn a_test_that_only_watching_fails_runs_unwatched() {
    require_watching!();
    let project =
        Project::commands("env = { PYTHONPATH = 'tools' }", &[("a", "cat $PYTHONPATH/tool.py")]);
    project.write("tools/tool.py", "");
    assert_has(&project.record(), &["PYTHONPATH"]);

    let timer = "#include <fcntl.h>\n#include <signal.h>\n#include <unistd.h>\nvoid tick(int x) {}
        int main(void) {
          sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, 0);
          ualarm(200, 200);
          for (int i = 0; i < 5000; i++) if (close(open(\"a\", O_RDONLY))) return 1;
        }";
    let project = Project::cmake("t(a a.c)", &[("a.c", timer)]);
    (0..3).for_each(|_| _ = project.record());
}
