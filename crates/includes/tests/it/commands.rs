//! Which commands hold units, and what they name.

use std::path::Path;

use rocsift_includes::Unit;
use rocsift_testkit::require;

use crate::project::Project;

#[test]
fn sources_are_found_in_compiles_only() {
    let project = Project::with(&[("args.rsp", "-c 'my file.c' @more.rsp"), ("more.rsp", "b.cc")]);
    for (line, sources) in [
        ("/usr/bin/cc -DX -MD -MT a.o -MF a.o.d -o a.o -c a.c", "a.c"),
        ("x86_64-linux-gnu-g++-12 a.cpp b.S c.hip -o t", "a.cpp b.S c.hip"),
        (": && cd sub && ccache env A=1 clang++ -c ./a.cc 2>log.c && :", "sub/a.cc"),
        ("(cd sub && cc -c a.c) ; cc -c b.c", "sub/a.c b.c"),
        ("cmake -E __run_co_compile --tidy=clang-tidy --source=a.c -- cc -c a.c", "a.c"),
        ("cmake -E env --unset=A B=2 cmake -E chdir sub cc -c a.c", "sub/a.c"),
        ("sh -c 'cc -c \"a b.c\"'", "a b.c"),
        ("cc -E -P -xc common.td -o out.c", "common.td"),
        ("cc -include a.h -x c++ -c b.inc -x none c.o", "b.inc"),
        ("./vendor-compiler -c a.c -o a.o", "a.c"),
        ("python3 launch.py --fast g++ -c a.cc -o a.o", "a.cc"),
        ("cc @args.rsp", "my file.c b.cc"),
        ("c++ -O2 a.c.o b.cpp.o libx.a -o t", ""),
        ("clang++ -x hip a.o --hip-link -o t", ""),
        ("gfortran -c a.f90 -o a.o", ""),
        ("python3 generate.py -c template.c -o out.h", ""),
        ("cmake -E copy a.c b.c && echo gcc a.c", ""),
    ] {
        assert_eq!(project.names(project.units(line).iter().map(Unit::source)), sources, "{line}");
    }
}

#[test]
fn ninjas_response_file_need_not_be_on_disk() {
    let response = Some((Path::new("a.rsp"), "-c a.c".as_ref()));
    let units = Unit::from_command("cc @a.rsp".as_ref(), Path::new("/b"), response);
    assert_eq!(units[0].source(), Path::new("/b/a.c"));
    assert_eq!(units[0].named_files().count(), 0);
}

#[test]
fn flags_name_files() {
    let project = Project::with(&[("f.rsp", "-O2")]);
    let line = r#"./wrap.sh cc -DDATA=\"/data/x\" -DN=3 -fsanitize-ignorelist=ignore.txt -fplugin=p.so \
        --config my.cfg -Xclang -load -Xclang q.so -ffile-prefix-map=/a=/b @f.rsp -c a.c -o a.o"#;
    let named = project.names(project.units(line)[0].named_files());
    assert_eq!(named, "/data/x ignore.txt p.so my.cfg q.so wrap.sh f.rsp");
}

#[test]
fn a_wrappers_own_flags_count() {
    require!("gcc");
    let source = "#if WRAPPED == 2\n#include <a.h>\n#else\n#include \"b.h\"\n#endif\n";
    let project = Project::with(&[("t.c", source), ("inc/a.h", ""), ("b.h", ""), ("forced.h", "")]);
    project.dir.script("wrap", "exec gcc -DWRAPPED=2 -Iinc -include forced.h \"$@\"");
    assert_eq!(project.scanned("./wrap -c t.c -o t.o"), "forced.h inc/a.h t.c");
    assert_eq!(project.scanned("./unbuilt-launcher gcc -c t.c -o t.o"), "b.h t.c");
}
