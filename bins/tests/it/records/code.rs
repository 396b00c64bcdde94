//! Executed code, from the run that records it to the runs that it spares.

use rocsift_testkit::require;

use super::{RUN, require_watching};
use crate::project::{Project, assert_has, pairs};

const MATH: &str = "static const int tiles[] = {16, 32, 64, 128};
int tile(int i) { return tiles[i]; }
int add(int a, int b) { return a + b; }
int limit = 3;
int spare(void) { return limit; }
";

/// Tests `add` and `tile`, which each call one function of a shared library.
fn library(more: &str) -> Project {
    let lists = format!(
        "add_library(math SHARED math.c)\nlink_libraries(math)\nt(add add.c)\nt(tile tile.c)\n{more}"
    );
    let add = "int add(int, int); int main(void) { return add(2, 3) != 5; }";
    let tile = "int tile(int); int main(void) { return tile(2) != 64; }";
    Project::cmake(&lists, &[("math.c", MATH), ("add.c", add), ("tile.c", tile)])
}

fn why(project: &Project, test: &str) -> String {
    project.expect(0, &format!("rocsift why {test} --base HEAD --records .machine/store"))
}

#[test]
fn a_test_runs_for_the_functions_and_tables_that_it_uses() {
    require!("cmake", "ninja");
    require_watching!();
    let project = library("");
    project.record();
    assert_eq!(project.after("sed -i 's/a + b/a - b/' math.c", 1), "add=failed");
    assert_has(&why(&project, "add"), &["the function add in math.c", "libmath.so"]);
    assert_has(&why(&project, "tile --built"), &["nothing that it used has changed"]);
    assert_eq!(project.trying("git checkout -q . && sed -i s/64/48/ math.c", 1), "tile=failed");
    assert_eq!(project.trying("sed -i '1i int first(int x) { return x * x; }' math.c", 0), "");
}

#[test]
fn a_whole_file_counts_where_it_is_stripped_or_read() {
    require!("cmake", "ninja", "nm");
    require_watching!();
    let reader = "add_test(NAME reader COMMAND sh -c \"./add && nm libmath.so | grep spare\")";
    let project = library(reader);
    project.record();
    assert_eq!(project.after("sed -i s/spare/other/ math.c", 1), "reader=failed");
    assert_has(&why(&project, "reader"), &["counts as a whole", "also read it"]);

    let project = library("target_link_options(math PRIVATE -s)");
    project.record();
    assert_eq!(project.after("sed -i s/64/48/ math.c", 1), "add=passed tile=failed");
    assert_has(&why(&project, "add"), &["counts as a whole because it is stripped"]);
}

#[test]
fn what_the_loader_finds_counts() {
    require!("cmake", "ninja");
    require_watching!();
    let lists = "add_library(first SHARED first.c)\nadd_library(plugin MODULE plugin.c)
        target_link_options(first INTERFACE -Wl,--no-as-needed)
        t(says says.c)\ntarget_link_libraries(says first)\nt(loads loads.c)";
    let loads = r#"#include <dlfcn.h>
        int main(void) { void *plugin = dlopen("./libplugin.so", RTLD_NOW);
          return !plugin || *(int *)dlsym(plugin, "value") != 1 || dlsym(plugin, "absent"); }"#;
    let files = [
        ("first.c", "int unused(void) { return 1; }\n"),
        ("says.c", "int atoi(const char *); int main(int n, char **v) { return atoi(v[0]); }"),
        ("plugin.c", "int value = 1, other = 2; int unused(void) { return value + other; }\n"),
        ("loads.c", loads),
    ];
    let project = Project::cmake(lists, &files);
    project.record();
    for (change, expected) in [
        ("echo 'int atoi(const char *text) { return 1; }' >> first.c", "says=failed"),
        ("sed -i 's/value = 1/value = 5/' plugin.c", "loads=failed"),
        ("echo 'int absent;' >> plugin.c", "loads=failed"),
        ("echo 'int nowhere(void); int f(void) { return nowhere(); }' >> plugin.c", "loads=failed"),
        (
            "sed -i 's/other = 2/other = 5/' plugin.c; echo 'int g(void) { return 0; }' >> first.c",
            "",
        ),
    ] {
        assert_eq!(project.trying(change, (!expected.is_empty()).into()), expected, "{change}");
    }
}

