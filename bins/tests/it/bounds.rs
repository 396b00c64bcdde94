//! `[[bound]]`, and how `why` and `audit` lead to one.

use rocsift_pipeline::Config;
use rocsift_testkit::require;

use crate::project::{PASSES, PRELUDE, Project, assert_has};

const READS: &str =
    "#include <stdio.h>\nint readable(const char *path) {\n  return !!fopen(path, \"r\");\n}\n";

/// Two tests open computed paths through one library, and a third names the data.
fn readers() -> Project {
    let lists = "add_library(io io.c)\nlink_libraries(io)\nt(a a.c)\nt(b a.c)\n\
                 add_test(NAME known COMMAND wc ../data/x.txt ../other/y.txt)";
    let files = [("io.c", READS), ("a.c", PASSES), ("data/x.txt", ""), ("other/y.txt", "")];
    Project::cmake(lists, &files)
}

/// What follows the comment that introduces the bounds.
fn proposal(output: &str) -> &str {
    &output[output.find("# To close").unwrap_or_else(|| panic!("no bound in {output}"))..]
}

#[test]
fn the_configured_folder_is_no_guess_at_its_files() {
    require!("cmake", "ninja");
    let lists = "configure_file(a.c.in a.c)\nt(a ${CMAKE_BINARY_DIR}/a.c)";
    let folders = "char *top = \"@CMAKE_SOURCE_DIR@\", *own = \"@CMAKE_SOURCE_DIR@/manual\";";
    let project = Project::with(&[
        ("core/CMakeLists.txt", &format!("{PRELUDE}{lists}\n")),
        ("core/a.c.in", &format!("{READS}{folders}\n{PASSES}")),
        ("core/notes.md", ""),
        ("core/manual/use.md", ""),
    ]);
    project.sh("cmake -G Ninja -S core -B build");
    assert_eq!(project.selected("-C . -B build --changed core/notes.md"), "");
    assert_eq!(project.selected("-C . -B build --changed core/manual/use.md"), "a");
}

#[test]
fn why_names_the_call_and_its_bounds_can_be_pasted() {
    require!("cmake", "ninja");
    let project = readers();
    let why = project.expect(0, "rocsift why a --changed other/y.txt");
    assert_has(&why, &["`fopen` at io.c:3", "tests = [\"a\"]", "code = [\"io.c\"]"]);
    let plan = project.json(0, "rocsift select --changed other/y.txt --format json");
    assert_eq!([0, 2].map(|at| plan["tests"][at]["evidence"].as_str()), [Some("capability"), None]);

    let (for_test, for_code) = proposal(&why).split_once("# Or").unwrap();
    project.write("rocsift.toml", for_test);
    assert_eq!(project.selected("--changed other/y.txt"), "b known");
    project.write("rocsift.toml", format!("#{for_code}").replace("[]", "['data']"));
    assert_eq!(project.selected("--changed other/y.txt"), "known");
    assert_eq!(project.selected("--changed data/x.txt"), "a b known");
}

#[test]
fn audit_ranks_the_calls_and_proposes_what_closes_them() {
    require!("cmake", "ninja");
    let project = readers();
    project.sh("echo 1 > other/y.txt && git commit -qam data");
    let history = project.json(0, "rocsift audit --history 1 --format json");
    let call =
        r#"{"can":["open"],"commits":1,"file":"io.c","line":3,"name":"fopen","runs":2,"tests":2}"#;
    assert_eq!(history["calls"].to_string(), format!("[{call}]"));
    project.write("rocsift.toml", proposal(&project.expect(0, "rocsift audit")));
    assert_eq!(project.selected("--changed other/y.txt"), "known");
}

#[test]
fn a_project_with_no_build_saves_none() {
    let project = Project::commands("", &[("a", "true")]);
    assert!(project.json(0, "rocsift audit --history 1 --format json")["building"].is_null());
    assert!(!project.expect(0, "rocsift audit --history 1").contains("build steps"));
}

#[test]
fn a_slip_in_a_bound_is_named() {
    for (text, expected) in [
        ("[[bound]]\npaths = []", "either `tests` or `code`"),
        ("[[bound]]\ntests = ['a']", "missing key `paths`"),
        ("[[bound]]\ntests = ['a']\npaths = ['a[']", "`a[` is not a valid glob"),
    ] {
        assert_has(&Config::parse(text, "f").unwrap_err().to_string(), &[expected]);
    }
    require!("cmake", "ninja");
    let project = readers();
    project.write("rocsift.toml", "[[bound]]\ntests = ['c']\npaths = ['dta/**', '{build}/a']");
    let said = project.expect(0, "rocsift select --changed a.c");
    assert_has(
        &said,
        &["`c` in a [[bound]] matches no test", "`dta/**` in a [[bound]] matches no file"],
    );
    assert!(!said.contains("{build}/a"), "{said}");
}

#[test]
fn a_configure_script_that_can_do_anything_reaches_no_readme_and_no_compiled_source() {
    require!("cmake", "ninja");
    let lists = "execute_process(COMMAND python3 ${CMAKE_SOURCE_DIR}/gen.py)\nt(a a.c)\nt(b b.c)";
    let script = "import importlib, names, os\nimportlib.import_module(os.getenv('OP', 'os'))\n";
    let names = "def source(name): return f'{name}.c'\n";
    let files = [
        ("gen.py", script),
        ("names.py", names),
        ("a.c", PASSES),
        ("b.c", PASSES),
        ("README.md", ""),
    ];
    let project = Project::cmake(lists, &files);
    assert_eq!(project.selected("--changed README.md"), "");
    assert_eq!(project.selected("--changed a.c"), "a");
}
