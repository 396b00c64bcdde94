//! The example that `cargo xtask ci` runs.

use rocsift_testkit::require;

use crate::project::{Project, assert_has};

#[test]
fn its_change_runs_one_test_of_each_suite() {
    require!("cmake", "ninja", "lit", "pytest");
    let (project, examples) =
        (Project::with(&[]), concat!(env!("CARGO_MANIFEST_DIR"), "/../examples"));
    project.sh(&format!(
        "cp -R '{examples}/tinyblas/.' . && printf '/.machine\\n/out\\n' >> .gitignore"
    ));
    project.sh(&format!(
        "git add -A && git commit -qm tinyblas && git apply '{examples}/wider-tiles.patch'"
    ));
    project.sh("cmake -G Ninja -B build");
    assert_eq!(project.selected(""), "gemm python/tests/test_gemm.py tinyblas :: tiles.test");
    project.expect(0, "rocsift run --out out");
    assert!(!project.path("build/libreduce.so").exists());

    assert_has(
        &project.expect(0, "rocsift run --shadow --arch none --out out"),
        &["missed 0 failures"],
    );
    assert_has(&project.expect(0, "rocsift audit --verify"), &["lacks 0 of"]);
    assert_has(&project.expect(0, "rocsift audit"), &["Everything is selected by 0 files"]);
}
