//! Each rocsift.toml of docs/migration.md, on a small project of the same shape.

use rocsift_testkit::require;
use serde_json::Value;

use crate::project::{GEMM, Project};

const PAGE: &str = include_str!("../../../docs/migration.md");
const TOML: &str = "```toml\n";

fn config(heading: &str) -> (&'static str, &'static str) {
    let section = PAGE.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    ("rocsift.toml", section.split_once(TOML).unwrap().1.split_once("```").unwrap().0)
}

/// `SUITE: NAME` for each test of a plan that has this decision.
fn decided(project: &Project, flags: &str, decision: &str) -> Vec<String> {
    let plan: Value =
        serde_json::from_str(&project.ok(&format!("rocsift select --format json {flags}")))
            .unwrap();
    let tests = plan["tests"].as_array().unwrap().iter().filter(|it| it["decision"] == decision);
    tests.map(|it| ["suite", "name"].map(|key| it[key].as_str().unwrap()).join(": ")).collect()
}

#[test]
fn the_page_has_no_other_configuration() {
    assert_eq!(PAGE.matches(TOML).count(), 4);
}

#[test]
fn composable_kernel() {
    require!("cmake", "ninja", "git");
    let project = Project::below("projects/ck", &[GEMM, &[config("Composable Kernel")]].concat());
    project.ok("cmake -G Ninja -S projects/ck -B projects/ck/build");
    project.change("(cd projects/ck && echo >> tiles.in && mkdir -p script/monitor && echo > script/monitor/a.sh)");
    project.ok("rocsift run -C projects/ck --out out");
    assert_eq!(project.results("out"), ["ctest gemm_small passed"]);
}

#[test]
fn jax() {
    require!("git", "pytest");
    let tests = "import os, pytest, jax.lax\n\
        def gpus() -> int: return len(os.environ['ROCR_VISIBLE_DEVICES'].split(','))\n\
        def test_one() -> None: assert gpus() == 1\n\
        def test_tpu() -> None: pytest.skip('needs a TPU')\n\
        @pytest.mark.multiaccelerator\ndef test_two() -> None: assert gpus() == 2\n";
    let project = Project::with(&[
        config("JAX"),
        ("pyproject.toml", "[tool.pytest.ini_options]\npython_files = '*_test.py'\n"),
        ("jax/__init__.py", ""),
        ("jax/lax.py", ""),
        ("tests/lax_test.py", tests),
        ("tests/other_test.py", "def test_other() -> None: ...\n"),
    ]);
    project.change("echo >> jax/lax.py");
    project.gpus(&["gfx942"]);
    let base = "--base origin/develop";
    assert_eq!(decided(&project, base, "incompatible"), ["multi: tests/lax_test.py"]);

    project.gpus(&["gfx942", "gfx942"]);
    project.ok(&format!("rocsift run {base} --pytest-json --out out/bundle"));
    let expected = [
        "multi tests/lax_test.py::test_two passed",
        "single tests/lax_test.py::test_one passed",
        "single tests/lax_test.py::test_tpu skipped",
    ];
    assert_eq!(project.results("out/bundle"), expected);
    assert!(project.read("out/bundle/summary.md").contains("TPU-Only"));
}

#[test]
fn triton() {
    require!("cmake", "ninja", "git", "lit", "pytest");
    let lists = "cmake_minimum_required(VERSION 3.25)\nproject(triton C)\nenable_testing()\n\
        add_executable(triton-opt opt.c)\nadd_executable(unit unit.c)\nadd_test(NAME unit COMMAND unit)\n\
        configure_file(test/lit.site.cfg.py.in test/lit.site.cfg.py)\n";
    let site = "import lit.formats\nconfig.name = 'TRITON'\nconfig.suffixes = ['.mlir']\n\
        config.test_format = lit.formats.ShTest()\nconfig.test_source_root = '@CMAKE_SOURCE_DIR@/test'\n\
        config.test_exec_root = '@CMAKE_BINARY_DIR@/test'\n\
        config.substitutions.append(('triton-opt', '@CMAKE_BINARY_DIR@/triton-opt'))\n";
    let (main, test) = ("int main(void) { return 0; }\n", "def test() -> None: ...\n");
    let project = Project::with(&[
        config("Triton"),
        ("CMakeLists.txt", lists),
        ("opt.c", main),
        ("unit.c", main),
        ("test/lit.site.cfg.py.in", site),
        ("test/dot.mlir", "// RUN: triton-opt %s --convert=arch=gfx942\n"),
        ("python/test/unit/language/test_core.py", test),
        ("python/test/unit/language/test_mxfp.py", test),
    ]);
    project.ok("cmake -G Ninja -B build/cmake.linux-x86_64-cpython-3.12");
    assert_eq!(
        decided(&project, "--changed opt.c --arch gfx942", "run"),
        ["lit: TRITON :: dot.mlir"]
    );
    let python = "--changed python/test/unit/language --arch gfx942";
    assert_eq!(decided(&project, python, "run").len(), 2);
    assert_eq!(decided(&project, python, "incompatible"), ["python: language/test_mxfp.py"]);
    project.ok("rocsift run --all --arch none --out out");
    assert_eq!(project.results("out"), ["lit TRITON :: dot.mlir passed", "unit unit passed"]);
}

#[test]
fn libceed() {
    require!("git", "make", "cc");
    let jit = "include/ceed/jit-source/hip/basis.h";
    let junit = "import os, sys\nprint('1..1', 'ok' if os.path.exists('out/' + sys.argv[1]) else 'not ok', sep='\\n')\n";
    let project = Project::with(&[
        config("libCEED"),
        ("Makefile", "prove:\n\tmkdir -p out && cd out && touch t100 t500-f ex1\n"),
        ("tests/junit.py", junit),
        (jit, ""),
        ("interface/ceed.c", ""),
        ("tests/t100.c", ""),
        ("tests/t500-f.f90", ""),
        ("examples/ceed/ex1.c", ""),
        ("python/ceed.py", ""),
    ]);
    project.gpus(&["gfx942"]);
    project.ok("rocsift run --changed interface/ceed.c --out out/bundle");
    assert_eq!(project.results("out/bundle").len(), 3 * (2 + 3));
    let count =
        |file: &str, decision| decided(&project, &format!("--changed {file}"), decision).len();
    assert_eq!((count(jit, "run"), count(jit, "incompatible")), (3 * 3, 0));
    assert_eq!((count("tests/t100.c", "run"), count("tests/t100.c", "incompatible")), (2 + 3, 3));
    assert_eq!(count("python/ceed.py", "run"), 0);
}
