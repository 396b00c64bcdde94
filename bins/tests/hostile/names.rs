//! Names from a pull request stay names: no shell runs them and no program takes them for options.

use std::fs;

use rocsift_testkit::require;
use serde_json::Value;

use crate::Project;

/// A shell that reads one of these makes a file called `sprung`. git accepts all as branches.
const SHELL_NAMES: [&str; 4] = ["$(>sprung)", "`>sprung`", "a'&>sprung&'", "a\"|>sprung|\""];

impl Project {
    #[track_caller]
    fn check_nothing_sprung(&self) {
        assert_eq!(self.scratch.sh("find . -name sprung"), "");
    }

    fn results(&self) -> Vec<Value> {
        let mut results: Value = self.scratch.read("out/results.json").parse().unwrap();
        serde_json::from_value(results["tests"].take()).unwrap()
    }
}

#[test]
fn a_branch_is_only_a_revision() {
    require!("cmake", "ninja", "cc");
    let project = Project::with(&[]);
    let commit = project.sh("git rev-parse HEAD");
    // A changed build file has the base checked out and configured, which takes the git program.
    project.write("more.cmake", "add_test(NAME new COMMAND a)");
    for branch in SHELL_NAMES.into_iter().chain(["--output=sprung"]) {
        let (base, head) = (format!("--base={branch}"), format!("--head={branch}"));
        for unknown in [project.select(&[&base]), project.select(&["--base=main", &head])] {
            match unknown.status {
                0 => unknown.selects("bystander"),
                _ => unknown.refuses("sprung"),
            }
        }
        project.write(&format!(".git/refs/heads/{branch}"), &commit);
        assert_eq!(project.select(&[&format!("--base=refs/heads/{branch}")]).selected(), ["new"]);
    }
    project.check_nothing_sprung();
}

#[test]
fn a_changed_path_is_only_a_path() {
    require!("cmake", "ninja", "cc");
    let project = Project::with(&[]);
    let names = [&SHELL_NAMES[..], &["--output=sprung", "a\n>sprung\n", ":(top)a"]].concat();
    for name in &names {
        project.write(&format!("{name}.cmake"), "");
        project.write(&format!("{name}.dat"), "");
    }
    project.sh("git switch -qc change && git add . && git commit -qm names");
    assert_eq!(project.rocsift(&["run", "--arch=none", "--base=main", "--out=../out"]).status, 0);
    assert_eq!(project.results().len(), 2);
    project.check_nothing_sprung();
}

#[test]
fn a_listed_name_is_no_command_to_a_ci_system() {
    require!("cmake", "ninja", "cc");
    let names = ["::error::a", "##[error]a", "##vso[task.complete]", "##teamcity[a]"];
    let more = names.map(|name| format!("add_test(NAME [=[{name}]=] COMMAND true)\n")).concat();
    let project = Project::with(&[("more.cmake", &more)]);
    let listed = project.rocsift(&["select", "--all", "--format=names"]).stdout;
    for shown in [r"\::error::a", r"##\[error]a", r"##\vso[task.complete]", r"##\teamcity[a]"] {
        assert!(listed.lines().any(|line| line == shown), "{listed}");
    }
}

#[test]
fn a_test_is_run_and_repeated_by_its_name_alone() {
    require!("cmake", "ninja", "cc", "lit", "pytest");
    let names = [&SHELL_NAMES[..], &["-N", "--help", "@a"]].concat();
    let mut more = String::from("configure_file(site.in lit/lit.site.cfg.py @ONLY)\n");
    for name in names.iter().chain(&["../../../sprung"]) {
        more += &format!("add_test(NAME [[{name}]] COMMAND sh -c \"echo output && false\")\n");
    }
    let lit = "import lit.formats\nconfig.name = 'lit'\nconfig.suffixes = ['.test']\n\
        config.test_format = lit.formats.ShTest()\nconfig.test_source_root = '@CMAKE_SOURCE_DIR@/lit'\n\
        config.test_exec_root = '@CMAKE_BINARY_DIR@/lit'\n";
    let pytest = "[pytest]\npython_files = *_test.py\n";
    let project = Project::with(&[("more.cmake", &more), ("site.in", lit), ("pytest.ini", pytest)]);
    for name in &names {
        project.write(&format!("lit/{name}.test"), "RUN: false\n");
        project.write(&format!("{name}_test.py"), "def test():\n    assert False\n");
    }

    assert_eq!(project.rocsift(&["run", "--arch=none", "--all", "--out=../out"]).status, 1);
    let mut failed = project.results();
    failed.retain(|test| test["status"] == "failed");
    assert_eq!(failed.len(), 3 * names.len() + 1, "{:#?}", project.results());
    for repeat in failed.iter().map(|test| test["repeat"].as_str().unwrap()) {
        let output = project.scratch.try_sh(repeat);
        // 8 is ctest's status for a failed test, and 1 is the others'.
        assert!(matches!(output.status.code(), Some(1 | 8)), "{repeat}: {output:?}");
    }
    project.check_nothing_sprung();
}

#[test]
fn a_target_is_never_an_option_of_ninja() {
    require!("cmake", "ninja", "cc");
    let more = "add_executable(odd tool.c)\nset_target_properties(odd PROPERTIES OUTPUT_NAME -n)\n\
        add_test(NAME odd COMMAND odd)";
    let project = Project::with(&[("more.cmake", more)]);
    let answer = project.rocsift(&["run", "--arch=none", "--all", "--test=odd", "--out=../out"]);
    assert_eq!(answer.status, 0, "{}", answer.stderr);
    assert_eq!(project.results()[0]["status"], "passed");
}

#[test]
fn a_merge_writes_only_in_its_own_folder() {
    require!("cmake", "ninja", "cc");
    let project = Project::with(&[("more.cmake", "add_test(NAME loud COMMAND echo output)")]);
    let lane = "--field=lane=../../../sprung";
    assert_eq!(project.rocsift(&["run", "--arch=none", "--all", "--out=../out", lane]).status, 0);
    let results = project.scratch.read("out/results.json");
    let forged = results.replace("\"logs/", "\"logs/../../sprung/");
    assert_ne!(forged, results);
    fs::write(project.scratch.path("out/results.json"), forged).unwrap();

    let outside = || project.scratch.sh("find . -path ./merged -prune -o -print");
    let before = outside();
    assert_eq!(project.rocsift(&["merge", "../out", "--out=../merged"]).status, 1);
    assert_eq!(outside(), before);
}
