//! From the merge base to the files on disk.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use rocsift_change::{ChangeKind, ChangedFile, Error, Query, Repository};
use rocsift_testkit::{Scratch, require};

use crate::{Project, check};

#[test]
fn edits_count_wherever_they_are_and_only_if_they_last() {
    require!("git");
    check(
        "",
        &[
            ("", ""),
            ("touch a.c dir/b.c", ""),
            (
                "echo x >a.c; commit x; echo x >dir/b.c; git add dir; echo x >dir/sub/c.c",
                "M a.c, M dir/b.c, M dir/sub/c.c",
            ),
            ("mkdir -p new/deep empty; touch new/deep/n.c", "A new/deep/n.c"),
            ("git mv dir/sub moved", "D dir/sub/c.c, A moved/c.c"),
            ("rm -r dir", "D dir/b.c, D dir/sub/c.c"),
            ("echo x >a.c; commit x; echo a >a.c", ""),
            ("touch n.c; git add n.c; rm n.c", ""),
            ("echo n >n.c; git add -N n.c", "A n.c"),
            ("git rm -q --cached a.c", ""),
            ("rm .git/index; echo x >a.c", "M a.c"),
            ("cp -p a.c ../then; echo x >a.c; touch -r ../then a.c", "M a.c"),
        ],
    );
}

#[test]
fn modes_and_types() {
    require!("git");
    check(
        "ln -s a.c link",
        &[
            ("chmod +x a.c", "T a.c"),
            ("chmod +x a.c; echo x >a.c; commit x", "T a.c"),
            ("git config core.fileMode false; chmod +x a.c", ""),
            ("git config core.fileMode false; git update-index --chmod=+x a.c", "T a.c"),
            ("ln -sf dir/b.c link", "M link"),
            ("ln -sf a.c link", ""),
            ("rm link; printf a.c >link", "T link"),
            ("git config core.symlinks false; rm link; printf a.c >link", ""),
            ("rm a.c; mkfifo a.c untracked-fifo", "T a.c"),
            ("rm a.c; mkdir a.c; touch a.c/in", "D a.c, A a.c/in"),
            ("rm -r dir/sub; touch dir/sub", "A dir/sub, D dir/sub/c.c"),
            (
                "mv dir/sub ../away; ln -s ../../away dir/sub; ln -s loop loop",
                "A dir/sub, D dir/sub/c.c, A loop",
            ),
        ],
    );
}

#[test]
fn index_flags_hide_nothing() {
    require!("git");
    check(
        "",
        &[
            ("git update-index --assume-unchanged a.c; echo x >a.c", "M a.c"),
            (
                "git update-index --skip-worktree a.c dir/b.c; echo x >a.c; rm dir/b.c",
                "M a.c, D dir/b.c",
            ),
            ("git sparse-checkout set other; test ! -e dir", ""),
            (
                "echo x >dir/sub/c.c; commit x; git sparse-checkout set --sparse-index other",
                "M dir/sub/c.c",
            ),
            (
                "git sparse-checkout set --sparse-index other; mkdir dir; echo x >dir/b.c",
                "M dir/b.c",
            ),
            ("git update-index --index-version 4; git rm -q dir/b.c", "D dir/b.c"),
            (
                "git update-index --split-index; echo x >dir/b.c; git mv a.c z.c",
                "D a.c, M dir/b.c, A z.c",
            ),
        ],
    );
}

#[test]
fn filters_apply_before_comparing() {
    require!("git");
    let setup = r"git config filter.caps.clean 'tr A-Z a-z'; git config core.safecrlf warn
        printf 'a.c text\nb.c filter=caps\n' >.gitattributes";
    check(
        setup,
        &[
            (r"printf 'a\r\n' >a.c; echo B >dir/b.c", ""),
            (r"printf 'x\r\n' >a.c; echo X >dir/b.c", "M a.c, M dir/b.c"),
            (r"printf 'c\r\n' >dir/sub/c.c", "M dir/sub/c.c"),
            (r"git config core.autocrlf true; printf 'c\r\n' >dir/sub/c.c", ""),
        ],
    );
}

#[test]
fn ignore_rules_spare_only_untracked_files() {
    require!("git");
    check(
        r"printf '*.o\nout/\n!keep.o\n' >.gitignore; mkdir out; touch out/kept; git add -f out",
        &[
            ("touch x.o dir/keep.o out/keep.o dir/out", "A dir/keep.o, A dir/out"),
            ("echo x >out/kept", "M out/kept"),
            ("mkdir new; echo '*' >new/.gitignore; touch new/n.c", ""),
            ("echo n.c >>.git/info/exclude; touch n.c", ""),
        ],
    );
}

