//! Modules, files, folders and libraries that strings name.

use rocsift_imports::Resolver;
use rocsift_inventory::{Inventory, Use};
use rocsift_testkit::Scratch;

use crate::{Reach, check, reach};

const PRELUDE: &str = "import os, sys, glob, subprocess, ctypes, pytest\n\
                       from pathlib import Path\nHERE = Path(__file__).parent\n";

#[track_caller]
fn check_each(lines: &[&str], files: &[(&str, &str)]) {
    for line in lines {
        check(&format!("{PRELUDE}{line}"), files);
    }
}

#[test]
fn modules() {
    check_each(
        &[
            "pytest.importorskip('kern.cli')",
            "subprocess.run([sys.executable, '-m', 'kern.cli'])",
            "os.system(f'{sys.executable} -m kern.cli --help')",
            "subprocess.run([sys.executable, '-c', 'import os; from kern import cli'])",
            "subprocess.run(['kern-cli', '--help'])",
            "patch('kern.cli.main')",
            "load('kern.cli:main')",
            "pytest_plugins = ['kern.cli']",
        ],
        &[("+src/kern/__init__.py", ""), ("+src/kern/cli.py", ""), ("-src/kern/other.py", "")],
    );
}

#[test]
fn a_modules_name_is_not_its_folder() {
    check_each(
        &["getLogger('kern')"],
        &[("+tests/kern/__init__.py", ""), ("-tests/kern/a.py", ""), ("-tests/kern/a.txt", "")],
    );
    check_each(
        &["run(['python', '-m', 'kern'])"],
        &[("+src/kern/__main__.py", ""), ("-src/kern/a.py", "")],
    );
}

#[test]
fn one_file_is_not_its_folder() {
    check_each(
        &[
            "(HERE / 'data' / 'a.txt').read_text()",
            "DATA = HERE / 'data'\nopen(DATA.joinpath('a.txt'))",
            "open(os.path.join(os.path.dirname(__file__), 'data', 'a.txt'))",
            "open('tests/data/a.txt')",
            "def f(root): open(root / 'data' / 'a.txt')",
            "os.system('cat tests/data/a.txt | wc')",
            "for n in ['a']: open(f'{HERE}/data/{n}.txt')",
        ],
        &[("+tests/data/a.txt", ""), ("-tests/data/b.txt", ""), ("-other/a.txt", "")],
    );
}

#[test]
fn a_folder_stands_for_all_in_it() {
    check_each(
        &[
            "os.listdir(HERE / 'data')",
            "for f in (HERE / 'data').iterdir(): pass",
            "def read(name): return (HERE / 'data' / name).read_text()",
            "Loader('tests/data')",
            "class T:\n    DIR = HERE / 'data'",
        ],
        &[
            ("+tests/data/deep/new.txt", "ABSENT"),
            ("+tests/data/script.py", "import lib"),
            ("+src/lib.py", ""),
            ("-tests/other.txt", ""),
        ],
    );
}

#[test]
fn a_path_in_another_modules_variable() {
    let paths =
        "import os\nA = os.path.dirname(__file__) + '/a'\nB = os.path.dirname(__file__) + '/b'";
    let files = [
        ("+src/paths.py", paths),
        ("+src/again.py", "from paths import A"),
        ("+src/a/x", ""),
        ("-src/b/x", ""),
    ];
    check_each(
        &["from again import A\nos.listdir(A)", "import again\nos.listdir(again.A)"],
        &files,
    );
}

#[test]
fn globs() {
    check_each(
        &["HERE.glob('cases/*.json')", "glob.glob('tests/cases/?.json')", "HERE.rglob('*.json')"],
        &[
            ("+tests/cases/a.json", ""),
            ("+tests/cases/b.json", "ABSENT"),
            ("-tests/cases/a.txt", ""),
        ],
    );
}

#[test]
fn a_whole_project_is_only_a_guess() {
    check_each(&["subprocess.run(['make'], cwd=HERE.parent)"], &[("?Makefile", "")]);
    check_each(&["def test(tmp_path): (tmp_path / 'a.txt').touch()"], &[("-a.txt", "")]);
}

#[test]
fn words_messages_and_data_are_not_paths() {
    check_each(
        &[
            "kind('tests', 'lib', '', '...', os.path.dirname('.'))",
            r"f(b'\x01\x00', re.compile('.*[.]txt'))",
            "def f(x): g(f'tally.{x}')",
        ],
        &[
            ("-tests/test_other.py", ""),
            ("-lib/test_it.py", ""),
            ("-tests/a.txt", ""),
            ("-tests/tally.txt.py", ""),
        ],
    );
}

#[test]
fn package_data() {
    check_each(
        &[
            "from importlib import resources\nresources.files('kern').joinpath('a.bin').read_bytes()",
            "import pkgutil\npkgutil.get_data('kern', 'a.bin')",
            "import kern\nopen(Path(kern.__file__).with_name('a.bin'))",
        ],
        &[("+src/kern/__init__.py", ""), ("+src/kern/a.bin", ""), ("-src/kern/b.bin", "")],
    );
}

#[test]
fn kernels_and_scripts_are_followed() {
    check_each(
        &["jit((HERE / 'k.hip').read_text()); subprocess.run([HERE / 'tool'])"],
        &[
            ("+tests/k.hip", "#include <lib/tile.h>"),
            ("+include/lib/tile.h", "  # include \"size.h\""),
            ("+include/lib/size.h", ""),
            ("-include/lib/other.h", ""),
            ("+tests/tool", "#!/bin/sh\npython3 \"$ROOT/tools/gen.py\""),
            ("+tools/gen.py", "import table"),
            ("+tools/table.py", ""),
        ],
    );
}

