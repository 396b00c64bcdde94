//! A scratch repository, and the commands run in it.

use std::path::Path;

use rocsift_testkit::Scratch;
use serde_json::Value;

/// What a CI system may have set, and a test must not inherit.
const INHERITED: &[&str] = &[
    "BASE_BRANCH",
    "BUILD_DIR",
    "CHANGE_TARGET",
    "DISABLE_SMART_BUILD",
    "FORCE_CI",
    "GITHUB_ACTIONS",
    "GITHUB_OUTPUT",
    "GITHUB_STEP_SUMMARY",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "WORKSPACE_ROOT",
];

/// A library, a generated header, programs in two folders, and tests with names of their own.
pub(crate) const GEMM: &[(&str, &str)] = &[
    (
        "CMakeLists.txt",
        r#"cmake_minimum_required(VERSION 3.25)
project(gemm C)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
enable_testing()
include_directories(include)
add_library(core STATIC lib/core.c)
add_custom_command(OUTPUT tiles.txt COMMAND cp ${CMAKE_SOURCE_DIR}/tiles.in tiles.txt DEPENDS tiles.in)
add_custom_target(tiles DEPENDS tiles.txt)
add_executable(test_gemm test/gemm.c)
set_target_properties(test_gemm PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
target_link_libraries(test_gemm core)
add_executable(test_conv test/conv.c)
add_dependencies(test_conv tiles)
add_executable(demo demo.c)
add_test(NAME gemm.small COMMAND test_gemm)
add_test(NAME "gemm (c++)" COMMAND test_gemm big)
add_test(NAME gemm_small COMMAND test_conv)
"#,
    ),
    ("README.md", "# gemm\n"),
    ("demo.c", "#include \"common.h\"\nint main(void) { return 0; }\n"),
    ("include/common.h", "#define ZERO 0\n"),
    ("include/größe.h", "#define SIZE 1\n"),
    ("lib/core.c", "#include \"größe.h\"\nint core(void) { return SIZE - 1; }\n"),
    ("test/conv.c", "#include \"common.h\"\nint main(void) { return ZERO; }\n"),
    ("test/gemm.c", "int core(void);\nint main(void) { return core(); }\n"),
    ("tiles.in", "16\n"),
];

pub(crate) struct Project(pub(crate) Scratch);

/// How a command ended. The project's path is spelt `ROOT`.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Project {
    /// A repository with these files below `folder`, whose one commit is `origin/develop`.
    pub(crate) fn below(folder: &str, files: &[(&str, &str)]) -> Self {
        let tree = Scratch::with(&[(".gitignore", "build/\nout/\n")]);
        files.iter().for_each(|(name, text)| _ = tree.write(Path::new(folder).join(name), text));
        tree.sh("git init -q && git add -A && git commit -qm base");
        tree.sh("git update-ref refs/remotes/origin/develop HEAD");
        Self(tree)
    }

    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        Self::below("", files)
    }

    /// The same, configured into `build`.
    pub(crate) fn configured(files: &[(&str, &str)]) -> Self {
        let project = Self::with(files);
        project.ok("cmake -G Ninja -B build");
        project
    }

    /// Makes this shell line's edits the only commit after the base.
    pub(crate) fn change(&self, edit: &str) {
        self.ok(&format!("git reset -q --hard origin/develop && {edit}"));
        self.ok("git add -A && git commit -qm change");
    }

    /// Runs a shell line, with our binaries on its `PATH`.
    pub(crate) fn run(&self, line: &str) -> Ran {
        let binaries = Path::new(env!("CARGO_BIN_EXE_dependency-parser")).parent().unwrap();
        let path = format!(
            "{}:{}:{}",
            self.0.path("out/bin").display(),
            binaries.display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = self.0.command("sh");
        INHERITED.iter().for_each(|name| _ = command.env_remove(name));
        let output = command.env("PATH", path).args(["-c", line]).output().unwrap();
        let text = |bytes| self.rooted(&String::from_utf8_lossy(bytes));
        let status = output.status.code().unwrap();
        Ran { status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// The output of a line that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        let ran = self.run(line);
        assert_eq!(ran.status, 0, "`{line}`:\n{}{}", ran.stdout, ran.stderr);
        ran.stdout
    }

    /// Checks that a line ends with `status`, and names the `cause` on standard error.
    #[track_caller]
    pub(crate) fn fails(&self, line: &str, status: i32, cause: &str) {
        let ran = self.run(line);
        assert!(ran.status == status && ran.stderr.contains(cause), "`{line}`: {ran:#?}");
    }

    pub(crate) fn read(&self, name: &str) -> String {
        self.rooted(&self.0.read(name))
    }

    pub(crate) fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// `SUITE NAME STATUS` for each result in a bundle, sorted.
    pub(crate) fn results(&self, bundle: &str) -> Vec<String> {
        let results = self.json(&format!("{bundle}/results.json"));
        let line = |test: &Value| {
            ["suite", "name", "status"].map(|key| test[key].as_str().unwrap()).join(" ")
        };
        let mut lines: Vec<_> = results["tests"].as_array().unwrap().iter().map(line).collect();
        lines.sort();
        lines
    }

    /// Stands in for rocminfo on a machine with these GPUs.
    pub(crate) fn gpus(&self, archs: &[&str]) {
        let agent = |(node, arch)| {
            format!(
                "Agent {}\n Node: {node}\n Device Type: GPU\n ISA 1\n  Name: amdgcn-amd-amdhsa--{arch}\n",
                node + 1
            )
        };
        let agents: String = (1..).zip(archs).map(agent).collect();
        let listing = format!("Agent 1\n Node: 0\n Device Type: CPU\n{agents}*** Done ***");
        self.0.script("out/bin/rocminfo", &format!("echo '{listing}'"));
    }

    fn rooted(&self, text: &str) -> String {
        text.replace(self.0.root().to_str().unwrap(), "ROOT")
    }
}

/// The strings of a JSON list.
pub(crate) fn strings(list: &Value) -> Vec<String> {
    serde_json::from_value(list.clone()).unwrap_or_else(|_| panic!("{list} is no list of strings"))
}