#[test]
fn a_conflict_is_judged_by_the_disk() {
    require!("git");
    let merge = "git checkout -qb other; echo 1 >a.c; commit 1
        git checkout -q topic; echo 2 >a.c; commit 2; git merge other >/dev/null || true";
    check(
        "",
        &[
            (merge, "M a.c"),
            (&format!("{merge}; echo a >a.c"), ""),
            (&format!("{merge}; rm -r a.c dir/sub"), "D a.c, D dir/sub/c.c"),
        ],
    );
}

#[test]
fn excluded_folders_hide_only_untracked_files() {
    require!("git");
    let project = Project::new();
    project.sh("mkdir build builder ../disk; ln -s ../disk out; touch build/o builder/n dir/sub/o; echo x >dir/b.c");
    let mut query = Query::new("main");
    query.exclude =
        ["repo/build", "repo/out", "repo/dir", "repo", ""].map(|name| project.0.path(name)).into();
    assert_eq!(project.certain(&project.open().change(&query).unwrap()), "A builder/n, M dir/b.c");
    project.sh("git checkout -q dir; rm -r builder");
    assert_eq!(project.certain(&project.open().change(&query).unwrap()), "");
}

#[test]
fn a_path_may_hold_any_bytes() {
    require!("git");
    let project = Project::new();
    let path = project.0.path("repo").join(OsStr::from_bytes(b"-\xff \"q\"\n/:(*)\\.c"));
    project.0.write(&path, "new");
    for script in ["", "commit odd"] {
        project.sh(script);
        assert_eq!(project.change("main").files, [ChangedFile::new(&path, ChangeKind::Added)]);
    }
}

#[test]
fn both_texts_of_a_file_can_be_read() {
    require!("git");
    let project = Project::with("", "ln -s a.c link");
    project.sh("echo committed >a.c; commit x; echo later >a.c; ln -sf dir link; echo n >n.c");
    let texts = |change: rocsift_change::ChangeSet| {
        let text = |bytes: Option<Vec<u8>>| {
            bytes.map_or("-".into(), |bytes| String::from_utf8(bytes).unwrap())
        };
        let both = |file| text(change.old_contents(file)) + &text(change.new_contents(file));
        change.files.iter().map(both).collect::<Vec<_>>()
    };
    assert_eq!(texts(project.change("main")), ["a\nlater\n", "--", "-n\n"]);
    assert_eq!(texts(project.commits("main", "HEAD")), ["a\ncommitted\n"]);
}

#[test]
fn the_index_is_not_written() {
    require!("git");
    let project = Project::new();
    project.sh("touch -d 2001-01-01 a.c");
    let index = || fs::read(project.0.path("repo/.git/index")).unwrap();
    let before = index();
    assert_eq!(project.certain(&project.change("main")), "");
    assert_eq!(index(), before);
}

#[test]
fn a_linked_work_tree_has_its_own_change() {
    require!("git");
    let project = Project::new();
    project.sh("echo x >a.c; cd ..; mv repo first; git -C first worktree add -q -b side ../repo
        echo x >repo/dir/b.c");
    assert_eq!(project.certain(&project.change("main")), "M dir/b.c");
    assert_eq!(project.open().branch().as_deref(), Some("side"));
}

#[test]
fn a_project_inside_a_monorepo_sees_all_of_it() {
    require!("git");
    let project = Project::new();
    project.sh("echo x >a.c; ln -s repo/dir ../link");
    let repository = Repository::discover(&project.0.path("link/sub")).unwrap();
    assert_eq!(repository.root(), project.0.path("repo"));
    assert_eq!(project.certain(&repository.change(&Query::new("main")).unwrap()), "M a.c");
}

#[test]
fn a_project_that_git_ignores_is_in_doubt() {
    require!("git");
    let project =
        Project::with("", "echo unpacked >.gitignore; mkdir unpacked; touch unpacked/x.c");
    let repository = Repository::discover(&project.0.path("repo/unpacked")).unwrap();
    assert!(
        repository.change(&Query::new("main")).unwrap().doubt.unwrap().contains("tracks nothing")
    );
}

#[test]
fn a_folder_without_a_work_tree_is_no_repository() {
    require!("git");
    let scratch = Scratch::with(&[]);
    scratch.sh("git init -q --bare bare");
    for dir in [scratch.root(), &scratch.path("bare")] {
        assert!(matches!(Repository::discover(dir), Err(Error::NotARepository(_))), "{dir:?}");
    }
}

#[test]
fn another_users_repository_is_read_but_its_filters_are_not_run() {
    require!("git");
    let project = Project::with("", "echo '*.c filter=mark' >.gitattributes");
    project.sh("git config filter.mark.clean 'echo a'; echo x >a.c");
    // Only root can give files away.
    if project.0.try_sh("chown -R 4321 repo").status.success() {
        assert_eq!(project.certain(&project.change("main")), "M a.c");
    }
}
