//! Runs that could be green without having tested the code.

use crate::project::{FAILS, PRELUDE, Project, assert_has};

const RUN: &str = "rocsift run --out out";

#[test]
fn in_ci_a_commit_is_never_compared_with_itself() {
    let project = Project::pair();
    project.write("rocsift.toml", "base = 'main'\n");
    project.sh("git add -A && git commit -qm configure");
    let before = project.sh("git rev-parse HEAD");
    project.sh("echo '#define V 1' > v.h && git commit -qam break");
    project.write("event.log", format!(r#"{{"before": "{}"}}"#, before.trim()));

    project.expect(0, RUN);
    project.expect(1, &format!("GITHUB_EVENT_PATH=event.log {RUN}"));
    assert_eq!(project.results("out"), "a=failed");
    for job in [
        "JENKINS_URL=x",
        "CI=true",
        "CI=true CI_COMMIT_BEFORE_SHA=0000000000000000000000000000000000000000",
    ] {
        assert_has(
            &project.expect(1, &format!("{job} {RUN} --base main")),
            &["already holds this commit"],
        );
        assert_eq!(project.results("out"), "a=failed b=passed");
    }
}

#[test]
fn a_changed_path_that_nothing_knows_selects_everything() {
    let project = Project::pair();
    project.sh(
        "touch old.h && git add -A && git commit -qm old && git rm -q old.h && git commit -qm gone",
    );
    assert_eq!(project.selected("--changed old.h"), "");
    assert_eq!(project.selected("--changed project/v.h"), "a b");
}

#[test]
fn edits_after_the_plan_run_their_tests_too() {
    let project = Project::pair();
    project.expect(
        0,
        "echo 'int more;' >> a.c && rocsift select --base base --format json > plan.json",
    );
    project.expect(0, &format!("touch artifact.tar && {RUN} --plan plan.json"));
    assert_eq!(project.results("out"), "a=passed");
    project.write("b.c", FAILS);
    assert_has(
        &project.expect(1, &format!("{RUN} --plan plan.json")),
        &["b.c has changed since the plan"],
    );
    assert_eq!(project.results("out"), "a=passed b=failed");
}

#[test]
fn a_run_resumes_only_under_the_same_conditions() {
    let changes = [
        ("cmake -DCMAKE_C_FLAGS=-O1 build", "has changed"),
        ("cp build/b build/a", "build/a has changed"),
        ("sleep 0.1; touch new.dat", "new.dat has changed"),
        ("echo gfx942 > .machine/gpus", "the GPUs have changed"),
    ];
    for (change, cause) in changes {
        let project = Project::pair();
        project.set_gpus(&["gfx90a"]);
        project.write("b.c", FAILS);
        project.expect(1, &format!("{RUN} --all --resume; {RUN} --all --resume"));
        project.sh(change);
        let flags = if change.starts_with("cp") { "--no-build" } else { "" };
        assert_has(&project.expect(2, &format!("{RUN} --all --resume {flags}")), &[cause]);
    }
}

#[test]
fn a_machine_that_fits_nothing_is_the_wrong_one() {
    let lists = "add_executable(a a.cpp)\nadd_test(NAME a COMMAND a)
        target_compile_options(a PRIVATE --offload-arch=gfx90a)\ntarget_link_options(a PRIVATE --offload-arch=gfx90a)";
    let lists = format!("{}{lists}", PRELUDE.replace("scratch C", "scratch CXX"));
    let project = Project::with(&[
        ("CMakeLists.txt", &lists),
        ("a.cpp", "__attribute__((device, used)) int x;\nint main() {}\n"),
    ]);
    let hip = "export HCC_AMDGPU_TARGET=gfx90a;";
    project.sh(&format!("{hip} cmake -G Ninja -B build -DCMAKE_CXX_COMPILER=hipcc"));
    project.set_gpus(&["gfx942"]);
    assert_has(
        &project.expect(3, &format!("{hip} {RUN} --base base")),
        &["device code only for gfx90a"],
    );
    project.expect(0, &format!("{hip} {RUN} --base base --arch gfx942"));

    project
        .expect(0, &format!("{hip} rocsift select --all --arch gfx90a --format json > plan.log"));
    assert_has(
        &project.expect(3, &format!("{hip} {RUN} --plan plan.log --no-build")),
        &["the plan is for gfx90a"],
    );

    project.sh("sed -i s/gfx90a/gfx908/g CMakeLists.txt");
    let said = project.expect(3, &format!("{hip} {RUN} --base base --arch gfx90a --tests-only"));
    assert_has(&said, &["takes gfx90a out of the build"]);
}

#[test]
fn a_low_limit_is_the_machines_fault() {
    let project = Project::commands("", &[("a", "true")]);
    for limit in ["-f 0", "-n 16"] {
        project.expect(3, &format!("ulimit {limit}; {RUN} --all --arch none"));
    }
    let full = Project::cmake(
        "add_custom_target(x ALL COMMAND cp ${CMAKE_SOURCE_DIR}/CMakeLists.txt /dev/full)\nadd_test(NAME a COMMAND true)",
        &[],
    );
    assert_has(&full.expect(3, &format!("{RUN} --all --arch none")), &["No space left on device"]);
}

/// A pytest suite of one file, in which `once(name)` is true only the first time.
fn pytest(text: &str) -> Project {
    let once = "import os, pytest\ndef once(name):\n    \
                return not os.path.exists(f'.machine/{name}') and not os.mkdir(f'.machine/{name}')\n";
    Project::with(&[("pytest.ini", "[pytest]\n"), ("test_a.py", &format!("{once}{text}"))])
}

#[test]
fn a_retry_does_not_hide_what_a_shared_fixture_finds_at_its_end() {
    rocsift_testkit::require!("pytest");
    let flaky =
        "def test_oom(pool):\n    if once('oom'): raise RuntimeError('HIP out of memory')\n";
    for (scope, between) in [("module", ""), ("session", flaky)] {
        let project = pytest(&format!(
            "@pytest.fixture(scope='{scope}')\ndef pool():\n    live = []\n    yield live\n    assert not live\n\
             def test_leaks(pool): pool.append(1)\n{between}def test_last(pool): pass\n"
        ));
        project.expect(1, &format!("{RUN} --all --retries 1"));
    }
}

#[test]
fn a_cases_own_fixture_may_fail_once_at_the_end_of_its_file() {
    rocsift_testkit::require!("pytest");
    let project = pytest(
        "@pytest.fixture\ndef server():\n    yield\n    assert not once('busy')\n\
         def test_first(): pass\ndef test_last(server): pass\n",
    );
    project.expect(0, &format!("{RUN} --all --retries 1"));
    assert_eq!(project.results("out"), "test_a.py::test_first=passed test_a.py::test_last=flaky");
}

#[test]
fn a_case_that_depends_on_a_quarantined_failure_is_skipped_with_retries_too() {
    rocsift_testkit::require!("pytest");
    let project = pytest(
        "@pytest.mark.dependency()\ndef test_bad(): assert False\n\
         @pytest.mark.dependency(depends=['test_bad'])\ndef test_next(): pass\ndef test_ok(): pass\n",
    );
    project.write("rocsift.toml", "[[quarantine]]\ntests = ['test_a.py::test_bad']\n");
    project.expect(0, &format!("{RUN} --all --retries 1"));
    assert_has(&project.results("out"), &["test_next=skipped"]);
}

#[test]
fn a_case_that_depends_on_a_flaky_one_still_runs() {
    rocsift_testkit::require!("pytest");
    let project = pytest(
        "@pytest.mark.dependency()\ndef test_compile(): assert not once('compile')\n\
         @pytest.mark.dependency(depends=['test_compile'])\ndef test_result(): assert False\n",
    );
    project.expect(1, &format!("{RUN} --all --retries 1"));
    let expected = "test_a.py::test_compile=flaky test_a.py::test_result=failed";
    assert_eq!(project.results("out"), expected);
}

#[test]
fn shards_that_all_collect_nothing_make_no_green_merge() {
    rocsift_testkit::require!("pytest");
    let project = pytest("def test_one(): pass\n");
    project.write("test_b.py", "def test_two(): pass\n");
    for (filter, status) in [("one", 0), ("neither", 1)] {
        project.write("pytest.ini", format!("[pytest]\naddopts = -k {filter}\n"));
        for shard in [1, 2] {
            project.expect(0, &format!("rocsift run --all --shard {shard}/2 --out out/{shard}"));
        }
        project.expect(status, "rocsift merge out/1 out/2 --out out-merged");
    }
}