#[test]
fn the_suites_of_one_program_are_selected_apart() {
    require!("cmake", "ninja", "g++");
    require_watching!();
    let lists = "enable_language(CXX)\nfind_package(GTest REQUIRED)\nadd_library(math math.c)
        t(unit add.cpp tile.cpp)\ntarget_link_libraries(unit math GTest::gtest_main)";
    let head = "#include <gtest/gtest.h>\nextern \"C\" int add(int, int), tile(int), limit;\n";
    let add =
        format!("{head}TEST(Add, small) {{ EXPECT_EQ(add(2, 3), 5); EXPECT_EQ(limit, 3); }}\n");
    let tile = format!("{head}TEST(Tile, third) {{ EXPECT_EQ(tile(2), 64); }}\n");
    let project =
        Project::cmake(lists, &[("math.c", MATH), ("add.cpp", &add), ("tile.cpp", &tile)]);
    project.record();
    let cases = |change: &str, status| {
        project.trying(change, status);
        let results = project.json_file("out/results.json");
        results["tests"].get(0).map(|it| pairs(&it["cases"], "name", "status")).unwrap_or_default()
    };
    assert_eq!(cases("sed -i 's/a + b/a - b/' math.c", 1), "Add.small=failed");
    assert_eq!(cases("sed -i 's/return limit/return 0/' math.c", 0), "");
    let new = "echo 'TEST(New, one) { FAIL(); }' >> tile.cpp";
    assert_eq!(cases(new, 1), "New.one=failed Tile.third=passed");
    // A suite gains a case in a file that had none of its cases.
    let stray = "echo 'TEST(Add, more) { FAIL(); }' >> tile.cpp";
    assert_eq!(cases(stray, 1), "Add.more=failed Add.small=passed Tile.third=passed");
    let initializer = "echo 'static int raised = ++limit;' >> tile.cpp";
    assert_eq!(cases(initializer, 1), "Add.small=failed Tile.third=passed");

    // A shadow run says which suites it would have spared.
    project.sh("sed -i 's/16/17/' math.c");
    project.expect(0, &format!("{RUN} --base HEAD --shadow"));
    let selection = project.json_file("out/selection.json");
    assert_eq!(selection["tests"][0]["spared_suites"], serde_json::json!(["Add"]));
}

#[test]
fn a_python_test_runs_for_the_bodies_that_it_ran_and_for_the_rest_of_the_module() {
    require!("pytest");
    require_watching!();
    let module = "SCALE = 1\ndef add(a, b):\n    return a + b\ndef mul(a, b):\n    return a * b * SCALE\n\
                  def unused():\n    return 0\n";
    let project = Project::with(&[
        ("pytest.ini", "[pytest]\npythonpath = .\n"),
        ("pkg/__init__.py", module),
        ("test_add.py", "import pkg\ndef test_it(): assert pkg.add(2, 3) == 5\n"),
        ("test_mul.py", "import pkg\ndef test_it(): assert pkg.mul(2, 3) == 6\n"),
    ]);
    project.record();
    let edit = |edit: &str| format!("git checkout -q . && sed -i 's/{edit}/' pkg/__init__.py");
    assert_eq!(project.after(&edit("a + b/a - b"), 1), "test_add.py::test_it=failed");
    assert_has(&why(&project, "test_add.py"), &["the function add in pkg/__init__.py"]);
    assert_eq!(project.after(&edit("return 0/return 1"), 0), "");
    let both = "test_add.py::test_it=passed test_mul.py::test_it=failed";
    assert_eq!(project.after(&edit("SCALE = 1/SCALE = 2"), 1), both);
    // A parser takes this, and Python's compiler does not.
    assert_eq!(project.after(&edit("return 0/break"), 1), "test_add.py=failed test_mul.py=failed");
}

