//! Corners of the manifest language, and what its errors say.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rocsift_ninja::Manifest;
use rocsift_testkit::{Scratch, require};

use crate::oracle::{assert_agrees, name, names, producer};

fn load(tree: &Scratch) -> Manifest {
    Manifest::load(tree.root(), "build.ninja").unwrap()
}

#[test]
fn scopes_are_as_in_ninja() {
    require!("ninja");
    let top = "v = early\nrule r\n  command = $v $w $description\n  description = rule\n\
        description = file\n\
        build bare: r\n\
        build $w: r\n  v = own\n  w = saw-$v\n\
        subninja sub.ninja\nv = late\nbuild loop: phony loop other\n";
    let sub = "w = sub\nbuild inherited: r\n\
        rule phony\n  command = real\nbuild shadowed: phony\n";
    let tree = Scratch::with(&[("build.ninja", top), ("sub.ninja", sub)]);
    let manifest = load(&tree);
    let command = |output| producer(&manifest, output).command().unwrap();
    assert_eq!(command("bare"), "late  file");
    assert_eq!(command("saw-early"), "own saw-early rule");
    assert_eq!(command("inherited"), "late sub rule");
    assert!(!producer(&manifest, "shadowed").is_phony());
    assert_eq!((manifest.variable("v"), manifest.variable("w")), (Some("late".into()), None));
    assert_agrees(&manifest);
}

#[test]
fn paths_are_canonical() {
    require!("ninja");
    for (written, canonical) in [
        ("./a//b/./c/", "a/b/c"),
        ("a/../../b/../c", "../c"),
        ("a/..", "."),
        ("//", "/"),
        ("/a/../..", "/.."),
        (".a/..b/...", ".a/..b/..."),
        ("a\\..\\b", "a\\..\\b"),
    ] {
        let tree = Scratch::with(&[("build.ninja", &format!("build {written}: phony\n"))]);
        let manifest = load(&tree);
        assert_eq!(name(&manifest, manifest.node(written).unwrap()), canonical);
        assert_agrees(&manifest);
    }
}

#[test]
fn only_commands_quote_paths_and_any_byte_survives() {
    let text = b"rule r\n  command = c $out\n  depfile = $out.d\n  rspfile = $out.r\n  \
        rspfile_content = $in_newline\nbuild a$ \xff: r it's b\n";
    let manifest = Manifest::parse(text).unwrap();
    let edge = manifest.edges().next().unwrap();
    let path = |bytes| Path::new(OsStr::from_bytes(bytes)).to_owned();
    assert_eq!(edge.command().unwrap().as_bytes(), b"c 'a \xff'");
    assert_eq!(edge.depfile().unwrap(), Some(path(b"a \xff.d")));
    assert_eq!(edge.rspfile().unwrap(), Some((path(b"a \xff.r"), "'it'\\''s'\nb".into())));
    assert_eq!(edge.binding("never-set").unwrap(), "");
}

#[test]
fn equal_long_lists_are_stored_once() {
    let list: String = (0..40_000).map(|index| format!(" source{index}")).collect();
    let text = format!("build a: phony{list}\nbuild b: phony x{list}\nbuild c: phony ||{list}\n");
    let manifest = Manifest::parse(text.as_bytes()).unwrap();
    let [a, b, c] = ["a", "b", "c"].map(|output| producer(&manifest, output));
    assert_eq!(a.explicit_inputs().len(), 40_000);
    assert!(std::ptr::eq(a.explicit_inputs(), c.order_only_inputs()));
    assert_eq!(a.explicit_inputs(), &b.explicit_inputs()[1..]);
}

#[test]
fn dyndep_files_apply_only_when_they_fit() {
    require!("ninja");
    let text = "rule r\n  command = c $in\nbuild a: r a.f || dd\n  dyndep = dd\nbuild b: r b.f\n";
    let tree = Scratch::with(&[("build.ninja", text)]);
    assert!(producer(&load(&tree), "a").has_pending_dyndep());
    for misfit in [
        "build a: dyndep\n",
        "ninja_dyndep_version = 1\n",
        "ninja_dyndep_version = 2\nbuild a: dyndep\n",
        "ninja_dyndep_version = 1\nbuild a | b: dyndep\n",
        "ninja_dyndep_version = 1\nbuild a: dyndep\nbuild gone: dyndep\n",
        "ninja_dyndep_version = 1\nbuild a: dyndep | torn",
    ] {
        tree.write("dd", misfit);
        assert!(producer(&load(&tree), "a").has_pending_dyndep(), "{misfit}");
    }

    tree.write("dd", "ninja_dyndep_version = 1\nbuild ./a | a.mod: dyndep | b\n  restat = 1\n");
    let manifest = load(&tree);
    let edge = producer(&manifest, "a.mod");
    assert!(!edge.has_pending_dyndep());
    assert_eq!(names(&manifest, edge.outputs()), ["a", "a.mod"]);
    assert_eq!(names(&manifest, edge.explicit_outputs()), ["a"]);
    assert_eq!(names(&manifest, edge.implicit_inputs()), ["b"]);
    assert!(tree.sh("ninja -t query a").contains("    a.f\n    | b\n    || dd\n"));
}

#[test]
fn errors_name_the_line_and_the_cause() {
    require!("ninja");
    for (text, expected) in [
        ("\nbuild a: nope\n", "2: unknown rule 'nope'"),
        ("build a: phony\nbuild ./a: phony\n", "2: 'a' is built twice"),
        ("build a: phony b", "1: expected the end of the line, found the end of the file"),
        ("build a: phony $\n b $!\n", "2: bad $-escape"),
        ("build $none: phony\n", "1: a path is empty"),
        ("build : phony\n", "1: expected an output"),
        ("build a: phony\n\tx = 1\n", "2: expected a statement, found a tab"),
        ("build a: phony\n  pool = p\n", "1: unknown pool 'p'"),
        ("build a: phony\n  dyndep = d\n", "1: dyndep 'd' is not an input"),
        ("rule r\n", "1: rule 'r' has no command"),
        ("rule r\n  command = c\n  cflags = x\n", "3: a rule cannot set 'cflags'"),
        ("rule r\n  command = c\n  rspfile = x\n", "1: rule 'r' needs both"),
        ("rule phony\n  command = c\n", "1: rule 'phony' is defined twice"),
        ("pool p\n", "1: pool 'p' has no depth"),
        ("pool p\n  depth = -1\n", "1: pool 'p' has a negative depth"),
        ("default x\n", "1: unknown default target 'x'"),
        ("\n\ninclude gone.ninja\n", "3: cannot read"),
        ("x = a\0b\n", "1: expected text, found '\\0'"),
    ] {
        let tree = Scratch::with(&[("build.ninja", text)]);
        let error = Manifest::load(tree.root(), "build.ninja").unwrap_err().to_string();
        assert!(error.contains(&format!("build.ninja:{expected}")), "{error}");
        assert!(!tree.try_sh("ninja -t rules").status.success(), "{text}");
    }
}

#[test]
fn lines_are_counted_across_buffers() {
    let text = "x = 1\n".repeat(100_000) + "oops\n";
    let error = Manifest::parse(text.as_bytes()).unwrap_err().to_string();
    assert!(error.starts_with("build.ninja:100001: expected '='"), "{error}");
}
