//! The base when none is given.

use rocsift_testkit::require;
use serde_json::json;

use crate::Project;

/// A clone on `topic`, whose remote has `main` (its default), `release` and `topic`.
fn clone() -> Project {
    let project = Project::new();
    project.sh("git branch release; echo x >a.c; commit x; git checkout -q main");
    project.reclone("-b topic");
    project
}

/// `REFERENCE, ORIGIN` for `NAME=value` words, or else the error.
fn base(project: &Project, env: &str) -> String {
    let variables: Vec<_> = env.split(' ').filter_map(|word| word.split_once('=')).collect();
    let lookup =
        |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
    match project.open().default_base(&lookup) {
        Ok(base) => format!("{}, {}", base.reference, base.origin),
        Err(error) => error.to_string(),
    }
}

#[test]
fn ci_variables_come_before_the_remote() {
    require!("git");
    let project = clone();
    project.sh("git branch local; git checkout -qb fork");
    for (env, expected) in [
        ("GITHUB_BASE_REF=", "origin/main, the remote's default branch"),
        ("GITHUB_BASE_REF=release", "origin/release, GitHub's GITHUB_BASE_REF"),
        ("GITHUB_BASE_REF=local", "local,"),
        ("GITHUB_BASE_REF=fork", "origin/fork,"),
        (
            "CI_MERGE_REQUEST_DIFF_BASE_SHA=ab12 CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main",
            "ab12, GitLab's",
        ),
        ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME=release", "origin/release, GitLab's"),
        (
            "CI_DEFAULT_BRANCH=main CI_COMMIT_BRANCH=topic CI_COMMIT_BEFORE_SHA=ab12",
            "origin/main, GitLab's",
        ),
        (
            "CI_DEFAULT_BRANCH=main CI_COMMIT_BRANCH=main CI_COMMIT_BEFORE_SHA=ab12",
            "ab12, GitLab's",
        ),
        (
            "CI_DEFAULT_BRANCH=main CI_COMMIT_BRANCH=main CI_COMMIT_BEFORE_SHA=0000",
            "there is no base",
        ),
        (
            "CHANGE_TARGET=release GIT_PREVIOUS_SUCCESSFUL_COMMIT=ab12",
            "origin/release, Jenkins's CHANGE_TARGET",
        ),
        ("GIT_PREVIOUS_SUCCESSFUL_COMMIT=ab12", "ab12, Jenkins's"),
    ] {
        let found = base(&project, env);
        assert!(found.starts_with(expected), "{env}: {found}");
    }
}

#[test]
fn github_events_name_the_base() {
    require!("git");
    let project = clone();
    let repository = json!({"default_branch": "main"});
    for (event, expected) in [
        (
            json!({"ref": "refs/heads/main", "before": "ab12", "repository": repository}),
            "ab12, GitHub's push event",
        ),
        (
            json!({"ref": "refs/heads/topic", "before": "ab12", "repository": repository}),
            "origin/main, GitHub's default branch",
        ),
        (
            json!({"ref": "refs/heads/main", "before": "0000", "repository": repository}),
            "there is no base",
        ),
        (
            json!({"merge_group": {"base_sha": "cd34"}, "repository": repository}),
            "cd34, GitHub's merge queue",
        ),
    ] {
        let path = project.0.write("event.json", event.to_string());
        let found = base(&project, &format!("GITHUB_EVENT_PATH={}", path.display()));
        assert!(found.starts_with(expected), "{event}: {found}");
    }
}

#[test]
fn two_commits_of_a_github_merge_are_enough() {
    require!("git");
    let project = Project::new();
    project.sh("echo x >a.c; commit x; git checkout -q main; touch m; commit m
        git checkout -qb merged; git merge -q --no-edit topic");
    project.reclone("--depth 1");
    let env = format!(
        "GITHUB_BASE_REF=main GITHUB_REF=refs/pull/7/merge GITHUB_SHA={}",
        project.sh("git rev-parse HEAD")
    );
    let target = project.sh("git -C ../origin rev-parse main");
    assert_eq!(base(&project, &env), format!("{target}, GitHub's merge commit"));
    assert!(project.change(&target).doubt.unwrap().contains("fetch-depth"));
    project.sh("git fetch -q --deepen 1");
    assert_eq!(project.certain(&project.change(&target)), "M a.c");
}

#[test]
fn the_default_branch_is_not_guessed_among_several() {
    require!("git");
    let project = clone();
    project.sh("git remote set-head origin --delete");
    assert_eq!(base(&project, ""), "origin/main, the remote's default branch, by its name");
    project.sh("git update-ref refs/remotes/origin/develop HEAD");
    assert!(base(&project, "").contains("git remote set-head origin --auto"));
}