#[test]
fn libraries() {
    check_each(
        &[
            "ctypes.CDLL('libgemm.so')",
            "ctypes.CDLL(os.path.join(os.environ['BUILD'], 'libgemm.so'))",
            "import ctypes.util\nctypes.CDLL(ctypes.util.find_library('gemm'))",
            "def f(ext): ctypes.CDLL(f'libgemm.{ext}')",
            "numpy.ctypeslib.load_library('libgemm', 'x')",
            "import torch\ntorch.ops.gemm.run()",
            "ctypes.CDLL(str(next((HERE.parent / 'build').rglob('libgemm*'))))",
        ],
        &[("+build/lib/libgemm.so", "OUTPUT"), ("-build/lib/libconv.so", "OUTPUT")],
    );
}

#[test]
fn a_switch_or_a_closing_tag_is_not_a_folder() {
    check_each(
        &["subprocess.run(['cmd', '/c', 'x'])", "write('<select>a</select>')"],
        &[("-lang/c/a.txt", ""), ("-api/select/a.txt", "")],
    );
    check_each(&["def f(root): load(root + '/c')"], &[("?lang/c/a.txt", "")]);
    check_each(&["load('/select')", "load('a </select b')"], &[("?api/select/a.txt", "")]);
}

#[test]
fn a_helper_script_that_names_a_program_does_not_run_a_folder_of_that_name() {
    let project = Scratch::with(&[
        ("utils/run.py", "def f(bin): start(bin + '/clang')"),
        ("api/clang/repl.py", "import harness"),
        ("src/harness.py", ""),
        ("build/build.ninja", ""),
    ]);
    let program = project.path("build/bin/clang");
    for (outputs, harness) in [(vec![program], Reach::No), (vec![], Reach::Maybe)] {
        let mut resolver = Resolver::new(vec![project.path("src")], &outputs, &[])
            .in_project(project.root())
            .following_at_most(50);
        let mut inventory = Inventory::default();
        let used = resolver.file(&mut inventory, &project.path("utils/run.py"));
        assert_eq!(reach(&inventory, &used, &project.path("api/clang/repl.py")), Reach::Maybe);
        assert_eq!(reach(&inventory, &used, &project.path("src/harness.py")), harness);
    }
}

#[test]
fn a_helper_script_that_names_a_program_does_not_read_the_subproject_of_that_name() {
    let scripts = [
        ("start('clang')", Reach::No),
        ("def f(bin): start(bin + '/clang')", Reach::No),
        ("import os; os.walk('clang')", Reach::Yes),
        ("load('clang/lib/0.txt')", Reach::Yes),
    ];
    check_large_folder(&Scratch::with(&[("clang/CMakeLists.txt", "")]), &scripts);
}

#[test]
fn a_helper_script_may_read_a_data_folder_that_is_named_like_a_program() {
    let scripts =
        [("compare('clang')", Reach::Maybe), ("def f(top): compare(top + '/clang')", Reach::Maybe)];
    check_large_folder(&Scratch::with(&[]), &scripts);
}

/// Checks how each helper script reaches a file of the large folder `clang`, beside such a program.
fn check_large_folder(project: &Scratch, scripts: &[(&str, Reach)]) {
    project.write("build/build.ninja", "");
    for number in 0..=1000 {
        project.write(format!("clang/lib/{number}.txt"), "");
    }
    let outputs = [project.path("build/bin/clang")];
    for &(script, expected) in scripts {
        project.write("utils/run.py", script);
        let mut resolver =
            Resolver::new(vec![], &outputs, &[]).in_project(project.root()).following_at_most(50);
        let mut inventory = Inventory::default();
        let used = resolver.file(&mut inventory, &project.path("utils/run.py"));
        let found = reach(&inventory, &used, &project.path("clang/lib/0.txt"));
        assert_eq!(found, expected, "{script}");
    }
}

#[test]
fn programs() {
    check_each(
        &[
            "subprocess.run(['gemm'])",
            "os.system('gemm --fast')",
            "def f(x): subprocess.run([f'ge{x}'])",
            "def f(b): run(f'{b}/bin/gemm')",
        ],
        &[("+build/bin/gemm", "OUTPUT"), ("-build/bin/conv", "OUTPUT")],
    );
    for (program, is_unknown) in [("os.environ['TOOL']", true), ("sys.executable", false)] {
        let inventory = check(&format!("{PRELUDE}subprocess.run([{program}, 'x'])"), &[]);
        let mut uses = inventory.groups.iter().flat_map(|group| &group.uses);
        assert_eq!(uses.any(|used| *used == Use::AnyOutputUnlessNamed), is_unknown);
    }
}

#[test]
fn examples_count_only_where_doctest_runs_them() {
    let module = ("+src/a.py", "'''\n>>> import b\n'''");
    check("import a, doctest\ndoctest.testmod(a)", &[module, ("+src/b.py", "")]);
    check("import a", &[module, ("-src/b.py", "")]);
}

#[test]
fn a_lit_configuration_is_data() {
    check(
        "open('suite/lit.cfg.py')",
        &[
            ("+tests/suite/lit.cfg.py", "config.excludes = ['CMakeLists.txt']"),
            ("-CMakeLists.txt", ""),
        ],
    );
}
