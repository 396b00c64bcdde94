//! Submodules and nested repositories.

use rocsift_testkit::require;

use crate::{Project, check};

/// Adds `dep`, which has `v.h`, `w.h` and the submodule `inner`.
const DEP: &str = "
    (git init -q ../inner; cd ../inner; echo i >i.h; commit inner)
    (git init -q ../dep; cd ../dep; echo v >v.h; echo w >w.h; git submodule -q add ../inner; commit dep)
    git submodule -q add ../dep; git submodule -q update --init --recursive";
const BUMP: &str = "(cd dep; echo x >v.h; commit two); commit bump";

#[test]
fn a_submodule_is_expanded_to_its_files() {
    require!("git");
    check(
        DEP,
        &[
            ("", ""),
            (BUMP, "M dep/v.h"),
            ("echo x >dep/inner/i.h; touch dep/new.h", "M dep/inner/i.h, A dep/new.h"),
            ("git config submodule.dep.ignore all; rm dep/w.h", "D dep/w.h"),
            (&format!("{BUMP}; git -C dep checkout -q HEAD~1"), "M dep/v.h"),
            ("git submodule -q add ../inner more", "M .gitmodules, A more/i.h"),
            (
                "git rm -q dep",
                "M .gitmodules, D dep/.gitmodules, D dep/inner/i.h, D dep/v.h, D dep/w.h",
            ),
            ("git submodule -q deinit dep", ""),
        ],
    );
}

#[test]
fn a_submodule_that_cannot_be_read_is_given_as_a_folder() {
    require!("git");
    check(
        DEP,
        &[
            (&format!("{BUMP}; rm -rf dep .git/modules; mkdir dep"), "M dep/"),
            (
                &format!(
                    "{BUMP}; rm -rf dep; git clone -q --depth 1 file://$PWD/.git/modules/dep dep"
                ),
                "M dep/",
            ),
            ("rm -rf .git/modules", "M dep/"),
            ("rm -rf dep .git/modules", "D dep/"),
        ],
    );
}

#[test]
fn a_repository_can_take_any_place() {
    require!("git");
    check(
        "",
        &[
            (
                "git init -q tool; cd tool; echo '*.o' >.gitignore; touch t.c t.o",
                "A tool/.gitignore, A tool/t.c",
            ),
            ("rm a.c; git init -q a.c; touch a.c/t.c", "D a.c, A a.c/t.c"),
            (
                "git rm -qr --cached dir/sub; (cd dir/sub; git init -q; commit x); commit x 2>&1",
                "M dir/sub/c.c",
            ),
        ],
    );
}

#[test]
fn commits_ignore_a_submodules_work_tree() {
    require!("git");
    let project = Project::with("", DEP);
    project.sh(&format!("{BUMP}; echo x >dep/w.h"));
    let change = project.commits("main", "topic");
    assert_eq!(project.certain(&change), "M dep/v.h");
    assert_eq!(change.old_contents(&change.files[0]).unwrap(), b"v\n");

    let tracked = project.sh("git ls-files --recurse-submodules");
    let tracked: Vec<_> = tracked.lines().map(|name| project.0.path("repo").join(name)).collect();
    assert_eq!(project.open().files().unwrap(), tracked);
}
