//! The modules, files, folders and libraries that Python's calls and strings name.

use crate::{check, one_of_each};

const PRELUDE: &str = "import os, sys, glob, subprocess, ctypes, pytest\n\
                       from pathlib import Path\nHERE = Path(__file__).parent\n";

#[track_caller]
fn check_each(lines: &[&str], files: &[(&str, &str)]) {
    for line in lines {
        check(&format!("{PRELUDE}{line}"), files);
    }
}

#[test]
fn each_call_opens_its_own_capability() {
    for (line, can) in [
        ("def f(x): subprocess.run([x, '--help'])", "slco"),
        ("def f(x): os.system('cat ' + x)", "slco"),
        ("def f(x): subprocess.check_output([sys.executable, x])", "slco"),
        ("c = ['ls']\nc.insert(0, x)\nsubprocess.run(c)", "slco"),
        ("from subprocess import *\ndef f(x): call(x)", "slco"),
        ("run = functools.partial(subprocess.run, check=True)", "slco"),
        ("def f(x): exec(x)", "slco"),
        ("def f(x): __import__(x)", "slco"),
        ("sys.argv[1:] = more", "slco"),
        ("def f(x): ctypes.CDLL(x)", "l"),
        ("subprocess.run(['hipcc', '-c', 'a.hip'])", "c"),
        ("import cupy\ndef f(x): cupy.RawKernel(x, 'k')", "c"),
        ("def f(x): open(x)", "o"),
        ("def f(x): x.read_text()", "o"),
        ("import numpy as np\ndef f(x): np.load(x)", "o"),
        ("list(map(open, names))", "o"),
        ("import configparser\ndef f(x): configparser.ConfigParser().read(x)", "o"),
        ("from urllib.request import urlopen\ndef f(x): urlopen(x)", "o"),
        ("import argparse\ndef f(x): argparse.FileType('r')(x)", "o"),
        ("import pathlib\ndef f(x): pathlib.Path.read_text(x)", "o"),
        ("def f(x): os.lstat(x)", "o"),
        ("def f(x): subprocess.run(['sha256sum', x])", "o"),
        ("def f(x): subprocess.run(['git', 'describe', x], cwd=HERE.parent / 'any')", ""),
        ("def f(x): open(x, 'w'); x.write_text(''); json.load(x); print('any/table.bin')", ""),
        ("def f(x, tmp_path): (tmp_path / x).read_text(); open(f'/proc/{x}/maps')", ""),
        ("import tempfile\nwith tempfile.TemporaryDirectory() as d: open(os.path.join(d, x))", ""),
        ("open(sys.argv[1]); ctypes.CDLL(None); KEYS = {'any': 1}", ""),
    ] {
        check_each(&[line], &one_of_each(can));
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
        &[("-tests/kern/__init__.py", ""), ("-tests/kern/a.py", ""), ("-tests/kern/a.txt", "")],
    );
    check_each(
        &["subprocess.run(['python', '-m', 'kern'])"],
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
        &["os.listdir(HERE / 'data')", "for f in (HERE / 'data').iterdir(): pass"],
        &[
            ("+tests/data/deep/new.txt", "ABSENT"),
            ("+tests/data/a.py", ""),
            ("-tests/other.txt", ""),
        ],
    );
    check_each(
        &["Loader(HERE / 'data')", "class T:\n    DIR = HERE / 'data'"],
        &[("?tests/data/a.txt", ""), ("-tests/other.txt", "")],
    );
    check_each(
        &["def read(name): return (HERE / 'data' / name).read_text()"],
        &[("?tests/data/a.md", ""), ("?tests/other.txt", ""), ("-tests/other.md", "")],
    );
}

#[test]
fn a_path_in_another_modules_variable() {
    let paths =
        "import os\nA = os.path.dirname(__file__) + '/a'\nB = os.path.dirname(__file__) + '/b'";
    let files =
        [("+src/paths.py", paths), ("+src/again.py", "from paths import A"), ("?src/a/x", "")];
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
fn make_can_do_anything_and_a_temporary_file_is_none_of_ours() {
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
        &[
            "import cupy; cupy.RawKernel((HERE / 'k.hip').read_text()); subprocess.run([HERE / 'tool'])",
        ],
        &[
            ("+tests/k.hip", "#include <lib/tile.h>"),
            ("?include/lib/tile.h", ""),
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
            "numpy.ctypeslib.load_library('libgemm', 'x')",
        ],
        &[("+build/lib/libgemm.so", "OUTPUT"), ("-build/lib/libconv.so", "OUTPUT")],
    );
    check_each(
        &["def f(ext): ctypes.CDLL(f'libgemm.{ext}')", "import torch\ntorch.ops.gemm.run()"],
        &[("?build/lib/libgemm.so", "OUTPUT"), ("-a.txt", "")],
    );
}

#[test]
fn a_switch_or_a_closing_tag_is_not_a_folder() {
    check_each(
        &["subprocess.run(['cmd', '/c', 'x'])", "write('<select>a</select>')"],
        &[("-lang/c/a.txt", ""), ("-api/select/a.txt", "")],
    );
    check_each(&["def f(root): os.listdir(root + '/c')"], &[("?lang/c/a.md", "")]);
}

#[test]
fn a_program_is_not_the_folder_of_its_name() {
    check_each(
        &[
            "subprocess.run(['gemm'])",
            "os.system('gemm --fast')",
            "start('gemm'); os.system('bin/gemm')",
        ],
        &[
            ("+build/bin/gemm", "OUTPUT"),
            ("-build/bin/conv", "OUTPUT"),
            ("-api/gemm/repl.py", "import harness"),
            ("-src/harness.py", ""),
        ],
    );
    check_each(&["os.walk('gemm')"], &[("+gemm/lib/0.txt", "")]);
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