#[test]
fn a_library_that_python_loads_is_host_code() {
    require!("cmake", "ninja", "pytest");
    require_watching!();
    let test = |call: &str| {
        format!("import ctypes\ndef test_it(): assert ctypes.CDLL('build/libmath.so').{call}")
    };
    let (add, tile) = (test("add(2, 3) == 5"), test("tile(2) == 64"));
    let files = [
        ("math.c", MATH),
        ("pytest.ini", "[pytest]\n"),
        ("test_add.py", &add),
        ("test_tile.py", &tile),
    ];
    let project = Project::cmake("add_library(math SHARED math.c)", &files);
    project.record();
    assert_eq!(project.after("sed -i s/64/48/ math.c", 1), "test_tile.py::test_it=failed");
}

#[test]
fn the_summary_says_how_much_gpu_time_was_spared() {
    require!("cmake", "ninja");
    require_watching!();
    let project = library("");
    project.write("rocsift.toml", "[[suite]]\nname = 'ctest'\nkind = 'ctest'\ngpus = 1\n");
    project.set_gpus(&["gfx90a"]);
    project.record();
    assert_eq!(project.after("sed -i s/16/17/ math.c", 0), "tile=passed");
    assert_has(&project.read("out/summary.md"), &["GPU minutes"]);
    let manifest = project.json_file("out/manifest.json");
    assert!(manifest["selection"]["spared_gpu_seconds"].as_f64().unwrap() > 0.0, "{manifest}");
}

#[test]
fn the_audit_breaks_one_function_at_a_time() {
    require!("cmake", "ninja");
    require_watching!();
    let project = library("");
    let found = project.json(0, "rocsift audit --mutate 9 --functions --path math.c --format json");
    let row = |it: &serde_json::Value| {
        let records = &it["records"];
        format!("{} {} {}/{}", it["function"], it["failed"], records["with"], records["without"])
    };
    let mut rows: Vec<_> = found["mutations"].as_array().unwrap().iter().map(row).collect();
    rows.sort();
    assert_eq!(rows, [r#""add" 1 1/2"#, r#""spare" 0 0/2"#, r#""tile" 1 1/2"#]);
}

#[test]
fn a_module_does_not_find_a_name_in_another_that_was_loaded_locally() {
    require!("cmake", "ninja");
    require_watching!();
    let lists =
        "add_library(blas MODULE blas.c)\nadd_library(solver MODULE solver.c)\nt(loads loads.c)";
    let loads = r#"#include <dlfcn.h>
        int main(void) { return !dlopen("./libblas.so", RTLD_NOW) || !dlopen("./libsolver.so", RTLD_NOW); }"#;
    let files = [
        ("blas.c", "int dot(void) { return 1; }\n"),
        (
            "solver.c",
            "int puts(const char *), dot(void);\nint solve(void) { return puts(\"\"); }\n",
        ),
        ("loads.c", loads),
    ];
    let project = Project::cmake(lists, &files);
    project.record();
    let add = |body| {
        format!("echo 'int getchar(void); int refine(void) {{ return {body}; }}' >> solver.c")
    };
    assert_eq!(project.trying(&add("dot()"), 1), "loads=failed");
    assert_eq!(project.trying(&add("getchar()"), 0), "");
}

#[test]
fn a_module_counts_whole_if_it_is_run_by_a_relative_name_or_read_during_an_import() {
    require!("pytest");
    require_watching!();
    let runs = "import runpy\ndef test(monkeypatch):\n    monkeypatch.chdir('examples')\n    runpy.run_path('demo.py')\n";
    let reads =
        "import kern\nTEXT = open(kern.__file__).read()\ndef test(): assert '2' not in TEXT\n";
    let project = Project::with(&[
        ("pytest.ini", "[pytest]\npythonpath = .\n"),
        ("examples/demo.py", "def main():\n    assert 1 == True\nmain()\n"),
        ("kern.py", "def unused():\n    return 1\n"),
        ("test_runs.py", runs),
        ("test_reads.py", reads),
    ]);
    project.record();
    assert_eq!(project.trying("sed -i s/1/2/ examples/demo.py", 1), "test_runs.py::test=failed");
    assert_eq!(project.trying("sed -i s/1/2/ kern.py", 1), "test_reads.py::test=failed");
}
