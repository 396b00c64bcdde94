//! Which edits a unit sees.

use rocsift_testkit::require;

use crate::project::{ALL, Project};

/// The old text, the new, and the units that see it when lines matter and when they do not. Unit
/// 0 has `A` defined, and unit 1 has `B`.
const CASES: &[(&str, &str, &[usize], &[usize])] = &[
    ("int x; // a\n", "  int  x; /* b */\n\n// c", &[], &[]),
    ("int x;\n", "// a\nint x;\n", &[0, 1], &[]),
    ("int x,\ny;", "int x, y;", &[0, 1], &[]),
    ("int a b;", "int ab;", &[0, 1], &[0, 1]),
    ("case 1: f(); // Falls through.\n", "case 1: f(); // a\n", &[0, 1], &[0, 1]),
    ("char *s = \"// a\";", "char *s = \"// b\";", &[0, 1], &[0, 1]),
    ("char *s = \"a b\";", "char *s = \"a  b\";", &[0, 1], &[0, 1]),
    ("#define F(x) x\n", "#define F (x) x\n", &[0, 1], &[0, 1]),
    ("#define F 1\nx\n", "#define F 1 x\n", &[0, 1], &[0, 1]),
    ("#pragma pack(1)\n", "#pragma pack(2)\n", &[0, 1], &[0, 1]),
    ("#if A\n1\n#else\n2\n#endif\n", "#if A\n3\n#else\n2\n#endif\n", &[0], &[0]),
    ("#if A\n1\n#endif\n2", "#if A\n1\n1\n#endif\n2", &[0, 1], &[0]),
    ("#if A\n1\n#endif\n", "#if A || C\n1\n#endif\n", &[], &[]),
    ("#if A\n1\n#endif\n", "#if A || B\n1\n#endif\n", &[1], &[1]),
    ("#if A\n1\n#endif\n", "#if A\n1\n#elif B\n2\n#endif\n", &[1], &[1]),
    ("1\n#ifdef B\n2\n#endif\n", "1\n", &[1], &[1]),
    (
        "#if __has_attribute(a)\n1\n#endif\n",
        "#if __has_attribute(b)\n1\n#endif\n",
        &[0, 1],
        &[0, 1],
    ),
    ("#if __has_include(\"gone.h\")\n1\n#endif\n", "#if 0\n1\n#endif\n", &[0, 1], &[0, 1]),
    (
        "#ifndef G\n#define G\n#else\n1\n#endif\n",
        "#ifndef G\n#define G\n#endif\n",
        &[0, 1],
        &[0, 1],
    ),
    ("#if 0\n#endif\n", "#if 0\n", &[0, 1], &[0, 1]),
    ("int x;", "int x; /*", &[0, 1], &[0, 1]),
];

#[test]
fn only_live_text_counts() {
    require!("gcc");
    let project = Project::with(&[]);
    let mut line = String::new();
    for (index, (_, new, ..)) in CASES.iter().enumerate() {
        project.dir.write(format!("{index}.h"), new);
        project.dir.write(format!("{index}.c"), format!("#include \"{index}.h\"\n").repeat(2));
        line += &format!("gcc -DA -c {index}.c; gcc -DB -c {index}.c;");
    }
    let scan = project.scan(&line);
    for (index, (old, new, with_lines, without)) in CASES.iter().enumerate() {
        for (lines_matter, expected) in [(true, with_lines), (false, without)] {
            let units = scan.edit_readers(
                &project.dir.path(format!("{index}.h")),
                old.as_bytes(),
                lines_matter,
                ALL,
            );
            let units: Vec<_> = units.iter().map(|unit| unit - 2 * index).collect();
            assert_eq!(units, *expected, "lines matter: {lines_matter}\n{old}\n-- to --\n{new}");
        }
    }
}

#[test]
fn comments_count_where_they_reach_the_output_or_a_linter() {
    require!("gcc");
    let project =
        Project::with(&[("v.h", "// new"), ("t.c", "#include \"v.h\""), ("e.c", "#embed \"v.h\"")]);
    let scan = project
        .scan("gcc -c t.c e.c; gcc -E -C t.c; cmake -E __run_co_compile --tidy=x -- gcc -c t.c");
    assert_eq!(scan.edit_readers(&project.dir.path("v.h"), b"// old", false, ALL), [1, 2, 3]);
}

#[test]
fn layout_counts_where_a_warning_about_it_fails_the_build() {
    require!("gcc");
    let old = "int f(int c) { // a\n  if (c)\n    c++;\n  return c;\n}\n";
    for (from, to, breaks) in [
        ("// a", "/* b */", false),
        ("// a", "// src/*.c", false),
        ("// a", "/* src/*.c */", true),
        ("}\n", "} // a \\\nb\n", true),
        ("  return", "    return", true),
    ] {
        let project = Project::with(&[("t.c", &old.replace(from, to))]);
        let strict = "gcc -Wall -Werror -c t.c";
        assert_eq!(project.dir.sh(&format!("{strict} 2>log || echo no")).contains("no"), breaks);
        let scan = project.scan(&format!("gcc -Wall -Werror=format -c t.c; {strict}"));
        let units = scan.edit_readers(&project.dir.path("t.c"), old.as_bytes(), true, ALL);
        assert_eq!(units, Vec::from_iter(breaks.then_some(1)), "{to}");
    }
}
