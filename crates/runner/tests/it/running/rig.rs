//! An adapter of shell scripts, written as a third party would, and a stand-in rocminfo.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rocsift_gpu_detect::Probe;
use rocsift_inventory::{Inventory, Test};
use rocsift_runner::*;
use rocsift_testkit::Scratch;

/// `meet NAME N` waits until N tests have called it. `hold NAME` fails if two tests overlap in it.
pub(super) const PRELUDE: &str = r#"
meet() { echo >>"$1.met"; until [ "$(wc -l <"$1.met")" -ge "$2" ]; do sleep 0.01; done; }
hold() { mkdir "$1.held" || exit 9; sleep 0.03; rmdir "$1.held"; }
"#;

/// One agent for each line of `gpus`, which holds an architecture and a serial number.
const ROCMINFO: &str = r#"cd "${0%/*}"; [ -e broken ] && exit 8
printf 'Agent 1\n Node: 0\n Device Type: CPU\n'; n=1
while read -r arch id; do
  printf 'Agent %s\n Uuid: GPU-%016d\n Node: %s\n Device Type: GPU\n' $((n + 1)) "$id" $n
  printf ' ISA 1\n  Name: amdgcn-amd-amdhsa--%s\n' "$arch"; n=$((n + 1))
done <gpus; echo '*** Done ***'"#;

pub(super) fn stand_in_gpus(dir: &Scratch, archs: &[&str]) -> Devices {
    let lines = archs.iter().enumerate().map(|(id, arch)| format!("{arch} {id}\n"));
    dir.write("rocm/gpus", lines.collect::<String>());
    dir.script("rocm/rocminfo", ROCMINFO);
    let probe = Probe::new().env_clear().env([("PATH", dir.path("rocm"))]);
    Devices::new(probe.run().unwrap(), probe)
}

#[derive(Default)]
pub(super) struct Script {
    pub(super) text: String,
    pub(super) wants: Constraints,
    pub(super) cases: Option<Vec<String>>,
}

pub(super) struct Rig {
    pub(super) dir: Scratch,
    pub(super) suite: Suite,
    pub(super) inventory: Inventory,
    pub(super) scripts: Vec<Script>,
    pub(super) jobs: Vec<Job>,
    pub(super) options: Options,
    /// Run when a worker is finished.
    pub(super) ending: Option<&'static str>,
}

impl Rig {
    /// Tests as `(name, script)`. Each notes its name in `ran` first. An empty one starts nothing.
    pub(super) fn new(tests: &[(&str, &str)]) -> Self {
        let dir = Scratch::with(&[("ran", "")]);
        let mut inventory = Inventory::default();
        inventory.tests = tests.iter().map(|(name, _)| Test::new(*name, Vec::new())).collect();
        let script = |&(_, text): &(&str, &str)| Script { text: text.into(), ..Script::default() };
        let mut suite = Suite::new("sh", Kind::Command, dir.root());
        // Only ends tests that a bug leaves waiting.
        suite.timeout = Some(Duration::from_secs(60));
        let jobs = (0..tests.len()).map(|test| Job::new(0, test)).collect();
        let (options, scripts) =
            (Options::new(dir.path("out")), tests.iter().map(script).collect());
        Self { dir, suite, inventory, scripts, jobs, options, ending: None }
    }

    /// Gives the machine these GPUs, and has every test need one.
    pub(super) fn on(mut self, archs: &[&str]) -> Self {
        self.options.devices = Some(stand_in_gpus(&self.dir, archs));
        self.jobs.iter_mut().for_each(|job| job.gpus = 1);
        self
    }

    pub(super) fn parallel(mut self, jobs: usize) -> Self {
        self.options.jobs = Some(jobs);
        self
    }

    pub(super) fn cases(mut self, test: usize, names: &[&str]) -> Self {
        self.scripts[test].cases = Some(names.iter().map(|&name| name.into()).collect());
        self
    }

    pub(super) fn listed(&self) -> [Listed<'_>; 1] {
        [Listed::new(&self.suite, self, &self.inventory)]
    }

    pub(super) fn try_run(&self) -> Result<Report, Error> {
        execute(&self.listed(), &self.jobs, &self.options, &|_| ())
    }

    pub(super) fn run(&self) -> Report {
        self.try_run().unwrap()
    }

    /// The names that ran since the last call, in order.
    pub(super) fn ran(&self) -> String {
        let names = self.dir.read("ran").split_whitespace().collect::<Vec<_>>().join(" ");
        self.dir.write("ran", "");
        names
    }
}

impl Adapter for Rig {
    fn list(&mut self) -> Result<Inventory, Error> {
        Ok(self.inventory.clone())
    }

    fn constraints(&self, test: usize) -> Constraints {
        self.scripts[test].wants.clone()
    }

    fn repeat(&self, case: Case<'_>) -> Launch {
        let script = format!("{PRELUDE}echo \"$0\" >>ran\n{}", self.scripts[case.test].text);
        let name = case.name.unwrap_or(&self.inventory.tests[case.test].name);
        Launch::in_suite(&self.suite, "sh").args(["-c", &script, name])
    }

    fn open<'a>(&'a self, context: &Context<'a>) -> Result<Box<dyn Worker + 'a>, Error> {
        Ok(Box::new(Shell(self, context.clone())))
    }
}

struct Shell<'a>(&'a Rig, Context<'a>);

impl Worker for Shell<'_> {
    fn expand(&mut self, test: usize) -> Result<Expansion, Error> {
        Ok(self.0.scripts[test].cases.clone().map_or(Expansion::Whole, Expansion::Cases))
    }

    fn run(&mut self, task: &Task<'_>) -> Result<Outcome, Error> {
        let mut log = Log::default();
        let launch = match self.0.scripts[task.case.test].text.as_str() {
            "" => return Ok(Outcome::new(Status::Passed, log)),
            "missing" => Launch::new("/no/such/program"),
            "panic" => panic!("a bug in an adapter"),
            _ => self.0.repeat(task.case).env("WORKER", &self.1.scratch),
        };
        Ok(match self.1.run(launch, task.limit, &mut log)? {
            End::Exited(77) => Outcome::new(Status::Skipped, log),
            end => Outcome::of_exit(end, log),
        })
    }

    fn finish(self: Box<Self>) -> Result<(), Error> {
        self.0.ending.map_or(Ok(()), |message| Err(Error::runner(message, &Log::default())))
    }
}

pub(super) fn statuses(report: &Report) -> String {
    let pairs = report.results.iter().map(|it| format!("{}:{}", it.name, it.status.as_str()));
    pairs.collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub(super) fn assert_green(report: &Report) {
    assert!(report.is_green(), "{report:#?}");
}

#[track_caller]
pub(super) fn eventually(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "waited in vain until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Waits until none of the processes whose ids the file lists is alive.
#[track_caller]
pub(super) fn assert_gone(pids: &Path) {
    let pids = fs::read_to_string(pids).unwrap();
    assert!(!pids.is_empty());
    for pid in pids.split_whitespace() {
        let stat = || fs::read_to_string(format!("/proc/{pid}/stat"));
        eventually("the process is gone", || !stat().is_ok_and(|stat| !stat.contains(") Z ")));
    }
}
