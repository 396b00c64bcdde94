//! Digests of real files.

use rocsift_records::{Aspect, Digest, Disk, Roots};
use rocsift_testkit::Scratch;

fn digest(scratch: &Scratch, path: &str, aspect: &Aspect) -> Option<Digest> {
    let disk = Disk::new(Roots::new(scratch.root(), Some(&scratch.path("build"))), None);
    disk.digest(&scratch.path(path), aspect).unwrap()
}

#[test]
fn each_aspect_changes_with_what_it_stands_for() {
    let names = |pattern: &str| Aspect::Names(pattern.into());
    let cases = [
        ("d/a.py", Aspect::Content, "echo 2 > d/a.py", true),
        ("d/a.py", Aspect::Content, "touch d/a.py", false),
        ("d/a.py", Aspect::Content, "chmod +x d/a.py", true),
        ("d/a.py", Aspect::Kind, "echo 2 > d/a.py", false),
        ("d/a.py", Aspect::Kind, "rm d/a.py", true),
        ("d/a.py/x", Aspect::Kind, "rm d/a.py", false),
        ("link", Aspect::Kind, "ln -sfn d/b link", true),
        ("d", names("*"), "touch d/b", true),
        ("d", names("*"), "mkdir d/__pycache__; echo 2 > d/a.py", false),
        ("d", names("a"), "touch d/a.so", true),
        ("d", names("a"), "mkdir d/a", true),
        ("d", names("a"), "touch d/ab.py", false),
        ("d", names("test*.txt"), "touch d/test_1.txt", true),
        ("d", names("test*.txt"), "touch d/notes.txt", false),
        ("d", names("+conftest.py"), "mkdir -p d/x/y; touch d/x/y/conftest.py", true),
        ("d", names("+conftest.py"), "mkdir -p d/x/y; touch d/x/y/data", false),
    ];
    for (path, aspect, edit, differs) in cases {
        let scratch = Scratch::with(&[("d/a.py", "1")]);
        scratch.sh("ln -s d/a.py link");
        let before = digest(&scratch, path, &aspect);
        scratch.sh(edit);
        assert_eq!(before != digest(&scratch, path, &aspect), differs, "{aspect:?} after `{edit}`");
    }
}

#[test]
fn the_checkouts_own_path_is_no_part_of_a_digest() {
    let (one, other) = (Scratch::with(&[]), Scratch::with(&[]));
    for scratch in [&one, &other] {
        scratch
            .sh("echo \"$PWD/a:$PWD/build\" > settings; ln -s $PWD/a link; echo ${PWD}2 > beside");
    }
    let is_same =
        |path| digest(&one, path, &Aspect::Content) == digest(&other, path, &Aspect::Content);
    assert_eq!(["settings", "link", "beside"].map(is_same), [true, true, false]);
}

#[test]
fn a_kept_digest_does_not_outlive_an_edit_that_keeps_size_and_time() {
    let scratch = Scratch::with(&[("a", "1")]);
    let measure = || {
        let disk = Disk::new(Roots::new(scratch.root(), None), Some(&scratch.path(".rocsift")));
        let digest = disk.digest(&scratch.path("a"), &Aspect::Content).unwrap();
        disk.save().unwrap();
        digest
    };
    // A file that was written just now is never kept.
    scratch.sh("sleep 0.2");
    let before = measure();
    scratch.sh("cp -p a time; printf 2 > a; touch -r time a; sleep 0.2");
    assert_ne!(measure(), before);
}

#[test]
fn a_project_that_lies_in_a_temporary_folder_is_not_ignored_with_it() {
    let disk = Disk::new(Roots::new("/tmp/pytest-of-me/1/src".as_ref(), None), None);
    let paths = [
        "/tmp/pytest-of-me/1/lib.so",
        "/tmp/pytest-of-me/1/src/__pycache__/a",
        "/tmp/pytest-of-you/pytest-0/a",
        "/tmp/pytest-of-you/shared-by-tests",
    ];
    assert_eq!(paths.map(|path| disk.is_ignored(path.as_ref())), [false, true, true, false]);
}
