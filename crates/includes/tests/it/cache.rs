//! The cache never changes an answer.

use std::os::unix::fs::MetadataExt;

use rocsift_testkit::require;

use crate::project::Project;

const LINE: &str = "./cc -Ifirst -Isecond -c t.c -o t.o && gcc -c other.c";

fn project() -> Project {
    let mut project = Project::with(&[
        (
            "t.c",
            "#include <v.h>\n#include \"link.h\"\n#if __has_include(<sub/gen.h>)\n#include <sub/gen.h>\n#endif\n#if X\n#include \"x.h\"\n#endif",
        ),
        ("other.c", "#include \"a.h\""),
        ("second/v.h", "#include \"../a.h\""),
        ("a.h", ""),
        ("b.h", ""),
        ("c.h", ""),
        ("x.h", ""),
    ]);
    project.dir.script("cc", "exec gcc \"$@\"");
    project.dir.sh("ln -s c.h link.h && mkdir cache");
    project.options.cache_dir = Some(project.dir.path("cache"));
    project
}

#[test]
fn every_kind_of_change_is_seen() {
    require!("gcc");
    let mut project = project();
    for (change, files) in [
        (":", "a.h c.h second/v.h t.c"),
        ("sleep 0.2", "a.h c.h second/v.h t.c"),
        (
            "cp -p second/v.h was && sed s/a.h/b.h/ was >second/v.h && touch -r was second/v.h",
            "b.h c.h second/v.h t.c",
        ),
        ("mkdir first && : >first/v.h", "c.h first/v.h t.c"),
        ("ln -sf a.h link.h", "a.h first/v.h t.c"),
        ("mv first moved", "a.h b.h second/v.h t.c"),
        ("ln -s moved first", "a.h moved/v.h t.c"),
        ("sed -i 's/gcc/gcc -DX/' cc", "a.h moved/v.h t.c x.h"),
        (
            "printf damage | dd of=cache/includes.bin bs=1 seek=200 conv=notrunc",
            "a.h moved/v.h t.c x.h",
        ),
        ("truncate -s 60 cache/*.bin && rm x.h", "a.h moved/v.h t.c"),
    ] {
        project.dir.sh(change);
        assert_eq!(project.scanned(LINE), files, "after {change}");
    }
    project = project.pending("second/sub/gen.h");
    assert_eq!(project.scanned(LINE), "a.h moved/v.h second/sub/gen.h t.c");
    project.dir.write("second/sub/gen.h", "#include \"../../b.h\"");
    project.options.pending.clear();
    assert_eq!(project.scanned(LINE), "a.h b.h moved/v.h second/sub/gen.h t.c");
    assert_eq!(project.scanned("gcc -Imoved -c t.c"), "a.h moved/v.h t.c");
    assert_eq!(
        project.scanned("CPATH=second gcc -c t.c"),
        "a.h b.h second/sub/gen.h second/v.h t.c"
    );
}

#[test]
fn a_new_way_off_a_pending_files_search_path_is_seen() {
    require!("gcc");
    let mut project = Project::with(&[("include/k.h", ""), ("far/a.h", ""), ("other/b.h", "")])
        .pending("build/t.c");
    project.options.cache_dir = Some(project.dir.path("cache"));
    for (change, reached) in [
        (":", [false, false]),
        ("echo '#include \"../via/a.h\"' >include/k.h", [false, false]),
        ("ln -s far via", [true, false]),
        ("ln -s ../other include/other", [true, true]),
        (": >include/k.h", [false, true]),
    ] {
        project.dir.sh(&format!("{change} && sleep 0.2"));
        let scan = project.scan("gcc -Iinclude -c build/t.c");
        let found = ["far/a.h", "other/b.h"].map(|file| project.possible(&scan, file) == [0]);
        assert_eq!(found, reached, "after {change}");
    }
}

#[test]
fn a_quiet_tree_is_answered_from_the_cache() {
    require!("gcc");
    let mut project = project();
    let elsewhere = rocsift_testkit::Scratch::with(&[]);
    project.options.cache_dir = Some(elsewhere.root().into());
    project.dir.sh("sleep 0.2");
    let line = "gcc -c other.c";
    let stored = || {
        ["includes.bin", "compilers.bin"].map(|name| elsewhere.path(name).metadata().unwrap().ino())
    };
    assert_eq!(project.scanned(line), "a.h other.c");
    let before = stored();
    assert_eq!(project.scanned(line), "a.h other.c");
    assert_eq!(stored(), before);
}

#[test]
fn a_cache_that_cannot_be_written_is_a_warning() {
    require!("gcc");
    let mut project = project();
    project.options.cache_dir = Some(project.dir.path("a.h/cache"));
    let scan = project.scan("gcc -c other.c");
    assert_eq!(project.names(scan.files(0)), "a.h other.c");
    assert!(matches!(scan.warnings(), [only] if only.contains("cannot keep the include scan")));
}
