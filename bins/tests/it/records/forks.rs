//! A watched pytest starts once, and makes a copy of itself for each file.

use rocsift_testkit::require;

use super::{RUN, require_watching};
use crate::project::{Project, assert_has};

#[test]
fn pytest_starts_once_and_each_file_still_has_a_process_of_its_own() {
    require!("pytest");
    require_watching!();
    let test = |name: &str| {
        format!(
            "import lib, os\ndef test():\n    lib.calls += 1\n    \
             assert lib.calls == 1 and lib.cached() and open('{name}.txt').read() == '0'\n    \
             print('parent', os.getppid())\n"
        )
    };
    let lib = "import functools\ncalls = 0\n@functools.cache\ndef cached():\n    \
               return open('all.txt').read() == '0'\ndef unused():\n    return 1\n";
    let project = Project::with(&[("pytest.ini", "[pytest]\npythonpath = .\n"), ("lib.py", lib)]);
    project.write("all.txt", "0");
    for name in ["a", "b", "c"] {
        project.write(format!("test_{name}.py"), test(name));
        project.write(format!("{name}.txt"), "0");
    }
    project.commit();
    project.expect(0, &format!("{RUN} --all -j 1"));
    assert_eq!(
        project.sh("grep -rh '^parent' out/logs | sort | uniq -c").split_whitespace().next(),
        Some("3")
    );
    assert_eq!(project.trying("echo 1 > a.txt", 1), "test_a.py::test=failed");
    assert_eq!(project.trying("echo 1 > c.txt", 1), "test_c.py::test=failed");
    assert_eq!(project.trying("echo 1 > all.txt", 1).matches("failed").count(), 3);
    assert_eq!(project.trying("sed -i 's/return 1/return 2/' lib.py", 0), "");
}

#[test]
fn a_copy_of_pytest_that_ends_badly_fails_as_a_process_would() {
    require!("pytest");
    require_watching!();
    for (code, said) in [
        ("os._exit(0)", "exited with status 0"),
        ("os.abort()", "SIGABRT"),
        ("atexit.register(os._exit, 7)", "pytest exited with status 7 after its last test"),
    ] {
        let bad = format!("import atexit, os\ndef test(): {code}\n");
        let good = "def test(): pass\n";
        let files = [("test_a.py", good), ("test_b.py", &bad), ("test_c.py", good)];
        let project = Project::with(&files);
        project.write("pytest.ini", "[pytest]\n");
        project.commit();
        assert_has(&project.expect(1, &format!("{RUN} --all -j 1")), &[said]);
        assert_has(&project.results("out"), &["test_a.py::test=passed", "test_c.py::test=passed"]);
    }
}

#[test]
fn a_server_that_a_pytest_file_leaves_running_stays_that_files_work() {
    require!("pytest");
    require_watching!();
    let server = "import socket\ns = socket.socket(socket.AF_UNIX); s.bind('.machine/s'); s.listen()\n\
                  value = open('v.txt', 'rb').read(); print(flush=True)\n\
                  s.settimeout(30); s.accept()[0].send(value)\n";
    let starts = "import subprocess as s, sys\ndef test():\n    s.Popen([sys.executable, 'server.py'], \
                  start_new_session=True, stdout=s.PIPE, stderr=s.DEVNULL).stdout.readline()\n";
    let asks = "import os, socket\ndef test():\n    s = socket.socket(socket.AF_UNIX)\n    \
                s.connect('.machine/s'); os.remove('.machine/s'); assert s.recv(1) == b'0'\n";
    let files = [("server.py", server), ("test_a.py", starts), ("test_b.py", asks), ("v.txt", "0")];
    let project = Project::with(&files);
    project.write("pytest.ini", "[pytest]\n");
    project.commit();
    project.expect(0, &format!("mkdir -p .machine; {RUN} --all -j 1"));
    project.expect(1, &format!("echo 1 > v.txt; {RUN} --base HEAD -j 1"));
    assert_has(&project.results("out"), &["test_b.py::test=failed"]);
}

#[test]
fn a_copy_of_pytest_passes_what_a_process_would() {
    require!("pytest");
    require_watching!();
    let signals = "import os, signal\nold = signal.signal(15, signal.SIG_IGN)\n\
                   os.killpg(0, 15)\nsignal.signal(15, old)\n";
    let logs = "def pytest_configure(config):\n    \
                config.log = open('.machine/log', 'a')\n    config.log.write('x')\n";
    let project = Project::with(&[
        ("pytest.ini", "[pytest]\n"),
        ("conftest.py", logs),
        ("resource.py", "OURS = 1\n"),
        ("test_a.py", &format!("{signals}def test(): pass\n")),
        ("test_b.py", "import resource\ndef test(): assert resource.OURS\n"),
    ]);
    project.commit();
    project.expect(0, &format!("mkdir -p .machine; {RUN} --all -j 1"));
    assert_eq!(project.read(".machine/log"), "xx");

    let wrapper = "import os, sys, tempfile, pytest\nwith tempfile.TemporaryDirectory() as work:\n    \
                   os.environ['WORK'] = work\n    sys.exit(pytest.main(sys.argv[1:]))\n";
    project.write("wrapper", wrapper);
    project.write("conftest.py", "import os\nassert os.path.isdir(os.environ['WORK'])\n");
    let suite = "[[suite]]\nname = 'p'\nkind = 'pytest'\nprogram = ['python3', 'wrapper']\n";
    project.write("rocsift.toml", suite);
    project.commit();
    project.expect(0, &format!("{RUN} --all -j 1"));
}
