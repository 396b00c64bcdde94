//! The same faults through each real runner, on stand-in GPUs.

use std::time::Duration;

use rocsift_runner::{
    CommandTest, Fault, Job, Kind, Listed, Options, Report, StressOptions, Suite, Tree, adapter,
    execute, stress,
};
use rocsift_testkit::{Scratch, require};

use super::rig::{PRELUDE, assert_gone, stand_in_gpus};

/// What each test does, by its name.
const ACTS: &str = r#"cd "${0%/*}"
case $1 in
pinned*) meet pinned 2; [ "$HIP_VISIBLE_DEVICES" = 0 ] && hold "gpu$ROCR_VISIBLE_DEVICES" ;;
fault) echo 'Memory access fault by GPU node-1' >&2; exit 1 ;;
flaky) [ -e tried ] || { >tried; exit 1; } ;;
stuck) [ -e pids ] && exit 1; sleep 99 & echo $! $$ >pids; wait ;;
dies) [ -e died ] && exit; >died; sed -i "$((ROCR_VISIBLE_DEVICES + 1))d" rocm/gpus
      echo 'HW Exception by GPU node-1 reason :GPU Hang'; exit 1 ;;
racy) [ "$AMD_SERIALIZE_KERNEL" = 3 ] ;;
esac"#;

struct Project {
    dir: Scratch,
    suite: Suite,
    options: Options,
}

impl Project {
    fn new(kind: Kind, names: &[&str]) -> Self {
        let dir = Scratch::with(&[]);
        let act = dir.script("act", &format!("{PRELUDE}{ACTS}")).display().to_string();
        let mut suite = Suite::new("suite", kind, dir.path("tests"));
        let each =
            |line: &dyn Fn(&str) -> String| names.iter().map(|it| line(it)).collect::<String>();
        std::fs::create_dir(&suite.dir).unwrap();
        match kind {
            Kind::Ctest => {
                let tests = each(&|name| format!("add_test({name} {act} {name})\n"));
                dir.write("tests/CTestTestfile.cmake", tests);
            }
            Kind::Pytest => {
                let run = |name: &str| format!("subprocess.run(['{act}', '{name}'], check=True)");
                let tests = each(&|name| format!("def test_{name}(): {}\n", run(name)));
                dir.write("tests/test_all.py", format!("import subprocess\n{tests}"));
            }
            Kind::Lit => {
                let config = "import lit.formats\nconfig.name = 's'\nconfig.suffixes = ['.test']\n\
                              config.test_format = lit.formats.ShTest()\n";
                dir.write("tests/lit.cfg.py", config);
                for name in names {
                    dir.write(format!("tests/{name}.test"), format!("RUN: {act} {name}\n"));
                }
            }
            _ => suite.tests.extend(names.iter().map(|&name| {
                let mut test = CommandTest::default();
                (test.name, test.command) = (name.into(), vec![act.clone(), name.into()]);
                test
            })),
        }
        let mut options = Options::new(dir.path("out"));
        options.devices = Some(stand_in_gpus(&dir, &["gfx942"; 2]));
        (options.retries, options.timeout) = (1, Some(Duration::from_secs(120)));
        Self { dir, suite, options }
    }

    fn with_jobs<T>(&self, run: impl FnOnce(&[Listed<'_>], &[Job]) -> T) -> T {
        let mut tree = Tree::new(self.dir.root(), self.dir.path("scratch"));
        tree.build = (self.suite.kind == Kind::Ctest).then(|| self.suite.dir.clone());
        let mut runner = adapter(&self.suite, &tree);
        let inventory = runner.list().unwrap();
        let mut jobs: Vec<_> = (0..inventory.tests.len()).map(|test| Job::new(0, test)).collect();
        jobs.iter_mut().for_each(|job| job.gpus = 1);
        run(&[Listed::new(&self.suite, &*runner, &inventory)], &jobs)
    }

    fn run(&self) -> Report {
        let run =
            |suites: &[Listed<'_>], jobs: &[Job]| execute(suites, jobs, &self.options, &|_| ());
        let report = self.with_jobs(run).unwrap();
        assert!(report.problems.is_empty(), "{:?}", report.problems);
        report
    }
}

/// Checks the status, then that of the first attempt and its fault.
#[track_caller]
fn check(report: &Report, name: &str, expected: (&str, &str, Option<Fault>)) {
    let result = report.results.iter().find(|result| result.name.contains(name)).unwrap();
    let first = &result.attempts[0];
    assert_eq!(
        (result.status.as_str(), first.status.as_str(), first.fault),
        expected,
        "{result:?}"
    );
}

fn check_every_fault(kind: Kind) {
    let report = Project::new(kind, &["pinned_a", "pinned_b", "fault", "flaky"]).run();
    check(&report, "pinned_a", ("passed", "passed", None));
    check(&report, "pinned_b", ("passed", "passed", None));
    check(&report, "fault", ("failed", "failed", Some(Fault::MemoryFault)));
    check(&report, "flaky", ("flaky", "failed", None));

    let report = Project::new(kind, &["dies"]).run();
    check(&report, "dies", ("flaky", "failed", Some(Fault::GpuHang)));
    assert_eq!(report.retired, report.results[0].attempts[0].gpus);
    assert_ne!(report.retired, report.results[0].attempts[1].gpus);

    let mut project = Project::new(kind, &["stuck"]);
    (project.options.retries, project.options.timeout) = (0, Some(Duration::from_secs(3)));
    check(&project.run(), "stuck", ("timed-out", "timed-out", None));
    assert_gone(&project.dir.path("pids"));

    let (project, mut how) = (Project::new(kind, &["racy"]), StressOptions::new(1));
    (how.repeat, how.copies) = (Some(1), 2);
    let report =
        project.with_jobs(|suites, jobs| stress(suites, jobs, &project.options, &how, &|_| ()));
    let racy = report.unwrap().tests.remove(0);
    let vanished = [racy.serialised, racy.alone].map(|diagnosis| diagnosis.unwrap().vanished);
    assert_eq!((racy.rate.failures, vanished), (2, [true, false]));
}

#[test]
fn through_ctest() {
    require!("ctest");
    check_every_fault(Kind::Ctest);
}

#[test]
fn through_pytest() {
    require!("pytest");
    check_every_fault(Kind::Pytest);
}

#[test]
fn pytest_goes_on_after_each_crash_with_the_pin_set_before_any_import() {
    require!("pytest");
    let project = Project::new(Kind::Pytest, &[]);
    let tests = "import os\nPIN = os.environ['ROCR_VISIBLE_DEVICES']\n\
                 def test_exit(): os._exit(0)\ndef test_abort(): os.abort()\n\
                 def test_last(): assert PIN in ('0', '1')\n";
    project.dir.write("tests/test_all.py", tests);
    let report = project.run();
    check(&report, "test_exit", ("crashed", "crashed", None));
    check(&report, "test_abort", ("crashed", "crashed", None));
    check(&report, "test_last", ("passed", "passed", None));
}
