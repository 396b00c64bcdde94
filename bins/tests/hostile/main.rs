//! Hostile and broken input gets a clear answer from the real binary, in bounded memory.

mod bombs;
mod names;
mod special_files;

use std::fs;

use rocsift_testkit::Scratch;
use serde_json::Value;

/// 1.5 GiB of memory, and a deadline that only a hang can reach.
const GUARD: &str = r#"ulimit -d 1572864 && exec timeout --signal=KILL 200 "$@""#;

const LISTS: &str = "\
cmake_minimum_required(VERSION 3.21)
project(hostile C)
enable_testing()
include(more.cmake)
add_executable(a a.c)
add_test(NAME program COMMAND a)
add_test(NAME bystander COMMAND a_tool)
add_executable(a_tool tool.c)
";

/// A committed and configured project in `project/`, whose test `program` reads `a.h`.
struct Project {
    scratch: Scratch,
}

/// How rocsift ended, and what it printed.
struct Answer {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let project = Self { scratch: Scratch::with(&[]) };
        let usual = [
            (".gitignore", "/build\n"),
            ("CMakeLists.txt", LISTS),
            ("a.c", "#include \"a.h\"\nint main() {}\n"),
            ("a.h", ""),
            ("more.cmake", ""),
            ("tool.c", "int main() {}\n"),
        ];
        usual.iter().chain(files).for_each(|(name, text)| project.write(name, text));
        project
            .sh("git init -qb main && git add . && git commit -qm base && cmake -GNinja -B build");
        project
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        self.scratch.write(format!("project/{name}"), contents);
    }

    fn sh(&self, line: &str) -> String {
        self.scratch.sh(&format!("cd project && {line}"))
    }

    /// Runs `check` while the shell line `make` has put something else at `file`, which it knows
    /// as `$file`. Time stamps survive.
    fn replacing(&self, file: &str, make: &str, check: impl FnOnce()) {
        let (path, saved) = (self.scratch.path("project").join(file), self.scratch.path("saved"));
        let existed = fs::rename(&path, &saved).is_ok();
        self.sh(&format!("file='{file}' && {make}"));
        check();
        _ = fs::remove_file(&path);
        if existed {
            fs::rename(saved, path).unwrap();
        }
    }

    /// Fails the test if rocsift panics, is killed, or runs out of memory.
    fn run(&self, program: &str, args: &[&str]) -> Answer {
        let mut command = self.scratch.command("sh");
        command.args(["-c", GUARD, "sh", program]).args(args);
        // Each thread's stack counts as memory.
        command.current_dir(self.scratch.path("project")).env("RAYON_NUM_THREADS", "2");
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        let status =
            output.status.code().filter(|&code| code <= 3 && !stderr.contains("out of memory"));
        let status = status.unwrap_or_else(|| panic!("{args:?}: {}\n{stderr}", output.status));
        Answer { status, stdout, stderr }
    }

    fn rocsift(&self, args: &[&str]) -> Answer {
        self.run(env!("CARGO_BIN_EXE_rocsift"), args)
    }

    fn select(&self, args: &[&str]) -> Answer {
        self.rocsift(&[&["select", "--arch=none", "--format=json"], args].concat())
    }
}

impl Answer {
    /// The names of the tests that a plan runs.
    #[track_caller]
    fn selected(&self) -> Vec<String> {
        assert_eq!(self.status, 0, "{}", self.stderr);
        let plan: Value = self.stdout.parse().unwrap();
        let tests =
            plan["tests"].as_array().unwrap().iter().filter(|test| test["decision"] == "run");
        tests.map(|test| test["name"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    fn selects(&self, test: &str) {
        assert!(self.selected().iter().any(|name| name == test), "{}", self.stdout);
    }

    #[track_caller]
    fn refuses(&self, cause: &str) {
        assert!(
            self.status == 2 && self.stderr.contains(cause),
            "{}: {}",
            self.status,
            self.stderr
        );
    }
}
