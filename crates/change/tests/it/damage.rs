//! A damaged or hostile repository gives a doubt, never an empty change.

use std::fs;

use rocsift_testkit::require;

use crate::Project;

#[test]
fn a_missing_object_is_a_doubt() {
    require!("git");
    let project = Project::new();
    project.sh(
        "echo x >dir/b.c; commit x; rm -f .git/objects/$(git rev-parse main:dir | sed 's,..,&/,')",
    );
    assert!(project.change("main").doubt.unwrap().contains("git fsck"));
}

#[test]
fn a_damaged_index_hides_no_edit() {
    require!("git");
    let project = Project::new();
    project.sh("echo x >dir/b.c");
    let path = project.0.path("repo/.git/index");
    let sound = fs::read(&path).unwrap();
    let mut random = fastrand::Rng::with_seed(2);
    for round in 0..200 {
        let (mut damaged, at) = (sound.clone(), random.usize(..sound.len()));
        if round % 4 == 0 {
            damaged.truncate(at);
        } else {
            damaged[at] = random.u8(..);
        }
        fs::write(&path, damaged).unwrap();
        let change = project.change("main");
        let is_listed = change.files.iter().any(|file| file.path.ends_with("dir/b.c"));
        assert!(is_listed || change.doubt.is_some(), "round {round}, byte {at}");
    }
    project.sh("rm .git/index; mkfifo .git/index");
    assert!(project.change("main").doubt.is_some());
}

#[test]
fn a_tree_that_is_too_deep_is_a_doubt() {
    require!("git");
    let project = Project::new();
    project.sh("deep=$(printf 'd/%.0s' $(seq 300)); mkdir -p $deep; touch $deep/f; commit deep");
    assert!(project.commits("main", "HEAD").doubt.unwrap().contains("levels"));
    assert!(project.change("main").doubt.unwrap().contains("too deep"));
}
