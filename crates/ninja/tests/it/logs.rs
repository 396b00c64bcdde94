//! The deps log, the build log and depfiles, as real builds write them.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use rocsift_ninja::{BuildLog, Depfile, DepsLog, Error};
use rocsift_testkit::{Scratch, require};

/// Builds `a.o` and `b.o`, then `a.o` again with other headers.
fn built_twice() -> Scratch {
    let manifest = "rule cc\n  command = cc -MMD -MF $out.d -c $in -o $out\n  depfile = $out.d\n  \
        deps = gcc\nbuild a.o: cc a.c\nbuild b.o: cc b.c\n";
    let tree = Scratch::with(&[
        ("build.ninja", manifest),
        ("a.c", "#include \"old.h\"\n"),
        ("b.c", "#include \"old.h\"\n"),
        ("old.h", ""),
        ("new one.h", ""),
    ]);
    tree.sh("ninja -j1 && rm a.o");
    tree.write("a.c", "#include \"new one.h\"\n");
    tree.sh("ninja");
    tree
}

fn headers(log: &DepsLog, output: &str) -> Option<Vec<PathBuf>> {
    Some(log.get(Path::new(output))?.paths().map(Path::to_owned).collect())
}

#[test]
fn the_deps_log_reads_as_ninja_prints_it() {
    require!("ninja", "cc");
    let tree = built_twice();
    let log = DepsLog::load(&tree.path(".ninja_deps")).unwrap();
    let mut ours = String::new();
    for (output, deps) in log.iter() {
        let (count, mtime) = (deps.ids().len(), deps.mtime());
        writeln!(ours, "{}: #deps {count}, deps mtime {mtime} (VALID)", output.display()).unwrap();
        deps.paths().for_each(|path| writeln!(ours, "    {}", path.display()).unwrap());
        ours.push('\n');
    }
    assert_eq!(ours, tree.sh("ninja -t deps"));
    assert_eq!(headers(&log, "./a.o").unwrap(), ["a.c", "new one.h"].map(PathBuf::from));
    assert_eq!(headers(&log, "old.h"), None);
}

#[test]
fn a_damaged_deps_log_keeps_what_came_before() {
    require!("ninja", "cc");
    let bytes = fs::read(built_twice().path(".ninja_deps")).unwrap();
    let torn = DepsLog::parse(&bytes[..bytes.len() - 1]).unwrap();
    assert_eq!(headers(&torn, "a.o").unwrap(), ["a.c", "old.h"].map(PathBuf::from));
    for at in 0..bytes.len() {
        assert!(DepsLog::parse(&bytes[..at]).unwrap().iter().count() <= 2);
        let mut flipped = bytes.clone();
        flipped[at] ^= 0x81;
        match DepsLog::parse(&flipped) {
            Ok(log) => assert!(log.iter().all(|(_, deps)| deps.paths().count() == 2)),
            Err(error) => assert!(at < 16 && matches!(error, Error::LogFormat { .. })),
        }
    }
}

#[test]
fn the_build_log_gives_the_last_whole_line() {
    require!("ninja", "cc");
    let tree = built_twice();
    let text = tree.read(".ninja_log");
    let entry = BuildLog::load(&tree.path(".ninja_log")).unwrap().get(Path::new("a.o")).unwrap();
    let (start, end, mtime, hash) = (entry.start_ms, entry.end_ms, entry.mtime, entry.command_hash);
    assert!(text.ends_with(&format!("\n{start}\t{end}\t{mtime}\ta.o\t{hash:x}\n")), "{text}");

    let torn = BuildLog::parse(format!("{text}junk\n1\t2\t3\ta.o\tab").as_bytes()).unwrap();
    assert_eq!(torn.get(Path::new("a.o")), Some(entry));
    assert!(matches!(BuildLog::parse(b"# ninja log v99\n"), Err(Error::LogFormat { .. })));
}

#[test]
fn missing_logs_are_empty() {
    let absent = Scratch::with(&[]).path("absent");
    assert_eq!(DepsLog::load(&absent).unwrap().path_count(), 0);
    assert_eq!(BuildLog::load(&absent).unwrap().get(Path::new("a.o")), None);
}

#[test]
fn a_compilers_depfile_gives_back_odd_names() {
    require!("cc");
    let names = ["a b.h", "c#d.h", "e$f.h", "g:h.h", "i\\j.h", "é(1)[2]=%.h", "k\\ l.h"];
    let tree = Scratch::with(&names.map(|name| (name, name)));
    tree.write("m.c", names.map(|name| format!("#include \"{name}\"\n")).concat());
    let depfile = Depfile::parse(tree.sh("cc -MM -MP m.c").as_bytes()).unwrap();
    assert_eq!(depfile.targets, [Path::new("m.o")]);
    assert_eq!(depfile.prerequisites[1..], names.map(PathBuf::from));
}

#[test]
fn depfile_forms() {
    let cases: [(&str, &[&str], &[&str]); 7] = [
        ("", &[], &[]),
        ("a b : c\\\n\td\\\r\n c\r\n", &["a", "b"], &["c", "d"]),
        ("a: b\nb:\n\na: c\nz: d", &["a", "z"], &["b", "c", "d"]),
        ("a:\n", &["a"], &[]),
        ("C:/a: C\\:/b x\\\\ y\\", &["C:/a"], &["C:/b", "x\\\\", "y\\"]),
        ("a: b\n# env-dep:X=1\n", &["a"], &["b"]),
        ("a:\\\n b", &["a"], &["b"]),
    ];
    for (text, targets, prerequisites) in cases {
        let depfile = Depfile::parse(text.as_bytes()).unwrap();
        let paths = |names: &[&str]| names.iter().map(PathBuf::from).collect::<Vec<_>>();
        assert_eq!(depfile.targets, paths(targets), "{text}");
        assert_eq!(depfile.prerequisites, paths(prerequisites), "{text}");
    }
    assert!(matches!(Depfile::parse(b"a: b\nc d\n"), Err(Error::Depfile { line: 2 })));
}
