//! What cannot be read or asked widens the answer.

use rocsift_testkit::require;

use crate::project::{ALL, Project};

#[test]
fn a_pending_source_may_include_its_search_path() {
    require!("gcc");
    let project =
        Project::with(&[("include/k.h", "int k;"), ("src/u.c", "")]).pending("build/gen/t.c");
    let scan = project.scan("gcc -Iinclude -c build/gen/t.c src/u.c");
    assert_eq!(scan.warnings(), [""; 0]);
    assert_eq!(scan.pending_units(), [0]);
    assert_eq!(project.names(scan.files(0)), "build/gen/t.c");
    assert_eq!(project.readers(&scan, "build/gen/t.c"), [0]);
    assert_eq!(project.possible(&scan, "include/k.h"), [0]);
    assert_eq!(project.possible(&scan, "build/gen/beside.h"), [0]);
    assert_eq!(project.possible(&scan, "src/u.c"), [0; 0]);
    let header = project.dir.path("include/k.h");
    assert_eq!(project.names(scan.chain(0, &header)), "build/gen/t.c include/k.h");
    assert_eq!(scan.possible_edit_readers(&header, b"int k; // old", true, ALL), [0; 0]);
    assert_eq!(scan.possible_edit_readers(&header, b"int j;", true, ALL), [0]);
}

#[test]
fn what_a_pending_file_may_include_can_lead_off_the_search_path() {
    require!("gcc");
    let project = Project::with(&[
        ("include/lib/k.h", "#include \"../../src/impl.h\""),
        ("src/impl.h", "#include \"detail.h\""),
        ("src/detail.h", ""),
        ("src/other.h", ""),
        ("include/lib/image.txx", "#include \"../../src/pixel.H\""),
        ("src/pixel.H", ""),
        ("far/linked.h", ""),
    ])
    .pending("build/t.c");
    project.dir.sh("ln -s ../far include/far");
    let scan = project.scan("gcc -Iinclude -c build/t.c");
    for path in ["src/impl.h", "src/detail.h", "src/pixel.H", "far/linked.h"] {
        assert_eq!(project.possible(&scan, path), [0], "{path}");
    }
    assert_eq!(project.possible(&scan, "src/other.h"), [0; 0]);
}

#[test]
fn a_pending_header_may_define_any_macro_but_the_compilers() {
    require!("gcc");
    let source = "#ifdef FEATURE\n#include \"before.h\"\n#endif\n#include <gen.h>\n#include \"defaults.h\"\n\
        #if FEATURE\n#include \"a.h\"\n#endif\n#if BACKEND == 2\n#include \"b.h\"\n#endif\n\
        #define SINCE 0\n#if SINCE || defined _WIN32 || !__STDC__\n#include \"never.h\"\n#endif\n";
    let project = Project::with(&[
        ("t.c", source),
        ("defaults.h", "#ifndef BACKEND\n#define BACKEND 1\n#endif\n"),
        ("build/gen.h", "#include \"../never.h\""),
        ("a.h", ""),
        ("b.h", ""),
        ("before.h", ""),
        ("never.h", ""),
    ])
    .pending("build/gen.h");
    assert_eq!(project.scanned("gcc -Ibuild -c t.c"), "a.h b.h build/gen.h defaults.h t.c");
}

#[test]
fn the_unknown_is_reported_and_widens() {
    require!("gcc");
    let project = Project::with(&[
        ("computed.c", "#include __DATE__"),
        ("missing.c", "#include \"no.h\""),
        ("t.c", ""),
    ]);
    for (line, path, warning) in [
        ("gcc -c computed.c", "anywhere.h", "computed.c: cannot tell what a computed include"),
        ("gcc -Iinc -c missing.c", "inc/x.h", "missing.c: cannot find `no.h`"),
        ("gcc $FLAGS -c t.c", "anywhere.h", "t.c: the command has flags that cannot be known"),
        ("gcc @absent.rsp -c t.c", "anywhere.h", "t.c: the command has flags that cannot be known"),
    ] {
        let scan = project.scan(line);
        assert_eq!(project.possible(&scan, path), [0], "{line}");
        assert!(
            matches!(scan.warnings(), [only] if only.contains(warning)),
            "{:?}",
            scan.warnings()
        );
    }
}

#[test]
fn a_header_that_is_nowhere_may_include_its_neighbours_and_define_macros() {
    require!("gcc");
    let tail = "#ifdef FROM_MADE\n#include \"../far/a.h\"\n#endif\n";
    let project = Project::with(&[
        ("src/sure.c", &format!("#include \"made.h\"\n{tail}")),
        (
            "src/unsure.c",
            &format!("#if __has_attribute(cold)\n#include \"made.h\"\n#endif\n{tail}"),
        ),
        ("src/dead.c", &format!("#ifdef _WIN32\n#include \"made.h\"\n#endif\n{tail}")),
        ("far/a.h", ""),
    ]);
    let scan = project.scan("gcc -c src/sure.c src/unsure.c src/dead.c");
    assert_eq!(project.possible(&scan, "src/beside.h"), [0, 1]);
    assert_eq!(project.readers(&scan, "src/made.h"), [0, 1]);
    assert_eq!(project.readers(&scan, "far/a.h"), [0, 1]);
}

#[test]
fn without_the_compiler_only_flags_are_certain() {
    let source = "#if !FLAG\n#include \"no.h\"\n#endif\n#ifdef __linux__\n#include \"a.h\"\n#endif\n\
        #include <stdio.h>\n#if __has_include(<unistd.h>) && EOF\n#include <b.h>\n#endif\n";
    let project = Project::with(&[("t.c", source), ("no.h", ""), ("a.h", ""), ("inc/b.h", "")]);
    let scan = project.scan("./absent/gcc -DFLAG -Iinc -c t.c");
    assert_eq!(project.names(scan.files(0)), "a.h inc/b.h t.c");
    assert_eq!(project.possible(&scan, "inc/features.h"), [0]);
    assert!(
        matches!(scan.warnings(), [only] if only.contains("`./absent/gcc`") && only.contains("not found"))
    );
}
