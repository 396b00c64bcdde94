//! Records, from the run that makes them to the runs that they spare.

mod building;
mod code;
mod forks;
mod hidden;
mod jobs;
mod kinds;
mod pytest;
mod store;
mod watching;

use crate::project::Project;

/// The store lies beside the stand-in GPUs, where git does not look.
const RUN: &str = "rocsift run --records .machine/store --out out";

/// A program that fails unless the file `data/ARGUMENT` starts with 0.
const READER: &str = r#"#include <stdio.h>
int main(int n, char **v) { char p[64]; sprintf(p, "../data/%s", v[1]); return fgetc(fopen(p, "r")) != '0'; }
"#;

/// Fails a test if this machine lets nothing be watched.
macro_rules! require_watching {
    () => {
        let (mut child, watch) = rocsift_observe::Observer::default()
            .spawn(&mut std::process::Command::new("true"))
            .unwrap();
        child.wait().unwrap();
        rocsift_testkit::available("seccomp", watch.take().doubt.is_none());
    };
}
pub(crate) use require_watching;

impl Project {
    /// Tests `one` and `two`, which are one program that reads `data/1` or `data/2`.
    fn readers() -> Self {
        let lists = "add_executable(reader reader.c)\n\
                     add_test(NAME one COMMAND reader 1)\nadd_test(NAME two COMMAND reader 2)";
        Self::cmake(lists, &[("reader.c", READER), ("data/1", "0"), ("data/2", "0")])
    }

    /// The same without a build.
    fn greps() -> Self {
        let project = Self::commands("", &[("one", "grep 0 data/1"), ("two", "grep 0 data/2")]);
        project.sh("mkdir data; echo 0 > data/1; echo 0 > data/2");
        project
    }

    fn commit(&self) {
        self.sh("git add -A && git commit -q --allow-empty -m change");
    }

    /// Commits and runs everything, as the main branch's first job does.
    #[track_caller]
    fn record(&self) -> String {
        self.commit();
        self.expect(0, &format!("{RUN} --all"))
    }

    /// The results of a run after a shell line has changed the work tree.
    #[track_caller]
    fn after(&self, change: &str, status: i32) -> String {
        self.sh(change);
        self.expect(status, &format!("{RUN} --base HEAD"));
        self.results("out")
    }

    /// The same, and the work tree is then put back.
    #[track_caller]
    fn trying(&self, change: &str, status: i32) -> String {
        let results = self.after(change, status);
        self.sh("git checkout -q . && git clean -qfd");
        results
    }

    fn stored_files(&self) -> usize {
        self.sh("find .machine -name '*.set'").lines().count()
    }
}
