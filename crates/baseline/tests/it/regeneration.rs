//! Opening a build tree and bringing its manifest up to date.

use rocsift_baseline::{BuildTree, Error, configure_inputs};
use rocsift_testkit::Scratch;

use crate::fixture::{Repo, plain, require_tools};

const COUNT: &str = "file(APPEND ${CMAKE_BINARY_DIR}/runs x)";

#[test]
fn cmake_runs_again_only_when_ninja_would_or_when_asked() {
    require_tools!();
    let repo = Repo::new(&plain(&format!("{COUNT}\nfile(GLOB S CONFIGURE_DEPENDS *.c)")), &[]);
    let tree = repo.configure("").tree();
    let runs_after = |line: &str| {
        repo.dir.sh(line);
        tree.load(None).unwrap();
        repo.dir.read("build/runs").len()
    };
    assert_eq!(runs_after("touch unrelated"), 1);
    assert_eq!(runs_after("touch CMakeLists.txt"), 2);
    assert_eq!(runs_after("touch new.c"), 3);
    assert_eq!(runs_after("ninja -C build"), 3);
    let manifest = tree.reconfigure(None).unwrap();
    assert_eq!(runs_after("true"), 4);
    assert!(configure_inputs(&manifest).contains(&repo.dir.path("CMakeLists.txt")));
}

#[test]
fn a_manifest_that_does_not_survive_names_the_cure() {
    require_tools!();
    let lists = "if(SEEN)\nadd_custom_target(a BYPRODUCTS x COMMAND true)\nadd_custom_target(b BYPRODUCTS x COMMAND true)
        endif()\nset(SEEN 1 CACHE INTERNAL \"\")";
    let repo = Repo::new(&plain(lists), &[]);
    repo.configure("").dir.sh("touch CMakeLists.txt");
    let error = repo.tree().load(None).unwrap_err();
    assert!(matches!(error, Error::Broken { .. }), "{error}");
    assert!(error.to_string().contains("fresh build tree"));
}

#[test]
fn a_failed_regeneration_shows_cmakes_error() {
    require_tools!();
    let repo = Repo::new(&plain("# here"), &[]);
    repo.configure("").edit("CMakeLists.txt", "# here", "message(FATAL_ERROR oops)");
    assert!(repo.tree().load(None).unwrap_err().to_string().contains("oops"));
}

#[test]
fn cmake_is_not_run_where_it_would_do_harm() {
    require_tools!();
    let repo = Repo::new(&plain(COUNT), &[]);
    repo.configure("").dir.sh("cp -a build build-copy && touch CMakeLists.txt");
    let copy = BuildTree::open(&repo.dir.path("build-copy")).unwrap();
    assert!(matches!(copy.load(None), Err(Error::Moved { .. })));
    repo.dir.sh("touch -d tomorrow CMakeLists.txt");
    assert!(matches!(repo.tree().load(None), Err(Error::Future { .. })));
    assert_eq!(repo.dir.read("build/runs"), "x");
}

#[test]
fn what_is_no_ninja_tree_is_refused() {
    let dir =
        Scratch::with(&[("make/CMakeCache.txt", "CMAKE_GENERATOR:INTERNAL=Unix Makefiles\n")]);
    dir.sh("mkdir empty fifo && mkfifo fifo/CMakeCache.txt");
    for (name, expected) in [
        ("missing", "no such folder"),
        ("empty", "no build.ninja"),
        ("make", "Unix Makefiles, not Ninja"),
        ("fifo", "not a regular file"),
    ] {
        let message = BuildTree::open(&dir.path(name)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
